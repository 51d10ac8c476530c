"""Small models for the tests of the Python package and the command."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT


def value(name, shape, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def node(op_type, inputs, output, name=None, **attributes):
    return helper.make_node(op_type, inputs, [output], name=name or f"{output}_node", **attributes)


def model(nodes, inputs, outputs, weights=None):
    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "sample", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def save(sample, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(sample, path, format="protobuf")
    return path


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def unary(op_type="Neg", shape=None, element=FLOAT):
    """y = op(x)."""
    return model(
        [node(op_type, ["x"], "y")], [value("x", shape, element)], [value("y", shape, element)]
    )


def convolutional(side=20):
    """A classifier of ten classes, with a dense, a depthwise and a pointwise convolution."""
    weights = {
        "w1": random(16, 3, 3, 3),
        "w2": random(16, 1, 3, 3),
        "w3": random(24, 16, 1, 1) / 16,
        "w4": random(24, 10) / 8,
    }
    nodes = [
        node("Conv", ["x", "w1"], "a", "stem", pads=[1] * 4),
        node("Relu", ["a"], "b", "stem_relu"),
        node("Conv", ["b", "w2"], "c", "depthwise", group=16, pads=[1] * 4),
        node("MaxPool", ["c"], "d", "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["d", "w3"], "e", "pointwise"),
        node("GlobalAveragePool", ["e"], "f", "average"),
        node("Flatten", ["f"], "g", "flatten"),
        node("MatMul", ["g", "w4"], "y", "classifier"),
    ]
    return model(nodes, [value("x", [1, 3, side, side])], [value("y", [1, 10])], weights)


def loop(trips=None):
    """Adds one to x in the node "tick" of the Loop "spin", `trips` times.

    Without `trips`, the count is an input. See ENDLESS.
    """
    truth = TensorProto.BOOL
    body = helper.make_graph(
        [node("Identity", ["go"], "go_on"), node("Add", ["sum", "one"], "next", "tick")],
        "body",
        [value("index", [], TensorProto.INT64), value("go", [], truth), value("sum", [4])],
        [value("go_on", [], truth), value("next", [4])],
    )
    inputs = [value("x", [4])]
    weights = {"one": np.float32(1), "true": np.array(True)}
    if trips is None:
        inputs.append(value("trips", [], TensorProto.INT64))
    else:
        weights["trips"] = np.array(trips, np.int64)
    spin = node("Loop", ["trips", "true", "x"], "y", "spin", body=body)
    return model([spin], inputs, [value("y", [4])], weights)


ENDLESS = 2**62
LOOP_NODES = ("spin", "tick")


def huge_convolution():
    """One node, "huge", of over a million million multiply-adds for a side of 1,024."""
    shape = [1, 16, "side", "side"]
    huge = node("Conv", ["x", "w"], "y", "huge", pads=[36] * 4)
    return model([huge], [value("x", shape)], [value("y", shape)], {"w": random(16, 16, 73, 73)})


def two_outputs():
    """The negative and the absolute value of x, whose one axis is "n" and is marked as a batch."""
    x = helper.make_tensor_value_info("x", FLOAT, ["n"], shape_denotation=["DATA_BATCH"])
    nodes = [node("Neg", ["x"], "negative"), node("Abs", ["x"], "size")]
    return model(nodes, [x], [value("negative", ["n"]), value("size", ["n"])])


def with_external_data(folder):
    """y = x @ w, with w in the file "weights" in `folder`. Gives the model, and w."""
    w = random(32, 32)
    x, y = value("x", [1, 32]), value("y", [1, 32])
    sample = model([node("MatMul", ["x", "w"], "y")], [x], [y], {"w": w})
    folder.mkdir(exist_ok=True)
    onnx.save(sample, folder / "model.onnx", save_as_external_data=True, location="weights")
    return sample, w
