"""The trainer and its parts. Those listed here also serve plain `fit`."""

from cnnkit.tasks.figures import accuracy_in_words
from cnnkit.tasks.mask import MaskEvaluation
from cnnkit.training.distribution import strategy
from cnnkit.training.kernels import learn_kernels
from cnnkit.training.optimizers import Momentum, Muon
from cnnkit.training.resume import Resume

__all__ = [
    "MaskEvaluation",
    "Momentum",
    "Muon",
    "Resume",
    "accuracy_in_words",
    "learn_kernels",
    "strategy",
]
