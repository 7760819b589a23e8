"""Detects support other than the floor: stairs, a seat or a grip."""

from itertools import pairwise

import numpy as np

from motion_judge.analysis.contact_points import MAX_REST_SPEED, ContactPoints
from motion_judge.checks.context import CheckContext
from motion_judge.checks.vertical_offset import compute_support_vertical_speed
from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_frames import Y_AXIS
from motion_judge.rig.roles import SIDES

TRANSITION_INNER_S = 0.6  # time inside an interval in which the body may still rise or descend
TRANSITION_OUTER_S = 0.25  # the same outside it, before the offset reaches the threshold
MIN_TRANSLATED_FRACTION = 0.5  # of an offset; if the support itself moves further, the body was translated
STEP_MARGIN_S = 1  # time around an interval in which steps may explain its height
MIN_STEPPED_FRACTION = 0.6  # of an offset that steps must cover to explain it
HORIZONTAL_SPEED_WEIGHT = 0.4  # below 1, since a foot in a poor retarget slides but keeps its height
CONTACT_SPEED_FACTOR = 1.3  # times MAX_REST_SPEED, so that brief contacts on stairs count
MIN_STEP_RISE = 0.05  # body sizes: separates a stair from noise in the sole height
MIN_STEP_LENGTH = 0.1  # body sizes: separates a step from a foot that is raised in place
RAISED_HAND_MARGIN = 0.1  # body sizes below the head joint from which a hand counts as overhead
MAX_FLAT_SOLE_TILT = 0.05  # body sizes between heel and ball height; a foot tilted further is not standing
MIN_ELEVATED_HEIGHT = 0.35  # body sizes: above this the body is on an obstacle, where a grip may be at any height
GRIP_RADIUS_S = 0.1  # a hand must be slow for twice this long, unlike at the reversal of a swing
MAX_ELEVATED_GRIP_SPEED = 0.45  # body sizes/s: a grip on an obstacle may shift
MAX_GRIP_SPEED_RATIO = 0.6  # hand speed over foot speed; in a translated body the two are equal
MIN_SWING_SPEED = 0.4  # body sizes/s: separates dangling feet from feet that bear weight
MAX_SEATED_SPEED = 0.12  # body sizes/s of the hip joint; a seat holds it still
MAX_SEATED_THIGH_COSINE = 0.5  # vertical component of the thigh axis; separates sitting from standing
STANDING_HIP_HEIGHT = 1.07  # body sizes: leg length plus ankle height
MIN_SUPPORT_HEIGHT_DIFFERENCE = 0.15  # body sizes from the standing hip height; nearer, the legs are merely raised
MAX_SQUAT_OFFSET = 0.22  # body sizes from the centre of mass to the feet, horizontally; further needs a seat
SUPPORT_MARGIN_S = 0.3  # extends a support over the transitions into and out of it


