"""Runs the JUnit tests, and the Java example."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import sample_models as samples
from bench.workloads import SHARED_FOLDER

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


def test_junit(tmp_path):
    samples.save(samples.unary("Neg", [2]), tmp_path / "negate.onnx")
    samples.save(samples.loop(samples.ENDLESS), tmp_path / "endless.onnx")
    output_of(tmp_path, "javac", "-cp", CLASSES, "-d", ".", ROOT / "tests/java/FalconetTest.java")
    printed = output_of(
        tmp_path, *JAVA, "-Xcheck:jni", "org.junit.runner.JUnitCore", "FalconetTest"
    )
    assert "OK (" in printed
    assert "WARNING" not in printed


@pytest.mark.skipif(not SHARED_FOLDER.is_dir(), reason="../shared/models is absent")
def test_the_example_prints_the_dogs_box():
    printed = output_of(
        SHARED_FOLDER / "yolox-nano",
        *JAVA,
        ROOT / "examples/Detect.java",
        "yolox_nano.onnx",
        "pets.jpg",
    )
    best = printed.splitlines()[0]
    assert best.startswith("class 16, score 0.9")
    np.testing.assert_allclose(np.float32(best.split()[-4:]), [108.6, 34.9, 255.8, 296.5], atol=1)
