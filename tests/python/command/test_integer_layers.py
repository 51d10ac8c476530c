"""Quantized layers in each of ONNX's forms: the steps that they become, and their results."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper

import falconet
from single_node import MICROSOFT, Node, integers, make_model, open_onnxruntime, random

ISAS = falconet.Device.available_isas()
IMAGE = random(1, 24, 9, 10)
SCALE = np.float32(0.0173)
BOTH_TYPES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def middle(dtype, offset=0):
    """A zero point that lies this far from the middle of the type's range."""
    return dtype((np.iinfo(dtype).max + np.iinfo(dtype).min + 1) // 2 + offset)


def any_of(dtype, *shape):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


class Graph:
    """Builds a QDQ model, whose input is named x."""

    def __init__(self, dtype=np.uint8):
        self._dtype = dtype
        self._nodes = []
        self._constants = {}

    def _name_of(self, value):
        if isinstance(value, str):
            return value
        self._constants[name := f"constant{len(self._constants)}"] = np.asarray(value)
        return name

    def add(self, op_type, *inputs, **attributes):
        output = f"value{len(self._nodes)}"
        names = [self._name_of(value) for value in inputs]
        self._nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def rounded(self, x, scale, offset=0):
        parameters = np.float32(scale), middle(self._dtype, offset)
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def weights(self, *shape, axis=0, dtype=np.int8, offset=0):
        scales = (1 + random(shape[axis]) ** 2) / np.float32(200 * np.prod(shape[1:]) ** 0.5)
        zero_points = np.full(shape[axis], middle(dtype, offset))
        return self.add("DequantizeLinear", any_of(dtype, *shape), scales, zero_points, axis=axis)

    def model(self, x, output):
        return make_model(self._nodes, {"x": x}, [output], self._constants).SerializeToString()


@pytest.fixture
def primitives_of(command, tmp_path):
    """The kinds of step that a model becomes, copies aside."""

    def primitives_of(model, feeds):
        (tmp_path / "model.onnx").write_bytes(model)
        ((name, x),) = feeds.items()
        np.save(tmp_path / "x.npy", x)
        command("bench", "model.onnx", "--input", f"{name}=x.npy", "--loops", 1, "--json", "r.json")
        (entry,) = json.loads((tmp_path / "r.json").read_bytes())["models"]
        return {layer["primitive"] for layer in entry["layers"]} - {"Raster"}

    return primitives_of


def run_everywhere(model, feeds):
    """The first output, which no instruction set may change."""
    results = []
    for isa in ISAS:
        session = falconet.Session(model, device=falconet.Device(max_isa=isa))
        results.append(next(iter(session.run(feeds).values())))
        assert not session.report().fallbacks
    for result in results:
        np.testing.assert_array_equal(result, results[0])
    return results[0]


def assert_within_a_step(model, feeds, step):
    """Against ONNX Runtime without its optimizer, which follows the specification in floats."""
    actual = run_everywhere(model, feeds)
    expected = open_onnxruntime(model).run(None, feeds)[0]
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > 8
    steps = np.abs(actual.astype(float) - expected) / step
    assert steps.max() < 1.001
    assert np.mean(steps > 0.5) < 0.01


def resized(mode, scales=(1, 1, 2, 3)):
    return lambda g, x: g.add("Resize", x, "", np.float32(scales), mode=mode)


def silu(g, x):
    return g.add("Mul", x, g.rounded(g.add("Sigmoid", x), 1 / 256, -128))


def residual_block(g, x):
    y = g.rounded(g.add("Conv", x, g.weights(24, 24, 1, 1)), 1 / 32, 5)
    return g.add("Relu", g.add("Add", y, x))


def channel_gate(g, x):
    return g.add("Mul", x, g.rounded(g.add("GlobalAveragePool", x), 1 / 256))


def flat_gemm(g, x):
    rows = g.add("Reshape", x, [-1, 45])
    return g.add("Gemm", rows, g.weights(30, 45), random(30), transB=1, alpha=0.5)


def convolved_line(g, x):
    return g.add("Conv", g.add("Reshape", x, [1, 24, -1]), g.weights(8, 24, 5), dilations=[2])


POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
LAYERS = {
    "convolution": (
        lambda g, x: g.add("Conv", x, g.weights(20, 24, 3, 3), random(20), pads=[1] * 4),
        {"IntegerConv"},
    ),
    "unsigned weights with zero points": (
        lambda g, x: g.add("Conv", x, g.weights(20, 24, 3, 3, dtype=np.uint8, offset=-9)),
        {"IntegerConv"},
    ),
    "depthwise": (
        lambda g, x: g.add("Conv", x, g.weights(48, 1, 3, 3, offset=4), group=24, pads=[1] * 4),
        {"IntegerConv"},
    ),
    "transposed": (
        lambda g, x: g.add("ConvTranspose", x, g.weights(24, 7, 3, 3, axis=1), strides=[2, 2]),
        {"IntegerConv"},
    ),
    "one spatial axis": (convolved_line, {"IntegerConv"}),
    "clip and pool before quantizing": (
        lambda g, x: g.add(
            "MaxPool",
            g.add("Clip", g.add("Conv", x, g.weights(8, 24, 1, 1)), *np.float32([-0.5, 1])),
            **POOL,
        ),
        {"IntegerConv", "Pool"},
    ),
    "residual": (residual_block, {"IntegerConv"}),
    "gemm": (flat_gemm, {"IntegerMatMul"}),
    "matmul": (lambda g, x: g.add("MatMul", x, g.weights(10, 17, axis=1)), {"IntegerMatMul"}),
    "silu": (silu, {"Lookup"}),
    "hard swish": (lambda g, x: g.add("HardSwish", x), {"Lookup"}),
    "difference": (
        lambda g, x: g.add("Sub", x, g.add("DequantizeLinear", any_of(np.int8, 10), SCALE)),
        {"CombineBytes"},
    ),
    "gate": (channel_gate, {"IntegerAverage", "CombineBytes"}),
    "average": (lambda g, x: g.add("AveragePool", x, **POOL), {"IntegerAverage"}),
    "concatenation": (
        lambda g, x: g.add("Concat", x, g.add("Relu", x), axis=1),
        {"Lookup"},
    ),
    "nearest resize": (resized("nearest"), {"Lookup", "Resample"}),
    "linear resize": (resized("linear"), {"IntegerResample"}),
    "linear shrinking of one axis": (resized("linear", (1, 1, 0.6, 1)), {"IntegerResample"}),
    "cubic resize": (resized("cubic"), {"IntegerResample"}),
}


@BOTH_TYPES
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_between_quantizations_runs_in_int8(primitives_of, name, dtype):
    layer, primitives = LAYERS[name]
    g = Graph(dtype)
    x = g.add("DequantizeLinear", "x", np.float32(0.021), middle(dtype, 3))
    y = g.add("QuantizeLinear", layer(g, x), SCALE, middle(dtype, -7))
    x = any_of(dtype, *IMAGE.shape)
    # An inner rounding that falls the other way is up to two steps of the result.
    step = 2 if name in ("residual", "gate") else 1
    assert_within_a_step(g.model(x, y), {"x": x}, step)
    sign_flips = {"Lookup"} if dtype == np.int8 else set()
    assert primitives_of(g.model(x, y), {"x": x}) | sign_flips == primitives | sign_flips


@BOTH_TYPES
def test_a_resize_of_plain_uint8_stays_in_uint8(primitives_of, dtype):
    g, x = Graph(), any_of(dtype, 1, 9, 11, 3)
    model = g.model(x, resized("linear", (1, 1.7, 2.3, 1))(g, "x"))
    reals = x.astype(np.float32)
    (expected,) = open_onnxruntime(g.model(reals, "value0")).run(None, {"x": reals})
    assert np.abs(run_everywhere(model, {"x": x}) - expected).max() < 0.501
    assert primitives_of(model, {"x": x}) - {"Lookup"} == {"IntegerResample"}


def test_a_gemm_without_a_quantization_after_it_gives_floats(primitives_of):
    g = Graph()
    y = g.add("Conv", g.rounded("x", 0.02), g.weights(5, 24, 1, 1), random(5))
    model = g.model(IMAGE, y)
    actual = run_everywhere(model, {"x": IMAGE})
    np.testing.assert_allclose(
        actual, open_onnxruntime(model).run(None, {"x": IMAGE})[0], atol=1e-5
    )
    assert primitives_of(model, {"x": IMAGE}) == {"Quantize", "IntegerConv"}


def test_sixteen_bit_activations_are_computed_in_floats():
    g = Graph(np.uint16)
    y = g.add("Conv", g.rounded("x", 1 / 4096), g.weights(20, 24, 3, 3))
    model = g.model(IMAGE, g.rounded(y, 1 / 1024, 100))
    actual = next(iter(falconet.Session(model).run({"x": IMAGE}).values()))
    expected = open_onnxruntime(model).run(None, {"x": IMAGE})[0]
    assert np.abs(actual - expected).max() <= 1 / 1024


def test_ties_go_to_even_on_every_instruction_set(primitives_of):
    x = np.arange(256, dtype=np.uint8).reshape(1, 1, 16, 16)
    ones, half, zero = np.ones((1, 1, 1, 1), np.int8), np.float32(0.5), np.uint8(0)
    inputs = x, half, zero, ones, np.float32(1), np.int8(0), np.float32(1), np.uint8(1)
    model = Node("QLinearConv", *inputs).model({"x0": x}).SerializeToString()
    actual = run_everywhere(model, {"x0": x})
    assert primitives_of(model, {"x0": x}) == {"IntegerConv"}
    np.testing.assert_array_equal(actual, np.rint(x / 2) + 1)


def test_scores_survive_a_concatenation_with_boxes():
    g = Graph()
    boxes = g.rounded(g.add("Mul", "x", np.float32(640)), 640 / 255, -128)
    y = g.add("Concat", boxes, g.rounded("x", 1 / 255, -128), axis=0)
    x = np.linspace(0, 1, 50, dtype=np.float32)
    actual = run_everywhere(g.model(x, y), {"x": x})
    np.testing.assert_allclose(actual[50:], x, atol=0.51 / 255)


@pytest.mark.parametrize("depth", [64, 300, 1100])
@pytest.mark.parametrize("weight_type", [np.int8, np.uint8])
def test_dynamic_quantization_multiplies_in_integers(primitives_of, depth, weight_type):
    weights, zero_points = any_of(weight_type, depth, 21), any_of(weight_type, 21)
    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["bytes", "scale", "zero"]),
        helper.make_node("MatMulInteger", ["bytes", "weights", "zero", "zero_points"], ["sums"]),
    ]
    feeds = {"x": random(2, 5, depth)}
    constants = {"weights": weights, "zero_points": zero_points}
    model = make_model(nodes, feeds, ["sums", "bytes", "zero"], constants).SerializeToString()
    actual = run_everywhere(model, feeds)
    _, x, zero = open_onnxruntime(model).run(None, feeds)
    expected = (x.astype(np.int64) - zero) @ (weights.astype(np.int64) - zero_points)
    np.testing.assert_array_equal(actual, expected)
    assert primitives_of(model, feeds) & {"IntegerMatMul", "MatMul"} == {"IntegerMatMul"}


