"""Make a run of `apps.reproduce.main lenet5-best` the shipped digit model.

Give its folder, and then that of `cnnkit train lenet5 mnist/ --recipe best`. The first run trains
on every digit, so the temperature comes from the second, which holds some out.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cnnkit
from cnnkit.models.lenet5 import MNIST_WEIGHTS

EXPORT = Path(__file__).parents[1] / "saved_models" / "lenet5" / "1"

model, calibrated = map(cnnkit.models.load, sys.argv[1:])
finds_digits = replace(model.spec.input, framing="digit")
model.spec = replace(model.spec, input=finds_digits, output=calibrated.spec.output)
model.save(MNIST_WEIGHTS)
with tempfile.TemporaryDirectory() as folder:
    version = cnnkit.export(model, Path(folder, "lenet5"))
    shutil.rmtree(EXPORT)
    shutil.move(version, EXPORT)
