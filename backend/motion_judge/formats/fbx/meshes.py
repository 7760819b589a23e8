"""Reads the meshes that follow an armature: skinned ones, and rigid ones below its bones."""

from collections.abc import Iterator, Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.formats.fbx.armatures import SCENE_ROOT, ModelTree
from motion_judge.formats.fbx.document import FbxDocument, Properties
from motion_judge.formats.fbx.elements import FbxElement, FbxError, check_limit
from motion_judge.formats.fbx.transforms import NodeHierarchy, angles_to_quat
from motion_judge.formats.skin_assembly import (
    MAX_VERTICES,
    MeshError,
    MeshPart,
    attach_skin,
    create_rigid_part,
    to_homogeneous,
)
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.skin_mesh import MAX_INFLUENCES, pose_to_matrices

_MAX_WEIGHT_COUNT = 8 * MAX_VERTICES  # in the clusters of one mesh


def attach_meshes(
    document: FbxDocument, tree: ModelTree, bones: Sequence[int], skeleton: Skeleton, node_matrices: FloatArray
) -> Skeleton:
    """Return `skeleton` with the visible meshes of the models `bones`, or with the reason that they cannot be used."""

    def read_parts() -> Iterator[MeshPart]:
        try:
            yield from _iter_parts(document, tree, {model: bone for bone, model in enumerate(bones)})
        except FbxError as error:
            raise MeshError(error) from error

    return attach_skin(skeleton, node_matrices, read_parts())


def _iter_parts(document: FbxDocument, tree: ModelTree, bone_by_model: dict[int, int]) -> Iterator[MeshPart]:
    for geometry in document.find_objects(b"Geometry"):
        models = document.list_targets(geometry, b"Model") if document.get_subtype(geometry) == b"Mesh" else []
        clusters = [
            (document.objects[cluster], bone_by_model.get(model, -1))
            for skin, _ in document.list_sources(geometry, b"Deformer")
            for cluster, _ in document.list_sources(skin, b"Deformer")
            for model, _ in document.list_sources(cluster, b"Model")
        ]
        for model, _ in models:
            properties, parent = document.read_properties(model), model
            while parent != SCENE_ROOT and parent not in bone_by_model:
                parent = tree.parents[parent]
            is_attached = any(bone >= 0 for _, bone in clusters) if clusters else parent != SCENE_ROOT
            if not is_attached or not properties.get_number(b"Visibility", 1):
                continue
            (vertices, triangles), matrix = _read_geometry(document.objects[geometry]), _read_offset_matrix(properties)
            if clusters:
                yield _read_skinned_part(vertices, triangles, clusters, matrix)
            else:
                to_bone = _compute_relative_matrix(document, tree, model, parent) @ matrix
                yield create_rigid_part(vertices, triangles, bone_by_model[parent], to_bone)


def _read_geometry(geometry: FbxElement) -> tuple[FloatArray, IntArray]:
    """Return the vertices, and the polygons as triangle fans. A polygon's last index is stored as its complement."""
    indices = geometry.read_array(b"PolygonVertexIndex").astype(np.int64)
    is_last = indices < 0
    is_first = np.roll(is_last, 1)
    indices = np.where(is_last, ~indices, indices)
    first_corners = np.maximum.accumulate(np.where(is_first, np.arange(len(indices)), 0))
    corners = np.flatnonzero(~is_first & ~is_last)
    triangles = np.column_stack([indices[first_corners[corners]], indices[corners], indices[corners + 1]])
    return geometry.read_array(b"Vertices").reshape(-1, 3).astype(np.float32), triangles


def _read_offset_matrix(properties: Properties) -> FloatArray:
    """Return the (4, 4) geometric transform, which applies to a model's mesh but not to its children."""
    translation, angles = (
        np.array(properties.get_vector(name), float) for name in (b"GeometricTranslation", b"GeometricRotation")
    )
    scale = properties.get_vector(b"GeometricScaling", (1, 1, 1))
    return to_homogeneous(pose_to_matrices(angles_to_quat(angles), translation) * [*scale, 1])


def _compute_relative_matrix(document: FbxDocument, tree: ModelTree, model: int, ancestor: int) -> FloatArray:
    chain = tree.include_ancestors([model])
    matrices = to_homogeneous(NodeHierarchy(document, chain, range(-1, len(chain) - 1)).default_poses.matrices[:, 0])
    return np.linalg.inv(matrices[chain.index(ancestor)]) @ matrices[-1]


def _read_skinned_part(
    vertices: FloatArray, triangles: IntArray, clusters: list[tuple[FbxElement, int]], offset_matrix: FloatArray
) -> MeshPart:
    """Return the mesh with the largest weights of `clusters`, each of which is an element and its bone."""
    check_limit(sum(cluster.read_array_length(b"Weights") for cluster, _ in clusters), _MAX_WEIGHT_COUNT, "weights")
    joint_indices = np.zeros((len(vertices), MAX_INFLUENCES), np.int32)
    weights = np.zeros(joint_indices.shape, np.float32)
    matrices = np.tile(np.eye(4), (len(clusters), 1, 1))
    for joint, (cluster, _) in enumerate(clusters):
        indices, values = cluster.read_array(b"Indexes").astype(np.int64), cluster.read_array(b"Weights")
        if len(indices):
            # In a file, Transform leads from the mesh's model to the joint, unlike in the SDK's interface.
            matrices[joint] = cluster.read_array(b"Transform").reshape(4, 4).T @ offset_matrix
            columns = weights[indices].argmin(axis=1)
            is_larger = values > weights[indices, columns]
            slots = indices[is_larger], columns[is_larger]
            joint_indices[slots], weights[slots] = joint, values[is_larger]
    return MeshPart(vertices, triangles, joint_indices, weights, np.array([bone for _, bone in clusters]), matrices)
