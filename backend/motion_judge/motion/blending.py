"""Gap filling, smoothing and blend weights for time series. Axis 0 is time; quaternions are 4-vectors."""

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion.filters import smoothstep
from motion_judge.motion.intervals import Interval


def compute_blend_weights(interval: Interval, radius: int, sample_count: int) -> tuple[slice, FloatArray]:
    """Return the slice within `radius` samples of `interval`, and weights that are 1 inside and fade outside."""
    expanded = interval.expand_bounds(radius, sample_count)
    sample_indices = np.arange(expanded.start, expanded.end + 1)
    return expanded.indices, smoothstep(
        1 - np.maximum(interval.start - sample_indices, sample_indices - interval.end) / (radius + 1)
    )


def extend_interval(interval: Interval, mask: BoolArray, max_extension: int, max_gap: int = 0) -> Interval:
    """Extend each end of `interval` by up to `max_extension` samples while `mask` is True.

    Runs of up to `max_gap` False samples are bridged.
    """

    def measure_extension(outward_mask: BoolArray) -> int:
        offsets = np.r_[0, np.flatnonzero(outward_mask[:max_extension]) + 1]
        return int(offsets[np.r_[np.diff(offsets) > max_gap + 1, True].argmax()])

    return Interval(
        interval.start - measure_extension(mask[: interval.start][::-1]),
        interval.end + measure_extension(mask[interval.end + 1 :]),
    )


def interpolate_gap(values: FloatArray, gap: Interval, radius: int = 1) -> FloatArray:
    """Fill `gap` with the cubic through its two neighbouring samples and those `radius` samples further out.

    A `radius` of 0 interpolates linearly. A gap at either end of `values` is extrapolated from one side.
    """
    before, after = gap.start - 1, gap.end + 1
    nodes = np.array(sorted({n for n in (before - radius, before, after, after + radius) if 0 <= n < len(values)}))
    if not len(nodes):
        return values[gap.indices]
    powers = np.vander(np.r_[nodes, gap.start : gap.end + 1] - float(before), len(nodes))
    filled: FloatArray = np.tensordot(powers[len(nodes) :] @ np.linalg.inv(powers[: len(nodes)]), values[nodes], 1)
    return filled


def align_signs_across_gap(quats: FloatArray, gap: Interval) -> FloatArray:
    """Flip the signs of `quats` after `gap` so that interpolation across it follows the shortest arc."""
    quats = quats.copy()
    if gap.start > 0 and gap.end + 1 < len(quats):
        is_opposite = (quats[gap.start - 1] * quats[gap.end + 1]).sum(axis=-1, keepdims=True) < 0
        quats[gap.end + 1 :] *= np.where(is_opposite, -1, 1)
    return quats


def apply_whittaker_smoothing(
    values: FloatArray, scale: float | FloatArray, weights: FloatArray | None = None, order: int = 2
) -> FloatArray:
    """Return the x that minimises sum(weights (x - values)²) + sum((scale^order Δ^order x)²) (Whittaker 1923).

    `scale` is in samples, either a scalar or one value per difference. The gain is 0.5 at a period of 2 pi `scale`
    samples.
    """
    from scipy.linalg import solveh_banded

    sample_count = len(values)
    if sample_count <= order:
        return values
    weights = np.ones(sample_count) if weights is None else weights + 1e-9
    kernel, stiffness = np.diff(np.eye(order + 1), order)[:, 0], np.asarray(scale, float) ** (2 * order)
    bands = np.zeros((order + 1, sample_count))
    bands[0] = weights
    for first in range(order + 1):
        for second in range(first, order + 1):
            bands[second - first, first : sample_count - order + first] += stiffness * kernel[first] * kernel[second]
    weighted_values = values.reshape(sample_count, -1) * weights[:, None]
    curve: FloatArray = solveh_banded(bands, weighted_values, lower=True).reshape(values.shape)
    return curve
