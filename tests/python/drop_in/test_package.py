"""falconet.ort beside ONNX Runtime itself."""

import json
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import falconet
import falconet.ort as ort
import sample_models as samples
from sample_models import node, random, two_outputs

ROOT = Path(__file__).parents[3]
HANG_SECONDS = 60
FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"


def both(model):
    return [engine.InferenceSession(model.SerializeToString()) for engine in (ort, onnxruntime)]


def described(values):
    return [(each.name, each.type, each.shape) for each in values]


@pytest.mark.parametrize("element", ["FLOAT", "DOUBLE", "FLOAT16", "INT64", "UINT8", "BOOL"])
@pytest.mark.parametrize("shape", [["batch", 3, None], [], None], ids=str)
def test_tensors_are_described_alike(element, shape):
    ours, theirs = both(samples.unary("Identity", shape, getattr(TensorProto, element)))
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    assert described(ours.get_outputs()) == described(theirs.get_outputs())


def test_sequences_are_lists_of_arrays():
    x, y = (helper.make_tensor_sequence_value_info(name, samples.FLOAT, [2]) for name in "xy")
    ours, theirs = both(samples.model([node("Identity", ["x"], "y")], [x], [y]))
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    feed = {"x": [random(2), -random(2)]}
    np.testing.assert_equal(ours.run(None, feed), theirs.run(None, feed))


def test_metadata_is_alike():
    model = samples.unary()
    model.producer_name, model.domain, model.doc_string, model.model_version = "p", "d", "text", 7
    model.graph.doc_string = "about"
    helper.set_model_props(model, {"names": "{0: 'café'}"})
    ours, theirs = (session.get_modelmeta() for session in both(model))
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}


@pytest.mark.parametrize("names", [None, [], ["size"], ["size", "negative"]], ids=str)
@pytest.mark.parametrize("x", [random(3), [1, -2.5]], ids=["array", "list"])
def test_outputs_come_as_asked_for(names, x):
    ours, theirs = (session.run(names, {"x": x}) for session in both(two_outputs()))
    assert isinstance(ours, list)
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("names", "feed", "cause"),
    [
        (None, {}, '"x"'),
        (None, {"x": random(3), "z": [1]}, '"z"'),
        (None, {"x": np.zeros(3)}, "float64"),
        (None, {"x": [[1], [2, 3]]}, "not an array of float32"),
        (["other"], {"x": random(3)}, '"other"'),
    ],
)
def test_a_mistake_names_its_cause(names, feed, cause):
    with pytest.raises(falconet.Error, match=cause):
        ort.InferenceSession(two_outputs().SerializeToString()).run(names, feed)


def test_options_have_the_same_defaults_and_set_the_threads():
    options, theirs = ort.SessionOptions(), onnxruntime.SessionOptions()
    for name in options.__slots__:
        if not name.startswith("_"):
            default = getattr(theirs, name)
            assert getattr(options, name) == getattr(default, "value", default)
    options.intra_op_num_threads = 3
    session = ort.InferenceSession(two_outputs().SerializeToString(), options)
    assert session.session.report().threads == 3


