"""Measures how often a quantized model agrees with its float model, for each kind of task.

For one picture, a measure gives the number of results that the two share and the number of results
in all. A result is a class, a detected object or a pixel of a mask.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Outputs = Sequence[Array]
Measure = Callable[[Outputs, Outputs], tuple[int, int]]
# The corners of each candidate's box, and its score for each class.
Decoder = Callable[[Outputs], tuple[Array, Array]]

CONFIDENT = 0.5
# A score may drift, as long as the object still passes a detector's usual threshold.
DETECTED = 0.3
SAME_BOX = 0.5


def same_class(actual: Outputs, expected: Outputs) -> tuple[int, int]:
    """Counts a picture if the float model gives one class at least half the probability."""
    logits = expected[0][0]
    if 1 / np.exp(logits - logits.max()).sum() < CONFIDENT:
        return 0, 0
    return int(actual[0].argmax() == logits.argmax()), 1


def same_mask(actual: Outputs, expected: Outputs) -> tuple[int, int]:
    """The intersection and the union of the pixels."""
    ours, theirs = actual[0] > CONFIDENT, expected[0] > CONFIDENT
    return int((ours & theirs).sum()), int((ours | theirs).sum())


def same_objects(decode: Decoder) -> Measure:
    """Counts the confident objects of either model, so misses and false positives both show."""

    def measure(actual: Outputs, expected: Outputs) -> tuple[int, int]:
        ours, theirs = decode(actual), decode(expected)
        found = [_is_among(*one, *ours) for one in _objects(*theirs)]
        false_positives = sum(not _is_among(*one, *theirs) for one in _objects(*ours))
        return sum(found), len(found) + false_positives

    return measure


def decode_ultraface(outputs: Outputs) -> tuple[Array, Array]:
    scores, boxes = outputs
    return boxes[0], scores[0, :, 1:]


def decode_yolox(outputs: Outputs, side: int = 416) -> tuple[Array, Array]:
    rows = outputs[0][0]
    cells = np.array(
        [(x, y, step) for step in (8, 16, 32) for y, x in np.ndindex(side // step, side // step)]
    )
    centres = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
    halves = np.exp(rows[:, 2:4]) * cells[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves]), rows[:, 4:5] * rows[:, 5:]


def _overlaps(box: Array, boxes: Array) -> Array:
    def area(corners: Array) -> Any:
        return (corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1)

    shared = area(np.hstack([np.maximum(box[:2], boxes[:, :2]), np.minimum(box[2:], boxes[:, 2:])]))
    return np.asarray(shared / (area(box) + area(boxes) - shared))


def _objects(boxes: Array, scores: Array) -> list[tuple[Array, int]]:
    """The confident boxes and their classes, after non-maximum suppression."""
    best = scores.max(axis=1)
    pending = np.argsort(-best)[: (best >= CONFIDENT).sum()]
    objects = []
    while pending.size:
        objects.append((boxes[pending[0]], int(scores[pending[0]].argmax())))
        pending = pending[1:][_overlaps(boxes[pending[0]], boxes[pending[1:]]) < SAME_BOX]
    return objects


def _is_among(box: Array, kind: int, boxes: Array, scores: Array) -> bool:
    return bool((_overlaps(box, boxes[scores[:, kind] >= DETECTED]) >= SAME_BOX).any())
