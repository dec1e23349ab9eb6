"""The share of time that training waits for its input: python -m benchmarks.waiting NAME DATA"""

import sys
import time

import cnnkit

# isort: split
import tensorflow as tf

from cnnkit.training import recipes


def main(name: str, source: str) -> None:
    data, stage = cnnkit.data.load(source), cnnkit.models.info(name).recipes["fast"].stages[0]
    model = cnnkit.models.build(name, data.class_names)
    augment = recipes.augmentations(stage, data.train, model.spec.input)
    dataset = cnnkit.data.pipeline(data.train, model, stage.batch_size, augment)
    model.compile("adam")
    model.fit(dataset.take(1), verbose=0)

    # Clocked inside the graph, as `fit` runs a small network, so that Python is not counted.
    @tf.function
    def epoch(batches: tf.data.Iterator) -> tf.Tensor:
        waited = tf.constant(0, tf.float64)
        for _ in tf.range(len(dataset) - 2):
            asked = tf.timestamp()
            with tf.control_dependencies([asked]):
                batch = batches.get_next()
            with tf.control_dependencies(batch):
                waited += tf.timestamp() - asked
            with tf.control_dependencies([waited]):
                loss = step(batch)["loss"]
            with tf.control_dependencies([loss]):
                waited = tf.identity(waited)
        return waited

    step = tf.function(model.train_step)
    batches = iter(dataset)
    epoch.get_concrete_function(batches)
    step(next(batches))
    started = time.perf_counter()
    print(f"{name} waits {float(epoch(batches)) / (time.perf_counter() - started):.1%} of the time")


if __name__ == "__main__":
    main(*sys.argv[1:])
