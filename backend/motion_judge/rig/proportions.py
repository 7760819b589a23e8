"""Tells a cartoon's proportions from a person's."""

from collections.abc import Mapping

import numpy as np

from motion_judge.motion import rotations as rot
from motion_judge.rig.bind_frames import BindPose
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.roles import ROLE_INDEX

MAX_HUMAN_TORSO_TO_LEG = 0.85  # from hip to shoulder joints, over hip to ankle; adults have about 0.6


def has_cartoon_proportions(canonical: CanonicalMotion, bind: BindPose | None, bones: Mapping[str, int]) -> bool:
    """Return whether the legs are too short for a person, or the rig has neither hands nor feet.

    Lengths come from the bind pose where there is one, so that a stretched bone cannot select milder thresholds.
    """
    if not canonical.has_roles("left_lower_leg"):
        return False
    if not canonical.has_roles("left_foot"):
        return not canonical.has_roles("left_hand")
    roles = ("left_upper_leg", "left_lower_leg", "left_foot", "right_upper_leg", "left_upper_arm", "right_upper_arm")
    joints = (
        bind.positions[[bones[role] for role in roles]]
        if bind
        else canonical.positions[0, [ROLE_INDEX[role] for role in roles]]
    )
    leg_length = rot.compute_norm(np.diff(joints[:3], axis=0)).sum()
    return bool(
        rot.compute_norm(joints[4] + joints[5] - joints[0] - joints[3]) / 2 > MAX_HUMAN_TORSO_TO_LEG * leg_length
    )
