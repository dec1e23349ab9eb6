"""What a model takes and gives, as plain data."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self, get_args

from cnnkit.errors import CnnkitError

SPEC_VERSION = 3
# In a mask, a pixel that has no class.
UNLABELLED = 255
# An input is never longer than this many times its breadth. Longer pictures are squeezed.
_MOST_ELONGATION = 8


@dataclass(frozen=True)
class ImageInput:
    """How a picture becomes a model's input.

    Attributes:
        shape: The model's input, as (height, width, channels).
        resize: The size that pictures are brought to. If it is at least `shape`, the picture
            fills it and the input is a crop (256, then 227). If it is smaller, the whole picture
            fits inside it and is padded with black (28, then 32).
        framing: "centre" keeps a picture's proportions, as above. "stretch" brings all of it to
            `resize`. "digit" finds one drawn figure, and sizes and centres it as MNIST did.
    """

    kind: ClassVar[str] = "image"
    dtype: ClassVar[str] = "float32"
    canvas_dtype: ClassVar[str] = "uint8"
    shape: tuple[int, int, int]
    resize: tuple[int, int]
    framing: str = "centre"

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

    @property
    def crop(self) -> tuple[int, int]:
        return self.shape[:2]

    def reshaped(self, shape: Iterable[int] | None) -> "ImageInput":
        """Return this input with another shape, and its margin in the same proportion."""
        if shape is None:
            return self
        new: Any = tuple(shape)
        ImageInput(new, new[:2])  # Refuses a malformed shape before it is used in arithmetic.
        height, width = (round(new[i] * self.resize[i] / self.shape[i]) for i in (0, 1))
        return ImageInput((int(new[0]), int(new[1]), int(new[2])), (height, width), self.framing)

    def whole(self) -> "ImageInput":
        """Return an input of this shape that cuts nothing off a picture."""
        return self if self.padded else ImageInput(self.shape, self.crop, "stretch")

    def in_proportion(self, ratio: float, stride: int, least_side: int | None) -> "ImageInput":
        """Return this input, about `ratio` times as wide as it is high.

        It keeps its area, unless that takes a side under `least_side`, which is by default its own.
        Each side changes by a multiple of `stride`.
        """
        height, width, channels = self.shape
        if abs(math.log(ratio * height / width)) < 0.1:
            return self
        ratio = min(max(ratio, 1 / _MOST_ELONGATION), _MOST_ELONGATION)
        tall = max(
            math.sqrt(height * width / ratio), least_side or height, (least_side or width) / ratio
        )
        pairs = (height, tall), (width, tall * ratio)
        sides = (own + stride * round((wanted - own) / stride) for own, wanted in pairs)
        return self.reshaped((*sides, channels))


@dataclass(frozen=True)
class TextInput:
    """A sentence, as word numbers: 0 pads, 1 is an unknown word, and `vocabulary` starts at 2."""

    kind: ClassVar[str] = "text"
    dtype: ClassVar[str] = "int32"
    shape: ClassVar[tuple[None]] = (None,)
    canvas: ClassVar[tuple[()]] = ()
    vocabulary: tuple[str, ...] = field(default=(), repr=False)

    def reshaped(self, shape: Iterable[int] | None) -> Self:
        if shape is not None and tuple(shape) != self.shape:
            raise CnnkitError(f"Sentences have any length, so give no `input_shape`; got {shape}.")
        return self


@dataclass(frozen=True)
class AudioInput:
    """A stretch of a sound, in one channel, with its peak at 1. A long sound has many.

    A prepared sound has the shape of a picture, with a row for each of the `stretches` that
    training draws from, and a margin for random crops.
    """

    kind: ClassVar[str] = "audio"
    dtype: ClassVar[str] = "float32"
    canvas_dtype: ClassVar[str] = "int16"
    samples: int
    sample_rate: int
    stretches: int = 1

    @property
    def shape(self) -> tuple[int]:
        return (self.samples,)

    @property
    def crop(self) -> tuple[int, int]:
        return (1, self.samples)

    @property
    def canvas(self) -> tuple[int, int, int]:
        return (self.stretches, self.samples + self.samples // 8, 1)

    def reshaped(self, shape: Iterable[int] | None) -> "AudioInput":
        new = self.shape if shape is None else tuple(shape)
        if len(new) != 1 or not isinstance(new[0], Integral) or new[0] < 1:
            raise CnnkitError(f"`input_shape` must be (samples,); got {new}.")
        return AudioInput(int(new[0]), self.sample_rate)


@dataclass(frozen=True)
class FramePairInput:
    """Two RGB patches as six channels: the older frame's, with the target in its middle, then the
    newer frame's. Each covers `context` times the height and the width of the target's box.
    """

    kind: ClassVar[str] = "frames"
    dtype: ClassVar[str] = "float32"
    # Training pairs are made from photos of this form.
    photos: ClassVar[ImageInput] = ImageInput((160, 160, 3), (160, 160))
    shape: tuple[int, int, int]
    context: float = 2.0

    def reshaped(self, shape: Iterable[int] | None) -> "FramePairInput":
        new: Any = self.shape if shape is None else tuple(shape)
        if len(new) != 3 or new[2] != 6 or any(side % 16 or side < 16 for side in new[:2]):
            raise CnnkitError(
                f"`input_shape` must be (height, width, 6), in multiples of 16; got {new}."
            )
        return FramePairInput(new, self.context)


Input = ImageInput | TextInput | AudioInput | FramePairInput


@dataclass(frozen=True)
class Classes:
    """One class for each example.

    Attributes:
        names: The class names, in the order of the model's outputs.
        named: False if only a count was given, and `names` just numbers the outputs.
        probabilities: False if the model gives scores, with no softmax.
        features: The layer whose values an export gives too.
        temperature: Divides the scores before the softmax. Training fits it on the validation
            split, so that a probability of 0.9 is right nine times in ten.
    """

    kind: ClassVar[str] = "classes"
    names: tuple[str, ...]
    named: bool = True
    probabilities: bool = True
    features: str | None = None
    temperature: float = 1.0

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
class Mask(Classes):
    """One class for each pixel."""

    kind: ClassVar[str] = "mask"

    def __post_init__(self) -> None:
        if len(self.names) > UNLABELLED:
            raise CnnkitError(f"A mask has up to {UNLABELLED} `classes`; got {len(self.names)}.")


@dataclass(frozen=True)
class Map:
    """The probability that the target is at each place."""

    kind: ClassVar[str] = "map"
    probabilities: bool = True


@dataclass(frozen=True)
class Vector:
    """Features, as from a network without its top."""

    kind: ClassVar[str] = "vector"


Output = Classes | Mask | Map | Vector
_KINDS: dict[str, Any] = {kind.kind: kind for kind in (*get_args(Input), *get_args(Output))}


@dataclass(frozen=True)
class Spec:
    """A model's description of itself, saved in its `.keras` file.

    Attributes:
        network: The registry's name for the network, or None for a user's own.
        pretrained: Whether the model started from trained weights.
        options: The builder's own arguments that a model needs in order to take these weights.
    """

    input: Input
    output: Output
    network: str | None = None
    pretrained: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def image(self) -> ImageInput:
        if not isinstance(self.input, ImageInput):
            raise CnnkitError(f"This needs a model of pictures; this one takes {self.input.kind}.")
        return self.input

    @property
    def classes(self) -> Classes:
        if not isinstance(self.output, Classes):
            raise CnnkitError(
                f"This model gives a {self.output.kind}, not classes. Build it with `classes` and "
                "`include_top=True`."
            )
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

        parts = part(config["input"]), part(config["output"])
        # Earlier versions lack the options, or fields that have defaults.
        return cls(*parts, config["network"], config["pretrained"], config.get("options", {}))
