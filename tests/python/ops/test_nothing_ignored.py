"""What Falconet does not know is refused, and all that the specification allows is known."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import falconet
from editing import parse
from onnx_cases import is_one_node_on_tensors, node_cases
from single_node import MICROSOFT, Node, make_model, random, run_falconet

X = random(2, 3)
SINGLE_NODES = [case for case in node_cases() if is_one_node_on_tensors(case)]
ONE_OF_EACH = {case.model.graph.node[0].op_type: case for case in SINGLE_NODES}


def refusal(model, feeds):
    with pytest.raises(falconet.Error) as caught:
        run_falconet(model, feeds, "cpu")
    assert caught.value.code == "unsupported"
    return str(caught.value)


def copy_of(case):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    names = [each.name for each in model.graph.input]
    return model, dict(zip(names, case.data_sets[0][0], strict=True))


def test_the_newest_opset_is_the_onnx_packages():
    newest = onnx.defs.onnx_opset_version()
    Node("Neg", X, opset=newest).gives(-X)
    message = refusal(Node("Neg", X, opset=newest + 1).model(), {"x0": X})
    assert f"opset {newest + 1} of ONNX, but the newest that Falconet knows is {newest}" in message


def test_a_newer_opset_of_onnx_runtimes_domain_is_refused():
    model = Node("Gelu", X, domain=MICROSOFT).model()
    model.opset_import[1].version = 2
    assert "opset 2 of com.microsoft" in refusal(model, {"x0": X})


def test_a_function_with_a_newer_opset_is_refused():
    model = make_model([helper.make_node("F", ["x"], ["y"], domain="local")], {"x": X}, ["y"])
    body = [helper.make_node("Neg", ["a"], ["b"])]
    opsets = [helper.make_opsetid("", 99)]
    model.functions.append(helper.make_function("local", "F", ["a"], ["b"], body, opsets))
    assert "opset 99" in refusal(model, {"x": X})


def test_an_operator_without_an_opset_is_refused():
    model = Node("Softmax", X).model()
    del model.opset_import[0]
    with pytest.raises(falconet.Error, match="names no opset of ONNX"):
        falconet.Model(model.SerializeToString())


def test_a_misspelt_attribute_is_named_with_its_node():
    message = refusal(Node("LeakyRelu", X, alfa=0.5).model(), {"x0": X})
    assert 'node "subject" (LeakyRelu): the attribute "alfa" is unknown' in message


def test_a_flag_is_zero_or_one():
    with pytest.raises(falconet.Error, match="keepdims is 2, but must be 0 or 1"):
        run_falconet(Node("ReduceSum", X, keepdims=2).model(), {"x0": X}, "cpu")


def test_an_attribute_given_twice_is_refused():
    model = Node("LeakyRelu", X, alpha=0.5).model()
    model.graph.node[0].attribute.append(helper.make_attribute("alpha", 0.25))
    assert '"alpha"' in refusal(model, {"x0": X})


@pytest.mark.parametrize("op_type", sorted(ONE_OF_EACH))
def test_each_operator_refuses_an_unknown_attribute_input_or_output(op_type):
    model, feeds = copy_of(ONE_OF_EACH[op_type])
    model.graph.node[0].attribute.append(helper.make_attribute("novel", 1))
    assert '"novel"' in refusal(model, feeds)

    schema = onnx.defs.get_schema(op_type)
    if schema.max_input < 100:
        model, feeds = copy_of(ONE_OF_EACH[op_type])
        inputs = model.graph.node[0].input
        inputs.extend([""] * (schema.max_input - len(inputs)) + [inputs[0]])
        with pytest.raises(falconet.Error):
            run_falconet(model, feeds, "cpu")
    if schema.max_output < 100:
        model, feeds = copy_of(ONE_OF_EACH[op_type])
        outputs = model.graph.node[0].output
        outputs.extend([""] * (9 - len(outputs)) + ["novel"])
        assert "output 9 is unknown" in refusal(model, feeds)


CONTROL_FLOW = {
    "If": """y = If <novel = 1, then_branch = a () => (float[] p) { p = Neg (x) },
                     else_branch = b () => (float[] q) { q = Abs (x) }> (flag)""",
    "Loop": """y = Loop <novel = 1, body = a (int64 i, bool c, float[] p) => (bool d, float[] q)
                        { d = Identity (c)  q = Neg (p) }> (count, flag, x)""",
    "Scan": """y = Scan <novel = 1, num_scan_inputs = 1,
                        body = a (float[] p) => (float[] q) { q = Neg (p) }> (x)""",
}


@pytest.mark.parametrize("op_type", CONTROL_FLOW)
def test_control_flow_refuses_an_unknown_attribute(op_type):
    text = f"g (float[2, 3] x, bool flag) => (float[2, 3] y) {{ {CONTROL_FLOW[op_type]} }}"
    message = refusal(parse(text, count=2), {"x": X, "flag": np.array(True)})
    assert f'({op_type}): the attribute "novel"' in message


@pytest.mark.parametrize("case", SINGLE_NODES, ids=lambda case: case.name)
def test_spelling_out_the_defaults_changes_nothing(case):
    model, feeds = copy_of(case)
    node = model.graph.node[0]
    given = {attribute.name for attribute in node.attribute}
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version)
    expected = run_falconet(model, feeds, "reference")
    node.attribute.extend(
        attribute.default_value
        for name, attribute in schema.attributes.items()
        if name not in given and attribute.default_value.type
    )
    for actual, wanted in zip(run_falconet(model, feeds, "reference"), expected, strict=True):
        if node.op_type != "Bernoulli":
            np.testing.assert_equal(actual, wanted)


def test_hints_and_tools_notes_do_no_harm():
    Node("Neg", X, __origin="a converter").gives(-X)
    Node("Relu", X, consumed_inputs=[0], opset=5).gives(np.maximum(X, 0))
    Node("Add", X, X[0], broadcast=1, opset=6).gives(X + X[0])
    Node("Dropout", X, ratio=0.5, is_test=1, opset=6).gives(X)
    Node("Cast", X, to=TensorProto.DOUBLE, saturate=0).gives(X.astype(float))


@pytest.mark.parametrize(
    "node",
    [
        Node("Conv", random(1, 1, 5), random(1, 1, 3), kernel_shape=[2]),
        Node("RNN", random(2, 1, 3), random(1, 4, 3), random(1, 4, 4), hidden_size=5),
        Node("Split", X, num_outputs=3, outputs=2),
    ],
)
def test_an_attribute_that_contradicts_the_shapes_is_an_error(node):
    with pytest.raises(falconet.Error, match=r"(kernel_shape|hidden_size|num_outputs) is"):
        run_falconet(node.model(), node.feeds, "cpu")
