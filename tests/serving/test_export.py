import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import ExifTags, Image
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import cnnkit
from cnnkit import CnnkitError
from cnnkit.serving import checks, repository
from cnnkit.serving.session import ServedModel
from tests.helpers import ROOT, assert_close, encode, pixels, png_declaring, tiny_classifier


def served(folder, *files):
    return ServedModel(folder).run("serving_default", {"bytes": np.array(files, object)})


def test_both_signatures_answer_as_the_model_does(exported, mnist_model, digit_files):
    paths, images, labels = digit_files
    expected = mnist_model.predict(images, verbose=0)
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2), (0, 0)]).astype("float32")
    from_tensor = ServedModel(exported / "1").run("tensor", {"image": padded})
    for answer in (served(exported / "1", *map(Path.read_bytes, paths)), from_tensor):
        assert_close(answer["probabilities"], expected, 1e-5)
        assert [label.decode() for label in answer["label"]] == labels
        assert_close(answer["top_scores"], -np.sort(-expected)[:, :5], 1e-5)
        assert (answer["top_labels"].astype(int) == np.argsort(-expected)[:, :5]).all()
        assert (answer["score"] == answer["top_scores"][:, 0]).all()


def test_the_committed_export_is_the_shipped_model(mnist_model, digit_files):
    answer = served(ROOT / "saved_models/lenet5/1", *map(Path.read_bytes, digit_files[0]))
    assert_close(answer["probabilities"], mnist_model(digit_files[1]), 1e-5)
    (entry, *_) = repository.read_config(ROOT / "saved_models").model_config_list.config
    assert (entry.name, entry.base_path) == ("lenet5", "/models/lenet5")


def test_warmup_requests_and_batch_dimensions(exported):
    records = tf.data.TFRecordDataset(str(exported / "1/assets.extra/tf_serving_warmup_requests"))
    requests = [
        PredictionLog.FromString(r).predict_log.request for r in records.as_numpy_iterator()
    ]
    names = [request.model_spec.signature_name for request in requests]
    assert names == ["serving_default", "features", "tensor", "about"]
    for signature in map(ServedModel(exported / "1").signatures.get, names):
        tensors = [*signature.inputs.values(), *signature.outputs.values()]
        assert all(tensor.tensor_shape.dim[0].size == -1 for tensor in tensors)


def test_the_served_graph_orients_and_refuses():
    model, upright = tiny_classifier(3), Image.fromarray(pixels(12, 17, 3))
    version = cnnkit.export(model, "models/own")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = encode(upright.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)
    answers = served(version, encode(upright, "PNG"), turned)["probabilities"]
    assert_close(answers[1], answers[0], 1e-6)
    for data, message in (
        (encode(upright, "WEBP"), "not a JPEG or PNG"),
        (png_declaring(20000, 20000), "200 megapixels"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            served(version, data)


def test_ten_crop_everywhere_equals_numpy():
    model, photo = tiny_classifier(3, resize=(11, 11)), pixels(11, 11, 3)
    Image.fromarray(photo).save("photo.png")
    crops = np.array(
        [photo[y : y + 8, x : x + 8] for y, x in ((0, 0), (0, 3), (3, 0), (3, 3), (1, 1))]
    )
    expected = np.mean(model(np.concatenate([crops, crops[:, :, ::-1]])), 0)
    for target, ten_crop in ((model, True), (cnnkit.export(model, "models/ten", True), False)):
        assert_close(
            np.array(cnnkit.predict(target, "photo.png", ten_crop)[0].probabilities), expected
        )
    result = cnnkit.evaluate(model, (photo[None], [0]), ten_crop=True)
    assert result.scores[0] == pytest.approx(expected.max(), abs=1e-5)
    with pytest.raises(CnnkitError, match="Ten-crop"):
        cnnkit.export(cnnkit.models.lenet5(), "models/digits", ten_crop=True)


class Callback(keras.layers.Layer):
    def call(self, x):
        return tf.ensure_shape(tf.numpy_function(np.abs, [x], tf.float32), x.shape)


class Shaky(keras.layers.Layer):
    def call(self, x):
        return x + tf.random.normal(tf.shape(x))


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda name: keras.layers.Conv2D(3, 1, groups=3, name=name), "XLA"),
        (Callback, "Python"),
        (Shaky, "random"),
    ],
)
def test_what_tf_serving_cannot_run_is_refused_by_layer(make, fault):
    with pytest.raises(CnnkitError, match=f"Layer 'culprit_2' .*{fault}"):
        cnnkit.export(tiny_classifier(2, make(name="culprit_2")), "models/bad")
    assert not Path("models").exists()


