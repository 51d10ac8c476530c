"""Seeded random graphs of views, broadcasts, convolutions, joins and values used twice.

Every operator of a `RandomGraph` is continuous, so that a rounding cannot grow into another answer.
An `EdgeCaseGraph` adds discontinuous operators, and inputs with special values.
"""

import numpy as np
from onnx import TensorProto, helper

from single_node import make_model

MAX_ELEMENTS = 30_000
# Around the vector widths and the kernels' tiles.
CHANNELS = (1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 35, 64, 70)
WIDE_CHANNELS = (16, 17, 24, 32, 35, 48, 64)


class RandomGraph:
    """Grows a graph, and keeps the shape of each value by name."""

    most_steps = 14
    dtype = np.float32

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.feeds, self.constants, self.shapes = [], {}, {}, {}
        self.feed(self.first_shape())
        for _ in range(self.between(2, self.most_steps)):
            self.grow()
        read = {name for node in self.nodes for name in node.input}
        made = [name for node in self.nodes for name in node.output if name in self.shapes]
        self.outputs = [name for name in made if name not in read or self.chance(0.1)]
        self.model = make_model(self.nodes, self.feeds, self.outputs, self.constants)
        if self.chance(0.5):  # Fixed sizes allow other kernels.
            for declared in self.model.graph.input:
                shape = self.shapes[declared.name]
                declared.type.CopyFrom(helper.make_tensor_type_proto(self.element_type, shape))

    @property
    def element_type(self):
        return helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))

    def first_shape(self):
        return (self.between(1, 2), self.pick(CHANNELS), self.between(1, 14), self.between(1, 14))

    def input_values(self, shape):
        return self.rng.standard_normal(shape, np.float32)

    def choices(self, rank):
        return ANY_RANK + PICTURES * (rank == 4)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def axis(self, x):
        return self.between(0, len(self.shapes[x]) - 1)

    def feed(self, shape):
        name = f"input_{len(self.feeds)}"
        self.feeds[name] = self.input_values(shape)
        self.shapes[name] = tuple(shape)
        return name

    def constant(self, values, dtype=np.int64):
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def reals(self, values):
        return self.constant(values, self.dtype)

    def weights(self, shape, depth=1):
        return self.reals(self.rng.standard_normal(shape) / depth**0.5)

    def tensor(self, shape):
        """A value of this shape: an earlier one if there is one, else a constant or an input."""
        earlier = [name for name, other in self.shapes.items() if other == tuple(shape)]
        if earlier and self.chance(0.8):
            return self.pick(earlier)
        return self.weights(shape) if self.chance(0.7) else self.feed(shape)

    def add(self, op_type, inputs, shape, **attributes):
        return self.add_several(op_type, inputs, [shape], **attributes)[0]

    def add_several(self, op_type, inputs, shapes, **attributes):
        names = [f"value_{len(self.nodes)}_{number}" for number in range(len(shapes))]
        self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
        self.shapes |= {n: tuple(map(int, shape)) for n, shape in zip(names, shapes, strict=True)}
        return names

    def grow(self):
        usable = [name for name, s in self.shapes.items() if s and np.prod(s) <= MAX_ELEMENTS]
        x = usable[-1] if self.chance(0.65) else self.pick(usable)
        self.pick(self.choices(len(self.shapes[x])))(self, x, self.shapes[x])


class EdgeCaseGraph(RandomGraph):
    """Has inputs with flat regions, outliers, infinities and NaN, and consumers that amplify a
    rounding error. One in five is in float16."""

    most_steps = 7

    def __init__(self, seed):
        self.dtype = np.float16 if seed % 5 == 3 else np.float32
        super().__init__(seed)

    def first_shape(self):
        """Half are large enough for Winograd's method."""
        if self.chance(0.5):
            return super().first_shape()
        return (1, self.pick(WIDE_CHANNELS), self.between(7, 20), self.between(7, 20))

    def input_values(self, shape):
        values = self.rng.standard_normal(shape)
        values = self.pick([values, values, np.abs(values), values > 0, np.round(2 * values)])
        values = np.array(values, self.dtype)
        for _ in range(self.between(0, 2)):
            values[self.region(shape)] = self.pick([0, 0, 0, 1])
        outlier = 6e4 if self.dtype == np.float16 else 10.0 ** self.between(4, 12)
        oddities = self.pick([[], [], [outlier, -outlier], [np.nan], [np.nan, np.inf, -np.inf]])
        for _ in range(self.between(1, 3) if oddities else 0):
            values.flat[self.rng.integers(values.size)] = self.pick(oddities)
        return values

    def region(self, shape):
        """A box, which mostly takes in all of the leading axes."""
        box = [slice(*sorted(self.rng.integers(0, extent + 1, 2))) for extent in shape]
        return (..., *box[-2:]) if self.chance(0.7) else tuple(box)

    def choices(self, rank):
        return super().choices(rank) + SENSITIVE_CONSUMERS * 3 + FILTERS * 5 * (rank == 4)


