"""The examples, on the models that they name."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import decoders
import falconet
from bench import hub
from pretrained import pretrained

ROOT = Path(__file__).parents[3]


@pytest.fixture
def example(command):
    def run(name, *arguments, given=b""):
        program = [command.path.parent / "examples" / name]
        if name.endswith(".py"):
            program = [sys.executable, ROOT / "examples" / name]
        environment = os.environ | {"PYTHONPATH": str(Path(falconet.__file__).parents[1])}
        return subprocess.run(
            [*program, *arguments],
            input=given,
            stdout=subprocess.PIPE,
            cwd=command.folder,
            env=environment,
            check=True,
        ).stdout.decode()

    return run


def test_classify_names_the_colour(example, tmp_path):
    maker = ROOT / "scripts/demo_files/make_colour_classifier.py"
    subprocess.run([sys.executable, maker, "model.onnx", "labels.txt"], cwd=tmp_path, check=True)
    falconet.write_picture(tmp_path / "p.jpg", np.full((300, 400, 3), (0, 0, 255), np.uint8))
    assert example("classify", "model.onnx", "p.jpg", "labels.txt") == "blue\n"


def test_the_camera_loop_follows_both_dogs(example, tmp_path):
    folder = pretrained("yolox-nano")
    scene = cv2.resize(cv2.imread(str(folder / "pets.jpg")), (640, 480))
    frames = b""
    for picture in scene, scene[:, ::-1]:
        luma, u, v = np.split(
            cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).ravel(), [307200, 384000]
        )
        frames += luma.tobytes() + np.dstack([v, u]).tobytes()
    printed = example(
        "detect_camera", folder / "yolox_nano.onnx", "640", "480", "last.png", given=frames
    )
    dogs = re.findall(r"class 16, score .*, box (\d+) \d+ (\d+)", printed)
    sides, mirrored = np.int32(dogs).reshape(2, 4)
    np.testing.assert_allclose(np.sort(640 - mirrored), np.sort(sides), atol=15)
    assert falconet.read_picture(tmp_path / "last.png").shape == (480, 640, 3)


def test_the_c_program_prints_the_dogs_box(example):
    folder = pretrained("yolox-nano")
    best = example("detect", folder / "yolox_nano.onnx", folder / "pets.jpg").splitlines()[0]
    assert best.startswith("class 16, score 0.9")
    # As OpenCV and ONNX Runtime give it.
    np.testing.assert_allclose(np.float32(best.split()[-4:]), [108.6, 34.9, 255.8, 296.5], atol=1)


def test_pose_finds_a_figure_the_right_way_up(example):
    folder = pretrained("bodypix")
    printed = example(
        "pose", folder / "MobileNetV1-x050-stride16.onnx", folder / "squat.bmp", "a.png"
    )
    _, heights, scores = np.loadtxt(printed.splitlines()).T
    assert (scores > 0.5).sum() >= 14
    nose, shoulder, hip, ankle = heights[[0, 5, 11, 15]]
    assert nose < shoulder < hip < ankle


def test_segment_keeps_the_face_and_paints_the_corners(example, tmp_path):
    folder = pretrained("selfie-seg")
    source = folder / "grace_hopper.bmp"
    example("segment.py", folder / "selfie_segmentation_landscape.onnx", source, "cut.png")
    before, after = map(falconet.read_picture, (source, tmp_path / "cut.png"))
    face = before.shape[0] // 3, before.shape[1] // 2
    assert after[face].tolist() == before[face].tolist()
    assert after[5, 5].tolist() == after[5, -5].tolist() == [0, 177, 64]


def test_voice_detection_hears_the_start_and_the_end(example):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    try:
        model, settings = (hub.fetch(hub.PIPER_VOICES, voice + end) for end in ("", ".json"))
    except hub.Unavailable as error:
        pytest.skip(str(error))
    numbers = json.loads(settings.read_text())["phoneme_id_map"]
    ids = np.int64([[numbers[symbol][0] for symbol in "_".join("^hɛloʊ wɜld$")]])
    feeds = {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}
    sound = falconet.Session(model).run(feeds)["output"].ravel()
    speech = np.interp(np.arange(0, sound.size, 22050 / 16000), np.arange(sound.size), sound)
    given = np.int16(np.pad(speech, 16000) * 30000).tobytes()
    printed = example("detect_voice.py", pretrained("silero-vad") / "silero_vad.onnx", given=given)
    events = re.findall(r"([\d.]+) s: (\w+)", printed)
    assert (events[0][1], events[-1][1]) == ("speech", "silence")
    np.testing.assert_allclose(
        np.float32([events[0][0], events[-1][0]]), [1, 1 + speech.size / 16000], atol=0.35
    )


def test_chat_answers_each_line_in_the_light_of_those_before(example, tmp_path):
    oracle = decoders.Oracle(decoders.optimum())

    def answer(text, stop):
        reply = oracle.reply(text, 40)
        return reply[: reply.index(stop)]

    question = [1, 5, 6, 2]
    stop = oracle.reply(question, 6)[-1]
    first = answer(question, stop)
    second = answer([1, 5, 6, 1, *first, 1, 9, 2], stop)
    folder = decoders.save_folder(tmp_path / "model")
    (folder / "config.json").write_text(json.dumps({"eos_token_id": stop}))
    lines = example("chat.py", folder, given=b"w5 w6\nw9\n").splitlines()
    assert first
    assert [line.split() for line in lines] == [[f"w{t}" for t in each] for each in (first, second)]
