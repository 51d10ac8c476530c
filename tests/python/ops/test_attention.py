"""Masks, windows and caches of the attention operators, against ONNX Runtime and arithmetic."""

import functools

import numpy as np
import pytest

from single_node import MICROSOFT, Node, assert_same, integers, open_onnxruntime, random

HEADS, SHARED, SIZE = 4, 2, 16
ANGLES = np.cos(random(40, SIZE // 2)), np.sin(random(40, SIZE // 2))
Grouped = functools.partial(
    Node, "GroupQueryAttention", domain=MICROSOFT, num_heads=HEADS, kv_num_heads=SHARED, outputs=3
)


def projections(batch, times):
    x = random(batch, times, (HEADS + 2 * SHARED) * SIZE)
    return np.split(x, [HEADS * SIZE, (HEADS + SHARED) * SIZE], axis=2)


def lengths(*totals):
    return np.int32(totals) - 1, np.int32(max(totals))


def assert_parts_match_onnxruntime(node, rows, cached):
    """Only so many rows of each sample's output and of its cache are specified."""
    expected = open_onnxruntime(node.model().SerializeToString()).run(None, node.feeds)
    for outputs in node.results():
        for sample, (count, held) in enumerate(zip(rows, cached, strict=True)):
            assert_same(outputs[0][sample, :count], expected[0][sample, :count])
            for actual, wanted in zip(outputs[1:], expected[1:], strict=True):
                assert actual.shape == wanted.shape
                assert_same(actual[sample, :, :held], wanted[sample, :, :held])


@pytest.mark.parametrize("hidden", [False, -np.inf], ids=["bools", "terms"])
def test_a_query_that_sees_no_key_gives_zeros(hidden):
    queries, keys, values = random(3, 2, 1, 4, 8)
    is_real = np.array([[0, 0, 1, 1], [1, 1, 1, 1]], bool).reshape(2, 1, 1, 4)
    mask = is_real if hidden is False else np.where(is_real, 0, hidden).astype(np.float32)
    powers = np.exp(queries @ keys.swapaxes(2, 3) / np.sqrt(np.float32(8)))
    powers *= is_real & np.tri(4, dtype=bool)
    expected = powers / np.maximum(powers.sum(3, keepdims=True), 1e-30) @ values
    assert not expected[0, 0, :2].any()
    Node("Attention", queries, keys, values, mask, is_causal=1, opset=23).gives(expected)


@pytest.mark.parametrize("times", [1, 3])
def test_the_causal_edge_of_a_static_cache_ends_at_the_last_valid_key(times):
    inputs = random(2, HEADS, times, SIZE), *random(2, 2, SHARED, 9, SIZE), None, None, None
    Node("Attention", *inputs, np.int64([4, 7]), is_causal=1, opset=24).matches_onnxruntime()


@pytest.mark.parametrize(("left", "right"), [(0, 0), (2, 1), (-1, 1), (1, -1), (2**63 - 1,) * 2])
def test_windows_are_masks(left, right):
    inputs = random(1, 2, 7, 8), *random(2, 1, 2, 4, 8)
    ahead = np.arange(4) - np.arange(7)[:, None]
    mask = ((left < 0) | (ahead >= -left)) & ((right < 0) | (ahead <= right))
    masked = Node("Attention", *inputs, mask, opset=23)
    expected = open_onnxruntime(masked.model().SerializeToString()).run(None, masked.feeds)
    windows = {"left_window_size": left, "right_window_size": right}
    Node("Attention", *inputs, opset=25, **windows).gives(*expected)


@pytest.mark.parametrize(("times", "totals"), [(5, (5, 5)), (5, (3, 5)), (1, (4, 7)), (3, (7,))])
@pytest.mark.parametrize("causal", [0, 1])
def test_samples_of_different_lengths(causal, times, totals):
    batch = len(totals)
    cache = random(2, batch, SHARED, max(totals) - times, SIZE)
    node = Grouped(*projections(batch, times), *cache, *lengths(*totals), causal=causal)
    assert_parts_match_onnxruntime(node, [min(times, total) for total in totals], totals)


@pytest.mark.parametrize(("batch", "times", "past"), [(2, 4, 0), (1, 1, 0), (2, 1, 3), (1, 3, 2)])
def test_position_ids(batch, times, past):
    """In a first prompt only the first counts."""
    places = np.random.default_rng(0).integers(0, 20, (batch, times))
    cache = random(2, batch, SHARED, past, SIZE)
    inputs = *projections(batch, times), *cache, *lengths(*[past + times] * batch), *ANGLES, places
    Grouped(*inputs, do_rotary=1).matches_onnxruntime()


@pytest.mark.parametrize(("times", "total"), [(3, 3), (9, 9), (1, 6), (1, 7), (1, 14), (4, 12)])
@pytest.mark.parametrize("capacity", [4, 6])
def test_a_sliding_cache(capacity, times, total):
    window, batch = 4, capacity - 3
    held = total - batch * -(-max(total - capacity, 0) // batch)
    inputs = *projections(1, times), *random(2, 1, SHARED, capacity, SIZE), *lengths(total)
    bias = random(1, HEADS, times, total)
    options = {"sliding_window_cache": 1, "local_window_size": window, "do_rotary": 1}
    assert_parts_match_onnxruntime(
        Grouped(*inputs, *ANGLES, None, bias, **options), [times], [held]
    )


def test_chunks_that_are_padded_at_their_end():
    totals, fresh = (7, 2, 5), np.int32([4, 2, 0])
    cache = random(2, 3, SHARED, 12, SIZE)
    inputs = *projections(3, 4), *cache, lengths(*totals)[0], np.int32(12), *ANGLES, *[None] * 7
    assert_parts_match_onnxruntime(Grouped(*inputs, fresh, do_rotary=1), fresh, totals)


@pytest.mark.parametrize(("times", "past"), [(5, 0), (1, 6)])
def test_head_sinks_and_the_smoothed_softmax(times, past):
    cache = random(2, 2, SHARED, past, SIZE)
    inputs = *projections(2, times), *cache, *lengths(past + times, past + times)
    Grouped(*inputs, *[None] * 4, random(HEADS), local_window_size=3).matches_onnxruntime()
    Grouped(*inputs, smooth_softmax=1).matches_onnxruntime()


def test_queries_and_keys_are_normalized_before_they_are_rotated():
    def normalized(x, scale, epsilon):
        heads = x.reshape(1, 5, -1, SIZE)
        deviation = np.sqrt((heads**2).mean(-1, keepdims=True) + np.float32(epsilon))
        return (heads / deviation * scale).reshape(x.shape)

    queries, keys, values = projections(1, 5)
    scales = random(2, SIZE)
    rest = values, *random(2, 1, SHARED, 0, SIZE), *lengths(5), *ANGLES
    plain = Grouped(
        normalized(queries, scales[0], 0.5), normalized(keys, scales[1], 0.1), *rest, do_rotary=1
    )
    expected = open_onnxruntime(plain.model().SerializeToString()).run(None, plain.feeds)
    epsilons = {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.1}
    Grouped(queries, keys, *rest, *[None] * 5, *scales, do_rotary=1, **epsilons).gives(*expected)


@pytest.mark.parametrize(("times", "total"), [(37, 37), (1, 35)])
def test_block_sparse_attention_is_attention_under_its_mask(times, total):
    layouts = np.array([[[1, 0, 0], [0, 1, 0], [1, 0, 1]], [[1, 0, 0], [1, 1, 0], [0, 1, 1]]])
    rows, columns = (
        np.int32([[0, 1, 2, 4], [0, 1, 3, 5]]),
        np.int32([[0, 1, 0, 2, -1], [0, 0, 1, 1, 2]]),
    )
    visible = np.kron(np.tile(layouts, (2, 1, 1)), np.ones((16, 16)))[
        :, total - times : total, :total
    ]
    bias = np.where(visible[None], 0, -np.inf).astype(np.float32)
    inputs = *projections(1, times), *random(2, 1, SHARED, total, SIZE)
    dense = Grouped(*inputs, *lengths(total), *ANGLES, None, bias, do_rotary=1)
    expected = open_onnxruntime(dense.model().SerializeToString()).run(None, dense.feeds)
    sparse = *inputs, rows, columns, np.int32(total), np.int32([total]), *ANGLES
    Node("SparseAttention", *sparse, **Grouped.keywords, sparse_block_size=16, do_rotary=1).gives(
        *expected
    )


@pytest.mark.parametrize("options", [{}, {"mrope_layout": 1, "interleaved": 1}, {"scale": 0.5}])
def test_multimodal_rotary_embedding(options):
    inputs = random(2, 5, HEADS * SIZE), integers(0, 40, 3, 2, 5), *ANGLES
    sizes = {"num_heads": HEADS, "mrope_section": [4, 3, 1]}
    Node("MRotaryEmbedding", *inputs, domain=MICROSOFT, **sizes, **options).matches_onnxruntime()


def test_rotating_a_part_of_each_head():
    cosines, sines = (angles[:, :4].copy() for angles in ANGLES)
    inputs = random(2, 3, HEADS * SIZE), np.int64([5]), cosines, sines
    options = {"domain": MICROSOFT, "num_heads": HEADS, "rotary_embedding_dim": 8}
    Node("RotaryEmbedding", *inputs, **options).matches_onnxruntime()


@pytest.mark.parametrize(("queries", "keys", "states"), [(4, 2, 2), (2, 2, 4), (2, 4, 4)])
def test_onnx_runtimes_linear_attention(queries, keys, states):
    inputs = random(2, 5, queries * 8), random(2, 5, keys * 8) / 3, random(2, 5, states * 6)
    gates = random(2, states, 8, 6), -np.abs(random(2, 5, states)), np.abs(random(2, 5, 1))
    counts = {"q_num_heads": queries, "kv_num_heads": states, "outputs": 2}
    Node("LinearAttention", *inputs, *gates, domain=MICROSOFT, **counts).matches_onnxruntime()


@pytest.mark.parametrize("dilation", [1, 2])
def test_onnx_runtimes_causal_convolution(dilation):
    convolution = functools.partial(
        Node, "CausalConvWithState", domain=MICROSOFT, dilation=dilation, outputs=2
    )
    weights = random(6, 1, 3), random(6)
    past = random(2, 6, 2 * dilation)
    convolution(random(2, 6, 5), *weights, past, activation="silu").matches_onnxruntime()
    past = random(2, 2 * dilation, 2, 3)
    convolution(random(2, 5, 2, 3), *weights, past, channels_last=1).matches_onnxruntime()


def test_the_gates_around_linear_attention():
    x, other = random(2, 2, 5, 12)
    Node(
        "LinearAttentionGate", x, *random(2, 12), other, domain=MICROSOFT, outputs=2
    ).matches_onnxruntime()
    Node("GatedAdd", x, other, random(2, 5, 1), domain=MICROSOFT).matches_onnxruntime()
    for options in ({}, {"activation": "sigmoid", "epsilon": 0.1}):
        Node("GatedRMSNorm", x, random(4), other, domain=MICROSOFT, **options).matches_onnxruntime()
