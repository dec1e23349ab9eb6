"""A sound of any length and rate to the canvas that a model's spec asks for, as graph ops."""

import numpy as np
import tensorflow as tf

from cnnkit.inputs import wav
from cnnkit.spec import AudioInput

_PEAK = 32767
_BLOCKS = 64


def _loudest(sound: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Return `length` samples around the middle of the energy of the stretch that has the most."""
    block = tf.maximum(length // _BLOCKS, 1)
    padded = tf.pad(sound, [(0, -tf.size(sound) % block)])
    energy = tf.cast(tf.reduce_sum(tf.reshape(padded * padded, (-1, block)), 1), tf.float64)
    sums = tf.cumsum(tf.pad(energy, [(1, _BLOCKS)]))
    first = tf.argmax(sums[_BLOCKS:] - sums[:-_BLOCKS], 0, tf.int32)
    inside = energy[first : first + _BLOCKS]
    places = tf.cast(first + tf.range(tf.size(inside)), tf.float64) + 0.5
    middle = tf.math.divide_no_nan(tf.reduce_sum(inside * places), tf.reduce_sum(inside))
    start = tf.cast(middle * tf.cast(block, tf.float64), tf.int32) - length // 2
    # A long sound fills the stretch, and a short one lies wholly inside it.
    spare = tf.size(sound) - length
    start = tf.clip_by_value(start, tf.minimum(spare, 0), tf.maximum(spare, 0))
    part, before = sound[tf.maximum(start, 0) : start + length], tf.maximum(-start, 0)
    return tf.pad(part, [(before, length - before - tf.size(part))])


def _resampled(sound: tf.Tensor, length: int) -> tf.Tensor:
    spectrum = tf.signal.rfft(sound)[: length // 2 + 1]
    spectrum = tf.pad(spectrum, [(0, length // 2 + 1 - tf.size(spectrum))])
    return tf.signal.irfft(spectrum, [length])


def _at_peak(sound: tf.Tensor, peak: float) -> tf.Tensor:
    return peak * tf.math.divide_no_nan(sound, tf.reduce_max(tf.abs(sound)))


def bytes_to_canvas(data: tf.Tensor, audio: AudioInput) -> tf.Tensor:
    sound, rate = wav.decode(data)
    sound, length = _at_peak(sound, 1), audio.canvas[1]
    ratio = tf.cast(rate, tf.float64) / audio.sample_rate
    needed = tf.maximum(tf.cast(tf.round(length * ratio), tf.int32), 1)
    part = _loudest(sound - tf.reduce_mean(sound), needed)
    part = tf.cond(needed == length, lambda: part, lambda: _resampled(part, length))
    return tf.reshape(tf.cast(tf.round(_at_peak(part, _PEAK)), tf.int16), audio.canvas)


def to_input(canvases: tf.Tensor, audio: AudioInput) -> tf.Tensor:
    start = (canvases.shape[2] - audio.samples) // 2
    clips = tf.reshape(canvases, (-1, canvases.shape[2]))[:, start : start + audio.samples]
    return tf.cast(clips, tf.float32) / _PEAK


def samples() -> np.ndarray:
    """Return a rising tone at two rates."""
    tone = np.sin(np.arange(4000, dtype="float32") ** 2 / 4000)[:, None]
    return np.array([tf.audio.encode_wav(tone, rate).numpy() for rate in (8000, 44100)], object)
