"""Unpacks ONNX Runtime's C++ package from conda-forge into a folder. No wheel has its header."""

import asyncio
import sys

import rattler


async def fetch(folder):
    records = await rattler.solve(
        ["conda-forge"],
        ["onnxruntime-cpp ==1.24.2 *cpu"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    wanted = [each for each in records if each.name.normalized == "onnxruntime-cpp"]
    await rattler.install(wanted, folder, show_progress=False)


asyncio.run(fetch(sys.argv[1]))
