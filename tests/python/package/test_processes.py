"""Forking and pickling. The bounds on time only guard against a hang."""

import copy
import multiprocessing
import os
import pickle
import signal
import threading
from functools import partial
from operator import methodcaller

import numpy as np
import onnx
import pytest

import falconet
import falconet.ort
import sample_models as samples
from processes import wait_for
from sample_models import node, value

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

HANG_SECONDS = 60
WIDTH = 512
ONES = {"x": np.ones((1, WIDTH), np.float32)}


def matmul_model(weight):
    """Returns WIDTH * weight for ones. It is too large to be read whole when it is opened."""
    weights = {"w": np.full((WIDTH, WIDTH), weight, np.float32)}
    nodes = [node("MatMul", ["x", "w"], "inner"), node("Relu", ["inner"], "y")]
    return samples.model(nodes, [value("x", ["n", WIDTH])], [value("y", None)], weights)


def weight_of(session):
    return session.run(ONES)["y"].max() / WIDTH


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


def exit_code_in_child(check):
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(HANG_SECONDS)
    return child.exitcode


@pytest.fixture
def path(tmp_path):
    samples.save(matmul_model(1), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def looping():
    return falconet.Session(samples.loop().SerializeToString(), threads=2)


def count_to(session, trips, **options):
    return session.run({"x": np.zeros(4, np.float32), "trips": trips}, **options)["y"][0]


def count_until_cancelled(session, token):
    with pytest.raises(falconet.Error, match="cancelled"):
        count_to(session, 2**62, cancel=token)


def test_the_child_of_a_fork_uses_a_session_that_another_thread_was_running(looping):
    def check():
        assert looping.report().threads == 2
        assert count_to(looping.clone(), 2) == 2
        assert count_to(looping, 3) == 3
        looping.trim()

    token = falconet.CancelToken()
    runner = threading.Thread(target=count_until_cancelled, args=(looping, token))
    runner.start()
    wait_for(looping._calls.lock.locked)
    try:
        assert [exit_code_in_child(check) for _ in range(10)] == [0] * 10
    finally:
        token.cancel()
        runner.join()


def test_ctrl_c_works_in_a_child_that_was_forked_during_the_main_threads_run(looping):
    def check():
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            count_to(looping, 2**62)

    codes = []
    token = falconet.CancelToken()
    forker = threading.Timer(0.2, lambda: (codes.append(exit_code_in_child(check)), token.cancel()))
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    forker.start()
    count_until_cancelled(looping, token)
    signal.signal(signal.SIGINT, former)
    assert codes == [0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_sessions_run_in_a_pool_of_processes(path, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        native = pool.map_async(falconet.Session(path).run, [ONES] * 3).get(HANG_SECONDS)
        run = partial(falconet.ort.InferenceSession(path).run, None)
        ported = pool.map_async(run, [ONES] * 3).get(HANG_SECONDS)
    assert [each["y"].max() for each in native] == [y.max() for (y,) in ported] == [WIDTH] * 3


def test_a_pickle_keeps_every_option(path):
    model = falconet.Model(path, name="mine")
    device = falconet.Device("cpu", max_isa="portable")
    options = {"threads": 3, "precision": "bf16", "cores": "all", "fallback": False}
    session = falconet.Session(model, device=device, extra_outputs=iter(["inner"]), **options)
    restored = round_trip(session)
    assert (restored.model.name, restored.outputs) == ("mine", session.outputs)
    assert (restored.report().isa, restored.report().threads) == ("portable", 3)
    assert restored.report() == session.report()
    assert restored.run(ONES)["inner"].max() == WIDTH


def test_a_pickle_of_an_untouched_file_is_small_and_works_from_any_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    session = falconet.Session(path.name)
    monkeypatch.chdir("/")
    assert len(pickle.dumps(session)) < 2000
    assert weight_of(round_trip(round_trip(session))) == 1


@pytest.mark.parametrize("is_external", [False, True])
def test_a_model_whose_files_were_replaced_pickles_as_it_was(tmp_path, is_external):
    def export(weight):
        for file in tmp_path.iterdir():
            file.unlink()
        onnx.save(matmul_model(weight), path, save_as_external_data=is_external, location="weights")

    path = tmp_path / "model.onnx"
    export(1)
    model = falconet.Model(path)
    before = pickle.dumps(falconet.Session(model))
    export(2)
    assert weight_of(falconet.Session(round_trip(model))) == 1
    with pytest.raises(falconet.Error, match="changed after the model was pickled"):
        weight_of(pickle.loads(before))


def test_a_model_whose_file_was_overwritten_refuses_to_pickle(path):
    model = falconet.Model(path)
    samples.save(matmul_model(2), path)
    with pytest.raises(falconet.Error, match="changed"):
        pickle.dumps(model)


def test_bytes_and_what_a_resolver_gave_are_in_the_pickle(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(matmul_model(3), path, save_as_external_data=True, location="weights")
    model = falconet.Model(path.read_bytes(), external_data=lambda n: (tmp_path / n).read_bytes())
    (tmp_path / "weights").unlink()
    assert weight_of(round_trip(falconet.Session(model))) == 3


class Unpickles:
    """Becomes what was pickled earlier, in the process that unpickles it."""

    def __init__(self, thing):
        self.pickled = pickle.dumps(thing)

    def __reduce__(self):
        return pickle.loads, (self.pickled,)


def test_a_pool_reports_a_model_that_its_worker_cannot_open(path):
    task = Unpickles(falconet.Session(path))
    path.unlink()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(methodcaller("run", ONES), (task,))
        with pytest.raises(falconet.Error, match="cannot open the file"):
            result.get(HANG_SECONDS)


def test_copies_need_no_file(path):
    session = falconet.Session(path)
    weight_of(session)
    os.truncate(path, 0)
    assert copy.copy(session.model) is copy.deepcopy(session.model) is session.model
    assert weight_of(copy.copy(session)) == weight_of(copy.deepcopy(session)) == 1
