"""Random transforms, drawn for each example. Each works in `pipeline` and in any `Dataset.map`."""

from cnnkit.augment.base import Augmentation
from cnnkit.augment.crop_and_flip import RandomCrop, RandomFlip
from cnnkit.augment.distortions import RandomAffine, RandomElastic
from cnnkit.augment.pca_color import PCAColor
from cnnkit.augment.warp import RandomWarp

__all__ = [
    "Augmentation",
    "PCAColor",
    "RandomAffine",
    "RandomCrop",
    "RandomElastic",
    "RandomFlip",
    "RandomWarp",
]
