"""`cnnkit.layers.Conv2D` beside Keras's, over shapes and batches: python -m benchmarks.grid"""

from functools import partial
from typing import Any

import cnnkit

# isort: split
import keras
import tensorflow as tf

from benchmarks.timing import by_turns

BATCHES = (1, 3, 16, 100, 512)
# Height, width, channels, filters, kernel, stride, groups.
LAYERS = (
    (28, 28, 1, 32, 3, 1, 1),
    (33, 47, 3, 20, 7, 2, 1),
    (7, 7, 512, 512, 3, 1, 1),
    (11, 17, 200, 136, 3, 1, 1),
    (13, 13, 384, 256, 3, 1, 2),
    (16, 16, 96, 192, 5, 1, 1),
    (31, 31, 32, 64, 5, 1, 1),
    (35, 35, 96, 128, 3, 1, 1),
    (14, 14, 256, 64, 1, 1, 1),
    (20, 20, 64, 64, 3, 1, 64),
)


def steps(layer: keras.Layer, shape: tuple[int, ...]) -> list[Any]:
    """Return a forward and a training step, traced as `fit` traces them: for any batch size."""
    layer.build((None, *shape))

    def train(x: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return tape.gradient(y, [x, *layer.trainable_weights], y)

    signature = [tf.TensorSpec((None, *shape))]
    return [tf.function(step, input_signature=signature) for step in (lambda x: layer(x), train)]


def main() -> None:
    print(f"Speed over Keras's, forward / training\n| Layer | {' | '.join(map(str, BATCHES))} |")
    print(f"{'|---' * (len(BATCHES) + 1)}|")
    for *shape, filters, size, stride, groups in LAYERS:
        ours, stock = (
            steps(kind(filters, size, stride, "same", groups=groups, activation="relu"), (*shape,))
            for kind in (cnnkit.layers.Conv2D, keras.layers.Conv2D)
        )
        cells = []
        for batch in BATCHES:
            x = tf.random.normal((batch, *shape))
            times = [
                by_turns(partial(a, x), partial(b, x), seconds=0.2, turns=9)
                for a, b in zip(ours, stock, strict=True)
            ]
            cells.append(" / ".join(f"{theirs / mine:.2f}" for mine, theirs in times))
        name = f"{'x'.join(map(str, shape))} to {filters}, {size}x{size}"
        name += f", stride {stride}" * (stride > 1) + f", {groups} groups" * (groups > 1)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
