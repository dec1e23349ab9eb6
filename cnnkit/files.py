"""Writing files whole or not at all, and opening those that may be packed."""

import gzip
import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from cnnkit.errors import CnnkitError

PARTIAL_SUFFIX = ".cnnkit-partial"
LOCK_FILE = ".cnnkit-lock"


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file, gzipped or not. Browsers unpack a download and may keep its name."""
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place once the block has succeeded."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        flush_to_disk(partial)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the only process that writes in a folder. A killed process leaves no lock."""
    if folder.exists() and not folder.is_dir():
        raise CnnkitError(f"{folder} is a file. Give a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise CnnkitError(f"Another process is using {folder}. Wait, or choose another.") from None
    with lock:
        for left_by_a_kill in folder.glob(f".*{PARTIAL_SUFFIX}"):
            remove(left_by_a_kill)
        yield
