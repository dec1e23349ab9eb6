"""Every network: its count, training, reloading and export."""

import math

import keras
import numpy as np
import pytest
from PIL import Image

import cnnkit
from tests.helpers import assert_close, pixels

# The large networks train at a small size, and one VGG stands for the four.
TRAINED = {name: None for name in cnnkit.models.names() if not name.startswith("vgg")}
TRAINED |= {"alexnet": (67, 67, 3), "vgg11": (32, 32, 3)}


@pytest.mark.parametrize("name", cnnkit.models.names())
def test_the_default_network_has_the_papers_count(name):
    family = cnnkit.models.info(name)
    with keras.StatelessScope(initialize_variables=False):
        model = family.builder()
    assert sum(math.prod(weight.shape) for weight in model.trainable_weights) == family.parameters
    assert family.source
    assert family.assumptions


@pytest.mark.parametrize(("name", "shape"), TRAINED.items())
def test_trains_reloads_and_exports(name, shape):
    images = pixels(4, 20, 24, 3)
    model = cnnkit.models.build(name, ["cat", "dog"], shape)
    before = model.get_weights()[0]
    cnnkit.train(
        model, (images, ["cat", "dog"] * 2), epochs=1, validation_fraction=0, verbose=False
    )
    assert (model.get_weights()[0] != before).any()
    model.compiled = False  # The optimizer's slots would only make the file larger.
    model.save("model.keras")
    Image.fromarray(images[0]).save("photo.png")
    version = cnnkit.export("model.keras", "models/m")
    ours, served = (cnnkit.predict(target, "photo.png")[0] for target in (model, version))
    assert_close(np.array(served.probabilities), np.array(ours.probabilities))
