"""Follow an object through frames, after Fan et al., beside template matching."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import cnnkit
from apps import running

# isort: split
import numpy as np
from PIL import Image, ImageDraw
from scipy.signal import correlate

TOLERANCE = 20
COLOURS = {"tracknet": "lime", "template matching": "red", "truth": "white"}
_ANIMATION_SIDE, _MOST_ANIMATED = 480, 600


def template_matching(frames: Sequence[Path], box: Sequence[float]) -> np.ndarray:
    """Look for the first box's pixels near the last place, by normalised correlation."""
    x, y, width, height = (round(value) for value in box)
    margin, boxes, template = max(width, height), [], np.zeros(0)
    for path in frames:
        grey = np.pad(cnnkit.data.read_image(path).mean(-1), 2 * margin, "edge")
        x = int(np.clip(x, -margin, grey.shape[1] - 3 * margin - width))
        y = int(np.clip(y, -margin, grey.shape[0] - 3 * margin - height))
        top, left = y + 2 * margin - height // 2, x + 2 * margin - width // 2
        area = grey[top : top + 2 * height, left : left + 2 * width]
        if not template.size:
            template = area[height // 2 :, width // 2 :][:height, :width]
        sums, squares = (correlate(area**p, np.ones(template.shape), "valid") for p in (1, 2))
        spread = np.sqrt((squares - sums**2 / template.size).clip(1e-6))
        scores = correlate(area, template - template.mean(), "valid") / spread
        down, right = divmod(int(scores.argmax()), scores.shape[1])
        x, y = x + right - width // 2, y + down - height // 2
        boxes.append((x, y, width, height))
    return np.array(boxes, "float32")


def read_boxes(path: Path, count: int) -> np.ndarray:
    rows = cnnkit.data.read_table(path, columns=4)
    rows = rows[1:] if rows and rows[0][1][0][:1].isalpha() else rows
    try:
        boxes = np.array([cells for _, cells in rows], "float32")
    except ValueError:
        boxes = np.zeros((0, 4), "float32")
    if not 0 < len(boxes) <= count:
        raise cnnkit.CnnkitError(f"{path} must have up to {count} rows of x, y, width and height.")
    return boxes


def share_near(boxes: np.ndarray, truth: np.ndarray) -> float:
    gaps = (boxes - truth)[:, :2] + (boxes - truth)[:, 2:] / 2
    return float((np.hypot(*gaps.T) <= TOLERANCE).mean())


def drawn(frames: Sequence[Path], tracks: dict[str, np.ndarray]) -> Iterator[Image.Image]:
    for place in range(0, len(frames), -(-len(frames) // _MOST_ANIMATED)):
        picture = Image.fromarray(cnnkit.data.read_image(frames[place]))
        full_width = picture.width
        picture.thumbnail((_ANIMATION_SIDE, _ANIMATION_SIDE))
        pen = ImageDraw.Draw(picture)
        for line, (name, boxes) in enumerate(reversed(tracks.items())):
            x, y, width, height = boxes[place] * picture.width / full_width
            pen.rectangle((x, y, x + width, y + height), outline=COLOURS[name])
            pen.text((4, 2 + 12 * line), name, COLOURS[name])
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)


def job(given: argparse.Namespace) -> None:
    frames = cnnkit.data.files_in([given.frames])
    frames = frames[given.first - 1 :] if given.first > 0 else []
    if not frames:
        raise cnnkit.CnnkitError(f"`--first` must count a frame from 1; got {given.first}.")
    truth = given.truth and read_boxes(given.truth, len(frames))
    if truth is not None and len(truth) < len(frames):
        print(
            f"{given.truth} has boxes for only {len(truth)} frames, taken to start at "
            f"{frames[0].name}. `--first` starts at another.",
            file=sys.stderr,
        )
        frames = frames[: len(truth)]
    model = given.model
    if model is None:
        model = running.train(given, "tracknet", cnnkit.data.load(given.photos, labelled=False))
        running.export(given, model)
    tracks = {
        "tracknet": cnnkit.track(model, frames, given.box),
        "template matching": template_matching(frames, given.box),
    }
    with running.writing(given.out / "boxes.csv") as path:
        np.savetxt(path, tracks["tracknet"], "%.1f", ",", header="x,y,width,height", comments="")
    if truth is not None:
        scores = {name: share_near(boxes, truth) for name, boxes in tracks.items()}
        running.compare(scores, f"of frames within {TOLERANCE} pixels", given.out / "precision.png")
        tracks["truth"] = truth
    pictures = drawn(frames, tracks)
    with running.writing(given.out / "track.gif") as path:
        next(pictures).save(path, save_all=True, append_images=pictures, duration=40, loop=0)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="a folder of frames, which sort by name")
    parser.add_argument("--first", type=int, default=1, help="the frame that has the box, from 1")
    parser.add_argument("--box", type=float, nargs=4, required=True, metavar=("X", "Y", "W", "H"))
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--photos", help="a folder of any still photos, to train on")
    source.add_argument("--model", help="a trained tracknet: a run, an export or its URL")
    parser.add_argument("--truth", type=Path, help="a table of the true box in each frame")
    running.add_training(parser, "tracking")
    running.run(parser, arguments, job)


if __name__ == "__main__":
    main()
