"""Body segment directions, computed from joint positions so that rest pose and bone roll have no effect."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.roles import SIDES

LIMB_CHAINS = {
    f"{side}_{limb}": tuple(f"{side}_{part}" for part in parts)
    for limb, parts in (("arm", ("upper_arm", "lower_arm", "hand")), ("leg", ("upper_leg", "lower_leg", "foot")))
    for side in SIDES
}
MIRROR_SCALE = np.array([-1, 1, 1], np.float32)  # in a torso frame, left is +X


def compute_world_directions(canonical: CanonicalMotion, limb: str) -> FloatArray:
    """Return the (samples, 2, 3) world directions of the upper and lower bone of `limb`; zero if the rig lacks it."""
    return rot.normalize_vectors(
        np.diff(np.stack([canonical.get_position(role) for role in LIMB_CHAINS[limb]], axis=1), axis=1)
    )


def get_limb_base_rotation(canonical: CanonicalMotion, limb: str) -> FloatArray:
    """Return the (samples, 1, 4) world rotation of the chest for an arm, or of the hips for a leg."""
    return canonical.get_rotation("chest" if limb.endswith("arm") else "hips")[:, None]


def compute_local_directions(canonical: CanonicalMotion, limb: str) -> FloatArray:
    """Return the (samples, 2, 3) directions of `limb` in the frame of its base."""
    return rot.rotate_vectors(
        rot.invert_quats(get_limb_base_rotation(canonical, limb)), compute_world_directions(canonical, limb)
    )


def compute_midpoint(canonical: CanonicalMotion, part: str) -> FloatArray:
    """Return the (samples, 3) midpoint of the left and right joints of `part`."""
    return (canonical.get_position(f"left_{part}") + canonical.get_position(f"right_{part}")) / 2


def compute_lateral_vector(canonical: CanonicalMotion, part: str) -> FloatArray:
    """Return the (samples, 3) vector from the right joint of `part` to the left."""
    return canonical.get_position(f"left_{part}") - canonical.get_position(f"right_{part}")


def compute_leg_length(canonical: CanonicalMotion) -> float:
    """Return the leg length in body sizes, which is 1 except for short-legged characters."""
    joints = np.stack([canonical.get_position(role)[0] for role in LIMB_CHAINS["left_leg"]])
    return float(rot.compute_norm(np.diff(joints, axis=0)).sum()) or 1.0


def compute_angle_degrees(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the angle in degrees between the (..., 3) vectors `a` and `b`."""
    degrees: FloatArray = np.degrees(np.arctan2(rot.compute_norm(np.cross(a, b)), rot.dot(a, b)))
    return degrees
