"""The bones that fixes edit, reparented into an anatomical hierarchy."""

from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.editing.paging import copy_array, iterate_paged_chunks, map_paged_chunks
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world, world_to_local
from motion_judge.rig.up_axis import get_y_up_rotation

FIXED_OFFSET_TOLERANCE = 1e-4  # body sizes: a local position that varies less is constant


@dataclass(frozen=True, eq=False)
class EditableRig:
    """The joints of a `JointMotion` with their intermediate and descendant bones, parents first.

    It has the same samples as the `JointMotion`, but keeps the source's bone axes and has no implied root motion.
    """

    bones: tuple[int, ...]  # index of each bone in the clip's skeleton
    parents: tuple[int, ...]
    joint_bones: tuple[int, ...]  # bone index of each joint of the JointMotion
    rotations: FloatArray  # (samples, bones, 4) relative to the parent; for a root, in Y-up world space
    positions: FloatArray  # (samples, bones, 3) in the same spaces, in body sizes

    def __len__(self) -> int:
        return len(self.rotations)

    def copy(self) -> "EditableRig":
        return replace(self, rotations=copy_array(self.rotations), positions=copy_array(self.positions))

    def slice_samples(self, sample_indices: slice | IntArray) -> "EditableRig":
        return replace(self, rotations=self.rotations[sample_indices], positions=self.positions[sample_indices])

    def detect_unequal_samples(self, other: "EditableRig") -> BoolArray:
        """Return a (samples,) mask that is true where any value differs from that of `other`."""
        is_rotated = (self.rotations != other.rotations).any(axis=(1, 2))
        is_unequal: BoolArray = is_rotated | (self.positions != other.positions).any(axis=(1, 2))
        return is_unequal

    def get_world_transforms(
        self, sample_slice: slice = slice(None), bones: list[int] | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (samples, bones, 4) world rotations and the (samples, bones, 3) world positions."""
        rotations, positions = self.rotations[sample_slice], self.positions[sample_slice]
        world_rotations, world_positions = map_paged_chunks(
            lambda chunk: local_to_world(self.parents, rotations[chunk], positions[chunk], bones), len(rotations)
        )
        return world_rotations, world_positions

    def get_bone_chain(self, joint: int) -> list[int]:
        """Return the bone of `joint` and its ancestors below the next joint, any of which may rotate it."""
        bones = [self.joint_bones[joint]]
        while (parent := self.parents[bones[-1]]) >= 0 and parent not in self.joint_bones:
            bones.append(parent)
        return bones

    def rotate_bone(self, sample_slice: slice, bone: int, delta_rotations: FloatArray) -> None:
        """Rotate `bone` and its descendants about its joint by (samples, 4) world-space `delta_rotations`, in place."""
        rotations = self.rotations[sample_slice]
        for chunk in iterate_paged_chunks(len(rotations)):
            world_rotations, ancestor = rotations[chunk, bone], bone
            while (ancestor := self.parents[ancestor]) >= 0:
                world_rotations = rot.multiply_quats(rotations[chunk, ancestor], world_rotations)
            rotated = rot.multiply_quats(delta_rotations[chunk], world_rotations)
            rotations[chunk, bone] = rot.normalize_vectors(
                rot.multiply_quats(rotations[chunk, bone], rot.get_relative_quats(world_rotations, rotated))
            )


def create_editable_rig(analysis: ClipAnalysis, modified_clip: Clip | None = None) -> EditableRig:
    """Return the rig posed as `analysis.clip`, or as `modified_clip`, which must have the same skeleton."""
    clip, joint_motion = modified_clip or analysis.clip, analysis.joint_motion
    index_by_name = {name: bone for bone, name in enumerate(clip.skeleton.names)}
    joint_bones = [index_by_name[name] for name in joint_motion.bone_names]
    anatomical_parents = list(clip.skeleton.parents)
    anchor_bones = [_find_root_bone(analysis, joint_bones), *joint_bones[1:]]
    for bone, parent in zip(anchor_bones, joint_motion.parents, strict=True):
        target_parent = anchor_bones[parent] if parent >= 0 else -1
        # for example a Rigify thigh or an exported IK foot
        if target_parent < 0 or not _is_descendant(anatomical_parents, bone, target_parent):
            anatomical_parents[bone] = target_parent
    children: dict[int, list[int]] = {}
    for bone, parent in enumerate(anatomical_parents):
        children.setdefault(parent, []).append(bone)
    bones = [bone for bone in anchor_bones if anatomical_parents[bone] < 0]
    for bone in bones:  # breadth-first traversal: the list grows during iteration
        bones.extend(children.get(bone, []))
    index_by_bone = {bone: index for index, bone in enumerate(bones)}
    parents = tuple(index_by_bone.get(anatomical_parents[bone], -1) for bone in bones)
    rotations, positions = _compute_local_transforms(analysis, clip, bones, parents)
    return EditableRig(tuple(bones), parents, tuple(index_by_bone[bone] for bone in joint_bones), rotations, positions)


def _compute_local_transforms(
    analysis: ClipAnalysis, clip: Clip, bones: list[int], parents: tuple[int, ...]
) -> tuple[FloatArray, FloatArray]:
    """Return the rotations, with continuous signs, and the positions of an `EditableRig` that is posed as `clip`."""
    source_to_rig, first = get_source_to_rig_rotation(analysis), analysis.reference_pose_sample_count
    # Only a root and a bone with a new parent need forward kinematics.
    reparented = [
        index
        for index, (bone, parent) in enumerate(zip(bones, parents, strict=True))
        if parent < 0 or bones[parent] != clip.skeleton.parents[bone]
    ]
    new_parents = [parents[index] for index in reparented if parents[index] >= 0]
    world_indices = reparented + new_parents
    world_parents = [world_indices.index(parents[index]) if parents[index] >= 0 else -1 for index in reparented]

    def convert_chunk(chunk: slice) -> tuple[FloatArray, FloatArray]:
        rotations = rot.normalize_vectors(clip.rotations[first:][chunk].astype(float))
        positions = clip.positions[first:][chunk].astype(float) / analysis.joint_motion.body_size
        world_rotations, world_positions = local_to_world(
            clip.skeleton.parents, rotations, positions, [bones[index] for index in world_indices]
        )
        new_transforms = world_to_local(
            world_parents + [-1] * len(new_parents),
            rot.multiply_quats(source_to_rig, world_rotations),
            rot.rotate_vectors(source_to_rig, world_positions),
        )
        rotations, positions = rotations.take(bones, axis=1), positions.take(bones, axis=1)
        rotations[:, reparented], positions[:, reparented] = (values[:, : len(reparented)] for values in new_transforms)
        return rotations, positions

    rotations, positions = map_paged_chunks(convert_chunk, len(clip) - first)
    for chunk in iterate_paged_chunks(len(rotations)):
        window = slice(max(chunk.start - 1, 0), chunk.stop)  # its first sample is already aligned
        rotations[window] = rot.align_quat_signs(rotations[window])
    return rotations, positions


def get_source_to_rig_rotation(analysis: ClipAnalysis) -> FloatArray:
    """Return the (4,) rotation from the source's world space to the Y-up space of `EditableRig`."""
    return rot.normalize_vectors(get_y_up_rotation(analysis.up_axis).astype(float))


def _find_root_bone(analysis: ClipAnalysis, joint_bones: list[int]) -> int:
    """Return the hips, or their parent if the spine or a leg is a fixed sibling of the hips, as in MakeHuman."""
    clip, hips = analysis.clip, joint_bones[0]
    parents = clip.skeleton.parents
    siblings = [
        candidate
        for bone, parent in zip(joint_bones, analysis.joint_motion.parents, strict=True)
        for candidate in (bone, parents[bone])
        if parent == 0 and candidate not in (hips, -1) and parents[candidate] == parents[hips] >= 0
    ]
    if not (siblings and analysis.joint_motion.canonical):
        return hips
    offset_range = np.ptp(clip.positions[:, [hips, *siblings]], axis=0).max()
    return parents[hips] if offset_range < FIXED_OFFSET_TOLERANCE * analysis.joint_motion.body_size else hips


def _is_descendant(parents: list[int], bone: int, ancestor: int) -> bool:
    while bone >= 0 and bone != ancestor:
        bone = parents[bone]
    return bone == ancestor
