"""A linear head that is solved for, with no steps. `training/heads.py` does that."""

from cnnkit.errors import CnnkitError
from cnnkit.recipe import Stage
from cnnkit.spec import Spec
from cnnkit.training.methods.base import Method


class Ridge(Method):
    is_solved = is_shared = True
    needs_tensorflow = False

    @classmethod
    def settings_read(cls, stage: Stage, spec: Spec) -> set[str]:
        if stage.epochs != 1:
            raise CnnkitError("A ridge head is solved for at once. Leave out `epochs`.")
        return {"epochs", "batch_size", "least_steps", "method", "train_from"}
