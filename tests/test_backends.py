"""Keras's other backends, each in its own process. `make test-backends` tries far more."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import backend
from cnnkit.training import distribution
from tests.helpers import assert_close, pixels, python

WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
import cnnkit, keras, numpy as np
model = cnnkit.models.lenet1()
model.compile(cnnkit.training.Momentum(), cnnkit.losses.SoftenedCrossEntropy())
losses = model.fit(np.ones((4, 28, 28)), np.zeros(4), epochs=2, verbose=0).history["loss"]
assert losses[1] < losses[0]
model.save("fitted.keras")
assert isinstance(keras.saving.load_model("fitted.keras").optimizer, cnnkit.training.Momentum)
assert not {"cnnkit.data", "cnnkit.serving", "cnnkit.plots"} & sys.modules.keys()
try:
    cnnkit.data.load("digits")
except cnnkit.CnnkitError as error:
    print(error)
"""
BY_A_RECIPE = """
import numpy as np, cnnkit
pictures = np.random.default_rng(0).integers(0, 100, (40, 28, 28), "uint8")
pictures[::2] += 150
model = cnnkit.train("lenet1", (pictures, np.arange(40) % 2), epochs=2, verbose=False)
model.save("trained.keras")
print(*cnnkit.predict(model, np.full((28, 28), 200, "uint8"))[0].probabilities)
try:
    cnnkit.train("dbn", (pictures, np.arange(40) % 2), "paper")
except cnnkit.CnnkitError as error:
    assert "needs Keras's TensorFlow backend" in str(error)
else:
    raise AssertionError
"""


def test_jax_fits_without_tensorflow_and_trains_by_a_recipe_with_it():
    environment = {**os.environ, "KERAS_BACKEND": "jax"}
    with ThreadPoolExecutor() as pool:
        refusal, printed = pool.map(
            lambda code: python(code, env=environment), (WITHOUT_TENSORFLOW, BY_A_RECIPE)
        )
    assert "pip install tensorflow" in refusal
    (answer,) = cnnkit.predict("trained.keras", np.full((28, 28), 200, "uint8"))
    assert answer.label == "0"
    assert_close(np.array(printed.split(), float), np.array(answer.probabilities))


@pytest.mark.parametrize(
    ("system", "advice"), [("linux", '".[gpu]"'), ("win32", "KERAS_BACKEND=torch")]
)
def test_a_gpu_that_is_not_used_is_named(system, advice, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(backend, "uses_gpu", lambda: False)
    monkeypatch.setattr(backend, "sys", type("System", (), {"platform": system}))
    assert backend.unused_gpu() is None
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: a card")
    tool.chmod(0o755)
    assert advice in backend.unused_gpu()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert backend.unused_gpu() is None


def test_a_full_gpu_is_one_line(command, monkeypatch):
    def full(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr("cnnkit.evaluate", full)
    result = command("evaluate", "run", "digits")
    assert (result.exit_code, result.stderr) == (
        1,
        "Error: out of memory. Try a smaller --batch-size.\n",
    )


def test_off_the_cpu_sentences_have_few_lengths_and_the_same_answers():
    texts, model = (
        tf.constant(["a film " * count for count in range(1, 33)]),
        cnnkit.models.textcnn(vocabulary=["a", "film"]),
    )
    exact = model(model.spec.input.to_input(texts[:3]))
    with cnnkit.plain_ops():
        batches = [model.spec.input.to_input(texts[:count]) for count in range(1, 33)]
    assert {batch.shape[1] for batch in batches} == {16, 32, 64}
    assert_close(model(batches[2]), exact, 1e-6)


def test_with_two_gpus_a_method_that_cannot_share_takes_one(monkeypatch):
    both = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    monkeypatch.setattr(
        distribution.tf.config, "list_logical_devices", lambda kind=None: ["one", "two"]
    )
    monkeypatch.setattr(distribution.tf.distribute, "MirroredStrategy", lambda: both)
    assert cnnkit.training.strategy() is both
    data = (pixels(8, 28, 28), np.arange(8) % 2)
    recipe = cnnkit.Recipe(cnnkit.models.info("dbn").recipes["paper"].stages[:1])
    model = cnnkit.train("dbn", data, recipe, epochs=1, verbose=False)
    assert distribution.replicas(model) == 1
