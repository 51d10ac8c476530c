"""Races MatMulNBits against ONNX Runtime on one thread, in layers of a small language model."""

import itertools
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


def make_model(bits: int, accuracy_level: int) -> bytes:
    """A chain of square matmuls. At level 4, the activations may be rounded to 8 bits."""
    generator = np.random.default_rng(bits)
    blocks = WIDTH // BLOCK
    weights = generator.integers(0, 256, (WIDTH, blocks, BLOCK * bits // 8), np.uint8)
    scales = generator.uniform(-6, 6, (WIDTH, blocks)) / 2**bits / WIDTH**0.5
    scales = scales.astype(np.float16)  # As those of a model that was trained in 16 bits.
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


def race(bits: int, level: int, rounds: int) -> Iterator[Row]:
    model = make_model(bits, level)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ours = falconet.Session(model, threads=1)
    theirs, exact = (
        onnxruntime.InferenceSession(each, options) for each in (model, make_model(bits, 0))
    )
    for rows in 1, 32:
        feeds = {"x0": np.random.default_rng(rows).standard_normal((rows, WIDTH), np.float32)}
        error = relative_error(ours.run(feeds)[f"x{LAYERS}"], exact.run(None, feeds)[0])
        samples = [
            (milliseconds(ours.run, feeds), milliseconds(theirs.run, None, feeds))
            for _ in range(rounds)
        ]
        yield {
            "bits": bits,
            "level": level,
            "rows": rows,
            **dict(zip(("falconet", "onnxruntime"), np.transpose(samples).tolist(), strict=True)),
            "error": error,
            "bits_per_weight": ours.report().weight_bytes * 8 / (LAYERS * WIDTH**2),
        }


def main() -> None:
    parser = argument_parser("python -m bench.block_weights", __doc__)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    record = Record.start(parser, arguments, ["onnxruntime"])
    for bits, level in itertools.product((4, 8), (4, 0)):
        for row in race(bits, level, arguments.rounds):
            record.add("block_weights", row)
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
