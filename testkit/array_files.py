"""The demo walk in the joint order of SMPL and HumanML3D."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import create_demo_clip

SMPL_JOINT_ORDER = """Hips LeftUpLeg RightUpLeg Spine LeftLeg RightLeg Spine1 LeftFoot RightFoot Spine2 LeftToeBase
RightToeBase Neck LeftShoulder RightShoulder Head LeftArm RightArm LeftForeArm RightForeArm
LeftHand RightHand"""


def make_walk_arrays(**options: Any) -> tuple[FloatArray, FloatArray]:
    """Return local axis-angle rotations and world positions in metres, each of shape (frames, 22, 3)."""
    clip = create_demo_clip(**options)
    order = [clip.skeleton.names.index(name) for name in SMPL_JOINT_ORDER.split()]
    return rot.quat_to_rotvec(clip.rotations[:, order]), clip.get_world_transforms(order)[1] / 100


def make_sliding_walk_arrays(seconds=5):
    """Return (frames, 22, 4) local and world rotations and (frames, 22, 3) positions of a walk with one foot slide."""
    rotvecs, joints = make_walk_arrays(seconds=seconds)
    clip = create_demo_clip(seconds=seconds)
    order = [clip.skeleton.names.index(name) for name in SMPL_JOINT_ORDER.split()]
    return rot.rotvec_to_quat(rotvecs), clip.get_world_transforms(order)[0], joints


def make_humanml_features(joints, yaws):
    """Return (frames, 263) HumanML3D features of `joints`, with SciPy. Only the first 67 columns are filled."""
    to_root = Rotation.from_euler("y", (yaws - yaws[0])[:, None])
    features = np.zeros((len(joints), 263), np.float32)
    features[:-1, 0] = np.diff(yaws) / 2
    features[:-1, 1:3] = to_root[1:].apply(np.diff(joints[:, 0], axis=0))[:, ::2]
    features[:, 3] = joints[:, 0, 1]
    relative_joints = [to_root.apply(joints[:, joint] - joints[:, 0] * [1, 0, 1]) for joint in range(1, 22)]
    features[:, 4:67] = np.hstack(relative_joints)
    return features
