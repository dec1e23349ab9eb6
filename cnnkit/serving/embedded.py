"""A small stand-in for TF Serving, with its REST and gRPC APIs, on loopback only."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn

from cnnkit.errors import CnnkitError
from cnnkit.serving import grpc_server, rest_server
from cnnkit.serving.admission import Admission
from cnnkit.serving.manager import Manager
from cnnkit.serving.settings import HOST, Settings, listen, polling

_CLOSING_SECONDS = 10
_MERGED_REQUESTS = 32


@contextmanager
def _rest(application: Any, port: int) -> Iterator[None]:
    # uvicorn's own logging set-up would close every handler that the program has.
    config = uvicorn.Config(
        application,
        log_config=None,
        log_level="error",
        lifespan="off",
        timeout_graceful_shutdown=_CLOSING_SECONDS,
    )
    server = uvicorn.Server(config)
    with listen(port) as listener:
        # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started and thread.is_alive():
                time.sleep(0.01)
            yield
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _grpc(server: Any, port: int | None) -> Iterator[None]:
    try:
        server.add_insecure_port(f"{HOST}:{port}")
    except RuntimeError:
        raise CnnkitError(f"Port {port} cannot be used. Choose another.") from None
    server.start()
    try:
        yield
    finally:
        server.stop(_CLOSING_SECONDS).wait()


@contextmanager
def running(root: Path, only: str | None, settings: Settings) -> Iterator[list[str]]:
    """Serve a repository from background threads, and yield its models' names."""
    admission = Admission(root, only, is_embedded=True)
    manager = Manager(admission.first_config(), admission.load, settings.batching)
    # Unless they are merged, more predictions at once would only take more memory.
    threads = max(os.cpu_count() or 1, _MERGED_REQUESTS if settings.batching else 2)
    with (
        _rest(rest_server.application(manager, threads, settings.timeout), settings.port),
        _grpc(grpc_server.server(manager, threads + 1), settings.grpc_port),
        polling(lambda: manager.follow(admission.config())),
    ):
        yield list(manager.models)
