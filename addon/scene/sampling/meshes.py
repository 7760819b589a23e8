"""Exports the rest shape of the meshes that an armature moves, which `motion_judge.formats.blender.meshes` reads.

The export is cached per armature, and no mesh is evaluated on any frame of a take.
"""

import hashlib
import io
import math
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Mesh, Object, Scene
from mathutils import Matrix
from numpy.typing import NDArray

from .. import actions, temporary_data
from .evaluation_scene import TemporaryScene

INFLUENCE_COUNT = 4  # bones per vertex
MAX_EXACT_VERTEX_COUNT = 20_000  # Python reads weights one vertex at a time, so a denser mesh is decimated
DECIMATION_CELL_COUNT = 200  # along the armature's longest side; 0.9 cm on an adult
VERTICES_PER_STEP = 1000  # whose weights are read before Blender may handle input
MAX_SUBDIVISION_LEVEL = 1  # further levels hardly move the surface
MAX_CACHED_ARMATURE_COUNT = 8
_SHAPE_MODIFIERS = {"MIRROR", "ARRAY", "SOLIDIFY", "MASK", "SUBSURF"}  # these make the rest shape
_INTERFACE_PROPERTIES = {"name", "is_active", "show_expanded", "show_viewport", "show_in_editmode", "show_on_cage"}


class _Attachment(NamedTuple):
    mesh_object: Object
    matrix: Matrix  # from the mesh to the armature's space, in the rest pose
    parent_bone: str  # "" for a skinned mesh


_exports: dict[int, tuple[str, bytes]] = {}  # by the armature's session_uid: a digest and the content of its file
_weight_checksums: dict[int, int] = {}  # by the mesh's session_uid


def invalidate_weights(mesh_uid: int | None = None) -> None:
    """Discard the cached checksum of the weights of the mesh with `mesh_uid`, or of all meshes if it is None."""
    for key in [key for key in _weight_checksums if mesh_uid in (None, key)]:
        del _weight_checksums[key]


def describe_meshes(scene: Scene, armature: Object) -> Iterator[tuple[Object, tuple[Any, ...]]]:
    """Yield each mesh object that `armature` moves, with values that change with its rest shape and its weights.

    The values depend on neither the current frame nor the object's name or transform.
    """
    for mesh_object, _, parent_bone in list(_iter_attachments(scene, armature)):
        weight_checksum = 0 if parent_bone else _compute_weight_checksum(mesh_object.data)
        yield mesh_object, (parent_bone, weight_checksum, *_describe_shape(mesh_object))


def write_skin(scene: Scene, armature: Object, directory: Path, progress: float) -> Generator[float, None, str | None]:
    """Write the meshes of `armature` to `directory`, and return the file's name, or None if there are none.

    `progress` is yielded whenever Blender may handle input.
    """
    attachments = list(_iter_attachments(scene, armature))
    if not attachments:
        return None
    rest = actions.read_rest_matrices(armature)
    bone_indices = {bone.name: index for index, bone in enumerate(armature.data.bones)}
    deforms = {bone.name: bone_indices[bone.name] for bone in armature.data.bones if bone.use_deform}
    matrices = [(np.round(attachment.matrix, 4) + 0).tolist() for attachment in attachments]
    state = rest.tobytes(), bone_indices, deforms, matrices, [shape for _, shape in describe_meshes(scene, armature)]
    digest, key = hashlib.sha256(repr(state).encode()).hexdigest()[:32], armature.session_uid
    if _exports.get(key, ("",))[0] != digest:
        arrays: dict[str, Any] = {"rest": rest, "count": len(attachments)}
        cell_size = float(np.ptp(rest[:, :3, 3], axis=0).max()) / DECIMATION_CELL_COUNT
        for index, attachment in enumerate(attachments):
            mesh_object = _evaluate_rest_shape(scene, attachment.mesh_object)
            vertices, triangles, indices = _read_geometry(mesh_object.data, attachment.matrix, cell_size)
            arrays |= {f"vertices{index}": vertices, f"triangles{index}": triangles}
            if attachment.parent_bone:
                arrays[f"parent{index}"] = bone_indices[attachment.parent_bone]
            else:
                influences = yield from _read_weights(mesh_object, indices, deforms, progress)
                arrays[f"bones{index}"], arrays[f"weights{index}"] = influences
        np.savez(buffer := io.BytesIO(), **arrays)
        _exports[key] = digest, buffer.getvalue()
        if len(_exports) > MAX_CACHED_ARMATURE_COUNT:
            del _exports[next(other for other in _exports if other != key)]
    (directory / f"skin-{digest}.npz").write_bytes(_exports[key][1])
    return f"skin-{digest}.npz"


