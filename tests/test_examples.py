"""The examples in docstrings and docs, and the apps."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import keras
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import cnnkit
from apps.perceptron import main as perceptron
from apps.photos import main as photos
from apps.reproduce import main as reproduce
from tests.helpers import ROOT, write_photos

MODULES = [
    importlib.import_module(m.name) for m in pkgutil.walk_packages(cnnkit.__path__, "cnnkit.")
]
EXAMPLES = {
    test.name: test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module)
    if test.examples
}
PAGES = {
    path.name: blocks
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (blocks := re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_docstring(name):
    EXAMPLES[name].globs.update(cnnkit=cnnkit, keras=keras, np=np, tf=tf, PIL=PIL, Path=Path)
    assert doctest.DocTestRunner().run(EXAMPLES[name]).failed == 0


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page):
    names = {}
    exec("\n".join(PAGES[page]), names)
    assert "cnnkit" in names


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
