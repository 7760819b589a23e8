"""Removes foot skate: states the contacts of the target intervals as constraints for the contact solver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.contact_solver import DEFAULT_PATH_WEIGHT, ContactConstraints, measure_strain, solve_contacts
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.foot_contacts import detect_grounded_samples, has_arms
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights, extend_interval
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.roles import SIDES

# Lengths are in body sizes.
PATH_WEIGHTS = (DEFAULT_PATH_WEIGHT, 0.1, 0.01)  # by attempt; a lower weight lets the hips leave their path
PINNED_PATH_WEIGHT = 1e3
PATH_RADIUS_S = 4  # time around a target in which its attempt's weight applies
# (seconds on each side in which the offsets decay to zero, leg strain above which the next margin is tried)
MARGINS_S = ((0.5, 0.05), (1.0, 0.08), (2.0, 0.15), (4.0, 0.2), (16.0, 0.2), (1e5, np.inf))
MARGIN_INDEX_PER_ATTEMPT = 2  # a retry starts this many entries of MARGINS_S later
SLIDE_STRAIN = 20  # strain per unit of slide that a one-second window cannot remove
MIN_DRIFT_SPEED = 0.05  # per second: a target is extended while its support slips faster
MAX_EXTENSION_S, MAX_EXTENSION_GAP_S = 1.5, 0.2  # the gap bridges the flight of a run
TARGET_MARGIN_S, BLEND_S = 0.25, 0.1  # cover the start and end of a slide, which are below the check's tolerance
SOLE_TOLERANCE = 0.012  # a sole this near to its level is on it
MAX_FLOOR_DISTANCE = 0.09  # a contact that is further from the floor is on a step
MAX_PINNED_FOOT_OFFSET = 0.4  # about half a step; a foot that is moved further makes a different pose


def lock_feet(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig whose feet and hands are static during contacts in the target intervals."""
    joint_motion, points, sample_count = analysis.joint_motion, analysis.contacts, len(editable_rig)
    assert points
    foot_mask = estimate_contacts(analysis).foot_mask
    grounded_mask = detect_grounded_samples(analysis, foot_mask)
    if not analysis.settings.contacts:  # contacts that the animator has set are not extended
        foot_mask = foot_mask | grounded_mask
    slips = np.where(foot_mask, points.ground_speeds[:, :2], np.inf).min(axis=1)
    intervals = [_extend_target(analysis, target, np.isfinite(slips) & (slips > MIN_DRIFT_SPEED)) for target in targets]
    strengths, path_weights = np.zeros(sample_count), np.full(sample_count, DEFAULT_PATH_WEIGHT)
    for target, interval in zip(targets, intervals, strict=True):
        indices, blend_weights = compute_blend_weights(interval, joint_motion.count_samples(BLEND_S), sample_count)
        strengths[indices] = np.maximum(strengths[indices], blend_weights)
        surroundings = interval.expand_bounds(joint_motion.count_samples(PATH_RADIUS_S), sample_count)
        path_weights[surroundings.indices] = PATH_WEIGHTS[target.attempt]
    constraints = ContactConstraints(
        foot_mask,
        strengths,
        sole_heights=_compute_sole_heights(analysis, foot_mask),
        grounded_mask=grounded_mask & foot_mask,
        hand_mask=estimate_contacts(analysis).hand_mask & (strengths > 0)[:, None] if has_arms(analysis) else None,
        body_steps=_measure_body_steps(analysis),
        hip_weights=PINNED_PATH_WEIGHT if targets[0].pin_hips else path_weights,
        bounds=targets[0].bounds,
    )
    margin_indices = [MARGIN_INDEX_PER_ATTEMPT * target.attempt for target in targets]
    constraints = _select_windows(analysis, constraints, intervals, margin_indices)
    locked_rig = solve_contacts(analysis, editable_rig, constraints).editable_rig
    is_enclosed = constraints.bounds and constraints.bounds.start > 0 and constraints.bounds.end < sample_count - 1
    if is_enclosed and (is_lunge := _detect_lunges(analysis, editable_rig, locked_rig, foot_mask)).any():
        constraints = replace(
            constraints, foot_mask=foot_mask & ~is_lunge, grounded_mask=grounded_mask & foot_mask & ~is_lunge
        )
        locked_rig = solve_contacts(analysis, editable_rig, constraints).editable_rig
        if _measure_foot_offsets(analysis, editable_rig, locked_rig).max() < SOLE_TOLERANCE:  # nothing else slides
            return editable_rig
    return locked_rig


