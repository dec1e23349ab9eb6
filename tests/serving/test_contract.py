"""TF Serving's REST contract. It runs on every engine that this machine has.

Set CNNKIT_ENGINES to name them instead, so that a missing one fails.
"""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import cnnkit
from cnnkit.serving import engines
from tests.helpers import ROOT, assert_close, pixels, png_declaring


def available():
    docker = (
        engines.docker_answers()
        and os.system(f"docker image inspect {engines.IMAGE} >{os.devnull} 2>&1") == 0
    )
    found = {"embedded": True, "docker": docker, "native": shutil.which("tensorflow_model_server")}
    return [engine for engine, present in found.items() if present]


def save_line(folder, offset):
    """A model that answers x / 2 + offset."""
    module = tf.Module()
    module.offset = tf.Variable(float(offset))
    line = tf.function(
        lambda x: {"y": x / 2 + module.offset}, input_signature=[tf.TensorSpec([None], name="x")]
    )
    staged = folder.with_name("staged")
    tf.saved_model.save(module, str(staged), line)
    staged.rename(folder)


@pytest.fixture(scope="module", params=os.environ.get("CNNKIT_ENGINES", "").split() or available())
def server(request, exported, tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    root.chmod(0o755)
    shutil.copytree(exported, root / "digits")
    for folder, offset in (("line/1", 1), ("line/10", 2), ("changing/1", 1)):
        save_line(root / folder, offset)
    (root / "models.config").write_text("""model_config_list { config {
        name: "line" base_path: "/models/line" model_platform: "tensorflow"
        model_version_policy { all {} } version_labels { key: "old" value: 1 } } }""")
    with (
        cnnkit.serving.serve(root, 0, request.param) as running,
        httpx.Client(base_url=running.urls["line"].removesuffix("line"), trust_env=False) as http,
    ):
        http.root = root
        wait_until(
            lambda: (
                http.get("line/versions/1/metadata").is_success
                and http.get("line/versions/10/metadata").is_success
            )
        )
        yield http


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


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


def test_a_new_version_and_a_rollback_drop_no_request(server, monkeypatch):
    monkeypatch.setattr(cnnkit.serving.repository, "is_own_export", lambda _: True)
    answers = []

    def ask_until(wanted):
        def ask():
            answers.append(server.post("/changing:predict", json={"instances": [0]}).json())
            return answers[-1] == {"predictions": [wanted]}

        wait_until(ask)

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask_until, 2.0)
        save_line(server.root / "changing/2", 2)
        asking.result()
        asking = pool.submit(ask_until, 1.0)
        cnnkit.serving.rollback(server.root / "changing")
        asking.result()
    assert all(answer in ({"predictions": [1.0]}, {"predictions": [2.0]}) for answer in answers)
