"""Humanoid motion on a fixed set of roles, normalised for units, up axis, rest pose and bone roll."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.resampling import get_resample_indices, interpolate_rotations, interpolate_vectors
from motion_judge.motion.statistics import compute_median
from motion_judge.rig.joint_frames import JointFrameSolver, find_nearest_mapped_role
from motion_judge.rig.roles import ROLE_INDEX, ROLES, SIDES
from motion_judge.rig.up_axis import get_y_up_rotation

MODEL_FPS = 30.0
_MAX_TORSO_TO_LEG_RATIO = 0.72  # about 0.6 in humans; above this ratio the torso determines the body size
_LIMB_CHAINS = [
    [ROLE_INDEX[f"{side}_{part}"] for part in parts]
    for side in SIDES
    for parts in (("upper_arm", "lower_arm", "hand"), ("upper_leg", "lower_leg", "foot"))
]
_ARM_TO_LEG_RATIO = 0.65  # human proportion; gives the body size of a rig without legs


@dataclass(frozen=True, eq=False)
class SkinMeasures:
    """What a character's mesh tells about its body."""

    segment_masses: Mapping[str, float]  # with the keys of `analysis.center_of_mass.get_segment_masses`
    sole_depths: Mapping[str, float]  # body sizes from the ankle down to the sole, for each side where it is known


@dataclass(frozen=True, eq=False)
class CanonicalMotion:
    """World-space transforms of all humanoid roles. An unmapped role follows its parent."""

    rotations: FloatArray  # (samples, roles, 4) world rotations of the frames of rig.joint_frames
    positions: FloatArray  # (samples, roles, 3) in body sizes, Y up
    role_mask: BoolArray  # (roles,) which roles the rig has
    fps: float
    body_size: float  # source units per body size: hip-to-ankle length, or more for a short-legged rig
    skin_measures: SkinMeasures | None = None  # None for a rig without a mesh

    def __len__(self) -> int:
        return len(self.rotations)

    def has_roles(self, *roles: str) -> bool:
        return all(self.role_mask[ROLE_INDEX[role]] for role in roles)

    def get_position(self, role: str) -> FloatArray:
        """Return the (samples, 3) world positions of `role`."""
        return self.positions[:, ROLE_INDEX[role]]

    def get_rotation(self, role: str) -> FloatArray:
        """Return the (samples, 4) world rotations of `role`."""
        return self.rotations[:, ROLE_INDEX[role]]

    def slice_samples(self, sample_indices: slice | list[int]) -> "CanonicalMotion":
        return replace(self, rotations=self.rotations[sample_indices], positions=self.positions[sample_indices])

    def resample_poses(self, fps: float = MODEL_FPS) -> "CanonicalMotion":
        fractional_indices = get_resample_indices(len(self), self.fps, fps)
        return replace(
            self,
            rotations=interpolate_rotations(self.rotations, fractional_indices),
            positions=interpolate_vectors(self.positions, fractional_indices),
            fps=fps,
        )


def clip_to_canonical_motion(clip: Clip, bones: Mapping[str, int], up: str) -> CanonicalMotion:
    """Convert `clip` to canonical motion at its original frame rate. `bones` maps roles to bone indices."""
    role_mask = np.array([role in bones for role in ROLES])
    source_roles = [find_nearest_mapped_role(role, role_mask) for role in range(len(ROLES))]
    bone_indices = [bones[ROLES[role if role >= 0 else int(role_mask.argmax())]] for role in source_roles]
    y_up_rotation = get_y_up_rotation(up)

    def compute_world_transforms(sample_indices: slice) -> tuple[FloatArray, FloatArray]:
        world_rotations, world_positions = local_to_world(
            clip.skeleton.parents, clip.rotations[sample_indices], clip.positions[sample_indices], bone_indices
        )
        return (
            (world_rotations, world_positions)
            if up == "y"
            else (
                rot.multiply_quats(y_up_rotation, world_rotations),
                rot.rotate_vectors(y_up_rotation, world_positions),
            )
        )

    world_rotations, world_positions = map_chunks(compute_world_transforms, len(clip))
    for upper, lower, end in _LIMB_CHAINS:
        if role_mask[upper] and role_mask[lower] and not role_mask[end]:
            # Without an end effector, assume that the lower bone has the upper bone's local direction and length.
            segment_offset = rot.rotate_vectors(
                rot.invert_quats(world_rotations[0, upper]), world_positions[0, lower] - world_positions[0, upper]
            )
            world_positions[:, end] = world_positions[:, lower] + rot.rotate_vectors(
                world_rotations[:, lower], segment_offset
            )
    for side in SIDES:
        if not role_mask[ROLE_INDEX[f"{side}_toes"]]:
            world_positions[:, ROLE_INDEX[f"{side}_toes"]] = world_positions[:, ROLE_INDEX[f"{side}_foot"]]
    size = _estimate_body_size(world_positions[get_subsample_slice(len(world_positions))], role_mask)
    world_positions /= size
    frames = JointFrameSolver(
        world_rotations, world_positions, clip.skeleton.get_rest_transforms()[0][bone_indices], role_mask, clip.fps
    ).solve_frames()
    return CanonicalMotion(frames, world_positions, role_mask, clip.fps, size)


def _estimate_body_size(world_positions: FloatArray, role_mask: BoolArray) -> float:
    joints = world_positions[:, _LIMB_CHAINS]  # (samples, limbs, 3, 3)
    segment_lengths = rot.compute_norm(joints[:, :, 1:] - joints[:, :, :-1])
    arm, leg = compute_median(segment_lengths[..., 0] + segment_lengths[..., 1]).reshape(2, 2).max(axis=0)
    if not role_mask[[chain[1] for chain in _LIMB_CHAINS[1::2]]].any():
        return max(float(arm) / _ARM_TO_LEG_RATIO, 1e-9)
    spines = (joints[:, 0, 0] + joints[:, 2, 0] - joints[:, 1, 0] - joints[:, 3, 0]) / 2
    return max(float(leg), float(compute_median(rot.compute_norm(spines))) / _MAX_TORSO_TO_LEG_RATIO, 1e-9)
