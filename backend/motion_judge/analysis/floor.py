"""Finds the floor: the plane on which the bind pose stands, or else the height at which the feet usually rest."""

from collections.abc import Mapping, Sequence

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.common.array_types import FloatArray
from motion_judge.motion.chunking import iterate_chunks
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.rig.bind_frames import find_bind_pose

# Body sizes above the origin's plane within which the lowest joint of a standing foot lies.
_STANDING_JOINT_HEIGHTS = {"toes": (-0.02, 0.1), "foot": (0.02, 0.2)}
_MAX_SOLE_ERROR = 0.07  # body sizes; feet that rest this near to a known floor are on it, and calibrate the soles
_MIN_UP_COSINE = 0.99  # between the bind pose's up direction and the scene's

_KERNEL_BANDWIDTH = 0.02  # body sizes; heights this close belong to the same level
_MAX_KERNEL_EXPONENT = 200  # in squared bandwidths; avoids underflow, on which np.exp is slow
# Extra weight of the first and last stance, as a fraction of the clip; faults are mostly in between.
_ENDPOINT_WEIGHT = 0.3
_ZERO_HEIGHT_BONUS = 0.6  # extra weight of heights near 0, the floor height of most files
_ZERO_HEIGHT_SCALE = 0.06  # body sizes; width of the bonus around height 0
_MAX_SAMPLE_COUNT = 600  # per clip; bounds the cost of the density estimate
_MAX_SOLE_CLEARANCE = 0.1  # body sizes above the lowest part; with higher soles, another part supports the body
_NON_FOOT_WEIGHT = 0.3  # relative weight; other parts have only approximate skin radii
_VERTICAL_SPEED_SCALE = 0.08  # body sizes per second that halve the weight; separates stance from lift-off
_HORIZONTAL_SPEED_SCALE = 0.3  # body sizes per second that halve the weight; separates stance from swing
_SLIDING_WEIGHT = 0.1  # residual weight of a horizontally moving contact, as on a treadmill
_FREE_FALL_WEIGHT = 0.02  # residual weight in free fall, where the apex also has zero vertical speed
_ACCELERATION_RADIUS_S = 0.1  # short enough to fit within the flight phase of a jump
_MAX_SUPPORTED_ACCELERATION = 0.5  # g; halfway between standing and free fall
_TILTED_FOOT_WEIGHT = 0.2  # residual weight of a tilted foot, which may be hanging
_MAX_FLAT_SOLE_RISE = 0.05  # body sizes between heel and ball heights; separates flat from tilted feet
_ENDPOINT_FRACTION = 0.08  # fraction of the total weight at each end that counts as the first or last stance


def has_bind_pose_on_origin_plane(clip: Clip, bones: Mapping[str, int], body_size: float) -> bool:
    """Return whether a scene's character is modelled standing at height 0, which makes that height the floor.

    A format without a fixed up axis, such as BVH, has no scene, so its rest pose says nothing about the floor.
    """
    bind = find_bind_pose(clip.skeleton, bones) if clip.up_axis else None
    part = next((part for part in _STANDING_JOINT_HEIGHTS if f"left_{part}" in bones), None)
    if bind is None or part is None or bind.up["xyz".index(clip.up_axis or "y")] < _MIN_UP_COSINE:
        return False
    low, high = _STANDING_JOINT_HEIGHTS[part]
    return bool(low <= bind.positions[bones[f"left_{part}"], 1] / body_size <= high)


def find_floor_height(clips: Sequence[tuple[ContactPoints, float]], is_origin_plane: bool) -> float:
    """Return the floor in source units. If `is_origin_plane`, the motion can only refine it by the soles' error."""
    height = estimate_floor_height(clips)
    return 0.0 if is_origin_plane and abs(height) > _MAX_SOLE_ERROR * clips[0][1] else height


def estimate_floor_height(clips: Sequence[tuple[ContactPoints, float]]) -> float:
    """Return the common floor height in source units for the (contact points, body size) pairs in `clips`."""
    support_samples = [_sample_support_heights(contacts) for contacts, _ in clips]
    reference_size = clips[0][1]
    heights = np.concatenate(
        [
            heights * body_size / reference_size
            for (heights, _), (_, body_size) in zip(support_samples, clips, strict=True)
        ]
    )
    weights = np.concatenate([weights for _, weights in support_samples]) * (
        1 + _ZERO_HEIGHT_BONUS * np.exp(-((heights / _ZERO_HEIGHT_SCALE) ** 2))
    )
    candidates = np.interp(np.linspace(0, len(heights) - 1, 101), np.arange(len(heights)), np.sort(heights))

    def compute_kernel(distances: FloatArray) -> FloatArray:
        return np.exp(-0.5 * np.minimum((distances / _KERNEL_BANDWIDTH) ** 2, _MAX_KERNEL_EXPONENT))

    densities = sum(
        compute_kernel(candidates[:, None] - heights[chunk]) @ weights[chunk] for chunk in iterate_chunks(len(heights))
    )
    kernel_weights = weights * compute_kernel(candidates[np.argmax(densities)] - heights)
    return float(heights @ kernel_weights / kernel_weights.sum()) * reference_size


def _sample_support_heights(contacts: ContactPoints) -> tuple[FloatArray, FloatArray]:
    """Return subsampled support heights in body sizes, and the weight of each as evidence of the floor."""
    sample_slice = get_subsample_slice(len(contacts.min_heights), _MAX_SAMPLE_COUNT)
    sole_heights, min_heights = contacts.min_sole_heights[sample_slice], contacts.min_heights[sample_slice]
    on_feet = sole_heights < min_heights + _MAX_SOLE_CLEARANCE
    heights = np.where(on_feet, sole_heights, min_heights)
    part_indices = np.where(
        on_feet,
        contacts.heights[sample_slice, : contacts.foot_count].argmin(axis=1),
        contacts.heights[sample_slice].argmin(axis=1),
    )
    velocity = contacts.velocities[sample_slice][np.arange(len(part_indices)), part_indices]
    weights = np.where(on_feet, 1, _NON_FOOT_WEIGHT) / (1 + (velocity[:, 1] / _VERTICAL_SPEED_SCALE) ** 4)
    # A swing foot also has zero vertical speed briefly. Sliding and treadmill contacts keep a small weight.
    weights = weights * (
        _SLIDING_WEIGHT + 1 / (1 + (np.hypot(velocity[:, 0], velocity[:, 2]) / _HORIZONTAL_SPEED_SCALE) ** 2)
    )
    weights = (
        weights
        * (
            _FREE_FALL_WEIGHT
            + (contacts.compute_fall_acceleration(_ACCELERATION_RADIUS_S)[sample_slice] < _MAX_SUPPORTED_ACCELERATION)
        )
        + 1e-9
    )
    weights = weights * (
        _TILTED_FOOT_WEIGHT + (contacts.sole_top_heights[sample_slice].min(axis=1) - sole_heights < _MAX_FLAT_SOLE_RISE)
    )
    cumulative_weights = (np.cumsum(weights) - weights / 2) / weights.sum()
    is_endpoint = np.minimum(cumulative_weights, 1 - cumulative_weights) < _ENDPOINT_FRACTION
    return heights, weights / weights.sum() * (1 + is_endpoint * _ENDPOINT_WEIGHT / _ENDPOINT_FRACTION)
