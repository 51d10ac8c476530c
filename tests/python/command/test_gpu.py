"""The commands on OpenCL and Vulkan, and on a machine that has neither."""

import json
import subprocess
from pathlib import Path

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


# Stands for the Khronos loader, which cuts its list of drivers in the environment itself.
CUTTING_LOADER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* real(const char* name) { return dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), name); }

static int list_platforms(unsigned room, void* platforms, unsigned* count) {
  static int has_started;
  if (!has_started++) {
    char* list = getenv("OCL_ICD_FILENAMES");
    fprintf(stderr, "drivers: %s\n", list);
    list[strcspn(list, ":")] = 0;
  }
  return ((int (*)(unsigned, void*, unsigned*))real("clGetPlatformIDs"))(room, platforms, count);
}

void* loadOpenCLPointer(const char* name) {
  return strcmp(name, "clGetPlatformIDs") == 0 ? (void*)list_platforms : real(name);
}
"""


def test_a_worker_gets_the_whole_list_of_drivers(command, save, tmp_path):
    (tmp_path / "loader.c").write_text(CUTTING_LOADER)
    build = ["cc", "-shared", "-fPIC", "loader.c", "-o", "libOpenCL.so.1"]
    subprocess.run(build, cwd=tmp_path, check=True)
    real = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True).strip()
    loader = {"LD_LIBRARY_PATH": str(tmp_path), "REAL_LOADER": real, "OCL_ICD_FILENAMES": "a:b"}
    done = command("bench", save(samples.unary(shape=[4])), "--device=opencl", **loader)
    assert done.stderr.count("drivers: a:b\n") == 2


def test_a_worker_that_finds_another_device_under_the_name_is_refused(command, save, tmp_path):
    (tmp_path / "other").write_text(f'#!/bin/sh\nPOCL_DEVICES=basic exec "{command.path}" "$@"\n')
    (tmp_path / "other").chmod(0o755)
    (tmp_path / "pocl.icd").write_text(Path("/etc/OpenCL/vendors/pocl.icd").read_text())
    only_pocl = {"OCL_ICD_VENDORS": f"{tmp_path}/", "OCL_ICD_FILENAMES": ""}
    arguments = save(samples.unary(shape=[4])), "--device=opencl", "--b=exe=./other"
    done = command("compare", *arguments, status=3, **only_pocl)
    assert "in the worker process, which finds other drivers" in done.stderr
