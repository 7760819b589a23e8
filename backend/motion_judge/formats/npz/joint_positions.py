"""Estimates joint rotations from the positions of the 22 SMPL body joints."""

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray, to_float32
from motion_judge.formats.npz.smpl_skeleton import JOINT_NAMES, JOINT_PARENTS, SMPL_OFFSETS, create_smpl_skeleton
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import world_to_local
from motion_judge.motion.statistics import compute_median

_JOINT_INDICES = {name: index for index, name in enumerate(JOINT_NAMES)}
_PARENTS = np.array(JOINT_PARENTS)
_CHILDREN = np.array([max({0, *np.flatnonzero(joint == _PARENTS)}) for joint in range(len(_PARENTS))])  # if only one


def _get_indices(*names: str) -> IntArray:
    """Return the indices of the joints `names`. A name without a side, such as 'knee', stands for both sides."""
    sides = ("", "left_", "right_")
    return np.array([_JOINT_INDICES[side + name] for name in names for side in sides if side + name in _JOINT_INDICES])


# The joints that are solved together, in the order in which they are solved.
_BRANCHES, _SPINE, _COLLARS = _get_indices("pelvis", "spine3"), _get_indices("spine1", "spine2"), _get_indices("collar")
_UPPER_LIMBS, _LOWER_LIMBS = _get_indices("hip", "shoulder"), _get_indices("knee", "elbow")
_NECK, _ANKLES, _LEAVES = _get_indices("neck"), _get_indices("ankle"), _get_indices("foot", "head", "wrist")
# The left, right and top children of each branch, and the weight of the first two in its up direction.
_BRANCH_CHILDREN = np.array([_get_indices("hip", "spine1"), _get_indices("collar", "neck")])
_BRANCH_SIDE_WEIGHTS = to_float32([[-0.5], [0.0]])
# For each upper limb bone: the hinge axis at rest, and the direction at the centre of its range of motion. Swing is
# measured from that direction, which puts its singularity where no limb can point.
_REST_HINGES = to_float32([(1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0)])
_MID_DIRECTIONS = to_float32([(0, -0.7, 0.7), (0, -0.7, 0.7), (0.65, -0.6, 0.45), (-0.65, -0.6, 0.45)])
_STRAIGHT_ANGLE, _BENT_ANGLE = np.radians((15, 28))  # bend range over which the hinge axis becomes observable
_MAX_TWIST = np.radians(135)  # beyond this, hyperextension is more likely than twist


def joints_to_clip(joints: FloatArray, fps: float) -> Clip:
    """Build a clip from (frames, 22, 3) world positions. Bones stretch, so forward kinematics reproduces `joints`."""
    bone_vectors = joints - joints[:, JOINT_PARENTS]
    world_rotations = np.empty((len(joints), len(JOINT_NAMES), 4), np.float32)

    def aim_bones(bones: IntArray, rotations: FloatArray) -> None:
        """Set the rotations of `bones` to those nearest to `rotations` that point each at its child."""
        rest_directions = rot.rotate_vectors(rotations, SMPL_OFFSETS[_CHILDREN[bones]])
        swings = rot.arc_to_quat(rest_directions, bone_vectors[:, _CHILDREN[bones]])
        world_rotations[:, bones] = rot.multiply_quats(swings, rotations)

    branches = rot.multiply_quats(_orient_branches(bone_vectors), rot.invert_quats(_orient_branches(SMPL_OFFSETS)))
    world_rotations[:, _BRANCHES] = branches
    spine = rot.slerp_quats(branches[:, :1], branches[:, 1:], to_float32([1 / 3, 2 / 3]))
    aim_bones(np.concatenate([_SPINE, _COLLARS, _NECK]), np.concatenate([spine, branches[:, [1, 1, 1]]], axis=1))
    mid_rotations = rot.arc_to_quat(SMPL_OFFSETS[_LOWER_LIMBS], _MID_DIRECTIONS)
    aim_bones(_UPPER_LIMBS, rot.multiply_quats(world_rotations[:, _PARENTS[_UPPER_LIMBS]], mid_rotations))
    world_rotations[:, _UPPER_LIMBS] = _twist_upper_limbs(world_rotations[:, _UPPER_LIMBS], bone_vectors)
    for bones in (_LOWER_LIMBS, _ANKLES):
        aim_bones(bones, world_rotations[:, _PARENTS[bones]])
    world_rotations[:, _LEAVES] = world_rotations[:, _PARENTS[_LEAVES]]
    rotations, positions = world_to_local(JOINT_PARENTS, world_rotations, joints)
    offsets = compute_median(positions)
    offsets[0] = 0
    return Clip(create_smpl_skeleton(offsets), rot.align_quat_signs(rotations), positions, fps, has_twist=False)


def _orient_branches(bone_vectors: FloatArray) -> FloatArray:
    """Return the (..., 2, 4) rotations of the axes that the children of the pelvis and of the chest span."""
    to_left, to_right, to_top = (bone_vectors[..., children, :] for children in _BRANCH_CHILDREN.T)
    x = rot.normalize_vectors(to_left - to_right)
    z = rot.normalize_vectors(rot.cross(x, to_top + _BRANCH_SIDE_WEIGHTS * (to_left + to_right)))
    return rot.matrix_to_quat(np.stack([x, rot.cross(z, x), z], axis=-1))


def _twist_upper_limbs(swings: FloatArray, bone_vectors: FloatArray) -> FloatArray:
    """Return the (frames, 4, 4) `swings` of the thighs and upper arms, twisted so that each knee or elbow is a hinge.

    Twist is unobservable while the limb is straight, so it is interpolated linearly across those frames.
    """
    ends = _CHILDREN[_LOWER_LIMBS]
    bone_axes, lower_rests = rot.normalize_vectors(SMPL_OFFSETS[[_LOWER_LIMBS, ends]])
    hinges = rot.normalize_vectors(_REST_HINGES - bone_axes * rot.dot(_REST_HINGES, bone_axes)[:, None])
    lower = rot.rotate_vectors(rot.invert_quats(swings), rot.normalize_vectors(bone_vectors[:, ends]))
    lateral, flexion = rot.dot(lower, hinges), rot.dot(lower, rot.cross(hinges, bone_axes))
    off_axis = np.hypot(lateral, flexion)
    # A limb is not exactly straight at rest.
    rest_deviations = np.arcsin(np.clip(rot.dot(lower_rests, hinges) / np.maximum(off_axis, 1e-6), -1, 1))
    measured = (np.arctan2(lateral, flexion) - rest_deviations + np.pi) % (2 * np.pi) - np.pi
    measured = np.interp(measured, (-np.pi, -_MAX_TWIST, _MAX_TWIST, np.pi), (0, -_MAX_TWIST, _MAX_TWIST, 0))
    confidences = np.interp(np.arcsin(np.minimum(off_axis, 1)), (_STRAIGHT_ANGLE, _BENT_ANGLE), (0, 1))
    interpolated = np.zeros_like(measured)
    for limb in range(len(_UPPER_LIMBS)):
        if len(indices := np.flatnonzero(confidences[:, limb] == 1)):
            interpolated[:, limb] = np.interp(np.arange(len(measured)), indices, measured[indices, limb])
    twists = interpolated + confidences**2 * (measured - interpolated)
    return rot.multiply_quats(swings, rot.rotvec_to_quat(twists[..., None] * bone_axes))
