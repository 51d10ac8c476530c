"""Times models on a GPU, from host arrays to host arrays, and holds their results to the CPU's."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import falconet
from bench import accuracy, workloads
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


def _median_milliseconds(session: falconet.Session, feeds: Feeds, runs: int) -> float:
    def time_once() -> float:
        start = time.perf_counter()
        session.run(feeds)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(time_once() for _ in range(runs))


def _measure(workload: Workload, device: falconet.Device, runs: int) -> str:
    feeds = workload.feeds()
    expected = list(falconet.Session(workload.path).run(feeds).values())
    line = f"{workload.name:20}{device.name:8}"
    for precision in ("fp32", "fp16"):
        session = falconet.Session(workload.path, device=device, precision=precision)
        outputs = list(session.run(feeds).values())
        error = accuracy.worst_error(outputs, expected, workload.row_breaks)
        line += f"{_median_milliseconds(session, feeds, runs):9.3f}{error:9.1e}"
    report = session.report()
    assert report.gpu is not None
    return line + f"{report.gpu.driver_calls.dispatches:11}{len(report.fallbacks):10}"


def _load_seconds(workload: Workload, device: str) -> list[float]:
    """In two processes, the first with an empty cache. The driver's start is left out."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _LOAD, device, cache, str(workload.path)]
        environment = os.environ | _WITHOUT_DRIVER_CACHES
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


def _findings(device: falconet.Device, precision: falconet.Precision) -> list[list[int]]:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="as given to bench/export")
    parser.add_argument("--models", nargs="+", choices=workloads.NAMES, default=["ten"])
    parser.add_argument("--devices", nargs="+", default=["opencl", "vulkan"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--load", choices=workloads.NAMES, help="also time this model's loading")
    parser.add_argument("--findings", action="store_true", help="also compare fp16's detections")
    arguments = parser.parse_args()

    devices = [falconet.Device(name) for name in arguments.devices]
    print(*(f"{device.name}: {device.hardware}" for device in devices), sep="\n")
    print(f"{'':28}  fp32 ms    error  fp16 ms    error dispatches fallbacks")
    for name in arguments.models:
        for workload in workloads.select(name, arguments.folder):
            for device in devices:
                print(_measure(workload, device, arguments.runs), flush=True)
    for device in devices:
        if arguments.load:
            (workload,) = workloads.select(arguments.load, arguments.folder)
            cold, cached = _load_seconds(workload, device.name)
            print(f"{workload.name} loads on {device.name} in {cold:.2f} s, then in {cached:.2f} s")
        if arguments.findings:
            found, expected = _findings(device, "fp16"), _findings(falconet.Device(), "fp32")
            verdict = "the same as" if found == expected else f"{found}, and not {expected} like"
            print(f"In fp16, {device.name} finds {verdict} the CPU ({len(found[0])} boxes)")


if __name__ == "__main__":
    main()
