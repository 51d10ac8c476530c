"""Runs the JUnit tests, the Java example, and the Java in the manual."""

import re
import subprocess
import xml.etree.ElementTree as ET
import zipfile
from pathlib import Path

import numpy as np
import onnx

import decoders
import sample_models as samples
from pretrained import pretrained

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/dev/java"
CLASSES = f"{BUILD / 'falconet.jar'}:/usr/share/java/junit4.jar:."
JAVA = ["java", f"-Djava.library.path={BUILD}", "-cp", CLASSES]


def output_of(folder, *words):
    done = subprocess.run(
        words, cwd=folder, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def save_models(folder):
    negate = samples.unary("Neg", [2])
    onnx.helper.set_model_props(negate, {"bird": "\N{EAGLE}"})
    samples.save(negate, folder / "negate.onnx")
    samples.save(samples.unary("Neg", ["batch", 2]), folder / "open.onnx")
    samples.save(samples.loop(samples.ENDLESS), folder / "endless.onnx")
    samples.save(samples.convolutional(), folder / "network.onnx")
    samples.save(decoders.genai(), folder / "decoder.onnx")
    reply = decoders.Oracle(decoders.genai()).reply([3, 14, 15], 8)
    (folder / "reply.txt").write_text(" ".join(map(str, reply)))
    x, y = (samples.value(name, [2, 2, 2], onnx.TensorProto.DOUBLE) for name in "xy")
    square = samples.model([samples.node("Conv", ["x", "x"], "y", pads=[0, 1])], [x], [y])
    samples.save(square, folder / "doubles.onnx")
    onnx.save(
        samples.convolutional(),
        folder / "external.onnx",
        save_as_external_data=True,
        location="weights",
    )
    sequences = [onnx.helper.make_tensor_sequence_value_info(n, samples.FLOAT, None) for n in "sy"]
    append = [samples.node("SequenceInsert", ["s", "x"], "y")]
    inputs = [sequences[0], samples.value("x", None)]
    samples.save(samples.model(append, inputs, sequences[1:]), folder / "append.onnx")


def test_junit(tmp_path):
    save_models(tmp_path)
    sources = sorted((ROOT / "tests/java").glob("*.java"))
    output_of(tmp_path, "javac", "-cp", CLASSES, "-d", ".", *sources)
    tests = [source.stem for source in sources if source.stem.endswith("Test")]
    printed = output_of(tmp_path, *JAVA, "-Xcheck:jni", "org.junit.runner.JUnitCore", *tests)
    assert "OK (" in printed
    assert "WARNING" not in printed


def test_each_native_method_is_defined_with_its_number_of_parameters():
    """Those for Android too, which cannot be called here."""

    def count(parameters):
        return len(re.findall(r"\w+\s*(?:,|$)", parameters))

    declared = {
        (path.stem, name, count(parameters))
        for path in (ROOT / "java/src/org/falconet").glob("*.java")
        for name, parameters in re.findall(r" native \S+ (\w+)\(([^)]*)\);", path.read_text())
    }
    defined = {
        (owner, name, count(parameters))
        for path in (ROOT / "java/native").rglob("*.cpp")
        for owner, name, parameters in re.findall(
            r"FALCONET_JNI\(\w+, (\w+), (\w+)([^)]*)\)", path.read_text()
        )
    }
    assert ("Android", "openAsset", 2) in declared
    assert declared == defined


def test_the_manifest_names_each_library_that_an_app_loads_for_opencl():
    path = ROOT / "src/backends/gpu/platform/driver_libraries_android.cpp"
    source, _ = path.read_text().split("vulkan_library_names")
    manifest = ET.parse(ROOT / "java/android/AndroidManifest.xml")
    name = "{http://schemas.android.com/apk/res/android}name"
    named = {entry.get(name) for entry in manifest.iter("uses-native-library")}
    assert named == set(re.findall(r'"(lib[\w-]+\.so)"', source))


def test_the_jar_holds_only_falconets_classes():
    names = zipfile.ZipFile(BUILD / "falconet.jar").namelist()
    assert {Path(name).parent for name in names if name.endswith(".class")} == {
        Path("org/falconet")
    }


def compile_page(folder, page, imports, method):
    """Makes the class Page, whose one method holds all of the page's Java."""
    blocks = re.findall(r"^```java\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    names = ["java.nio.*", "java.util.*", "org.falconet.*", *imports]
    head = "".join(f"import {name};\n" for name in names)
    (folder / "Page.java").write_text(f"{head}class Page {{ {method} {{\n{''.join(blocks)}}} }}")
    stand_ins = f"{ROOT / 'java/android/stubs'}:{ROOT / 'tests/android/java'}"
    options = ["--release", "8", "-cp", CLASSES, "-sourcepath", stand_ins, "-d", "."]
    output_of(folder, "javac", *options, "Page.java")


def test_the_page_on_java_runs(tmp_path):
    nodes = [
        samples.node("ReduceMean", ["input"], "mean", keepdims=0),
        samples.node("Add", ["mean", "scores"], "output"),
    ]
    ends = [samples.value("input", [1, 3, 224, 224])], [samples.value("output", [1, 1000])]
    model = samples.model(nodes, *ends, {"scores": samples.random(1, 1000)})
    samples.save(model, tmp_path / "model.onnx")
    compile_page(tmp_path, "docs/java.md", [], "public static void main(String[] words)")
    assert re.search(r": \d+ ns", output_of(tmp_path, *JAVA, "Page"))


def test_the_page_on_android_compiles(tmp_path):
    imports = ["android.content.Context", "androidx.camera.core.ImageProxy"]
    method = "void use(Context context, Session session, ImageProxy frame)"
    compile_page(tmp_path, "docs/android.md", imports, method)
    assert (tmp_path / "Page.class").exists()


def test_the_example_prints_the_dogs_box():
    printed = output_of(
        pretrained("yolox-nano"),
        *JAVA,
        ROOT / "examples/Detect.java",
        "yolox_nano.onnx",
        "pets.jpg",
    )
    best = printed.splitlines()[0]
    assert best.startswith("class 16, score 0.9")
    np.testing.assert_allclose(np.float32(best.split()[-4:]), [108.6, 34.9, 255.8, 296.5], atol=1)
