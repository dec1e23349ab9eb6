"""AlexNet's colour augmentation."""

from typing import Any, Self

import numpy as np

from cnnkit.augment.base import Augmentation, sizes
from cnnkit.errors import CnnkitError
from cnnkit.optional import tf
from cnnkit.statistics import moments


class PCAColor(Augmentation):
    """Adds one random colour to all of an image's pixels. The result is float32, not clipped.

    The colour is the sum over i of a_i * sqrt(eigenvalue_i) * eigenvector_i, with each a_i drawn
    from N(0, sigma^2). The paper prints the eigenvalue itself. We take its root, as Krizhevsky's
    own code does, because only then is the effect the same on every scale of pixel values.

    Args:
        eigenvalues: Of the covariance of RGB values, on the images' own scale.
        eigenvectors: One in each column, as `numpy.linalg.eigh` gives them.

    >>> photos = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), "uint8")
    >>> cnnkit.augment.PCAColor.fit(photos)(photos).shape
    TensorShape([4, 8, 8, 3])
    """

    draws = 3

    def __init__(
        self, eigenvalues: Any, eigenvectors: Any, sigma: float = 0.1, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        self.eigenvalues = np.asarray(eigenvalues, "float64").clip(0)
        self.eigenvectors = np.asarray(eigenvectors, "float64")
        self.sigma = sigma
        if (self.eigenvalues.shape, self.eigenvectors.shape) != ((3,), (3, 3)):
            raise CnnkitError(
                "PCAColor takes 3 `eigenvalues` and 3x3 `eigenvectors`; got shapes "
                f"{self.eigenvalues.shape} and {self.eigenvectors.shape}."
            )

    @classmethod
    def fit(cls, images: Any, sigma: float = 0.1, seed: int | None = None) -> Self:
        """Measure a training split, an array of images or a dataset, in one streaming pass."""
        if hasattr(images, "pixels"):
            images = images.pixels()
        batches = (item[0] if isinstance(item, tuple) else item for item in images)
        covariance = moments(batches).covariance
        if len(covariance) not in (1, 3):
            raise CnnkitError(f"PCAColor needs RGB images; got {len(covariance)} channels.")
        values, vectors = np.linalg.eigh(np.broadcast_to(covariance, (3, 3)))
        return cls(values[::-1], vectors[:, ::-1], sigma, seed)

    @classmethod
    def imagenet(cls, sigma: float = 0.1, seed: int | None = None) -> Self:
        """Return the augmentation with ImageNet's constants, for pixels from 0 to 255."""
        values = 255**2 * np.array([0.2175, 0.0188, 0.0045])
        rows = [(-0.5675, -0.5808, -0.5836), (0.7192, -0.0045, -0.6948), (0.4009, -0.8140, 0.4203)]
        return cls(values, np.transpose(rows), sigma, seed)

    def apply(self, images: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        count, height, width, _ = sizes(images)
        if images.shape[-1] not in (3, None):
            raise CnnkitError(f"PCAColor needs RGB images; got {images.shape[-1]} channel(s).")
        normal = tf.math.ndtri(tf.clip_by_value(noise, 1e-7, 1 - 1e-7))
        axes = self.sigma * np.sqrt(self.eigenvalues) * self.eigenvectors
        colours = normal @ tf.constant(axes.T, tf.float32)
        # Adding along whole rows is several times faster than along three channels.
        rows = tf.cast(tf.reshape(images, (count, height, width * 3)), tf.float32)
        shifted = tf.reshape(rows + tf.tile(colours, (1, width))[:, None], tf.shape(images))
        return tf.ensure_shape(shifted, images.shape)
