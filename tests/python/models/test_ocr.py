"""PaddleOCR's three models find, orient and read rendered text."""

import itertools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pretrained import pretrained


def render(text, size, origin=(6, 2)):
    picture = Image.new("RGB", size, "white")
    ImageDraw.Draw(picture).text(origin, text, "black", ImageFont.load_default(24))
    return picture


def to_tensor(picture, mean=0.5, deviation=0.5):
    pixels = (np.asarray(picture)[..., ::-1] / 255 - mean) / deviation
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def test_one_session_reads_lines_of_several_widths(checked):
    recognize = checked(pretrained("ppocr") / "en_number_mobile_v2.0_rec_infer.onnx")
    alphabet = ["", *(pretrained("ppocr") / "en_dict.txt").read_text().splitlines(), " "]
    for text, width in [("Falcon", 100), ("Temperature 2718", 231), ("42", 48), ("Reading", 320)]:
        best = recognize(to_tensor(render(text, (width, 32))))[0][0].argmax(axis=1)
        read = "".join(alphabet[letter] for letter, _ in itertools.groupby(best))
        assert read.replace(" ", "") == text.replace(" ", "")


def test_one_session_finds_the_line_on_pages_of_several_sizes(checked):
    detect = checked(pretrained("ppocr") / "en_PP-OCRv3_det_infer.onnx")
    for size, (left, top) in [((320, 96), (40, 30)), ((256, 224), (20, 150))]:
        page = render("Temperature 2718", size, (left, top))
        heat = detect(to_tensor(page, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))[0][0, 0]
        rows, columns = np.nonzero(heat > 0.3)
        assert top <= rows.min() < rows.max() <= top + 32
        assert left - 8 <= columns.min() < left + 16
        assert left + 170 < columns.max() < left + 220


def test_the_classifier_tells_which_way_up_a_line_is(checked):
    classify = checked(pretrained("ppocr") / "ch_ppocr_mobile_v2.0_cls_infer.onnx")
    line = render("Temperature", (150, 32)).resize((192, 48))
    probabilities = classify(np.concatenate([to_tensor(line), to_tensor(line.rotate(180))]))[0]
    assert probabilities.argmax(axis=1).tolist() == [0, 1]
