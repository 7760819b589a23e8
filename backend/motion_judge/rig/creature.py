"""The skeleton of a non-humanoid profile, and feature extraction for its clips.

Rotations are relative to the rest pose and expressed on the axes of the profile's rest pose, so the features are
independent of units and of the bone orientations chosen by an importer.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import get_resample_indices, interpolate_rotations, interpolate_vectors
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.joint_motion import JointMotion, clip_to_joint_motion
from motion_judge.rig.mapping.mapper import RigMap
from motion_judge.rig.roles import LIMBS
from motion_judge.rig.up_axis import get_y_up_rotation

_MAX_REST_POSE_ERROR = 0.15  # body sizes; RMS joint distance above which two rest poses differ


class CreatureJoint(BaseModel):
    bone: str
    parent: int  # -1 for the root joint
    limb: str  # the limb under which its heat is reported
    rest: tuple[float, float, float]  # in body sizes, Y up
    centre: tuple[float, float, float, float] = (1, 0, 0, 0)  # mean rotation relative to the parent, WXYZ
    foot: bool = False


class Creature(BaseModel):
    """A non-humanoid skeleton: the root joint, then the animated joints and the feet, parents before children."""

    joints: list[CreatureJoint]
    emphasis: float = Field(default=0, ge=0, le=100)  # high-frequency feature gain; 0 if trained near 30 fps

    @model_validator(mode="after")
    def _validate_hierarchy(self) -> Self:
        if len(self.joints) < 2 or not all(
            min(index - 1, 0) <= joint.parent < index and joint.limb in LIMBS for index, joint in enumerate(self.joints)
        ):
            raise ValueError("joints must form a tree of at least 2 joints, parents first, with valid limb names")
        return self

    @property
    def parents(self) -> tuple[int, ...]:
        return tuple(joint.parent for joint in self.joints)

    @property
    def channel_joints(self) -> list[int]:
        """The joint index of each feature channel."""
        return [*np.repeat(np.arange(1, len(self.joints)), 3).tolist(), *[0] * 9]

    def create_rig_map(self, clip: Clip) -> RigMap:
        """Return an empty RigMap, or raise JudgeError if the bones or rest pose of `clip` do not match the profile."""
        if missing := [joint.bone for joint in self.joints if joint.bone not in clip.skeleton.names]:
            raise JudgeError(
                f"the profile is for another skeleton: this rig lacks {len(missing)} of its bones, such as "
                f"{missing[0]}. Choose a profile that was trained on this rig."
            )
        if self._align_rest_pose(clip, "y")[2] > _MAX_REST_POSE_ERROR:
            raise JudgeError(
                "the profile was trained on these bones with another rest pose or other proportions. "
                "Train it on clips of this rig."
            )
        return RigMap({}, "it is judged by its own profile")

    def create_joint_motion(self, clip: Clip, up: str) -> JointMotion:
        """Convert `clip` to a JointMotion with this creature's body size, axes, limbs and feet."""
        if (deform_mask := clip.skeleton.deform_mask) is not None and deform_mask.any():
            deform_mask = deform_mask | np.isin(clip.skeleton.names, [joint.bone for joint in self.joints])
            clip = replace(clip, skeleton=replace(clip.skeleton, deform_mask=deform_mask))
        joint_motion = clip_to_joint_motion(clip, {}, up)
        joint_indices = self._get_joint_indices(joint_motion)
        world_rotations = get_rest_pose(clip, joint_motion.bone_names, up)[0]
        alignment, size, _ = self._align_rest_pose(clip, up)
        limbs = {index: joint.limb for index, joint in zip(joint_indices, self.joints, strict=True)}
        for index, parent in enumerate(joint_motion.parents):
            limbs.setdefault(index, limbs.get(parent, "root"))
        return replace(
            joint_motion,
            rotations=rot.multiply_quats(joint_motion.rotations, rot.get_relative_quats(world_rotations, alignment)),
            positions=joint_motion.positions * np.float32(joint_motion.body_size / size),
            body_size=size,
            limbs=tuple(limbs[index] for index in range(len(joint_motion.bone_names))),
            foot_joints=tuple(index for index, joint in zip(joint_indices, self.joints, strict=True) if joint.foot),
        )

    def resample_poses(self, joint_motion: JointMotion) -> tuple[FloatArray, FloatArray]:
        """Return the world rotations and positions of `joints` at 30 fps, box-filtering a higher-rate input first."""
        joint_indices, fractional_indices = (
            self._get_joint_indices(joint_motion),
            get_resample_indices(len(joint_motion), joint_motion.fps, MODEL_FPS),
        )
        world_rotations, world_positions = (
            rot.align_quat_signs(joint_motion.rotations[:, joint_indices]),
            joint_motion.positions[:, joint_indices],
        )
        shifts = np.arange(joint_motion.difference_stride) - (joint_motion.difference_stride - 1) // 2
        sample_indices = np.clip(np.arange(len(joint_motion)) + shifts[:, None], 0, len(joint_motion) - 1)
        return interpolate_rotations(
            rot.normalize_vectors(world_rotations[sample_indices].sum(axis=0)), fractional_indices
        ), interpolate_vectors(world_positions[sample_indices].mean(axis=0), fractional_indices)

    def compute_features(self, rotations: FloatArray, positions: FloatArray) -> FloatArray:
        """Return (frames, channels): joint rotation vectors, then root tilt, angular velocity and linear velocity."""
        centres = np.array([joint.centre for joint in self.joints[1:]], np.float32)
        reference_rotations = rot.multiply_quats(rotations[:, list(self.parents[1:])], centres)
        joints = rot.quat_to_rotvec(rot.get_relative_quats(reference_rotations, rotations[:, 1:])).reshape(
            len(rotations), -1
        )
        after = np.clip(np.arange(len(rotations)), 1, len(rotations) - 1)
        before, root_rotations = np.maximum(after - 1, 0), rotations[:, 0]
        angular_velocity = rot.quat_to_rotvec(rot.get_relative_quats(root_rotations[before], root_rotations[after]))
        linear_velocity = rot.rotate_vectors(
            rot.invert_quats(root_rotations), 4 * (positions[after, 0] - positions[before, 0])
        )
        return np.concatenate(
            [joints, rot.rotate_vectors(rot.invert_quats(root_rotations), UP), angular_velocity, linear_velocity],
            axis=1,
            dtype=np.float32,
        )

    def compute_high_frequency_features(self, joint_motion: JointMotion) -> FloatArray:
        """Return (frames, channels) offsets for the features: joint motion above the Nyquist frequency of 30 fps.

        Natural motion has little energy in that band, unlike pops and jitter. The result is zero for low-rate clips.
        """
        fractional_indices = get_resample_indices(len(joint_motion), joint_motion.fps, MODEL_FPS)
        detail = np.zeros((len(fractional_indices), len(self.joints) + 2, 3), np.float32)
        if self.emphasis and (step := joint_motion.difference_stride // 2) and len(joint_motion) >= 5 * step:
            world = joint_motion.rotations[:, self._get_joint_indices(joint_motion)]
            local = np.concatenate(
                [rot.get_relative_quats(world[:, list(self.parents[1:])], world[:, 1:]), world[:, :1]], axis=1
            )
            rotations_60_fps = (
                rot.align_quat_signs(local)[: len(local) // step * step]
                .reshape(-1, step, *local.shape[1:])
                .mean(axis=1)
            )
            high_pass = np.pad(np.diff(rotations_60_fps, 4, axis=0) / 16, [(2, 2), (0, 0), (0, 0)])
            sample_indices = np.minimum((fractional_indices / step).round().astype(np.intp), len(rotations_60_fps) - 1)
            rotvecs = 2 * rot.get_relative_quats(rotations_60_fps[sample_indices], high_pass[sample_indices])[..., 1:]
            detail[:, :-3], detail[:, -2] = rotvecs[:, :-1], rotvecs[:, -1]
        return self.emphasis * detail.reshape(len(fractional_indices), -1)

    def _get_joint_indices(self, joint_motion: JointMotion) -> list[int]:
        return [joint_motion.bone_names.index(joint.bone) for joint in self.joints]

    def _align_rest_pose(self, clip: Clip, up: str) -> tuple[FloatArray, float, float]:
        """Return the rotation and scale that align this rest pose with that of `clip` (Kabsch), and the RMS error."""
        profile_positions = np.array([joint.rest for joint in self.joints])
        clip_positions = get_rest_pose(clip, [joint.bone for joint in self.joints], up)[1]
        profile_positions, clip_positions = (
            profile_positions - profile_positions.mean(axis=0),
            clip_positions - clip_positions.mean(axis=0),
        )
        scale = max(float(np.linalg.norm(clip_positions)), 1e-9) / max(float(np.linalg.norm(profile_positions)), 1e-9)
        covariance = clip_positions.T @ profile_positions / scale
        # Regularises collinear joints.
        left, _, right = np.linalg.svd(covariance + 1e-5 * np.linalg.norm(covariance) * np.eye(3))
        alignment = left * [1, 1, np.linalg.det(left @ right)] @ right
        rms_error = np.sqrt(((profile_positions @ alignment.T - clip_positions / scale) ** 2).sum(axis=1).mean())
        return rot.matrix_to_quat(alignment).astype(np.float32), scale, float(rms_error)


def get_rest_pose(clip: Clip, bones: Sequence[str], up: str) -> tuple[FloatArray, FloatArray]:
    """Return the rest-pose world rotations and positions of `bones`, Y up and in source units."""
    bone_indices = [clip.skeleton.names.index(bone) for bone in bones]
    world_rotations, world_positions = clip.skeleton.get_rest_transforms()
    return rot.multiply_quats(get_y_up_rotation(up), world_rotations[bone_indices]), rot.rotate_vectors(
        get_y_up_rotation(up), world_positions[bone_indices]
    )
