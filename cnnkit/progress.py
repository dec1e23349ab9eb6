"""Progress bars and notes. All go to standard error, which leaves standard output for results."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# File and class names pass through here, so nothing is read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(value: object) -> str:
    """Show control characters and undecodable bytes, which a terminal might act on, as escapes.

    >>> print(cnnkit.progress.printable("a\\x1b[2Jb"))
    a\\x1b[2Jb
    """
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(message: str) -> None:
    console.print(printable(message))


def bars(visible: bool = True) -> Progress:
    """Return a display for progress bars. It draws only on a terminal or in a notebook."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (visible and (console.is_terminal or console.is_jupyter)),
    )
