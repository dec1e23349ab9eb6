"""Starting the real TF Serving: its official image in Docker, or its own binary."""

import csv
import io
import os
import platform
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import platformdirs

from cnnkit.errors import CnnkitError
from cnnkit.serving import admission, repository
from cnnkit.serving.settings import GRPC_PORT, HOST, REST_PORT, Settings, polling

IMAGE = "tensorflow/serving:2.20.0"
BINARY = "tensorflow_model_server"
# The server logs three lines each time that it looks at its configuration.
ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "1"}
NOT_X86 = "TF Serving's image runs only on x86-64 processors, and Docker here has another kind."
_START_SECONDS = 600  # Long enough to pull the image.
_X86 = ("x86_64", "amd64")


def docker_architecture() -> str | None:
    """Return the processor of the Docker engine, or None if none answers."""
    command = ["docker", "info", "--format={{.Architecture}}"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=10)
    except OSError, subprocess.TimeoutExpired:
        return None
    return (done.stdout.strip() or None) if done.returncode == 0 else None


def runs_the_image(architecture: str) -> bool:
    """An engine that only emulates x86-64 may lack AVX, so this machine must be one too."""
    return architecture in _X86 and platform.machine().lower() in _X86


def flags(config_file: str, settings: Settings) -> list[str]:
    merging = ["--enable_batching=true", "--enable_per_model_batching_parameters=true"]
    return [
        f"--model_config_file={config_file}",
        "--model_config_file_poll_wait_seconds=1",
        # Without this, a configuration with labels cannot start.
        "--allow_version_labels_for_unavailable_models=true",
        # By default a version that fails holds all others up for five minutes.
        "--load_retry_interval_micros=1000000",
        f"--rest_api_timeout_in_ms={round(1000 * settings.timeout)}",
        *(merging if settings.batching else ()),
    ]


def _mount(source: Path, target: str) -> str:
    # Docker reads this option as a row of CSV, so a path may hold commas and colons.
    row = io.StringIO()
    csv.writer(row).writerow(["type=bind", f"source={source}", f"target={target}", "readonly"])
    return f"--mount={row.getvalue().rstrip()}"


def docker_command(
    mounts: Mapping[Path, str], own: Path, settings: Settings, name: str
) -> list[str]:
    """`own` is the folder that has the configuration."""
    options = [
        *("--rm", "--init", f"--name={name}", "--platform=linux/amd64"),
        *(f"--env={variable}={value}" for variable, value in ENVIRONMENT.items()),
        f"--publish={HOST}:{settings.port}:{REST_PORT}",
        f"--publish={HOST}:{settings.grpc_port}:{GRPC_PORT}",
        *(_mount(*pair) for pair in {**mounts, own: "/settings"}.items()),
    ]
    # The image's entry point gives the two ports.
    return [
        "docker",
        "run",
        *options,
        IMAGE,
        *flags(f"/settings/{repository.CONFIG_FILE}", settings),
    ]


def _native_command(own: Path, settings: Settings) -> list[str]:
    # It must listen for gRPC somewhere.
    grpc = [f"--port={settings.grpc_port or 0}", f"--grpc_socket_path={own}/grpc.sock"]
    config = flags(str(own / repository.CONFIG_FILE), settings)
    return [BINARY, *grpc, f"--rest_api_port={settings.port}", *config]


def rest_url(port: int, name: str) -> str:
    return f"http://{HOST}:{port}/v1/models/{quote(name, safe='')}"


def _is_available(url: str) -> bool:
    with suppress(httpx.HTTPError, ValueError, KeyError):
        states = httpx.get(url, trust_env=False).json()["model_version_status"]
        return any(state["state"] == "AVAILABLE" for state in states)
    return False


@contextmanager
def running(
    root: Path, only: str | None, settings: Settings, in_docker: bool
) -> Iterator[tuple[list[str], Callable[[], None]]]:
    """Yield the models' names, and a function that raises an error if the server has ended."""
    mounts = admission.mounts_for(root, only) if in_docker else None
    admitted = admission.Admission(root, only, mounts)
    config = admitted.first_config()
    # Colima and its like share only the home folder with their containers.
    parent = platformdirs.user_cache_path("cnnkit", ensure_exists=True) if in_docker else None
    with tempfile.TemporaryDirectory(prefix="cnnkit-", dir=parent) as temporary:
        own, name = Path(temporary), f"cnnkit-{uuid.uuid4().hex[:8]}"
        own.chmod(0o755)  # The container may run as another user.

        def pass_on_changes() -> None:
            if (latest := admitted.config()) != config:
                repository.write_config(own / repository.CONFIG_FILE, latest)
                config.CopyFrom(latest)

        def require_alive() -> None:
            if process.poll() is not None:
                raise CnnkitError(f"TF Serving ended with status {process.returncode}; see above.")

        repository.write_config(own / repository.CONFIG_FILE, config)
        names = [entry.name for entry in config.model_config_list.config]
        command = (
            docker_command(mounts, own, settings, name)
            if mounts
            else _native_command(own, settings)
        )
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=2, env=os.environ | ENVIRONMENT
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not all(_is_available(rest_url(settings.port, model)) for model in names):
                require_alive()
                if time.monotonic() > deadline:
                    raise CnnkitError(f"TF Serving was not ready after {_START_SECONDS} seconds.")
                time.sleep(0.2)
            with polling(pass_on_changes):
                yield names, require_alive
        finally:
            if in_docker:
                subprocess.run(["docker", "rm", "--force", name], capture_output=True)
            process.terminate()
            process.wait()
