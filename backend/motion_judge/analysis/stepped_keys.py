"""Detects and interpolates stepped keys: animation on twos, and stepped blocking."""

from dataclasses import replace
from typing import Literal

import numpy as np

from motion_judge.common.array_types import BoolArray
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import interpolate_rotations

SteppingKind = Literal["twos", "blocking"]
_MAX_TWOS_HOLD_S = 0.17  # four frames at 24 fps; longer holds are blocking
_POSE_CHANGE_TOLERANCE = 1e-4  # per quaternion component; about 0.01 degrees, to ignore rounding
_MIN_STEP_COUNT = 3  # isolated pose changes; fewer may be pops
_MIN_STEP_FRACTION = 0.6  # of all pose changes; allows some passages on ones


def detect_pose_changes(clip: Clip) -> BoolArray:
    """Return (samples - 1,) True where the next pose differs. Root bones are ignored, as they may be on ones."""
    bone_selector = np.array(clip.skeleton.parents) >= 0 if len(clip.skeleton.parents) > 1 else slice(None)
    changes = np.zeros(len(clip) - 1, dtype=bool)
    for bone in np.arange(len(clip.skeleton.parents))[bone_selector]:
        changes |= (np.abs(np.diff(np.abs(clip.rotations[:, bone]), axis=0)) > _POSE_CHANGE_TOLERANCE).any(axis=1)
        if changes.all():
            break
    return changes


def interpolate_stepped_keys(clip: Clip) -> tuple[Clip, SteppingKind | None]:
    """Return `clip` with stepped keys interpolated linearly and the stepping kind, or (`clip`, None)."""
    changes = detect_pose_changes(clip)
    is_isolated = changes & ~np.r_[False, changes[:-1]] & ~np.r_[changes[1:], False]
    if is_isolated.sum() < max(_MIN_STEP_COUNT, _MIN_STEP_FRACTION * changes.sum()):
        return clip, None
    keys = np.r_[0, np.flatnonzero(changes) + 1]
    sample_indices = np.arange(len(clip))
    key_indices = np.interp(sample_indices, keys, np.arange(len(keys)))
    positions = clip.positions.copy()
    for bone in range(positions.shape[1]):
        position_keys = np.r_[0, np.flatnonzero(np.diff(positions[:, bone], axis=0).any(axis=1)) + 1]
        if 1 < len(position_keys) <= len(keys):
            positions[:, bone] = np.column_stack(
                [np.interp(sample_indices, position_keys, axis) for axis in positions[position_keys, bone].T]
            )
    kind: SteppingKind = "twos" if np.median(np.diff(keys)) <= _MAX_TWOS_HOLD_S * clip.fps else "blocking"
    return replace(clip, rotations=interpolate_rotations(clip.rotations[keys], key_indices), positions=positions), kind
