"""A quiet start, and a clean end to errors and signals."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def _interrupt(number: int, _: FrameType | None) -> NoReturn:
    raise Interrupted(number)


@contextmanager
def _descriptor_discarded() -> Iterator[int]:
    """Drop all that is written to standard error's descriptor, and yield the one that it had."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield saved
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@contextmanager
def without_native_logs() -> Iterator[None]:
    """Drop what compiled libraries print, such as a converter's whole graph, but not our notes."""
    with (
        _descriptor_discarded() as saved,
        os.fdopen(saved, "w", 1, errors="backslashreplace", closefd=False) as own,
        redirect_stderr(own if sys.stderr is sys.__stderr__ else sys.stderr),
    ):
        yield


def _import_quietly() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # TensorFlow's libraries write to the descriptor as they load, before they read that level.
    try:
        with _descriptor_discarded():
            from cnnkit import CnnkitError, optional

            with suppress(CnnkitError):  # A command that needs it will say so.
                optional.tensorflow()
    except ModuleNotFoundError as error:
        if error.name not in ("tensorflow", "torch", "jax"):
            raise
        _leave(f"Error: Keras's backend is not installed. Run `pip install {error.name}`.", 1)
    for name in ("tensorflow", "absl", "matplotlib", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)


def _leave(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(status)


@contextmanager
def library(when_interrupted: str = "Stopped.") -> Iterator[None]:
    """Import cnnkit, and turn whatever the user can put right into one line."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        _import_quietly()
        from cnnkit import CnnkitError, backend
        from cnnkit.progress import printable

        when_interrupted = printable(when_interrupted)
        try:
            yield
        except CnnkitError as error:
            _leave(printable(f"Error: {error}"), 1)
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
        except OSError as error:
            named = error.filename and error.strerror
            cause = f"{error.filename}: {error.strerror}." if named else error
            _leave(printable(f"Error: {cause}"), 1)
        except Exception as error:
            if not backend.is_out_of_memory(error):
                raise
            _leave("Error: out of memory. Try a smaller --batch-size.", 1)
    except Interrupted as stop:
        _leave(when_interrupted, stop.status)
