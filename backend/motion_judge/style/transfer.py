"""Transfers the style of one clip to the path, steps and gestures of another."""

from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.stepped_keys import interpolate_stepped_keys
from motion_judge.common.array_types import FloatArray
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.editing.contact_solver import (
    FIXED_PATH_WEIGHT,
    ContactConstraints,
    SolverResult,
    UnmetConstraint,
    solve_contacts,
)
from motion_judge.editing.editable_rig import EditableRig, create_editable_rig
from motion_judge.editing.paging import iterate_paged_chunks, map_paged_chunks
from motion_judge.editing.posed_analysis import update_analysis_poses
from motion_judge.editing.two_bone_ik import offset_hips_and_feet
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import apply_mean_filter, apply_minimum_filter, smoothstep
from motion_judge.motion.intervals import Interval
from motion_judge.rig.roles import SIDES
from motion_judge.schema.config import Config
from motion_judge.style.decomposition import DecomposedClip, decompose_clips, validate_style_clip
from motion_judge.style.latent_style import (
    WARMUP_FRAME_COUNT,
    compute_gait_basis,
    fit_latent_style,
    fit_pose_space_style,
    prepend_warmup_frames,
)
from motion_judge.style.model import StyleModel
from motion_judge.style.pose_application import (
    StyledMotion,
    apply_pose_deltas,
    build_corrected_clip,
    check_range,
    compute_swing_clearance,
    describe_unmet_constraints,
    resample_from_model_rate,
)
from motion_judge.style.pose_features import MODELLED_INDICES, canonical_to_poses, poses_to_world
from motion_judge.style.trajectory import compute_pelvis_position

MAX_STRENGTH = 2.0
SMOOTHING_FRAMES = 1.3  # applied to the pose deltas only, so that the content keeps its fine detail
FADE_FRAMES = 8  # the style fades out over twice this many frames before a non-upright interval


