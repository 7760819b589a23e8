"""Puts each foot on the scene's ground, with the contact solver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.contact_solver import FIXED_PATH_WEIGHT, ContactConstraints, solve_contacts
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing, compute_blend_weights, extend_interval
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import SIDES

MIN_GAP = 0.012  # body sizes; a target is extended while a planted sole is further than this from the ground
MAX_EXTENSION_S, MAX_EXTENSION_GAP_S = 4.0, 0.3  # the foot of a ramp is too low for a finding; the gap spans a flight
BLEND_S = 0.2
MARGIN_S = 0.5  # around the targets, in which the offsets decay to zero
RISE_SMOOTHING_S = 0.2  # of the body's height over the steps
TILT_RADIUS_S = 0.06  # rounds the change of a foot's tilt between two contacts


def conform_to_ground(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig whose planted feet lie on `analysis.ground` in the target intervals, and whose swings clear it."""
    joint_motion, points, sample_count = analysis.joint_motion, analysis.contacts, len(editable_rig)
    assert points
    count_samples, foot_mask = joint_motion.count_samples, estimate_contacts(analysis).foot_mask
    is_off_ground = (foot_mask & (np.abs(points.heights[:, :2] - analysis.floor_height) > MIN_GAP)).any(axis=1)
    strengths, is_editable = np.zeros(sample_count), np.zeros(sample_count, bool)
    for target in targets:
        max_extension = 0 if target.is_exact else count_samples(MAX_EXTENSION_S)
        interval = extend_interval(target.interval, is_off_ground, max_extension, count_samples(MAX_EXTENSION_GAP_S))
        indices, weights = compute_blend_weights(interval, count_samples(target.blend_s or BLEND_S), sample_count)
        strengths[indices] = np.maximum(strengths[indices], weights)
        is_editable[interval.expand_bounds(count_samples(max(MARGIN_S, target.blend_s or 0)), sample_count).indices] = (
            True
        )
    # The solver holds the hips back by a few percent of their offset, which a whole staircase would turn into a crouch.
    gaps, contact_counts = (
        (foot_mask * (analysis.floor_height - points.heights[:, :2])).sum(axis=1),
        foot_mask.sum(axis=1, dtype=float),
    )
    rises = apply_whittaker_smoothing(
        gaps / np.maximum(contact_counts, 1), RISE_SMOOTHING_S * joint_motion.fps, contact_counts
    )
    prepared_rig = editable_rig.copy()
    prepared_rig.positions[:, 0, 1] += strengths * rises
    for side, tilts in zip(SIDES, _compute_foot_tilts(analysis), strict=True):
        bone = editable_rig.joint_bones[joint_motion.get_joint_index(f"{side}_foot")]
        for run in find_runs(strengths > 0):
            prepared_rig.rotate_bone(run.indices, bone, rot.rotvec_to_quat((tilts * strengths[:, None])[run.indices]))
    constraints = ContactConstraints(
        foot_mask,
        strengths,
        sole_heights=np.where(strengths[:, None] > 0, analysis.floor_height, points.heights[:, :2] - ~foot_mask),
        hip_weights=FIXED_PATH_WEIGHT,
        windows=list(find_runs(is_editable)),
        bounds=targets[0].bounds,
    )
    # The ground may differ between the ends of a loop, so their offsets are independent.
    return solve_contacts(replace(analysis, seam=None), prepared_rig, constraints, editable_rig).editable_rig


def _compute_foot_tilts(analysis: ClipAnalysis) -> list[FloatArray]:
    """Return for each foot the (samples, 3) rotation vectors that lay a sole that was keyed level on its slope."""
    joint_motion, canonical = analysis.joint_motion, analysis.joint_motion.canonical
    assert analysis.ground and canonical
    normals, sample_indices = analysis.ground.measure_soles(joint_motion).normals, np.arange(len(joint_motion))
    foot_tilts = []
    for foot, side in enumerate(SIDES):
        is_planted, tilts = estimate_contacts(analysis).foot_mask[:, foot], np.zeros((len(joint_motion), 3))
        sole_axes = rot.rotate_vectors(canonical.get_rotation(f"{side}_foot"), UP)
        for contact in find_runs(is_planted):
            slopes = rot.normalize_vectors(normals[contact.indices, foot].sum(axis=1))
            if np.median(sole_axes[contact.indices, 1]) > np.median(rot.dot(sole_axes[contact.indices], slopes)):
                tilts[contact.indices] = rot.quat_to_rotvec(rot.arc_to_quat(np.broadcast_to(UP, slopes.shape), slopes))
        if is_planted.any():
            tilts = np.column_stack(
                [np.interp(sample_indices, sample_indices[is_planted], axis[is_planted]) for axis in tilts.T]
            )
        foot_tilts.append(apply_mean_filter(tilts, joint_motion.count_samples(TILT_RADIUS_S)))
    return foot_tilts
