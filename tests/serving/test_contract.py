"""TF Serving's contract, over REST and gRPC. It runs on every engine that this machine has.

Set CNNKIT_ENGINES to name them instead, so that a missing one fails.
"""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import cnnkit
from cnnkit.serving import Client, tf_serving
from cnnkit.serving.merging import PARAMETERS_FILE
from tests.helpers import ROOT, SMALL_SHAPES, assert_close, pixels, png_declaring, scene, tone
from tests.serving.saved import save_function, save_line, wait_until

ENTRIES = """model_config_list {
  config { name: "line" base_path: "/models/line" model_platform: "tensorflow"
           model_version_policy { all {} } version_labels { key: "old" value: 1 } }
  config { name: "gone" base_path: "/models/gone" model_platform: "tensorflow" }
  config { name: "relative" base_path: "line" }
  config { name: "on_the_host" base_path: "ELSEWHERE" model_platform: "tensorflow" }
}"""


def available():
    image = f"docker image inspect {tf_serving.IMAGE} >{os.devnull} 2>&1"
    docker = tf_serving.docker_architecture() and os.system(image) == 0
    found = {"embedded": True, "docker": docker, "native": shutil.which(tf_serving.BINARY)}
    return [engine for engine, present in found.items() if present]


@pytest.fixture(scope="module")
def root(exported, tmp_path_factory):
    """A repository with every kind of input, and with all that would stop TF Serving."""
    root, elsewhere = tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("elsewhere")
    for folder in (root, elsewhere):
        folder.chmod(0o755)
    shutil.copytree(exported, root / "digits")
    for folder, offset in (("line/1", 1), ("line/10", 2), ("changing/1", 1), ("corrupt/1", 3)):
        save_line(root / folder, offset)
    shutil.copytree(root / "line/1", elsewhere / "1")
    shutil.copytree(root / "line/1", root / "corrupt/2", ignore=shutil.ignore_patterns("*.data-*"))
    (root / "linked").symlink_to(elsewhere)
    save_function(root / "merged/1", lambda x: {"y": tf.reduce_sum(x, 1)}, [None, None])
    shutil.copytree(root / "merged", root / "padded")
    waiting = "max_batch_size { value: 2 } batch_timeout_micros { value: 500000 }"
    (root / "merged/1" / PARAMETERS_FILE).write_text(waiting)
    (root / "padded/1" / PARAMETERS_FILE).write_text(f"{waiting} pad_variable_length_inputs: true")
    (root / "models.config").write_text(ENTRIES.replace("ELSEWHERE", elsewhere.as_posix()))
    networks = cnnkit.models
    cnnkit.export(
        networks.textcnn(["bad", "good"], vocabulary=["a", "fine", "film"]), root / "text"
    )
    cnnkit.export(networks.musicnet(["low", "high"], SMALL_SHAPES["musicnet"]), root / "audio")
    cnnkit.export(networks.tracknet(input_shape=SMALL_SHAPES["tracknet"]), root / "frames")
    return root


@pytest.fixture(scope="module", params=os.environ.get("CNNKIT_ENGINES", "").split() or available())
def running(request, root):
    with cnnkit.serving.serve(root, 0, request.param, batching=True, grpc_port=0) as started:
        client = Client(started.urls["line"])
        wait_until(lambda: client.status() == {10: "AVAILABLE", 1: "AVAILABLE"})
        yield started


@pytest.fixture(scope="module")
def server(running):
    with httpx.Client(base_url=running.urls["line"].removesuffix("line"), trust_env=False) as http:
        yield http


@pytest.fixture(scope="module")
def stubs(running):
    with grpc.insecure_channel(httpx.URL(running.grpc_urls["line"]).netloc.decode()) as channel:
        yield PredictionServiceStub(channel), ModelServiceStub(channel)


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("path", "request_", "reply"),
    [
        ("line", {"instances": [2, 4.0]}, {"predictions": [3.0, 4.0]}),
        ("line", {"instances": [{"x": 2}], "other": 1}, {"predictions": [3.0]}),
        ("line", {"inputs": [2, 4], "signature_name": ""}, {"outputs": [3.0, 4.0]}),
        ("line", {"inputs": {"x": [2]}, "signature_name": "serving_default"}, {"outputs": [3.0]}),
        ("line/versions/1", {"instances": [2]}, {"predictions": [2.0]}),
        ("line/labels/old", {"instances": [2]}, {"predictions": [2.0]}),
    ],
)
def test_forms_and_versions(server, path, request_, reply):
    assert server.post(f"/{path}:predict", json=request_).json() == reply


