"""Loads skinned characters that have no animation, and plays clips of other rigs on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.formats.fbx import armatures as fbx_armatures
from motion_judge.formats.fbx.reader import read_document
from motion_judge.formats.fbx.rig import FbxRig
from motion_judge.formats.fbx.skins import Skins
from motion_judge.formats.gltf import armatures as gltf_armatures
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.gltf.reader import GltfRig
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import local_to_world, matrices_to_local, world_to_local
from motion_judge.rig.bind_frames import find_bind_pose
from motion_judge.rig.mapping.mapper import map_rig
from motion_judge.rig.up_axis import get_y_up_rotation


@dataclass(frozen=True, eq=False)
class Character:
    path: Path
    rest_clip: Clip  # one sample, in the pose of the file's nodes
    bones: dict[str, int]


def read_character(path: Path) -> Character:
    if path.suffix == ".fbx":
        document = read_document(path)
        tree = fbx_armatures.ModelTree(document)
        skins = Skins(document, tree)
        rig = FbxRig(document, tree, skins, fbx_armatures.find_armatures(document, tree, skins.weighted_models)[0])
        return _create_character(path, rig.skeleton, rig.default_matrices)
    file = GltfFile(path)
    nodes = gltf_armatures.NodeTree(file)
    armature = gltf_armatures.find_armatures(file, nodes, set())[0]
    gltf_rig = GltfRig(file, nodes, armature, path.stem, gltf_armatures.find_deforming_nodes(file, nodes))
    return _create_character(path, gltf_rig.skeleton, gltf_rig.rest_matrices)


def _create_character(path: Path, skeleton: Skeleton, matrices: FloatArray) -> Character:
    pose = matrices_to_local(skeleton.parents, matrices[None])
    clip = Clip(skeleton, *pose, 30.0, source=path.name, up_axis="z" if path.suffix == ".fbx" else "y")
    return Character(path, clip, dict(map_rig(clip).bones))


def retarget_clip(source: Clip, character: Character) -> Clip:
    """Copy the rotations of the Y-up clip `source` to `character` by role, as a retargeter without IK does."""
    rest, bones, source_bones = character.rest_clip, character.bones, map_rig(source).bones
    skeleton, to_world = rest.skeleton, rot.invert_quats(get_y_up_rotation(rest.up_axis or "y"))
    # A hunched character's head would make its bind pose unusable.
    bind = find_bind_pose(skeleton, {role: bone for role, bone in bones.items() if role != "head"})
    source_bind = find_bind_pose(source.skeleton, source_bones)
    assert bind and source_bind
    source_rotations, source_positions = source.get_world_transforms()
    rotations, positions = (
        np.repeat(values[None], len(source), axis=0)
        for values in world_to_local(skeleton.parents, bind.rotations, bind.positions)
    )
    for role, bone in sorted(bones.items(), key=lambda item: item[1]):
        if role in source_bones:
            source_bone = source_bones[role]
            to_frame = rot.get_relative_quats(source_bind.rotations[source_bone], source_bind.frames[role])
            frame = rot.multiply_quats(to_world, rot.multiply_quats(source_rotations[:, source_bone], to_frame))
            target = rot.multiply_quats(
                frame, rot.get_relative_quats(bind.frames.get(role, rot.IDENTITY), bind.rotations[bone])
            )
            current = local_to_world(skeleton.parents, rotations, positions, [bone])[0][:, 0]
            rotations[:, bone] = rot.multiply_quats(rotations[:, bone], rot.get_relative_quats(current, target))
    hips, source_hips = bones["left_upper_leg"], source_bones["left_upper_leg"]
    scale = np.divide(
        *(
            pose.positions[roles["left_upper_leg"], 1] - pose.positions[roles["left_toes"], 1]
            for pose, roles in ((bind, bones), (source_bind, source_bones))
        )
    )
    shifts = rot.rotate_vectors(to_world, source_positions[:, source_hips] * scale)
    shifts -= local_to_world(skeleton.parents, rotations, positions, [hips])[1][:, 0]
    positions[:, np.array(skeleton.parents) < 0] += shifts[:, None]
    return Clip(
        skeleton,
        to_float32(rot.normalize_vectors(rotations)),
        to_float32(positions),
        source.fps,
        source=rest.source,
        action=source.action,
        up_axis=rest.up_axis,
    )
