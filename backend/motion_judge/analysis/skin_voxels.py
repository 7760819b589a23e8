"""Converts a mesh to a solid voxel grid in which each voxel knows the nearest point of the outer surface.

Character meshes are open, layered and overlapping, so neither a flood fill nor the normals can tell what is inside.
A voxel is inside if the surface blocks nearly all axis directions from it, and hidden layers are discarded.
"""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter

MAX_VOXEL_COUNT = 1_500_000  # a larger bounding box gets larger voxels
SAMPLES_PER_VOXEL = 8  # per voxel face of surface area; a ray then finds a false hole less than once in 1,000 times
MAX_SAMPLE_COUNT = 600_000  # bounds the cost of hair cards and other stacked layers
MIN_BLOCKED_DIRECTIONS = 5  # of 6; the neck or a sleeve may leave one open, and the gap between the legs has 4
EROSION_COUNT = 3  # voxels; a shallow hollow, such as the waist under an arm, is blocked too, and is emptied again
MIN_THICK_DEPTH = 2.0  # voxels; a neck has a deeper core, and a cape or a lock of hair does not
THICK_SURFACE_RADIUS = 4  # voxels from such a core within which its surface lies, including the corners of a box
_R2_STEPS = 0.7548776662466927, 0.5698402909980532  # Roberts's low-discrepancy sequence in two dimensions
_NEIGHBOUR_STEPS = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