def test_infinity_and_gzip(server):
    body = gzip.compress(b'{"instances": [Infinity]}')
    reply = server.post("/line:predict", content=body, headers={"Content-Encoding": "gzip"})
    assert reply.json() == {"predictions": [float("inf")]}


@pytest.mark.skipif(not shutil.which("curl"), reason="There is no curl.")
def test_the_manuals_curl_line_sends_a_large_file(server):
    (line,) = re.findall(r"```sh\n(.*?curl .*?)```", (ROOT / "docs/serving.md").read_text(), re.S)
    line = line.replace("http://127.0.0.1:8501/v1/models/lenet5", f"{server.base_url}digits")
    Image.fromarray(pixels(1000, 1000, 3)).save("digit.png", compress_level=0)
    reply = subprocess.check_output(line, shell=True, env={"PATH": os.environ["PATH"]})
    assert json.loads(reply)["predictions"][0]["unknown"] is True


def test_files_and_tensors(server, digit_files, mnist_model):
    paths, images, labels = digit_files
    files, expected = [b64(path.read_bytes()) for path in paths], mnist_model(images)
    rows = server.post("/digits:predict", json={"instances": files}).json()["predictions"]
    assert [row["label"] for row in rows] == labels
    assert set(rows[0]) == {
        "label",
        "score",
        "top_labels",
        "top_scores",
        "probabilities",
        "unknown",
    }
    assert_close(np.array([row["probabilities"] for row in rows]), expected, 1e-5)
    request = {"signature_name": "features", "instances": files}
    features = server.post("/digits:predict", json=request).json()["predictions"]
    assert_close(np.array(features), cnnkit.features(mnist_model, images))
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2), (0, 0)]).tolist()
    for request in ({"inputs": {"bytes": files}}, {"signature_name": "tensor", "inputs": padded}):
        columns = server.post("/digits:predict", json=request).json()["outputs"]
        assert_close(np.array(columns["probabilities"]), expected, 1e-5)


