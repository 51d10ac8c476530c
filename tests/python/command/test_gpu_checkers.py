"""Small models under Oclgrind and Vulkan's validation layers, which must find nothing."""

import os
from pathlib import Path

import numpy as np
import pytest

import sample_models as samples
from pretrained import pretrained

pytestmark = [
    pytest.mark.skipif(
        "FALCONET_THOROUGH" not in os.environ, reason="`scripts/test gpu` runs this"
    ),
    pytest.mark.parametrize(
        ("limits", "precision"), [("", "fp32"), ("adreno", "fp16"), ("mali", "fp32")]
    ),
    pytest.mark.parametrize("name", ["convolutional", "mnist", "silero"]),
]
SILERO_INPUTS = ["--shape", "input=1x576", "--shape", "state=2x1x128", "--input", "sr=rate.npy"]


@pytest.fixture
def verify(command, save, name, limits, precision):
    """Returns what the command and the checker wrote to standard error."""
    np.save(command.folder / "rate.npy", np.int64(16000))
    if name == "mnist":
        model = [pretrained("mnist") / "mnist.onnx"]
    elif name == "silero":
        model = [pretrained("silero-vad") / "silero_vad.onnx", *SILERO_INPUTS]
    else:
        model = [save(samples.convolutional(12))]

    def run(api, **environment):
        flags = "--device", api, "--precision", precision
        return command("verify", *model, *flags, FALCONET_GPU_LIMITS=limits, **environment)

    return run


def test_oclgrind_finds_no_bad_access_and_no_race(verify, tmp_path):
    (tmp_path / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_CHECK_API": "1"}
    done = verify("opencl", OCL_ICD_VENDORS=str(tmp_path), OCLGRIND_LOG="found.txt", **checks)
    assert "Oclgrind" in done.stdout
    assert Path(tmp_path, "found.txt").read_text() == ""


def test_the_validation_layers_find_no_misuse_and_no_hazard(verify):
    done = verify(
        "vulkan",
        VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
        VK_LAYER_ENABLES="VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        VK_LOADER_DEBUG="layer",
    )
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in done.stderr
    assert "Validation" not in done.stdout
