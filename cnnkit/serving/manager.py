"""Keeping the embedded server's loaded versions in step with the repository."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cnnkit import progress
from cnnkit.errors import CnnkitError
from cnnkit.serving import repository
from cnnkit.serving.session import ServedModel

_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Versions:
    """One model's state. It is replaced whole, so a request never sees half of a change.

    Attributes:
        ended: Versions no longer served, with the error if they never loaded.
    """

    loaded: dict[int, ServedModel] = field(default_factory=dict)
    ended: dict[int, str] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


def _wanted(entry: Any) -> dict[int, Path]:
    present, policy = repository.versions(Path(entry.base_path)), entry.model_version_policy
    if policy.HasField("all"):
        return present
    if policy.HasField("specific"):
        return {number: present[number] for number in policy.specific.versions if number in present}
    return dict(list(present.items())[-(policy.latest.num_versions or 1) :])


class Manager:
    def __init__(self, root: Path, only: str | None) -> None:
        self._root, self._only = root, only
        self._failures: dict[Path, tuple[float, Any]] = {}
        self.models: dict[str, Versions] = {}

    def refresh(self) -> None:
        config = repository.served_config(self._root, self._only, str(self._root))
        self.models = {
            entry.name: self._updated(entry) for entry in config.model_config_list.config
        }

    def _updated(self, entry: Any) -> Versions:
        before, wanted = self.models.get(entry.name, Versions()), _wanted(entry)
        loaded = {number: model for number, model in before.loaded.items() if number in wanted}
        ended = dict(before.ended)
        for number, folder in wanted.items():
            if number not in loaded and self._worth_trying(folder):
                try:
                    loaded[number] = ServedModel(folder)
                    loaded[number].warm_up()
                except CnnkitError as error:
                    loaded.pop(number, None)
                    ended[number] = str(error)
                    self._failures[folder] = (time.monotonic(), _contents(folder))
                    progress.note(f"Not serving version {number} of {entry.name}: {error}")
        # An old version stays until a wanted one is ready.
        loaded = loaded or before.loaded
        ended = dict.fromkeys(before.loaded, "") | ended
        ended = {number: error for number, error in ended.items() if number not in loaded}
        return Versions(loaded, ended, dict(entry.version_labels))

    def _worth_trying(self, folder: Path) -> bool:
        if folder not in self._failures:
            return True
        when, contents = self._failures[folder]
        return time.monotonic() - when > _RETRY_SECONDS or contents != _contents(folder)


def _contents(folder: Path) -> Any:
    """Return what changes while a version is being copied in."""
    return sorted((path, path.stat().st_size) for path in folder.rglob("*"))
