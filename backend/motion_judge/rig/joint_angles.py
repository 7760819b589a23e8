"""Anatomical angles: the flexion, abduction and twist of each joint against the segment that carries it.

A joint is measured across a chain, such as the head against the chest, since rigs distribute a rotation differently.
"""

import math
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import ROLE_INDEX, SIDES

MIRROR = to_float32([1, 1, -1, -1])  # reflects a quaternion from the right side to the left


class JointDefinition(NamedTuple):
    """Which two roles an anatomical joint relates."""

    kind: str  # the role without its side
    role: str
    parent: str
    # The rotation vector, on the left side, of the middle of the range. Twist is singular opposite it.
    center: tuple[float, float, float] = (0, 0, 0)


_TORSO_JOINTS = (("spine", "hips"), ("chest", "hips"), ("neck", "chest"), ("head", "chest"))
_LIMB_JOINTS = (
    ("shoulder", "chest", (0, 0, 0)),
    ("upper_arm", "chest", (-0.7, 0, 1.1)),
    ("lower_arm", "{}_upper_arm", (-1.2, 0, 0)),
    ("hand", "{}_lower_arm", (0, 0, 0)),
    ("upper_leg", "hips", (-0.8, 0, 0.25)),
    ("lower_leg", "{}_upper_leg", (1.2, 0, 0)),
    ("foot", "{}_lower_leg", (0, 0, 0)),
    ("toes", "{}_foot", (0, 0, 0)),
)
JOINTS = (
    *(JointDefinition(role, role, parent) for role, parent in _TORSO_JOINTS),
    *(
        JointDefinition(kind, f"{side}_{kind}", parent.format(side), center)
        for side in SIDES
        for kind, parent, center in _LIMB_JOINTS
    ),
)
JOINT_INDEX = {joint.role: index for index, joint in enumerate(JOINTS)}
_ROLES = [ROLE_INDEX[joint.role] for joint in JOINTS]
_PARENTS = [ROLE_INDEX[joint.parent] for joint in JOINTS]
_CENTERS = rot.rotvec_to_quat(to_float32([joint.center for joint in JOINTS]))
_SIGNS = np.where([[joint.role.startswith("right")] for joint in JOINTS], MIRROR, np.float32(1))
_CENTER_FLEXIONS = np.degrees(to_float32([joint.center[0] * joint.kind.startswith("lower") for joint in JOINTS]))
_FOREARM_TWISTS = {JOINT_INDEX[f"{side}_hand"]: JOINT_INDEX[f"{side}_lower_arm"] for side in SIDES}


def get_joint_mask(role_mask: BoolArray) -> BoolArray:
    """Return (JOINTS,) which joints a rig with the (roles,) `role_mask` has."""
    return role_mask[_ROLES] & role_mask[_PARENTS]


def compute_joint_angles(frames: FloatArray) -> FloatArray:
    """Return (samples, JOINTS, 3) degrees about X, Y and Z from (samples, roles, 4) world rotations on common axes.

    Y is the twist about the bone, and X and Z are the swing's rotation vector. The right side is mirrored to the left.
    Ball joints are measured from their `center`, and all other joints from the neutral pose. A hand's twist includes
    the forearm's, so it may exceed 180.
    """
    local = rot.get_relative_quats(frames.take(_PARENTS, axis=1), frames.take(_ROLES, axis=1)) * _SIGNS
    angles = decompose_swing_twist(rot.get_relative_quats(_CENTERS, local))
    angles[..., 0] += _CENTER_FLEXIONS
    angles[:, list(_FOREARM_TWISTS), 1] += angles[:, list(_FOREARM_TWISTS.values()), 1]
    return angles


def decompose_swing_twist(quats: FloatArray) -> FloatArray:
    """Return (..., 3) degrees: the swing's rotation vector in X and Z, and in Y the twist that precedes the swing."""
    w, x, y, z = rot.split_components(quats)
    twist_norm, swing_norm = np.sqrt(w * w + y * y), np.sqrt(x * x + z * z)
    scale = np.arctan2(swing_norm, twist_norm) / np.maximum(swing_norm * twist_norm, 1e-9)
    half_twist = np.arctan2(np.where(w < 0, -y, y), np.abs(w))
    return rot.join_components((x * w + z * y) * scale, half_twist, (z * w - x * y) * scale) * (360 / math.pi)


def decompose_joint_rotation(joint: JointDefinition, quats: FloatArray) -> FloatArray:
    """Return the (..., 3) degrees of one joint's (..., 4) rotations against its parent, without a forearm's twist."""
    index = JOINT_INDEX[joint.role]
    angles = decompose_swing_twist(rot.get_relative_quats(_CENTERS[index], quats * _SIGNS[index]))
    return angles + to_float32([_CENTER_FLEXIONS[index], 0, 0])


def compose_joint_rotation(joint: JointDefinition, angles: FloatArray) -> FloatArray:
    """Return the inverse of `decompose_joint_rotation`."""
    index = JOINT_INDEX[joint.role]
    radians = np.radians(angles - to_float32([_CENTER_FLEXIONS[index], 0, 0]))
    swing, twist = rot.rotvec_to_quat(radians * (1 - UP)), rot.rotvec_to_quat(radians * UP)
    return rot.multiply_quats(_CENTERS[index], rot.multiply_quats(swing, twist)) * _SIGNS[index]
