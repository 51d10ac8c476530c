"""The measure by which one engine's outputs are held against another's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

F32_BOUND = 1e-3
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


def worst_error(
    actual: Sequence[NDArray[Any]],
    expected: Sequence[NDArray[Any]],
    row_breaks: Sequence[int] = (),
) -> float:
    """The largest relative error of any output, each cut along axis 1 at `row_breaks`."""

    def parts(outputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        if not row_breaks:
            return outputs
        return [part for output in outputs for part in np.split(output, row_breaks, axis=1)]

    return max(relative_error(a, e) for a, e in zip(parts(actual), parts(expected), strict=True))
