"""Draws a race's record as a bar chart.

It writes the SVG itself, so that the file is small and a test can compare it byte for byte.
"""

import math
from collections.abc import Iterator
from html import escape

from bench.engines import FALCONET, LITERT, ONNX_RUNTIME
from bench.record import Record, Row
from bench.tables import TITLES, speedup

_COLOURS = {
    FALCONET: "#d9480f",
    ONNX_RUNTIME: "#495057",
    "openvino": "#74a9cf",
    "mnn": "#8fbf9f",
    "ncnn": "#c9c9c9",
    LITERT: "#e6c35c",
}
_WIDTH, _HEIGHT = 800, 330
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 790, 65, 270  # The edges of the plot.
_BAR_SHARE = 0.8  # Of the width that each model has.
_GRID_STEP = 0.5


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}"/>'


def _legend() -> Iterator[str]:
    for number, (engine, colour) in enumerate(_COLOURS.items()):
        x = _LEFT + 120 * number
        yield _box(x, 34, 12, 12, colour)
        yield _text(x + 17, 45, TITLES[engine])


def _plot(rows: list[Row]) -> Iterator[str]:
    speeds = [[speedup(row, ONNX_RUNTIME, engine) or 0 for engine in _COLOURS] for row in rows]
    grid_lines = math.ceil(max(map(max, speeds)) / _GRID_STEP)
    scale = (_BOTTOM - _TOP) / (grid_lines * _GRID_STEP)
    for line in range(grid_lines + 1):
        y = _BOTTOM - line * _GRID_STEP * scale
        yield _box(_LEFT, y, _RIGHT - _LEFT, 0.5, "#ced4da")
        yield _text(_LEFT - 6, y + 4, f"{line * _GRID_STEP:.1f}x", ' text-anchor="end"')

    pitch = (_RIGHT - _LEFT) / len(rows)
    width = pitch * _BAR_SHARE / len(_COLOURS)
    for place, row in enumerate(rows):
        left = _LEFT + pitch * (place + (1 - _BAR_SHARE) / 2)
        for number, colour in enumerate(_COLOURS.values()):
            height = speeds[place][number] * scale
            yield _box(left + number * width, _BOTTOM - height, width, height, colour)
        x, y = left + pitch * _BAR_SHARE, _BOTTOM + 14
        slanted = f' text-anchor="end" transform="rotate(-20 {x:.0f} {y})"'
        yield _text(x, y, row["model"], slanted)


def draw(record: Record) -> str:
    threads = record.options["threads"]
    title = (
        f"Speed relative to ONNX Runtime: {record.options['precision']} on {threads} "
        f"thread{'s' if threads > 1 else ''} of {record.processor}"
    )
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
        ' font-family="sans-serif" font-size="13">',
        _box(0, 0, _WIDTH, _HEIGHT, "white"),
        _text(_LEFT, 20, title, ' font-size="15"'),
        *_legend(),
        *_plot(record.tables["latency"]),
        "</svg>",
    ]
    return "\n".join(elements) + "\n"
