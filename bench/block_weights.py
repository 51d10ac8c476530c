"""Races MatMulNBits against ONNX Runtime on one thread, in layers of a small language model."""

from collections.abc import Iterator

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import falconet
from bench import tables
from bench.accuracy import relative_error
from bench.measure import milliseconds
from bench.record import Record, Row, argument_parser

WIDTH = 2048
LAYERS = 16  # Together they outgrow the caches, as a real model's do.
BLOCK = 32
generator = np.random.default_rng(0)


def make_model(bits: int, accuracy_level: int = 0) -> bytes:
    """A chain of square matmuls. At level 4, ONNX Runtime rounds the activations to 8 bits."""
    blocks = WIDTH // BLOCK
    weights = generator.integers(0, 256, (WIDTH, blocks, BLOCK * bits // 8), np.uint8)
    scales = generator.uniform(-6, 6, (WIDTH, blocks)) / 2**bits / WIDTH**0.5
    nodes = []
    constants: list[TensorProto] = []
    for layer in range(LAYERS):
        names = f"weights{layer}", f"scales{layer}"
        arrays = np.roll(weights, layer, 0), np.roll(scales, layer, 0).astype(np.float32)
        constants += map(numpy_helper.from_array, arrays, names)
        sizes = {"K": WIDTH, "N": WIDTH, "bits": bits, "block_size": BLOCK}
        node = helper.make_node("MatMulNBits", [f"x{layer}", *names], [f"x{layer + 1}"])
        node.domain = "com.microsoft"
        settings = sizes | {"accuracy_level": accuracy_level}
        node.attribute.extend(helper.make_attribute(*each) for each in settings.items())
        nodes.append(node)
    first, last = (
        helper.make_tensor_value_info(f"x{end}", TensorProto.FLOAT, ["rows", WIDTH])
        for end in (0, LAYERS)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "layers", [first], [last], constants)
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def race(bits: int, rounds: int) -> Iterator[Row]:
    model = make_model(bits)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ours = falconet.Session(model, threads=1)
    exact, rounding = (
        onnxruntime.InferenceSession(each, options) for each in (model, make_model(bits, 4))
    )
    for rows in 1, 32:
        feeds = {"x0": generator.standard_normal((rows, WIDTH), np.float32)}
        error = relative_error(ours.run(feeds)[f"x{LAYERS}"], exact.run(None, feeds)[0])
        samples = [
            (
                milliseconds(ours.run, feeds),
                milliseconds(exact.run, None, feeds),
                milliseconds(rounding.run, None, feeds),
            )
            for _ in range(rounds)
        ]
        engines = "falconet", "onnxruntime", "onnxruntime_level_4"
        yield {
            "bits": bits,
            "rows": rows,
            **dict(zip(engines, np.transpose(samples).tolist(), strict=True)),
            "error": error,
            "memory_over_file": ours.report().weight_bytes / len(model),
        }


def main() -> None:
    parser = argument_parser("python -m bench.block_weights", __doc__)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    record = Record.start(parser, arguments, ["onnxruntime"])
    for bits in 4, 8:
        for row in race(bits, arguments.rounds):
            record.add("block_weights", row)
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
