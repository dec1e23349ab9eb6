"""Every network, by name."""

from typing import Any

from cnnkit.errors import choose
from cnnkit.models import vgg
from cnnkit.models.alexnet import ALEXNET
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
