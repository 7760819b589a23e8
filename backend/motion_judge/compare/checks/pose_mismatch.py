"""Detects bones whose direction, twist or orientation differs from the source's, constantly or temporarily."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.checks.context import Thresholds
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.checks import pose_causes
from motion_judge.compare.checks.bone_errors import (
    TWISTED,
    UNDIRECTED,
    BoneError,
    measure_bone_errors,
)
from motion_judge.compare.hand_contacts import HandContact
from motion_judge.compare.segments import LIMB_CHAINS
from motion_judge.compare.time_alignment import MAX_ALIGNMENT_ERROR
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_morphological_opening
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.roles import ROLE_INDEX, SIDES
from motion_judge.schema.results import BoneOffset

THRESHOLDS = Thresholds(13, 19)  # degrees; less is explained by different joint placement in two rigs
TRANSIENT_WEIGHT = 0.55  # below 1, since IK temporarily bends a limb to preserve a contact
MIN_DURATION_S = 0.2  # shorter errors are caused by alignment and resampling
MAX_TRANSIENT_FRACTION = 0.8  # of the clip; a longer error is reported for the whole clip
MIN_REPORTED_FRACTION = 0.5  # of the largest error, above which a bone nearer to the torso is reported instead
PEAK_PERCENTILE = 95  # the reported peak, without outliers
MIN_A_POSE_ANGLE = 20  # degrees: the range of arm angles between an A-pose and a T-pose
MAX_A_POSE_ANGLE = 70  # degrees; see MIN_A_POSE_ANGLE
MIN_ROLL_ERROR = 60  # degrees: no two rest poses differ this much in a twist, or at all outside the arms
PLURAL_NAMES = {
    "shoulder": "clavicles",
    "upper_arm": "arms",
    "lower_arm": "forearms",
    "hand": "hands",
    "upper_leg": "legs",
    "lower_leg": "shins",
    "foot": "feet",
    "toes": "toe bones",
}


@dataclass(frozen=True, eq=False)
class _Mismatch:
    """The error that is reported for one body part."""

    error: BoneError
    interval: Interval | None  # None unless the error is transient
    magnitude: float


def detect_pose_mismatch(
    pair: AlignedPair, thresholds: Thresholds, hand_contacts: Sequence[HandContact], excluded_kinds: Collection[str]
) -> Iterator[Difference]:
    """Yield one difference per mismatched body part. `excluded_kinds` lists 'arm' or 'leg' if its sides are swapped."""
    errors_by_part = measure_bone_errors(pair, hand_contacts, excluded_kinds)
    mismatches = {
        part: mismatch
        for part, errors in errors_by_part.items()
        if (mismatch := _select_proximal_error(pair, errors, thresholds))
    }
    limbs = [limb for limb in LIMB_CHAINS if limb in errors_by_part]
    if _is_other_motion(pair, limbs, mismatches.keys()):
        degrees = float(np.mean([errors_by_part[limb][0].degrees for limb in limbs]))
        message = f"No limb follows the source: they are {degrees:.0f}° off on average"
        magnitude = max(thresholds.error, *(mismatch.magnitude for mismatch in mismatches.values()))
        roles = [LIMB_CHAINS[limb][0] for limb in limbs]
        yield Difference(
            "pose_mismatch", pair.create_detection(None, roles, magnitude, degrees, "deg", message), "other_motion"
        )
        return
    differences = {mismatch.error.role: _create_difference(pair, mismatch) for mismatch in mismatches.values()}
    for clavicle, arm in ((f"{side}_shoulder", f"{side}_upper_arm") for side in SIDES):
        if clavicle in differences and pose_causes.measure_error_against_parent(pair, arm) < thresholds.warning:
            differences.pop(arm, None)  # it only follows its clavicle
    for part in PLURAL_NAMES:
        left, right = (differences.get(f"{side}_{part}") for side in SIDES)
        if left and right and left.offsets and right.offsets and left.cause == right.cause:
            yield _merge_left_and_right(pair, part, [differences.pop(f"{side}_{part}") for side in SIDES])
    yield from differences.values()


def _is_other_motion(pair: AlignedPair, limbs: Sequence[str], mismatched_parts: Collection[str]) -> bool:
    """Return whether all `limbs` differ, and most of their bones do not even rotate when the source's do."""
    if pair.alignment.relative_error <= MAX_ALIGNMENT_ERROR or len(limbs) < 2 or set(limbs) - set(mismatched_parts):
        return False
    roles = [role for limb in limbs for role in LIMB_CHAINS[limb][:2]]
    return 2 * sum(pose_causes.is_driven_by_source(pair, role) for role in roles) < len(roles)


