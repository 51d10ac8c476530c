"""The C interface. ONNX Runtime's own library passes the same tests, at the same offsets."""

import ctypes
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest
from onnx import TensorProto, helper

import sample_models as samples
from c_interface import Failure, integers, pointers, strings
from sample_models import node, random, two_outputs, value

FAIL, INVALID_ARGUMENT, NO_SUCH_FILE, INVALID_PROTOBUF, NOT_IMPLEMENTED = 1, 2, 3, 7, 9
HANG_SECONDS = 60
FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"
TYPES = "FLOAT DOUBLE FLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL"


def failure_of(function, *arguments):
    with pytest.raises(Failure) as caught:
        function(*arguments)
    return caught.value


def test_a_classifier_gives_the_same_results_from_a_file_and_from_bytes(ours, theirs, tmp_path):
    model, feed = samples.convolutional(), {"x": random(1, 3, 20, 20)}
    expected = theirs.run(theirs.open(model), feed, ["y"])
    for source in model, samples.save(model, tmp_path / "model.onnx"):
        np.testing.assert_allclose(ours.run(ours.open(source), feed, ["y"]), expected, atol=1e-4)


@pytest.mark.parametrize("element", TYPES.split())
def test_each_element_type_is_described_and_passes_through(api, element):
    number = getattr(TensorProto, element)
    session = api.open(samples.unary("Identity", ["batch", 3, None], number))
    assert api.signature(session, "Input") == {"x": (number, [-1, 3, -1], [b"batch", b"", b""])}
    x = np.arange(12).reshape(2, 3, 2).astype(helper.tensor_dtype_to_np_dtype(number))
    np.testing.assert_array_equal(api.run(session, {"x": x}, ["y"])[0], x, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3)], ids=str)
def test_scalars_and_empty_tensors_pass_through(api, shape):
    x = np.ones(shape, np.float32)
    (y,) = api.run(api.open(samples.unary(shape=shape)), {"x": x}, ["y"])
    np.testing.assert_array_equal(y, -x, strict=True)


def test_a_scalar_input_takes_a_vector_of_one(api):
    assert api.run(api.open(samples.unary(shape=[])), {"x": np.float32([2])}, ["y"])[0] == -2


def test_sequences(api):
    x, y = (helper.make_tensor_sequence_value_info(name, samples.FLOAT, [2]) for name in "xy")
    session = api.open(samples.model([node("Identity", ["x"], "y")], [x], [y]))
    assert api.signature(session, "Output") == {"y": ("sequence", (1, [2], [b""]))}
    arrays = [random(2), -random(2)]
    sequence = api.get("CreateValue", pointers([api.wrap(each) for each in arrays]), 2, 2)
    (result,) = api.run_values(session, {"x": sequence}, {"y": None})
    np.testing.assert_array_equal(api.read(result), arrays)


def test_optionals(api):
    kind = helper.make_optional_type_proto(helper.make_tensor_type_proto(samples.FLOAT, [2]))
    x, y = helper.make_value_info("x", kind), value("y", [], TensorProto.BOOL)
    session = api.open(samples.model([node("OptionalHasElement", ["x"], "y")], [x], [y]))
    assert api.signature(session, "Input") == {"x": ("optional", (1, [2], [b""]))}
    assert [api.run(session, feed, ["y"]) for feed in ({"x": random(2)}, {})] == [[True], [False]]


def test_metadata(api):
    model = samples.unary()
    model.producer_name, model.domain, model.doc_string, model.model_version = "p", "d", "text", 7
    model.graph.doc_string = "about"
    helper.set_model_props(model, {"a": "café", "b": ""})
    metadata, allocator = api.get("SessionGetModelMetadata", api.open(model)), api.allocator
    parts = "ProducerName", "Domain", "Description", "GraphName", "GraphDescription"
    texts = [api.text(f"ModelMetadataGet{part}", metadata, allocator) for part in parts]
    assert texts == ["p", "d", "text", "sample", "about"]
    assert api.get("ModelMetadataGetVersion", metadata, kind=c_int64) == 7
    found = [
        api.text("ModelMetadataLookupCustomMetadataMap", metadata, allocator, k) for k in "abc"
    ]
    assert found == ["café", "", None]
    keys = POINTER(c_char_p)()
    listing = "ModelMetadataGetCustomMetadataMapKeys", metadata, allocator, byref(keys)
    count = api.get(*listing, kind=c_int64)
    assert sorted(keys[:count]) == [b"a", b"b"]


