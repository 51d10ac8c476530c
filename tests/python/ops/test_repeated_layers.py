"""Layers that are planned as one give what they give when planned one by one.

A model whose sizes are all declared is planned node by node, and so is any on the reference device.
FALCONET_STACKS=FIRST:END picks the seeds.
"""

import itertools
import os

import numpy as np
import pytest
from onnx import TensorProto, helper

import falconet
from random_graphs import RandomGraph
from single_node import DEVICES, assert_same, make_model, open_device, open_onnxruntime

SEEDS = range(*map(int, os.environ.get("FALCONET_STACKS", "0:100").split(":")))
WIDTH = 16


class TokenStack:
    """Random layers over tokens [batch, length, WIDTH], as the parts of a transformer.

    In some stacks one layer differs a little from the others, which must not go unnoticed.
    """

    def __init__(self, seed, parts=None):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.pasts, self.outputs = [], {}, [], []
        layers = int(self.rng.integers(4, 7))
        odd_layer = self.rng.integers(2 * layers)
        parts = parts or self.rng.choice(PARTS, self.rng.integers(3, 7))
        self.bias = self.add("Mul", self.add("Sub", "mask", self.reals(1)), self.reals(30))
        x = self.other = self.add("MatMul", "x", self.weights(WIDTH, WIDTH))
        for layer in range(layers):
            odd_part = self.rng.integers(len(parts)) if layer == odd_layer else None
            for number, part in enumerate(parts):
                self.is_odd = number == odd_part
                x = part(self, x)
        self.outputs.append(self.add("Add", x, self.other))
        # The reader sorts them again, but keeps them interleaved.
        nodes = [self.nodes[i] for i in self.rng.permutation(len(self.nodes))]
        self.model = make_model(nodes, self.feeds(1, 1, 1), self.outputs, self.constants)

    def feeds(self, batch, length, past):
        shapes = {"x": (batch, length, WIDTH)} | dict.fromkeys(self.pasts, (batch, past, WIDTH))
        feeds = {name: self.rng.standard_normal(size, np.float32) for name, size in shapes.items()}
        return feeds | {"mask": np.float32(self.rng.random((batch, 1, 500)) < 0.8)}

    def add(self, op_type, *inputs, **attributes):
        name = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, values, dtype=np.int64):
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def reals(self, values):
        return self.constant(values, np.float32)

    def weights(self, *shape):
        return self.reals(self.rng.standard_normal(shape) / WIDTH**0.5)

    def size(self, x, axis):
        return self.add("Gather", self.add("Shape", x), self.constant([axis]))


def dense(g, x):
    y = g.add("Add", g.add("MatMul", x, g.weights(WIDTH, WIDTH)), g.weights(WIDTH))
    return g.add("Add", x, g.add("LeakyRelu", y, alpha=0.3 if g.is_odd else 0.1))


def gate(g, x):
    y = g.add("MatMul", x, g.add("Transpose", g.weights(WIDTH, WIDTH)))
    return g.add("Mul", g.add("Sigmoid", y), y if g.is_odd else x)


def scale_by_own_number(g, x):
    return g.add("Div", x, g.reals(g.rng.uniform(0.8, 1.5)))


def normalize(g, x):
    def mean(y):
        return g.add("ReduceMean", y, g.constant([-1]))

    centered = g.add("Sub", x, mean(x))
    epsilon = g.reals(0.5 if g.is_odd else 0.1)
    deviation = g.add("Sqrt", g.add("Add", mean(g.add("Pow", centered, g.reals(2))), epsilon))
    return g.add("Add", g.add("Div", centered, deviation), g.weights(WIDTH))


def attend(g, x):
    g.pasts.append(f"past_{len(g.pasts)}")
    bounded = g.add("Tanh", x)  # Large scores would magnify rounding errors from layer to layer.
    parts = [g.pasts[-1], g.add("MatMul", bounded, g.weights(WIDTH, WIDTH))]
    keys = g.add("Concat", *parts[:: -1 if g.is_odd else 1], axis=1)
    g.outputs.append(keys)
    scores = g.add("MatMul", bounded, g.add("Transpose", keys, perm=[0, 2, 1]))
    bias = g.add("Slice", g.bias, g.constant([0]), g.size(keys, 1), g.constant([2]))
    return g.add("Add", x, g.add("MatMul", g.add("Softmax", g.add("Add", scores, bias)), keys))


