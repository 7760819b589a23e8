"""Detects a weight-bearing limb that snaps straight and bends again abruptly, as when an IK target is out of reach."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.rig.roles import SIDES

MAX_STRAIGHT_DEGREES = 9.0  # of flexion; the limb is then within 0.3% of its full length
MIN_LOCK_S = 0.12  # a kick or a push-off passes through the straight pose in less
SNAP_S = 1 / 12  # time before and after the lock over which the joint's speed is measured
NATURAL_SPEED = 250.0  # degrees per second; 2% of the training takes have a faster lock
MAX_CLAMP_RANGE_DEGREES = 0.5  # a joint that stays this near to its straightest angle is clamped by an IK solver
MIN_CLAMP_SPEED, MIN_CLAMP_COUNT = 450.0, 3  # a keyed kick or jump has up to two such clamps, and a walk one each step
MIN_CONTACT_FRACTION = 0.5  # of the lock; a free limb may snap straight on purpose, as in a punch
SOFT_FLEXION_DEGREES = 20.0  # flexion that the message suggests, at which IK no longer amplifies the target's motion
_LIMBS = (("knee", ("upper_leg", "lower_leg", "foot")), ("elbow", ("upper_arm", "lower_arm", "hand")))


class Lock(NamedTuple):
    """An interval in which a weight-bearing limb is straight."""

    interval: Interval
    joint_name: str  # 'knee' or 'elbow'
    side: str
    joints: tuple[int, ...]  # the limb's base, middle and end
    speed: float  # degrees per second, of the entry or of the exit, whichever is slower
    clamp_speed: float  # the faster of the two, around an angle that is constant; 0 if it is not


def detect_overextension(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each lock of a knee or an elbow. The magnitude is its speed above `NATURAL_SPEED`.

    A person straightens a knee quickly before a heel strike, or bends it quickly after a landing, but not both around
    one straight stance. In a game clip, a limb that repeatedly stops dead at its full length is a warning even if
    only one side is fast. Capture solvers clamp knees in that way too, so the rule does not apply to mocap.
    """
    context.require_humanoid()
    context.require_contacts()
    joint_motion = context.joint_motion
    locks = list(find_locks(context.analysis))
    is_clamped = (
        context.preset == "game" and sum(lock.clamp_speed > MIN_CLAMP_SPEED for lock in locks) >= MIN_CLAMP_COUNT
    )
    for lock, joint_name, side, joints, speed, clamp_speed in locks:
        magnitude = speed - NATURAL_SPEED
        if is_clamped and clamp_speed > MIN_CLAMP_SPEED and magnitude < MIN_CLAMP_SPEED - NATURAL_SPEED:
            magnitude, speed = MIN_CLAMP_SPEED - NATURAL_SPEED, clamp_speed
        if magnitude <= thresholds.warning / 2:
            continue
        root, _, end = joint_motion.positions[lock.start, list(joints)]
        limb_length = rot.compute_norm(end - root) * joint_motion.body_size_cm
        distance_cm = np.ceil(limb_length * (1 - np.cos(np.radians(SOFT_FLEXION_DEGREES / 2))))
        advice = "Lower the hips or shorten the step" if joint_name == "knee" else "Move the shoulder closer"
        message = (
            f"The {side} {joint_name} snaps straight at {speed:.0f}°/s and stays locked for "
            f"{lock.length / joint_motion.fps:.1f} s. {advice}, so that the limb stays at least "
            f"{distance_cm:.0f} cm short of its full length"
        )
        interval = lock.expand_bounds(round(SNAP_S * joint_motion.fps), len(joint_motion))
        yield Detection(interval, joints[1:2], magnitude, speed, "°/s", message)


def find_locks(analysis: ClipAnalysis) -> Iterator[Lock]:
    """Yield each lock of a humanoid with contact points, at any speed."""
    joint_motion, canonical = analysis.joint_motion, analysis.joint_motion.canonical
    assert canonical
    estimate, snap_length = estimate_contacts(analysis), SNAP_S * joint_motion.fps
    # A loop is repeated on both sides, since a cycle usually starts in the middle of a stance.
    margin, min_length = len(joint_motion) - 1 if analysis.seam else 0, joint_motion.count_samples(MIN_LOCK_S)
    sample_indices = np.arange(len(joint_motion) + 2 * margin) % (margin or len(joint_motion))
    for (joint_name, parts), contact_mask in zip(_LIMBS, (estimate.foot_mask, estimate.hand_mask), strict=True):
        for side, is_in_contact in zip(SIDES, contact_mask.T, strict=True):
            roles = [f"{side}_{part}" for part in parts]
            if not (is_in_contact.any() and canonical.has_roles(*roles)):
                continue
            root, middle, end = map(canonical.get_position, roles)
            cosines = rot.dot(rot.normalize_vectors(middle - root), rot.normalize_vectors(end - middle))
            flexions = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
            flexions, is_loaded = flexions[sample_indices], is_in_contact[sample_indices]
            joints = tuple(map(joint_motion.get_joint_index, roles))
            for lock in find_runs(flexions < MAX_STRAIGHT_DEGREES, min_length):
                interval = Interval(max(lock.start - margin, 0), min(lock.end - margin, len(joint_motion) - 1))
                if interval.length > 0 and is_loaded[lock.indices].mean() >= MIN_CONTACT_FRACTION:
                    speed = min(_measure_edge_speeds(flexions, lock, snap_length))
                    is_flat = flexions[lock.indices] < flexions[lock.indices].min() + MAX_CLAMP_RANGE_DEGREES
                    clamps = (Interval(*np.add(run, lock.start)) for run in find_runs(is_flat, min_length))
                    clamp_speeds = [max(_measure_edge_speeds(flexions, clamp, snap_length)) for clamp in clamps]
                    yield Lock(interval, joint_name, side, joints, speed, max(clamp_speeds, default=0))


def _measure_edge_speeds(flexions: FloatArray, interval: Interval, snap_length: float) -> list[float]:
    """Return the degrees per second over `snap_length` samples before `interval`, and after it."""
    indices = np.array([max(interval.start - snap_length, 0), min(interval.end + snap_length, len(flexions) - 1)])
    outside = interpolate_vectors(flexions, indices)
    return [float(change) / SNAP_S for change in outside - flexions[list(interval)]]


# The fastest lock in the training mocap is 97°/s above `NATURAL_SPEED`.
OVEREXTENSION = Check(
    "overextension",
    detect_overextension,
    mocap=Thresholds(110, 350),
    game=Thresholds(110, 350),
    stylised=Thresholds(450, np.inf),
)
