import re
from pathlib import Path

import pytest

from apps import running
from apps.perceptron import main as perceptron
from apps.photos import main as photos
from apps.reproduce import five_digits
from apps.reproduce import main as reproduce
from tests.helpers import write_photos


def test_the_lesson(capsys):
    perceptron.main()
    assert re.findall(r"(\d) of 4", capsys.readouterr().out) == ["4", "2", "4"]


def test_the_photos_app(capsys):
    write_photos("data", {"red": 3, "blue": 3})
    photos.main(["data", "data/red/0.jpg", "--epochs", "1", "--size", "67"])
    assert re.search(r"red/0.jpg: (red|blue) \(\d+%\)", capsys.readouterr().out)


def test_reproduce_names_missing_data(capsys):
    with pytest.raises(SystemExit):
        reproduce.main(["lenet1", "--data", "nowhere"])
    assert "nowhere/mnist does not exist" in capsys.readouterr().err


def test_in_the_1980_experiment_each_digit_fires_its_own_cell():
    found = five_digits.winners(seed=0)
    assert found.min() >= 0
    assert [len(set(row)) for row in found] == [1] * 5
    assert len(set(found[:, 0])) == 5


def test_an_application_replaces_only_its_own_files():
    def write(text):
        with running.writing(Path("out/boxes.csv")) as path:
            path.write_text(text)
        return path.name

    assert [write("first"), write("second")] == ["boxes.csv"] * 2
    Path("out/boxes.csv").write_text("mine")
    assert [write("third"), write("fourth")] == ["boxes-2.csv"] * 2
    assert Path("out/boxes.csv").read_text() == "mine"
