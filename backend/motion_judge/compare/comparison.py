"""Compares a retarget with its source, and reports the added faults with their likely causes."""

import zlib
from contextlib import suppress

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.causes import CAUSES
from motion_judge.compare.checks.runner import DEFAULT_THRESHOLDS, DifferenceCollector, find_differences
from motion_judge.compare.inherited_findings import get_aligned_source_frames, is_inherited
from motion_judge.compare.up_axis_match import match_up_axis
from motion_judge.editing.paging import release_pages
from motion_judge.fixes.scored_clip import score_analysis
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config
from motion_judge.schema.results import SEVERITIES, ClipResult, Comparison, Finding, NotChecked, select_failing_findings
from motion_judge.scoring.findings import GROUND_CHECKS, GradedDetection, create_finding
from motion_judge.scoring.heat import heat_to_score
from motion_judge.style.embeddings import compute_style_distance

NO_BIND_POSE_NOTE = (
    "One of the rigs has no usable bind pose, so constant twists, and constant offsets of the head, hands, "
    "clavicles and fingers, were not compared."
)


def compare_clips(
    source: Clip,
    target: Clip,
    config: Config | None = None,
    *,
    device: str = "auto",
    profile: str = "humanoid",
    progress: ProgressCallback | None = None,
) -> ClipResult:
    """Return the result of `target` with the comparison's findings added and inherited findings lowered to `info`."""
    creature = load_profile(profile)[1].creature
    source_analysis, target_analysis = (
        analyze_clips([clip], config or Config(), creature)[0] for clip in (source, target)
    )
    if isinstance(source_analysis, ClipAnalysis) and isinstance(target_analysis, ClipAnalysis):
        target_analysis = match_up_axis(source_analysis, target_analysis, config or Config())
        return compare_analyses(source_analysis, target_analysis, device, profile, progress)[0]
    error = (
        f"{target.source}: {target_analysis}"
        if isinstance(target_analysis, JudgeError)
        else f"{source.source}: {source_analysis}"
    )
    return ClipResult(
        source=target.source, armature=target.armature, action=target.action, status="refused", error=error
    )


def compare_analyses(
    source: ClipAnalysis, target: ClipAnalysis, device: str, profile: str, progress: ProgressCallback | None = None
) -> tuple[ClipResult, AlignedPair | None]:
    """Compare two analysed clips. Return the result and the aligned pair, which is None unless both are humanoid."""
    source_result, target_result = (
        score_analysis(analysis, device, profile, create_item_progress(progress, index, 2))
        for index, analysis in enumerate((source, target))
    )
    distance = None
    with suppress(JudgeError):  # style is undefined for a pose, swimming or a rig without legs
        distance = compute_style_distance(source, target, device=device)
    result, pair = merge_comparison_results(source, source_result, target, target_result)
    assert result.comparison
    result.comparison.style_distance = distance
    release_pages()
    return result, pair


def merge_comparison_results(
    source: ClipAnalysis, source_result: ClipResult, target: ClipAnalysis, target_result: ClipResult
) -> tuple[ClipResult, AlignedPair | None]:
    """Return a copy of `target_result` with the comparison added, and the aligned pair. The inputs are not modified."""
    heat = {lane: list(values) for lane, values in target_result.heat.items()}
    result = target_result.model_copy(update={"not_checked": list(target_result.not_checked), "heat": heat})
    pair = AlignedPair(source, target) if source.joint_motion.canonical and target.joint_motion.canonical else None
    frames = get_aligned_source_frames(pair) if pair else source.source_frames
    result.comparison = Comparison(
        source=source.clip.source,
        armature=source.clip.armature,
        action=source.clip.action,
        score=source_result.score,
        first_frame=round(float(frames[0]), 2),
        last_frame=round(float(frames[-1]), 2),
        speed=round(pair.alignment.speed, 4) if pair else 1.0,
        rig_pair=_hash_bone_names(source, target),
    )
    if pair:
        differences = find_differences(pair)
        _merge_differences(result, source_result, differences)
        if not pair.rigs.has_bind_reference:
            result.notes = [*result.notes, NO_BIND_POSE_NOTE]
        result.comparison.offsets = [offset for _, item in differences.detections for offset in item.offsets]
    for side, analysis in (("target", target), ("source", source)):
        if not analysis.joint_motion.canonical:
            reason = f"the {side}'s rig is not humanoid: {analysis.rig.non_humanoid_reason}"
            result.not_checked += [NotChecked(check=check, reason=reason) for check in DEFAULT_THRESHOLDS]
            result.error = f"{result.source}: the pose cannot be compared, since {reason}."
            break
        if analysis.contacts is None and _is_contact_check_enabled(target):
            result.error = (
                f"{result.source}: the feet cannot be compared, since the {side}'s rig has no legs. "
                "Map them, or turn contact_lost off."
            )
    result.passed = not result.error and not select_failing_findings(result.findings, target.settings.fail_on)
    return result, pair


def _is_contact_check_enabled(target: ClipAnalysis) -> bool:
    settings = target.settings.checks.get("contact_lost")
    return settings is None or settings.enabled


def _merge_differences(result: ClipResult, source_result: ClipResult, differences: DifferenceCollector) -> None:
    """Add `differences` to the findings, heat and score of `result`, and mark its inherited findings."""
    pair = differences.pair
    target_findings = []
    for finding in result.findings:
        if is_inherited(finding, result, source_result, pair, differences.is_swapped):
            message = f"{finding.message}. The source has it too"
            finding = finding.model_copy(update={"severity": "info", "cause": "source", "message": message})
        elif finding.check in GROUND_CHECKS and differences.root_cause:
            finding = finding.model_copy(update={"cause": differences.root_cause})
        target_findings.append(finding)
    detections = sorted(differences.detections, key=lambda item: (item[0].check == "foot_skate", -item[0].heat))
    new_findings = [_create_finding_with_cause(pair.target, graded, difference) for graded, difference in detections]
    result.findings = sorted(new_findings + target_findings, key=lambda finding: -SEVERITIES.index(finding.severity))
    result.not_checked += differences.not_checked
    for (graded, _), finding in zip(detections, new_findings, strict=True):
        frame_slice = slice(finding.start - (result.first_frame or 0), finding.end - (result.first_frame or 0) + 1)
        heat = round(float(graded.heat), 3)
        for lane in {"body", *map(pair.target.joint_motion.get_limb, graded.detection.joints)}:
            result.heat[lane][frame_slice] = [max(value, heat) for value in result.heat[lane][frame_slice]]
    if result.score is not None and result.fps and result.findings:
        result.score = heat_to_score(np.array(result.heat["body"]), result.fps, result.findings)


def _create_finding_with_cause(target: ClipAnalysis, graded: GradedDetection, difference: Difference) -> Finding:
    finding, cause = create_finding(target, graded), difference.cause
    message = f"{finding.message}. Likely cause: {CAUSES[cause]}" if cause else finding.message
    bones = [target.clip.skeleton.names[bone] for bone in difference.finger_bones] or finding.bones
    return finding.model_copy(update={"message": message, "cause": cause, "bones": bones})


def _hash_bone_names(source: ClipAnalysis, target: ClipAnalysis) -> str:
    names = [
        [analysis.clip.skeleton.names[bone] for bone in analysis.rig.bones.values()] for analysis in (source, target)
    ]
    return f"{zlib.crc32(ascii(names).encode()):08x}"
