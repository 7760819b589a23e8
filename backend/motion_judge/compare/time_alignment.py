"""Estimates the mapping from target time to source time.

Limb directions are matched after subtracting their means, so a limb with a constant offset still contributes. A shift,
a speed change or mirroring is accepted only if it fits clearly better than the identity alignment.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.compare.segments import LIMB_CHAINS, MIRROR_SCALE, compute_world_directions
from motion_judge.editing.paging import release_pages
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, get_subsample_slice
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.joint_frames import FORWARD, UP

COMMON_FRAME_RATES = (24, 25, 30, 50, 60, 120)
MAX_ALIGNMENT_ERROR = 0.7  # relative error above which two motions differ; unrelated signals give 1

NOISE_VARIANCE = 0.002  # variance of a direction with about one degree of noise
# Penalties added to the relative error, so that the simpler alignment wins a near tie.
SHIFT_COST, SPEED_COST, MIRROR_COST, UNCOVERED_COST = 0.02, 0.04, 0.02, 0.25
GOOD_FIT_COST = 0.25  # cost below which no further speeds are searched
MIN_SAMPLE_COUNT = 8  # shorter signals match at any shift
MAX_GRID_SEARCH_DURATION_S = 60  # limits the run time of the search over arbitrary speeds
MAX_LAG_SAMPLES = 20  # half-width of the band for dynamic time warping
MAX_WARPED_ERROR_RATIO = 0.55  # of the linear error; warping has many parameters, so it must fit much better
MAX_ALIGNED_ERROR_RATIO = 0.8  # of the identity alignment's error; separates a true alignment from a chance fit
MIN_SPEED_DIFFERENCE = 0.005  # a speed ratio nearer to 1 is treated as 1
MIN_SPEED = 0.1  # speed ratios outside this range are not plausible retargets
MAX_SPEED = 10  # the reciprocal of MIN_SPEED
MIN_FRAME_RATE_RATIO = 0.4  # 24 fps played as 60; larger confusions are not searched
MAX_FRAME_RATE_RATIO = 2.5  # 60 fps played as 24
MIN_GRID_SPEED = 0.6  # the grid of arbitrary speeds spans this to its reciprocal
GRID_SPEED_COUNT = 20  # steps of about 5%, which the refinement closes
MAX_ERROR_SAMPLES = 400  # limits the run time of each error evaluation
LAG_CHANGE_COST = 0.3  # of the mean distance, per change of lag; keeps the path smooth
LAG_MAGNITUDE_COST = 0.1  # of that cost, at the largest lag; prefers the linear alignment


@dataclass(frozen=True, eq=False)
class TimeAlignment:
    """`source_time = shift + speed * target_time + lag`, in seconds from the start of each clip."""

    shift: float = 0.0
    speed: float = 1.0
    relative_error: float = 0.0  # mean limb error as a fraction of the limbs' motion
    lag: FloatArray | None = None  # (target samples at MODEL_FPS,) seconds; None if the timing is linear

    def target_to_source_time(self, seconds: FloatArray) -> FloatArray:
        lag = 0 if self.lag is None else np.interp(seconds, np.arange(len(self.lag)) / MODEL_FPS, self.lag)
        times: FloatArray = self.shift + self.speed * seconds + lag
        return times


def estimate_time_alignment(source: CanonicalMotion, target: CanonicalMotion) -> TimeAlignment:
    """Return the best alignment of `target` to `source`, or the identity if none is clearly better."""
    source_signals, target_signals = _compute_direction_signals(source), _compute_direction_signals(target)
    if min(len(source_signals), len(target_signals)) < MIN_SAMPLE_COUNT:
        return TimeAlignment()
    variants = (source_signals, 0.0), (source_signals[:, [1, 0, 3, 2, 4]] * np.tile(MIRROR_SCALE, 2), MIRROR_COST)
    identity = TimeAlignment(relative_error=_compute_relative_error(source_signals, target_signals, TimeAlignment()))
    best, signals = identity, source_signals
    lengths = len(source_signals), len(target_signals)
    min_cost = identity.relative_error + UNCOVERED_COST * float(_compute_uncovered_fraction(*lengths, min(lengths)))
    for speeds in _generate_candidate_speeds(source, target):
        for speed, (variant, variant_cost) in product(speeds, variants):
            penalty = variant_cost + SPEED_COST * (speed != 1)
            if penalty + SHIFT_COST * (speed == 1 and variant is source_signals) < min_cost:
                cost, shift = _find_best_shift(variant, target_signals, speed)
                if cost + penalty < min_cost:
                    min_cost, best, signals = cost + penalty, TimeAlignment(shift, speed), variant
        if min_cost < GOOD_FIT_COST:
            break
    if best.shift or best.speed != 1 or identity.relative_error > GOOD_FIT_COST / 2:
        best = _refine_alignment(signals, target_signals, best)
    best = replace(best, relative_error=_compute_relative_error(signals, target_signals, best))
    if best.relative_error > GOOD_FIT_COST / 2:
        starts = [best] if signals is not source_signals or not (best.shift or best.speed != 1) else [best, identity]
        warped = min(
            (_apply_time_warping(signals, target_signals, start) for start in starts),
            key=lambda candidate: candidate.relative_error,
        )
        best = warped if warped.relative_error < MAX_WARPED_ERROR_RATIO * best.relative_error else best
    # A faulty limb fits slightly better at some other alignment by chance, so require a clear improvement.
    return (
        best
        if best.relative_error < min(MAX_ALIGNED_ERROR_RATIO * identity.relative_error, MAX_ALIGNMENT_ERROR)
        else identity
    )


def _compute_direction_signals(canonical: CanonicalMotion) -> FloatArray:
    """Return (samples, 5, 6) signals at `MODEL_FPS`: two directions per limb and for the torso, in the hips' frame."""
    canonical = canonical.resample_poses()
    release_pages()
    torso = np.stack(np.broadcast_arrays(UP, rot.rotate_vectors(canonical.get_rotation("chest"), FORWARD)), axis=1)
    directions = np.stack([*(compute_world_directions(canonical, limb) for limb in LIMB_CHAINS), torso], axis=1)
    local_directions = rot.rotate_vectors(rot.invert_quats(canonical.get_rotation("hips"))[:, None, None], directions)
    return local_directions.reshape(len(canonical), 5, 6).astype(np.float64)


