"""Measuring a trained model on examples that it has not seen, from any source of data."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cnnkit import progress, spreadsheets
from cnnkit.data import Data, Split, holding_out
from cnnkit.data.layouts.found import Hints
from cnnkit.data.loading import hints_for, load_for_model
from cnnkit.data.split import Origin, note_skipped
from cnnkit.errors import CnnkitError, choose
from cnnkit.models import registry
from cnnkit.models.model import Model, spec_of
from cnnkit.portable.model import PortableModel, format_of
from cnnkit.training import earlier_runs, heads
from cnnkit.training.evaluation import measure

type Splits = dict[str, Split]
_NAMES = dict.fromkeys(("train", "validation", "test", "all"))


def _count_seen(splits: Splits, seen: np.ndarray | None) -> int:
    return sum(int(split.among(seen).sum()) for split in splits.values())


def _default_name(splits: Splits, seen: np.ndarray | None) -> str:
    if "test" in splits:
        return "test"
    if seen is None:
        return "validation" if "validation" in splits else "all"
    if not (count := _count_seen(splits, seen)):
        return "all"
    # A few copies of training examples do not make other data the model's training data.
    is_training_data = 2 * count > min(len(seen), sum(map(len, splits.values())))
    return "validation" if is_training_data else "unseen"


def _as_in_training(splits: Splits, seen: np.ndarray | None) -> Splits:
    """Divide a source into the splits that a run had, or would have."""
    if not (whole := splits.get("train") or splits.get("all")):
        return splits
    own = {name: split for name, split in splits.items() if name != "all"}
    if not (was_seen := whole.among(seen)).any():
        train, validation, _ = holding_out.apart(Origin(splits, None, 0))
    else:
        train = whole.subset(was_seen, "train")
        validation = own.get("validation") or whole.subset(~was_seen, "validation")
        if test := own.get("test"):
            validation = validation.subset(~validation.among(test.identities()))
    return own | {"train": train} | ({} if validation is None else {"validation": validation})


def _chosen(splits: Splits, name: str, seen: np.ndarray | None) -> list[Split]:
    if name in ("all", "unseen"):
        return [replace(split, name=name) for split in splits.values()]
    available = splits if name == "test" else _as_in_training(splits, seen)
    if name not in available:
        raise CnnkitError(f"The data has no {name} split. Leave out `--split`, or choose another.")
    return [available[name]]


def _unseen(chosen: list[Split], seen: np.ndarray | None) -> list[Split]:
    kept = [rest for split in chosen if (rest := split.subset(~split.among(seen)))]
    if not kept:
        raise CnnkitError(
            "The model was trained on all of these examples, so they cannot measure it. Give "
            "others, or ask for its training accuracy with `--split train`."
        )
    if left_out := sum(map(len, chosen)) - sum(map(len, kept)):
        progress.note(f"Left out {left_out:,} of the examples, which the model was trained on.")
    return kept


def _splits_and_seen(
    given: Any, model: Model, data: Any, encoding: str, hints: Hints, split: str | None
) -> tuple[Splits, np.ndarray | None]:
    """Return the data's splits, and the examples that the model was trained on."""
    earlier = earlier_runs.settings_in(given) if model.trained_on is None else None
    if isinstance(data, Data):
        splits, origin = data.splits, data.origin
    else:
        test_is_enough = split in (None, "test") and not earlier
        found = load_for_model(data, spec_of(model), encoding, hints, test_is_enough)
        note_skipped(found.skipped)
        splits, origin = found.splits, Origin(found.splits, None, 0)
    if earlier and origin:
        return splits, earlier_runs.trained_on(earlier, origin)
    return splits, model.trained_on


def _to_cross_validate(model: Model, splits: Splits) -> Split | None:
    """Return the training examples, if a head alone has learned from them and none is left."""
    own = [split for name, split in splits.items() if name != "test"]
    if not (model.cross_validated and own) or model.trained_on is None:
        return None
    rows = [split.rows for split in own if split.column is own[0].column]
    whole = replace(own[0], rows=np.unique(np.concatenate(rows)))
    if test := splits.get("test"):
        whole = whole.subset(~whole.among(test.identities()))
    is_all_seen = len(rows) == len(own) and whole.among(model.trained_on).all()
    return whole if is_all_seen and 2 * len(whole) > len(model.trained_on) else None


