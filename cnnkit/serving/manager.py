"""The embedded server's loaded versions, which follow its configuration as TF Serving's do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cnnkit.errors import CnnkitError
from cnnkit.serving import merging, repository
from cnnkit.serving.session import ServedModel

type Servable = ServedModel | merging.Merger


@dataclass(frozen=True)
class Versions:
    """One model's state. It is replaced whole, so a request never sees half of a change.

    Attributes:
        ended: Versions no longer served, with the error if they never loaded.
    """

    loaded: dict[int, Servable] = field(default_factory=dict)
    ended: dict[int, str] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


def _require_valid(entries: Any) -> None:
    """TF Serving takes all of a configuration or none of it."""
    if len({entry.name for entry in entries}) < len(entries):
        raise CnnkitError("The configuration names a model twice.")
    for entry in entries:
        if entry.model_platform != "tensorflow":
            raise CnnkitError(f'{entry.name} needs `model_platform: "tensorflow"`.')
        if not (Path(entry.base_path).is_absolute() and Path(entry.base_path).is_dir()):
            raise CnnkitError(f"{entry.name} needs the absolute path of a folder that exists.")


class Manager:
    def __init__(self, config: Any, load: Callable[[Path], ServedModel], batching: bool) -> None:
        self._load, self._batching = load, batching
        self.models: dict[str, Versions] = {}
        self.follow(config)
        # TF Serving opens its ports only once all that it was asked for has loaded.
        for name, versions in self.models.items():
            if versions.ended or not versions.loaded:
                cause = next(iter(versions.ended.values()), "It has no versions.")
                raise CnnkitError(f"{name} could not be loaded. {cause}")

    def follow(self, config: Any) -> None:
        _require_valid(entries := config.model_config_list.config)
        self.models = {entry.name: self._updated(entry) for entry in entries}

    def _servable(self, folder: Path) -> Servable:
        is_merged = self._batching and (folder / merging.PARAMETERS_FILE).exists()
        return merging.Merger(self._load(folder)) if is_merged else self._load(folder)

    def _updated(self, entry: Any) -> Versions:
        before = self.models.get(entry.name, Versions())
        wanted = repository.by_policy(entry, repository.versions(Path(entry.base_path)))
        loaded = {number: model for number, model in before.loaded.items() if number in wanted}
        # One that has failed is tried again only after it has ceased to be wanted.
        ended = {
            number: error if number in wanted else "" for number, error in before.ended.items()
        }
        for number, folder in wanted.items():
            if number not in loaded and not ended.get(number):
                try:
                    loaded[number] = self._servable(folder)
                except ValueError as error:
                    ended[number] = str(error)
        # An old version stays until a wanted one is ready.
        loaded = loaded or before.loaded
        ended = dict.fromkeys(before.loaded, "") | ended
        ended = {number: error for number, error in ended.items() if number not in loaded}
        return Versions(loaded, ended, dict(entry.version_labels))
