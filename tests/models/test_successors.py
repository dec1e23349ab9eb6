"""What is particular to ZFNet, Network in Network, GoogLeNet and the sentence CNN."""

import gzip
import math
from pathlib import Path

import keras
import numpy as np
import pytest

import cnnkit
from cnnkit import CnnkitError, layers, models
from cnnkit.models import trained_weights, word_vectors
from tests.helpers import assert_close, noise, pixels


def test_zfnet_scales_back_only_the_filters_over_the_cap():
    model = models.zfnet(input_shape=(80, 80, 3), include_top=False)
    conv = model.get_layer("conv1")
    kernel = np.full(conv.kernel.shape, 0.05, "float32")
    kernel[..., 0] = -3
    capped = keras.ops.convert_to_numpy(conv.kernel.constraint(kernel))
    assert_close(np.sqrt((capped**2).mean((0, 1, 2)))[:2], np.array([0.1, 0.05]))


def test_googlenet_has_the_papers_modules_and_exported_count():
    with keras.StatelessScope(initialize_variables=False):
        model = models.googlenet()
    counts = {layer.name: sum(math.prod(w.shape) for w in layer.weights) for layer in model.layers}
    assert (counts.pop("auxiliary1"), counts.pop("auxiliary2")) == (3_188_840, 3_190_888)
    assert sum(counts.values()) == 6_998_552
    assert sum(n for name, n in counts.items() if name.startswith("inception_4e")) == 868_352
    assert model.get_layer("inception_3a_5x5").kernel_size == (5, 5)
    assert model.get_layer("inception_4e").output.shape == (None, 14, 14, 832)


@pytest.mark.parametrize("softmax", [True, False])
def test_auxiliary_heads_count_in_training_only(softmax):
    dense, x, y = [layers.Dense(3) for _ in range(3)], noise(4, 5), np.array([0, 1, 2, 0])
    inputs = keras.Input((5,))
    scores = dense[2](layers.AuxiliaryHead(dense[1], 0.1)(layers.AuxiliaryHead(dense[0])(inputs)))
    model = cnnkit.Model(inputs, keras.layers.Activation("softmax")(scores) if softmax else scores)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(not softmax))
    kernels = [layer.get_weights()[0] for layer in dense]
    first, second, main = (
        (np.log(np.exp(x @ k).sum(1)) - (x @ k)[range(4), y]).mean() for k in kernels
    )
    assert model.evaluate(x, y, verbose=0) == pytest.approx(main, 1e-4)
    assert model.fit(x, y, verbose=0).history["loss"] == pytest.approx(
        [main + 0.3 * first + 0.1 * second], 1e-4
    )
    assert (dense[0].get_weights()[0] != kernels[0]).any()


def test_weights_never_lose_their_whitening_silently():
    models.nin(2, (8, 8, 3), whitened=True).save("white.keras")
    with pytest.raises(CnnkitError, match="whitened=True"):
        models.nin(2, (8, 8, 3), weights="white.keras")


def test_adapt_fits_the_whitening_too():
    images = (pixels(300, 4, 4, 1).cumsum(2) // 4).astype("uint8")
    model = models.nin(2, (4, 4, 1), whitened=True)
    cnnkit.adapt(model, cnnkit.data.load((images, np.arange(300) % 2), 0).train)
    white = keras.Model(model.input, model.get_layer("whitening").output).predict(images, verbose=0)
    assert abs(white.mean(0)).max() < 1e-3
    assert np.linalg.eigvalsh(np.cov(white.reshape(300, -1).T)).max() < 1.01


GLOVE = "Good 9 9\ngood 1 2\nbad -1 -2e0\n. . . 5 5\nfine 3 4\n"


BINARY = b"4 2\n" + b"\n".join(
    word + b" " + np.array(vector, "<f4").tobytes()
    for word, vector in {
        b"Good": (9, 9),
        b"good": (1, 2),
        b"bad": (-1, -2),
        b"fine": (3, 4),
    }.items()
)


@pytest.mark.parametrize(
    ("content", "embeddings", "trained"),
    [
        (GLOVE.encode(), "static", 0),
        (("\ufeff5 2\r\n" + GLOVE.replace("\n", " \r\n") + "\r\n").encode(), "tuned", 1),
        (gzip.compress(GLOVE.encode(), mtime=0), "two_channel", 1),
        (BINARY, "static", 0),
        (gzip.compress(BINARY + b"\n", mtime=0), "tuned", 1),
    ],
    ids=["GloVe", "word2vec", "gzipped", "binary", "gzipped binary"],
)
def test_word_vectors(content, embeddings, trained):
    Path("vectors.txt").write_bytes(content)
    model = models.textcnn(
        vocabulary=["bad", "good", "zzz"], vectors="vectors.txt", embeddings=embeddings
    )
    assert model.spec.input.vocabulary == ("bad", "good", "zzz", "fine")
    tables = model.get_layer("convolution").embeddings
    assert (len(tables), sum(t.trainable for t in tables)) == (
        1 + (embeddings == "two_channel"),
        trained,
    )
    for table in tables:
        assert table.numpy()[[2, 3, 5]].tolist() == [[-1, -2], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"a 1 2\nb 1\n", "line 2"),
        (BINARY[:-3], "word 4"),
        (gzip.compress(BINARY, mtime=0)[:-9], "cut short"),
        (b"", "no word"),
    ],
)
def test_bad_word_vectors_are_named(content, named):
    Path("vectors.bin").write_bytes(content)
    with pytest.raises(CnnkitError, match=f"vectors.bin.*{named}"):
        models.textcnn(vectors="vectors.bin")


def test_a_word_that_is_not_utf8_does_not_refuse_the_vectors():
    Path("vectors.txt").write_bytes(b"caf\xc3 1 2\ngood 3 4\n")
    assert word_vectors.read("vectors.txt", ["good"])["good"].tolist() == [3, 4]


def test_a_dropped_download_gets_one_line(monkeypatch):
    def drop(*_):
        raise RuntimeError("The peer closed the connection.\nMore.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", drop)
    with pytest.raises(CnnkitError, match=r"could not be fetched .* closed the connection.$"):
        trained_weights.download("timm/vgg16.tv_in1k")