def shuffle_heads(g, x):
    sizes = [g.size(x, 0), g.size(x, 1), g.constant([2 if g.is_odd else 4, -1])]
    heads = g.add("Reshape", x, g.add("Concat", *sizes, axis=0))
    return g.add("Reshape", g.add("Transpose", heads, perm=[0, 1, 3, 2]), g.add("Shape", x))


def add_own_positions(g, x):
    start = g.constant([0])
    return g.add("Add", x, g.add("Slice", g.weights(80, WIDTH), start, g.size(x, 1), start))


def convolve(g, x):
    pads = [1, 1] if g.is_odd else [2, 0]
    y = g.add("Conv", g.add("Transpose", x, perm=[0, 2, 1]), g.weights(WIDTH, WIDTH, 3), pads=pads)
    return g.add("Tanh", g.add("Transpose", y, perm=[0, 2, 1]))


def carry_another(g, x):
    earlier, g.other = g.other, g.add("Tanh", x)
    return g.add("Sub", x, earlier)


def tap(g, x):
    g.outputs.append(y := g.add("Relu", x))
    return g.add("Sub", x, g.add("Mul", y, g.reals(0.5)))


def multiply_bytes(g, x):
    names = [f"{x}_{part}" for part in ("bytes", "scale", "zero_point")]
    g.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], names))
    weights = g.constant(g.rng.integers(-64, 65, (WIDTH, WIDTH)), np.int8)
    sums = g.add("Cast", g.add("MatMulInteger", names[0], weights, names[2]), to=TensorProto.FLOAT)
    y = g.add("Mul", sums, g.add("Mul", names[1], g.reals(g.rng.uniform(0.005, 0.01))))
    return g.add("Add", y, g.weights(WIDTH))


def count_and_compare(g, x):
    """Its matmul must stay exact, for a comparison that is in the next layer."""
    ones = g.add("Cast", g.add("Greater", x, g.reals(1)), to=TensorProto.FLOAT)
    counts = g.add("MatMul", ones, g.reals(g.rng.integers(0, 2, (WIDTH, WIDTH))))
    return g.add("Div", counts, g.reals(np.full(WIDTH, 3)))


PARTS = [
    dense,
    gate,
    scale_by_own_number,
    normalize,
    attend,
    shuffle_heads,
    add_own_positions,
    convolve,
    carry_another,
    tap,
]
SIZES = [(1, 5, 0), (1, 1, 5), (2, WIDTH, WIDTH), (1, 1, 1), (3, 37, 2)]


def with_fixed_sizes(model, feeds):
    fixed = type(model).FromString(model.SerializeToString())
    for declared in fixed.graph.input:
        shape = feeds[declared.name].shape
        declared.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, shape))
    return fixed.SerializeToString()


