"""Make a run of `apps.reproduce.main lenet5-best` the shipped digit model: give its folder."""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cnnkit
from cnnkit.models.lenet5 import MNIST_WEIGHTS

EXPORT = Path(__file__).parents[1] / "saved_models" / "lenet5" / "1"

model = cnnkit.models.load(sys.argv[1])
model.spec = replace(model.spec, input=replace(model.spec.input, framing="digit"))
model.save(MNIST_WEIGHTS)
with tempfile.TemporaryDirectory() as folder:
    version = cnnkit.export(model, Path(folder, "lenet5"))
    shutil.rmtree(EXPORT)
    shutil.move(version, EXPORT)
