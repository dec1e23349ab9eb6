import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf

import cnnkit
from cnnkit import CnnkitError
from cnnkit.data.example_files import named_errors
from cnnkit.inputs import AudioInput, TextInput, sound_files, stretches, text, wav
from cnnkit.inputs.reading import file_reader
from tests.helpers import assert_close, noise, reviews, tone

AUDIO = AudioInput(1600, 8000)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("It\u2019s GOOD, isn't it?", "it 's good , is n't it ?"),
        ("\ufeffÉté\u00a0chaud\r\n", "été chaud"),
        ("这部电影OK。", "这 部 电 影 ok 。"),
        (" ", ""),
    ],
)
def test_words(sentence, expected):
    assert [
        w.decode() for w in text.words(tf.constant([sentence])).values.numpy()
    ] == expected.split()


def test_word_numbers():
    ids = TextInput(("a", "b", "c")).to_input(tf.constant(["b a zebra", "", b"c \xff"]))
    assert ids.numpy().tolist() == [[3, 2, 1], [0, 0, 0], [4, 1, 0]]


def test_a_sentences_answer_is_the_same_alone_in_a_batch_and_served():
    texts, labels = reviews(200)
    model = cnnkit.train(
        "textcnn", ([*texts, *["很好", "很差"] * 20], labels + labels[:40]), verbose=False
    )
    sentences = ["", "great", "a dull film", "很好", "很差", "the story " * 5000 + "awful"]
    alone = [cnnkit.predict(model, sentence)[0] for sentence in sentences]
    assert [answer.label for answer in alone[1:]] == ["good", "bad", "good", "bad", "bad"]
    version = cnnkit.export(model, "models/reviews")
    with cnnkit.serving.serve("models", port=0, engine="embedded") as server:
        for target in (model, version, server.urls["reviews"]):
            together = [answer.probabilities for answer in cnnkit.predict(target, sentences)]
            assert_close(np.array(together), np.array([answer.probabilities for answer in alone]))
    with pytest.raises(CnnkitError, match="over the limit"):
        cnnkit.predict(model, "a" * (text.MOST_BYTES + 1))


def test_a_model_without_a_vocabulary_says_so():
    data, model = cnnkit.data.load(reviews(20)), cnnkit.models.textcnn(vocabulary=3, dimensions=4)
    with pytest.raises(CnnkitError, match=r"cnnkit\.adapt"):
        cnnkit.data.pipeline(data.train, model)
    cnnkit.adapt(model, data.train)
    assert len(model.spec.input.vocabulary) == 3


def decode(data):
    sound = wav.Sound(data)
    return sound.read(0, sound.frames), sound.rate


@pytest.mark.parametrize("form", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_equals_libsndfile(form, subtype):
    soundfile.write("a.wav", noise(101, 3) / 5, 22_050, subtype, format=form)
    ours, rate = decode(tf.constant(Path("a.wav").read_bytes()))
    theirs = soundfile.read("a.wav")[0].mean(1)
    assert int(rate) == 22_050
    assert_close(ours, theirs)


def wav_of(samples, bits, width):
    header = struct.pack("<HHIIHH", 1, 1, 8000, 8000 * width, width, bits)
    data = b"".join(int(s).to_bytes(width, "little", signed=True) for s in samples)
    chunks = b"fmt \x10\0\0\0" + header + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", 4 + len(chunks)) + b"WAVE" + chunks


@pytest.mark.parametrize(
    ("bits", "width", "shift"), [(12, 2, 4), (20, 3, 4), (24, 4, 8), (24, 4, 0)]
)
@pytest.mark.parametrize("tag", [b"", b"ID3\x04\0\0\0\0\x01\x02" + bytes(130)], ids=["", "ID3"])
def test_samples_that_do_not_fill_their_bytes(bits, width, shift, tag):
    samples = (tone(440) * 2 ** (bits - 1)).astype(int) << shift
    Path("a.wav").write_bytes(tag + wav_of(samples, bits, width))
    for data in (Path("a.wav").read_bytes(), sound_files.portable_bytes(Path("a.wav"))):
        assert_close(decode(tf.constant(data))[0], tone(440).astype("float32"), 2e-3)


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "of unknown length"])
def test_sounds_that_cannot_be_sought_in(subtype):
    if subtype.isupper():
        soundfile.write(path := Path("a.wav"), tone(440, 1), 8000, subtype)
    else:
        soundfile.write(path := Path("a.flac"), tone(440, 1), 8000)
        path.write_bytes(path.read_bytes()[:22] + bytes(4) + path.read_bytes()[26:])
    samples = decode(tf.constant(sound_files.portable_bytes(path)))[0].numpy()[:8000]
    assert np.abs(np.fft.rfft(samples)).argmax() == 440
    assert sound_files.rate_and_seconds(path) == pytest.approx((8000, 1), rel=0.05)


