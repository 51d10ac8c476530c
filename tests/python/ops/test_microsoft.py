"""The operators that ONNX Runtime's optimizer writes, against ONNX Runtime itself."""

import functools

import ml_dtypes
import numpy as np
import pytest

import single_node
from single_node import MICROSOFT, integers, open_onnxruntime, random

Node = functools.partial(single_node.Node, domain=MICROSOFT)
BATCH, TIMES, HEADS, SIZE = 2, 5, 4, 16
WIDTH = HEADS * SIZE
X = random(BATCH, TIMES, WIDTH)


def test_gelus():
    Node("Gelu", X).matches_onnxruntime()
    Node("BiasGelu", X, random(WIDTH)).matches_onnxruntime()
    Node("FastGelu", X).matches_onnxruntime()
    Node("FastGelu", X, random(WIDTH)).matches_onnxruntime()
    Node("QuickGelu", X).matches_onnxruntime()


def test_normalizations():
    skip, (scale, shift, bias) = X[::-1] ** 2, random(3, WIDTH)
    outputs = ["y", "", "", "sum"]
    Node("SkipLayerNormalization", X, skip, scale).matches_onnxruntime()
    Node(
        "SkipLayerNormalization", X, skip, scale, shift, bias, outputs=outputs
    ).matches_onnxruntime()
    simplified = Node(
        "SkipSimplifiedLayerNormalization", X, skip, scale, bias, outputs=outputs, epsilon=0.1
    )
    simplified.matches_onnxruntime()
    single_node.Node("SimplifiedLayerNormalization", X, scale, epsilon=0.1).matches_onnxruntime()


def test_image_scaler():
    picture = random(2, 3, 5, 7)
    scaler = single_node.Node("ImageScaler", picture, scale=0.5, bias=[1.0, -2.0, 3.0], opset=9)
    scaler.matches_onnxruntime()


def test_embeddings():
    words, segments = integers(0, 9, BATCH, TIMES, dtype=np.int32), np.int32([[0, 0, 1, 1, 1]] * 2)
    tables = random(9, WIDTH), random(7, WIDTH), random(2, WIDTH)
    mask = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    inputs = words, segments, *tables, *random(2, WIDTH), mask
    Node("EmbedLayerNormalization", *inputs, outputs=3).matches_onnxruntime()

    shapes = (9, WIDTH), (7, WIDTH), (2, WIDTH), (WIDTH,), (WIDTH,)
    tables = [integers(0, 256, *shape, dtype=np.uint8) for shape in shapes]
    parameters = *np.float32([0.1, 0.2, 0.3, 0.01, 0.02]), *np.uint8([120, 130, 90, 3, 128])
    inputs = words, segments, *tables, mask, *parameters
    Node("QEmbedLayerNormalization", *inputs, outputs=2).matches_onnxruntime()


@pytest.mark.parametrize(
    "flags", [{"transA": 1}, {"transB": 1}, {"transBatchA": 1, "transBatchB": 1, "transB": 1}]
)
def test_fused_matmul(flags):
    Node(
        "FusedMatMul", random(3, 3, 3), random(3, 3, 3) ** 2, alpha=0.5, **flags
    ).matches_onnxruntime()


MASKS = {
    "none": None,
    "lengths": np.int32([3, 5]),
    "ends and starts": np.int32([4, 5, 0, 2]),
    "keys": np.int32([[1, 1, 0, 1, 0], [1] * 5]),
    "pairs": integers(0, 2, BATCH, TIMES, TIMES, dtype=np.int32) | np.eye(TIMES, dtype=np.int32),
}
PROJECTION = random(WIDTH, 3 * WIDTH) / 8, random(3 * WIDTH)


@pytest.mark.parametrize("mask", MASKS)
def test_attention_masks(mask):
    Node("Attention", X, *PROJECTION, MASKS[mask], num_heads=HEADS).matches_onnxruntime()


def test_attention_with_a_past_and_a_bias():
    past, bias = random(2, BATCH, HEADS, 3, SIZE), random(1, HEADS, TIMES, TIMES)
    causal = {"num_heads": HEADS, "unidirectional": 1, "outputs": 2}
    Node("Attention", X, *PROJECTION, None, past, **causal).matches_onnxruntime()
    sizes = {"num_heads": HEADS, "qkv_hidden_sizes": [48, 48, 96], "scale": 0.2}
    Node("Attention", X, *PROJECTION, None, None, bias, **sizes).matches_onnxruntime()


def test_multi_head_attention():
    attention = functools.partial(Node, "MultiHeadAttention", X, num_heads=HEADS)
    keys, values = random(2, BATCH, TIMES, WIDTH)
    attention(keys, values, random(3 * WIDTH), MASKS["keys"]).matches_onnxruntime()
    attention(*random(2, BATCH, HEADS, 7, SIZE)).matches_onnxruntime()
    past = random(2, BATCH, HEADS, 3, SIZE)
    attention(
        keys, values, None, None, None, *past, unidirectional=1, outputs=3
    ).matches_onnxruntime()


