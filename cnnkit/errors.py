"""The errors that a user can put right. The command line prints each as one line."""

from collections.abc import Mapping


class CnnkitError(ValueError):
    """A wrong argument or file. The message names it and says what would be right.

    >>> try:
    ...     cnnkit.models.lenet5(classes=1)
    ... except cnnkit.CnnkitError as error:
    ...     print(error)
    `classes` must be a count or a list of names, two or more; got 1.
    """


class MissingPathError(CnnkitError, FileNotFoundError):
    """A path that does not exist."""


def choose[T](what: str, name: str, choices: Mapping[str, T]) -> T:
    """Return `choices[name]`, or raise an error that lists the names."""
    if name not in choices:
        raise CnnkitError(f"Unknown {what} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name]


def require_at_least(argument: str, value: float, least: float) -> None:
    if not value >= least:
        raise CnnkitError(f"`{argument}` must be at least {least}; got {value}.")
