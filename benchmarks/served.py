"""Our exported graphs beside stock exports of the same networks: python -m benchmarks.served"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import cnnkit

# isort: split
import numpy as np

from benchmarks import stock_networks
from benchmarks.timing import by_turns
from cnnkit.serving.session import ServedModel


def main() -> None:
    print("| Network | Batch | cnnkit, ms | stock, ms | Speed |\n|---|---|---|---|---|")
    builders = {**stock_networks.NETWORKS, "alexnet": partial(stock_networks.alexnet, True)}
    for name in sys.argv[1:] or builders:
        build = builders[name]
        with tempfile.TemporaryDirectory() as folder:
            model = cnnkit.models.build(name)
            ours = ServedModel(cnnkit.export(model, Path(folder, "ours")))
            build().export(Path(folder, "stock"), verbose=False)
            stock = ServedModel(Path(folder, "stock"))
        (stock_input,) = stock.signatures["serving_default"].inputs
        for batch in (1, 32):
            x = (
                np.random.default_rng(0)
                .uniform(0, 255, (batch, *model.input_shape[1:]))
                .astype("f")
            )
            mine, theirs = by_turns(
                partial(ours.run, "tensor", {"image": x}),
                partial(stock.run, "serving_default", {stock_input: x}),
                seconds=2,
            )
            print(
                f"| {name} | {batch} | {1e3 * mine:.2f} | {1e3 * theirs:.2f} |",
                f"{theirs / mine:.2f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
