"""Runs inside Blender: measures intersections on the evaluated mesh, with none of the product's code.

A point is inside where the generalised winding number of the other body parts exceeds one half (Jacobson et al. 2013).
Its depth is the distance to their outer surface, which is the part that can be seen from outside in the rest pose.
"""

import json
import os
import time
from itertools import product
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix
from mathutils.bvhtree import BVHTree
from numpy.typing import NDArray

Array = NDArray[Any]
SAMPLE_SPACING = 0.012  # body sizes between surface samples
MIN_ESCAPING_RAY_COUNT = 3  # of 26, from a sample of the outer surface
MIN_DEPTH = 0.003  # body sizes
WINDING_BATCH_SIZE = 6
TIMED_POSE_COUNT = 8
_RAY_DIRECTIONS = [direction for direction in product((-1.0, 0.013, 1.0), repeat=3) if max(map(abs, direction)) == 1]


class PosedCharacter:
    """An imported character, with samples of its outer surface."""

    def __init__(self, job: dict[str, Any]) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        if job["path"].endswith(".fbx"):
            bpy.ops.import_scene.fbx(filepath=job["path"], use_anim=False, use_image_search=False)
        else:
            bpy.ops.import_scene.gltf(filepath=job["path"], disable_bone_shape=True)
        self.job, self.size = job, job["body_size"]
        self.armature = next(item for item in bpy.data.objects if item.type == "ARMATURE")
        self.meshes = [
            item for item in bpy.data.objects if item.type == "MESH" and item.parent_bone not in job["hand_bones"]
        ]
        self.initial_matrices = {bone.name: bone.matrix.copy() for bone in self.armature.pose.bones}
        triangles, regions, vertex_count = [], [], 0
        for item in self.meshes:
            triangles += [np.array(face.vertices) + vertex_count for face in item.data.loop_triangles]
            regions += [self._get_weights_by_region(item, vertex) for vertex in item.data.vertices]
            vertex_count += len(item.data.vertices)
        self.triangles, self.vertex_weights = np.array(triangles), np.array(regions)
        self.triangle_regions = self.vertex_weights[self.triangles].sum(axis=1).argmax(axis=1)
        self._sample_outer_surface()

    def _get_weights_by_region(self, item: Any, vertex: Any) -> Array:
        weights = np.zeros(len(self.job["is_tested"][0]))
        names = [(item.vertex_groups[entry.group].name, entry.weight) for entry in vertex.groups]
        for name, weight in names or [(item.parent_bone, 1.0)]:
            weights[self.job["regions"].get(name, -1)] += weight
        return weights

    def _sample_outer_surface(self) -> None:
        self.armature.data.pose_position = "REST"
        vertices, rng = self.evaluate_vertices(), np.random.default_rng(0)
        self.armature.data.pose_position = "POSE"
        corners = vertices[self.triangles]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
        faces = rng.choice(len(areas), int(areas.sum() / (SAMPLE_SPACING * self.size) ** 2), p=areas / areas.sum())
        barycentric = rng.dirichlet((1, 1, 1), len(faces))
        points = np.einsum("sc,sci->si", barycentric, corners[faces])
        tree = BVHTree.FromPolygons(vertices.tolist(), self.triangles.tolist())
        is_outer = np.array([_is_visible(tree, point, 1e-3 * self.size) for point in points.tolist()])
        self.faces, self.barycentric, points = faces[is_outer], barycentric[is_outer].astype("f4"), points[is_outer]
        weights = np.einsum("sc,scr->sr", self.barycentric, self.vertex_weights[self.triangles[self.faces]])
        self.regions = weights.argmax(axis=1)
        self.probes = []
        for limb, (name, radius) in enumerate(self.job["creases"]):
            joint = np.array(self.armature.matrix_world @ self.armature.data.bones[name].head_local)
            is_clear = np.linalg.norm(points - joint, axis=1) > radius
            self.probes.append(np.flatnonzero((self.regions == limb) & is_clear))

    def set_pose(self, deltas: dict[str, Array]) -> None:
        """Apply the (4, 4) world-space `deltas`, by bone name, to the imported pose."""
        to_world = self.armature.matrix_world
        matrices = {
            name: to_world.inverted() @ Matrix(deltas.get(name, np.eye(4)).tolist()) @ to_world @ matrix
            for name, matrix in self.initial_matrices.items()
        }
        for bone in self.armature.pose.bones:
            parent = bone.parent
            parent_matrix = matrices[parent.name] @ parent.bone.matrix_local.inverted() if parent else Matrix()
            bone.matrix_basis = (parent_matrix @ bone.bone.matrix_local).inverted() @ matrices[bone.name]

    def evaluate_vertices(self) -> Array:
        depsgraph, parts = bpy.context.evaluated_depsgraph_get(), []
        for item in self.meshes:
            evaluated = item.evaluated_get(depsgraph)
            positions, matrix = np.empty((len(item.data.vertices), 3), "f4"), np.array(evaluated.matrix_world, "f4")
            evaluated.data.attributes["position"].data.foreach_get("vector", positions.reshape(-1))
            parts.append(positions @ matrix[:3, :3].T + matrix[:3, 3])
        return np.concatenate(parts)

    def time_overlap(self) -> float:
        """Return the CPU seconds to evaluate the mesh in its new pose and to find its overlapping triangles."""
        triangles, start = self.triangles.tolist(), time.process_time()
        tree = BVHTree.FromPolygons(self.evaluate_vertices().tolist(), triangles, all_triangles=True)
        tree.overlap(tree)
        return time.process_time() - start

    def measure_depths(self, vertices: Array) -> Array:
        """Return the (limbs, regions) depth of each limb's deepest skin in each region, in body sizes."""
        corners = (vertices - vertices.mean(axis=0))[self.triangles] / np.float32(self.size)
        points = np.einsum("sc,sci->si", self.barycentric, corners[self.faces])
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[self.faces]
        is_tested = np.array(self.job["is_tested"])
        boxes = [(part.min(axis=0), part.max(axis=0)) for part in (points[self.regions == r] for r in range(6))]
        depths = np.zeros(is_tested.shape)
        for limb, probe_indices in enumerate(self.probes):
            probes, targets = points[probe_indices], np.flatnonzero(is_tested[limb, self.regions])
            is_in_box = np.array([((probes > low) & (probes < high)).all(axis=1) for low, high in boxes])
            probes = probes[is_in_box[is_tested[limb]].any(axis=0)]
            nearest = targets[_find_nearest(probes, points[targets])]
            offsets = points[nearest] - probes
            distances = np.linalg.norm(offsets, axis=1)
            is_behind = (np.sum(offsets * normals[nearest], axis=1) > 0) & (distances > MIN_DEPTH)
            solid = corners[is_tested[limb, self.triangle_regions]]
            for region in np.unique(self.regions[nearest[is_behind]]):
                rows = np.flatnonzero(is_behind & (self.regions[nearest] == region))
                rows = rows[np.argsort(-distances[rows])]
                for batch in np.array_split(rows, -(-len(rows) // WINDING_BATCH_SIZE)):
                    if (is_inside := np.abs(_compute_winding_numbers(probes[batch], solid)) > 0.5).any():
                        depths[limb, region] = distances[batch[is_inside]].max()
                        break
        return depths


def _is_visible(tree: Any, point: list[float], margin: float) -> bool:
    escaping_count = 0
    for direction in _RAY_DIRECTIONS:
        origin = [value + margin * step for value, step in zip(point, direction, strict=True)]
        escaping_count += tree.ray_cast(origin, direction)[0] is None
        if escaping_count == MIN_ESCAPING_RAY_COUNT:
            return True
    return False


def _find_nearest(queries: Array, points: Array) -> Array:
    """Return the index of the nearest of `points` to each of `queries`."""
    half_norms, columns = np.sum(points**2, axis=1) / 2, np.ascontiguousarray(points.T)
    chunks = np.array_split(queries, len(queries) // 16 + 1)
    return np.concatenate([(half_norms - chunk @ columns).argmin(axis=1) for chunk in chunks])


def _compute_winding_numbers(points: Array, corners: Array) -> Array:
    """Return the (points,) sum of the solid angles of the (triangles, 3, 3) `corners`, in whole spheres."""
    a, b, c = np.ascontiguousarray(corners.transpose(1, 2, 0))[:, :, None] - points.T[:, :, None]
    norm_a, norm_b, norm_c = (np.sqrt((vector * vector).sum(axis=0)) for vector in (a, b, c))
    volumes = sum(a[i] * (b[i - 2] * c[i - 1] - b[i - 1] * c[i - 2]) for i in range(3))
    sums = norm_a * (norm_b * norm_c + (b * c).sum(0)) + norm_b * (a * c).sum(0) + norm_c * (a * b).sum(0)
    return np.arctan2(volumes, sums).sum(axis=1) / (2 * np.pi)


def run_job(path: str) -> None:
    """Read the job at `path`, a .json file with an .npy file of poses beside it, and save the results as .npz."""
    job = json.loads(Path(path).read_text(encoding="utf-8"))
    character, depths, lowest_heights, seconds = PosedCharacter(job), [], [], []
    for index, deltas in enumerate(np.load(Path(path).with_suffix(".npy"))):
        character.set_pose(dict(zip(job["names"], deltas, strict=True)))
        if index < TIMED_POSE_COUNT:
            seconds.append(character.time_overlap())
        vertices = character.evaluate_vertices()
        depths.append(character.measure_depths(vertices))
        lowest_heights.append(vertices[:, 2].min() / character.size)
    np.savez(Path(path).with_suffix(".npz"), depths=depths, lowest_heights=lowest_heights, seconds=np.median(seconds))
    os._exit(0)  # the bpy module can hang while it shuts down
