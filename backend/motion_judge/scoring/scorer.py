"""Scores clips. This is the entry point shared by the add-on, the command line and the Python API."""

from collections.abc import Iterator, Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.checks.context import CheckContext
from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress, scale_progress
from motion_judge.contacts.estimate import describe_contact_setting, list_contact_frames
from motion_judge.fmd.single_clip import compute_clip_fmd
from motion_judge.inference.engine import load_engine
from motion_judge.inference.predictions import ModelPredictions, start_predictions
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.features import WINDOW_LENGTH
from motion_judge.rig.proportions import has_cartoon_proportions
from motion_judge.schema.config import Config, Preset
from motion_judge.schema.results import (
    SEVERITIES,
    ClipResult,
    Finding,
    Fractions,
    Likelihood,
    Window,
    select_failing_findings,
)
from motion_judge.scoring.findings import create_finding, create_findings, run_checks
from motion_judge.scoring.heat import HEAT_LANES, compute_heat, heat_to_score
from motion_judge.scoring.metrics import compute_published_metrics, measure_activity, measure_travel

MIN_UNEXPLAINED_SCORE = 95.0  # a clip that scores less gets at least one finding, if only of severity `info`
# Float objects for 0.000 to 1.000, shared to save memory: a one-hour clip has millions of heat values.
_SHARED_HEAT_VALUES = (np.arange(1001) / 1000).astype(object)
ANALYSIS_PROGRESS = 0.2  # fraction of the total progress assigned to the analysis
INFERENCE_PROGRESS = 0.8  # fraction of each clip's progress assigned to inference


def preload_networks(device: str = "auto", profile: str = "humanoid") -> str:
    """Load the networks of `profile` for a long-running process, and return the name of their device."""
    return load_engine(profile, device).name


def score_clips(
    clips: Sequence[Clip],
    config: Config | None = None,
    *,
    device: str = "auto",
    profile: str = "humanoid",
    progress: ProgressCallback | None = None,
    analyses: Sequence[ClipAnalysis | JudgeError] | None = None,
) -> list[ClipResult]:
    """Score the clips of one file, and return one result per clip.

    `progress` receives the completed fraction, from 0 to 1, and may raise to cancel. Pass `analyses` to reuse the
    result of `analyze_clips` for the same clips.
    """
    engine = load_engine(profile, device, sum(len(clip) / clip.fps for clip in clips) * MODEL_FPS)
    manifest = load_profile(profile)[1]
    report_progress = scale_progress(progress)
    report_progress(0.0)
    results = []
    analyses = analyses or analyze_clips(clips, config or Config(), manifest.creature)
    valid_analyses = [analysis for analysis in analyses if not isinstance(analysis, JudgeError)]
    with start_predictions(valid_analyses, manifest, engine) as pending_predictions:
        for index, (clip, analysis) in enumerate(zip(clips, analyses, strict=True)):
            clip_progress = create_item_progress(scale_progress(progress, ANALYSIS_PROGRESS), index, len(clips))
            inference_progress = scale_progress(clip_progress, end=INFERENCE_PROGRESS)
            result = ClipResult(source=clip.source, armature=clip.armature, action=clip.action, notes=list(clip.notes))
            if isinstance(analysis, JudgeError):
                result.status, result.error = "refused", f"{clip.source}: {analysis}"
            else:
                wait_for_predictions = next(pending_predictions)
                # The networks run meanwhile, so everything that does not need their outputs comes first.
                result.device = engine.name
                result.fmd = compute_clip_fmd(analysis, profile, device) if wait_for_predictions else None
                _add_measurements(result, analysis)
                preset = _select_preset(analysis)
                predictions = wait_for_predictions(inference_progress) if wait_for_predictions else None
                _add_judgement(result, CheckContext(analysis, preset, predictions))
            results.append(result)
            inference_progress(1.0)
    report_progress(1.0)
    return results


def _add_measurements(result: ClipResult, analysis: ClipAnalysis) -> None:
    """Store the clip's kind, frame range, rig, metrics, contacts and notes in `result`."""
    clip, joint_motion = analysis.clip, analysis.joint_motion
    result.kind = "pose" if analysis.is_pose else "loop" if analysis.seam else "motion"
    result.fail_on = analysis.settings.fail_on
    result.fps = round(clip.fps * clip.frame_step, 3)
    result.first_frame, result.last_frame = (
        analysis.sample_to_frame(-analysis.reference_pose_sample_count),
        analysis.sample_to_frame(len(joint_motion) - 1),
    )
    result.rig = {role: clip.skeleton.names[bone] for role, bone in analysis.rig.bones.items()}
    result.travel = measure_travel(analysis)
    result.treadmill, result.metrics = analysis.treadmill, compute_published_metrics(analysis)
    if analysis.contacts and not (analysis.ground_skip_reason or analysis.is_pose):
        result.floor = round(analysis.floor_height * joint_motion.body_size, 4)
    result.contacts = list_contact_frames(analysis)
    result.notes += describe_contact_setting(analysis)
    if analysis.settings.ground and analysis.contacts and not analysis.ground:
        result.notes.append("The ground setting was not used: it applies only to a Blender scene.")
    if analysis.stepping:
        result.notes.append(
            {
                "twos": "Animated on twos or the like: judged with its holds smoothed over.",
                "blocking": "Stepped blocking: only the poses are judged.",
            }[analysis.stepping]
        )


