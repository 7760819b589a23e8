"""Detects a discontinuity between the last and the first frame of a loop."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds, conjugate_verb
from motion_judge.checks.pop import DEGREES_PER_BODY_SIZE
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval

VELOCITY_GAP_WEIGHT = 0.4  # a velocity discontinuity is less visible than a pose discontinuity
MAX_VELOCITY_ERROR_FRACTION = 0.9  # of the error threshold, so that a velocity gap is at most a warning
STRIDES_PER_SECOND = 30  # converts degrees per difference stride to degrees/s


def detect_loop_seam(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield the largest discontinuity of a loop: root height, pose or velocity. The magnitude is in degrees."""
    seam, joint_motion = context.analysis.seam, context.joint_motion
    if seam is None:
        raise CheckSkipped("not a loop")
    interval = Interval(len(joint_motion) - 1, len(joint_motion) - 1)
    heights = joint_motion.positions[:, 0, 1]
    ground_offsets = np.atleast_1d(context.analysis.contacts.ground_offsets if context.analysis.contacts else 0)
    rise = float(heights[-1] - heights[0])
    rise = min(rise, rise - float(ground_offsets[-1] - ground_offsets[0]), key=abs)  # a cycle on stairs ends higher
    height_gap = abs(rise) - np.abs(np.diff(heights))[[0, -1]].max()
    yield from _detect_root_drift(context, interval)
    # A one-shot action may also end in its first pose, so velocity counts only in a declared loop.
    velocity_magnitudes = (
        np.minimum(seam.velocity_gaps * VELOCITY_GAP_WEIGHT, MAX_VELOCITY_ERROR_FRACTION * thresholds.error)
        * context.analysis.is_declared_loop
    )
    magnitudes = np.maximum(seam.pose_gaps, velocity_magnitudes)
    joints = tuple(int(j) for j in np.argsort(-magnitudes) if magnitudes[j] >= magnitudes.max() / 2)
    names, worst_joint = context.format_bone_names(joints), joints[0]
    if height_gap * DEGREES_PER_BODY_SIZE > magnitudes.max() and context.analysis.ground_skip_reason is None:
        distance_cm = abs(rise) * joint_motion.body_size_cm
        direction = "higher" if rise > 0 else "lower"
        message = f"{joint_motion.bone_names[0]} ends {distance_cm:.0f} cm {direction} than it starts"
        yield Detection(interval, (0,), float(height_gap) * DEGREES_PER_BODY_SIZE, distance_cm, "cm", message)
    elif seam.pose_gaps[worst_joint] >= velocity_magnitudes[worst_joint]:
        gap = float(seam.pose_gaps[worst_joint])
        yield Detection(
            interval,
            joints,
            gap,
            gap,
            "°",
            f"{names} {conjugate_verb('jump', joints)} {gap:.0f}° where the loop wraps around",
        )
    else:
        speed_change = float(seam.velocity_gaps[worst_joint]) * STRIDES_PER_SECOND
        message = (
            f"{names} {conjugate_verb('change', joints)} speed by {speed_change:.0f}°/s where the loop wraps around"
        )
        yield Detection(interval, joints, float(velocity_magnitudes[worst_joint]), speed_change, "°/s", message)


def _detect_root_drift(context: CheckContext, interval: Interval) -> Iterator[Detection]:
    """Yield the horizontal jump of an in-place loop's root. A loop with root motion is meant to end elsewhere."""
    analysis, joint_motion = context.analysis, context.joint_motion
    if analysis.root_velocity is None and analysis.foot_skip_reason is None:
        return
    steps = np.diff(joint_motion.positions[:, 0], axis=0)
    if analysis.root_velocity is not None:
        steps = steps - analysis.root_velocity / joint_motion.fps
    drift = float(rot.compute_norm(steps.sum(axis=0)[::2]))
    gap = drift - float(rot.compute_norm(steps[[0, -1], ::2]).max())  # the last frame may be the one before the first
    distance_cm = drift * joint_motion.body_size_cm
    message = f"{joint_motion.bone_names[0]} ends {distance_cm:.0f} cm from where it starts, in a loop that is in place"
    yield Detection(interval, (0,), gap * DEGREES_PER_BODY_SIZE, distance_cm, "cm", message)


# Degrees. Lower than those of a pop, since a seam repeats in every cycle.
LOOP_SEAM = Check(
    "loop_seam", detect_loop_seam, mocap=Thresholds(4, 10), game=Thresholds(4, 10), stylised=Thresholds(6, 20)
)