def _select_proximal_error(pair: AlignedPair, errors: list[BoneError], thresholds: Thresholds) -> _Mismatch | None:
    """Return the large error nearest to the torso, with the part's largest magnitude, or None if there is none."""
    candidates = [_grade_error(pair, error, thresholds) for error in errors]
    max_magnitude = max((candidate.magnitude for candidate in candidates), default=0.0)
    if max_magnitude < thresholds.warning:
        return None
    min_magnitude = np.clip(MIN_REPORTED_FRACTION * max_magnitude, thresholds.warning, thresholds.error)
    return replace(next(item for item in candidates if item.magnitude >= min_magnitude), magnitude=max_magnitude)


def _grade_error(pair: AlignedPair, error: BoneError, thresholds: Thresholds) -> _Mismatch:
    """Return `error` with its weighted magnitude, and with the interval of its peak if it is transient."""
    weighted, fps = error.degrees * error.weights, pair.target_motion.fps
    sustained = apply_morphological_opening(weighted, max(round(MIN_DURATION_S / 2 * fps), 1))
    peak = float(sustained.max()) if len(sustained) > MIN_DURATION_S * fps + 1 else 0.0
    typical = max(float(np.median(weighted)), error.offset_magnitude)
    interval = next((run for run in find_runs(sustained > peak / 2) if sustained[run.indices].max() == peak), None)
    is_transient = (
        interval is not None
        and np.median(weighted) < min(thresholds.warning, peak) / 2
        and interval.length < MAX_TRANSIENT_FRACTION * len(sustained)
    )
    return _Mismatch(error, interval if is_transient else None, max(typical, TRANSIENT_WEIGHT * peak))


def _create_difference(pair: AlignedPair, mismatch: _Mismatch) -> Difference:
    """Return the difference of `mismatch`, with a cause only if the motion supports one."""
    error, interval = mismatch.error, mismatch.interval
    name, degrees = pair.get_bone_name(error.role), error.median_degrees
    peak = float(np.percentile(error.degrees[interval.indices if interval else slice(None)], PEAK_PERCENTILE))
    has_other_axes = pose_causes.has_other_axes(pair, error.role)
    cause: str | None
    offsets: tuple[BoneOffset, ...] = ()
    if pose_causes.is_unmapped(pair, error.role):
        degrees, interval = peak, None
        message, cause = f"{name} hardly turns where the source's does, and is up to {peak:.0f}° off", "unmapped"
    elif interval and not has_other_axes:
        degrees, seconds = peak, interval.length / pair.target_motion.fps
        message = f"{name} is up to {peak:.0f}° off for {seconds:.1f} s"
        cause = "edited"
    elif not has_other_axes and pose_causes.is_constant_offset(pair, error):
        message = f"{name} is {error.description.format(round(degrees))} throughout"
        is_arm_direction = error.component == "direction" and error.role.endswith("arm")
        cause = "bone_axes" if degrees > MIN_ROLL_ERROR and not is_arm_direction else "rest_pose"
        cause = "bone_axes" if error.component == "twist" and error.role.endswith("leg") else cause
        offsets = _list_bone_offsets(pair, error)
    else:
        interval = None
        message = f"{name} is {degrees:.0f}° off, and up to {peak:.0f}° as it moves"
        cause = "bone_axes" if has_other_axes else None
    detection = pair.create_detection(interval, [error.role], mismatch.magnitude, degrees, "deg", message)
    return Difference("pose_mismatch", detection, cause, offsets)


def _list_bone_offsets(pair: AlignedPair, error: BoneError) -> tuple[BoneOffset, ...]:
    """Return the constant offset of `error` with its correction on the bone's own axes, if it has one."""
    if error.correction is None:
        return ()
    axes = pair.rigs.target_axes[ROLE_INDEX[error.role]]
    correction = np.degrees(rot.rotate_vectors(axes, rot.quat_to_rotvec(error.correction)))
    x, y, z = (round(float(component), 1) for component in correction)
    offset = BoneOffset(
        bone=pair.get_bone_name(error.role),
        role=error.role,
        degrees=round(error.median_degrees, 1),
        description=error.description,
        correction=(x, y, z),
    )
    return (offset,)


def _merge_left_and_right(pair: AlignedPair, part: str, differences: list[Difference]) -> Difference:
    """Merge the constant offsets of the left and the right bone of `part` into one difference."""
    left, right = (difference.offsets[0] for difference in differences)
    degrees = (left.degrees + right.degrees) / 2
    description = left.description if left.description == right.description else UNDIRECTED
    message = f"Both {PLURAL_NAMES[part]} are {description.format(round(degrees))} throughout"
    magnitude = max(difference.detection.magnitude for difference in differences)
    detection = pair.create_detection(None, [left.role, right.role], magnitude, degrees, "deg", message)
    is_a_pose = part == "upper_arm" and description != TWISTED and MIN_A_POSE_ANGLE < degrees < MAX_A_POSE_ANGLE
    return Difference("pose_mismatch", detection, "a_pose" if is_a_pose else differences[0].cause, (left, right))
