"""Relative error, by which one engine's outputs are compared with another's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Precision = Literal["fp32", "fp16", "bf16"]

F32_BOUND = 1e-3
BOUNDS = {"fp32": F32_BOUND, "fp16": 3e-2, "bf16": 1e-1}
# For the average spectrum of a voice whose samples depend on rounding errors.
SPECTRUM_BOUND = 0.25
# An int8 file's error against its float model may be this many times what it is when the file is
# computed exactly as the ONNX specification says.
INT8_ALLOWANCE = 1.5
# An expected output counts as at least this large per value, so that near-zeros do not dominate.
_FLOOR = 1e-3


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The norm of the difference over the norm of `expected`. Infinite where there is a NaN."""
    if actual.shape != expected.shape:
        raise ValueError(f"an output has shape {actual.shape}, not {expected.shape}")
    wide = expected.astype(np.float64)
    scale = max(float(np.linalg.norm(wide)), _FLOOR * max(wide.size, 1) ** 0.5)
    error = float(np.linalg.norm(actual - wide)) / scale
    return np.inf if np.isnan(error) else error


def errors(
    actual: Sequence[NDArray[Any]],
    expected: Sequence[NDArray[Any]],
    row_breaks: Sequence[int] = (),
) -> list[float]:
    """The relative error of each output, cut along axis 1 at `row_breaks`."""

    def parts(outputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        if not row_breaks:
            return outputs
        return [part for output in outputs for part in np.split(output, row_breaks, axis=1)]

    return [relative_error(a, e) for a, e in zip(parts(actual), parts(expected), strict=True)]


def worst_error(
    actual: Sequence[NDArray[Any]],
    expected: Sequence[NDArray[Any]],
    row_breaks: Sequence[int] = (),
) -> float:
    return max(errors(actual, expected, row_breaks))


def average_spectrum(sound: NDArray[Any]) -> NDArray[Any]:
    """A waveform's root mean square in 24 bands, whatever its phases and its exact length."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    power = (np.abs(np.fft.rfft(frames * np.hanning(1024))) ** 2).mean(axis=0)
    return np.sqrt(np.add.reduceat(power, np.geomspace(4, 420, 24).astype(int)))


@dataclass(frozen=True)
class Reference:
    """A float model's outputs, and the relative error allowed: one bound, or one for each part."""

    expected: Sequence[NDArray[Any]]
    row_breaks: Sequence[int]
    bounds: float | NDArray[Any]
    summary: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray  # What is compared of an output.

    def errors(self, actual: Sequence[NDArray[Any]]) -> NDArray[Any]:
        ours, theirs = ([self.summary(x) for x in each] for each in (actual, self.expected))
        return np.array(errors(ours, theirs, self.row_breaks))

    def is_met_by(self, actual: Sequence[NDArray[Any]]) -> bool:
        return bool(np.all(self.errors(actual) <= self.bounds))


def run_unoptimized(path: Path, feeds: Mapping[str, NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """Runs ONNX Runtime without its optimizer, whose int8 kernels saturate on some processors."""
    import onnxruntime  # Imported late, to keep it out of the other engines' processes.

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    outputs: Sequence[NDArray[Any]] = onnxruntime.InferenceSession(path, options).run(None, feeds)
    return outputs
