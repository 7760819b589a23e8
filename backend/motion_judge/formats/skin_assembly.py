"""Merges the skinned and the bone-parented meshes of a file into one `SkinMesh`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray, to_float32
from motion_judge.formats.validation import find_invalid_index
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.kinematics import local_to_world, matrices_to_local
from motion_judge.motion.skin_mesh import SkinMesh, pose_to_matrices, select_largest_weights, transform_points

MAX_VERTICES, MAX_TRIANGLES = 4_000_000, 8_000_000  # of all meshes of one skeleton


class MeshError(Exception):
    """A mesh that cannot be used. The message is the cause. The motion of the file is still read."""


@dataclass(frozen=True, eq=False)
class MeshPart:
    """One mesh as its file stores it."""

    vertices: FloatArray  # (vertices, 3)
    triangles: IntArray  # (triangles, 3)
    joint_indices: IntArray  # (vertices, any) indices into `joint_bones`
    weights: FloatArray  # (vertices, any)
    joint_bones: IntArray  # (joints,) bone indices; -1 for a joint of another skeleton
    inverse_bind_matrices: FloatArray  # (joints, 4, 4) from `vertices` to the space of each joint's node
    is_rigid: bool = False


def create_rigid_part(vertices: FloatArray, triangles: IntArray, bone: int, to_bone: FloatArray) -> MeshPart:
    """Return a mesh that follows `bone`, into whose space the (4, 4) matrix `to_bone` transforms it."""
    weights = np.ones((len(vertices), 1), np.float32)
    return MeshPart(vertices, triangles, np.zeros(weights.shape, int), weights, np.array([bone]), to_bone[None], True)


def to_homogeneous(matrices: FloatArray) -> FloatArray:
    """Extend (..., 3 or 4, 4) affine `matrices` to (..., 4, 4)."""
    last_rows = np.broadcast_to([0.0, 0, 0, 1], (*matrices.shape[:-2], 1, 4))
    return np.concatenate([matrices[..., :3, :], last_rows], axis=-2)


def attach_skin(skeleton: Skeleton, node_matrices: FloatArray, parts: Iterable[MeshPart]) -> Skeleton:
    """Return `skeleton` with `parts` as its `skin`, or with a `skin_error` if they are invalid or over the limits.

    `node_matrices`, (bones, 3 or 4, 4), are the world matrices of the bones' nodes without animation. `parts` may be
    read lazily, and may raise MeshError.
    """
    try:
        return replace(skeleton, skin=_assemble_skin(skeleton, node_matrices, parts))
    except MeshError as error:
        return replace(skeleton, skin_error=str(error).removesuffix("."))
    except (LookupError, ValueError):
        return replace(skeleton, skin_error="its data is incomplete or inconsistent")


def _assemble_skin(skeleton: Skeleton, node_matrices: FloatArray, parts: Iterable[MeshPart]) -> SkinMesh | None:
    """Return `parts` in one bind pose, or None if they have no triangle that follows a bone."""
    node_pose = local_to_world(skeleton.parents, *matrices_to_local(skeleton.parents, node_matrices))
    bind_rotations, bind_positions = _compute_bind_pose(skeleton)
    # A clip's rotations exclude the scale and mirroring of the nodes, so the vertices must include them.
    bind_matrices = (
        pose_to_matrices(bind_rotations, bind_positions)
        @ np.linalg.inv(to_homogeneous(pose_to_matrices(*node_pose)))
        @ to_homogeneous(node_matrices)
    )
    columns, vertex_count, triangle_count = [], 0, 0
    for part in parts:
        first_vertex = vertex_count
        vertex_count, triangle_count = vertex_count + len(part.vertices), triangle_count + len(part.triangles)
        if vertex_count > MAX_VERTICES or triangle_count > MAX_TRIANGLES:
            raise MeshError(f"it has more than the limit of {MAX_VERTICES:,} vertices or {MAX_TRIANGLES:,} triangles")
        if not _is_consistent(part):
            raise MeshError("a vertex or joint index is out of range, or its arrays differ in length")
        joints, weights = select_largest_weights(
            part.joint_indices, np.maximum(part.weights, 0) * (part.joint_bones[part.joint_indices] >= 0)
        )
        matrices = to_float32(bind_matrices[part.joint_bones] @ part.inverse_bind_matrices)
        vertices = np.zeros((len(joints), 3), np.float32)
        for joint_column, weight_column in zip(joints.T, weights.T, strict=True):
            if weight_column.any():
                vertices += weight_column[:, None] * transform_points(matrices[joint_column], part.vertices)
        triangles = part.triangles[(weights[part.triangles, 0] > 0).all(axis=1)].astype(np.int32) + first_vertex
        bone_indices = np.maximum(part.joint_bones, 0).astype(np.int16)[joints]
        columns.append((vertices, triangles, bone_indices, weights, np.full(len(joints), part.is_rigid)))
    if not any(len(triangles) for _, triangles, *_ in columns):
        return None
    vertices, triangles, bone_indices, weights, is_rigid = map(np.concatenate, zip(*columns, strict=True))
    if find_invalid_index(vertices) or find_invalid_index(weights):
        raise MeshError("a vertex position or weight is NaN or out of range")
    if not np.ptp(vertices, axis=0).all():
        raise MeshError("it has no volume")
    return SkinMesh(vertices, triangles, bone_indices, weights, is_rigid, bind_rotations, bind_positions)


def _is_consistent(part: MeshPart) -> bool:
    """Return whether the arrays of `part` have matching lengths, and its indices are in range."""
    return (
        len(part.vertices) == len(part.weights)
        and part.joint_indices.shape == part.weights.shape
        and len(part.joint_bones) == len(part.inverse_bind_matrices)
        and all(
            indices.dtype.kind in "iu" and (indices.size == 0 or 0 <= indices.min() <= indices.max() < count)
            for indices, count in ((part.triangles, len(part.vertices)), (part.joint_indices, len(part.joint_bones)))
        )
    )


def _compute_bind_pose(skeleton: Skeleton) -> tuple[FloatArray, FloatArray]:
    """Return the world bind pose at the size of the rest pose. Bind matrices may be in the units of their mesh."""
    if skeleton.bind_pose is None:
        return skeleton.get_rest_transforms()
    rotations, positions = skeleton.bind_pose
    bind_lengths, rest_lengths = rot.compute_norm(positions), rot.compute_norm(skeleton.rest_positions)
    has_length = (np.array(skeleton.parents) >= 0) & (bind_lengths > 0)
    scale = np.median(rest_lengths[has_length] / bind_lengths[has_length]) if has_length.any() else 1
    return local_to_world(skeleton.parents, rotations, to_float32(positions * scale))
