"""Detects a temporary vertical translation of the whole body. It needs no floor height, so it works on stairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.action_keywords import has_jump_keyword
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.checks.context import CheckContext
from motion_judge.common.array_types import FloatArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion.filters import differentiate
from motion_judge.motion.intervals import Interval, find_runs

MAX_SUPPORT_GROUND_SPEED = 0.4  # body sizes/s: a horizontally slower part may be supporting the body
MIN_VERTICAL_SPEED = 0.12  # body sizes/s: separates a translated support from the roll of a foot
MIN_TRANSLATION = 0.045  # body sizes: smaller translations are within the error of the sole height
MIN_TAKE_OFF_SPEED = 1.1  # body sizes/s of the centre of mass at take-off and landing, even in a small hop
MAX_GRIP_SPEED = 0.25  # body sizes/s: a part that stays slower is fixed to the environment
OFFSET_DURATION_RANGE_S = (0.3, 6.0)  # opposite translations outside this range are unrelated
MAX_SUPPORT_VERTICAL_SPEED = 5  # body sizes/s: a faster translation is a pop
MAX_SUPPORT_HEIGHT = 0.08  # body sizes above the lowest part, within which a part other than a foot may bear weight
MIN_RETURN_RATIO = 0.4  # second translation over first; less does not undo it
MAX_RETURN_RATIO = 2.5  # the reciprocal bound
SOLE_HEIGHT_PERCENTILE = 30  # selects the stance phases, not the flights
MIN_FLOOR_DISTANCE_FRACTION = 0.3  # of the offset; soles nearer to the floor are on it
MIN_DUPLICATE_HEIGHT_RATIO = 0.7  # an overlapping offset with a smaller height ratio measured only part of the fault
MIN_TRANSLATION_S = 0.13  # shorter vertical movements are impacts
MAX_GAP_STRIDES = 2  # bridges a change of the supporting foot


class VerticalOffset(NamedTuple):
    interval: Interval
    height: float  # in body sizes, negative where the body is lowered


@cache_per_object
def compute_support_vertical_speed(contacts: ContactPoints) -> FloatArray:
    """Return the (samples,) vertical speed, in body sizes/s, of the slowest weight-bearing part; 0 if there is none."""
    vertical_speeds = contacts.velocities[..., 1]
    is_weight_bearing = (contacts.ground_speeds < MAX_SUPPORT_GROUND_SPEED) & (
        np.abs(vertical_speeds) < MAX_SUPPORT_VERTICAL_SPEED
    )
    is_weight_bearing[:, contacts.foot_count :] &= (
        contacts.heights[:, contacts.foot_count :] < contacts.min_heights[:, None] + MAX_SUPPORT_HEIGHT
    )
    slowest_indices = np.where(is_weight_bearing, np.abs(vertical_speeds), np.inf).argmin(axis=1)
    return np.where(is_weight_bearing.any(axis=1), vertical_speeds[np.arange(len(vertical_speeds)), slowest_indices], 0)


def find_vertical_offsets(context: CheckContext, contacts: ContactPoints) -> Iterator[VerticalOffset]:
    """Yield each interval from a vertical translation to the opposite translation that follows it."""
    # A keyframed jump need not be ballistic, so it would look like a translation.
    translations = (
        [] if has_jump_keyword(context.analysis.clip.action) else sorted(_find_vertical_translations(context, contacts))
    )
    while len(translations) > 1:
        first, second = translations.pop(0), translations[0]
        gap = Interval(first.interval.end, second.interval.start)
        if (
            OFFSET_DURATION_RANGE_S[0] < gap.length / contacts.fps < OFFSET_DURATION_RANGE_S[1]
            and MIN_RETURN_RATIO < -second.height / first.height < MAX_RETURN_RATIO
        ):
            # The gap between two faults also lies between opposite translations, but is at floor height.
            sole_height = (
                np.percentile(contacts.min_sole_heights[gap.indices], SOLE_HEIGHT_PERCENTILE) - context.floor_height
            )
            height = max(first.height, -second.height, key=abs)
            if abs(sole_height) > MIN_FLOOR_DISTANCE_FRACTION * abs(height) or np.ptp(
                contacts.min_sole_heights[gap.indices]
            ) > abs(height):
                yield VerticalOffset(Interval(first.interval.start, translations.pop(0).interval.end), height)


def merge_vertical_offsets(
    floor_offsets: list[VerticalOffset], translation_offsets: list[VerticalOffset]
) -> list[VerticalOffset]:
    """Merge the results of the two detectors without duplicates, preferring the more accurate `floor_offsets`."""

    def covers_offset(offset: VerticalOffset, other: VerticalOffset) -> bool:
        return (
            offset.interval.count_overlap(other.interval) > other.interval.length / 2
            and offset.height / other.height > MIN_DUPLICATE_HEIGHT_RATIO
        )

    translation_offsets = [
        offset for offset in translation_offsets if not any(covers_offset(other, offset) for other in floor_offsets)
    ]
    return translation_offsets + [
        offset for offset in floor_offsets if not any(covers_offset(other, offset) for other in translation_offsets)
    ]


def _find_vertical_translations(context: CheckContext, contacts: ContactPoints) -> Iterator[VerticalOffset]:
    """Yield each interval in which the support moves vertically, with no part fixed and outside a jump."""
    support_speeds, joint_motion = compute_support_vertical_speed(contacts), context.joint_motion
    body_speeds = differentiate(contacts.center_of_mass[:, 1], joint_motion.fps, joint_motion.difference_stride)
    for sign in (1, -1):
        for interval in find_runs(
            sign * support_speeds > MIN_VERTICAL_SPEED,
            min_length=joint_motion.count_samples(MIN_TRANSLATION_S),
            max_gap=MAX_GAP_STRIDES * joint_motion.difference_stride,
        ):
            height = float(support_speeds[interval.indices].sum()) / joint_motion.fps
            is_jump = sign * body_speeds[interval.start if sign > 0 else interval.end] > MIN_TAKE_OFF_SPEED
            has_fixed_part = contacts.speeds[interval.indices].max(axis=0).min() < MAX_GRIP_SPEED
            if sign * height > MIN_TRANSLATION and not (is_jump or has_fixed_part):
                yield VerticalOffset(interval, height)
