"""Unit quaternions in WXYZ order, as in Blender. Functions take any batch shape, broadcast, and keep the dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.array_types import FloatArray, IntArray

IDENTITY = np.array([1, 0, 0, 0], dtype=np.float32)
_EPSILON = 1e-12
_CONJUGATE_SIGNS = np.array([1, -1, -1, -1], dtype=np.float32)
_MIN_UNROLLED_SIZE = 2000  # elements; from this size, one operation per component beats NumPy's loop over a short axis


def split_components(vectors: FloatArray) -> list[Any]:
    """Return contiguous copies of the components of (..., n) `vectors`, or scalars for a single vector."""
    return list(vectors.transpose(-1, *range(vectors.ndim - 1)).copy())


def join_components(x: FloatArray, y: FloatArray, z: FloatArray) -> FloatArray:
    """Return the (..., 3) vectors with the given components, which have one shape and dtype."""
    vectors = np.empty((*x.shape, 3), x.dtype)
    vectors[..., 0], vectors[..., 1], vectors[..., 2] = x, y, z
    return vectors


def dot(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the inner product over the last axis. For a short axis, unrolling is faster than a NumPy reduction."""
    products = a * b
    total: FloatArray = products[..., 0] + products[..., 1]
    for axis in range(2, products.shape[-1]):
        total += products[..., axis]
    return total


