"""Restores the rotations of the bones that differ from the source's.

A constant offset is removed as such, which keeps the target's own motion. Only a bone that no offset explains takes the
source's rotation.
"""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks import pose_mismatch
from motion_judge.compare.checks.bind_ambiguity import is_offset_observable
from motion_judge.compare.checks.bone_errors import ORIENTATION_WEIGHTS, TWIST_WEIGHTS
from motion_judge.compare.checks.role_frames import compute_rotation_degrees, extract_twist, get_part_name
from motion_judge.compare.checks.runner import DifferenceCollector
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter
from motion_judge.motion.intervals import find_runs
from motion_judge.motion.resampling import interpolate_rotations
from motion_judge.rig.roles import LIMB_BY_ROLE, LIMB_ROLES, PARENT_BY_ROLE, ROLE_INDEX, ROLES, TORSO_ROLES

SAME_RIG_TOLERANCE, OTHER_RIG_TOLERANCE = 1.0, 6.0  # degrees; a bone with a smaller typical error is left alone
MAX_OFFSET_RESIDUAL = 0.3  # of the error; a constant rotation that leaves less is the fault
MAX_SCALED_ERROR = 30.0  # degrees; caps that residual, which must stay well below a warning
MIN_EXCURSION_DEGREES = 22.0  # peak of an intermittent error that is repaired; about the size that is reported
EXCURSION_EDGE_DEGREES = 10.0  # an intermittent error extends while it is larger than this
BLEND_S = 0.1  # filter radius of the fade into and out of the source's rotation


@dataclass(frozen=True)
class _FaultyRoles:
    reported: set[str]  # named by a finding
    lasting: set[str]  # at or below a bone that is wrong throughout
    intermittent: set[str]  # at or below a bone that is wrong for a while


def restore_pose(differences: DifferenceCollector, editable_rig: EditableRig) -> EditableRig:
    """Return a copy of `editable_rig` in which the bones with a difference, and those below them, follow the source."""
    pair, faulty = differences.pair, _collect_faulty_roles(differences)
    repaired = editable_rig.copy()
    for role in filter(pair.has_shared_roles, ROLES):
        bone = repaired.joint_bones[pair.target.joint_motion.get_joint_index(role)]
        if role in faulty.lasting and pair.rigs.has_same_axes:
            intermediate_bones = repaired.get_bone_chain(repaired.joint_bones.index(bone))[1:] if role != "hips" else []
            _copy_local_rotations(pair, repaired, intermediate_bones)
        frames, original_frames = (_get_frames(pair, rig, role, bone) for rig in (repaired, editable_rig))
        goal = _compute_goal_frames(pair, role, frames, role in faulty.reported)
        # Below a repaired bone, a bone follows it or keeps its world rotation, as the retargeter had it.
        new_frames = min(frames, original_frames, key=lambda item: _measure_errors(pair, item, goal).mean())
        goal = _compute_goal_frames(pair, role, new_frames, role in faulty.reported)
        if role in faulty.lasting:
            parent = repaired.parents[bone]
            parent_rotations = repaired.get_world_transforms(bones=[parent])[0][:, 0] if parent >= 0 else None
            new_frames = _remove_lasting_error(pair, new_frames, goal, parent_rotations)
        if role in faulty.lasting | faulty.intermittent:
            new_frames = _remove_excursions(pair, new_frames, goal)
        if new_frames is not frames:
            repaired.rotate_bone(slice(None), bone, rot.multiply_quats(new_frames, rot.invert_quats(frames)))
    if pair.rigs.has_same_axes:
        fingers = [bone for _, difference in differences.detections for bone in difference.finger_bones]
        _copy_local_rotations(pair, repaired, [repaired.bones.index(bone) for bone in fingers])
    return repaired


def _collect_faulty_roles(differences: DifferenceCollector) -> _FaultyRoles:
    faulty, joint_roles = _FaultyRoles(set(), set(), set()), differences.pair.target.joint_motion.roles
    for graded, difference in differences.detections:
        if graded.check not in ("pose_mismatch", "sides_swapped") or difference.finger_bones:
            continue
        roles = [joint_roles[joint] for joint in graded.detection.joints]
        roles = list(ROLES) if difference.cause == "mirrored" else roles
        faulty.reported.update(roles)
        for role in roles:
            limb_roles = LIMB_ROLES[LIMB_BY_ROLE[role]]
            # The torso's errors are measured between joints, so any of its bones may be the faulty one.
            affected = TORSO_ROLES[:3] if role in TORSO_ROLES[:3] else limb_roles[limb_roles.index(role) :]
            faulty.reported.update(affected if role in TORSO_ROLES[:3] else ())
            (faulty.intermittent if difference.cause == "edited" else faulty.lasting).update(affected)
    return faulty


def _get_frames(pair: AlignedPair, editable_rig: EditableRig, role: str, bone: int) -> FloatArray:
    """Return the (samples, 4) world rotations of `role` on the common axes."""
    rotations = editable_rig.get_world_transforms(bones=[bone])[0][:, 0]
    return rot.multiply_quats(rotations, pair.rigs.target_axes[ROLE_INDEX[role]].astype(float))


