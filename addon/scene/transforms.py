"""Vectorised quaternion and matrix helpers that follow Blender's conventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object, PoseBone
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]

REST_VALUES = {
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "scale": (1, 1, 1),
}
_ROTATION_PROPERTIES = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


def get_rotation_property(owner: PoseBone | Object) -> str:
    """Return the name of the property that holds the rotation of `owner` in its rotation mode."""
    return _ROTATION_PROPERTIES.get(owner.rotation_mode, "rotation_euler")


def compose_matrices(
    location: Sequence[FloatArray], rotation: Sequence[FloatArray], scale: Sequence[FloatArray], mode: str
) -> FloatArray:
    """Return (samples, 4, 4) matrices equal to `matrix_basis`. Each component has shape (samples,) or (1,)."""
    rows = _quat_to_rows(*_rotation_to_quat(rotation, mode))
    matrices = np.zeros((max(map(len, (*location, *rotation, *scale))), 4, 4), np.float32)
    for row in range(3):
        for column in range(3):
            matrices[:, row, column] = rows[row][column] * scale[column]
        matrices[:, row, 3] = location[row]
    matrices[:, 3, 3] = 1
    return matrices


def quats_to_matrices(quats: FloatArray) -> FloatArray:
    """Convert (..., 4) WXYZ quaternions to (..., 3, 3) rotation matrices."""
    return np.stack([np.stack(row, axis=-1) for row in _quat_to_rows(*np.moveaxis(quats, -1, 0))], axis=-2)


def values_to_quats(values: FloatArray, mode: str) -> FloatArray:
    """Convert (..., components) values of a rotation property in rotation mode `mode` to unnormalised quaternions."""
    return np.stack(_rotation_to_quat(list(np.moveaxis(values, -1, 0)), mode), axis=-1)


def rotate_values(values: FloatArray, rotation_vectors: FloatArray, mode: str) -> FloatArray:
    """Return (samples, components) `values` in rotation mode `mode`, rotated by the local `rotation_vectors`."""
    quats, angles = values_to_quats(values, mode), compute_norms(rotation_vectors)[:, None]
    cosines, sines = np.cos(angles / 2), rotation_vectors * np.sinc(angles / (2 * np.pi)) / 2
    w = quats[:, 0] * cosines[:, 0] - (quats[:, 1:] * sines).sum(axis=1)
    vectors = quats[:, :1] * sines + cosines * quats[:, 1:] + np.cross(quats[:, 1:], sines)
    if mode == "AXIS_ANGLE":
        return np.column_stack([2 * np.arctan2(compute_norms(vectors), w), normalize_vectors(vectors)])
    quats = np.column_stack([w, vectors])
    return quats if mode == "QUATERNION" else _quats_to_eulers(quats, mode)


def multiply_vectors(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Return the (..., 3) products of (..., 3, 3) `matrices` and (..., 3) `vectors`."""
    product: FloatArray = np.einsum("...ij,...j->...i", matrices, vectors)
    return product


def matrices_to_rotation_vectors(matrices: FloatArray) -> FloatArray:
    """Convert (samples, 3, 3) rotation matrices to (samples, 3) rotation vectors, in radians."""
    sines = (matrices[:, [2, 0, 1], [1, 2, 0]] - matrices[:, [1, 2, 0], [2, 0, 1]]) / 2
    cosines = (np.einsum("nii->n", matrices) - 1) / 2
    axes, is_obtuse = sines.copy(), cosines < -0.5
    if is_obtuse.any():  # near 180° the antisymmetric part vanishes, so the axis is a column of the symmetric part
        outer = (
            matrices[is_obtuse] + matrices[is_obtuse].swapaxes(1, 2) - 2 * cosines[is_obtuse, None, None] * np.eye(3)
        )
        column = outer[np.arange(len(outer)), np.diagonal(outer, axis1=1, axis2=2).argmax(axis=1)]
        axes[is_obtuse] = column * np.where((column * sines[is_obtuse]).sum(axis=1, keepdims=True) < 0, -1, 1)
    return normalize_vectors(axes) * np.arctan2(compute_norms(sines), cosines)[:, None]


