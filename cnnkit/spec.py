"""A model's description of itself."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from cnnkit import inputs, tasks
from cnnkit.errors import CnnkitError
from cnnkit.inputs import ImageInput, Input
from cnnkit.tasks import Task

SPEC_VERSION = 3


@dataclass(frozen=True)
class Parts:
    """The names of the layers at which a model is adapted, cut and trained.

    Attributes:
        scaling: Turns raw pixels into what the network expects.
        features: The last layer of the backbone.
        head: The first layer that belongs to the task.
        scores: Gives the head's values before their activation. Recipes train up to here.
    """

    scaling: str | None = None
    features: str | None = None
    head: str | None = None
    scores: str | None = None


@dataclass(frozen=True)
class Spec:
    """What a model takes and gives, as data that is saved in its `.keras` file.

    Attributes:
        network: The registry's name for the network, or None for a user's own.
        pretrained: Whether the model started from trained weights.
        options: The builder's own arguments that a model needs in order to take these weights.
        serves_features: Whether an export gives the backbone's features with every answer.
        variations: What `cnnkit.vary` has changed in the network.
        columns: The `input` and the `label` that were named when it was trained on a table.
    """

    input: Input
    output: Task
    network: str | None = None
    pretrained: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    parts: Parts = Parts()
    serves_features: bool = False
    variations: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def image(self) -> ImageInput:
        if (image := self.input.as_image()) is None:
            raise CnnkitError(f"This needs a model of pictures; this one takes {self.input.kind}.")
        return image

    @property
    def classes(self) -> Any:
        return self.output.with_classes()

    def to_config(self) -> dict[str, Any]:
        config = asdict(self)
        config["input"]["kind"], config["output"]["kind"] = self.input.kind, self.output.kind
        return {"version": SPEC_VERSION, **config}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Earlier versions lack fields that have defaults."""
        if config["version"] > SPEC_VERSION:
            raise CnnkitError(
                f"This model has spec version {config['version']}, and this cnnkit reads up to "
                f"{SPEC_VERSION}. Upgrade cnnkit."
            )

        def part(stored: Mapping[str, Any], kinds: Mapping[str, Any]) -> Any:
            values = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
            return kinds[values.pop("kind")](**values)  # type: ignore[index]

        values = {name: config[name] for name in config.keys() & cls.__dataclass_fields__.keys()}
        output = dict(config["output"])
        if output.pop("features", None):  # Version 2 named the layer here.
            values["serves_features"] = True
        values["input"] = part(config["input"], inputs.KINDS)
        values["output"] = part(output, tasks.KINDS)
        values["parts"] = Parts(**config.get("parts") or {})
        return cls(**values)
