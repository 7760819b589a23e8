"""Replaces a freeze with motion from the pose before it to the pose after it."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import align_signs_across_gap, interpolate_gap
from motion_judge.motion.filters import smoothstep
from motion_judge.motion.intervals import Interval
from motion_judge.motion.resampling import interpolate_rotations, interpolate_vectors
from motion_judge.rig.joint_frames import UP

SEARCH_RADIUS_S = 20.0  # on each side of the gap, for a matching segment
MAX_MATCH_ERROR_RATIO = 0.75  # boundary error of a matching segment, relative to the motion at the gap
MOMENTUM_S = (0.25, 0.12, 0.05)  # how long the boundary velocities persist into the gap, by attempt


def fill_freezes(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig with each freeze retimed, or filled by interpolation plus a matching segment of the clip."""
    joint_motion, editable_rig = analysis.joint_motion, editable_rig.copy()
    is_clean = np.ones(len(editable_rig), dtype=bool)
    for target in targets:
        is_clean[target.interval.start : target.interval.end + 2] = False
    for target in targets:
        stride = joint_motion.difference_stride
        gap = Interval(
            max(target.interval.start + (not target.is_exact), stride + 1),
            min(target.interval.end, len(editable_rig) - stride - 2),
        )
        if gap.length < 1:
            continue
        if _is_pause(editable_rig, gap, stride):
            _retime_over_pause(
                editable_rig, gap, max(gap.length, joint_motion.count_samples(0.3)) * (1 + target.attempt)
            )
            continue
        padded_gap = gap.expand_bounds(stride + 1, len(editable_rig))
        local_gap = Interval(stride + 1, stride + gap.length)
        rotations, positions = (
            align_signs_across_gap(rot.align_quat_signs(editable_rig.rotations[padded_gap.indices]), local_gap),
            editable_rig.positions[padded_gap.indices].copy(),
        )
        matched_segment = (
            _find_matching_segment(analysis, editable_rig, padded_gap, is_clean)
            if target.attempt == 0 and joint_motion.canonical
            else None
        )
        momentum = min(joint_motion.count_samples(MOMENTUM_S[target.attempt]) / gap.length, 1)
        if matched_segment:
            is_sign_flipped = rot.dot(matched_segment[0][0], rotations[0])[:, None] < 0
            matched_segment = matched_segment[0] * np.where(is_sign_flipped, -1, 1), matched_segment[1]
        for values, original, matched in zip(
            (editable_rig.rotations, editable_rig.positions),
            (rotations, positions),
            matched_segment or (0 * rotations, 0 * positions),
            strict=True,
        ):
            fill = _interpolate_with_momentum(original - matched, local_gap, stride, momentum)
            if values is editable_rig.positions:  # preserve the root's horizontal velocity
                fill[:, 0, ::2] = interpolate_gap((original - matched)[:, 0, ::2], local_gap, stride)
            fill += matched[local_gap.indices]
            values[gap.indices] = rot.normalize_vectors(fill) if values is editable_rig.rotations else fill
    return editable_rig


def _interpolate_with_momentum(values: FloatArray, gap: Interval, stride: int, momentum: float) -> FloatArray:
    """Interpolate `values` linearly over `gap`, adding boundary velocities that persist for the fraction `momentum`."""
    before, after = gap.start - 1, gap.end + 1
    displacement = values[after] - values[before]
    fractions = (np.arange(1, gap.length + 1) / (gap.length + 1))[:, None, None]
    entry_velocity = (values[before] - values[before - stride]) / stride * (gap.length + 1) - displacement
    exit_velocity = (values[after + stride] - values[after]) / stride * (gap.length + 1) - displacement
    decay_exponent = 2 / momentum
    fill: FloatArray = values[before] + fractions * displacement
    return (
        fill
        + entry_velocity * fractions * (1 - fractions) ** decay_exponent
        - exit_velocity * (1 - fractions) * fractions**decay_exponent
    )


