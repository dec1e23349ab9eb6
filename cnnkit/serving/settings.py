"""What every engine is told, and how each follows its repository."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cnnkit import progress
from cnnkit.errors import CnnkitError

HOST = "127.0.0.1"
REST_PORT, GRPC_PORT = 8501, 8500
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Settings:
    """A `grpc_port` of None means no gRPC. `timeout` is in seconds, for a REST request."""

    port: int
    grpc_port: int | None
    batching: bool
    timeout: float


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except (OSError, OverflowError) as error:
        raise CnnkitError(f"Port {port} cannot be used ({error}). Choose another.") from error


@contextmanager
def polling(refresh: Callable[[], None]) -> Iterator[None]:
    """Call `refresh` in the background. A half-edited file leaves the last good one in force."""
    stopping = threading.Event()

    def poll() -> None:
        complaint = ""
        while not stopping.wait(_POLL_SECONDS):
            try:
                refresh()
            except (CnnkitError, OSError) as error:
                if complaint != (complaint := str(error)):
                    progress.note(complaint)

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
