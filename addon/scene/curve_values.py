"""Evaluates an F-curve on many frames at once. `FCurve.evaluate` takes one frame, and is about ten times slower."""

from typing import Any

import numpy as np
from bpy.types import FCurve
from numpy.typing import NDArray

from .actions import BEZIER, CONSTANT, read_property_array
from .transforms import FloatArray

KEY_TOLERANCE_FRAMES = 1e-3  # if every frame is this close to a key, each takes its key's value
_SNAP_TOLERANCE_FRAMES = 1e-4  # Blender's distance within which a frame is on a key
_MIN_FRAME_COUNT = 100  # fewer frames are evaluated faster one by one
_MAX_KEYS_PER_FRAME = 4  # reading the keys of a denser curve is slower than evaluating it
_MAX_ITERATION_COUNT, _PARAMETER_TOLERANCE = 8, 1e-7  # of Newton's method for the parameter of a Bézier segment
_MIN_DERIVATIVE = 1e-12  # avoids a division by zero at a vertical tangent


def evaluate_curve(curve: FCurve, frames: FloatArray) -> FloatArray:
    """Return the (frames,) values of `curve`."""
    values = interpolate_keys(curve, frames)
    return evaluate_each_frame(curve, frames) if values is None else np.broadcast_to(values, len(frames))


def evaluate_each_frame(curve: FCurve, frames: FloatArray) -> FloatArray:
    return np.fromiter(map(curve.evaluate, frames.tolist()), np.float32, len(frames))


def interpolate_keys(curve: FCurve, frames: FloatArray) -> FloatArray | None:
    """Return the (frames,) values of `curve`, or (1,) if it is constant. Return None if Blender must evaluate it."""
    points = curve.keyframe_points
    if curve.modifiers or len(frames) < _MIN_FRAME_COUNT or not 0 < len(points) < _MAX_KEYS_PER_FRAME * len(frames):
        return None
    keys = read_property_array(points, "co", 2)
    times, key_values = keys.T
    if len(times) >= len(frames):
        key_indices = np.searchsorted(times, frames - KEY_TOLERANCE_FRAMES).clip(max=len(times) - 1)
        if np.abs(times[key_indices] - frames).max() <= KEY_TOLERANCE_FRAMES:
            return key_values[key_indices]
    modes = read_property_array(points, "interpolation", dtype=np.int32)[:, 0]
    left, right = (read_property_array(points, name, 2) for name in ("handle_left", "handle_right"))
    if modes.max() <= BEZIER and not np.ptp([key_values, left[:, 1], right[:, 1]]):
        return key_values[:1]
    if len(times) < 2 or (times[1:] <= times[:-1]).any():
        return None
    values, is_exact = _interpolate_segments(
        np.array([keys[:-1], right[:-1], left[1:], keys[1:]], float), modes, frames
    )
    if curve.extrapolation != "CONSTANT":
        is_exact &= (frames >= times[0]) & (frames <= times[-1])
    values[~is_exact] = evaluate_each_frame(curve, frames[~is_exact])
    return values


def _interpolate_segments(
    controls: FloatArray, modes: NDArray[Any], frames: FloatArray
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the values at `frames` with constant extrapolation, and the mask of those that equal Blender's.

    `controls`, (4, segments, 2), has the Bézier control points of each segment. The mask excludes easing modes, handles
    that reach beyond their segment, which Blender shortens, and the frames on which Newton's method did not converge.
    """
    (times, values), modes = controls.transpose(2, 0, 1), modes[:-1]
    is_bezier, lengths = modes == BEZIER, times[3] - times[0]
    handle_times = np.where(is_bezier, (times[1:3] - times[0]) / lengths, [[1 / 3], [2 / 3]])
    rises = np.where(modes == CONSTANT, 0, values[3] - values[0])
    handle_rises = np.where(is_bezier, values[1:3] - values[0], handle_times * rises)
    is_supported = (modes <= BEZIER) & (np.abs(handle_times - 0.5) <= 0.5).all(axis=0)
    segments = times[0, 1:].searchsorted(frames + _SNAP_TOLERANCE_FRAMES)
    table = [times[0], lengths, values[0], *_to_power_basis(handle_times, 1), *_to_power_basis(handle_rises, rises)]
    start, length, offset, x1, x2, x3, y1, y2, y3 = np.array(table).take(segments, axis=1)
    t = fractions = np.clip((frames - start) / length, 0, 1)
    for _ in range(_MAX_ITERATION_COUNT):
        derivatives = np.maximum(x1 + t * (2 * x2 + 3 * x3 * t), _MIN_DERIVATIVE)
        steps = (t * (x1 + t * (x2 + t * x3)) - fractions) / derivatives
        t, is_converged = np.clip(t - steps, 0, 1), np.abs(steps) < _PARAMETER_TOLERANCE
        if is_converged.all():
            break
    results = (offset + t * (y1 + t * (y2 + t * y3))).astype(np.float32)
    results[frames + _SNAP_TOLERANCE_FRAMES >= times[3, -1]] = values[3, -1]
    return results, is_converged & is_supported[segments]


def _to_power_basis(handles: FloatArray, end: FloatArray | float) -> list[FloatArray]:
    """Return the coefficients of t, t² and t³ for the Bézier control values 0, the two `handles` and `end`."""
    first, second = handles
    return [3 * first, 3 * (second - 2 * first), end + 3 * (first - second)]
