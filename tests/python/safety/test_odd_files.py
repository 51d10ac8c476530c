"""Files that no exporter writes give the right result or a clear error, and promptly."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import falconet
from editing import operators, parse
from single_node import MICROSOFT, Node, make_model, random, run_falconet


@pytest.mark.parametrize(
    ("table", "index", "scales", "zero_points", "cause"),
    [
        ((2, 4096, 8), 1, (2, 1, 1), None, "[1,1] do not cover 4096 rows of 1 blocks"),
        ((2, 8), [0, 1], (2, 1, 0), None, "must have 2 axes, but the shape is [2,1,0]"),
        ((2, 8), 1, (2, 1), (2,), "must have 2 axes, but the shape is [2]"),
    ],
)
def test_each_block_of_a_quantized_table_needs_its_parameters(
    table, index, scales, zero_points, cause
):
    parameters = random(*scales), zero_points and np.zeros(zero_points, np.uint8)
    inputs = np.ones(table, np.uint8), index, *parameters
    node = Node("GatherBlockQuantized", *inputs, quantize_axis=-1, block_size=16, domain=MICROSOFT)
    with pytest.raises(falconet.Error) as caught:
        run_falconet(node.model({}), {}, "cpu")
    assert cause in str(caught.value)


def test_an_empty_constant_that_has_no_data_field_can_be_reduced():
    empty = helper.make_tensor("x", TensorProto.FLOAT, [0, 2], [])
    model = make_model(
        [helper.make_node("ReduceSum", ["x", "axes"], ["y"])], {}, ["y"], {"axes": np.int64([0])}
    )
    model.graph.initializer.append(empty)
    assert run_falconet(model, {}, "cpu")[0].tolist() == [[0, 0]]


def run_quantized(nodes, feeds, **constants):
    """The last node's result in whole steps of one."""
    quantize = helper.make_node("QuantizeLinear", [nodes[-1].output[0], "one"], ["y"])
    model = make_model([*nodes, quantize], feeds, ["y"], {"one": np.float32(1), **constants})
    return run_falconet(model, feeds, "cpu")[0].tolist()


def test_a_long_chain_of_would_be_zero_points_does_not_exhaust_the_stack():
    nodes = [helper.make_node("Cast", ["bytes"], ["real"], to=TensorProto.FLOAT)]
    nodes += [helper.make_node("Sub", ["real", f"x{n}"], [f"x{n + 1}"]) for n in range(20_001)]
    feeds = {"bytes": np.uint8([9, 7]), "x0": np.float32([1, 2])}
    assert run_quantized(nodes, feeds) == [8, 5]


def test_nested_concatenations_do_not_multiply_the_time_to_plan():
    nodes = []
    for n in range(12):
        nodes.append(helper.make_node("Concat", [f"x{n}"] * 16, [f"wide{n}"], axis=0))
        nodes.append(helper.make_node("Slice", [f"wide{n}", "start", "end"], [f"x{n + 1}"]))
    bounds = {"start": np.int64([3]), "end": np.int64([6])}
    assert run_quantized(nodes, {"x0": np.float32([3, 4, 5])}, **bounds) == [3, 4, 5]


def test_a_long_chain_of_large_layers_does_not_exhaust_the_stack():
    count, feeds = 8000, {"x0": random(1, 16, 80, 80)}
    nodes = [
        helper.make_node("MaxPool", [f"x{n}"], [f"x{n + 1}"], kernel_shape=[1, 1])
        for n in range(count)
    ]
    model = make_model(nodes, feeds, [f"x{count}"])
    result = falconet.Session(model.SerializeToString(), threads=1).run(feeds)
    np.testing.assert_array_equal(result[f"x{count}"], feeds["x0"])


def test_the_tools_skip_a_field_of_the_wrong_wire_type(tmp_path):
    text = """g (float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y) {
      a = Conv (x, w)  y = BatchNormalization <epsilon = 0.5> (a, c, c, c, c) }"""
    model = parse(text, w=random(2, 2, 1, 1), c=np.float32([1, 2]))
    float_field_as_varint = bytes([2 << 3, 1])
    model.graph.node[1].attribute[0].MergeFromString(float_field_as_varint)
    onnx.save(model, tmp_path / "in.onnx")
    falconet.tools.convert(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert operators(onnx.load(tmp_path / "out.onnx")) == {"Conv": 1}


@pytest.mark.parametrize("operator", ["Gather", "GatherElements"])
def test_a_bad_index_among_constants_is_reported_at_its_node(operator):
    nodes = [
        helper.make_node(operator, ["table", "indices"], ["found"], "lookup"),
        helper.make_node("Add", ["x", "found"], ["y"], "sum"),
    ]
    feeds = {"x": random(2)}
    model = make_model(nodes, feeds, ["y"], {"table": random(3), "indices": np.int64([0, 7])})
    with pytest.raises(falconet.Error, match=f'node "lookup" .{operator}.: .*index 7'):
        falconet.Session(model.SerializeToString()).run(feeds)
