"""Compares `falconet quantize` with ONNX Runtime's quantizer, each with its defaults.

Both calibrate on the same crops, and are judged on crops of other photographs. Each version runs on
the integer kernels of both engines, and the float model that they are judged against runs in ONNX
Runtime. That engine's int8 sums can saturate only on x86 without VNNI, so run this on such a CPU.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

import falconet.tools
from bench import agreement, catalog, photographs, tables
from bench.accuracy import relative_error
from bench.agreement import Array
from bench.record import Record, Row, argument_parser
from bench.workloads import SHARED_FOLDER

QDQ_OPSET = 13


@dataclass(frozen=True)
class TrainedModel:
    file: str
    size: tuple[int, int]
    measure: agreement.Measure
    mean: Sequence[float] = (0,)
    deviation: Sequence[float] = (1,)
    bgr: bool = False
    channels_last: bool = False
    crops: int = 240

    def samples(self, names: Sequence[str], count: int) -> Iterator[Array]:
        for crop in islice(photographs.crops(names, *self.size), count):
            pixels = np.asarray(crop)[..., :: -1 if self.bgr else 1]
            values = ((pixels - self.mean) / self.deviation).astype(np.float32)
            yield np.ascontiguousarray(values if self.channels_last else values.transpose(2, 0, 1))[
                np.newaxis
            ]


def _classifier(name: str, crops: int) -> TrainedModel:
    """`crops` is chosen so that the model is confident of at least 500 of them."""
    mean, deviation = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
    return TrainedModel(
        f"trained/{name}.onnx", (224, 224), agreement.same_class, mean, deviation, crops=crops
    )


MODELS = {
    "resnet18": _classifier("resnet18.a1_in1k", crops=1152),
    "resnet50": _classifier("resnet50.a1_in1k", crops=792),
    "yolox-nano": TrainedModel(
        "yolox-nano/yolox_nano.onnx",
        (416, 416),
        agreement.same_objects(agreement.decode_yolox),
        bgr=True,
    ),
    "ultraface": TrainedModel(
        "ultraface/version-RFB-320.onnx",
        (320, 240),
        agreement.same_objects(agreement.decode_ultraface),
        mean=(127,),
        deviation=(128,),
    ),
    "selfie-seg": TrainedModel(
        "selfie-seg/selfie_segmentation_landscape.onnx",
        (256, 144),
        agreement.same_mask,
        deviation=(255,),
        channels_last=True,
    ),
}


def _run_in_onnxruntime(model: Path, samples: Iterator[Array]) -> Iterator[list[Array]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    for sample in samples:
        yield session.run(None, {session.get_inputs()[0].name: sample})


def _run_in_falconet(model: Path, samples: Iterator[Array]) -> Iterator[list[Array]]:
    session = falconet.Session(model, threads=1)
    for sample in samples:
        yield list(session.run({session.inputs[0].name: sample}).values())


ENGINES = {"falconet": _run_in_falconet, "onnxruntime": _run_in_onnxruntime}


def _quantize_with_onnxruntime(source: Path, target: Path, samples: Iterator[Array]) -> None:
    name = falconet.Session(source).inputs[0].name
    feeds = ({name: sample} for sample in samples)
    # Its preprocessing fails on the oldest of these models, so ONNX's converter goes first.
    model = onnx.load(source)
    if model.opset_import[0].version < QDQ_OPSET:
        model = onnx.version_converter.convert_version(model, QDQ_OPSET)
    onnx.save(model, target)
    quantization.quant_pre_process(target, target, skip_symbolic_shape=True)
    quantization.quantize_static(
        target, target, SimpleNamespace(get_next=lambda: next(feeds, None))
    )


def compare_quantizers(
    name: str, source: Path, arguments: argparse.Namespace, folder: Path
) -> Iterator[Row]:
    trained = MODELS[name]
    calibration = list(trained.samples(photographs.CALIBRATION, arguments.calibration))
    versions = {"falconet": folder / "ours.onnx", "onnxruntime": folder / "theirs.onnx"}
    report = falconet.tools.quantize(source, versions["falconet"], data=calibration, threads=1)
    _quantize_with_onnxruntime(source, versions["onnxruntime"], iter(calibration))

    def samples() -> Iterator[Array]:
        return trained.samples(photographs.TEST, arguments.crops or trained.crops)

    expected = list(_run_in_onnxruntime(source, samples()))
    for quantizer, model in versions.items():
        compression = source.stat().st_size / model.stat().st_size
        row: Row = {"model": name, "quantizer": quantizer, "compression": compression}
        if quantizer == "falconet":
            row["quantized_share"] = report.quantized_share
        for engine, run in ENGINES.items():
            errors, counts = [], np.zeros(2, int)
            for actual, wanted in zip(run(model, samples()), expected, strict=True):
                errors.append(max(map(relative_error, actual, wanted)))
                counts += trained.measure(actual, wanted)
            row[f"{engine}_error"] = np.median(errors)
            row[f"{engine}_agreement"] = counts[0] / max(counts[1], 1)
            row[f"{engine}_count"] = int(counts[1])
        yield row


def main() -> None:
    parser = argument_parser("python -m bench.quantization", __doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER)
    parser.add_argument("--calibration", type=int, default=48, help="crops to calibrate on")
    parser.add_argument("--crops", type=int, help="crops to judge on (default: by model)")
    arguments = parser.parse_args()

    onnxruntime.set_default_logger_severity(3)
    logging.disable(logging.WARNING)
    record = Record.start(parser, arguments, ["onnxruntime"])
    for name in arguments.models:
        file = MODELS[name].file
        source = (arguments.folder if file.startswith("trained/") else SHARED_FOLDER) / file
        with tempfile.TemporaryDirectory() as folder:
            for row in compare_quantizers(name, source, arguments, Path(folder)):
                record.add("quantization", row)
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