def quantized(dtype, *shape, scale=0.02, offset=5):
    return any_of(dtype, *shape), np.float32(scale), middle(dtype, offset)


def microsoft_layers(dtype):
    x, other = quantized(dtype, 2, 6, 7, 8), quantized(dtype, 6, 1, 8, scale=0.013, offset=-20)
    y = np.float32(0.027), middle(dtype, -3)
    matrices = *quantized(dtype, 9, 40), integers(-63, 64, 11, 40, dtype=np.int8)
    gemm = *matrices, np.linspace(1e-3, 2e-3, 11, dtype=np.float32), np.zeros(11, np.int8)
    return {
        "QLinearAdd": ((*x, *other, *y), {}),
        "QLinearMul": ((*x, *other, *y), {}),
        "QLinearSigmoid": ((*x, np.float32(1 / 256), middle(dtype, -128)), {}),
        "QLinearLeakyRelu": ((*x, *y), {"alpha": 0.2}),
        "QLinearAveragePool": ((*x, *y), POOL | {"count_include_pad": 1}),
        "QLinearGlobalAveragePool": ((*x, np.float32(0.007), y[1]), {"channels_last": 1}),
        "QLinearConcat": ((*y, *x, *quantized(dtype, 2, 3, 7, 8, scale=0.04)), {"axis": 1}),
        "QGemm": ((*gemm, integers(-9000, 9000, 11, dtype=np.int32), *y), {"transB": 1}),
    }