def test_status_and_metadata(server):
    status = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    listed = [{"version": "10", **status}, {"version": "1", **status}]
    assert server.get("line").json() == {"model_version_status": listed}
    assert server.get("line/versions/1").json() == {"model_version_status": listed[1:]}
    metadata = server.get("digits/metadata").json()
    assert metadata["model_spec"] == {"name": "digits", "signature_name": "", "version": "1"}
    tensor = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"][
        "bytes"
    ]
    assert tensor["dtype"] == "DT_STRING"
    assert tensor["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


@pytest.mark.parametrize(
    ("path", "body", "status", "fragment"),
    [
        ("none:predict", {"instances": [1]}, 404, "Servable not found for request: Latest(none)"),
        ("line/versions/9:predict", {"instances": [1]}, 404, "Specific(line, 9)"),
        ("line/labels/new:predict", {"instances": [1]}, 400, "Unrecognized servable version label"),
        ("none", None, 404, "Could not find any versions of model none"),
        ("line/versions/9", None, 404, "Could not find version 9 of model line"),
        ("line:predict", None, 400, "Malformed request"),
        ("line:predict?x=1", {"instances": [1]}, 400, "Malformed request"),
        ("line:predict", b"", 400, "document is empty"),
        ("line:predict", b"instances = [1]", 400, "JSON Parse error"),
        ("line:predict", {"signature_name": 5}, 400, "must be a string value"),
        ("line:predict", {"signature_name": "x", "inputs": [1]}, 400, "not found in signature def"),
        ("line:predict", {}, 400, "Missing 'inputs' or 'instances' key"),
        ("line:predict", {"instances": [1], "inputs": [1]}, 400, "Not formatted correctly"),
        ("line:predict", {"instances": []}, 400, "No values in 'instances' array"),
        ("line:predict", {"instances": ["x"]}, 400, "not of expected type: float"),
        ("line:predict", {"instances": [[1, 2], [3]]}, 400, "Expecting tensor size"),
        ("line:predict", {"instances": [1, [1]]}, 400, "Expecting shape"),
        ("line:predict", {"instances": [{"x": 1}, [1]]}, 400, "Expecting object but got list"),
        ("line:predict", {"inputs": {"z": [1]}}, 400, "Missing named input"),
        ("digits:predict", {"instances": [{"b64": "?"}]}, 400, "Unable to base64 decode"),
        ("digits:predict", {"instances": [b64(b"GIF89a")]}, 400, "not a JPEG or PNG"),
        ("digits:predict", {"instances": [b64(png_declaring(20000, 20000))]}, 400, "megapixels"),
        (
            "digits:predict",
            {"signature_name": "tensor", "inputs": np.ones((4, 16, 16, 1)).tolist()},
            400,
            "hape",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors(server, path, body, status, fragment):
    content = body if isinstance(body, bytes) else json.dumps(body)
    reply = server.get(f"/{path}") if body is None else server.post(f"/{path}", content=content)
    assert reply.status_code == status
    assert fragment in reply.json()["error"]


def test_a_new_version_and_a_rollback_drop_no_request(server, root, monkeypatch):
    monkeypatch.setattr(cnnkit.serving.withdrawal, "is_own_export", lambda _: True)
    answers = []

    def ask_until(wanted):
        def ask():
            answers.append(server.post("/changing:predict", json={"instances": [0]}).json())
            return answers[-1] == {"predictions": [wanted]}

        wait_until(ask)

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask_until, 2.0)
        save_line(root / "changing/2", 2)
        asking.result()
        asking = pool.submit(ask_until, 1.0)
        cnnkit.serving.rollback(root / "changing")
        asking.result()
    assert all(answer in ({"predictions": [1.0]}, {"predictions": [2.0]}) for answer in answers)


def test_a_bad_entry_or_version_stops_no_other(running, server):
    assert "gone" not in running.urls
    for name, answer in {"relative": 2, "on_the_host": 1, "linked": 1, "corrupt": 3}.items():
        reply = server.post(f"/{name}:predict", json={"instances": [0]})
        assert reply.json() == {"predictions": [answer]}


def test_the_rules_of_batching(server):
    def together(name, *instances):
        def ask(own):
            return server.post(f"/{name}:predict", json={"instances": own}).json()

        with ThreadPoolExecutor() as pool:
            return list(pool.map(ask, instances))

    assert together("merged", [[1, 2]], [[3, 4]]) == [{"predictions": [3]}, {"predictions": [7]}]
    assert "Task size 3 is larger" in together("merged", [[1]] * 3)[0]["error"]
    assert "padding is turned off" in together("merged", [[5]], [[3, 4]])[0]["error"]
    # The padding is the first value, which is why a model of sentences is never merged.
    assert together("padded", [[5]], [[3, 4]]) == [{"predictions": [10]}, {"predictions": [7]}]


def test_batching_takes_many_inputs_and_sentences_of_any_length(running, digit_files):
    assert len(cnnkit.predict(running.urls["text"], ["a fine film"] * 300)) == 300
    paths, _, labels = digit_files
    rows = Client(running.urls["digits"], batch_size=1200).predict(paths * 100)
    assert [row["label"] for row in rows] == labels * 100
    client = Client(running.urls["text"], signature="tensor")
    sentences = [{"words": np.arange(2, 2 + length)[None] % 5} for length in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(client.send, sentences)) == list(map(client.send, sentences))


def test_grpc_and_rest_answer_alike_for_every_kind_of_input(running, root, digit_files):
    soundfile.write("tone.wav", tone(440), 8000)
    for seed in (0, 1):
        scene(seed).save(f"{seed}.png")
    given = {
        "digits": digit_files[0],
        "text": ["a fine film", "\u5f88\u597d", "a\0"],
        "audio": ["tone.wav"],
    }
    for name, inputs in given.items():
        over_rest, over_grpc, here = (
            cnnkit.predict(target, inputs)
            for target in (running.urls[name], running.grpc_urls[name], root / name)
        )
        for others in (over_grpc, here):
            assert [a.outputs["top_labels"] for a in others] == [
                a.outputs["top_labels"] for a in over_rest
            ]
            assert_close(
                *(np.array([a.probabilities for a in own]) for own in (others, over_rest)), 1e-5
            )
    urls = (running.urls["frames"], running.grpc_urls["frames"])
    assert_close(*(cnnkit.track(url, ["0.png", "1.png"], (30, 20, 16, 32)) for url in urls), 1e-5)


@pytest.mark.parametrize("kind", ["urls", "grpc_urls"])
def test_a_client_learns_what_a_model_is(running, kind):
    urls = getattr(running, kind)
    assert Client(urls["text"]).about() == {
        "task": "classes",
        "input": "text",
        "labels": ["bad", "good"],
    }
    assert Client(urls["frames"]).about() == {"task": "map", "input": "frames", "labels": []}
    assert Client(f"{urls['line']}/versions/1").status() == {1: "AVAILABLE"}
    assert Client(f"{urls['line']}/labels/old").send({"x": np.array([2.0])}) == [2.0]
    assert Client(urls["digits"]).metadata() == Client(running.urls["digits"]).metadata()


def predict_request(inputs=None, output_filter=(), **spec):
    tensors = {
        name: tf.make_tensor_proto(value) for name, value in (inputs or {"x": [2.0]}).items()
    }
    return PredictRequest(
        model_spec={"name": "line", **spec}, inputs=tensors, output_filter=output_filter
    )


def test_a_grpc_reply_has_typed_values_and_says_what_answered(stubs):
    reply = stubs[0].Predict(predict_request())
    assert list(reply.outputs["y"].float_val) == [3.0]
    assert (reply.model_spec.version.value, reply.model_spec.signature_name) == (
        10,
        "serving_default",
    )
    request = predict_request({"rows": [0]}, ["task"], name="digits", signature_name="about")
    assert {k: list(v.string_val) for k, v in stubs[0].Predict(request).outputs.items()} == {
        "task": [b"classes"]
    }


@pytest.mark.parametrize(
    ("request_", "code", "fragment"),
    [
        (predict_request(name="none"), "NOT_FOUND", "Latest(none)"),
        (predict_request(version={"value": 9}), "NOT_FOUND", "Specific(line, 9)"),
        (predict_request(version_label="new"), "INVALID_ARGUMENT", "version label"),
        (predict_request(signature_name="x"), "FAILED_PRECONDITION", 'key "x" not found'),
        (predict_request({"x": [1.0], "z": [1.0]}), "INVALID_ARGUMENT", "input size does not"),
        (predict_request({"z": [1.0]}), "INVALID_ARGUMENT", "z"),
        (predict_request({"x": [1]}), "INVALID_ARGUMENT", "to be float"),
        (predict_request(None, ["z"]), "INVALID_ARGUMENT", "output tensor alias not found"),
        (predict_request(None, ["y", "y"]), "INVALID_ARGUMENT", "duplicate output"),
        (
            GetModelMetadataRequest(model_spec={"name": "line"}),
            "INVALID_ARGUMENT",
            "metadata_field",
        ),
        (GetModelStatusRequest(model_spec={"name": "none"}), "NOT_FOUND", "any versions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_grpc_errors(stubs, request_, code, fragment):
    name = type(request_).__name__.removesuffix("Request")
    with pytest.raises(grpc.RpcError) as raised:
        getattr(stubs[name == "GetModelStatus"], name)(request_)
    assert raised.value.code().name == code
    assert fragment in raised.value.details()


def test_the_servers_timeout_ends_a_slow_request(running):
    def slow(x):
        return {"y": x + tf.while_loop(lambda n: n < x[0], lambda n: [n + 1], [0.0])[0]}

    save_function(Path("slow/1").absolute(), slow, [None])
    Path().chmod(0o755)
    with cnnkit.serving.serve("slow", 0, running.engine, timeout=0.5) as hurried:
        client = Client(hurried.urls["slow"])
        with pytest.raises(cnnkit.CnnkitError, match=r"504.*longer `--timeout`"):
            client.send({"x": np.array([1e7])})
        assert client.send({"x": np.array([2.0])}) == [4.0]
