"""The one x86-64 binary picks kernels that the processor has."""

import platform
import shutil

import numpy as np
import onnxruntime
import pytest

import sample_models as samples
from bench import accuracy

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="needs an x86-64 build and qemu-user",
)


@pytest.mark.parametrize(("processor", "isa"), [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_runs_under_emulation(command, save, tmp_path, processor, isa):
    model = save(samples.convolutional())
    x = samples.random(1, 3, 20, 20)
    np.save(tmp_path / "x.npy", x)
    emulator = ["qemu-x86_64", "-cpu", processor]
    done = command(
        "run", model, "--input", "x.npy", "--output", ".", under=emulator, FALCONET_MAX_ISA=""
    )
    assert f"cpu ({isa})" in done.stderr
    (expected,) = onnxruntime.InferenceSession(tmp_path / model).run(None, {"x": x})
    assert accuracy.relative_error(np.load(tmp_path / "y.npy"), expected) < 1e-5