ANGLES = np.cos(random(20, SIZE // 2)), np.sin(random(20, SIZE // 2))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("places", [np.int64([3]), integers(0, 20, BATCH, TIMES)], ids=np.shape)
def test_rotary_embedding(interleaved, places):
    for x in (X, random(BATCH, HEADS, TIMES, SIZE)):
        Node("RotaryEmbedding", x, places, *ANGLES, interleaved=interleaved).matches_onnxruntime()


@pytest.mark.parametrize(
    "options",
    [{}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}, {"local_window_size": 2},
     {"softcap": 1.5, "scale": 0.5}],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize(("batch", "times", "past"), [(2, 5, 0), (2, 1, 6), (1, 3, 4)])
@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention(options, batch, times, past, packed):
    x = random(batch, times, 2 * WIDTH)
    heads = [x, None, None] if packed else np.split(x, [WIDTH, WIDTH * 3 // 2], axis=2)
    cache = random(2, batch, HEADS // 2, past, SIZE)
    lengths = np.full(batch, past + times - 1, np.int32), np.int32(past + times)
    angles = ANGLES if "do_rotary" in options else ()
    counts = {"num_heads": HEADS, "kv_num_heads": HEADS // 2, "outputs": 3}
    Node(
        "GroupQueryAttention", *heads, *cache, *lengths, *angles, **counts, **options
    ).matches_onnxruntime()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("kind", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize(("batch", "times", "past"), [(2, 5, 0), (2, 1, 6), (1, 3, 4)])
def test_group_query_attention_with_a_quantized_cache(bits, kind, batch, times, past):
    heads = np.split(random(batch, times, 2 * WIDTH), [WIDTH, WIDTH * 3 // 2], axis=2)
    cache = integers(0, 256, 2, batch, HEADS // 2, past, SIZE * bits // 8, dtype=np.uint8)
    lengths = np.full(batch, past + times - 1, np.int32), np.int32(past + times)
    # Some values saturate.
    scales = (1 + abs(random(2, 1 if kind == "PER_TENSOR" else WIDTH // 2))) / 2 ** (bits - 1)
    Node(
        "GroupQueryAttention",
        *heads,
        *cache.view(np.int8 if bits == 8 else np.uint8),
        *lengths,
        *[None] * 5,
        *scales,
        num_heads=HEADS,
        kv_num_heads=HEADS // 2,
        k_quant_type=kind,
        v_quant_type=kind,
        kv_cache_bit_width=bits,
        outputs=3,
    ).matches_onnxruntime()


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes_weights(quant_type):
    # The blocks run across rows, and the last byte and the last block are half empty.
    weights = integers(0, 256, 280, dtype=np.uint8), random(35)
    options = {"domain": MICROSOFT, "N": 13, "K": 43, "block_size": 16, "quant_type": quant_type}
    Node("MatMulBnb4", random(2, 3, 43), *weights, **options).matches_onnxruntime()
    # ONNX Runtime's CPU kernel departs from its specification with transB=0, so it gives only the
    # matrix here.
    identity = Node("MatMulBnb4", np.eye(43, dtype=np.float32), *weights, **options)
    (matrix,) = open_onnxruntime(identity.model().SerializeToString()).run(None, identity.feeds)
    x = random(2, 13)
    Node("MatMulBnb4", x, *weights, transB=0, **options).gives(x @ matrix.T)


def test_quantizing_to_32_bits_saturates():
    x = np.float32([3e9, -3e9, 2.5, np.inf])
    Node("QuantizeLinear", x, np.float32(1), np.int32(0)).gives([2**31 - 1, -(2**31), 2, 2**31 - 1])


def test_quantized_matmuls():
    weights = integers(0, 256, WIDTH, 6, dtype=np.uint8)
    scales, zero_points, bias = np.abs(random(6)), np.full(6, 125, np.uint8), random(6)
    Node("DynamicQuantizeMatMul", X, weights, scales, zero_points, bias).matches_onnxruntime()
    x = integers(0, 256, TIMES, WIDTH, dtype=np.uint8)
    parameters = np.float32([0.1]), scales, np.uint8([9]), zero_points, bias
    Node("MatMulIntegerToFloat", x, weights, *parameters).matches_onnxruntime()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_weights_of_a_few_bits(bits, has_zero_points):
    columns, blocks, depth = 6, 3, 40
    weights = integers(0, 256, columns, blocks, 2 * bits, dtype=np.uint8)
    zero_points = integers(0, 256, columns, -(-blocks * bits // 8), dtype=np.uint8)
    inputs = (
        random(3, depth),
        weights,
        random(columns, blocks),
        zero_points if has_zero_points else None,
    )
    Node("MatMulNBits", *inputs, K=depth, N=columns, bits=bits, block_size=16).matches_onnxruntime()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_embeddings_of_a_few_bits(bits, has_zero_points):
    table, scales = integers(0, 256, 9, 8 * bits, dtype=np.uint8), random(9, 4)
    zero_points = integers(0, 256, 9, bits // 2, dtype=np.uint8) if has_zero_points else None
    inputs = table, [[3, -1], [0, 3]], scales, zero_points
    Node("GatherBlockQuantized", *inputs, bits=bits, block_size=16).matches_onnxruntime()


def test_quantized_attention():
    x = integers(0, 256, BATCH, TIMES, WIDTH, dtype=np.uint8)
    weights = integers(0, 256, WIDTH, 3 * WIDTH, dtype=np.uint8)
    scales, zero_points = np.float32([0.01, 0.002]), np.uint8([120, 130])
    inputs = x, weights, PROJECTION[1], *scales, MASKS["keys"], *zero_points
    Node("QAttention", *inputs, num_heads=HEADS).matches_onnxruntime()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.1]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-1.0, 2.0]),
    ],
)
def test_fused_activations(name, parameters):
    inputs = random(1, 3, 5, 5), random(4, 3, 3, 3), random(4), random(1, 4, 3, 3)
    Node(
        "FusedConv", *inputs, activation=name, activation_params=parameters or None
    ).matches_onnxruntime()
    if name != "Clip":
        named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
        Node(
            "FusedGemm", random(2, 5), random(5, 3), activation=name, **named
        ).matches_onnxruntime()


def test_the_duplicates_of_standard_operators():
    picture = random(2, 3, 5, 7)
    Node("ExpandDims", X, np.int32(-2)).matches_onnxruntime()
    Node("GatherND", X, np.int32([[1, 4], [0, 2]])).matches_onnxruntime()
    Node("GridSample", picture, random(2, 4, 4, 2), mode="bilinear").matches_onnxruntime()
    Node("Pad", X, [[0, 1, 2, 0, 3, 0]], np.float32([7])).matches_onnxruntime()
    Node("Range", np.int32(2), np.int32(7)).matches_onnxruntime()
    Node("Range", *np.float32([[7], [2], [-1.5]])).matches_onnxruntime()
    Node("TransposeMatMul", X, X, transB=1, alpha=0.5).matches_onnxruntime()
    Node("Trilu", X, np.int64(2), upper=0).matches_onnxruntime()
    Node("UnfoldTensor", picture, dim=2, size=3, step=2).matches_onnxruntime()
    Node("Unique", np.float32([2, 1, 1, 3, 4, 3]), outputs=3).matches_onnxruntime()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_max_pool_with_the_channels_last(dtype):
    x = integers(-128, 256, 2, 9, 8, 5, dtype=dtype)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    Node("NhwcMaxPool", x, **window).matches_onnxruntime()


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (0, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_embeddings_in_four_bit_types(dtype, gather_axis, quantize_axis, has_zero_points):
    blocks = (3, 41) if quantize_axis == 0 else (37, 3)
    zero_points = integers(0, 16, *blocks).astype(dtype) if has_zero_points else None
    inputs = integers(0, 16, 37, 41).astype(dtype), [[35, -1], [0, 17]], random(*blocks)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    node = Node("GatherBlockQuantized", *inputs, zero_points, block_size=16, **axes)
    fed = {"x1": node.feeds["x1"]}
    (expected,) = single_node.open_onnxruntime(node.model(fed).SerializeToString()).run(None, fed)
    for device in single_node.DEVICES:
        single_node.assert_same(single_node.run_falconet(node.model(fed), fed, device)[0], expected)


def test_a_quantized_embedding_that_is_out_of_range_is_zeros():
    inputs = integers(0, 256, 3, 8, dtype=np.uint8), [2, 3, -4], random(3, 1)
    Node("GatherBlockQuantized", *inputs, block_size=16).matches_onnxruntime()


@pytest.mark.parametrize("per_column", [False, True])
def test_an_lstm_that_is_quantized_dynamically(per_column):
    """ONNX Runtime also rounds the hidden state, to 1/255 of its range."""
    size = 8
    weights = [integers(-64, 64, 2, depth, 4 * size, dtype=np.int8) for depth in (WIDTH, size)]
    shape = (2, 4 * size) if per_column else (2,)
    scales, zero_points = (1 + np.abs(random(*shape))) / 500, np.zeros(shape, np.int8)
    states = random(2, 2, TIMES, size) / 4
    inputs = X, *weights, random(2, 8 * size), None, *states, None, *[scales, zero_points] * 2
    layer = {"hidden_size": size, "direction": "bidirectional", "outputs": 3}
    Node("DynamicQuantizeLSTM", *inputs, **layer).matches_onnxruntime(tolerance=1 / 255)
