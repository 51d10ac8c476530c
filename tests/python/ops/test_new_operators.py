"""Opsets 28 and 29, beyond the onnx package's own cases."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import single_node
from single_node import integers, random


def Node(*arguments, **attributes):  # noqa: N802
    return single_node.Node(*arguments, opset=29, **attributes)


def assert_relatively_close(node, expected, tolerance=2e-6):
    for (actual,) in node.results():
        np.testing.assert_allclose(actual, expected, rtol=tolerance)
        np.testing.assert_array_equal(
            np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0])
        )


NEAR_ZERO = np.float32(
    [0, -0.0, *(s * 10.0**e for s in (-1, 0.29, 0.41, 1) for e in range(-30, 2))]
)


@pytest.mark.parametrize(("op_type", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_small_arguments_keep_their_digits(op_type, function):
    x = np.float32([*NEAR_ZERO, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_relatively_close(Node(op_type, x), function(x.astype(float)))


def test_elu_keeps_the_digits_of_small_arguments():
    x = -np.abs(NEAR_ZERO[2:])
    assert_relatively_close(Node("Elu", x), np.expm1(x.astype(float)))


def test_a_floating_point_modulo_has_the_divisors_sign():
    x, y = np.float32([[0, -0.0, 4, -4, 1, -1], [-2, 2, -2, 2, -np.inf, np.inf]])
    assert_relatively_close(Node("Mod", x, y), np.mod(x, y))


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_formats(name):
    weights, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    packed = integers(0, 256, 96 * size, dtype=np.uint8)
    attributes = {"format": name, "shape": [32, 3 * weights], "output_dtype": TensorProto.FLOAT}
    node = Node("DequantizePacked", packed, **attributes)
    with np.errstate(all="ignore"):
        (expected,) = single_node.ReferenceEvaluator(node.model()).run(None, node.feeds)
    blocks = expected.reshape(96, weights)
    scales = np.abs(blocks).max(1, keepdims=True)
    # Random bytes also make scales that are not finite, and ones that a GPU may flush.
    is_ordinary = ((scales < 1e30) & (scales > 1e-30))[:, 0]
    assert is_ordinary.mean() > 0.5
    for (actual,) in node.results():
        errors = np.abs(actual.reshape(blocks.shape)[is_ordinary] - blocks[is_ordinary])
        assert (errors <= 2e-7 * scales[is_ordinary]).all()


@pytest.mark.parametrize(
    "grouping",
    [*({"bits": bits} for bits in range(1, 9)), {"radix": 3, "group_size": 5},
     {"radix": 5, "group_size": 3}, {"radix": 7, "group_size": 22}],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
def test_packing_and_unpacking(grouping, word):
    radix = grouping.get("radix") or 2 ** grouping["bits"]
    codes = integers(0, radix, 2, 71, 3, dtype=np.uint8)
    pack = Node("Pack", codes, axis=1, output_type=word, **grouping)
    pack.matches_specification()
    (words,) = next(pack.results())
    Node("Unpack", words, np.int64(71), axis=1, **grouping).gives(codes)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_the_mean_of_scattered_integers_rounds_down_and_does_not_overflow(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    data, updates = np.array([high, low, 5], dtype), np.array([high, high - 1, low + 1], dtype)
    expected = np.array([high - 1, low, 5], dtype)
    Node("ScatterElements", data, [0, 0, 1], updates, reduction="mean").gives(expected)


def test_log_cumulative_sum_exp():
    x = random(3, 37, 2) * 50
    x[0, :3], x[1, 20, 0], x[2, 30, 1] = -np.inf, np.inf, np.nan
    with np.errstate(all="ignore"):
        Node("LogCumSumExp", x, axis=1).gives(np.logaddexp.accumulate(x, 1), tolerance=1e-6)


@pytest.mark.parametrize("rows", [1, 9], ids=["few selections", "many"])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmuls(rows, transposed):
    x, weights, bias = random(rows, 7), random(5, 7, 3), random(5, 3)
    groups = integers(0, 5, rows, 2)
    expected = np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]
    stored = weights.swapaxes(1, 2) if transposed else weights
    Node("GroupedMatMul", x, stored, groups, bias, transB=transposed).gives(expected)


def test_hamming_windows_changed_their_coefficients():
    for opset, alpha in ((17, 25 / 46), (29, 0.54)):
        expected = alpha - (1 - alpha) * np.cos(2 * np.pi * np.arange(8) / 8)
        window = single_node.Node("HammingWindow", np.int32(8), opset=opset)
        window.gives(expected.astype(np.float32), tolerance=1e-6)


def test_signed_shifts():
    x, amounts = np.int8([-128, -3, 65, -3, 3]), np.int8([1, 1, 1, 9, -1])
    Node("BitShift", x, amounts, direction="RIGHT").gives([-64, -2, 32, -1, 0])
    Node("BitShift", x, amounts, direction="LEFT").gives([0, -6, -126, 0, 0])
