"""Removes pops: a spike is interpolated from its neighbours, and a step discontinuity is spread over time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import align_signs_across_gap, interpolate_gap
from motion_judge.motion.filters import apply_median_filter, smoothstep
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import JointMotion

# Quaternion components and body sizes share one scale: 0.01 is about one degree or one centimetre.
MIN_POP_MAGNITUDE = 0.025  # minimum deviation of a delta from the median of its neighbours
SPREAD_S = (0.3, 0.5, 0.15)  # on each side of a large step discontinuity, by attempt
FULL_SPREAD_MAGNITUDE = 0.25  # a smaller step is spread over less time, at the same acceleration
MAX_SPIKE_DURATION_S = 0.14
CONTEXT_STRIDES = 6  # of motion beyond the spread, from which the medians are taken
TARGET_PEAK_FRACTION = 0.3  # of a listed bone's largest residual; a smaller one is not part of its pop
UNLISTED_MAGNITUDE_FACTOR, UNLISTED_NOISE_FACTOR = 2, 6  # on MIN_POP_MAGNITUDE and the median residual of other bones
ROUGHNESS_RADIUS = 3  # samples around a gap in which accelerations are summed
GAP_LENGTH_OFFSET, GAP_LENGTH_EXPONENT = 2, 3  # penalise a long gap, which is smoother but discards real motion
MAX_ECHO_ROUGHNESS = 0.15  # fraction of its roughness that interpolation leaves of a spike; of a step it leaves 0.25


def remove_pops(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig without pops in the target intervals. Unlisted bones are included, as a glitch affects several."""
    joint_motion, editable_rig = analysis.joint_motion, editable_rig.copy()
    for target in targets:
        spread = joint_motion.count_samples(target.blend_s or SPREAD_S[target.attempt])
        margin = spread + CONTEXT_STRIDES * joint_motion.difference_stride
        window = target.interval.expand_bounds(margin, len(editable_rig))
        rotations, positions = editable_rig.rotations[window.indices], editable_rig.positions[window.indices]
        rotations[:] = rot.align_quat_signs(rotations)
        listed_bones = {
            bone
            for joint in (() if target.is_exact else target.joints)
            for bone in _get_affected_bones(joint_motion, editable_rig, joint)
        }
        interval = Interval(target.interval.start - window.start, target.interval.end - window.start)
        pops = [
            pop for values in (rotations, positions) for pop in _find_pops(values, interval, listed_bones, joint_motion)
        ]
        # Other bones have a step only if a listed one does, as at a cut. Beside a spike, it is their own fast motion.
        # A step that hides in a spike is left to the next attempt.
        is_spike_only = target.attempt == 0 and {pop.is_spike for pop in pops if pop.is_listed} == {True}
        spike_gaps = set()
        for pop in (pop for pop in pops if pop.is_spike or not is_spike_only):
            gap, track = _interpolate_pop(pop.track, pop.interval)
            if not is_spike_only and (step := _measure_step(track, gap, joint_motion.difference_stride)).any():
                track = _spread_step(track, gap, step, spread, joint_motion.difference_stride)
            elif pop.is_listed and gap.length:
                spike_gaps.add(gap)
            pop.track[:] = track
        for gap in sorted(spike_gaps):
            for values in (rotations, positions):
                _remove_echoes(values, gap)
        rotations[:] = rot.normalize_vectors(rotations)
    return editable_rig


class _Pop(NamedTuple):
    track: FloatArray  # (samples, 3 or 4) view of one bone's positions or rotations
    interval: Interval  # the outlier deltas
    is_spike: bool  # an outlier delta reverses the largest
    is_listed: bool  # the finding names the bone


def _find_pops(
    values: FloatArray, interval: Interval, listed_bones: set[int], joint_motion: JointMotion
) -> Iterator[_Pop]:
    """Yield the runs of outlier deltas in `interval` of the (samples, bones, 3 or 4) `values`."""
    deltas = np.diff(values, axis=0)
    deviations = deltas - apply_median_filter(deltas, 2 * joint_motion.difference_stride + 1)
    residuals = rot.compute_norm(deviations)
    median_residuals, max_gap = np.median(residuals, axis=0), joint_motion.count_samples(MAX_SPIKE_DURATION_S)
    residuals[: max(interval.start - 1, 0)] = residuals[interval.end + 1 :] = 0
    for bone in np.flatnonzero(residuals.max(axis=0) > MIN_POP_MAGNITUDE).tolist():
        threshold = (
            max(MIN_POP_MAGNITUDE, TARGET_PEAK_FRACTION * float(residuals[:, bone].max()))
            if bone in listed_bones
            else UNLISTED_MAGNITUDE_FACTOR * MIN_POP_MAGNITUDE + UNLISTED_NOISE_FACTOR * median_residuals[bone]
        )
        for run in find_runs(residuals[:, bone] > threshold, max_gap=max_gap):
            outliers = deviations[run.indices, bone][residuals[run.indices, bone] > threshold]
            is_spike = bool((outliers @ outliers[rot.compute_norm(outliers).argmax()] < 0).any())
            yield _Pop(values[:, bone], run, is_spike, bone in listed_bones)


