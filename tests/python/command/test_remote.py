"""--remote, against a real sshd on loopback and against a stand-in for adb."""

import json
import os
import platform
import re
import shutil
import signal
import socket
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

import boards
import sample_models as samples
from processes import children_of, has_ended, is_busy, process_ids, wait_for

AWKWARD = """it's "a" $(touch x) `y`; é\\*"""


@pytest.fixture
def phone(tmp_path_factory):
    return boards.phone(tmp_path_factory.mktemp("phone"))


@pytest.fixture
def ssh_board(tmp_path_factory):
    with boards.ssh_board(tmp_path_factory.mktemp("board")) as board:
        yield board


@pytest.fixture(params=["phone", "ssh_board"])
def board(request):
    board = request.getfixturevalue(request.param)
    yield board
    wait_for(lambda: not any(board.scratch.iterdir()))


def on(board, command, name, *words, **options):
    return command(name, "--remote", board.address, *words, **options | board.environment)


def start_endless(board, command, save, name, timeout):
    """Returns the command, and the process on the board that computes, once it does."""
    model = save(samples.loop(samples.ENDLESS))
    words = [name, model, "--remote", board.address, "--timeout", timeout]
    process = command.start(*words, env=os.environ | board.environment)

    def find():
        for each in process_ids():
            with suppress(OSError):
                program = Path(f"/proc/{each}/exe").readlink()
                if program.is_relative_to(board.scratch) and is_busy(each):
                    return each
        return None

    return process, wait_for(find)


def save_with_external_data(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    model = samples.convolutional()
    onnx.save(model, path, save_as_external_data=True, location="some weights", size_threshold=0)


def test_bench_brings_back_the_record_that_it_would_make_here(board, command, save, tmp_path):
    folder = tmp_path / AWKWARD
    save_with_external_data(folder / "below" / f"{AWKWARD}.onnx")
    save(samples.unary(), "-open.onnx")
    array = tmp_path / f"x={AWKWARD}.npy"
    np.save(array, np.zeros((300, 1000), np.float32))
    words = ["--loops", 4, "--threads", 1, f"--input=-open.onnx:x={array}"]
    there = on(
        board, command, "bench", *words, "--json", f"{AWKWARD}.json", "--", folder, "-open.onnx"
    )
    here = command("bench", *words, "--json", "here.json", "--", folder, "-open.onnx")

    def facts(name):
        models = json.loads((tmp_path / name).read_bytes())["models"]
        keys = ["name", "hash", "inputs", "failure", "threads"]
        return [([model[key] for key in keys], len(model["samples_ms"])) for model in models]

    assert facts(f"{AWKWARD}.json") == facts("here.json")
    assert facts("here.json")[1][0][2][0]["shape"] == [300, 1000]
    assert there.stderr == here.stderr
    assert f"below/{AWKWARD}.onnx " in there.stdout
    assert len(there.stdout.splitlines()) == 3


def test_the_watchdog_runs_on_the_board_and_errors_name_the_users_paths(
    board, command, save, tmp_path
):
    save(samples.loop(samples.ENDLESS), "models/endless.onnx")
    save(samples.convolutional(), "models/good.onnx")
    cut = tmp_path / "models/cut.onnx"
    cut.write_bytes((tmp_path / "models/good.onnx").read_bytes()[:900])
    on(board, command, "bench", cut.parent, "--timeout", 2, "--json", "r.json", status=3)
    failures = [
        each["failure"] for each in json.loads((tmp_path / "r.json").read_bytes())["models"]
    ]
    assert [each and each["kind"] for each in failures] == ["error", "timeout", None]
    assert failures[0]["message"].startswith(f"{cut}: ")
    assert on(board, command, "verify", cut, status=2).stderr == command.refusal("verify", cut)


def test_profile_and_devices(board, command, tmp_path):
    save_with_external_data(tmp_path / AWKWARD / "model.onnx")
    (tmp_path / "aside").mkdir()
    files = ["--html", f"{AWKWARD}/page.html", "--trace", tmp_path / "new/trace.json"]
    done = on(board, command, "profile", f"aside/../{AWKWARD}/model.onnx", "--threads", 1, *files)
    assert "classifier" in done.stdout
    assert "classifier" in (tmp_path / AWKWARD / "page.html").read_text()
    events = json.loads((tmp_path / "new/trace.json").read_bytes())["traceEvents"]
    assert events[0]["args"]["name"] == f"{tmp_path / AWKWARD}/model.onnx"
    assert platform.release() in on(board, command, "devices").stdout


def test_verify_uploads_test_data_and_keeps_its_status(board, command, save, tmp_path):
    for name, expected in [("right", [-1, 2]), ("wrong", [1, 2])]:
        save(samples.unary("Neg", [2]), f"{AWKWARD}/{name}/model.onnx")
        folder = tmp_path / AWKWARD / name / "test_data_set_0"
        folder.mkdir()
        for file, values in [("input_0.pb", [1, -2]), ("output_0.pb", expected)]:
            onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(values)), folder / file)
    done = on(board, command, "verify", AWKWARD, status=1)
    assert done.stdout == command("verify", AWKWARD, status=1).stdout
    assert "1 of 2 data sets pass" in done.stdout


