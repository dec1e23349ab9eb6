"""A small decoder, which brings a backbone's coarse maps back to a fine grid, as U-Net's does."""

from collections.abc import Sequence
from typing import Any

from keras.layers import Concatenate, Resizing

from cnnkit.layers import Conv2D
from cnnkit.recipe import Recipe, Stage

# From coarse to fine: the maps and the kernel size after each of the backbone's stages is joined.
_STEPS = ((128, 1), (96, 1), (48, 3))

# The backbone's maps are computed once, and only the decoder learns.
RECIPE = Recipe((Stage(20, 8, 3e-3, train_from="up1", least_steps=16),), whole_pictures=True)


def decoded(x: Any, finer: Sequence[Any]) -> Any:
    """Take the last maps, and those of the three stages before, the coarsest first."""
    for step, (skipped, (maps, size)) in enumerate(zip(finer, _STEPS, strict=True), 1):
        x = Resizing(*skipped.shape[1:3], name=f"up{step}")(x)
        x = Concatenate(name=f"joined{step}")([x, skipped])
        x = Conv2D(maps, size, padding="same", activation="relu", name=f"decoder{step}")(x)
    return x
