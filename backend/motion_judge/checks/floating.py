"""Detects a body that is above the floor without support and not in ballistic flight."""

from collections.abc import Iterator

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.checks.support import detect_hanging_or_seated, is_unexplained_offset
from motion_judge.checks.vertical_offset import VerticalOffset, find_vertical_offsets, merge_vertical_offsets
from motion_judge.motion.filters import apply_maximum_filter, apply_morphological_opening
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM

MIN_DURATION_S = 0.45  # a running stride or a hop is back on the ground sooner
# fraction of g; keyed jumps fall slower
MIN_BALLISTIC_ACCELERATION = {"mocap": 0.45, "game": 0.15, "stylised": 0.08}
NON_FOOT_HEIGHT_TOLERANCE = 0.05  # body sizes: the error in the estimated skin height of a part other than a sole
ACCELERATION_WINDOW_S = 0.2  # time scale of the fall acceleration; suppresses noise in the centre of mass
FLIGHT_MARGIN_S = 0.1  # extends a flight over its take-off and landing
DRIFT_RADIUS_S = 0.25  # both feet must move for twice this long, which is longer than a running flight
MIN_DRIFT_SPEED = 0.3  # body sizes/s: separates feet that move through the air from feet on a raised surface
MIN_FLIGHT_FRACTION = 0.6  # an interval with a larger fraction of ballistic samples is a jump
HEIGHT_PERCENTILE = 80  # measures the plateau of an offset, not its ramps or its peak
CREATURE_FOOT_PERCENTILE = 25  # of the heights of its feet; at least one foot in four is planted in any walk
MIN_CLIMB_HEIGHT = 0.4  # body sizes: a higher surface may be reached by climbing instead of stepping
MIN_REST_FRACTION = 0.5  # of samples with a part at rest, above which the body is on a surface
CLIMB_MARGIN_S = 1  # time around an interval in which a grip explains its height
MIN_DRIFT_FRACTION = 0.5  # of drifting samples, above which no surface can explain the height


def detect_floating(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which the body floats. The magnitude is the height in centimetres."""
    contacts, joint_motion = context.require_contacts(), context.joint_motion
    raised_offsets = [offset for offset in find_vertical_offsets(context, contacts) if offset.height > 0]
    for interval, height in merge_vertical_offsets(
        list(_find_offsets_above_floor(context, contacts, thresholds)), raised_offsets
    ):
        distance_cm, seconds = height * joint_motion.body_size_cm, interval.length / joint_motion.fps
        message = f"The body floats {distance_cm:.0f} cm above the ground for {seconds:.1f} s with nothing to carry it"
        yield Detection(
            interval,
            (0, *contacts.joints[: contacts.foot_count]),
            height * STANDARD_SIZE_CM,
            distance_cm,
            "cm",
            message,
        )


def _find_offsets_above_floor(
    context: CheckContext, contacts: ContactPoints, thresholds: Thresholds
) -> Iterator[VerticalOffset]:
    """Yield each interval of sustained clearance above the floor that no jump, climb or step explains."""
    joint_motion = context.joint_motion
    # Joint heights of a lying or kneeling body are less accurate than sole heights.
    tolerances = np.where(np.arange(len(contacts.joints)) < contacts.foot_count, 0, NON_FOOT_HEIGHT_TOLERANCE)
    clearance = (contacts.heights - tolerances).min(axis=1) - context.floor_height
    if context.analysis.skin_clearances is not None:
        clearance = context.analysis.skin_clearances.min(axis=1)
    elif joint_motion.canonical is None:  # a creature's low joints include helpers, such as a claw's tip, without skin
        clearance = np.percentile(contacts.heights, CREATURE_FOOT_PERCENTILE, axis=1) - context.floor_height
    is_ballistic = (
        apply_maximum_filter(
            contacts.compute_fall_acceleration(ACCELERATION_WINDOW_S), joint_motion.count_samples(FLIGHT_MARGIN_S)
        )
        > MIN_BALLISTIC_ACCELERATION[context.preset]
    )
    is_supported = detect_hanging_or_seated(context, contacts)
    sustained_clearance = apply_morphological_opening(
        clearance * ~is_supported, joint_motion.count_samples(MIN_DURATION_S / 2)
    )
    is_drifting = (
        apply_morphological_opening(
            contacts.speeds[:, : contacts.foot_count].min(axis=1), joint_motion.count_samples(DRIFT_RADIUS_S)
        )
        > MIN_DRIFT_SPEED
    )
    for interval in find_runs(sustained_clearance > thresholds.warning / 2 / STANDARD_SIZE_CM):
        is_not_ballistic = ~is_ballistic[interval.indices]
        if (
            is_ballistic[interval.indices].mean() > MIN_FLIGHT_FRACTION
            and not contacts.is_at_rest[interval.indices, : contacts.foot_count].any()
        ):
            continue
        height = float(
            np.percentile(
                sustained_clearance[interval.indices][is_not_ballistic if is_not_ballistic.any() else slice(None)],
                HEIGHT_PERCENTILE,
            )
        )
        # A high surface may be reached by a climb and left by a jump, with no step in between.
        if (
            height > MIN_CLIMB_HEIGHT
            and contacts.is_at_rest[interval.indices].any(axis=1).mean() > MIN_REST_FRACTION
            and is_supported[
                interval.expand_bounds(joint_motion.count_samples(CLIMB_MARGIN_S), len(joint_motion)).indices
            ].any()
        ):
            continue
        if (is_drifting[interval.indices] & is_not_ballistic).mean() > MIN_DRIFT_FRACTION or is_unexplained_offset(
            context, contacts, interval, height
        ):
            yield VerticalOffset(interval, height)


# Centimetres above the floor. Lower offsets are within the error of the floor estimate and sole thickness.
FLOATING = Check(
    "floating", detect_floating, mocap=Thresholds(6, 12), game=Thresholds(8, 15), stylised=Thresholds(12, 25)
)