def _iter_attachments(scene: Scene, armature: Object) -> Iterator[_Attachment]:
    """Yield the rendered meshes that `armature` deforms, or that are below one of its bones."""
    descendants = set(armature.children_recursive)
    for mesh_object in scene.objects:
        if mesh_object.type != "MESH" or mesh_object.hide_render or not len(mesh_object.data.polygons):
            continue
        is_skinned = any(each.type == "ARMATURE" and each.object == armature for each in mesh_object.modifiers) or (
            mesh_object.parent == armature and mesh_object.parent_type == "ARMATURE"
        )
        if not (is_skinned or mesh_object in descendants):
            continue
        if mesh_object.users_collection and all(group.hide_render for group in mesh_object.users_collection):
            continue
        # Local matrices do not depend on the current frame.
        child, matrix = mesh_object, mesh_object.matrix_parent_inverse @ mesh_object.matrix_basis
        while child.parent and child.parent != armature:
            child = child.parent
            matrix = child.matrix_parent_inverse @ child.matrix_basis @ matrix
        bone = armature.data.bones.get(child.parent_bone) if child.parent and child.parent_type == "BONE" else None
        if bone and not bone.use_relative_parent:
            matrix = bone.matrix_local @ Matrix.Translation((0, bone.length, 0)) @ matrix
        elif not child.parent:
            matrix = armature.matrix_world.inverted_safe() @ mesh_object.matrix_world
        if is_skinned:
            yield _Attachment(mesh_object, matrix, "")
        elif bone:
            yield _Attachment(mesh_object, matrix, bone.name)


def _list_shape_modifiers(mesh_object: Object) -> list[Any]:
    return [each for each in mesh_object.modifiers if each.type in _SHAPE_MODIFIERS and each.show_render]


def _list_static_shape_values(mesh: Mesh) -> list[float]:
    """Return the values of the shape keys, unless they are animated or driven, as corrective shapes are."""
    keys = mesh.shape_keys
    return [block.value * (not block.mute) for block in keys.key_blocks] if keys and not keys.animation_data else []


def _compute_weight_checksum(mesh: Mesh) -> int:
    """Return the cached checksum of the weights of up to `MAX_EXACT_VERTEX_COUNT` evenly spaced vertices."""
    if mesh.session_uid not in _weight_checksums:
        vertices = mesh.vertices
        indices = range(0, len(vertices), math.ceil(len(vertices) / MAX_EXACT_VERTEX_COUNT))
        weights = [value for i in indices for entry in vertices[i].groups for value in (i, entry.group, entry.weight)]
        _weight_checksums[mesh.session_uid] = zlib.crc32(np.array(weights, np.float32).data)
    return _weight_checksums[mesh.session_uid]


def _describe_shape(mesh_object: Object) -> tuple[Any, ...]:
    """Return values that change when the exported shape does, at a small fraction of the cost of exporting it."""
    mesh = mesh_object.data
    return (
        zlib.crc32(_read_positions(mesh).data),
        len(mesh.loops),
        mesh_object.vertex_groups.keys(),
        [
            (value, zlib.crc32(actions.read_property_array(mesh.shape_keys.key_blocks[index].data, "co", 3).data))
            for index, value in enumerate(_list_static_shape_values(mesh))
            if value
        ],
        [
            np.array(getattr(modifier, name)).tolist()
            for modifier in _list_shape_modifiers(mesh_object)
            for name, definition in modifier.bl_rna.properties.items()
            if definition.type in ("BOOLEAN", "INT", "FLOAT", "STRING")
            and not (definition.is_readonly or name in _INTERFACE_PROPERTIES)
        ],
    )