def _extend_target(analysis: ClipAnalysis, target: FixTarget, is_drifting: BoolArray) -> Interval:
    if target.is_exact:
        return target.interval
    count_samples = analysis.joint_motion.count_samples
    interval = extend_interval(
        target.interval, is_drifting, count_samples(MAX_EXTENSION_S), count_samples(MAX_EXTENSION_GAP_S)
    )
    return interval.expand_bounds(count_samples(TARGET_MARGIN_S), len(is_drifting))


def _detect_lunges(
    analysis: ClipAnalysis, editable_rig: EditableRig, locked_rig: EditableRig, foot_mask: BoolArray
) -> BoolArray:
    """Return the (samples, 2) sliding part of each contact that `locked_rig` holds only by moving the foot far.

    Between pinned poses the body cannot travel, so the lock would cancel the step that the slide takes back.
    """
    joint_motion, points = analysis.joint_motion, analysis.contacts
    assert points
    offsets, is_lunge = _measure_foot_offsets(analysis, editable_rig, locked_rig), np.zeros_like(foot_mask)
    for foot in range(2):
        for contact in find_runs(foot_mask[:, foot]):
            speeds = points.ground_speeds[contact.indices, foot]
            if min(offsets[contact.indices, foot].max(), speeds.sum() / joint_motion.fps) > MAX_PINNED_FOOT_OFFSET:
                is_lunge[contact.indices, foot] = speeds > MIN_DRIFT_SPEED
    return is_lunge


def _measure_foot_offsets(analysis: ClipAnalysis, before: EditableRig, after: EditableRig) -> FloatArray:
    """Return the (samples, 2) distances between the ankles of two versions of a rig."""
    feet = [before.joint_bones[analysis.joint_motion.get_joint_index(f"{side}_foot")] for side in SIDES]
    return rot.compute_norm(
        after.get_world_transforms(slice(None), feet)[1] - before.get_world_transforms(slice(None), feet)[1]
    )


def _compute_sole_heights(analysis: ClipAnalysis, foot_mask: BoolArray) -> FloatArray:
    """Return the (samples, 2) heights that put each contact on the floor or its step, and no swing below the floor."""
    assert analysis.contacts
    heights, floor = analysis.contacts.heights[:, :2].astype(float), analysis.floor_height
    targets = np.where(heights > floor - MAX_FLOOR_DISTANCE, floor - SOLE_TOLERANCE, heights - MAX_FLOOR_DISTANCE)
    for foot in range(2):
        for contact in find_runs(foot_mask[:, foot]):
            contact_heights = heights[contact.indices, foot]
            is_on_floor = abs(np.median(contact_heights) - floor) < MAX_FLOOR_DISTANCE
            targets[contact.indices, foot] = (
                np.clip(contact_heights, floor - SOLE_TOLERANCE, floor + SOLE_TOLERANCE)
                if is_on_floor
                else contact_heights
            )
    return targets


def _measure_body_steps(analysis: ClipAnalysis) -> FloatArray:
    """Return the (samples - 1, 2) slip of the slowest part in contact, other than feet and hands; NaN if none is."""
    points, joint_motion = analysis.contacts, analysis.joint_motion
    assert points
    is_body_part = [not joint_motion.roles[joint].endswith(("foot", "hand")) for joint in points.joints]
    mask = estimate_contacts(analysis).part_mask & is_body_part
    parts = np.where(mask, points.ground_speeds, np.inf).argmin(axis=1)
    velocities = np.where(mask.any(axis=1)[:, None], points.velocities[np.arange(len(mask)), parts, ::2], np.nan)
    return (velocities[1:] + velocities[:-1]) / (2 * joint_motion.fps)


def _select_windows(
    analysis: ClipAnalysis, constraints: ContactConstraints, intervals: list[Interval], margin_indices: list[int]
) -> ContactConstraints:
    """Return `constraints` with the smallest windows around `intervals` in which the legs can absorb the correction."""
    joint_motion = analysis.joint_motion
    while True:
        is_editable = np.full(len(joint_motion), analysis.seam is not None)
        for interval, index in zip(intervals, margin_indices, strict=True):
            margin = joint_motion.count_samples(MARGINS_S[index][0])
            is_editable[interval.expand_bounds(margin, len(joint_motion)).indices] = True
        windows = list(find_runs(is_editable))
        constraints = replace(constraints, windows=windows)
        if is_editable.all():
            return constraints
        strain, slides = measure_strain(analysis, constraints)
        for window in windows:
            slide_strain = SLIDE_STRAIN * slides[window.start] / max(window.length / joint_motion.fps, 1) ** 0.5
            strain[window.indices] = max(strain[window.start], slide_strain)
        next_indices = [
            index + int(strain[interval.start] > MARGINS_S[index][1])
            for interval, index in zip(intervals, margin_indices, strict=True)
        ]
        if next_indices == margin_indices:
            return constraints
        margin_indices = next_indices
