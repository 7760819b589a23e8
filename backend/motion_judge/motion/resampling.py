"""Resampling and trimming of clips."""

from dataclasses import replace

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

_INDEX_TOLERANCE = 1e-3  # samples; keeps a rounded frame rate from dropping the last pose


def get_resample_indices(sample_count: int, fps: float, new_fps: float) -> FloatArray:
    """Return the fractional indices at which `new_fps` samples a sequence of `sample_count` samples at `fps`."""
    step = fps / new_fps
    return np.minimum(np.arange(int((sample_count - 1 + _INDEX_TOLERANCE) / step) + 1) * step, sample_count - 1)


def _find_bracketing_samples(
    sample_count: int, fractional_indices: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    before = np.minimum(np.maximum(fractional_indices + _INDEX_TOLERANCE, 0).astype(np.intp), sample_count - 1)
    return before, np.minimum(before + 1, sample_count - 1), (fractional_indices - before).astype(np.float32)


def interpolate_vectors(values: FloatArray, fractional_indices: FloatArray) -> FloatArray:
    """Interpolate `values` linearly along axis 0 at `fractional_indices`."""
    before, after, weight = _find_bracketing_samples(len(values), fractional_indices)
    interpolated: FloatArray = values[before]
    if weight.any():
        interpolated = interpolated + (values[after] - interpolated) * weight.reshape(-1, *[1] * (values.ndim - 1))
    return interpolated


def interpolate_rotations(quats: FloatArray, fractional_indices: FloatArray) -> FloatArray:
    """Interpolate (samples, joints, 4) `quats` spherically at `fractional_indices`."""
    before, after, weight = _find_bracketing_samples(len(quats), fractional_indices)
    if np.abs(weight).max() < _INDEX_TOLERANCE:
        return quats[before]
    return rot.slerp_quats(quats[before], quats[after], weight[:, None])


def resample_clip(clip: Clip, fps: float) -> Clip:
    """Resample `clip` to `fps` by interpolation. As in an export, no anti-aliasing filter is applied."""
    fractional_indices = get_resample_indices(len(clip), clip.fps, fps)
    return replace(
        clip,
        rotations=interpolate_rotations(clip.rotations, fractional_indices),
        positions=interpolate_vectors(clip.positions, fractional_indices),
        scales={bone: interpolate_vectors(values, fractional_indices) for bone, values in clip.scales.items()},
        fps=fps,
        frame_step=clip.frame_step * clip.fps / fps,
    )


def trim_clip(clip: Clip, first_frame: float, last_frame: float) -> Clip:
    """Return the samples from source frame `first_frame` to `last_frame` inclusive, or raise JudgeError if none."""
    frames = clip.first_frame + np.arange(len(clip)) * clip.frame_step
    selected_indices = np.flatnonzero(
        (frames >= first_frame - _INDEX_TOLERANCE) & (frames <= last_frame + _INDEX_TOLERANCE)
    )
    if not len(selected_indices):
        raise JudgeError(
            f"{clip.action or clip.source} has frames {frames[0]:g} to {frames[-1]:g}, "
            f"and none from {first_frame:g} to {last_frame:g}. Choose a range inside the clip."
        )
    sample_slice = slice(selected_indices[0], selected_indices[-1] + 1)
    return replace(
        clip,
        rotations=clip.rotations[sample_slice],
        positions=clip.positions[sample_slice],
        scales={bone: values[sample_slice] for bone, values in clip.scales.items()},
        first_frame=float(frames[selected_indices[0]]),
        is_cyclic=clip.is_cyclic and len(selected_indices) == len(clip),
    )
