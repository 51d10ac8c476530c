"""Attention's memory is linear in the length, however a model writes it."""

import numpy as np
import pytest
from onnx import helper

import falconet
from single_node import MICROSOFT, assert_same, make_model, random

SIZE = 16
HEADS = ["queries", "keys", "values"]


def standard(_tokens):
    counts = {"q_num_heads": 1, "kv_num_heads": 1}
    return [helper.make_node("Attention", HEADS, ["y"], is_causal=1, **counts)], {}


def multi_head(_tokens):
    settings = {"domain": MICROSOFT, "num_heads": 1, "unidirectional": 1}
    return [helper.make_node("MultiHeadAttention", HEADS, ["y"], **settings)], {}


def grouped(tokens):
    settings = {"domain": MICROSOFT, "num_heads": 1, "kv_num_heads": 1}
    inputs, outputs = [*HEADS, "", "", "last", "total"], ["y", "all_keys", "all_values"]
    lengths = {"last": np.int32([tokens - 1]), "total": np.int32(tokens)}
    return [helper.make_node("GroupQueryAttention", inputs, outputs, **settings)], lengths


def spelled_out(_tokens):
    return [
        helper.make_node("Transpose", ["keys"], ["columns"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["queries", "columns"], ["products"]),
        helper.make_node("Mul", ["products", "scale"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "values"], ["y"]),
    ], {"scale": np.float32(SIZE**-0.5)}


@pytest.mark.parametrize("form", [standard, multi_head, grouped, spelled_out])
def test_sixteen_times_the_tokens_take_at_most_sixteen_times_the_memory(form):
    used = []
    for tokens in 1024, 16384:
        nodes, constants = form(tokens)
        feeds = dict(zip(HEADS, random(3, 1, tokens, SIZE), strict=True))
        model = make_model(nodes, feeds, ["y"], constants, opset=23)
        session = falconet.Session(model.SerializeToString(), threads=1)
        last = session.run(feeds)["y"][0, -1]
        weights = np.exp(feeds["keys"][0] @ feeds["queries"][0, -1] / SIZE**0.5)
        assert_same(last, weights @ feeds["values"][0] / weights.sum())
        report = session.report()
        used.append(report.working_bytes + report.weight_bytes + report.plan_bytes)
    assert used[1] <= 16 * used[0]
