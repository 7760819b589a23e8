"""Keyframes of one F-curve as a structured array, and splicing that preserves the curve outside the new segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import FCurve, Keyframe
from numpy.typing import NDArray

from ..actions import BEZIER, CONSTANT, LINEAR
from ..curve_values import evaluate_curve
from ..transforms import FloatArray

FRAME_TOLERANCE = 0.02  # frames; Blender merges keys that are within 0.01 frames
_MAX_HANDLE_RATIO = 1.5  # of a new key's handle length; a longer handle could overshoot the next key
_MAX_BAKED_KEY_SPACING = 2.1  # samples
_BISECTION_ITERATION_COUNT = 40  # resolves the curve parameter beyond float32 precision
_POINT_FIELDS = ("co", "handle_left", "handle_right")
_FLOAT_FIELDS = ("back", "amplitude", "period")
_ENUM_FIELDS = ("interpolation", "easing", "type", "handle_left_type", "handle_right_type")
_BOOLEAN_FIELDS = ("select_control_point", "select_left_handle", "select_right_handle")
KEY_DTYPE = np.dtype(
    [(name, np.float32, 2) for name in _POINT_FIELDS]
    + [(name, np.float32) for name in _FLOAT_FIELDS]
    + [(name, np.int32) for name in _ENUM_FIELDS]
    + [(name, bool) for name in _BOOLEAN_FIELDS]
)
_RAW_KEY_DTYPE = np.dtype((np.void, KEY_DTYPE.itemsize))
_HANDLE_TYPES = Keyframe.bl_rna.properties["handle_left_type"].enum_items
FREE, ALIGNED, VECTOR, AUTO = (int(_HANDLE_TYPES[name].value) for name in ("FREE", "ALIGNED", "VECTOR", "AUTO_CLAMPED"))


@dataclass(frozen=True)
class KeySegment:
    """New values on a run of frames. A `pinned` end lies on the original curve, which continues from there."""

    frames: FloatArray
    values: FloatArray
    pinned: tuple[bool, bool]


def find_runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    """Return the start and the exclusive stop index of each run of True in `mask`."""
    runs: list[list[int]] = np.flatnonzero(np.diff(np.r_[False, mask, False])).reshape(-1, 2).tolist()
    return runs


def dilate_mask(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return `mask` with the neighbours of each True element set as well."""
    dilated: NDArray[np.bool_] = mask | np.r_[mask[1:], False] | np.r_[False, mask[:-1]]
    return dilated


def find_segments(
    frames: FloatArray, values: FloatArray, is_changed: NDArray[np.bool_], needs_key: NDArray[np.bool_]
) -> list[KeySegment]:
    """Return a segment for each run of the mask `needs_key`. An end that is not in `is_changed` is pinned."""
    return [
        KeySegment(frames[start:stop], values[start:stop], (not is_changed[start], not is_changed[stop - 1]))
        for start, stop in find_runs(needs_key)
    ]


def read_keys(curve: FCurve) -> NDArray[Any]:
    """Return the keyframes of `curve` as an array of `KEY_DTYPE`."""
    keys = np.zeros(len(curve.keyframe_points), KEY_DTYPE)
    for name in KEY_DTYPE.names or ():
        column = np.ascontiguousarray(keys[name])
        curve.keyframe_points.foreach_get(name, column.reshape(-1))
        keys[name] = column
    return keys


def write_keys(curve: FCurve, keys: NDArray[Any], current_keys: NDArray[Any] | None = None) -> None:
    """Replace the keyframes of `curve` with `keys`, without recalculating any handle.

    If the curve's `current_keys` are given, the fields that are equal in both are not written.
    """
    points = curve.keyframe_points
    if len(points) > len(keys):
        points.clear()
    if len(points) < len(keys):
        points.add(len(keys) - len(points))
    for name in KEY_DTYPE.names or ():
        if current_keys is None or not np.array_equal(keys[name], current_keys[name]):
            points.foreach_set(name, np.ascontiguousarray(keys[name]).reshape(-1))


def evaluate_without_modifiers(curve: FCurve, frames: FloatArray) -> FloatArray:
    """Evaluate `curve` at `frames`, without the modifiers that Blender would apply again to new keys."""
    modifiers = [modifier for modifier in curve.modifiers if modifier.type != "CYCLES" and not modifier.mute]
    for modifier in modifiers:
        modifier.mute = True
    values = evaluate_curve(curve, frames).astype(float)
    for modifier in modifiers:
        modifier.mute = False
    return values


def is_baked(curves: Sequence[FCurve], frames: FloatArray) -> bool:
    """Return whether most animated `curves` have a key on at least every second of the evenly spaced `frames`."""
    step = abs(frames[-1] - frames[0]) / max(len(frames) - 1, 1)
    spacings = [
        (curve.range()[1] - curve.range()[0]) / (len(curve.keyframe_points) - 1)
        for curve in curves
        if len(curve.keyframe_points) > 2
    ]
    return bool(spacings and np.median(spacings) < _MAX_BAKED_KEY_SPACING * step)


