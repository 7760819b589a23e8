"""Detects a static pose in the middle of a movement, as after dropped capture frames."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.roles import LIMBS

MIN_HOLD_S = 0.18  # shorter holds are animation on twos to fours
MAX_STATIC_SPEED = 0.3  # degrees/s, as a mean over joints; the sway of a standing person is ten times as fast
# Degrees/s above which an abrupt stop is a fault. Keyframed motion stops abruptly by design more often.
MIN_ABRUPT_STOP_SPEED = {"mocap": 1.0, "game": 30.0, "stylised": 90.0}
BOUNDARY_WINDOW_S = 0.2  # time on each side of a hold in which easing is measured
MIN_CATCH_UP_RATIO = 3  # speed of the jump after a hold over the later speed; separates a jump from a resumption
MIN_BOUNDARY_SPEED_RATIO = 0.6  # speed next to a hold over the median further out; less is easing


def detect_freezes(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each abrupt hold of the whole body or, in mocap, of one limb. The magnitude is its duration in seconds."""
    joint_motion = context.joint_motion
    if len(joint_motion.bone_names) < 2:
        raise CheckSkipped("the rig has one bone")
    (speeds,) = context.measure_in_chunks(_compute_angular_speeds)
    mean_speeds = speeds[:, 1:].mean(axis=1)
    for interval in _find_abrupt_holds(context, mean_speeds, MIN_ABRUPT_STOP_SPEED[context.preset]):
        yield _create_detection(context, interval, (0,), "The whole body")
    # A limb whose markers are lost freezes alone. In keyframed motion a static limb is intentional.
    for limb in LIMBS[3:] if context.preset == "mocap" and joint_motion.canonical else ():
        joints = tuple(
            j
            for j, role in enumerate(joint_motion.roles)
            if joint_motion.get_limb(j) == limb and role.endswith(("arm", "leg"))
        )
        for interval in (
            _find_abrupt_holds(context, speeds[:, joints].mean(axis=1), MIN_ABRUPT_STOP_SPEED["game"]) if joints else ()
        ):
            if np.median(mean_speeds[interval.indices]) >= MAX_STATIC_SPEED:
                yield _create_detection(context, interval, joints, f"The {limb.replace('_', ' ')}")


def _compute_angular_speeds(context: CheckContext) -> tuple[FloatArray]:
    """Return the (samples - 1, joints) local angular speeds in degrees/s."""
    local_rotations = context.local_rotations
    return (np.degrees(rot.compute_angle(local_rotations[:-1], local_rotations[1:])) * context.joint_motion.fps,)


def _find_abrupt_holds(context: CheckContext, speeds: FloatArray, min_stop_speed: float) -> Iterator[Interval]:
    """Yield each run of static `speeds` that starts or ends abruptly, at more than `min_stop_speed` degrees/s."""
    joint_motion = context.joint_motion
    for static_run in find_runs(speeds < MAX_STATIC_SPEED, min_length=joint_motion.count_samples(MIN_HOLD_S)):
        window_length = joint_motion.count_samples(BOUNDARY_WINDOW_S)
        sides = (
            speeds[max(static_run.start - window_length, 0) : static_run.start][::-1],
            speeds[static_run.end + 1 : static_run.end + 1 + window_length],
        )
        boundary_speeds = [_measure_boundary_speed(side, joint_motion.difference_stride) for side in sides if len(side)]
        # Holds at the clip's ends are ignored. A linear key also stops abruptly, so keyframed motion needs both sides.
        if len(boundary_speeds) == 2 and (
            (max if context.preset == "mocap" else min)(boundary_speeds) > min_stop_speed
            or (context.preset == "game" and _has_catch_up_jump(*sides, joint_motion.difference_stride))
        ):
            yield Interval(static_run.start, static_run.end + 1)


def _create_detection(context: CheckContext, interval: Interval, joints: tuple[int, ...], subject: str) -> Detection:
    seconds = interval.length / context.joint_motion.fps
    return Detection(
        interval, joints, seconds, seconds, "s", f"{subject} freezes for {seconds:.2f} s in the middle of a movement"
    )


def _has_catch_up_jump(before: FloatArray, after: FloatArray, stride: int) -> bool:
    """Return whether the motion stops abruptly and resumes with a jump, which indicates dropped samples."""
    later_speeds = after[stride:]
    stops_abruptly = _measure_boundary_speed(before, stride) > MIN_ABRUPT_STOP_SPEED["mocap"]
    return bool(
        stops_abruptly
        and len(later_speeds)
        and np.median(later_speeds) > MAX_STATIC_SPEED
        and MIN_CATCH_UP_RATIO * later_speeds.max() < after[:stride].max()
    )


def _measure_boundary_speed(speeds: FloatArray, stride: int) -> float:
    """Return the speed next to a hold, or 0 if the motion eases into it. `speeds` is ordered from the hold outwards."""
    boundary_speed = float(speeds[: stride + 1].max())
    return (
        boundary_speed
        if boundary_speed > MIN_BOUNDARY_SPEED_RATIO * np.median(speeds[stride:] if len(speeds) > stride else speeds)
        else 0.0
    )


# Seconds. Stylised animation holds poses longer by design.
FREEZE = Check(
    "freeze", detect_freezes, mocap=Thresholds(0.18, 0.4), game=Thresholds(0.2, 0.45), stylised=Thresholds(0.5, 1.5)
)
