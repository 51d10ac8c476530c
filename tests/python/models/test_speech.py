"""A Piper voice speaks, as does Kokoro, and Silero hears when it does."""

import json

import numpy as np
import onnx
import pytest

import falconet
from bench import accuracy, hub, workloads
from pretrained import pretrained
from single_node import open_onnxruntime, run_falconet

PHONEMES = "ðə fˈælkən flˈaɪz ˈoʊvɚ ðə mˈaʊntɪn ɪn ðə mˈɔːɹnɪŋ."  # noqa: RUF001
SILERO_RATE, SILERO_CHUNK, SILERO_CONTEXT = 16_000, 512, 64


@pytest.fixture(scope="module")
def settings(fetch):
    return json.loads(fetch(hub.PIPER_VOICES, f"{hub.PIPER_VOICE}.json").read_text())


def piper_inputs(settings, phonemes, noise):
    """`noise` scales the voice's two sources of randomness."""
    symbols = "_".join(f"^{phonemes}$")
    ids = np.int64([[settings["phoneme_id_map"][symbol][0] for symbol in symbols]])
    scales = np.float32([0.667 * noise, 1, 0.8 * noise])
    return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": scales}


def test_without_noise_piper_says_what_it_says_in_onnxruntime(fetch, checked, settings):
    speak = checked(fetch(hub.PIPER_VOICES, hub.PIPER_VOICE))
    short, long = (
        speak(*piper_inputs(settings, PHONEMES[:end], 0).values())[0] for end in (10, 25)
    )
    assert short.size < long.size


@pytest.fixture(scope="module")
def speech(fetch, settings):
    session = falconet.Session(fetch(hub.PIPER_VOICES, hub.PIPER_VOICE))
    samples = session.run(piper_inputs(settings, PHONEMES, 1))["output"].ravel()
    times = np.arange(0, samples.size, settings["audio"]["sample_rate"] / SILERO_RATE)
    return np.interp(times, np.arange(samples.size), samples).astype(np.float32)


@pytest.mark.parametrize("file", ["silero_vad.onnx", "silero_vad_op18_ifless.onnx"])
def test_silero_follows_silence_and_speech_with_its_state_fed_back(checked, speech, file):
    assert 1.5 < speech.size / SILERO_RATE < 6
    path = pretrained("silero-vad") / file
    listen, order = checked(path), [each.name for each in falconet.Model(path).inputs]
    silence = np.random.default_rng(0).normal(0, 1e-3, SILERO_RATE).astype(np.float32)
    signal = np.concatenate([silence, speech, silence])

    feeds = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(SILERO_RATE)}
    probabilities = []
    for start in range(SILERO_CONTEXT, signal.size - SILERO_CHUNK, SILERO_CHUNK):
        feeds["input"] = signal[None, start - SILERO_CONTEXT : start + SILERO_CHUNK]
        probability, feeds["state"] = listen(*[feeds[name] for name in order])
        probabilities.append(probability.item())

    second = SILERO_RATE // SILERO_CHUNK
    assert max(probabilities[: second - 1]) < 0.2
    assert np.mean(np.array(probabilities[second:-second]) > 0.5) > 0.75
    assert max(probabilities[-second // 2 :]) < 0.2


def test_kokoros_quantized_file_speaks_for_as_long_as_in_onnxruntime(fetch):
    """It is served without its voices, and a made-up one leaves only the timing to compare."""
    path = fetch(hub.KOKORO, "onnx/model_quantized.onnx")
    feeds = {
        "input_ids": np.int64([[0, 50, 83, 54, 156, 57, 135, 0]]),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.float32([1]),
    }
    (samples,) = falconet.Session(path, fallback=False).run(feeds).values()
    (expected,) = open_onnxruntime(str(path)).run(None, feeds)
    assert np.isfinite(samples).all()
    assert samples.size == pytest.approx(expected.size, rel=0.1)


def test_kokoro_differs_from_onnxruntime_only_by_the_noise_in_its_spectrum(fetch):
    """The vocoder reads the phase of an STFT, which a rounding error can turn by a whole circle."""
    path = fetch(hub.KOKORO, "onnx/model.onnx")
    feeds = workloads.kokoro("kokoro", length=8).feeds()
    model = onnx.load(path)
    (transform,) = [node for node in model.graph.node if node.op_type == "STFT"]
    spectrum = onnx.helper.make_tensor_value_info(transform.output[0], 1, None)
    model.graph.output.append(spectrum)
    expected, their_spectrum = open_onnxruntime(model.SerializeToString()).run(None, feeds)

    (samples,) = falconet.Session(path, fallback=False).run(feeds).values()
    assert samples.shape == expected.shape
    bands = [accuracy.average_spectrum(sound) for sound in (samples, expected)]
    assert accuracy.relative_error(*bands) < accuracy.SPECTRUM_BOUND

    model.graph.node.remove(transform)
    model.graph.input.append(model.graph.output.pop())
    (samples,) = run_falconet(model, feeds | {spectrum.name: their_spectrum}, "cpu")
    assert accuracy.relative_error(samples, expected) < 1e-3