def test_extra_chunks_and_a_streamed_size():
    soundfile.write("a.wav", tone(440), 8000)
    clean = Path("a.wav").read_bytes()
    odd = clean[:36] + b"LIST" + struct.pack("<I", 3) + b"abc\0data" + b"\xff" * 4 + clean[44:]
    assert_close(*(decode(tf.constant(data))[0] for data in (odd, clean)))


def read(path):
    return named_errors(file_reader(AUDIO), Path(path)).ravel()


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 44_100, 2), ("a.flac", 11_025, 1), ("a.ogg", 48_000, 6), ("a.wav", 4000, 1)],
)
def test_any_rate_and_channels_give_the_same_pitch(name, rate, channels):
    soundfile.write(name, tone(600, 1, rate)[:, None].repeat(channels, 1) / 9, rate)
    canvas = read(name)
    assert abs(np.fft.rfft(canvas)).argmax() == round(600 * len(canvas) / 8000)
    assert abs(canvas.astype(int)).max() == 32767


@pytest.mark.parametrize("silence", [(0, 0), (40_000, 3), (0, 90_000)])
def test_a_short_sound_is_found_in_a_long_silence(silence):
    soundfile.write("a.wav", np.pad(tone(600, 0.1), silence), 8000)
    assert (abs(read("a.wav")) > 100).sum() == (abs(tone(600, 0.1)) > 0.002).sum()


def test_bad_sounds_are_named():
    soundfile.write("empty.wav", np.zeros(0), 8000)
    Path("text.wav").write_text("no sound")
    for name, reason in (("empty.wav", "is empty"), ("text.wav", "not a WAV")):
        with pytest.raises(CnnkitError, match=f"{name}.*{reason}"):
            read(name)
    for data in (b"", b"RIFF1234WAVE", b"RIFF1234WAVEfmt \xff\xff\xff\xff"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="not a WAV"):
            decode(tf.constant(data))


def pitches(path, most=None):
    canvases, shares = stretches.stretches(tf.constant(Path(path).read_bytes()), AUDIO, most)
    rows = canvases.numpy().reshape(len(shares), -1)
    hertz = abs(np.fft.rfft(rows)).argmax(1) * 8000 / rows.shape[1]
    return hertz.round(-2), shares.numpy()


def test_a_click_does_not_displace_the_tone():
    sound = np.concatenate([tone(600, 1) / 10, np.zeros(20_000), tone(3000, 0.05) * 1.9])
    soundfile.write("a.wav", sound, 8000)
    hertz, shares = pitches("a.wav")
    assert hertz[0] == 600
    assert shares[hertz == 600].sum() > 0.9


def test_all_of_a_long_sound_is_heard_by_its_length():
    soundfile.write("a.wav", np.concatenate([tone(600, 30) / 3, tone(1500, 10)]), 8000)
    hertz, shares = pitches("a.wav")
    assert shares[hertz == 600].sum() == pytest.approx(0.75, abs=0.02)
    assert sorted(pitches("a.wav", 8)[0]).count(600) in (5, 6, 7)


def test_a_long_sound_is_made_small_enough_to_send():
    soundfile.write("a.flac", tone(600, 10, 48_000)[:, None].repeat(2, 1), 48_000)
    Path("sent.wav").write_bytes(sound_files.portable_bytes(Path("a.flac"), 400_000))
    samples, rate = soundfile.read("sent.wav")
    assert Path("sent.wav").stat().st_size <= 400_100
    assert_close(samples, tone(600, 10, rate), 1e-2)
