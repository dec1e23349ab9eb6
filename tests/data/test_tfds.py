"""Small sets that tensorflow-datasets builds here, of the kinds in its catalogue."""

import io

import numpy as np
import pytest
import soundfile

import cnnkit
from cnnkit import CnnkitError
from cnnkit.data import load
from tests.helpers import assert_close, pixels, reviews, tone

tfds = pytest.importorskip("tensorflow_datasets")
PICTURES = pixels(6, 28, 28, 1)


@pytest.fixture
def built(monkeypatch, tmp_path):
    """Register a set whose examples take turns at the labels 7 and 3, and load it."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))

    def build(name, feature, examples, splits=("train",), keys=None):
        class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
            VERSION, code_path = tfds.core.Version("1.0.0"), None

            def _info(self):
                label = tfds.features.ClassLabel(names=["7", "3"])
                features = {"x": feature, "label": label, "name": tfds.features.Text()}
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=tfds.features.FeaturesDict(features),
                    supervised_keys=keys,
                )

            def _split_generators(self, _):
                return {split: self._generate_examples(split) for split in splits}

            def _generate_examples(self, split):
                for i, example in enumerate(examples):
                    label = i % 2 if split in ("train", "eval") else -1
                    yield i, {"x": example, "label": label, "name": f"{i}.jpg"}

        Builder.name = name
        monkeypatch.setattr(tfds, "builder", lambda _: Builder())
        return load(f"tfds:{name}", 0)

    return build


def labels_of(split, examples):
    return dict(zip(examples, (split.class_names[label] for label in split.labels), strict=True))


def test_pictures_with_three_keys_and_an_unlabelled_split(built):
    feature, splits = tfds.features.Image(shape=(28, 28, 1)), ("train", "eval", "test")
    data = built("places", feature, PICTURES, splits, ("x", "label", "name"))
    assert data.class_names == ["7", "3"]
    assert [item.path for item in data.skipped] == ["the split test"]
    x, y = next(iter(cnnkit.data.pipeline(data.test, cnnkit.models.lenet5())))
    found = [image[2:30, 2:30].astype("uint8").tobytes() for image in x.numpy()]
    expected = {image.tobytes(): (7, 3)[i % 2] for i, image in enumerate(PICTURES)}
    assert dict(zip(found, y.numpy(), strict=True)) == expected


def test_emnist_is_turned_upright(built):
    data = built("emnist", tfds.features.Image(shape=(28, 28, 1)), PICTURES)
    found = {picture[..., 0].tobytes() for picture in data.train.pixels()}
    assert found == {picture[..., 0].T.tobytes() for picture in PICTURES}


def test_texts(built):
    texts = reviews(6)[0]
    data = built("reviews", tfds.features.Text(), texts, keys=("x", "label"))
    assert labels_of(data.train, data.train.texts()) == dict(zip(texts, "737373", strict=True))


def test_sounds(built):
    sounds = [(tone(300, (i + 1) / 10) * 9000).astype("int64") for i in range(4)]
    data = built("commands", tfds.features.Audio(sample_rate=8000), sounds)
    contents = data.train.examples.contents(data.train.rows)
    heard = [soundfile.read(io.BytesIO(content))[0] for content in contents]
    assert labels_of(data.train, map(len, heard)) == {800: "7", 1600: "3", 2400: "7", 3200: "3"}
    assert_close(min(heard, key=len), sounds[0] / np.abs(sounds[0]).max())


def test_failures_get_one_line(built):
    def download():
        raise ImportError("No module\nnamed scipy")
        yield

    with pytest.raises(CnnkitError, match="'mnits'"):
        load("tfds:mnits")
    with pytest.raises(CnnkitError, match=r"^tfds:svhn could not be prepared: .*module named"):
        built("svhn", tfds.features.Image(), download())
