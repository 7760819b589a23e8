"""Jumps, leans and knee locks with closed-form answers."""

import numpy as np
from scipy.spatial.transform import Rotation

from tests.support.edits import make_idle, rotate_bone, rotate_root, translate_root

IDLE = make_idle(4)
TIMES = np.arange(len(IDLE)) / IDLE.fps


def get_position(clip, bone):
    return clip.get_world_transforms([clip.skeleton.names.index(bone)])[1][:, 0]


LEG_LENGTH = float(np.linalg.norm(get_position(IDLE, "LeftUpLeg")[0] - get_position(IDLE, "LeftFoot")[0]))
UNITS_PER_METER = 100 if LEG_LENGTH > 10 else 1


def make_jump(gravity, height=0.5, distance=1.0, swerve=0.0):
    """Return a jump along an exact parabola that starts at 1 s. Lengths are in metres."""
    progress = np.clip((TIMES - 1) / np.sqrt(8 * height / gravity), 0, 1)
    arc = 4 * progress * (1 - progress)
    return translate_root(IDLE, UNITS_PER_METER * np.column_stack([swerve * arc, height * arc, distance * progress]))


def make_lean(degrees):
    """Return a stance that leans about the ankles, forward if `degrees` is positive, with the feet flat."""
    clip = rotate_root(IDLE, Rotation.from_euler("x", degrees, degrees=True), get_position(IDLE, "LeftFoot")[0])
    return rotate_bone(rotate_bone(clip, "LeftFoot", [-degrees, 0, 0]), "RightFoot", [-degrees, 0, 0])


def make_knee_lock(ramp_s, lock_s=0.5):
    """Return a stance whose knees straighten from 60° within `ramp_s`, around 2 s, with the feet planted."""
    clip = IDLE
    flexions = 60 * np.clip((np.abs(TIMES - 2) - lock_s / 2) / ramp_s, 0, 1)[:, None]
    for side in ("Left", "Right"):
        for bone, factor in (("UpLeg", -0.5), ("Leg", 1), ("Foot", -0.5)):
            clip = rotate_bone(clip, side + bone, flexions * [factor, 0, 0])
    return translate_root(clip, get_position(IDLE, "LeftFoot") - get_position(clip, "LeftFoot"))
