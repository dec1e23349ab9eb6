"""What TF Serving is started with. Small scripts stand in for Docker and for its binary."""

import json
import shutil
import sys
from pathlib import Path

import httpx
import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import cnnkit
from cnnkit import CnnkitError
from cnnkit.serving import tf_serving
from cnnkit.serving.admission import Admission
from cnnkit.serving.manager import Manager
from cnnkit.serving.session import ServedModel
from cnnkit.serving.settings import Settings
from tests.helpers import ROOT
from tests.serving.saved import save_line, wait_until

# It answers every request with its arguments, its environment and its configuration.
STAND_IN = """
import csv, http.server, json, os, pathlib, sys
if sys.argv[1] in ("info", "rm"):
    sys.exit(print(os.environ["ARCHITECTURE"]))
options = [word.split("=", 1) for word in sys.argv[1:] if "=" in word]
flags, config = dict(options), dict(options)["--model_config_file"]
for name, value in options:
    if name == "--mount" and "target=/settings" in value:
        config = config.replace("/settings", next(csv.reader([value]))[1].removeprefix("source="))
    if name == "--publish" and value.endswith(":8501"):
        flags["--rest_api_port"] = value.split(":")[1]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        facts = {"words": sys.argv, "log": os.environ["TF_CPP_MIN_LOG_LEVEL"], "file": config}
        facts["config"] = pathlib.Path(config).read_text()
        facts["model_version_status"] = [{"state": "AVAILABLE"}]
        self.wfile.write(json.dumps(facts).encode())
    log_message = print
http.server.HTTPServer(("127.0.0.1", int(flags["--rest_api_port"])), Handler).serve_forever()
"""


@pytest.fixture
def install(monkeypatch, tmp_path):
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
        (tmp_path / name).mkdir()
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")

    def install(name, architecture="x86_64"):
        monkeypatch.setenv("ARCHITECTURE", architecture)
        (script := tmp_path / "PATH" / name).write_text(f"#!{sys.executable}{STAND_IN}")
        script.chmod(0o755)

    return install


@pytest.fixture
def root(tmp_path):
    save_line(tmp_path / "models/line/1", 1)
    return tmp_path / "models"


def seen_by(server):
    return httpx.get(server.urls["line"], trust_env=False).json()


def paths_in(config):
    config = text_format.Parse(config, ModelServerConfig()) if isinstance(config, str) else config
    return {entry.name: entry.base_path for entry in config.model_config_list.config}


def test_the_native_server_gets_absolute_paths_no_grpc_port_and_is_stopped(root, install):
    with pytest.raises(CnnkitError, match="not on PATH"), cnnkit.serving.serve(root, 0, "native"):
        pass
    install(tf_serving.BINARY)
    with cnnkit.serving.serve(root, 0, "native", timeout=90) as server:
        seen = seen_by(server)
        assert paths_in(seen["config"]) == {"line": str(root / "line")}
        assert {"--port=0", "--rest_api_timeout_in_ms=90000"} <= set(seen["words"])
        assert (seen["log"], server.grpc_urls) == ("1", {})
        save_line(root / "later/1", 1)
        wait_until(lambda: "later" in paths_in(seen_by(server)["config"]))
    with pytest.raises(httpx.ConnectError):
        seen_by(server)


def test_docker_gets_its_configuration_from_home_and_a_mount_for_a_link(root, install, tmp_path):
    install("docker")
    shutil.copytree(root / "line", tmp_path / "outside")
    (root / "linked").symlink_to(tmp_path / "outside")
    (root / "line/2").symlink_to(tmp_path / "outside/1")
    with cnnkit.serving.serve(root, 0) as server:
        seen = seen_by(server)
    assert server.engine == "docker"
    assert Path(seen["file"]).is_relative_to(tmp_path / "HOME")
    assert paths_in(seen["config"]) == {"line": "/models/line", "linked": "/linked/0"}
    assert "specific { versions: 1 }" in " ".join(seen["config"].split())
    assert {
        f"--mount=type=bind,source={tmp_path}/outside,target=/linked/0,readonly",
        f"--publish=127.0.0.1:{httpx.URL(server.grpc_urls['line']).port}:8500",
        "--env=TF_CPP_MIN_LOG_LEVEL=1",
    } <= set(seen["words"])


def test_auto_leaves_out_docker_where_the_image_cannot_run(root, install, capsys):
    install("docker", "aarch64")
    with cnnkit.serving.serve(root, 0) as server:
        assert server.engine == "embedded"
    assert "only on x86-64" in capsys.readouterr().err


def test_docker_takes_any_path_and_compose_has_the_same_settings():
    settings, compose = Settings(9000, 9001, True, 600), (ROOT / "compose.yaml").read_text()
    command = tf_serving.docker_command({Path('/a,b "c"'): "/models"}, Path("/s"), settings, "name")
    assert '--mount=type=bind,"source=/a,b ""c""",target=/models,readonly' in command
    for word in (tf_serving.IMAGE, *tf_serving.flags("/models/served.config", settings)):
        assert word in compose


@pytest.mark.parametrize(
    "entry",
    [
        'name: "bad" base_path: "ROOT/gone" model_platform: "tensorflow"',
        'name: "bad" base_path: "models/line" model_platform: "tensorflow"',
        'name: "bad" base_path: "ROOT/line"',
        'name: "bad" base_path: "ROOT/corrupt" model_platform: "tensorflow"',
        'name: "line" base_path: "ROOT/line" model_platform: "tensorflow"',
        'name: "bad" base_path: "ROOT/line" model_platform: "tensorflow" '
        "model_version_policy { specific { versions: 7 } }",
    ],
)
def test_an_entry_that_stops_a_server_never_reaches_one(root, entry):
    shutil.copytree(root / "line", root / "corrupt", ignore=shutil.ignore_patterns("*.data-*"))
    good = 'name: "line" base_path: "ROOT/line" model_platform: "tensorflow"'
    text = f"model_config_list {{ config {{ {good} }} config {{ {entry} }} }}".replace(
        "ROOT", str(root)
    )
    with pytest.raises(CnnkitError):
        Manager(text_format.Parse(text, ModelServerConfig()), ServedModel, False)
    (root / "models.config").write_text(text)
    assert Manager(Admission(root, None).config(), ServedModel, False).models["line"].loaded


def test_a_half_copied_version_does_not_displace_a_good_one(root):
    admission = Admission(root, None, is_embedded=True)
    manager = Manager(admission.config(), admission.load, False)
    shutil.copytree(root / "line/1", root / "line/2", ignore=shutil.ignore_patterns("variables"))
    manager.follow(admission.config())
    assert list(manager.models["line"].loaded) == [1]
    shutil.copytree(root / "line/1/variables", root / "line/2/variables")
    manager.follow(admission.config())
    assert list(manager.models["line"].loaded) == [2]


def test_check_writes_what_compose_reads_and_a_rollback_renews_it(root, command, monkeypatch):
    monkeypatch.setattr(cnnkit.serving.withdrawal, "is_own_export", lambda _: True)
    shutil.copytree(root / "line/1", root / "digits/1")
    shutil.copytree(root / "line/1", root / "digits/2")
    (root / "line/1/saved_model.pb").write_text("cut")
    result = command("check", root, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["left_out"][0].startswith("version 1 of line")
    assert paths_in((root / "served.config").read_text()) == {"digits": "/models/digits"}
    save_line(root / "line/2", 1)
    cnnkit.serving.rollback(root / "digits")
    assert "line" in paths_in((root / "served.config").read_text())
