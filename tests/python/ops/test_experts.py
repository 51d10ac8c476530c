"""Mixtures of experts, against ONNX Runtime and, where it lacks a form, against arithmetic."""

import functools

import numpy as np
import pytest

import falconet
from single_node import MICROSOFT, Node, integers, open_onnxruntime, random, run_falconet

EXPERTS, WIDTH, HIDDEN = 6, 32, 64
Experts = functools.partial(Node, domain=MICROSOFT, k=2, normalize_routing_weights=1)
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


def tokens(*shape):
    return random(*shape, WIDTH), random(np.prod(shape), EXPERTS)


def float_layer(outputs, inputs):
    return random(EXPERTS, outputs, inputs) / 4, random(EXPERTS, outputs)


def quantized_layer(outputs, inputs, bits=4, block=None):
    """The bytes, the scales and the bias; and apart from them, zero points."""
    blocks = (outputs, inputs // block) if block else (outputs,)
    fields = integers(0, 256, EXPERTS, outputs, inputs * bits // 8, dtype=np.uint8)
    packed = (*blocks[:-1], -(-blocks[-1] * bits // 8))
    zero_points = integers(0, 256, EXPERTS, *packed, dtype=np.uint8)
    return (fields, random(EXPERTS, *blocks) / 2**bits, random(EXPERTS, outputs)), zero_points


@pytest.mark.parametrize("shape", [(1,), (2, 20)])
@pytest.mark.parametrize("normalized", [0, 1])
@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity", "swiglu"])
def test_float_experts(activation, normalized, shape):
    options = CLAMPED if activation == "swiglu" else {"activation_type": activation}
    first = float_layer(HIDDEN * (2 if activation == "swiglu" else 1), WIDTH)
    inputs = *tokens(*shape), *first, *float_layer(WIDTH, HIDDEN)
    Experts("MoE", *inputs, **options, normalize_routing_weights=normalized).matches_onnxruntime()


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("bits", "block"), [(4, None), (4, 16), (8, None), (2, 16)])
def test_quantized_experts(bits, block, has_zero_points, count):
    first, first_zeros = quantized_layer(2 * HIDDEN, WIDTH, bits, block)
    second, second_zeros = quantized_layer(WIDTH, HIDDEN, bits, block)
    zero_points = (None, None, None, first_zeros, second_zeros) if has_zero_points else ()
    options = CLAMPED | {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    Experts("QMoE", *tokens(count), *first, *second, *zero_points, **options).matches_onnxruntime()


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize(("bits", "block"), [(4, None), (4, 16), (8, 32)])
def test_experts_in_int8_stay_near_the_float_result(bits, block, count):
    first = quantized_layer(2 * HIDDEN, WIDTH, bits, block)[0]
    inputs = *tokens(count), *first, *quantized_layer(WIDTH, HIDDEN, bits, block)[0]
    options = SWIGLU | {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    exact = Experts("QMoE", *inputs, **options)
    (expected,) = open_onnxruntime(exact.model().SerializeToString()).run(None, exact.feeds)
    Experts("QMoE", *inputs, **options, accuracy_level=4).gives(expected, tolerance=2e-2)


@pytest.mark.parametrize("normalized", [0, 1])
def test_weights_of_the_results_that_are_not_the_routers_scores(normalized):
    layers = *quantized_layer(2 * HIDDEN, WIDTH)[0], *quantized_layer(WIDTH, HIDDEN)[0]
    inputs = *tokens(5), *layers, *[None] * 6, np.abs(random(EXPERTS, 5).T.copy())
    Experts("QMoE", *inputs, **SWIGLU, normalize_routing_weights=normalized).matches_onnxruntime()


@pytest.mark.parametrize("form", ["halves", "third layer"])
def test_gates_that_are_not_interleaved(form):
    x, logits = tokens(7)
    weights, bias = float_layer(2 * HIDDEN, WIDTH)
    down = float_layer(WIDTH, HIDDEN)[0]
    chosen = np.argsort(-logits, axis=1)[:, :2]
    shares = np.take_along_axis(np.exp(logits), chosen, 1)
    gate, up = np.split(np.einsum("tk,tsnk->tsn", x, weights[chosen]) + bias[chosen], 2, axis=2)
    hidden = gate / (1 + np.exp(-gate)) * up * (shares / shares.sum(1, keepdims=True))[..., None]
    expected = np.einsum("tsn,tshn->th", hidden, down[chosen])
    if form == "halves":
        inputs, options = (weights, bias, down), SWIGLU | {"swiglu_fusion": 2}
    else:
        first, third = zip(np.split(weights, 2, 1), np.split(bias, 2, 1), strict=True)
        inputs, options = (*first, down, None, *third), {"activation_type": "silu"}
    Experts("MoE", x, logits, *inputs, **options).gives(expected)


def test_quantized_experts_stay_quantized_and_need_no_fallback():
    layers = *quantized_layer(16 * HIDDEN, WIDTH)[0], *quantized_layer(WIDTH, 8 * HIDDEN)[0]
    node = Experts("QMoE", *tokens(3), *layers, **SWIGLU)
    fed = dict(list(node.feeds.items())[:2])
    session = falconet.Session(node.model(fed).SerializeToString(), fallback=False)
    session.run(fed)
    assert session.report().weight_bytes < 2 * (layers[0].size + layers[3].size)


def test_a_layer_with_another_number_of_experts_is_refused():
    x, logits = tokens(3)
    node = Experts(
        "MoE", x, logits[:, :4], *float_layer(HIDDEN, WIDTH), *float_layer(WIDTH, HIDDEN)
    )
    with pytest.raises(falconet.Error, match="the router has 4 experts, and FC1 has 6"):
        run_falconet(node.model(), node.feeds, "cpu")


def test_a_group_that_does_not_exist_is_an_error():
    node = Node("GroupedMatMul", random(2, 7), random(5, 7, 3), np.int64([[0], [5]]))
    with pytest.raises(falconet.Error, match="the index 5 is outside an axis of size 5"):
        run_falconet(node.model(), node.feeds, "cpu")
