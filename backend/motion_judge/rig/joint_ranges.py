"""The range of motion of each joint, in the degrees of `joint_angles`.

Each range covers the anatomical one and, apart from true faults, that of the training mocap and keyframed packs. The
median over a moving clip has a narrower range, since no joint stays at its limit while the rest of the body moves.
"""

from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.rig.joint_angles import JOINTS

_Range = tuple[float, float]


class JointRange(NamedTuple):
    """(minimum, maximum) about X, Y and Z, and the words for a value below and above each."""

    peak: tuple[_Range, _Range, _Range]
    median: tuple[_Range, _Range, _Range]
    descriptions: tuple[tuple[str, str], ...]
    weights: tuple[float, float, float] = (1, 1, 1)  # of the excess; lower where it deforms only the skin


_TWISTED, _SIDEWAYS = ("twisted", "twisted"), ("bent sideways", "bent sideways")
_TORSO = (("bent backwards", "bent forwards"), _TWISTED, _SIDEWAYS)
_BALL = (("swung forwards", "swung backwards"), _TWISTED, ("swung inwards", "swung outwards"))
_FOOT = (("bent upwards", "bent downwards"), _TWISTED, ("rolled", "rolled"))
JOINT_RANGES = {
    # A rig may put the whole forward bend of the torso into its first bone, so that limit is the chest's.
    "spine": JointRange(((-45, 95), (-50, 50), (-40, 40)), ((-30, 85), (-42, 42), (-20, 20)), _TORSO),
    "chest": JointRange(((-55, 95), (-65, 65), (-50, 50)), ((-28, 85), (-45, 45), (-30, 30)), _TORSO),
    "neck": JointRange(((-60, 60), (-65, 65), (-45, 45)), ((-45, 35), (-35, 35), (-25, 25)), _TORSO),
    "head": JointRange(((-75, 80), (-90, 90), (-60, 60)), ((-48, 60), (-60, 60), (-33, 33)), _TORSO),
    "shoulder": JointRange(
        ((-40, 40), (-60, 60), (-42, 45)),
        ((-22, 22), (-42, 42), (-30, 19)),
        (_TWISTED, ("swung forwards or backwards",) * 2, ("lowered", "raised")),
    ),
    "upper_arm": JointRange(((-105, 120), (-125, 110), (-90, 105)), ((-105, 90), (-88, 78), (-72, 105)), _BALL),
    # Keyframed rigs use the elbow as a ball joint, in place of twisting the upper arm.
    "lower_arm": JointRange(
        ((-170, 20), (-115, 115), (-80, 80)),
        ((-155, 8), (-70, 70), (-50, 50)),
        (("folded", "bent backwards"), _TWISTED, _SIDEWAYS),
        (1, 0.5, 0.5),
    ),
    "hand": JointRange(
        ((-90, 90), (-150, 150), (-90, 90)), ((-56, 56), (-110, 120), (-72, 72)), (_SIDEWAYS, _TWISTED, ("bent",) * 2)
    ),
    "upper_leg": JointRange(((-100, 100), (-60, 80), (-55, 80)), ((-70, 68), (-33, 55), (-35, 40)), _BALL),
    "lower_leg": JointRange(
        ((-8, 168), (-50, 50), (-30, 30)),
        ((-4, 150), (-34, 34), (-18, 18)),
        (("bent backwards", "folded"), _TWISTED, _SIDEWAYS),
    ),
    "foot": JointRange(((-78, 78), (-55, 55), (-50, 50)), ((-48, 48), (-35, 35), (-26, 26)), _FOOT),
    "toes": JointRange(((-75, 60), (-35, 35), (-35, 35)), ((-38, 30), (-15, 15), (-15, 15)), _FOOT),
}
PEAK_RANGES = to_float32([JOINT_RANGES[joint.kind].peak for joint in JOINTS])  # (JOINTS, 3, 2)
EXCESS_WEIGHTS = to_float32([JOINT_RANGES[joint.kind].weights for joint in JOINTS])  # (JOINTS, 3)
MEDIAN_RANGES = to_float32([JOINT_RANGES[joint.kind].median for joint in JOINTS])


def compute_excess(angles: FloatArray, ranges: FloatArray) -> FloatArray:
    """Return the signed degrees by which (..., JOINTS, 3) `angles` lie outside (JOINTS, 3, 2) `ranges`."""
    return angles - np.clip(angles, ranges[..., 0], ranges[..., 1])