def _evaluate_rest_shape(scene: Scene, mesh_object: Object) -> Object:
    """Return `mesh_object`, or an evaluated temporary copy if modifiers or shape keys make its rest shape."""
    kept_names = {modifier.name for modifier in _list_shape_modifiers(mesh_object)}
    if not kept_names and not any(_list_static_shape_values(mesh_object.data)[1:]):
        return mesh_object
    duplicate = temporary_data.copy_data_block(mesh_object)
    duplicate.animation_data_clear()
    duplicate.hide_viewport = False
    if duplicate.parent_type == "ARMATURE":
        duplicate.parent_type = "OBJECT"
    for modifier in list(duplicate.modifiers):
        modifier.show_viewport = modifier.name in kept_names
        if modifier.type == "SUBSURF":
            modifier.levels = min(modifier.render_levels, MAX_SUBDIVISION_LEVEL)
    with TemporaryScene(scene).activate(duplicate) as seek:
        return seek(scene.frame_start)


def _read_positions(mesh: Mesh) -> NDArray[Any]:
    if mesh.is_editmode:  # its attributes have no data
        return actions.read_property_array(mesh.vertices, "co", 3)
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.attributes["position"].data.foreach_get("vector", positions.reshape(-1))
    return positions


def _read_geometry(mesh: Mesh, matrix: Matrix, cell_size: float) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return vertices in the armature's space, triangles, and the index in `mesh` of each vertex."""
    transform = np.array(matrix, np.float32)
    vertices = _read_positions(mesh) @ transform[:3, :3].T + transform[:3, 3]
    triangles = actions.read_property_array(mesh.loop_triangles, "vertices", 3, np.int32).reshape(-1, 3)
    if len(vertices) <= MAX_EXACT_VERTEX_COUNT or not cell_size:
        return vertices, triangles, np.arange(len(vertices))
    cells = ((vertices - vertices.min(axis=0)) / cell_size).astype(np.int64)
    _, indices, merged_indices = np.unique(cells @ (1, 1 << 20, 1 << 40), return_index=True, return_inverse=True)
    triangles = merged_indices.astype(np.int32)[triangles]
    return vertices[indices], triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)], indices


def _read_weights(
    mesh_object: Object, vertex_indices: NDArray[Any], deforms: dict[str, int], progress: float
) -> Generator[float, None, tuple[NDArray[Any], NDArray[Any]]]:
    """Return the largest (vertices, INFLUENCE_COUNT) bone indices and weights. `deforms` gives a bone's index."""
    group_bones = {group.index: deforms[group.name] for group in mesh_object.vertex_groups if group.name in deforms}
    influences = np.zeros((len(vertex_indices), INFLUENCE_COUNT, 2), np.float32)
    padding, vertex_count = [(0.0, 0)] * INFLUENCE_COUNT, len(mesh_object.data.vertices)
    for start in range(0, len(vertex_indices), VERTICES_PER_STEP):
        vertices = mesh_object.data.vertices
        if len(vertices) != vertex_count:  # the user edited the mesh meanwhile; its next digest differs
            break
        rows = (
            [(entry.weight, group_bones[entry.group]) for entry in vertices[index].groups if entry.group in group_bones]
            for index in vertex_indices[start : start + VERTICES_PER_STEP].tolist()
        )
        influences[start : start + VERTICES_PER_STEP] = [
            sorted(row + padding, reverse=True)[:INFLUENCE_COUNT] for row in rows
        ]
        yield progress
    return influences[..., 1].astype(np.int16), influences[..., 0]
