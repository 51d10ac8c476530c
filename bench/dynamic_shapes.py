"""The cost of dynamic shapes: a new input size, a varying number of boxes, ever new lengths.

The models come from `bench/export`, alone and with --decoders.
"""

import itertools
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import compose, parser

import falconet
import falconet.ort
from bench import catalog, hub, tables
from bench.decoders.plain_run import PlainDecoder
from bench.measure import median_milliseconds, milliseconds
from bench.record import Record, Row, argument_parser
from bench.workloads import SHARED_FOLDER

Feeds = dict[str, NDArray[Any]]
WARM_RUNS = 3
PROMPT_TOKENS = 128
REPLY_TOKENS = 128
SENTENCE_LENGTHS = range(8, 41)

# What follows a YOLOv8 head in an application: suppression, then work on each box that is left.
BOX_SELECTION = """
<ir_version: 8, opset_import: ["": 17]>
select (float[1, 84, N] head, float[1] least) => (float[K, 4] boxes, float[K] confidences)
<int64[2] parts = {4, 80}, int64[1] most = {300}, float[1] overlap = {1}, int64 last = {2},
 int64 first = {0}, int64[1] flat = {-1}, float zoom = {1.5}>
{
  places, classes = Split <axis = 1> (head, parts)
  candidates = Transpose <perm = [0, 2, 1]> (places)
  scores = ReduceMax <axes = [1]> (classes)
  kept = NonMaxSuppression <center_point_box = 1> (candidates, scores, most, overlap, least)
  numbers = Gather <axis = 1> (kept, last)
  all_boxes = Gather (candidates, first)
  chosen = Gather (all_boxes, numbers)
  boxes = Mul (chosen, zoom)
  all_scores = Reshape (scores, flat)
  confidences = Gather (all_scores, numbers)
}
"""


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(shape, np.float32)


def time_new_shapes(name: str, session: falconet.Session, samples: Iterable[Feeds]) -> Row:
    """The first sample only loads the model. Each later one has a shape that is new."""
    first, *others = samples
    session.run(first)
    packed = session.report().weights_packed
    cold, warm = [], []
    for feeds in others:
        cold.append(milliseconds(session.run, feeds))
        warm.append(median_milliseconds(WARM_RUNS, session.run, feeds))
    return {
        "model": name,
        "first_ms": cold,
        "warm_ms": warm,
        "ratios": np.divide(cold, warm).tolist(),
        "repacked": session.report().weights_packed - packed,
    }


def time_ocr_detector(threads: int) -> Row:
    session = falconet.Session(SHARED_FOLDER / "ppocr/en_PP-OCRv3_det_infer.onnx", threads=threads)
    sizes = [(480, 640), *itertools.product((160, 320, 512), (256, 448, 672))]
    return time_new_shapes("OCR detector", session, [{"x": noise(1, 3, *size)} for size in sizes])


def time_minilm(threads: int) -> Row:
    session = falconet.Session(hub.fetch(hub.MINILM, "onnx/model.onnx"), threads=threads)
    samples = [
        {each.name: np.ones((1, length), np.int64) for each in session.inputs}
        for length in (64, 8, 13, 21, 30, 47, 75, 100, 128)
    ]
    return time_new_shapes("MiniLM", session, samples)


def time_varying_box_count(path: Path, side: int, threads: int) -> Row:
    """Thresholds make the count run through 100 values, more than a session keeps plans for."""
    detector, selection = onnx.load(path), parser.parse_model(BOX_SELECTION)
    selection.ir_version = detector.ir_version
    model = compose.merge_models(detector, selection, [("output", "head")])
    session = falconet.Session(model.SerializeToString(), threads=threads)
    picture = noise(1, 3, side, side)
    scores = session.run({"input": picture, "least": np.zeros(1, np.float32)})["confidences"]

    def frame(count: int) -> float:
        return milliseconds(session.run, {"input": picture, "least": scores[count : count + 1]})

    counts = np.random.default_rng(0).permutation(np.arange(1, 101))
    steady, varying = np.transpose([(frame(50), frame(count)) for count in counts])
    return {"model": path.stem, "ratio": np.median(varying / steady)}


def open_both(path: Path, threads: int) -> dict[str, Any]:
    """Sessions with ONNX Runtime's interface."""
    sessions = {}
    for name, engine in ("falconet", falconet.ort), ("onnxruntime", onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        sessions[name] = engine.InferenceSession(str(path), options)
    return sessions


def race(name: str, runners: dict[str, Any], samples: Iterable[object]) -> Row:
    """The engines take turns. The first sample only loads the model."""
    first, *others = samples
    for run in runners.values():
        run(first)
    times = [[milliseconds(run, sample) for run in runners.values()] for sample in others]
    columns = dict(zip(runners, np.transpose(times), strict=True))
    row: Row = {engine: column.mean() for engine, column in columns.items()}
    return row | {"model": name, "ratio": np.median(columns["onnxruntime"] / columns["falconet"])}


def time_tokens(name: str, path: Path, threads: int) -> Row:
    """Each engine is fed its own KV cache back, so every token has a new length."""
    sessions = open_both(path, threads)
    readers = {engine: PlainDecoder(each, path.parent).read for engine, each in sessions.items()}
    text = np.random.default_rng(0).integers(100, 20_000, PROMPT_TOKENS + REPLY_TOKENS).tolist()
    return race(name, readers, [text[:PROMPT_TOKENS], *([token] for token in text[PROMPT_TOKENS:])])


def time_sentences(name: str, path: Path, threads: int) -> Row:
    """Each length comes once."""
    rng = np.random.default_rng(0)
    samples = [
        {
            "input_ids": rng.integers(1000, 20_000, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }
        for length in (64, *rng.permutation(SENTENCE_LENGTHS))
    ]
    sessions = open_both(path, threads).items()
    return race(name, {engine: partial(each.run, None) for engine, each in sessions}, samples)


def time_new_lengths(folder: Path, threads: int) -> Iterable[Row]:
    optimum = folder / catalog.SMOLLM2_OPTIMUM
    decoders = {
        "SmolLM2, GenAI's int4": folder / catalog.SMOLLM2_GENAI / "model.onnx",
        "SmolLM2, optimum's fp32": optimum / "model.onnx",
        "SmolLM2, optimum's int8": optimum / "model_int8.onnx",
        "SmolLM2, optimum's q4": optimum / "model_q4.onnx",
    }
    for name, path in decoders.items():
        yield time_tokens(name, path, threads)
    yield time_sentences(
        "MiniLM, int8", hub.fetch(hub.MINILM, "onnx/model_quantized.onnx"), threads
    )


def main() -> None:
    flags = argument_parser("python -m bench.dynamic_shapes", __doc__)
    flags.add_argument("--folder", type=Path, default=catalog.DEFAULT_FOLDER, help="of the models")
    flags.add_argument("--threads", type=int, default=1)
    arguments = flags.parse_args()
    folder, threads = arguments.folder, arguments.threads

    record = Record.start(flags, arguments, ["onnxruntime"])
    if SHARED_FOLDER.is_dir():
        record.add("new_shapes", time_ocr_detector(threads))
    record.add("new_shapes", time_minilm(threads))
    for side in (160, 640):
        path = folder / f"yolov8n_{side}.onnx"
        record.add("box_count", time_varying_box_count(path, side, threads))
    for row in time_new_lengths(folder, threads):
        record.add("new_lengths", row)
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
