"""A sound of any length and rate to the stretches that a model hears, as graph ops."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cnnkit.inputs import identity, wav
from cnnkit.inputs.decode import require
from cnnkit.optional import tf

if TYPE_CHECKING:
    from cnnkit.inputs.audio import AudioInput

PEAK = 32767
# Loudness is measured in blocks: so many to a stretch, and to the part of it that is the input.
_BLOCKS, _INPUT_BLOCKS = 64, 56
# A sound's level is the one that it reaches for this long in all, so a click does not set it.
_SUSTAINED_SECONDS = 0.1
# Blocks more than 25 dB under that level count as silence.
_AUDIBLE = 10**-2.5


def _energies(sound: wav.Sound, block: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each block's energy about the sound's mean, and that mean."""

    def sums(samples: tf.Tensor) -> tf.Tensor:
        values = tf.cast(samples, tf.float64)
        powers = tf.stack([tf.ones_like(values), values, values * values])
        padded = tf.pad(powers, [(0, 0), (0, -tf.size(values, tf.int64) % block)])
        return tf.transpose(tf.reduce_sum(tf.reshape(padded, (3, -1, block)), 2))

    counts, totals, squares = tf.unstack(sound.map_pieces(sums, tf.float64, block), 3, 1)
    mean = tf.reduce_sum(totals) / tf.reduce_sum(counts)
    return tf.maximum(squares - 2 * mean * totals + counts * mean**2, 0), mean


def _sustained(energies: tf.Tensor, blocks_a_second: tf.Tensor) -> tf.Tensor:
    count = tf.cast(_SUSTAINED_SECONDS * blocks_a_second, tf.int32) + 2
    loudest = tf.math.top_k(energies, tf.minimum(count, tf.size(energies))).values
    # With nothing but clicks in silence, the clicks are the sound.
    return tf.maximum(loudest[-1], 1e-9 * loudest[0])


def _middle_of_loudest(energies: tf.Tensor) -> tf.Tensor:
    """Return the centre of the energy in the stretch that has the most, in blocks."""
    sums = tf.cumsum(tf.pad(energies, [(1, _BLOCKS)]))
    first = tf.argmax(sums[_BLOCKS:] - sums[:-_BLOCKS], 0, tf.int32)
    inside = energies[first : first + _BLOCKS]
    places = tf.cast(first + tf.range(tf.size(inside)), tf.float64) + 0.5
    return tf.math.divide_no_nan(tf.reduce_sum(inside * places), tf.reduce_sum(inside))


def _tiles(audible: tf.Tensor, middle: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Tile a sound outwards from `middle`. Return the tiles' middles and their audible blocks.

    The tile at `middle` comes first, and silent ones are left out.
    """
    places = tf.cast(tf.range(tf.size(audible)), tf.float64) + 0.5
    steps = tf.cast(tf.round((places - middle) / _INPUT_BLOCKS), tf.int32)
    # The first entry gives a silent sound its one tile.
    steps, _, counts = tf.unique_with_counts(tf.pad(tf.boolean_mask(steps, audible), [(1, 0)]))
    return middle + _INPUT_BLOCKS * tf.cast(steps, tf.float64), tf.cast(counts, tf.float32)


def _resampled(sound: tf.Tensor, length: int) -> tf.Tensor:
    spectrum = tf.signal.rfft(sound)[: length // 2 + 1]
    spectrum = tf.pad(spectrum, [(0, length // 2 + 1 - tf.size(spectrum))])
    return tf.signal.irfft(spectrum, [length])


def _at_peak(sound: tf.Tensor, peak: float) -> tf.Tensor:
    return peak * tf.math.divide_no_nan(sound, tf.reduce_max(tf.abs(sound)))


def stretches(
    data: tf.Tensor, audio: AudioInput, most: int | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return canvases that cover all that is audible in a file, and each one's share of it.

    Args:
        most: Return exactly this many, for training: the loudest, and then well-filled others
            from all along the sound.
    """
    sound, length = wav.Sound(data), audio.canvas[1]
    rate = tf.cast(sound.rate, tf.float64)
    needed = tf.maximum(tf.cast(tf.round(length * rate / audio.sample_rate), tf.int64), 1)
    block, spare = tf.maximum(needed // _BLOCKS, 1), sound.frames - needed
    energies, mean = _energies(sound, block)
    level = _sustained(energies, rate / tf.cast(block, tf.float64))
    middle = _middle_of_loudest(tf.where(spare > 0, tf.minimum(energies, level), energies))
    middles, weights = _tiles((energies > _AUDIBLE * level) & (spare > 0), middle)
    if most is not None:
        is_first = tf.range(tf.size(weights)) == 0
        filled = tf.where(is_first | (weights >= tf.reduce_max(weights) / 2))[:, 0]
        chosen = tf.gather(filled, tf.range(most) * tf.size(filled) // most)
        middles, weights = tf.gather(middles, chosen), tf.gather(weights, chosen)
    middles = require(tf.size(middles) <= wav.MOST_SAMPLES // length, wav.TOO_LONG, middles)

    def canvas(middle: tf.Tensor) -> tf.Tensor:
        start = tf.cast(middle * tf.cast(block, tf.float64), tf.int64) - needed // 2
        # A long sound fills the stretch, and a short one lies wholly inside it.
        start = tf.clip_by_value(start, tf.minimum(spare, 0), tf.maximum(spare, 0))
        part = sound.read(tf.maximum(start, 0), needed) - tf.cast(mean, tf.float32)
        before = tf.maximum(-start, 0)
        part = tf.pad(_at_peak(part, 1), [(before, needed - before - tf.size(part, tf.int64))])
        part = tf.cond(needed == length, lambda: part, lambda: _resampled(part, length))
        return tf.reshape(tf.cast(tf.round(_at_peak(part, PEAK)), tf.int16), (1, length, 1))

    canvases = tf.map_fn(canvas, middles, fn_output_signature=tf.int16, parallel_iterations=1)
    return canvases, weights / tf.reduce_sum(weights)


def bytes_to_canvas(data: tf.Tensor, audio: AudioInput) -> tf.Tensor:
    return tf.reshape(stretches(data, audio, audio.stretches)[0], audio.canvas)


def identify(data: tf.Tensor) -> tf.Tensor:
    sound = wav.Sound(data)
    # Adding zero turns -0.0 into 0.0.
    pieces = sound.map_pieces(lambda samples: identity.of_rows(samples[None] + 0.0), tf.int64)
    return identity.of_rows(tf.concat([pieces, [sound.rate]], 0)[None])[0]


def bytes_to_example(data: tf.Tensor, audio: AudioInput) -> tuple[tf.Tensor, tf.Tensor]:
    return bytes_to_canvas(data, audio), identify(data)


def samples() -> np.ndarray:
    """Return a rising tone at two rates."""
    tone = np.sin(np.arange(4000, dtype="float32") ** 2 / 4000)[:, None]
    return np.array([tf.audio.encode_wav(tone, rate).numpy() for rate in (8000, 44100)], object)
