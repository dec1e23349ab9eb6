"""Starting a server: TF Serving in Docker, TF Serving's own binary, or the embedded one."""

import csv
import io
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from cnnkit import progress
from cnnkit.errors import CnnkitError, choose
from cnnkit.serving import embedded, repository

IMAGE = "tensorflow/serving:2.20.0"
BATCHING = Path(__file__).with_name("batching.config")
_BINARY = "tensorflow_model_server"
_START_SECONDS = 600  # Long enough to pull the image.


@dataclass(frozen=True)
class Server:
    """A running server.

    Attributes:
        urls: Each model's address, by its name.
        poll: Passes on changes in the repository, and raises an error if the server has died.
    """

    engine: str
    urls: dict[str, str]
    poll: Callable[[], None] = lambda: None

    def wait(self) -> None:
        while True:
            self.poll()
            time.sleep(1)


def docker_answers() -> bool:
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _urls(root: Path, only: str | None, port: int) -> dict[str, str]:
    entries = repository.served_config(root, only, str(root)).model_config_list.config
    base = f"http://{embedded.HOST}:{port}/v1/models"
    return {entry.name: f"{base}/{quote(entry.name, safe='')}" for entry in entries}


def _flags(settings: str, rest_port: int, batching: bool) -> list[str]:
    flags = [
        f"--rest_api_port={rest_port}",
        f"--model_config_file={settings}/{repository.CONFIG_FILE}",
        "--model_config_file_poll_wait_seconds=1",
        # Without this, a configuration with labels cannot start.
        "--allow_version_labels_for_unavailable_models=true",
    ]
    if batching:
        flags += [
            "--enable_batching=true",
            f"--batching_parameters_file={settings}/{BATCHING.name}",
        ]
    return flags


def _mount(source: Path, target: str) -> str:
    # Docker reads this option as a row of CSV, so a path may hold commas and colons.
    row = io.StringIO()
    csv.writer(row).writerow(["type=bind", f"source={source}", f"target={target}", "readonly"])
    return f"--mount={row.getvalue().rstrip()}"


def docker_command(root: Path, settings: Path, port: int, batching: bool, name: str) -> list[str]:
    mounts = [_mount(root, repository.CONTAINER_ROOT), _mount(settings, "/settings")]
    options = ["--rm", "--init", f"--name={name}", f"--publish={embedded.HOST}:{port}:8501"]
    return ["docker", "run", *options, *mounts, IMAGE, *_flags("/settings", 8501, batching)]


def _is_available(url: str) -> bool:
    with suppress(httpx.HTTPError, ValueError, KeyError):
        states = httpx.get(url, trust_env=False).json()["model_version_status"]
        return any(state["state"] == "AVAILABLE" for state in states)
    return False


@contextmanager
def _tf_serving(
    engine: str, root: Path, only: str | None, port: int, batching: bool
) -> Iterator[Server]:
    with embedded.listen(port) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="cnnkit-") as temporary:
        settings, name = Path(temporary), f"cnnkit-{uuid.uuid4().hex[:8]}"
        settings.chmod(0o755)  # The container may run as another user.
        shutil.copy(BATCHING, settings)
        if engine == "docker":
            mounted_at = repository.CONTAINER_ROOT
            command = docker_command(root, settings, port, batching, name)
        else:
            mounted_at = str(root)
            grpc = ["--port=0", f"--grpc_socket_path={settings}/grpc.sock"]
            command = [_BINARY, *grpc, *_flags(temporary, port, batching)]

        def pass_on_config() -> None:
            config = repository.served_config(root, only, mounted_at)
            repository.write_config(settings / repository.CONFIG_FILE, config)

        def poll() -> None:
            if process.poll() is not None:
                raise CnnkitError(f"TF Serving ended with status {process.returncode}; see above.")
            with suppress(CnnkitError):  # A half-edited file leaves the last good one in force.
                pass_on_config()

        pass_on_config()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2)
        try:
            urls, deadline = _urls(root, only, port), time.monotonic() + _START_SECONDS
            while not all(map(_is_available, urls.values())):
                poll()
                if time.monotonic() > deadline:
                    raise CnnkitError(f"TF Serving was not ready after {_START_SECONDS} seconds.")
                time.sleep(0.2)
            yield Server(engine, urls, poll)
        finally:
            if engine == "docker":
                subprocess.run(["docker", "rm", "--force", name], capture_output=True)
            process.terminate()
            process.wait()


@contextmanager
def serve(
    path: str | os.PathLike[str] = "saved_models",
    port: int = 8501,
    engine: str = "auto",
    batching: bool = False,
) -> Iterator[Server]:
    """Serve a repository, or one model's folder, for as long as the block lasts.

    Args:
        port: The REST port. 0 takes a free one.
        engine: "docker" is TF Serving's official image, on loopback. "native" is its binary from
            PATH, which listens on every interface. "embedded" is cnnkit's own, on loopback.
            "auto" is Docker if an engine answers, and otherwise embedded.
        batching: Lets TF Serving merge requests. One bad file then fails all merged with it.

    >>> _ = cnnkit.export(cnnkit.models.lenet5(), "repository/digits")
    >>> with cnnkit.serving.serve("repository", port=0, engine="embedded") as server:
    ...     list(server.urls)
    ['digits']
    """
    choose("engine", engine, dict.fromkeys(("auto", "docker", "native", "embedded")))
    root, only = repository.locate(path)
    if engine == "auto":
        engine = "docker" if docker_answers() else "embedded"
        if engine == "embedded":
            progress.note(
                "No Docker engine answers, so this is the embedded server, not TF Serving."
            )
    elif engine == "docker" and not docker_answers():
        raise CnnkitError("No Docker engine answers. Start one, or use `--engine embedded`.")
    if engine == "native":
        if not shutil.which(_BINARY):
            raise CnnkitError(f"{_BINARY} is not on PATH. Install it, or use `--engine embedded`.")
        progress.note(f"{_BINARY} listens on every network interface, not only on loopback.")
    if engine != "embedded":
        with _tf_serving(engine, root, only, port, batching) as server:
            yield server
    elif batching:
        raise CnnkitError("Only TF Serving does batching. Use `--engine docker` or `native`.")
    else:
        with embedded.running(root, only, port) as bound:
            yield Server(engine, _urls(root, only, bound))