def test_a_tensor_from_an_allocator(api):
    tensor = api.get(
        "CreateTensorAsOrtValue", api.allocator, integers([2, 3]), 2, TensorProto.INT32
    )
    data = api.get("GetTensorMutableData", tensor)
    assert api.get("TensorAt", tensor, integers([1, 1]), 2) == data + 16
    assert failure_of(api.get, "TensorAt", tensor, integers([1, 3]), 2).code == INVALID_ARGUMENT
    info = api.get("GetTensorTypeAndShape", tensor)
    assert api.get("GetTensorShapeElementCount", info, kind=c_size_t) == 6
    element, sizes = c_int(), POINTER(c_int64)()
    in_place = "GetTensorElementTypeAndShapeDataReference", tensor, byref(element), byref(sizes)
    rank = api.get(*in_place, kind=c_size_t)
    assert (element.value, sizes[:rank]) == (TensorProto.INT32, [2, 3])
    memory = api.get("GetTensorMemoryInfo", tensor)
    assert api.get("MemoryInfoGetName", memory, kind=c_char_p) == b"Cpu"


def test_a_programs_own_allocator_is_used_and_repaid(api):
    block, memory, freed = np.zeros(64, np.uint8), api.memory, []
    functions = [
        CFUNCTYPE(c_void_p, c_void_p, c_size_t)(lambda _, size: block.ctypes.data),
        CFUNCTYPE(None, c_void_p, c_void_p)(lambda _, address: freed.append(address)),
        CFUNCTYPE(c_void_p, c_void_p)(lambda _: memory),
    ]
    allocator = pointers([1, *(ctypes.cast(each, c_void_p) for each in functions), 0, 0, 0, 0])
    tensor = api.get("CreateTensorAsOrtValue", allocator, integers([4]), 1, TensorProto.FLOAT)
    assert api.get("GetTensorMutableData", tensor) == block.ctypes.data
    api.plain("ReleaseValue", tensor)
    assert freed == [block.ctypes.data]


def test_an_output_is_written_in_place_and_must_fit(api):
    session, x = api.open(two_outputs()), random(3)
    size, short = np.zeros(3, np.float32), np.zeros(2, np.float32)
    api.run_values(session, {"x": api.wrap(x)}, {"size": api.wrap(size)})
    np.testing.assert_array_equal(size, abs(x))
    for wrong in short, np.zeros(4, np.float32), np.zeros(3, np.int32):
        failure_of(api.run_values, session, {"x": api.wrap(x)}, {"size": api.wrap(wrong)})


def test_one_value_is_bound_as_an_input_and_as_an_output(api):
    session, state = api.open(samples.unary()), np.float32([1, -2])
    binding, shared = api.get("CreateIoBinding", session), api.wrap(state)
    api.call("BindInput", binding, "x", shared)
    api.call("BindOutput", binding, "y", shared)
    for expected in [-1, 2], [1, -2]:
        api.call("RunWithBinding", session, api.get("CreateRunOptions"), binding)
        assert state.tolist() == expected


def test_results_outlive_later_runs_and_their_session(api):
    session, arrays = api.open(two_outputs()), [random(size) for size in (5, 5, 3, 9, 5, 5, 2)]
    kept = []
    for x in arrays:
        api.run(
            session, {"x": x + 1}, ["negative"]
        )  # Released at once, for its memory to be reused.
        kept += api.run_values(session, {"x": api.wrap(x)}, {"negative": None})
    api.plain("ReleaseSession", session)
    np.testing.assert_equal([api.read(each) for each in kept], [-x for x in arrays])


