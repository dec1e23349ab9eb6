"""How a network is trained, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Stage:
    """One stretch of training. A setting that its method or its loss would not read is refused.

    Attributes:
        learning_rate: One rate, or one for each epoch.
        method: `backpropagation`; `levenberg_marquardt`, with a step for each example;
            `contrastive_divergence`, for a sigmoid layer; the Neocognitron's `self_organisation`
            and `competition`; DeepID2's `verification`; or `ridge`, which solves for the head
            alone, with the penalty that cross-validation finds best.
        damping: Levenberg-Marquardt's mu, which is added to each curvature.
        pair_weight: The factor on the verification loss.
        least_steps: On a small data set the batch shrinks, down to 8, until an epoch has this many.
        optimizer: `adam`, `muon`, `adadelta`, `sgd`, `nesterov`, or `momentum` for the update rule
            of the AlexNet paper.
        rate_factors: With `momentum` or `nesterov`: factors on the rate, by a layer's or a
            weight's name.
        l1: Adds this times the sum of the kernels' absolute values to the loss.
        l2: Adds this times the sum of the kernels' squares to the loss.
        temperature: Divides the scores before cross-entropy, so that they must differ by more.
        smoothing: The share of each label that cross-entropy spreads over all classes.
        pull: With RBF outputs: adds this times the distance to the true class's centre.
        schedule: `cosine` (after a short warm-up), `plateau` (a tenth of the rate whenever the
            validation error stalls) or `constant`.
        loss: By default the task's own: `cross_entropy`, or `squared_error` for numbers and
            vectors. Classes also have `rbf_map`, `rbf_mse` and `tanh_mse`.
        augment: Augmentations in order, as name and arguments: `crop`, `warp`, `flip`,
            `pca_color`, `affine`, `elastic`. Flips are left out if the training pictures show
            that mirroring changes their classes. With the argument `if_safe` they are used only
            if the pictures show that it does not, and with `always` in any case.
        train_from: The first layer to train. The layers before it are run once, without
            augmentation, and their features are kept. None trains everything.
        train_to: The last layer of a stage that uses no labels.
        keep_statistics: Whether batch normalisation is left as it was trained.
        if_it_pays: After a ridge head: leave this stage out if the data is too small for it, or
            if the head leaves it little to gain.
        reshuffle: False keeps one random order for all epochs.

    >>> cnnkit.Stage(5, 128, 1e-3, least_steps=30).batch_size_for(600)
    20
    """

    epochs: int
    batch_size: int
    learning_rate: float | tuple[float, ...] = 1e-3
    method: str = "backpropagation"
    optimizer: str = "adam"
    weight_decay: float = 0.0
    schedule: str = "cosine"
    loss: str | None = None
    augment: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    train_from: str | None = None
    train_to: str | None = None
    least_steps: int = 1
    reshuffle: bool = True
    rate_factors: Mapping[str, float] = field(default_factory=dict)
    l1: float = 0.0
    l2: float = 0.0
    temperature: float = 1.0
    smoothing: float = 0.0
    pull: float = 0.0
    damping: float = 0.02
    pair_weight: float = 0.05
    keep_statistics: bool = False
    if_it_pays: bool = False

    def batch_size_for(self, examples: int) -> int:
        return min(self.batch_size, max(8, -(-examples // self.least_steps)))


@dataclass(frozen=True)
class Recipe:
    """How a network is trained.

    Attributes:
        stages: Run in order, each from the best weights of the one before.
        build: Arguments for the builder, such as the initialisation.
        scaling: A method of `cnnkit.adapt`, fitted on the training split.
        whole_pictures: Whether the model sees all of every picture, and not its centre. A network
            that is built by name then also takes the data's proportions.

    `build` and `scaling` apply when the trainer builds the network from its name. A model that
    is passed in, or that starts from trained weights, keeps its weights and its scaling.

    >>> len(cnnkit.models.info("dbn").recipes["fast"].stages)
    4
    """

    stages: tuple[Stage, ...]
    build: Mapping[str, Any] = field(default_factory=dict)
    scaling: str | None = None
    whole_pictures: bool = False

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        stages = tuple(Stage(**stage) for stage in config["stages"])
        # Run folders of format 1 have this name for any task's own loss.
        stages = tuple(replace(s, loss=None) if s.loss == "cross_entropy" else s for s in stages)
        return cls(**{**config, "stages": stages})


# For any photos: nothing is cut off, and nothing is mirrored unless that is seen to be safe.
WARP_AND_FLIP: Mapping[str, Mapping[str, Any]] = {"warp": {}, "flip": {"if_safe": True}}
RIDGE_HEAD = Stage(epochs=1, batch_size=32, method="ridge", train_from="head")


def tuning_from(layer: str) -> Stage:
    """Return the stage that follows a ridge head, and tunes a trained network's last layers."""
    return Stage(
        epochs=3, batch_size=32, learning_rate=1e-4, train_from=layer, keep_statistics=True
    )
