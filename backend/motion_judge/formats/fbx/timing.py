"""Chooses the sample times of a take, and numbers its frames as Blender's importer does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.curves import Curve
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.frame_rate import frame_time_to_fps

_RATES_BY_TIME_MODE = {
    **{1: 120.0, 2: 100.0, 3: 60.0, 4: 50.0, 5: 48.0, 6: 30.0, 7: 30.0, 10: 25.0, 11: 24.0, 15: 96.0, 16: 72.0},
    **{mode: rate * 1000 / 1001 for mode, rate in {8: 30, 9: 30, 13: 24, 17: 60, 18: 120}.items()},
}
_DEFAULT_BINARY_RATE, _DEFAULT_ASCII_RATE = 25.0, 30.0  # Blender has one importer for each encoding
_FIRST_FRAME = 1  # at time zero
_BAKED_RATE_RANGE = (11.9, 480.0)  # keys per second; sparser keys are hand-keyed
_GRID_TOLERANCE = 0.02  # in steps
_MIN_ON_GRID_FRACTION = 0.9  # some exporters add keys between frames, where Euler angles wrap around
_STEP_QUANTILE = 0.3  # of the intervals between keys: above those extra keys, and below the gaps of key reduction
_MIN_BAKED_KEY_COUNT = 4


@dataclass(frozen=True)
class SceneClock:
    """The scene's frame rate, and the mapping from seconds to frame numbers."""

    fps: float
    numbering_rate: float

    @classmethod
    def from_document(cls, document: FbxDocument) -> "SceneClock":
        is_binary, custom_rate = document.header.is_binary, document.settings.get_number(b"CustomFrameRate")
        default_rate = _DEFAULT_BINARY_RATE if is_binary else _DEFAULT_ASCII_RATE
        time_mode = int(document.settings.get_number(b"TimeMode"))
        fps = _RATES_BY_TIME_MODE.get(time_mode, custom_rate if custom_rate >= 1 else default_rate)
        return cls(fps, round(fps) if is_binary else fps)

    def seconds_to_frame(self, seconds: float) -> float:
        return round(_FIRST_FRAME + seconds * self.numbering_rate, 3)


@dataclass(frozen=True)
class SampleGrid:
    start: float  # seconds
    fps: float
    sample_count: int

    def compute_times(self) -> FloatArray:
        return self.start + np.arange(self.sample_count) / self.fps


def choose_grid(curves: Sequence[Curve], start: float, end: float, scene_fps: float) -> SampleGrid:
    """Return samples from `start` to `end` seconds: on the keys of baked `curves`, or else at about `scene_fps`."""
    if baked_grid := _detect_baked_grid(curves, scene_fps):
        origin, fps = baked_grid
        first = math.ceil((start - origin) * fps - _GRID_TOLERANCE)
        last = math.floor((end - origin) * fps + _GRID_TOLERANCE)
        if last > first:
            return SampleGrid(origin + first / fps, fps, last - first + 1)
    frame_count = (end - start) * scene_fps
    step_count = math.ceil(frame_count - _GRID_TOLERANCE)
    if not step_count or abs(frame_count - step_count) <= _GRID_TOLERANCE:
        return SampleGrid(start, scene_fps, step_count + 1)
    return SampleGrid(start, step_count / (end - start), step_count + 1)  # the last key, which closes a loop, is kept


def _detect_baked_grid(curves: Sequence[Curve], scene_fps: float) -> tuple[float, float] | None:
    """Return the time of one key and the key rate, if the densest of `curves` is baked.

    Sampling baked keys at another rate than their own would appear as jitter.
    """
    densest = max(curves, key=lambda curve: curve.key_count)
    times = densest.times
    intervals = np.diff(times)
    if len(times) < _MIN_BAKED_KEY_COUNT:
        return None
    step = float(np.quantile(intervals, _STEP_QUANTILE, method="lower"))
    if not _BAKED_RATE_RANGE[0] * step <= 1 <= _BAKED_RATE_RANGE[1] * step:
        return None
    is_single_step = np.abs(intervals - step) < 5 * _GRID_TOLERANCE * step  # times may be rounded to milliseconds
    origin, mean_step = float(times[is_single_step.argmax()]), float(intervals[is_single_step].mean())
    for fps in (scene_fps, frame_time_to_fps(mean_step, _GRID_TOLERANCE * step / len(times)), 1 / mean_step):
        if abs(fps * step - 1) < 0.5 and _compute_on_grid_fraction(times, origin, fps) >= _MIN_ON_GRID_FRACTION:
            break
    else:
        return None
    # Below the scene's rate, samples must not skip a key or the shape of a segment.
    is_lossless = fps >= scene_fps * (1 - _GRID_TOLERANCE) or (
        densest.attributes.is_linear[:-1].all()
        and all(_compute_on_grid_fraction(curve.times, origin, fps) == 1 for curve in curves if curve.key_count > 2)
    )
    return (origin, fps) if is_lossless else None


def _compute_on_grid_fraction(times: FloatArray, origin: float, fps: float) -> float:
    steps = (times - origin) * fps
    return float(np.mean(np.abs(steps - np.rint(steps)) < _GRID_TOLERANCE))
