"""Finds the surface under a point of the body, in the scene's Y-up world and in body sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.ray_casting import intersect_lines
from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.ground import GroundMesh, GroundSurface
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.rig.up_axis import get_y_up_rotation

STATIC_SURFACE = -1  # the index of every surface that does not move, and of the floor plane
MIN_CEILING_HEIGHT = 0.15  # above a point; a point that is nearer to a face has sunk through it, and is not under it
EDGE_RADIUS = 0.04  # the error of an estimated heel or ball; a point this near to the edge of a step is on the step
MAX_EDGE_DEPTH = 0.03  # below the step beside a point; a deeper point is next to the riser, not on the tread
MIN_EDGE_GAP, MAX_EDGE_GAP = 0.01, 0.6  # only a point whose clearance is in this range can depend on an edge
MIN_WALKABLE_COSINE = 0.5  # between a normal and the vertical; a steeper face is a wall
_EDGE_OFFSETS = EDGE_RADIUS * np.array([[1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1]])
# Only the skin that is furthest in these directions is tested: straight down, and into a slope on each side.
_PROBE_DIRECTIONS = np.array([[0, -1, 0], [1, -2, 0], [-1, -2, 0], [0, -2, 1], [0, -2, -1]], np.float32)
_JITTER = np.array([1.37e-5, 0, 0.71e-5])  # keeps a line off the edge between two triangles, where it would hit both
_MIN_DETERMINANT = 1e-12  # an object that is scaled to zero is absent


class TerrainPoints(NamedTuple):
    """The ground under each of an array of points."""

    clearances: FloatArray  # of the point above the ground; negative inside it
    normals: FloatArray  # (..., 3) upward unit vectors
    surfaces: IntArray  # index in `Terrain.meshes` of a moving surface, or `STATIC_SURFACE`


@dataclass(frozen=True, eq=False)
class Terrain:
    """The ground's meshes at each sample of a clip."""

    meshes: tuple[GroundMesh, ...]
    matrices: tuple[FloatArray, ...]  # for each mesh, (samples, 3, 4) into the world, or one matrix if it is static
    plane_height: float  # of the floor where no mesh lies under a point
    ceilings: FloatArray  # (samples,) height of the top of the body; a surface above it is overhead

    def measure_points(self, points: FloatArray, sample_indices: IntArray) -> TerrainPoints:
        """Return the ground under the (samples, count, 3) `points`, whose rows belong to `sample_indices`."""
        shape, samples = points.shape[:2], sample_indices.repeat(points.shape[1])
        points = points.reshape(-1, 3).astype(np.float64)
        clearances, normals, surfaces = self._cast_lines(points, samples)
        rows = np.flatnonzero((np.abs(clearances) > MIN_EDGE_GAP) & (np.abs(clearances) < MAX_EDGE_GAP))
        is_inside = clearances[rows] < 0
        for offset in _EDGE_OFFSETS:
            nearby = self._cast_lines(points[rows] + offset, samples[rows])
            is_walkable = nearby.normals[:, 1] > MIN_WALKABLE_COSINE
            # The neighbour's plane is continued to the point, so that a slope gets no tolerance.
            gaps = nearby.clearances - nearby.normals @ offset / np.where(is_walkable, nearby.normals[:, 1], 1)
            is_outside_riser = is_inside & (gaps > clearances[rows])
            is_on_tread = ~is_inside & (gaps > -MAX_EDGE_DEPTH) & (gaps < clearances[rows])
            is_nearer = is_walkable & (is_outside_riser | is_on_tread)
            gaps = np.where(is_inside, np.minimum(gaps, 0), np.maximum(gaps, 0))
            for column, values in zip((clearances, normals, surfaces), (gaps, *nearby[1:]), strict=True):
                column[rows[is_nearer]] = values[is_nearer]
        return TerrainPoints(clearances.reshape(shape), normals.reshape(*shape, 3), surfaces.reshape(shape))

    def measure_min_clearances(self, coordinates: FloatArray, sample_indices: IntArray) -> FloatArray:
        """Return the (samples,) clearance of a body part whose skin has the (samples, 3, count) `coordinates`."""
        extremes = np.take_along_axis(coordinates, (_PROBE_DIRECTIONS @ coordinates).argmax(axis=2)[:, None], axis=2)
        clearances: FloatArray = self.measure_points(extremes.swapaxes(1, 2), sample_indices).clearances.min(axis=1)
        return clearances

    def _cast_lines(self, points: FloatArray, samples: IntArray) -> TerrainPoints:
        """Return the top of the solid that contains each of the (count, 3) `points`, or else the surface below it."""
        hits = [self._intersect_mesh(index, points + _JITTER, samples) for index in range(len(self.meshes))]
        rows, rises, normals, surfaces = map(np.concatenate, zip(*hits, strict=True))
        is_below_ceiling = rises < np.maximum(self.ceilings[samples] - points[:, 1], MIN_CEILING_HEIGHT)[rows]
        # Under a table, the line crosses as many faces that point down as faces that point up.
        crossings = np.sign(normals[:, 1]) * (is_below_ceiling & (rises > 0))
        is_inside = np.bincount(rows, crossings, len(points)) != 0
        is_inside[rows[(rises > 0) & (rises < MIN_CEILING_HEIGHT)]] = True
        candidates = np.flatnonzero(np.where(is_inside[rows], is_below_ceiling, rises <= 0))
        candidates = candidates[np.lexsort((-rises[candidates], rows[candidates]))]
        hit_rows, first_indices = np.unique(rows[candidates], return_index=True)
        highest = candidates[first_indices]
        result = TerrainPoints(
            points[:, 1] - self.plane_height,
            np.tile([0.0, 1.0, 0.0], (len(points), 1)),
            np.full(len(points), STATIC_SURFACE),
        )
        result.clearances[hit_rows], result.surfaces[hit_rows] = -rises[highest], surfaces[highest]
        result.normals[hit_rows] = rot.normalize_vectors(normals[highest] * np.sign(normals[highest, 1:2]))
        return result

    def _intersect_mesh(
        self, index: int, points: FloatArray, samples: IntArray
    ) -> tuple[IntArray, FloatArray, FloatArray, IntArray]:
        """Return the point index, height above that point, world normal and surface index of each vertical hit."""
        matrices, is_moving = self.matrices[index], len(self.matrices[index]) > 1
        used_samples, matrix_rows = np.unique(samples * is_moving, return_inverse=True)
        axes, translations = matrices[used_samples, :, :3], matrices[used_samples, :, 3]
        is_present = np.abs(np.linalg.det(axes)) > _MIN_DETERMINANT
        inverses = np.linalg.inv(np.where(is_present[:, None, None], axes, np.eye(3)))[matrix_rows]
        origins = np.einsum("pij,pj->pi", inverses, points - translations[matrix_rows])
        hits = intersect_lines(self.meshes[index], origins, inverses[:, :, 1])
        rows, rises, normals = (column[is_present[matrix_rows[hits.line_indices]]] for column in hits)
        normals = np.einsum("pji,pj->pi", inverses[rows], normals)
        return rows, rises, normals, np.full(len(rows), index if is_moving else STATIC_SURFACE)


def create_terrain(
    surfaces: Sequence[GroundSurface],
    frames: FloatArray,
    up_axis: str,
    body_size: float,
    plane_height: float,
    ceilings: FloatArray,
) -> Terrain:
    """Return `surfaces` at the source `frames`. `body_size` is in source units, and the heights are in body sizes."""
    to_world, matrices = rot.quat_to_matrix(get_y_up_rotation(up_axis)).astype(np.float64) / body_size, []
    for surface in surfaces:
        indices = np.clip((frames - surface.first_frame) / surface.frame_step, 0, len(surface.matrices) - 1)
        values = to_world @ interpolate_vectors(surface.matrices, indices if indices.any() else indices[:1])
        matrices.append(values if (values != values[0]).any() else values[:1])
    return Terrain(tuple(surface.mesh for surface in surfaces), tuple(matrices), plane_height, ceilings)
