"""A TF Serving model repository: a folder for each model, and in it one for each version."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from cnnkit import files
from cnnkit.errors import CnnkitError, MissingPathError

CONFIG_FILE = "models.config"
CONTAINER_ROOT = "/models"
WITHDRAWN = ".withdrawn"


def versions(model: Path) -> dict[int, Path]:
    """Return a model's versions, lowest first."""
    entries = sorted(model.iterdir()) if model.is_dir() else []
    numbered = {int(e.name): e for e in entries if re.fullmatch(r"[0-9]{1,18}", e.name)}
    return dict(sorted(numbered.items()))


def is_model(folder: Path) -> bool:
    return any((version / "saved_model.pb").exists() for version in versions(folder).values())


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
    return list(versions(path).values())[-1] if is_model(path) else None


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


def lock(model: Path) -> FileLock:
    return FileLock(model.parent / f"{files.LOCK_FILE}-models")


def publish(staged: Path, model: Path) -> Path:
    """Make a finished SavedModel the model's next version, in one rename."""
    with lock(model):
        config = read_config(model.parent)
        # The server knows a version by its number alone, so a withdrawn one's is never used again.
        names = (entry.name.removesuffix(WITHDRAWN) for entry in model.iterdir())
        used = [int(name) for name in names if name.isascii() and name.isdecimal()]
        version = staged.rename(model / str(max(used, default=0) + 1))
        if _add_entry(config, model.name):
            _save_last_entry(model.parent / CONFIG_FILE, config)
    return version


def locate(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the repository that a path stands for, and a name if it is one model's folder."""
    # A model's folder may be a link, and its repository is then where the link is.
    folder = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
    root, only = (folder.parent, folder.name) if is_model(folder) else (folder, None)
    if not root.is_dir() or not entries(root, only):
        raise MissingPathError(
            f"{path} holds no exported models. Add one with `cnnkit export RUN {path}/NAME`."
        )
    return root.resolve(), only


def folder_of(root: Path, entry: Any) -> Path:
    """Return where an entry's versions are on this machine. Its path may be the container's."""
    return root / entry.base_path.removeprefix(f"{CONTAINER_ROOT}/")


def entries(root: Path, only: str | None) -> list[Any]:
    """Return the entries of `models.config`, and one for each model that it does not list."""
    config = read_config(root)
    for folder in sorted(root.iterdir()):
        if not folder.name.startswith(".") and os.access(folder, os.R_OK) and is_model(folder):
            _add_entry(config, folder.name)
    listed = config.model_config_list.config
    return [entry for entry in listed if only is None or folder_of(root, entry) == root / only]


def by_policy(entry: Any, present: Mapping[int, Path]) -> dict[int, Path]:
    """Return the versions that an entry asks for, out of those that are present."""
    policy = entry.model_version_policy
    if policy.HasField("all"):
        return dict(present)
    if policy.HasField("specific"):
        return {number: present[number] for number in policy.specific.versions if number in present}
    return dict(list(present.items())[-(policy.latest.num_versions or 1) :])
