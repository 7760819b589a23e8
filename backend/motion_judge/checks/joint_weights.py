"""Perceptual weights of pops and jitter, by body part."""

from collections.abc import Sequence

import numpy as np

from motion_judge.checks.context import Thresholds
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.rig.joint_motion import JointMotion

# Faults on small bones are less visible, and their markers are the least reliable.
PART_WEIGHTS = {"hand": 0.35, "foot": 0.4, "toes": 0.2}
# Body sizes: a creature's bone with a shorter chain of descendants is weighted as a toe or as a hand.
MAX_TOE_CHAIN_LENGTH, MAX_HAND_CHAIN_LENGTH = 0.3, 0.6


def apply_perceptual_weights(
    magnitudes: FloatArray,
    joint_motion: JointMotion,
    joints: Sequence[int],
    thresholds: Thresholds,
    weights: FloatArray | float = 1.0,
) -> FloatArray:
    """Scale (samples, joints) `magnitudes` by each joint's part weight and by `weights`.

    Only the excess over `thresholds.warning` is scaled, so a hand or foot reaches a warning at the same magnitude as
    any bone but needs more for an error. For toes the whole magnitude is scaled.
    """
    all_parts = (
        [role.rpartition("_")[2] for role in joint_motion.roles]
        if joint_motion.canonical
        else _classify_creature_joints(joint_motion)
    )
    parts = [all_parts[joint] for joint in joints]
    unweighted_limits = to_float32([0 if part == "toes" else thresholds.warning for part in parts])
    unweighted = np.minimum(magnitudes, unweighted_limits)
    return unweighted + (magnitudes - unweighted) * to_float32([PART_WEIGHTS.get(part, 1) for part in parts]) * weights


def _classify_creature_joints(joint_motion: JointMotion) -> list[str]:
    """Return 'toes', 'hand' or '' for each joint of a non-humanoid rig, by the length of its descendant chain."""
    chain_lengths = np.zeros(len(joint_motion.bone_names))
    for joint, parent in reversed(list(enumerate(joint_motion.parents))):
        if parent >= 0:
            length = rot.compute_norm(joint_motion.positions[0, joint] - joint_motion.positions[0, parent])
            chain_lengths[parent] = np.maximum(chain_lengths[parent], chain_lengths[joint] + length)
    toe_mask = chain_lengths <= MAX_TOE_CHAIN_LENGTH
    if joint_motion.foot_joints:  # the profile defines where the toes begin
        for joint, parent in enumerate(joint_motion.parents):
            toe_mask[joint] = (
                joint in joint_motion.foot_joints or not chain_lengths[joint] or (parent >= 0 and toe_mask[parent])
            )
    return [
        "" if parent < 0 or chain_length > MAX_HAND_CHAIN_LENGTH else "toes" if is_toe else "hand"
        for parent, chain_length, is_toe in zip(joint_motion.parents, chain_lengths, toe_mask, strict=True)
    ]
