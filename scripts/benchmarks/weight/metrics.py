"""Measures of weight that share no code with the checks."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.mapper import map_rig

# (two roles, mass fraction at their midpoint) for each side, after Dempster (1955). The head has the remainder.
_SEGMENTS = (
    ("upper_leg", "upper_arm", 0.2485),
    ("upper_arm", "lower_arm", 0.028),
    ("lower_arm", "hand", 0.022),
    ("upper_leg", "lower_leg", 0.1),
    ("lower_leg", "foot", 0.061),
)


def get_role_positions(clip: Clip) -> dict[str, FloatArray]:
    """Return the (samples, 3) world positions of each mapped role."""
    bones = map_rig(clip, {}).bones
    return dict(zip(bones, clip.get_world_transforms(list(bones.values()))[1].swapaxes(0, 1), strict=True))


def estimate_center(clip: Clip) -> FloatArray:
    """Return the (samples, 3) centre of mass in the clip's units."""
    positions = get_role_positions(clip)
    center = (1 - 2 * sum(mass for _, _, mass in _SEGMENTS)) * positions["head"]
    for side in ("left", "right"):
        for first, second, mass in _SEGMENTS:
            center = center + mass * (positions[f"{side}_{first}"] + positions[f"{side}_{second}"]) / 2
    return center


def measure_gravity(clip: Clip, indices: slice) -> float:
    """Return the downward acceleration of a Y-up clip over the samples `indices`, in its units per second squared."""
    heights = estimate_center(clip)[indices, 1]
    return float(-2 * np.polyfit(np.arange(len(heights)) / clip.fps, heights, 2)[0])


def measure_knee_flexions(clip: Clip) -> FloatArray:
    """Return the (samples,) flexion of the left knee in degrees."""
    positions = get_role_positions(clip)
    thigh, shin = np.diff([positions[f"left_{part}"] for part in ("upper_leg", "lower_leg", "foot")], axis=0)
    return np.asarray(np.degrees(np.arctan2(np.linalg.norm(np.cross(thigh, shin), axis=1), (thigh * shin).sum(axis=1))))
