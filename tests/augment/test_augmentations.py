import numpy as np
import pytest
import tensorflow as tf

import cnnkit
from cnnkit.augment import PCAColor, RandomAffine, RandomCrop, RandomElastic, RandomFlip
from tests.helpers import assert_close, pixels

MAKERS = {
    "crop": lambda: RandomCrop(10),
    "padded": lambda: RandomCrop(12, padding=2),
    "flip": RandomFlip,
    "pca": PCAColor.imagenet,
    "affine": RandomAffine,
    "elastic": RandomElastic,
}
each = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
COPIES = np.repeat(pixels(1, 12, 12, 3), 32, 0)


@each
def test_each_example_gets_its_own_draw_and_a_seed_repeats_it(make):
    result = make()(COPIES, seed=1).numpy()
    assert len(np.unique(result, axis=0)) > 1
    assert (result == make()(COPIES, seed=1).numpy()).all()
    assert (result != make()(COPIES, seed=2).numpy()).any()


@each
def test_in_dataset_map_epochs_differ_and_labels_pass(make):
    dataset = tf.data.Dataset.from_tensor_slices((COPIES, np.arange(32))).map(make()).batch(32)
    (first, labels), (second, _) = (next(iter(dataset)) for _ in range(2))
    assert (labels.numpy() == np.arange(32)).all()
    assert (first.numpy() != second.numpy()).any()


@each
def test_compiled_and_eager_agree(make):
    step, noise = make(), tf.random.stateless_uniform((32, make().draws), (0, 0))
    compiled = tf.function(step.apply, jit_compile=True)(COPIES, noise)
    assert_close(tf.cast(compiled, tf.float32), tf.cast(step.apply(COPIES, noise), tf.float32))


@each
def test_images_of_unknown_sizes(make):
    spec = tf.TensorSpec((None, None, 3), tf.uint8)
    images = tf.data.Dataset.from_generator(lambda: [pixels(12, 15, 3)], output_signature=spec)
    assert next(iter(images.map(make()))).shape[2] == 3


def test_crops_are_windows_and_reach_every_place():
    places = np.arange(25, dtype="uint8").reshape(1, 5, 5, 1)
    crops = RandomCrop((3, 4))(places.repeat(200, 0), seed=0).numpy()
    corners = {divmod(int(crop[0, 0, 0]), 5) for crop in crops}
    assert corners == {(y, x) for y in range(3) for x in range(2)}
    assert (crops - crops[:, :1, :1] == places[:, :3, :4]).all()


def test_half_are_mirrored():
    flipped = RandomFlip()(COPIES.repeat(20, 0), seed=0).numpy()
    mirrored = (flipped == COPIES[0, :, ::-1]).all((1, 2, 3))
    assert (mirrored ^ (flipped == COPIES[0]).all((1, 2, 3))).all()
    assert 0.42 < mirrored.mean() < 0.58


def test_masks_follow_their_images():
    masks = pixels(6, 12, 12) % 200 + 1
    for step in (RandomCrop(12, padding=3), RandomFlip()):
        images, moved = step(masks[..., None].repeat(3, -1), masks, seed=0)
        assert (np.where(images[..., 0] == 0, 255, images[..., 0]) == moved.numpy()).all()
    _, moved = RandomAffine()(masks[..., None], masks, seed=0)
    assert set(moved.numpy().ravel()) <= {*masks.ravel(), 255}


def test_pca_colour_equals_numpy():
    photos = (pixels(20, 6, 6, 1) // 2 + pixels(20, 6, 6, 3, seed=1) // [2, 4, 8]).astype("uint8")
    data = cnnkit.data.load((photos, np.arange(20) % 2), validation_fraction=0)
    covariance = np.cov(photos.reshape(-1, 3).T, bias=True)
    step = PCAColor.fit(data.train)
    assert_close(step.eigenvectors * step.eigenvalues @ step.eigenvectors.T, covariance, 1e-9)
    # These uniform numbers are 1, 0 and -1 standard deviations.
    shifted = step.apply(tf.constant(photos[:1]), tf.constant([[0.8413447, 0.5, 0.1586553]]))
    axes = 0.1 * np.sqrt(step.eigenvalues) * step.eigenvectors
    assert_close(shifted, photos[:1] + axes[:, 0] - axes[:, 2], 1e-6)
    colours = step(np.zeros((20_000, 1, 1, 3)), seed=0).numpy().reshape(-1, 3)
    assert_close(np.cov(colours.T), 0.01 * covariance, 0.03)


def test_an_affine_shift_of_whole_pixels_is_exact():
    step = RandomAffine(shift=0.25, scale=0, squeeze=0, shear=0, rotation=0)
    moved = step.apply(tf.constant(COPIES[:1]), tf.constant([[1.0, 0.5, 0, 0, 0, 0]]))
    assert_close(moved, np.pad(COPIES[:1, :9], [(0, 0), (3, 0), (0, 0), (0, 0)]).astype("f"))


def test_a_quarter_turn():
    step = RandomAffine(shift=0, scale=0, squeeze=0, shear=0, rotation=90)
    turned = step.apply(tf.constant(COPIES[:1]), tf.ones((1, 6)))
    assert_close(turned[0], np.rot90(COPIES[0]).astype("f"))


def test_elastic_moves_have_the_spread_of_blurred_noise():
    rows, _ = RandomElastic(alpha=34, sigma=4).sources(tf.random.uniform((400, 2)), 41, 41)
    expected = 34 * (1 / 3) ** 0.5 / (2 * 4 * np.pi**0.5)
    assert (rows[:, 20, 20].numpy() - 20).std() == pytest.approx(expected, rel=0.12)


def test_a_crop_larger_than_the_image_is_refused():
    with pytest.raises(cnnkit.CnnkitError, match=r"`size`.*12x12"):
        RandomCrop(13)(COPIES)