def transfer_style(
    content: Clip | ClipAnalysis,
    style: Clip | ClipAnalysis,
    *,
    strength: float = 1.0,
    variation: float = 0.0,
    config: Config | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> StyledMotion:
    """Return `content` in the style of `style`. A `strength` of 0 changes nothing, and above 1 exaggerates the style.

    The posture and gait terms of the content's latents are replaced with those of `style`, and the result is decoded
    along the content's trajectory. `variation`, from -1 to 1, shifts the latents along max(z) - min(z).
    """
    check_range("strength", strength, 0, MAX_STRENGTH)
    check_range("variation", variation, -1, 1)
    scale_progress(progress, 0, 1)(0)
    content_clip, style_clip = decompose_clips(
        [validate_style_clip(content, config), validate_style_clip(style, config)]
    )
    analysis, clip, correction, notes = content_clip.analysis, content_clip.analysis.clip, None, list[str]()
    blend_weights = smoothstep(
        apply_mean_filter(apply_minimum_filter(content_clip.upright_mask.astype(float), FADE_FRAMES), FADE_FRAMES)
    )
    if strength > 0:
        pose_deltas = _compute_pose_deltas(
            content_clip,
            style_clip,
            StyleModel(device),
            strength,
            variation,
            blend_weights,
            scale_progress(progress, 0.1, 0.8),
        )
        original_rig = create_editable_rig(analysis)
        interpolated_rig = (
            create_editable_rig(analysis, interpolate_stepped_keys(clip)[0]) if analysis.stepping else original_rig
        )
        styled_rig, unmet = _apply_style_to_rig(
            content_clip, interpolated_rig, pose_deltas, blend_weights, min(strength * 4, 1)
        )
        clip, correction = build_corrected_clip(analysis, original_rig, styled_rig)
        notes.extend(describe_unmet_constraints(analysis, unmet))
        if blend_weights.mean() < 0.9:
            notes.append(f"Style is left out for the {1 - blend_weights.mean():.0%} of the clip that is off its feet.")
        if analysis.stepping:
            notes.append("The content holds its poses. The result moves on every frame.")
        if (
            content_clip.model_trajectory.locomotion_weight.mean()
            > 0.3
            > style_clip.model_trajectory.locomotion_weight.max()
        ):
            notes.append(f"{style_clip.name} does not travel, so it gives a posture and no gait.")
    return StyledMotion(clip, correction, tuple(notes))


def _compute_pose_deltas(
    content_clip: DecomposedClip,
    style_clip: DecomposedClip,
    model: StyleModel,
    strength: float,
    variation: float,
    blend_weights: FloatArray,
    progress: ProgressCallback,
) -> FloatArray:
    """Return the (frames, STYLE_CHANNELS) deltas to add to the poses of `content_clip`."""
    content_style, target_style, is_loop = (
        fit_latent_style(content_clip, model),
        fit_latent_style(style_clip, model),
        content_clip.analysis.seam is not None,
    )
    latent_offsets: FloatArray = strength * (
        compute_gait_basis(content_clip.model_trajectory) @ target_style.fit_offset_from(content_style)
        + variation * target_style.compute_variation_direction()
    )
    anchor_poses = content_clip.poses + strength * compute_gait_basis(
        content_clip.model_trajectory
    ) @ fit_pose_space_style(target_style, style_clip).fit_offset_from(
        fit_pose_space_style(content_style, content_clip)
    )
    latent_offsets, controls, poses, blend_weights, anchor_poses = (
        prepend_warmup_frames(values, is_loop)
        for values in (
            latent_offsets,
            content_clip.model_trajectory.compute_controls(),
            content_clip.poses,
            blend_weights,
            anchor_poses,
        )
    )
    pose_deltas = (
        model.decode_latents(
            content_style.latents + latent_offsets, controls, poses, blend_weights, anchor_poses, progress
        )
        - poses
    )
    return apply_whittaker_smoothing(pose_deltas.astype(float), SMOOTHING_FRAMES)[WARMUP_FRAME_COUNT:]


def _apply_style_to_rig(
    content_clip: DecomposedClip,
    original_rig: EditableRig,
    pose_deltas: FloatArray,
    blend_weights: FloatArray,
    foot_lock_strength: float,
) -> SolverResult:
    analysis, canonical, trajectory = content_clip.analysis, content_clip.canonical, content_clip.trajectory
    assert analysis.contacts
    sample_weights = resample_from_model_rate(blend_weights, len(canonical), canonical.fps).clip(0, 1)
    leg_length = canonical.body_size / analysis.joint_motion.body_size

    def compute_chunk_poses(indices: slice) -> tuple[FloatArray, FloatArray]:
        canonical_chunk, trajectory_chunk = canonical.slice_samples(indices), trajectory.slice_samples(indices)
        poses = canonical_to_poses(canonical_chunk, trajectory_chunk)
        poses[:, MODELLED_INDICES] += resample_from_model_rate(pose_deltas, len(canonical), canonical.fps, indices)
        world_rotations, pelvis = poses_to_world(poses, trajectory_chunk)
        delta_rotations = rot.multiply_quats(world_rotations, rot.invert_quats(canonical_chunk.rotations))
        rig_chunk = apply_pose_deltas(
            analysis,
            original_rig.slice_samples(indices),
            delta_rotations,
            (pelvis - compute_pelvis_position(canonical_chunk)) * leg_length,
        )
        return rig_chunk.rotations, rig_chunk.positions

    rotations, positions = map_paged_chunks(compute_chunk_poses, len(canonical))
    editable_rig = replace(original_rig, rotations=rotations, positions=positions)
    unmet: list[UnmetConstraint] = []
    if analysis.seam:
        _close_loop(original_rig, editable_rig)
    if not analysis.ground_skip_reason and not analysis.foot_skip_reason:
        if analysis.seam:
            _restore_step_symmetry(content_clip, original_rig, editable_rig)
        sole_heights = analysis.contacts.heights[:, :2]
        swing_heights = np.minimum(
            sole_heights, leg_length * trajectory.path[:, 1:2] + compute_swing_clearance(trajectory)
        )
        constraints = ContactConstraints(
            trajectory.contact_mask,
            sample_weights * foot_lock_strength,
            sole_heights=np.where(trajectory.contact_mask, sole_heights, swing_heights),
            hip_weights=FIXED_PATH_WEIGHT,
        )
        editable_rig, unmet = solve_contacts(analysis, editable_rig, constraints, original_rig)
    if analysis.seam:
        _close_loop(original_rig, editable_rig)
    return SolverResult(editable_rig, unmet)


def _restore_step_symmetry(content_clip: DecomposedClip, original_rig: EditableRig, editable_rig: EditableRig) -> None:
    """Move the feet of a loop, in place, so that on average one leads the other by as much as in the content.

    A style's left and right steps never match exactly, and a loop would repeat their difference as a limp.
    """
    analysis, directions = content_clip.analysis, content_clip.trajectory.travel_direction
    posed = update_analysis_poses(analysis, original_rig, editable_rig)
    feet = [analysis.joint_motion.get_joint_index(f"{side}_foot") for side in SIDES]
    changes = posed.joint_motion.positions[:, feet] - analysis.joint_motion.positions[:, feet]
    axes = rot.rotate_vectors(content_clip.trajectory.heading_rotations, np.insert(directions, 1, 0, axis=1))
    lead = rot.dot(changes[:, 0] - changes[:, 1], axes)[:-1].mean()
    sample_count = len(editable_rig)
    offset_hips_and_feet(
        posed,
        editable_rig,
        Interval(0, sample_count - 1),
        np.zeros((sample_count, 3)),
        np.stack([-axes, axes], axis=1) * lead / 2,
        np.zeros((sample_count, 2)),
    )


def _close_loop(original_rig: EditableRig, modified_rig: EditableRig) -> None:
    """Add a linear correction to `modified_rig`, in place, that makes its change equal at both ends."""
    before, after = (rig.slice_samples(np.array([0, -1])) for rig in (original_rig, modified_rig))
    delta_rotations, offsets = (
        rot.get_relative_quats(before.rotations, after.rotations),
        after.positions - before.positions,
    )
    rotation_gaps = rot.quat_to_rotvec(rot.get_relative_quats(delta_rotations[1], delta_rotations[0]))
    ramp = np.linspace(0, 1, len(modified_rig))[:, None, None]
    for chunk in iterate_paged_chunks(len(modified_rig)):
        corrections = rot.rotvec_to_quat(ramp[chunk] * rotation_gaps)
        modified_rig.rotations[chunk] = rot.multiply_quats(modified_rig.rotations[chunk], corrections)
        modified_rig.positions[chunk] += ramp[chunk] * (offsets[0] - offsets[1])
