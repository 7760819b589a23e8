"""A humanoid's compact collision shape, which is built once from its mesh. Lengths are in the source's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motion_judge.analysis.skin_parts import (
    MOVING_LIMBS,
    ROLE_REGIONS,
    assign_bone_roles,
    measure_skeleton_size,
    select_body_triangles,
)
from motion_judge.analysis.skin_voxels import VoxelSolid, voxelize_mesh
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.skin_mesh import SkinMesh, select_largest_weights
from motion_judge.rig.roles import ROLES

VOXELS_PER_SIZE = 120  # of the mesh; 1.5 cm on an adult, which is half of the smallest depth that is reported
MAX_SIZE_RATIO = 1.6  # of the mesh's size to the skeleton's; wings or a tail do not coarsen the voxels further
MAX_HULL_CANDIDATES = 5_000  # vertices of one bone among which the extreme ones are searched
_REQUIRED_ROLES = {limb.replace("_", f"_{part}_") for limb in MOVING_LIMBS for part in ("upper", "lower")}
_STEPS = np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T
# 98 directions, so that a round part of radius r reaches at most 0.05 r beyond its extreme vertices.
_HULL_DIRECTIONS = _STEPS[np.abs(_STEPS).max(axis=1) == 2].astype(np.float32)


@dataclass(frozen=True, eq=False)
class SkinPoints:
    """Points on the skin in the bind pose, with their skinning weights."""

    positions: FloatArray  # (points, 3)
    slots: IntArray  # (points, influences) indices into `SkinShape.bones`, by descending weight
    weights: FloatArray  # (points, influences)

    def select_points(self, indices: IntArray) -> "SkinPoints":
        return SkinPoints(self.positions[indices], self.slots[indices], self.weights[indices])


@dataclass(frozen=True, eq=False)
class SkinShape:
    """The body as a solid that is divided among its bones: a voxel belongs to the bone that moves its nearest skin."""

    bones: tuple[int, ...]  # skeleton indices of the bones with weights; an index into this is a slot
    roles: IntArray  # (slots,) index of the role that each bone belongs to
    bind_rotations: FloatArray  # (slots, 4)
    bind_positions: FloatArray  # (slots, 3)
    joints: Mapping[str, FloatArray]  # (3,) bind position by mapped role
    solid: VoxelSolid
    sites: SkinPoints  # the sites of `solid`
    hull: SkinPoints  # the extreme vertices of each bone, which are what can touch a plane

    def get_roles(self, points: SkinPoints) -> IntArray:
        """Return the (points,) index of the role that each of `points` belongs to."""
        return self.roles[points.slots[:, 0]]

    @cached_property
    def role_volumes(self) -> dict[str, float]:
        """The volume of the body part of each role, in cubic source units. The surface halves its voxels."""
        sites, site_roles = self.solid.nearest_sites[self.solid.nearest_sites >= 0], self.get_roles(self.sites)
        solid_counts, surface_counts = (
            np.bincount(roles, minlength=len(ROLES)) for roles in (site_roles[sites], site_roles)
        )
        volumes = (solid_counts - surface_counts / 2) * self.solid.voxel_size**3
        return dict(zip(ROLES, volumes.tolist(), strict=True))


def get_skin_shape(skeleton: Skeleton, bones: Mapping[str, int]) -> SkinShape | None:
    """Return the shape of a humanoid whose roles are `bones`, or None unless a mesh covers its four limbs.

    It is built once per mesh.
    """
    if skeleton.skin is None or not bones.keys() >= _REQUIRED_ROLES:
        return None
    return _build_shape(skeleton.skin, skeleton.parents, tuple(bones.items()))


@cache_per_object
def _build_shape(mesh: SkinMesh, parents: tuple[int, ...], roles: tuple[tuple[str, int], ...]) -> SkinShape | None:
    bones = dict(roles)
    bone_roles = assign_bone_roles(mesh, parents, bones)
    triangles = select_body_triangles(mesh, bone_roles, bones)
    size = measure_skeleton_size(mesh, bones)
    if not (size and len(triangles)):
        return None
    size = float(np.clip(np.ptp(mesh.vertices[triangles[:, 0]], axis=0).max(), size, MAX_SIZE_RATIO * size))
    if (solid := voxelize_mesh(mesh.vertices, triangles, size / VOXELS_PER_SIZE)) is None:
        return None
    site_bones, site_weights = _interpolate_weights(mesh, solid)
    bone_regions = ROLE_REGIONS[bone_roles]
    if not np.isin(range(len(MOVING_LIMBS)), bone_regions[site_bones[:, 0]]).all():
        return None
    is_core = bone_regions >= len(MOVING_LIMBS)
    is_accessory = _detect_accessories(mesh, solid, is_core[mesh.bone_indices[:, 0]], is_core[site_bones[:, 0]])
    is_supporting = np.zeros(len(mesh.vertices), bool)
    is_supporting[triangles] = True
    hull_vertices = _find_hull_vertices(mesh, is_supporting & ~is_accessory)
    hull_bones, hull_weights = mesh.bone_indices[hull_vertices], mesh.weights[hull_vertices]
    used_bones = np.union1d(site_bones[site_weights > 0], hull_bones[hull_weights > 0])
    slots = np.zeros(len(parents), np.intp)
    slots[used_bones] = np.arange(len(used_bones))
    return SkinShape(
        tuple(used_bones.tolist()),
        np.maximum(bone_roles[used_bones], 0),
        mesh.bind_rotations[used_bones],
        mesh.bind_positions[used_bones],
        {role: mesh.bind_positions[bone] for role, bone in bones.items()},
        solid,
        SkinPoints(solid.positions, slots[site_bones], site_weights),
        SkinPoints(mesh.vertices[hull_vertices], slots[hull_bones], hull_weights),
    )


def _interpolate_weights(mesh: SkinMesh, solid: VoxelSolid) -> tuple[IntArray, FloatArray]:
    """Return the bone indices and weights of the sites of `solid`, from those of their triangles' corners."""
    bones = mesh.bone_indices[solid.corners].reshape(len(solid.corners), -1)
    weights = (mesh.weights[solid.corners] * solid.barycentric[..., None]).reshape(bones.shape)
    is_same_bone = bones[:, :, None] == bones[:, None]
    is_first = is_same_bone.argmax(axis=2) == np.arange(bones.shape[1])
    return select_largest_weights(bones, np.einsum("sij,sj->si", is_same_bone, weights) * is_first)


