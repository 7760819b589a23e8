"""Chooses the sample times of a glTF animation and evaluates its curves."""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.formats.frame_rate import frame_time_to_fps
from motion_judge.formats.gltf.schema import Interpolation
from motion_judge.motion import rotations as rot

_DEFAULT_FPS = 30.0
_SCENE_RATES = (_DEFAULT_FPS, 24.0, 25.0, 60.0)
_MIN_BAKED_FPS = 11.9  # evenly spaced keys at a lower rate are hand-keyed, so the curve between them is sampled
_TIME_TOLERANCE_S = 6e-4  # some exporters round times to milliseconds
_GRID_TOLERANCE = 0.07  # in frames


@dataclass(frozen=True)
class SampleGrid:
    """Evenly spaced times from the first key to the last."""

    key_times: FloatArray  # seconds, increasing
    sample_count: int
    fps: float

    def compute_times(self) -> FloatArray:
        """Return the (sample_count,) times. Keys on the grid keep theirs, so that no sample precedes its step."""
        times: FloatArray = np.linspace(self.key_times[0], self.key_times[-1], self.sample_count)
        if self.sample_count > 1 and _are_keys_on_grid(self.key_times, self.sample_count - 1):
            times[np.rint(_times_to_frames(self.key_times, self.sample_count - 1)).astype(int)] = self.key_times
        return times


def choose_grid(key_times: FloatArray) -> SampleGrid:
    """Return a grid at the rate of `key_times` if they are baked, else at a scene rate that fits, else near 30 fps."""
    duration, gaps = float(key_times[-1] - key_times[0]), np.diff(key_times)
    gaps = gaps[gaps > _TIME_TOLERANCE_S]
    if not len(gaps):
        return SampleGrid(key_times[-1:], 1, _DEFAULT_FPS)
    key_step_count = int(np.rint(gaps / gaps[gaps < 1.5 * gaps.min()].mean()).sum())
    is_baked = key_step_count / duration > _MIN_BAKED_FPS and key_step_count <= 2 * len(gaps)
    candidates = [key_step_count] * is_baked + [
        round(duration * fps) for fps in _SCENE_RATES if _is_near_integer(duration * fps)
    ]
    step_count = next(
        (step_count for step_count in candidates if _are_keys_on_grid(key_times, step_count)),
        max(1, round(duration * _DEFAULT_FPS)),
    )
    return SampleGrid(
        key_times, step_count + 1, frame_time_to_fps(duration / step_count, _TIME_TOLERANCE_S / step_count)
    )


def _is_near_integer(frames: float) -> bool:
    return frames > 0.5 and abs(frames - round(frames)) < _GRID_TOLERANCE


def _times_to_frames(key_times: FloatArray, step_count: int) -> FloatArray:
    frames: FloatArray = (key_times - key_times[0]) / (key_times[-1] - key_times[0]) * step_count
    return frames


def _are_keys_on_grid(key_times: FloatArray, step_count: int) -> bool:
    frames = _times_to_frames(key_times, step_count)
    return bool(np.abs(frames - np.rint(frames)).max() < _GRID_TOLERANCE)


@dataclass(frozen=True)
class KeyLookup:
    """The keys that enclose each sample time, and the interpolation weights. Outside its keys a curve is constant."""

    previous_indices: IntArray
    next_indices: IntArray
    weights: FloatArray
    intervals: FloatArray  # seconds between the two keys
    is_on_keys: bool

    @classmethod
    def from_times(cls, key_times: FloatArray, times: FloatArray) -> "KeyLookup":
        previous_indices = np.maximum(np.searchsorted(key_times, times, side="right") - 1, 0)
        next_indices = np.minimum(previous_indices + 1, len(key_times) - 1)
        intervals = key_times[next_indices] - key_times[previous_indices]
        weights = np.maximum(times - key_times[previous_indices], 0) / np.where(intervals > 0, intervals, np.inf)
        return cls(previous_indices, next_indices, weights[:, None], intervals[:, None], not weights.any())


def evaluate_curve(values: FloatArray, interpolation: Interpolation, lookup: KeyLookup) -> FloatArray:
    """Interpolate the vectors or quaternions `values` at `lookup`, as in appendix C of the glTF specification.

    The resulting quaternions are not normalised.
    """
    t = lookup.weights
    if interpolation == "CUBICSPLINE":
        in_tangents, points, out_tangents = values[0::3], values[1::3], values[2::3]
        smoothstep = t * t * (3 - 2 * t)
        slopes = (
            lookup.intervals
            * t
            * (t - 1)
            * ((t - 1) * out_tangents[lookup.previous_indices] + t * in_tangents[lookup.next_indices])
        )
        curve: FloatArray = (
            (1 - smoothstep) * points[lookup.previous_indices] + smoothstep * points[lookup.next_indices] + slopes
        )
        return curve
    if (
        lookup.is_on_keys
        or interpolation == "STEP"
        or (len(values) == 2 and values[0].tobytes() == values[1].tobytes())
    ):
        return values[lookup.previous_indices]
    start, end = values[lookup.previous_indices].astype(float), values[lookup.next_indices].astype(float)
    if values.shape[1] == 3:
        interpolated: FloatArray = start + t * (end - start)
        return interpolated
    # Slerp does not depend on the component order, so XYZW needs no conversion.
    return rot.slerp_quats(rot.normalize_vectors(start), rot.normalize_vectors(end), t[:, 0])