def _get_affected_bones(joint_motion: JointMotion, editable_rig: EditableRig, joint: int) -> Iterator[int]:
    """Yield the bones that carry the rotation of `joint`, including twist bones down to the next joint."""
    yield from editable_rig.get_bone_chain(joint)
    for child, parent in enumerate(joint_motion.parents):
        if parent == joint and len(chain := editable_rig.get_bone_chain(child)) > 1:
            yield from chain


def _measure_roughness(values: FloatArray, interval: Interval) -> FloatArray:
    """Return the sum of the squared accelerations of the (samples, ..., components) `values` around `interval`."""
    accelerations = np.diff(values[interval.expand_bounds(ROUGHNESS_RADIUS, len(values)).indices], 2, axis=0)
    roughness: FloatArray = (accelerations**2).sum(axis=(0, -1))
    return roughness


def _interpolate_pop(track: FloatArray, pop: Interval) -> tuple[Interval, FloatArray]:
    """Return the shortest gap whose interpolation removes the outlier deltas in `pop`, and the interpolated track."""
    return min(
        _generate_gap_candidates(track, pop),
        key=lambda candidate: (
            float(_measure_roughness(candidate[1], pop))
            * (GAP_LENGTH_OFFSET + candidate[0].length) ** GAP_LENGTH_EXPONENT
        ),
    )


def _remove_echoes(values: FloatArray, gap: Interval) -> None:
    """Interpolate `gap` in each bone of `values` that has a smaller spike on the same samples.

    Constraints and IK pass a spike on: the head counters one in the chest, and the knee one in the foot.
    """
    interpolated = values.copy()
    interpolated[gap.indices] = interpolate_gap(values, gap)
    is_echo = _measure_roughness(interpolated, gap) < MAX_ECHO_ROUGHNESS * _measure_roughness(values, gap)
    is_echo &= rot.compute_norm(interpolated - values).max(axis=0) > MIN_POP_MAGNITUDE
    values[:, is_echo] = interpolated[:, is_echo]


def _measure_step(track: FloatArray, gap: Interval, stride: int) -> FloatArray:
    """Return the change across `gap` that the velocities on its sides do not explain; zero if they may."""
    before, after = gap.start - 1, gap.end + 1
    if before - stride < 0 or after + stride >= len(track):
        return np.zeros_like(track[0])
    entry_velocity = (track[before] - track[before - stride]) / stride
    exit_velocity = (track[after + stride] - track[after]) / stride
    step: FloatArray = track[after] - track[before] - (entry_velocity + exit_velocity) / 2 * (after - before)
    uncertainty = float(rot.compute_norm(exit_velocity - entry_velocity)) * (after - before) / 2
    return step * (float(rot.compute_norm(step)) >= MIN_POP_MAGNITUDE + uncertainty)


def _spread_step(track: FloatArray, gap: Interval, step: FloatArray, spread: int, stride: int) -> FloatArray:
    """Return `track` with `step` moved from `gap` to up to `spread` samples on each side."""
    scale = min(np.sqrt(float(rot.compute_norm(step)) / FULL_SPREAD_MAGNITUDE), 1)
    radius = max(spread * scale, gap.length + 2 * stride)
    sample_indices, middle = np.arange(len(track)), (gap.start + gap.end) / 2
    weights = smoothstep(
        (sample_indices - middle + min(radius, middle)) / (min(radius, middle) + min(radius, len(track) - 1 - middle))
    )
    track = track + (weights - (sample_indices > middle))[:, None] * step
    track[gap.indices] = interpolate_gap(track, gap)
    return track


def _generate_gap_candidates(track: FloatArray, pop: Interval) -> Iterator[tuple[Interval, FloatArray]]:
    """Yield (gap, interpolated track) for the samples inside `pop`, varied by one sample at each end."""
    last_index = len(track) - 1
    for start in (pop.start, pop.start + 1, pop.start + 2):
        for end in (pop.end - 1, pop.end, pop.end + 1):
            gap = Interval(0 if pop.start < 1 and start == pop.start else start, min(end, last_index))
            min_length = int(pop != (start - 1, end))  # an empty gap stands for one delta, which must be the whole pop
            if min_length <= gap.length < last_index - 1 and gap.start <= last_index:
                candidate = align_signs_across_gap(track, gap) if track.shape[-1] == 4 else track.copy()
                candidate[gap.indices] = interpolate_gap(candidate, gap)
                yield gap, candidate