def is_unexplained_offset(context: CheckContext, contacts: ContactPoints, interval: Interval, offset: float) -> bool:
    """Return whether no steps explain a height of `offset` body sizes (negative below the floor) during `interval`."""
    if context.analysis.ground:  # the steps are known, and the heights are relative to them
        return True
    joint_motion = context.joint_motion
    inner_length, outer_length = (
        min(joint_motion.count_samples(TRANSITION_INNER_S), interval.length // 2),
        joint_motion.count_samples(TRANSITION_OUTER_S),
    )
    entry_interval = Interval(max(interval.start - outer_length, 0), interval.start + inner_length)
    exit_interval = Interval(interval.end - inner_length, min(interval.end + outer_length, len(joint_motion) - 1))
    speeds, scale = compute_support_vertical_speed(contacts), np.sign(offset) / joint_motion.fps
    translation = max(speeds[entry_interval.indices].sum() * scale, -speeds[exit_interval.indices].sum() * scale)
    return bool(
        translation > MIN_TRANSLATED_FRACTION * abs(offset)
        or _measure_stepped_height_range(
            context, contacts, interval.expand_bounds(joint_motion.count_samples(STEP_MARGIN_S), len(joint_motion))
        )
        < MIN_STEPPED_FRACTION * abs(offset)
    )


def _measure_stepped_height_range(context: CheckContext, contacts: ContactPoints, interval: Interval) -> float:
    """Return the range of heights, in body sizes, that the feet reach by stepping up or down during `interval`."""
    heights, foot_positions = (
        contacts.heights[interval.indices],
        context.joint_motion.positions[interval.indices, contacts.joints[: contacts.foot_count], ::2],
    )
    velocities = contacts.velocities[interval.indices, : contacts.foot_count]
    contact_mask = (
        apply_maximum_filter(
            rot.compute_norm(velocities * to_float32([HORIZONTAL_SPEED_WEIGHT, 1, HORIZONTAL_SPEED_WEIGHT])),
            context.joint_motion.difference_stride,
        )
        < CONTACT_SPEED_FACTOR * MAX_REST_SPEED
    )
    foot_contacts = sorted(
        (contact, foot) for foot in range(contacts.foot_count) for contact in find_runs(contact_mask[:, foot])
    )
    levels, lift_off_positions = [0.0], {}
    for (previous, previous_foot), (contact, foot) in pairwise(foot_contacts):
        lift_off_positions[previous_foot] = foot_positions[previous.end, previous_foot]
        rise = heights[contact.start, foot] - heights[min(previous.end, contact.start), previous_foot]
        stride = foot_positions[contact.start, foot] - foot_positions[min(previous.end, contact.start), previous_foot]
        tilt_rise = _measure_tilt_rise(context, interval.start + contact.start, stride)
        if (
            abs(rise) - max(tilt_rise * np.sign(rise), 0) > MIN_STEP_RISE
            and rot.compute_norm(
                foot_positions[contact.start, foot] - lift_off_positions.get(foot, foot_positions[0, foot])
            )
            > MIN_STEP_LENGTH
        ):
            levels.append(levels[-1] + rise)
    return float(np.ptp(levels))


def _measure_tilt_rise(context: CheckContext, sample: int, stride: FloatArray) -> float:
    """Return the rise, over the horizontal (2,) `stride`, of a floor that is perpendicular to the body at `sample`.

    On stairs or a ramp the body stays upright. If it tilts with the slope, the capture's whole floor is tilted.
    """
    body_up = context.analysis.body_up
    if body_up is None or not body_up.is_on_feet[sample]:
        return 0.0
    return -float(body_up.directions[sample, ::2] @ stride)


@cache_per_object
def detect_hanging_or_seated(context: CheckContext, contacts: ContactPoints) -> BoolArray:
    """Return a (samples,) mask that is true where the hands or a seat support the body."""
    canonical, joint_motion = context.joint_motion.canonical, context.joint_motion
    if canonical is None:
        return np.zeros(len(joint_motion), dtype=bool)
    index_by_role = {joint_motion.roles[joint]: index for index, joint in enumerate(contacts.joints)}
    hand_indices = [index for role, index in index_by_role.items() if role.endswith("hand")]
    foot_slice = slice(contacts.foot_count)
    is_overhead = contacts.heights[:, hand_indices] > canonical.get_position("head")[:, 1:2] - RAISED_HAND_MARGIN
    is_dangling = ~(
        contacts.is_at_rest[:, foot_slice]
        & (contacts.sole_top_heights - contacts.heights[:, foot_slice] < MAX_FLAT_SOLE_TILT)
    ).any(axis=1)
    is_elevated = contacts.min_sole_heights - context.floor_height > MIN_ELEVATED_HEIGHT
    is_gripping = (
        apply_maximum_filter(contacts.speeds[:, hand_indices], joint_motion.count_samples(GRIP_RADIUS_S))
        < np.where(is_elevated, MAX_ELEVATED_GRIP_SPEED, MAX_REST_SPEED)[:, None]
    )
    is_gripping &= is_overhead | (
        contacts.speeds[:, hand_indices]
        < MAX_GRIP_SPEED_RATIO * contacts.speeds[:, foot_slice].min(axis=1, keepdims=True)
    )
    hip_heights = canonical.get_position("left_upper_leg")[:, 1] - contacts.ground_offsets - context.floor_height
    # With the hips at their standing height, raised feet mean that the legs were folded, not that the body was lifted.
    is_lifted = np.abs(hip_heights - STANDING_HIP_HEIGHT) > MIN_SUPPORT_HEIGHT_DIFFERENCE
    is_gripping &= is_overhead | is_lifted[:, None]
    is_hanging = (
        is_gripping
        & (
            is_overhead
            | (is_dangling & (is_elevated | (contacts.speeds[:, foot_slice].min(axis=1) > MIN_SWING_SPEED)))[:, None]
        )
    ).any(axis=1)
    thigh_cosines = np.minimum(
        *(rot.quat_to_axis(canonical.get_rotation(f"{side}_upper_leg"), Y_AXIS)[:, 1] for side in SIDES)
    )
    is_seated = (
        (contacts.speeds[:, index_by_role["left_upper_leg"]] < MAX_SEATED_SPEED)
        & (thigh_cosines < MAX_SEATED_THIGH_COSINE)
        & is_lifted
    )
    # A squat resembles sitting, but has the feet under the centre of mass.
    is_over_feet = (
        rot.compute_norm(
            (
                contacts.center_of_mass
                - (canonical.get_position("left_foot") + canonical.get_position("right_foot")) / 2
            )[:, ::2]
        )
        < MAX_SQUAT_OFFSET
    )
    return (
        apply_maximum_filter(
            (is_hanging | is_seated & (is_dangling & is_elevated | ~is_over_feet)).astype(np.float32),
            joint_motion.count_samples(SUPPORT_MARGIN_S),
        )
        > 0
    )
