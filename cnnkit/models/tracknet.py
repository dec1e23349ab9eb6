"""A shift-variant tracker, after Fan, Xu, Wu and Gong 2010. Their sizes are not known to us."""

from typing import Any

from keras.layers import Add, Concatenate, Cropping2D, Reshape, UpSampling2D

from cnnkit.inputs import FramePairInput
from cnnkit.layers import CentreMatch, Conv2D, FrameMaps, MaxPooling2D, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Map
from cnnkit.tasks.base import scores

# Cosines end at 1, and a sharp peak needs scores that differ by more.
_SHARPNESS = 20.0


def tracknet(
    classes: Any = None,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "he_uniform",
) -> Model:
    """Build the tracker. It has no classes, and gives a map of half its patches' size.

    >>> cnnkit.models.tracknet().output_shape
    (None, 64, 24)
    """

    def conv(maps: int, size: int, name: str, activation: str | None = "relu") -> Conv2D:
        start: dict[str, Any] = {"kernel_initializer": kernel_initializer if maps > 1 else "zero"}
        return Conv2D(maps, size, padding="same", activation=activation, name=name, **start)

    def body(x: Any) -> Any:
        shared: list[Any] = [
            conv(10, 5, "C1"),
            MaxPooling2D(2, name="S1"),
            conv(32, 3, "C2"),
            MaxPooling2D(2, name="S2"),
            conv(32, 3, "C3", None),
        ]
        x, found = Scaling(centre=120, spread=64, name="scaling")(x), []
        for frame, name in enumerate(("older", "newer")):
            maps = FrameMaps(frame, name=name)(x)
            for layer in shared:
                maps = layer(maps)
            found.append(maps)
        return Concatenate(name="both")(found)

    def top(x: Any, task: Map) -> Any:
        def doubled(maps: Any, name: str) -> Any:
            return UpSampling2D(interpolation="bilinear", name=name)(maps)

        local = Cropping2D(1, name="local")(doubled(CentreMatch(name="match")(x), "match_up"))
        wide = doubled(conv(1, 5, "G2", None)(conv(16, 3, "G1")(x)), "global")
        # With a bias for each place, the same likeness counts for more near the middle.
        x = Conv2D(1, 1, bias_per_unit=True, kernel_initializer="ones", name="prior")(
            Add(name="fused")([local, wide])
        )
        return scores(Reshape(x.shape[1:3], name="map")(x), _SHARPNESS)

    return TRACKNET.assemble(
        body, top, classes, input_shape, weights, include_top, classifier_activation
    )


TRACKNET = Family(
    name="tracknet",
    builder=tracknet,
    year=2010,
    source="after Fan et al., Human tracking using convolutional neural networks",
    input=FramePairInput(shape=(128, 48, 6)),
    parameters=24_686,
    assumptions=(
        "The paper's sizes are not known to us. All of ours are a stand-in.",
        "The local branch compares each place with the middle of the older patch. Theirs learned "
        "one class of object, from videos; ours learns any, from still photos.",
        "The map is a softmax over its places. The box keeps its size.",
        "The `paper` recipe is plain momentum, with constants of ours.",
    ),
    recipes={
        "fast": Recipe((Stage(epochs=20, batch_size=32, learning_rate=2e-3),)),
        "paper": Recipe(
            (Stage(epochs=60, batch_size=32, learning_rate=1e-3, optimizer="momentum"),)
        ),
    },
    head=Stage(epochs=3, batch_size=32, learning_rate=1e-3),
    tasks=(Map,),
)
