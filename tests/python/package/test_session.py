import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from onnx import helper

import falconet
import sample_models as samples
from bench import accuracy
from sample_models import node, value


def session_of(model, **options):
    return falconet.Session(model.SerializeToString(), **options)


def two_outputs():
    nodes = [node("Neg", ["x"], "inner"), node("Relu", ["inner"], "z"), node("Neg", ["z"], "a")]
    return samples.model(nodes, [value("x", [2])], [value("z", [2]), value("a", [2])])


X = np.float32([1, -2])


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_agrees_with_onnx_runtime(device):
    model = samples.convolutional().SerializeToString()
    feeds = {"x": samples.random(1, 3, 20, 20)}
    (expected,) = onnxruntime.InferenceSession(model).run(None, feeds)
    actual = falconet.Session(model, device=device).run(feeds)["y"]
    assert accuracy.relative_error(actual, expected) < 1e-5


def test_opens_a_path_bytes_or_a_model(tmp_path):
    path = samples.save(samples.unary(), tmp_path / "é.onnx")
    data = path.read_bytes()
    for source in (path, str(path), data, bytearray(data), memoryview(data), falconet.Model(path)):
        assert falconet.Session(source).run({"x": X})["y"].tolist() == [-1, 2]


def test_external_data_comes_from_the_folder_or_a_resolver(tmp_path):
    weights = {"w": np.float32([10, 20])}
    model = samples.model(
        [node("Add", ["x", "w"], "y")], [value("x", [2])], [value("y", [2])], weights
    )
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    resolved = falconet.Model(
        path.read_bytes(), external_data=lambda name: (tmp_path / name).read_bytes()
    )
    for source in (path, resolved):
        assert falconet.Session(source).run({"x": X})["y"].tolist() == [11, 18]


def test_describes_inputs_outputs_and_metadata():
    model = samples.unary(shape=["batch", 3, None])
    helper.set_model_props(model, {"names": "cat"})
    session = session_of(model)
    assert session.inputs == [falconet.ValueInfo("x", np.float32, ("batch", 3, None), False, False)]
    assert session.outputs[0].name == "y"
    assert session_of(samples.unary()).inputs[0].shape is None
    assert session.model.metadata.properties == {"names": "cat"}
    assert session.model.metadata.opsets == {"": 18}


def test_outputs_come_in_the_order_of_the_model_or_of_the_request():
    session = session_of(two_outputs())
    assert list(session.run({"x": X})) == ["z", "a"]
    assert list(session.run({"x": X}, outputs=["a", "z"])) == ["a", "z"]
    assert list(session.run({"x": X}, outputs=["a"])) == ["a"]


def test_inner_values_can_be_outputs():
    results = session_of(two_outputs(), extra_outputs=["inner"]).run({"x": X})
    assert results["inner"].tolist() == [-1, 2]


def test_the_caller_owns_the_outputs():
    session = session_of(samples.unary("Identity"))
    given = X.copy()
    first = session.run({"x": given})["y"]
    first += 1
    session.run({"x": given * 7})
    del session
    gc.collect()
    assert first.tolist() == [2, -1]
    assert given.tolist() == [1, -2]


@settings(deadline=None, derandomize=True, database=None)
@given(st.data(), numpy_strategies.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_takes_any_view_of_an_array(data, shape):
    whole = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    view = np.asarray(whole[data.draw(numpy_strategies.basic_indices(shape, allow_newaxis=True))])
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    result = session_of(samples.unary()).run({"x": view})["y"]
    np.testing.assert_array_equal(result, -view, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        np.broadcast_to(X, (3, 2)),
        X.astype(">f4"),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1),
        np.array([(0, 1), (0, -2)], "u1,f4")["f1"],
        np.float32(3),
    ],
    ids=["read-only broadcast", "big-endian", "unaligned", "field of records", "scalar"],
)
def test_takes_unusual_arrays(array):
    np.testing.assert_array_equal(session_of(samples.unary()).run({"x": array})["y"], -array)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefd", ml_dtypes.bfloat16])
def test_every_type_goes_in_and_comes_out(dtype):
    array = np.array([0, 1, 100]).astype(dtype)
    session = session_of(
        samples.unary("Identity", [3], helper.np_dtype_to_tensor_dtype(array.dtype))
    )
    assert session.inputs[0].dtype == array.dtype
    np.testing.assert_array_equal(session.run({"x": array})["y"], array, strict=True)


def passing_on(declared_type):
    declared = [[helper.make_value_info(name, declared_type)] for name in "xy"]
    return session_of(samples.model([node("Identity", ["x"], "y")], *declared))


def test_sequences_are_lists():
    tensor = helper.make_tensor_type_proto(samples.FLOAT, None)
    session = passing_on(helper.make_sequence_type_proto(tensor))
    result = session.run({"x": [X, X[:1]]})["y"]
    assert [each.tolist() for each in result] == [[1, -2], [1]]
    assert not np.shares_memory(result[0], X)
    assert session.run({"x": []})["y"] == []


def test_an_empty_optional_is_none():
    tensor = helper.make_tensor_type_proto(samples.FLOAT, None)
    session = passing_on(helper.make_optional_type_proto(tensor))
    assert session.run({"x": None})["y"] is None
    assert session.run({})["y"] is None
    assert session.run({"x": X})["y"].tolist() == [1, -2]


