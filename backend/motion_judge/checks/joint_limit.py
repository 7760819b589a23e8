"""Detects a joint outside its anatomical range of motion."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from motion_judge.analysis.anatomy import Anatomy
from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.checks.joint_deviation import MAX_GAP_S, detect_joint_deviations
from motion_judge.checks.joint_symmetry import detect_constant_rotations
from motion_judge.checks.minor_joints import detect_finger_violations, detect_link_violations
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_morphological_opening
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.statistics import compute_median, reduce_last_axis
from motion_judge.rig.joint_angles import JOINT_INDEX, JOINTS
from motion_judge.rig.joint_frames import Y_AXIS
from motion_judge.rig.joint_ranges import EXCESS_WEIGHTS, JOINT_RANGES, MEDIAN_RANGES, PEAK_RANGES, compute_excess
from motion_judge.rig.roles import ROLE_INDEX, SIDES

MIN_FILTERED_POSES = 5  # fewer leave nothing after the opening that removes one-frame spikes, which are pops
MIN_MOVEMENT_DEGREES = 15.0  # that some joint covers in a clip whose medians are judged; a held pose may be extreme
# Of the poses, in the inner half of the range. A joint that returns there, as after a deep bow, has no constant offset.
MAX_NEUTRAL_FRACTION = 0.1
MIN_HANGING_COSINE = 0.5  # between an upper arm and the torso
# Degrees by which a sole that bears weight may roll, or lift its toes, in the median over a clip's steps.
MAX_SOLE_ROLL, MAX_SOLE_PITCH = 24.0, 8.0
MIN_SUPPORT_POSES = 8
# A performer passes through an extreme pose but does not stay in it, whereas an animator may hold one on purpose.
MIN_LASTING_S = 0.6
MIN_TAKE_S = 2.0  # a shorter clip may be a baked game action that consists of one exaggerated pose
LASTING_WEIGHT = 2.8  # in the mocap preset, of the part of a lasting excess that is above the warning threshold
# The angles that joint positions determine, so that their medians are known without a bind pose.
_POSITIONAL_AXES = to_float32([(joint.kind == "upper_leg") * np.array([1, 0, 1]) for joint in JOINTS])


def detect_joint_limit_violations(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield the largest violation of each joint at each time. The magnitude is the excess in degrees."""
    context.require_humanoid()
    has_twist, anatomy = context.analysis.clip.has_twist, context.analysis.anatomy
    detections = list(detect_joint_deviations(context, thresholds))
    if has_twist:
        detections += _detect_peak_violations(context, anatomy, thresholds)
        constants = _detect_tilted_soles(context, anatomy) if anatomy.bind else detect_constant_rotations(context)
        detections += [
            replace(detection, magnitude=float(_weight_lasting_excess(context, thresholds, detection.magnitude)))
            for detection in (*_detect_median_violations(context, anatomy), *constants)
        ]
    if anatomy.bind:
        detections += [*detect_finger_violations(context, thresholds), *detect_link_violations(context, thresholds)]
    yield from _merge_overlaps([detection for detection in detections if detection.magnitude > thresholds.warning / 2])
    if not has_twist:
        raise CheckSkipped("joint positions say nothing of twist: only the knees were checked")
    if not anatomy.bind:
        raise CheckSkipped("the rest pose is no usable bind pose: fingers and most constant rotations were not checked")


def _weight_lasting_excess(context: CheckContext, thresholds: Thresholds, excess: FloatArray | float) -> FloatArray:
    """Return the magnitude of an `excess` in degrees that lasts. It reaches the error threshold sooner than a peak."""
    is_take = context.preset == "mocap" and len(context.joint_motion) >= context.joint_motion.count_samples(MIN_TAKE_S)
    extra_weight = (LASTING_WEIGHT - 1) * is_take
    return to_float32(excess + extra_weight * np.maximum(excess - thresholds.warning, 0))


