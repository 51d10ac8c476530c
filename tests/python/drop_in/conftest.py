"""Falconet and ONNX Runtime side by side. A test that takes `api` or `engine` runs on both."""

import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

import falconet.ort
from c_interface import Interface


@pytest.fixture(scope="session")
def ours():
    return Interface(falconet.ort.library_path())


@pytest.fixture(scope="session")
def theirs():
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    return Interface(library)


@pytest.fixture(params=["ours", "theirs"])
def api(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[falconet.ort, onnxruntime], ids=["ours", "theirs"])
def engine(request):
    return request.param


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, and gives what it printed."""

    def run(*arguments, **variables):
        folders = [Path(falconet.__file__).parents[1], Path(__file__).parents[1]]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | variables
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run
