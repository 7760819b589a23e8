"""The format-independent result of a fix: world-space changes per sample and bone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray, to_float32
from motion_judge.editing.editable_rig import EditableRig, get_source_to_rig_rotation
from motion_judge.editing.paging import copy_array, iterate_paged_chunks, map_paged_chunks
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world

CHANGE_TOLERANCE = 2e-5  # radians or body sizes; smaller changes are not written


@dataclass(frozen=True, eq=False)
class Correction:
    """Bone transforms in the source's world space and units. A bone that is not in `names` follows its parent.

    The field names are the keys of `correction.npz`.
    """

    rows: IntArray  # (rows,) ascending indices of the samples that change
    names: tuple[str, ...]
    roles: tuple[str, ...]  # '' for a bone without a role
    origins: FloatArray  # (rows, bones, 3) joint positions before the correction
    turns: FloatArray  # (rows, bones, 4) WXYZ delta rotations about each joint
    shifts: FloatArray  # (rows, bones, 3) translations of each joint
    size: float  # source units per body size

    def save_npz(self, path: Path) -> None:
        """Save one array per field to `path`, for the keyframe writer in Blender."""
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    def apply_to_clip(self, clip: Clip) -> Clip:
        """Return a corrected copy of `clip`. Unchanged channels keep their exact values."""
        corrected = replace(clip, rotations=copy_array(clip.rotations), positions=copy_array(clip.positions))
        for chunk in iterate_paged_chunks(len(self.rows)):
            self._apply_chunk(corrected, chunk)
        return corrected

    def _apply_chunk(self, clip: Clip, chunk: slice) -> None:
        parents, sample_indices = clip.skeleton.parents, self.rows[chunk]
        local_rotations, local_positions = clip.rotations[sample_indices], clip.positions[sample_indices]
        world_rotations, world_positions = local_to_world(
            parents, rot.normalize_vectors(local_rotations.astype(float)), local_positions.astype(float)
        )
        index_by_name = {name: index for index, name in enumerate(self.names)}
        for bone, parent in enumerate(parents):
            parent_rotation = world_rotations[:, parent] if parent >= 0 else rot.IDENTITY.astype(float)
            parent_position = world_positions[:, parent] if parent >= 0 else 0.0
            if (index := index_by_name.get(clip.skeleton.names[bone])) is None:
                world_rotations[:, bone] = rot.multiply_quats(
                    parent_rotation, rot.normalize_vectors(local_rotations[:, bone].astype(float))
                )
                world_positions[:, bone] = parent_position + rot.rotate_vectors(
                    parent_rotation, local_positions[:, bone]
                )
                continue
            world_rotations[:, bone] = rot.multiply_quats(self.turns[chunk, index], world_rotations[:, bone])
            world_positions[:, bone] += self.shifts[chunk, index]
            rotation = rot.get_relative_quats(parent_rotation, world_rotations[:, bone])
            position = rot.rotate_vectors(rot.invert_quats(parent_rotation), world_positions[:, bone] - parent_position)
            is_rotated = rot.compute_angle(local_rotations[:, bone], rotation) > CHANGE_TOLERANCE
            is_translated = rot.compute_norm(position - local_positions[:, bone]) > CHANGE_TOLERANCE * self.size
            clip.rotations[sample_indices[is_rotated], bone], clip.positions[sample_indices[is_translated], bone] = (
                rotation[is_rotated],
                position[is_translated],
            )


def detect_changed_samples(before: EditableRig, after: EditableRig) -> BoolArray:
    """Return a (samples,) mask that is true where `before` and `after` differ by more than `CHANGE_TOLERANCE`."""
    is_changed = np.zeros(len(before), bool)
    for chunk in iterate_paged_chunks(len(before)):
        indices = chunk.start + np.flatnonzero(
            before.slice_samples(chunk).detect_unequal_samples(after.slice_samples(chunk))
        )
        old_rig, new_rig = before.slice_samples(indices), after.slice_samples(indices)
        angles = rot.compute_angle(old_rig.rotations, new_rig.rotations)
        distances = rot.compute_norm(new_rig.positions - old_rig.positions)
        is_changed[indices] = np.maximum(angles, distances).max(axis=1) > CHANGE_TOLERANCE
    return is_changed


def compute_correction(analysis: ClipAnalysis, before: EditableRig, after: EditableRig) -> Correction | None:
    """Return the correction that transforms `before` into `after`, or None if they are equal."""
    sample_indices = np.flatnonzero(detect_changed_samples(before, after))
    if not len(sample_indices):
        return None
    source_to_rig, body_size = get_source_to_rig_rotation(analysis), analysis.joint_motion.body_size
    rig_to_source = rot.invert_quats(source_to_rig)

    def compute_chunk(chunk: slice) -> tuple[FloatArray, ...]:
        old_rotations, old_positions = before.slice_samples(sample_indices[chunk]).get_world_transforms()
        new_rotations, new_positions = after.slice_samples(sample_indices[chunk]).get_world_transforms()
        delta_rotations = rot.multiply_quats(
            rot.multiply_quats(rig_to_source, new_rotations),
            rot.multiply_quats(rot.invert_quats(old_rotations), source_to_rig),
        )
        return (
            to_float32(rot.rotate_vectors(rig_to_source, old_positions) * body_size),
            to_float32(delta_rotations),
            to_float32(rot.rotate_vectors(rig_to_source, new_positions - old_positions) * body_size),
        )

    origins, delta_rotations, translations = map_paged_chunks(compute_chunk, len(sample_indices))
    role_by_bone = dict(zip(before.joint_bones, analysis.joint_motion.roles, strict=True))
    names = tuple(analysis.clip.skeleton.names[bone] for bone in before.bones)
    roles = tuple(role_by_bone.get(bone, "") for bone in range(len(before.bones)))
    return Correction(
        sample_indices + analysis.reference_pose_sample_count,
        names,
        roles,
        origins,
        delta_rotations,
        translations,
        body_size,
    )
