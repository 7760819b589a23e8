"""Applies the fixes check by check, and combines them into one correction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress, scale_progress
from motion_judge.editing.correction import Correction
from motion_judge.fixes.constraints import (
    compute_scaled_correction,
    is_constant_fault,
)
from motion_judge.fixes.outcomes import Outcome, describe_changed_frames
from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.fixes.regression import (
    is_resolved,
)
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.scored_clip import ScoredClip
from motion_judge.fixes.selection import is_in_frame_range, select_findings, select_hidden_pops, select_remaining_errors
from motion_judge.fixes.trials import TrialRunner
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.up_axis import detect_up_axis
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult

MAX_PASSES = 2  # over all checks; a later fix can expose an error of an earlier check
_DEFAULT_REQUEST = FixRequest()


@dataclass(frozen=True, eq=False)
class FixResult:
    """The result of fixing one clip. If nothing improved, `correction` is None and `clip` is the input."""

    clip: Clip
    correction: Correction | None
    before: ClipResult
    after: ClipResult
    messages: list[str]
    outcomes: Sequence[Outcome] = field(default=(), kw_only=True)  # the first `messages` describe these


def fix_clip(
    clip: Clip,
    config: Config | None = None,
    request: FixRequest = _DEFAULT_REQUEST,
    *,
    device: str = "auto",
    profile: str = "humanoid",
    progress: ProgressCallback | None = None,
) -> FixResult:
    """Apply the fixes that `request` selects. `progress` receives the completed fraction and may raise to cancel."""
    runner = TrialRunner(config or Config(), request, device, profile, scale_progress(progress))
    initial = runner.score_clip(clip)
    fixed, correction = _run_fixes(runner, initial), None
    if fixed is not initial:
        correction = compute_scaled_correction(initial.analysis, fixed.clip, request.strength)
        if request.strength != 1:
            fixed = runner.score_clip(correction.apply_to_clip(clip)) if correction else initial
            runner.outcomes = [
                _weaken_outcome(outcome, fixed.result if correction else None) for outcome in runner.outcomes
            ]
    runner.progress(1.0)
    messages = [outcome.format_message() for outcome in runner.outcomes]
    messages += [describe_changed_frames(clip, correction)] if correction else []
    messages = messages or ["There is nothing to fix."]
    return FixResult(fixed.clip, correction, initial.result, fixed.result, messages, outcomes=runner.outcomes)


def fix_clips(
    clips: Sequence[Clip],
    config: Config | None = None,
    request: FixRequest = _DEFAULT_REQUEST,
    *,
    device: str = "auto",
    profile: str = "humanoid",
    progress: ProgressCallback | None = None,
) -> list[FixResult | JudgeError]:
    """Fix the clips of one file with their shared floor and up axis. A clip that fails gives its `JudgeError`."""
    results: list[FixResult | JudgeError] = []
    for index, clip in enumerate(_apply_shared_ground(clips, config or Config(), profile)):
        clip_progress = create_item_progress(progress, index, len(clips))
        sibling_count = sum((other.source, other.armature) == (clip.source, clip.armature) for other in clips) - 1
        clip_request = request.model_copy(update={"has_sibling_clips": True}) if sibling_count else request
        try:
            results.append(fix_clip(clip, config, clip_request, device=device, profile=profile, progress=clip_progress))
        except JudgeError as error:
            results.append(error)
    return results


def _apply_shared_ground(clips: Sequence[Clip], config: Config, profile: str) -> Sequence[Clip]:
    """Return `clips` with overrides for the floor and up axis that the clips of each armature share."""
    if len(clips) == 1:
        return clips
    up_axis_by_rig: dict[tuple[str, str], str] = {}
    updated_clips = []
    for clip, analysis in zip(clips, analyze_clips(clips, config, load_profile(profile)[1].creature), strict=True):
        rig_key = clip.source, clip.armature
        rig_clips = [other for other in clips if (other.source, other.armature) == rig_key]
        overrides: dict[str, float | str] = {}
        if len(rig_clips) > 1 and isinstance(analysis, ClipAnalysis) and not analysis.ground:
            if rig_key not in up_axis_by_rig:
                up_axis_by_rig[rig_key] = detect_up_axis(rig_clips, analysis.rig.bones)
            overrides = {
                "floor": analysis.floor_height * analysis.joint_motion.body_size,
                "up": analysis.settings.up or up_axis_by_rig[rig_key],
            }
        updated_clips.append(replace(clip, overrides={**clip.overrides, **overrides}))
    return updated_clips


def _run_fixes(runner: TrialRunner, state: ScoredClip) -> ScoredClip:
    """Apply the requested fixes in registry order, and record the outcome of each finding in `runner`."""
    request = runner.request
    for pass_index, check in product(range(MAX_PASSES), FIX_REGISTRY):
        findings = select_findings(request, state.result, check)
        if pass_index:
            findings = select_remaining_errors(request, findings, runner.outcomes)
        constant_faults = [finding for finding in findings if is_constant_fault(state.analysis, finding)]
        for group in filter(None, (constant_faults, [other for other in findings if other not in constant_faults])):
            state = runner.fix_findings(state, check, group)
    if hidden_pops := select_hidden_pops(request, state.result.findings, runner.outcomes):
        state = runner.fix_findings(state, "pop", hidden_pops)
    if not request.force and not request.checks:
        runner.outcomes += [
            Outcome(finding, "unsupported")
            for finding in ([request.finding] if request.finding else state.result.findings)
            if finding.check not in FIX_REGISTRY and finding.severity != "info" and is_in_frame_range(request, finding)
        ]
    return state


def _weaken_outcome(outcome: Outcome, result: ClipResult | None) -> Outcome:
    """Return `outcome` as it is at a strength under 1, which gives `result`, or None if it changes nothing."""
    if outcome.status not in ("fixed", "eased"):
        return outcome
    if result is None:
        return Outcome(outcome.finding, "left", "the strength is too low")
    return outcome if is_resolved(outcome.finding, result) else outcome._replace(status="eased")