def _is_pause(editable_rig: EditableRig, gap: Interval, stride: int) -> bool:
    """Return whether the motion resumes from the pose at which it stopped, so that no frames are missing."""
    sample_indices = [gap.start - 1 - stride, gap.start - 1, gap.end + 1, gap.end + 1 + stride]
    poses = editable_rig.rotations[sample_indices][:, editable_rig.joint_bones]
    before, across, after = rot.compute_angle(poses[:-1], poses[1:]).mean(axis=1)
    return bool(across < 1.5 * min(before, after) / stride)


def _retime_over_pause(editable_rig: EditableRig, gap: Interval, margin: int) -> None:
    """Slow down `margin` samples on each side of `gap` so that they fill it, in place."""
    window = gap.expand_bounds(margin, len(editable_rig))
    kept_indices = np.r_[window.start : gap.start, gap.end + 1 : window.end + 1]
    sample_indices = np.arange(window.length)
    times = np.maximum.accumulate(
        np.clip(sample_indices - gap.length * smoothstep(sample_indices / sample_indices[-1]), 0, len(kept_indices) - 1)
    )
    editable_rig.rotations[window.indices] = interpolate_rotations(editable_rig.rotations[kept_indices], times)
    editable_rig.positions[window.indices] = interpolate_vectors(editable_rig.positions[kept_indices], times)


def _find_matching_segment(
    analysis: ClipAnalysis, editable_rig: EditableRig, padded_gap: Interval, is_clean: BoolArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return the rotations and positions of the clean segment whose ends best match those of `padded_gap`.

    The segment is rotated to the gap's heading. Return None if no match is within `MAX_MATCH_ERROR_RATIO`.
    """
    joint_motion, stride = analysis.joint_motion, analysis.joint_motion.difference_stride
    search_interval = padded_gap.expand_bounds(joint_motion.count_samples(SEARCH_RADIUS_S), len(editable_rig))
    starts = np.arange(search_interval.start, search_interval.end - padded_gap.length + 2)
    frozen_counts = np.r_[0, np.cumsum(~is_clean[search_interval.indices])]
    starts = starts[
        frozen_counts[starts - search_interval.start + padded_gap.length]
        == frozen_counts[starts - search_interval.start]
    ]
    if not len(starts):
        return None
    hips = joint_motion.rotations[search_interval.indices, :1]
    poses = rot.rotate_vectors(
        rot.invert_quats(hips),
        joint_motion.positions[search_interval.indices] - joint_motion.positions[search_interval.indices, :1],
    )
    poses = poses * [
        [1.0 if joint_motion.get_limb(joint).endswith("leg") else 0.4] for joint in range(len(joint_motion.bone_names))
    ]

    def compute_boundary_features(start_indices: np.ndarray) -> FloatArray:
        """Return the boundary poses, their difference, and the boundary velocities per 0.1 s."""
        a, b, c, d = (
            poses[start_indices - search_interval.start + offset]
            for offset in (0, stride, padded_gap.length - 1 - stride, padded_gap.length - 1)
        )
        return np.concatenate([0.5 * b, 0.5 * c, c - b, 3 * (b - a), 3 * (d - c)], axis=-2)

    target_features = compute_boundary_features(np.array([padded_gap.start]))
    costs = ((compute_boundary_features(starts) - target_features) ** 2).sum(axis=(1, 2))
    if costs.min() > MAX_MATCH_ERROR_RATIO**2 * (target_features[:, 2 * len(joint_motion.bone_names) :] ** 2).sum():
        return None
    start = int(starts[costs.argmin()])
    sample_slice = slice(start, start + padded_gap.length)
    rotations, positions = editable_rig.rotations[sample_slice].copy(), editable_rig.positions[sample_slice].copy()
    root_delta = rot.multiply_quats(editable_rig.rotations[padded_gap.start, 0], rot.invert_quats(rotations[0, 0]))
    heading = rot.normalize_vectors(root_delta * np.r_[1, UP])
    rotations[:, 0], positions[:, 0] = (
        rot.multiply_quats(heading, rotations[:, 0]),
        rot.rotate_vectors(heading, positions[:, 0]),
    )
    return rot.align_quat_signs(rotations), positions