def _merge_overlaps(detections: list[Detection]) -> list[Detection]:
    """Merge the detections that overlap on one joint into the largest of them."""
    merged: dict[tuple[tuple[int, ...], tuple[str, ...]], list[Detection]] = defaultdict(list)
    for detection in sorted(detections, key=lambda detection: detection.interval):
        kept = merged[detection.joints, detection.bones]
        if kept and (last := kept[-1]).interval.end >= detection.interval.start:
            interval = Interval(last.interval.start, max(last.interval.end, detection.interval.end))
            kept[-1] = replace(max(last, detection, key=lambda each: each.magnitude), interval=interval)
        else:
            kept.append(detection)
    return [detection for kept in merged.values() for detection in kept]


def _detect_peak_violations(context: CheckContext, anatomy: Anatomy, thresholds: Thresholds) -> Iterator[Detection]:
    excesses = np.abs(compute_excess(anatomy.angles, PEAK_RANGES)) * EXCESS_WEIGHTS
    magnitudes = reduce_last_axis(np.maximum, excesses) * anatomy.joint_mask
    if magnitudes.max() <= thresholds.warning / 2:
        return
    if len(magnitudes) >= MIN_FILTERED_POSES:
        magnitudes = apply_morphological_opening(magnitudes, 1)
    peak_excesses = magnitudes
    lasting_radius = context.joint_motion.count_samples(MIN_LASTING_S / 2) // anatomy.stride
    if len(magnitudes) > 2 * lasting_radius:
        lasting_excesses = apply_morphological_opening(magnitudes, lasting_radius)
        magnitudes = np.maximum(magnitudes, _weight_lasting_excess(context, thresholds, lasting_excesses))
    max_gap = context.joint_motion.count_samples(MAX_GAP_S) // anatomy.stride
    for index in np.flatnonzero(magnitudes.max(axis=0) > thresholds.warning / 2).tolist():
        for run in find_runs(magnitudes[:, index] > thresholds.warning / 2, max_gap=max_gap):
            pose = run.start + int(peak_excesses[run.indices, index].argmax())
            axis = int(excesses[pose, index].argmax())
            interval = anatomy.to_sample_interval(run, len(context.joint_motion))
            angles, excess = anatomy.angles[pose, index], excesses[pose, index, axis]
            detection = _describe_violation(context, interval, index, axis, angles, excess)
            yield replace(
                detection, magnitude=float(magnitudes[run.indices, index].max()), peak_index=pose * anatomy.stride
            )


def _detect_median_violations(context: CheckContext, anatomy: Anatomy) -> Iterator[Detection]:
    """Yield each joint whose median over a moving clip is out of range, as after a constant offset."""
    if np.ptp(anatomy.angles, axis=0).max() < MIN_MOVEMENT_DEGREES:
        return
    medians = anatomy.median_angles
    excesses = np.abs(compute_excess(medians, MEDIAN_RANGES)) * EXCESS_WEIGHTS
    excesses *= 1 if anatomy.bind else _POSITIONAL_AXES
    for role in (f"{side}_upper_arm" for side in SIDES):  # a raised arm has no habitual twist, as a hanging one has
        if excesses[JOINT_INDEX[role], 1]:
            local = rot.get_relative_quats(*(anatomy.frames[:, ROLE_INDEX[name]] for name in ("chest", role)))
            excesses[JOINT_INDEX[role], 1] *= compute_median(rot.quat_to_axis(local, Y_AXIS)[:, 1]) > MIN_HANGING_COSINE
    for index in np.flatnonzero(excesses.max(axis=1) * anatomy.joint_mask).tolist():
        axis, sample_count = int(excesses[index].argmax()), len(context.joint_motion)
        angles, limits = anatomy.angles[:, index, axis], MEDIAN_RANGES[index, axis]
        if np.mean(compute_excess(angles, limits / 2) == 0) > MAX_NEUTRAL_FRACTION:
            continue
        poses = np.flatnonzero(compute_excess(angles, limits))
        interval = anatomy.to_sample_interval(Interval(int(poses[0]), int(poses[-1])), sample_count)
        suffix = " throughout" * (interval.length == sample_count)
        yield _describe_violation(context, interval, index, axis, medians[index], excesses[index, axis], suffix)


