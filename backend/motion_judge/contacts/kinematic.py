"""Detects foot contacts from heights and speeds alone.

It is accurate on clean motion, where it labels the contact network's training data. It also serves rigs that the
network does not support.
"""

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter, apply_minimum_filter, differentiate
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_motion import JointMotion

# Lengths are in body sizes.
MAX_CONTACT_SPEED = 0.25  # per second; above the noise of a planted foot and below the start of a swing
CONTACT_SPEED_PER_BODY_SPEED = 0.08  # additional tolerance per unit of body speed
BODY_SPEED_RADIUS_S = 0.2  # averages the body's speed over a step
CONTACT_HEIGHT = 0.04  # above the lowest part; the error of an estimated sole
MAX_STAIR_HEIGHT = 0.35  # above the lowest part; a higher foot bears no weight
MIN_STEP_HEIGHT = 0.015  # a foot that moves with less lift of heel and ball is sliding
MAX_FOOT_JOINT_HEIGHT = 0.12  # of a creature's planted foot joint above the lowest one
SLOWEST_FOOT_TOLERANCE = 0.1  # per second; feet that slide together differ by less
MIN_CONTACT_S = 0.06  # shorter than a sprinter's stance
MIN_RAISED_CONTACT_S = 0.3  # a raised foot that pauses for less is at the apex of a swing
FLIGHT_RADIUS_S = 0.3  # a flight is this near in time to its take-off or landing
MAX_JUMP_S = 1.5  # longer than a slow keyed jump
MIN_JUMP_HEIGHT = 0.15  # above the vertical drift of a generated walk
MIN_FLIGHT_HEIGHT = 0.05  # of the lowest part above its take-off or landing


def compute_body_speeds(joint_motion: JointMotion, points: ContactPoints) -> FloatArray:
    """Return the (samples,) horizontal speed of the centre of mass, in body sizes per second."""
    velocities = differentiate(points.center_of_mass[:, ::2], joint_motion.fps, joint_motion.difference_stride)
    return apply_mean_filter(rot.compute_norm(velocities), joint_motion.count_samples(BODY_SPEED_RADIUS_S))


def detect_kinematic_contacts(joint_motion: JointMotion, points: ContactPoints) -> BoolArray:
    """Return the (samples, feet) mask of feet that are low and static, or that move without lifting."""
    relative_heights = points.heights - points.min_heights[:, None]
    is_low = _detect_grounded_samples(joint_motion, points)[:, None] & (relative_heights < 2 * CONTACT_HEIGHT)
    max_speeds = MAX_CONTACT_SPEED + CONTACT_SPEED_PER_BODY_SPEED * compute_body_speeds(joint_motion, points)
    is_static = (points.speeds < max_speeds[:, None]) & (relative_heights < MAX_STAIR_HEIGHT)
    mask = np.zeros((len(joint_motion), points.foot_count), dtype=bool)
    for foot in range(points.foot_count):
        for run in find_runs(is_static[:, foot], min_length=joint_motion.count_samples(MIN_CONTACT_S)):
            is_sustained = run.length > joint_motion.count_samples(MIN_RAISED_CONTACT_S)
            mask[run.indices, foot] = is_sustained or is_low[run.indices, foot].any()
        for gap in find_runs(~mask[:, foot]):
            indices = gap.expand_bounds(1, len(joint_motion)).indices
            lift = max(np.ptp(points.heights[indices, foot]), np.ptp(points.sole_top_heights[indices, foot]))
            mask[gap.indices, foot] = lift < MIN_STEP_HEIGHT and relative_heights[indices, foot].max() < CONTACT_HEIGHT
    return mask


def detect_lowest_feet(joint_motion: JointMotion, points: ContactPoints) -> BoolArray:
    """Return the (samples, feet) mask of a creature's feet that carry it outside a flight, at any horizontal speed.

    These are the lowest foot, and the slowest of the low feet. A creature's foot joints lie at unknown and unequal
    heights above their soles, so the lowest joint may belong to a foot that is lifting off.
    """
    relative_heights = points.heights - points.min_heights[:, None]
    speeds = np.where(relative_heights < MAX_FOOT_JOINT_HEIGHT, points.ground_speeds, np.inf)
    is_slowest = speeds < speeds.min(axis=1, keepdims=True) + SLOWEST_FOOT_TOLERANCE
    is_level = np.abs(points.velocities[..., 1]) < MAX_CONTACT_SPEED
    is_carrying = (relative_heights < MIN_STEP_HEIGHT) | is_slowest
    return is_carrying & is_level & _detect_grounded_samples(joint_motion, points)[:, None]


def detect_jumps(joint_motion: JointMotion, points: ContactPoints) -> BoolArray:
    """Return (samples,) where the lowest part is well above the ground that it leaves and returns to.

    It does not test the acceleration, since a keyed jump need not be ballistic.
    """
    radius = joint_motion.count_samples(MAX_JUMP_S / 2)
    clearances = points.min_heights - apply_maximum_filter(apply_minimum_filter(points.min_heights, radius), radius)
    is_jumping = np.zeros(len(joint_motion), dtype=bool)
    for run in find_runs(clearances > MIN_FLIGHT_HEIGHT):
        is_jumping[run.indices] = clearances[run.indices].max() > MIN_JUMP_HEIGHT
    return is_jumping


def _detect_grounded_samples(joint_motion: JointMotion, points: ContactPoints) -> BoolArray:
    ground_heights = apply_minimum_filter(points.min_heights, joint_motion.count_samples(FLIGHT_RADIUS_S))
    return points.min_heights - ground_heights < MIN_FLIGHT_HEIGHT
