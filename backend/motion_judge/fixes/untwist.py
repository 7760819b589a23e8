"""Removes excess twist from a hand, foot or head, and hyperextension from a knee or elbow."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.two_bone_ik import TwoBoneChain
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights, extend_interval, interpolate_gap
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.intervals import Interval
from motion_judge.rig.joint_frames import FORWARD, UP

TWIST_TOLERANCE = np.radians(4)  # a target is extended until the twist is this near to the neutral pose
EASE_S = 0.4  # maximum duration of that extension
RESIDUAL_BEND_ANGLE = np.radians(8)  # approximate bend of a limb after its hyperextension is removed


def untwist_joints(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig in which each target joint is within its anatomical range."""
    joint_motion, editable_rig = analysis.joint_motion, editable_rig.copy()
    for target in targets:
        for joint in target.joints:
            side, _, part = joint_motion.roles[joint].rpartition("_")
            if "_lower" in side and joint_motion.canonical:
                side = side.partition("_")[0]
                if joint_motion.canonical.has_roles(f"{side}_{'foot' if part == 'leg' else 'hand'}"):
                    _remove_hyperextension(analysis, editable_rig, target, side, part)
            elif part in ("hand", "foot", "head"):
                _remove_twist(analysis, editable_rig, target, joint)
    return editable_rig


def _remove_twist(analysis: ClipAnalysis, editable_rig: EditableRig, target: FixTarget, joint: int) -> None:
    """Replace the twist of `joint` with a linear interpolation across the target, in place. The swing is preserved."""
    joint_motion, sample_count = analysis.joint_motion, len(editable_rig)
    role = joint_motion.roles[joint]
    parent = (
        joint_motion.get_joint_index("chest")
        if role == "head" and "chest" in joint_motion.roles
        else joint_motion.parents[joint]
    )
    window = target.interval.expand_bounds(joint_motion.count_samples(EASE_S) + 1, sample_count)
    local_interval = Interval(target.interval.start - window.start, target.interval.end - window.start)
    world_rotations = joint_motion.rotations[window.indices, joint].astype(float)
    local_rotations = rot.align_quat_signs(
        rot.get_relative_quats(joint_motion.rotations[window.indices, parent], world_rotations)
    )
    axes: list[FloatArray] = [UP]
    if role.endswith("foot"):
        axes.append(FORWARD)
        if (toes := role.replace("foot", "toes")) in joint_motion.roles:
            subsample = get_subsample_slice(sample_count)
            toe_offsets = (
                joint_motion.positions[subsample, joint_motion.get_joint_index(toes)]
                - joint_motion.positions[subsample, joint]
            )
            axes[1] = rot.normalize_vectors(
                rot.rotate_vectors(rot.invert_quats(joint_motion.rotations[subsample, joint]), toe_offsets).mean(axis=0)
            )
    axis = max(axes, key=lambda axis: np.abs(local_rotations[local_interval.indices, 1:] @ axis).sum())
    angles = np.unwrap(2 * np.arctan2(local_rotations[:, 1:] @ axis, local_rotations[:, 0]))
    wrapped = (angles + np.pi) % (2 * np.pi) - np.pi
    if target.is_exact and np.abs(wrapped[local_interval.indices]).max() < np.pi / 2:
        return
    gap = local_interval if target.is_exact else _extend_while_decreasing(np.abs(wrapped), local_interval)
    target_angles = interpolate_gap(wrapped, gap, 0) if gap.length < window.length else np.zeros(gap.length)
    if target.attempt:
        target_angles *= 1 - compute_blend_weights(
            Interval(gap.length // 3, 2 * gap.length // 3), gap.length // 3, gap.length
        )[1].take(range(gap.length), mode="clip")
    delta_rotations = rot.rotvec_to_quat(
        rot.rotate_vectors(world_rotations[gap.indices], axis) * (target_angles - angles[gap.indices])[:, None]
    )
    sample_slice = slice(window.start + gap.start, window.start + gap.end + 1)
    editable_rig.rotate_bone(
        sample_slice, _find_twisted_bone(editable_rig, joint, window, local_interval), delta_rotations
    )


def _extend_while_decreasing(angles: FloatArray, interval: Interval) -> Interval:
    """Extend `interval` outwards while `angles`, in radians, exceed `TWIST_TOLERANCE` and keep decreasing."""
    outer_angles = np.where(np.arange(len(angles)) < interval.start, np.roll(angles, 1), np.roll(angles, -1))
    outer_angles[[0, -1]] = np.inf
    return extend_interval(
        interval, (outer_angles < angles - 0.01) & (angles > TWIST_TOLERANCE) | (angles > 1), len(angles)
    )


def _find_twisted_bone(editable_rig: EditableRig, joint: int, window: Interval, local_interval: Interval) -> int:
    """Return the bone in the chain of `joint` that deviates most from its rotation outside `local_interval`."""
    bones = editable_rig.get_bone_chain(joint)
    tracks = editable_rig.rotations[window.indices, bones]
    return bones[
        int(
            rot.compute_angle(tracks[0 if local_interval.start else -1], tracks[local_interval.indices])
            .sum(axis=0)
            .argmax()
        )
    ]


def _remove_hyperextension(
    analysis: ClipAnalysis, editable_rig: EditableRig, target: FixTarget, side: str, kind: str
) -> None:
    """Reflect the bend and keep the limb's end fixed on attempt 0; straighten the limb on later attempts. In place."""
    joint_motion = analysis.joint_motion
    interval = (
        target.interval
        if target.is_exact
        else target.interval.expand_bounds(joint_motion.count_samples(0.15), len(editable_rig))
    )
    sample_slice, blend_weights = compute_blend_weights(interval, joint_motion.count_samples(0.1), len(editable_rig))
    limb = TwoBoneChain.from_rig(analysis, editable_rig, sample_slice, side, kind)
    bend = limb.bend_angle
    if bend.min() > -RESIDUAL_BEND_ANGLE / 2:
        return
    is_reflection = target.attempt == 0
    target_bend = (
        np.hypot(bend, RESIDUAL_BEND_ANGLE)
        if is_reflection
        else (bend + np.hypot(bend, 2 * RESIDUAL_BEND_ANGLE)) / 2
        + RESIDUAL_BEND_ANGLE / 2 * (bend < 0) * np.tanh(-bend)
    )
    target_vector = limb.joint_positions[:, 2] - limb.joint_positions[:, 0] if target.attempt != 1 else None
    limb.apply_pose(bend + blend_weights * (target_bend - bend), target_vector)
