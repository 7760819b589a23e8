"""Pushes an arm or a leg out of the body, by its skin or else by the capsules of `self_intersection`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.skin_intersections import (
    Intersections,
    concatenate_intersections,
    iterate_skin_intersections,
)
from motion_judge.analysis.skin_parts import MOVING_LIMBS
from motion_judge.checks.self_intersection import compute_closest_points, create_capsule_pairs, uses_capsules
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.contacts.estimate import estimate_contacts, has_ground_contacts
from motion_judge.editing.contact_solver import FIXED_SAMPLE_COUNT, PENETRATION_WEIGHT
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.limb_separation import SeparationTask, separate_limbs
from motion_judge.editing.posed_analysis import update_analysis_poses
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.roles import LIMB_ROLES, ROLE_INDEX, SIDES

CONSTRAINT_MARGIN_S = 0.1  # around a finding, where the depth is below the check's threshold
EASE_S = 0.35  # beyond that, over which the limb gives way and returns
WEIGHT_FACTORS = (1.0, 0.25, 0.08)  # by attempt
ALLOWED_CAPSULE_DEPTH = 0.02  # body sizes; capsules that overlap this much are skin that touches


def push_limbs_out(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig in which the limbs of `targets` are outside the body. Planted hands and feet do not slide."""
    finder = _find_capsule_intersections if uses_capsules(analysis) else _find_skin_intersections
    weight = PENETRATION_WEIGHT * WEIGHT_FACTORS[max(target.attempt for target in targets)]
    tasks = [task for limb in MOVING_LIMBS for task in _plan_tasks(analysis, limb, targets)]
    return separate_limbs(analysis, editable_rig, tasks, partial(finder, analysis, editable_rig), weight)


def _plan_tasks(analysis: ClipAnalysis, limb: str, targets: Sequence[FixTarget]) -> Iterator[SeparationTask]:
    joint_motion, sample_count = analysis.joint_motion, len(analysis.joint_motion)
    end_role = limb.replace("arm", "hand").replace("leg", "foot")
    if not {*LIMB_ROLES[limb][limb.endswith("arm") :][:2], end_role} <= {*joint_motion.roles}:
        return
    is_constrained, is_free = np.zeros((2, sample_count), bool)
    for target in targets:
        limbs = [joint_motion.get_limb(joint) for joint in target.joints]
        # An arm gives way to a leg. A forced fix names every joint.
        if limb in limbs and not (len(limbs) == 2 and limb.endswith("leg") and limbs[0].endswith("arm")):
            interval = target.interval.expand_bounds(joint_motion.count_samples(CONSTRAINT_MARGIN_S), sample_count)
            is_constrained[interval.indices] = True
            is_free[interval.expand_bounds(joint_motion.count_samples(EASE_S), sample_count).indices] = True
    if analysis.seam and (is_free[0] or is_free[-1]):
        is_free[:] = True
    bounds = (targets[0].bounds or Interval(0, sample_count - 1)).expand_bounds(FIXED_SAMPLE_COUNT, sample_count)
    is_free[: bounds.start] = is_free[bounds.end + 1 :] = False
    is_planted, max_drops = _measure_end_support(analysis, end_role)
    for window in find_runs(is_free, min_length=2 * FIXED_SAMPLE_COUNT + 1):
        indices = window.indices
        yield SeparationTask(limb, window, is_constrained[indices], is_planted[indices], max_drops[indices])


def _measure_end_support(analysis: ClipAnalysis, role: str) -> tuple[BoolArray, FloatArray]:
    """Return where the hand or foot `role` bears weight, and its height above the floor; both are (samples,)."""
    sample_count, contacts = len(analysis.joint_motion), analysis.contacts
    if contacts is None or not has_ground_contacts(analysis):
        return np.zeros(sample_count, bool), np.ones(sample_count)
    side, part = role.split("_")
    estimate = estimate_contacts(analysis)
    heights = contacts.heights[:, contacts.joints.index(analysis.joint_motion.get_joint_index(role))]
    is_planted = (estimate.foot_mask if part == "foot" else estimate.hand_mask)[:, SIDES.index(side)]
    return is_planted, np.maximum(heights - analysis.floor_height, 0)


def _find_skin_intersections(
    analysis: ClipAnalysis, _original_rig: EditableRig, editable_rig: EditableRig, sample_indices: IntArray
) -> Intersections:
    skin = analysis.skin
    assert skin
    slots = [slot for slot, bone in enumerate(skin.shape.bones) if bone in editable_rig.bones]
    rig_bones = [editable_rig.bones.index(skin.shape.bones[slot]) for slot in slots]

    def compute_matrices(indices: IntArray) -> FloatArray:
        rotations, positions = skin.get_bone_transforms(indices)
        rotations[:, slots], positions[:, slots] = editable_rig.slice_samples(indices).get_world_transforms(
            bones=rig_bones
        )
        return skin.compute_matrices(indices, (rotations, positions))

    return concatenate_intersections(list(iterate_skin_intersections(skin.shape, sample_indices, compute_matrices)))


def _find_capsule_intersections(
    analysis: ClipAnalysis, original_rig: EditableRig, editable_rig: EditableRig, sample_indices: IntArray
) -> Intersections:
    canonical, parts = update_analysis_poses(analysis, original_rig, editable_rig).joint_motion.canonical, []
    assert canonical
    velocity = np.zeros(3) if analysis.root_velocity is None else analysis.root_velocity
    root_offsets = sample_indices[:, None] / canonical.fps * velocity  # which `editable_rig` does not have
    for pair in create_capsule_pairs(canonical.slice_samples(sample_indices.tolist())):
        for (role, *ends, radius), (other_role, *other_ends, other_radius) in (pair, pair[::-1]):
            points, other_points = compute_closest_points(*ends, *other_ends)
            depths = radius + other_radius - ALLOWED_CAPSULE_DEPTH - rot.compute_norm(points - other_points)
            roles, other_roles = (np.full(len(depths), ROLE_INDEX[name]) for name in (role, other_role))
            directions = rot.normalize_vectors(points - other_points)
            part = Intersections(sample_indices, roles, other_roles, points - root_offsets, directions, depths)
            parts.append(part.select_rows(depths > 0))
    return concatenate_intersections(parts)
