"""Forward kinematics, and conversions between local, world and matrix transforms."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.motion import rotations as rot

_SCALE_TOLERANCE = 1e-3  # exporters leave rounding noise in scale channels


def local_to_world(
    parents: Sequence[int], rotations: FloatArray, positions: FloatArray, bones: Sequence[int] | None = None
) -> tuple[FloatArray, FloatArray]:
    """Compute world transforms from local (..., bones, 4) `rotations` and (..., bones, 3) `positions`.

    If `bones` is given, only those bones and their ancestors are evaluated, and only those bones are returned.
    """
    requested_bones = tuple(range(len(parents)) if bones is None else bones)
    required_bones, child_parents, levels, output_indices = _group_bones_by_depth(tuple(parents), requested_bones)
    world_rotations = rot.multiply_along_tree(rotations.swapaxes(-2, 0)[required_bones], levels)
    world_positions = positions.swapaxes(-2, 0)[required_bones]
    children = slice(len(required_bones) - len(child_parents), None)
    world_positions[children] = rot.rotate_vectors(world_rotations[child_parents], world_positions[children])
    for level, level_parents in levels:
        world_positions[level] += world_positions.take(level_parents, axis=0)
    return (
        world_rotations.swapaxes(0, -2).take(output_indices, axis=-2),
        world_positions.swapaxes(0, -2).take(output_indices, axis=-2),
    )


@lru_cache(maxsize=256)
def _group_bones_by_depth(
    parents: tuple[int, ...], requested_bones: tuple[int, ...]
) -> tuple[IntArray, IntArray, list[tuple[slice, IntArray]], IntArray]:
    """Return the evaluation order, the parents of all but the roots, each depth above 0, and the output indices.

    A depth is a slice of bones and their parents. The order lists `requested_bones` and their ancestors by depth. All
    slices and indices refer to that list.
    """
    required_bones: set[int] = set()
    for bone in requested_bones:
        while bone >= 0 and bone not in required_bones:
            required_bones.add(bone)
            bone = parents[bone]
    depths = {-1: -1}
    for bone in sorted(required_bones):
        depths[bone] = depths[parents[bone]] + 1
    order = sorted(required_bones, key=depths.__getitem__)
    index_by_bone = {bone: index for index, bone in enumerate(order)}
    levels = [list(level) for depth, level in groupby(order, depths.__getitem__) if depth]
    parent_indices = np.array([index_by_bone.get(parents[bone], -1) for bone in order], np.intp)
    slices = [slice(index_by_bone[group[0]], index_by_bone[group[-1]] + 1) for group in levels]
    return (
        np.array(order, np.intp),
        parent_indices[parent_indices >= 0],
        [(level, parent_indices[level]) for level in slices],
        np.array([index_by_bone[bone] for bone in requested_bones], np.intp),
    )


def world_to_local(
    parents: Sequence[int], rotations: FloatArray, positions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Convert world (..., bones, 4) `rotations` and (..., bones, 3) `positions` to parent-relative transforms."""
    parent_indices = np.asarray(parents)
    is_root = (parent_indices < 0)[:, None]
    inverse_parent_rotations = np.where(is_root, rot.IDENTITY, rot.invert_quats(rotations[..., parent_indices, :]))
    return rot.multiply_quats(inverse_parent_rotations, rotations), rot.rotate_vectors(
        inverse_parent_rotations, positions - np.where(is_root, 0, positions[..., parent_indices, :])
    )


def matrices_to_local(parents: Sequence[int], matrices: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Convert (..., bones, 3 or 4, 4) world `matrices` for column vectors to local rotations and positions.

    Scale, shear and mirroring are removed; world positions are preserved. Each bone keeps its Y axis (Blender's bone
    direction), and a mirrored bone has its X axis negated. A zero-scale bone gets the identity world rotation.
    """
    y = rot.normalize_vectors(matrices[..., :3, 1])
    x = rot.normalize_vectors(rot.cross(y, rot.normalize_vectors(matrices[..., :3, 2])))
    rotations = rot.matrix_to_quat(np.stack([x, y, rot.cross(x, y)], axis=-1))
    rotations = np.where(rot.compute_norm(x)[..., None] > 0.5, rotations, rot.IDENTITY)
    return world_to_local(parents, rotations.astype(np.float32), matrices[..., :3, 3].astype(np.float32))


def record_scales(
    scales: dict[int, FloatArray], matrices: FloatArray, rest_matrices: FloatArray, chunk: slice, sample_count: int
) -> None:
    """Add to `scales`, as `Clip.scales` holds them, the samples `chunk` of each bone that is scaled there.

    `matrices` is (chunk samples, bones, 3 or 4, 4) in the world, and `rest_matrices` is (bones, 3 or 4, 4).
    """
    squares = (np.square(each) for each in (matrices, rest_matrices))
    norms, rest_norms = (np.sqrt(rows[..., 0, :3] + rows[..., 1, :3] + rows[..., 2, :3]) for rows in squares)
    ratios = np.divide(norms, rest_norms, out=np.ones_like(norms), where=rest_norms > 0)
    for bone in np.flatnonzero(np.abs(ratios - 1).max(axis=0, initial=0).max(axis=1) > _SCALE_TOLERANCE).tolist():
        if bone not in scales:
            scales[bone] = np.ones((sample_count, 3), np.float32)
        scales[bone][chunk] = ratios[:, bone]
