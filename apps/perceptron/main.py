"""Why networks have hidden layers: a perceptron cannot learn XOR, and one hidden layer can."""

from typing import Any

import cnnkit

# isort: split
import keras
import numpy as np

POINTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], "float32")
TRUTHS = {"AND": np.array([0, 0, 0, 1]), "XOR": np.array([0, 1, 1, 0])}


def perceptron(truth: np.ndarray, passes: int = 100) -> tuple[Any, int | None]:
    """Run Rosenblatt's rule. Return the classifier, and the first pass with no mistake, if any."""
    weights, bias, solved = np.zeros(2), 0.0, None
    for number in range(1, passes + 1):
        mistakes = 0
        for point, wanted in zip(POINTS, truth, strict=True):
            error = wanted - (point @ weights + bias > 0)
            weights, bias, mistakes = weights + error * point, bias + error, mistakes + abs(error)
        if not mistakes:
            solved = number
            break
    return lambda points: points @ weights + bias > 0, solved


def with_hidden_layer(truth: np.ndarray) -> Any:
    keras.utils.set_random_seed(0)
    hidden = cnnkit.layers.Dense(4, cnnkit.activations.scaled_tanh)
    network = keras.Sequential([keras.Input((2,)), hidden, cnnkit.layers.Dense(1, "sigmoid")])
    network.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
    for _ in range(300):
        network.train_on_batch(POINTS, truth)
    return lambda points: np.asarray(network(points))[:, 0] > 0.5


def show(classify: Any, truth: np.ndarray) -> None:
    """Draw the unit square, with # where the answer is 1, and the right answer at each corner."""
    x, y = np.meshgrid(np.linspace(0, 1, 21), np.linspace(1, 0, 9))
    cells = np.where(classify(np.stack([x.ravel(), y.ravel()], 1)).reshape(x.shape), "#", ".")
    cells[[-1, 0, -1, 0], [0, 0, -1, -1]] = truth
    print("\n".join("    " + "".join(row) for row in cells))
    print(f"    {(classify(POINTS) == truth).sum()} of 4 right\n")


def main() -> None:
    print("A perceptron draws one straight line, and moves it after each mistake.\n")
    for name, truth in TRUTHS.items():
        classify, solved = perceptron(truth)
        print(f"{name}: solved in pass {solved}." if solved else f"{name}: wrong in every pass.")
        show(classify, truth)
    print("No line has XOR's two 1s on one side and its two 0s on the other. Hidden units each")
    print(
        "draw a line of their own, and backpropagation finds lines that the output can combine.\n"
    )
    show(with_hidden_layer(TRUTHS["XOR"]), TRUTHS["XOR"])


if __name__ == "__main__":
    main()
