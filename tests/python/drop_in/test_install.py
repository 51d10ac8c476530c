"""Falconet in ONNX Runtime's place. Each test has a process of its own."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import sample_models as samples

INSTALL = "import falconet.ort; falconet.ort.install()\n"
ASSIGN = "import sys, falconet.ort; sys.modules['onnxruntime'] = falconet.ort\n"

SUBMODULES = """
import sys, onnxruntime, onnxruntime.capi._pybind_state as state
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile, SessionOptions

assert InferenceSession is onnxruntime.InferenceSession is falconet.ort.InferenceSession
assert SessionOptions is state.SessionOptions is falconet.ort.SessionOptions
assert NoSuchFile is onnxruntime.capi.onnxruntime_pybind11_state.NoSuchFile is state.NoSuchFile
assert not any("original_onnxruntime" in name for name in sys.modules)
try:
    InferenceSession("absent.onnx")
except NoSuchFile as error:
    print(isinstance(error, falconet.Error))
"""


@pytest.mark.parametrize("way", [INSTALL, INSTALL * 2, ASSIGN, ASSIGN + INSTALL])
def test_submodules_give_the_same_objects(python, way):
    assert python("-c", way + SUBMODULES) == "True\n"


@pytest.mark.parametrize("before", ["", "import onnxruntime.quantization\n"])
def test_onnxruntimes_offline_tools_still_run_on_it(python, tmp_path, before):
    samples.save(samples.convolutional(), tmp_path / "model.onnx")
    program = """
from pathlib import Path
import onnxruntime.quantization
from onnxruntime.quantization.matmul_bnb4_quantizer import quantize_matmul_bnb4
from onnxruntime.tools.onnx_model_utils import get_optimization_level, optimize_model

assert onnxruntime is falconet.ort
onnxruntime.quantization.quantize_dynamic("model.onnx", "int8.onnx", ["MatMul"])
onnxruntime.InferenceSession("int8.onnx")
optimize_model(Path("model.onnx"), Path("fused.onnx"), get_optimization_level("extended"))
"""
    python("-c", before + INSTALL + program)
    for file, operator in ("int8.onnx", "MatMulInteger"), ("fused.onnx", "FusedConv"):
        assert operator in {node.op_type for node in onnx.load(tmp_path / file).graph.node}


def test_without_onnxruntime_it_seems_to_be_installed(python, tmp_path):
    packages = Path(np.__file__).parents[1]
    for name in "numpy", "numpy.libs":
        (tmp_path / name).symlink_to(packages / name)
    program = """
import importlib.metadata, importlib.util, pathlib
(folder,) = importlib.util.find_spec("onnxruntime").submodule_search_locations
assert pathlib.Path(folder, "capi/libonnxruntime.so").is_file()  # Where GenAI looks.
assert importlib.util.find_spec("onnxruntime.quantization") is None
print(importlib.metadata.version("onnxruntime"))
"""
    assert python("-S", "-c", INSTALL + program).strip() == onnxruntime.__version__


SCRIPT = """
import multiprocessing, sys, neighbour, onnxruntime

def engine():
    return onnxruntime.get_build_info().split()[0]

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engine(), pool.apply(engine), *sys.argv[1:])
    sys.exit(3)
"""


@pytest.mark.parametrize("way", [["app/script.py"], ["-m", "script"]], ids=["file", "module"])
def test_a_program_and_its_workers_run_unchanged(python, tmp_path, way):
    folder = tmp_path / "app" if len(way) == 1 else tmp_path
    folder.mkdir(exist_ok=True)
    (folder / "script.py").write_text(SCRIPT)
    (folder / "neighbour.py").touch()
    with pytest.raises(subprocess.CalledProcessError) as ended:
        python("-m", "falconet.ort", *way, "--help", "two")
    assert (ended.value.returncode, ended.value.output) == (3, "Falconet Falconet --help two\n")


@pytest.mark.parametrize("arguments", [[], ["absent.py"], ["-m"]], ids=str)
def test_without_a_program_it_says_how_it_is_used(python, capfd, arguments):
    with pytest.raises(subprocess.CalledProcessError) as ended:
        python("-m", "falconet.ort", *arguments)
    assert ended.value.returncode == 2
    assert "usage: python -m falconet.ort" in capfd.readouterr().err
