"""Separates a constant offset that is a fault from one that only shows a flaw in the source's bind pose.

A capture's bind pose may have rolled arms or tilted feet, which a good retargeter calibrates away. The evidence is that
the offset brings the target nearer to anatomy than the source is.
"""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.role_frames import compute_local_frames, compute_rotation_degrees, get_reference_role
from motion_judge.compare.segments import compute_angle_degrees
from motion_judge.motion import rotations as rot
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import SIDES

MIN_ANATOMICAL_GAIN = 0.5  # of an offset; one that removes this much of the source's deviation is a calibration


def is_offset_observable(pair: AlignedPair, role: str, offset_degrees: float) -> bool:
    """Return whether a constant offset of the orientation of `role` is evidence of a fault."""
    if pair.rigs.has_same_axes or not pair.rigs.has_bind_reference:
        return pair.rigs.has_same_axes
    if get_reference_role(role) is None:
        return True
    side, _, part = role.partition("_")
    if part == "foot" and (is_planted := pair.contact_mask[:, SIDES.index(side)]).any():
        source_degrees, target_degrees = (_measure_tilt(frames[is_planted]) for frames in pair.get_frames(role))
    else:
        source_degrees, target_degrees = (
            float(compute_rotation_degrees(rot.compute_mean_rotation(frames)))
            for frames in compute_local_frames(pair, role)
        )
    return source_degrees - target_degrees < MIN_ANATOMICAL_GAIN * offset_degrees


def is_twist_observable(pair: AlignedPair, chain: tuple[str, ...], twist_degrees: float) -> bool:
    """Return whether a constant twist of a bone in the limb `chain` is evidence of a fault."""
    if pair.rigs.has_same_axes or not pair.rigs.has_bind_reference:
        return pair.rigs.has_same_axes
    source_degrees, target_degrees = (
        _measure_hinge_deviation(motion, frames, chain)
        for motion, frames in zip((pair.source_motion, pair.target_motion), pair.get_frames(chain[0]), strict=True)
    )
    return source_degrees - target_degrees < MIN_ANATOMICAL_GAIN * twist_degrees


def _measure_tilt(frames: FloatArray) -> float:
    """Return the degrees between the mean up direction of (samples, 4) `frames` and the vertical."""
    return float(compute_angle_degrees(rot.rotate_vectors(rot.invert_quats(frames), UP).mean(axis=0), UP))


def _measure_hinge_deviation(motion: CanonicalMotion, upper_frames: FloatArray, chain: tuple[str, ...]) -> float:
    """Return the degrees between the plane in which the limb `chain` bends and the plane that its bind pose implies."""
    lower_bones = motion.get_position(chain[2]) - motion.get_position(chain[1])
    sideways, _, forward = rot.rotate_vectors(rot.invert_quats(upper_frames), lower_bones).mean(axis=0)
    return float(np.degrees(np.arctan2(abs(sideways), forward if chain[0].endswith("arm") else -forward)))