def test_binding(api):
    session, x, size = api.open(two_outputs()), random(3), np.zeros(3, np.float32)
    binding = api.get("CreateIoBinding", session)
    api.call("BindInput", binding, "x", api.wrap(x))
    api.call("BindOutput", binding, "size", api.wrap(size))
    api.call("BindOutputToDevice", binding, "negative", api.memory)
    for _ in range(2):
        x += 1
        api.call("RunWithBinding", session, api.get("CreateRunOptions"), binding)
        values = POINTER(c_void_p)()
        count = api.get(
            "GetBoundOutputValues", binding, api.allocator, byref(values), kind=c_size_t
        )
        np.testing.assert_array_equal([api.read(each) for each in values[:count]], [abs(x), -x])
        np.testing.assert_array_equal(size, abs(x))
    names, lengths = c_void_p(), POINTER(c_size_t)()
    api.get("GetBoundOutputNames", binding, api.allocator, byref(names), byref(lengths))
    assert (ctypes.string_at(names, 12), lengths[:2]) == (b"sizenegative", [4, 8])


@pytest.mark.parametrize(
    ("function", "axis"),
    [("AddFreeDimensionOverrideByName", "n"), ("AddFreeDimensionOverride", "DATA_BATCH")],
)
def test_an_override_fixes_an_axis(api, function, axis):
    options = api.get("CreateSessionOptions")
    api.call(function, options, axis, 3)
    session = api.open(two_outputs(), api.get("CloneSessionOptions", options))
    assert api.signature(session, "Input")["x"][1] == [3]
    assert api.run(session, {"x": random(3)}, ["size"])[0].shape == (3,)
    assert failure_of(api.run, session, {"x": random(4)}, ["size"]).code == INVALID_ARGUMENT


def test_entries_are_kept(api):
    options, buffer, size = (
        api.get("CreateSessionOptions"),
        ctypes.create_string_buffer(8),
        c_size_t(),
    )
    api.call("AddSessionConfigEntry", options, "key", "value")
    assert [api.get("HasSessionConfigEntry", options, k, kind=c_int) for k in ("key", "no")] == [
        1,
        0,
    ]
    api.call("GetSessionConfigEntry", options, "key", None, byref(size))
    api.call("GetSessionConfigEntry", options, "key", buffer, byref(size))
    assert (size.value, buffer.value) == (6, b"value")
    failure_of(api.call, "GetSessionConfigEntry", options, "key", buffer, byref(c_size_t(5)))
    run = api.get("CreateRunOptions")
    api.call("AddRunConfigEntry", run, "key", "value")
    assert api.plain("GetRunConfigEntry", run, "key", result=c_char_p) == b"value"


def test_a_model_in_memory_finds_external_data_in_a_folder_or_in_memory(api, tmp_path):
    (model, w), x = samples.with_external_data(tmp_path), random(1, 32)
    in_folder, in_memory = api.get("CreateSessionOptions"), api.get("CreateSessionOptions")
    api.call("AddSessionConfigEntry", in_folder, FOLDER_ENTRY, tmp_path)
    files = strings(["weights"]), pointers([w.ctypes.data]), pointers([w.nbytes]), 1
    api.call("AddExternalInitializersFromFilesInMemory", in_memory, *files)
    for options in in_folder, in_memory:
        (y,) = api.run(api.open(model, options), {"x": x}, ["y"])
        np.testing.assert_allclose(y, x @ w, atol=1e-4)


