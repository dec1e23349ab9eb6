"""DeepID (Sun, Wang and Tang 2014) and DeepID2 (Sun, Chen, Wang and Tang 2014)."""

from dataclasses import replace
from typing import Any

from keras.layers import Concatenate, Dropout, Flatten

from cnnkit.inputs import ImageInput
from cnnkit.layers import Conv2D, Dense, LocallyConnected2D, MaxPooling2D, Scaling
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import WARP_AND_FLIP, Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores


def _build(family: Family, kernel_initializer: Any, *arguments: Any) -> Model:
    unit = {"activation": "relu", "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        x = Scaling(centre=120, spread=64, name="scaling")(x)
        x = MaxPooling2D(2, name="pool1")(Conv2D(20, 4, name="conv1", **unit)(x))
        x = MaxPooling2D(2, name="pool2")(Conv2D(40, 3, name="conv2", **unit)(x))
        x = MaxPooling2D(2, name="pool3")(
            LocallyConnected2D(60, 3, region=2, name="conv3", **unit)(x)
        )
        fourth = LocallyConnected2D(80, 2, name="conv4", **unit)(x)
        both = [Flatten(name="flatten3")(x), Flatten(name="flatten4")(fourth)]
        return Dense(160, name="deepid", **unit)(Concatenate(name="both")(both))

    def top(x: Any, task: Classes) -> Any:
        last = Dense(task.units, kernel_initializer=kernel_initializer, name="identities")
        return scores(last(Dropout(0.2, name="dropout")(x)))

    return family.assemble(body, top, *arguments)


def deepid(
    classes: Any = 10_000,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "glorot_uniform",
) -> Model:
    """Build one DeepID network. Without its top, it gives the 160 features of a face.

    >>> cnnkit.models.deepid(include_top=False).count_params()
    259460
    """
    top = (include_top, classifier_activation)
    return _build(DEEPID, kernel_initializer, classes, input_shape, weights, *top)


def deepid2(
    classes: Any = 8192,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "glorot_uniform",
) -> Model:
    """Build one DeepID2 network. Its recipes add the verification loss on pairs.

    >>> cnnkit.models.deepid2(include_top=False).count_params()
    1018540
    """
    top = (include_top, classifier_activation)
    return _build(DEEPID2, kernel_initializer, classes, input_shape, weights, *top)


def _recipes(method: str, **fast_settings: Any) -> dict[str, Recipe]:
    mirror = {"flip": {"always": True}}  # One person's photos may all be lit from one side.
    poses = {"affine": {"shift": 0.04, "shear": 0.08}, **WARP_AND_FLIP}
    fast = Stage(
        epochs=40,
        batch_size=32,
        learning_rate=3e-3,
        method=method,
        optimizer="muon",
        weight_decay=0.05,
        augment=poses,
        **fast_settings,
    )
    paper = Stage(
        epochs=100,
        batch_size=64,
        learning_rate=0.01,
        method=method,
        optimizer="momentum",
        weight_decay=5e-4,
        augment=mirror,
    )
    return {
        "fast": Recipe((fast,), scaling="z_score", whole_pictures=True),
        "paper": Recipe((paper,), scaling="z_score"),
    }


DEEPID = Family(
    name="deepid",
    builder=deepid,
    year=2014,
    source="Sun, Wang and Tang, Deep learning face representation from predicting 10,000 classes",
    input=ImageInput(shape=(39, 31, 1), resize=(43, 35)),
    parameters=259_460 + 161 * 10_000,
    assumptions=(
        "conv3 shares its weights within each 2x2 tile of its outputs, and conv4 not at all.",
        "It is one network on the whole face, not an ensemble on patches. Photos must be cropped "
        "to the face.",
        "The dropout before the identities, and the `paper` recipe's constants, are ours.",
    ),
    recipes=_recipes("backpropagation"),
    head=Stage(epochs=20, batch_size=32, learning_rate=1e-3, train_from="dropout"),
    serves_features=True,
    stride=8,
)
DEEPID2 = replace(
    DEEPID,
    name="deepid2",
    builder=deepid2,
    source="Sun et al., Deep learning face representation by joint identification-verification",
    input=ImageInput(shape=(55, 47, 3), resize=(61, 53)),
    parameters=1_018_540 + 161 * 8192,
    assumptions=(
        *DEEPID.assumptions,
        "Half of the pairs show one person, and the margin is the best threshold on the last 512.",
        "The verification loss weighs 0.05 in the `paper` recipe. With few people that does harm, "
        "so `fast` has 0.002.",
    ),
    recipes=_recipes("verification", pair_weight=0.002),
)
