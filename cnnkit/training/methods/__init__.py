"""The ways in which a stage can learn, one in each file. Each is a Keras `train_step`."""

from cnnkit.errors import CnnkitError, choose
from cnnkit.models.model import Model, spec_of
from cnnkit.recipe import Stage
from cnnkit.training.methods.backpropagation import Backpropagation
from cnnkit.training.methods.competition import Competition
from cnnkit.training.methods.levenberg_marquardt import LevenbergMarquardt
from cnnkit.training.methods.rbm import ContrastiveDivergence
from cnnkit.training.methods.self_organisation import SelfOrganisation
from cnnkit.training.methods.verification import Verification
from cnnkit.training.methods.view import View, layer_named

_METHODS: dict[str, type[View]] = {
    "backpropagation": Backpropagation,
    "levenberg_marquardt": LevenbergMarquardt,
    "contrastive_divergence": ContrastiveDivergence,
    "self_organisation": SelfOrganisation,
    "competition": Competition,
    "verification": Verification,
}


def needs_targets(stage: Stage) -> bool:
    return choose("method", stage.method, _METHODS).supervised


def view_for(model: Model, stage: Stage) -> View:
    """Return the part of a model that a stage trains, sharing the model's weights."""
    kind = choose("method", stage.method, _METHODS)
    if kind is not Backpropagation and model.distribute_strategy.num_replicas_in_sync > 1:
        raise CnnkitError(f"The method {stage.method!r} runs on one device. Make only one visible.")
    has_scores = any(layer.name == "scores" for layer in model.layers)
    last = stage.train_to or ("scores" if has_scores else None)
    start = layer_named(model, stage.train_from).input if stage.train_from else model.input
    view = kind(start, layer_named(model, last).output if last else model.output)
    view.gives = spec_of(model).output
    return view