def test_external_data_may_not_lie_outside_its_folder(ours, tmp_path):
    model, _ = samples.with_external_data(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/weights").symlink_to(tmp_path / "weights")
    options = ours.get("CreateSessionOptions")
    ours.call("AddSessionConfigEntry", options, FOLDER_ENTRY, tmp_path / "inner")
    assert "outside" in str(failure_of(ours.open, model, options))


def test_mistakes_have_onnxruntimes_codes(api, tmp_path):
    session, x = api.open(two_outputs()), random(3)
    (tmp_path / "text.onnx").write_text("not a model")
    too_few_bytes = api.memory, x.ctypes.data, 8, integers([3]), 1, TensorProto.FLOAT
    for code, *call in [
        (NO_SUCH_FILE, api.open, tmp_path / "absent.onnx"),
        (INVALID_PROTOBUF, api.open, tmp_path / "text.onnx"),
        (INVALID_ARGUMENT, api.run, session, {"z": x}, ["size"]),
        (INVALID_ARGUMENT, api.run, session, {"x": x}, ["other"]),
        (INVALID_ARGUMENT, api.run, session, {"x": np.zeros(3)}, ["size"]),
        (INVALID_ARGUMENT, api.run, session, {"x": random(3, 1)}, ["size"]),
        (INVALID_ARGUMENT, api.get, "CreateTensorWithDataAsOrtValue", *too_few_bytes),
    ]:
        assert failure_of(*call).code == code


def test_what_falconet_lacks_is_named(ours):
    text = "CreateTensorAsOrtValue", ours.allocator, integers([1]), 1, TensorProto.STRING
    provider = "SessionOptionsAppendExecutionProvider", ours.get("CreateSessionOptions"), "QNN"
    for cause, *call in [
        ("element type 8", ours.get, *text),
        ("QNN", ours.call, *provider, None, None, 0),
        ("Unheard", ours.open, samples.unary("Unheard")),
        ("Cuda", ours.get, "CreateAllocator", None, ours.get("CreateMemoryInfo", "Cuda", 0, 0, 0)),
    ]:
        failure = failure_of(*call)
        assert failure.code == NOT_IMPLEMENTED
        assert str(failure).startswith("Falconet: ")
        assert cause in str(failure)


def test_a_run_goes_on_beside_an_endless_one_until_that_is_terminated(api):
    session, options = api.open(samples.loop()), api.get("CreateRunOptions")

    def count(trips, options=None):
        feed = {"x": np.zeros(4, np.float32), "trips": np.array(trips)}
        return api.run(session, feed, ["y"], options)[0][0]

    with ThreadPoolExecutor(4) as pool:
        endless = pool.submit(count, samples.ENDLESS, options)
        try:
            assert list(pool.map(count, range(50), timeout=HANG_SECONDS)) == list(range(50))
        finally:
            api.call("RunOptionsSetTerminate", options)
        assert endless.exception().code == FAIL
    api.call("RunOptionsUnsetTerminate", options)
    assert count(2, options) == 2


def test_run_async_calls_back_from_another_thread(api):
    options, x, calls = api.get("CreateSessionOptions"), random(3), queue.Queue()
    api.call("SetIntraOpNumThreads", options, 2)
    session = api.open(two_outputs(), options)

    @CFUNCTYPE(None, c_void_p, POINTER(c_void_p), c_size_t, c_void_p)
    def done(context, outputs, count, status):
        calls.put((context, outputs[:count], status, threading.get_ident()))

    def finished(array):
        fed, wanted = (
            (strings(["x"]), pointers([api.wrap(array)]), 1),
            (strings(["size"]), 1, pointers([None])),
        )
        api.call("RunAsync", session, None, *fed, *wanted, done, 77)
        return calls.get(timeout=HANG_SECONDS)

    context, (size,), status, thread = finished(x)
    assert (context, status) == (77, None)
    assert thread != threading.get_ident()
    np.testing.assert_array_equal(api.read(size), abs(x))
    _, outputs, status, _ = finished(np.zeros(3))
    assert outputs == []
    assert failure_of(api.check, status).code == INVALID_ARGUMENT


def logged_on_opening(api, threads=1):
    messages, options = [], api.get("CreateSessionOptions")
    kind = CFUNCTYPE(None, c_void_p, c_int, c_char_p, c_char_p, c_char_p, c_char_p)
    log = kind(lambda *arguments: messages.append(arguments[-1].decode()))
    api.call("SetUserLoggingFunction", options, log, None)
    api.call("SetSessionLogSeverityLevel", options, 1)
    api.call("SetIntraOpNumThreads", options, threads)
    api.open(two_outputs(), options)
    return "\n".join(messages)


def test_variables_choose_the_device_and_the_log_says_so(ours, monkeypatch):
    assert logged_on_opening(ours, 3).startswith("Falconet: version")
    assert "on cpu in fp32; threads: 3" in logged_on_opening(ours, 3)
    monkeypatch.setenv("FALCONET_DEVICE", "reference")
    assert "on reference" in logged_on_opening(ours)


@pytest.mark.parametrize("variable", ["FALCONET_DEVICE", "FALCONET_PRECISION"])
def test_a_wrong_variable_is_named(ours, monkeypatch, variable):
    monkeypatch.setenv(variable, "abacus")
    with pytest.raises(Failure, match=f"{variable}.*abacus"):
        ours.open(two_outputs())
