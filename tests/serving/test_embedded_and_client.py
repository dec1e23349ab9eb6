import contextlib
import gzip
import io
import json
import re
import socket
from pathlib import Path

import grpc
import httpx
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import cnnkit
from cnnkit import CnnkitError
from cnnkit.inputs import convert
from cnnkit.serving import Client, refusals, rest
from tests.helpers import pixels


@pytest.fixture(scope="module")
def server(exported):
    with cnnkit.serving.serve(exported, port=0, engine="embedded") as running:
        yield running


@pytest.fixture
def url(server):
    return server.urls["digits"]


@pytest.fixture(params=["urls", "grpc_urls"])
def either_url(request, server):
    return getattr(server, request.param)["digits"]


def test_the_client_converts_batches_and_keeps_order(url, digit_files):
    paths, _, labels = digit_files
    Image.open(paths[0]).save("first.tiff")
    rows = Client(f"{url}:predict", batch_size=5).predict(["first.tiff", *paths[1:]])
    assert [row["label"] for row in rows] == labels


def test_a_bad_file_is_named_and_costs_no_other(
    server, url, exported, mnist_model, digit_files, capsys
):
    paths, _, labels = digit_files
    Path("cut.png").write_bytes(paths[0].read_bytes()[:-40])
    Path("film.mov").write_text("no picture")
    for target in (url, server.grpc_urls["digits"], exported, mnist_model):
        answers = cnnkit.predict(target, [*paths, "cut.png", "gone.png", "film.mov", *paths])
        assert [answer.label for answer in answers] == [*labels, None, None, None, *labels]
        assert re.search("cut.png.*damaged", answers[12].error)
        assert re.search("(?s)cut.png.*gone.png.*film.mov", capsys.readouterr().err)
        with pytest.raises(CnnkitError, match=r"cut.png.*damaged"):
            cnnkit.predict(target, "cut.png")
    assert [*Client(url).predict(["cut.png", paths[0]])[0]] == ["error"]


def test_the_servers_own_error_reaches_the_user(either_url):
    with pytest.raises(CnnkitError, match=r"(404|NOT_FOUND): Servable not found.*digitsx"):
        cnnkit.predict(f"{either_url}x", "a good film")


def test_the_status_command(either_url, command):
    facts = {"versions": {"1": "AVAILABLE"}, "task": "classes", "input": "image"}
    assert json.loads(command("status", either_url, "--json").stdout) == facts | {
        "labels": [*"0123456789"]
    }
    assert "Task: classes" in command("status", either_url).stdout


def test_a_proxys_limit_and_its_words_are_heeded(digit_files):
    def proxy(request):
        if request.url.path.endswith("down:predict"):
            return httpx.Response(503, text="<h1>Back at noon</h1>")
        instances = json.loads(request.content)["instances"]
        if len(instances) > 3:
            return httpx.Response(413, text="<h1>Too large</h1>")
        return httpx.Response(200, json={"predictions": [{"label": "x"}] * len(instances)})

    up, down = (Client(f"http://127.0.0.1/v1/models/{name}") for name in ("up", "down"))
    up._transport._http = down._transport._http = httpx.Client(transport=httpx.MockTransport(proxy))
    assert up.predict(digit_files[0]) == [{"label": "x"}] * 12
    with pytest.raises(CnnkitError, match="503: Back at noon"):
        down.predict(digit_files[0])


def test_a_large_photo_is_made_small_enough_to_send():
    Image.fromarray(pixels(300, 400, 3)).save("photo.webp")
    sent = convert.portable_bytes(Path("photo.webp"), 100_000)
    assert len(sent) <= 100_000
    assert Image.open(io.BytesIO(sent)).size == (200, 150)


@pytest.mark.parametrize("form", ["http://127.0.0.1:{}/v1/models/m", "grpc://127.0.0.1:{}/m"])
def test_the_client_names_a_silent_or_absent_server(form, digit_files):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = form.format(silent.getsockname()[1])
        with pytest.raises(CnnkitError, match=r"did not answer in 0.1 seconds"):
            Client(address, timeout=0.1).predict(digit_files[0])
    with pytest.raises(CnnkitError, match="cannot be reached"):
        Client(address).predict(digit_files[0])
    with pytest.raises(CnnkitError, match="is not a model's URL"):
        Client(address.rpartition("/")[0])


def test_oversized_requests_are_refused_and_the_server_stays_up(url):
    large = bytes(refusals.MOST_REQUEST_BYTES + 1)
    with httpx.Client(trust_env=False) as http:
        for options in (
            {"content": large},
            {"content": iter([large])},
            {"content": gzip.compress(large, 1), "headers": {"Content-Encoding": "gzip"}},
            {"json": {"instances": [""] * (refusals.MOST_INSTANCES + 1)}},
        ):
            assert http.post(f"{url}:predict", **options).status_code == 413
        assert http.post(f"{url}:predict", content=b"[" * 500_000).status_code == 400
        assert http.get(url).is_success


def test_a_busy_port_is_named(server, exported):
    rest_port, grpc_port = (
        httpx.URL(own["digits"]).port for own in (server.urls, server.grpc_urls)
    )
    for ports in ({"port": rest_port}, {"port": 0, "grpc_port": grpc_port}):
        with (
            pytest.raises(CnnkitError, match=f"Port {max(ports.values())}"),
            cnnkit.serving.serve(exported, engine="embedded", **ports),
        ):
            pass


def test_a_small_grpc_request_cannot_ask_for_a_huge_tensor(server):
    request = PredictRequest(model_spec={"name": "digits", "signature_name": "tensor"})
    request.inputs["image"].CopyFrom(tf.make_tensor_proto(1.0, shape=(1, 1 << 15, 1 << 15, 1)))
    with (
        grpc.insecure_channel(httpx.URL(server.grpc_urls["digits"]).netloc.decode()) as channel,
        pytest.raises(grpc.RpcError, match="over the limit"),
    ):
        PredictionServiceStub(channel).Predict(request)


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
    with contextlib.suppress(refusals.RequestError):
        _, parsed = rest.parse(json.dumps(request_).encode())
        tensor = rest.read_inputs(parsed, {"x": TensorInfo(dtype=dtype)})["x"]
        assert tensor.dtype.kind == {1: "f", 3: "i", 7: "O"}[dtype]