def _add_judgement(result: ClipResult, context: CheckContext) -> None:
    """Run the checks, and store the findings, heat, score and verdict in `result`."""
    analysis, joint_motion, predictions = context.analysis, context.joint_motion, context.predictions
    assert result.first_frame is not None and result.last_frame is not None
    frames = np.arange(result.first_frame, result.last_frame + 1)
    result.preset, result.activity = context.preset, measure_activity(context)
    detections, result.not_checked = run_checks(context)
    result.findings = create_findings(context, detections)
    if analysis.reference_pose_sample_count and "pop" not in {skipped.check for skipped in result.not_checked}:
        result.findings.append(_create_reference_pose_finding(analysis))
        result.findings.sort(key=lambda finding: -SEVERITIES.index(finding.severity))
    result.passed = not select_failing_findings(result.findings, analysis.settings.fail_on)
    heat, detection_heat = compute_heat(context, detections)
    result.heat = dict(zip(HEAT_LANES, _resample_heat_to_frames(heat, analysis.source_frames, frames), strict=True))
    if predictions:
        result.score = heat_to_score(detection_heat, joint_motion.fps, result.findings)
        if result.score < MIN_UNEXPLAINED_SCORE and not result.findings:
            result.findings = [create_finding(analysis, max(detections, key=lambda graded: graded.heat))]
        # The flows score in-betweens, which stepped blocking lacks. It is keyframed by definition.
        result.verdict = "synthetic" if analysis.stepping == "blocking" else predictions.verdict
        result.windows = _create_windows(analysis, predictions)
        result.fractions = {
            flow: Fractions(under_2_sigma=round((sigma < 2).mean(), 4), over_3_sigma=round((sigma > 3).mean(), 4))
            for flow, sigma in zip(("real", "synthetic"), np.abs(predictions.sigmas.T), strict=True)
        }


def _select_preset(analysis: ClipAnalysis) -> Preset:
    """Return the configured preset or, for 'auto', the one that the clip's facts select. No fault can change those."""
    canonical = analysis.joint_motion.canonical
    if analysis.settings.preset != "auto":
        return analysis.settings.preset
    if analysis.stepping or (
        canonical and has_cartoon_proportions(canonical, analysis.anatomy.bind, analysis.rig.bones)
    ):
        return "stylised"
    is_game_clip = analysis.seam or analysis.treadmill or analysis.clip.has_sparse_keys or canonical is None
    return "game" if is_game_clip else "mocap"


def _create_reference_pose_finding(analysis: ClipAnalysis) -> Finding:
    first, last = analysis.sample_to_frame(-analysis.reference_pose_sample_count), analysis.sample_to_frame(-1)
    return Finding(
        check="pop",
        severity="warning",
        start=first,
        end=last,
        bones=[analysis.joint_motion.bone_names[0]],
        value=last - first + 1,
        unit="frames",
        message="The clip opens on a T-pose or rest pose and jumps from it. The rest is judged without it; trim it",
    )


def _resample_heat_to_frames(heat: FloatArray, sample_frames: FloatArray, frames: IntArray) -> Iterator[list[float]]:
    """Interpolate each lane of `heat` from `sample_frames` to integer `frames`, with its peaks, to 3 decimals."""
    nearest_indices = np.clip(np.rint(sample_frames).astype(int) - frames[0], 0, len(frames) - 1)
    for lane in heat.T:
        values = np.interp(frames, sample_frames, lane)
        np.maximum.at(values, nearest_indices, lane.astype(np.float64))  # with equal dtypes, this is many times faster
        yield _SHARED_HEAT_VALUES[np.rint(1000 * values).astype(int)].tolist()


def _create_windows(analysis: ClipAnalysis, predictions: ModelPredictions) -> list[Window]:
    """Return the likelihoods and the verdict of each model window, in source frames."""
    samples_per_model_frame, last_index = analysis.joint_motion.fps / MODEL_FPS, len(analysis.joint_motion) - 1
    windows = []
    for start, log_likelihoods, sigmas, verdict in zip(
        predictions.window_starts.tolist(),
        predictions.log_likelihoods.tolist(),
        predictions.sigmas.tolist(),
        predictions.window_verdicts,
        strict=True,
    ):
        real, synthetic = (
            Likelihood(log_likelihood=round(value, 4), sigma=round(abs(sigma), 2))
            for value, sigma in zip(log_likelihoods, sigmas, strict=True)
        )
        end = (
            last_index
            if start == predictions.window_starts[-1]
            else (start + WINDOW_LENGTH - 1) * samples_per_model_frame
        )
        windows.append(
            Window(
                start=analysis.sample_to_frame(start * samples_per_model_frame),
                end=analysis.sample_to_frame(end),
                verdict=verdict,
                real=real,
                synthetic=synthetic,
            )
        )
    return windows
