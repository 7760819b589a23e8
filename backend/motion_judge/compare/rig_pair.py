"""Relates the skeletons of a source and a target: their common bone axes, and whether they are the same rig."""

from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.kinematics import local_to_world
from motion_judge.rig.joint_frames import find_nearest_mapped_role
from motion_judge.rig.roles import PARENT_BY_ROLE, ROLES
from motion_judge.rig.up_axis import get_y_up_rotation

MAX_LENGTH_DIFFERENCE = 0.015  # body sizes; about 1 cm, which moves no contact visibly
MAX_REST_DIFFERENCE = np.radians(1.0)  # a smaller difference between two rest rotations is export rounding
AXES_SAMPLE_COUNT = 100  # poses from which a bone's constant axes are averaged


@dataclass(frozen=True, eq=False)
class RigPair:
    """The relation between two humanoid rigs. A role's frame is its bone's world rotation times its `*_axes`."""

    source_axes: FloatArray  # (roles, 4)
    target_axes: FloatArray  # (roles, 4)
    # False if the axes come from the motion, in which a constant twist or a leaf bone's offset cannot be seen.
    has_bind_reference: bool
    has_same_proportions: bool
    has_same_axes: bool  # the same bones with the same rest rotations, so that local rotations are comparable


def relate_rigs(source: ClipAnalysis, target: ClipAnalysis) -> RigPair:
    """Return the relation between the rigs of two humanoid clips."""
    has_twist = source.clip.has_twist and target.clip.has_twist
    has_same_axes = has_twist and _has_same_axes(source, target)
    has_bind_poses = bool(source.anatomy.bind and target.anatomy.bind)
    source_axes = _compute_role_axes(source, has_bind_poses or has_same_axes)
    target_axes = source_axes if has_same_axes else _compute_role_axes(target, has_bind_poses)
    return RigPair(
        source_axes, target_axes, has_bind_poses or has_same_axes, _has_same_proportions(source, target), has_same_axes
    )


def compute_bone_rotations(analysis: ClipAnalysis, sample_slice: slice = slice(None)) -> FloatArray:
    """Return the (samples, roles, 4) Y-up world rotations of each role's bone. A missing role follows its parent."""
    clip, canonical, first = analysis.clip, analysis.joint_motion.canonical, analysis.reference_pose_sample_count
    assert canonical
    mapped_roles = (max(find_nearest_mapped_role(role, canonical.role_mask), 0) for role in range(len(ROLES)))
    bones = [analysis.rig.bones[ROLES[role]] for role in mapped_roles]
    rotations = local_to_world(
        clip.skeleton.parents, clip.rotations[first:][sample_slice], clip.positions[first:][sample_slice], bones
    )[0]
    return rot.multiply_quats(get_y_up_rotation(analysis.up_axis), rotations)


def _compute_role_axes(analysis: ClipAnalysis, use_bind_pose: bool) -> FloatArray:
    anatomy, canonical = analysis.anatomy, analysis.joint_motion.canonical
    assert canonical
    frames = anatomy.frames if use_bind_pose else canonical.rotations[:: anatomy.stride]
    step = get_subsample_slice(len(frames), AXES_SAMPLE_COUNT).step or 1
    bone_rotations = compute_bone_rotations(analysis, slice(None, None, step * anatomy.stride))
    return rot.compute_mean_rotation(rot.get_relative_quats(bone_rotations, frames[::step]))


def _has_same_axes(source: ClipAnalysis, target: ClipAnalysis) -> bool:
    first, second = source.clip.skeleton, target.clip.skeleton
    if first.parents != second.parents or dict(source.rig.bones) != dict(target.rig.bones):
        return False
    limb_bones = [bone for role, bone in source.rig.bones.items() if "lower" in role or role.endswith(("hand", "foot"))]
    directions = [rot.normalize_vectors(skeleton.rest_positions[limb_bones]) for skeleton in (first, second)]
    rotation_differences = rot.compute_angle(first.rest_rotations, second.rest_rotations)
    return bool(
        rotation_differences[np.array(first.parents) >= 0].max(initial=0) < MAX_REST_DIFFERENCE
        and rot.compute_norm(directions[0] - directions[1]).max(initial=0) < MAX_REST_DIFFERENCE
    )


def _has_same_proportions(source: ClipAnalysis, target: ClipAnalysis) -> bool:
    shared_roles = source.rig.bones.keys() & target.rig.bones.keys()
    segments = [(role, parent) for role, parent in PARENT_BY_ROLE.items() if {role, parent} <= shared_roles]
    source_lengths, target_lengths = (_measure_rest_lengths(analysis, segments) for analysis in (source, target))
    return bool(np.abs(source_lengths - target_lengths).max(initial=0) < MAX_LENGTH_DIFFERENCE)


def _measure_rest_lengths(analysis: ClipAnalysis, segments: list[tuple[str, str]]) -> FloatArray:
    """Return the (segments,) distances between pairs of roles, in body sizes, with every bone at its rest rotation."""
    skeleton, bones = analysis.clip.skeleton, analysis.rig.bones
    positions = local_to_world(skeleton.parents, skeleton.rest_rotations, analysis.clip.positions[-1])[1]
    ends = positions[[bones[role] for role, _ in segments]] - positions[[bones[parent] for _, parent in segments]]
    return rot.compute_norm(ends) / np.float32(analysis.joint_motion.body_size)
