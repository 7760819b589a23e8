"""Detects the T-pose or rest pose that capture tools insert before a take."""

from collections.abc import Mapping

import numpy as np

from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.statistics import compute_percentile
from motion_judge.rig.roles import SIDES

_MAX_REFERENCE_POSE_S = 0.1  # a pose held for longer is treated as part of the animation
_STEP_PERCENTILE = 80  # over bones; a pose change affects many bones, a pop only a few
_MIN_JUMP_ANGLE = 15  # degrees per sample; separates a pose change from continuous motion
_MIN_JUMP_RATIO = 4  # multiple of the following steps; excludes clips that start with fast motion
_MIN_STRAIGHT_ARM_COSINE = 0.9  # between upper arm and forearm; at most about 26 degrees of flexion
_MAX_SPREAD_ARM_COSINE = 0.3  # between the upper arms; at least about 73 degrees, as in a T-pose or A-pose
_REST_DEVIATION_PERCENTILE = 70  # this percentage of bones must match the rest pose
_MAX_REST_DEVIATION = 1  # degrees; allows for rounding in the file


def count_reference_pose_samples(clip: Clip, bones: Mapping[str, int]) -> int:
    """Return the number of leading samples that contain a reference pose followed by a discontinuity."""
    max_sample_count = max(round(_MAX_REFERENCE_POSE_S * clip.fps), 2)
    if len(clip) < max_sample_count + 4:
        return 0
    bone_indices = list(bones.values()) or list(range(len(clip.skeleton.names)))
    leading_slice = slice(max_sample_count + 3)
    world_rotations, world_positions = local_to_world(
        clip.skeleton.parents, clip.rotations[leading_slice], clip.positions[leading_slice], bone_indices
    )
    steps = np.degrees(
        compute_percentile(rot.compute_angle(world_rotations[:-1], world_rotations[1:]).T, _STEP_PERCENTILE)
    )
    jumps = np.flatnonzero(
        steps[:max_sample_count] > max(_MIN_JUMP_ANGLE, _MIN_JUMP_RATIO * float(steps[max_sample_count:].min()))
    )
    if not len(jumps):
        return 0
    rest_deviations = rot.compute_angle(clip.rotations[0, bone_indices], clip.skeleton.rest_rotations[bone_indices])
    position_by_role = dict(zip(bones, world_positions[0], strict=False))
    arms = [[position_by_role.get(f"{side}_{part}") for part in ("upper_arm", "lower_arm", "hand")] for side in SIDES]
    has_spread_arms = False
    if all(joint is not None for arm in arms for joint in arm):
        left, right = (rot.normalize_vectors(np.diff(np.array(arm), axis=0)) for arm in arms)
        has_spread_arms = (
            min(left[0] @ left[1], right[0] @ right[1]) > _MIN_STRAIGHT_ARM_COSINE
            and left[0] @ right[0] < _MAX_SPREAD_ARM_COSINE
        )
    return (
        int(jumps[-1]) + 1
        if has_spread_arms
        or np.degrees(np.percentile(rest_deviations, _REST_DEVIATION_PERCENTILE)) < _MAX_REST_DEVIATION
        else 0
    )
