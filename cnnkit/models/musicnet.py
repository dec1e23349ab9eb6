"""The network that recommended music at Spotify. Dieleman 2014."""

from dataclasses import replace
from typing import Any

from keras.layers import Dropout, MaxPooling1D

from cnnkit.errors import CnnkitError
from cnnkit.inputs import AudioInput
from cnnkit.layers import Conv1D, Dense, GlobalTemporalPooling, LogMelSpectrogram
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes, Task, Vector
from cnnkit.tasks.base import scores

FRAMES = 599
# A short clip has frames this far apart, but no fewer than the convolutions and poolings need.
SHORTEST_HOP_SECONDS, FEWEST_FRAMES = 0.006, 135
SHORTEST_WINDOW_SECONDS = 0.025


def musicnet(
    classes: Any = None,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = "he_uniform",
    sample_rate: int = 22_050,
    factors: int = 40,
) -> Model:
    """Build Dieleman's network. It takes samples from -1 to 1, by default 30 seconds of them.

    With no `classes` it gives `factors` latent factors. Without its top, it ends at fc6.

    >>> cnnkit.models.musicnet().get_layer("spectrogram").output.shape
    (None, 599, 128)
    """
    if not 1000 <= sample_rate <= 192_000:
        raise CnnkitError(f"`sample_rate` must be from 1000 to 192000; got {sample_rate}.")
    unit = {"activation": "relu", "kernel_initializer": kernel_initializer}

    def body(x: Any) -> Any:
        frames = round(x.shape[1] / sample_rate / SHORTEST_HOP_SECONDS)
        hop = max(x.shape[1] // (min(max(frames, FEWEST_FRAMES), FRAMES) - 1), 1)
        window = max(2 * hop, round(SHORTEST_WINDOW_SECONDS * sample_rate))
        x = LogMelSpectrogram(sample_rate, hop, window, name="spectrogram")(x)
        x = MaxPooling1D(4, name="pool1")(Conv1D(256, 4, name="conv1", **unit)(x))
        x = MaxPooling1D(2, name="pool2")(Conv1D(256, 4, name="conv2", **unit)(x))
        x = MaxPooling1D(2, name="pool3")(Conv1D(512, 4, name="conv3", **unit)(x))
        x = GlobalTemporalPooling(name="pool4")(Conv1D(512, 4, name="conv4", **unit)(x))
        x = Dropout(0.2, name="drop5")(Dense(2048, name="fc5", **unit)(x))
        return Dense(2048, name="fc6", **unit)(x)

    def top(x: Any, task: Task) -> Any:
        units = task.units
        last = Dense(units, kernel_initializer="zero", name="fc7")
        return scores(last(Dropout(0.2, name="drop6")(x)))

    classes = Vector(factors) if classes is None else classes
    return replace(MUSICNET, input=AudioInput(30 * sample_rate, sample_rate)).assemble(
        body,
        top,
        classes,
        input_shape,
        weights,
        include_top,
        classifier_activation,
        options={"sample_rate": sample_rate},
    )


MUSICNET = Family(
    name="musicnet",
    builder=musicnet,
    year=2014,
    source="Dieleman, Recommending music on Spotify with deep learning",
    input=AudioInput(samples=30 * 22_050, sample_rate=22_050),
    parameters=9_393_704,
    assumptions=(
        "The sample rate, the spectrogram's window and its compression are ours.",
        "The L2 pooling is divided by the root of the length. Dropout is 0.2.",
        "The last layer starts at zero.",
        "The `paper` recipe's rate, batch and length are ours.",
        "A file's answer is the mean over its stretches, weighted by how much of each is audible.",
    ),
    recipes={
        "fast": Recipe(
            (
                Stage(
                    epochs=14,
                    batch_size=32,
                    learning_rate=5e-4,
                    smoothing=0.1,
                    augment={"crop": {}},
                    least_steps=10,
                ),
            )
        ),
        "paper": Recipe(
            (
                Stage(
                    epochs=100,
                    batch_size=64,
                    learning_rate=1e-3,
                    optimizer="nesterov",
                    augment={"crop": {}},
                ),
            )
        ),
    },
    head=Stage(epochs=20, batch_size=32, learning_rate=1e-3, train_from="drop6"),
    tasks=(Classes, Vector),
)
