"""ResNet and ConvNeXt, and the weights that they take from timm."""

import json

import numpy as np
import pytest
from PIL import Image

import cnnkit
from cnnkit.models import imagenet
from tests import timm_layout
from tests.helpers import assert_close, pixels


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "convnext_tiny"])
def test_converted_weights_give_the_scores_of_a_numpy_forward_pass(name, small_backbones):
    picture = pixels(64, 96, 3)
    model = cnnkit.models.build(name, 1000, picture.shape, "imagenet", classifier_activation=None)
    assert_close(model.predict(picture[None], verbose=0)[0], timm_layout.scores(name, picture))


def test_a_networks_name_answers_with_imagenets_names(small_backbones, command):
    picture = pixels(256, 256, 3)
    Image.fromarray(picture).save("a.png")
    (answer,) = json.loads(command("predict", "resnet18", "a.png", "--json").stdout)
    best = timm_layout.scores("resnet18", picture[16:240, 16:240]).argmax()
    assert answer["label"] == imagenet.CLASS_NAMES[best]
    assert [imagenet.CLASS_NAMES[i] for i in (0, 707, 985)] == ["tench", "pay-phone", "daisy"]
    assert len(set(map(str.lower, imagenet.CLASS_NAMES))) == 1000
    assert "alexnet has no trained weights" in command("predict", "alexnet", "a.png").stderr


def test_a_thousand_classes_of_ones_own_get_a_new_head(small_backbones):
    model = cnnkit.models.resnet18([f"bird {i}" for i in range(1000)], weights="imagenet")
    assert not np.any(model.get_layer("fc").kernel)
