"""What a model takes and gives, and what a recipe is. All of it is plain data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

from cnnkit.errors import CnnkitError

SPEC_VERSION = 1


@dataclass(frozen=True)
class ImageInput:
    """How a picture becomes a model's input.

    Attributes:
        shape: The model's input, as (height, width, channels).
        resize: The size that pictures are brought to. If it is at least `shape`, the picture
            fills it and the input is a crop (256, then 227). If it is smaller, the whole picture
            fits inside it and is padded with black (28, then 32).
    """

    kind: ClassVar[str] = "image"
    shape: tuple[int, int, int]
    resize: tuple[int, int]

    def __post_init__(self) -> None:
        sizes_known = all(isinstance(size, Integral) and size > 0 for size in self.shape)
        if len(self.shape) != 3 or not sizes_known or self.shape[2] not in (1, 3):
            raise CnnkitError(
                "`input_shape` must be (height, width, channels) with 1 or 3 channels; "
                f"got {self.shape}."
            )
        margins = [size - side for size, side in zip(self.resize, self.shape, strict=False)]
        if len(self.resize) != 2 or min(self.resize) < 1 or margins[0] * margins[1] < 0:
            raise CnnkitError(
                f"`resize` must be a (height, width) that is all above or all below "
                f"{self.shape[:2]}; got {self.resize}."
            )

    @property
    def padded(self) -> bool:
        return self.resize[0] < self.shape[0] or self.resize[1] < self.shape[1]

    @property
    def canvas(self) -> tuple[int, int, int]:
        """The shape of a prepared picture, which augmentations start from."""
        return self.shape if self.padded else (*self.resize, self.shape[2])

    def reshaped(self, shape: Iterable[int] | None) -> "ImageInput":
        """Return this input with another shape, and its margin in the same proportion."""
        if shape is None:
            return self
        new: Any = tuple(shape)
        ImageInput(new, new[:2])  # Refuses a malformed shape before it is used in arithmetic.
        height, width = (round(new[i] * self.resize[i] / self.shape[i]) for i in (0, 1))
        return ImageInput((int(new[0]), int(new[1]), int(new[2])), (height, width))


@dataclass(frozen=True)
class Classes:
    """One class for each example.

    Attributes:
        names: The class names, in the order of the model's outputs.
        named: False if only a count was given, and `names` just numbers the outputs.
        probabilities: False if the model gives scores, with no softmax.
    """

    kind: ClassVar[str] = "classes"
    names: tuple[str, ...]
    named: bool = True
    probabilities: bool = True

    @classmethod
    def of(cls, classes: int | Iterable[Any], probabilities: bool = True) -> Self:
        """Read a builder's `classes` argument: a count or a list of names."""
        if isinstance(classes, Integral):
            names = tuple(map(str, range(classes)))
        elif isinstance(classes, Iterable) and not isinstance(classes, str):
            names = tuple(map(str, classes))
        else:
            names = ()
        if len(names) < 2:
            raise CnnkitError(
                f"`classes` must be a count or a list of names, two or more; got {classes!r}."
            )
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise CnnkitError(f"`classes` has {name!r} {count} times; each name must differ.")
        return cls(names, not isinstance(classes, Integral), probabilities)


@dataclass(frozen=True)
class Vector:
    """Features, as from a network without its top."""

    kind: ClassVar[str] = "vector"


_KINDS = {kind.kind: kind for kind in (ImageInput, Classes, Vector)}


@dataclass(frozen=True)
class Spec:
    """A model's description of itself, saved in its `.keras` file.

    Attributes:
        network: The registry's name for the network, or None for a user's own.
        pretrained: Whether the model started from trained weights.
    """

    input: ImageInput
    output: Classes | Vector
    network: str | None = None
    pretrained: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> Classes:
        if not isinstance(self.output, Classes):
            raise CnnkitError("This model gives features, not classes. Use `include_top=True`.")
        return self.output

    def to_config(self) -> dict[str, Any]:
        config = asdict(self)
        config["input"]["kind"], config["output"]["kind"] = self.input.kind, self.output.kind
        return {"version": SPEC_VERSION, **config}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if config["version"] > SPEC_VERSION:
            raise CnnkitError(
                f"This model has spec version {config['version']}, and this cnnkit reads up to "
                f"{SPEC_VERSION}. Upgrade cnnkit."
            )

        def part(stored: Mapping[str, Any]) -> Any:
            values: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
            return _KINDS[str(values.pop("kind"))](**values)

        return cls(
            part(config["input"]), part(config["output"]), config["network"], config["pretrained"]
        )


@dataclass(frozen=True)
class Stage:
    """One stretch of training.

    Attributes:
        learning_rate: One rate, or one for each epoch.
        method: `backpropagation`; `levenberg_marquardt`, with a step for each example;
            or `contrastive_divergence`, for a sigmoid layer.
        least_steps: On a small data set the batch shrinks, down to 8, until an epoch has this many.
        optimizer: `adam`, `muon`, `adadelta`, `nesterov`, or `momentum` for the update rule of the
            AlexNet paper.
        rate_factors: With `momentum`: factors on the rate, by a layer's or a weight's name.
        l1: Adds this times the sum of the kernels' absolute values to the loss.
        l2: Adds this times the sum of the kernels' squares to the loss.
        temperature: Divides the scores before cross-entropy, so that they must differ by more.
        smoothing: The share of each label that cross-entropy spreads over all classes.
        schedule: `cosine` (after a short warm-up), `plateau` (a tenth of the rate whenever the
            validation error stalls) or `constant`.
        loss: `cross_entropy`, `rbf_map`, `rbf_mse` or `tanh_mse`, each on the model's scores.
        augment: Augmentations in order, as name and arguments: `crop`, `flip`, `pca_color`,
            `affine`, `elastic`.
        train_from: The first layer to train. The layers before it are run once, without
            augmentation, and their features are kept. None trains everything.
        train_to: The last layer of a stage that uses no labels.
        reshuffle: False keeps one random order for all epochs.
    """

    epochs: int
    batch_size: int
    learning_rate: float | tuple[float, ...]
    method: str = "backpropagation"
    optimizer: str = "adam"
    weight_decay: float = 0.0
    schedule: str = "cosine"
    loss: str = "cross_entropy"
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

    def batch_size_for(self, examples: int) -> int:
        return min(self.batch_size, max(8, -(-examples // self.least_steps)))


@dataclass(frozen=True)
class Recipe:
    """How a network is trained.

    Attributes:
        stages: Run in order, each from the best weights of the one before.
        build: Arguments for the builder, such as the initialisation.
        scaling: A method of `cnnkit.adapt`, fitted on the training split.

    `build` and `scaling` apply when the trainer builds the network from its name. A model that
    is passed in, or that starts from trained weights, keeps its weights and its scaling.
    """

    stages: tuple[Stage, ...]
    build: Mapping[str, Any] = field(default_factory=dict)
    scaling: str | None = None
