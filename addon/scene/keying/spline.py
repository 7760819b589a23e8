"""Fits a piecewise cubic with few knots to samples, each within its own tolerance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..transforms import FloatArray

CONSTANT_DEGREE, LINEAR_DEGREE, CUBIC_DEGREE = 0, 1, 3
_FRAME_EPSILON = 0.02  # frames; a sample this close to a knot lies on it
_RIDGE_WEIGHT = 1e-3  # relative to a typical sample; holds a coefficient that the samples do not determine
_WINDOW_KNOT_COUNT, _WINDOW_STRIDE = 40, 32  # a long spline is solved in overlapping windows
_LOCAL_KNOT_RADIUS = 3  # knots on each side that are refitted when one is removed
_MINIMAX_ITERATION_COUNT = 4
_MAX_MINIMAX_RATIO = 1.8  # reweighting does not bring a larger error within tolerance


@dataclass(frozen=True)
class Spline:
    """A Hermite spline with at least two knots, which is constant outside them."""

    knots: FloatArray  # (knots,) ascending frames
    coefficients: FloatArray  # (knots, 2) value and slope
    degrees: NDArray[Any]  # (knots,) of the segment that starts at each knot
    is_removable: NDArray[np.bool_]  # (knots,)

    def compute_basis(self, frames: FloatArray) -> tuple[NDArray[Any], FloatArray]:
        """Return the (frames, 4) indices into the flattened `coefficients`, and their weights."""
        segments = self.knots[1:-1].searchsorted(frames + _FRAME_EPSILON)
        lengths = self.knots[segments + 1] - self.knots[segments]
        u = np.minimum(np.maximum((frames - self.knots[segments]) / lengths, 0), 1)
        degrees = self.degrees[segments]
        is_cubic = degrees == CUBIC_DEGREE
        end_weights = np.where(is_cubic, u * u * (3 - 2 * u), np.where(degrees == LINEAR_DEGREE, u, u > 0.999))
        slope_scales = is_cubic * lengths * u * (1 - u)
        weights = np.array([1 - end_weights, slope_scales * (1 - u), end_weights, -slope_scales * u]).T
        return 2 * segments[:, None] + np.arange(4), weights

    def evaluate(self, frames: FloatArray) -> FloatArray:
        indices, weights = self.compute_basis(frames)
        values: FloatArray = (self.coefficients.reshape(-1)[indices] * weights).sum(axis=1)
        return values

    def insert_knots(self, frames: FloatArray) -> "Spline":
        """Return the spline with removable knots at the ascending `frames`, and approximately the same shape."""
        indices, step = self.knots.searchsorted(frames), 0.25
        slopes = (self.evaluate(frames + step) - self.evaluate(frames - step)) / (2 * step)
        return Spline(
            np.insert(self.knots, indices, frames),
            np.insert(self.coefficients, indices, np.column_stack([self.evaluate(frames), slopes]), axis=0),
            np.insert(self.degrees, indices, self.degrees[np.maximum(indices - 1, 0)]),
            np.insert(self.is_removable, indices, True),
        )

    def remove_knot(self, index: int) -> "Spline":
        is_kept = np.arange(len(self.knots)) != index
        return Spline(*(array[is_kept] for array in vars(self).values()))


def create_cubic_spline(knots: FloatArray, values: FloatArray, slopes: FloatArray) -> Spline:
    """Return a cubic spline whose inner knots are removable."""
    is_inner = np.r_[False, np.ones(len(knots) - 2, bool), False]
    return Spline(knots, np.column_stack([values, slopes]), np.full(len(knots), CUBIC_DEGREE), is_inner)


@dataclass(frozen=True)
class SplineFitter:
    """A fitting problem. All arrays have the shape (samples,)."""

    frames: FloatArray  # ascending
    targets: FloatArray
    tolerances: FloatArray
    is_candidate: NDArray[np.bool_]  # a knot may be added on this sample
    is_active: NDArray[np.bool_]  # a knot changes only if it influences an active sample
    editable_range: tuple[float, float] = (-np.inf, np.inf)  # frames; the spline does not change outside it
    pin_end_values: bool = False  # the values of the first and the last knot do not change

    def add_knots(self, spline: Spline) -> Spline:
        """Refit `spline`, and add knots until every sample is within tolerance or has no candidate near it."""
        while True:
            for start in range(0, max(len(spline.knots) - _WINDOW_KNOT_COUNT, 0) + _WINDOW_STRIDE, _WINDOW_STRIDE):
                spline = self._solve_window(spline, start, start + _WINDOW_KNOT_COUNT)[0]
            new_knots = self._select_new_knots(spline)
            if not len(new_knots):
                return spline
            spline = spline.insert_knots(new_knots)

    def remove_knots(self, spline: Spline) -> Spline:
        """Remove each removable knot that the tolerances do not need, or merge it with the next one."""
        index = 0
        while index < len(spline.knots) and len(spline.knots) > 2:
            trial = self._try_removal(spline, index) if spline.is_removable[index] else None
            spline, index = (trial, index) if trial else (spline, index + 1)
        return spline

    def _try_removal(self, spline: Spline, index: int) -> Spline | None:
        trials = [spline.remove_knot(index)]
        if index + 1 < len(spline.knots) and spline.is_removable[index + 1]:
            distances = np.abs(self.frames - spline.knots[index : index + 2].mean())
            middle = self.frames[np.where(self.is_candidate, distances, np.inf).argmin()]
            if spline.knots[index] < middle < spline.knots[index + 1]:
                trials.append(spline.insert_knots(np.array([middle])).remove_knot(index + 2).remove_knot(index))
        for trial in trials:
            # A neighbour that can no longer change must return to zero, as its influence leaves the editable range.
            trial = replace(trial, coefficients=trial.coefficients * self._is_within_editable_range(trial))
            trial, max_ratio = self._solve_window(trial, max(index - _LOCAL_KNOT_RADIUS, 0), index + _LOCAL_KNOT_RADIUS)
            if max_ratio <= 1:
                return trial
        return None

    def _is_within_editable_range(self, spline: Spline) -> NDArray[np.bool_]:
        """Return a (knots, 2) mask of the coefficients that have no influence outside `editable_range`."""
        first, last = self.editable_range
        is_within = (np.r_[-np.inf, spline.knots[:-1]] >= first - _FRAME_EPSILON) & (
            np.r_[spline.knots[1:], np.inf] <= last + _FRAME_EPSILON
        )
        return np.column_stack([is_within, is_within])

    def _solve_window(self, spline: Spline, start: int, stop: int) -> tuple[Spline, float]:
        """Refit the knots from `start` to `stop`. Also return the largest ratio of error to tolerance near them."""
        stop = min(stop, len(spline.knots))
        bounds = self.frames.searchsorted(np.concatenate([[-np.inf], spline.knots, [np.inf]])[start : stop + 2])
        sample_slice = slice(bounds[0], bounds[-1])
        if start >= stop or bounds[0] == bounds[-1]:
            return spline, 0.0
        active_counts = np.concatenate([[0], np.cumsum(self.is_active[sample_slice])])[bounds - bounds[0]]
        is_free = self._is_within_editable_range(spline)
        if self.pin_end_values:
            is_free[[0, -1], 0] = False
        is_free = is_free[start:stop] & (active_counts[2:] > active_counts[:-2])[:, None]
        free_indices = 2 * start + np.flatnonzero(is_free)
        indices, weights = spline.compute_basis(self.frames[sample_slice])
        coefficients, tolerances = spline.coefficients.reshape(-1).copy(), self.tolerances[sample_slice]
        residuals = (self.targets[sample_slice] - (coefficients[indices] * weights).sum(axis=1)) / tolerances
        offset = 2 * max(start - 2, 0)
        design = np.zeros((len(residuals), 2 * (stop + 2) - offset))
        design[np.arange(len(residuals))[:, None], indices - offset] = weights / tolerances[:, None]
        design = design[:, free_indices - offset]
        ridge = np.eye(len(free_indices)) * _RIDGE_WEIGHT / tolerances.max() ** 2
        sample_weights, best_ratio, best_deltas = np.ones(len(residuals)), np.inf, np.zeros(len(free_indices))
        for _ in range(_MINIMAX_ITERATION_COUNT):  # Lawson's reweighting, which approaches the minimax fit
            weighted = design.T * sample_weights
            deltas = np.linalg.solve(weighted @ design + ridge, weighted @ residuals)
            ratios = np.abs(residuals - design @ deltas)
            if ratios.max() < best_ratio:
                best_ratio, best_deltas = float(ratios.max()), deltas
            if best_ratio <= 1 or best_ratio > _MAX_MINIMAX_RATIO:
                break
            sample_weights *= 0.3 + ratios**2
        coefficients[free_indices] += best_deltas
        return replace(spline, coefficients=coefficients.reshape(-1, 2)), best_ratio

    def _select_new_knots(self, spline: Spline) -> FloatArray:
        """Return a candidate frame in each segment whose error exceeds the tolerance and that of its neighbours."""
        ratios = np.abs(spline.evaluate(self.frames) - self.targets) / self.tolerances
        segments = spline.knots.searchsorted(self.frames + _FRAME_EPSILON)
        is_available = self.is_candidate & (segments == spline.knots.searchsorted(self.frames - _FRAME_EPSILON))
        segment_ratios = np.zeros(len(spline.knots) + 2)
        np.maximum.at(segment_ratios, segments, ratios)
        has_candidate = np.bincount(segments, is_available, len(segment_ratios)) > 0
        # An error in a segment that cannot be split is passed to its neighbours, whose knots constrain it.
        unsplittable_ratios = np.where(has_candidate, 0, segment_ratios)
        neighbour_ratios = np.maximum(np.roll(unsplittable_ratios, 1), np.roll(unsplittable_ratios, -1))
        segment_ratios = np.maximum(segment_ratios, neighbour_ratios) * has_candidate
        is_peak = (segment_ratios >= np.roll(segment_ratios, 1)) & (segment_ratios > np.roll(segment_ratios, -1))
        new_knots = []
        for segment in np.flatnonzero(is_peak & (segment_ratios > 1)).tolist():
            sample_indices = np.arange(*segments.searchsorted([segment, segment + 1]))
            sample_indices = sample_indices[is_available[sample_indices]]
            centrality = np.sin(np.linspace(0, np.pi, len(sample_indices) + 2)[1:-1])  # avoids very short segments
            new_knots.append(self.frames[sample_indices[(ratios[sample_indices] * centrality).argmax()]])
        return np.array(new_knots)
