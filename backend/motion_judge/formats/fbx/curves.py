"""Decodes and evaluates one animation curve. Times are in seconds."""

from functools import cached_property

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import CorruptFbxError, FbxElement
from motion_judge.formats.fbx.key_times import KEY_TOLERANCE_S, KeyTimes
from motion_judge.formats.fbx.tangents import DEFAULT_WEIGHT, KeyAttributes, KeyFlag, Tangents, compute_tangents

# The attribute words of a linear key: its flags, two slopes, both handle weights at 1/3, and the velocities.
LINEAR_KEY_WORDS = np.array([0x6104, 0, 0, 0x0D050D05, 0], np.int32)
_BISECTION_STEPS = 30
_SLOPE, _REPEAT, _REPEAT_WITH_OFFSET, _MIRROR = b"KRAM"  # the codes of the extrapolation types


class Curve:
    """An AnimationCurve element with at least one key. Each array is decoded on first use."""

    def __init__(self, document: FbxDocument, curve_id: int) -> None:
        self._document, self.element = document, document.objects[curve_id]
        self.key_count = self.element.read_array_length(b"KeyTime")

    @cached_property
    def key_times(self) -> KeyTimes:
        return self._document.read_key_times(self.element)

    @property
    def times(self) -> FloatArray:
        return self.key_times.seconds

    @cached_property
    def values(self) -> FloatArray:
        if (value_count := self.element.read_array_length(b"KeyValueFloat")) != self.key_count:
            raise CorruptFbxError(f"a curve has {value_count:,} values for {self.key_count:,} keys")
        return self.element.read_array(b"KeyValueFloat").astype(float)

    @cached_property
    def attributes(self) -> KeyAttributes:
        """The attributes, which the file stores once per run of equal keys. Keys without any are linear."""
        names = (b"KeyAttrFlags", b"KeyAttrDataFloat", b"KeyAttrRefCount")
        run_count, data_length, run_length_count = map(self.element.read_array_length, names)
        if not run_count:
            return KeyAttributes(np.tile(LINEAR_KEY_WORDS, (self.key_count, 1)))
        if not data_length == 4 * run_count == 4 * run_length_count or run_count > self.key_count:
            raise CorruptFbxError("the attribute arrays of a curve differ in length")
        flags, data, run_lengths = map(self.element.read_array, names)
        if not (run_lengths.min() >= 0 and (run_ends := run_lengths.cumsum())[-1] >= self.key_count):
            raise CorruptFbxError("a curve has fewer attributes than keys")
        # ASCII files from version 7.2 on print the bit patterns as integers.
        has_bit_patterns = data.dtype != np.float32 and (data == np.rint(data)).all()
        data_words = data.astype(np.int64) if has_bit_patterns else data.astype(np.float32).view(np.int32)
        runs = np.column_stack([flags.astype(np.int64), data_words.reshape(-1, 4)]).astype(np.int32)
        return KeyAttributes(runs[np.searchsorted(run_ends, np.arange(self.key_count), side="right")])

    @cached_property
    def tangents(self) -> Tangents:
        return compute_tangents(self.times, self.values, self.attributes)

    @cached_property
    def extrapolations(self) -> list[tuple[int, float] | None]:
        """The type and the repetition count before and after the keys, or None where the curve is constant."""
        return [
            _read_extrapolation(self.element.find_child(name)) for name in (b"Pre-Extrapolation", b"Post-Extrapolation")
        ]

    def evaluate(self, times: FloatArray) -> FloatArray:
        """Return the values at the ascending `times`."""
        first, last = self.key_times.first, self.key_times.last
        if first == last:
            return np.full(len(times), self.values[-1])
        if times[0] > first - KEY_TOLERANCE_S and times[-1] < last + KEY_TOLERANCE_S:
            return self._interpolate(times)
        values = self._interpolate(times)
        for side, distances in enumerate((first - times, times - last)):
            if (extrapolation := self.extrapolations[side]) and (is_outside := distances > KEY_TOLERANCE_S).any():
                values[is_outside] = self._extrapolate(distances[is_outside], side, *extrapolation)
        return values

    def _interpolate(self, times: FloatArray) -> FloatArray:
        keys, offsets, is_between = self.key_times.locate_samples(times)
        values = self.values[keys]
        if is_between is None:
            return values
        keys = keys[is_between]
        durations, rises = self.times[keys + 1] - self.times[keys], self.values[keys + 1] - self.values[keys]
        fractions, flags = offsets[is_between] / durations, self.attributes.words[keys, 0]
        is_constant = flags & KeyFlag.CONSTANT != 0
        changes = rises * np.where(is_constant, flags & KeyFlag.STEP_AT_START != 0, fractions)
        if (is_cubic := (flags & KeyFlag.CUBIC != 0) & ~is_constant).any():
            tangents = Tangents(*(array[keys] for array in self.tangents))
            changes = np.where(is_cubic, _evaluate_segments(fractions, durations, rises, tangents), changes)
        values[is_between] += changes
        return values

    def _extrapolate(self, distances: FloatArray, side: int, kind: int, max_repetitions: float) -> FloatArray:
        """Return the values `distances` seconds before the first key (`side` 0) or after the last (`side` 1)."""
        direction, duration = 2 * side - 1, self.times[-1] - self.times[0]
        if kind == _SLOPE:
            slope = self.tangents.end_slopes[-1] if side else self.tangents.start_slopes[0]
            return self.values[-side] + direction * slope * distances
        cycles = np.minimum(distances / duration, max_repetitions)
        repetitions = np.minimum(np.floor(cycles + KEY_TOLERANCE_S / duration), max_repetitions - 1)
        phases = (cycles - repetitions).clip(0, 1)
        is_reversed = ((kind == _MIRROR) & (repetitions % 2 == 0)) ^ (side == 0)
        values = self._interpolate(self.times[0] + np.where(is_reversed, 1 - phases, phases) * duration)
        offset = direction * (self.values[-1] - self.values[0]) if kind == _REPEAT_WITH_OFFSET else 0
        return values + offset * (repetitions + 1)


