"""Detects the up axis from the motion, the rest pose and the file format."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.statistics import compute_median

AXES = ("x", "y", "z", "-x", "-y", "-z")
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.float32)

# Weights of the cues. The format's axis is overruled only if posture, rest pose and floor all contradict it, as after a
# Z-up file is imported as Y-up. Without a format axis, rest pose, floor and the Y-up default outweigh a lying posture.
_FORMAT_WEIGHT = 1.7
_DEFAULT_AXIS_WEIGHT = 0.45
_POSTURE_WEIGHT = 1.0
_REST_POSE_WEIGHT = 0.4
_LEVEL_FLOOR_WEIGHT = 0.8
_ZERO_FLOOR_WEIGHT = 0.7
_LEVEL_FLOOR_SCALE = 0.04  # skeleton extents; standard deviation of the lowest point over a level floor
_ZERO_FLOOR_SCALE = 0.07  # skeleton extents; distance of the lowest point from a floor at height 0


def detect_up_axis(clips: Sequence[Clip], bones: Mapping[str, int]) -> str:
    """Return the element of `AXES` that points up in `clips` of one rig. `bones` is empty for a non-humanoid."""
    return AXES[int(np.argmax(sum(_score_axes(clip, bones) for clip in clips)))]


@cache
def get_y_up_rotation(up: str) -> FloatArray:
    """Return the quaternion that rotates the axis `up` onto +Y."""
    return rot.arc_to_quat(_DIRECTIONS[AXES.index(up)], _DIRECTIONS[1])


def _score_axes(clip: Clip, bones: Mapping[str, int]) -> FloatArray:
    bone_indices = list(bones.values()) or list(range(len(clip.skeleton.names)))
    sample_slice = get_subsample_slice(len(clip), 200)
    points = local_to_world(
        clip.skeleton.parents, clip.rotations[sample_slice], clip.positions[sample_slice], bone_indices
    )[1]
    points = np.ascontiguousarray(points.swapaxes(0, 1))  # (bones, samples, 3)
    lows, highs = points.min(axis=0), points.max(axis=0)
    min_heights = np.concatenate([lows, -highs], axis=1) / max(float(rot.compute_norm(highs - lows).mean()), 1e-9)
    scores: FloatArray = _LEVEL_FLOOR_WEIGHT * np.exp(-min_heights.std(axis=0) / _LEVEL_FLOOR_SCALE)
    scores += _ZERO_FLOOR_WEIGHT * np.exp(-((compute_median(np.abs(min_heights)) / _ZERO_FLOOR_SCALE) ** 2))
    scores[AXES.index(clip.up_axis or "y")] += _FORMAT_WEIGHT if clip.up_axis else _DEFAULT_AXIS_WEIGHT
    if bones:
        is_lower_body = np.array([role == "hips" or role.endswith(("leg", "foot", "toes")) for role in bones])
        is_lower_body[0] |= not is_lower_body.any()
        rest_points = clip.skeleton.get_rest_transforms()[1][bone_indices, None]
        lower_count = int(is_lower_body.sum())
        # The weights of the difference between the centres of the upper and the lower body.
        bone_weights = np.where(is_lower_body, -1 / lower_count, 1 / max(len(bones) - lower_count, 1))
        for weight, poses in ((_POSTURE_WEIGHT, points), (_REST_POSE_WEIGHT, rest_points)):
            directions = rot.normalize_vectors((bone_weights @ poses.reshape(len(poses), -1)).reshape(-1, 3))
            scores += weight * _DIRECTIONS @ directions.mean(axis=0)
    return scores
