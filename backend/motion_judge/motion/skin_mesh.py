"""The format-independent mesh that a skeleton deforms."""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.motion import rotations as rot

MAX_INFLUENCES = 4  # bones per vertex, as in game engines


@dataclass(frozen=True, eq=False)
class SkinMesh:
    """All meshes of one skeleton in their bind pose, in the source's units. Its position and axes are arbitrary."""

    vertices: FloatArray  # (vertices, 3)
    triangles: IntArray  # (triangles, 3) vertex indices, in either winding order
    bone_indices: IntArray  # (vertices, MAX_INFLUENCES) by descending weight
    weights: FloatArray  # (vertices, MAX_INFLUENCES) with a sum of 1
    is_rigid: BoolArray  # (vertices,) True for a mesh that is parented to a bone instead of skinned
    bind_rotations: FloatArray  # (bones, 4) of each bone, in the space of `vertices`
    bind_positions: FloatArray  # (bones, 3)


def select_largest_weights(bone_indices: IntArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Reduce (points, any) influences to the `MAX_INFLUENCES` largest, normalised. Rows without weight stay zero."""
    padding = (0, 0), (0, max(MAX_INFLUENCES - weights.shape[1], 0))
    bone_indices, weights = np.pad(bone_indices, padding), np.pad(weights.astype(np.float32), padding)
    order = np.argsort(-weights, axis=1, kind="stable")[:, :MAX_INFLUENCES]
    weights = np.take_along_axis(weights, order, axis=1)
    totals = np.maximum(weights.sum(axis=1, keepdims=True), np.float32(1e-12))
    return np.take_along_axis(bone_indices, order, axis=1), weights / totals


def pose_to_matrices(rotations: FloatArray, positions: FloatArray) -> FloatArray:
    """Convert (..., 4) `rotations` and (..., 3) `positions` to (..., 3, 4) matrices for column vectors."""
    return np.concatenate([rot.quat_to_matrix(rotations), positions[..., None]], axis=-1)


def transform_points(matrices: FloatArray, points: FloatArray) -> FloatArray:
    """Apply (..., 3, 4) `matrices` to (..., 3) `points`."""
    return np.einsum("...ij,...j->...i", matrices[..., :3], points) + matrices[..., 3]