def compute_twist_angles(rotations: FloatArray, axes: FloatArray) -> FloatArray:
    """Return the (samples,) twist in radians of (samples, 3, 3) `rotations` about (samples, 3) unit `axes`."""
    swing = compute_shortest_arc(axes, multiply_vectors(rotations, axes))
    angles: FloatArray = (matrices_to_rotation_vectors(swing.swapaxes(1, 2) @ rotations) * axes).sum(axis=1)
    return angles


def compute_shortest_arc(start: FloatArray, end: FloatArray) -> FloatArray:
    """Return the (samples, 3, 3) minimal rotations from the (samples, 3) unit vectors `start` to `end`."""
    return quats_to_matrices(normalize_vectors(np.column_stack([1 + (start * end).sum(axis=1), np.cross(start, end)])))


def compute_norms(vectors: NDArray[Any]) -> FloatArray:
    """Return the lengths along the last axis. For a short axis this is faster than `np.linalg.norm`."""
    norms: FloatArray = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return norms


def normalize_vectors(vectors: NDArray[Any]) -> FloatArray:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    normalized: FloatArray = vectors / compute_norms(vectors)[..., None].clip(min=1e-12)
    return normalized


def _rotation_to_quat(rotation: Sequence[FloatArray], mode: str) -> Sequence[FloatArray]:
    """Convert the components of `rotation` in rotation mode `mode` to an unnormalised WXYZ quaternion.

    As in Blender, a zero quaternion is a rotation of 180° about X, and a zero axis is the identity.
    """
    if mode == "QUATERNION":
        w, x, y, z = rotation
        return w, x + (w * w + x * x + y * y + z * z == 0), y, z
    if mode == "AXIS_ANGLE":
        angle, x, y, z = rotation
        length, sine = np.sqrt(x * x + y * y + z * z), np.sin(angle / 2)
        return np.where(length > 0, length * np.cos(angle / 2), np.float32(1)), x * sine, y * sine, z * sine
    w = np.ones((), rotation[0].dtype)
    axis = [np.zeros_like(w)] * 3
    for i in map("XYZ".index, mode):  # each elemental rotation is applied after the previous ones
        j, k, cosine, sine = (i + 1) % 3, (i + 2) % 3, np.cos(rotation[i] / 2), np.sin(rotation[i] / 2)
        w, axis[i] = cosine * w - sine * axis[i], cosine * axis[i] + sine * w
        axis[j], axis[k] = cosine * axis[j] - sine * axis[k], cosine * axis[k] + sine * axis[j]
    return w, *axis


def _quats_to_eulers(quats: FloatArray, mode: str) -> FloatArray:
    """Convert (samples, 4) quaternions to XYZ angles that are applied in the order `mode`.

    The first angle is derived from the last, which keeps the result exact in gimbal lock.
    """
    i, j, k = map("XYZ".index, mode)
    rows, eulers = _quat_to_rows(*quats.T), np.empty((len(quats), 3))
    eulers[:, j] = np.arctan2(-rows[k][i], np.hypot(rows[i][i], rows[j][i]))
    eulers[:, k] = np.arctan2(rows[j][i], rows[i][i])
    sine, cosine = np.sin(eulers[:, k]), np.cos(eulers[:, k])
    eulers[:, i] = np.arctan2(sine * rows[i][k] - cosine * rows[j][k], cosine * rows[j][j] - sine * rows[i][j])
    return eulers if (j - i) % 3 == 1 else -eulers


def _quat_to_rows(w: FloatArray, x: FloatArray, y: FloatArray, z: FloatArray) -> list[list[FloatArray]]:
    factor = 2 / np.maximum(w * w + x * x + y * y + z * z, 1e-30)
    return [
        [1 - factor * (y * y + z * z), factor * (x * y - w * z), factor * (x * z + w * y)],
        [factor * (x * y + w * z), 1 - factor * (x * x + z * z), factor * (y * z - w * x)],
        [factor * (x * z - w * y), factor * (y * z + w * x), 1 - factor * (x * x + y * y)],
    ]
