"""Simple features of sentences and sounds, for which there is no trained backbone."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cnnkit.data.split import Split
from cnnkit.inputs import AudioInput, TextInput, text
from cnnkit.layers import LogMelSpectrogram

_WORD_FEATURES = 2048
_BANDS, _MOMENTS = 32, 8


def of_sentences(splits: Sequence[Split]) -> np.ndarray:
    """Return tf-idf weights of words and pairs of words, hashed to rows of one length."""
    batches = (batch for split in splits for batch in split.prepared(TextInput()))
    rows = (row for batch in batches for row in text.words(batch).to_list())
    found = np.zeros((sum(map(len, splits)), _WORD_FEATURES), "float32")
    for place, words in enumerate(rows):
        # Pairs are many and rare, so they would drown the words that share their columns.
        terms = dict.fromkeys(map(b" ".join, pairwise(words)), 0.5) | dict.fromkeys(words, 1.0)
        for term, weight in terms.items():
            found[place, zlib.crc32(term) % _WORD_FEATURES] += weight
    found *= np.log(len(found) / (1 + found.sum(0))).clip(0.1) ** 0.5
    found /= np.linalg.norm(found, axis=1, keepdims=True).clip(1e-6)
    # This turns the rows and keeps their angles. Standardising then does not blow up rare words.
    waves = np.fft.fft(found)
    return waves.real - waves.imag


def of_sounds(splits: Sequence[Split]) -> np.ndarray:
    """Return each band's level at a few moments of the loudest stretch, and how it varies."""
    fitted = AudioInput(3 * 16_000, 16_000).builder_arguments(splits[0])
    audio = AudioInput(fitted["input_shape"][0], fitted["sample_rate"])
    hop = audio.sample_rate // 100
    spectrogram, found = LogMelSpectrogram(audio.sample_rate, hop, 3 * hop, _BANDS), []
    for batch in (batch for split in splits for batch in split.prepared(audio)):
        levels = np.asarray(spectrogram(audio.to_input(batch)))
        pieces = np.array_split(levels, min(_MOMENTS, levels.shape[1]), 1)
        changes = abs(np.diff(levels, axis=1, prepend=levels[:, :1])).mean(1)
        found.append(
            np.hstack([*(p.mean(1) for p in pieces), levels.max(1), levels.std(1), changes])
        )
    return np.concatenate(found)


BY_KIND = {TextInput.kind: of_sentences, AudioInput.kind: of_sounds}
