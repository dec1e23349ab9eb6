"""The main job from end to end, on the digits inside the package."""

import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from cnnkit import data, progress
from cnnkit.serving import serve
from cnnkit.training.runs import Run
from cnnkit.workflows.export import export
from cnnkit.workflows.predict import predict
from cnnkit.workflows.train import train


def demo(out: Path | None = None) -> dict[str, Any]:
    """Train, evaluate, export, serve and query LeNet-5. Without `out`, leave no files."""
    with tempfile.TemporaryDirectory(prefix="cnnkit-") as temporary:
        folder = out or Path(temporary)
        digits, run = data.load("digits"), Run(folder / "run")
        assert digits.test is not None
        progress.note(f"Training LeNet-5 on {len(digits.train):,} MNIST digits")
        model = train("lenet5", digits, out=run.folder)
        progress.note("Exporting")
        version = export(model, folder / "saved_models" / "lenet5")
        picture = Path(temporary, "digit.png")
        Image.fromarray(next(digits.test.pixels())[0, ..., 0]).save(picture)
        with serve(version.parent, port=0, engine="embedded") as server:
            (answer,) = predict(server.urls["lenet5"], picture)
        return {
            **run.read_metrics(),
            "url": server.urls["lenet5"],
            "prediction": {"input": picture.name, "label": answer.label, "score": answer.score},
            "true_label": digits.class_names[digits.test.labels[0]],
        }
