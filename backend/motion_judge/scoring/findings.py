"""Runs the checks with the user's settings, grades their detections, and groups them into findings by cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.checks.registry import CHECKS
from motion_judge.common.array_types import BoolArray
from motion_judge.schema.config import CheckName, CheckSettings
from motion_judge.schema.results import SEVERITIES, Finding, NotChecked
from motion_judge.scoring.peaks import find_peak_index

# The checks that each fault can also trigger. For example, a freeze ends in a pop.
GROUND_CHECKS: tuple[CheckName, ...] = ("foot_skate", "ground_penetration", "floating")
INTERSECTION_CHECKS: tuple[CheckName, ...] = ("self_intersection", "mesh_intersection")
EFFECTS_BY_CAUSE: dict[CheckName, tuple[CheckName, ...]] = {
    "freeze": ("pop", "jitter", "over_smoothing", "floating"),
    "jitter": ("pop", "foot_skate"),
    "joint_limit": ("pop", "jitter", "self_intersection", *GROUND_CHECKS),
    "bone_length": ("pop", "jitter", *INTERSECTION_CHECKS, *GROUND_CHECKS),
    "orientation": (*INTERSECTION_CHECKS, *GROUND_CHECKS),
    "unanimated": ("freeze", "over_smoothing"),
    "pop": (*INTERSECTION_CHECKS, "foot_skate"),
    "floating": ("foot_skate",),
    "gravity": ("floating", "foot_skate"),
}
# A wrong pose that lasts nearly the whole clip is an offset, which explains no jump, noise or slide within it.
CONSTANT_POSE_CHECKS: tuple[CheckName, ...] = ("joint_limit", "bone_length")
MIN_CONSTANT_FRACTION = 0.9  # of the clip
DEFAULT_CHECK_SETTINGS = CheckSettings()
EFFECT_MARGIN_S = 0.25  # time around a cause in which its effects may lie
MIN_ANOMALY_OVERLAP = 0.3  # fraction of an anomaly that a cause must cover; low, since anomaly scores are smoothed
MIN_EFFECT_OVERLAP = 0.8  # fraction of any other effect that its cause must cover
MIN_SUPPRESSED_FRACTION = 0.5  # of a detection's samples that must be silenced to suppress it
WARNING_HEAT, ERROR_HEAT = 0.35, 0.7  # heat at the two thresholds
HEAT_ABOVE_ERROR = 0.3  # the remaining range up to 1, approached asymptotically
DEFAULT_ERROR_RATIO = 4  # error over warning threshold, for the heat of a check with no error threshold


@dataclass(frozen=True)
class GradedDetection:
    """A detection with the check that made it and the thresholds that apply to it."""

    check: CheckName
    detection: Detection
    thresholds: Thresholds

    @property
    def severity_level(self) -> int:
        """0 below the warning threshold, 1 for a warning, 2 for an error."""
        if self.detection.is_error or self.detection.magnitude >= self.thresholds.error:
            return 2
        return int(self.detection.magnitude >= self.thresholds.warning)

    @property
    def heat(self) -> float:
        """0 at half the warning threshold, 0.35 at a warning, 0.7 at an error, and approaching 1 above it."""
        warning, magnitude = self.thresholds.warning, self.detection.magnitude
        error = max(
            self.thresholds.error if np.isfinite(self.thresholds.error) else DEFAULT_ERROR_RATIO * warning,
            warning * 1.001,
        )
        if self.detection.is_error:
            magnitude = max(magnitude, error)
        if magnitude > error:
            return 1 - HEAT_ABOVE_ERROR * error / magnitude
        return float(np.interp(magnitude, [warning / 2, warning, error], [0, WARNING_HEAT, ERROR_HEAT]))


def run_checks(context: CheckContext) -> tuple[list[GradedDetection], list[NotChecked]]:
    """Run every check. Return the unsuppressed detections that add heat, and the checks that were skipped."""
    detections, skipped = [], []
    for check in CHECKS:
        settings = context.analysis.settings.checks.get(check.name, DEFAULT_CHECK_SETTINGS)
        try:
            thresholds = _get_check_thresholds(context, check, settings)
            suppression_mask = get_suppression_mask(context.analysis, settings)
            for detection in check.detector(context, thresholds):  # a detector may yield before it raises CheckSkipped
                adds_heat = detection.is_error or detection.magnitude > thresholds.warning / 2
                if adds_heat and not is_suppressed(detection, suppression_mask):
                    detections.append(GradedDetection(check.name, detection, thresholds))
        except CheckSkipped as error:
            skipped.append(NotChecked(check=check.name, reason=str(error)))
    return detections, skipped


def _get_check_thresholds(context: CheckContext, check: Check, settings: CheckSettings) -> Thresholds:
    """Return the thresholds of `check`, or raise `CheckSkipped` if it is disabled or does not apply."""
    if not settings.enabled:
        raise CheckSkipped("turned off in the settings")
    if context.analysis.is_pose and check.requires_motion:
        raise CheckSkipped("a single pose")
    if context.analysis.stepping == "blocking" and check.requires_motion:
        raise CheckSkipped("stepped blocking has no in-betweens to judge")
    thresholds = resolve_thresholds(getattr(check, context.preset), settings)
    if not np.isfinite(thresholds.warning):
        raise CheckSkipped(f"no limit is set under the {context.preset} preset")
    return thresholds


def resolve_thresholds(defaults: Thresholds, settings: CheckSettings) -> Thresholds:
    """Override `defaults` with the thresholds in `settings`, keeping `warning <= error`."""
    error = settings.error or max(defaults.error, settings.warning or 0)
    return Thresholds(min(settings.warning or defaults.warning, error), error)


def is_suppressed(detection: Detection, suppression_mask: BoolArray) -> bool:
    """Return whether the (samples,) `suppression_mask` covers at least half of `detection`."""
    return bool(suppression_mask[detection.interval.indices].mean() >= MIN_SUPPRESSED_FRACTION)


def get_suppression_mask(analysis: ClipAnalysis, settings: CheckSettings) -> BoolArray:
    """Return a (samples,) mask that is true in the frame ranges of `settings.silence`."""
    return analysis.frames_to_mask(settings.silence)


def create_findings(context: CheckContext, detections: list[GradedDetection]) -> list[Finding]:
    """Return the warnings and errors by descending heat, each with the detections it explains as its effects."""
    analysis, joint_motion = context.analysis, context.joint_motion
    reported = sorted(
        (graded for graded in detections if graded.severity_level), key=lambda graded: graded.detection.interval
    )
    starts, ends = (np.array([graded.detection.interval[side] for graded in reported]) for side in (0, 1))
    margin = joint_motion.count_samples(EFFECT_MARGIN_S)
    primary: dict[int, GradedDetection] = dict(enumerate(reported))
    effects: dict[int, list[GradedDetection]] = defaultdict(list)
    for index in sorted(primary, key=lambda i: (reported[i].check != "unlikely_motion", reported[i].heat)):
        interval = reported[index].detection.interval
        nearby_indices = np.flatnonzero((starts <= interval.end + margin) & (ends >= interval.start - margin)).tolist()
        cause_indices = (
            i
            for i in nearby_indices
            if i in primary and i != index and _is_cause_of(context, reported[i], reported[index])
        )
        if (cause_index := next(cause_indices, None)) is not None:
            effects[cause_index] += [primary.pop(index), *effects.pop(index, ())]

    # Rounding keeps equal findings, as of two mirrored limbs, in the same order on every platform.
    order = sorted(primary, key=lambda i: (-primary[i].severity_level, -round(primary[i].heat, 4)))
    return [create_finding(analysis, primary[index], effects[index]) for index in order]


def create_finding(analysis: ClipAnalysis, graded: GradedDetection, effects: Sequence[GradedDetection] = ()) -> Finding:
    """Convert `graded` and its `effects` from sample and joint indices to source frames and bone names."""
    detection = graded.detection
    return Finding(
        check=graded.check,
        severity=SEVERITIES[graded.severity_level],
        start=analysis.sample_to_frame(detection.interval.start),
        end=analysis.sample_to_frame(detection.interval.end),
        peak=analysis.sample_to_frame(find_peak_index(analysis, graded.check, detection)),
        bones=list(detection.bones) or [analysis.joint_motion.bone_names[joint] for joint in detection.joints],
        value=round(detection.value, 2),
        unit=detection.unit,
        message=detection.message,
        effects=[create_finding(analysis, effect) for effect in effects],
    )


def _is_cause_of(context: CheckContext, cause: GradedDetection, effect: GradedDetection) -> bool:
    """Return whether `cause` explains `effect`, by their checks, overlap, severities and limbs."""
    joint_motion = context.joint_motion
    cause_interval = cause.detection.interval.expand_bounds(
        joint_motion.count_samples(EFFECT_MARGIN_S), len(joint_motion)
    )
    if effect.detection.is_error:
        return cause.severity_level == 2 and cause.check != effect.check
    if effect.check == "unlikely_motion":
        return (
            cause.check != effect.check
            and cause_interval.count_overlap(effect.detection.interval)
            > MIN_ANOMALY_OVERLAP * effect.detection.interval.length
        )
    if (
        effect.check not in EFFECTS_BY_CAUSE.get(cause.check, ())
        or cause_interval.count_overlap(effect.detection.interval)
        < MIN_EFFECT_OVERLAP * effect.detection.interval.length
    ):
        return False
    if effect.severity_level > cause.severity_level and cause.check != "freeze":
        return False
    limbs = {joint_motion.get_limb(joint) for joint in cause.detection.joints}
    is_constant = cause.detection.interval.length >= MIN_CONSTANT_FRACTION * len(joint_motion)
    if is_constant and cause.check in CONSTANT_POSE_CHECKS and effect.check in ("pop", "jitter", "foot_skate"):
        return False
    if effect.check == "floating" and (cause.check == "freeze" or any(limb.endswith("leg") for limb in limbs)):
        return True
    return "root" in limbs or joint_motion.get_limb(effect.detection.joints[0]) in limbs
