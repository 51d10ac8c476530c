"""From a detector's output to boxes and keypoints in the picture's own pixels."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from falconet import _arguments, _arrays, _native
from falconet._image import Transform, entries_of

DetectorHead = Literal["yolox", "yolov5", "yolov8"]


class Box(NamedTuple):
    """An upright rectangle. Pixel (x, y) covers the square up to (x + 1, y + 1)."""

    left: float
    top: float
    right: float
    bottom: float


class Keypoint(NamedTuple):
    """A joint of a figure, or another landmark."""

    x: float
    y: float
    score: float


@dataclasses.dataclass(frozen=True)
class Detection:
    """An object that a detector found.

    Attributes:
        label: The number of its best class.
        candidate: Its place in the detector's output.
    """

    box: Box
    score: float
    label: int
    candidate: int = 0
    keypoints: tuple[Keypoint, ...] = ()


def _numbered(detections: Sequence[Detection]) -> list[tuple[Sequence[float], float, int, int]]:
    """With their places in the list as their candidates, by which they are found again."""
    if not isinstance(detections, Sequence) or not all(
        isinstance(each, Detection) for each in detections
    ):
        raise _arguments.wrong("detections", "a list of falconet.Detection", detections)
    return [(each.box, each.score, each.label, place) for place, each in enumerate(detections)]


def _keypoints(joints: Iterable[Sequence[float]]) -> tuple[Keypoint, ...]:
    return tuple(Keypoint(*joint) for joint in joints)


def decode_detections(
    output: Any,
    head: DetectorHead,
    *,
    input_size: tuple[int, int] = (0, 0),
    min_score: float = 0.25,
    keypoints: int = 0,
    extras: int = 0,
) -> list[Detection]:
    """The candidates that score above `min_score`, in the coordinates of the model's input.

    Raises Error if the output does not fit the head, as that of an export with `nms=True`.

    Args:
        output: float32, with a batch of one or none.
        head: "yolox" is [N, 5 + classes] with boxes relative to a grid. "yolov5" has them in
            pixels. "yolov8" is [4 + classes, N], as are YOLOv9 and YOLO11.
        input_size: The width and height of the model's input. Only YOLOX needs them.
        keypoints: How many triples of x, y and score follow the classes, as in YOLOv8-pose.
        extras: How many other values come last, such as a segmenter's 32 coefficients.
    """
    tensor = _arrays.on_host(_arrays.borrow("output", output))
    detector = (
        _arguments.choice("head", head, get_args(DetectorHead)),
        *_arguments.small_integers("input_size", input_size, 2),
        _arguments.real("min_score", min_score),
        _arguments.count("keypoints", keypoints),
        _arguments.count("extras", extras),
    )
    return [
        Detection(
            Box(*box),
            score,
            label,
            candidate,
            _keypoints(_native.decode_keypoints(tensor, detector, candidate) if keypoints else ()),
        )
        for box, score, label, candidate in _native.decode_detections(tensor, detector)
    ]


def suppress(
    detections: Sequence[Detection],
    *,
    max_overlap: float = 0.45,
    across_classes: bool = False,
    max_count: int = 300,
) -> list[Detection]:
    """By falling score, less those whose intersection over union with a better one is too high."""
    kept = _native.suppress(
        _numbered(detections),
        _arguments.real("max_overlap", max_overlap),
        bool(across_classes),
        _arguments.count("max_count", max_count),
    )
    return [detections[place] for *_, place in kept]


def decode_heatmaps(
    heatmaps: Any, offsets: Any = None, *, input_size: tuple[int, int]
) -> list[Keypoint]:
    """One figure's keypoints, at the peaks of heat maps [height, width, keypoints].

    Args:
        offsets: PoseNet's, which give all y and then all x. With them the maps hold logits.
        input_size: The width and height of the model's input.
    """
    joints = _native.decode_heatmaps(
        _arrays.borrow("heatmaps", heatmaps),
        None if offsets is None else _arrays.borrow("offsets", offsets),
        *_arguments.small_integers("input_size", input_size, 2),
    )
    return list(_keypoints(joints))


def map_keypoints_back(keypoints: Iterable[Keypoint], back: Transform) -> list[Keypoint]:
    """Applies what `to_tensor` returned."""
    return list(_keypoints([*back((x, y)).tolist(), score] for x, y, score in keypoints))


def map_back(
    detections: Sequence[Detection], back: Transform, size: tuple[int, int]
) -> list[Detection]:
    """Applies what `to_tensor` returned. Boxes stay within a picture of this width and height."""
    mapped = _native.map_back(
        _numbered(detections), entries_of("back", back), *_arguments.small_integers("size", size, 2)
    )
    return [
        dataclasses.replace(
            each, box=Box(*box), keypoints=tuple(map_keypoints_back(each.keypoints, back))
        )
        for each, (box, *_) in zip(detections, mapped, strict=True)
    ]


def draw_detections(
    pixels: Any, detections: Sequence[Detection], labels: Iterable[str] = ()
) -> None:
    """Draws boxes, labels, scores and keypoints into RGB pixels [height, width, 3]."""
    canvas = _arrays.borrow("pixels", pixels, writes=True)
    _native.draw_detections(canvas, _numbered(detections), _arguments.names("labels", labels))
    for each in detections:
        draw_keypoints(pixels, each.keypoints)


def draw_keypoints(pixels: Any, keypoints: Iterable[Keypoint], *, min_score: float = 0.5) -> None:
    """Draws those that score at least `min_score`. Seventeen are joined as COCO's figure."""
    _native.draw_keypoints(
        _arrays.borrow("pixels", pixels, writes=True),
        [_arguments.reals("a keypoint", keypoint, 3) for keypoint in keypoints],
        _arguments.real("min_score", min_score),
    )