def test_an_empty_optional_sequence_is_not_an_empty_sequence():
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(samples.FLOAT, None))
    session = passing_on(helper.make_optional_type_proto(sequence))
    assert session.run({"x": None})["y"] is None
    assert session.run({"x": []})["y"] == []


def test_names_need_not_be_utf8():
    model = samples.model([node("Neg", ["@@@@"], "y")], [value("@@@@", [2])], [value("y", [2])])
    session = falconet.Session(model.SerializeToString().replace(b"@@@@", b"a\xff\xfeb"))
    assert session.run({session.inputs[0].name: X})["y"].tolist() == [-1, 2]


def test_report_says_what_is_really_used():
    device = falconet.Device("cpu", max_isa="portable")
    report = session_of(samples.unary(), device=device, threads=2, precision="bf16").report()
    assert (report.device, report.isa, report.threads) == ("cpu", "portable", 2)
    assert (report.precision, report.fallbacks) == ("fp32", [])


def test_a_prepared_session_plans_nothing_more():
    session = session_of(samples.unary(shape=["length"]))
    session.prepare({"x": [2]})
    plans = session.report().plans_made
    session.run({"x": X})
    assert session.report().plans_made == plans > 0


def test_trim_hands_memory_back_and_the_session_still_works():
    session = session_of(samples.convolutional())
    feeds = {"x": samples.random(1, 3, 20, 20)}
    before = session.run(feeds)["y"]
    held = session.report().working_bytes
    session.trim()
    assert session.report().working_bytes < held
    np.testing.assert_array_equal(session.run(feeds)["y"], before)


@pytest.mark.parametrize(
    "share", [lambda session: session, falconet.Session.clone], ids=["one session", "clones"]
)
def test_threads_get_their_own_results(share):
    session = session_of(samples.convolutional(64))
    inputs = [samples.random(1, 3, 64, 64) * scale for scale in range(1, 5)]
    expected = [session.run({"x": x})["y"] for x in inputs]
    packings = session.report().weights_packed

    def work(x):
        mine = share(session)
        return [mine.run({"x": x})["y"] for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        for results, wanted in zip(pool.map(work, inputs), expected, strict=True):
            np.testing.assert_array_equal(results, [wanted] * 20)
    assert session.report().weights_packed == packings


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.run({"w": X}), '"w".*"x"'),
        (lambda s: s.run({}), '"x".*missing'),
        (lambda s: s.run({"x": X.astype(float)}), "float64.*float32"),
        (lambda s: s.run({"x": X[:1]}), r"\[1\].*\[2\]"),
        (lambda s: s.run({"x": "text"}), "<U4"),
        (lambda s: s.run({"x": [[1], [1, 2]]}), "not an array"),
        (lambda s: s.run({"x": np.zeros([1] * 13, np.float32)}), "rank 13"),
        (lambda s: s.run({0: X}), "name"),
        (lambda s: s.run([X]), "dict"),
        (lambda s: s.run({"x": X}, outputs=["q"]), '"q"'),
        (lambda s: s.run({"x": X}, outputs="y"), "list of names"),
        (lambda s: s.run({"x": X}, timeout=float("nan")), "timeout"),
        (lambda s: s.run({"x": X}, timeout=-1), "timeout"),
        (lambda s: s.run({"x": X}, cancel=True), "CancelToken"),
        (lambda s: s.prepare({"x": [-2]}), "size"),
        (lambda s: s.prepare({"x": 2}), "shapes"),
        (lambda s: falconet.Session(s.model, precision="int8"), "fp32, fp16, bf16"),
        (lambda s: falconet.Session(s.model, threads=-1), "threads"),
        (lambda s: falconet.Session(s.model, device="abacus"), "abacus.*cpu"),
        (lambda s: falconet.Session(None), "a path or bytes"),
        (lambda s: falconet.Session(b""), "empty"),
    ],
)
def test_every_mistake_is_a_falconet_error_that_names_its_cause(call, cause):
    session = session_of(samples.unary(shape=[2]))
    with pytest.raises(falconet.Error, match=cause):
        call(session)
    assert session.run({"x": X})["y"].tolist() == [-1, 2]


def test_errors_carry_a_code_and_a_node_across_processes(tmp_path):
    with pytest.raises(falconet.Error) as missing:
        falconet.Session(tmp_path / "absent.onnx")
    assert (missing.value.code, missing.value.node) == ("io", None)

    with pytest.raises(falconet.Error) as unknown:
        session_of(samples.unary("Frobnicate"))
    copy = pickle.loads(pickle.dumps(unknown.value))
    assert (copy.code, copy.node, str(copy)) == ("unsupported", "y_node", str(unknown.value))


def test_sizes_that_repeat_get_their_plans_even_after_many_that_did_not():
    session = falconet.Session(samples.unary().SerializeToString())
    for length in [*range(100, 200), *[1, 2, 3] * 10]:
        session.run({"x": np.zeros(length, np.float32)})
    plans = session.report().plans_made
    for length in (1, 2, 3):
        session.run({"x": np.zeros(length, np.float32)})
    assert session.report().plans_made == plans
