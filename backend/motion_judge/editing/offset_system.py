"""The least-squares problem behind `contact_solver`: one smooth offset curve for each limb's end and for the hips.

Each term couples only neighbouring samples. With the unknowns ordered by sample, the normal equations are banded, so
their exact solution takes time and memory in proportion to the number of samples.
"""

from typing import Any

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray

# Weights, relative to 1 for the difference between a limb's offset and the hips', in body sizes.
LIMB_ACCELERATION_WEIGHT, HIP_ACCELERATION_WEIGHT = 0.07**2, 0.1**2  # squares of the smoothing time in seconds
_FIXED = -1  # in place of the index of an unknown, for an offset that is 0


class OffsetSystem:
    """Keeps the offsets small, smooth and near to each other. Arrays are (samples, parts), with the hips last."""

    def __init__(
        self, part_count: int, hip_weights: FloatArray, fps: float, fixed_counts: tuple[int, int], is_loop: bool
    ) -> None:
        """`fixed_counts` is the number of samples at each end whose offsets are 0. A loop's ends share one offset."""
        ranks = _order_samples(len(hip_weights), fixed_counts, is_loop)
        # (parts, samples) the index of the unknown that holds each offset
        self._unknowns = np.where(ranks == _FIXED, _FIXED, ranks * part_count + np.arange(part_count)[:, None])
        # The lower diagonals of the normal matrix. A term spans 3 samples, which a loop's order spreads over 5.
        self._bands = np.zeros(((4 if is_loop else 2) * part_count + 1, self._unknowns.max() + 1), order="F")
        *limbs, hips = self._unknowns
        _add_term(self._bands, [hips], [1], hip_weights**2)
        for limb in limbs:
            _add_term(self._bands, [limb, hips], [1, -1], 1.0)
        for part, weight in [(hips, HIP_ACCELERATION_WEIGHT), *((limb, LIMB_ACCELERATION_WEIGHT) for limb in limbs)]:
            track = np.r_[part, part[1]] if is_loop else part
            _add_term(self._bands, [track[:-2], track[1:-1], track[2:]], [1, -2, 1], (weight * fps**2) ** 2)

    def fit_steps(self, steps: FloatArray, weights: FloatArray) -> FloatArray:
        """Return (samples, parts, axes) offsets whose differences are near (samples - 1, parts, axes) `steps`."""
        bands, weighted_steps = self._bands.copy("F"), steps * weights[..., None] ** 2
        for part, part_weights in zip(self._unknowns, weights.T, strict=True):
            _add_term(bands, [part[:-1], part[1:]], [-1, 1], part_weights**2)
        return self._solve_system(bands, -np.diff(weighted_steps, axis=0, prepend=0, append=0))

    def fit_values(self, values: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the (samples, parts) offsets that are near `values` where `weights` are large."""
        bands = self._bands.copy("F")
        for part, part_weights in zip(self._unknowns, weights.T, strict=True):
            _add_term(bands, [part], [1], part_weights**2)
        return self._solve_system(bands, (values * weights**2)[..., None])[..., 0]

    def fit_combinations(self, matrix: Any, values: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the (samples, parts) offsets whose products with the rows of the sparse `matrix` are near `values`.

        The columns of `matrix` are all samples of the first part, then those of the second, and so on. A row may
        combine two consecutive samples at most.
        """
        bands, weighted = self._bands.copy("F"), matrix.multiply(weights[:, None] ** 2).tocsr()
        products, unknowns = (matrix.T @ weighted).tocoo(), self._unknowns.ravel()
        _add_entries(bands, unknowns[products.row], unknowns[products.col], products.data)
        return self._solve_system(bands, (weighted.T @ values).reshape(self._unknowns.shape).T[..., None])[..., 0]

    def _solve_system(self, bands: FloatArray, right_sides: FloatArray) -> FloatArray:
        """Return the offsets for the (samples, parts, axes) `right_sides` of the normal equations. Destroys `bands`."""
        from scipy.linalg import solveh_banded

        solution = np.zeros((bands.shape[1] + 1, right_sides.shape[2]))  # the last row is for `_FIXED`
        np.add.at(solution, self._unknowns.T, right_sides)
        if bands.size:
            solution[:-1] = solveh_banded(bands, solution[:-1], overwrite_ab=True, lower=True, check_finite=False)
        solution[_FIXED] = 0
        return solution[self._unknowns.T]


def _order_samples(sample_count: int, fixed_counts: tuple[int, int], is_loop: bool) -> IntArray:
    """Return the (samples,) rank of each sample among the unknowns, or `_FIXED`.

    The two halves of a loop are interleaved, so that the samples on both sides of its seam are near to each other.
    """
    indices, period = np.arange(sample_count), sample_count - 1
    if is_loop:
        return np.minimum(2 * indices, 2 * (period - indices) - 1).clip(0)
    is_free = (indices >= fixed_counts[0]) & (indices < sample_count - fixed_counts[1])
    return np.where(is_free, indices - fixed_counts[0], _FIXED)


def _add_term(
    bands: FloatArray, unknowns: list[IntArray], coefficients: list[int], squared_weights: FloatArray | float
) -> None:
    """Add to `bands` the weighted squares of the sums of `coefficients[i]` times the offsets `unknowns[i]`."""
    for rows, row_coefficient in zip(unknowns, coefficients, strict=True):
        for columns, column_coefficient in zip(unknowns, coefficients, strict=True):
            _add_entries(bands, rows, columns, row_coefficient * column_coefficient * squared_weights)


def _add_entries(bands: FloatArray, rows: IntArray, columns: IntArray, values: FloatArray | float) -> None:
    """Add the entries of a symmetric matrix that are on or below its diagonal to its `bands`."""
    is_stored = (rows >= columns) & (columns != _FIXED)
    stored_values = np.broadcast_to(values, rows.shape)[is_stored]
    np.add.at(bands, ((rows - columns)[is_stored], columns[is_stored]), stored_values)
