"""Every network, by name."""

import os
from pathlib import Path
from typing import Any

from cnnkit.errors import CnnkitError, choose
from cnnkit.models import resnet, storage, vgg
from cnnkit.models.alexnet import ALEXNET
from cnnkit.models.convnext import CONVNEXT_TINY
from cnnkit.models.dbn import DBN
from cnnkit.models.deepid import DEEPID, DEEPID2
from cnnkit.models.early_lenets import LENET1, LENET4
from cnnkit.models.family import Family
from cnnkit.models.googlenet import GOOGLENET
from cnnkit.models.lecun89 import LECUN89
from cnnkit.models.lenet5 import LENET5
from cnnkit.models.model import Model
from cnnkit.models.musicnet import MUSICNET
from cnnkit.models.neocognitron import NEOCOGNITRON
from cnnkit.models.nin import NIN
from cnnkit.models.scenenet import SCENENET
from cnnkit.models.textcnn import TEXTCNN
from cnnkit.models.tracknet import TRACKNET
from cnnkit.models.zfnet import ZFNET

_FAMILIES = {
    family.name: family
    for family in (
        NEOCOGNITRON,
        LECUN89,
        LENET1,
        LENET4,
        LENET5,
        DBN,
        TRACKNET,
        ALEXNET,
        ZFNET,
        NIN,
        SCENENET,
        *vgg.FAMILIES.values(),
        GOOGLENET,
        DEEPID,
        DEEPID2,
        TEXTCNN,
        MUSICNET,
        *resnet.FAMILIES.values(),
        CONVNEXT_TINY,
    )
}


def names() -> list[str]:
    """Return the networks' names, oldest first.

    >>> "alexnet" in cnnkit.models.names()
    True
    """
    return list(_FAMILIES)


def info(name: str) -> Family:
    """Return a network's source, count of weights, assumptions and recipes.

    >>> cnnkit.models.info("lenet5").year
    1998
    """
    return choose("model", name, _FAMILIES)


def build(name: str, *args: Any, **kwargs: Any) -> Model:
    """Call the builder of that name.

    >>> cnnkit.models.build("lenet5", classes=["cat", "dog"]).output_shape
    (None, 2)
    """
    return info(name).builder(*args, **kwargs)


def trained(given: object) -> Model:
    """Accept a model, the path of one, or the name of a network that has trained weights."""
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
    if name not in _FAMILIES or Path(name, storage.MODEL_FILE).exists():
        return storage.model_from(given)
    if not (family := _FAMILIES[name]).pretrained:
        having = ", ".join(name for name, family in _FAMILIES.items() if family.pretrained)
        raise CnnkitError(f"{name} has no trained weights. Train it, or give one of: {having}.")
    return family.builder(weights=next(iter(family.pretrained)))
