"""Order statistics and reductions for the small arrays of a clip, on which NumPy's general functions are slow.

`np.median` and `np.percentile` spend ten times as long on their arguments as on sorting a few hundred values. A NumPy
reduction along a short last axis starts a new loop for every row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.array_types import FloatArray


def compute_percentile(values: FloatArray, percent: float) -> FloatArray:
    """Return `np.percentile(values, percent, axis=0)` for finite `values`."""
    ordered, position = np.sort(values, axis=0), (len(values) - 1) * percent / 100
    index = int(position)
    return ordered[index] + (ordered[min(index + 1, len(values) - 1)] - ordered[index]) * (position - index)


def compute_median(values: FloatArray) -> FloatArray:
    """Return `np.median(values, axis=0)` for finite `values`."""
    return compute_percentile(values, 50)


def reduce_last_axis(operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Return `operation.reduce(values, axis=-1)`, such as the maximum for `np.maximum`."""
    return operation.reduce(values.reshape(-1, values.shape[-1]).T.copy()).reshape(values.shape[:-1])
