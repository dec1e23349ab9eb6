"""The examples in docstrings and docs."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import keras
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import cnnkit
from tests.helpers import ROOT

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


def public_objects():
    parts = [getattr(cnnkit, name) for name in cnnkit.__all__]
    for module in filter(inspect.ismodule, parts):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        parts += [getattr(module, n) for n in getattr(module, "__all__", own) if n[0] != "_"]
    return [part for part in parts if not inspect.ismodule(part)]


def test_every_public_name_has_an_example():
    assert [part for part in public_objects() if ">>>" not in (part.__doc__ or "")] == []
