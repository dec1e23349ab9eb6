"""A model's answers for prepared examples, from one view of each or from several."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from cnnkit import batching
from cnnkit.errors import CnnkitError
from cnnkit.inputs import audio, text
from cnnkit.inputs.kinds import to_input
from cnnkit.models.model import Model, spec_of
from cnnkit.ops import loops, placement
from cnnkit.spec import ImageInput, Map, Mask, Vector

_SAMPLES_AT_ONCE = 1 << 22


def answer(model: Model, inputs: tf.Tensor) -> tf.Tensor:
    """Run a model for inference. A classifier gives probabilities, even if it ends in scores."""
    output = spec_of(model).output
    values = tf.cast(model(inputs, training=False), tf.float32)
    if isinstance(output, Vector) or output.probabilities:
        return values
    if isinstance(output, Map):
        return keras.ops.softmax(values, (1, 2))
    return keras.ops.softmax(values / output.temperature)


def answer_texts(model: Model, texts: tf.Tensor) -> tf.Tensor:
    """Answer for sentences, so few at a time that long ones take little memory."""
    taken: Any = spec_of(model).input
    longest = tf.maximum(tf.reduce_max(tf.strings.length(texts)), 1)
    rows = tf.maximum(batching.MOST_TEXT_BYTES // longest, 1)
    return loops.in_pieces(lambda some: answer(model, text.to_input(some, taken)), texts, rows)


def answer_words(model: Model, words: tf.Tensor) -> tf.Tensor:
    """Do likewise for word numbers. A word and its space take about four bytes."""
    rows = tf.maximum(batching.MOST_TEXT_BYTES // 4 // tf.maximum(tf.shape(words)[1], 1), 1)
    return loops.in_pieces(partial(answer, model), words, rows)


def answer_sounds(model: Model, encoded: tf.Tensor) -> tf.Tensor:
    """Answer for WAV files: the mean over each one's stretches, by how much of them is audible."""
    taken: Any = spec_of(model).input

    def of_file(number: tf.Tensor) -> list[tf.Tensor]:
        canvases, shares = audio.stretches(encoded[number], taken)
        return [canvases, shares, tf.fill(tf.shape(shares), number)]

    dtypes = [tf.int16, tf.float32, tf.int32]
    canvases, shares, files = loops.joined(of_file, tf.size(encoded), dtypes)
    rows = min(max(_SAMPLES_AT_ONCE // taken.samples, 1), 64)
    values = loops.in_pieces(lambda some: answer(model, to_input(some, taken)), canvases, rows)
    return tf.math.segment_sum(values * shares[:, None], files)


def _ten_crop_size(model: Model) -> tuple[int, int]:
    """Return the size of the picture that ten crops are cut from."""
    spec = spec_of(model)
    if isinstance(image := spec.input, ImageInput):
        if image.canvas != image.shape:
            return image.resize
        if image.framing == "stretch" and not isinstance(spec.output, Mask):
            # The whole picture is enlarged as 224 is to 256, and the crops together cover it.
            return round(image.shape[0] * 8 / 7), round(image.shape[1] * 8 / 7)
    raise CnnkitError(f"Ten-crop needs a model that crops its pictures; {model.name} does not.")


def check_ten_crop(model: Model) -> None:
    _ten_crop_size(model)


def answer_canvases(model: Model, canvases: tf.Tensor, ten_crop: bool = False) -> tf.Tensor:
    """Answer from the centre, or average over it, the four corners and their mirror images."""
    if not ten_crop:
        return answer(model, to_input(canvases, spec_of(model).input))
    image, size = spec_of(model).image, _ten_crop_size(model)
    if size != image.resize:
        canvases = tf.image.resize(canvases, size)
    height, width, _ = image.shape
    bottom, right = size[0] - height, size[1] - width
    corners = tf.constant([(0, 0), (0, right), (bottom, 0), (bottom, right)])
    corners = tf.concat([corners, [(bottom // 2, right // 2)]], 0)

    def with_mirror(corner: tf.Tensor) -> tf.Tensor:
        crops = tf.slice(canvases, (0, corner[0], corner[1], 0), (-1, *image.shape))
        both = answer(model, tf.cast(tf.concat([crops, tf.reverse(crops, [2])], 0), tf.float32))
        return tf.add_n(tf.split(both, 2))

    # One corner at a time, so that memory is twice a plain batch's and not ten times.
    sums = tf.map_fn(with_mirror, corners, fn_output_signature=tf.float32, parallel_iterations=1)
    return tf.reduce_sum(sums, 0) / 10


def canvas_function(model: Model, ten_crop: bool = False) -> Callable[[Any], tf.Tensor]:
    """Return `answer_canvases` as one graph for batches of any size."""
    if ten_crop:
        check_ten_crop(model)
    answer = partial(answer_canvases, model, ten_crop=ten_crop)
    return kept(model, ("canvases", ten_crop), lambda: for_inference(answer))


def string_function(
    model: Model, answer: Callable[[Model, tf.Tensor], tf.Tensor]
) -> Callable[[Any], tf.Tensor]:
    """Return `answer_texts` or `answer_sounds` as one graph."""
    if answer is answer_texts:
        to_input(tf.constant([""]), spec_of(model).input)  # Says now, and plainly, if it cannot.
    strings = [tf.TensorSpec((None,), tf.string)]
    return kept(model, answer, lambda: for_inference(partial(answer, model), strings))


def kept(model: Model, name: Hashable, make: Callable[[], Any]) -> Any:
    """Keep a graph with its model, since tracing takes far longer than answering."""
    graphs = model.graphs()
    if name not in graphs:
        graphs[name] = make()
    return graphs[name]


def for_inference(function: Callable[..., Any], inputs: Any = None) -> Callable[..., Any]:
    """Return a function of a batch as a graph that runs here, and is never exported."""

    def traced(*batch: tf.Tensor) -> Any:
        with placement.allowing_xla():
            return function(*batch)

    return tf.function(traced, inputs, reduce_retracing=True, autograph=False)