def changed(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


def activation(g, x, shape):
    op_type = g.pick(
        [
            "Relu",
            "Sigmoid",
            "Tanh",
            "HardSwish",
            "HardSigmoid",
            "LeakyRelu",
            "Gelu",
            "Neg",
            "Abs",
            "Clip",
            "Erf",
            "Identity",
        ]
    )
    bounds = [g.reals(bound) for bound in (-0.5, 1.5)] if op_type == "Clip" else []
    y = g.add(op_type, [x, *bounds], shape)
    if op_type in ("Sigmoid", "HardSigmoid") and g.chance(0.5):
        g.add("Mul", [x, y], shape)


def arithmetic(g, x, shape):
    other = [1 if g.chance(0.5) else extent for extent in shape] if g.chance(0.6) else shape
    other = other[g.between(0, len(shape)) :] if g.chance(0.3) else other
    pair = [x, g.tensor(other)]
    g.add(g.pick(["Add", "Add", "Sub", "Mul", "Max", "Min"]), pair[:: g.pick([1, -1])], shape)


def transpose(g, x, shape):
    order = g.rng.permutation(len(shape)).tolist()
    g.add("Transpose", [x], [shape[axis] for axis in order], perm=order)


def reshape(g, x, shape):
    axis = g.axis(x)
    if len(shape) < 5 and (axis == len(shape) - 1 or g.chance(0.5)):
        factor = g.pick([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
        target = (*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :])
    else:
        target = (*shape[:axis], np.prod(shape[axis : axis + 2]), *shape[axis + 2 :])
    g.add("Reshape", [x, g.constant(target)], target)


def strided_slice(g, x, shape):
    axis, step = g.axis(x), g.pick([1, 1, 2, 3, -1, -2])
    low = g.between(0, shape[axis] - 1)
    high = g.between(low, shape[axis] - 1)
    start, end = (low, high + 1) if step > 0 else (high, low - 1 - shape[axis])
    bounds = [g.constant([value]) for value in (start, end, axis, step)]
    g.add("Slice", [x, *bounds], changed(shape, axis, (high - low) // abs(step) + 1))


def split(g, x, shape):
    axis = g.axis(x)
    first = g.between(1, shape[axis])
    sizes = [size for size in (first, shape[axis] - first) if size]
    parts = [changed(shape, axis, size) for size in sizes]
    g.add_several("Split", [x, g.constant(sizes)], parts, axis=axis)


def concat(g, x, shape):
    axis = 1 if len(shape) == 4 and g.chance(0.6) else g.axis(x)
    fitting = [
        n
        for n, s in g.shapes.items()
        if len(s) == len(shape) and changed(s, axis, 0) == changed(shape, axis, 0)
    ]
    parts = [(name, g.shapes[name][axis]) for name in (x, *g.rng.choice(fitting, g.between(1, 2)))]
    if g.chance(0.3):
        parts.append((g.tensor(changed(shape, axis, 2)), 2))
    names, sizes = zip(*[parts[i] for i in g.rng.permutation(len(parts))], strict=True)
    g.add("Concat", list(map(str, names)), changed(shape, axis, sum(sizes)), axis=axis)


def expand(g, x, shape):
    target = [g.between(1, 3) if extent == 1 else extent for extent in shape]
    g.add("Expand", [x, g.constant(target)], target)


def gather(g, x, shape):
    axis = g.axis(x)
    indices = g.rng.integers(-shape[axis], shape[axis], g.between(1, 5))
    g.add("Gather", [x, g.constant(indices)], changed(shape, axis, len(indices)), axis=axis)


def pad(g, x, shape):
    before, after = g.rng.integers(0, 3, (2, len(shape))) * (
        np.arange(len(shape)) >= len(shape) - 2
    )
    filler = g.reals(g.pick([0, 0, -1]))
    mode = g.pick(["constant", "constant", "edge"])
    g.add("Pad", [x, g.constant([*before, *after]), filler], before + shape + after, mode=mode)


def reduce(g, x, shape):
    axes = sorted({g.axis(x), g.axis(x)})
    result = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
    g.add(g.pick(["ReduceMean", "ReduceMax", "ReduceMin"]), [x, g.constant(axes)], result)


def softmax(g, x, shape):
    g.add("Softmax", [x], shape, axis=g.axis(x))


def layer_normalization(g, x, shape):
    g.add(
        "LayerNormalization", [x, g.weights(shape[-1:]), g.weights(shape[-1:])], shape, epsilon=0.1
    )


def matmul(g, x, shape):
    columns, depth = g.pick(CHANNELS), shape[-1]
    if len(shape) < 2 or shape[-2] > max(CHANNELS) or g.chance(0.6):
        g.add("MatMul", [x, g.weights((depth, columns), depth)], (*shape[:-1], columns))
        return
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    other = g.add("Transpose", [g.tensor(shape)], [shape[axis] for axis in order], perm=order)
    scores = g.add("MatMul", [x, other], (*shape[:-1], shape[-2]))
    g.add("Div", [scores, g.reals(depth)], g.shapes[scores])


def window(g, size, dilates):
    """The attributes of a window that fits, and the size of its output."""
    kernel = np.full(2, g.pick([1, 3, 3, 5])) if g.chance(0.7) else g.rng.integers(1, 5, 2)
    strides = np.full(2, g.pick([1, 1, 2])) if g.chance(0.8) else g.rng.integers(1, 4, 2)
    dilations = g.rng.integers(1, 3, 2) if dilates and g.chance(0.2) else np.ones(2, int)
    span = (kernel - 1) * dilations + 1
    pads = np.tile(span // 2, (2, 1)) if g.chance(0.6) else g.rng.integers(0, kernel, (2, 2))
    room = size + pads.sum(axis=0) - span
    if room.min() < 0:
        return window(g, size, dilates)
    lists = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    return {name: x.ravel().tolist() for name, x in lists.items()}, room // strides + 1


def grouping(g, channels):
    """A number of groups, and of output channels."""
    groups = g.pick([1, 1, channels, g.pick([n for n in range(1, 5) if channels % n == 0])])
    return groups, g.pick(CHANNELS) if groups == 1 else groups * g.pick([1, 1, 1, 2, 3])


def conv(g, x, shape):
    attributes, size = window(g, shape[2:], dilates=True)
    groups, outputs = grouping(g, shape[1])
    filter_shape = (shape[1] // groups, *attributes["kernel_shape"])
    weights = g.weights((outputs, *filter_shape), np.prod(filter_shape))
    bias = [g.weights((outputs,))] * g.between(0, 1)
    g.add("Conv", [x, weights, *bias], (shape[0], outputs, *size), group=groups, **attributes)


def conv_transpose(g, x, shape):
    kernel, stride, extra = g.between(1, 4), g.between(1, 3), g.between(0, 2)
    margin, extra = g.between(0, (kernel - 1) // 2), extra % stride
    groups, outputs = grouping(g, shape[1])
    weights = g.weights((shape[1], outputs // groups, kernel, kernel), shape[1] // groups * kernel)
    size = [(extent - 1) * stride + kernel + extra - 2 * margin for extent in shape[2:]]
    attributes = {"strides": [stride] * 2, "pads": [margin] * 4, "output_padding": [extra] * 2}
    g.add("ConvTranspose", [x, weights], (shape[0], outputs, *size), group=groups, **attributes)


def pool(g, x, shape):
    attributes, size = window(g, shape[2:], dilates=False)
    if g.chance(0.5):
        g.add("MaxPool", [x], (*shape[:2], *size), **attributes)
    else:
        g.add(
            "AveragePool", [x], (*shape[:2], *size), count_include_pad=g.between(0, 1), **attributes
        )


def batch_normalization(g, x, shape):
    variance = g.reals(g.rng.uniform(0.5, 2, shape[1]))
    g.add("BatchNormalization", [x, *[g.weights(shape[1:2]) for _ in range(3)], variance], shape)


def resize(g, x, shape):
    scales = [1, 1, g.pick([1, 2, 2, 4]), g.pick([1, 2, 2, 4])]
    inputs = [x, "", g.constant(scales, np.float32)]
    g.add("Resize", inputs, np.multiply(shape, scales), mode=g.pick(["nearest", "linear"]))


def squeeze_and_excite(g, x, shape):
    means = g.add("GlobalAveragePool", [x], (*shape[:2], 1, 1))
    g.add("Mul", [x, g.add("Sigmoid", [means], g.shapes[means])], shape)


def shuffle_channels(g, x, shape):
    groups = 2 - shape[1] % 2
    grouped = (shape[0], groups, shape[1] // groups, *shape[2:])
    y = g.add("Reshape", [x, g.constant(grouped)], grouped)
    y = g.add("Transpose", [y], np.take(grouped, [0, 2, 1, 3, 4]), perm=[0, 2, 1, 3, 4])
    g.add("Reshape", [y, g.constant(shape)], shape)


def comparison(g, x, shape):
    op_type = g.pick(["Greater", "Less", "Equal", "GreaterOrEqual", "LessOrEqual"])
    truth = g.add(op_type, [x, g.reals(g.pick([0, 0, 0, 1, 9]))], shape)
    del g.shapes[truth]  # Nothing else takes bools.
    if g.chance(0.5):
        g.add("Cast", [truth], shape, to=g.element_type)
    else:
        g.add("Where", [truth, g.tensor(shape), g.reals(-1)], shape)


def rounding(g, x, shape):
    if g.chance(0.3):
        x = g.add("Div", [x, g.reals(g.pick([3, 9]))], shape)
    g.add(g.pick(["Sign", "Floor", "Ceil", "Round"]), [x], shape)


def root_or_logarithm(g, x, shape):
    if g.chance(0.6):
        x = g.add(g.pick(["Abs", "Relu"]), [x], shape)
    if g.chance(0.3):
        x = g.add("Add", [x, g.reals(g.pick([1e-6, 1e-40]))], shape)
    g.add(g.pick(["Sqrt", "Sqrt", "Log"]), [x], shape)


def division(g, x, shape):
    """By a magnitude, since engines may differ in the sign of a zero."""
    divisor = g.add("Abs", [x], shape)
    if g.chance(0.5):
        divisor = g.add("Add", [divisor, g.reals(1e-7)], shape)
    g.add("Div", [g.tensor(shape), divisor], shape)


def cast(g, x, shape):
    """To the other type of float, and back."""
    other = TensorProto.FLOAT16 if g.dtype == np.float32 else TensorProto.FLOAT
    between = g.add("Cast", [x], shape, to=other)
    del g.shapes[between]
    g.add("Cast", [between], shape, to=g.element_type)


def filter_3x3(g, x, shape, weights):
    dilation = g.pick([1, 1, 1, 2])
    attributes = {"pads": [dilation] * 4, "dilations": [dilation] * 2}
    outputs = len(g.constants[weights])
    return g.add("Conv", [x, weights], changed(shape, 1, outputs), **attributes)


def trained_filter(g, x, shape):
    y = filter_3x3(g, x, shape, g.weights((g.pick(WIDE_CHANNELS), shape[1], 3, 3), 9 * shape[1]))
    if g.chance(0.3):  # A branch for reparameterization.
        branch = g.weights((g.shapes[y][1], shape[1], 1, 1), shape[1])
        g.add("Add", [y, g.add("Conv", [x, branch], g.shapes[y])], g.shapes[y])


def fixed_filter(g, x, shape):
    """Counts, takes differences, or sums up a local energy. A sensitive consumer follows."""
    outputs = g.pick(WIDE_CHANNELS)
    mixing = g.pick([np.ones((outputs, shape[1])), np.eye(outputs, shape[1])])
    taps = g.pick([np.ones((3, 3)), np.ones((3, 3)), np.outer([1, 2, 1], [-1, 0, 1])])
    if g.chance(0.3):
        x = g.add("Mul", [x, x], shape)
    y = filter_3x3(g, x, shape, g.reals(np.multiply.outer(mixing, taps)))
    for move in g.rng.choice([activation, pool, transpose, shuffle_channels], g.between(0, 1)):
        move(g, y, g.shapes[y])
        y = g.nodes[-1].output[0]
    g.pick(SENSITIVE_CONSUMERS)(g, y, g.shapes[y])


SENSITIVE_CONSUMERS = [comparison, comparison, rounding, root_or_logarithm, division, cast]
FILTERS = [trained_filter, trained_filter, fixed_filter]
# The common ones are listed more than once.
ANY_RANK = [
    *[activation, arithmetic] * 4,
    *[concat, matmul] * 2,
    transpose, reshape, strided_slice, split, expand, gather, pad, reduce, softmax,
    layer_normalization,
]  # fmt: skip
PICTURES = [
    *[conv] * 8,
    *[pool] * 2,
    conv_transpose, batch_normalization, resize, squeeze_and_excite, shuffle_channels,
]  # fmt: skip
