"""OrtValue and IOBinding. ONNX Runtime passes the same tests."""

import numpy as np
import pytest
from onnx import TensorProto

import falconet.ort
from sample_models import random, two_outputs


@pytest.fixture
def session(engine):
    return engine.InferenceSession(two_outputs().SerializeToString())


def test_a_value_shares_its_array_and_describes_it(engine):
    array = np.arange(6).reshape(2, 3)
    value = engine.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type()) == ([2, 3], "tensor(int64)")
    assert (value.element_type(), value.tensor_size_in_bytes()) == (TensorProto.INT64, 48)
    assert (value.data_ptr(), value.device_name()) == (array.ctypes.data, "cpu")
    assert (value.is_tensor(), value.has_value(), value.is_tensor_sequence()) == (True, True, False)
    value.update_inplace(array * 2)
    for seen in array, value.numpy(), np.asarray(value), np.from_dlpack(value):
        assert seen.tolist() == [[0, 2, 4], [6, 8, 10]]
    with pytest.raises(RuntimeError):
        value.update_inplace(np.arange(2))


def test_the_other_ways_to_make_one(engine):
    make = engine.OrtValue
    for element in np.float16, TensorProto.FLOAT16:
        assert make.ortvalue_from_shape_and_type([2], element).data_type() == "tensor(float16)"
    bits = make.ortvalue_from_numpy_with_onnx_type(np.uint16([1]), TensorProto.BFLOAT16)
    assert bits.data_type() == "tensor(bfloat16)"
    x = random(2, 3)
    assert make.from_dlpack(x).data_ptr() == x.ctypes.data
    np.testing.assert_array_equal(make.ortvalue_from_numpy(x.T).numpy(), x.T)
    with pytest.raises(RuntimeError):
        make.ortvalue_from_numpy(x, "cuda")


def test_values_go_into_a_run_and_come_out(engine, session):
    feed = {"x": engine.OrtValue.ortvalue_from_numpy(np.float32([1, -2]))}
    assert session.run(["size"], feed)[0].tolist() == [1, 2]
    assert session.run_with_ort_values(["negative"], feed)[0].numpy().tolist() == [-1, 2]


def test_bound_addresses_are_read_and_written_at_each_run(session):
    x, size, binding = random(3), np.zeros(3, np.float32), session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("size", "cpu", 0, TensorProto.FLOAT, size.shape, size.ctypes.data)
    binding.bind_output("negative")
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(size, abs(x))
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [abs(x), -x])
    assert binding.get_outputs()[0].data_ptr() == size.ctypes.data


def test_a_result_is_bound_as_the_next_input(session):
    binding = session.io_binding()
    binding.bind_cpu_input("x", np.float32([1, -2]))
    for expected in [-1, 2], [1, -2]:
        binding.clear_binding_outputs()
        binding.bind_output("negative")
        session.run_with_iobinding(binding)
        result = binding.get_outputs()[0]
        assert result.numpy().tolist() == expected
        binding.bind_ortvalue_input("x", result)


def test_one_value_is_bound_as_an_input_and_as_an_output(engine, session):
    binding, state = session.io_binding(), engine.OrtValue.ortvalue_from_numpy(np.float32([1, -2]))
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("negative", state)
    for expected in [-1, 2], [1, -2]:
        session.run_with_iobinding(binding)
        assert state.numpy().tolist() == expected


@pytest.mark.parametrize("size", [2, 4])
def test_a_bound_output_must_fit(engine, session, size):
    binding = session.io_binding()
    binding.bind_cpu_input("x", random(3))
    output = engine.OrtValue.ortvalue_from_shape_and_type([size], np.float32)
    binding.bind_ortvalue_output("size", output)
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


@pytest.mark.parametrize(
    ("cause", "name", "place"),
    [
        ("no input named 'z'", "z", ("cpu", 0, np.float32, [1], 64)),
        ("address 0", "x", ("cpu", 0, np.float32, [1], 0)),
        ("negative size", "x", ("cpu", 0, np.float32, [-1], 64)),
        ("no device 'cuda'", "x", ("cuda", 0, np.float32, [1], 64)),
        ("element type 8", "x", ("cpu", 0, TensorProto.STRING, [1], 64)),
    ],
)
def test_a_wrong_binding_names_its_cause(cause, name, place):
    binding = falconet.ort.InferenceSession(two_outputs().SerializeToString()).io_binding()
    with pytest.raises(falconet.Error, match=cause):
        binding.bind_input(name, *place)
