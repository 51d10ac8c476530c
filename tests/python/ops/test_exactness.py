"""Zeros, counts and subnormals stay exact, and a division of integers by zero is an error."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import falconet
from single_node import DEVICES, Node, assert_same, make_model, open_device, random, run_falconet

CHANNELS = 32
ONES = np.ones((CHANNELS, CHANNELS, 3, 3), np.float32)


def node(op_type, inputs, outputs, **attributes):
    return helper.make_node(op_type, inputs.split(), outputs.split(), name=outputs, **attributes)


def count(source, result):
    return node("Conv", f"{source} ones", result, pads=[1] * 4)


def mask_with_a_hole():
    mask = (random(1, CHANNELS, 30, 30) < 1).astype(np.float32)
    mask[..., 7:20, 9:23] = 0
    return mask


def window_sums(x):
    padded = np.pad(x.sum(axis=1, keepdims=True), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.repeat(windows.sum(axis=(4, 5)), CHANNELS, axis=1)


@pytest.mark.parametrize("device", DEVICES)
def test_a_partial_convolution_renormalizes_by_exact_counts(device):
    nodes = [
        count("mask", "counts"),
        node("Clip", "counts zero one", "valid"),
        node("Add", "counts epsilon", "divisor"),
        node("Div", "valid divisor", "y"),
    ]
    numbers = {"zero": 0, "one": 1, "epsilon": 1e-8}
    constants = {"ones": ONES} | {name: np.float32(x) for name, x in numbers.items()}
    feeds = {"mask": mask_with_a_hole()}
    (y,) = run_falconet(make_model(nodes, feeds, ["y"], constants), feeds, device)
    counts = window_sums(feeds["mask"])
    np.testing.assert_array_equal(y, counts.clip(0, 1) / (counts + constants["epsilon"]))


@pytest.mark.parametrize("device", DEVICES)
def test_zeros_stay_exact_behind_trained_weights_without_a_bias(device):
    x, pruned = np.abs(random(1, CHANNELS, 32, 32)), np.abs(random(CHANNELS, CHANNELS, 3, 3))
    x[:, :16, 8:24, 8:24] = pruned[:, 16:] = 0
    nodes = [
        node("Conv", "x pruned", "energy", pads=[1] * 4),
        node("Conv", "energy mixer", "mixed"),
        node("Sqrt", "mixed", "y"),
    ]
    constants = {"pruned": pruned, "mixer": np.abs(random(8, CHANNELS, 1, 1))}
    (y,) = run_falconet(make_model(nodes, {"x": x}, ["y"], constants), {"x": x}, device)
    assert not y[..., 9:23, 9:23].any()


@pytest.mark.parametrize("tap", [(1, 1), (0, 1), (1, 2)])
def test_a_pruned_tap_takes_nothing_from_an_outlier(tap):
    x, weights = random(1, CHANNELS, 32, 32), random(CHANNELS, CHANNELS, 3, 3)
    weights[..., tap[0], tap[1]] = 0
    constants, nodes = {"w": weights}, [node("Conv", "x w", "y", pads=[1] * 4)]
    model = make_model(nodes, {"x": x}, ["y"], constants)
    pixel = (..., 10 - tap[0], 10 - tap[1])
    expected = run_falconet(model, {"x": x}, "reference")[0][pixel]
    x[0, 0, 9, 9] = 1e12
    assert_same(run_falconet(model, {"x": x}, "cpu")[0][pixel], expected)


def test_quotients_of_zeros_infinities_and_nan():
    x = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 2, -1e-40])
    with np.errstate(all="ignore"):
        Node("Div", x[:, None], x).gives(x[:, None] / x)
        for device in DEVICES:
            model = make_model([node("Div", "x x", "y")], {"x": x}, ["y"])
            assert_same(run_falconet(model, {"x": x}, device)[0], x / x)


@pytest.mark.parametrize("device", DEVICES)
def test_counts_stay_integral_for_a_consumer_in_a_later_stage(device):
    nodes = [
        count("mask", "counts"),
        node("NonZero", "mask", "places"),
        node("Floor", "counts", "y"),
    ]
    feeds = {"mask": mask_with_a_hole()}
    y, _ = run_falconet(make_model(nodes, feeds, ["y", "places"], {"ones": ONES}), feeds, device)
    np.testing.assert_array_equal(y, window_sums(feeds["mask"]))


@pytest.mark.parametrize("device", DEVICES)
def test_counts_stay_integral_for_a_consumer_outside_their_loop(device):
    body = helper.make_graph(
        [node("Identity", "goes_on", "still"), count("before", "after")],
        "body",
        [
            helper.make_tensor_value_info("turn", TensorProto.INT64, []),
            helper.make_tensor_value_info("goes_on", TensorProto.BOOL, []),
            helper.make_tensor_value_info("before", TensorProto.FLOAT, None),
        ],
        [helper.make_empty_tensor_value_info(name) for name in ("still", "after")],
    )
    nodes = [node("Loop", "once true mask", "counts", body=body), node("Floor", "counts", "y")]
    constants = {"ones": ONES, "once": np.int64(1), "true": np.bool_(True)}
    feeds = {"mask": mask_with_a_hole()}
    (y,) = run_falconet(make_model(nodes, feeds, ["y"], constants), feeds, device)
    np.testing.assert_array_equal(y, window_sums(feeds["mask"]))


@pytest.mark.parametrize("length", [41, 47, 55])
def test_the_mean_of_ones_is_one(length):
    """For these lengths, the product with the reciprocal is less."""
    ones = np.ones((1, 9, 1, length), np.float32)
    for mean in (
        Node("ReduceMean", ones, [3]),
        Node("AveragePool", ones, kernel_shape=[1, length]),
    ):
        mean.gives(ones[..., :1], tolerance=0)


@pytest.mark.parametrize("count", [2, 5000])
def test_a_subnormal_guards_a_logarithm(count):
    tiny = np.float32(1e-40)
    for (y,) in Node("Add", np.zeros(count, np.float32), tiny).results():
        np.testing.assert_array_equal(y, tiny)
    Node("Log", np.full(count, tiny)).gives([-92.10341] * count, tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize(
    ("op_type", "attributes"), [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})]
)
@pytest.mark.parametrize("fed", ["x0 x1", "x0", ""])
def test_dividing_an_integer_by_zero_is_an_error(dtype, op_type, attributes, fed):
    divisors = np.ones(3000, dtype)
    divisors[-2] = 0
    division = Node(op_type, np.ones(3000, dtype), divisors, **attributes)
    feeds = {name: division.feeds[name] for name in fed.split()}
    for device in DEVICES:
        with pytest.raises(falconet.Error, match=f'"subject" \\({op_type}\\).*divided by zero'):
            run_falconet(division.model(feeds), feeds, device)


@pytest.mark.parametrize("device", DEVICES)
def test_the_division_is_named_among_its_neighbours_and_the_session_goes_on(device):
    nodes = [node("Sub", "a b", "gap"), node("Div", "a gap", "ratio"), node("Add", "ratio b", "y")]
    feeds = {"a": np.int32([6, 4]), "b": np.int32([4, 4])}
    source = make_model(nodes, feeds, ["y"]).SerializeToString()
    session = falconet.Session(source, device=open_device(device))
    with pytest.raises(falconet.Error, match=r'"ratio" \(Div\).*divided by zero'):
        session.run(feeds)
    assert_same(session.run(feeds | {"b": np.int32([4, 3])})["y"], np.int32([7, 7]))
