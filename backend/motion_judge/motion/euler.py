"""Euler angles in degrees. An order such as "ZXY" lists the outermost rotation first."""

import warnings
from collections.abc import Sequence

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import find_runs

_MAX_CONTINUOUS_STEP = 120  # degrees between samples; a larger step is a change of Euler branch


def euler_to_quat(order: Sequence[int], degrees: Sequence[FloatArray]) -> FloatArray:
    """Return the WXYZ product of rotations by `degrees` about the axis indices in `order`, the first outermost."""
    if not order:
        return rot.IDENTITY
    half_angles = [angles * (np.pi / 360) for angles in degrees]
    w, xyz = np.cos(half_angles[0]), [np.zeros_like(half_angles[0])] * 3
    xyz[order[0]] = np.sin(half_angles[0])
    for i, half_angle in zip(order[1:], half_angles[1:], strict=True):
        cos, sin = np.cos(half_angle), np.sin(half_angle)
        j, k = (i + 1) % 3, (i + 2) % 3
        w, xyz[i] = w * cos - xyz[i] * sin, xyz[i] * cos + w * sin
        xyz[j], xyz[k] = xyz[j] * cos + xyz[k] * sin, xyz[k] * cos - xyz[j] * sin
    return np.stack([w, *xyz], axis=-1)


def quat_to_euler(quats: FloatArray, order: str) -> FloatArray:
    """Convert (..., 4) quaternions to (..., 3) intrinsic Euler angles in degrees, listed in `order`."""
    from scipy.spatial.transform import Rotation

    with warnings.catch_warnings(action="ignore"):  # at gimbal lock the angles are valid, though not unique
        angles: FloatArray = Rotation.from_quat(quats.reshape(-1, 4)[:, [1, 2, 3, 0]]).as_euler(order, degrees=True)
    return angles.reshape(*quats.shape[:-1], 3)


def replace_rotations(angles: FloatArray, sample_mask: BoolArray, quats: FloatArray, order: str) -> FloatArray:
    """Return (samples, 3) `angles` with `quats` substituted at `sample_mask`, avoiding Euler discontinuities."""
    new_angles = angles.astype(float)
    new_angles[sample_mask] = quat_to_euler(quats, order)
    for run in find_runs(sample_mask):
        unwrapped = _unwrap_angles(new_angles[run.indices], angles[max(run.start - 1, 0)])
        is_continuous = (
            run.end == len(angles) - 1 or np.abs(unwrapped[-1] - angles[run.end + 1]).max() < _MAX_CONTINUOUS_STEP
        )
        new_angles[run.indices] = (
            unwrapped if is_continuous else _get_closest_equivalent(new_angles[run.indices], angles[run.indices])
        )
    return new_angles


def _get_alternate_angles(angles: FloatArray) -> FloatArray:
    """Return the second Euler solution for the same rotation."""
    alternate: FloatArray = angles * [1, -1, 1] + 180
    return alternate


def _wrap_degrees(degrees: FloatArray) -> FloatArray:
    return (degrees + 180) % 360 - 180


def _is_alternate_closer(angles: FloatArray, reference: FloatArray) -> BoolArray:
    return rot.compute_norm(_wrap_degrees(_get_alternate_angles(angles) - reference)) < rot.compute_norm(
        _wrap_degrees(angles - reference)
    )


def _get_closest_equivalent(angles: FloatArray, reference: FloatArray) -> FloatArray:
    return reference + _wrap_degrees(
        np.where(_is_alternate_closer(angles, reference)[:, None], _get_alternate_angles(angles), angles) - reference
    )


def _unwrap_angles(angles: FloatArray, start: FloatArray) -> FloatArray:
    """Choose for each sample the equivalent angles closest to the previous sample, beginning from `start`."""
    is_flipped = np.cumsum(_is_alternate_closer(angles, np.vstack([start, angles[:-1]]))) % 2 == 1
    return np.unwrap(
        np.vstack([start, np.where(is_flipped[:, None], _get_alternate_angles(angles), angles)]), period=360, axis=0
    )[1:]
