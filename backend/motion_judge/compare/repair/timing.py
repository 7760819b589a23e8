"""Restores the source's timing by resampling the target."""

from dataclasses import replace

import numpy as np

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import interpolate_rotations, interpolate_vectors

MAX_LENGTH_DIFFERENCE_S = 0.25  # a smaller change of duration is absorbed, so that the clip keeps its frames


def restore_timing(pair: AlignedPair) -> Clip:
    """Return the target played at the source's speed. Its length changes unless it has about the right duration.

    The contacts of its settings move with their poses.
    """
    clip, sample_count = pair.target.clip, len(pair.source_indices)
    source_times = np.maximum.accumulate(pair.source_indices) / pair.source.joint_motion.fps
    duration = source_times[-1] - source_times[0]
    new_count = round(duration * clip.fps) + 1
    if abs(new_count - sample_count) <= MAX_LENGTH_DIFFERENCE_S * clip.fps:
        new_count = sample_count
    new_times = np.linspace(source_times[0], source_times[-1], new_count)
    first = pair.target.reference_pose_sample_count
    indices = np.r_[np.arange(first), first + np.interp(new_times, source_times, np.arange(sample_count))]
    frames = clip.first_frame + np.arange(len(indices)) * clip.frame_step
    old_frames = clip.first_frame + indices * clip.frame_step
    contacts = {
        bone: _retime_ranges(ranges, old_frames, frames) for bone, ranges in pair.target.settings.contacts.items()
    }
    return replace(
        clip,
        overrides={**clip.overrides, "contacts": contacts} if contacts else clip.overrides,
        rotations=to_float32(interpolate_rotations(clip.rotations, indices)),
        positions=to_float32(interpolate_vectors(clip.positions, indices)),
        scales={bone: interpolate_vectors(scales, indices) for bone, scales in clip.scales.items()},
    )


def _retime_ranges(
    ranges: list[tuple[int, int]], old_frames: FloatArray, new_frames: FloatArray
) -> list[tuple[int, int]]:
    """Map the inclusive `ranges` that overlap `old_frames` to `new_frames`, which are the frames of the same poses."""
    overlapping = [(first, last) for first, last in ranges if last >= old_frames[0] and first <= old_frames[-1]]
    return [(round(first), round(last)) for first, last in np.interp(overlapping, old_frames, new_frames).tolist()]
