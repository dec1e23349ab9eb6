import numpy as np
import tensorflow as tf

import cnnkit
from cnnkit.augment.moving_objects import MovingObjects
from cnnkit.inputs import FramePairInput, frames
from cnnkit.tasks.map import peaks
from tests.helpers import assert_close, pixels

PAIR = FramePairInput((128, 48, 6))


def test_a_patch_is_twice_the_box_about_its_middle():
    frame = pixels(200, 100, 3)
    patch = frames.cut(tf.io.encode_png(frame), tf.constant([30.0, 50, 24, 64]), PAIR)
    assert_close(patch, frame[18:146, 18:66].astype("float32"))


def test_a_peak_moves_the_box():
    maps = np.zeros((1, 64, 24), "float32")
    maps[0, 35:37, 9:11], maps[0, 0, 0] = 0.225, 0.1
    offsets, mass = peaks(tf.constant(maps))
    assert_close(
        frames.moved(tf.constant([[30.0, 50, 12, 32]]), offsets, PAIR), np.array([[28, 54, 12, 32]])
    )
    assert_close(mass, np.array([0.9]))


def test_a_made_pairs_map_points_at_where_its_object_went():
    photos = tf.image.resize(pixels(1, 20, 20, 3), (160, 160), "bicubic")
    noise = np.full((1, MovingObjects.draws), 0.5, "float32")
    noise[0, :2], noise[0, 2:9] = (1, 0), (0.5, 0.5, 0.5, 0.1, 0.1, 0.9, 0.9)
    maker = MovingObjects(PAIR.shape, PAIR.context)
    pair = maker.apply(photos, tf.constant(noise))[0].numpy()
    right, down = (peaks(maker.maps(noise))[0][0] * (48, 128)).numpy().round().astype(int)
    assert (down, right) == (21, -16)
    older, newer = pair[54:74, 20:28, :3], pair[54 + down : 74 + down, 20 + right : 28 + right, 3:]
    assert abs(older - newer).mean() < abs(older - pair[54:74, 20:28, 3:]).mean() / 5


def test_of_two_identical_objects_the_prior_can_prefer_the_nearer():
    model, pair = cnnkit.models.tracknet(), np.full((1, 128, 48, 6), 120, "float32")
    thing = pixels(12, 12, 3)
    pair[0, 58:70, 18:30, :3] = pair[0, 50:62, 18:30, 3:] = pair[0, 90:102, 18:30, 3:] = thing
    rows = np.arange(64, dtype="float32")[:, None, None].repeat(24, 1)
    for favoured, expected in ((32, 28), (52, 48)):
        model.get_layer("prior").bias.assign(-abs(rows - favoured) / 500)
        assert abs(model.predict(pair, verbose=0)[0].max(1).argmax() - expected) <= 1
