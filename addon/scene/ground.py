"""Writes the meshes and the motion of the ground's objects, which `motion_judge.formats.blender.ground` reads."""

import json
import time
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Depsgraph, Modifier, Object, Scene
from mathutils import Matrix
from numpy.typing import NDArray

from . import actions, dependencies, stored_settings, temporary_data
from .errors import SceneError
from .sampling.evaluation_scene import LazyEvaluationScene
from .transforms import FloatArray

MAX_TRIANGLE_COUNT = 1_000_000  # the backend needs several seconds to index this many
SURFACE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
_Mesh = tuple[FloatArray, NDArray[Any]]  # vertices and triangles


def find_ground_objects(scene: Scene, names: Sequence[str]) -> list[Object]:
    """Return the objects of `scene` that have one of `names` or are in such a collection, with their descendants.

    A skinned mesh is never ground, so the collection may also contain the character.
    """
    objects: dict[Object, None] = {}
    for name in names:
        roots = [member for member in scene.objects if member.name == name]
        for collection in scene.collection.children_recursive:
            roots += collection.all_objects if collection.name == name else []
        if not roots:
            raise SceneError(f"The ground '{name}' is no object of the scene, and no collection with objects.")
        objects |= dict.fromkeys(member for root in roots for member in (root, *root.children_recursive))
    return [member for member in objects if member.name in scene.objects and not _belongs_to_character(member)]


def list_motion_inputs(owner: Object) -> list[ID]:
    """Return `owner` and the data-blocks on which its transform depends."""
    return list(dependencies.build_graph(owner, lambda holder, _: isinstance(holder, Modifier)))


def sample_ground(
    scene: Scene, directory: Path, names_by_take: Sequence[Sequence[str]], time_slice_seconds: float
) -> Generator[None, None, None]:
    """Write ground.npz for the takes in `directory`, yielding after each time slice."""
    entries, arrays = json.loads((directory / "takes.json").read_text()), dict[str, Any]()
    mesh_indices: dict[tuple[Object, ...], int | None] = {}  # None for objects without faces
    scale = stored_settings.get_metres_per_unit(scene)
    for take_index, (entry, names) in enumerate(zip(entries, names_by_take, strict=True)):
        objects = find_ground_objects(scene, names)
        moving = [member for member in objects if _is_moving(member)]
        groups = [tuple(member for member in objects if member not in moving), *((member,) for member in moving)]
        for group_index, group in enumerate(groups):
            if group not in mesh_indices:
                vertices, triangles = _read_meshes(scene, group, is_local=group_index > 0)
                index = len(mesh_indices)
                arrays |= {f"vertices-{index}": vertices, f"triangles-{index}": triangles}
                mesh_indices[group] = index if len(triangles) else None
                yield
            if mesh_indices[group] is None:
                continue
            matrices: FloatArray = np.eye(4)[None]
            if group_index:
                sample_count = len(np.load(directory / f"{take_index}.npy", mmap_mode="r"))
                frames = (entry["first_frame"] + entry["frame_step"] * np.arange(sample_count)).tolist()
                # A parent that was left out of the take stays at the scene's first frame, and so must its ground.
                is_frozen = any(owner.name in entry["frozen"] for owner in list_motion_inputs(group[0]))
                frames = [scene.frame_start] if is_frozen else frames
                matrices = yield from _sample_matrices(scene, group[0], frames, time_slice_seconds)
            arrays[f"matrices-{take_index}-{mesh_indices[group]}"] = matrices[:, :3] * scale
        if names and all(mesh_indices[group] is None for group in groups):
            raise SceneError(f"The ground '{names[0]}' has no faces. Choose a mesh, or a collection with meshes.")
    np.savez(directory / "ground.npz", **arrays)


def _belongs_to_character(owner: Object) -> bool:
    is_skinned = any(modifier.type == "ARMATURE" for modifier in owner.modifiers)
    return is_skinned or owner.type == "ARMATURE" or bool(owner.parent and owner.parent.type == "ARMATURE")


