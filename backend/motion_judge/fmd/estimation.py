"""Estimates bias-corrected FMD, its confidence interval and its noise floor by resampling whole clips.

The plug-in estimate has a bias of about c / n for n clips. Twice the estimate minus its mean over random halves of the
clips cancels that term (compare Chong and Forsyth 2020). The spread over the halves gives the standard error.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.fmd.frechet import Gaussian, compute_gaussian_distance, fit_gaussian
from motion_judge.fmd.statistics import MAX_GROUPS, MAX_RUN_LENGTH, Embeddings, SetStatistics, accumulate_statistics

_MAX_SPLITS, _MAX_SINGLE_CLIP_SPLITS, _MAX_NOISE_FLOOR_SPLITS, _NOISE_FLOOR_SAMPLE_COUNT = 128, 8, 6, 60
CONFIDENCE_LEVEL = 0.95


class FmdEstimate(NamedTuple):
    fmd: float
    biased_fmd: float  # the plug-in estimate, as in the paper
    standard_error: float
    group_count: int  # in the smaller set

    def compute_confidence_interval(self) -> tuple[float, float]:
        from scipy.special import stdtrit

        half_width = float(stdtrit(self.group_count - 1, (1 + CONFIDENCE_LEVEL) / 2)) * self.standard_error
        return max(self.fmd - half_width, 0.0), self.fmd + half_width


def match_groups(reference: SetStatistics, candidate: SetStatistics) -> IntArray:
    """Return a slot for each candidate group: the index of the reference group with its name, or else an unused one.

    Groups in one slot are resampled together. This cancels the sampling error shared by a clip and its corrupted or
    retargeted version, and has no effect on independent sets.
    """
    slot_by_key = {key: slot for slot, key in enumerate(reference.keys.tolist())}
    slots = np.array([slot_by_key.pop(key, -1) for key in candidate.keys.tolist()])
    if len(set(reference.keys.tolist())) < len(reference.keys):  # duplicate names cannot be matched
        slots[:] = -1
    is_free = np.ones(2 * MAX_GROUPS, bool)
    is_free[slots[slots >= 0]] = False
    slots[slots < 0] = is_free.nonzero()[0][: (slots < 0).sum()]
    return slots


@cache
def _get_random_ranks() -> FloatArray:
    return np.random.default_rng(0).random((_MAX_SPLITS, 2 * MAX_GROUPS))


def _build_split_masks(slots: IntArray, split_count: int) -> BoolArray:
    """Return a (1 + 2 * split_count, groups) mask: all groups, the first half of each split, then the second halves."""
    first_half = _get_random_ranks()[:split_count, slots].argsort(axis=1).argsort(axis=1) < len(slots) // 2
    return np.concatenate([np.ones((1, len(slots)), bool), first_half, ~first_half])


def fit_pooled_gaussians(moments: FloatArray, group_masks: BoolArray) -> Gaussian:
    """Fit one Gaussian to the summed `moments` of each selection in the (..., groups) `group_masks`."""
    sums = np.tensordot(group_masks.astype(np.float64), moments, 1)
    sums /= sums[..., :1, :1]
    mean = sums[..., 0, 1:]
    return fit_gaussian(mean, sums[..., 1:, 1:] - mean[..., :, None] * mean[..., None, :])


def estimate_fmd(reference: SetStatistics, candidate: SetStatistics) -> FmdEstimate:
    """Return the bias-corrected FMD between `reference` and `candidate`, with its standard error."""
    group_count = min(len(reference.moments), len(candidate.moments))
    split_count = _compute_split_count(
        group_count, _MAX_SINGLE_CLIP_SPLITS if candidate.metadata.clips == 1 else _MAX_SPLITS
    )
    candidate_gaussians = fit_pooled_gaussians(
        candidate.moments, _build_split_masks(match_groups(reference, candidate), split_count)
    )
    return _correct_bias(
        compute_gaussian_distance(_fit_reference_gaussians(reference, split_count), candidate_gaussians), group_count
    )


@lru_cache(maxsize=8)
def _fit_reference_gaussians(reference: SetStatistics, split_count: int) -> Gaussian:
    """Fit the split Gaussians of `reference`. Cached, since `score` compares every clip with the same reference."""
    return _fit_half_gaussians(reference.moments, split_count)


def _fit_half_gaussians(moments: FloatArray, split_count: int) -> Gaussian:
    return fit_pooled_gaussians(moments, _build_split_masks(np.arange(len(moments)), split_count))


def _compute_split_count(group_count: int, max_splits: int) -> int:
    return min(max_splits, 2 ** (group_count - 1) - 1 if group_count < 4 else 2 * group_count)


def _estimate_null_fmd(a: FloatArray, b: FloatArray) -> float:
    """Return the bias-corrected FMD between the moments `a` and `b` of two subsets of one reference."""
    group_count = min(len(a), len(b))
    return _correct_bias(
        compute_gaussian_distance(
            *(
                _fit_half_gaussians(moments, _compute_split_count(group_count, _MAX_NOISE_FLOOR_SPLITS))
                for moments in (a, b)
            )
        ),
        group_count,
    ).fmd


def _correct_bias(distances: FloatArray, group_count: int) -> FmdEstimate:
    """Return the estimate for `distances`: the distance between the whole sets, then those between their halves."""
    biased_fmd, half_distances = float(distances[0]), distances[1:]
    if group_count == 1:
        return FmdEstimate(biased_fmd, biased_fmd, np.inf, group_count)
    # factor by which 1 / n grows in the halves
    bias_ratio = group_count / 2 * (1 / (group_count // 2) + 1 / (group_count - group_count // 2))
    bias = max(float(half_distances.mean()) - biased_fmd, 0.0) / (bias_ratio - 1)
    standard_error = np.sqrt(((half_distances - biased_fmd) ** 2).mean() if group_count < 4 else half_distances.var())
    return FmdEstimate(max(biased_fmd - bias, 0.0), biased_fmd, float(standard_error), group_count)


def compute_noise_floor(reference: SetStatistics, candidate: SetStatistics) -> float:
    """Return the `CONFIDENCE_LEVEL` quantile of the FMD of a `candidate`-sized sample of the reference distribution."""
    clip_count, group_count = candidate.metadata.clips, len(reference.moments)
    if clip_count == 1 and reference.metadata.clips >= 4:
        window_count = min(candidate.metadata.windows, MAX_RUN_LENGTH)
        return reference.metadata.floors.get(window_count) or compute_single_clip_noise_floor(reference, window_count)
    if reference.metadata.clips == 1:  # time blocks replace clips
        equivalent_group_count = group_count * candidate.metadata.windows / reference.metadata.windows
    else:
        equivalent_group_count = group_count * clip_count / reference.metadata.clips
    subset_size = int(np.clip(round(equivalent_group_count), min(2, group_count // 2), group_count // 2))
    rng, null_fmds = np.random.default_rng(0), []
    for _ in range(_NOISE_FLOOR_SAMPLE_COUNT):
        subset, remainder = np.split(reference.moments[rng.permutation(group_count)], [subset_size])
        null_fmds.append(
            _estimate_null_fmd(remainder, subset)
            / (_compute_inverse_sample_size(remainder) + _compute_inverse_sample_size(subset))
        )
    candidate_scale = _compute_inverse_sample_size(candidate.moments) * len(candidate.moments) / equivalent_group_count
    return float(np.quantile(null_fmds, CONFIDENCE_LEVEL)) * (
        _compute_inverse_sample_size(reference.moments) + candidate_scale
    )


def _compute_inverse_sample_size(moments: FloatArray) -> float:
    """Return the reciprocal of the effective sample size: 1 / n for n groups of equal weight, and more otherwise."""
    weights = moments[:, 0, 0]
    return float(weights @ weights / weights.sum() ** 2)


def compute_single_clip_noise_floor(reference: SetStatistics, window_count: int) -> float:
    """Return the noise floor for one clip of `window_count` windows.

    Each sampled run of the reference is compared with the reference's other groups.
    """
    method, lengths = reference.metadata.method, reference.runs[:, 1]
    usable = np.flatnonzero(lengths >= min(window_count, np.sort(lengths)[-min(len(lengths), 20)]))
    starts, null_fmds = np.cumsum(lengths) - lengths, []
    for run in usable[:: -(-len(usable) // (2 * _NOISE_FLOOR_SAMPLE_COUNT))]:
        embeddings = reference.sample[starts[run] :][: min(window_count, lengths[run])]
        remainder = np.delete(reference.moments, reference.runs[run, 0], axis=0)
        weights = np.full(len(embeddings), 2.0 * method.window)
        run_moments = (
            accumulate_statistics([Embeddings("", embeddings, weights)], method).moments
            if len(embeddings) > 1
            else _compute_single_window_moments(embeddings)
        )
        null_fmds.append(_estimate_null_fmd(remainder, run_moments))
    return float(np.quantile(null_fmds, CONFIDENCE_LEVEL))


def _compute_single_window_moments(embedding: FloatArray) -> FloatArray:
    augmented = np.r_[1.0, embedding[0]]
    return np.outer(augmented, augmented)[None]
