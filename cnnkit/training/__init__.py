"""The trainer and its parts. `Resume`, `Momentum` and `strategy` also serve plain `fit`."""

from cnnkit.training.distribution import strategy
from cnnkit.training.optimizers import Momentum
from cnnkit.training.resume import Resume

__all__ = ["Momentum", "Resume", "strategy"]
