"""Edits of the demo walk, implemented with SciPy, and helpers that score the result."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.config import Config
from motion_judge.scoring.scorer import score_clips


def make_walk(seconds=5.0, fps=30.0):
    return create_demo_clip(seconds, fps, slide=False)


def score_clip(clip, **settings):
    return score_clips([clip], Config.model_validate(settings), device="cpu")[0]


def get_check_names(result):
    return [finding.check for finding in result.findings]


def get_skip_reason(result, check):
    return {skipped.check: skipped.reason for skipped in result.not_checked}[check]


def quats_to_scipy(quats):
    return Rotation.from_quat(quats, scalar_first=True)


def scipy_to_quats(rotation):
    return rotation.as_quat(scalar_first=True).astype(np.float32)


def make_envelope(clip, start, end, ramp_frames=8):
    """Return a (frames,) envelope that is 0 outside `start` to `end`, and rises to 1 over `ramp_frames` inside."""
    frames = np.arange(len(clip))
    ramp = np.clip(np.minimum(frames - start, end - frames) / ramp_frames, 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def rotate_bone(clip, bone, degrees):
    """Rotate `bone` about its local axes by the rotation vector `degrees`, of shape (frames, 3) or (3,)."""
    rotations, index = clip.rotations.copy(), clip.skeleton.names.index(bone)
    delta = Rotation.from_rotvec(np.broadcast_to(degrees, (len(clip), 3)).astype(float), degrees=True)
    rotations[:, index] = scipy_to_quats(quats_to_scipy(rotations[:, index]) * delta)
    return replace(clip, rotations=rotations)


def translate_root(clip, offsets):
    positions = clip.positions.copy()
    positions[:, 0] += offsets
    return replace(clip, positions=positions)


def select_frames(clip, indices):
    return replace(clip, rotations=clip.rotations[indices], positions=clip.positions[indices])


def rotate_root(clip, rotation, pivot=(0, 0, 0)):
    """Rotate the whole body in world space about `pivot`. `rotation` and `pivot` may each be constant or per frame."""
    rotations, positions = clip.rotations.copy(), clip.positions.copy()
    rotations[:, 0] = scipy_to_quats(rotation * quats_to_scipy(rotations[:, 0]))
    positions[:, 0] = rotation.apply(positions[:, 0] - pivot) + pivot
    return replace(clip, rotations=rotations, positions=positions)


def make_idle(seconds=4.0):
    """Return a clip that stands upright on flat feet, with hanging arms that sway slightly."""
    clip = make_walk(seconds)
    idle = replace(
        clip,
        rotations=np.broadcast_to(clip.skeleton.rest_rotations, clip.rotations.shape).copy(),
        positions=np.broadcast_to(clip.skeleton.rest_positions, clip.positions.shape).copy(),
    )
    sway = np.sin(np.arange(len(clip)) / 9)[:, None]
    for side, sign in (("Left", 1), ("Right", -1)):
        idle = rotate_bone(idle, f"{side}Arm", [0, 0, -72 * sign] + sway * [0, 6, 0])
        idle = rotate_bone(idle, f"{side}ForeArm", [0, -20 * sign, 0] + sway * [0, 5, 0])
    return rotate_bone(idle, "Spine1", sway * [1, 3, 0])


def randomize_rest_pose(clip, seed=0):
    """Return the same motion with each bone's local axes rotated at random, and with frame 9 as the rest pose."""
    skeleton = clip.skeleton
    rolls = Rotation.random(len(skeleton.names), random_state=seed)
    rotations, positions = clip.rotations.copy(), clip.positions.copy()
    for bone, parent in enumerate(skeleton.parents):
        inverse_parent_roll = rolls[parent].inv() if parent >= 0 else Rotation.identity()
        rotations[:, bone] = scipy_to_quats(inverse_parent_roll * quats_to_scipy(rotations[:, bone]) * rolls[bone])
        positions[:, bone] = inverse_parent_roll.apply(positions[:, bone])
    rest = replace(
        skeleton, rest_rotations=rotations[9], rest_positions=positions[9], tip_offsets=0 * skeleton.tip_offsets
    )
    return replace(clip, skeleton=rest, rotations=rotations, positions=positions)


def scale_clip(clip, factor):
    skeleton = clip.skeleton
    rest = replace(skeleton, rest_positions=skeleton.rest_positions * factor, tip_offsets=skeleton.tip_offsets * factor)
    return replace(clip, skeleton=rest, positions=clip.positions * np.float32(factor))
