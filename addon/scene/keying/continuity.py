"""Keeps rotation curves continuous. One rotation has many values, and a curve spins if it jumps between them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..transforms import FloatArray, normalize_vectors, values_to_quats

MAX_CONTINUOUS_STEP = 1  # per component and sample; a larger step may be a quaternion sign flip or an Euler wrap
_MAX_DETOUR_ANGLE = np.pi / 2  # excess of the path through a subframe over the shortest path between two samples


class ValueMapping(NamedTuple):
    """The mapping `signs * value + offsets` between two values of the same rotation, per component."""

    signs: FloatArray
    offsets: FloatArray

    def map_values(self, values: FloatArray) -> FloatArray:
        return self.signs * values + self.offsets


def find_nearest_mapping(values: FloatArray, references: FloatArray, rotation_mode: str) -> ValueMapping:
    """Return the mapping from (..., components) `values` to those of the same rotations nearest to `references`."""
    size = values.shape[-1]
    signs, offsets, is_angle = -np.ones(size), np.zeros(size), np.zeros(size, bool)
    if rotation_mode == "AXIS_ANGLE":
        is_angle[0] = True
    elif rotation_mode != "QUATERNION":  # the second Euler solution reflects the middle angle
        signs = np.where(np.arange(3) == "XYZ".index(rotation_mode[1]), -1.0, 1.0)
        offsets, is_angle = offsets + np.pi, ~is_angle
    mappings, distances = [], []
    for mapping in (ValueMapping(np.ones(size), np.zeros(size)), ValueMapping(signs, offsets)):
        turn_counts = np.round((references - mapping.map_values(values)) / (2 * np.pi)) * is_angle
        mappings.append(mapping._replace(offsets=mapping.offsets + 2 * np.pi * turn_counts))
        distances.append(np.abs(mappings[-1].map_values(values) - references).sum(axis=-1, keepdims=True))
    return ValueMapping(*(np.where(distances[0] <= distances[1], *fields) for fields in zip(*mappings, strict=True)))


def remove_jumps(values: FloatArray, rotation_mode: str) -> ValueMapping:
    """Map each of at least two (samples, components) `values` to the one nearest to its predecessor, in place.

    Return the mapping of the last sample.
    """
    is_jump = (
        np.abs(np.diff(values[1:], axis=0)).sum(axis=1) >= MAX_CONTINUOUS_STEP
    )  # the mapping is constant between jumps
    for start, stop in pairwise([1, *(np.flatnonzero(is_jump) + 2).tolist(), len(values)]):
        mapping = find_nearest_mapping(values[start], values[start - 1], rotation_mode)
        values[start:stop] = mapping.map_values(values[start:stop])
    return mapping


def has_subframe_spin(values: FloatArray, midpoint_values: FloatArray, rotation_mode: str) -> bool:
    """Return whether a rotation leaves the shortest path between two consecutive `values` at their midpoint.

    `values` has the shape (intervals, 2, components), and `midpoint_values` has the shape (intervals, components).
    """
    is_suspect = np.abs(values - midpoint_values[:, None]).max(axis=(1, 2)) > MAX_CONTINUOUS_STEP / 2
    rotations = np.array([values[is_suspect, 0], midpoint_values[is_suspect], values[is_suspect, 1]])
    quats = normalize_vectors(values_to_quats(rotations, rotation_mode))
    first, second, direct = 2 * np.arccos(np.minimum(np.abs((quats * np.roll(quats, -1, axis=0)).sum(axis=2)), 1))
    return bool((first + second - direct > _MAX_DETOUR_ANGLE).any())
