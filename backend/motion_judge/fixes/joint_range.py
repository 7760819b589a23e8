"""Returns a joint to its range of motion, by the method that suits the violation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.joint_clamp import JointEditor
from motion_judge.fixes.target import FixTarget
from motion_judge.fixes.untwist import untwist_joints
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights
from motion_judge.rig.joint_angles import JOINT_INDEX, JOINTS, compose_joint_rotation, decompose_joint_rotation
from motion_judge.rig.joint_ranges import MEDIAN_RANGES, PEAK_RANGES, compute_excess
from motion_judge.rig.roles import SIDES
from motion_judge.scoring.findings import MIN_CONSTANT_FRACTION

MAX_STRAIN_DEGREES = 25.0  # past the range; such a pose was meant, so it is only moved to the edge of the range
BLEND_S = 0.2
_Method = Callable[[JointEditor, FixTarget], None]
# The axes about which `untwist_joints` removes a brief violation.
_UNTWISTED_AXES = {"hand": (1,), "foot": (1, 2), "head": (1,), "lower_arm": (0,), "lower_leg": (0,)}


def restore_joint_ranges(
    analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]
) -> EditableRig:
    """Return a rig in which each target joint is within its range. Parents are corrected before their children."""
    roles, editor = analysis.joint_motion.roles, JointEditor(analysis, editable_rig, editable_rig)
    untwist_targets = []
    other_targets: list[tuple[FixTarget, _Method]] = []
    for target in sorted(targets, key=lambda target: target.joints):
        if len(target.joints) == len(roles) and not target.is_exact:  # a finger or a twist bone, which has no fix
            continue
        # `untwist_joints` works from the analysis, which does not show the correction of a parent.
        has_corrected_parent = any(
            other.joints[0] == analysis.joint_motion.parents[target.joints[0]]
            and other.interval.count_overlap(target.interval)
            for other, _ in other_targets
        )
        if method := _select_method(editor, target, has_corrected_parent):
            other_targets.append((target, method))
        else:
            untwist_targets.append(target)
    editor = replace(editor, editable_rig=untwist_joints(analysis, editable_rig, untwist_targets))
    for target, method in other_targets:
        method(editor, target)
    return editor.editable_rig


def _select_method(editor: JointEditor, target: FixTarget, has_corrected_parent: bool) -> _Method | None:
    """Return the function that corrects `target` on its attempt, or None if `untwist_joints` does."""
    roles = editor.analysis.joint_motion.roles
    role = roles[target.joints[0]]
    if target.is_exact or role not in JOINT_INDEX or JOINTS[JOINT_INDEX[role]].parent not in roles:
        return None
    kind, has_bind_pose = JOINTS[JOINT_INDEX[role]].kind, editor.analysis.anatomy.bind is not None
    if has_bind_pose and target.interval.length >= MIN_CONSTANT_FRACTION * len(editor.editable_rig):
        # An elbow that is always bent sideways has the wrong twist above it, and its hand must not move.
        excess = compute_excess(editor.analysis.anatomy.median_angles, MEDIAN_RANGES)[JOINT_INDEX[role]]
        is_misaligned = kind == "lower_arm" and np.abs(excess).argmax() == 2
        return _clamp_target if is_misaligned and target.attempt == 0 else _remove_offset
    if kind not in _UNTWISTED_AXES:
        return _remove_offset if has_bind_pose and target.attempt != 1 else _clamp_target
    if has_corrected_parent:
        return _clamp_target
    excesses = np.abs(compute_excess(editor.get_angles(role, target.interval.indices), PEAK_RANGES[JOINT_INDEX[role]]))
    is_untwisted = not excesses.any() or excesses.sum(axis=0).argmax() in _UNTWISTED_AXES[kind]
    preferred_method, fallback_method = (None, _clamp_target) if is_untwisted else (_clamp_target, None)
    return fallback_method if target.attempt == 2 else preferred_method


def _clamp_target(editor: JointEditor, target: FixTarget) -> None:
    editor.clamp_joint(editor.analysis.joint_motion.roles[target.joints[0]], target.interval)


def _remove_offset(editor: JointEditor, target: FixTarget) -> None:
    """Rotate a joint by the constant that makes its mean pose normal, in place.

    The constant is in the bone's own frame, as after a wrong bone roll. On attempt 1 it is in the parent's frame. On
    attempt 2 the next joint keeps its rotation in the world, as an arm does when a shrug is removed.
    """
    analysis, editable_rig = editor.analysis, editor.editable_rig
    joint_motion, joint = analysis.joint_motion, target.joints[0]
    definition = JOINTS[JOINT_INDEX[joint_motion.roles[joint]]]
    parent_frames, frames = editor.get_frames(definition.parent), editor.get_frames(definition.role)
    mean = rot.compute_mean_rotation(rot.get_relative_quats(parent_frames, frames)[target.interval.indices])
    angles, ranges = decompose_joint_rotation(definition, mean), MEDIAN_RANGES[JOINT_INDEX[definition.role]]
    peak_excess = np.abs(compute_excess(angles, PEAK_RANGES[JOINT_INDEX[definition.role]])).max()
    if target.interval.length < MIN_CONSTANT_FRACTION * len(editable_rig) and peak_excess < MAX_STRAIN_DEGREES:
        angles = angles - compute_excess(angles, ranges)
    else:
        angles = np.where(compute_excess(angles, ranges) != 0, _get_normal_angles(analysis, definition.role), angles)
    corrected = compose_joint_rotation(definition, angles)
    if target.attempt == 1:
        pivots, offset = parent_frames, rot.multiply_quats(corrected, rot.invert_quats(mean))
    else:
        pivots, offset = frames, rot.get_relative_quats(mean, corrected)
    samples, weights = compute_blend_weights(target.interval, joint_motion.count_samples(BLEND_S), len(editable_rig))
    rotvecs = rot.rotate_vectors(pivots[samples], rot.quat_to_rotvec(offset)) * weights[:, None]
    editable_rig.rotate_bone(samples, editable_rig.joint_bones[joint], rot.rotvec_to_quat(rotvecs))
    for child, parent in enumerate(joint_motion.parents):
        if target.attempt == 2 and parent == joint:
            editable_rig.rotate_bone(samples, editable_rig.joint_bones[child], rot.rotvec_to_quat(-rotvecs))


def _get_normal_angles(analysis: ClipAnalysis, role: str) -> FloatArray:
    """Return (3,) degrees: the median of the opposite joint where that is in range, and otherwise zero."""
    side, _, kind = role.partition("_")
    if side not in SIDES:
        return np.zeros(3, np.float32)
    index = JOINT_INDEX[f"{SIDES[1 - SIDES.index(side)]}_{kind}"]
    angles = analysis.anatomy.median_angles[index]
    return np.where(compute_excess(angles, MEDIAN_RANGES[index]) == 0, angles, 0)
