"""A sentence as a model's input: the numbers of its words, found by graph ops."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cnnkit import batching
from cnnkit.augment.base import Augmentation
from cnnkit.errors import CnnkitError
from cnnkit.inputs import identity
from cnnkit.inputs.base import Input, Network
from cnnkit.inputs.decode import require
from cnnkit.ops import loops, placement
from cnnkit.ops.datasets import Fetch, gathering
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.data import Split

MOST_BYTES = 1_000_000
TOO_LONG = f"the text is over the limit of {MOST_BYTES:,} bytes"
MOST_WORDS = 50_000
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


def _to_a_usual_length(ids: tf.Tensor) -> tf.Tensor:
    """Pad to a power of two. On a GPU or on JAX, each new length is compiled anew."""
    lengths, longest = tf.constant([1 << n for n in range(4, 31)]), tf.shape(ids)[1]
    length = tf.gather(lengths, tf.searchsorted(lengths, [longest]))[0]
    return tf.pad(ids, [(0, 0), (0, length - longest)])


def _commonest_words(split: Split, most: int) -> tuple[str, ...]:
    counts: Counter[bytes] = Counter()
    for texts in split.prepared(TextInput()):
        counts.update(words(texts).values.numpy())
    return tuple(word.decode() for word, _ in counts.most_common(most))


@dataclass(frozen=True)
class TextInput(Input):
    """A sentence, as word numbers: 0 pads, 1 is an unknown word, and `vocabulary` starts at 2."""

    kind, noun, tensor_name = "text", "sentences", "words"
    dtype, usual_range = "int32", (0, 3)
    shape, canvas = (None,), ()

    vocabulary: tuple[str, ...] = field(default=(), repr=False)

    def reshaped(self, shape: Iterable[int] | None) -> Self:
        if shape is not None and tuple(shape) != self.shape:
            raise CnnkitError(f"Sentences have any length, so give no `input_shape`; got {shape}.")
        return self

    def in_words(self) -> str:
        return f"whole sentences, with a vocabulary of {len(self.vocabulary):,} words"

    @classmethod
    def measures(cls, split: Split) -> dict[str, Any]:
        return {
            "words": np.concatenate([words(own).row_lengths() for own in split.prepared(cls())])
        }

    def builder_arguments(self, split: Split) -> dict[str, Any]:
        return {"vocabulary": _commonest_words(split, MOST_WORDS)}

    def adapted(self, split: Split, options: Mapping[str, Any]) -> TextInput:
        # A model that has a vocabulary keeps it, since its weights belong to those words.
        return TextInput(self.vocabulary or _commonest_words(split, options["vocabulary"]))

    def _require_vocabulary(self) -> None:
        if not self.vocabulary:
            raise CnnkitError(
                "This model has no vocabulary. Call `cnnkit.adapt(model, data.train)`."
            )

    def to_input(self, canvases: tf.Tensor) -> tf.Tensor:
        """Look words up in sorted constants. A table would need the server to initialise it."""
        with tf.init_scope():
            known = _fingerprints(tf.constant(self.vocabulary)).numpy()
        order = np.argsort(known).astype("int32")
        split = words(canvases)
        wanted, sorted_known = _fingerprints(split.values), tf.constant(known[order])
        places = tf.minimum(tf.searchsorted(sorted_known, wanted), len(order) - 1)
        found = tf.gather(sorted_known, places) == wanted
        ids = split.with_values(tf.where(found, tf.gather(order + 2, places), UNKNOWN)).to_tensor()
        return ids if placement.on_cpu() else _to_a_usual_length(ids)

    def fetch(self, split: Split, augment: Sequence[Augmentation]) -> Fetch:
        store, rows = split.examples.prepared(self), gathering(split.rows)
        if augment:
            raise CnnkitError("`augment` is for pictures and sounds; this model takes sentences.")
        self._require_vocabulary()
        return lambda places, noise: self.to_input(store.gather(rows(places, noise)))

    def answering(self, ten_crop: bool) -> Callable[[Network, tf.Tensor], tf.Tensor]:
        self._require_vocabulary()
        return super().answering(ten_crop)

    def answer(self, network: Network, batch: tf.Tensor) -> tf.Tensor:
        """Long texts are answered so few at a time that they take little memory."""
        longest = tf.maximum(tf.reduce_max(tf.strings.length(batch)), 1)
        rows = tf.maximum(batching.MOST_TEXT_BYTES // longest, 1)
        return loops.in_pieces(lambda some: network(self.to_input(some)), batch, rows)

    def portable_notes(self) -> dict[str, Any]:
        self._require_vocabulary()
        return {"vocabulary": self.vocabulary, "rewrites": _REWRITES}

    def served_samples(self) -> tuple[str, np.ndarray]:
        sentences = [b"It's a good film, and not a bad one.", b"", "很好".encode()]
        return "text", np.array(sentences, object)