def _generate_candidate_speeds(source: CanonicalMotion, target: CanonicalMotion) -> Iterator[list[float]]:
    """Yield groups of speed ratios, the most likely first.

    The groups are: equal speed, frame count or duration; ratios of common frame rates; a geometric grid.
    """
    duration_ratio = (len(source) - 1) / source.fps / ((len(target) - 1) / target.fps)
    yield [
        1.0,
        *{
            speed
            for speed in (target.fps / source.fps, duration_ratio)
            if abs(speed - 1) > MIN_SPEED_DIFFERENCE and MIN_SPEED < speed < MAX_SPEED
        },
    ]
    yield sorted(
        {
            a / b
            for a, b in product(COMMON_FRAME_RATES, repeat=2)
            if a != b and MIN_FRAME_RATE_RATIO <= a / b <= MAX_FRAME_RATE_RATIO
        }
    )
    if len(target) / target.fps < MAX_GRID_SEARCH_DURATION_S:
        yield np.geomspace(MIN_GRID_SPEED, 1 / MIN_GRID_SPEED, GRID_SPEED_COUNT).tolist()


def _pool_relative_error(errors: FloatArray, variances: FloatArray) -> FloatArray:
    """Combine (..., 5) variances of differences and of signals into one error, weighting each part by its motion."""
    weights = (variances + NOISE_VARIANCE) ** 0.5
    pooled: FloatArray = np.sqrt(np.maximum(errors, 0)).sum(axis=-1) / weights.sum(axis=-1)
    return pooled


def _compute_relative_error(source: FloatArray, target: FloatArray, alignment: TimeAlignment) -> float:
    sample_indices = np.arange(len(target))[get_subsample_slice(len(target), MAX_ERROR_SAMPLES)]
    times = alignment.target_to_source_time(sample_indices / MODEL_FPS) * MODEL_FPS
    is_in_range = (times > -0.5) & (times < len(source) - 0.5)
    if is_in_range.sum() < MIN_SAMPLE_COUNT / 2:
        return 1.0
    a, b = (
        interpolate_vectors(source, np.clip(times[is_in_range], 0, len(source) - 1)),
        target[sample_indices[is_in_range]],
    )
    return float(_pool_relative_error((a - b).var(axis=0).sum(axis=-1), (a.var(axis=0) + b.var(axis=0)).sum(axis=-1)))


def _compute_uncovered_fraction(source_length: int, target_length: int, shared_length: IntArray | int) -> FloatArray:
    """Return the fraction of both clips outside their overlap, weighting the shorter clip more."""
    return np.asarray(
        1.3
        - shared_length / min(source_length, target_length)
        - 0.3 * shared_length / max(source_length, target_length)
    )