def _describe_violation(
    context: CheckContext,
    interval: Interval,
    index: int,
    axis: int,
    angles: FloatArray,
    excess: float,
    suffix: str = "",
) -> Detection:
    """Return the detection for the (3,) `angles` of `JOINTS[index]`, which are `excess` out of range about `axis`."""
    definition, joint_motion = JOINTS[index], context.joint_motion
    joint, degrees = joint_motion.get_joint_index(definition.role), float(abs(angles[axis]))
    description = JOINT_RANGES[definition.kind].descriptions[axis][int(angles[axis] > 0)]
    amount = f"{excess:.0f}° past its range" if definition.kind.startswith("upper") else f"by {degrees:.0f}°"
    message = f"{joint_motion.bone_names[joint]} is {description} {amount}{suffix}"
    return Detection(interval, (joint,), float(excess), float(excess) if "past" in amount else degrees, "°", message)


def _detect_tilted_soles(context: CheckContext, anatomy: Anatomy) -> Iterator[Detection]:
    """Yield each foot that steps on its edge or its heel throughout. Walking on tiptoe is no fault."""
    contacts, body_up, joint_motion = context.analysis.contacts, context.analysis.body_up, context.joint_motion
    if contacts is None or body_up is None or not body_up.is_on_feet.any():
        return
    for foot, side in enumerate(SIDES):
        bears_weight = (body_up.is_on_feet & (contacts.speeds[:, :2].argmin(axis=1) == foot))[:: anatomy.stride]
        if f"{side}_foot" not in joint_motion.roles or bears_weight.sum() < MIN_SUPPORT_POSES:
            continue
        to_foot = rot.invert_quats(anatomy.frames[bears_weight, ROLE_INDEX[f"{side}_foot"]])
        ups = rot.rotate_vectors(to_foot, body_up.directions[:: anatomy.stride][bears_weight])
        roll, pitch = _compute_sole_tilt(compute_median(ups)).tolist()
        excess, degrees, part = max((roll - MAX_SOLE_ROLL, roll, "edge"), (pitch - MAX_SOLE_PITCH, pitch, "heel"))
        if excess <= 0:
            continue
        is_tilted = (_compute_sole_tilt(ups) > (MAX_SOLE_ROLL, MAX_SOLE_PITCH)).any(axis=-1)
        poses = np.flatnonzero(bears_weight)[is_tilted]
        if not poses.size:
            continue
        interval = Interval(0, len(joint_motion) - 1)  # if the first and the last step are tilted
        if not (is_tilted[:MIN_SUPPORT_POSES].mean() > 0.5 and is_tilted[-MIN_SUPPORT_POSES:].mean() > 0.5):
            interval = anatomy.to_sample_interval(Interval(int(poses[0]), int(poses[-1])), len(joint_motion))
        joint = joint_motion.get_joint_index(f"{side}_foot")
        message = f"{joint_motion.bone_names[joint]} steps on its {part}, with the sole tilted by {degrees:.0f}°"
        yield Detection(interval, (joint,), excess, degrees, "°", message)


def _compute_sole_tilt(ups: FloatArray) -> FloatArray:
    """Return the (..., 2) unsigned roll and toes-up pitch in degrees, from (..., 3) up vectors in the foot's frame."""
    x, y, z = rot.split_components(ups)
    return to_float32(np.degrees(np.stack([np.abs(np.arctan2(x, np.hypot(y, z))), np.arctan2(z, y)], axis=-1)))


# Weighted degrees beyond the limit. A smaller excess is within the error of the estimated joint axes.
JOINT_LIMIT = Check(
    "joint_limit",
    detect_joint_limit_violations,
    mocap=Thresholds(10, 24),
    game=Thresholds(12, 26),
    stylised=Thresholds(25, 50),
    requires_motion=False,
)
