"""Small models with random weights, in the shapes and file styles that real exporters write.

Between them they have the operators of common vision, speech and text models, from opset 8 on, and
each way to store a weight: as raw bytes, as typed fields, in a Constant node and in external data.
"""

import itertools

import numpy as np
from onnx import TensorProto, external_data_helper, helper, numpy_helper

from sample_models import random, value

INT64, BOOL = TensorProto.INT64, TensorProto.BOOL
WEIGHTS_FILE = "weights.bin"


class Graph:
    """`g.Relu(x)` adds a node and returns its output's name. An array becomes a constant."""

    def __init__(self, constant_nodes=False, raw=True, parent=None):
        self._constant_nodes, self._raw = constant_nodes, raw
        self._numbers = parent._numbers if parent else itertools.count()
        self.nodes, self.initializers = [], []

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            results = [f"{op_type}_{next(self._numbers)}" for _ in range(outputs)]
            self.nodes.append(helper.make_node(op_type, names, results, results[0], **attributes))
            return results[0] if outputs == 1 else results

        return add

    def constant(self, values):
        array, name = np.asarray(values), f"constant_{next(self._numbers)}"
        tensor = numpy_helper.from_array(
            array.astype(np.float32) if array.dtype == float else array
        )
        if not self._raw:
            tensor = helper.make_tensor("", tensor.data_type, array.shape, array.ravel())
        if self._constant_nodes:
            return self.Constant(value=tensor)
        tensor.name = name
        self.initializers.append(tensor)
        return name

    def conv(self, x, inputs, outputs, size=1, group=1, dilation=1, stride=1):
        weights = random(outputs, inputs // group, size, size) / (size * (inputs // group) ** 0.5)
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "kernel_shape": [size] * 2}
        pads = [size // 2 * dilation] * 4
        return self.Conv(x, weights, random(outputs), group=group, pads=pads, **window)

    def batch_norm(self, x, channels):
        scale, shift, mean = random(3, channels)
        return self.BatchNormalization(x, scale, shift, mean, 1 + scale**2, epsilon=1e-5)

    def subgraph(self):
        return Graph(self._constant_nodes, self._raw, parent=self)

    def finish(self, inputs, outputs):
        outputs = [value(each, None) if isinstance(each, str) else each for each in outputs]
        return helper.make_graph(self.nodes, "graph", inputs, outputs, self.initializers)

    def model(self, inputs, outputs, opset, ir_version):
        if ir_version <= 4:  # Exporters of that time list each weight among the inputs too.
            inputs += [value(each.name, each.dims, each.data_type) for each in self.initializers]
        opsets = [helper.make_opsetid("", opset)]
        graph = self.finish(inputs, outputs)
        return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def digit_classifier():
    """LeNet in the oldest style: weights in typed fields, and automatic padding."""
    g, x = Graph(raw=False), "x"
    for inputs, outputs, pool in [(1, 8, 2), (8, 16, 3)]:
        x = g.Conv(x, random(outputs, inputs, 5, 5), kernel_shape=[5, 5], auto_pad="SAME_UPPER")
        x = g.Relu(g.Add(x, random(outputs, 1, 1)))
        x = g.MaxPool(x, kernel_shape=[pool] * 2, strides=[pool] * 2, pads=[0] * 4)
    weights = g.Reshape(random(16, 4, 4, 10), [256, 10])
    y = g.Add(g.MatMul(g.Reshape(x, [1, 256]), weights), random(1, 10))
    return g.model([value("x", [1, 1, 28, 28])], [y], opset=8, ir_version=3)


def segmenter():
    """A MobileNet and a decoder as converted from TensorFlow: channels last, of any size."""
    g = Graph()
    x = g.conv(g.Transpose("x", perm=[0, 3, 1, 2]), 3, 16, 3, stride=2)
    skip = g.Clip(x, min=0.0, max=6.0)
    x = g.Min(g.Max(g.conv(skip, 16, 16, 5, group=16, stride=2), 0.0), 6.0)
    gate = g.Sigmoid(g.conv(g.Relu(g.conv(g.GlobalAveragePool(x), 16, 8)), 8, 16))
    x = g.Upsample(g.conv(g.Mul(x, gate), 16, 16), [1.0, 1, 2, 2], mode="linear")
    x = g.ConvTranspose(g.Add(x, skip), random(16, 2, 2, 2), kernel_shape=[2, 2], strides=[2, 2])
    mask = g.Reshape(g.Sigmoid(x), g.Gather(g.Shape(x), [1, 2, 3]))
    outputs = [g.Transpose(mask, perm=[1, 2, 0])]
    return g.model([value("x", [1, "height", "width", 3])], outputs, opset=9, ir_version=4)


def anchor_detector():
    """An SSD with dilated branches, computed shapes, and the decoding of its boxes."""
    g = Graph()
    x = g.Relu(g.batch_norm(g.conv("x", 3, 16, 3, stride=2), 16))
    branches = [g.batch_norm(g.conv(x, 16, 8, 3, dilation=each), 8) for each in (2, 3, 5)]
    fine = g.Relu(g.Add(g.conv(g.Concat(*branches, axis=1), 24, 16), x))
    coarse = g.Relu(g.conv(g.conv(fine, 16, 16, 3, group=16, stride=2), 16, 16))

    def head(x, size):
        y = g.Transpose(g.conv(x, 16, 2 * size, 3), perm=[0, 2, 3, 1])
        batch = g.Unsqueeze(g.Gather(g.Shape(y), 0), axes=[0])
        return g.Reshape(y, g.Concat(batch, [-1], [size], axis=0))

    scores, boxes = (g.Concat(head(fine, size), head(coarse, size), axis=1) for size in (2, 4))
    anchors = random(1, 2 * (12 * 16 + 6 * 8), 2)
    centre = g.Add(g.Mul(g.Slice(boxes, axes=[2], starts=[0], ends=[2]), 0.1), anchors)
    half = g.Div(g.Exp(g.Slice(boxes, axes=[2], starts=[2], ends=[4])), 2.0)
    corners = g.Concat(g.Sub(centre, half), g.Add(centre, half), axis=2)
    outputs = [g.Softmax(scores, axis=2), corners]
    return g.model([value("x", [1, 3, 24, 32])], outputs, opset=9, ir_version=4)


def grid_detector():
    """A YOLO: interleaved slices, SiLU, a pyramid of pools, and two scales."""
    g = Graph()

    def block(x, *sizes, **options):
        x = g.conv(x, *sizes, **options)
        return g.Mul(x, g.Sigmoid(x))

    corners = itertools.product((0, 1), repeat=2)
    slices = [g.Slice("x", corner, [2**63 - 1] * 2, [2, 3], [2, 2]) for corner in corners]
    fine = block(g.Concat(*slices, axis=1), 12, 16, 3)
    left, right = g.Split(block(fine, 16, 32, 3, stride=2), axis=1, split=[16, 16], outputs=2)
    x = g.Add(left, block(right, 16, 16, 3))
    pools = [g.MaxPool(x, kernel_shape=[size] * 2, pads=[size // 2] * 4) for size in (5, 9)]
    coarse = block(g.Concat(x, *pools, axis=1), 48, 16)
    enlarged = g.Resize(coarse, np.float32([]), [1.0, 1, 2, 2], mode="nearest")
    fine = block(g.Concat(enlarged, fine, axis=1), 32, 16)
    cells = [g.Reshape(g.conv(each, 16, 9), [1, 9, -1]) for each in (fine, coarse)]
    y = g.Transpose(g.Concat(*cells, axis=2), perm=[0, 2, 1])
    return g.model([value("x", [1, 3, 32, 32])], [y], opset=11, ir_version=7)


def text_recognizer():
    """A CRNN of any width, with a bidirectional LSTM. Every weight is a Constant node."""
    g = Graph(constant_nodes=True)
    x = g.batch_norm(g.conv("x", 3, 8, 3, stride=2), 8)
    x = g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0)
    gate = g.HardSigmoid(g.conv(g.Relu(g.GlobalAveragePool(x)), 8, 8), alpha=0.2, beta=0.5)
    x = g.MaxPool(g.Mul(x, gate), kernel_shape=[4, 2], strides=[4, 2])
    x = g.Transpose(g.Squeeze(x, axes=[2]), perm=[2, 0, 1])
    batch = g.Cast(g.Cast(g.Slice(g.Shape(x), [1], [2]), to=TensorProto.INT32), to=INT64)
    state = g.Tile(np.zeros((2, 1, 12)), g.Concat([1], batch, [1], axis=0))
    weights = random(2, 48, 8), random(2, 48, 12), random(2, 96)
    x = g.LSTM(x, *weights, "", state, state, direction="bidirectional", hidden_size=12)
    x = g.Reshape(g.Transpose(x, perm=[2, 0, 1, 3]), [0, 0, -1])
    y = g.Softmax(g.Add(g.MatMul(x, random(24, 11)), random(11)), axis=2)
    return g.model([value("x", ["batch", 3, 8, "width"])], [y], opset=11, ir_version=8)


def voice_detector():
    """A traced recurrent model: If nodes within If nodes, decided by data and by shapes."""

    def choose(g, condition, if_true, if_false):
        def branch(fill):
            inner = g.subgraph()
            return inner.finish([], [fill(inner)])

        return g.If(condition, then_branch=branch(if_true), else_branch=branch(if_false))

    def listen(g, window):
        x = g.Unsqueeze(g.Pad("samples", [0, 0, 0, 8], mode="reflect"), [1])
        x = g.Conv(x, random(16, 1, window), kernel_shape=[window], strides=[window // 2])
        real, imaginary = (g.Pow(g.Slice(x, [at], [at + 8], [1]), 2.0) for at in (0, 8))
        x = g.Relu(g.Conv(g.Sqrt(g.Add(real, imaginary)), random(8, 8, 3), pads=[1, 1]))
        has_state = g.Not(g.Equal(g.Size("state"), 0))
        zero = numpy_helper.from_array(np.float32([0]))
        state = choose(
            g,
            has_state,
            lambda inner: inner.Identity("state"),
            lambda inner: inner.ConstantOfShape([2, 1, 8], value=zero),
        )
        hidden, cell = (g.Unsqueeze(g.Gather(state, index), [0]) for index in (0, 1))
        weights = random(1, 32, 8), random(1, 32, 8), random(1, 64)
        x = g.LSTM(g.Transpose(x, perm=[2, 0, 1]), *weights, "", hidden, cell, hidden_size=8)
        return g.ReduceMean(g.Sigmoid(g.Squeeze(x, [1])), axes=[0, 2], keepdims=0)

    g = Graph(constant_nodes=True)
    y = choose(g, g.Equal("rate", 16000), lambda g: listen(g, 32), lambda g: listen(g, 16))
    inputs = [value("samples", ["batch", "length"]), value("state", [2, "batch", 8])]
    return g.model([*inputs, value("rate", [], INT64)], [y], opset=16, ir_version=8)


def upscaler():
    """ESPCN. Saving it puts the weights in WEIGHTS_FILE, beside the model."""
    g = Graph()
    x = g.Relu(g.conv(g.Relu(g.conv("x", 1, 32, 5)), 32, 32, 3))
    detail = g.DepthToSpace(g.conv(x, 32, 9, 3), blocksize=3, mode="CRD")
    y = g.Add(detail, g.Resize("x", "", "", [1, 1, 48, 48], mode="linear"))
    model = g.model([value("x", [1, 1, 16, 16])], [y], opset=15, ir_version=8)
    external_data_helper.convert_model_to_external_data(model, location=WEIGHTS_FILE)
    return model


def quantized_classifier():
    """A layer in each form of int8: QDQ, a QLinear operator, and dynamic quantization."""
    g = Graph()
    scale, zero_point = g.constant(0.05), g.constant(np.uint8(128))

    def weights(*shape):
        return np.clip(random(*shape) * 40, -127, 127).astype(np.int8)

    x = g.DequantizeLinear(g.QuantizeLinear("x", scale, zero_point), scale, zero_point)
    filters = g.DequantizeLinear(weights(16, 3, 3, 3), [0.01] * 16, np.zeros(16, np.int8), axis=0)
    bias = g.DequantizeLinear(np.arange(16, dtype=np.int32), [0.0005] * 16, axis=0)
    x = g.QuantizeLinear(g.Relu(g.Conv(x, filters, bias, pads=[1] * 4)), scale, zero_point)
    filters = weights(16, 1, 3, 3), 0.01, np.int8(0)
    x = g.QLinearConv(x, scale, zero_point, *filters, scale, zero_point, group=16, strides=[2, 2])
    x = g.Flatten(g.AveragePool(g.DequantizeLinear(x, scale, zero_point), kernel_shape=[6, 6]))
    x, x_scale, x_zero_point = g.DynamicQuantizeLinear(x, outputs=3)
    sums = g.Cast(g.MatMulInteger(x, weights(64, 10), x_zero_point), to=TensorProto.FLOAT)
    y = g.Mul(sums, g.Mul(x_scale, 0.01))
    return g.model([value("x", [1, 3, 16, 16])], [y], opset=13, ir_version=8)


def recurrent_decoder():
    """A Scan over the input, a Loop that decodes from its state, and a sequence."""
    g = Graph()
    step = g.subgraph()
    state = step.Tanh(step.Gemm("frame", random(8, 8), "state", transB=1))
    body = step.finish([value("state", [1, 8]), value("frame", [1, 8])], [state])
    encoded = g.Scan(np.zeros((1, 8)), "x", body=body, num_scan_inputs=1)

    step = g.subgraph()
    state = step.Tanh(step.Add(step.MatMul("hidden", random(8, 8)), encoded))
    goes_on = value(step.Less("turn", 4), [], BOOL)
    inputs = [value("turn", [], INT64), value("go", [], BOOL), value("hidden", [1, 8])]
    body = step.finish(inputs, [goes_on, state, step.Softmax(state)])
    _, steps = g.Loop(10, True, encoded, body=body, outputs=2)
    y = g.ConcatFromSequence(g.SplitToSequence(steps, axis=0, keepdims=0), axis=1)
    return g.model([value("x", [6, 1, 8])], [y], opset=17, ir_version=8)


def transformer():
    """One layer of causal attention, with weights in float16 and GELU as a local function."""
    g = Graph()

    def dense(x, inputs, outputs):
        return g.MatMul(x, g.Cast(np.float16(random(inputs, outputs) / 4), to=TensorProto.FLOAT))

    x = g.LayerNormalization(g.Gather(random(20, 16), "tokens"), *random(2, 16))
    parts = g.Split(dense(x, 16, 48), axis=2, num_outputs=3, outputs=3)
    q, k, v = (g.Transpose(g.Reshape(each, [0, 0, 2, 8]), perm=[0, 2, 1, 3]) for each in parts)
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 8**-0.5)
    is_visible = g.Trilu(g.Expand(True, g.Shape(scores, start=2)), upper=0)
    heads = g.MatMul(g.Softmax(g.Where(is_visible, scores, -1e4)), v)
    x = g.Add(x, g.Reshape(g.Transpose(heads, perm=[0, 2, 1, 3]), [0, 0, 16]))
    best, _ = g.TopK(dense(g.Activate(dense(x, 16, 32), domain="local"), 32, 20), [3], outputs=2)
    model = g.model([value("tokens", [1, "length"], INT64)], [best], opset=18, ir_version=9)

    f = Graph(constant_nodes=True)
    y = f.Mul(f.Mul("x", 0.5), f.Add(f.Erf(f.Div("x", 2**0.5)), 1.0))
    gelu = helper.make_function("local", "Activate", ["x"], [y], f.nodes, model.opset_import)
    model.functions.append(gelu)
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model
