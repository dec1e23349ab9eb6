"""The trainer and its parts. Those listed here also serve plain `fit`."""

from cnnkit.training.distribution import strategy
from cnnkit.training.kernels import learn_kernels
from cnnkit.training.optimizers import Momentum, Muon
from cnnkit.training.resume import Resume

__all__ = ["Momentum", "Muon", "Resume", "learn_kernels", "strategy"]
