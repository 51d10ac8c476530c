"""Races the tensor and picture operations against OpenCV and NumPy, on one thread each.

Every result is checked before it is timed. The libraries take turns, so that a drifting machine
slows them alike. The exit status is 1 if a goal is missed.
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import falconet
from bench import tables
from bench.record import Record, Row, argument_parser

Call = Callable[[], object]
Array = NDArray[Any]

SAMPLE_SECONDS = 0.002
LARGE = (4000, 4000)
FRAMES = [(480, 640), (1080, 1920), (2160, 3840)]
generator = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    """One operation at one size, in Falconet and in the baselines that it is timed against."""

    kind: str  # Cases of one kind share a row of the summary.
    name: str
    ours: Call
    baselines: dict[str, Call]
    goal: float | None = None  # The least speed, as a multiple of the first baseline's.
    share: float = 1.0  # The bytes that this moves, over those that the first baseline moves.


def noise(shape: tuple[int, ...], dtype: str, limit: int = 256) -> Array:
    return generator.integers(0, limit, shape, np.uint8).astype(dtype)


def check(name: str, ours: Array, theirs: Array, tolerance: float = 0) -> None:
    error = np.abs(ours.astype(np.float32) - theirs.astype(np.float32)).max()
    if not error <= tolerance:
        sys.exit(f"{name}: the results differ by {error}")


def permutation(
    shape: tuple[int, ...], dtype: str, order: tuple[int, ...], goal: float | None = None
) -> Case:
    source = noise(shape, dtype)
    view = source.transpose(order)
    out = np.empty(view.shape, dtype)
    name = f"{dtype} {'x'.join(map(str, shape))} by {','.join(map(str, order))}"
    check(name, falconet.copy(view, out), view)
    baselines: dict[str, Call] = {
        "plain copy": functools.partial(np.copyto, out.reshape(shape), source),
        "NumPy": functools.partial(np.copyto, out, view),
    }
    return Case("permute", name, functools.partial(falconet.copy, view, out), baselines, goal)


def permutations() -> Iterator[Case]:
    for order in (1, 0, 2), (0, 2, 1), (2, 1, 0):
        yield permutation((32, 64, 128), "float32", order, 1 / 2.5)
    for dtype, length in ("uint8", 509), ("float16", 251), ("float32", 127), ("float64", 61):
        for order in (0, 2, 1), (2, 1, 0):
            yield permutation((33, 65, length), dtype, order)
    for dtype in "uint8", "float32":
        yield permutation((1024, 1024), dtype, (1, 0))
        for channels in 3, 5:
            yield permutation((300, 300, channels), dtype, (2, 0, 1))
            yield permutation((channels, 300, 300), dtype, (1, 2, 0))
        yield permutation((480, 640, 3), dtype, (1, 0, 2))
        yield permutation((8, 9, 7, 8, 9, 7), dtype, (5, 4, 3, 2, 1, 0))
    yield permutation((16, 24, 20, 36), "float32", (3, 1, 0, 2))
    yield permutation((3,) * 11, "float32", tuple(range(10, -1, -1)))
    yield permutation((16, 2, 2, 64, 64), "float32", (0, 3, 1, 4, 2))


def bandwidths() -> Iterator[Case]:
    """Compares bytes read and written per second with the fastest plain copy of 64 MB."""
    source, target = noise(LARGE, "float32"), noise(LARGE, "float32")
    copies: list[Call] = [lambda: np.copyto(target, source), lambda: falconet.copy(source, target)]
    plain = {"plain copy": min(copies, key=lambda call: seconds_per_call(call, 3))}

    def case(name: str, ours: Call, numpy: Call, *operands: Array) -> Case:
        share = sum(each.nbytes for each in operands) / (2 * source.nbytes)
        kind = f"{name.split()[0]}, 4000x4000"
        return Case(kind, f"{name} 4000x4000", ours, plain | {"NumPy": numpy}, 0.8, share)

    partial = functools.partial
    for dtype in "float32", "uint8":
        x, y = noise(LARGE, dtype), noise(LARGE, dtype)
        yield case(f"fill {dtype}", partial(falconet.fill, y, 3), partial(y.fill, 3), y)
        yield case(f"copy {dtype}", partial(falconet.copy, x, y), partial(np.copyto, y, x), x, y)
    for dtype in "float16", "uint8":
        narrow = noise(LARGE, dtype)
        for x, y in (source, narrow), (narrow, target):
            name = f"convert {x.dtype} to {y.dtype}"
            check(name, falconet.convert(x, y), x)
            cast = partial(np.copyto, y, x, "unsafe")
            yield case(name, partial(falconet.convert, x, y), cast, x, y)

    a, b, out = (noise(LARGE, "uint8") for _ in range(3))
    steps = [falconet.Tensor(x, quantization=(2**-5, 120)) for x in (a, b, out)]

    def in_numpy() -> Array:
        product = (a - np.float32(120)) * (b - np.float32(120))
        result: Array = np.clip(np.rint(product / 32) + 120, 0, 255).astype(np.uint8)
        return result

    check("quantized multiply", falconet.multiply(*steps).numpy(), in_numpy())
    yield case("multiply quantized uint8", partial(falconet.multiply, *steps), in_numpy, a, b, out)


def frame_cases(size: tuple[int, int], channels: int) -> Iterator[Case]:
    shape = (*size, channels)
    source, out, floats = noise(shape, "uint8"), noise(shape, "uint8"), noise(shape, "float32")
    mask = noise(size, "uint8", 2)
    no_mask: Any = None
    colour = (10, 20, 30, 40)[:channels]
    zero = (0,) * channels
    corner = (size[1], size[0])
    # Python's OpenCV has neither setTo nor convertTo. These are the quickest calls that do as much.
    pairs: dict[str, tuple[Array, Call, Call]] = {
        "copy": (out, lambda: falconet.copy(source, out), lambda: cv2.copyTo(source, no_mask, out)),
        "masked copy": (
            out,
            lambda: falconet.copy(source, out, mask=mask),
            lambda: cv2.copyTo(source, mask, out),
        ),
        "fill": (
            out,
            lambda: falconet.fill(out, colour),
            lambda: cv2.rectangle(out, (0, 0), corner, colour, cv2.FILLED),
        ),
        "masked fill": (
            out,
            lambda: falconet.fill(out, zero, mask=mask),
            lambda: cv2.bitwise_xor(source, source, out, mask),
        ),
        "convert to float32": (
            floats,
            lambda: falconet.convert(source, floats, scale=0.25),
            lambda: cv2.addWeighted(source, 0.25, source, 0, 0, floats, cv2.CV_32F),
        ),
        "convert from float32": (
            out,
            lambda: falconet.convert(floats, out, scale=3, shift=1),
            lambda: cv2.convertScaleAbs(floats, out, 3, 1),
        ),
        "scale and shift": (
            out,
            lambda: falconet.convert(source, out, scale=1.5, shift=7),
            lambda: cv2.convertScaleAbs(source, out, 1.5, 7),
        ),
        "multiply by 1/255": (
            out,
            lambda: falconet.multiply(source, source, out, scale=1 / 255),
            lambda: cv2.multiply(source, source, out, 1 / 255),
        ),
    }
    for what, (result, ours, theirs) in pairs.items():
        name = f"{what} {size[1]}x{size[0]}x{channels}"
        before = result.copy()
        theirs()
        expected = result.copy()
        result[...] = before
        ours()
        check(name, result, expected)
        yield Case(f"{what}, video frames", name, ours, {"OpenCV": theirs}, 0.95)


def frames() -> Iterator[Case]:
    for size in FRAMES:
        for channels in range(1, 5):
            yield from frame_cases(size, channels)


def letterbox(width: int, height: int, side: int) -> Case:
    frame = noise((height * 3 // 2, width), "uint8")
    tensor = np.empty((1, 3, side, side), np.float32)
    rows = round(height * side / width)
    top = (side - rows) // 2
    rgb, canvas = np.empty((height, width, 3), np.uint8), np.full((side, side, 3), 114, np.uint8)
    planes, theirs = np.empty((3, side, side), np.uint8), np.empty((3 * side, side), np.float32)

    def resize() -> None:
        cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21, rgb)
        cv2.resize(rgb, (side, rows), canvas[top : top + rows])

    def tuned() -> None:
        """Reuses its buffers, and draws the padding only once."""
        resize()
        cv2.split(canvas, list(planes))
        stacked = planes.reshape(-1, side)
        cv2.addWeighted(stacked, 1 / 255, stacked, 0, 0, theirs, cv2.CV_32F)

    def usual() -> Array:
        resized = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21), (side, rows))
        padded = cv2.copyMakeBorder(
            resized, top, side - rows - top, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3
        )
        return cv2.dnn.blobFromImage(padded, 1 / 255)

    ours = functools.partial(falconet.to_tensor, frame, tensor, format="nv21", fit="letterbox")
    name = f"NV21 {width}x{height} to {side}"
    ours()
    tuned()
    for expected in usual(), theirs.reshape(tensor.shape):
        check(name, tensor, expected, 2 / 255)
    baselines: dict[str, Call] = {"OpenCV": usual, "OpenCV with reused buffers": tuned}
    return Case("NV21 to a letterboxed tensor", name, ours, baselines, 3)


def pictures() -> Iterator[Case]:
    yield letterbox(1920, 1080, 640)
    yield letterbox(1280, 720, 416)


GROUPS = {"permute": permutations, "bandwidth": bandwidths, "frames": frames, "pictures": pictures}


def seconds_per_call(call: Call, calls: int) -> float:
    call()  # Whoever ran last has left its own data in the caches.
    began = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - began) / calls


def race(case: Case, rounds: int) -> Row:
    calls = [case.ours, *case.baselines.values()]
    repeats = [max(int(SAMPLE_SECONDS / seconds_per_call(each, 1)), 1) for each in calls]
    samples = [list(map(seconds_per_call, calls, repeats)) for _ in range(rounds)]
    speeds = [statistics.median(row[n] / row[0] for row in samples) for n in range(1, len(calls))]
    speeds[0] *= case.share
    row = {
        "kind": case.kind,
        "case": case.name,
        "ms": 1e3 * statistics.median(row[0] for row in samples),
        "speeds": dict(zip(case.baselines, speeds, strict=True)),
    }
    return row | {"missed_goal": case.goal} if case.goal and speeds[0] < case.goal else row


def summarize(rows: list[Row]) -> Iterator[Row]:
    """A row for each kind of case and each of its baselines."""
    groups: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        for baseline, speed in row["speeds"].items():
            groups.setdefault((row["kind"], baseline), []).append(speed)
    for (kind, baseline), speeds in groups.items():
        yield {
            "kind": kind,
            "baseline": baseline,
            "cases": len(speeds),
            "lowest": min(speeds),
            "median": statistics.median(speeds),
            "highest": max(speeds),
        }


def main() -> int:
    parser = argument_parser("bench/race_operations", __doc__)
    parser.add_argument("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="time the cases whose names contain this")
    arguments = parser.parse_args()

    cv2.setNumThreads(1)
    record = Record.start(parser, arguments, ["opencv-python-headless", "numpy"])
    cases = (case for group in arguments.groups for case in GROUPS[group]())
    rows = [race(case, arguments.rounds) for case in cases if arguments.only in case.name]
    for row in rows:
        record.add("operations", row)
    for row in summarize(rows):
        record.add("operation_ranges", row)
    tables.report(record, arguments.json)
    return int(any("missed_goal" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
