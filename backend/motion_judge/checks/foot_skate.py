"""Measures how far a foot, a hand or a lying body travels while it bears weight."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.analysis.in_place import is_in_place
from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds, conjugate_verb
from motion_judge.checks.support import detect_hanging_or_seated
from motion_judge.common.array_types import BoolArray
from motion_judge.contacts.estimate import ACCELERATION_RADIUS_S, MAX_SUPPORTED_ACCELERATION, estimate_contacts
from motion_judge.contacts.kinematic import (
    MAX_CONTACT_SPEED,
    MIN_STEP_HEIGHT,
    compute_body_speeds,
)
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, apply_minimum_filter, differentiate
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM

# Lengths are in body sizes. The tolerances are what clean mocap shows.
SLIP_TOLERANCE = 0.05  # per second, since shoe markers are never static
SLIP_TOLERANCE_PER_SPEED = 0.03  # additional tolerance per unit of body speed
HAND_SLIP_TOLERANCE = 0.15  # per second; the wrist moves as the palm rolls
BODY_SLIP_TOLERANCE = 0.17  # per second; knees and elbows drag in any crawl
MIN_CREATURE_SLIDING_FRACTION = 0.7  # of the samples with a contact; with less, the feet hold between brief slips
TORSO_RADIUS = 0.13  # a torso rolls on its surface, so none of its joints has to be static
MAX_LEVEL_SPEED = 0.05  # per second, vertically; a foot that lands or lifts is faster
SMOOTHING_RADIUS_S = 0.1  # noise that reverses within this time is jitter, not travel
MIN_SLIDE = 0.02  # shorter slides are not visible
MAX_PAUSE_S = 0.3  # a slide that eases out and in again within this time is one slide
MAX_SKID_S = 0.45  # real feet skid briefly in sports and dance, so a shorter slide counts in proportion to its duration
MIN_SKID_WEIGHT = 0.5  # keeps the slides of a run, whose contacts are all brief
MAX_STEP_GAP_S = 0.6  # slides that are closer in time are one detection
MIN_REPEAT_COUNT, MAX_REPEAT_COUNT = 4, 6  # in this range, n like slides count as one of sqrt(n) times the length
MIN_ALIGNED_COUNT = 2  # fewer slides form a series if they have one direction, as when the root travels wrongly
MIN_ALIGNMENT = 0.95  # the length of their mean direction
MIN_REPORTED_FRACTION = 0.3  # of the longest slide; shorter ones are left out of a detection
MAX_DANGLING_HEIGHT = 0.08  # above the floor; the higher feet of a seated or hanging body bear no weight
MAX_FLOOR_CONTACT_HEIGHT = 0.15  # above the floor; higher feet may be on a platform, or hang from a rope
BODY_WEIGHT = 0.6  # of a slide of any part but a foot on the floor, whose contact is less certain
SHUFFLE_WEIGHT = 0.25  # of a keyed change of stance without a step, which is a convention
MAX_SHUFFLE_S = 0.4  # in a realistic game clip that does not loop
MIN_TRANSLATION_FRACTION = 0.8  # of the feet's travel that they share, above which the whole body slides


class _Slide(NamedTuple):
    interval: Interval
    joint: int
    distance: float  # body sizes
    weighted_distance: float
    seconds: float  # without its pauses
    direction: complex = 0  # horizontal, of length 1; 0 if it is unknown


def detect_foot_skate(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each series of slides. The magnitude is the longest one in centimetres, or more if it repeats."""
    points, joint_motion = context.require_contacts(), context.joint_motion
    if context.analysis.foot_skip_reason:
        raise CheckSkipped(context.analysis.foot_skip_reason)
    slides = [*_find_limb_slides(context, points), *_find_body_slides(context, points)]
    is_travelling = not (context.analysis.treadmill or is_in_place(points))
    if joint_motion.canonical is None and is_travelling and not context.analysis.settings.contacts:
        slides += _find_creature_slides(context, points)
    slides.sort(key=lambda slide: slide.interval)
    is_sliding = np.zeros(len(joint_motion), dtype=bool)
    for slide in slides:
        is_sliding[slide.interval.indices] = True
    starts = np.array([slide.interval.start for slide in slides])
    for run in find_runs(is_sliding, max_gap=joint_motion.count_samples(MAX_STEP_GAP_S)):
        yield _create_detection(context, points, slides[slice(*starts.searchsorted([run.start, run.end + 1]))])


