"""Assigns the bones and triangles of a skin to humanoid roles."""

from collections.abc import Mapping

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.skin_mesh import SkinMesh
from motion_judge.rig.roles import LIMB_BY_ROLE, PARENT_BY_ROLE, ROLE_INDEX, ROLES, SIDES

MOVING_LIMBS = tuple(f"{side}_{kind}" for kind in ("arm", "leg") for side in SIDES)
REGIONS = (*MOVING_LIMBS, "torso", "head")  # skin is tested against the regions other than its own
# The (roles,) index of each role's region. The hips and the clavicles are part of the torso.
ROLE_REGIONS = np.array(
    [REGIONS.index("torso" if role.endswith(("hips", "shoulder")) else LIMB_BY_ROLE[role]) for role in ROLES]
)
MAX_TWIST_BONE_DISTANCE = 0.06  # lengths of a limb segment from its axis, within which an unmapped bone is part of it
MAX_TWIST_BONE_POSITION = 0.9  # along the segment; a bone at its far end belongs to the next segment
MAX_SKIN_DISTANCE = 1.0  # skeleton sizes outside the joints' bounding box; further triangles are scenery or strays


def measure_skeleton_size(mesh: SkinMesh, bones: Mapping[str, int]) -> float:
    """Return the largest distance between two mapped joints in the bind pose, which is about the body's height."""
    joints = mesh.bind_positions[list(bones.values())]
    return float(rot.compute_norm(joints[:, None] - joints).max())


def assign_bone_roles(mesh: SkinMesh, parents: tuple[int, ...], bones: Mapping[str, int]) -> IntArray:
    """Return the (bones,) index of the role whose body part each bone moves, or -1 for a bone that moves none.

    An unmapped bone belongs to the limb segment on which it lies, as a twist bone does, or else to its parent's role.
    A skinned bone outside the mapped hierarchy, as in Rigify, belongs to the nearest segment.
    """
    role_by_bone = {bone: role for role, bone in bones.items()}
    end_bones = {PARENT_BY_ROLE[role]: bone for role, bone in bones.items() if role in PARENT_BY_ROLE}
    end_bones |= {role: bones[end] for role, end in (("hips", "spine"), ("chest", "neck")) if end in bones}
    starts = mesh.bind_positions[list(bones.values())]
    axes = mesh.bind_positions[[end_bones.get(role, bone) for role, bone in bones.items()]] - starts
    role_indices = np.array([ROLE_INDEX[role] for role in bones])
    is_limb_segment = np.array([role.endswith(("_arm", "_leg")) for role in bones])
    fractions, distances = _project_onto_segments(mesh.bind_positions, starts, axes)
    is_on_limb = is_limb_segment & (fractions < MAX_TWIST_BONE_POSITION)
    is_on_limb &= distances < MAX_TWIST_BONE_DISTANCE * rot.compute_norm(axes)
    bone_roles = np.full(len(parents), -1)
    for bone, parent in enumerate(parents):
        if bone in role_by_bone:
            bone_roles[bone] = ROLE_INDEX[role_by_bone[bone]]
        elif is_on_limb[bone].any():
            bone_roles[bone] = role_indices[is_on_limb[bone].argmax()]
        elif parent >= 0:
            bone_roles[bone] = bone_roles[parent]
    skinned_bones = np.where(mesh.is_rigid, -1, mesh.bone_indices[:, 0])
    for bone in np.intersect1d(skinned_bones, np.flatnonzero(bone_roles < 0)):
        center = mesh.vertices[skinned_bones == bone].mean(axis=0, keepdims=True)
        bone_roles[bone] = role_indices[_project_onto_segments(center, starts, axes)[1].argmin()]
    return bone_roles


def select_body_triangles(mesh: SkinMesh, bone_roles: IntArray, bones: Mapping[str, int]) -> IntArray:
    """Return the (triangles, 3) vertex indices of the body, without scenery and without props held in a hand.

    A prop is a rigid mesh on a hand that also has skinned vertices.
    """
    vertex_roles = bone_roles[mesh.bone_indices[:, 0]]
    joints, margin = mesh.bind_positions[list(bones.values())], MAX_SKIN_DISTANCE * measure_skeleton_size(mesh, bones)
    is_near = (mesh.vertices > joints.min(axis=0) - margin) & (mesh.vertices < joints.max(axis=0) + margin)
    is_body = (vertex_roles >= 0) & is_near.all(axis=1)
    for side in SIDES:
        is_hand = vertex_roles == ROLE_INDEX[f"{side}_hand"]
        if (is_hand & ~mesh.is_rigid).any():
            is_body &= ~(is_hand & mesh.is_rigid)
    return mesh.triangles[is_body[mesh.triangles].all(axis=1)]


def _project_onto_segments(points: FloatArray, starts: FloatArray, axes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the (points, segments) fractions along the segments of the nearest positions, and their distances."""
    offsets = points[:, None] - starts
    fractions = np.clip(rot.dot(offsets, axes) / np.maximum(rot.dot(axes, axes), 1e-30), 0, 1)
    return fractions, rot.compute_norm(offsets - fractions[..., None] * axes)