def check_at_every_size(stack, seed):
    source = stack.model.SerializeToString()
    session = falconet.Session(source, device=open_device(DEVICES[0]), threads=1 + seed % 2)
    oracle = open_onnxruntime(source)
    for number in range(len(SIZES)):
        feeds = stack.feeds(*SIZES[(seed + number) % len(SIZES)])
        from_scratch = falconet.Session(with_fixed_sizes(stack.model, feeds)).run(feeds)
        results = session.run(feeds).values(), from_scratch.values(), oracle.run(None, feeds)
        for actual, *others in zip(*results, strict=True):
            for expected in others:
                assert_same(actual, expected, tolerance=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_stacks_of_transformer_parts_agree_at_every_size(seed):
    check_at_every_size(TokenStack(seed), seed)


@pytest.mark.parametrize("seed", range(4))
def test_needs_for_exactness_cross_layers(seed):
    check_at_every_size(TokenStack(seed, [count_and_compare] * 2), seed)


def test_a_count_stays_exact_if_the_next_layer_makes_a_mask_of_it():
    rng = np.random.default_rng(0)
    feeds = {"x": np.float32(rng.random((1, 32, 24, 24)) < 0.01)}
    constants = {"ones": np.ones((32, 32, 3, 3), np.float32), "0": np.float32(0)}
    constants |= {"1": np.float32(1)}
    chain = [
        ("Clip", ["0", "1"], {}),
        ("Mul", ["x"], {}),
        ("Transpose", [], {"perm": [0, 1, 3, 2]}),
        ("Abs", [], {}),
        ("MaxPool", [], {"kernel_shape": [1, 2], "pads": [0, 0, 0, 1]}),
        ("Conv", ["ones"], {"pads": [1] * 4}),
    ] * 5
    names = ["x", *(f"value_{number}" for number in range(len(chain)))]
    nodes = [
        helper.make_node(op_type, [source, *operands], [result], **attributes)
        for (op_type, operands, attributes), (source, result) in zip(
            chain, itertools.pairwise(names), strict=True
        )
    ]
    source = make_model(nodes, feeds, names[6::6], constants).SerializeToString()
    expected = falconet.Session(source, device="reference").run(feeds)
    actual = falconet.Session(source).run(feeds)
    for name in names[6:-1:6]:  # No mask is made of the last.
        np.testing.assert_array_equal(actual[name], expected[name])


@pytest.mark.parametrize("seed", range(4))
def test_dynamically_quantized_layers_keep_their_own_scales(seed):
    stack = TokenStack(seed, [multiply_bytes, tap])
    session = falconet.Session(stack.model.SerializeToString())
    for size in SIZES:
        feeds = stack.feeds(*size)
        expected = falconet.Session(with_fixed_sizes(stack.model, feeds)).run(feeds)
        for name, actual in session.run(feeds).items():
            np.testing.assert_array_equal(actual, expected[name])


class RandomLayer(RandomGraph):
    """The same graph for each seed, with other weights for each layer."""

    def __init__(self, seed, layer):
        self.layer_rng = np.random.default_rng([seed, layer])
        super().__init__(seed)

    def weights(self, shape, depth=1):
        return self.reals(self.layer_rng.standard_normal(shape) / depth**0.5)


def stack_of_random_graphs(seed, layers=4):
    """Each layer's outputs shift the first input of the next. The other inputs are its own."""
    nodes, feeds, constants, outputs = [], {}, {}, []
    for layer in range(layers):
        graph = RandomLayer(seed, layer)

        def own(names, layer=layer):
            return [name and f"{name} of {layer}" for name in names]

        for node in graph.nodes:
            nodes.append(helper.make_node(node.op_type, own(node.input), own(node.output)))
            nodes[-1].attribute.extend(node.attribute)
        constants |= zip(own(graph.constants), graph.constants.values(), strict=True)
        first, *others = zip(own(graph.feeds), graph.feeds.values(), strict=True)
        feeds |= others if layer > 0 else [first, *others]
        results = own(graph.outputs)
        outputs += results
        for name in results:
            nodes.append(helper.make_node("ReduceMean", [name], [f"mean {name}"], keepdims=0))
            nodes.append(helper.make_node("Tanh", [f"mean {name}"], [f"shift {name}"]))
        shifts = [f"shift {name}" for name in results]
        nodes.append(helper.make_node("Sum", [first[0], *shifts], own(["input_0"], layer + 1)))
    return make_model(nodes, feeds, [*outputs, nodes[-1].output[0]], constants), feeds


@pytest.mark.parametrize("seed", SEEDS)
def test_stacks_of_random_graphs_agree_with_the_reference(seed):
    model, feeds = stack_of_random_graphs(seed)
    source = model.SerializeToString()
    expected = falconet.Session(source, device="reference").run(feeds)
    session = falconet.Session(source, device=open_device(DEVICES[0]), threads=1 + seed % 2)
    for name, actual in session.run(feeds).items():
        assert_same(actual, expected[name], tolerance=1e-3)
