"""Repairs a retarget step by step, compares it again after each step, and keeps only the steps that help."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.runner import DifferenceCollector, find_differences
from motion_judge.compare.comparison import merge_comparison_results
from motion_judge.compare.repair.contacts import has_lost_foot_contacts, restore_foot_contacts, restore_hand_contacts
from motion_judge.compare.repair.pose import restore_pose
from motion_judge.compare.repair.root import restore_root
from motion_judge.compare.repair.timing import restore_timing
from motion_judge.compare.up_axis_match import match_up_axis
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import EditableRig, create_editable_rig
from motion_judge.fixes.constraints import compute_scaled_correction
from motion_judge.fixes.outcomes import Outcome, describe_changed_frames
from motion_judge.fixes.pipeline import FixResult, fix_clip
from motion_judge.fixes.request import FIXES, FixRequest
from motion_judge.fixes.scored_clip import analyze_version, score_analysis
from motion_judge.fixes.separation import push_limbs_out
from motion_judge.fixes.target import FixTarget, frames_to_interval
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, Finding
from motion_judge.scoring.findings import GROUND_CHECKS, INTERSECTION_CHECKS

MAX_POSE_PASSES = 3  # a part reports one bone at a time, so a repair may uncover the next
MIN_RETIMING_STRENGTH = 0.5  # with less, the poses are nearer to their old timing than to the new one
ERROR_COST = 3  # of an error, where a warning costs 1
_POSE_CHECKS = ("pose_mismatch", "sides_swapped")
_ARM_LIMBS = ("left_arm", "right_arm")
_LENGTH_MESSAGE = (
    "timing_mismatch was left: the source's speed needs another number of frames. Write the copy as .bvh, or scale the "
    "action in time."
)

ContactRanges = dict[str, list[tuple[int, int]]]
RepairStep = Callable[[DifferenceCollector, EditableRig], EditableRig]


@dataclass(frozen=True, eq=False)
class RepairResult(FixResult):
    """The result of a repair. `before` and `after` include the comparison with the source."""

    is_resampled: bool = False  # `clip` has another length than the input, to which `correction` does not apply
    retimed_contacts: ContactRanges = field(default_factory=dict)  # the `contacts` setting of `clip`, if it changed


class RetargetJudge:
    """Compares versions of one target with its source, which is scored once."""

    def __init__(self, source: ClipAnalysis, config: Config, device: str, profile: str) -> None:
        self.source, self.config, self.device, self.profile = source, config, device, profile
        self._source_result = score_analysis(source, device, profile)

    def analyze_clip(self, clip: Clip) -> ClipAnalysis:
        return match_up_axis(self.source, analyze_version(clip, self.config), self.config)

    def find_differences(self, clip: Clip) -> DifferenceCollector:
        """Run the comparison checks alone, which is much faster than `compare_analysis`."""
        return find_differences(AlignedPair(self.source, self.analyze_clip(clip)))

    def compare_analysis(self, target: ClipAnalysis) -> ClipResult:
        result = score_analysis(target, self.device, self.profile)
        return merge_comparison_results(self.source, self._source_result, target, result)[0]


def repair_clip(
    source: Clip,
    target: Clip,
    config: Config | None = None,
    *,
    strength: float = 1.0,
    device: str = "auto",
    profile: str = "humanoid",
    progress: ProgressCallback | None = None,
) -> RepairResult:
    """Repair `target` against `source`, keeping its number of frames. Raise JudgeError if they cannot be compared."""
    config = config or Config()
    judge = RetargetJudge(analyze_version(source, config), config, device, profile)
    return repair_target(judge, target, strength, False, progress)


def repair_target(
    judge: RetargetJudge, target: Clip, strength: float, can_resample: bool, progress: ProgressCallback | None = None
) -> RepairResult:
    """Repair `target`, and apply the fraction `strength` of the change. `can_resample` allows another length."""
    progress, initial = scale_progress(progress), judge.analyze_clip(target)
    before = judge.compare_analysis(initial)
    if before.error:
        raise JudgeError(before.error)
    if reason := _get_skip_reason(initial, before):
        return RepairResult(target, None, before, before, [reason])
    repair = _Repair(judge, initial, before)
    repair.restore_timing(can_resample and strength == 1)
    base = repair.differences.pair.target if len(repair.clip) != len(target) else initial
    steps = (
        repair.restore_poses,
        repair.restore_root,
        repair.restore_contacts,
        repair.clear_intersections,
        repair.fix_new_findings,
    )
    for index, step in enumerate(steps):
        progress((index + 1) / (len(steps) + 1))
        step()
    correction = compute_scaled_correction(base, repair.clip, strength)
    clip = correction.apply_to_clip(base.clip) if correction else base.clip
    contacts = repair.differences.pair.target.settings.contacts
    retimed_contacts = contacts if contacts != initial.settings.contacts and strength >= MIN_RETIMING_STRENGTH else {}
    if retimed_contacts:
        clip = replace(clip, overrides={**clip.overrides, "contacts": retimed_contacts})
    after = repair.compare() if strength == 1 else judge.compare_analysis(judge.analyze_clip(clip))
    progress(1.0)
    if (correction or base is not initial) and is_worse(after, before):
        return RepairResult(target, None, before, before, ["The repair was dropped, since it made the clip worse."])
    outcomes = [_determine_outcome(finding, after) for finding in _list_faults(before)]
    messages = [outcome.format_message() for outcome in outcomes] + repair.messages
    messages += [describe_changed_frames(base.clip, correction)] if correction else []
    return RepairResult(
        clip, correction, before, after, messages, base is not initial, retimed_contacts, outcomes=outcomes
    )


def is_worse(result: ClipResult, other: ClipResult) -> bool:
    """Return whether `result` has a lower score than `other` and more costly findings, or cannot be compared."""
    cost, other_cost = (
        sum(ERROR_COST if finding.severity == "error" else 1 for finding in _list_faults(item))
        for item in (result, other)
    )
    return bool(result.error) or (cost > other_cost and (result.score or 0) <= (other.score or 0))


class _Repair:
    """The current version of the target, with its differences from the source."""

    def __init__(self, judge: RetargetJudge, initial: ClipAnalysis, result: ClipResult) -> None:
        self.judge, self.differences = judge, find_differences(AlignedPair(judge.source, initial))
        self.messages: list[str] = []
        self._result: ClipResult | None = result

    @property
    def clip(self) -> Clip:
        return self.differences.pair.target.clip

    def compare(self) -> ClipResult:
        """Return the full result of the current version."""
        self._result = self._result or self.judge.compare_analysis(self.differences.pair.target)
        return self._result

    def restore_timing(self, can_resample: bool) -> None:
        if not any(difference.cause in ("frame_rate", "retimed") for _, difference in self.differences.detections):
            return
        clip = restore_timing(self.differences.pair)
        if len(clip) != len(self.clip) and not can_resample:
            self.messages.append(_LENGTH_MESSAGE)
        elif _sum_magnitudes(trial := self.judge.find_differences(clip), ("timing_mismatch",)) < _sum_magnitudes(
            self.differences, ("timing_mismatch",)
        ):
            self.differences, self._result = trial, None

    def restore_poses(self) -> None:
        for _ in range(MAX_POSE_PASSES):
            if not self._apply_step(restore_pose, _POSE_CHECKS):
                break

    def restore_root(self) -> None:
        self._apply_step(restore_root, ("travel_mismatch", "contact_lost", "foot_skate"))

    def restore_contacts(self) -> None:
        """Plant the feet if they slide or leave the ground more than the source's, and then close the hands' gaps."""
        if has_lost_foot_contacts(self.differences) or any(
            finding.check in GROUND_CHECKS for finding in _list_faults(self.compare())
        ):
            self._keep_unless_worse(self._edit_clip(restore_foot_contacts))
        self._apply_step(restore_hand_contacts, ("contact_lost",), _ARM_LIMBS)

    def clear_intersections(self) -> None:
        if findings := [finding for finding in _list_faults(self.compare()) if finding.check in INTERSECTION_CHECKS]:
            self._keep_unless_worse(self._edit_clip(partial(_clear_intersections, findings=findings)))

    def fix_new_findings(self) -> None:
        """Apply the ordinary fixes of the checks in which the target has a fault that the source lacks."""
        judge, faults = self.judge, _list_faults(self.compare())
        if checks := sorted({finding.check for finding in faults if finding.check in FIXES}):
            request = FixRequest(checks=checks)
            fixed = fix_clip(self.clip, judge.config, request, device=judge.device, profile=judge.profile)
            self._keep_unless_worse(fixed.clip if fixed.correction else None)

    def _edit_clip(self, step: RepairStep) -> Clip | None:
        """Return the current clip after `step`, or None if that changes nothing."""
        target = self.differences.pair.target
        editable_rig = create_editable_rig(target)
        correction = compute_correction(target, editable_rig, step(self.differences, editable_rig))
        return correction.apply_to_clip(target.clip) if correction else None

    def _apply_step(self, step: RepairStep, checks: tuple[str, ...], limbs: tuple[str, ...] = ()) -> bool:
        """Apply `step` if there are differences of `checks` in `limbs`, and it reduces them. Return whether it did."""
        magnitude = _sum_magnitudes(self.differences, checks, limbs)
        if not magnitude or (clip := self._edit_clip(step)) is None:
            return False
        trial = self.judge.find_differences(clip)
        if _sum_magnitudes(trial, checks, limbs) >= magnitude:
            return False
        self.differences, self._result = trial, None
        return True

    def _keep_unless_worse(self, clip: Clip | None) -> None:
        if clip is not None:
            trial = self.judge.find_differences(clip)
            result = self.judge.compare_analysis(trial.pair.target)
            if not is_worse(result, self.compare()):
                self.differences, self._result = trial, result


def _clear_intersections(
    differences: DifferenceCollector, editable_rig: EditableRig, findings: list[Finding]
) -> EditableRig:
    target = differences.pair.target
    targets = [
        FixTarget(interval, tuple(map(target.joint_motion.bone_names.index, finding.bones)))
        for finding in findings
        if (interval := frames_to_interval(target, finding.start, finding.end))
    ]
    return push_limbs_out(target, editable_rig, targets)


def _sum_magnitudes(differences: DifferenceCollector, checks: tuple[str, ...], limbs: tuple[str, ...] = ()) -> float:
    """Return the total size of the differences of `checks` in `limbs`, or in any limb, in warning thresholds."""
    get_limb = differences.pair.target.joint_motion.get_limb
    return sum(
        graded.detection.magnitude / graded.thresholds.warning * len(graded.detection.joints)
        for graded, _ in differences.detections
        if graded.check in checks and (not limbs or get_limb(graded.detection.joints[0]) in limbs)
    )


def _list_faults(result: ClipResult) -> list[Finding]:
    return [finding for finding in result.findings if finding.severity != "info"]


def _get_skip_reason(target: ClipAnalysis, result: ClipResult) -> str | None:
    """Return why `target` is left as it is, or None if it needs a repair and can have one."""
    if not _list_faults(result):
        return "There is nothing to fix."
    if any(finding.cause == "other_motion" for finding in result.findings):
        return "Nothing was repaired, since no limb follows the source. Check that the two clips belong together."
    if target.stepping:
        return "Nothing was repaired, since the clip is stepped, and a repair would fill in its holds."
    return None


def _determine_outcome(finding: Finding, after: ClipResult) -> Outcome:
    remaining = [
        other
        for other in _list_faults(after)
        if other.check == finding.check
        and {*other.bones} & {*finding.bones}
        and other.start <= finding.end
        and finding.start <= other.end
    ]
    is_eased = all(other.unit == finding.unit and other.value < finding.value for other in remaining)
    return Outcome(finding, "fixed" if not remaining else "eased" if is_eased and finding.unit != "%" else "left")
