"""A drawn or photographed figure, brought to MNIST's form as graph ops.

MNIST's digits are light on black, fit a box of 20 pixels, and have their centre of mass in the
middle of 28. Their strokes are between two and three pixels wide.
"""

from cnnkit.ops import loops, placement, resizing
from cnnkit.optional import tf

SIDE, BOX = 28, 20
WORKING_SIDE = 448
# Strokes are measured and thickened at this many times the final size.
_FINE = 4
_STROKE = 2.3 * _FINE


def _fitted(image: tf.Tensor, side: int) -> tf.Tensor:
    size = tf.cast(tf.shape(image)[:2], tf.float32)
    size = tf.maximum(tf.cast(tf.round(size * side / tf.reduce_max(size)), tf.int32), 1)
    return resizing.antialiased(image[None], size)[0]


def _grown(image: tf.Tensor, window: int) -> tf.Tensor:
    return tf.nn.max_pool2d(image[None], window, 1, "SAME")[0]


def _stretched(ink: tf.Tensor, floor: float, ceiling: float) -> tf.Tensor:
    share = ink / tf.maximum(tf.reduce_max(ink), 1e-6)
    return tf.clip_by_value((share - floor) / (ceiling - floor), 0, 1)


def _ink(grey: tf.Tensor) -> tf.Tensor:
    """Return 1 for ink and 0 for paper, whichever is darker and however the paper is lit."""
    small = resizing.antialiased(grey[None], (32, 32))[0]
    edges = tf.concat([small[0], small[-1], small[:, 0], small[:, -1]], 0)[:, 0]
    paper = tf.reduce_min(tf.math.top_k(edges, 64).values)
    sign = tf.where(tf.reduce_max(grey) - paper >= paper - tf.reduce_min(grey), 1.0, -1.0)
    # What is left once everything narrower than a third of the picture is erased.
    lighting = _grown(-_grown(-sign * small, 11), 11)
    ink = sign * grey - tf.image.resize(lighting, tf.shape(grey)[:2])
    return _stretched(tf.where(ink > 4, ink, 0.0), 0.2, 0.8)


def _extent(present: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the first place that is set, and the one after the last, along the last axis."""
    marks = tf.cast(present, tf.int32)
    last = tf.shape(marks)[-1] - tf.argmax(tf.reverse(marks, [-1]), -1, tf.int32)
    return tf.argmax(marks, -1, tf.int32), last


def _centre(mass: tf.Tensor) -> tf.Tensor:
    places = tf.cast(tf.range(tf.shape(mass)[-1]), tf.float32)
    return tf.math.divide_no_nan(tf.reduce_sum(mass * places, -1), tf.reduce_sum(mass, -1))


def _thickened(ink: tf.Tensor) -> tf.Tensor:
    outline = tf.reduce_sum(_grown(ink, 3) + _grown(-ink, 3)) / 2
    width = 2 * tf.math.divide_no_nan(tf.reduce_sum(ink), 0.8 * outline)
    steps = tf.clip_by_value(tf.cast(tf.round((_STROKE - width) / 2), tf.int32), 0, 4)
    ink = tf.pad(ink, [(steps, steps), (steps, steps), (0, 0)])
    for step in range(4):
        ink = tf.where(step < steps, _grown(ink, 3), ink)
    return ink


def _normalised(picture: tf.Tensor) -> tf.Tensor:
    side = tf.minimum(tf.reduce_max(tf.shape(picture)[:2]), WORKING_SIDE)
    ink = _ink(_fitted(picture, tf.cast(side, tf.float32)))
    (top, bottom), (left, right) = (_extent(tf.reduce_max(ink, (a, 2)) > 0.3) for a in (1, 0))
    ink = _stretched(_fitted(ink[top:bottom, left:right], _FINE * BOX), 0.1, 0.7)
    ink = _stretched(_fitted(_thickened(ink), BOX), 0.0, 0.95)
    room = SIDE - tf.shape(ink)[:2]
    centre = tf.stack([_centre(tf.reduce_sum(ink, (axis, 2))) for axis in (1, 0)])
    before = tf.clip_by_value(tf.cast(tf.round(SIDE / 2 - centre), tf.int32), 0, room)
    ink = tf.pad(ink, tf.pad(tf.stack([before, room - before], 1), [(0, 1), (0, 0)]))
    return tf.reshape(resizing.rounded(255 * ink), (SIDE, SIDE, 1))


def _have_mnists_form(pictures: tf.Tensor) -> tf.Tensor:
    ink = tf.cast(pictures[..., 0], tf.float32)
    profiles = tf.stack([tf.reduce_sum(ink, axis) for axis in (2, 1)], 1)
    first, last = _extent(profiles > 0)
    sized = abs(tf.reduce_max(last - first, 1) - BOX) <= 1
    centred = tf.reduce_all(abs(_centre(profiles) - SIDE / 2) <= 0.75, 1)
    return sized & centred & (tf.reduce_max(ink, (1, 2)) >= 240)


def like_mnist(pictures: tf.Tensor) -> tf.Tensor:
    """Bring a grey uint8 batch to 28x28. A picture in MNIST's form already is left as it is."""
    spec = tf.TensorSpec((SIDE, SIDE, 1), tf.float32 if placement.is_converting() else tf.uint8)
    has_the_size = tf.reduce_all(tf.shape(pictures)[1:3] == SIDE)
    if placement.is_converting():
        # LiteRT prepares both branches of a choice, and fails in the one that does not fit.
        same = resizing.antialiased(pictures, (SIDE, SIDE))
        is_ready = tf.reshape(has_the_size & _have_mnists_form(same), (-1, 1, 1, 1))
        return tf.where(is_ready, same, loops.each(_normalised, pictures, spec))

    def only_the_others() -> tf.Tensor:
        same = tf.reshape(pictures, (-1, *spec.shape))
        places = tf.where(~_have_mnists_form(same))
        others = loops.each(_normalised, tf.gather_nd(same, places), spec)
        return tf.tensor_scatter_nd_update(same, places, others)

    return tf.cond(has_the_size, only_the_others, lambda: loops.each(_normalised, pictures, spec))