def _find_best_shift(source: FloatArray, target: FloatArray, speed: float) -> tuple[float, float]:
    """Return the lowest cost over integer shifts at `speed`, and its shift in seconds. The correlation uses an FFT."""
    source = interpolate_vectors(source, np.arange(0, len(source) - 0.999, speed))
    min_length = min(len(source), len(target))
    if min_length < MIN_SAMPLE_COUNT:
        return np.inf, 0.0
    shifts = np.arange(-len(target) + min_length // 2, len(source) - min_length // 2 + 1)
    first, last = np.maximum(shifts, 0), np.minimum(shifts + len(target), len(source))
    overlap_lengths = (last - first)[:, None]
    fft_size = 1 << (len(source) + len(target)).bit_length()
    spectrum = (np.fft.rfft(source, fft_size, axis=0) * np.fft.rfft(target, fft_size, axis=0).conj()).sum(axis=-1)
    products = np.fft.irfft(spectrum, fft_size, axis=0)[shifts] / overlap_lengths
    means, variances = [], np.zeros_like(products)
    for values, start, stop in ((source, first, last), (target, first - shifts, last - shifts)):
        sums = np.cumsum(np.concatenate([values, rot.dot(values, values)[..., None]], axis=-1), axis=0)
        sums = np.concatenate([np.zeros_like(sums[:1]), sums])
        moments = (sums[stop] - sums[start]) / overlap_lengths[..., None]
        means.append(moments[..., :-1])
        variances += moments[..., -1] - rot.dot(means[-1], means[-1])
    costs = _pool_relative_error(variances - 2 * (products - rot.dot(*means)), np.maximum(variances, 0))
    costs += SHIFT_COST * (shifts != 0) + UNCOVERED_COST * _compute_uncovered_fraction(
        len(source), len(target), overlap_lengths[:, 0]
    )
    return float(costs.min()), float(shifts[costs.argmin()] * speed / MODEL_FPS)


def _refine_alignment(source: FloatArray, target: FloatArray, coarse: TimeAlignment) -> TimeAlignment:
    """Refine `coarse` by coordinate descent on its two endpoints, with penalties for a shift and a speed change."""
    seconds = (len(target) - 1) / MODEL_FPS

    def compute_cost(candidate: TimeAlignment) -> float:
        return (
            _compute_relative_error(source, target, candidate)
            + SPEED_COST * (candidate.speed != 1)
            + SHIFT_COST * (candidate.shift != 0)
        )

    best, min_cost = coarse, compute_cost(coarse)
    for step in np.array([2, 1, 1, 0.5, 0.25]) / MODEL_FPS:
        endpoint_steps = [
            (sign * step * start, sign * step * end) for sign in (1, -1) for start, end in ((1, 1), (0, 1), (1, 0))
        ]
        for start, end in endpoint_steps:
            trial = TimeAlignment(best.shift + start, best.speed + (end - start) / seconds)
            if trial.speed > MIN_SPEED and (trial_cost := compute_cost(trial)) < min_cost:
                best, min_cost = trial, trial_cost
    return best


def _apply_time_warping(source: FloatArray, target: FloatArray, linear: TimeAlignment) -> TimeAlignment:
    """Return `linear` with a lag from dynamic time warping within `MAX_LAG_SAMPLES`."""
    times = linear.target_to_source_time(np.arange(len(target)) / MODEL_FPS) * MODEL_FPS
    sample_indices = np.rint(times).astype(int)
    source, target = (signals.reshape(len(signals), -1) for signals in (source, target))
    centered_target = target - (target - source.take(sample_indices, axis=0, mode="clip")).mean(axis=0)
    lags = np.arange(-MAX_LAG_SAMPLES, MAX_LAG_SAMPLES + 1)
    cumulative_costs = np.stack(
        [rot.compute_norm(source.take(sample_indices + lag, axis=0, mode="clip") - centered_target) for lag in lags],
        axis=1,
    )
    change_cost = LAG_CHANGE_COST * cumulative_costs[:, MAX_LAG_SAMPLES].mean()
    cumulative_costs += LAG_MAGNITUDE_COST * change_cost * np.abs(lags) / MAX_LAG_SAMPLES
    for row in range(1, len(cumulative_costs)):
        previous_costs = np.concatenate([[np.inf], cumulative_costs[row - 1], [np.inf]])
        cumulative_costs[row] += np.minimum(
            previous_costs[1:-1], np.minimum(previous_costs[:-2], previous_costs[2:]) + change_cost
        )
    path = [int(cumulative_costs[-1].argmin())]
    for costs in cumulative_costs[-2::-1]:
        neighbors = range(max(path[-1] - 1, 0), min(path[-1] + 2, len(lags)))
        path.append(min(neighbors, key=lambda index: costs[index] + change_cost * (index != path[-1])))
    warped = replace(linear, lag=apply_mean_filter(lags[path[::-1]] + sample_indices - times, 2) / MODEL_FPS)
    return replace(
        warped, relative_error=_compute_relative_error(source.reshape(-1, 5, 6), target.reshape(-1, 5, 6), warped)
    )