def find_eased_segments(keys: NDArray[Any]) -> FloatArray:
    """Return the (segments, 2) frame ranges that use an easing mode such as Bounce, which a new key cannot split."""
    indices = np.flatnonzero(keys["interpolation"][:-1] > BEZIER)
    return np.column_stack([keys["co"][indices, 0], keys["co"][indices + 1, 0]])


def splice_keys(keys: NDArray[Any], segments: list[KeySegment]) -> NDArray[Any]:
    """Return `keys` with the range of each of `segments` replaced. `segments` must be sorted and disjoint."""
    parts: list[NDArray[Any]] = []
    remaining = keys.copy()
    for segment in segments:
        new_keys = _create_keys(segment, keys)
        before, first, remaining = _split_keys(remaining, new_keys[0])
        _, last, remaining = _split_keys(_concatenate_keys([first, remaining]), new_keys[-1])
        for index, original_key, side, pinned in (
            (0, first, "left", segment.pinned[0]),
            (-1, last, "right", segment.pinned[1]),
        ):
            if pinned and len(keys):
                inner_handle = "handle_right" if side == "left" else "handle_left"
                _copy_boundary_key(new_keys, index, original_key[0], inner_handle)
        parts += [before, new_keys[:-1]]
        remaining = _concatenate_keys([new_keys[-1:], remaining])
    return _concatenate_keys([*parts, remaining])


def create_constant_key(frame: float, value: float) -> NDArray[Any]:
    """Return an array of one Bézier key with flat handles."""
    keys = np.zeros(1, KEY_DTYPE)
    keys["co"], keys["handle_left"], keys["handle_right"] = (frame, value), (frame - 1, value), (frame + 1, value)
    keys["interpolation"] = BEZIER
    keys["handle_left_type"] = keys["handle_right_type"] = ALIGNED
    return keys


def create_linear_keys(frames: FloatArray, values: FloatArray) -> NDArray[Any]:
    keys = np.zeros(len(frames), KEY_DTYPE)
    keys["co"] = keys["handle_left"] = keys["handle_right"] = np.column_stack([frames, values])
    keys["interpolation"] = LINEAR
    keys["handle_left_type"] = keys["handle_right_type"] = AUTO
    return keys


def replace_key_range(keys: NDArray[Any], new_keys: NDArray[Any], first: float, last: float) -> NDArray[Any]:
    """Return `keys` with those on the frames `first` to `last` replaced by `new_keys`."""
    start, stop = keys["co"][:, 0].searchsorted([first - FRAME_TOLERANCE, last + FRAME_TOLERANCE]).tolist()
    return _concatenate_keys([keys[:start], new_keys, keys[stop:]])


def insert_key(keys: NDArray[Any], frame: float) -> NDArray[Any]:
    """Return `keys`, which must not be empty, with a key on `frame` that preserves the shape of the curve."""
    if keys["co"][0, 0] - FRAME_TOLERANCE < frame < keys["co"][-1, 0] + FRAME_TOLERANCE:
        return _concatenate_keys(list(_split_keys(keys.copy(), create_constant_key(frame, 0)[0])))
    is_before = frame < keys["co"][0, 0]
    parts = [create_constant_key(frame, keys["co"][0 if is_before else -1, 1]), keys]
    keys = _concatenate_keys(parts if is_before else parts[::-1])
    left, right = keys[:2] if is_before else keys[-2:]  # the new segment must be flat, as the extrapolation was
    handle = np.array([(right["co"][0] - left["co"][0]) / 3, 0])
    for key, name, offset in ((left, "handle_right", handle), (right, "handle_left", -handle)):
        freeze_handles(key)
        if key[name][1] != key["co"][1]:
            key["handle_left_type"] = key["handle_right_type"] = FREE
        key[name] = key["co"] + offset
    left["interpolation"] = BEZIER
    return keys


def map_key_values(keys: NDArray[Any], first_frame: float, sign: float, offset: float) -> NDArray[Any]:
    """Return `keys` with the values from `first_frame` on multiplied by `sign` and shifted by `offset`."""
    keys, start = keys.copy(), keys["co"][:, 0].searchsorted(first_frame - FRAME_TOLERANCE)
    for name in _POINT_FIELDS:
        keys[name][start:, 1] = sign * keys[name][start:, 1] + offset
    return keys


def _concatenate_keys(parts: list[NDArray[Any]]) -> NDArray[Any]:
    # concatenating structured arrays is several times slower
    return np.concatenate([part.view(_RAW_KEY_DTYPE) for part in parts]).view(KEY_DTYPE)


