"""Choosing a server and its ports, and starting it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

from cnnkit import progress
from cnnkit.errors import CnnkitError, choose
from cnnkit.serving import embedded, repository, tf_serving
from cnnkit.serving.settings import GRPC_PORT, HOST, REST_PORT, Settings, listen

_LONGEST_TIMEOUT = 24 * 3600


@dataclass(frozen=True)
class Server:
    """A running server.

    Attributes:
        urls: Each model's REST address, by its name.
        grpc_urls: Likewise for gRPC, if the server has a port for it.
        poll: Raises an error if the server has died.
    """

    engine: str
    urls: dict[str, str]
    grpc_urls: dict[str, str]
    poll: Callable[[], None]

    def wait(self) -> None:
        while True:
            self.poll()
            time.sleep(1)


def _chosen(engine: str) -> str:
    if engine == "native":
        if not shutil.which(binary := tf_serving.BINARY):
            raise CnnkitError(f"{binary} is not on PATH. Install it, or use `--engine embedded`.")
        progress.note(f"{binary} listens on every network interface, not only on loopback.")
    if engine in ("native", "embedded"):
        return engine
    architecture = tf_serving.docker_architecture()
    if architecture and tf_serving.runs_the_image(architecture):
        return "docker"
    reason = tf_serving.NOT_X86 if architecture else "No Docker engine answers."
    if engine == "auto":
        progress.note(f"{reason} So this is the embedded server, not TF Serving.")
        return "embedded"
    if not architecture:
        raise CnnkitError(f"{reason} Start one, or use `--engine embedded`.")
    progress.note(f'{reason} If it ends with "Illegal instruction", use `--engine embedded`.')
    return "docker"


def _ports(engine: str, port: int, grpc_port: int | None) -> tuple[int, int | None]:
    """Return ports that are free. Each is held until both are known, so that they differ."""
    with ExitStack() as held:

        def taken(port: int) -> int:
            return held.enter_context(listen(port)).getsockname()[1]

        rest = taken(port)
        if grpc_port is not None:
            return rest, taken(grpc_port)
        if engine == "native":  # Anyone on the network could replace its models through gRPC.
            return rest, None
        with suppress(CnnkitError):
            return rest, taken(GRPC_PORT if port == REST_PORT else 0)
        return rest, taken(0)


@contextmanager
def serve(
    path: str | os.PathLike[str] = "saved_models",
    port: int = REST_PORT,
    engine: str = "auto",
    batching: bool = False,
    grpc_port: int | None = None,
    timeout: float = 600.0,
) -> Iterator[Server]:
    """Serve a repository, or one model's folder, for as long as the block lasts.

    A model or a version that cannot be loaded is named and left out, and the others are served.

    Args:
        port: The REST port. 0 takes a free one.
        engine: "docker" is TF Serving's official image, on loopback. "native" is its binary from
            PATH, which listens on every interface. "embedded" is cnnkit's own, on loopback.
            "auto" is Docker if an engine answers that can run the image, and otherwise embedded.
        batching: Lets the server merge requests. One bad file then fails all merged with it.
        grpc_port: By default 8500 beside port 8501, and otherwise a free one. "native" has gRPC
            only if this is given.
        timeout: The seconds after which the server gives up a REST request.

    >>> _ = cnnkit.export(cnnkit.models.lenet5(), "repository/digits")
    >>> with cnnkit.serving.serve("repository", port=0, engine="embedded") as server:
    ...     list(server.urls)
    ['digits']
    """
    if not 0.001 <= timeout <= _LONGEST_TIMEOUT:
        raise CnnkitError(
            f"`timeout` must be from 0.001 to {_LONGEST_TIMEOUT} seconds; got {timeout}."
        )
    choose("engine", engine, dict.fromkeys(("auto", "docker", "native", "embedded")))
    root, only = repository.locate(path)
    engine = _chosen(engine)
    settings = Settings(*_ports(engine, port, grpc_port), batching, timeout)
    with ExitStack() as stack:
        if engine == "embedded":
            names, poll = stack.enter_context(embedded.running(root, only, settings)), lambda: None
        else:
            running = tf_serving.running(root, only, settings, engine == "docker")
            names, poll = stack.enter_context(running)
        grpc = f"grpc://{HOST}:{settings.grpc_port}"
        yield Server(
            engine,
            {name: tf_serving.rest_url(settings.port, name) for name in names},
            {name: f"{grpc}/{quote(name, safe='')}" for name in names if settings.grpc_port},
            poll,
        )