def test_the_limits_hold_on_the_board(phone, command, save):
    model = save(samples.unary(shape=[1024]))
    done = on(phone, command, "verify", model, "--limit", "tensor_bytes=3K", status=2)
    assert "past the limit tensor_bytes=3072" in done.stderr


def test_compare_interleaves_two_builds(board, command, save, tmp_path):
    old = shutil.copy(command.path, tmp_path / f"old, {AWKWARD}")
    shutil.copy(command.path, tmp_path / "new")
    model = save(samples.convolutional(96), f"{AWKWARD}.onnx")
    sides = ["--a", f"exe={old}", "--b", "exe=new,isa=portable", "--threads", 1, "--rounds", 4]
    done = on(board, command, "compare", model, *sides, "--threshold", 1e6)
    assert "from 4 interleaved rounds" in done.stdout
    assert re.search(r"B: .* cpu \(portable\)", done.stdout)


def test_a_build_for_another_system_is_refused_before_anything_is_sent(board, command, tmp_path):
    program = command.path.read_bytes()
    other, number = ("aarch64", 183) if platform.machine() == "x86_64" else ("x86_64", 62)
    (tmp_path / "other").write_bytes(program[:18] + struct.pack("<H", number) + program[20:])
    loader = re.search(rb"/lib(64)?/ld-linux[\w.-]+", program)[0]
    for_android = b"/system/bin/linker64".ljust(len(loader), b"\0")
    (tmp_path / "android").write_bytes(program.replace(loader, for_android, 1))
    (tmp_path / "cut").write_bytes(program[:100])
    for name, reason in [
        ("other", f"built for {other}, and that machine is {platform.machine()}"),
        ("android", "that system has no /system/bin/linker64"),
        ("cut", "not a program"),
        ("absent", "cannot read absent"),
        (shutil.which("false"), "does not start as a build of falconet"),
    ]:
        assert reason in on(board, command, "devices", "--exe", name, status=2).stderr


def test_a_broken_connection_is_an_error_and_the_board_stops(board, command, save):
    process, worker = start_endless(board, command, save, "bench", timeout=100)
    (client,) = children_of(process.pid)
    os.kill(client, signal.SIGKILL)
    assert "failed or was lost" in process.communicate(timeout=60)[1]
    assert process.returncode == 3
    wait_for(lambda: has_ended(worker))


def test_a_silent_connection_is_an_error(ssh_board, command, save):
    process, worker = start_endless(ssh_board, command, save, "bench", timeout=5)
    (client,) = children_of(process.pid)
    os.kill(client, signal.SIGSTOP)
    assert "nothing passed for 5 s" in process.communicate(timeout=60)[1]
    assert process.returncode == 3
    wait_for(lambda: has_ended(worker) and not any(ssh_board.scratch.iterdir()))


def test_a_run_longer_than_the_connections_timeout_is_not_silence(phone, command, save):
    model = save(samples.loop(samples.ENDLESS))
    done = on(phone, command, "verify", model, "--timeout", 5.9, status=3)  # It waits for 5 s.
    assert "timed out after 5.9 s" in done.stderr


def test_the_board_stops_when_the_command_is_killed(board, command, save):
    process, worker = start_endless(board, command, save, "bench", timeout=100)
    process.kill()
    process.communicate()
    wait_for(lambda: has_ended(worker))


def test_a_crash_on_the_board_names_its_signal(board, command, save):
    process, server = start_endless(board, command, save, "profile", timeout=100)
    os.kill(server, signal.SIGKILL)
    assert "killed by signal 9" in process.communicate(timeout=60)[1]
    assert process.returncode == 3


def test_a_board_that_is_not_there_is_an_error(phone, ssh_board, command):
    phone.address = "adb://serial-2"
    assert "device 'serial-2' not found" in on(phone, command, "devices", status=3).stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ssh_board.address = f"ssh://127.0.0.1:{closed.getsockname()[1]}"
        assert "Connection refused" in on(ssh_board, command, "devices", status=3).stderr


def test_a_board_without_room_is_an_error(phone, command):
    phone.address = "adb"
    phone.scratch.rmdir()
    assert "cannot copy the command" in on(phone, command, "devices", status=3).stderr


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("devices --remote board", "takes adb"),
        ("devices --remote ssh://", "takes adb"),
        ("devices --remote ssh://-V", "takes adb"),
        ("devices --remote ssh://127.0.0.1:port", "takes adb"),
        ("devices --remote adb", "cannot start adb"),
        ("devices --exe falconet", "--remote"),
        ("compare a.json b.json --remote adb", "needs --a or --b"),
        ("bench absent.onnx --remote adb", "absent.onnx"),
        ("bench model.onnx --input x=absent.npy --remote adb", "absent.npy"),
    ],
)
def test_bad_usage_is_refused_without_connecting(command, save, tmp_path, words, reason):
    save(samples.unary())
    assert reason in command(*words.split(), status=2, PATH=str(tmp_path)).stderr
