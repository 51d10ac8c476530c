"""Block-quantized weights and tied embeddings: their results, and the memory that they take."""

import gc

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import falconet
from single_node import (
    DEVICES,
    MICROSOFT,
    Node,
    assert_same,
    integers,
    make_model,
    open_onnxruntime,
    random,
    run_falconet,
)

COLUMNS = 83
# Only these round activations, as ONNX Runtime does. A GPU is as exact as at any other level.
ROUNDING_DEVICES = [device for device in DEVICES if device in ("cpu", "reference")]


def matmul(x, bits=4, block=32, zero_points=None, scales=np.float16, columns=COLUMNS, **attributes):
    """The model and its feeds. `scales` is the type that holds them exactly."""
    depth = x.shape[-1]
    blocks = -(-depth // block)
    operands = (
        integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8),
        (random(columns, blocks) / 2**bits).astype(scales).astype(x.dtype),
        {
            None: None,
            "packed": integers(0, 256, columns, -(-blocks * bits // 8), dtype=np.uint8),
            "float": (2 ** (bits - 1) + random(blocks, columns).T).astype(x.dtype),
        }[zero_points],
        None,
        random(columns, dtype=x.dtype),
    )
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    node = Node("MatMulNBits", x, *operands, domain=MICROSOFT, **sizes, **attributes)
    return node.model({"x0": x}), {"x0": x}


def oracle(model, feeds):
    return open_onnxruntime(model.SerializeToString()).run(None, feeds)[0]


@pytest.mark.parametrize("rows", [1, 3, 10])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("block", [16, 32, 64, 128, 256])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("level", [0, 4])
def test_every_block_size_agrees_with_onnx_runtime(level, bits, block, zero_points, rows):
    model, feeds = matmul(random(rows, 300), bits, block, zero_points, accuracy_level=level)
    for device in ROUNDING_DEVICES if level else DEVICES:
        assert_same(run_falconet(model, feeds, device)[0], oracle(model, feeds))


@pytest.mark.parametrize("rows", [1, 10])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("bits", "zero_points"), [(2, None), (4, "float"), (8, "packed")])
def test_int8_stays_near_the_float_result(bits, zero_points, dtype, rows):
    def at_level(level):
        x = random(rows, 300, dtype=dtype)
        return matmul(x, bits, 32, zero_points, np.float32, accuracy_level=level)

    for device in DEVICES:
        assert_same(run_falconet(*at_level(4), device)[0], oracle(*at_level(1)), 1e-2)


@pytest.mark.parametrize("rows", [3, 10])
@pytest.mark.parametrize("level", [0, 4])
def test_nan_and_infinity_reach_their_own_rows(level, rows):
    x = random(rows, 100)
    x[0, 99], x[2, 5] = np.nan, -np.inf
    for device in DEVICES:
        (y,) = run_falconet(*matmul(x, accuracy_level=level), device)
        assert np.isnan(y[0]).all()
        assert not np.isfinite(y[2]).any()
        assert np.isfinite(np.delete(y, [0, 2], 0)).all()


@pytest.mark.parametrize(
    ("options", "bits"),
    [
        ({"scales": np.float16}, 4.5),
        ({"scales": ml_dtypes.bfloat16}, 4.5),
        ({"scales": np.float16, "zero_points": "packed"}, 4.75),
        ({"scales": np.float32}, 5),
        ({"bits": 8}, 8.5),
    ],
)
def test_a_weight_takes_few_bits_and_loses_none(options, bits):
    model, feeds = matmul(np.eye(512, dtype=np.float32), columns=512, **options)
    session = falconet.Session(model.SerializeToString())
    assert_same(session.run(feeds)["y0"], oracle(model, feeds), 1e-6)
    assert session.report().weight_bytes * 8 / 512**2 == pytest.approx(bits, abs=0.1)


@pytest.mark.parametrize(("factor", "bits"), [(1, 4.5), (1e-9, 5), (1e9, 5)])
def test_level_four_rounds_the_scales_that_are_in_the_range_of_float16(factor, bits):
    weights = integers(0, 256, 512, 16, 16, dtype=np.uint8)
    scales = (1 + np.abs(random(512, 16))) * np.float32(factor)
    feeds = {"x0": random(1, 512)}
    sizes = {"K": 512, "N": 512, "block_size": 32, "accuracy_level": 4}
    model = Node("MatMulNBits", feeds["x0"], weights, scales, domain=MICROSOFT, **sizes).model(
        feeds
    )
    session = falconet.Session(model.SerializeToString())
    assert_same(session.run(feeds)["y0"] / factor, oracle(model, feeds) / factor, 5e-4)
    assert session.report().weight_bytes * 8 / 512**2 == pytest.approx(bits, abs=0.1)


@pytest.mark.parametrize("rows", [1, 10])
@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes_weights_stay_in_four_bits(quant_type, rows):
    weights = integers(0, 256, 256 * 192 // 2, dtype=np.uint8), random(256 * 3)
    options = {"domain": MICROSOFT, "N": 256, "K": 192, "block_size": 64, "quant_type": quant_type}
    node = Node("MatMulBnb4", random(rows, 192), *weights, **options)
    node.matches_onnxruntime()
    feeds = {"x0": node.feeds["x0"]}
    session = falconet.Session(node.model(feeds).SerializeToString())
    session.run(feeds)
    assert session.report().weight_bytes * 8 < 5 * 256 * 192


WORDS, WIDTH = 4099, 512


def float_tie(form, dtype=np.float32):
    table = random(WORDS, WIDTH, dtype=dtype)
    head = table.T.copy()
    nodes = [
        helper.make_node("Gather", ["table", "tokens"], ["rows"]),
        helper.make_node("MatMul", ["rows", "head"], ["logits"]),
    ]
    if form == "table":
        return [helper.make_node("Transpose", ["table"], ["head"]), *nodes], {"table": table}
    if form == "head":
        return [helper.make_node("Transpose", ["head"], ["table"]), *nodes], {"head": head}
    if form == "nearly":
        head[-1, -1] += 1
    return nodes, {"table": table, "head": head}


def quantized_tie(bits, scales, level):
    constants = {
        "fields": integers(0, 256, WORDS, WIDTH // 32, 4 * bits, dtype=np.uint8),
        "scales": (1 + np.abs(random(WORDS, WIDTH // 32))).astype(scales).astype(np.float32),
        "shape": np.int64([WORDS, -1]),
    }
    layout = {"domain": MICROSOFT, "bits": bits, "block_size": 32}
    sizes = {"K": WIDTH, "N": WORDS, "accuracy_level": level}
    return [
        helper.make_node("Reshape", ["fields", "shape"], ["table"]),
        helper.make_node("GatherBlockQuantized", ["table", "tokens", "scales"], ["rows"], **layout),
        helper.make_node(
            "MatMulNBits", ["rows", "fields", "scales"], ["logits"], **layout, **sizes
        ),
    ], constants


@pytest.mark.parametrize(
    ("graph", "bits"),
    [
        (lambda: float_tie("table"), 32),
        (lambda: float_tie("table", np.float16), 16),
        (lambda: float_tie("head"), 32),
        (lambda: float_tie("twice"), 32),
        (lambda: float_tie("nearly"), 64),
        (lambda: quantized_tie(4, np.float16, 4), 4.5),
        (lambda: quantized_tie(8, np.float32, 0), 9),
        (lambda: quantized_tie(4, np.float32, 4), 5.5),  # Only the matmul may round its scales.
    ],
)
def test_tied_embeddings_are_held_once(tmp_path, graph, bits):
    nodes, constants = graph()
    feeds = {"tokens": np.int64([[0, WORDS - 1, -2, 77, 4096]])}
    model = make_model(nodes, feeds, ["rows", "logits"], constants)
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    gc.collect()
    before = falconet.memory_in_use()
    session = falconet.Session(path, threads=1)
    session.run({"tokens": feeds["tokens"][:, :1]})
    held = falconet.memory_in_use() - before
    assert held * 8 / (WORDS * WIDTH) == pytest.approx(bits + 0.2, abs=0.3)

    # No plan goes back to the file.
    path.write_bytes(b"")
    for tokens in feeds["tokens"], feeds["tokens"][:, 1:3]:
        rows, logits = open_onnxruntime(model.SerializeToString()).run(None, {"tokens": tokens})
        actual = session.run({"tokens": tokens})
        np.testing.assert_array_equal(actual["rows"], rows)
        assert_same(actual["logits"], logits, 1e-3)
