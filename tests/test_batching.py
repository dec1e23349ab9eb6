"""Batches are limited by their size."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import cnnkit
from cnnkit import batching
from tests.helpers import assert_close


@given(st.lists(st.integers(0, 30)), st.integers(1, 5))
def test_batches_keep_the_order_and_both_limits(sizes, most):
    batches = list(batching.by_size(sizes, int, most, 20))
    assert [size for batch in batches for size in batch] == sizes
    assert all(len(b) == 1 or (len(b) <= most and len(b) * max(b) <= 20) for b in batches)


def test_long_texts_are_answered_a_few_at_a_time_and_alike(monkeypatch):
    model = cnnkit.models.textcnn(vocabulary=["good", "bad"], dimensions=4)
    texts = tf.constant(["good " * 9, "bad", "good bad", "bad " * 7, "bad good"])
    sentences, sizes = model.spec.input, []
    monkeypatch.setattr(batching, "MOST_TEXT_BYTES", 100)
    pieces = sentences.answer(lambda words: sizes.append(len(words)) or model(words), texts)
    assert_close(np.asarray(pieces), model(sentences.to_input(texts)))
    assert sizes == [2, 2, 1]
