"""Fixes for the weight checks. Each states an offset of the centre of mass for the contact solver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.balance import find_holds
from motion_judge.checks.gravity import compute_ballistic_path, find_flights, get_scene_centers
from motion_judge.checks.overextension import Lock, find_locks
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.contacts.estimate import MAX_LEVEL_FOOT_HEIGHT, estimate_contacts
from motion_judge.editing.contact_solver import ContactConstraints, solve_center_offsets
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.foot_contacts import has_arms
from motion_judge.fixes.restore_length import restore_bone_lengths
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights
from motion_judge.motion.filters import smoothstep
from motion_judge.motion.intervals import Interval, find_runs

MARGIN_S = 0.3  # around the prescribed offsets; covers the ramp of a hip drop that the IK adds
PUSH_S = (0.25, 0.4, 0.15)  # by attempt; the duration of the push before a take-off, and of a landing
TAKEOFF_STEP_COUNT = 2  # over which a flight's first velocity is measured; its first step may still be on the ground
SHIFT_S = (0.5, 0.8, 1.2)  # by attempt; the duration of a shift of weight into or out of a hold
MAX_SHIFT_S = 1.5  # a longer movement before a hold is more than the approach to it
MIN_RETURN_FRACTION = 0.5  # of the shift; a shorter movement is not the one that unbalances the body
SOFT_FLEXIONS_DEGREES = (22.0, 28.0, 35.0)  # by attempt; the knee of a walking adult bends about 20° in stance
SOFTEN_BLEND_S = 0.35  # the hips descend by a few centimetres in this time
MAX_HIP_DROP = 0.1  # body sizes; a limb that needs more is nearly horizontal, so that no drop would bend it


def make_flights_ballistic(
    analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]
) -> EditableRig:
    """Return a rig whose centre of mass falls freely in each target flight. Take-off and landing stay as they are."""
    contacts, foot_mask = analysis.contacts, estimate_contacts(analysis).foot_mask.copy()
    assert contacts
    centers, is_flying = get_scene_centers(analysis), np.zeros(len(editable_rig), bool)
    offsets, ground_offsets = np.zeros((2, len(editable_rig), 3))
    sole_heights = np.full(foot_mask.shape, -np.inf)
    for flight in find_flights(analysis, contacts):
        interval, indices = flight.interval, flight.interval.indices
        if target := _find_target(targets, interval):
            path, axes = compute_ballistic_path(analysis, interval), [not target.pin_hips, True, not target.pin_hips]
            offsets[indices], is_flying[indices] = (path - centers[indices]) * axes, True
            length = analysis.joint_motion.count_samples(target.blend_s or PUSH_S[target.attempt])
            ground_offsets += axes * _scale_push(centers, interval.start, path, length)
            ground_offsets[::-1] += axes * _scale_push(
                centers[::-1], len(centers) - 1 - interval.end, path[::-1], length
            )
            foot_mask[interval.start + 1 : interval.end] = False
            takeoff_height, landing_height = contacts.min_sole_heights[list(interval)]
            ground_heights = np.linspace(takeoff_height, landing_height, interval.length)
            flight_heights: FloatArray = np.minimum(contacts.heights[indices, :2], ground_heights[:, None])
            sole_heights[indices] = flight_heights
    offsets[~is_flying] = np.where(ground_offsets.any(axis=1)[:, None], ground_offsets, np.nan)[~is_flying]
    constraints = replace(_create_constraints(analysis, targets, offsets, foot_mask), sole_heights=sole_heights)
    return solve_center_offsets(analysis, editable_rig, constraints, offsets)


def _scale_push(centers: FloatArray, takeoff: int, path: FloatArray, length: int) -> FloatArray:
    """Return (samples, 3) offsets that adapt the push before `takeoff` to the new flight `path`.

    The offsets are a cubic over the `length` samples before `takeoff`. They scale the existing push and add none, since
    a straight leg would have to snap into it.
    """
    distances = np.clip(takeoff - np.arange(len(centers)), 0, min(length, takeoff))
    if not distances.any():
        return np.zeros_like(centers)
    push_step, step_count = centers[takeoff] - centers[takeoff - 1], TAKEOFF_STEP_COUNT
    old_step, new_step = ((points[step_count] - points[0]) / step_count for points in (centers[takeoff:], path))
    push_fraction = np.clip(push_step * old_step / np.maximum(old_step**2, 1e-12), 0, 1)
    step_error = new_step - push_step
    change = np.clip((new_step - old_step) * push_fraction, np.minimum(step_error, 0), np.maximum(step_error, 0))
    offsets: FloatArray = -(distances * (1 - distances / distances.max()) ** 2)[:, None] * change
    return offsets


def shift_hips_over_support(
    analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]
) -> EditableRig:
    """Return a rig whose centre of mass is over the lower foot, or both feet, in each target hold."""
    assert analysis.contacts
    sample_count = len(editable_rig)
    sums, total_weights = np.zeros((sample_count, 2)), np.zeros(sample_count)
    for hold in find_holds(analysis, analysis.contacts, raised_foot_load=0):
        if (target := _find_target(targets, hold.interval)) and not target.pin_hips:
            shift, weights = np.median(hold.offsets, axis=0), np.ones(sample_count)
            bounds = (target.bounds or Interval(0, sample_count - 1)).expand_bounds(1, sample_count)
            weights[: hold.interval.start + 1] = _compute_shift_weights(
                analysis, target, np.arange(hold.interval.start, -1, -1), hold.interval.start - bounds.start, shift
            )[::-1]
            weights[hold.interval.end :] = _compute_shift_weights(
                analysis, target, np.arange(hold.interval.end, sample_count), bounds.end - hold.interval.end, shift
            )
            sums += weights[:, None] * shift
            total_weights += weights
    offsets = np.full((sample_count, 3), np.nan)
    offsets[total_weights > 0, ::2] = (sums / np.maximum(total_weights, 1)[:, None])[total_weights > 0]
    # A foot that is raised only for the duration of the shift follows the body. Any other may rest on a step.
    foot_mask = estimate_contacts(analysis).foot_mask.copy()
    is_raised = analysis.contacts.heights[:, :2] > analysis.contacts.min_sole_heights[:, None] + MAX_LEVEL_FOOT_HEIGHT
    for foot in range(2):
        for run in find_runs(foot_mask[:, foot]):
            if is_raised[run.indices, foot].all() and total_weights[run.indices].all():
                foot_mask[run.indices, foot] = False
    constraints = _create_constraints(analysis, targets, offsets, foot_mask)
    return solve_center_offsets(analysis, editable_rig, constraints, offsets)


def _compute_shift_weights(
    analysis: ClipAnalysis, target: FixTarget, sample_indices: IntArray, max_length: int, shift: FloatArray
) -> FloatArray:
    """Return weights from 1 to 0 for `sample_indices`, which lead away from a hold that gets the (2,) `shift`.

    If the body returns towards its support and comes to rest within `max_length` samples, the weights follow that
    movement, which is then scaled down. Any other ramp would make it lean out and back.
    """
    assert analysis.contacts
    count_samples = analysis.joint_motion.count_samples
    length = count_samples(target.blend_s or SHIFT_S[target.attempt])
    if max_length < len(sample_indices) - 1:
        length = min(length, max(max_length, 1))
    centers = analysis.contacts.center_of_mass[sample_indices, ::2]
    returns = (centers - centers[0]) @ shift / max(float(shift @ shift), 1e-12)  # 1 after a movement of `shift`
    is_at_rest = np.diff(returns, append=returns[-1]) <= 0
    is_end = (is_at_rest & (returns > MIN_RETURN_FRACTION))[: min(count_samples(MAX_SHIFT_S), max_length) + 1]
    if target.attempt or target.blend_s or not is_end.any():
        return 1 - smoothstep(np.arange(len(sample_indices)) / length)
    end = int(is_end.argmax())
    weights: FloatArray = np.clip(1 - returns / returns[end], 0, 1) * (np.arange(len(returns)) < end)
    return weights


def soften_limbs(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig whose body is lowered until each target limb stays bent. The feet keep their paths."""
    joint_motion, drops, locks = analysis.joint_motion, np.zeros(len(editable_rig)), list(find_locks(analysis))
    # An IK rig may stretch a limb towards its target, and would contract it again before it bends.
    stretches = [FixTarget(lock.interval, lock.joints[::-1]) for lock in locks]
    unstretched_rig = restore_bone_lengths(analysis, editable_rig, stretches)
    for lock in locks:
        if target := _find_target([target for target in targets if lock.joints[1] in target.joints], lock.interval):
            drop = _compute_softening_drop(analysis, unstretched_rig, lock, SOFT_FLEXIONS_DEGREES[target.attempt])
            radius = joint_motion.count_samples(target.blend_s or SOFTEN_BLEND_S)
            indices, weights = compute_blend_weights(lock.interval, radius, len(drops))
            drops[indices] = np.maximum(drops[indices], drop * weights)
    if bounds := targets[0].bounds:
        distances = np.minimum(np.arange(len(drops)) - bounds.start, bounds.end - np.arange(len(drops)))
        drops *= smoothstep(distances / joint_motion.count_samples(SOFTEN_BLEND_S))
    for joints in {lock.joints for lock in locks}:  # the limb keeps the part of its stretch that exceeds the drop
        bones = [bone for joint in joints[1:] for bone in editable_rig.get_bone_chain(joint)]
        stretch_offsets = editable_rig.positions[:, bones] - unstretched_rig.positions[:, bones]
        fractions = 1 - drops / np.maximum(rot.compute_norm(stretch_offsets).sum(axis=1), 1e-9)
        unstretched_rig.positions[:, bones] += np.maximum(fractions, 0)[:, None, None] * stretch_offsets
    offsets = np.full((len(drops), 3), np.nan)
    offsets[drops > 0, 1] = -drops[drops > 0]
    constraints = _create_constraints(analysis, targets, offsets, np.ones((len(drops), 2), bool))
    return solve_center_offsets(analysis, unstretched_rig, constraints, offsets, original_rig=editable_rig)


