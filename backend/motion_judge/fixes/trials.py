"""Tries the fix of one check with several parameters, rescores each trial, and keeps only an improvement."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.fixes.constraints import (
    EditConstraints,
    apply_constraints,
    is_constant_fault,
    resolve_constraints,
)
from motion_judge.fixes.outcomes import Outcome, OutcomeStatus
from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.fixes.regression import (
    Regression,
    find_fix_regressions,
    find_new_findings,
    is_resolved,
    is_within_effect_distance,
)
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.scored_clip import ScoredClip, score_version
from motion_judge.fixes.selection import get_pinned_end_reason, get_skip_reason
from motion_judge.fixes.target import FixTarget, frames_to_interval
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import Finding

MAX_ATTEMPTS = 3
MAX_TRIALS = 3 * MAX_ATTEMPTS  # rescorings per check, since findings that are fixed together may interact


class TrialRunner:
    """The settings and outcomes of one `fix_clip` call."""

    def __init__(
        self, config: Config, request: FixRequest, device: str, profile: str, progress: ProgressCallback
    ) -> None:
        self.config, self.request, self.device, self.profile, self.progress = config, request, device, profile, progress
        self.outcomes: list[Outcome] = []
        self.scoring_counter = count()

    def score_clip(self, clip: Clip) -> ScoredClip:
        completed = 1 - 0.8 ** next(self.scoring_counter)  # geometric, since the number of scorings is unknown
        progress = scale_progress(self.progress, completed, completed + 0.2 * (1 - completed))
        return score_version(clip, self.config, self.device, self.profile, progress)

    def fix_findings(self, state: ScoredClip, check: str, findings: list[Finding]) -> ScoredClip:
        """Fix all `findings` of `check` together, so that the number of rescorings is independent of their count."""
        attempts = {}
        for index, finding in enumerate(findings):
            if reason := get_skip_reason(state.analysis, finding) or get_pinned_end_reason(
                self.request, state.analysis, state.result.preset, finding
            ):
                self._record_outcome(finding, "left", reason)
            else:
                attempts[index] = 0
        # (added heat, attempt) of the best attempt that improved a finding without resolving it
        best_attempts: dict[int, tuple[float, int]] = {}
        final_indices: set[int] = set()
        for _ in range(MAX_TRIALS):
            if not attempts:
                return state
            trial = self._run_trial(state, [(findings[index], attempt) for index, attempt in attempts.items()])
            regressions = find_fix_regressions(state, trial, [findings[index] for index in attempts])
            needs_retry = False
            for (index, attempt), regression in zip(list(attempts.items()), regressions, strict=True):
                finding = findings[index]
                if trial is state:
                    is_pinned = self._resolve_constraints(state, [finding]).pin_ends
                    regression = Regression("found nothing to change" + " while the ends are pinned" * is_pinned)
                is_complete = is_resolved(finding, trial.result) and not regression.has_remainder
                if not regression.reason and (index in final_indices or is_complete):
                    continue
                needs_retry = True
                if not regression.reason:
                    best_attempts[index] = min(best_attempts.get(index, (np.inf, 0)), (regression.added_heat, attempt))
                if index not in final_indices and attempt + 1 < MAX_ATTEMPTS:
                    attempts[index] += 1
                elif index not in final_indices and index in best_attempts:
                    attempts[index] = best_attempts[index][1]
                    final_indices.add(index)
                else:
                    del attempts[index]
                    self._record_outcome(finding, "left", f"{FIX_REGISTRY[check].label} {regression.reason}")
            if not needs_retry:
                for finding in (findings[index] for index in attempts):
                    detail = "the first and last pose changed too" * is_constant_fault(state.analysis, finding)
                    self._record_outcome(finding, "fixed" if is_resolved(finding, trial.result) else "eased", detail)
                return trial
        for index in attempts:
            self._record_outcome(
                findings[index], "left", f"{FIX_REGISTRY[check].label} made the clip worse. Try it by itself"
            )
        return state

    def _run_trial(self, state: ScoredClip, finding_attempts: list[tuple[Finding, int]]) -> ScoredClip:
        """Apply the fixes, then fix the new findings near them, such as foot skate in a filled freeze."""
        trial = self._apply_fix(state, finding_attempts)
        for check in FIX_REGISTRY if trial is not state else ():
            new_findings = [
                new_finding
                for new_finding in find_new_findings(state.result, trial.result)
                if new_finding.check == check
            ]
            follow_ups = [
                (new_finding, 0)
                for new_finding in new_findings
                if any(is_within_effect_distance(new_finding, finding, state.result) for finding, _ in finding_attempts)
                and not get_skip_reason(trial.analysis, new_finding)
            ]
            if follow_ups:
                trial = self._apply_fix(trial, follow_ups)
        return trial

    def _apply_fix(self, state: ScoredClip, finding_attempts: list[tuple[Finding, int]]) -> ScoredClip:
        """Apply one fix to all (finding, attempt) pairs and rescore. Return `state` if nothing changed."""
        edited_clip = self._edit_clip(state, finding_attempts)
        return state if edited_clip is None else self.score_clip(edited_clip)

    def _edit_clip(self, state: ScoredClip, finding_attempts: list[tuple[Finding, int]]) -> Clip | None:
        analysis, fix = state.analysis, FIX_REGISTRY[finding_attempts[0][0].check]
        constraints = self._resolve_constraints(state, [finding for finding, _ in finding_attempts])
        if constraints.bounds.length <= 0:
            return None
        targets = [self._create_target(analysis, constraints, *pair) for pair in finding_attempts]
        before = create_editable_rig(analysis)
        after = fix.function(analysis, before, targets)
        after = apply_constraints(before, after, constraints, analysis.joint_motion.fps)
        correction = compute_correction(analysis, before, after)
        return correction.apply_to_clip(state.clip) if correction else None

    def _create_target(
        self, analysis: ClipAnalysis, constraints: EditConstraints, finding: Finding, attempt: int
    ) -> FixTarget:
        request, bones = self.request, analysis.joint_motion.bone_names
        interval = frames_to_interval(analysis, finding.start, finding.end)
        assert interval
        joints = tuple(bones.index(bone) for bone in finding.bones if bone in bones) or tuple(range(len(bones)))
        is_at_range_end = not {finding.start, finding.end}.isdisjoint(request.frames or ())
        return FixTarget(
            interval,
            joints,
            attempt,
            is_exact=not finding.bones or (is_at_range_end and FIX_REGISTRY[finding.check].is_divisible),
            bounds=constraints.bounds if constraints.bounds.length < len(analysis.joint_motion) else None,
            pin_hips=constraints.pin_hips,
            cutoff_hz=request.cutoff_hz,
            blend_s=request.blend_s,
        )

    def _resolve_constraints(self, state: ScoredClip, findings: Sequence[Finding]) -> EditConstraints:
        return resolve_constraints(self.request, state.analysis, state.result.preset, findings)

    def _record_outcome(self, finding: Finding, status: OutcomeStatus, detail: str = "") -> None:
        self.outcomes.append(Outcome(finding, status, detail))
