import gc
import os
import signal
from importlib.util import find_spec

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Tiny models spend longer in compiling than in running, and each core has its own worker.
os.environ.setdefault("XLA_FLAGS", "--xla_llvm_disable_expensive_passes=true")
if "PYTEST_XDIST_WORKER" in os.environ:
    for name in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")

import hypothesis
import keras
import pytest
from PIL import Image
from typer.testing import CliRunner

import cnnkit
from cnnkit.optional import tf
from cnnkit_cli.main import app
from tests import timm_layout

# Tracing makes many small objects, and each full collection would walk all of the libraries' too.
gc.freeze()
gc.set_threshold(50_000, 20, 100)
# The tests of layers and models also run on other backends, where TensorFlow may be absent.
if HAS_TENSORFLOW := find_spec("tensorflow"):
    # Two logical devices let strategies and towers be tested with no GPU.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CNNKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    keras.utils.set_random_seed(0)


@pytest.fixture(autouse=True)
def short_reports(request, monkeypatch):
    """The figures of a network's insides take seconds, so only some tests have them drawn."""
    if HAS_TENSORFLOW and not request.node.get_closest_marker("whole_report"):
        monkeypatch.setattr("cnnkit.plots.report._of_the_network", lambda *_: ())


@pytest.fixture(scope="session")
def digits():
    return cnnkit.data.load("digits")


@pytest.fixture(scope="session")
def few_digits(digits):
    """Arrays of 640 training and 200 test digits."""
    train, test = next(digits.train.pixels()), next(digits.test.pixels())
    return (train[:640], digits.train.labels[:640]), (test[:200], digits.test.labels[:200])


@pytest.fixture(scope="session")
def mnist_model():
    return cnnkit.models.lenet5(weights="mnist")


@pytest.fixture(scope="session")
def exported(mnist_model, tmp_path_factory):
    """The folder of one exported model, for tests that only read it."""
    return cnnkit.export(mnist_model, tmp_path_factory.mktemp("repository") / "digits").parent


@pytest.fixture(scope="session")
def digit_files(few_digits, tmp_path_factory):
    """Twelve PNG files, their pixels and their labels."""
    folder, (pixels, labels) = tmp_path_factory.mktemp("digits"), few_digits[1]
    paths = [folder / f"{i}.png" for i in range(12)]
    for path, picture in zip(paths, pixels, strict=False):
        Image.fromarray(picture[..., 0]).save(path)
    return paths, pixels[:12], [str(label) for label in labels[:12]]


@pytest.fixture
def small_backbones(monkeypatch, tmp_path_factory):
    """Narrow and shallow ResNets and ConvNeXt, whose "imagenet" weights are random."""
    return timm_layout.install(monkeypatch, tmp_path_factory.getbasetemp())


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
