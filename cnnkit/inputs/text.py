"""Sentences to the numbers of their words, as graph ops."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from cnnkit.errors import CnnkitError
from cnnkit.inputs import identity
from cnnkit.inputs.decode import require
from cnnkit.spec import TextInput

MOST_BYTES = 1_000_000
TOO_LONG = f"the text is over the limit of {MOST_BYTES:,} bytes"
UNKNOWN = 1
_REWRITES = (
    (r"\p{Cf}", ""),
    (r"[\p{Z}\p{Cc}]", " "),
    (r"[\x{2018}\x{2019}\x{02bc}]", "'"),
    (r"[\x{201c}\x{201d}]", '"'),
    (r"\x{2026}", "..."),
    # Scripts without spaces have a word for each character, and so does punctuation.
    (r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])", r" \1 "),
    (r"([^\pL\pM\pN ])", r" \1 "),
    # As in Kim's code, "doesn't" is "does" and "n't", and "it's" is "it" and "'s".
    (r"n ' t\b", " n't"),
    (r" ' (s|ve|re|d|ll|m)\b", r" '\1"),
)


def words(texts: tf.Tensor) -> tf.RaggedTensor:
    texts = require(tf.reduce_all(tf.strings.length(texts) <= MOST_BYTES), TOO_LONG, texts)
    texts = tf.strings.lower(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "utf-8")
    for pattern, replacement in _REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.split(texts)


def identities(texts: Sequence[str]) -> np.ndarray:
    """Return numbers that are equal for the same words, whatever their case or spacing."""
    # Folding can lengthen a text, and `words` refuses one over the limit.
    folded = (unicodedata.normalize("NFC", text).casefold().encode()[:MOST_BYTES] for text in texts)
    spaced = tf.strings.reduce_join(words(tf.constant([*folded])), 1, separator=" ")
    return identity.of_rows(spaced).numpy()


def _fingerprints(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(strings, (1 << 63) - 1)


def to_input(texts: tf.Tensor, text: TextInput) -> tf.Tensor:
    """Look words up in sorted constants. A table would need the server to initialise it."""
    if not text.vocabulary:
        raise CnnkitError("This model has no vocabulary. Call `cnnkit.adapt(model, data.train)`.")
    with tf.init_scope():
        known = _fingerprints(tf.constant(text.vocabulary)).numpy()
    order = np.argsort(known).astype("int32")
    split = words(texts)
    wanted, sorted_known = _fingerprints(split.values), tf.constant(known[order])
    places = tf.minimum(tf.searchsorted(sorted_known, wanted), len(order) - 1)
    found = tf.gather(sorted_known, places) == wanted
    return split.with_values(tf.where(found, tf.gather(order + 2, places), UNKNOWN)).to_tensor()


def samples() -> np.ndarray:
    return np.array([b"It's a good film, and not a bad one.", b"", "很好".encode()], object)
