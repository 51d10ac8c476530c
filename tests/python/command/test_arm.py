"""The cross builds, under qemu. FALCONET_ARM_BUILDS names the presets that have been built."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import sample_models as samples
from bench import catalog, quantize_models, workloads
from scripts.estimate_arm_loops import innermost_loops

BUILDS = os.environ.get("FALCONET_ARM_BUILDS", "").split()
MODELS = os.environ.get("FALCONET_MODELS", "")
QEMU_64 = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu")
# The emulator, the kernels that it should get, and its precisions.
PROCESSORS = {
    "cortex-a53": ((*QEMU_64, "cortex-a53"), "neon", ["fp32"]),
    # This qemu has no A55, which has the A76's instructions.
    "cortex-a55": ((*QEMU_64, "cortex-a76,midr=0x412fd050"), "neon_dot", ["fp32", "fp16"]),
    "cortex-a76": ((*QEMU_64, "cortex-a76"), "neon_dot", ["fp32", "fp16"]),
    "max": ((*QEMU_64, "max"), "neon_i8mm", ["fp32", "fp16", "bf16"]),
    "cortex-a7": (
        ("qemu-arm", "-L", "/usr/arm-linux-gnueabihf", "-cpu", "cortex-a7"),
        "neon",
        ["fp32"],
    ),
}
PROCESSORS_64 = ["cortex-a53", "cortex-a55", "cortex-a76", "max"]
BOARDS = [
    *((build, name) for build in ("aarch64", "aarch64-clang") for name in PROCESSORS_64),
    ("armv7", "cortex-a7"),
]


def folder_of(build):
    if build not in BUILDS:
        pytest.skip(f"`scripts/test arm-full` builds {build} and runs this")
    return catalog.ROOT / "build" / build


@pytest.fixture
def emulated(command):
    def emulated(build, processor, *arguments):
        command.path = folder_of(build) / "falconet"
        return command(*arguments, under=PROCESSORS[processor][0], FALCONET_MAX_ISA="")

    return emulated


def mobile_network(side):
    """A stem, a 3x3 layer with SiLU and a residual, an inverted residual block and a classifier."""
    nodes = []
    weights = {"zero": np.float32(0), "six": np.float32(6), "classes": samples.random(28, 100) / 5}

    def add(op_type, *inputs, **attributes):
        nodes.append(samples.node(op_type, inputs, f"value{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def convolve(x, inputs, outputs, size=1, **attributes):
        name = f"weights{len(weights)}"
        weights[name] = samples.random(outputs, inputs, size, size) / (size * inputs**0.5)
        return add("Conv", x, name, pads=[size // 2] * 4, **attributes)

    stem = add("Relu", convolve("input", 3, 32, 3, strides=[2, 2]))
    dense = convolve(stem, 32, 32, 3)
    joined = add("Add", stem, add("Mul", dense, add("Sigmoid", dense)))
    wide = add("Clip", convolve(joined, 32, 72), "zero", "six")
    filtered = add("Clip", convolve(wide, 1, 72, 3, group=72, strides=[2, 2]), "zero", "six")
    pooled = add("Flatten", add("GlobalAveragePool", convolve(filtered, 72, 28)))
    output = samples.value(add("MatMul", pooled, "classes"), [1, 100])
    return samples.model(nodes, [samples.value("input", [1, 3, side, side])], [output], weights)


@pytest.fixture(params=["small", "small_int8", "yolov8n_160", "mobilenet_v2_int8"])
def workload(request, tmp_path):
    name, side = request.param, 30
    if not name.startswith("small"):
        if not MODELS:
            pytest.skip("`scripts/test arm-full` exports the models and runs this")
        return workloads.select(name, Path(MODELS))[0]
    path, original = samples.save(mobile_network(side), tmp_path / "small.onnx"), None
    if name.endswith("int8"):
        path, original = tmp_path / "small_int8.onnx", path
        quantize_models.quantize(original, path, side)
    return workloads.Workload(name, path, {"input": (1, 3, side, side)}, original=original)


@pytest.mark.skipif(not BUILDS, reason="`scripts/test arm` runs this")
@pytest.mark.parametrize(("build", "processor"), BOARDS)
def test_a_model_stays_within_its_bounds(emulated, tmp_path, build, processor, workload):
    _, isa, precisions = PROCESSORS[processor]
    np.save(tmp_path / "x.npy", workload.feeds()["input"])
    names = [output.name for output in onnx.load(workload.path).graph.output]
    for precision in precisions:
        flags = ["--input", "x.npy", "--output", precision, "--precision", precision]
        done = emulated(build, processor, "run", workload.path, *flags)
        assert re.search(rf"cpu \({isa}\), .*, {precision}", done.stderr)
        outputs = [np.load(tmp_path / precision / f"{name}.npy") for name in names]
        reference = workload.reference(precision)
        print(precision, "errors", reference.errors(outputs), "bounds", reference.bounds)
        assert reference.is_met_by(outputs)


@pytest.mark.parametrize("build", ["aarch64", "aarch64-clang", "armv7"])
@pytest.mark.parametrize("name", ["colour.png", "colour.jpg"])
def test_the_command_carries_its_own_picture_codecs(emulated, save, tmp_path, build, name):
    Image.new("RGB", (16, 8), (200, 100, 50)).save(tmp_path / name)
    model = save(samples.unary("Identity", [1, 8, 16, 3]))
    processor = "cortex-a7" if build == "armv7" else "cortex-a53"
    emulated(build, processor, "run", model, "--input", name, "--std", 1, "--output", ".")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy")[0, 0, 0], [200, 100, 50], atol=2)


@pytest.mark.parametrize("processor", PROCESSORS_64)
def test_in_order_cores_are_recognized(emulated, processor):
    if Path("/sys/devices/system/cpu/cpu0/regs").exists():
        pytest.skip("qemu shows the host's own Arm cores")
    listing = emulated("aarch64", processor, "devices").stdout
    assert ("in-order" in listing) == (processor in ("cortex-a53", "cortex-a55"))


@pytest.mark.parametrize("build", ["aarch64", "aarch64-clang"])
def test_no_instruction_needs_the_crypto_extension(build):
    """A Raspberry Pi 4 lacks it, and every processor that qemu emulates has it."""
    disassemble = ["aarch64-linux-gnu-objdump", "--disassemble", folder_of(build) / "libfalconet.a"]
    listing = subprocess.run(disassemble, capture_output=True, text=True, check=True).stdout
    assert "\tfmla\t" in listing
    assert not re.search(r"\t(aes|sha\d|pmull2?\tv\d+\.1q)", listing)


def functions_in(build, isa):
    objects = folder_of(build).glob(f"**/falconet_kernels_{isa}.dir/**/*.o")
    disassemble = ["llvm-objdump-19", "--disassemble", "--demangle", "--no-show-raw-insn", *objects]
    listing = subprocess.run(disassemble, capture_output=True, text=True, check=True).stdout
    return [(each.partition("\n")[0], each) for each in listing.split("\n\n")]


def test_no_gemm_loop_of_armv7_touches_the_stack():
    loops = [
        loop
        for name, function in functions_in("armv7", "neon")
        if "::Gemm<" in name
        for loop in map("\n".join, innermost_loops(function))
        if "vmla" in loop
    ]
    assert len(loops) >= 12
    assert [loop for loop in loops if re.search(r"\bsp\b|\bvst", loop)] == []


def test_scalable_vectors_are_used_only_in_streaming_mode():
    """Apple's cores have no others, and qemu cannot leave them out."""
    functions = functions_in("aarch64-clang", "sme2")
    scalable = [each for each in functions if re.search(r"\b[zp]\d+[./]|\tcnt[bhwd]\t", each[1])]
    assert any("fmopa" in function for _, function in scalable)
    assert [name for name, function in scalable if "\tsmstart" not in function] == []