def test_augmentation_and_dropout_layers_are_off():
    model = tiny_classifier(2, keras.layers.RandomFlip(), keras.layers.Dropout(0.5))
    data = encode(Image.fromarray(pixels(8, 8, 3)), "PNG")
    answers = served(cnnkit.export(model, "models/own"), *[data] * 40)["probabilities"]
    assert_close(answers, np.repeat(model.predict(pixels(1, 8, 8, 3), verbose=0), 40, 0), 1e-5)


def test_an_export_that_answers_wrongly_never_becomes_a_version(monkeypatch):
    model, load = tiny_classifier(2), checks.ServedModel

    def load_then_change(folder):
        model.set_weights([-weight for weight in model.get_weights()])
        return load(folder)

    monkeypatch.setattr(checks, "ServedModel", load_then_change)
    with pytest.raises(CnnkitError, match="differs from the model"):
        cnnkit.export(model, "models/own")
    assert not list(Path("models/own").iterdir())


def staged(name):
    (folder := Path("models/m", f".{name}")).mkdir(parents=True)
    (folder / "saved_model.pb").write_text(str(name))
    return folder


def test_concurrent_exports_get_different_numbers_and_none_is_used_twice(monkeypatch):
    monkeypatch.setattr(cnnkit.serving.withdrawal, "is_own_export", lambda _: True)
    model = Path("models/m")
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda i: repository.publish(staged(i), model), range(11)))
    assert [(v / "saved_model.pb").read_text() for v in versions] == list(map(str, range(11)))
    assert cnnkit.serving.rollback(model).name == "10"
    assert cnnkit.serving.rollback(model, to=1).name == "1"
    with pytest.raises(CnnkitError, match="no earlier version"):
        cnnkit.serving.rollback(model)
    assert repository.publish(staged("last"), model).name == "12"


def test_the_config_keeps_the_users_entries_and_any_name():
    Path("models").mkdir()
    Path("models/models.config").write_text(
        '# Pinned.\nmodel_config_list { config { name: "old" '
        'base_path: "/models/old" model_version_policy { all {} } } }'
    )
    cnnkit.export(tiny_classifier(2), name := 'models/"猫" }')
    old, new = repository.read_config(Path("models")).model_config_list.config
    assert old.model_version_policy.HasField("all")
    assert Path("models/models.config").read_text("utf-8").startswith("# Pinned.")
    assert (new.name, new.base_path, new.model_platform) == ('"猫" }', f"/{name}", "tensorflow")


def test_only_our_own_versions_are_withdrawn(exported):
    for number in "123":
        shutil.copytree(exported / "1", f"models/m/{number}")
    shutil.rmtree("models/m/2/assets.extra")
    with pytest.raises(CnnkitError, match="2 is not an export of cnnkit's"):
        cnnkit.serving.rollback("models/m", to=1)
    Path("models/m/3.withdrawn").mkdir()
    with pytest.raises(CnnkitError, match="in the way"):
        cnnkit.serving.rollback("models/m")
    Path("models/m/3.withdrawn").rmdir()
    assert cnnkit.serving.rollback("models/m").name == "2"


def test_numbered_classes_are_not_taken_for_versions(mnist_model):
    Path("pictures/7").mkdir(parents=True)
    with pytest.raises(CnnkitError, match="7 is not a SavedModel"):
        cnnkit.export(mnist_model, "pictures")


@pytest.mark.parametrize("text", ["# Mine {}", "# Mine\nmodel_config_list < >\n"])
def test_the_config_keeps_its_comments_in_any_form(text):
    folder = staged("first")
    Path("models/models.config").write_text(text)
    repository.publish(folder, Path("models/m"))
    assert Path("models/models.config").read_text().startswith("# Mine")
    assert repository.read_config(Path("models")).model_config_list.config[0].name == "m"
