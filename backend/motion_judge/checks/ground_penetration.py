"""Detects a body part below the floor."""

from collections.abc import Iterator

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds, conjugate_verb
from motion_judge.checks.support import is_unexplained_offset
from motion_judge.checks.vertical_offset import VerticalOffset, find_vertical_offsets, merge_vertical_offsets
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion.filters import apply_maximum_filter, apply_median_filter, apply_minimum_filter
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM

SKIN_TOLERANCE = 0.13  # body sizes: the error in the estimated skin height of a part other than a sole
FLIGHT_RADIUS_S = 0.12  # radius of the closing that bridges the flight phases of a run
MEDIAN_RADIUS = 4  # taps on each side of the median that removes the dip of a rolling toe
MEDIAN_STEP_S = 0.05  # spacing of those taps, so that the median spans a step
MAX_GAP_S = 0.2  # penetrations closer in time are one detection
DEPTH_PERCENTILE = 80  # measures the plateau of an offset, not its ramps or its peak
MIN_STAIR_DEPTH = 0.09  # body sizes: a smaller depth cannot be a step down to a lower surface


def detect_ground_penetration(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which the body is below the floor. The magnitude is the depth in centimetres."""
    contacts, joint_motion = context.require_contacts(), context.joint_motion
    if (clearances := context.analysis.skin_clearances) is not None:
        depths, part_joints = -clearances, tuple(range(len(joint_motion.roles)))
    else:
        depths, part_joints = context.floor_height - contacts.heights, contacts.joints
        depths[:, contacts.foot_count :] -= SKIN_TOLERANCE
    if joint_motion.canonical is None:  # a creature's low joints include helpers, such as a claw's tip, without skin
        depths = to_float32(np.minimum(depths, np.median(depths, axis=1, keepdims=True)))
    lowered_offsets = [offset for offset in find_vertical_offsets(context, contacts) if offset.height < 0]
    for interval, height in merge_vertical_offsets(
        list(_find_offsets_below_floor(context, contacts, depths.max(axis=1), thresholds)), lowered_offsets
    ):
        part_depths = depths[interval.indices].max(axis=0)
        joints = tuple(
            part_joints[part]
            for part in np.argsort(-part_depths)
            if part_depths[part] >= part_depths.max() + height / 2
        )
        if clearances is not None:  # the skin's depth is exact, so a short peak is no noise
            peak_depths = apply_minimum_filter(depths[interval.indices].max(axis=1), joint_motion.difference_stride)
            height = min(height, -float(peak_depths.max()))
        distance_cm = -height * joint_motion.body_size_cm
        message = (
            f"{context.format_bone_names(joints)} {conjugate_verb('sink', joints)} {distance_cm:.0f} cm into the ground"
        )
        peak_index = interval.find_peak(depths[interval.indices].max(axis=1))
        yield Detection(interval, joints, -height * STANDARD_SIZE_CM, distance_cm, "cm", message, peak_index=peak_index)


def _find_offsets_below_floor(
    context: CheckContext, contacts: ContactPoints, max_depths: FloatArray, thresholds: Thresholds
) -> Iterator[VerticalOffset]:
    """Yield each interval in which the (samples,) `max_depths` stay positive and no step down explains it."""
    joint_motion = context.joint_motion
    radius = joint_motion.count_samples(FLIGHT_RADIUS_S)
    filtered_depths = apply_median_filter(
        apply_minimum_filter(apply_maximum_filter(max_depths, radius), radius),
        MEDIAN_RADIUS,
        joint_motion.count_samples(MEDIAN_STEP_S),
    )
    for interval in find_runs(
        filtered_depths > thresholds.warning / 2 / STANDARD_SIZE_CM, max_gap=joint_motion.count_samples(MAX_GAP_S)
    ):
        depth = float(np.percentile(filtered_depths[interval.indices], DEPTH_PERCENTILE))
        if depth < MIN_STAIR_DEPTH or is_unexplained_offset(context, contacts, interval, -depth):
            yield VerticalOffset(interval, -depth)


# Centimetres below the floor. Smaller depths are within the error of the estimated soles.
GROUND_PENETRATION = Check(
    "ground_penetration",
    detect_ground_penetration,
    mocap=Thresholds(3.8, 7.5),
    game=Thresholds(6, 12),
    stylised=Thresholds(10, 20),
)
