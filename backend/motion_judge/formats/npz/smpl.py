"""Applies SMPL pose parameters to a mean body, because shape parameters need the SMPL model file."""

from dataclasses import replace

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.npz.smpl_skeleton import FOOT_JOINTS, create_smpl_skeleton
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

_STATURES = np.linspace(0.75, 1.25, 101)
_FIT_FPS = 15
_MAX_SLIDE_RATIO = 0.9  # a fitted stature must reduce foot sliding to this fraction of the mean body's


def poses_to_clip(rotations: FloatArray, translations: FloatArray, offsets: FloatArray, fps: float) -> Clip:
    """Build a clip from (frames, 22, 4) local quaternions and (frames, 3) pelvis `translations` in metres."""
    positions = np.tile(offsets, (len(rotations), 1, 1))
    positions[:, 0] += translations
    return Clip(create_smpl_skeleton(offsets), rotations, positions, fps)


def fit_stature(clip: Clip) -> tuple[Clip, float]:
    """Return `clip` scaled to the stature that fits its root motion, and that stature as a fraction of the mean.

    Legs of the wrong length slide on every step, so the fit minimises the distance that the slowest foot joint moves.
    """
    stride = max(1, round(clip.fps / _FIT_FPS))
    subsampled = replace(clip, rotations=clip.rotations[::stride], positions=clip.positions[::stride])
    pelvis_steps = np.diff(subsampled.positions[:, :1], axis=0)
    relative_foot_steps = np.diff(subsampled.get_world_transforms(FOOT_JOINTS)[1], axis=0) - pelvis_steps
    slide_distances = np.array(
        [rot.compute_norm(pelvis_steps + stature * relative_foot_steps).min(axis=1).sum() for stature in _STATURES]
    )
    best_index = int(slide_distances.argmin())
    if (
        best_index in (0, len(_STATURES) - 1)
        or slide_distances[best_index] > _MAX_SLIDE_RATIO * slide_distances[len(_STATURES) // 2]
    ):
        return clip, 1.0
    scales = np.full((clip.positions.shape[1], 1), _STATURES[best_index], np.float32)
    scales[0] = 1
    skeleton = create_smpl_skeleton(clip.skeleton.rest_positions * scales)
    return replace(clip, skeleton=skeleton, positions=clip.positions * scales), float(_STATURES[best_index])
