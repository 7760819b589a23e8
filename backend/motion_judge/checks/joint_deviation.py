"""The part of `joint_limit` that needs no bind pose: backward hinges, and twist from the clip's own neutral pose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.checks.context import CheckContext, Detection, Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.filters import apply_morphological_opening
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_frames import Y_AXIS
from motion_judge.rig.roles import ROLE_INDEX, SIDES

# Each limit is (allowed angle in degrees, weight of the excess). Twist is relative to the clip's neutral pose.
KNEE_LIMIT, ELBOW_LIMIT = (3, 1.0), (15, 1.0)
WRIST_TWIST_MARGIN = 40  # degrees added to the hand's limit where the fault network finds the pose plausible
HAND_LIMIT, FOOT_LIMIT, HEAD_LIMIT = (90, 0.5), (55, 0.5), (75, 0.5)
MIN_FILTERED_STRIDES = 4  # shorter clips are too short for the opening that removes one-frame spikes
MAX_GAP_S = 0.3  # violations closer in time are one detection
MAX_HYPEREXTENSION = 150  # degrees: a larger angle is a fully flexed joint that wrapped past 180
MAX_KNEE_LATERAL_SINE = 0.7  # a shin that points further sideways has no defined hinge angle
MAX_ELBOW_LATERAL_SINE = 0.35  # the same for a forearm, whose hinge axis is less certain


class _Joint(NamedTuple):
    role: str
    parent: str
    limit: tuple[float, float]
    template: str  # of the message


_JOINTS = (
    *(
        _Joint(f"{side}_{part}", f"{side}_{parent}", limit, template)
        for side in SIDES
        for part, parent, limit, template in (
            ("lower_leg", "upper_leg", KNEE_LIMIT, "bends {} backwards"),
            ("foot", "lower_leg", FOOT_LIMIT, "is twisted {}"),
            ("lower_arm", "upper_arm", ELBOW_LIMIT, "bends {} backwards"),
            ("hand", "lower_arm", HAND_LIMIT, "is twisted {}"),
        )
    ),
    _Joint("head", "chest", HEAD_LIMIT, "is turned {} against the chest"),
)
_ROLES, _PARENTS = [ROLE_INDEX[joint.role] for joint in _JOINTS], [ROLE_INDEX[joint.parent] for joint in _JOINTS]
_KNEES, _FEET, _ELBOWS, _HANDS = (slice(start, 8, 4) for start in range(4))  # columns of `_JOINTS`


def detect_joint_deviations(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which a joint exceeds its limit. The magnitude is the weighted excess in degrees."""
    canonical, joint_motion = context.require_humanoid(), context.joint_motion
    (joint_angles,) = map_chunks(lambda chunk: (_measure_joint_angles(canonical.rotations[chunk]),), len(canonical))
    for (role, parent, (allowed_angle, weight), template), angles in zip(_JOINTS, joint_angles.T, strict=True):
        is_measurable = context.analysis.clip.has_twist or role.endswith("lower_leg")
        if not (is_measurable and canonical.has_roles(role, role if role == "head" else parent)):
            continue
        if (angles.max() - allowed_angle) * weight <= thresholds.warning / 2:
            continue
        angles = (
            apply_morphological_opening(angles, joint_motion.difference_stride)
            if len(joint_motion) > MIN_FILTERED_STRIDES * joint_motion.difference_stride
            else angles
        )
        joint = joint_motion.get_joint_index(role)
        # The clip's neutral wrist pose may be at one end of its wide range. The fault network resolves that.
        margin = (
            WRIST_TWIST_MARGIN * (1 - np.nan_to_num(_get_pose_fault_probability(context, joint)))
            if role.endswith("hand")
            else 0
        )
        magnitudes = (angles - allowed_angle - margin) * weight
        for interval in find_runs(magnitudes > thresholds.warning / 2, max_gap=joint_motion.count_samples(MAX_GAP_S)):
            degrees = float(angles[interval.indices].max())
            message = f"{joint_motion.bone_names[joint]} {template.format(f'{degrees:.0f}°')}"
            magnitude, peak_index = magnitudes[interval.indices].max(), interval.find_peak(magnitudes[interval.indices])
            yield Detection(interval, (joint,), float(magnitude), degrees, "°", message, peak_index=peak_index)


def _measure_joint_angles(frames: FloatArray) -> FloatArray:
    """Return the (samples, `_JOINTS`) angles in degrees, from the (samples, roles, 4) world rotations `frames`."""
    local = rot.get_relative_quats(frames.take(_PARENTS, axis=1), frames.take(_ROLES, axis=1))
    directions, angles = rot.quat_to_axis(local, Y_AXIS), np.empty(local.shape[:2], np.float32)
    for hinges, sign, max_lateral_sine in ((_KNEES, -1, MAX_KNEE_LATERAL_SINE), (_ELBOWS, 1, MAX_ELBOW_LATERAL_SINE)):
        x, y, z = rot.split_components(directions[:, hinges])
        hyperextension = np.arctan2(sign * z, y)
        is_defined = (hyperextension < math.radians(MAX_HYPEREXTENSION)) & (np.abs(x) < max_lateral_sine)
        angles[:, hinges] = hyperextension * is_defined
    angles[:, _HANDS] = 2 * np.arctan2(np.abs(local[:, _HANDS, 2]), np.abs(local[:, _HANDS, 0]))
    # For a foot, all rotation counts except that about the ankle's hinge axis.
    angles[:, _FEET] = 2 * np.arcsin(np.minimum(rot.compute_norm(local[:, _FEET, 2:]), 1))
    angles[:, -1] = 2 * np.arctan2(rot.compute_norm(local[:, -1, 1:]), np.abs(local[:, -1, 0]))
    return np.degrees(angles)


def _get_pose_fault_probability(context: CheckContext, joint: int) -> FloatArray:
    """Return the (samples,) probability that the pose of `joint` is faulty."""
    return context.measure_in_chunks(lambda chunk: (chunk.get_fault_probabilities("pose")[:, joint],))[0]
