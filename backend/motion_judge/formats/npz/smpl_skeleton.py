"""The 22 body joints that SMPL, SMPL-H, SMPL-X and HumanML3D share."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton

# Name, parent, role, then the offset from the parent on a mean SMPL and a mean SMPL-X body, in millimetres.
# The rest pose is a T with Y up that faces +Z.
_JOINTS = (
    ("pelvis", -1, "hips", (-2, -240, 29), (3, -351, 12)),
    ("left_hip", 0, "left_upper_leg", (59, -82, -18), (58, -93, -26)),
    ("right_hip", 0, "right_upper_leg", (-60, -91, -14), (-63, -104, -21)),
    ("spine1", 0, "spine", (4, 124, -38), (-3, 110, -28)),
    ("left_knee", 1, "left_lower_leg", (43, -386, 8), (55, -379, -9)),
    ("right_knee", 2, "right_lower_leg", (-43, -384, -5), (-44, -362, -17)),
    ("spine2", 3, "", (4, 138, 27), (9, 132, -6)),
    ("left_ankle", 4, "left_foot", (-15, -427, -37), (-43, -403, -32)),
    ("right_ankle", 5, "right_foot", (19, -420, -35), (15, -411, -20)),
    ("spine3", 6, "chest", (-2, 56, 3), (-11, 52, 28)),
    ("left_foot", 7, "left_toes", (41, -60, 122), (47, -58, 118)),
    ("right_foot", 8, "right_toes", (-35, -62, 130), (-39, -58, 119)),
    ("neck", 9, "neck", (-13, 212, -33), (-12, 165, -32)),
    ("left_collar", 9, "left_shoulder", (72, 114, -19), (46, 85, -7)),
    ("right_collar", 9, "right_shoulder", (-83, 112, -24), (-48, 84, -13)),
    ("head", 12, "head", (10, 89, 50), (25, 160, 21)),
    ("left_shoulder", 13, "left_upper_arm", (123, 45, -19), (119, 58, -15)),
    ("right_shoulder", 14, "right_upper_arm", (-113, 47, -8), (-103, 54, -13)),
    ("left_elbow", 16, "left_lower_arm", (255, -16, -23), (254, -72, -42)),
    ("right_elbow", 17, "right_lower_arm", (-260, -14, -31), (-271, -36, -26)),
    ("left_wrist", 18, "left_hand", (266, 13, -7), (252, 23, -2)),
    ("right_wrist", 19, "right_hand", (-269, 7, -6), (-249, -5, -15)),
)
JOINT_NAMES = tuple(joint[0] for joint in _JOINTS)
JOINT_PARENTS = tuple(joint[1] for joint in _JOINTS)
SMPL_OFFSETS = np.array([joint[3] for joint in _JOINTS], np.float32) / 1000
SMPLX_OFFSETS = np.array([joint[4] for joint in _JOINTS], np.float32) / 1000
FOOT_JOINTS = tuple(index for index, name in enumerate(JOINT_NAMES) if name.endswith(("ankle", "foot")))
BODY_JOINT_COUNT = len(_JOINTS)
_FINGER_ANCESTORS = [20] * 15 + [21] * 15
# For the body alone, SMPL, SMPL-H and SMPL-X: the head or wrist that carries each joint after those of the body.
EXTRA_JOINT_ANCESTORS: dict[int, list[int]] = {
    22: [],
    24: [20, 21],
    52: _FINGER_ANCESTORS,
    55: [15] * 3 + _FINGER_ANCESTORS,
}
_MAX_PROPORTION_ERROR = 0.3  # mean absolute logarithm of the ratio of bone lengths


def has_smpl_proportions(joints: FloatArray) -> bool:
    """Return whether most frames of (frames, 22 or more, 3) `joints` have about SMPL's bone lengths, at any scale."""
    body = joints[:, :BODY_JOINT_COUNT].astype(np.float32)
    log_ratios = np.log(rot.compute_norm(body - body[:, JOINT_PARENTS])[:, 1:] / rot.compute_norm(SMPL_OFFSETS[1:]))
    errors = np.abs(log_ratios - log_ratios.mean(axis=1, keepdims=True)).mean(axis=1)
    return bool((errors < _MAX_PROPORTION_ERROR).mean() >= 0.5)


def create_smpl_skeleton(offsets: FloatArray) -> Skeleton:
    """Return the SMPL body skeleton with (22, 3) `offsets` from each joint's parent, in metres."""
    return Skeleton(
        names=JOINT_NAMES,
        parents=JOINT_PARENTS,
        rest_rotations=np.tile(rot.IDENTITY, (len(JOINT_NAMES), 1)),
        rest_positions=offsets.astype(np.float32),
        tip_offsets=np.zeros((len(JOINT_NAMES), 3), np.float32),
        declared_roles=tuple((joint[2], index) for index, joint in enumerate(_JOINTS) if joint[2]),
    )
