"""Times models on a GPU, from host arrays to host arrays, and checks them against the CPU."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import falconet
from bench import accuracy, catalog, tables, workloads
from bench.measure import median_milliseconds
from bench.record import Record, Row, argument_parser
from bench.workloads import Feeds, Workload

# NVIDIA's drivers keep caches of their own, which would hide what Falconet's is worth.
_WITHOUT_DRIVER_CACHES = {"CUDA_CACHE_DISABLE": "1", "__GL_SHADER_DISK_CACHE": "0"}
_LOAD = """
import sys, time, falconet
device = falconet.Device(sys.argv[1], cache_directory=sys.argv[2])
start = time.perf_counter()
falconet.Session(sys.argv[3], device=device).prepare()
print(time.perf_counter() - start)
"""


def _time_runs(workload: Workload, devices: list[falconet.Device], runs: int) -> Row:
    """The counts of dispatches and fallbacks are the largest among the sessions."""
    feeds = workload.feeds()
    expected = list(falconet.Session(workload.path).run(feeds).values())
    errors: dict[str, list[float]] = {"fp32": [], "fp16": []}
    row: Row = {"model": workload.name, "dispatches": 0, "fallbacks": 0, "errors": errors}
    for device in devices:
        api = device.name.partition(":")[0]
        for precision in ("fp32", "fp16"):
            session = falconet.Session(workload.path, device=device, precision=precision)
            outputs = list(session.run(feeds).values())
            errors[precision].append(accuracy.worst_error(outputs, expected, workload.row_breaks))
            row[f"{api}_{precision}"] = median_milliseconds(runs, session.run, feeds)
            report = session.report()
            assert report.gpu is not None
            row["dispatches"] = max(row["dispatches"], report.gpu.driver_calls.dispatches)
            row["fallbacks"] = max(row["fallbacks"], len(report.fallbacks))
    return row


def _time_loads(workload: Workload, device: str) -> Row:
    """Loads in two processes, the first with an empty cache. The driver's start is not timed."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _LOAD, device, cache, str(workload.path)]
        environment = os.environ | _WITHOUT_DRIVER_CACHES
        cold, cached = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    return {
        "device": device,
        "model": workload.name,
        "cold_seconds": cold,
        "cached_seconds": cached,
    }


def _detections(device: falconet.Device, precision: falconet.Precision) -> list[list[int]]:
    """YOLOX's cells and classes with a score above 0.3, and where BodyPix puts each joint."""

    def run(name: str, picture: str, side: int, planar: bool) -> Feeds:
        (workload,) = workloads.select(name, workloads.SHARED_FOLDER)
        image = Image.open(workload.path.with_name(picture)).convert("RGB").resize((side, side))
        pixels = np.asarray(image, np.float32)[None]
        tensor = pixels[..., ::-1].transpose(0, 3, 1, 2) if planar else pixels / 127.5 - 1
        session = falconet.Session(workload.path, device=device, precision=precision)
        return session.run({session.inputs[0].name: tensor})

    (cells,) = run("yolox_nano", "pets.jpg", 416, planar=True)["output"]
    heat = run("bodypix", "squat.bmp", 257, planar=False)["heatmaps"].reshape(-1, 17)
    objects = np.flatnonzero(cells[:, 4:5] * cells[:, 5:] > 0.3)
    return [objects.tolist(), heat.argmax(axis=0).tolist()]


def _compare_detections(device: falconet.Device) -> Row:
    pairs = zip(_detections(device, "fp16"), _detections(falconet.Device(), "fp32"), strict=True)
    boxes, keypoints = (
        f"the same {len(found)} as on the CPU" if found == expected else f"{found}, not {expected}"
        for found, expected in pairs
    )
    return {"device": device.name, "boxes": boxes, "keypoints": keypoints}


def main() -> None:
    parser = argument_parser("python -m bench.gpu", __doc__)
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the models")
    parser.add_argument("--models", nargs="+", choices=workloads.NAMES, default=["ten"])
    parser.add_argument("--devices", nargs="+", default=["opencl", "vulkan"], help="one per API")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--load", choices=workloads.NAMES, help="also time this model's loading")
    parser.add_argument("--findings", action="store_true", help="also compare fp16's detections")
    arguments = parser.parse_args()

    devices = [falconet.Device(name) for name in arguments.devices]
    record = Record.start(parser, arguments)
    record.gpu = ", ".join(sorted({device.hardware for device in devices}))
    for name in arguments.models:
        for workload in workloads.select(name, arguments.folder):
            print(f"Timing {workload.name}", file=sys.stderr)
            record.add("gpu_latency", _time_runs(workload, devices, arguments.runs))
    for device in devices:
        if arguments.load:
            (workload,) = workloads.select(arguments.load, arguments.folder)
            record.add("gpu_load", _time_loads(workload, device.name))
        if arguments.findings:
            record.add("gpu_detections", _compare_detections(device))
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
