"""Low-pass filters a jittering joint, and preserves accents that exceed the noise."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.contacts.estimate import estimate_contacts, has_ground_contacts
from motion_judge.editing.contact_solver import FIXED_PATH_WEIGHT, ContactConstraints, solve_contacts
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.foot_contacts import has_feet
from motion_judge.editing.paging import iterate_paged_chunks, release_pages
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing, compute_blend_weights
from motion_judge.motion.filters import apply_maximum_filter, apply_median_filter
from motion_judge.motion.intervals import find_runs
from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.joint_motion import JointMotion

CUTOFF_HZ = (5.5, 3.5, 8.0)  # by attempt; voluntary movement has little energy above 6 Hz
MIN_JITTER_AMPLITUDE = 0.0015  # quaternion components or body sizes: about a sixth of a degree
ACCENT_TO_JITTER_RATIO = 2.5  # a residual this many times the noise amplitude is an accent
MARGIN_S = 0.15  # extension of a finding on each side, and duration of the blend
MAX_ROUGHNESS_RATIO = 1.1  # of a joint's path after smoothing to before it
MIN_AIMED_LENGTH = 0.02  # body sizes; a shorter bone has no reliable direction
NOISE_CUTOFF_HZ = 8  # the noise amplitude is measured above this frequency
NOISE_RADIUS_S = 0.25  # of the median filter that separates lasting noise from accents


def remove_jitter(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig in which the rotation and position tracks of each target's joints are smoothed."""
    joint_motion, original_rig, editable_rig = analysis.joint_motion, editable_rig, editable_rig.copy()
    leg_weights = np.zeros(len(editable_rig))
    for target in targets:
        interval = (
            target.interval
            if target.is_exact
            else target.interval.expand_bounds(joint_motion.count_samples(MARGIN_S), len(editable_rig))
        )
        sample_slice, blend_weights = compute_blend_weights(
            interval, joint_motion.count_samples(MARGIN_S), len(editable_rig)
        )
        scale = joint_motion.fps / (2 * np.pi * (target.cutoff_hz or CUTOFF_HZ[target.attempt]))
        if any(joint_motion.get_limb(joint) in ("root", "left_leg", "right_leg") for joint in target.joints):
            leg_weights[sample_slice] = np.maximum(leg_weights[sample_slice], blend_weights)
        window = editable_rig.slice_samples(sample_slice)  # a view
        unfiltered = window.copy()
        bones = sorted({bone for joint in target.joints for bone in editable_rig.get_bone_chain(joint)})
        for values in (window.rotations, window.positions):
            for bone in bones:
                _smooth_noisy_track(joint_motion, values[:, bone], scale, blend_weights)
            release_pages()
        if _is_rougher(window, unfiltered, joint_motion.difference_stride):
            _smooth_in_world_space(window, unfiltered, scale, blend_weights)
            leg_weights[sample_slice] = np.maximum(leg_weights[sample_slice], blend_weights)
    if leg_weights.any() and has_feet(analysis) and has_ground_contacts(analysis):
        # The noise of a leg's joints cancels at a planted foot, so smoothing each joint by itself would move that foot.
        constraints = ContactConstraints(
            estimate_contacts(analysis).foot_mask,
            leg_weights,
            hip_weights=FIXED_PATH_WEIGHT,
            windows=list(find_runs(leg_weights > 0)),
            bounds=targets[0].bounds,
        )
        return solve_contacts(analysis, editable_rig, constraints, original_rig).editable_rig
    return editable_rig


def _smooth_noisy_track(joint_motion: JointMotion, values: FloatArray, scale: float, weights: FloatArray) -> None:
    """Smooth one bone's (samples, 4) rotations or (samples, 3) positions in place, if they have measurable noise."""
    is_rotation = values.shape[-1] == 4
    track = rot.align_quat_signs(values) if is_rotation else values.copy()
    if np.ptp(track, axis=0).max() < MIN_JITTER_AMPLITUDE / 4:  # too static to have such noise, as most positions are
        return
    noise = track - apply_whittaker_smoothing(track, joint_motion.fps / (2 * np.pi * NOISE_CUTOFF_HZ), order=3)
    radius = joint_motion.count_samples(NOISE_RADIUS_S)
    noise_amplitude = float(apply_median_filter(rot.compute_norm(noise), radius).max())
    if noise_amplitude > MIN_JITTER_AMPLITUDE:
        smoothed = _smooth_preserving_accents(track, scale, noise_amplitude)
        track = track + weights[:, None] * (smoothed - track)
        values[:] = rot.normalize_vectors(track) if is_rotation else track


def _is_rougher(editable_rig: EditableRig, original_rig: EditableRig, stride: int) -> bool:
    """Return whether the path of some joint has a clearly larger mean acceleration than in `original_rig`."""
    rigs = (rig.slice_samples(slice(None, None, stride)) for rig in (editable_rig, original_rig))
    paths = (rig.get_world_transforms(bones=list(rig.joint_bones))[1] for rig in rigs)
    after, before = (rot.compute_norm(np.diff(path, 2, axis=0)).sum(axis=0) / len(path) for path in paths)
    return bool((after > MAX_ROUGHNESS_RATIO * before + MIN_JITTER_AMPLITUDE).any())


def _smooth_in_world_space(
    editable_rig: EditableRig, original_rig: EditableRig, scale: float, weights: FloatArray
) -> None:
    """Set `editable_rig` to `original_rig` with every bone's world transform smoothed.

    In motion that was fitted to joint positions, each bone counters the noise of its parent. Smoothing the local tracks
    of some bones would expose that noise.
    """

    def apply_filter(values: FloatArray) -> FloatArray:
        return values + weights[:, None] * (apply_whittaker_smoothing(values, scale, order=3) - values)

    parents = original_rig.parents
    world_rotations, world_positions = original_rig.get_world_transforms()
    offsets = editable_rig.positions
    for bone in range(len(parents)):
        world_rotations[:, bone] = rot.normalize_vectors(apply_filter(rot.align_quat_signs(world_rotations[:, bone])))
        release_pages()
        world_positions[:, bone] = apply_filter(world_positions[:, bone])
        offsets[:, bone] = apply_filter(original_rig.positions[:, bone])
    for child, parent in enumerate(parents):
        if parent >= 0 and parents.count(parent) == 1 and rot.compute_norm(offsets[:, child]).min() > MIN_AIMED_LENGTH:
            current = rot.rotate_vectors(world_rotations[:, parent], offsets[:, child])
            directions = current, world_positions[:, child] - world_positions[:, parent]
            world_rotations[:, parent] = rot.multiply_quats(rot.arc_to_quat(*directions), world_rotations[:, parent])
    for chunk in iterate_paged_chunks(len(editable_rig)):
        editable_rig.rotations[chunk] = world_to_local(parents, world_rotations[chunk], world_positions[chunk])[0]


def _smooth_preserving_accents(track: FloatArray, scale: float, noise_amplitude: float) -> FloatArray:
    """Smooth the (samples, channels) `track`, reducing `scale` where the residual exceeds what the noise explains."""
    smoothed = apply_whittaker_smoothing(track, scale, order=3)
    if len(track) < 6:
        return smoothed
    scale_divisors = np.ones(len(track) - 3)
    for _ in range(3):
        residual_ratios = apply_maximum_filter(rot.compute_norm(track - smoothed), 2)[1:-2] / (
            ACCENT_TO_JITTER_RATIO * 1.5 * noise_amplitude
        )
        scale_divisors *= np.maximum(residual_ratios, 1)
        smoothed = apply_whittaker_smoothing(track, scale / scale_divisors, order=3)
    return smoothed
