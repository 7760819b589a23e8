"""Computes the FMD encoder's input features at 30 fps: pose, root motion, limb dynamics and foot sliding.

Humanoid features are directions between joints that every rig has, in a frame derived from the trunk. They are
independent of bone lengths, rest pose and bone roll, and need only joint positions.
"""

import math
from typing import Literal, get_args

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, apply_minimum_filter, differentiate, pad_edges
from motion_judge.motion.statistics import reduce_last_axis
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.creature import Creature
from motion_judge.rig.roles import LIMBS, ROLE_INDEX, SIDES

BodyTier = Literal["full", "upper"]
BODY_TIERS: tuple[BodyTier, ...] = get_args(BodyTier)

_ARM_INDICES = [[ROLE_INDEX[f"{side}_{part}"] for part in ("upper_arm", "lower_arm", "hand")] for side in SIDES]
_LEG_INDICES = [[ROLE_INDEX[f"{side}_{part}"] for part in ("upper_leg", "lower_leg", "foot")] for side in SIDES]

# Noise floors in body sizes and seconds. Smaller differences come from sensor noise or resampling.
_SPEED_FLOOR, _ACCELERATION_FLOOR, _JITTER_FLOOR, _FOOT_SPEED_FLOOR = 0.1, 0.5, 0.015, 0.08
# Weights of the logarithmic features, relative to the unit direction vectors.
_SPEED_WEIGHT, _SHARPNESS_WEIGHT, _JITTER_WEIGHT, _SLIDE_WEIGHT = 0.3, 2.0, 1.0, 1.5
_ENVELOPE_RADIUS_FRAMES = 5  # radius of the mean filter over the movement magnitudes


def compute_humanoid_features(positions: FloatArray, tier: BodyTier) -> FloatArray:
    """Return (frames, channels) features of (frames, roles, 3) `positions`.

    For the "upper" `tier`, the leg, root motion and foot channels are zero.
    """
    arms, legs = positions[:, _ARM_INDICES], positions[:, _LEG_INDICES]
    shoulders, pelvis = arms[:, :, 0].mean(axis=1), legs[:, :, 0].mean(axis=1)
    spine = rot.normalize_vectors(shoulders - pelvis)
    forward = rot.normalize_vectors(rot.cross(arms[:, 0, 0] - arms[:, 1, 0], spine))
    trunk_axes = np.stack([rot.cross(spine, forward), spine, forward], axis=1)
    bones = rot.normalize_vectors(np.diff(np.concatenate([arms, legs], axis=1), axis=2))  # (frames, limbs, 2, 3)
    root_points = np.stack([pelvis, pelvis], axis=1)
    dynamics = _compute_dynamics_features(np.concatenate([bones, np.stack([trunk_axes[:, 1:], root_points], 1)], 1))
    arm_dynamics, leg_dynamics, trunk_dynamics, root_dynamics = (
        dynamics[..., limbs].reshape(len(positions), -1) for limbs in (slice(2), slice(2, 4), 4, 5)
    )
    upper = [trunk_axes[..., 1], _project_onto_trunk_axes(trunk_axes, bones[:, :2]), arm_dynamics, trunk_dynamics]
    lower = [
        _project_onto_trunk_axes(trunk_axes, rot.normalize_vectors(legs[:, 0, 0] - legs[:, 1, 0])),
        _project_onto_trunk_axes(trunk_axes, bones[:, 2:]),
        leg_dynamics,
        *_compute_root_features(trunk_axes, pelvis, root_dynamics, legs[:, :, 2]),
    ]
    return np.concatenate([*upper, np.concatenate(lower, axis=1) * (tier == "full")], axis=1, dtype=np.float32)


def compute_creature_features(creature: Creature, rotations: FloatArray, positions: FloatArray) -> FloatArray:
    """Return (frames, channels) features of the world `rotations` and `positions` of the joints of `creature`.

    Each limb is scaled to the weight of a two-bone humanoid limb.
    """
    joints, trunk_axes = creature.joints, rot.quat_to_matrix(rotations[:, 0]).swapaxes(1, 2)
    root_dynamics = _compute_dynamics_features(positions[:, :1, None])[..., 0]
    feet = positions[:, [joint.foot for joint in joints]]
    parts = [trunk_axes[..., 1], *_compute_root_features(trunk_axes, positions[:, 0], root_dynamics, feet)]
    has_length = [math.dist(joint.rest, joints[max(joint.parent, 0)].rest) > 0.02 for joint in joints]
    for limb in LIMBS:
        if end_joints := [index for index, joint in enumerate(joints) if joint.limb == limb and has_length[index]]:
            bones = rot.normalize_vectors(
                positions[:, end_joints] - positions[:, [joints[end].parent for end in end_joints]]
            )
            parts += [
                _project_onto_trunk_axes(trunk_axes, bones) * np.sqrt(2 / len(end_joints)),
                _compute_dynamics_features(bones[:, None])[..., 0],
            ]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _project_onto_trunk_axes(trunk_axes: FloatArray, vectors: FloatArray) -> FloatArray:
    return (vectors.reshape(len(trunk_axes), -1, 3) @ trunk_axes.swapaxes(1, 2)).reshape(len(trunk_axes), -1)


def _compute_dynamics_features(limbs: FloatArray) -> FloatArray:
    """Return (frames, 3, limbs) log speed, sharpness and jitter of the (frames, limbs, points, 3) `limbs`."""
    velocity = differentiate(limbs, MODEL_FPS, 2)
    fourth_difference = np.diff(limbs, 4, axis=0) / 8
    vectors = np.stack([velocity, differentiate(velocity, MODEL_FPS), pad_edges(fourth_difference, 2, 2)], axis=1)
    magnitudes = reduce_last_axis(np.add, rot.compute_norm(vectors)) / limbs.shape[2]
    speed, acceleration, jitter = apply_mean_filter(magnitudes, _ENVELOPE_RADIUS_FRAMES).swapaxes(0, 1)
    log_speed = np.log1p(speed / _SPEED_FLOOR)
    sharpness = np.log1p(acceleration / _ACCELERATION_FLOOR) - log_speed
    return np.stack(
        [
            _SPEED_WEIGHT * log_speed,
            _SHARPNESS_WEIGHT * sharpness,
            _JITTER_WEIGHT * np.log1p(jitter / (_JITTER_FLOOR + speed / 50)),
        ],
        1,
    )


def _compute_root_features(
    trunk_axes: FloatArray, centre: FloatArray, dynamics: FloatArray, feet: FloatArray
) -> list[FloatArray]:
    """Return the root's velocity, its `dynamics`, and the horizontal speed of the slowest foot."""
    min_foot_speed = rot.compute_norm(differentiate((feet if feet.size else centre[:, None])[..., ::2], MODEL_FPS)).min(
        axis=1, keepdims=True
    )
    slide = apply_mean_filter(
        np.log1p(apply_minimum_filter(min_foot_speed, 3) / _FOOT_SPEED_FLOOR), _ENVELOPE_RADIUS_FRAMES
    )
    return [
        np.arcsinh(_project_onto_trunk_axes(trunk_axes, differentiate(centre, MODEL_FPS))) / 2,
        dynamics,
        _SLIDE_WEIGHT * slide,
    ]
