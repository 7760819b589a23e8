"""The joints that checks evaluate: the mapped roles of a humanoid, or the bones of any other rig."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import iterate_chunks
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.rig.canonical_motion import CanonicalMotion, clip_to_canonical_motion
from motion_judge.rig.joint_frames import find_nearest_mapped_role
from motion_judge.rig.roles import LIMB_BY_ROLE, ROLE_PARENTS, ROLES
from motion_judge.rig.up_axis import get_y_up_rotation

STANDARD_SIZE_CM = 85.0  # an adult's leg, from hip to ankle
# (centimetres per unit, minimum and maximum plausible body size in that unit) for m, cm, inches and mm.
_UNIT_RANGES = ((100.0, 0.1, 3.0), (1.0, 50.0, 130.0), (2.54, 25.0, 45.0), (0.1, 500.0, 1300.0))


@dataclass(frozen=True, eq=False)
class JointMotion:
    """World-space joint transforms at the clip's frame rate and proportions. Parents precede their children."""

    bone_names: tuple[str, ...]  # as in the source
    roles: tuple[str, ...]  # empty strings where the rig is not humanoid
    parents: tuple[int, ...]
    rotations: FloatArray  # (samples, joints, 4)
    positions: FloatArray  # (samples, joints, 3) in body sizes, Y up
    fps: float
    body_size: float  # source units in a body size
    canonical: CanonicalMotion | None
    limbs: tuple[str, ...] = ()  # limb of each joint; this and `foot_joints` come from a creature profile
    foot_joints: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.rotations)

    @property
    def body_size_cm(self) -> float:
        """Centimetres per body size if the source unit can be inferred, else `STANDARD_SIZE_CM`."""
        return next(
            (self.body_size * cm for cm, low, high in _UNIT_RANGES if low <= self.body_size <= high), STANDARD_SIZE_CM
        )

    @property
    def difference_stride(self) -> int:
        """Samples per 1/30 s. Finite differences use this stride so that they are independent of frame rate."""
        return max(round(self.fps / 30), 1)

    def count_samples(self, seconds: float) -> int:
        return max(round(seconds * self.fps), 1)

    def get_joint_index(self, role: str) -> int:
        return self.roles.index(role)

    def get_limb(self, joint: int) -> str:
        return self.limbs[joint] if self.limbs else LIMB_BY_ROLE.get(self.roles[joint], "body")

    @property
    def local_rotations(self) -> FloatArray:
        """(samples, joints, 4) rotations relative to the parent joint, with continuous signs. Not cached."""
        parent_indices, local_rotations = np.array(self.parents), np.empty(self.rotations.shape, self.rotations.dtype)
        for chunk in iterate_chunks(len(self)):
            parent_rotations = self.rotations[chunk].take(parent_indices, axis=1)
            parent_rotations[:, parent_indices < 0] = rot.IDENTITY
            local_rotations[chunk] = rot.get_relative_quats(parent_rotations, self.rotations[chunk])
            overlapping = slice(max(chunk.start - 1, 0), chunk.stop)
            local_rotations[overlapping] = rot.align_quat_signs(local_rotations[overlapping])
        return local_rotations

    def slice_samples(self, sample_indices: slice | list[int]) -> "JointMotion":
        canonical = self.canonical.slice_samples(sample_indices) if self.canonical else None
        return replace(
            self,
            rotations=self.rotations[sample_indices],
            positions=self.positions[sample_indices],
            canonical=canonical,
        )

    def add_root_velocity(self, velocity: FloatArray) -> "JointMotion":
        """Return a copy translated at the constant (3,) `velocity`, in body sizes per second."""
        displacement = (np.arange(len(self))[:, None, None] / self.fps * velocity).astype(np.float32)
        if self.canonical:
            return self.replace_poses(replace(self.canonical, positions=self.canonical.positions + displacement))
        return replace(self, positions=self.positions + displacement)

    def replace_poses(self, canonical: CanonicalMotion) -> "JointMotion":
        """Return a copy of this humanoid motion with the poses of `canonical`."""
        role_selector = _get_role_selector(canonical)
        return replace(
            self,
            rotations=canonical.rotations[:, role_selector],
            positions=canonical.positions[:, role_selector],
            canonical=canonical,
        )


def clip_to_joint_motion(clip: Clip, bones: Mapping[str, int], up: str) -> JointMotion:
    """Convert `clip` to a JointMotion. `bones` maps roles to bone indices and is empty for a non-humanoid."""
    if not bones:
        return _create_non_humanoid_motion(clip, up)
    canonical = clip_to_canonical_motion(clip, bones, up)
    role_indices = np.flatnonzero(canonical.role_mask).tolist()
    role_selector = _get_role_selector(canonical)
    parent_indices = [find_nearest_mapped_role(ROLE_PARENTS[role], canonical.role_mask) for role in role_indices]
    return JointMotion(
        bone_names=tuple(clip.skeleton.names[bones[ROLES[role]]] for role in role_indices),
        roles=tuple(ROLES[role] for role in role_indices),
        parents=tuple(role_indices.index(role) if role >= 0 else -1 for role in parent_indices),
        rotations=canonical.rotations[:, role_selector],
        positions=canonical.positions[:, role_selector],
        fps=clip.fps,
        body_size=canonical.body_size,
        canonical=canonical,
    )


def _get_role_selector(canonical: CanonicalMotion) -> slice | BoolArray:
    """Return an index for the mapped roles: a slice if all are mapped, so that indexing does not copy."""
    return slice(None) if canonical.role_mask.all() else canonical.role_mask


def _create_non_humanoid_motion(clip: Clip, up: str) -> JointMotion:
    """Convert the deform bones of `clip`, or all bones if none is flagged.

    Body size is estimated from the spread of the joints, using the ratio of leg length to spread in a human.
    """
    skeleton = clip.skeleton
    deform_mask = skeleton.deform_mask if skeleton.deform_mask is not None and skeleton.deform_mask.any() else None
    bone_indices = list(range(len(skeleton.names))) if deform_mask is None else np.flatnonzero(deform_mask).tolist()
    nearest_joint_by_bone: dict[int, int] = {-1: -1}
    joint_by_bone = {bone: joint for joint, bone in enumerate(bone_indices)}
    for bone, parent in enumerate(skeleton.parents):
        nearest_joint_by_bone[bone] = joint_by_bone.get(bone, nearest_joint_by_bone[parent])
    world_rotations, world_positions = clip.get_world_transforms(bone_indices)
    sampled_positions = world_positions[get_subsample_slice(len(world_positions), 200)]
    spread = np.percentile(
        rot.compute_norm(sampled_positions - np.median(sampled_positions, axis=1, keepdims=True)), 80, axis=1
    )
    size = max(1.2 * float(np.median(spread)), 1e-9) if len(bone_indices) > 1 else 1.0
    y_up_rotation = get_y_up_rotation(up)
    return JointMotion(
        bone_names=tuple(skeleton.names[bone] for bone in bone_indices),
        roles=("",) * len(bone_indices),
        parents=tuple(nearest_joint_by_bone[skeleton.parents[bone]] for bone in bone_indices),
        rotations=rot.multiply_quats(y_up_rotation, world_rotations),
        positions=rot.rotate_vectors(y_up_rotation, world_positions) / to_float32(size),
        fps=clip.fps,
        body_size=size,
        canonical=None,
    )
