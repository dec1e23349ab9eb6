"""The commands that list, train and measure networks."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cnnkit_cli import output
from cnnkit_cli.options import (
    Csv,
    Encoding,
    InputColumn,
    Json,
    LabelColumn,
    Source,
    TaskName,
    TenCrop,
    Trained,
    default_path,
)
from cnnkit_cli.process import library


def demo(
    out: Annotated[Path | None, Option(help="Keep the run and the export here.")] = None,
    as_json: Json = False,
) -> None:
    """Train, evaluate, export, serve and query LeNet-5."""
    with library():
        from cnnkit.workflows import results
        from cnnkit.workflows.demo import demo

        result = demo(out)
    if as_json:
        return output.as_json(result)
    answer = result["prediction"]
    output.figures([*results.in_words(result)][-1:])
    output.line(f"Sent a picture of a {result['true_label']} over HTTP to {result['url']}")
    return output.line(f"Prediction: {answer['label']} (score {answer['score']:.4f})")


def models(as_json: Json = False) -> None:
    """List the networks."""
    with library():
        import cnnkit

        rows = [
            {
                "name": family.name,
                "year": family.year,
                "input_shape": family.input.shape,
                "parameters": family.parameters,
                "recipes": list(family.recipes),
                "weights": list(family.pretrained),
                "source": family.source,
                "assumptions": family.assumptions,
            }
            for family in map(cnnkit.models.info, cnnkit.models.names())
        ]
        if as_json:
            return output.as_json(rows)
        return output.table(
            ("Model", "Year", "Input", "Parameters", "Recipes", "Weights"),
            (
                (
                    family.name,
                    family.year,
                    "x".join(str(side or "any") for side in family.input.shape),
                    f"{family.parameters:,}",
                    ", ".join(family.recipes),
                    ", ".join(family.pretrained),
                )
                for family in map(cnnkit.models.info, cnnkit.models.names())
            ),
        )


def train(
    model: Annotated[str, Argument(help="auto, or a name from `cnnkit models`.")],
    data: Source,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT=HOW",
            help="Such as activation=relu, pooling=max, normalisation=none or LAYER=none.",
        ),
    ] = None,
    recipe: Annotated[
        str, Option(help="One from `cnnkit models`; with weights, head or finetune.")
    ] = "fast",
    epochs: Annotated[int | None, Option(help="For the recipe's last stage.")] = None,
    batch_size: Annotated[int | None, Option(help="Over all devices together.")] = None,
    seed: int = 0,
    weights: Annotated[str | None, Option(help="imagenet, mnist, or an earlier run.")] = None,
    out: Annotated[Path | None, Option(help="The run folder [default: runs/MODEL-DATA].")] = None,
    validation_fraction: Annotated[
        float | None, Option(help="The share held out if DATA has no validation split.")
    ] = None,
    encoding: Encoding = "utf-8",
    vectors: Annotated[
        Path | None, Option(help="For textcnn: a word2vec, GloVe or fastText file.")
    ] = None,
    flip: Annotated[
        bool | None, Option(help="Mirror half of the pictures, or none. By default they decide.")
    ] = None,
    balance: Annotated[
        bool | None, Option(help="Let rare classes count as much as common ones [default: yes].")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in it.")] = False,
    as_json: Json = False,
) -> None:
    """Train MODEL on DATA. The same command continues an interrupted run."""
    run = out or default_path(model, Path(data).resolve().stem, label, *(vary or ()))
    again = "the same command" + (", without --overwrite" if overwrite else "")
    with library(f"Stopped. To go on from the last finished epoch in {run}, run {again}."):
        import cnnkit
        from cnnkit.training import distribution
        from cnnkit.workflows import results

        changes = dict(change.partition("=")[::2] for change in vary or ())
        if not all(changes.values()) or len(changes) < len(vary or ()):
            raise cnnkit.CnnkitError("Give each `--vary` once, and as in `--vary activation=relu`.")
        cnnkit.train(
            model,
            data,
            recipe,
            epochs,
            batch_size,
            seed,
            weights,
            run,
            overwrite,
            validation_fraction=validation_fraction,
            encoding=encoding,
            vectors=vectors,
            flip=flip,
            input=input,
            label=label,
            task=task,
            vary=changes,
            balance=balance,
        )
        if not distribution.is_chief(distribution.strategy()):
            return None
        metrics = json.loads((run.expanduser() / "metrics.json").read_bytes())
    if as_json:
        return output.as_json({**metrics, "run": str(run)})
    output.figures(results.in_words(metrics))
    return output.line(f"The model and its report.html are in {run}")


def evaluate(
    run: Trained,
    data: Source,
    split: Annotated[str | None, Option(help="test, validation, train or all.")] = None,
    input: InputColumn = None,
    label: LabelColumn = None,
    task: TaskName = None,
    ten_crop: TenCrop = False,
    encoding: Encoding = "utf-8",
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Measure a model on the examples in DATA that it was not trained on."""
    with library():
        import cnnkit
        from cnnkit.tasks import figures

        summary = cnnkit.evaluate(
            run, data, ten_crop, encoding, split, input, label, task, csv
        ).summary()
    if as_json:
        return output.as_json(summary)
    if rows := summary.get("per_class"):
        headings = map(figures.heading, next(iter(rows.values())))
        cells = [
            (name, *map(figures.formatted, row, row.values(), strict=True))
            for name, row in rows.items()
        ]
        output.table(("Class", *headings), cells)
    return output.figures(figures.in_words(summary))


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    plot: Annotated[
        Path | None, Option(help="Draw their curves into this PNG or SVG file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set runs side by side: what differs, and their results."""
    with library():
        from cnnkit.workflows import results
        from cnnkit.workflows.compare import compare, save_curves

        rows = compare(runs)
        if plot:
            save_curves(runs, plot)
    if as_json:
        return output.as_json(rows)
    cells = [{"Run": row["run"], **row["differ"], **results.in_brief(row)} for row in rows]
    headings = [*dict.fromkeys(heading for row in cells for heading in row)]
    return output.table(headings, [[output.cell(row.get(h)) for h in headings] for row in cells])
