"""What all figures share."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure  # Slow to import, and most programs never plot.

    return Figure(figsize=(width, height), layout="constrained")


def shortened(text: str, most: int = 24) -> str:
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


@functools.cache
def _family_with(character: str) -> str | None:
    from matplotlib import font_manager

    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    usable = (font for font in fonts if "Last Resort" not in font.name and font.weight == 400)
    having = (f for f in usable if font_manager.get_font(f.fname).get_char_index(ord(character)))
    return next((font.name for font in having), None)


def as_text(*texts: str) -> dict[str, Any]:
    """Return the settings that draw users' text as it is: never as a formula, and in any script."""
    families = filter(
        None, map(_family_with, sorted(c for c in set("".join(texts)) if ord(c) > 255))
    )
    return {
        "parse_math": False,
        "family": [*dict.fromkeys(["DejaVu Sans", *families]), "sans-serif"],
    }


def show(axes: Any, picture: np.ndarray, title: str = "", **style: Any) -> Any:
    """Draw a picture, by default one of raw pixels."""
    picture = picture[..., 0] if picture.shape[2:] == (1,) else picture
    if not style:
        picture, style = (
            picture.clip(0, 255).astype("uint8"),
            {"cmap": "gray", "vmin": 0, "vmax": 255},
        )
    axes.set_axis_off()
    if title:
        axes.set_title(title, size=8, **as_text(title))
    return axes.imshow(picture, interpolation="nearest", **style)


def gallery(pictures: Sequence[np.ndarray], titles: Sequence[str] = (), columns: int = 8) -> Figure:
    columns = max(min(columns, len(pictures)), 1)
    rows = max(-(-len(pictures) // columns), 1)
    lines = max((title.count("\n") + 1 for title in titles), default=0)
    tall = min(pictures[0].shape[0] / pictures[0].shape[1], 2) if len(pictures) else 0.3
    figure = new_figure(1.15 * max(columns, 3), rows * (1.1 * tall + 0.18 * lines + 0.1))
    for place, axes in enumerate(figure.subplots(rows, columns, squeeze=False).flat):
        axes.set_axis_off()
        if place < len(pictures):
            show(axes, pictures[place], titles[place] if titles else "")
    return figure


def about_grey(values: np.ndarray) -> np.ndarray:
    """Return pixels in which zero is mid-grey, and the largest size is black or white."""
    return 127.5 + 127.5 * values / max(float(abs(values).max()), 1e-30)


def mosaic(tiles: np.ndarray, columns: int | None = None, gap: float = 255.0) -> np.ndarray:
    """Lay (count, height, width, channels) tiles out as one picture."""
    count, height, width, channels = tiles.shape
    columns = min(columns or math.ceil(math.sqrt(2 * count)), count)
    line = max(1, width // 16)
    margins = [(0, -count % columns), (0, line), (0, line), (0, 0)]
    tiles = np.pad(tiles.astype("float32"), margins, constant_values=gap)
    grid = tiles.reshape(-1, columns, height + line, width + line, channels).transpose(
        0, 2, 1, 3, 4
    )
    return grid.reshape(-1, columns * (width + line), channels)[:-line, :-line]
