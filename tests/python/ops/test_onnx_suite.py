"""The onnx package's own test cases, through `falconet.backend`.

Each must give its expected values, or be refused as unsupported for a reason that is listed here.
"""

import json

import numpy as np
import onnx
import pytest

import falconet
from falconet import backend
from onnx_cases import cases, read_values, reason_to_refuse
from single_node import DEVICES, open_device

CASES = cases("node", "simple", "pytorch-converted", "pytorch-operator")

# Cases that run, but cannot be held to their expected values.
OTHER_GENERATOR = "the expected values are one draw from another random generator"
NOISY_ZEROS = "the exact answer is 0, and the expected values have a rounding error of 1.9e-7"
EXCEPTIONS = {
    "test_dft_inverse": NOISY_ZEROS,
    "test_dft_inverse_opset19": NOISY_ZEROS,
    **{
        f"test_bernoulli{variant}{form}": OTHER_GENERATOR
        for variant in ("", "_double", "_seed")
        for form in ("", "_expanded")
    },
}


def assert_close(actual, expected, rtol, atol):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rtol, atol)
    elif expected is None:
        assert actual is None
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, device):
    open_device(device)  # So that a GPU's driver is started once.
    model = onnx.load(case / "model.onnx")
    if reason_to_refuse(model):
        with pytest.raises(falconet.Error) as refusal:
            backend.prepare(model, device)
        assert refusal.value.code == "unsupported"
        return

    settings = case / "data.json"
    tolerances = json.loads(settings.read_text()) if settings.exists() else {}
    prepared = backend.prepare(model, device)
    for folder in sorted(case.glob("test_data_set_*")):
        actual = prepared.run(read_values(folder, "input", model.graph.input))
        expected = read_values(folder, "output", model.graph.output)
        if case.name in EXCEPTIONS:
            assert [(y.dtype, y.shape) for y in actual] == [(y.dtype, y.shape) for y in expected]
            pytest.xfail(EXCEPTIONS[case.name])
        assert_close(actual, expected, tolerances.get("rtol", 1e-3), tolerances.get("atol", 1e-7))


def test_a_single_node_runs():
    node = onnx.helper.make_node("Clip", ["x", "", "highest"], ["y"])
    outputs = falconet.backend.run_node(node, [np.float32([1, 5]), np.float32(3)])
    assert outputs["y"].tolist() == [1, 3]


def test_devices_go_by_the_names_that_onnx_uses():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
