"""The tasks, which are the kinds of output, one in each module."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cnnkit.errors import choose
from cnnkit.tasks.base import Task
from cnnkit.tasks.classes import Classes
from cnnkit.tasks.labels import Labels
from cnnkit.tasks.map import Map
from cnnkit.tasks.mask import Mask
from cnnkit.tasks.number import Number
from cnnkit.tasks.vector import Vector

__all__ = ["Classes", "Labels", "Mask", "Number"]

# Where several could claim some labels or some served outputs, the first does.
KINDS: dict[str, type[Task]] = {
    task.kind: task for task in (Mask, Map, Number, Labels, Classes, Vector)
}


def named(kind: str) -> type[Task]:
    """Return a task that data can be labelled for."""
    return choose("task", kind, {name: task for name, task in KINDS.items() if task.is_labelled})


def suiting(labels: Sequence[Any], identities: np.ndarray) -> type[Task]:
    """Return the task that these labels, as a table or an array gave them, are for."""
    return next(task for task in KINDS.values() if task.suits(labels, identities))


def serving(outputs: Mapping[str, Any]) -> type[Task] | None:
    """Return the task of a model that gave these outputs."""
    return next((task for task in KINDS.values() if task.served_key in outputs), None)
