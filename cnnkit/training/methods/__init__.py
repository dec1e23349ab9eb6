"""The ways in which a stage can learn, one in each file. Each is a Keras `train_step`."""

from typing import Any

from cnnkit import backend
from cnnkit.errors import CnnkitError, choose
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Recipe, Stage
from cnnkit.spec import Spec
from cnnkit.training import distribution
from cnnkit.training.methods.backpropagation import Backpropagation
from cnnkit.training.methods.base import Method, inputs_from, layer_named
from cnnkit.training.methods.competition import Competition
from cnnkit.training.methods.levenberg_marquardt import LevenbergMarquardt
from cnnkit.training.methods.rbm import ContrastiveDivergence
from cnnkit.training.methods.ridge import Ridge
from cnnkit.training.methods.self_organisation import SelfOrganisation
from cnnkit.training.methods.verification import Verification

_METHODS: dict[str, type[Method]] = {
    "backpropagation": Backpropagation,
    "levenberg_marquardt": LevenbergMarquardt,
    "contrastive_divergence": ContrastiveDivergence,
    "self_organisation": SelfOrganisation,
    "competition": Competition,
    "verification": Verification,
    "ridge": Ridge,
}


def of(stage: Stage) -> type[Method]:
    return choose("method", stage.method, _METHODS)


def unread(stage: Stage, spec: Spec) -> dict[str, Any]:
    """Return the settings that a stage states in vain, each with its default."""
    read, plain = of(stage).settings_read(stage, spec), Stage(stage.epochs, stage.batch_size)
    return {
        name: default
        for name, default in vars(plain).items()
        if name not in read and getattr(stage, name) != default
    }


def require_all_read(stage: Stage, spec: Spec) -> None:
    if names := unread(stage, spec):
        raise CnnkitError(
            f"`{next(iter(names))}` would have no effect in this stage of {stage.method}, on a "
            f"model that gives {spec.output.description}. Leave it out."
        )


def may_share(recipe: Recipe) -> bool:
    """Say whether several devices can follow a recipe together."""
    return all(of(stage).is_shared for stage in recipe.stages)


def require_runnable(stage: Stage, model: Model) -> None:
    if of(stage).needs_tensorflow:
        backend.require_tensorflow(f"The method {stage.method!r}")
    if not of(stage).is_shared and distribution.replicas(model) > 1:
        raise CnnkitError(
            f"The method {stage.method!r} runs on one device. Train it with no strategy in scope, "
            "and without TF_CONFIG."
        )
    require_all_read(stage, model.spec)


def for_stage(model: Model, stage: Stage) -> Method:
    """Return the part of a model that a stage trains, sharing the model's weights."""
    last = stage.train_to or spec_of(model).parts.scores
    start = inputs_from(model, stage.train_from) if stage.train_from else model.input
    return of(stage)(start, layer_named(model, last).output if last else model.output)
