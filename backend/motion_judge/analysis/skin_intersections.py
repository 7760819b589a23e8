"""Finds where the skin of an arm or a leg is inside another part of the body.

Probe points on each limb are skinned, carried into the bind pose of the bones near them, and looked up in the solid.
Only outer skin has probes, so an overlap that the bind pose already has is not found.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.skin_parts import MOVING_LIMBS, REGIONS, ROLE_REGIONS
from motion_judge.analysis.skin_pose import PointSkinner
from motion_judge.analysis.skin_shape import SkinShape
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray, to_float32
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.skin_mesh import transform_points
from motion_judge.rig.roles import ROLE_INDEX

# (limbs, regions). An arm in a leg is measured from the arm, which is thinner and gives way.
IS_TESTED = np.array(
    [
        [region != limb and not (limb.endswith("leg") and region.endswith("arm")) for region in REGIONS]
        for limb in MOVING_LIMBS
    ]
)
SAMPLES_PER_CHUNK = 256  # keeps the probes of one chunk in the processor's cache
PROBE_SPACING = 2.0  # voxels; between two probes a forearm bulges by less than 0.5 cm
# The skin near a shoulder or a hip folds into the torso in normal poses, as far as the larger of these two.
CREASE_LENGTH_FRACTIONS = {"arm": 0.8, "leg": 0.5}  # of the upper arm, which hangs against the ribs, or the thigh
CREASE_RADIUS_FACTOR = 3.5  # times its radius; this decides for a short, thick limb
MIN_CELL_WEIGHT = 0.25  # skin that a bone moves this much is in its cell; cells overlap, so a bend opens no gap
MIN_CELL_DEPTH = 1.0  # voxels; nothing can be deep inside a thinner part, such as a finger
MAX_PLANAR_DISTANCE = 1.5  # voxels from a site, within which its tangent plane measures the depth better


class Intersections(NamedTuple):
    """Points of a limb that are inside another part. All arrays have one row per point, in body sizes."""

    sample_indices: IntArray
    roles: IntArray  # index of the role of the limb's part
    other_roles: IntArray  # index of the role of the part that contains the point
    positions: FloatArray  # (points, 3) in the world
    directions: FloatArray  # (points, 3) unit vectors of the shortest way out
    depths: FloatArray

    def select_rows(self, rows: IntArray | BoolArray) -> "Intersections":
        return Intersections._make(column[rows] for column in self)


def concatenate_intersections(parts: list[Intersections]) -> Intersections:
    indices, vectors = np.zeros(0, np.intp), np.zeros((0, 3), np.float32)
    empty = Intersections(indices, indices, indices, vectors, vectors, vectors[:, 0])
    return Intersections._make(map(np.concatenate, zip(empty, *parts, strict=True)))


def compute_crease_radius(shape: SkinShape, limb: str) -> float:
    """Return the distance from the first joint of `limb`, in source units, within which its skin is not tested."""
    upper, lower = (limb.replace("_", f"_{part}_") for part in ("upper", "lower"))
    axis = shape.joints[lower] - shape.joints[upper]
    offsets = shape.sites.positions[shape.get_roles(shape.sites) == ROLE_INDEX[upper]] - shape.joints[upper]
    radii = rot.compute_norm(rot.cross(offsets, rot.normalize_vectors(axis))) if len(offsets) else np.zeros(1)
    length = CREASE_LENGTH_FRACTIONS[limb.partition("_")[2]] * rot.compute_norm(axis)
    return float(max(length, CREASE_RADIUS_FACTOR * np.median(radii)))


@dataclass(frozen=True, eq=False)
class _Collider:
    """The probes of each limb part, and the cell of each thick bone: the voxels whose nearest skin it moves."""

    probe_roles: IntArray  # (groups,)
    probes: list[PointSkinner]  # one per group
    cell_slots: IntArray  # (cells,)
    cell_masks: BoolArray  # (cells, sites + 1); the last column is False, for site -1
    cell_centers: FloatArray  # (cells, 3) of the bounding boxes in the bind pose
    cell_extents: FloatArray  # (cells, 3) half of their sizes


@cache_per_object
def _build_collider(shape: SkinShape) -> _Collider:
    probe_roles, skinners = _select_probes(shape)
    return _Collider(probe_roles, skinners, *_find_cells(shape))


def iterate_skin_intersections(
    shape: SkinShape, sample_indices: IntArray, compute_matrices: Callable[[IntArray], FloatArray]
) -> Iterator[Intersections]:
    """Yield the intersections at `sample_indices` chunk by chunk. `compute_matrices` poses the samples of a chunk."""
    for start in range(0, len(sample_indices), SAMPLES_PER_CHUNK):
        indices = sample_indices[start : start + SAMPLES_PER_CHUNK]
        points = find_skin_intersections(shape, compute_matrices(indices))
        yield points._replace(sample_indices=indices[points.sample_indices])


def find_skin_intersections(shape: SkinShape, matrices: FloatArray) -> Intersections:
    """Return the probes that are inside the body when it is posed by (samples, slots, 3, 4) `matrices`."""
    collider, candidates = _build_collider(shape), []
    cell_matrices, cell_regions = matrices[:, collider.cell_slots], ROLE_REGIONS[shape.roles[collider.cell_slots]]
    centers = transform_points(cell_matrices, collider.cell_centers)
    extents = np.einsum("scij,cj->sci", np.abs(cell_matrices[..., :3]), collider.cell_extents)
    inverses = _invert_matrices(cell_matrices)
    for role, probes in zip(collider.probe_roles, collider.probes, strict=True):
        points = probes.compute_positions(matrices)
        low, high = points.min(axis=2)[:, None], points.max(axis=2)[:, None]
        overlaps = (low < centers + extents) & (high > centers - extents)
        is_near = overlaps[..., 0] & overlaps[..., 1] & overlaps[..., 2] & IS_TESTED[ROLE_REGIONS[role], cell_regions]
        samples, cells = np.nonzero(is_near)
        to_bind = inverses[samples, cells]
        sites = shape.solid.find_sites((to_bind[..., :3] @ points[samples] + to_bind[..., 3:]).swapaxes(0, 1))
        pairs, probe_indices = np.nonzero(sites >= 0)
        sites = sites[pairs, probe_indices]
        is_inside = collider.cell_masks[cells[pairs], sites]
        samples, sites, probe_indices = samples[pairs[is_inside]], sites[is_inside], probe_indices[is_inside]
        candidates.append((samples, np.full(len(samples), role), points[samples, :, probe_indices], sites))
    if not candidates:
        return concatenate_intersections([])
    return _measure_depths(shape, matrices, *map(np.concatenate, zip(*candidates, strict=True)))


def _measure_depths(
    shape: SkinShape, matrices: FloatArray, samples: IntArray, roles: IntArray, points: FloatArray, sites: IntArray
) -> Intersections:
    """Look up `points` again with the blended matrices of their `sites`, which follow the skin across a joint."""
    solid = shape.solid
    blended = np.einsum(
        "pw,pwij->pij", shape.sites.weights[sites], matrices[samples[:, None], shape.sites.slots[sites]]
    )
    bind_points = transform_points(_invert_matrices(blended), points)
    sites = solid.find_sites(bind_points.T)
    offsets, normals = solid.positions[sites] - bind_points, solid.normals[sites]
    squared_distances, heights = rot.dot(offsets, offsets), rot.dot(offsets, normals)
    is_near = squared_distances < (MAX_PLANAR_DISTANCE * solid.voxel_size) ** 2
    # A site is about 0.7 voxels beside the nearest point of the surface, which must not count as depth.
    squared_depths = np.maximum(heights**2, squared_distances - solid.voxel_size**2 / 2)
    offsets *= np.sqrt(squared_depths / np.maximum(squared_distances, 1e-30))[:, None]
    exits = np.einsum("pij,pj->pi", blended[..., :3], np.where(is_near[:, None], heights[:, None] * normals, offsets))
    other_roles = shape.roles[shape.sites.slots[sites, 0]]
    is_valid = (sites >= 0) & (~is_near | (heights > 0)) & IS_TESTED[ROLE_REGIONS[roles], ROLE_REGIONS[other_roles]]
    return Intersections(
        samples, roles, other_roles, points, rot.normalize_vectors(exits), rot.compute_norm(exits)
    ).select_rows(is_valid)


def _invert_matrices(matrices: FloatArray) -> FloatArray:
    """Invert (..., 3, 4) affine `matrices`. A bone that is scaled to zero maps every point to outside the solid."""
    x, y, z, translations = np.moveaxis(matrices, -1, 0)
    rows = np.stack([rot.cross(y, z), rot.cross(z, x), rot.cross(x, y)], axis=-2)
    determinants = rot.dot(x, rows[..., 0, :])[..., None, None]
    is_singular = np.abs(determinants) < 1e-20
    rows /= np.where(is_singular, np.float32(np.inf), determinants)
    offsets = np.where(is_singular, np.float32(-1e6), -rot.dot(rows, translations[..., None, :])[..., None])
    return np.concatenate([rows, offsets], axis=-1)


def _select_probes(shape: SkinShape) -> tuple[IntArray, list[PointSkinner]]:
    """Return the roles of the limb parts that have skin outside the creases, and evenly spaced sites of each."""
    positions, site_roles = shape.sites.positions, shape.get_roles(shape.sites)
    roles, probes = [], []
    for region, limb in enumerate(MOVING_LIMBS):
        distances = rot.compute_norm(positions - shape.joints[limb.replace("_", "_upper_")])
        is_probe = (ROLE_REGIONS[site_roles] == region) & (distances > compute_crease_radius(shape, limb))
        for role in np.unique(site_roles[is_probe]):
            sites = np.flatnonzero(is_probe & (site_roles == role))
            # The outermost site of each grid cell is kept, so that fingertips and heels have probes.
            sites = sites[np.argsort(-rot.compute_norm(positions[sites] - positions[sites].mean(axis=0)))]
            cells = np.floor(positions[sites] / (PROBE_SPACING * shape.solid.voxel_size)).astype(int)
            roles.append(role)
            probes.append(PointSkinner(shape.sites.select_points(sites[np.unique(cells, True, axis=0)[1]])))
    return np.array(roles, np.intp), probes


def _find_cells(shape: SkinShape) -> tuple[IntArray, BoolArray, FloatArray, FloatArray]:
    solid, site_count = shape.solid, len(shape.sites.positions)
    cells, sites, depths = solid.list_voxels()
    centers, slots = solid.get_voxel_centers(cells), np.unique(shape.sites.slots[sites[depths > MIN_CELL_DEPTH], 0])
    masks, boxes = np.zeros((len(slots), site_count + 1), bool), np.zeros((2, len(slots), 3), np.float32)
    for cell, slot in enumerate(slots):
        masks[cell, :-1] = ((shape.sites.slots == slot) & (shape.sites.weights >= MIN_CELL_WEIGHT - 1e-6)).any(axis=1)
        members = centers[masks[cell, sites]]
        boxes[:, cell] = members.min(axis=0), members.max(axis=0)
    return slots, masks, boxes.mean(axis=0), to_float32((boxes[1] - boxes[0] + solid.voxel_size) / 2)
