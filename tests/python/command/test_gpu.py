"""The commands on OpenCL and Vulkan, and on a machine that has neither."""

import json

import pytest
from onnx import helper

import sample_models as samples

each_api = pytest.mark.parametrize("api", ["opencl", "vulkan"])


@each_api
def test_verify_and_compare_work(command, save, api):
    model = save(samples.convolutional())
    assert "OK: every output" in command("verify", model, "--device", api).stdout
    sides = "--a", f"device={api}", "--b", f"device={api}"
    text = command("compare", model, *sides, "--rounds", 4, "--threshold", 1e6).stdout
    assert f"ms on {api} (" in text


@each_api
def test_profile_times_each_layer_by_the_devices_clock(command, save, api):
    model = save(samples.convolutional())
    text = command("profile", model, "--device", api, "--loops", 2).stdout
    assert "depthwise" in text
    assert "Asked of the driver: dispatches 6, argument bindings 0" in text
    command("bench", model, "--device", api, "--loops", 2, "--json", "r.json")
    (entry,) = json.loads((command.folder / "r.json").read_bytes())["models"]
    assert all(layer["device"] == api and layer["ms"] > 0 for layer in entry["layers"])


@each_api
def test_bench_and_profile_say_which_node_fell_back_and_why(command, save, api):
    nodes = [helper.make_node("Det", ["x"], ["y"], name="volume")]
    model = save(samples.model(nodes, [samples.value("x", [3, 3])], [samples.value("y", [])]))
    remark = 'node "volume" ran on cpu: there is no GPU kernel for Determinant'
    assert remark in command("bench", model, "--device", api, "--loops", 1).stderr
    assert remark in command("profile", model, "--device", api, "--loops", 1).stdout


def test_without_drivers_the_cpu_works_and_a_gpu_is_refused(command, save, tmp_path):
    model = save(samples.convolutional())
    nowhere = str(tmp_path / "nowhere")
    bare = {"OCL_ICD_VENDORS": nowhere, "OCL_ICD_FILENAMES": "", "VK_ICD_FILENAMES": nowhere}
    command("run", model, **bare)
    refusal = command("run", model, "--device", "opencl", status=2, **bare).stderr
    assert refusal.rstrip().endswith("those present are cpu, reference")
