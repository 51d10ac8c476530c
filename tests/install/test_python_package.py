"""The Python package, installed in each way into an empty virtual environment."""

import subprocess
import sys
import tarfile
import zipfile

import pytest

CLASSIFY = """
import sys, falconet, numpy

model, floats = sys.argv[1:]
image = numpy.fromfile(floats, numpy.float32).reshape(1, 3, 224, 224)
print(falconet.Session(model).run({"image": image})["logits"].argmax())
assert falconet.__file__.startswith(sys.prefix)
assert {"opencl", "vulkan"} <= set(falconet.Device.available())
assert "Conv" in falconet.tools.inspect(model).text

falconet.ort.install()
import onnxruntime.capi

assert onnxruntime.InferenceSession(model).get_inputs()[0].name == "image"
"""


@pytest.fixture(scope="module")
def built(run, scratch, repository):
    """The sdist, and the wheel that is built from it."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch / "dist", repository)
    (sdist,), (wheel,) = (scratch.glob(f"dist/*.{end}") for end in ("tar.gz", "whl"))
    return {"sdist": sdist, "wheel": wheel}


@pytest.fixture
def install(run, tmp_path):
    def install(requirement):
        run(sys.executable, "-m", "venv", tmp_path)
        run(tmp_path / "bin/pip", "install", "--quiet", requirement)
        return tmp_path / "bin"

    return install


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_the_package_and_the_command_classify(run, install, built, repository, sample, way):
    programs = install(f"git+{repository.as_uri()}" if way == "git" else built[way])
    best = run(programs / "python", "-c", CLASSIFY, sample.model, sample.floats)
    assert int(best) == sample.number

    picture = "--input", sample.picture, "--fit=crop", "--mean=124,116,104", "--std=58"
    printed = run(programs / "falconet", "run", sample.model, *picture, "--labels", sample.labels)
    assert sample.name in printed
    assert "resnet18" in run(programs / "falconet", "bench", sample.model, "--loops=2")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        run(programs / "python", "-m", "falconet", "run", "absent.onnx")
    assert refusal.value.returncode == 2


def test_a_type_checker_sees_the_installed_types(run, install, built, tmp_path):
    programs = install(built["wheel"])
    program = tmp_path / "program.py"
    program.write_text("import falconet\nfalconet.Session('a', precision='fp8')\nfalconet.Sesion\n")
    with pytest.raises(subprocess.CalledProcessError) as complaint:
        run(sys.executable, "-m", "mypy", "--python-executable", programs / "python", program)
    assert "Literal['fp8']" in complaint.value.output
    assert 'no attribute "Sesion"' in complaint.value.output


def test_the_archives_hold_nothing_twice_and_nothing_built(built):
    with zipfile.ZipFile(built["wheel"]) as wheel:
        names = [name for name in wheel.namelist() if ".dist-info/" not in name]
    binaries = [name for name in names if not name.endswith((".py", ".pyi", "py.typed", "/"))]
    assert sorted(name.split(".")[0] for name in binaries) == [
        "falconet/_native",
        "falconet/falconet",
        "falconet/ort/capi/libonnxruntime",
    ]
    with tarfile.open(built["sdist"]) as sdist:
        assert not [name for name in sdist.getnames() if name.split("/")[1:2] == ["build"]]
