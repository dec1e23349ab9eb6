"""What is fitted once the weights are: confidence, balance, and what counts as unknown."""

from dataclasses import replace

from cnnkit.data import Split, feature_cache
from cnnkit.models import observing
from cnnkit.models.model import Model, spec_of
from cnnkit.models.novelty import Novelty
from cnnkit.tasks.base import Answered, Task
from cnnkit.training import evaluation, heads, unknown


def _is_classifier(model: Model, train: Split) -> bool:
    return spec_of(model).output.is_labelled and train.task.class_numbers(train.targets) is not None


def _novelty(model: Model, train: Split, validation: Split | None, is_frozen: bool) -> Novelty:
    if not is_frozen or observing.watched_layers(model):
        return unknown.of_model(model, train, validation)
    held_out = feature_cache.features(model, validation) if validation else None
    features = feature_cache.features(model, train)
    return unknown.of_features(features, train.targets, train.identities(), held_out)


def on_validation(
    model: Model, train: Split, validation: Split | None, balance: bool, is_frozen: bool
) -> None:
    """`is_frozen` says that only the head has learned, so that its features may be in the cache."""
    spec = spec_of(model)

    def validate(task: Task, most: int) -> Answered:
        assert validation is not None
        model.spec = replace(spec, output=task)
        return evaluation.answered(model, validation.sample(most))

    task = spec.output.calibrated(validate) if validation else spec.output
    # This comes before the spec changes again, so that it runs the graph that has been traced.
    if _is_classifier(model, train):
        model.novelty = _novelty(model, train, validation, is_frozen)
    model.spec = replace(spec, output=task.balanced(train) if balance else task)


def by_cross_validation(model: Model, examples: Split, balance: bool) -> None:
    """Fit the head to all of these examples. Each is judged by a head fitted without it."""
    head = heads.solved(model, examples, balance)
    heads.set_head(model, head)
    model.spec = replace(model.spec, output=head.calibrated())
    model.cross_validated = heads.BALANCED_RIDGE if balance else heads.RIDGE
    if _is_classifier(model, examples):
        model.novelty = unknown.of_features(head.features, head.targets, head.keys)
