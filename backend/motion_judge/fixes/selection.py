"""Selects the findings that a request asks to fix, and tells why a finding cannot be fixed."""

from collections.abc import Sequence

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.editing.foot_contacts import has_feet
from motion_judge.fixes.constraints import (
    resolve_constraints,
)
from motion_judge.fixes.outcomes import Outcome
from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.fixes.regression import (
    is_same_fault,
)
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.target import frames_to_interval
from motion_judge.schema.results import ClipResult, Finding

_PARTIAL_FIX_CHECKS = ("jitter", "foot_skate")  # their fixes help even if the fault remains on a pinned end
_POSE_CHECKS = ("joint_limit", "bone_length")  # a pop within one of these can be removed even if the pose remains
_PINNED_END_REASON = (
    "it includes the first or last pose, which is pinned so that it still matches other clips. "
    "Turn Pin Ends off (--no-pin-ends) and fix the whole clip"
)


def is_in_frame_range(request: FixRequest, finding: Finding) -> bool:
    return request.frames is None or (finding.start <= request.frames[1] and finding.end >= request.frames[0])


def select_findings(request: FixRequest, result: ClipResult, check: str) -> list[Finding]:
    """Return the findings of `check` that the request selects. A forced fix gets a placeholder without bones."""
    if request.finding:
        return [request.finding] if request.finding.check == check else []
    if request.checks and check not in request.checks:
        return []
    start, end = request.frames or (result.first_frame or 0, result.last_frame or 0)
    if request.force and request.checks:
        if check != next(name for name in request.checks if FIX_REGISTRY[name] == FIX_REGISTRY[check]):
            return []  # another of the checks has the same fix
        return [Finding(check=check, severity="info", start=start, end=end, bones=[], value=0, unit="", message="")]
    return [
        finding.model_copy(update={"start": max(finding.start, start), "end": min(finding.end, end)})
        if FIX_REGISTRY[check].is_divisible
        else finding
        for finding in result.findings
        if finding.check == check and finding.severity != "info" and is_in_frame_range(request, finding)
    ]


def select_remaining_errors(request: FixRequest, findings: list[Finding], outcomes: Sequence[Outcome]) -> list[Finding]:
    """Return the errors among `findings` whose fix has not been refused. A request for one finding has one pass."""
    refused = [outcome.finding for outcome in outcomes if outcome.status == "left"]
    errors = [finding for finding in findings if finding.severity == "error" and not request.finding]
    return [error for error in errors if not any(is_same_fault(error, finding) for finding in refused)]


def select_hidden_pops(request: FixRequest, findings: list[Finding], outcomes: Sequence[Outcome]) -> list[Finding]:
    """Return the requested pops that a larger pop hid, or that are effects of a wrong pose that remains."""
    if request.finding or request.force or (request.checks and "pop" not in request.checks):
        return []
    effects = [effect for cause in findings if cause.check in _POSE_CHECKS for effect in cause.effects]
    return [
        finding
        for finding in (*findings, *effects)
        if finding.check == "pop"
        and is_in_frame_range(request, finding)
        and finding.severity != "info"
        and not any(is_same_fault(finding, outcome.finding) for outcome in outcomes)
    ]


def get_pinned_end_reason(
    request: FixRequest, analysis: ClipAnalysis, preset: str | None, finding: Finding
) -> str | None:
    """Return why `finding` cannot be fixed without changing a pinned first or last pose, or None if it can."""
    if finding.check in _PARTIAL_FIX_CHECKS or not finding.bones:
        return None
    interval = frames_to_interval(analysis, finding.start, finding.end)
    touches_end = interval and (interval.start == 0 or interval.end == len(analysis.joint_motion) - 1)
    if touches_end and resolve_constraints(request, analysis, preset, [finding]).pin_ends:
        return _PINNED_END_REASON
    return None


def get_skip_reason(analysis: ClipAnalysis, finding: Finding) -> str | None:
    """Return why `finding` cannot be fixed in this clip, or None if it can."""
    if analysis.is_pose:
        return "the clip is a single pose"
    if frames_to_interval(analysis, finding.start, finding.end) is None:
        is_reference = analysis.reference_pose_sample_count and finding.start == analysis.sample_to_frame(
            -analysis.reference_pose_sample_count
        )
        return (
            "that is a reference pose, which you may need; trim it if not"
            if is_reference
            else "the clip has no such frames"
        )
    if analysis.stepping:
        return "the clip is stepped, and a fix would fill in its holds"
    if finding.check in ("ground_penetration", "floating", "foot_skate", "gravity", "balance", "overextension"):
        if not has_feet(analysis):
            return "the rig has no two legs with knees and feet"
        return analysis.ground_skip_reason or (analysis.foot_skip_reason if finding.check == "foot_skate" else None)
    return None