def _read_extrapolation(element: FbxElement | None) -> tuple[int, float] | None:
    if element is None:
        return None
    kind, count = element.read_value(b"Type"), element.read_value(b"Repetition")
    kind = kind[0] if isinstance(kind, bytes) and kind else kind  # ASCII files have the letter itself
    if kind not in (_SLOPE, _REPEAT, _REPEAT_WITH_OFFSET, _MIRROR) or (count == 0 and kind != _SLOPE):
        return None
    return int(kind), count if isinstance(count, int) and count > 0 else np.inf


def _evaluate_segments(
    fractions: FloatArray, durations: FloatArray, rises: FloatArray, tangents: Tangents
) -> FloatArray:
    """Return the change in value from the start of each cubic segment, after `fractions` of its duration."""
    start_slopes, end_slopes, start_weights, end_weights = tangents
    parameters = fractions
    if (start_weights != DEFAULT_WEIGHT).any() or (end_weights != DEFAULT_WEIGHT).any():
        parameters = np.full_like(fractions, 0.5)
        for step in 0.5 ** np.arange(2, _BISECTION_STEPS):
            is_early = _evaluate_bezier(parameters, start_weights, 1 - end_weights, 1.0) < fractions
            parameters += np.where(is_early, step, -step)
    return _evaluate_bezier(
        parameters, start_slopes * start_weights * durations, rises - end_slopes * end_weights * durations, rises
    )


def _evaluate_bezier(t: FloatArray, first: FloatArray, second: FloatArray, end: FloatArray | float) -> FloatArray:
    """Evaluate the cubic Bézier curve with the control points 0, `first`, `second` and `end`."""
    return t * (3 * (1 - t) * ((1 - t) * first + t * second) + t * t * end)
