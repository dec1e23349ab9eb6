"""Make a run of `apps.reproduce.main lenet5-best` the shipped digit model.

Give its folder, that of `cnnkit train lenet5 mnist/ --recipe best`, and that of MNIST. The first
run trains on every digit. The second holds some out, so it shows the temperature, and how many more
of a model's own digits are known than of new ones.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import cnnkit
from cnnkit.models.lenet5 import MNIST_WEIGHTS
from cnnkit.training import unknown

EXPORT = Path(__file__).parents[1] / "saved_models" / "lenet5" / "1"

model, sibling = map(cnnkit.models.load, sys.argv[1:3])
digits = cnnkit.data.load(sys.argv[3], 0).train
was_seen = digits.among(sibling.trained_on)
seen, held_out = digits.subset(was_seen), digits.subset(~was_seen)
# One half gives the prototypes, and the other the threshold.
first, second = (seen.subset(np.arange(half, len(seen), 2)) for half in (0, 1))

novelty = unknown.of_model(sibling, first, held_out)
passing = np.mean(novelty.of(unknown.watched(sibling, second)) <= novelty.threshold)
model.spec = replace(model.spec, input=sibling.spec.input, output=sibling.spec.output)
model.novelty = unknown.of_model(model, first, second, passing)
model.spec = replace(model.spec, input=replace(model.spec.input, framing="digit"))
model.save(MNIST_WEIGHTS)
with tempfile.TemporaryDirectory() as folder:
    version = cnnkit.export(model, Path(folder, "lenet5"))
    shutil.rmtree(EXPORT)
    shutil.move(version, EXPORT)
