"""Models together with the inputs that they are timed and checked on."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import accuracy, catalog, hub

# The pretrained models and pictures that docs/testing.md lists.
SHARED_FOLDER_VARIABLE = "FALCONET_PRETRAINED_MODELS"
SHARED_FOLDER = Path(
    os.environ.get(SHARED_FOLDER_VARIABLE) or catalog.ROOT.parent / "shared" / "models"
).absolute()

Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    shapes: dict[str, tuple[int, ...]]  # Of the inputs that get random values.
    row_breaks: tuple[int, ...] = ()
    scale: float = 1  # The random values lie between zero and this.
    fixed: Feeds = field(default_factory=dict)
    original: Path | None = None  # The float model that this one was quantized from.
    by_spectrum: bool = False  # For a voice whose samples differ even within ONNX Runtime.

    def feeds(self) -> Feeds:
        random = np.random.default_rng(0)
        return self.fixed | {
            name: random.random(shape, np.float32) * np.float32(self.scale)
            for name, shape in self.shapes.items()
        }

    def reference(self, precision: accuracy.Precision = "fp32") -> accuracy.Reference:
        expected = accuracy.run_unoptimized(self.original or self.path, self.feeds())
        if self.by_spectrum:
            bound = accuracy.SPECTRUM_BOUND
            return accuracy.Reference(expected, (), bound, accuracy.average_spectrum)
        if self.original is None:
            return accuracy.Reference(expected, self.row_breaks, accuracy.BOUNDS[precision])
        specified = accuracy.run_unoptimized(self.path, self.feeds())
        errors = np.array(accuracy.errors(specified, expected, self.row_breaks))
        return accuracy.Reference(expected, self.row_breaks, accuracy.INT8_ALLOWANCE * errors)


def _shared(name: str, file: str, shapes: dict[str, tuple[int, ...]], **options: Any) -> Workload:
    return Workload(name, SHARED_FOLDER / file, shapes, **options)


_SHARED = (
    _shared("ultraface", "ultraface/version-RFB-320.onnx", {"input": (1, 3, 240, 320)}),
    _shared("yolox_nano", "yolox-nano/yolox_nano.onnx", {"images": (1, 3, 416, 416)}, scale=255),
    _shared("ppocr_det", "ppocr/en_PP-OCRv3_det_infer.onnx", {"x": (1, 3, 480, 640)}),
    _shared("ppocr_rec", "ppocr/en_number_mobile_v2.0_rec_infer.onnx", {"x": (1, 3, 32, 200)}),
    _shared("ppocr_cls", "ppocr/ch_ppocr_mobile_v2.0_cls_infer.onnx", {"x": (1, 3, 48, 192)}),
    _shared("bodypix", "bodypix/MobileNetV1-x050-stride16.onnx", {"input": (1, 257, 257, 3)}),
    _shared(
        "selfie_seg",
        "selfie-seg/selfie_segmentation_landscape.onnx",
        {"input_1:0": (1, 144, 256, 3)},
    ),
    _shared("superres", "superres/pytorch_super_resolution.onnx", {"input": (1, 1, 224, 224)}),
    _shared("mnist", "mnist/mnist.onnx", {"Input3": (1, 1, 28, 28)}),
    _shared(
        "silero_vad",
        "silero-vad/silero_vad.onnx",
        {"input": (1, 576), "state": (2, 1, 128)},
        fixed={"sr": np.array(16000, np.int64)},
    ),
)
_SHARED_SETS = {"shared": _SHARED} | {workload.name: (workload,) for workload in _SHARED}


def minilm(name: str, length: int) -> Workload:
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, length))
    inputs = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    return Workload(name, hub.fetch(hub.MINILM, "onnx/model.onnx"), {}, fixed=inputs)


def piper(name: str, length: int = 60) -> Workload:
    """Without its noise, so that engines can be compared."""
    inputs: Feeds = {
        "input": np.random.default_rng(0).integers(14, 60, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    return Workload(name, hub.fetch(hub.PIPER_VOICES, hub.PIPER_VOICE), {}, fixed=inputs)


def kokoro(name: str, file: str = "model.onnx", length: int = 20) -> Workload:
    """With a made-up voice."""
    random = np.random.default_rng(0)
    inputs: Feeds = {
        "input_ids": np.pad(random.integers(43, 69, (1, length - 2)), ((0, 0), (1, 1))),
        "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    return Workload(name, hub.fetch(hub.KOKORO, f"onnx/{file}"), {}, fixed=inputs, by_spectrum=True)


# Each is made from its name. They are fetched from Hugging Face.
_TODAY: dict[str, Callable[[str], Workload]] = {
    "minilm_128": partial(minilm, length=128),
    "piper": piper,
    "kokoro": kokoro,
    "kokoro_quantized": partial(kokoro, file="model_quantized.onnx"),
}
_PUBLISHED = _TODAY | {"minilm": partial(minilm, length=64)}

INT8_NAMES = tuple(f"{name}_int8" for name in catalog.QUANTIZED)
SET_NAMES = (*catalog.SETS, "shared", "int8")
NAMES = (*SET_NAMES, *catalog.NETWORKS, *_SHARED_SETS, *_PUBLISHED, *INT8_NAMES, "minilm_int8")


def _quantized(name: str, folder: Path) -> Workload:
    (source,) = select(name.removesuffix("_int8"), folder)
    if name == "minilm_int8":
        path = hub.fetch(hub.MINILM, "onnx/model_quantized.onnx")
    elif not (path := folder / f"{name}.onnx").exists() and source.path.exists():
        from bench import quantize_models  # Its import takes a second.

        quantize_models.quantize(source.path, path, source.shapes["input"][-1])
    return replace(source, name=name, path=path, original=source.path)


def select(name: str, folder: Path) -> list[Workload]:
    """The workloads of a set, or the one of that name. Exported networks lie in `folder`."""
    if name.endswith("int8"):
        return [_quantized(each, folder) for each in (INT8_NAMES if name == "int8" else [name])]
    if name in _PUBLISHED:
        return [_PUBLISHED[name](name)]
    if name in _SHARED_SETS:
        return list(_SHARED_SETS[name])
    exported = [
        Workload(
            network.name,
            network.path(folder),
            {"input": network.shape},
            network.row_breaks,
        )
        for network in catalog.select(name)
    ]
    return exported + [make(each) for each, make in _TODAY.items() if name == "today"]
