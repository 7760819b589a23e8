"""HumanML3D's 263 features per frame (Guo et al. 2022): the root's velocities and root-relative joints, Y up."""

from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import ArrayArchive
from motion_judge.formats.npz.joint_positions import joints_to_clip
from motion_judge.formats.npz.layout import GENERIC_KEYS, Layout
from motion_judge.formats.npz.smpl_skeleton import BODY_JOINT_COUNT, JOINT_PARENTS, has_smpl_proportions
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

_FEATURE_COUNT = 263
_FEATURE_KEYS = (*GENERIC_KEYS, "features")
_DEFAULT_FPS = 20.0
# The columns. Velocities and contacts describe the step to the next frame.
_HALF_YAW_VELOCITY, _ROOT_VELOCITY, _ROOT_HEIGHT = 0, slice(1, 3), 3
_POSITIONS, _ROTATIONS, _VELOCITIES, _CONTACTS = slice(4, 67), slice(67, 193), slice(193, 259), slice(259, 263)
_CONTACT_JOINTS = [7, 10, 8, 11]
_MAX_SQUARED_CONTACT_STEP = 0.002  # square metres
_HORIZONTAL = np.array([1, 0, 1], np.float32)
# The rotation of joints 1 to 21 aims this axis along the bone from the parent.
_X, _Y, _Z = np.eye(3, dtype=np.float32)
_BONE_AXES = np.array([_X, -_X, _Y, -_Y, -_Y, _Y, -_Y, -_Y, _Y, _Z, _Z, _Y, _X, -_X, _Z, *[-_Y] * 6])
# The joint that each rotation is relative to. The chains of the arms start from the root's rotation too.
_ROTATION_PARENTS = [0 if joint in (13, 14) else parent for joint, parent in enumerate(JOINT_PARENTS)][1:]


@dataclass(eq=False)
class FeatureLayout(Layout):
    key: str

    def read_clip(self, index: int) -> Clip:
        features = self.read_sequence(self.key, index, _FEATURE_COUNT)
        if not has_smpl_proportions(joints := decode_features(features)):
            raise self.archive.create_error(
                f"the {_FEATURE_COUNT} features in '{self.key}' do not form a human skeleton. If they are normalised, "
                "multiply them by the data set's Std.npy and add its Mean.npy."
            )
        fps, notes = self.frame_rate
        return replace(joints_to_clip(joints, fps), notes=notes, up_axis="y")

    def write_clip(self, index: int, diff: ClipDiff) -> Clip:
        old_joints, new_joints = (clip.get_world_transforms()[1] for clip in (diff.before, diff.after))
        features = self.get_sequence(self.key, index, _FEATURE_COUNT, is_writable=True)
        old_features, new_features = (encode_features(joints, features) for joints in (old_joints, new_joints))
        changed_mask = old_features != new_features
        features[changed_mask] = new_features[changed_mask]
        written_clip = self.read_clip(index)
        written_clip.positions[:, 0] += new_joints[0, 0] * _HORIZONTAL  # the features do not store the starting point
        return written_clip

    def is_unambiguous(self) -> bool:
        return has_smpl_proportions(decode_features(self.get_sequence(self.key, 0, _FEATURE_COUNT).astype(np.float32)))


def find_feature_layout(archive: ArrayArchive) -> FeatureLayout | None:
    shapes = archive.get_numeric_shapes()
    for key in _FEATURE_KEYS:
        if len(shape := shapes.get(key, ())) > 1 and shape[-1] == _FEATURE_COUNT:
            return FeatureLayout(archive, shape[:-1], BODY_JOINT_COUNT, _DEFAULT_FPS, key)
    return None


def decode_features(features: FloatArray) -> FloatArray:
    """Return the (frames, 22, 3) world positions of (frames, 263) `features`, starting above the origin."""
    to_world = rot.invert_quats(_compute_world_to_root_rotations(features))
    steps = np.zeros((len(features), 3), np.float32)
    steps[1:, ::2] = features[:-1, _ROOT_VELOCITY]
    joints = np.zeros((len(features), BODY_JOINT_COUNT, 3), np.float32)
    joints[:, 0, 1] = features[:, _ROOT_HEIGHT]
    joints[:, 1:] = rot.rotate_vectors(to_world[:, None], features[:, _POSITIONS].reshape(len(features), -1, 3))
    return joints + np.cumsum(rot.rotate_vectors(to_world, steps), axis=0)[:, None]


def encode_features(joints: FloatArray, original_features: FloatArray) -> FloatArray:
    """Return the features of (frames, 22, 3) `joints`. The yaw and the last step are those of `original_features`."""
    features, frame_count = original_features.astype(np.float32), len(joints)
    to_root, steps = _compute_world_to_root_rotations(features)[:, None], np.diff(joints, axis=0)
    features[:-1, _ROOT_VELOCITY] = rot.rotate_vectors(to_root[1:, 0], steps[:, 0])[:, ::2]
    features[:, _ROOT_HEIGHT] = joints[:, 0, 1]
    relative_joints = rot.rotate_vectors(to_root, joints[:, 1:] - joints[:, :1] * _HORIZONTAL)
    features[:, _POSITIONS] = relative_joints.reshape(frame_count, -1)
    aims = np.hstack([to_root, rot.arc_to_quat(_BONE_AXES, (joints - joints[:, JOINT_PARENTS])[:, 1:])])
    matrices = rot.quat_to_matrix(rot.get_relative_quats(aims[:, _ROTATION_PARENTS], aims[:, 1:]))
    features[:, _ROTATIONS] = matrices[..., :2].swapaxes(-1, -2).reshape(frame_count, -1)
    features[:-1, _VELOCITIES] = rot.rotate_vectors(to_root[:-1], steps).reshape(-1, 3 * BODY_JOINT_COUNT)
    features[:-1, _CONTACTS] = (steps[:, _CONTACT_JOINTS] ** 2).sum(axis=-1) < _MAX_SQUARED_CONTACT_STEP
    return features


def _compute_world_to_root_rotations(features: FloatArray) -> FloatArray:
    yaws = 2 * np.r_[0, np.cumsum(features[:-1, _HALF_YAW_VELOCITY], dtype=float)]
    return rot.rotvec_to_quat(yaws[:, None] * _Y).astype(np.float32)
