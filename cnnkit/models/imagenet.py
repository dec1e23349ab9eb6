"""What weights that were trained on ImageNet have in common."""

from collections.abc import Mapping
from pathlib import Path

from cnnkit.models.trained_weights import TrainedWeights

# WordNet's first word for each of the 1,000 classes, made distinct where two share one.
CLASS_NAMES = tuple(
    Path(__file__).with_name("imagenet_classes.txt").read_text("utf-8").splitlines()
)
# The mean and the deviation of each channel.
SCALING = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
FROM_TIMM = "Apache-2.0, trained by Ross Wightman for timm"


def from_timm(name: str, keys: Mapping[str, str], licence: str = FROM_TIMM) -> TrainedWeights:
    return TrainedWeights(f"timm/{name}", licence, CLASS_NAMES, keys, SCALING)