@dataclass(frozen=True, eq=False)
class VoxelSolid:
    """A solid in the space of its mesh. A site is a point on the outer surface, of which each surface voxel has one."""

    origin: FloatArray  # (3,) the lowest corner of the grid
    voxel_size: float
    nearest_sites: IntArray  # (x, y, z) index of the site nearest to each voxel of the solid, and -1 outside
    positions: FloatArray  # (sites, 3)
    normals: FloatArray  # (sites, 3) pointing outwards
    corners: IntArray  # (sites, 3) vertex indices of the triangle of each site
    barycentric: FloatArray  # (sites, 3) weights of those corners

    def find_sites(self, coordinates: FloatArray) -> IntArray:
        """Return the (...) index of the site nearest to each point of (3, ...) `coordinates`; -1 outside the solid."""
        indices: IntArray = np.zeros(coordinates.shape[1:], np.int32)
        for values, start, count in zip(coordinates, self.origin, self.nearest_sites.shape, strict=True):
            indices *= count
            # The outermost voxels are empty, so clipping maps every point outside the grid to -1.
            indices += np.clip((values - start) / np.float32(self.voxel_size), 0, count - 1).astype(np.int32)
        sites: IntArray = np.take(self.nearest_sites, indices)
        return sites

    def list_voxels(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the (voxels, 3) grid indices, the nearest sites, and the depths in voxels of the solid's voxels."""
        cells = np.argwhere(self.nearest_sites >= 0)
        sites = self.nearest_sites[tuple(cells.T)]
        return cells, sites, rot.compute_norm(self.positions[sites] - self.get_voxel_centers(cells)) / self.voxel_size

    def detect_thin_points(self, points: FloatArray, site_mask: BoolArray) -> BoolArray:
        """Return the (points,) mask of the surface `points` that lie on a sheet or a strand.

        Such a point is far from every thick part of the solid whose nearest sites are in `site_mask`.
        """
        cells, sites, depths = self.list_voxels()
        is_near: FloatArray = np.zeros(self.nearest_sites.shape, np.float32)
        is_near[tuple(cells[(depths > MIN_THICK_DEPTH) & site_mask[sites]].T)] = 1
        for _ in range(3):
            is_near = np.moveaxis(apply_maximum_filter(is_near, THICK_SURFACE_RADIUS), 0, 2)
        point_cells = ((points - self.origin) / self.voxel_size).astype(int)
        return is_near[tuple(np.clip(point_cells, 0, np.array(is_near.shape) - 1).T)] == 0

    def get_voxel_centers(self, cells: IntArray) -> FloatArray:
        return to_float32(self.origin + (cells + 0.5) * self.voxel_size)


def voxelize_mesh(vertices: FloatArray, triangles: IntArray, voxel_size: float) -> VoxelSolid | None:
    """Return the solid that `triangles` enclose, with voxels of at least `voxel_size`; None if they have no area."""
    first, second, third = (vertices[corners] for corners in triangles.T)
    area_normals = rot.cross(second - first, third - first) / 2
    cumulative_areas = np.cumsum(rot.compute_norm(area_normals), dtype=float)
    if not len(triangles) or cumulative_areas[-1] < voxel_size**2:
        return None
    voxel_size = max(
        voxel_size,
        float(np.prod(np.ptp(first, axis=0), dtype=float) / MAX_VOXEL_COUNT) ** (1 / 3),
        float(SAMPLES_PER_VOXEL * cumulative_areas[-1] / MAX_SAMPLE_COUNT) ** 0.5,
    )
    faces, barycentric = _sample_surface(cumulative_areas, voxel_size**2 / SAMPLES_PER_VOXEL)
    samples = np.einsum("sc,sci->si", barycentric, vertices[triangles[faces]])
    origin = samples.min(axis=0) - np.float32(1.5 * voxel_size)
    sample_cells = ((samples - origin) / voxel_size).astype(int)
    sample_grid = np.full(sample_cells.max(axis=0) + 2, -1, np.int32)
    sample_grid[tuple(sample_cells.T)] = np.arange(len(samples))
    is_solid = _fill_interior(sample_grid >= 0)
    cells = np.argwhere(sample_grid >= 0)
    is_open = np.stack([~is_solid[tuple((cells + step).T)] for step in _NEIGHBOUR_STEPS], axis=1)
    cells, outward = cells[is_open.any(axis=1)], is_open[is_open.any(axis=1)] @ _NEIGHBOUR_STEPS
    sites = sample_grid[tuple(cells.T)]
    normals = rot.normalize_vectors(area_normals[faces[sites]])
    normals[rot.dot(normals, outward) < 0] *= -1
    solid = VoxelSolid(
        origin, voxel_size, sample_grid, samples[sites], normals, triangles[faces[sites]], barycentric[sites]
    )
    _assign_nearest_sites(solid, cells, is_solid)
    return solid


def _sample_surface(cumulative_areas: FloatArray, area_per_sample: float) -> tuple[IntArray, FloatArray]:
    """Return the (samples,) triangle indices and (samples, 3) barycentric coordinates of evenly spread points."""
    sample_indices = np.arange(int(cumulative_areas[-1] / area_per_sample))
    faces = np.searchsorted(cumulative_areas, (sample_indices + 0.5) * area_per_sample)
    coordinates = (sample_indices[:, None] * _R2_STEPS) % 1
    coordinates = np.where(coordinates.sum(axis=1, keepdims=True) > 1, 1 - coordinates, coordinates)
    return faces, to_float32(np.column_stack([coordinates, 1 - coordinates.sum(axis=1)]))


def _fill_interior(is_surface: BoolArray) -> BoolArray:
    blocked_counts = np.zeros(is_surface.shape, np.uint8)
    for axis in range(3):
        blocked_counts += np.logical_or.accumulate(is_surface, axis)
        blocked_counts += np.flip(np.logical_or.accumulate(np.flip(is_surface, axis), axis), axis)
    is_solid = blocked_counts >= MIN_BLOCKED_DIRECTIONS
    for _ in range(EROSION_COUNT):
        is_enclosed = np.logical_and.reduce([np.roll(is_solid, step, axis) for step in (1, -1) for axis in range(3)])
        is_solid &= is_surface | is_enclosed
    return is_solid


def _assign_nearest_sites(solid: VoxelSolid, site_cells: IntArray, is_solid: BoolArray) -> None:
    """Fill `solid.nearest_sites` in place, from the surface inwards. Each voxel takes its neighbours' nearest site."""
    solid.nearest_sites[:] = -1
    grid, steps = solid.nearest_sites.ravel(), _NEIGHBOUR_STEPS @ solid.nearest_sites.strides // 4
    changed = np.ravel_multi_index(tuple(site_cells.T), is_solid.shape)
    grid[changed] = np.arange(len(changed))
    is_interior = is_solid.ravel() & (grid < 0)
    while len(changed):
        voxels = np.unique(changed[:, None] + steps)
        voxels = voxels[is_interior[voxels]]
        centers = solid.get_voxel_centers(np.column_stack(np.unravel_index(voxels, is_solid.shape)))
        candidates = grid[voxels[:, None] + [0, *steps]]
        offsets = solid.positions[candidates] - centers[:, None]
        nearest = np.where(candidates < 0, np.inf, rot.dot(offsets, offsets)).argmin(axis=1)
        grid[voxels] = candidates[np.arange(len(voxels)), nearest]
        changed = voxels[nearest > 0]
