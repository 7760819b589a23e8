"""Detects a flight whose centre of mass is not ballistic: its apparent gravity is wrong, or its path bends sideways."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.analysis.in_place import is_in_place
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.contacts.kinematic import detect_jumps
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM

# Lengths are in body sizes unless the name gives a unit.
MIN_FLIGHT_S = 0.2  # over less, 1 cm of error in the centre of mass changes the apparent gravity by a fifth
MIN_FLIGHT_SAMPLES = 5  # a parabola has three parameters
MAX_FLIGHT_S = 2.0  # a body that is in the air for longer flies or is carried
MIN_CLEARANCE = 0.03  # of the lowest part above the take-off or landing; nearer, the toes may still push
MAX_GROUNDED_CLEARANCE = 0.005  # a part this low has not taken off, or has landed
MIN_PEAK_CLEARANCE = 0.08  # a lower flight may be a step whose contact was missed
MAX_SUPPORT_SPEED_RATIO = 0.35  # of a part's mean speed to the body's; a slower part holds on to something
MAX_SUPPORT_SPEED = 0.45  # per second; a faster part holds nothing, however fast the body is
SUPPORT_WINDOW_S = 0.2  # time for which that part must be slow; a foot that swings backward is slow for less
MIN_ARC_HEIGHT = 0.05  # of the centre of mass above its chord; with less, only the legs are lifted
MIN_IN_PLACE_ARC_HEIGHT = 0.2  # an in-place jump that is lower leaves its height to the game engine
MIN_TAKEOFF_SPEED = 0.8  # upward, per second; a slower rise is a climb whose grips were missed
MAX_FIT_ERROR_FRACTION = 0.12  # of the arc's height; a path that fits a parabola worse has no single gravity
ARC_HEIGHT_TOLERANCE = 0.015  # the error of an estimated centre of mass
SWERVE_PER_DOUBLING = 0.13  # sideways deviation that is graded like twice the gravity
SWERVE_TOLERANCE = 0.03  # sideways error of an estimated centre of mass
UNITLESS_SIZE_RANGE_CM = (60.0, 110.0)  # leg lengths for which the guessed unit of a file without units is plausible


@dataclass(frozen=True)
class Flight:
    """The parabola that fits the centre of mass between a take-off and a landing. Lengths are in body sizes."""

    interval: Interval  # from the last sample on the ground to the first on it again
    acceleration: float  # downward, per second squared
    arc_height: float  # of the parabola above its chord, over the samples that are clear of the ground
    fit_error: float  # root mean square of the vertical residuals
    swerve: float  # largest horizontal distance from the straight line between the ends


def detect_wrong_gravity(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each flight that is not ballistic. The magnitude is the factor by which its gravity is wrong, minus 1."""
    context.require_humanoid()
    contacts, analysis = context.require_contacts(), context.analysis
    size_cm, assumption = _get_body_size_cm(analysis)
    expected_gravity = analysis.settings.gravity
    has_no_travel = analysis.treadmill is not None or is_in_place(contacts)
    min_arc_height = MIN_IN_PLACE_ARC_HEIGHT if has_no_travel and context.preset != "mocap" else MIN_ARC_HEIGHT
    for flight in find_flights(analysis, contacts):
        if flight.arc_height < min_arc_height or flight.fit_error > MAX_FIT_ERROR_FRACTION * flight.arc_height:
            continue
        if (2 * flight.acceleration * flight.arc_height) ** 0.5 < MIN_TAKEOFF_SPEED:
            continue
        gravity = flight.acceleration * size_cm / 100
        ratio = gravity / expected_gravity
        magnitude = max(ratio, 1 / ratio) / (1 + ARC_HEIGHT_TOLERANCE / flight.arc_height) - 1
        if magnitude > thresholds.warning / 2:
            frame_count = (flight.interval.length - 1) * analysis.clip.frame_step
            message = (
                f"The jump falls at {gravity:.1f} m/s² instead of {expected_gravity:.1f}. At this height it should "
                f"last {frame_count * ratio**0.5:.0f} frames, not {frame_count:.0f}{assumption}"
            )
            yield Detection(flight.interval, (0,), magnitude, gravity, "m/s²", message)
        if (magnitude := (flight.swerve - SWERVE_TOLERANCE) / SWERVE_PER_DOUBLING) > thresholds.warning / 2:
            swerve_cm = flight.swerve * size_cm
            message = (
                f"The body swerves {swerve_cm:.0f} cm in mid-air. Seen from above, move the hips in a straight line "
                f"from take-off to landing{assumption}"
            )
            yield Detection(flight.interval, (0,), magnitude, swerve_cm, "cm", message)