def _copy_boundary_key(keys: NDArray[Any], index: int, original: Any, inner_handle: str) -> None:
    """Copy `original` to `keys[index]`, and shorten `inner_handle` if it would overshoot the next new key."""
    key = keys[index]  # a view
    handle, interpolation = key[inner_handle].copy(), key["interpolation"]
    keys[index] = original
    if inner_handle == "handle_right" and original["interpolation"] > BEZIER:
        key["interpolation"] = interpolation
    handle_length, max_length = (abs(point[0] - key["co"][0]) for point in (original[inner_handle], handle))
    if handle_length > _MAX_HANDLE_RATIO * max_length:
        key[inner_handle] = key["co"] + (original[inner_handle] - key["co"]) * max_length / handle_length
        freeze_handles(key)


def _create_keys(segment: KeySegment, original_keys: NDArray[Any]) -> NDArray[Any]:
    """Return the keys of `segment`, with the interpolation modes of `original_keys` at the same frames."""
    frames, values = segment.frames, segment.values
    keys = np.zeros(len(frames), KEY_DTYPE)
    keys["co"] = np.column_stack([frames, values])
    handle_offsets = np.gradient(keys["co"], axis=0) / 3
    keys["handle_left"], keys["handle_right"] = keys["co"] - handle_offsets, keys["co"] + handle_offsets
    keys["handle_left_type"] = keys["handle_right_type"] = AUTO
    keys["interpolation"] = BEZIER
    if len(original_keys):
        original_modes = original_keys["interpolation"][
            np.maximum(original_keys["co"][:, 0].searchsorted(frames + FRAME_TOLERANCE) - 1, 0)
        ]
        keys["interpolation"] = np.minimum(original_modes, BEZIER)
    return keys


def _split_keys(keys: NDArray[Any], template: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Split `keys` at the frame of `template` into (before, one key that preserves the curve's shape, after)."""
    frame = float(template["co"][0])
    index = int(keys["co"][:, 0].searchsorted(frame - FRAME_TOLERANCE))
    if index < len(keys) and keys["co"][index, 0] < frame + FRAME_TOLERANCE:
        return keys[:index], keys[index : index + 1], keys[index + 1 :]
    before, key, after = keys[:index], np.array([template], KEY_DTYPE), keys[index:]
    if not len(keys):
        return before, key, after
    key["handle_left_type"] = key["handle_right_type"] = FREE
    if not len(before) or not len(after):  # outside the key range, where the curve is constant
        key["interpolation"] = LINEAR
        key["co"][0, 1] = key["handle_left"][0, 1] = key["handle_right"][0, 1] = keys["co"][
            min(index, len(keys) - 1), 1
        ]
        if len(before):
            before["interpolation"][-1] = LINEAR
        return before, key, after
    left, right = before[-1], after[0]
    key["interpolation"] = left["interpolation"]
    if left["interpolation"] == BEZIER:
        left["handle_right"], key["handle_left"], key["co"], key["handle_right"], right["handle_left"] = (
            _subdivide_bezier(left, right, frame)
        )
        key["handle_left_type"] = key["handle_right_type"] = ALIGNED
        freeze_handles(left)
        freeze_handles(right)
    else:
        weight = (frame - left["co"][0]) / (right["co"][0] - left["co"][0]) * (left["interpolation"] != CONSTANT)
        value_offset = left["co"][1] + weight * (right["co"][1] - left["co"][1]) - key["co"][0, 1]
        for name in _POINT_FIELDS:
            key[name][0, 1] += value_offset
    return before, key, after


def _subdivide_bezier(left: Any, right: Any, frame: float) -> tuple[FloatArray, ...]:
    """Return the five inner control points of the Bézier segment split at `frame`, by de Casteljau's algorithm."""
    start, end = left["co"].astype(float), right["co"].astype(float)
    # As in Blender, a handle is clamped to the length of the segment.
    outward, inward = (
        handle * min((end[0] - start[0]) / max(abs(handle[0]), 1e-9), 1)
        for handle in (left["handle_right"] - start, right["handle_left"] - end)
    )
    points = np.array([start, start + outward, end + inward, end])
    low, high = 0.0, 1.0
    for _ in range(_BISECTION_ITERATION_COUNT):
        parameter = (low + high) / 2
        first = points[:-1] + parameter * np.diff(points, axis=0)
        second = first[:-1] + parameter * np.diff(first, axis=0)
        middle = second[0] + parameter * (second[1] - second[0])
        low, high = (parameter, high) if middle[0] < frame else (low, parameter)
    return first[0], second[0], middle, second[1], first[2]


def freeze_handles(key: Any) -> None:
    """Make the handles of `key` manual, so that Blender does not recalculate them from the new neighbours."""
    for name in ("handle_left_type", "handle_right_type"):
        key[name] = FREE if key[name] in (FREE, VECTOR) else ALIGNED
