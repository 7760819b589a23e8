"""Sample times of an action, and linear mappings between frame ranges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import FCurve
from numpy.typing import ArrayLike, NDArray

from .. import actions

TOLERANCE_FRAMES = 0.02  # key times are float32, which has this resolution at frame 200,000
BAKED_KEY_RATE_RANGE = (11.9, 480.0)  # keys per second; sparser keys are treated as hand-keyed
_MAX_INSPECTED_CURVE_COUNT = 12
_INTEGER_TOLERANCE_FRAMES = 1e-3  # a range end this close to an integer frame is rounded to it
_MAX_SINGLE_STEP_RATIO = 1.5  # a key interval below this multiple of the shortest one spans one grid step


@dataclass(frozen=True)
class SampleTimes:
    """Evenly spaced scene frames."""

    first: float
    step: float
    count: int

    def __getitem__(self, index: int) -> float:
        return self.first + index * self.step

    def get_frames(self, sample_indices: ArrayLike) -> NDArray[np.float64]:
        """Return the scene frame of each of `sample_indices`."""
        return self.first + np.asarray(sample_indices, np.float64) * self.step


@dataclass(frozen=True)
class FrameMapping:
    """A linear mapping `offset + scale * frame`, such as from action frames to scene frames."""

    offset: float = 0.0
    scale: float = 1.0

    def __call__(self, frame: float) -> float:
        return self.offset + self.scale * frame

    @property
    def inverse(self) -> "FrameMapping":
        return FrameMapping(-self.offset / self.scale, 1 / self.scale)

    def compose_with(self, other: "FrameMapping") -> "FrameMapping":
        """Return the mapping that applies this mapping first and `other` second."""
        return FrameMapping(other(self.offset), other.scale * self.scale)

    def map_range(self, first: float, last: float) -> tuple[int, int]:
        """Map `first` and `last`, and return them rounded to integers in ascending order."""
        ends = round(self(first)), round(self(last))
        return min(ends), max(ends)


def create_per_frame_times(first: float, last: float) -> SampleTimes:
    """Return one sample per frame from `first` to `last`.

    A fractional length shortens the step slightly, so that `last`, which closes a loop, is sampled exactly.
    """
    first, last = (round(end) if abs(end - round(end)) < _INTEGER_TOLERANCE_FRAMES else end for end in (first, last))
    step_count = max(0, math.ceil(last - first - _INTEGER_TOLERANCE_FRAMES))
    return SampleTimes(first, (last - first) / step_count if step_count else 1.0, step_count + 1)


def create_grid_times(first: float, last: float, origin: float, step: float) -> SampleTimes | None:
    """Return the grid points `origin + n * step` from `first` to `last`, or None if there are fewer than two."""
    start, end = (
        math.ceil((first - origin - TOLERANCE_FRAMES) / step),
        math.floor((last - origin + TOLERANCE_FRAMES) / step),
    )
    return SampleTimes(origin + start * step, step, end - start + 1) if end > start else None


def get_key_range(fcurves: Sequence[FCurve]) -> tuple[float, float] | None:
    """Return the first and last keyed frame of `fcurves`, or None if they have no keys."""
    ranges = [curve.range()[:] for curve in fcurves if curve.keyframe_points or curve.sampled_points]
    return (min(key_range[0] for key_range in ranges), max(key_range[1] for key_range in ranges)) if ranges else None


def detect_baked_grid(fcurves: Sequence[FCurve], fps: float) -> tuple[float, float] | None:
    """Return (origin, step) in frames if the keys are baked on a uniform grid, as a 30 Hz glTF in a 24 fps scene.

    Baked keys are interpolated linearly, so sampling them at another rate would appear as jitter.
    """
    # a hand-edited curve has a different key count
    curves_by_key_count = {len(curve.keyframe_points): curve for curve in fcurves}
    densest = [
        curves_by_key_count[count]
        for count in sorted(curves_by_key_count, reverse=True)[:_MAX_INSPECTED_CURVE_COUNT]
        if count > 1
    ]
    if not densest or any(curve.modifiers and curve.modifiers[-1].type != "CYCLES" for curve in fcurves):
        return None
    times = _read_key_times(densest[0])
    gaps = np.diff(times)
    if gaps.min() < TOLERANCE_FRAMES:
        return None
    step = float(gaps.sum() / np.round(gaps / np.median(gaps[gaps < _MAX_SINGLE_STEP_RATIO * gaps.min()])).sum())
    if abs(step - 1) * len(times) < TOLERANCE_FRAMES:
        step = 1.0
    if not BAKED_KEY_RATE_RANGE[0] <= fps / step <= BAKED_KEY_RATE_RANGE[1]:
        return None
    if step > 1 and densest[0].keyframe_points[0].interpolation != "LINEAR":
        return None
    for curve in densest:
        grid_positions = (_read_key_times(curve) - times[0]) / step
        if np.abs(grid_positions - np.round(grid_positions)).max() * step > TOLERANCE_FRAMES:
            return None
    return float(times[0]), step


def _read_key_times(curve: FCurve) -> NDArray[np.float64]:
    return actions.read_property_array(curve.keyframe_points, "co", 2)[:, 0].astype(np.float64)