def run_cut_library(model, x, folder):
    x.tofile(folder / "x")
    program = folder_of("aarch64-cut") / "falconet_counted_run"
    command = [*PROCESSORS["cortex-a53"][0], program, model, "fp32", folder / "x", folder / "y"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["small", "yolov8n_160"])
def test_the_cut_library_runs_what_it_was_cut_to(tmp_path, name):
    if name == "small":
        nodes = [
            samples.node("Conv", ["input", "w"], "a", pads=[1] * 4),
            samples.node("Sigmoid", ["a"], "b"),
            samples.node("Mul", ["a", "b"], "c"),
            samples.node("MaxPool", ["c"], "d", kernel_shape=[2, 2]),
            samples.node("Softmax", ["d"], "y", axis=1),
        ]
        ends = [samples.value("input", [1, 32, 12, 12])], [samples.value("y", [1, 32, 11, 11])]
        model = samples.model(nodes, *ends, {"w": samples.random(32, 32, 3, 3) / 17})
        path = samples.save(model, tmp_path / "small.onnx")
        workload = workloads.Workload(name, path, {"input": (1, 32, 12, 12)})
    elif MODELS:
        (workload,) = workloads.select(name, Path(MODELS))
    else:
        pytest.skip("`scripts/test arm-full` exports the model and runs this")
    assert run_cut_library(workload.path, workload.feeds()["input"], tmp_path).returncode == 0
    reference = workload.reference()
    output = np.fromfile(tmp_path / "y", np.float32).reshape(reference.expected[0].shape)
    assert reference.is_met_by([output])


def test_the_cut_library_names_the_lines_that_another_model_needs(tmp_path):
    model = samples.save(mobile_network(30), tmp_path / "other.onnx")
    done = run_cut_library(model, samples.random(1, 3, 30, 30), tmp_path)
    assert done.returncode == 1
    assert "operator Relu" in done.stderr


@pytest.mark.parametrize("build", ["aarch64", "aarch64-clang"])
def test_the_inner_loops_are_estimated_near_their_peak(build):
    script = catalog.ROOT / "scripts" / "estimate_arm_loops.py"
    assert subprocess.run([sys.executable, script, folder_of(build)], check=False).returncode == 0


@pytest.mark.parametrize(
    ("build", "most"),
    [("aarch64-cut", 810_000), ("aarch64-cpu", 3_200_000), ("aarch64", 3_900_000)],
)
def test_the_stripped_library_is_small(tmp_path, build, most):
    stripped = tmp_path / "stripped.so"
    strip = ["aarch64-linux-gnu-strip", "-o", stripped, folder_of(build) / "libfalconet.so"]
    subprocess.run(strip, check=True)
    print(f"{stripped.stat().st_size:,} bytes")
    assert stripped.stat().st_size <= most
