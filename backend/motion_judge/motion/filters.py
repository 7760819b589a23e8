"""Filters and finite differences for time series. Axis 0 is time."""

from functools import cache, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.chunking import map_chunks

_MIN_SELECTION_NETWORK_SIZE = 1000  # elements; for fewer, one sort is faster than a call per comparison


def _pad_reflect(values: FloatArray, radius: int) -> FloatArray:
    """Pad axis 0 with `radius` samples at each end, reflected about the first and last samples."""
    if radius < len(values):
        return np.concatenate([values[radius:0:-1], values, values[-2 : -2 - radius : -1]])
    period = max(2 * len(values) - 2, 1)
    sample_indices = np.arange(-radius, len(values) + radius) % period
    return values[np.minimum(sample_indices, period - sample_indices)]


def apply_mean_filter(values: FloatArray, radius: int) -> FloatArray:
    """Return the moving average over `2 * radius + 1` samples, with reflected boundaries."""
    sums = np.add.accumulate(_pad_reflect(values, radius + 1), dtype=np.float64)
    return ((sums[2 * radius + 1 : -1] - sums[: -2 * radius - 2]) / (2 * radius + 1)).astype(values.dtype)


def apply_median_filter(values: FloatArray, radius: int, stride: int = 1) -> FloatArray:
    """Return the moving median of `2 * radius + 1` samples spaced `stride` apart, with reflected boundaries."""
    padded = _pad_reflect(values, radius * stride)

    def select_medians(chunk: slice) -> tuple[FloatArray]:
        rows = [padded[index * stride :][chunk] for index in range(2 * radius + 1)]
        for low, high, needs_low, needs_high in _build_median_network(radius):
            a, b = rows[low], rows[high]
            rows[low], rows[high] = np.minimum(a, b) if needs_low else a, np.maximum(a, b) if needs_high else b
        return (rows[radius],)

    if values.size >= _MIN_SELECTION_NETWORK_SIZE and radius:
        return map_chunks(select_medians, len(values))[0]
    windows = sliding_window_view(padded, 2 * radius * stride + 1, axis=0)[..., ::stride]
    return np.sort(windows, axis=-1)[..., radius].copy()


@cache
def _build_median_network(radius: int) -> list[tuple[int, int, bool, bool]]:
    """Return the comparisons of Batcher's odd-even merge sort on which the median of `2 * radius + 1` values depends.

    Each is the index that gets the minimum, the index that gets the maximum, and whether each of them is used later.
    """
    count = 2 * radius + 1
    pairs = [
        (low, low + gap)
        for level in range(count.bit_length())
        for gap in (2**exponent for exponent in range(level, -1, -1))
        for start in range(gap % 2**level, count - gap, 2 * gap)
        for low in range(start, min(start + gap, count - gap))
        if low >> (level + 1) == (low + gap) >> (level + 1)
    ]
    network, used_indices = [], {radius}
    for low, high in reversed(pairs):
        if low in used_indices or high in used_indices:
            network.append((low, high, low in used_indices, high in used_indices))
            used_indices |= {low, high}
    return network[::-1]


def _select_in_windows(operation: np.ufunc, values: FloatArray, radius: int) -> FloatArray:
    """Return the `operation`, a minimum or maximum, of each `2 * radius + 1` consecutive samples."""
    width = 1
    while shift := min(width, 2 * radius + 1 - width):  # each pass doubles the width
        values, width = operation(values[:-shift], values[shift:]), width + shift
    return values


def apply_maximum_filter(values: FloatArray, radius: int) -> FloatArray:
    """Return the moving maximum over `2 * radius + 1` samples, with reflected boundaries."""
    return _select_in_windows(np.maximum, _pad_reflect(values, radius), radius)


def apply_minimum_filter(values: FloatArray, radius: int) -> FloatArray:
    """Return the moving minimum over `2 * radius + 1` samples, with reflected boundaries."""
    return _select_in_windows(np.minimum, _pad_reflect(values, radius), radius)


def differentiate(values: FloatArray, fps: float, radius: int = 1) -> FloatArray:
    """Return the derivative per second by central differences over +/- `radius` samples, clamped at the ends."""
    radius = min(radius, len(values))
    derivative = np.empty(values.shape, values.dtype)
    derivative[:-radius], derivative[-radius:] = values[radius:], values[-1]
    derivative[radius:] -= values[:-radius]
    derivative[:radius] -= values[0]
    derivative *= _get_difference_scales(len(values), fps, radius, values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    return derivative


@lru_cache(maxsize=8)
def _get_difference_scales(sample_count: int, fps: float, radius: int, dtype: np.dtype[np.floating]) -> FloatArray:
    """Return the (samples,) reciprocals of the seconds that each difference of `differentiate` spans."""
    sample_indices = np.arange(sample_count)
    spans = np.minimum(sample_indices, radius) + np.minimum(sample_indices[::-1], radius)
    return (fps / np.maximum(spans, 1)).astype(dtype)


def pad_edges(values: FloatArray, before: int, after: int) -> FloatArray:
    """Pad axis 0 with `before` copies of the first sample and `after` copies of the last."""
    return np.concatenate([*[values[:1]] * before, values, *[values[-1:]] * after])


def get_subsample_slice(sample_count: int, max_count: int = 1000) -> slice:
    """Return a slice that selects at most `max_count` evenly spaced samples out of `sample_count`."""
    return slice(None, None, -(-sample_count // max_count))


def apply_morphological_opening(values: FloatArray, radius: int) -> FloatArray:
    """Remove peaks narrower than `2 * radius + 1` samples along axis 0.

    `values` is zero-padded at both ends. `radius` must be at least 1. The result has the shape of `values`.
    """
    padded = np.zeros((len(values) + 4 * radius, *values.shape[1:]), values.dtype)
    padded[2 * radius : -2 * radius] = values
    return _select_in_windows(np.maximum, _select_in_windows(np.minimum, padded, radius), radius)


def smoothstep(weight: FloatArray) -> FloatArray:
    """Return 3w² - 2w³, where w is `weight` clamped to [0, 1]. The slope is zero at both ends."""
    weight = np.clip(weight, 0, 1)
    smoothed: FloatArray = weight * weight * (3 - 2 * weight)
    return smoothed
