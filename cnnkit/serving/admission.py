"""The configuration that a server is given: only what it can load, by paths that it can see.

TF Serving opens no port until every entry has loaded, and one missing folder stops it from looking
at any. So each version is tried here first.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from cnnkit import progress
from cnnkit.errors import CnnkitError
from cnnkit.serving import repository
from cnnkit.serving.session import ServedModel

# Beside `models.config`, for a container that cnnkit does not start.
CHECKED_CONFIG = "served.config"


def _contents(folder: Path) -> Any:
    """Return what changes while a version is being copied in."""
    paths = sorted(path for path in (folder, *folder.rglob("*")) if path.exists())
    return [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def _link_out_of(model: Path, version: Path) -> Path | None:
    for path in (version, *version.rglob("*")):
        if path.is_symlink() and (
            path.readlink().is_absolute() or not path.resolve().is_relative_to(model)
        ):
            return path
    return None


def mounts_for(root: Path, only: str | None) -> dict[Path, str]:
    """Return the folders that a container needs, each with its path there."""
    folders = {
        repository.folder_of(root, entry).resolve() for entry in repository.entries(root, only)
    }
    outside = sorted(f for f in folders if repository.versions(f) and not f.is_relative_to(root))
    return {root: repository.CONTAINER_ROOT} | {f: f"/linked/{n}" for n, f in enumerate(outside)}


class Admission:
    """Follows a repository as it changes, and says once why it leaves something out.

    Args:
        mounts: For a server in a container, the folders that it sees, each with its path there.
        is_embedded: Whether the server is in this process, and takes the versions loaded here.
    """

    def __init__(
        self,
        root: Path,
        only: str | None,
        mounts: Mapping[Path, str] | None = None,
        is_embedded: bool = False,
    ) -> None:
        self._root, self._only, self._mounts, self._is_embedded = root, only, mounts, is_embedded
        self._passed: set[Path] = set()
        self._failed: dict[Path, tuple[Any, str]] = {}
        self._loaded: dict[Path, ServedModel] = {}
        self.left_out: list[str] = []

    def load(self, version: Path) -> ServedModel:
        if (model := self._loaded.pop(version, None)) is None:
            model = ServedModel(version)
            model.warm_up()
        return model

    def _tried(self, version: Path) -> str | None:
        if self._mounts and (link := _link_out_of(version.parent, version)):
            return f"{link} is a link that a container cannot follow."
        try:
            model = self.load(version)
        except CnnkitError as error:
            # TF Serving has ops that plain TensorFlow lacks, such as TensorFlow Text's.
            has_other_ops = "Op type not registered" in str(error) and not self._is_embedded
            return None if has_other_ops else str(error)
        if self._is_embedded:
            self._loaded[version] = model
        return None

    def _fault(self, version: Path) -> str | None:
        """A version that has passed is not tried again, since the server has it in memory."""
        if version in self._passed:
            return None
        try:
            contents = _contents(version)
        except OSError as error:  # It is being moved.
            return str(error)
        if version in self._failed and self._failed[version][0] == contents:
            return self._failed[version][1]
        if fault := self._tried(version):
            self._failed[version] = contents, fault
        else:
            self._passed.add(version)
        return fault

    def _as_the_server_sees(self, folder: Path) -> str:
        if self._mounts is None:
            return str(folder)
        for source, target in self._mounts.items():
            if folder.is_relative_to(source):
                return Path(target, folder.relative_to(source)).as_posix()
        raise CnnkitError(f"{folder} is outside the folders that the container has.")

    def _admit(self, entry: Any, left_out: list[str]) -> None:
        """Correct an entry in place, or raise an error that says why it cannot be served."""
        if entry.model_platform not in ("", "tensorflow"):
            raise CnnkitError(
                f'Its `model_platform` is {entry.model_platform!r}, not "tensorflow".'
            )
        folder = repository.folder_of(self._root, entry).resolve()
        sound = repository.versions(folder)
        asked = repository.by_policy(entry, sound)
        while faults := {
            number: fault
            for number, version in repository.by_policy(entry, sound).items()
            if (fault := self._fault(version))
        }:
            left_out += [f"version {n} of {entry.name}: {fault}" for n, fault in faults.items()]
            sound = {number: version for number, version in sound.items() if number not in faults}
        if not (wanted := repository.by_policy(entry, sound)):
            raise CnnkitError(f"{folder} has no version that can be served.")
        entry.base_path, entry.model_platform = self._as_the_server_sees(folder), "tensorflow"
        # Otherwise the policy stays, so that the server itself follows a rollback with no gap.
        if wanted != asked:
            entry.model_version_policy.specific.versions[:] = wanted

    def config(self) -> Any:
        config, left_out = ModelServerConfig(), list[str]()
        admitted = config.model_config_list.config
        self._loaded.clear()
        for entry in repository.entries(self._root, self._only):
            try:
                if not entry.name or any(entry.name == other.name for other in admitted):
                    raise CnnkitError(f"Each entry of {repository.CONFIG_FILE} needs its own name.")
                self._admit(entry, left_out)
                admitted.append(entry)
            except (CnnkitError, OSError) as error:
                left_out.append(f"{entry.name or entry.base_path}: {error}")
        for line in left_out:
            if line not in self.left_out:
                progress.note(f"Not serving {line}")
        self.left_out = left_out
        return config

    def first_config(self) -> Any:
        if not (config := self.config()).model_config_list.config:
            raise CnnkitError(f"No model in {self._root} could be loaded.")
        return config


def check(path: str | os.PathLike[str] = "saved_models") -> list[str]:
    """Try a repository's models, and return a line for each that a container could not serve.

    The others are written to `served.config` in it, for a container that has it at `/models`.
    Exports and rollbacks then keep that file up to date.

    >>> Path("repository/digits/1").mkdir(parents=True)
    >>> Path("repository/digits/1/saved_model.pb").touch()
    >>> cnnkit.serving.check("repository")[0][:19]
    'version 1 of digits'
    """
    root, _ = repository.locate(path)
    admission = Admission(root, None, {root: repository.CONTAINER_ROOT})
    repository.write_config(root / CHECKED_CONFIG, admission.config())
    return admission.left_out


def check_again(root: Path) -> None:
    if (root / CHECKED_CONFIG).exists():
        check(root)