def _find_limb_slides(context: CheckContext, points: ContactPoints) -> Iterator[_Slide]:
    """Yield each interval in which the slowest point of a foot or hand in contact exceeds its tolerance."""
    joint_motion = context.joint_motion
    mask = estimate_contacts(context.analysis).part_mask.copy()
    clearances = points.min_sole_heights - context.floor_height
    is_raised, is_elevated = clearances > MAX_DANGLING_HEIGHT, clearances > MAX_FLOOR_CONTACT_HEIGHT
    mask[detect_hanging_or_seated(context, points) & is_raised] = False
    foot_tolerances = SLIP_TOLERANCE + SLIP_TOLERANCE_PER_SPEED * compute_body_speeds(joint_motion, points)
    if joint_motion.canonical is None:  # several joints of one leg may be low, and only the slowest is planted
        speeds = np.where(mask, points.ground_speeds, np.inf)
        mask &= speeds <= speeds.min(axis=1, keepdims=True) + SLIP_TOLERANCE
    else:
        mask[:, : points.foot_count] &= ~_detect_lying(context, points)[:, None]
        # A foot that is lifted even slightly, while the other one stands still, takes a low step.
        is_standing = mask[:, :2] & (points.ground_speeds[:, :2] < 2 * foot_tolerances[:, None])
        mask[:, :2] &= ~(is_standing[:, ::-1] & (points.heights[:, :2] > points.heights[:, 1::-1] + MIN_STEP_HEIGHT))
    radius = joint_motion.count_samples(SMOOTHING_RADIUS_S)
    for part, joint in enumerate(points.joints):
        is_foot = part < points.foot_count
        if not ((is_foot or joint_motion.roles[joint].endswith("hand")) and mask[:, part].any()):
            continue
        # The first and last 1/30 s of a contact belong to the landing and the lift-off, unless the part is level.
        weights = apply_minimum_filter(mask[:, part].astype(np.float32), joint_motion.difference_stride)
        weights[mask[:, part] & (np.abs(points.velocities[:, part, 1]) < MAX_LEVEL_SPEED)] = 1
        velocities = points.velocities[:, part, ::2] * weights[:, None]
        mean_speeds = rot.compute_norm(apply_mean_filter(velocities, radius)) / (
            apply_mean_filter(weights, radius) + np.finfo(np.float32).eps
        )
        speeds = np.minimum(mean_speeds, rot.compute_norm(velocities))
        is_sliding = speeds > (foot_tolerances if is_foot else HAND_SLIP_TOLERANCE)
        for run in _find_slide_runs(is_sliding, mask[:, part], joint_motion.count_samples(MAX_PAUSE_S)):
            path = np.cumsum(velocities[run.indices], axis=0) / joint_motion.fps
            distance = float(max(rot.compute_norm(path).max(), speeds[run.indices].sum() / joint_motion.fps))
            if distance > MIN_SLIDE:
                seconds = float(is_sliding[run.indices].sum()) / joint_motion.fps
                weight = 1 if is_foot and not is_elevated[run.indices].all() else BODY_WEIGHT
                yield _Slide(
                    run,
                    joint,
                    distance,
                    distance * weight,
                    seconds,
                    complex(*rot.normalize_vectors(path[-1])),
                )


def _find_slide_runs(is_sliding: BoolArray, contact_mask: BoolArray, max_pause: int) -> Iterator[Interval]:
    """Yield the runs of `is_sliding`, merged across pauses of up to `max_pause` samples within one contact."""
    for contact in find_runs(contact_mask):
        for run in find_runs(is_sliding[contact.indices], max_gap=max_pause):
            yield Interval(contact.start + run.start, contact.start + run.end)


def _detect_lying(context: CheckContext, points: ContactPoints) -> BoolArray:
    """Return (samples,) where a part other than a foot or a hand bears weight."""
    is_body_part = [not context.joint_motion.roles[joint].endswith("hand") for joint in points.joints]
    is_lying: BoolArray = (estimate_contacts(context.analysis).part_mask & is_body_part)[:, points.foot_count :].any(1)
    return is_lying


def _find_body_slides(context: CheckContext, points: ContactPoints) -> Iterator[_Slide]:
    """Yield each interval in which a lying or kneeling body slides with all its contacts."""
    joint_motion = context.joint_motion
    is_lying = _detect_lying(context, points)
    if not is_lying.any():
        return
    speeds = np.where(estimate_contacts(context.analysis).part_mask, points.ground_speeds, np.inf).min(axis=1)
    root_rotations = rot.align_quat_signs(joint_motion.rotations[:, 0])
    angular_speeds = 2 * rot.compute_norm(differentiate(root_rotations, points.fps, joint_motion.difference_stride))
    is_sliding = is_lying & (speeds - TORSO_RADIUS * angular_speeds > BODY_SLIP_TOLERANCE)
    for run in find_runs(is_sliding, min_length=joint_motion.count_samples(2 * SMOOTHING_RADIUS_S)):
        distance = float(speeds[run.indices].sum()) / joint_motion.fps
        yield _Slide(run, 0, distance, distance * BODY_WEIGHT, run.length / joint_motion.fps)