def cross(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the cross product of (..., 3) vectors, without the axis-handling overhead of `np.cross`."""
    (ax, ay, az), (bx, by, bz) = split_components(a), split_components(b)
    return join_components(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def _apply_to_components(operation: np.ufunc, vectors: FloatArray, scalars: FloatArray) -> FloatArray:
    """Return `operation` of each component of (..., n) `vectors` and the (...) `scalars`."""
    if vectors.size < _MIN_UNROLLED_SIZE:
        return operation(vectors, scalars[..., None])
    out = np.empty(vectors.shape, np.result_type(vectors, scalars))
    for axis in range(vectors.shape[-1]):
        operation(vectors[..., axis], scalars, out=out[..., axis])
    return out


def compute_norm(vectors: FloatArray) -> FloatArray:
    """Return the Euclidean norm over the last axis."""
    return np.sqrt(dot(vectors, vectors))


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit length over the last axis. Zero vectors remain zero."""
    return _apply_to_components(np.divide, vectors, np.maximum(compute_norm(vectors), _EPSILON))


def multiply_quats(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the Hamilton product of (..., 4) quaternions: rotation `b` followed by `a`.

    Treating a quaternion as the complex pair (w + xi) + (y + zi)j needs a third of the array operations.
    """
    (a0, a1), (b0, b1) = _quat_to_complex_pair(a), _quat_to_complex_pair(b)
    return _complex_pair_to_quat(a0 * b0 - a1 * b1.conj(), a0 * b1 + a1 * b0.conj())


def multiply_along_tree(quats: FloatArray, levels: Sequence[tuple[slice, IntArray]]) -> FloatArray:
    """Return the product of each of (nodes, ..., 4) `quats` with its ancestors, the root first.

    `levels` lists, from the top down, a slice of nodes and the indices of their parents.
    """
    pairs = np.array(_quat_to_complex_pair(quats))
    swapped_pairs = np.array([-pairs[1], pairs[0]]).conj()
    for nodes, parents in levels:
        parent_pairs = pairs.take(parents, axis=1)
        pairs[:, nodes] = parent_pairs[0] * pairs[:, nodes] + parent_pairs[1] * swapped_pairs[:, nodes]
    return _complex_pair_to_quat(*pairs)


def _complex_pair_to_quat(first: NDArray[Any], second: NDArray[Any]) -> FloatArray:
    out = np.empty((*first.shape, 2), first.dtype)
    out[..., 0], out[..., 1] = first, second
    return out.view(first.real.dtype)


def _quat_to_complex_pair(quats: FloatArray) -> tuple[NDArray[Any], NDArray[Any]]:
    real_dtype, complex_dtype = (np.float32, np.complex64) if quats.dtype == np.float32 else (np.float64, np.complex128)
    pairs = np.asarray(quats, real_dtype, order="K" if quats.strides[-1] == quats.itemsize else "C").view(complex_dtype)
    return pairs[..., 0], pairs[..., 1]


def invert_quats(quats: FloatArray) -> FloatArray:
    """Return the inverses (conjugates) of (..., 4) unit quaternions."""
    return quats * _CONJUGATE_SIGNS


def get_relative_quats(parent: FloatArray, child: FloatArray) -> FloatArray:
    """Return the (..., 4) rotation of `child` in the coordinate frame of `parent`."""
    return multiply_quats(invert_quats(parent), child)


def rotate_vectors(quats: FloatArray, vectors: FloatArray) -> FloatArray:
    """Rotate (..., 3) `vectors` by (..., 4) `quats`."""
    if quats.ndim == 1 and vectors.size > 300:  # one matrix product is faster for a single rotation
        return (vectors.reshape(-1, 3) @ quat_to_matrix(quats).T).reshape(vectors.shape)
    (w, x, y, z), (vx, vy, vz) = split_components(quats), split_components(vectors)
    tx, ty, tz = y * vz - z * vy, z * vx - x * vz, x * vy - y * vx
    rotated = join_components(w * tx + y * tz - z * ty, w * ty + z * tx - x * tz, w * tz + x * ty - y * tx)
    rotated += rotated
    rotated += vectors
    return rotated


def rotvec_to_quat(rotvecs: FloatArray) -> FloatArray:
    """Convert (..., 3) rotation vectors (axis times angle in radians) to (..., 4) quaternions."""
    half_angle = compute_norm(rotvecs)[..., None] / 2
    return np.concatenate([np.cos(half_angle), rotvecs * (np.sinc(half_angle / np.pi) / 2)], axis=-1)


def quat_to_rotvec(quats: FloatArray) -> FloatArray:
    """Convert (..., 4) quaternions to (..., 3) rotation vectors with angles in [0, pi] radians."""
    sine, angle = _compute_sine_and_angle(quats)
    scale = np.copysign(angle / np.maximum(sine, _EPSILON), quats[..., 0])
    return _apply_to_components(np.multiply, quats[..., 1:], scale)


def _compute_sine_and_angle(quats: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the norm of the vector part of `quats`, and their rotation angle in [0, pi] radians."""
    squares = quats * quats
    sine = np.sqrt(squares[..., 1] + squares[..., 2] + squares[..., 3])
    return sine, 2 * np.arctan2(sine, np.abs(quats[..., 0]))


def compute_angle(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the geodesic angle in radians between the (..., 4) rotations `a` and `b`."""
    return _compute_sine_and_angle(get_relative_quats(a, b))[1]


def matrix_to_quat(matrices: FloatArray) -> FloatArray:
    """Convert (..., 3, 3) rotation matrices that act on column vectors to (..., 4) quaternions."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = split_components(matrices.reshape(*matrices.shape[:-2], 9))
    # Each row is the quaternion times one of its own components; the row of the largest is well conditioned.
    candidates = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ],
        matrices.dtype,
    ).reshape(4, 4, -1)
    rows = candidates[candidates.diagonal().argmax(axis=1), :, np.arange(candidates.shape[2])]
    return normalize_vectors(rows.reshape(*matrices.shape[:-2], 4))


def quat_to_matrix(quats: FloatArray) -> FloatArray:
    """Convert (..., 4) quaternions to (..., 3, 3) matrices that act on column vectors."""
    w, x, y, z = split_components(quats)
    x2, y2, z2 = x + x, y + y, z + z
    xx, xy, xz, yy, yz, zz, wx, wy, wz = x * x2, x * y2, x * z2, y * y2, y * z2, z * z2, w * x2, w * y2, w * z2
    rows = (1 - yy - zz, xy - wz, xz + wy), (xy + wz, 1 - xx - zz, yz - wx), (xz - wy, yz + wx, 1 - xx - yy)
    return np.ascontiguousarray(np.array(rows, quats.dtype).transpose(*range(2, quats.ndim + 1), 0, 1))


def quat_to_axis(quats: FloatArray, axis: int) -> FloatArray:
    """Return the (..., 3) direction into which (..., 4) `quats` rotate the coordinate axis with the index `axis`."""
    w, *vector = split_components(quats)
    own, second, third = vector[axis], vector[axis - 2], vector[axis - 1]
    out = np.empty((*quats.shape[:-1], 3), quats.dtype)
    out[..., axis] = 0.5 - second * second - third * third
    out[..., axis - 2], out[..., axis - 1] = own * second + w * third, own * third - w * second
    out += out
    return out


def arc_to_quat(start: FloatArray, end: FloatArray) -> FloatArray:
    """Return the shortest-arc rotation from direction `start` to direction `end`, both (..., 3).

    Antiparallel directions give 180 degrees about an arbitrary perpendicular axis.
    """
    start, end = normalize_vectors(start), normalize_vectors(end)
    cosine = dot(start, end)[..., None]
    if (is_antiparallel := cosine < -1 + 1e-6).any():
        end = np.where(is_antiparallel, np.eye(3, dtype=start.dtype)[np.abs(start).argmin(axis=-1)], end)
    return normalize_vectors(np.concatenate([1 + cosine, cross(start, end)], axis=-1))


def slerp_quats(a: FloatArray, b: FloatArray, weight: FloatArray) -> FloatArray:
    """Interpolate along the shortest arc from `a` (`weight` 0) to `b` (`weight` 1). `weight` has shape (...)."""
    return multiply_quats(a, rotvec_to_quat(quat_to_rotvec(get_relative_quats(a, b)) * weight[..., None]))


def align_quat_signs(quats: FloatArray) -> FloatArray:
    """Flip signs of `quats` so that consecutive samples along axis 0 lie in the same hemisphere."""
    is_flipped = np.zeros(quats.shape[:-1], bool)
    is_flipped[1:] = dot(quats[1:], quats[:-1]) < 0
    if not is_flipped.any():
        return quats.copy()
    signs = 1 - 2 * np.logical_xor.accumulate(is_flipped).astype(quats.dtype)
    return _apply_to_components(np.multiply, quats, signs)


def compute_mean_rotation(quats: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Return the (..., 4) weighted mean of (samples, ..., 4) `quats`, independent of their signs (Markley 2007).

    `weights` is (samples,) or (samples, ...). The sign of the result is arbitrary.
    """
    columns = quats.transpose(*range(1, quats.ndim), 0)
    weighted = columns if weights is None else columns * weights.transpose(*range(1, weights.ndim), 0)[..., None, :]
    mean: FloatArray = np.linalg.eigh(weighted @ columns.swapaxes(-1, -2))[1][..., -1].astype(quats.dtype)
    return mean
