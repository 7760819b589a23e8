"""Generates walking or running along a path, in the style of a clip."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.editing.contact_solver import FIXED_PATH_WEIGHT, ContactConstraints, solve_contacts
from motion_judge.editing.editable_rig import create_editable_rig, get_source_to_rig_rotation
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import smoothstep
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.joint_frames import FORWARD, UP
from motion_judge.schema.config import Config
from motion_judge.style.decomposition import DecomposedClip, decompose_clips, validate_style_clip
from motion_judge.style.latent_style import (
    WARMUP_FRAME_COUNT,
    LatentStyle,
    compute_gait_basis,
    fit_latent_style,
    fit_pose_space_style,
)
from motion_judge.style.model import StyleModel
from motion_judge.style.pose_application import (
    StyledMotion,
    apply_pose_deltas,
    build_corrected_clip,
    check_range,
    compute_swing_clearance,
    resample_from_model_rate,
)
from motion_judge.style.pose_features import MODELLED_INDICES, POSE_CHANNELS, canonical_to_poses, poses_to_world
from motion_judge.style.trajectory import Trajectory, compute_pelvis_position
from motion_judge.style.trajectory_planner import Gait, TrajectoryPlan, check_speed, compute_path_length, estimate_gait

DEFAULT_SECONDS, MIN_SECONDS, MAX_SECONDS = 10.0, 0.5, 600.0
TEMPERATURE = 0.7  # scale of the sampled noise, relative to the style clip's residuals
SMOOTHING_FRAMES = 0.7


def generate_motion(
    style: Clip | ClipAnalysis,
    *,
    rig: Clip | ClipAnalysis | None = None,
    path: ArrayLike | None = None,
    seconds: float | None = None,
    seed: int = 0,
    variation: float = 0.0,
    config: Config | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> StyledMotion:
    """Generate locomotion in the style of the clip `style`.

    `rig` is any action of the armature to animate, and defaults to `style`. `path` is (n, 3) points in that clip's
    world space and units; their heights are ignored. Without `path` the motion goes straight ahead, and without
    `seconds` it keeps the speed of `style`.
    """
    check_range("variation", variation, -1, 1)
    check_range("seed", seed, 0, 2**32 - 1)
    scale_progress(progress, 0, 1)(0)
    decomposed_clips = list(
        decompose_clips([validate_style_clip(clip, config) for clip in (style, rig) if clip is not None])
    )
    style_clip, target_rig = decomposed_clips[0], decomposed_clips[-1]
    model, rng, gait = StyleModel(device), np.random.default_rng(seed), estimate_gait(style_clip.model_trajectory)
    latent_style = fit_latent_style(style_clip, model)
    plan, seconds = _plan_trajectory(target_rig, gait or Gait(), path, seconds, rng)
    model_trajectory = plan.sample_trajectory(
        2 * WARMUP_FRAME_COUNT + round(seconds * MODEL_FPS), MODEL_FPS, -WARMUP_FRAME_COUNT / MODEL_FPS
    )
    latents = (
        compute_gait_basis(model_trajectory) @ latent_style.coefficients
        + variation * latent_style.compute_variation_direction()
        + _sample_residual_noise(latent_style, len(model_trajectory), rng)
    )
    anchor_poses = compute_gait_basis(model_trajectory) @ fit_pose_space_style(latent_style, style_clip).coefficients
    poses = model.decode_latents(
        latents,
        model_trajectory.compute_controls(),
        anchor_poses,
        anchor=anchor_poses,
        progress=scale_progress(progress, 0.05, 0.75),
    )
    trajectory = plan.sample_trajectory(round(seconds * target_rig.canonical.fps) + 1, target_rig.canonical.fps)
    poses = resample_from_model_rate(
        apply_whittaker_smoothing(poses.astype(float), SMOOTHING_FRAMES)[WARMUP_FRAME_COUNT:],
        len(trajectory),
        trajectory.fps,
    )
    styled = _apply_poses_to_rig(target_rig, poses, trajectory)
    notes = () if gait else (f"{style_clip.name} takes no steps, so its posture is given an ordinary walk.",)
    return replace(styled, clip=replace(styled.clip, action=f"{style_clip.name} generated"), notes=notes)


def _plan_trajectory(
    target_rig: DecomposedClip, gait: Gait, path: ArrayLike | None, seconds: float | None, rng: Generator
) -> tuple[TrajectoryPlan, float]:
    if seconds is not None:
        check_range("duration in seconds", seconds, MIN_SECONDS, MAX_SECONDS)
    if path is None:
        seconds = seconds or DEFAULT_SECONDS
        direction = rot.rotate_vectors(
            rot.rotvec_to_quat((target_rig.trajectory.heading[0] + gait.bearing) * UP), FORWARD
        )
        points = target_rig.trajectory.path[0] + np.outer([0, gait.speed * seconds], direction)
    else:
        points = np.asarray(path, dtype=float)
        if points.ndim != 2 or points.shape[1] != 3 or len(points) < 2 or not np.isfinite(points).all():
            raise JudgeError("The path must be two or more points, each of three finite numbers.")
        points = (
            rot.rotate_vectors(get_source_to_rig_rotation(target_rig.analysis), points) / target_rig.canonical.body_size
        )
    points[:, 1] = (
        target_rig.analysis.floor_height * target_rig.analysis.joint_motion.body_size / target_rig.canonical.body_size
    )
    length = compute_path_length(points)
    if seconds is None:
        seconds = length / gait.speed
        if not MIN_SECONDS <= seconds <= MAX_SECONDS:
            raise JudgeError(
                f"The path is {length:.3g} leg lengths long and would take {seconds:.3g} s, not {MIN_SECONDS:g} to "
                f"{MAX_SECONDS:g} s. Check that it is in the rig's units, and not only up and down."
            )
    elif path is not None:
        check_speed(length / seconds, seconds)
    return TrajectoryPlan(points, seconds, gait.scale_to_speed(length / seconds), rng), seconds


def _sample_residual_noise(latent_style: LatentStyle, sample_count: int, rng: Generator) -> FloatArray:
    """Return (sample_count, latent) Gaussian noise with the cross-spectrum of the residuals of `latent_style`.

    White noise is convolved with the weighted residuals.
    """
    from scipy.signal import fftconvolve

    kernel = latent_style.residuals.clip(-3, 3) * np.sqrt(latent_style.weights / latent_style.weights.sum())[:, None]
    noise: FloatArray = fftconvolve(rng.standard_normal((sample_count + len(kernel) - 1, 1)), kernel, "valid", axes=0)
    return TEMPERATURE * noise


def _apply_poses_to_rig(target_rig: DecomposedClip, model_poses: FloatArray, trajectory: Trajectory) -> StyledMotion:
    """Apply `model_poses` to `target_rig`, as rotations relative to the sample nearest to its median pose."""
    rig_poses = canonical_to_poses(target_rig.canonical, target_rig.trajectory)
    median_pose = np.median(rig_poses, axis=0)
    sample_index = int(np.abs(rig_poses - median_pose).sum(axis=1).argmin())
    poses = np.tile(median_pose, (len(trajectory), 1))
    poses[:, MODELLED_INDICES] = model_poses
    for foot, side in enumerate(("left", "right")):  # toes stay on the ground while the heel rises
        contact_weights = smoothstep(
            apply_whittaker_smoothing(trajectory.contact_mask[:, foot].astype(float), 0.05 * trajectory.fps) * 1.6
        )
        pitch = poses[:, POSE_CHANNELS.index(f"{side}_foot.x")]
        poses[:, POSE_CHANNELS.index(f"{side}_toes.x")] -= (
            0.8 * contact_weights * np.tanh(np.logaddexp(0, 12 * pitch) / 12)
        )
    world_rotations, pelvis = poses_to_world(poses, trajectory)
    analysis, leg_length = (
        _repeat_sample(target_rig.analysis, sample_index, len(trajectory)),
        target_rig.canonical.body_size / target_rig.analysis.joint_motion.body_size,
    )
    original_rig = create_editable_rig(analysis)
    assert analysis.joint_motion.canonical
    delta_rotations = rot.multiply_quats(
        world_rotations, rot.invert_quats(target_rig.canonical.rotations[sample_index])
    )
    editable_rig = apply_pose_deltas(
        analysis,
        original_rig,
        delta_rotations,
        pelvis * leg_length - compute_pelvis_position(analysis.joint_motion.canonical),
    )
    constraints = ContactConstraints(
        trajectory.contact_mask,
        np.ones(len(trajectory)),
        sole_heights=analysis.floor_height + compute_swing_clearance(trajectory),
        hip_weights=FIXED_PATH_WEIGHT,
    )
    editable_rig = solve_contacts(analysis, editable_rig, constraints, original_rig).editable_rig
    clip, correction = build_corrected_clip(analysis, original_rig, editable_rig)
    return StyledMotion(clip, correction, held_frame=float(target_rig.analysis.source_frames[sample_index]))


def _repeat_sample(analysis: ClipAnalysis, sample_index: int, sample_count: int) -> ClipAnalysis:
    """Return `analysis` with the sample at `sample_index` repeated `sample_count` times, without root velocity."""
    clip, joint_motion, indices = analysis.clip, analysis.joint_motion, np.full(sample_count, sample_index)
    joint_motion = (
        joint_motion if analysis.root_velocity is None else joint_motion.add_root_velocity(-analysis.root_velocity)
    )
    assert joint_motion.canonical
    canonical = replace(
        joint_motion.canonical,
        rotations=joint_motion.canonical.rotations[indices],
        positions=joint_motion.canonical.positions[indices],
    )
    clip_indices = indices + analysis.reference_pose_sample_count
    return replace(
        analysis,
        clip=replace(
            clip,
            rotations=clip.rotations[clip_indices],
            positions=clip.positions[clip_indices],
            is_cyclic=False,
            overrides={
                name: value
                for name, value in clip.overrides.items()
                if not name.startswith(("loop", "treadmill", "contacts"))
            },
        ),
        settings=analysis.settings.model_copy(update={"contacts": {}}),
        joint_motion=replace(
            joint_motion,
            rotations=joint_motion.rotations[indices],
            positions=joint_motion.positions[indices],
            canonical=canonical,
        ),
        reference_pose_sample_count=0,
        seam=None,
    )