@BOTH_TYPES
@pytest.mark.parametrize("name", microsoft_layers(np.uint8))
def test_microsoft_layers_run_in_int8(primitives_of, name, dtype):
    inputs, attributes = microsoft_layers(dtype)[name]
    node = Node(name, *inputs, domain=MICROSOFT, **attributes)
    feeds = dict([next((key, x) for key, x in node.feeds.items() if x.ndim > 1)])
    model = node.model(feeds).SerializeToString()
    assert_within_a_step(model, feeds, 1)
    on_bytes = {"Lookup", "CombineBytes", "IntegerAverage", "IntegerMatMul"}
    assert primitives_of(model, feeds) <= on_bytes


@BOTH_TYPES
def test_microsoft_layers_that_compute_in_floats(dtype):
    x, y = quantized(dtype, 3, 4, 5), (np.float32(1 / 256), middle(dtype, -128))
    choice = random(3, 4, 5) > 0, *x, *quantized(dtype, 5, scale=0.01), SCALE, middle(dtype)
    for node in (
        Node("QLinearSoftmax", *x, *y, domain=MICROSOFT, axis=1),
        Node("QLinearWhere", *choice, domain=MICROSOFT),
    ):
        model = node.model()
        if model.graph.node[0].op_type == "QLinearSoftmax":
            model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
        source = model.SerializeToString()
        actual = next(iter(falconet.Session(source).run(node.feeds).values()))
        expected = open_onnxruntime(source).run(None, node.feeds)[0]
        assert np.abs(actual.astype(int) - expected).max() <= 1


