"""Pairs of frames for a tracker to learn from, made from still photos."""

import math
from typing import Any

from cnnkit.augment.base import Augmentation
from cnnkit.augment.distortions import bilinear
from cnnkit.optional import tf

# In cells of the map.
_BUMP_DEVIATION = 1.0


class MovingObjects(Augmentation):
    """Cuts a ragged shape out of a photo, and moves it over another part of the same photo.

    Half of the pairs are like neighbouring frames. In the others the background changes too, and
    the object changes more, as between a video's first frame and a late one.
    """

    draws = 32

    def __init__(self, shape: tuple[int, int, int], context: float) -> None:
        super().__init__(0)
        self._shape, self._context = shape, context

    def _shifts(self, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return each object's movement down and right, in pixels. Small ones are commonest."""
        height, width, _ = self._shape
        signed = 2 * noise[:, :2, None, None] - 1
        signed *= 0.3 + 0.7 * signed**2
        return signed[:, 0] * height / 6, signed[:, 1] * width / 3

    def maps(self, noise: tf.Tensor) -> tf.Tensor:
        """Return a bump, with a sum of 1, where each object has gone."""
        (down, right), (height, width, _) = self._shifts(noise), self._shape
        rows, columns = _from_middle(height // 2)[:, None], _from_middle(width // 2)
        bumps = tf.exp(
            -((rows - down / 2) ** 2 + (columns - right / 2) ** 2) / (2 * _BUMP_DEVIATION**2)
        )
        return bumps / tf.reduce_sum(bumps, (1, 2), keepdims=True)

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        (height, width, _), side = self._shape, images.shape[1]
        unused = iter(tf.unstack(noise[:, 2:, None, None], self.draws - 2, 1))

        def within(limit: Any) -> tf.Tensor:
            return (2 * next(unused) - 1) * limit

        def view(middle: list[tf.Tensor], rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
            places = (middle[0] + zoom * rows + 0 * columns, middle[1] + zoom * columns + 0 * rows)
            return bilinear(images, *(tf.clip_by_value(p + side / 2, 0, side - 1) for p in places))

        def outline(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
            y, x = (2 * self._context * v / s for v, s in ((rows, height), (columns, width)))
            x += 0.15 * tf.sin(4 * y + phase)
            radius = ((y / sizes[0]) ** 4 + (x / sizes[1]) ** 2) ** 0.5
            return tf.clip_by_value(6 * (1 - radius) + 0.5, 0, 1)[..., None]

        def frame(background: list[tf.Tensor], y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
            share = outline(y, x)
            body = shade[..., None] * view(place, y, x)
            return share * body + (1 - share) * view(background, rows, columns)

        rows, columns = _from_middle(height)[:, None], _from_middle(width)
        zoom, shade, phase = 0.6 + within(0.35), 0.8 + within(0.4), within(math.pi)
        place, before = ([within(side / 4), within(side / 3)] for _ in range(2))
        sizes = 0.95 + within(0.15), 0.9 + within(0.2)
        late = tf.cast(next(unused) < 0.5, tf.float32)
        after = [middle + late * within(side / 4) + within(1) for middle in before]
        (down, right), change = self._shifts(noise), 0.3 + 0.7 * late
        y = (rows - down) * (1 + change * within(0.25))
        x = (columns - right) * (1 + change * within(0.25)) + change * within(0.15) * y
        x += change * within(2.5) * tf.sin(y / 6 + within(math.pi))
        newer = frame(after, y, x) * (1 + change * within(0.25))[..., None]
        newer += change[..., None] * tf.stack([within(8) for _ in range(3)], -1)
        return tf.clip_by_value(tf.concat([frame(before, rows, columns), newer], -1), 0, 255)


def _from_middle(size: int) -> tf.Tensor:
    return tf.range(size, dtype=tf.float32) - (size - 1) / 2
