"""The point of each foot that a contact holds still, and the frames at its ends on which the foot skids."""

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import compute_sole_points
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import extend_interval
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter, smoothstep
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.roles import ROLE_INDEX, SIDES

FLAT_SOLE_RISE = 0.02  # body sizes between heel and ball; at twice this, the lower one alone bears the weight
PIVOT_RADIUS_S = 0.1  # time over which the speeds of ankle and ball are compared
PIVOT_SPEED_RATIO = 0.5  # a flat foot pivots on its other end only if that is this much slower
MAX_SKID_S = 0.15  # by which a contact is extended at each end
MAX_SKID_HEIGHT = 0.003  # body sizes from the sole's height in the contact; a higher sole is still landing
MAX_SKID_SPEED_FRACTION = 1 / 3  # of the swing's peak; a captured foot can pass at the floor's height at full speed
SWING_RADIUS_S = 0.3  # a swing's peak speed is this near to its end


def has_feet(analysis: ClipAnalysis) -> bool:
    """Return whether the rig has contact points, hips and two complete legs."""
    canonical = analysis.joint_motion.canonical
    legs = (f"{side}_{part}" for side in SIDES for part in ("upper_leg", "lower_leg", "foot"))
    return canonical is not None and analysis.contacts is not None and canonical.has_roles("hips", *legs)


def has_arms(analysis: ClipAnalysis) -> bool:
    """Return whether the rig has two complete arms."""
    canonical = analysis.joint_motion.canonical
    arms = (f"{side}_{part}" for side in SIDES for part in ("upper_arm", "lower_arm", "hand"))
    return canonical is not None and canonical.has_roles(*arms)


def detect_grounded_samples(analysis: ClipAnalysis, foot_mask: BoolArray) -> BoolArray:
    """Return the (samples, 2) mask of level soles within the contacts in `foot_mask`, and of slow ones just beyond.

    A foot that slides fast as it lands or lifts resembles a swing, so its estimated contact is a few frames short.
    """
    joint_motion, points = analysis.joint_motion, analysis.contacts
    assert points and joint_motion.canonical
    heights, steps = points.heights[:, :2], rot.compute_norm(measure_support_steps(joint_motion.canonical))
    speeds = np.minimum(np.r_[steps[:1], steps], np.r_[steps, steps[-1:]])  # of the step towards the contact
    is_slow = speeds < MAX_SKID_SPEED_FRACTION * apply_maximum_filter(
        speeds, joint_motion.count_samples(SWING_RADIUS_S)
    )
    max_extension, is_grounded = joint_motion.count_samples(MAX_SKID_S), np.zeros_like(foot_mask)
    for foot in range(2):
        for contact in find_runs(foot_mask[:, foot]):
            window = contact.expand_bounds(max_extension, len(foot_mask)).indices
            is_level = np.abs(heights[window, foot] - np.median(heights[contact.indices, foot])) < MAX_SKID_HEIGHT
            is_resting = is_level & (is_slow[window, foot] | foot_mask[window, foot])
            local_contact = Interval(contact.start - window.start, contact.end - window.start)
            indices = extend_interval(local_contact, is_resting, max_extension).indices
            is_grounded[window, foot][indices] |= is_resting[indices]
    return is_grounded


def measure_support_steps(canonical: CanonicalMotion) -> FloatArray:
    """Return the (samples - 1, 2, 2) horizontal displacement, in body sizes, of each foot's supporting point.

    That is the heel or the ball of a foot that rolls. Of a flat foot it is its last joint, unless it pivots.
    """
    heels, balls = np.moveaxis(compute_sole_points(canonical).astype(float), 2, 0)
    ankles = canonical.positions[:, [ROLE_INDEX[f"{side}_foot"] for side in SIDES]].astype(float)
    heel_steps, ball_steps, ankle_steps = (np.diff(points[..., ::2], axis=0) for points in (heels, balls, ankles))
    rises = (balls - heels)[..., 1:2]
    rises = (rises[1:] + rises[:-1]) / (2 * FLAT_SOLE_RISE)
    heel_weights, ball_weights = smoothstep(rises - 1), smoothstep(-rises - 1)
    joint_steps, other_steps = (
        (ball_steps, ankle_steps) if canonical.has_roles("left_toes", "right_toes") else (ankle_steps, ball_steps)
    )
    joint_speeds, other_speeds = (
        apply_mean_filter(
            rot.compute_norm(steps)[..., None] * (1 - heel_weights - ball_weights),
            round(PIVOT_RADIUS_S * canonical.fps),
        )
        for steps in (joint_steps, other_steps)
    )
    flat_steps = np.where(other_speeds < PIVOT_SPEED_RATIO * joint_speeds, other_steps, joint_steps)
    steps: FloatArray = flat_steps + heel_weights * (heel_steps - flat_steps) + ball_weights * (ball_steps - flat_steps)
    return steps
