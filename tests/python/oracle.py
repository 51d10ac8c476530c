"""What ONNX Runtime gives for a graph, and how far a right answer may lie from that.

One tolerance will not do for a graph with outliers and comparisons. So each node runs several
times, on operands perturbed by far more than a rounding error, as in Monte Carlo arithmetic. An
element's deviation over those samples is its tolerance. The perturbation is in proportion to each
value and spares arithmetic on integers. Zeros, counts and the windows beside an outlier are
therefore checked strictly.

A float16 graph is computed in float32, and rounded at its casts and outputs.
"""

import functools
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from single_node import make_model, open_onnxruntime

# Samples come in pairs with opposite perturbations, so that one of them crosses a near threshold.
PAIRS = 4
PERTURBATION = 1e-3
# Of an element, or of a typical one of its tensor.
TOLERANCE = 1e-4

VIEWS = {"Transpose", "Reshape", "Slice", "Split", "Concat", "Expand", "Gather", "Pad", "Identity"}
COMPARISONS = {"Greater", "Less", "Equal", "GreaterOrEqual", "LessOrEqual"}
DISCONTINUOUS = COMPARISONS | {"Sign", "Floor", "Ceil", "Round"}
SELECTIONS = {"Relu", "Clip", "Max", "Min", "MaxPool", "ReduceMax", "ReduceMin"}
NEVER_ROUND = VIEWS | DISCONTINUOUS | SELECTIONS | {"Abs", "Neg", "Cast", "Where"}
GEMMS = {"Conv", "ConvTranspose", "MatMul"}
EXACT_ON_INTEGERS = GEMMS | {"Add", "Sub", "Mul", "Div", "AveragePool", "ReduceMean"}
# ONNX Runtime computes these to within an absolute error, and not a relative one.
APPROXIMATED = {"Sigmoid", "Tanh", "Erf", "Gelu", "Softmax", "HardSigmoid", "HardSwish", "Log"}
# Whether these make NaN of an infinity, or overflow on a huge value, depends on the method.
WEIGHTED_SUMS = GEMMS | {"Resize", "LayerNormalization", "BatchNormalization", "Softmax", "Gelu"}
WINDOWS = {"MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMax", "ReduceMin", "ReduceMean"}
# These read the same elements, and never drop a NaN.
NAN_CARRIERS = {"MaxPool": "AveragePool", "ReduceMax": "ReduceMean", "ReduceMin": "ReduceMean"}


@dataclass
class Estimate:
    samples: np.ndarray  # The first is unperturbed.
    is_undefined: np.ndarray  # Where a correct result may be anything.


@dataclass
class Expectation:
    expected: np.ndarray
    tolerance: np.ndarray
    is_checked: np.ndarray

    def check(self, actual):
        assert (actual.dtype, actual.shape) == (self.expected.dtype, self.expected.shape)
        with np.errstate(invalid="ignore"):
            is_close = np.abs(actual.astype(np.float64) - self.expected) <= self.tolerance
        is_right = is_close | is_same(actual, self.expected) | ~self.is_checked
        first = tuple(np.argwhere(~is_right)[:1].ravel())
        assert is_right.all(), (
            f"{np.sum(~is_right)} of {actual.size} are wrong. At {first} is {actual[first]}, "
            f"not {self.expected[first]} within {self.tolerance[first]}"
        )


def is_same(a, b):
    return (a == b) | (np.isnan(a) & np.isnan(b))


def differ_in_kind(samples):
    """Where some are finite, NaN or one of the infinities, and others are not."""
    kinds = np.where(np.isfinite(samples), 0, samples)
    return ~is_same(kinds, kinds[0]).all(axis=0)


def deviation_of(samples):
    return np.abs(samples.astype(np.float64) - samples[0]).max(axis=0)


def is_near(samples, point):
    return np.abs(samples[0] - point) < deviation_of(samples)


def is_integral(x):
    """Whether all are integers, small enough for float32 to hold sums of many products."""
    finite = x[np.isfinite(x)]
    return np.all((finite == np.round(finite)) & (np.abs(finite) <= 4096))


def widen(x):
    return x.astype(np.float32) if x.dtype == np.float16 else x


class NodeRunner:
    """Runs one node in ONNX Runtime. Its operands are arrays, by position."""

    def __init__(self, node, operands, op_type=None):
        self.node = helper.make_node(op_type or node.op_type, [], node.output)
        self.node.attribute.extend(node.attribute)
        self.node.input.extend("" if x is None else f"x{i}" for i, x in enumerate(operands))
        model = make_model([self.node], self.feeds(operands), node.output)
        self.session = open_onnxruntime(model.SerializeToString())

    def feeds(self, operands):
        named = zip(self.node.input, operands, strict=True)
        return {name: np.asarray(x) for name, x in named if name}

    def __call__(self, operands):
        return [widen(y) for y in self.session.run(None, self.feeds(operands))]


