"""Detects contacts that the retarget lost: feet that leave the floor or slide."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Thresholds
from motion_judge.compare.aligned_pair import AlignedPair, Difference, project_to_ground_plane
from motion_judge.compare.checks.travel_mismatch import has_static_hip_height
from motion_judge.compare.floor_alignment import estimate_floor_heights, measure_sole_gaps
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM
from motion_judge.rig.roles import SIDES

THRESHOLDS = Thresholds(5, 8)  # centimetres at the standard body size; less is sole thickness
SLIDE_THRESHOLDS = Thresholds(3, 5)  # centimetres per typical step, beyond the source's slide
FOOT_ROLES = tuple(f"{side}_foot" for side in SIDES)
MIN_CONTACT_S = 0.06  # shorter contacts are noise in the mask
STEP_DURATION_S = 0.7  # converts a slide speed to a distance per step
CONTACT_GAP_PERCENTILE = 70  # within a contact; ignores heel strike and toe-off
LOST_CONTACT_PERCENTILE = 75  # over the lost contacts; ignores a single outlier
MIN_SYSTEMATIC_FRACTION = 0.7  # of contacts; if more are lost, the cause is the hip height
SLIDE_PERCENTILE = 60  # over contacts; the slide must be present in many steps
MAX_OSCILLATION_ERROR_FRACTION = 0.9  # of the error threshold, so that oscillation is at most a warning
ROOT_FAULT_WEIGHT = 3  # a slide is certain when the root's path is known to differ


def get_target_floor_height(pair: AlignedPair) -> float:
    """Return the height of the floor that the target's contacts are judged against, in body sizes."""
    return estimate_floor_heights(pair)[1]


def detect_lost_foot_contacts(pair: AlignedPair, thresholds: Thresholds) -> Iterator[Difference]:
    """Yield a difference for the source contacts in which the target's feet are above the floor, and one for below."""
    target, is_hip_height_static, gaps = pair.target, has_static_hip_height(pair), measure_sole_gaps(pair)
    foot_contacts = _get_contact_intervals(pair)
    for sign, direction in ((1, "above"), (-1, "below")):
        magnitudes = (
            np.array(
                [
                    np.percentile(sign * gaps[interval.indices, foot], CONTACT_GAP_PERCENTILE)
                    for interval, foot in foot_contacts
                ]
            )
            * STANDARD_SIZE_CM
        )
        lost_contacts = [
            contact
            for contact, magnitude in zip(foot_contacts, magnitudes, strict=True)
            if magnitude > thresholds.warning
        ]
        if not lost_contacts:
            continue
        magnitude = float(np.percentile(magnitudes[magnitudes > thresholds.warning], LOST_CONTACT_PERCENTILE))
        distance_cm = magnitude / STANDARD_SIZE_CM * target.joint_motion.body_size_cm
        roles = [FOOT_ROLES[foot] for foot in sorted({foot for _, foot in lost_contacts})]
        names = " and ".join(map(pair.get_bone_name, roles))
        message = f"{names} {'are' if len(roles) == 2 else 'is'} {distance_cm:.0f} cm {direction} the floor"
        message += f" in {len(lost_contacts)} of the source's {len(foot_contacts)} foot contacts"
        cause = (
            "hips_dropped"
            if is_hip_height_static
            else "hip_height"
            if len(lost_contacts) > MIN_SYSTEMATIC_FRACTION * len(foot_contacts)
            else pair.get_proportions_cause()
        )
        interval = Interval(
            min(interval.start for interval, _ in lost_contacts), max(interval.end for interval, _ in lost_contacts)
        )
        yield Difference(
            "contact_lost", pair.create_detection(interval, roles, magnitude, distance_cm, "cm", message), cause
        )


def detect_added_foot_skate(pair: AlignedPair, root_cause: str | None) -> Iterator[Difference]:
    """Yield the target's extra slide during the source's contacts, which may be too small to detect in one clip."""
    source_steps, target_steps = (
        project_to_ground_plane(value) / pair.target_motion.fps for value in pair.foot_velocities
    )
    foot_contacts = _get_contact_intervals(pair)
    if not foot_contacts:
        return
    added_slides = [
        np.abs(target_steps[interval.indices, foot].cumsum()).max()
        - np.abs(source_steps[interval.indices, foot].cumsum()).max()
        for interval, foot in foot_contacts
    ]
    slide = float(np.percentile(added_slides, SLIDE_PERCENTILE))
    added_speed = (
        float(np.median(np.abs(target_steps[pair.contact_mask])) - np.median(np.abs(source_steps[pair.contact_mask])))
        * pair.target_motion.fps
    )
    # Feet that oscillate without net displacement give at most a warning.
    magnitude = max(
        slide * STANDARD_SIZE_CM,
        min(STEP_DURATION_S * added_speed * STANDARD_SIZE_CM, MAX_OSCILLATION_ERROR_FRACTION * SLIDE_THRESHOLDS.error),
    )
    magnitude *= ROOT_FAULT_WEIGHT if root_cause else 1
    distance_cm, speed = (max(value, 0) * pair.target.joint_motion.body_size_cm for value in (slide, added_speed))
    if slide >= STEP_DURATION_S * added_speed or round(speed) == 0:
        message = f"Planted feet slide {distance_cm:.1f} cm further in a step than the source's"
    else:
        message = f"Planted feet move {speed:.0f} cm/s faster than the source's"
    cause = root_cause or ("hips_dropped" if has_static_hip_height(pair) else pair.get_proportions_cause())
    yield Difference(
        "foot_skate", pair.create_detection(None, FOOT_ROLES, magnitude, distance_cm, "cm", message), cause
    )


def _get_contact_intervals(pair: AlignedPair) -> list[tuple[Interval, int]]:
    """Return (interval, foot index) for each foot contact of the source."""
    min_length = min(pair.target.joint_motion.count_samples(MIN_CONTACT_S), len(pair.target_motion))
    return [(interval, foot) for foot in range(2) for interval in find_runs(pair.contact_mask[:, foot], min_length)]