def test_what_cannot_be_honoured_is_a_warning():
    model = two_outputs().SerializeToString()
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = ort.InferenceSession(
            model, providers=[("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="no profile"):
        ort.InferenceSession(model, ort.SessionOptions(enable_profiling=True))


def test_terminate_stops_a_run_from_another_thread():
    session = ort.InferenceSession(samples.loop().SerializeToString())
    options = ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(falconet.Error, match="cancelled"):
        session.run(None, {"x": random(4), "trips": np.array(samples.ENDLESS)}, options)
    options.terminate = False
    (y,) = session.run(None, {"x": [0, 0, 0, 0], "trips": np.array(2)}, options)
    assert y.tolist() == [2] * 4


def test_mistakes_raise_onnxruntimes_classes(engine, tmp_path):
    errors = engine.capi.onnxruntime_pybind11_state
    session = engine.InferenceSession(two_outputs().SerializeToString())
    for kind, function, *arguments in [
        (errors.NoSuchFile, engine.InferenceSession, tmp_path / "absent.onnx"),
        (errors.InvalidProtobuf, engine.InferenceSession, b"not a model"),
        (errors.InvalidArgument, session.run, None, {"x": np.zeros(3)}),
        (ValueError, session.run, None, {}),
        (RuntimeError, engine.SessionOptions().get_session_config_entry, "absent"),
    ]:
        with pytest.raises(kind):
            function(*arguments)


def test_each_of_onnxruntimes_exceptions_is_a_falconet_error():
    ours, theirs = (each.capi.onnxruntime_pybind11_state for each in (ort, onnxruntime))
    for name, kind in vars(theirs).items():
        if isinstance(kind, type) and issubclass(kind, Exception):
            assert issubclass(getattr(ours, name), falconet.Error)


def test_the_same_providers_are_known():
    assert ort.get_all_providers() == onnxruntime.get_all_providers()


def test_entries_are_kept(engine):
    session, run = engine.SessionOptions(), engine.RunOptions()
    session.add_session_config_entry("key", "one")
    run.add_run_config_entry("key", "two")
    assert (session.get_session_config_entry("key"), run.get_run_config_entry("key")) == (
        "one",
        "two",
    )


def test_a_scalar_input_takes_a_vector_of_one(engine):
    session = engine.InferenceSession(samples.unary(shape=[]).SerializeToString())
    assert session.run(None, {"x": np.float32([2])})[0] == -2


@pytest.mark.parametrize(("way", "axis"), [("name", "n"), ("denotation", "DATA_BATCH")])
def test_an_override_fixes_an_axis(engine, way, axis):
    options = engine.SessionOptions()
    getattr(options, f"add_free_dimension_override_by_{way}")(axis, 3)
    session = engine.InferenceSession(two_outputs().SerializeToString(), options)
    assert session.get_inputs()[0].shape == [3]
    assert session.run(["size"], {"x": random(3)})[0].shape == (3,)
    with pytest.raises(engine.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(["size"], {"x": random(4)})


def test_a_session_of_fixed_shapes_is_ready_when_it_opens():
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    for model, x in (samples.convolutional(), random(1, 3, 20, 20)), (two_outputs(), random(3)):
        session = ort.InferenceSession(model.SerializeToString(), options)
        opened = session.session.report()
        session.run(None, {"x": x})
        later = session.session.report()
        assert (later.plans_made, later.weights_packed) == (1, opened.weights_packed)
        assert opened.plans_made == 1


def test_a_run_goes_on_beside_an_endless_one(engine):
    session = engine.InferenceSession(samples.loop().SerializeToString())
    options = engine.RunOptions()

    def count(trips, options=None):
        return session.run(None, {"x": [0, 0, 0, 0], "trips": np.array(trips)}, options)[0][0]

    with ThreadPoolExecutor(4) as pool:
        endless = pool.submit(count, samples.ENDLESS, options)
        try:
            assert list(pool.map(count, range(50), timeout=HANG_SECONDS)) == list(range(50))
        finally:
            options.terminate = True
        assert isinstance(endless.exception(), engine.capi.onnxruntime_pybind11_state.Fail)


def test_run_async_calls_back_with_the_outputs_or_the_error(engine):
    options, calls = engine.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = engine.InferenceSession(two_outputs().SerializeToString(), options)

    def finished(x):
        session.run_async(["size"], {"x": x}, lambda *arguments: calls.put(arguments), "mine")
        return calls.get(timeout=HANG_SECONDS)

    (size,), data, error = finished(np.float32([-2]))
    assert (size.tolist(), data, error) == ([2], "mine", "")
    outputs, _, error = finished(np.zeros(3))
    assert (outputs, bool(error)) == ([], True)


def test_a_model_in_memory_finds_external_data_in_a_folder_or_in_memory(engine, tmp_path):
    (model, w), x = samples.with_external_data(tmp_path), random(1, 32)
    in_folder, in_memory, data = engine.SessionOptions(), engine.SessionOptions(), w.tobytes()
    in_folder.add_session_config_entry(FOLDER_ENTRY, str(tmp_path))
    in_memory.add_external_initializers_from_files_in_memory(["weights"], [data], [len(data)])
    for options in in_folder, in_memory:
        (y,) = engine.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})
        np.testing.assert_allclose(y, x @ w, atol=1e-4)


def test_external_data_may_not_lie_outside_its_folder(tmp_path):
    model, _ = samples.with_external_data(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/weights").symlink_to(tmp_path / "weights")
    options = ort.SessionOptions()
    options.add_session_config_entry(FOLDER_ENTRY, str(tmp_path / "inner"))
    with pytest.raises(falconet.Error, match="outside"):
        ort.InferenceSession(model.SerializeToString(), options)


def test_the_file_for_an_optimized_model_can_be_opened(engine, tmp_path):
    options = engine.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    engine.InferenceSession(two_outputs().SerializeToString(), options)
    assert engine.InferenceSession(tmp_path / "saved.onnx").run(["size"], {"x": [-2]}) == [2]


def test_variables_choose_the_device_unless_the_program_does(monkeypatch):
    model = two_outputs().SerializeToString()
    monkeypatch.setenv("FALCONET_DEVICE", "reference")
    assert ort.InferenceSession(model).session.device.name == "reference"
    assert ort.InferenceSession(model, device="cpu").session.device.name == "cpu"
    monkeypatch.setenv("FALCONET_PRECISION", "fp7")
    with pytest.raises(falconet.Error, match=r"precision.*fp7"):
        ort.InferenceSession(model)


IDENTIFY = """
import importlib, json, pathlib, sys
sys.modules["onnxruntime"] = importlib.import_module(sys.argv[1])
import magika

found = magika.Magika().identify_paths([pathlib.Path(path) for path in sys.argv[2:]])
print(json.dumps({each.output.label: each.score for each in found}))
assert ("onnxruntime.capi" in sys.modules) == (sys.argv[1] == "onnxruntime")
"""


def test_magika_tells_the_types_of_files_by_their_contents():
    files = {
        "python": "python/falconet/_session.py",
        "cpp": "src/runtime/session.cpp",
        "java": "java/src/org/falconet/Session.java",
        "markdown": "docs/architecture.md",
        "shell": "scripts/setup",
        "jpeg": "scripts/demo_files/coffee.jpg",
    }

    def identify(engine):
        command = [
            sys.executable,
            "-c",
            IDENTIFY,
            engine,
            *(ROOT / file for file in files.values()),
        ]
        folder = Path(falconet.__file__).parents[1]
        return json.loads(subprocess.check_output(command, cwd=folder))

    ours = identify("falconet.ort")
    assert list(ours) == list(files)
    assert ours == pytest.approx(identify("onnxruntime"), abs=1e-4)
