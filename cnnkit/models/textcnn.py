"""The sentence CNN. Kim 2014, section 2."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
from keras.initializers import RandomUniform

from cnnkit.errors import CnnkitError, choose
from cnnkit.inputs import TextInput
from cnnkit.layers import Dense, SentenceConvolution
from cnnkit.models import word_vectors
from cnnkit.models.family import Family, Weights
from cnnkit.models.model import Model
from cnnkit.recipe import Recipe, Stage
from cnnkit.tasks import Classes
from cnnkit.tasks.base import scores

# For each of the paper's four models, whether each of its embeddings is trained.
EMBEDDINGS = {"random": (True,), "static": (False,), "tuned": (True,), "two_channel": (False, True)}


def textcnn(
    classes: Any = 2,
    input_shape: Any = None,
    weights: Weights = None,
    include_top: bool = True,
    classifier_activation: str | None = "softmax",
    kernel_initializer: Any = None,
    vocabulary: int | Sequence[str] = 20_000,
    embeddings: str | None = None,
    vectors: str | Path | None = None,
    dimensions: int = 300,
    widths: Sequence[int] = (3, 4, 5),
    filters: int = 100,
    spread: float = 0.25,
) -> Model:
    """Build Kim's network. It takes word numbers; pipelines and exports make them from text.

    Args:
        vocabulary: Lower-case words, or the most that `cnnkit.adapt` may then choose.
        embeddings: "random", or with `vectors`: "tuned" (their default), "static", "two_channel".
        vectors: A word2vec or GloVe text file. It sets `dimensions`, and its commonest words join
            the vocabulary.
        spread: Words without a vector start within this of zero.

    >>> cnnkit.models.textcnn(vocabulary=["good", "bad"]).count_params() - 4 * 300
    360902
    """
    embeddings = embeddings or ("tuned" if vectors else "random")
    channels = choose("embeddings", embeddings, EMBEDDINGS)
    if weights is None and (embeddings == "random") != (vectors is None):
        need = "does not go with" if vectors else "needs"
        raise CnnkitError(f"The embeddings {embeddings!r} {need} a file of `vectors`.")
    words = () if isinstance(vocabulary, int) else tuple(dict.fromkeys(vocabulary))
    known = word_vectors.read(vectors, words) if vectors else {}
    if known:
        words, dimensions = tuple(dict.fromkeys((*words, *known))), len(next(iter(known.values())))
    size = len(words) or (vocabulary if isinstance(vocabulary, int) else 0)
    features = SentenceConvolution(
        size + 2,
        dimensions,
        widths,
        filters,
        channels,
        embeddings_initializer=RandomUniform(-spread, spread),
        kernel_initializer=kernel_initializer or RandomUniform(-0.01, 0.01),
        name="convolution",
    )

    def top(x: Any, task: Classes) -> Any:
        cap = keras.constraints.MaxNorm(3)
        last = Dense(task.units, kernel_constraint=cap, name="output")
        return scores(last(keras.layers.Dropout(0.5, name="dropout")(x)))

    sizes = {"vocabulary": size, "dimensions": dimensions, "widths": [*widths], "filters": filters}
    model = replace(TEXTCNN, input=TextInput(words)).assemble(
        features,
        top,
        classes,
        input_shape,
        weights,
        include_top,
        classifier_activation,
        options={**sizes, "embeddings": embeddings},
    )
    if known and weights is None:
        table = features.embeddings[0].numpy().copy()
        for row, word in enumerate(words, 2):
            table[row] = known.get(word, table[row])
        for channel in features.embeddings:
            channel.assign(table)
    return model


_FAST = Stage(epochs=6, batch_size=64, learning_rate=5e-3, smoothing=0.1, least_steps=50)

TEXTCNN = Family(
    name="textcnn",
    builder=textcnn,
    year=2014,
    source="Kim, Convolutional neural networks for sentence classification",
    input=TextInput(),
    parameters=360_902 + 20_002 * 300,
    assumptions=(
        "The count is the paper's 360,902 weights, and embeddings for 20,000 words.",
        "Sentences are padded by 4 on each side, but not to one length.",
        "Words are lower-cased. Each mark of punctuation, and each Chinese, Japanese or Thai "
        "character, is a word.",
        "A word outside the vocabulary has a vector of zeros.",
    ),
    recipes={
        "fast": Recipe((_FAST,), {"spread": 0.05, "kernel_initializer": "glorot_uniform"}),
        "paper": Recipe(
            (
                Stage(
                    epochs=25,
                    batch_size=50,
                    learning_rate=1.0,
                    optimizer="adadelta",
                    schedule="constant",
                ),
            )
        ),
        "static": Recipe((replace(_FAST, epochs=8),), {"embeddings": "static"}),
        "two_channel": Recipe((_FAST,), {"embeddings": "two_channel"}),
    },
    head=Stage(epochs=10, batch_size=64, learning_rate=2e-3, train_from="dropout", least_steps=30),
)
