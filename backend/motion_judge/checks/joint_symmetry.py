"""The part of `joint_limit` that finds a constant rotation where the rest pose is no usable bind pose.

Even in a meaningless rest pose, a head, hand or foot continues its parent roughly, and both sides are built alike.
"""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import CheckContext, Detection
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.intervals import Interval
from motion_judge.motion.kinematics import local_to_world
from motion_judge.rig.roles import SIDES

# Degrees of the mean rotation from the rest pose. Joint orientations of 90 are common, and a posed joint adds to them.
MAX_REST_DISTANCE = 130.0
MAX_ASYMMETRIES = {"hand": 60.0, "foot": 40.0, "toes": 35.0}  # between the two sides
_PARENT_PARTS = {"hand": "lower_arm", "foot": "lower_leg", "toes": "foot"}


def detect_constant_rotations(context: CheckContext) -> Iterator[Detection]:
    """Yield each head, hand, foot or toe bone whose mean rotation is reversed, or far from the other side's."""
    clip, bones, joint_motion = context.analysis.anatomy.clip, context.analysis.rig.bones, context.joint_motion
    parents = {f"{side}_{part}": f"{side}_{parent}" for side in SIDES for part, parent in _PARENT_PARTS.items()}
    parents = {role: parent for role, parent in {"head": "chest", **parents}.items() if {role, parent} <= bones.keys()}
    pairs = [bones[role] for pair in parents.items() for role in pair]
    if not pairs:
        return
    poses = get_subsample_slice(len(clip), 100)
    posed = local_to_world(clip.skeleton.parents, clip.rotations[poses], clip.positions[poses], pairs)[0]
    rest = clip.skeleton.get_rest_transforms()[0][pairs]
    means = rot.compute_mean_rotation(rot.get_relative_quats(posed[:, 1::2], posed[:, ::2]))
    angles = np.degrees(rot.compute_angle(means, rot.get_relative_quats(rest[1::2], rest[::2])))
    distances = dict(zip(parents, angles.tolist(), strict=True))
    for role, distance in distances.items():
        part = role.partition("_")[2]
        nearest = min(distances.get(f"{side}_{part}", distance) for side in SIDES)
        excess = max(distance - MAX_REST_DISTANCE, distance - nearest - MAX_ASYMMETRIES.get(part, 0))
        joint = joint_motion.get_joint_index(role)
        message = f"{joint_motion.bone_names[joint]} is rotated by {distance:.0f}° from its rest pose throughout"
        yield Detection(Interval(0, len(joint_motion) - 1), (joint,), excess, distance, "°", message)