def _detect_accessories(mesh: SkinMesh, solid: VoxelSolid, is_core: BoolArray, is_core_site: BoolArray) -> BoolArray:
    """Return the (vertices,) mask of capes, hair and other things on the torso or head, which bear no weight.

    They are thin, or are rigid meshes on a skinned body. `is_core` marks the vertices of the torso and the head.
    """
    is_attached = mesh.is_rigid & (is_core & ~mesh.is_rigid).any()
    return is_core & (is_attached | solid.detect_thin_points(mesh.vertices, is_core_site))


def _find_hull_vertices(mesh: SkinMesh, is_used: BoolArray) -> IntArray:
    """Return the indices of the vertices in the mask `is_used` that lie furthest in some direction of their bone."""
    vertex_bones, hull_vertices = np.where(is_used, mesh.bone_indices[:, 0], -1), []
    for bone in np.unique(vertex_bones[is_used]):
        indices = np.flatnonzero(vertex_bones == bone)
        indices = indices[get_subsample_slice(len(indices), MAX_HULL_CANDIDATES)]
        directions = rot.rotate_vectors(mesh.bind_rotations[bone], _HULL_DIRECTIONS)
        hull_vertices.append(indices[(mesh.vertices[indices] @ directions.T).argmax(axis=0)])
    return np.unique(np.concatenate(hull_vertices))
