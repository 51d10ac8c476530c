"""`falconet run --detect`."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from editing import parse
from pretrained import pretrained


@pytest.fixture
def detector(save, tmp_path):
    """Sees two overlapping figures with one keypoint in any picture of 64 by 64."""
    output = np.float32([[32, 32, 16, 8, 0, 0.9, 40, 24, 1], [33, 32, 16, 8, 0, 0.8, 0, 0, 0]]).T
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["y"], value=numpy_helper.from_array(output[None]))],
        "detector",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 9, 2])],
    )
    Image.new("RGB", (256, 128)).save(tmp_path / "wide.png")
    (tmp_path / "labels.txt").write_text("cat\nfigure\n")
    return "run", save(helper.make_model(graph)), "--input", "wide.png", "--labels", "labels.txt"


def boxes(done):
    return [line.split() for line in done.stdout.split("label\n")[1].splitlines()]


def test_boxes_are_suppressed_mapped_back_and_drawn(command, detector, tmp_path):
    done = command(*detector, "--detect", "yolov8", "--keypoints", 1, "--draw", "drawn.png")
    assert "yolov8 takes --fit letterbox" in done.stderr
    assert boxes(done) == [["0.900", "96.0", "48.0", "160.0", "80.0", "1", "figure"]]
    drawn = np.asarray(Image.open(tmp_path / "drawn.png")).any(2)
    assert np.flatnonzero(drawn[64]).tolist() == [96, 97, 158, 159]
    assert drawn[32, 160]


def test_flags_move_the_boxes_with_the_picture(command, detector):
    flags = "--detect", "yolov8", "--keypoints", 1, "--max-overlap", 0.95, "--fit", "stretch"
    first, _ = boxes(command(*detector, *flags, "--crop", "100,0,128,128", "--rotate", 90))
    assert first[1:5] == ["156.0", "48.0", "172.0", "80.0"]


def test_a_wrong_request_is_refused(command, detector):
    assert "a score of 40" in command.refusal(*detector, "--detect", "yolov8")
    assert "has 1 classes" in command.refusal(*detector, "--detect", "yolov8", "--extras", 4)
    assert "choose from" in command.refusal(*detector, "--detect", "ssd")
    assert "must end in" in command.refusal(*detector, "--detect", "yolox", "--draw", "a.gif")
    assert "--top" in command.refusal(*detector, "--detect", "yolov8", "--top", 3)
    assert "one picture" in command.refusal(*detector[:2], "--detect", "yolov8")


@pytest.mark.parametrize("head", ["yolox", "yolov5", "yolov8"])
def test_a_model_that_suppresses_for_itself_is_refused(command, detector, save, head):
    rows = np.zeros((1, 300, 6), np.float32)
    rows[0, :2] = [(10, 20, 30, 60, 0.9, 1), (40, 5, 50, 25, 0.6, 0)]
    save(parse("g (float[1, 3, 64, 64] x) => (float[1, 300, 6] y) { y = Abs (rows) }", rows=rows))
    assert "nms=False" in command.refusal(*detector[:4], "--detect", head)


@pytest.mark.parametrize("head", ["yolov5", "yolov8"])
def test_yolox_is_not_taken_for_another_head(command, head):
    folder = pretrained("yolox-nano")
    arguments = "run", folder / "yolox_nano.onnx", "--input", folder / "pets.jpg"
    assert f"does not fit the head {head}" in command.refusal(*arguments, "--detect", head)


def test_yolox_finds_the_dog_without_being_told_its_preprocessing(command):
    folder = pretrained("yolox-nano")
    flags = "--input", folder / "pets.jpg", "--labels", folder / "coco_classes.txt"
    best = boxes(command("run", folder / "yolox_nano.onnx", "--detect", "yolox", *flags))[0]
    assert (best[-1], float(best[0])) == ("dog", pytest.approx(0.91, abs=0.01))
