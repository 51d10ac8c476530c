"""Vector kernels keep the accuracy of the C library, at the arguments where shortcuts fail."""

import numpy as np
import pytest
from onnx import helper

from single_node import DEVICES, Node, make_model, random, run_falconet

FLOATS = [np.float32, np.float64]


def cpu_result(op_type, *inputs, **attributes):
    node = Node(op_type, *inputs, **attributes)
    return run_falconet(node.model(), node.feeds, "cpu")[0]


def assert_within_steps(actual, expected, steps):
    with np.errstate(over="ignore"):
        rounded = expected.astype(actual.dtype)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
    np.testing.assert_array_max_ulp(actual[is_finite], rounded[is_finite], steps)


def mixed_magnitudes(dtype, largest):
    """Large and small ones share each vector."""
    magnitudes = np.random.default_rng(0).permutation(np.geomspace(1e-20, largest, 4001))
    return (magnitudes * np.resize([1, -1], magnitudes.size)).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("op_type", "function"), [("Sin", np.sin), ("Cos", np.cos), ("Tan", np.tan)]
)
def test_trigonometry_at_huge_angles_and_beside_the_zeros(op_type, function, dtype):
    x = np.concatenate(
        [mixed_magnitudes(dtype, 1e30), np.arange(3000) * np.pi / 2, [np.inf, np.nan]], dtype=dtype
    )
    with np.errstate(invalid="ignore"):
        assert_within_steps(cpu_result(op_type, x), function(x.astype(np.longdouble)), 8)


@pytest.mark.parametrize("dtype", FLOATS)
def test_powers_have_the_special_values_of_the_c_library(dtype):
    values = np.array([0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, 30, np.inf, -np.inf, np.nan], dtype)
    base, exponent = np.meshgrid(values, values)
    with np.errstate(all="ignore"):
        expected = np.power(base.astype(np.longdouble), exponent)
    assert_within_steps(cpu_result("Pow", base, exponent), expected, 4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_remainders_of_floats_are_exact(dtype):
    x = mixed_magnitudes(dtype, 1e30)
    for divisor in (x[::-1].copy(), np.full_like(x, 2 * np.pi), np.ones_like(x)):
        np.testing.assert_array_equal(cpu_result("Mod", x, divisor, fmod=1), np.fmod(x, divisor))


def exported_phase(length):
    """The angle of a real signal's spectrum, with atan2 spelled out as PyTorch does."""
    lines = [
        ("STFT", ["signal", "hop", "window"], "spectrum", {}),
        ("Gather", ["spectrum", "first"], "x", {"axis": 3}),
        ("Gather", ["spectrum", "second"], "y", {"axis": 3}),
        ("Div", ["y", "x"], "ratio", {}),
        ("Atan", ["ratio"], "angle", {}),
        ("Greater", ["y", "zero"], "is_above", {}),
        ("Add", ["angle", "pi"], "above", {}),
        ("Sub", ["angle", "pi"], "below", {}),
        ("Where", ["is_above", "above", "below"], "turned", {}),
        ("Less", ["x", "zero"], "is_left", {}),
        ("Where", ["is_left", "turned", "angle"], "phase", {}),
    ]
    nodes = [helper.make_node(kind, inputs, [name], **rest) for kind, inputs, name, rest in lines]
    integers = {"hop": length, "first": 0, "second": 1}
    constants = {name: np.array(value) for name, value in integers.items()}
    constants |= {"zero": np.array(0, np.float32), "pi": np.array(np.pi, np.float32)}
    constants["window"] = np.ones(length, np.float32)
    feeds = {"signal": random(1, 50 * length, 1)}
    return make_model(nodes, feeds, ["phase"], constants), feeds


@pytest.mark.parametrize("device", DEVICES)
def test_a_real_bin_has_the_phase_that_atan2_gives(device):
    model, feeds = exported_phase(20)
    (phase,) = run_falconet(model, feeds, device)
    spectrum = np.fft.rfft(feeds["signal"].reshape(1, 50, 20).astype(np.float64))
    spectrum[..., [0, -1]] = spectrum[..., [0, -1]].real
    np.testing.assert_allclose(phase, np.angle(spectrum), atol=1e-4)
