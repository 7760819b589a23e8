"""Detects a retarget with a different speed, non-linear timing or a different frame range."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from motion_judge.checks.context import Detection, Thresholds
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.time_alignment import COMMON_FRAME_RATES
from motion_judge.motion.intervals import Interval

THRESHOLDS = Thresholds(2, 3.5)  # per cent of speed; 24 fps played at 25 is 4.2
ERROR_DRIFT_S = 0.15  # non-linear drift that reaches the error threshold
MIN_DRIFT_S = 0.06  # smaller drift is caused by resampling
ERROR_MISSING_FRACTION = 0.2  # of the source's duration, whose loss reaches the error threshold
MIN_RANGE_DIFFERENCE_S = 0.25  # smaller differences in frame range are ignored
MISSING_START_WEIGHT = 0.5  # a different start frame is common and often intended
FRAME_RATE_TOLERANCE = 0.008  # relative; a speed this near to a ratio of frame rates is attributed to it
MAX_MISSING_END_FACTOR = 3  # times the error threshold; caps the heat of a missing end
MAX_MISSING_START_FACTOR = 0.9  # times the error threshold, so that a missing start is at most a warning


def detect_timing_mismatch(pair: AlignedPair) -> Iterator[Difference]:
    """Yield the differences in timing and frame range. Magnitudes are scaled to percent of speed."""
    source, target, alignment = pair.source.joint_motion, pair.target.joint_motion, pair.alignment
    speed = alignment.speed
    if alignment.lag is not None:
        seconds = np.arange(len(target)) / target.fps
        time_offsets = (pair.source_indices / source.fps - seconds)[pair.shared_interval.indices]
        drift = float(np.ptp(time_offsets))
        message = f"The timing drifts from the source's by {drift:.2f} s, unevenly"
        yield _create_difference(
            pair.create_detection(None, (), THRESHOLDS.error * drift / ERROR_DRIFT_S, drift, "s", message), "retimed"
        )
    elif abs(speed - 1) * pair.shared_interval.length / target.fps > MIN_DRIFT_S:
        frame_rate_ratios = [target.fps / source.fps, *(a / b for a, b in product(COMMON_FRAME_RATES, repeat=2))]
        cause = (
            "frame_rate"
            if any(abs(speed / ratio - 1) < FRAME_RATE_TOLERANCE for ratio in frame_rate_ratios)
            else "retimed"
        )
        message = f"It plays at {speed:.0%} of the source's speed"
        yield _create_difference(
            pair.create_detection(None, (), 100 * abs(np.log(speed)), 100 * speed, "%", message), cause
        )
    if pair.source.is_pose or pair.target.is_pose:
        return
    source_duration, last_index = len(source) / source.fps, len(target) - 1
    ends = (
        ("first", pair.source_indices[0] / source.fps, Interval(0, 0), MISSING_START_WEIGHT),
        ("last", (len(source) - 1 - pair.source_indices[-1]) / source.fps, Interval(last_index, last_index), 1.0),
    )
    for end, missing_s, interval, weight in ends:
        if missing_s > MIN_RANGE_DIFFERENCE_S:
            magnitude = min(
                THRESHOLDS.error * weight * missing_s / source_duration / ERROR_MISSING_FRACTION,
                THRESHOLDS.error * (MAX_MISSING_END_FACTOR if weight == 1 else MAX_MISSING_START_FACTOR),
            )
            message = f"The {end} {missing_s:.2f} s of the source's {source_duration:.2f} s are missing"
            yield _create_difference(Detection(interval, (0,), magnitude, missing_s, "s", message), "frame_range")
    for interval, side in (
        (Interval(0, pair.shared_interval.start - 1), "before"),
        (Interval(pair.shared_interval.end + 1, last_index), "after"),
    ):
        if (extra_s := interval.length / target.fps) > MIN_RANGE_DIFFERENCE_S:
            message = f"{extra_s:.2f} s lie {side} the source's motion, and were not compared"
            yield _create_difference(
                Detection(interval, (0,), THRESHOLDS.warning, extra_s, "s", message), "frame_range"
            )


def _create_difference(detection: Detection, cause: str) -> Difference:
    return Difference("timing_mismatch", detection, cause)
