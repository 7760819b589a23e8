"""SMPL poses, as axis-angles or rotation matrices, with an optional root translation."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import ArrayArchive
from motion_judge.formats.npz.layout import GENERIC_KEYS, Layout, are_rotation_matrices
from motion_judge.formats.npz.smpl import fit_stature, poses_to_clip
from motion_judge.formats.npz.smpl_skeleton import (
    BODY_JOINT_COUNT,
    EXTRA_JOINT_ANCESTORS,
    JOINT_PARENTS,
    SMPL_OFFSETS,
    SMPLX_OFFSETS,
    has_smpl_proportions,
)
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import world_to_local

_POSE_KEYS = ("pose_world", "poses", "smpl_poses", "fullpose", "pose")  # beside `pose_world`, `pose` is camera-space
_ROOT_KEYS, _BODY_KEYS = ("root_orient", "global_orient"), ("pose_body", "body_pose")
_BODY_JOINT_COUNTS = (21, 23)  # without the root
_DEFAULT_FPS, _AIST_FPS = 30.0, 60.0
_MAX_TYPICAL_ANGLE = 0.7  # radians; the median joint of a pose is rotated less, and of a standing body is higher
_PROBE_FRAMES = 16  # a sequence's first frames decide what an array without a meaningful name holds


@dataclass(eq=False)
class PoseLayout(Layout):
    keys: tuple[str, ...]  # the arrays that together hold the rotations, the root's first
    is_parameter: bool  # whether their names say that they are SMPL's local rotations

    def read_clip(self, index: int) -> Clip:
        clip = self._read_mean_body(index)
        betas = self.archive.arrays.get("betas")
        if betas is None or (betas.dtype.kind == "f" and not self.archive.load_array("betas").any()):
            return clip
        clip, stature = fit_stature(clip)
        note = f"The body's shape was not applied. A mean body at {stature:.0%} of its size stands in for it."
        return replace(clip, notes=(*clip.notes, note))

    def write_clip(self, index: int, diff: ClipDiff) -> Clip:
        before, after = diff.before.rotations, diff.after.rotations
        rotations = self._read_rotations(index)
        if self._are_global(rotations):
            before, after = (clip.get_world_transforms()[0] for clip in (diff.before, diff.after))
            joints = [*range(BODY_JOINT_COUNT), *EXTRA_JOINT_ANCESTORS[self.joint_count]]
            changed_mask = (before != after).any(axis=2)[:, joints]
            after = rot.multiply_quats(rot.multiply_quats(after, rot.invert_quats(before))[:, joints], rotations)
        else:
            changed_mask = (before != after).any(axis=2)
        for key, first_joint in self._list_rotation_arrays().items():
            values = self.get_sequence(key, index, -1, *self._get_rotation_shape(key), is_writable=True)
            joint_slice = slice(first_joint, first_joint + values.shape[1])
            mask = changed_mask[:, joint_slice]
            convert = rot.quat_to_matrix if values.ndim == 4 else rot.quat_to_rotvec
            values[:, : mask.shape[1]][mask] = convert(after[:, joint_slice][mask])
        if translation_key := self._find_translation_key():
            root_shifts = diff.after.positions[:, 0] - diff.before.positions[:, 0]
            self.get_sequence(translation_key, index, 3, is_writable=True)[:] += root_shifts * self._read_scaling()
        written_clip = self._read_mean_body(index)
        written_clip.positions[:, 1:] = diff.before.positions[:, 1:]  # an edit does not change the body's stature
        return replace(written_clip, skeleton=diff.before.skeleton, notes=diff.before.notes)

    def is_unambiguous(self) -> bool:
        return self._find_translation_key() is not None

    def _read_mean_body(self, index: int) -> Clip:
        rotations = self._read_rotations(index)
        body_rotations = rotations[:, :BODY_JOINT_COUNT]
        if key := self._find_translation_key():
            self._check_item_size(key, 3)
            translations = self.read_sequence(key, index, 3) / np.float32(self._read_scaling())
        elif self.is_parameter:
            name = "trans_world" if self.keys[0] == "pose_world" else "trans"
            raise self.archive.create_error(f"there are SMPL poses, but no '{name}' array with the root translation.")
        else:
            translations = np.zeros((len(rotations), 3), np.float32)
        is_smplx = self.joint_count == 55 or self.archive.find_name("jaw_pose", "pose_jaw", "expression")
        fps, notes = self.frame_rate
        if not self.is_parameter and self._get_rotation_shape(self.keys[0]) == (3,):
            notes += ("The values are not SMPL joint positions, so they were read as axis-angles.",)
        clip = poses_to_clip(
            _convert_to_local(body_rotations) if self._are_global(rotations) else body_rotations,
            translations,
            SMPLX_OFFSETS if is_smplx else SMPL_OFFSETS,
            fps,
        )
        return replace(clip, notes=notes, has_root_translation=key is not None)

    def _read_rotations(self, index: int) -> FloatArray:
        """Return the (frames, joint_count, 4) quaternions as stored, local or global."""
        if len(self.keys) > 1:
            self._check_item_size(self.keys[0], 3, 9)
        parts = []
        for key in self.keys:
            values = self.read_sequence(key, index, -1, *self._get_rotation_shape(key))
            if values.ndim == 4 and not are_rotation_matrices(values):
                raise self.archive.create_error(f"'{key}' holds 3x3 matrices that are not rotations.")
            parts.append(rot.matrix_to_quat(values) if values.ndim == 4 else rot.rotvec_to_quat(values))
        return np.hstack(parts)

    def _are_global(self, rotations: FloatArray) -> bool:
        """Return whether `rotations` are in world space. The correct interpretation has the smaller local angles."""
        if self.is_parameter or self._get_rotation_shape(self.keys[0]) == (3,):
            return False
        if_local, if_global = (
            rot.compute_angle(rot.IDENTITY, local[:, 1:]).mean()
            for local in (rotations[:, :BODY_JOINT_COUNT], _convert_to_local(rotations[:, :BODY_JOINT_COUNT]))
        )
        return bool(if_global < if_local)

    def _list_rotation_arrays(self) -> dict[str, int]:
        """Return the first joint of each array to edit. AMASS repeats `poses` as `root_orient` and `pose_body`."""
        first_joints = {key: joint for joint, key in enumerate(self.keys)}
        if self.keys[0] == "poses":
            first_joints |= {key: 0 for key in _ROOT_KEYS if self.has_item_size(key, 3)}
            first_joints |= {key: 1 for key in _BODY_KEYS if self.has_item_size(key, 63, 69)}
        return first_joints

    def _get_rotation_shape(self, key: str) -> tuple[int, ...]:
        return (3, 3) if self.archive.arrays[key].shape[len(self.leading_shape) :][-2:] == (3, 3) else (3,)

    def _find_translation_key(self) -> str | None:
        """Return the name of the root translations that are in the same space as the rotations."""
        names = ("trans_world",) if self.keys[0] == "pose_world" else ("trans", "transl", "smpl_trans")
        return self.archive.find_name(*names)

    def _read_scaling(self) -> float:
        """Return the number of translation units in a metre."""
        if "smpl_scaling" not in self.archive.arrays:
            return 1.0
        if not 0 < (scaling := float(self.archive.load_array("smpl_scaling").flat[0])) < math.inf:
            raise self.archive.create_error(f"'smpl_scaling' is {scaling:g}, but must be a positive number.")
        return scaling

    def _check_item_size(self, key: str, *sizes: int) -> None:
        if not self.has_item_size(key, *sizes):
            row_count = " by ".join(map(str, self.leading_shape))
            raise self.archive.create_error(
                f"'{key}' has shape {self.archive.arrays[key].shape}, but needs {row_count} rows of {sizes[0]}."
            )


def find_pose_layout(archive: ArrayArchive) -> PoseLayout | None:
    """Return the poses in `archive`, which are recognised by their names or else by their values."""
    shapes = archive.get_numeric_shapes()
    default_fps = _AIST_FPS if "smpl_scaling" in shapes else _DEFAULT_FPS
    for key in _POSE_KEYS:
        if match := _split_shape(shapes.get(key, ()), tuple(EXTRA_JOINT_ANCESTORS)):
            return PoseLayout(archive, *match, default_fps, (key,), True)
    root_key, body_key = archive.find_name(*_ROOT_KEYS), archive.find_name(*_BODY_KEYS)
    if root_key and body_key and (match := _split_shape(shapes.get(body_key, ()), _BODY_JOINT_COUNTS)):
        return PoseLayout(archive, match[0], match[1] + 1, default_fps, (root_key, body_key), True)
    for key, shape in shapes.items():
        if (match := _split_shape(shape, tuple(EXTRA_JOINT_ANCESTORS))) and (
            shape[-2:] == (3, 3) or key in GENERIC_KEYS
        ):
            frames = archive.load_array(key).reshape(-1, match[1], *(shape[-2:] if shape[-2:] == (3, 3) else (3,)))
            if _are_rotations(frames[: min(_PROBE_FRAMES, match[0][-1])]):
                return PoseLayout(archive, *match, default_fps, (key,), False)
    return None


def _split_shape(shape: tuple[int, ...], joint_counts: tuple[int, ...]) -> tuple[tuple[int, ...], int] | None:
    """Return the leading axes and the joint count if `shape` ends in the rotations of one of `joint_counts`."""
    for count in joint_counts:
        for item_shape in ((count, 3, 3), (count, 3), (3 * count,)):
            if len(shape) > len(item_shape) and shape[-len(item_shape) :] == item_shape:
                return shape[: -len(item_shape)], count
    return None


def _are_rotations(frames: NDArray[Any]) -> bool:
    """Return whether (frames, joints, 3[, 3]) values are rotations. Joint positions can have either shape."""
    values = frames.astype(np.float32)
    if values.ndim == 4:
        return are_rotation_matrices(values)
    angles = rot.compute_norm(values[:, :BODY_JOINT_COUNT])
    return bool(np.median(angles) < _MAX_TYPICAL_ANGLE and not has_smpl_proportions(values))


def _convert_to_local(world_rotations: FloatArray) -> FloatArray:
    return world_to_local(JOINT_PARENTS, world_rotations, np.zeros((*world_rotations.shape[:2], 3), np.float32))[0]