def _measure_errors(pair: AlignedPair, frames: FloatArray, goal: FloatArray) -> FloatArray:
    """Return the (shared samples,) degrees between the target's `frames` and `goal`."""
    return np.degrees(rot.compute_angle(frames[pair.shared_interval.indices], goal))


def _compute_goal_frames(pair: AlignedPair, role: str, frames: FloatArray, is_reported: bool) -> FloatArray:
    """Return the source's frames of `role`, with the part of the target's offset that two bind poses may differ by."""
    source_frames, part = pair.get_frames(role)[0].astype(float), get_part_name(role)
    if pair.rigs.has_same_axes:
        return source_frames
    offset = rot.compute_mean_rotation(rot.get_relative_quats(source_frames, frames[pair.shared_interval.indices]))
    if part in TWIST_WEIGHTS:
        offset = extract_twist(offset)
        is_tolerated = TWIST_WEIGHTS[part] * float(compute_rotation_degrees(offset)) < pose_mismatch.THRESHOLDS.warning
    else:
        degrees = float(compute_rotation_degrees(offset))
        is_small = ORIENTATION_WEIGHTS[part][1] * degrees < pose_mismatch.THRESHOLDS.warning
        is_calibration = role in PARENT_BY_ROLE and not is_offset_observable(pair, role, degrees)
        is_tolerated = not is_reported and (is_small or (is_calibration and pair.rigs.has_bind_reference))
    return rot.multiply_quats(source_frames, offset) if is_tolerated else source_frames


def _remove_lasting_error(
    pair: AlignedPair, frames: FloatArray, goal: FloatArray, parent_rotations: FloatArray | None
) -> FloatArray:
    """Return `frames` with the constant rotation that fits `goal`, on the bone's axes or its parent's; else `goal`."""
    tolerance = SAME_RIG_TOLERANCE if pair.rigs.has_same_axes else OTHER_RIG_TOLERANCE
    shared, error = pair.shared_interval.indices, float(np.median(_measure_errors(pair, frames, goal)))
    if error < tolerance:
        return frames
    candidates = [rot.multiply_quats(frames, _fit_rotation(rot.get_relative_quats(frames[shared], goal)))]
    if parent_rotations is not None:
        local_frames = rot.get_relative_quats(parent_rotations, frames)
        local_goal = rot.get_relative_quats(parent_rotations[shared], goal)
        offset = _fit_rotation(rot.multiply_quats(local_goal, rot.invert_quats(local_frames[shared])))
        candidates.append(rot.multiply_quats(parent_rotations, rot.multiply_quats(offset, local_frames)))
    best = min(candidates, key=lambda candidate: np.median(_measure_errors(pair, candidate, goal)))
    max_residual = (
        tolerance if pair.rigs.has_same_axes else max(tolerance, MAX_OFFSET_RESIDUAL * min(error, MAX_SCALED_ERROR))
    )
    if np.median(_measure_errors(pair, best, goal)) < max_residual:
        return best
    return _blend_to_goal(pair, frames, goal, np.ones(len(goal)))


def _fit_rotation(quats: FloatArray) -> FloatArray:
    """Return the mean of the half of (samples, 4) `quats` that is nearest to their mean, which ignores excursions."""
    mean = rot.compute_mean_rotation(quats)
    angles = rot.compute_angle(quats, mean)
    return rot.compute_mean_rotation(quats[angles <= np.median(angles)])


def _remove_excursions(pair: AlignedPair, frames: FloatArray, goal: FloatArray) -> FloatArray:
    """Return `frames` with `goal` blended in wherever they leave it far."""
    errors = _measure_errors(pair, frames, goal)
    weights: FloatArray = np.zeros(len(goal))
    for run in find_runs(errors > EXCURSION_EDGE_DEGREES):
        weights[run.indices] = errors[run.indices].max() > MIN_EXCURSION_DEGREES
    if not weights.any():
        return frames
    radius = pair.target.joint_motion.count_samples(BLEND_S)
    weights = apply_mean_filter(apply_mean_filter(apply_maximum_filter(weights, 2 * radius), radius), radius)
    return _blend_to_goal(pair, frames, goal, weights)


def _blend_to_goal(pair: AlignedPair, frames: FloatArray, goal: FloatArray, weights: FloatArray) -> FloatArray:
    shared_frames = frames[pair.shared_interval.indices]
    deltas = rot.get_relative_quats(shared_frames, rot.slerp_quats(shared_frames, goal, weights))
    return rot.multiply_quats(frames, pair.extend_to_target(deltas))


def _copy_local_rotations(pair: AlignedPair, editable_rig: EditableRig, bones: list[int]) -> None:
    """Give `bones` of `editable_rig` the source's local rotations, in place. The two rigs must have the same axes."""
    source = pair.source
    indices = np.clip(pair.source_indices, 0, len(source.joint_motion) - 1) + source.reference_pose_sample_count
    for bone in bones:
        skeleton_bone = editable_rig.bones[bone]
        if source.clip.skeleton.parents[skeleton_bone] == editable_rig.bones[editable_rig.parents[bone]]:
            rotations = interpolate_rotations(source.clip.rotations[:, [skeleton_bone]], indices)
            editable_rig.rotations[:, bone] = rot.align_quat_signs(rotations[:, 0])