def _is_moving(owner: Object) -> bool:
    return any(
        actions.list_assigned_actions(source)
        or dependencies.list_drivers(source)
        or (isinstance(source, Object) and (_is_simulated(source) or _has_cache_constraint(source)))
        for source in list_motion_inputs(owner)
    )


def _is_simulated(owner: Object) -> bool:
    return bool(owner.rigid_body and owner.rigid_body.type == "ACTIVE")


def _has_cache_constraint(owner: Object) -> bool:
    return any(constraint.type == "TRANSFORM_CACHE" for constraint in owner.constraints)


def _read_meshes(scene: Scene, objects: Sequence[Object], is_local: bool) -> _Mesh:
    """Return the evaluated faces of `objects` and of their instances, in world space or in that of the only object."""
    layer = bpy.context.view_layer if bpy.context.scene == scene else scene.view_layers[0]
    layer.update()
    vertices, triangles, vertex_count = [np.zeros((0, 3))], [np.zeros((0, 3), np.int32)], 0
    triangle_count = 0
    for evaluated, matrix, owner in _iter_evaluated_objects(layer.depsgraph, objects):
        mesh = evaluated.to_mesh()
        if mesh and (triangle_count := triangle_count + len(mesh.loop_triangles)) <= MAX_TRIANGLE_COUNT:
            transform = np.array(owner.matrix_world.inverted_safe() @ matrix if is_local else matrix)[:3]
            points = actions.read_property_array(mesh.vertices, "co", 3)
            corners = actions.read_property_array(mesh.loop_triangles, "vertices", 3, np.int32)
            vertices.append(points @ transform[:, :3].T + transform[:, 3])
            triangles.append(vertex_count + (corners[:, ::-1] if matrix.is_negative and not is_local else corners))
            vertex_count += len(points)
        evaluated.to_mesh_clear()
        if triangle_count > MAX_TRIANGLE_COUNT:
            raise SceneError(f"The ground has more than {MAX_TRIANGLE_COUNT:,} triangles. Choose a simpler mesh.")
    return np.concatenate(vertices), np.concatenate(triangles)


def _iter_evaluated_objects(depsgraph: Depsgraph, objects: Sequence[Object]) -> Iterable[tuple[Object, Matrix, Object]]:
    """Yield each evaluated object or instance that can have faces, its world matrix, and the evaluated owner."""
    for member in objects:
        evaluated = member.evaluated_get(depsgraph)
        if member.type in SURFACE_TYPES:
            if not evaluated.is_evaluated or member.hide_viewport:
                raise SceneError(
                    f"The ground object '{member.name}' is disabled in viewports, so Blender does not evaluate it. "
                    "Enable it, and hide it with the eye icon instead."
                )
            yield evaluated, evaluated.matrix_world, evaluated
    owners = set(objects)
    for instance in depsgraph.object_instances:
        if instance.is_instance and instance.parent.original in owners and instance.object.type == "MESH":
            yield instance.object, instance.matrix_world, instance.parent


def _sample_matrices(
    scene: Scene, owner: Object, frames: list[float], time_slice_seconds: float
) -> Generator[None, None, FloatArray]:
    """Return the (frames, 4, 4) world matrices of `owner`, yielding after each time slice."""
    use_user_scene = any(
        isinstance(source, Scene) or (isinstance(source, Object) and _is_simulated(source))
        for source in list_motion_inputs(owner)
    )
    lazy_scene, matrices = LazyEvaluationScene(scene, use_user_scene), list[FloatArray]()
    try:
        while len(matrices) < len(frames):
            with lazy_scene.evaluation_scene.activate(owner) as seek:
                deadline = time.perf_counter() + time_slice_seconds
                for frame in frames[len(matrices) :]:
                    matrices.append(np.array(seek(frame).matrix_world))
                    if time.perf_counter() > deadline:
                        break
            yield
    finally:
        temporary_data.remove_data_blocks()
    return np.array(matrices)
