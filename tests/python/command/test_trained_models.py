"""Trained models on real pictures, under each instruction set.

The command preprocesses; Pillow and NumPy do so again for ONNX Runtime. Each model must agree with
it, and must find what is in the picture.
"""

from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import falconet
from bench import accuracy
from pretrained import pretrained


def finds_the_face(outputs):
    scores, boxes = outputs["scores"][0, :, 1], outputs["boxes"][0]
    assert scores.max() > 0.995
    np.testing.assert_allclose(boxes[scores.argmax()], [0.34, 0.20, 0.70, 0.56], atol=0.02)


def finds_the_dog(outputs):
    rows = outputs["output"][0]
    scores = (rows[:, 4:5] * rows[:, 5:]).max(axis=0)
    classes = (pretrained("yolox-nano") / "coco_classes.txt").read_text().splitlines()
    assert classes[scores.argmax()] == "dog"
    assert scores.max() == pytest.approx(0.91, abs=0.02)


def finds_the_joints(outputs):
    assert (outputs["heatmaps"][0].max(axis=(0, 1)) > 0).sum() >= 16


def finds_the_person(outputs):
    mask = outputs["segment_back"][0, :, :, 0]
    assert mask[72, 128] > 0.99
    assert mask[5, 250] < 0.01


def triples_the_size(outputs):
    assert outputs["output"].shape == (1, 1, 672, 672)


def reads_a_nine(outputs):
    assert outputs["Plus214_Output_0"].argmax() == 9


@dataclass
class Case:
    model: str
    picture: str
    shape: tuple
    check: object
    mean: float = 0
    deviation: float = 255
    is_yolox: bool = False  # BGR, letterboxed at the top left.


CASES = {
    "ultraface": Case(
        "version-RFB-320.onnx", "grace_hopper.bmp", (1, 3, 240, 320), finds_the_face, 127, 128
    ),
    "yolox-nano": Case(
        "yolox_nano.onnx", "pets.jpg", (1, 3, 416, 416), finds_the_dog, 0, 1, is_yolox=True
    ),
    "bodypix": Case(
        "MobileNetV1-x050-stride16.onnx",
        "squat.bmp",
        (1, 257, 257, 3),
        finds_the_joints,
        127.5,
        127.5,
    ),
    "selfie-seg": Case(
        "selfie_segmentation_landscape.onnx", "grace_hopper.bmp", (1, 144, 256, 3), finds_the_person
    ),
    "superres": Case(
        "pytorch_super_resolution.onnx", "cat.bmp", (1, 1, 224, 224), triples_the_size
    ),
    "mnist": Case("mnist.onnx", "mnist_nine.bmp", (1, 1, 28, 28), reads_a_nine),
}


def resize(pixels, height, width):
    """Bilinear on pixel centres, without the blur that Pillow adds when it shrinks."""
    for axis, size in enumerate((height, width)):
        known = np.arange(pixels.shape[axis])
        centres = (np.arange(size) + 0.5) * len(known) / size - 0.5
        weights = np.maximum(1 - np.abs(np.clip(centres, 0, known[-1])[:, None] - known), 0)
        pixels = np.moveaxis(np.tensordot(weights, pixels, (1, axis)), 0, axis)
    return pixels


def preprocess(path, case):
    with Image.open(path) as picture:
        pixels = np.float64(picture.convert("RGB"))
    channels_last = case.shape[3] == 3
    height, width = case.shape[1:3] if channels_last else case.shape[2:]
    if case.is_yolox:
        zoom = min(height / pixels.shape[0], width / pixels.shape[1])
        rows, columns = (round(size * zoom) for size in pixels.shape[:2])
        padding = [(0, height - rows), (0, width - columns), (0, 0)]
        pixels = np.pad(resize(pixels[..., ::-1], rows, columns), padding, constant_values=114)
    else:
        pixels = resize(pixels, height, width)
    if case.shape[1] == 1:
        pixels = pixels @ [[0.299], [0.587], [0.114]]
    pixels = (pixels - case.mean) / case.deviation
    return np.float32([pixels if channels_last else pixels.transpose(2, 0, 1)])


@pytest.mark.parametrize("isa", falconet.Device.available_isas())
@pytest.mark.parametrize("name", CASES)
def test_gives_the_known_result_and_agrees_with_onnx_runtime(command, tmp_path, name, isa):
    case = CASES[name]
    model, picture = (pretrained(name) / file for file in (case.model, case.picture))
    flags = [
        "--mean",
        case.mean,
        "--std",
        case.deviation,
        "--shape",
        "x".join(map(str, case.shape)),
    ]
    if case.is_yolox:
        flags += ["--bgr", "--fit", "letterbox-top-left"]
    done = command("run", model, "--input", picture, "--output", ".", *flags, FALCONET_MAX_ISA=isa)
    assert f"cpu ({isa})" in done.stderr

    oracle = onnxruntime.InferenceSession(model)
    expected = oracle.run(None, {oracle.get_inputs()[0].name: preprocess(picture, case)})
    outputs = {each.name: np.load(tmp_path / f"{each.name}.npy") for each in oracle.get_outputs()}
    assert accuracy.worst_error(list(outputs.values()), expected) < accuracy.F32_BOUND
    case.check(outputs)