class Oracle:
    def __init__(self, graph):
        self.rng = np.random.default_rng(0)
        self.is_half = graph.dtype == np.float16
        self.constants = {name: widen(x) for name, x in graph.constants.items()}
        self.estimates = {
            name: Estimate(np.stack([widen(x)] * (1 + 2 * PAIRS)), np.zeros(x.shape, bool))
            for name, x in graph.feeds.items()
        }
        for node in graph.nodes:
            self.add(node)

    def operands(self, node, values, sample=None):
        """`values` has those that are not constant."""
        picked = {name: x if sample is None else x[sample] for name, x in values.items()}
        return [picked.get(name, self.constants.get(name)) for name in node.input]

    def noise(self, shape):
        draws = self.rng.standard_normal((PAIRS, *shape[1:]), np.float32) * PERTURBATION
        return np.concatenate([np.zeros_like(draws[:1]), draws, -draws])

    def perturb(self, samples):
        return samples * (1 + self.noise(samples.shape))

    def add(self, node):
        inputs = {name: self.estimates[name] for name in node.input if name in self.estimates}
        samples = {name: x.samples for name, x in inputs.items()}
        plain = self.operands(node, samples, 0)
        rounds = node.op_type not in NEVER_ROUND and not (
            node.op_type in EXACT_ON_INTEGERS
            and all(map(is_integral, self.operands(node, samples)))
        )
        if rounds:
            samples = {name: self.perturb(x) for name, x in samples.items()}
        run = self.runner(node, plain)
        results = [run(self.operands(node, samples, sample)) for sample in range(1 + 2 * PAIRS)]
        reach = self.tracer(node, plain)
        undefined = reach({name: self.undefined_in(node, name) for name in inputs})
        nans = {name: np.isnan(x[0]) for name, x in samples.items()}
        if node.op_type == "Resize":  # A NaN may or may not pass through a weight of zero.
            shares = run(self.operands(node, {name: np.float32(x) for name, x in nans.items()}))
            undefined[0] |= reach(nans)[0] & (shares[0] == 0)
        for number, name in enumerate(node.output):
            y = np.stack([outputs[number] for outputs in results])
            if node.op_type == "MaxPool":  # ONNX Runtime starts from the lowest finite float.
                y[y == np.finfo(np.float32).min] = -np.inf
            if node.op_type in SELECTIONS | {"Sign", "Softmax"}:  # It may also drop a NaN.
                y[:, reach(nans)[0]] = np.nan
            if rounds:
                y = self.perturb(y) + self.absolute_error(node, samples, y)
            is_unstable = ~is_same(y, y[0]).all(axis=0) if node.op_type in DISCONTINUOUS else False
            self.estimates[name] = Estimate(y, undefined[number] | differ_in_kind(y) | is_unstable)

    def runner(self, node, operands):
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT16:
            return lambda operands: [widen(operands[0].astype(np.float16))]
        return NodeRunner(node, operands)

    def absolute_error(self, node, samples, y):
        """Of an approximation, and of a filter whose taps are each known to the largest's ulp."""
        if node.op_type in APPROXIMATED:
            return self.noise(y.shape) / 100 * (samples[node.input[0]] != 0)
        if node.op_type != "Conv" or node.input[1] not in self.constants:
            return 0
        x = np.nan_to_num(np.abs(samples[node.input[0]][0]), posinf=0)
        weights = self.constants[node.input[1]]
        largest = np.abs(weights).max(axis=(2, 3), keepdims=True) + np.zeros_like(weights)
        operands = [x, largest, *[None] * (len(node.input) - 2)]
        return self.noise(y.shape) / 100 * NodeRunner(node, operands)(operands)[0]

    def undefined_in(self, node, name):
        """The elements of an input that make undefined whatever they reach."""
        x = self.estimates[name]
        if node.op_type in WEIGHTED_SUMS:
            magnitudes = np.abs(x.samples[0])
            return x.is_undefined | (magnitudes > 1e17) | ((magnitudes > 0) & (magnitudes < 1e-17))
        # No sample is likely to hit the one point that matters to these.
        if node.op_type in COMPARISONS:
            return x.is_undefined | is_near(x.samples, self.constants[node.input[1]])
        if node.op_type in ("Div", "Log", "Sign", "Ceil") and name == node.input[-1]:
            return x.is_undefined | is_near(x.samples, 0)
        return x.is_undefined

    def tracer(self, node, operands):
        """Returns a function from masks of the inputs to masks of the outputs that read those."""
        if node.op_type not in VIEWS | WINDOWS | WEIGHTED_SUMS - {"Gelu", "Softmax"}:
            return functools.partial(self.trace_elementwise, node, operands)

        def trace(masks):
            marked = {name: np.where(x, np.nan, 1).astype(np.float32) for name, x in masks.items()}
            return [np.isnan(y) for y in run(self.operands(node, marked))]

        run = NodeRunner(node, operands, NAN_CARRIERS.get(node.op_type))
        return trace

    @staticmethod
    def trace_elementwise(node, operands, masks):
        reached = np.zeros(np.broadcast_shapes(*map(np.shape, operands)), bool)
        for mask in masks.values():
            reached |= mask
        if node.op_type == "Softmax":
            reached |= reached.any(axis=node.attribute[0].i, keepdims=True)
        return [reached]

    def expectation(self, name):
        estimate = self.estimates[name]
        samples = estimate.samples.astype(np.float16 if self.is_half else np.float32)
        expected = samples[0]
        magnitudes = np.nan_to_num(np.abs(expected, dtype=np.float64), posinf=0)
        typical = np.median(magnitudes[magnitudes > 0]) if magnitudes.any() else 0
        # The farthest sample is perturbed too, and may fall short of an answer on its side.
        deviation = deviation_of(samples) * (1 + 10 * PERTURBATION)
        tolerance = deviation + TOLERANCE * np.maximum(magnitudes, typical)
        if self.is_half:
            tolerance += np.spacing(np.abs(expected))
        is_undefined = estimate.is_undefined | differ_in_kind(samples)
        return Expectation(expected, tolerance, ~is_undefined)


def expectations_for(graph):
    """An expectation for each output."""
    with np.errstate(all="ignore"):
        oracle = Oracle(graph)
        return {name: oracle.expectation(name) for name in graph.outputs}
