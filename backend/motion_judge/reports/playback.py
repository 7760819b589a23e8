"""Quantised and compressed joint positions and axes for the player in the HTML report."""

import base64
import math
import zlib
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.contact_lost import get_target_floor_height
from motion_judge.motion import rotations as rot
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.rig.joint_frames import FORWARD, LEFT
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import ROLE_INDEX

QUANTIZATION_STEPS = 400  # per body size, which gives a resolution of about 2 mm
_AXIS_STEPS = 30  # per unit vector, which gives a resolution of about 2 degrees
_MAX_DELTA = np.iinfo(np.int16).max
_MAX_PLAYBACK_FPS = 61  # 60 fps, with a margin for a rounded frame time


class _Motion(NamedTuple):
    joint_motion: JointMotion
    positions: FloatArray  # (samples, joints, 3) in body sizes
    floor_height: float
    axes: FloatArray | None


class PlaybackSkeleton(BaseModel):
    bones: list[str]
    roles: list[str]
    lanes: list[str]  # the heat lane of each joint
    parents: list[int]
    position_deltas: str  # int16 (joints, 3, samples) in quantisation steps, deflated and base64-encoded
    axes: str | None  # the (joints, 2, 3, samples) left and forward axes of a humanoid, encoded like `position_deltas`


class Playback(BaseModel):
    """Playback data of one clip. `skeletons` holds its skeleton and, for a comparison, the time-aligned source."""

    first_frame: float
    frame_step: float
    steps: int = QUANTIZATION_STEPS
    skeletons: list[PlaybackSkeleton]


def create_playback(analysis: ClipAnalysis) -> Playback:
    joint_motion = analysis.joint_motion
    return _encode_playback(
        analysis, [_Motion(joint_motion, joint_motion.positions, analysis.floor_height, _compute_axes(analysis))]
    )


def _compute_axes(analysis: ClipAnalysis, sample_indices: FloatArray | None = None) -> FloatArray | None:
    """Return the (samples, joints, 2, 3) left and forward axes of a humanoid's joints, or None for another rig.

    They follow the bind pose, as the skin does, so they show a twist that lasts the whole clip.
    """
    joint_motion = analysis.joint_motion
    if joint_motion.canonical is None:
        return None
    anatomy = analysis.anatomy
    frames = anatomy.frames[:, [ROLE_INDEX[role] for role in joint_motion.roles], None]
    indices = np.arange(len(joint_motion)) if sample_indices is None else sample_indices
    pose_indices = np.rint(indices / anatomy.stride).astype(int).clip(0, len(frames) - 1)
    return rot.rotate_vectors(frames, np.stack([LEFT, FORWARD]))[pose_indices]


def _encode_playback(analysis: ClipAnalysis, motions: list[_Motion]) -> Playback:
    """Encode `motions`, which have the samples of `analysis`, subsampled to at most `_MAX_PLAYBACK_FPS`."""
    stride = math.ceil(analysis.joint_motion.fps / _MAX_PLAYBACK_FPS)
    skeletons = []
    for joint_motion, positions, floor_height, axes in motions:
        origin = np.array([positions[0, 0, 0], floor_height, positions[0, 0, 2]])
        skeletons.append(
            PlaybackSkeleton(
                bones=list(joint_motion.bone_names),
                roles=list(joint_motion.roles),
                lanes=[joint_motion.get_limb(joint) for joint in range(len(joint_motion.bone_names))],
                parents=list(joint_motion.parents),
                position_deltas=_encode_deltas((positions[::stride] - origin) * QUANTIZATION_STEPS),
                axes=None if axes is None else _encode_deltas(rot.normalize_vectors(axes[::stride]) * _AXIS_STEPS),
            )
        )
    return Playback(
        first_frame=analysis.source_frames[0], frame_step=stride * analysis.clip.frame_step, skeletons=skeletons
    )


def _encode_deltas(values: FloatArray) -> str:
    """Round (samples, ...) `values`, and return their int16 (..., samples) differences, deflated and in base64."""
    deltas = np.diff(np.rint(values), axis=0, prepend=0).clip(-_MAX_DELTA, _MAX_DELTA)
    return compress_to_base64(np.moveaxis(deltas, 0, -1).astype("<i2").tobytes())


def compress_to_base64(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()


def create_pair_playback(pair: AlignedPair) -> Playback:
    """Encode the target of `pair` and its source, resampled and transformed to the target's time and space."""
    source, target = pair.source.joint_motion, pair.target.joint_motion
    source_positions = pair.to_target_space(
        interpolate_vectors(source.positions, np.clip(pair.source_indices, 0, len(source) - 1))
    )
    floor_heights = get_target_floor_height(pair), pair.source.floor_height * pair.scale
    source_axes = _compute_axes(pair.source, pair.source_indices)
    target_space_axes = None if source_axes is None else pair.to_target_space(source_axes)
    return _encode_playback(
        pair.target,
        [
            _Motion(target, target.positions, floor_heights[0], _compute_axes(pair.target)),
            _Motion(source, source_positions, floor_heights[1], target_space_axes),
        ],
    )
