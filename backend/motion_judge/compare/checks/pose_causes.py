"""Tests the explanations of a bone's error against the two motions."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.bone_errors import BoneError
from motion_judge.compare.checks.role_frames import (
    compute_angles_from_mean,
    compute_local_frames,
    compute_rotation_degrees,
)
from motion_judge.motion import rotations as rot
from motion_judge.rig.roles import PARENT_BY_ROLE

MIN_SOURCE_ROTATION = 2  # degrees: a source bone that rotates less cannot reveal the axes of the target's
MIN_CAPTURE_ROTATION = 0.5  # degrees: even a bone that is held still rotates this much in a capture
MAX_UNMAPPED_ROTATION_RATIO = 0.2  # target rotation over source rotation; less means that the bone is not driven
MAX_OFFSET_RESIDUAL = 0.35  # of the error; a constant rotation that leaves less explains it
CONSTANT_ERROR_PERCENTILES = [15, 85]  # the range of an error, without outliers
MIN_CONSTANT_ERROR_RATIO = 0.6  # low percentile over high; separates a rest pose offset from an axis error
MAX_AMOUNT_RESIDUAL = 0.2  # of the source's rotation; a bone on other axes still rotates by the same amounts
MIN_AXIS_RESIDUAL = 0.5  # of the source's rotation; axes that differ by 30 degrees leave this much


def is_unmapped(pair: AlignedPair, role: str) -> bool:
    """Return whether the target's bone for `role` keeps its local rotation while the source's rotates."""
    local_frames = [compute_local_frames(pair, role)]
    if role in PARENT_BY_ROLE:
        source_frames, target_frames = map(
            rot.get_relative_quats, pair.get_frames(PARENT_BY_ROLE[role]), pair.get_frames(role)
        )
        local_frames.append((source_frames, target_frames))
    source_range, target_range = np.min(
        [[compute_angles_from_mean(frames).mean() for frames in both] for both in local_frames], axis=0
    )
    return bool(source_range > MIN_CAPTURE_ROTATION and target_range < MAX_UNMAPPED_ROTATION_RATIO * source_range)


def is_constant_offset(pair: AlignedPair, error: BoneError) -> bool:
    """Return whether `error` keeps its size, or one rotation on the bone's axes or on its parent's explains it."""
    low, high = np.percentile(error.degrees, CONSTANT_ERROR_PERCENTILES)
    return bool(low > MIN_CONSTANT_ERROR_RATIO * high) or any(
        compute_angles_from_mean(quats).mean()
        < MAX_OFFSET_RESIDUAL * min(error.degrees.mean(), compute_rotation_degrees(quats).mean())
        for quats in _list_offsets(pair, error.role)
    )


def measure_error_against_parent(pair: AlignedPair, role: str) -> float:
    """Return the median degrees between the two rotations of `role`, each against its parent role."""
    source, target = map(rot.get_relative_quats, pair.get_frames(PARENT_BY_ROLE[role]), pair.get_frames(role))
    return float(np.degrees(np.median(rot.compute_angle(source, target))))


def is_driven_by_source(pair: AlignedPair, role: str) -> bool:
    """Return whether the target's bone for `role` rotates by the source's amounts, locally or in the world."""
    return any(_has_same_amounts(*frames) for frames in (compute_local_frames(pair, role), pair.get_frames(role)))


def has_other_axes(pair: AlignedPair, role: str) -> bool:
    """Return whether the target's bone for `role` rotates by the source's local amounts, but about other axes."""
    source, target = compute_local_frames(pair, role)
    min_residual = MIN_AXIS_RESIDUAL * compute_angles_from_mean(source).mean()
    return _has_same_amounts(source, target) and all(
        compute_angles_from_mean(quats).mean() > min_residual for quats in _list_offsets(pair, role)
    )


def _list_offsets(pair: AlignedPair, role: str) -> tuple[FloatArray, ...]:
    """Return the (samples, 4) error of `role` in three forms, one of which a difference in rest pose keeps constant."""
    source, target = compute_local_frames(pair, role)
    return (
        rot.get_relative_quats(*pair.get_frames(role)),
        rot.get_relative_quats(source, target),
        rot.multiply_quats(target, rot.invert_quats(source)),
    )


def _has_same_amounts(source: FloatArray, target: FloatArray) -> bool:
    source_amounts, target_amounts = compute_angles_from_mean(source), compute_angles_from_mean(target)
    return bool(
        source_amounts.mean() > MIN_SOURCE_ROTATION
        and np.abs(source_amounts - target_amounts).mean() < MAX_AMOUNT_RESIDUAL * source_amounts.mean()
    )
