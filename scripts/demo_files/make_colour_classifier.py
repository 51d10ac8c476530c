"""Writes a tiny ONNX model that names a picture's main colours, with their names.

This is for a machine without a network, where the onnx package cannot be had either, so the
protobuf fields are written directly. Their numbers are those of onnx.proto.
"""

import struct
import sys
from pathlib import Path

COLOURS = {
    "black": (0.0, 0.0, 0.0),
    "white": (1.0, 1.0, 1.0),
    "grey": (0.5, 0.5, 0.5),
    "red": (0.8, 0.1, 0.1),
    "brown": (0.55, 0.3, 0.1),
    "yellow": (0.9, 0.8, 0.1),
    "green": (0.1, 0.6, 0.1),
    "blue": (0.1, 0.3, 0.8),
}
SHARPNESS = 50
FLOAT = 1
INTEGER_ATTRIBUTE = 2

Field = tuple[int, int | str | bytes]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields: Field) -> bytes:
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            payload = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(payload)) + payload
    return encoded


def tensor(name: str, shape: list[int], values: list[float]) -> bytes:
    data = struct.pack(f"<{len(values)}f", *values)
    return message(*((1, size) for size in shape), (2, FLOAT), (8, name), (9, data))


def value_info(name: str, shape: list[int]) -> bytes:
    dimensions = message(*((1, message((1, size))) for size in shape))
    return message((1, name), (2, message((1, message((1, FLOAT), (2, dimensions))))))


def node(op_type: str, inputs: list[str], output: str, **attributes: int) -> bytes:
    return message(
        *((1, name) for name in inputs),
        (2, output),
        (4, op_type),
        *((5, message((1, key), (3, n), (20, INTEGER_ATTRIBUTE))) for key, n in attributes.items()),
    )


def model() -> bytes:
    # Each pixel votes for the nearest colour c. Less a term that all share, the negative of its
    # squared distance is 2 c.pixel - c.c: a convolution.
    weights = [2 * SHARPNESS * level for colour in COLOURS.values() for level in colour]
    biases = [-SHARPNESS * sum(level**2 for level in colour) for colour in COLOURS.values()]
    graph = message(
        (1, node("Conv", ["image", "weights", "biases"], "nearness")),
        (1, node("Softmax", ["nearness"], "votes", axis=1)),
        (1, node("GlobalAveragePool", ["votes"], "shares")),
        (2, "colours"),
        (5, tensor("weights", [len(COLOURS), 3, 1, 1], weights)),
        (5, tensor("biases", [len(COLOURS)], biases)),
        (11, value_info("image", [1, 3, 224, 224])),
        (12, value_info("shares", [1, len(COLOURS), 1, 1])),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))  # IR version 8, operator set 17.


def main(model_path: Path, labels_path: Path) -> None:
    model_path.write_bytes(model())
    labels_path.write_text("".join(f"{name}\n" for name in COLOURS))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
