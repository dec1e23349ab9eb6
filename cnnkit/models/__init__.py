"""The networks. Each builder takes the arguments of `keras.applications`.

classes: A count or a list of names.
input_shape: (height, width, channels), by default the paper's.
weights: The name of trained weights, a run folder or a `.keras` file.
include_top: False leaves out the dense layers.
classifier_activation: "softmax", or None for scores.
kernel_initializer: A name from `cnnkit.initializers`, or any Keras initializer.
"""

from cnnkit.models.alexnet import alexnet
from cnnkit.models.convnext import convnext_tiny
from cnnkit.models.dbn import dbn
from cnnkit.models.deepid import deepid, deepid2
from cnnkit.models.early_lenets import lenet1, lenet4
from cnnkit.models.googlenet import googlenet
from cnnkit.models.lecun89 import lecun89
from cnnkit.models.lenet5 import lenet5
from cnnkit.models.musicnet import musicnet
from cnnkit.models.neocognitron import neocognitron
from cnnkit.models.nin import nin
from cnnkit.models.registry import build, info, names
from cnnkit.models.resnet import resnet18, resnet34, resnet50
from cnnkit.models.scenenet import scenenet
from cnnkit.models.storage import load
from cnnkit.models.textcnn import textcnn
from cnnkit.models.tracknet import tracknet
from cnnkit.models.vgg import vgg11, vgg13, vgg16, vgg19
from cnnkit.models.zfnet import zfnet

__all__ = [
    "alexnet",
    "build",
    "convnext_tiny",
    "dbn",
    "deepid",
    "deepid2",
    "googlenet",
    "info",
    "lecun89",
    "lenet1",
    "lenet4",
    "lenet5",
    "load",
    "musicnet",
    "names",
    "neocognitron",
    "nin",
    "resnet18",
    "resnet34",
    "resnet50",
    "scenenet",
    "textcnn",
    "tracknet",
    "vgg11",
    "vgg13",
    "vgg16",
    "vgg19",
    "zfnet",
]
