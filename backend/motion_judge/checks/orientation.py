"""Detects a body that is tilted, sideways or inverted against the up axis, with nothing to explain it."""

from collections.abc import Iterator

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.up_axis import AXES

MIN_DURATION_S = 0.7  # a stumble or a dodge is shorter
LEAN_TOLERANCE = 10.0  # degrees by which runs and in-place game clips lean into their travel
MIN_SIDEWAYS_DEGREES, MIN_INVERTED_DEGREES = 60.0, 135.0


def detect_wrong_orientation(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each run in which the balance of a body on its feet contradicts the up axis. Magnitudes are degrees."""
    context.require_humanoid()
    analysis, joint_motion = context.analysis, context.joint_motion
    expected_axis = analysis.settings.up or analysis.clip.up_axis or _infer_expected_axis(analysis)
    if analysis.up_axis != expected_axis:
        degrees = 180.0 if analysis.up_axis[-1] == expected_axis[-1] else 90.0
        message = f"{_describe_tilt(degrees)}: it stands along {analysis.up_axis}, but {expected_axis} is up"
        yield Detection(Interval(0, len(joint_motion) - 1), (0,), degrees, degrees, "°", message)
    elif (body_up := analysis.body_up) is not None:
        tilts = np.degrees(np.arccos(np.clip(rot.dot(body_up.directions, UP), -1, 1)))
        magnitudes = (tilts - LEAN_TOLERANCE * body_up.may_lean) * body_up.is_on_feet
        min_length = min(joint_motion.count_samples(MIN_DURATION_S), len(joint_motion))
        for interval in find_runs(magnitudes > thresholds.warning / 2, min_length=min_length):
            degrees, magnitude = (float(np.median(values[interval.indices])) for values in (tilts, magnitudes))
            message = f"{_describe_tilt(degrees)} while it is on its feet, and nothing holds it up"
            yield Detection(interval, (0,), magnitude, degrees, "°", message)


def _infer_expected_axis(analysis: ClipAnalysis) -> str:
    """Return the up axis of a format that fixes none: the motion's own, unless it steps opposite to the bind pose."""
    bind, body_up = analysis.anatomy.bind, analysis.body_up
    if not analysis.up_axis.startswith("-") or bind is None or body_up is None or not body_up.is_on_feet.any():
        return analysis.up_axis
    bind_axis = AXES[int(np.argmax([*bind.up, *-bind.up]))]
    return bind_axis if analysis.up_axis == f"-{bind_axis}" else analysis.up_axis


def _describe_tilt(degrees: float) -> str:
    if degrees > MIN_INVERTED_DEGREES:
        return "The body is upside down"
    return "The body is on its side" if degrees > MIN_SIDEWAYS_DEGREES else f"The body is tilted by {degrees:.0f}°"


ORIENTATION = Check(
    "orientation",
    detect_wrong_orientation,
    mocap=Thresholds(12, 18),
    game=Thresholds(13, 22),
    stylised=Thresholds(22, 40),
)
