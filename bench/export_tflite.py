"""Converts exported networks to TFLite with onnx2tf."""

import argparse
import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench import catalog

# onnx2tf checks each layer's layout on these pictures, and downloads them unless they are there.
SAMPLE_FILE = "calibration_image_sample_data_20x128x128x3_float32.npy"


def convert(source: Path, result: Path) -> None:
    import onnx2tf  # It takes many seconds to import TensorFlow.

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        np.save(SAMPLE_FILE, np.random.default_rng(0).random((20, 128, 128, 3), np.float32))
        onnx2tf.convert(
            shutil.copy(source, "model.onnx"),  # It simplifies the file in place.
            output_folder_path="out",
            output_signaturedefs=True,
            replace_to_pseudo_operators=["erf"],  # Otherwise it is a Flex operator.
            non_verbose=True,
        )
        shutil.move("out/model_float32.tflite", result)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/export --tflite", description=__doc__)
    parser.add_argument("--models", nargs="+", default=catalog.TFLITE, metavar="NAME")
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER)
    arguments = parser.parse_args()

    folder = arguments.folder.absolute()
    for name in arguments.models:
        source, result = catalog.NETWORKS[name].path(folder), folder / f"{name}.tflite"
        if not source.exists():
            sys.exit(f"Missing: {source}. bench/export makes it.")
        if not result.exists():
            convert(source, result)
        print(result, flush=True)


if __name__ == "__main__":
    main()
