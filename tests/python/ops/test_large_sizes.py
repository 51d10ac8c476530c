"""Sizes that are ordinary for audio, video and long texts. Each result has over 2^26 elements."""

import numpy as np
import pytest

from editing import parse
from single_node import Node, assert_same, random, run_falconet

HALF_AN_HOUR = 30 * 60 * 48_000


def run(node):
    return run_falconet(node.model(), node.feeds, "cpu")


@pytest.fixture(scope="module")
def audio():
    return np.resize(random(1_000_003), HALF_AN_HOUR)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_half_an_hour_of_audio(audio, mode):
    (padded,) = run(Node("Pad", audio, [200, 300], mode=mode))
    assert np.array_equal(padded, np.pad(audio, (200, 300), mode))


def test_the_spectrogram_of_half_an_hour_of_speech(audio):
    speech, window = audio[: HALF_AN_HOUR // 3], np.hanning(400).astype(np.float32)
    (spectra,) = run(Node("STFT", speech.reshape(1, -1, 1), np.int64(160), window))
    frames = np.lib.stride_tricks.sliding_window_view(speech, 400)[::160]
    assert spectra.shape == (1, len(frames), 201, 2)
    expected = np.fft.rfft(frames[::-997] * window).view(np.float32).reshape(-1, 201, 2)
    assert_same(spectra[0, ::-997], expected)


def test_folding_the_patches_of_a_4k_picture():
    picture = random(2160, 3840)
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 1), picture.shape)
    (sums,) = run(Node("Col2Im", patches.reshape(1, 9, -1), picture.shape, [3, 3], pads=[1] * 4))
    counts = np.outer(*(np.convolve(np.ones(side), [1, 1, 1], "same") for side in picture.shape))
    assert_same(sums[0, 0], (picture * counts).astype(np.float32))


@pytest.mark.parametrize(
    "mask",
    [
        "keys = Range (zero, size, one)  queries = Unsqueeze (keys, ones)"
        "  seen = LessOrEqual (keys, queries)",
        "all = Expand (yes, square)  seen = Trilu <upper = 0> (all)",
    ],
    ids=["Range", "Trilu"],
)
def test_a_causal_mask_of_8192_tokens(mask):
    """With equal scores, each token gives the mean of the values so far."""
    size = 8200
    nodes = f"""{mask}  bias = Where (seen, open, shut)  t = Transpose (x)  s = MatMul (x, t)
        masked = Add (s, bias)  weights = Softmax (masked)  y = MatMul (weights, v)"""
    text = f"g (float[{size}, 8] x, float[{size}, 8] v) => (float[{size}, 8] y) {{ {nodes} }}"
    constants = {"zero": 0, "one": 1, "ones": [1], "size": size, "square": [size, size]}
    constants |= {"yes": np.True_, "open": np.float32(0), "shut": np.float32(-np.inf)}
    values = random(size, 8)
    (y,) = run_falconet(parse(text, **constants), {"x": values * 0, "v": values}, "cpu")
    assert_same(y, values.cumsum(0) / np.arange(1, size + 1, dtype=np.float32)[:, None])
