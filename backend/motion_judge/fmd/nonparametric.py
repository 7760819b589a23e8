"""Kernel distance, precision and recall between two samples of embeddings, without a Gaussian assumption.

Windows of one clip overlap and are correlated, so the kernel and the neighbour radii exclude pairs from the same clip.
"""

from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.fmd.estimation import match_groups
from motion_judge.fmd.statistics import SetStatistics
from motion_judge.motion.filters import get_subsample_slice

_MAX_SAMPLE_SIZE, _NEIGHBOUR_COUNT = 1500, 5


class NonparametricMetrics(NamedTuple):
    kernel: float  # unbiased squared MMD, with the reference's median distance as the Gaussian bandwidth
    precision: float  # fraction of candidate windows near a reference window; measures quality
    recall: float  # fraction of reference windows near a candidate window; measures diversity


def compute_nonparametric_metrics(reference: SetStatistics, candidate: SetStatistics) -> NonparametricMetrics:
    """Return the kernel distance, precision and recall of `candidate` with respect to `reference`.

    Both fractions use the nearest-neighbour radii of the reference. The candidate's radii would inflate the recall of a
    few scattered clips. The neighbour count for recall grows as the candidate shrinks, to offset its size.
    """
    a, slots_a = _subsample_embeddings(reference, np.arange(len(reference.moments)))
    b, slots_b = _subsample_embeddings(candidate, match_groups(reference, candidate))
    within_a, within_b, across = (
        _compute_squared_distances(a, a),
        _compute_squared_distances(b, b),
        _compute_squared_distances(a, b),
    )
    pair_mask_a, pair_mask_b, cross_mask = (
        slots_a[:, None] != slots_a,
        slots_b[:, None] != slots_b,
        slots_a[:, None] != slots_b,
    )
    bandwidth = 2 * max(float(np.median(within_a[pair_mask_a])), 1e-6)

    def compute_mean_kernel(squared: FloatArray, pair_mask: BoolArray) -> float:
        return float(np.exp(-squared[pair_mask] / bandwidth).mean())

    kernel = (
        compute_mean_kernel(within_a, pair_mask_a)
        + compute_mean_kernel(within_b, pair_mask_b)
        - 2 * compute_mean_kernel(across, cross_mask)
    )
    precision = (across <= _compute_neighbour_radii(within_a, pair_mask_a, _NEIGHBOUR_COUNT)).any(axis=0).mean()
    recall = (
        (across <= _compute_neighbour_radii(within_a, pair_mask_a, round(_NEIGHBOUR_COUNT * max(len(a) / len(b), 1))))
        .any(axis=1)
        .mean()
    )
    return NonparametricMetrics(max(kernel, 0.0), float(precision), float(recall))


def _subsample_embeddings(statistics: SetStatistics, slots: IntArray) -> tuple[FloatArray, IntArray]:
    """Return embeddings and their slots. If all belong to one clip, its two halves are treated as separate clips."""
    indices = get_subsample_slice(len(statistics.sample), _MAX_SAMPLE_SIZE)
    embeddings, sample_slots = statistics.sample[indices].astype(np.float64), slots[statistics.sample_groups[indices]]
    return embeddings, sample_slots if np.ptp(sample_slots) else 2 * np.arange(len(sample_slots)) // len(sample_slots)


def _compute_squared_distances(a: FloatArray, b: FloatArray) -> FloatArray:
    squared: FloatArray = ((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T).clip(min=0)
    return squared


def _compute_neighbour_radii(squared_distances: FloatArray, pair_mask: BoolArray, neighbour_count: int) -> FloatArray:
    """Return the (windows, 1) squared distance to each window's `neighbour_count`-th neighbour within `pair_mask`."""
    rank = min(neighbour_count, int(pair_mask.sum(axis=1).min())) - 1
    return np.partition(np.where(pair_mask, squared_distances, np.inf), rank, axis=1)[:, [rank]] + 1e-9
