import contextlib
import gzip
import io
import json
import re
import shutil
import socket
import sys
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo

import cnnkit
from cnnkit import CnnkitError
from cnnkit.inputs import convert
from cnnkit.serving import Client, embedded, engines, rest
from cnnkit.serving.manager import Manager
from tests.helpers import ROOT, pixels


@pytest.fixture(scope="module")
def url(exported):
    with cnnkit.serving.serve(exported, port=0, engine="embedded") as server:
        yield server.urls["digits"]


def test_the_client_converts_batches_and_keeps_order(url, digit_files):
    paths, _, labels = digit_files
    Image.open(paths[0]).save("first.tiff")
    rows = Client(f"{url}:predict", batch_size=5).predict(["first.tiff", *paths[1:]])
    assert [row["label"] for row in rows] == labels


def test_a_bad_file_is_named_and_costs_no_other(url, exported, mnist_model, digit_files, capsys):
    paths, _, labels = digit_files
    Path("cut.png").write_bytes(paths[0].read_bytes()[:-40])
    Path("film.mov").write_text("no picture")
    for target in (url, exported, mnist_model):
        answers = cnnkit.predict(target, [*paths, "cut.png", "gone.png", "film.mov", *paths])
        assert [answer.label for answer in answers] == [*labels, None, None, None, *labels]
        assert re.search("cut.png.*damaged", answers[12].error)
        assert re.search("(?s)cut.png.*gone.png.*film.mov", capsys.readouterr().err)
        with pytest.raises(CnnkitError, match=r"cut.png.*damaged"):
            cnnkit.predict(target, "cut.png")
    assert [*Client(url).predict(["cut.png", paths[0]])[0]] == ["error"]


def test_the_servers_own_error_reaches_the_user(url):
    with pytest.raises(CnnkitError, match=r"404: Servable not found.*digitsx"):
        cnnkit.predict(f"{url}x", "a good film")


def test_a_proxys_limit_and_its_words_are_heeded(digit_files):
    def proxy(request):
        if request.url.path.endswith("down:predict"):
            return httpx.Response(503, text="<h1>Back at noon</h1>")
        instances = json.loads(request.content)["instances"]
        if len(instances) > 3:
            return httpx.Response(413, text="<h1>Too large</h1>")
        return httpx.Response(200, json={"predictions": [{"label": "x"}] * len(instances)})

    up, down = (Client(f"http://127.0.0.1/v1/models/{name}") for name in ("up", "down"))
    up._http = down._http = httpx.Client(transport=httpx.MockTransport(proxy))
    assert up.predict(digit_files[0]) == [{"label": "x"}] * 12
    with pytest.raises(CnnkitError, match="503: Back at noon"):
        down.predict(digit_files[0])


def test_a_large_photo_is_made_small_enough_to_send():
    Image.fromarray(pixels(300, 400, 3)).save("photo.webp")
    sent = convert.portable_bytes(Path("photo.webp"), 100_000)
    assert len(sent) <= 100_000
    assert Image.open(io.BytesIO(sent)).size == (200, 150)


def test_the_client_names_a_wrong_model_and_a_silent_or_absent_server(url, digit_files):
    with pytest.raises(CnnkitError, match=r"404.*digitsx"):
        Client(f"{url}x").predict(digit_files[0])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}/v1/models/m", timeout=0.1)
        with pytest.raises(CnnkitError, match=r"did not answer in 0.1 seconds"):
            client.predict(digit_files[0])
    with pytest.raises(CnnkitError, match="cannot be reached"):
        client.predict(digit_files[0])


def test_oversized_requests_are_refused_and_the_server_stays_up(url):
    large = bytes(embedded.MOST_BODY_BYTES + 1)
    with httpx.Client(trust_env=False) as http:
        for options in (
            {"content": large},
            {"content": iter([large])},
            {"content": gzip.compress(large, 1), "headers": {"Content-Encoding": "gzip"}},
            {"json": {"instances": [""] * (rest.MOST_INSTANCES + 1)}},
        ):
            assert http.post(f"{url}:predict", **options).status_code == 413
        assert http.post(f"{url}:predict", content=b"[" * 500_000).status_code == 400
        assert http.get(url).is_success


def test_a_busy_port_is_named(url, exported):
    port = httpx.URL(url).port
    with (
        pytest.raises(CnnkitError, match=f"Port {port}"),
        cnnkit.serving.serve(exported, port, "embedded"),
    ):
        pass


def test_a_half_copied_version_does_not_displace_a_good_one(exported):
    shutil.copytree(exported, "models/m")
    manager = Manager(Path("models").resolve(), None)
    manager.refresh()
    shutil.copytree(exported / "1", "models/m/2", ignore=shutil.ignore_patterns("variables"))
    manager.refresh()
    assert (list(manager.models["m"].loaded), list(manager.models["m"].ended)) == ([1], [2])
    shutil.copytree(exported / "1/variables", "models/m/2/variables")
    manager.refresh()
    assert list(manager.models["m"].loaded) == [2]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "b64"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(
    st.dictionaries(st.sampled_from(["instances", "inputs", "signature_name"]), JSON),
    st.sampled_from([1, 3, 7]),
)
def test_any_json_gives_a_tensor_or_a_request_error(request_, dtype):
    with contextlib.suppress(rest.RequestError):
        _, parsed = rest.parse(json.dumps(request_).encode())
        tensor = rest.read_inputs(parsed, {"x": TensorInfo(dtype=dtype)})["x"]
        assert tensor.dtype.kind == {1: "f", 3: "i", 7: "O"}[dtype]


def test_docker_is_published_on_loopback_and_takes_any_path():
    command = engines.docker_command(Path('/a,b "c"'), Path("/s"), 9000, True, "name")
    assert "--publish=127.0.0.1:9000:8501" in command
    assert '--mount=type=bind,"source=/a,b ""c""",target=/models,readonly' in command
    assert "--batching_parameters_file=/settings/batching.config" in command
    assert engines.IMAGE in (ROOT / "compose.yaml").read_text()


STAND_IN = """
import http.server, json, pathlib, sys
flags = dict(flag.split("=", 1) for flag in sys.argv[1:])
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        config = pathlib.Path(flags["--model_config_file"]).read_text()
        status = {"model_version_status": [{"state": "AVAILABLE"}], "config": config}
        self.wfile.write(json.dumps(status).encode())
http.server.HTTPServer(("127.0.0.1", int(flags["--rest_api_port"])), Handler).serve_forever()
"""


def test_the_native_server_gets_absolute_paths_and_is_stopped(exported, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(CnnkitError, match="not on PATH"),
        cnnkit.serving.serve(exported, 0, "native"),
    ):
        pass
    (binary := tmp_path / "tensorflow_model_server").write_text(f"#!{sys.executable}{STAND_IN}")
    binary.chmod(0o755)
    with cnnkit.serving.serve(exported.parent, 0, "native") as server:
        assert (
            f'base_path: "{exported}"'
            in httpx.get(server.urls["digits"], trust_env=False).json()["config"]
        )
    with pytest.raises(httpx.ConnectError):
        httpx.get(server.urls["digits"], trust_env=False)
