"""Going back to an earlier version of a model."""

import os
from pathlib import Path

from google.protobuf.message import DecodeError

from cnnkit.errors import CnnkitError, MissingPathError
from cnnkit.optional import tf
from cnnkit.serving.admission import check_again
from cnnkit.serving.repository import WITHDRAWN, is_model, lock, versions
from cnnkit.serving.session import warmup_requests


def is_own_export(version: Path) -> bool:
    """Ours are known by their warm-up requests, which call our signatures and no others."""
    try:
        called = {request.model_spec.signature_name for request in warmup_requests(version)}
    except DecodeError, tf.errors.OpError:
        return False
    return called - {"features", "about"} == {"serving_default", "tensor"}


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
    if not is_model(folder):
        raise MissingPathError(f"{model} has no versions. Give such a folder as saved_models/NAME.")
    with lock(folder):
        present = versions(folder)
        earlier = list(present)[:-1]
        target = earlier[-1] if to is None and earlier else to
        if target not in earlier:
            raise CnnkitError(
                f"{model} has version(s) {', '.join(map(str, present))}, so there is no "
                f"earlier version {'' if to is None else f'{to} '}to go back to."
            )
        moves = {v: folder / f"{n}{WITHDRAWN}" for n, v in present.items() if n > target}
        for version, withdrawn in moves.items():
            if not is_own_export(version):
                raise CnnkitError(
                    f"{version} is not an export of cnnkit's, so it is left as it is."
                )
            if withdrawn.exists():
                raise CnnkitError(f"{withdrawn} is in the way of {version}. Move it away.")
        for version, withdrawn in moves.items():
            version.rename(withdrawn)
    check_again(folder.parent)
    return present[target]