def model_with_four_bits(op_type, element_type, *inputs, **attributes):
    node = helper.make_node(op_type, inputs, ["y"], **attributes)
    scales = np.float32([[1, 2, 3], [4, 5, 6]])
    model = make_model([node], {"x": scales}, ["y"], {"scales": scales})
    lowest = -8 if element_type == TensorProto.INT4 else 0
    for name, shape in {"values": (3, 3), "zero_points": (2, 3)}.items():
        values = integers(lowest, lowest + 16, *shape).ravel().tolist()
        model.graph.initializer.append(helper.make_tensor(name, element_type, shape, values))
    return model.SerializeToString(), {"x": scales}


@pytest.mark.parametrize("element_type", [TensorProto.INT4, TensorProto.UINT4])
def test_weights_of_four_bits_are_dequantized(element_type):
    inputs = "values", "x", "zero_points"
    model, feeds = model_with_four_bits(
        "DequantizeLinear", element_type, *inputs, axis=0, block_size=2
    )
    expected = open_onnxruntime(model).run(None, feeds)[0]
    np.testing.assert_array_equal(falconet.Session(model).run(feeds)["y"], expected)


DEPTH, COLUMNS, BLOCK = 500, 300, 32
BLOCKS = -(-DEPTH // BLOCK)


def nbits_matmul(bits):
    node = helper.make_node(
        "MatMulNBits",
        ["x", "fields", "scales", "zero_points"],
        ["matmul"],
        domain=MICROSOFT,
        **{"K": DEPTH, "N": COLUMNS, "bits": bits, "block_size": BLOCK},
    )
    constants = {
        "fields": any_of(np.uint8, COLUMNS, BLOCKS, BLOCK * bits // 8),
        "scales": random(COLUMNS, BLOCKS),
        "zero_points": any_of(np.uint8, COLUMNS, BLOCKS * bits // 8),
    }
    return [node], constants, []


def qdq_matmul(bits):
    nodes = [
        helper.make_node("DequantizeLinear", ["fields", "scales"], ["w"], axis=0, block_size=BLOCK),
        helper.make_node("MatMul", ["x", "w"], ["matmul"]),
    ]
    values = integers(-(1 << bits - 1), 1 << bits - 1, DEPTH * COLUMNS).tolist()
    element_type = TensorProto.INT4 if bits == 4 else TensorProto.INT8
    fields = helper.make_tensor("fields", element_type, (DEPTH, COLUMNS), values)
    return nodes, {"scales": random(BLOCKS, COLUMNS)}, [fields]


@pytest.mark.parametrize("matmul", [nbits_matmul, qdq_matmul])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("rows", [1, 20])
def test_block_quantized_weights_stay_small(matmul, bits, rows):
    nodes, constants, initializers = matmul(bits)
    nodes.append(helper.make_node("Mul", ["matmul", "factors"], ["y"]))
    feeds = {"x": random(rows, DEPTH)}
    model = make_model(nodes, feeds, ["y"], constants | {"factors": random(COLUMNS)})
    model.graph.initializer.extend(initializers)
    session = falconet.Session(model.SerializeToString())
    (expected,) = open_onnxruntime(model.SerializeToString()).run(None, feeds)
    actual = session.run(feeds)["y"]
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())
    # A block adds a scale and a zero point, and the sizes are rounded up.
    assert session.report().weight_bytes < 1.1 * DEPTH * COLUMNS * (bits / 8 + 5 / BLOCK)


def test_activations_of_four_bits_are_refused():
    inputs = "x", "scales", "zero_points"
    model, _ = model_with_four_bits("QuantizeLinear", TensorProto.INT4, *inputs, block_size=1)
    with pytest.raises(falconet.Error, match=r"zero_points.*4 bits.*DequantizeLinear"):
        falconet.Session(model)
