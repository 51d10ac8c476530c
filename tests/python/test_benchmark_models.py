"""The networks of bench/export agree with ONNX Runtime under each instruction set."""

import os
from pathlib import Path

import onnxruntime
import pytest

import falconet
from bench import accuracy, catalog, workloads

FOLDER = os.environ.get("FALCONET_MODELS", "")


@pytest.mark.skipif(not FOLDER, reason="`scripts/test models` exports the models and runs this")
@pytest.mark.parametrize("name", catalog.NETWORKS)
def test_agrees_with_onnx_runtime(name):
    (workload,) = workloads.select(name, Path(FOLDER))
    feeds = workload.feeds()
    expected = onnxruntime.InferenceSession(workload.path).run(None, feeds)
    model = falconet.Model(workload.path)
    for isa in falconet.Device.available_isas():
        session = falconet.Session(model, device=falconet.Device(max_isa=isa))
        error = accuracy.worst_error(
            list(session.run(feeds).values()), expected, workload.row_breaks
        )
        print(f"{name} under {isa}: relative error {error:.1e}")
        assert error < accuracy.F32_BOUND, isa


@pytest.mark.skipif(not FOLDER, reason="`scripts/test models` exports the models and runs this")
@pytest.mark.parametrize("name", workloads.INT8_NAMES)
def test_an_int8_file_stays_near_its_float_model(name):
    (workload,) = workloads.select(name, Path(FOLDER))
    reference = workload.reference()
    for isa in falconet.Device.available_isas():
        session = falconet.Session(workload.path, device=falconet.Device(max_isa=isa))
        outputs = list(session.run(workload.feeds()).values())
        assert reference.is_met_by(outputs), (isa, reference.errors(outputs), reference.bounds)


@pytest.mark.skipif(not FOLDER, reason="`scripts/test models` exports the models and runs this")
@pytest.mark.parametrize("api", ["opencl", "vulkan"])
@pytest.mark.parametrize("name", ["yolov8n_160", "shufflenet_v2_x1_0", "mobilenet_v3_large"])
def test_a_gpu_agrees_with_the_cpu(name, api):
    (workload,) = workloads.select(name, Path(FOLDER))
    on_gpu, on_cpu = (
        list(falconet.Session(workload.path, device=device, fallback=False).run(feeds).values())
        for feeds in [workload.feeds()]
        for device in (api, "cpu")
    )
    assert accuracy.worst_error(on_gpu, on_cpu, workload.row_breaks) < accuracy.F32_BOUND
