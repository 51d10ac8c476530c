"""Timeouts, cancelling and Ctrl-C. The bounds on time only guard against a hang."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import falconet
import sample_models as samples
from processes import wait_for

HANG_SECONDS = 5


def feeds(trips):
    return {"x": np.zeros(4, np.float32), "trips": trips}


@pytest.fixture
def looping():
    """A session of a loop, which must still work after the test."""
    session = falconet.Session(samples.loop().SerializeToString())
    yield session
    assert session.run(feeds(3))["y"].tolist() == [3] * 4


def soon(action):
    threading.Timer(0.2, action).start()


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def on_ctrl_c():
    """Sets the handler for one test. A suite run in the background starts with none."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def test_a_timeout_stops_an_endless_loop_and_names_it(looping):
    with pytest.raises(falconet.Timeout) as caught:
        looping.run(feeds(samples.ENDLESS), timeout=0.1)
    assert caught.value.code == "timeout"
    assert caught.value.node in samples.LOOP_NODES


@pytest.mark.parametrize(("device", "threads"), [("cpu", 1), ("cpu", 2), ("reference", 1)])
def test_a_timeout_stops_inside_one_huge_convolution(device, threads):
    model = samples.huge_convolution().SerializeToString()
    session = falconet.Session(model, device=device, threads=threads)
    large = np.ones((1, 16, 1024, 1024), np.float32)
    began = time.monotonic()
    with pytest.raises(falconet.Timeout) as caught:
        session.run({"x": large}, timeout=0.5)
    assert time.monotonic() - began < HANG_SECONDS
    assert caught.value.node == "huge"
    assert (large == 1).all()

    centre_taps = samples.random(16, 16, 73, 73)[:, :, 36, 36].sum(axis=1)
    result = session.run({"x": large[:, :, :1, :1]})["y"]
    np.testing.assert_allclose(result.ravel(), centre_taps, atol=1e-5)


def test_a_token_stops_a_run_and_stays_set_until_reset(looping):
    token = falconet.CancelToken()
    soon(token.cancel)
    for trips in (samples.ENDLESS, 1):
        with pytest.raises(falconet.Error) as caught:
            looping.run(feeds(trips), cancel=token, timeout=HANG_SECONDS)
        assert caught.value.code == "cancelled"
    token.reset()
    assert looping.run(feeds(1), cancel=token)["y"].tolist() == [1] * 4


def test_prepare_can_be_stopped_too():
    session = falconet.Session(samples.convolutional().SerializeToString())
    token = falconet.CancelToken()
    token.cancel()
    with pytest.raises(falconet.Error) as caught:
        session.prepare(cancel=token)
    assert caught.value.code == "cancelled"
    with pytest.raises(falconet.Timeout):
        session.prepare(timeout=0)


@pytest.mark.parametrize("code", ["timeout", "cancelled"])
def test_waiting_for_another_threads_run_can_be_stopped(looping, code):
    token = falconet.CancelToken()
    already_set = falconet.CancelToken()
    already_set.cancel()
    stop = (
        {"timeout": 0.5} if code == "timeout" else {"cancel": already_set, "timeout": HANG_SECONDS}
    )

    def occupy():
        with pytest.raises(falconet.Error):
            looping.run(feeds(samples.ENDLESS), cancel=token)

    threading.Thread(target=occupy, daemon=True).start()
    wait_for(looping._calls.lock.locked)
    with pytest.raises(falconet.Error, match="another thread") as caught:
        looping.run(feeds(1), **stop)
    token.cancel()
    assert caught.value.code == code


def test_ctrl_c_stops_a_run_and_leaves_the_callers_token_alone(looping, on_ctrl_c):
    on_ctrl_c(signal.default_int_handler)
    token = falconet.CancelToken()
    soon(press_ctrl_c)
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        looping.run(feeds(samples.ENDLESS), cancel=token, timeout=2 * HANG_SECONDS)
    assert time.monotonic() - began < HANG_SECONDS
    assert not token.is_cancelled


def test_a_programs_own_handler_for_ctrl_c_runs_and_the_run_goes_on(looping, on_ctrl_c):
    heard = []
    on_ctrl_c(lambda number, frame: heard.append(number))
    soon(press_ctrl_c)
    with pytest.raises(falconet.Timeout):
        looping.run(feeds(samples.ENDLESS), timeout=1.5)
    assert heard == [signal.SIGINT]
