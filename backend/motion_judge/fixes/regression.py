"""Detects whether a fix made a clip worse, from its results before and after."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.loops import measure_seam
from motion_judge.fixes.scored_clip import ScoredClip
from motion_judge.fixes.target import frames_to_interval
from motion_judge.motion import rotations as rot
from motion_judge.rig.roles import LIMB_BY_ROLE
from motion_judge.schema.results import SEVERITIES, ClipResult, Finding

MAX_EFFECT_DISTANCE_S = 2.0  # findings further from a fix are not attributed to it
MAX_ADDED_SEAM_GAP = 1.0  # degrees at any joint; a quarter of the gap that is a warning
HEAT_TOLERANCE = 0.02  # seconds at full heat that a forced fix may add


class Regression(NamedTuple):
    """The outcome of fixing one finding."""

    reason: str | None  # None if there is no regression
    added_heat: float = 0.0  # seconds at full heat; negative for an improvement
    has_remainder: bool = False  # a fault that the fixed one explained or hid is now a finding of its own


def find_new_findings(before: ClipResult, after: ClipResult) -> list[Finding]:
    """Return the warnings and errors of `after` that `before` lacks, or has with a lower severity."""
    return [
        finding
        for finding in after.findings
        if finding.severity != "info" and not _is_covered_by(finding, before.findings)
    ]


def _is_covered_by(finding: Finding, others: Sequence[Finding]) -> bool:
    """Return whether one of `others` overlaps `finding`, with the same check and at least its severity."""
    return any(
        other.check == finding.check
        and _get_frame_distance(finding, other) <= 0
        and SEVERITIES.index(other.severity) >= SEVERITIES.index(finding.severity)
        for other in others
    )


def is_same_fault(finding: Finding, other: Finding) -> bool:
    """Return whether two findings have the same check, and share a frame and a bone. A forced fix has all bones."""
    shares_bone = not (finding.bones and other.bones) or not {*finding.bones}.isdisjoint(other.bones)
    return finding.check == other.check and shares_bone and _get_frame_distance(finding, other) <= 0


def is_resolved(finding: Finding, after: ClipResult) -> bool:
    """Return whether `after` has `finding` neither as a finding nor as an effect."""
    return not any(
        remaining.severity != "info" and is_same_fault(remaining, finding)
        for cause in after.findings
        for remaining in (cause, *cause.effects)
    )


def is_within_effect_distance(finding: Finding, other: Finding, result: ClipResult) -> bool:
    """Return whether two findings are at most `MAX_EFFECT_DISTANCE_S` apart."""
    return _get_frame_distance(finding, other) <= MAX_EFFECT_DISTANCE_S * (result.fps or 0)


def _is_revealed_pop(finding: Finding, before: ClipAnalysis, after: ClipAnalysis) -> bool:
    """Return whether `finding` is a pop whose joints jumped at least as far before, where noise hid that."""
    interval, names = frames_to_interval(after, finding.start, finding.end), after.joint_motion.bone_names
    if finding.check != "pop" or finding.unit != "°" or interval is None or not {*finding.bones} <= {*names}:
        return False
    joints = [names.index(bone) for bone in finding.bones]
    tracks = (each.joint_motion.slice_samples(interval.indices).local_rotations[:, joints] for each in (before, after))
    steps_before, steps_after = (rot.compute_angle(track[:-1], track[1:]).max(axis=0, initial=0) for track in tracks)
    return bool(steps_after.any() and (steps_after <= steps_before).all())


def _find_lost_checks(state: ScoredClip, trial: ScoredClip) -> set[str]:
    """Return the checks that ran on `state` and cannot run on `trial`, without `loop_seam` if the seam is intact.

    Ends that only nearly match may stop counting as a loop after any edit, even one that leaves their gap as it is.
    """
    skipped_before, skipped_after = ({entry.check for entry in item.result.not_checked} for item in (state, trial))
    lost_checks = set[str](skipped_after - skipped_before)
    if "loop_seam" in lost_checks and state.analysis.seam and not trial.analysis.is_pose:
        added_gaps = measure_seam(trial.analysis.joint_motion).pose_gaps - state.analysis.seam.pose_gaps
        if added_gaps.max() < MAX_ADDED_SEAM_GAP:
            lost_checks.remove("loop_seam")
    return lost_checks


def find_fix_regressions(state: ScoredClip, trial: ScoredClip, fixed: Sequence[Finding]) -> list[Regression]:
    """Return one `Regression` per finding in `fixed`, for the change from `state` to `trial`.

    A new finding is attributed to the nearest one of the same limb, or of any limb if that is much nearer in time. It
    is no regression if it was an effect before, or if it is a pop that noise hid.
    """
    if lost_checks := _find_lost_checks(state, trial):
        return [Regression(f"left a clip on which {min(lost_checks)} cannot be checked")] * len(fixed)
    before, after = state.result, trial.result
    first_frame, fps = before.first_frame or 0, before.fps or 1
    starts, ends = (np.array([getattr(entry, attribute) for entry in fixed]) for attribute in ("start", "end"))
    order = np.argsort(starts + ends, kind="stable")
    added_heat = {lane: np.subtract(after.heat[lane], heat) / fps for lane, heat in before.heat.items()}
    limb_by_bone = {bone: LIMB_BY_ROLE[role] for role, bone in before.rig.items()}
    # Attribute to each finding its own frames and those up to halfway to its neighbours.
    boundaries = np.r_[
        first_frame, (ends[order][:-1] + starts[order][1:]) // 2 + 1, first_frame + len(added_heat["body"])
    ]
    lows, highs = np.empty_like(starts), np.empty_like(ends)
    lows[order], highs[order] = starts[order].clip(max=boundaries[:-1]), (ends[order] + 1).clip(min=boundaries[1:])
    regressions = []
    for finding, low, high in zip(fixed, lows - first_frame, highs - first_frame, strict=True):
        # Use the finding's limbs, since the body's heat is the maximum and may come from another limb.
        lanes = {limb_by_bone.get(bone, "body") for bone in finding.bones} or {"body"}
        heat = float(np.mean([added_heat[lane][max(low, 0) : high].sum() for lane in lanes]))
        tolerance = 0.0 if finding.bones else HEAT_TOLERANCE
        regressions.append(Regression("did not make the clip better" if heat >= tolerance else None, heat))
    effects = [effect for finding in before.findings for effect in finding.effects]
    for new_finding in find_new_findings(before, after):
        distances = np.maximum(starts - new_finding.end, new_finding.start - ends)
        new_limbs = {limb_by_bone.get(bone) for bone in new_finding.bones}
        has_other_limbs = np.array([new_limbs.isdisjoint(map(limb_by_bone.get, entry.bones)) for entry in fixed])
        nearest = int((distances.clip(0) + MAX_EFFECT_DISTANCE_S * fps * has_other_limbs).argmin())
        if _is_covered_by(new_finding, effects) or _is_revealed_pop(new_finding, state.analysis, trial.analysis):
            if new_finding.check != "unlikely_motion":  # it names no fault that another attempt could remove
                regressions[nearest] = regressions[nearest]._replace(has_remainder=True)
        else:
            regressions[nearest] = regressions[nearest]._replace(reason=f"made the clip worse ({new_finding.message})")
    return regressions


def _get_frame_distance(finding: Finding, other: Finding) -> int:
    """Return the number of frames between two findings; zero or negative if they overlap."""
    return max(finding.start - other.end, other.start - finding.end)
