"""The `cnnkit` program."""

import typer

from cnnkit_cli.commands import asking, data, serving, training

app = typer.Typer(
    help="Train, export and serve the classic convolutional networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    training.demo,
    training.models,
    data.inspect,
    data.audit,
    training.train,
    training.evaluate,
    training.compare,
    serving.export,
    serving.rollback,
    serving.check,
    serving.serve,
    serving.status,
    asking.predict,
    asking.similar,
    asking.track,
):
    app.command()(command)


def run() -> None:
    app(prog_name="cnnkit")
