"""Reads the meshes that follow an armature: skinned ones, and rigid ones below its bones."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.errors import JudgeError
from motion_judge.formats.gltf.armatures import NodeTree
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.gltf.schema import Node, Primitive
from motion_judge.formats.skin_assembly import MeshError, MeshPart, attach_skin, create_rigid_part, to_homogeneous
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.skin_mesh import pose_to_matrices

_TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = 4, 5, 6
# By primitive mode: the triangles of a list of vertex indices. Points and lines have no surface.
_TRIANGULATORS: dict[int, Callable[[IntArray], IntArray]] = {
    _TRIANGLES: lambda indices: indices[: len(indices) // 3 * 3].reshape(-1, 3),
    _TRIANGLE_STRIP: lambda indices: np.column_stack([indices[:-2], indices[1:-1], indices[2:]]),
    _TRIANGLE_FAN: lambda indices: np.column_stack([np.full_like(indices[2:], indices[0]), indices[1:-1], indices[2:]]),
}


def attach_meshes(
    file: GltfFile, tree: NodeTree, nodes: Sequence[int], skeleton: Skeleton, node_matrices: FloatArray
) -> Skeleton:
    """Return `skeleton` with the meshes of the bones `nodes`, or with the reason that they cannot be used."""

    def read_parts() -> Iterator[MeshPart]:
        try:
            yield from _iter_parts(file, tree, {node: bone for bone, node in enumerate(nodes)})
        except JudgeError as error:
            raise MeshError(str(error).removeprefix(f"{file.path}: ")) from error

    return attach_skin(skeleton, node_matrices, read_parts())


def _iter_parts(file: GltfFile, tree: NodeTree, bone_by_node: dict[int, int]) -> Iterator[MeshPart]:
    document = file.document
    attachments: dict[int, tuple[int, FloatArray]] = {}  # by node: the bone that it follows, and its matrix there
    for index in tree.preorder_indices:
        node = document.nodes[index]
        if index in bone_by_node:
            attachments[index] = bone_by_node[index], np.eye(4)
        elif tree.parents[index] in attachments:
            bone, parent_matrix = attachments[tree.parents[index]]
            attachments[index] = bone, parent_matrix @ _get_local_matrix(node)
        primitives = () if node.mesh is None else document.meshes[node.mesh].primitives
        for primitive in (primitive for primitive in primitives if primitive.mode in _TRIANGULATORS):
            if node.skin is not None and "JOINTS_0" in primitive.attributes:
                if not bone_by_node.keys().isdisjoint(document.skins[node.skin].joints):
                    yield _read_skinned_part(file, primitive, node.skin, bone_by_node)
            elif index in attachments:
                yield create_rigid_part(*_read_geometry(file, primitive), *attachments[index])


def _get_local_matrix(node: Node) -> FloatArray:
    if node.matrix:
        return np.reshape(node.matrix, (4, 4)).T
    rotation = rot.normalize_vectors(np.roll(np.array(node.rotation, float), 1))
    return to_homogeneous(pose_to_matrices(rotation, np.array(node.translation, float)) * [*node.scale, 1])


def _read_geometry(file: GltfFile, primitive: Primitive) -> tuple[FloatArray, IntArray]:
    position_accessor = primitive.attributes["POSITION"]
    has_uncompressed_copy = file.document.accessors[position_accessor].buffer_view is not None
    if "KHR_draco_mesh_compression" in (primitive.extensions or ()) and not has_uncompressed_copy:
        raise MeshError("it is compressed with Draco. Export it without mesh compression")
    vertices = file.read_accessor(position_accessor, 3).astype(np.float32)
    indices = np.arange(len(vertices)) if primitive.indices is None else file.read_accessor(primitive.indices, 1)[:, 0]
    return vertices, _TRIANGULATORS[primitive.mode](indices)


def _read_skinned_part(file: GltfFile, primitive: Primitive, skin_index: int, bone_by_node: dict[int, int]) -> MeshPart:
    skin, attributes = file.document.skins[skin_index], primitive.attributes
    suffixes = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
    joint_indices, weights = (
        np.concatenate([file.read_accessor(attributes[prefix + suffix], 4) for suffix in suffixes], axis=1)
        for prefix in ("JOINTS_", "WEIGHTS_")
    )
    matrices = (
        np.tile(np.eye(4), (len(skin.joints), 1, 1))
        if skin.inverse_bind_matrices is None
        else file.read_matrices(skin.inverse_bind_matrices)[: len(skin.joints)]
    )
    joint_bones = np.array([bone_by_node.get(node, -1) for node in skin.joints])
    return MeshPart(*_read_geometry(file, primitive), joint_indices, weights, joint_bones, matrices)
