"""Locates sample times among the key times of a curve."""

from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.formats.fbx.elements import CorruptFbxError

KEY_TOLERANCE_S = 1e-4  # a sample this close to a key takes its value, so that rounding cannot delay a step


class KeyLookup(NamedTuple):
    """The position of each sample time among the keys."""

    indices: IntArray  # of the last key at or before each sample, or 0
    offsets: FloatArray  # seconds after that key
    is_between: BoolArray | None  # whether each sample lies inside a segment; None if none does


class KeyTimes:
    """Ascending times in seconds. The last lookup is cached, since all curves of a baked take make the same one."""

    def __init__(self, seconds: FloatArray) -> None:
        if not (np.isfinite(seconds[0] + seconds[-1]) and (seconds[1:] >= seconds[:-1]).all()):
            raise CorruptFbxError("the key times of a curve are not increasing")
        self.seconds, self.first, self.last = seconds, float(seconds[0]), float(seconds[-1])
        self._cached: tuple[FloatArray, KeyLookup] | None = None

    def find_segments(self, times: FloatArray) -> IntArray:
        """Return the index of the last key at or before each of `times`, or -1."""
        return self.seconds.searchsorted(times + KEY_TOLERANCE_S, side="right") - 1

    def locate_samples(self, times: FloatArray) -> KeyLookup:
        """Return the lookup of `times`, which the caller must not modify afterwards."""
        if self._cached and self._cached[0] is times:
            return self._cached[1]
        indices = np.maximum(self.find_segments(times), 0)
        offsets = times - self.seconds[indices]
        is_between = (offsets > KEY_TOLERANCE_S) & (indices < len(self.seconds) - 1)
        lookup = KeyLookup(indices, offsets, is_between if is_between.any() else None)
        if len(times) <= len(self.seconds):  # so that the key limit also bounds the cache
            self._cached = times, lookup
        return lookup
