"""What ONNX Runtime gives for a graph, and how far a right answer may lie from that.

One tolerance will not do for a graph with outliers and comparisons. So each node runs several
times, on operands disturbed by far more than a rounding error, and an element's spread over those
trials is its tolerance. The disturbance is in proportion to each value and spares arithmetic on
whole numbers. Zeros, counts and the windows beside an outlier are therefore held strictly.

A float16 graph is computed in float32, and rounded at its casts and outputs.
"""

import functools
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from single_node import make_model, open_onnxruntime

# Trials come in pairs with opposite disturbances, so that one of them crosses a near threshold.
PAIRS = 4
DISTURBANCE = 1e-3
# Of an element, or of a typical one of its tensor.
TOLERANCE = 1e-4

VIEWS = {"Transpose", "Reshape", "Slice", "Split", "Concat", "Expand", "Gather", "Pad", "Identity"}
COMPARISONS = {"Greater", "Less", "Equal", "GreaterOrEqual", "LessOrEqual"}
STEPS = COMPARISONS | {"Sign", "Floor", "Ceil", "Round"}
PICKS = {"Relu", "Clip", "Max", "Min", "MaxPool", "ReduceMax", "ReduceMin"}
NEVER_ROUND = VIEWS | STEPS | PICKS | {"Abs", "Neg", "Cast", "Where"}
PRODUCTS = {"Conv", "ConvTranspose", "MatMul"}
EXACT_ON_WHOLE_NUMBERS = PRODUCTS | {"Add", "Sub", "Mul", "Div", "AveragePool", "ReduceMean"}
# ONNX Runtime computes these to within an absolute error, and not a relative one.
APPROXIMATED = {"Sigmoid", "Tanh", "Erf", "Gelu", "Softmax", "HardSigmoid", "HardSwish", "Log"}
# Whether these make NaN of an infinity, or overflow on a huge value, depends on the method.
MIXERS = PRODUCTS | {"Resize", "LayerNormalization", "BatchNormalization", "Softmax", "Gelu"}
WINDOWS = {"MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMax", "ReduceMin", "ReduceMean"}
# These read the same elements, and never drop a NaN.
NAN_CARRIERS = {"MaxPool": "AveragePool", "ReduceMax": "ReduceMean", "ReduceMin": "ReduceMean"}


@dataclass
class Estimate:
    trials: np.ndarray  # The first is undisturbed.
    is_open: np.ndarray  # Where right answers may be anything.


@dataclass
class Verdict:
    expected: np.ndarray
    tolerance: np.ndarray
    is_decided: np.ndarray

    def check(self, actual):
        assert (actual.dtype, actual.shape) == (self.expected.dtype, self.expected.shape)
        with np.errstate(invalid="ignore"):
            is_close = np.abs(actual.astype(np.float64) - self.expected) <= self.tolerance
        is_right = is_close | is_same(actual, self.expected) | ~self.is_decided
        first = tuple(np.argwhere(~is_right)[:1].ravel())
        assert is_right.all(), (
            f"{np.sum(~is_right)} of {actual.size} are wrong. At {first} is {actual[first]}, "
            f"not {self.expected[first]} within {self.tolerance[first]}"
        )


def is_same(a, b):
    return (a == b) | (np.isnan(a) & np.isnan(b))


def differ_in_kind(trials):
    """Where some are finite, NaN or one of the infinities, and others are not."""
    kinds = np.where(np.isfinite(trials), 0, trials)
    return ~is_same(kinds, kinds[0]).all(axis=0)


def spread_of(trials):
    return np.abs(trials.astype(np.float64) - trials[0]).max(axis=0)


def is_near(trials, point):
    return np.abs(trials[0] - point) < spread_of(trials)


