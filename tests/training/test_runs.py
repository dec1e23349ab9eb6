"""A run folder: what counts as the same run, and whose files are whose."""

import shutil
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import cnnkit
from cnnkit import CnnkitError
from cnnkit.training.runs import Run
from tests.helpers import assert_close, pixels, tiny_classifier

DATA = pixels(20, 8, 8, 3), ["cat", "dog"] * 10


def train(model=None, data=DATA, **changes):
    settings = {"epochs": 1, "out": "run", "verbose": False} | changes
    return cnnkit.train(model or tiny_classifier(2), data, **settings)


def contents(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if path.name != cnnkit.files.LOCK_FILE}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    keras.utils.set_random_seed(0)
    train(out=(folder := tmp_path_factory.mktemp("run")))
    return folder


@pytest.fixture
def finished(first):
    shutil.copytree(first, "run")
    return contents("run")


def test_a_finished_run_is_returned_to_a_new_model_and_to_the_same_one(finished):
    model = train()
    assert_close(model.get_weights()[0], cnnkit.models.load("run").get_weights()[0], 0)
    assert train(model).spec.output == cnnkit.models.load("run").spec.output
    assert contents("run") == finished


def other_scaling():
    (model := tiny_classifier(2)).get_layer("scaling").set_values(0, 255)
    return {"model": model}


def other_weights():
    (model := tiny_classifier(2)).set_weights([2 * weight for weight in model.get_weights()])
    return {"model": model}


def other_global_seed():
    keras.utils.set_random_seed(1)
    return {}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda: {"epochs": 2, "seed": 1}, "recipe, seed"),
        (lambda: {"flip": True}, "recipe"),
        (lambda: {"data": (DATA[0][::-1], DATA[1])}, "data"),
        (lambda: {"model": tiny_classifier(2, keras.layers.ReLU())}, "starting model"),
        (other_scaling, "scaling, starting model"),
        (other_weights, "starting model"),
        (other_global_seed, "starting model"),
    ],
)
def test_anything_that_decides_the_result_makes_another_run(finished, change, named):
    with pytest.raises(CnnkitError, match=rf"other settings \({named}\).*--overwrite"):
        train(**change())
    assert contents("run") == finished


def test_starting_weights_count_by_their_content(monkeypatch):
    def stop(*_):
        Path("run/history.csv").write_text("epoch,stage,loss\n")
        raise InterruptedError

    monkeypatch.setattr(cnnkit.training.trainer.Trainer, "follow", stop)
    cnnkit.models.lenet1(["cat", "dog"]).save("start.keras")
    shutil.copy("start.keras", "renamed.keras")
    for name in ("start.keras", "renamed.keras"):
        with pytest.raises(InterruptedError):
            train("lenet1", weights=name)
    cnnkit.models.lenet1(["cat", "dog"]).save("start.keras")
    with pytest.raises(CnnkitError, match="starting model"):
        train("lenet1", weights="start.keras")


def test_a_missing_report_is_written_again(finished):
    Path("run/report.html").unlink(), Path("run/history.csv").unlink()
    train()
    assert "(validation split, 2 examples" in Path("run/report.html").read_text()
    for name in ("run/model.keras", "run/metrics.json"):
        assert Path(name).read_bytes() == finished[Path(name)]


@pytest.mark.parametrize("beside_a_run", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "run.json",
        "history.csv",
        "metrics.json",
        "report.html",
        "model.keras",
        "checkpoints",
        "checkpoints/stage1/checkpoint.npz",
    ],
)
def test_no_flag_replaces_a_file_that_is_not_ours(name, beside_a_run, first):
    if beside_a_run:
        shutil.copytree(first, "run")
    Path("run", name).parent.mkdir(parents=True, exist_ok=True)
    Path("run", name).write_text('{"mine": 1}')
    before = contents("run")
    with pytest.raises(CnnkitError, match=f"{name} is not a file of a cnnkit run"):
        train("lenet1", overwrite=True)
    assert contents("run") == before


def test_overwriting_keeps_all_else_in_the_folder(finished):
    with cnnkit.files.exclusive(Path("run")), pytest.raises(CnnkitError, match="Another process"):
        train(overwrite=True)
    mine = ["checkpoints/stage1/best.pt", "tensorboard/events.out.tfevents.1", ".lock", "notes.txt"]
    for name in mine:
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_text("mine")
    train(overwrite=True, seed=1)
    assert [Path("run", name).read_text() for name in mine] == ["mine"] * 4
    assert len(contents("run")) == len(finished) + 4
    assert Path("run/model.keras").read_bytes() != finished[Path("run/model.keras")]


def test_a_full_disk_under_the_log_is_one_line(monkeypatch):
    def full(*_):
        raise tf.errors.ResourceExhaustedError(
            None, None, "run/events; No space left on device\n x"
        )

    monkeypatch.setattr(tf.summary, "create_file_writer", full)
    with pytest.raises(
        CnnkitError, match=r"tensorboard cannot be written: No space left on device.$"
    ):
        Run(Path("run")).write_tensorboard({"epoch": 1, "loss": 1.0})
