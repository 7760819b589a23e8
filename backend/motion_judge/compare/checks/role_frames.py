"""Rotations of a pair's roles on the common axes: local frames, angles and twists."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.motion import rotations as rot
from motion_judge.rig.roles import PARENT_BY_ROLE


def get_part_name(role: str) -> str:
    """Return `role` without its side."""
    return role.removeprefix("left_").removeprefix("right_")


def get_reference_role(role: str) -> str | None:
    """Return the role that the local rotation of `role` is measured against, skipping a clavicle and the neck."""
    return "chest" if role == "head" or role.endswith("upper_arm") else PARENT_BY_ROLE.get(role)


def compute_local_frames(pair: AlignedPair, role: str) -> tuple[FloatArray, FloatArray]:
    """Return the (samples, 4) frames of `role` against its reference role, in the source and in the target."""
    frames = pair.get_frames(role)
    if (reference := get_reference_role(role)) is None:
        return frames
    source_reference, target_reference = pair.get_frames(reference)
    return rot.get_relative_quats(source_reference, frames[0]), rot.get_relative_quats(target_reference, frames[1])


def compute_angles_from_mean(quats: FloatArray) -> FloatArray:
    """Return the (samples,) angles, in degrees, between (samples, 4) `quats` and their mean rotation."""
    return np.degrees(rot.compute_angle(quats, rot.compute_mean_rotation(quats)))


def compute_rotation_degrees(quats: FloatArray) -> FloatArray:
    """Return the (...) rotation angles of (..., 4) `quats`, in degrees."""
    return np.degrees(rot.compute_angle(quats, rot.IDENTITY))


def extract_twist(quats: FloatArray) -> FloatArray:
    """Return the component of (..., 4) `quats` about the Y axis, which runs along a limb bone."""
    return rot.normalize_vectors(quats * np.float32([1, 0, 1, 0]) + np.float32(1e-9) * rot.IDENTITY)