def is_whole(x):
    """And small enough for float32 to hold sums of many products."""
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

    def operands(self, node, values, trial=None):
        """`values` has those that are not constant."""
        picked = {name: x if trial is None else x[trial] for name, x in values.items()}
        return [picked.get(name, self.constants.get(name)) for name in node.input]

    def noise(self, shape):
        draws = self.rng.standard_normal((PAIRS, *shape[1:]), np.float32) * DISTURBANCE
        return np.concatenate([np.zeros_like(draws[:1]), draws, -draws])

    def disturb(self, trials):
        return trials * (1 + self.noise(trials.shape))

    def add(self, node):
        inputs = {name: self.estimates[name] for name in node.input if name in self.estimates}
        trials = {name: x.trials for name, x in inputs.items()}
        plain = self.operands(node, trials, 0)
        rounds = node.op_type not in NEVER_ROUND and not (
            node.op_type in EXACT_ON_WHOLE_NUMBERS
            and all(map(is_whole, self.operands(node, trials)))
        )
        if rounds:
            trials = {name: self.disturb(x) for name, x in trials.items()}
        run = self.runner(node, plain)
        results = [run(self.operands(node, trials, trial)) for trial in range(1 + 2 * PAIRS)]
        reach = self.tracer(node, plain)
        opened = reach({name: self.opens(node, name) for name in inputs})
        nans = {name: np.isnan(x[0]) for name, x in trials.items()}
        if node.op_type == "Resize":  # A NaN may or may not pass through a weight of zero.
            shares = run(self.operands(node, {name: np.float32(x) for name, x in nans.items()}))
            opened[0] |= reach(nans)[0] & (shares[0] == 0)
        for number, name in enumerate(node.output):
            y = np.stack([outputs[number] for outputs in results])
            if node.op_type == "MaxPool":  # ONNX Runtime starts from the lowest finite float.
                y[y == np.finfo(np.float32).min] = -np.inf
            if node.op_type in PICKS | {"Sign", "Softmax"}:  # It may also drop a NaN.
                y[:, reach(nans)[0]] = np.nan
            if rounds:
                y = self.disturb(y) + self.absolute_error(node, trials, y)
            is_unsteady = ~is_same(y, y[0]).all(axis=0) if node.op_type in STEPS else False
            self.estimates[name] = Estimate(y, opened[number] | differ_in_kind(y) | is_unsteady)

    def runner(self, node, operands):
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT16:
            return lambda operands: [widen(operands[0].astype(np.float16))]
        return NodeRunner(node, operands)

    def absolute_error(self, node, trials, y):
        """Of an approximation, and of a filter whose taps are each known to the largest's ulp."""
        if node.op_type in APPROXIMATED:
            return self.noise(y.shape) / 100 * (trials[node.input[0]] != 0)
        if node.op_type != "Conv" or node.input[1] not in self.constants:
            return 0
        x = np.nan_to_num(np.abs(trials[node.input[0]][0]), posinf=0)
        weights = self.constants[node.input[1]]
        largest = np.abs(weights).max(axis=(2, 3), keepdims=True) + np.zeros_like(weights)
        operands = [x, largest, *[None] * (len(node.input) - 2)]
        return self.noise(y.shape) / 100 * NodeRunner(node, operands)(operands)[0]

    def opens(self, node, name):
        """The elements of an input that leave open whatever they reach."""
        x = self.estimates[name]
        if node.op_type in MIXERS:
            magnitudes = np.abs(x.trials[0])
            return x.is_open | (magnitudes > 1e17) | ((magnitudes > 0) & (magnitudes < 1e-17))
        # No trial is likely to hit the one point that matters to these.
        if node.op_type in COMPARISONS:
            return x.is_open | is_near(x.trials, self.constants[node.input[1]])
        if node.op_type in ("Div", "Log", "Sign", "Ceil") and name == node.input[-1]:
            return x.is_open | is_near(x.trials, 0)
        return x.is_open

    def tracer(self, node, operands):
        """Gives a function from masks of the inputs to masks of the outputs that read those."""
        if node.op_type not in VIEWS | WINDOWS | MIXERS - {"Gelu", "Softmax"}:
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

    def verdict(self, name):
        estimate = self.estimates[name]
        trials = estimate.trials.astype(np.float16 if self.is_half else np.float32)
        expected = trials[0]
        magnitudes = np.nan_to_num(np.abs(expected, dtype=np.float64), posinf=0)
        typical = np.median(magnitudes[magnitudes > 0]) if magnitudes.any() else 0
        # The farthest trial is disturbed too, and may fall short of an answer on its side.
        spread = spread_of(trials) * (1 + 10 * DISTURBANCE)
        tolerance = spread + TOLERANCE * np.maximum(magnitudes, typical)
        if self.is_half:
            tolerance += np.spacing(np.abs(expected))
        is_open = estimate.is_open | differ_in_kind(trials)
        return Verdict(expected, tolerance, ~is_open)


def judge(graph):
    """A verdict for each output."""
    with np.errstate(all="ignore"):
        oracle = Oracle(graph)
        return {name: oracle.verdict(name) for name in graph.outputs}
