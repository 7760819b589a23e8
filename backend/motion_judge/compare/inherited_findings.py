"""Separates the faults that a retarget added from those that its source already had."""

import numpy as np

from motion_judge.analysis.skin_parts import MOVING_LIMBS
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.rig.roles import LIMB_BY_ROLE
from motion_judge.schema.results import ClipResult, Finding
from motion_judge.scoring.findings import INTERSECTION_CHECKS

TIME_TOLERANCE_S = 0.25  # allows for alignment error and for different extents of one fault on two rigs
MAX_VALUE_RATIO = 1.6  # target value over source value; a larger fault was worsened by the retarget
# Groups of checks that may report the same fault on different rigs or at different frame rates.
RELATED_CHECKS = ({"pop", "jitter", "freeze", "unlikely_motion"}, {"joint_limit", "pop", "unlikely_motion"})
MIN_COVERED_FRACTION = 0.3  # of a finding's frames that source findings must cover; excludes chance overlap


def is_inherited(
    finding: Finding, target: ClipResult, source: ClipResult, pair: AlignedPair, ignore_limbs: bool
) -> bool:
    """Return whether the result `source` has a matching fault at the frames of the target's `finding`."""
    start, end = np.interp([finding.start, finding.end], pair.target.source_frames, get_aligned_source_frames(pair))
    tolerance = TIME_TOLERANCE_S * (source.fps or 0)
    limbs = _get_finding_limbs(finding, target)
    covered_frames = 0.0
    for source_finding in source.findings:
        overlap = min(end, source_finding.end + tolerance) - max(start, source_finding.start - tolerance) + 1
        is_same_limb = (
            ignore_limbs
            or "root" in (source_limbs := _get_finding_limbs(source_finding, source)) | limbs
            or limbs & source_limbs
        )
        if overlap <= 0 or not is_same_limb:
            continue
        if {source_finding.check, finding.check} <= {*INTERSECTION_CHECKS} and not ignore_limbs:
            # The hips are a part like any other here, so the same limb must be inside something in both clips.
            source_limbs = _get_finding_limbs(source_finding, source)
            if not limbs & source_limbs & {*MOVING_LIMBS}:
                continue
        # Capsules and skin measure one intersection by different depths.
        if {source_finding.check, finding.check} == {*INTERSECTION_CHECKS}:
            covered_frames += overlap
        elif source_finding.check == finding.check:
            scale = (
                pair.target.joint_motion.body_size_cm / pair.source.joint_motion.body_size_cm
                if source_finding.unit == "cm"
                else 1
            )
            if source_finding.unit != finding.unit or finding.value <= MAX_VALUE_RATIO * source_finding.value * scale:
                covered_frames += overlap
        elif source_finding.severity == "error" and any(
            {source_finding.check, finding.check} <= group for group in RELATED_CHECKS
        ):
            covered_frames += overlap
    return bool(covered_frames >= MIN_COVERED_FRACTION * (end - start + 1))


def get_aligned_source_frames(pair: AlignedPair) -> np.ndarray:
    """Return the (target samples,) fractional source frame of each sample, which may be out of range."""
    source = pair.source
    return source.clip.first_frame + (pair.source_indices + source.reference_pose_sample_count) * source.clip.frame_step


def _get_finding_limbs(finding: Finding, result: ClipResult) -> set[str]:
    return {LIMB_BY_ROLE[role] for role, bone in result.rig.items() if bone in finding.bones}
