"""Intersects many lines with a triangle mesh at once, through a bounding volume hierarchy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.ground import GroundMesh

BRANCH_COUNT = 4  # children of each node
MAX_LINE_COUNT = 8192  # per traversal; bounds the memory of the pairs of a line and a node
_MIN_COMPONENT = 1e-12  # replaces a zero in a divisor


class Hits(NamedTuple):
    """One row per intersection."""

    line_indices: IntArray
    distances: FloatArray  # from the line's origin, in multiples of its direction; negative behind the origin
    normals: FloatArray  # (hits, 3) of the triangle, with any length


@dataclass(frozen=True)
class _Hierarchy:
    corners: FloatArray  # (triangles, 3, 3), sorted so that neighbours in the array are near each other
    levels: list[FloatArray]  # from the root to the triangles: the (nodes, 2, 3) low and high corners of the boxes


def intersect_lines(mesh: GroundMesh, origins: FloatArray, directions: FloatArray) -> Hits:
    """Return every intersection of the infinite lines through (lines, 3) `origins` along (lines, 3) `directions`."""
    batches = np.array_split(np.arange(len(origins)), len(origins) // MAX_LINE_COUNT + 1)
    hits = [_intersect_batch(_build_hierarchy(mesh), origins, directions, lines) for lines in batches]
    return Hits._make(map(np.concatenate, zip(*hits, strict=True)))


@cache_per_object
def _build_hierarchy(mesh: GroundMesh) -> _Hierarchy:
    corners = mesh.vertices[mesh.triangles].astype(np.float64)
    centers, order = corners.mean(axis=1), np.arange(len(corners))
    group_size = 1 << (len(corners) - 1).bit_length()
    while group_size > BRANCH_COUNT:  # sort each group along its longest axis, and halve it
        groups, starts = np.arange(len(order)) // group_size, np.arange(0, len(order), group_size)
        axes = (np.maximum.reduceat(centers[order], starts) - np.minimum.reduceat(centers[order], starts)).argmax(
            axis=1
        )
        order = order[np.lexsort((centers[order, axes[groups]], groups))]
        group_size //= 2
    corners = corners[order]
    levels: list[FloatArray] = [np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)]
    while len(boxes := levels[0]) > 1:
        starts = np.arange(0, len(boxes), BRANCH_COUNT)
        low, high = np.minimum.reduceat(boxes[:, 0], starts), np.maximum.reduceat(boxes[:, 1], starts)
        levels.insert(0, np.stack([low, high], axis=1))
    return _Hierarchy(corners, levels)


def _intersect_batch(hierarchy: _Hierarchy, origins: FloatArray, directions: FloatArray, lines: IntArray) -> Hits:
    nodes = np.zeros(len(lines), np.intp)
    for depth, boxes in enumerate(hierarchy.levels):
        if depth:
            lines, nodes = lines.repeat(BRANCH_COUNT), (nodes[:, None] * BRANCH_COUNT + np.arange(BRANCH_COUNT)).ravel()
            lines, nodes = lines[nodes < len(boxes)], nodes[nodes < len(boxes)]
        entries, exits = np.full(len(lines), -np.inf), np.full(len(lines), np.inf)
        for axis in range(3):  # the slab test
            components = directions[lines, axis]
            components[np.abs(components) < _MIN_COMPONENT] = _MIN_COMPONENT
            first, second = ((boxes[nodes, side, axis] - origins[lines, axis]) / components for side in (0, 1))
            entries, exits = (
                np.maximum(entries, np.minimum(first, second)),
                np.minimum(exits, np.maximum(first, second)),
            )
        lines, nodes = lines[entries <= exits], nodes[entries <= exits]
    a, b, c = (hierarchy.corners[nodes] - origins[lines, None]).swapaxes(0, 1)
    # The line passes through a triangle if it passes all three edges on the same side.
    sides = np.stack([rot.dot(rot.cross(start, end), directions[lines]) for start, end in ((a, b), (b, c), (c, a))])
    is_hit = ((sides >= 0).all(axis=0) | (sides <= 0).all(axis=0)) & (np.abs(sides.sum(axis=0)) > _MIN_COMPONENT)
    normals = rot.cross(b - a, c - a)[is_hit]
    return Hits(lines[is_hit], rot.dot(normals, a[is_hit]) / rot.dot(normals, directions[lines[is_hit]]), normals)
