"""State that stays in a session."""

import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper

import decoders
import falconet
import sample_models as samples
from sample_models import node, value

ONES = {"x": np.ones((1, 2), np.float32)}


def open_session(nodes, inputs, outputs, state):
    model = samples.model(nodes, inputs, [value(name, None) for name in outputs])
    return falconet.Session(model.SerializeToString(), state=state)


def accumulator(state=None, shape=("batch", 2)):
    """y is minus the sum of all x so far."""
    nodes = [node("Add", ["sum", "x"], "next"), node("Neg", ["next"], "y")]
    inputs = [value("x", ["batch", 2]), value("sum", shape)]
    return open_session(nodes, inputs, ["next", "y"], state or {"sum": "next"})


def total_after_run(session):
    return -session.run(ONES)["y"].max()


def test_state_is_carried_saved_and_reset():
    session = accumulator()
    assert [each.name for each in session.inputs + session.outputs] == ["x", "y"]
    assert session.state_pairs == {"sum": "next"}
    assert list(session.run(ONES)) == ["y"]
    saved = session.get_state()
    assert [total_after_run(session) for _ in range(2)] == [2, 3]
    session.set_state(saved)
    saved["sum"][:] = 99
    assert total_after_run(session) == 2
    assert session.report().state_bytes == 16
    session.reset_state()
    assert total_after_run(session) == 1


def test_a_clone_and_a_pickle_start_fresh():
    session = accumulator()
    session.run(ONES)
    assert total_after_run(session.clone()) == 1
    assert total_after_run(pickle.loads(pickle.dumps(session))) == 1
    assert total_after_run(session) == 2


@pytest.mark.parametrize(
    ("fed", "declared", "start"),
    [
        (["batch", "time"], [2, "batch", "time"], [2, 3, 0]),
        (["rows", "time"], ["length", "rows"], [0, 3]),
        (["time", "N"], [1, "N", 4], [1, 5, 4]),
        ([None, None], [2, None, None], [2, 3, 0]),
        (["unk__1", 5], ["unk__2", 4], [3, 4]),
        ([3, None], [3, None], [3, 0]),
        ([3, 5], ["batch_size", "past"], [1, 0]),
    ],
)
def test_an_open_batch_axis_takes_the_inputs_size_and_others_start_at_zero(fed, declared, start):
    nodes = [node("Shape", ["past"], "shape"), node("Identity", ["past"], "present")]
    inputs = [value("x", fed), value("past", declared)]
    session = open_session(nodes, inputs, ["shape", "present"], "auto")
    assert session.run({"x": samples.random(3, 5)})["shape"].tolist() == start


def test_an_empty_output_leaves_its_state_as_it_was():
    def branch(source):
        return helper.make_graph([source], "branch", [], [value(source.output[0], None)])

    nothing = helper.make_tensor("nothing", samples.FLOAT, [0, 2, 7], [])
    choice = node(
        "If",
        ["stores"],
        "present",
        then_branch=branch(node("Neg", ["x"], "stored")),
        else_branch=branch(node("Constant", [], "dummy", value=nothing)),
    )
    inputs = [value("x", [1, 2]), value("stores", [], TensorProto.BOOL), value("past", [1, "n"])]
    session = open_session([choice], inputs, ["present"], "auto")
    for stores in True, False, False:
        session.run(ONES | {"stores": np.array(stores)})
        assert session.get_state()["past"].tolist() == [[-1, -1]]


def test_the_empty_output_of_a_growing_cache_may_have_any_rank():
    def branch(source):
        return helper.make_graph([source], "branch", [], [value(source.output[0], None)])

    nothing = helper.make_tensor("nothing", samples.FLOAT, [0], [])
    choice = node(
        "If",
        ["stores"],
        "present",
        then_branch=branch(node("Concat", ["past", "x"], "longer", axis=1)),
        else_branch=branch(node("Constant", [], "dummy", value=nothing)),
    )
    inputs = [value("x", [1, 2]), value("stores", [], TensorProto.BOOL), value("past", [1, "n"])]
    session = open_session([choice], inputs, ["present"], "auto")
    for stores in True, False, True:
        session.run(ONES | {"stores": np.array(stores)})
    assert session.get_state()["past"].tolist() == [[1, 1, 1, 1]]


def test_states_that_pass_values_along_see_those_of_the_run_before():
    nodes = [node("Identity", [a], b) for a, b in [("x", "a1"), ("a", "b1"), ("b", "y")]]
    inputs = [value(name, [1]) for name in ("x", "a", "b")]
    session = open_session(nodes, inputs, ["a1", "b1", "y"], {"a": "a1", "b": "b1"})
    x, delayed = np.zeros(1, np.float32), []
    for number in range(1, 6):
        x[:] = number
        delayed.append(session.run({"x": x})["y"].item())
    assert delayed == [0, 0, 1, 2, 3]


def test_auto_pairs_a_kv_cache_whose_head_size_is_open():
    session = falconet.Session(decoders.hybrid().SerializeToString(), state="auto")
    assert list(session.state_pairs.values()) == [*decoders.PRESENTS, "present.1.conv"]
    for length, token in enumerate([4, 8, 15], start=1):
        feeds = {"input_ids": np.int64([[token]]), "attention_mask": np.ones((1, length), np.int64)}
        logits = session.run(feeds)["logits"]
    expected = decoders.Oracle(decoders.hybrid()).logits([4, 8, 15])
    np.testing.assert_allclose(logits[0, 0], expected, atol=1e-3)


def test_a_state_without_a_declared_shape_needs_a_first_value():
    session = accumulator(shape=None)
    with pytest.raises(falconet.Error, match="set_state"):
        session.run(ONES)
    session.set_state({"sum": np.float32(10)})
    assert total_after_run(session) == 11


def test_an_output_that_does_not_fit_its_input_fails_the_run():
    session = accumulator(shape=[1, 2])
    session.run(ONES)
    with pytest.raises(falconet.Error, match=r'output for state "sum" has shape \[3,2\]'):
        session.run({"x": samples.random(3, 2)})
    assert total_after_run(session) == 2


@pytest.mark.parametrize(
    ("state", "complaint"),
    [
        ({"sum": np.zeros((1, 2))}, "float64"),
        ({"sum": np.zeros((1, 3), np.float32)}, r"shape \[1,3\]"),
        ({"sum": ONES["x"] * 9, "x": ONES["x"]}, 'no state named "x"'),
        ([ONES["x"]], "a dict"),
    ],
)
def test_wrong_values_change_nothing(state, complaint):
    session = accumulator()
    session.run(ONES)
    with pytest.raises(falconet.Error, match=complaint):
        session.set_state(state)
    assert total_after_run(session) == 2


@pytest.mark.parametrize(
    ("state", "complaint"),
    [
        ({"next": "sum"}, 'no input named "next"'),
        ({"sum": "total"}, 'no output named "total"'),
        ("auto", 'named like "past"'),
        ("sum", '"auto" or a dict'),
    ],
)
def test_wrong_pairs_are_refused(state, complaint):
    with pytest.raises(falconet.Error, match=complaint):
        accumulator(state)