def find_flights(analysis: ClipAnalysis, contacts: ContactPoints) -> Iterator[Flight]:
    """Yield each flight of a humanoid whose take-off and landing are both in the clip."""
    joint_motion, centers = analysis.joint_motion, get_scene_centers(analysis)
    # At the apex of a slow vertical jump the feet are at rest, which the contact estimate takes for a contact.
    is_airborne = ~estimate_contacts(analysis).part_mask.any(axis=1) | detect_jumps(joint_motion, contacts)
    min_length = max(joint_motion.count_samples(MIN_FLIGHT_S), MIN_FLIGHT_SAMPLES)
    for run in find_runs(is_airborne, min_length=min_length):
        if run.start == 0 or run.end == len(joint_motion) - 1 or run.length > MAX_FLIGHT_S * joint_motion.fps:
            continue
        interval = run.expand_bounds(1, len(joint_motion))
        heights = contacts.min_heights[interval.indices]
        clearances = heights - np.linspace(heights[0], heights[-1], len(heights))
        if clearances.max() < MIN_PEAK_CLEARANCE:
            continue
        # At a fast take-off or landing, the contact estimate misses the samples in which a foot has just stopped.
        lifted = max(find_runs(clearances > MAX_GROUNDED_CLEARANCE), key=lambda candidate: candidate.length)
        clear = max(find_runs(clearances > MIN_CLEARANCE), key=lambda candidate: candidate.length)
        indices = slice(interval.start + clear.start, interval.start + clear.end + 1)
        if clear.length >= min_length and not _has_support(contacts, indices):
            interval = Interval(interval.start + lifted.start - 1, interval.start + lifted.end + 1)
            yield _fit_flight(interval, centers[indices], joint_motion.fps)


def get_scene_centers(analysis: ClipAnalysis) -> FloatArray:
    """Return the (samples, 3) centre of mass in an inertial frame, which a moving platform's is not."""
    assert analysis.contacts
    centers = analysis.contacts.center_of_mass
    return centers + analysis.ground.origins if analysis.ground else centers


def compute_ballistic_path(analysis: ClipAnalysis, interval: Interval) -> FloatArray:
    """Return the (interval, 3) free fall that joins the centre of mass at the two ends of `interval`."""
    first, last = get_scene_centers(analysis)[list(interval)].astype(np.float64)
    times = np.arange(interval.length) / analysis.joint_motion.fps
    gravity = analysis.settings.gravity * 100 / _get_body_size_cm(analysis)[0]
    path: FloatArray = np.linspace(first, last, interval.length)
    path[:, 1] += gravity * times * (times[-1] - times) / 2
    return path


def _has_support(contacts: ContactPoints, indices: slice) -> bool:
    """Return whether a part stays behind while the body moves, as a hand on a bar or a foot on a box does."""
    window_length = max(round(SUPPORT_WINDOW_S * contacts.fps), 2)
    mean_speeds = sliding_window_view(contacts.speeds[indices], window_length, axis=0).mean(axis=-1)
    max_speeds = np.minimum(MAX_SUPPORT_SPEED_RATIO * np.median(mean_speeds, axis=1), MAX_SUPPORT_SPEED)
    return bool((mean_speeds.min(axis=1) < max_speeds).any())


def _fit_flight(interval: Interval, centers: FloatArray, fps: float) -> Flight:
    """Fit a parabola to the heights of the (samples, 3) `centers`, and measure their horizontal deviation."""
    offsets = (centers - centers[0]).astype(np.float64)
    progress = np.linspace(0, 1, len(offsets))
    coefficients = np.polyfit(progress, offsets[:, 1], 2)
    residuals = offsets[:, 1] - np.polyval(coefficients, progress)
    # The distance from the chord ignores easing along it, which is a matter of timing.
    path = offsets[:, ::2]
    nearest_progress = np.clip(path @ path[-1] / max(path[-1] @ path[-1], 1e-12), 0, 1)
    return Flight(
        interval,
        acceleration=float(-2 * coefficients[0] * (fps / (len(offsets) - 1)) ** 2),
        arc_height=float(-coefficients[0] / 4),
        fit_error=float(np.sqrt(np.mean(residuals**2))),
        swerve=float(rot.compute_norm(path - nearest_progress[:, None] * path[-1]).max()),
    )


def _get_body_size_cm(analysis: ClipAnalysis) -> tuple[float, str]:
    """Return the centimetres per body size, and a message suffix that states it if the source does not."""
    size_cm = analysis.joint_motion.body_size_cm
    has_units = analysis.clip.up_axis is not None  # the formats that fix an up axis are read in metres
    if has_units and np.isclose(size_cm, 100 * analysis.joint_motion.body_size):
        return size_cm, ""
    if not UNITLESS_SIZE_RANGE_CM[0] <= size_cm <= UNITLESS_SIZE_RANGE_CM[1]:
        size_cm = STANDARD_SIZE_CM
    return size_cm, f" (assuming legs of {size_cm:.0f} cm, since the character's size is unknown)"


# Most flights in the training mocap measure 8.5 to 11.5 m/s². Games often use twice that gravity.
GRAVITY = Check(
    "gravity",
    detect_wrong_gravity,
    mocap=Thresholds(0.45, 1.5),
    game=Thresholds(1.0, 1.8),
    stylised=Thresholds(3.0, np.inf),
)