def _note_what_was_seen(splits: Splits, seen: np.ndarray | None) -> None:
    if seen is None:
        progress.note("This model has no record of what it was trained on, so nothing is left out.")
    elif count := _count_seen(splits, seen):
        progress.note(f"The model was trained on {count:,} of these examples.")


def examples_for(
    given: Any, model: Any, data: Any, encoding: str, hints: Hints, split: str | None
) -> tuple[list[Split], bool]:
    """Return the examples that measure a model, and whether they must be cross-validated."""
    if isinstance(data, Split):
        if split not in (None, "all", data.name):
            raise CnnkitError(f"`data` is one split, {data.name!r}, so it has no {split!r} split.")
        splits, name, seen = {data.name: data}, split or data.name, model.trained_on
    else:
        splits, seen = _splits_and_seen(given, model, data, encoding, hints, split)
        name = split or _default_name(splits, seen)
    if name == "validation" and (examples := _to_cross_validate(model, splits)):
        return [examples], True
    chosen = [data] if isinstance(data, Split) else _chosen(splits, name, seen)
    if name not in ("train", "all"):
        chosen = _unseen(chosen, seen)
    elif name == "all" and not isinstance(data, Split):
        _note_what_was_seen(splits, seen)
    return chosen, False


def evaluate(
    model: Any,
    data: Any,
    ten_crop: bool = False,
    encoding: str = "utf-8",
    split: str | None = None,
    input: str | None = None,
    label: str | None = None,
    task: str | None = None,
    csv: str | os.PathLike[str] | None = None,
) -> Any:
    """Measure a model on the examples that it was not trained on.

    Those are the data's test split if it has one; the held-out part, if the model was trained on
    this data; and otherwise all of it. A ridge head that has learned from all of the data is
    measured by cross-validation.

    The result has `split`, `examples`, `summary()`, `per_class()`, and the task's figures:

    - classes: `accuracy`, its 95% `interval`, `balanced_accuracy`, `precision`, `recall`, `f1`,
      `top5_accuracy`, `errors` and `confusion()`;
    - labels: `precision`, `recall`, `f1` and `mean_average_precision`, each a mean over the labels;
    - number: `mean_absolute_error` and `r2`;
    - mask: `accuracy`, `interval`, `mean_iou` and `confusion()`.

    Args:
        model: A model, a run folder, or a `.keras`, `.onnx` or `.tflite` file.
        data: One split, what `cnnkit.data.load` returns, or anything that it takes.
        ten_crop: Whether to average over the centre, the corners and their mirror images.
        encoding: Of text files and tables.
        split: "test", "validation", "train" or "all". Only the last two count training examples.
        input: As for `cnnkit.data.load`. By default the column that the model was trained on.
        label: Likewise.
        task: If it is given, it must be the model's.
        csv: A file to write, with each example's target and answer.

    >>> result = cnnkit.evaluate(cnnkit.models.lenet5(weights="mnist"), "digits")
    >>> result.split, result.examples, result.interval[0] > 0.99
    ('test', 2000, True)
    """
    if split is not None:
        choose("split", split, _NAMES)
    if csv is not None:
        spreadsheets.require_free(csv)
    if ten_crop and format_of(model):
        raise CnnkitError(f"{model} takes no crops. For `--ten-crop`, give the run.")
    opened: Any = PortableModel(model) if format_of(model) else registry.trained(model)
    hints = hints_for(spec_of(opened), input, label, task)
    chosen, is_crossed = examples_for(model, opened, data, encoding, hints, split)
    if is_crossed and ten_crop:
        raise CnnkitError("Ten-crop needs examples that the model was not trained on.")
    result = (
        heads.cross_validation(opened, chosen[0])
        if is_crossed
        else measure(opened, chosen, ten_crop)
    )
    if csv is not None:
        names, rows = [own for split in chosen for own in split.names()], result.rows()
        with spreadsheets.writing(csv) as add:
            for own, row in zip(names, rows, strict=True):
                add({"input": own, **row})
    return result
