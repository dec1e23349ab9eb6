"""A TF Serving model repository: a folder for each model, and in it one for each version."""

import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from cnnkit import files
from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.optional import tf
from cnnkit.serving.session import warmup_requests

CONFIG_FILE = "models.config"
CONTAINER_ROOT = "/models"
_WITHDRAWN = ".withdrawn"


def versions(model: Path) -> dict[int, Path]:
    """Return a model's versions, lowest first."""
    entries = sorted(model.iterdir()) if model.is_dir() else []
    numbered = {int(e.name): e for e in entries if re.fullmatch(r"[0-9]{1,18}", e.name)}
    return dict(sorted(numbered.items()))


def _is_model(folder: Path) -> bool:
    return any((version / "saved_model.pb").exists() for version in versions(folder).values())


def is_own_export(version: Path) -> bool:
    """Ours are known by their warm-up requests, which call our signatures and no others."""
    try:
        called = {request.model_spec.signature_name for request in warmup_requests(version)}
    except (DecodeError, tf.errors.OpError):
        return False
    return called - {"features"} == {"serving_default", "tensor"}


def require_only_versions(model: Path) -> None:
    """Refuse a folder whose numbered entries are something else, such as classes of pictures."""
    for version in versions(model).values():
        if not (version / "saved_model.pb").exists():
            raise CnnkitError(
                f"{version} is not a SavedModel, so {model} is not a folder of versions. Give a "
                "folder such as saved_models/NAME."
            )


def version_folder(path: Path) -> Path | None:
    """Return the SavedModel that a path stands for: itself, or its highest version."""
    if (path / "saved_model.pb").exists():
        return path
    return list(versions(path).values())[-1] if _is_model(path) else None


def read_config(root: Path) -> Any:
    path = root / CONFIG_FILE
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        return text_format.Parse(text, ModelServerConfig())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise CnnkitError(f"{path} is not a TF Serving model configuration: {error}") from error


def write_config(path: Path, config: Any) -> None:
    files.write_text(path, text_format.MessageToString(config, as_utf8=True))


def _add_entry(config: Any, name: str) -> bool:
    entries = config.model_config_list.config
    paths = {entry.base_path for entry in entries}
    if any(entry.name == name for entry in entries) or f"{CONTAINER_ROOT}/{name}" in paths:
        return False
    entries.add(name=name, base_path=f"{CONTAINER_ROOT}/{name}", model_platform="tensorflow")
    return True


def _save_last_entry(path: Path, config: Any) -> None:
    """Put the new entry before the file's closing brace, which keeps the user's comments."""
    entry = text_format.MessageToString(config.model_config_list.config[-1], as_utf8=True, indent=4)
    text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    entry = f"  config {{\n{entry}  }}\n"
    ends = reversed([match.start() for match in re.finditer("[}>]", text)])
    inserted = (text[:end] + entry + text[end:] for end in ends)
    appended = f"{text}\nmodel_config_list {{\n{entry}}}\n".lstrip()
    for edited in chain(inserted, [appended]):
        with suppress(text_format.ParseError):  # This brace was in a comment.
            if text_format.Parse(edited, ModelServerConfig()) == config:
                return files.write_text(path.resolve(), edited)
    raise CnnkitError(f"{path} has no `model_config_list` to which the model can be added.")


def _lock(model: Path) -> FileLock:
    return FileLock(model.parent / f"{files.LOCK_FILE}-models")


def publish(staged: Path, model: Path) -> Path:
    """Make a finished SavedModel the model's next version, in one rename."""
    with _lock(model):
        config = read_config(model.parent)
        # The server knows a version by its number alone, so a withdrawn one's is never used again.
        names = (entry.name.removesuffix(_WITHDRAWN) for entry in model.iterdir())
        used = [int(name) for name in names if name.isascii() and name.isdecimal()]
        version = staged.rename(model / str(max(used, default=0) + 1))
        if _add_entry(config, model.name):
            _save_last_entry(model.parent / CONFIG_FILE, config)
    return version


def rollback(model: str | os.PathLike[str], to: int | None = None) -> Path:
    """Withdraw a model's newest version, or all above `to`, and return the one that is left on top.

    Only cnnkit's own exports are withdrawn. A running server switches over without dropping a
    request. Nothing is deleted: version 2 becomes the folder `2.withdrawn`.

    >>> network = cnnkit.models.lenet5()
    >>> [cnnkit.export(network, "repository/digits").name for _ in range(2)]
    ['1', '2']
    >>> cnnkit.serving.rollback("repository/digits").name
    '1'
    """
    folder = Path(model).expanduser().resolve()
    if not _is_model(folder):
        raise MissingPathError(f"{model} has no versions. Give such a folder as saved_models/NAME.")
    with _lock(folder):
        present = versions(folder)
        earlier = list(present)[:-1]
        target = earlier[-1] if to is None and earlier else to
        if target not in earlier:
            raise CnnkitError(
                f"{model} has version(s) {', '.join(map(str, present))}, so there is no "
                f"earlier version {'' if to is None else f'{to} '}to go back to."
            )
        moves = {v: folder / f"{n}{_WITHDRAWN}" for n, v in present.items() if n > target}
        for version, withdrawn in moves.items():
            if not is_own_export(version):
                raise CnnkitError(
                    f"{version} is not an export of cnnkit's, so it is left as it is."
                )
            if withdrawn.exists():
                raise CnnkitError(f"{withdrawn} is in the way of {version}. Move it away.")
        for version, withdrawn in moves.items():
            version.rename(withdrawn)
    return present[target]


def locate(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the repository that a path stands for, and a name if it is one model's folder."""
    folder = Path(path).expanduser().resolve()
    root, only = (folder.parent, folder.name) if _is_model(folder) else (folder, None)
    if not root.is_dir() or not served_config(root, only, str(root)).model_config_list.config:
        raise MissingPathError(
            f"{path} holds no exported models. Add one with `cnnkit export RUN {path}/NAME`."
        )
    return root, only


def served_config(root: Path, only: str | None, mounted_at: str) -> Any:
    """Return `models.config` as a server needs it.

    Models that it does not list are added, those with no version are left out (the server would
    wait for them for ever), and the paths are moved from the container's root to `mounted_at`.
    """
    listed = read_config(root)
    for folder in sorted(root.iterdir()):
        if not folder.name.startswith(".") and os.access(folder, os.R_OK) and _is_model(folder):
            _add_entry(listed, folder.name)
    config = ModelServerConfig()
    for entry in listed.model_config_list.config:
        inside = entry.base_path.removeprefix(f"{CONTAINER_ROOT}/")
        if only in (None, inside) and versions(root / inside):
            if inside != entry.base_path:
                entry.base_path = f"{mounted_at}/{inside}"
            config.model_config_list.config.append(entry)
    return config
