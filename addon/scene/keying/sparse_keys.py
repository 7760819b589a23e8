"""Brings an F-curve to new values by moving its keys and handles, and adds only the keys that the tolerance needs.

The difference between the new and the old values is fitted with a spline whose knots are the keys. Adding that spline
to the keys preserves their timing, interpolation modes and broken tangents.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..actions import BEZIER, CONSTANT, LINEAR
from ..transforms import FloatArray
from . import keyframes
from .keyframes import FRAME_TOLERANCE, KeySegment
from .spline import CONSTANT_DEGREE, CUBIC_DEGREE, LINEAR_DEGREE, Spline, SplineFitter, create_cubic_spline

_SUBFRAME_FRACTIONS = np.array([1, 2]) / 3  # with its two ends, these determine a cubic between two samples
_SUBFRAME_TOLERANCE_FACTOR = 4  # the targets between samples are only interpolated
_ACTIVE_FRACTION = 0.5  # of the tolerance; a key stays as it is unless a sample next to it changes by more


def add_subframes(segment: KeySegment) -> tuple[FloatArray, FloatArray]:
    """Return the frames and values of `segment`, with interpolated ones between each pair of samples."""
    frames, values = segment.frames, segment.values
    subframes = frames[:-1, None] + np.diff(frames)[:, None] * np.r_[0, _SUBFRAME_FRACTIONS]
    subframes = np.r_[subframes.reshape(-1), frames[-1]]
    return subframes, create_cubic_spline(frames, values, np.gradient(values, frames)).evaluate(subframes)


def fit_keys(
    keys: NDArray[Any], frames: FloatArray, differences: FloatArray, pinned: tuple[bool, bool], tolerance: float
) -> NDArray[Any]:
    """Return `keys`, which must not be empty, with `differences` added within `tolerance`.

    `frames` comes from `add_subframes`. The curve does not change at or beyond a `pinned` end of `frames`.
    """
    is_sample = np.arange(len(frames)) % (len(_SUBFRAME_FRACTIONS) + 1) == 0
    spline = _create_zero_spline(keys, frames[0], frames[-1])
    # A held value cannot follow a target between two samples.
    is_used = is_sample | (spline.degrees[spline.compute_basis(frames)[0][:, 0] // 2] != CONSTANT_DEGREE)
    tolerances = np.where(is_sample, tolerance, _SUBFRAME_TOLERANCE_FACTOR * tolerance)
    if (np.abs(differences) <= tolerances)[is_used].all():
        return keys
    is_active = np.abs(differences) > _ACTIVE_FRACTION * tolerances
    fitter = SplineFitter(
        frames[is_used],
        differences[is_used],
        tolerances[is_used],
        is_sample[is_used],
        is_active[is_used],
        editable_range=(frames[0] if pinned[0] else -np.inf, frames[-1] if pinned[1] else np.inf),
    )
    return _add_spline(keys, fitter.remove_knots(fitter.add_knots(spline)))


def spline_to_keys(spline: Spline) -> NDArray[Any]:
    """Return Bézier keys with aligned handles that reproduce the cubic `spline`."""
    keys = np.zeros(len(spline.knots), keyframes.KEY_DTYPE)
    keys["co"] = np.column_stack([spline.knots, spline.coefficients[:, 0]])
    keys["interpolation"] = BEZIER
    keys["handle_left_type"] = keys["handle_right_type"] = keyframes.ALIGNED
    lengths, tangents = np.diff(spline.knots) / 3, np.column_stack([np.ones(len(keys)), spline.coefficients[:, 1]])
    keys["handle_left"] = keys["co"] - np.r_[lengths[0], lengths][:, None] * tangents
    keys["handle_right"] = keys["co"] + np.r_[lengths, lengths[-1]][:, None] * tangents
    return keys


def _create_zero_spline(keys: NDArray[Any], first: float, last: float) -> Spline:
    """Return a zero spline with a knot on each of `keys`, and removable knots on the frames `first` and `last`."""
    key_frames = keys["co"][:, 0].astype(float)
    added_frames = [frame for frame in (first, last) if np.abs(key_frames - frame).min() > FRAME_TOLERANCE]
    knots = np.sort(np.r_[key_frames, added_frames])
    modes = keys["interpolation"][np.maximum(key_frames.searchsorted(knots, "right") - 1, 0)]
    degrees = np.select(
        [(knots < key_frames[0]) | (knots >= key_frames[-1]), modes == CONSTANT, modes == LINEAR],
        [CUBIC_DEGREE, CONSTANT_DEGREE, LINEAR_DEGREE],
        CUBIC_DEGREE,
    )
    return Spline(knots, np.zeros((len(knots), 2)), degrees, np.isin(knots, added_frames))


def _add_spline(keys: NDArray[Any], spline: Spline) -> NDArray[Any]:
    """Return `keys` plus `spline`. The sum is exact where the handles span a third of their segment."""
    for frame in spline.knots[spline.is_removable].tolist():
        keys = keyframes.insert_key(keys, frame)
    keys, (values, slopes) = keys.copy(), spline.coefficients.T
    for name in ("handle_left", "handle_right"):
        keys[name][:, 1] += values + slopes * (keys[name][:, 0] - keys["co"][:, 0])
    keys["co"][:, 1] += values
    for index in np.flatnonzero(keyframes.dilate_mask(spline.coefficients.any(axis=1))).tolist():
        keyframes.freeze_handles(keys[index])
    return keys
