"""Array type aliases. Shapes, units and coordinate spaces are stated where an array is defined."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def to_float32(values: ArrayLike) -> FloatArray:
    """Convert `values` to float32, so that arithmetic with a clip's arrays is not promoted to float64."""
    return np.asarray(values, dtype=np.float32)