def _find_creature_slides(context: CheckContext, points: ContactPoints) -> Iterator[_Slide]:
    """Yield each interval in which a travelling creature slides, measured at whichever foot is slowest.

    The contacts of a gait with many legs are brief, so the slides of single feet understate how far the body drifts.
    """
    joint_motion, slowest_feet = context.joint_motion, points.ground_speeds.argmin(axis=1)
    velocities = points.velocities[np.arange(len(slowest_feet)), slowest_feet]
    is_supported = points.compute_fall_acceleration(ACCELERATION_RADIUS_S) < MAX_SUPPORTED_ACCELERATION
    is_level = is_supported & (np.abs(velocities[:, 1]) < MAX_CONTACT_SPEED)
    has_contact, velocities = is_level | estimate_contacts(context.analysis).foot_mask.any(axis=1), velocities[:, ::2]
    tolerances = MAX_CONTACT_SPEED + SLIP_TOLERANCE_PER_SPEED * compute_body_speeds(joint_motion, points)
    is_sliding = has_contact & (rot.compute_norm(velocities) > tolerances)
    for run in find_runs(is_sliding, max_gap=joint_motion.count_samples(MAX_PAUSE_S)):
        sliding_indices = run.start + np.flatnonzero(is_sliding[run.indices])
        min_count = MIN_CREATURE_SLIDING_FRACTION * has_contact[run.indices].sum()
        if len(sliding_indices) >= max(min_count, joint_motion.count_samples(MAX_SKID_S)):
            distance = float(rot.compute_norm(velocities[sliding_indices].sum(axis=0))) / joint_motion.fps
            joint = points.joints[int(np.bincount(slowest_feet[sliding_indices]).argmax())]
            yield _Slide(run, joint, distance, distance * BODY_WEIGHT, len(sliding_indices) / joint_motion.fps)


def _create_detection(context: CheckContext, points: ContactPoints, slides: list[_Slide]) -> Detection:
    slides = sorted(slides, key=lambda slide: -slide.weighted_distance)
    longest = slides[0]
    slides = [slide for slide in slides if slide.weighted_distance > MIN_REPORTED_FRACTION * longest.weighted_distance]
    interval = Interval(min(slide.interval.start for slide in slides), max(slide.interval.end for slide in slides))
    joints = tuple(dict.fromkeys(slide.joint for slide in slides))
    magnitude = STANDARD_SIZE_CM * _compute_magnitude(slides)
    distance_cm = longest.distance * context.joint_motion.body_size_cm
    subject = f"{context.format_bone_names(joints)} {conjugate_verb('slide', joints)}"
    if longest.joint == 0 and context.joint_motion.canonical:
        message = f"The body slides {distance_cm:.0f} cm over the floor, with no part of it holding still"
    elif len(slides) > len(joints):
        message = f"{subject} up to {distance_cm:.0f} cm a step, over {len(slides)} steps"
    else:
        message = f"{subject} {distance_cm:.0f} cm while planted"
    if _is_stance_shuffle(context, points, interval):
        magnitude *= SHUFFLE_WEIGHT
    return Detection(interval, joints, magnitude, distance_cm, "cm", message)


def _compute_magnitude(slides: list[_Slide]) -> float:
    """Return the weight, in body sizes, of the worst single slide or of the series. `slides` are longest first."""
    singles = [slide.weighted_distance * np.clip(slide.seconds / MAX_SKID_S, MIN_SKID_WEIGHT, 1) for slide in slides]
    series = [slide.weighted_distance * count**0.5 for count, slide in enumerate(slides[:MAX_REPEAT_COUNT], 1)]
    is_aligned = abs(sum(slide.direction for slide in slides[:MIN_ALIGNED_COUNT])) > MIN_ALIGNMENT * MIN_ALIGNED_COUNT
    return float(max(singles + series[(MIN_ALIGNED_COUNT if is_aligned else MIN_REPEAT_COUNT) - 1 :]))


def _is_stance_shuffle(context: CheckContext, points: ContactPoints, interval: Interval) -> bool:
    """Return whether a keyframed character changes its stance in place without lifting its feet."""
    if context.preset == "mocap" or context.analysis.treadmill or not is_in_place(points):
        return False
    positions = context.joint_motion.positions[interval.indices, points.joints[: points.foot_count], ::2]
    displacements = positions - positions[0]
    shared_travel = rot.compute_norm(displacements.mean(axis=1)).max()
    return bool(shared_travel <= MIN_TRANSLATION_FRACTION * rot.compute_norm(displacements).max()) and (
        context.preset == "stylised"
        or context.analysis.seam is not None
        or interval.length < MAX_SHUFFLE_S * points.fps
    )


FOOT_SKATE = Check(
    "foot_skate", detect_foot_skate, mocap=Thresholds(8, 16), game=Thresholds(10, 20), stylised=Thresholds(18, 36)
)
