"""Each concept stays in its place, and each private name that we rely on still does its job."""

import ast
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import inputs, private, tasks
from tests.helpers import ROOT, assert_close, noise

SOURCES = {
    p.relative_to(ROOT / "cnnkit").as_posix(): p.read_text("utf-8")
    for p in (ROOT / "cnnkit").rglob("*.py")
}
READING_AND_DRAWING = ("data/layouts/", "training/earlier_runs.py", "plots/")


@pytest.mark.parametrize(("home", "kinds"), [("tasks/", tasks.KINDS), ("inputs/", inputs.KINDS)])
def test_no_other_part_asks_which_kind_it_has(home, kinds):
    names = {kind.__name__ for kind in kinds.values()} | {*map(repr, kinds)}
    asking = set()
    for path, source in SOURCES.items():
        for node in ast.walk(ast.parse(source)):
            is_test = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
            is_test |= isinstance(node, ast.Compare) and bool(
                re.search(r"kind|type\(", ast.unparse(node))
            )
            if is_test and names & {*re.findall(r"'\w+'|\w+", ast.unparse(node))}:
                asking.add(path)
    assert {path for path in asking if not path.startswith((home, *READING_AND_DRAWING))} <= {
        "data/example_files.py"
    }


def test_private_modules_are_imported_in_one_place():
    pattern = r"keras\.src|tensorflow\.(python|compiler|core)|__internal__"
    assert [path for path, source in SOURCES.items() if re.search(pattern, source)] == [
        "private.py"
    ]


def test_the_private_names_of_tensorflow(exported):
    matrix = noise(4, 5)

    @tf.function(jit_compile=True)
    def compiled(x):
        assert private.in_xla()
        return private.xla_windows(private.xla_barrier(x), tf.constant([[1, 2]]), 2, 3)

    assert_close(compiled(tf.constant(matrix))[0], matrix[1:3, 2:])
    assert not private.in_xla()
    assert isinstance(private.uses_onednn(), bool)
    assert private.parse_saved_model((exported / "1/saved_model.pb").read_bytes()).meta_graphs
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        assert len(strategy.experimental_local_results(private.local_counter())) == 1
        assert private.is_distributed(keras.Sequential())
    distributed = strategy.distribute_datasets_from_function(lambda _: tf.data.Dataset.range(8))
    private.set_step_count(distributed, 4)
    assert distributed.cardinality == 4


def test_the_private_names_of_keras():
    keras.utils.set_random_seed(7)
    assert private.global_seed() == 7
    scores = tf.constant(noise(2, 3))
    assert private.logits_behind(keras.activations.softmax(scores)) is scores
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    assert not private.is_distributed(model)
    assert float(private.compiled_loss(model, tf.ones((1, 1)), tf.fill((1, 1), 3.0), None)) == 4
    skip = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: private.set_first_epoch(model, 2)
    )
    assert model.fit(scores, np.ones(2), epochs=3, callbacks=[skip], verbose=0).epoch == [2]
    assert private.place_in_optimizer(model.optimizer, model.weights[1]) == 1
    hooks = [name for name in vars(private.MuonHooks) if not name.startswith("__")]
    assert [hasattr(keras.optimizers.Muon, name) for name in hooks] == [True, True]


def test_the_switch_gives_plain_ops_and_the_same_answers(mnist_model, few_digits):
    x = few_digits[1][0][:4].astype("float32")
    fast = mnist_model.predict(x, verbose=0)
    traced = mnist_model.predict_function
    with cnnkit.plain_ops():
        assert_close(mnist_model.predict(x, verbose=0), fast)
        assert mnist_model.predict_function is not traced