def _compute_softening_drop(
    analysis: ClipAnalysis, unstretched_rig: EditableRig, lock: Lock, flexion_degrees: float
) -> float:
    """Return the descent, in body sizes, that bends the limb by `flexion_degrees` throughout `lock`."""
    interval, joints = lock.interval, list(lock.joints)
    bones = [unstretched_rig.joint_bones[joint] for joint in joints]
    upper, lower = rot.compute_norm(np.diff(unstretched_rig.get_world_transforms(interval.indices, bones)[1], axis=1)).T
    squared_lengths = upper**2 + lower**2 + 2 * upper * lower * np.cos(np.radians(flexion_degrees))
    root, _, end = analysis.joint_motion.positions[interval.indices, joints].swapaxes(0, 1)
    heights = np.sqrt(np.maximum(squared_lengths - rot.compute_norm((root - end)[:, ::2]) ** 2, 0))
    return float(np.clip(((root - end)[:, 1] - heights).max(), 0, MAX_HIP_DROP))


def _find_target(targets: Sequence[FixTarget], interval: Interval) -> FixTarget | None:
    """Return the first of `targets` that covers at least half of `interval`, or lies mostly inside it."""
    for target in targets:
        if 2 * target.interval.count_overlap(interval) >= min(interval.length, target.interval.length):
            return target
    return None


def _create_constraints(
    analysis: ClipAnalysis, targets: Sequence[FixTarget], offsets: FloatArray, foot_mask: BoolArray
) -> ContactConstraints:
    """Return constraints with windows around the (samples, 3) `offsets` that are not NaN."""
    joint_motion, is_editable = analysis.joint_motion, np.zeros(len(offsets), bool)
    for run in find_runs(np.isfinite(offsets).any(axis=1)):
        is_editable[run.expand_bounds(joint_motion.count_samples(MARGIN_S), len(offsets)).indices] = True
    is_editable |= analysis.seam is not None and is_editable[[0, -1]].any()  # both ends of a loop change together
    return ContactConstraints(
        foot_mask,
        strengths=np.ones(len(offsets)),
        hand_mask=estimate_contacts(analysis).hand_mask & is_editable[:, None] if has_arms(analysis) else None,
        windows=list(find_runs(is_editable)),
        bounds=targets[0].bounds,
    )
