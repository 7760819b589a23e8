"""Selects the fewest knots at which a cubic through the samples' own values and slopes follows a dense curve."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..transforms import FloatArray
from .spline import Spline, create_cubic_spline

# Segment lengths in samples. Long segments need fewer choices, and longer ones result from removing knots.
_SEGMENT_LENGTHS = np.unique(np.round(np.geomspace(1, 96, 40)).astype(int))
_SMOOTHING_KERNEL = np.array([1, 2, 1]) / 4  # for the slopes, which noise would otherwise dominate


def select_knots(frames: FloatArray, values: FloatArray, tolerances: FloatArray) -> Spline:
    """Return a spline that follows `values` on the evenly spaced `frames`: a shortest path of feasible segments."""
    slopes = np.convolve(np.pad(np.gradient(values), 1, "edge"), _SMOOTHING_KERNEL, "valid")
    lengths = _SEGMENT_LENGTHS[len(values) > _SEGMENT_LENGTHS]
    costs = np.full((len(values), len(lengths)), np.inf)  # by the segment's last sample and its length
    for column, length in enumerate(lengths.tolist()):
        u = np.linspace(0, 1, length + 1)
        end_weights = u * u * (3 - 2 * u)
        basis = np.array([1 - end_weights, length * u * (1 - u) ** 2, end_weights, length * u * u * (u - 1)])
        curves = np.column_stack([values[:-length], slopes[:-length], values[length:], slopes[length:]]) @ basis
        errors = np.abs(curves - sliding_window_view(values, length + 1)) / sliding_window_view(tolerances, length + 1)
        max_ratios = errors.max(axis=1)
        costs[length:, column] = np.where(max_ratios <= 1, 1 + 0.1 * max_ratios, np.inf)  # the error breaks ties
    total_costs, previous_indices = np.zeros(len(values)), np.zeros(len(values), int)
    for index in range(1, len(values)):
        candidate_costs = total_costs.take(index - lengths, mode="clip") + costs[index]
        column = int(candidate_costs.argmin())
        total_costs[index], previous_indices[index] = candidate_costs[column], index - lengths[column]
    indices = [len(values) - 1]
    while indices[-1]:
        indices.append(int(previous_indices[indices[-1]]))
    indices.reverse()
    return create_cubic_spline(frames[indices], values[indices], slopes[indices] / (frames[1] - frames[0]))
