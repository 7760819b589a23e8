"""Detects a forearm inside the torso or the head, and a leg inside the other leg."""

from collections.abc import Iterator
from itertools import chain, product

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.filters import apply_morphological_opening
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import Y_AXIS
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM
from motion_judge.rig.roles import SIDES

# Capsule radii in body sizes. They stand in for a mesh and describe a slim body, so skin contact is not reported.
TORSO_RADIUS, HEAD_RADIUS, THIGH_RADIUS, SHIN_RADIUS, FOREARM_RADIUS = 0.1, 0.08, 0.06, 0.045, 0.03
Capsule = tuple[str, FloatArray, FloatArray, float]  # role, two (samples, 3) endpoints, radius
OPENING_RADIUS_S = 0.07  # an intersection that lasts less than twice this long is hardly visible
MIN_FILTERED_DURATION_S = 0.3  # the opening would remove every intersection from a shorter clip
MAX_GAP_S = 0.2  # intersections closer in time are one detection
HEAD_CENTER_OFFSET = 0.08  # body sizes from the head joint, at the skull's base, to its centre
TORSO_LENGTH_FRACTION = 0.85  # of the distance from hips to shoulders, so that the cap ends near the shoulders
_ROLE_PAIRS = (
    *product(("left_lower_arm", "right_lower_arm"), ("chest", "head")),
    *product(("left_lower_leg", "left_upper_leg"), ("right_lower_leg", "right_upper_leg")),
)


def uses_capsules(analysis: ClipAnalysis) -> bool:
    """Return False if `mesh_intersection` tests the same parts by their skin."""
    mesh_settings = analysis.settings.checks.get("mesh_intersection")
    return analysis.skin is None or not (mesh_settings is None or mesh_settings.enabled)


def detect_self_intersections(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which two capsules overlap. The magnitude is the depth in centimetres."""
    canonical, joint_motion = context.require_humanoid(), context.joint_motion
    if not uses_capsules(context.analysis):
        return
    pairs = _list_tested_pairs(canonical)
    if not pairs:
        return
    (pair_depths,) = map_chunks(lambda chunk: (_measure_depths(canonical.slice_samples(chunk)),), len(canonical))
    min_depth = thresholds.warning / 2 / STANDARD_SIZE_CM
    for index in (pair_depths > min_depth).any(axis=0).nonzero()[0]:
        (role, other_role), depths = pairs[index], pair_depths[:, index]
        if len(joint_motion) > joint_motion.count_samples(MIN_FILTERED_DURATION_S):
            depths = apply_morphological_opening(depths, joint_motion.count_samples(OPENING_RADIUS_S))
        for interval in find_runs(depths > min_depth, max_gap=joint_motion.count_samples(MAX_GAP_S)):
            joints, max_depth = (
                (joint_motion.get_joint_index(role), joint_motion.get_joint_index(other_role)),
                float(depths[interval.indices].max()),
            )
            distance_cm = max_depth * joint_motion.body_size_cm
            name, other_name = (joint_motion.bone_names[joint] for joint in joints)
            message = f"{name} passes {distance_cm:.0f} cm into {other_name}"
            magnitude, peak_index = max_depth * STANDARD_SIZE_CM, interval.find_peak(depths[interval.indices])
            yield Detection(interval, joints, magnitude, distance_cm, "cm", message, peak_index=peak_index)


def _list_tested_pairs(canonical: CanonicalMotion) -> list[tuple[str, str]]:
    return [pair for pair in _ROLE_PAIRS if canonical.has_roles(*pair)]


def _measure_depths(canonical: CanonicalMotion) -> FloatArray:
    """Return the (samples, pairs) overlaps of the capsules in body sizes, which are negative for a gap."""
    pairs = create_capsule_pairs(canonical)
    endpoints = (np.array([pair[side][1:3] for pair in pairs]).swapaxes(0, 1) for side in (0, 1))
    points, other_points = compute_closest_points(*chain.from_iterable(endpoints))
    return to_float32([a[3] + b[3] for a, b in pairs]) - rot.compute_norm(points - other_points).T


def create_capsule_pairs(canonical: CanonicalMotion) -> list[tuple[Capsule, Capsule]]:
    """Return the pairs of capsules to test, for the roles that the rig has."""

    def create_capsule(role: str, end_role: str, radius: float) -> Capsule:
        return role, canonical.get_position(role), canonical.get_position(end_role), radius

    hips, shoulders = (
        (canonical.get_position(f"left_{part}") + canonical.get_position(f"right_{part}")) / 2
        for part in ("upper_leg", "upper_arm")
    )
    head_axis = rot.quat_to_axis(canonical.get_rotation("head"), Y_AXIS)
    head_center = canonical.get_position("head") + HEAD_CENTER_OFFSET * head_axis
    capsules: list[Capsule] = [
        ("chest", hips, hips + TORSO_LENGTH_FRACTION * (shoulders - hips), TORSO_RADIUS),
        ("head", head_center, head_center, HEAD_RADIUS),
    ]
    for side in SIDES:
        hip, knee = canonical.get_position(f"{side}_upper_leg"), canonical.get_position(f"{side}_lower_leg")
        capsules += [
            create_capsule(f"{side}_lower_arm", f"{side}_hand", FOREARM_RADIUS),
            create_capsule(f"{side}_lower_leg", f"{side}_foot", SHIN_RADIUS),
            (f"{side}_upper_leg", (hip + knee) / 2, knee, THIGH_RADIUS),
        ]
    capsule_by_role = {capsule[0]: capsule for capsule in capsules}
    return [(capsule_by_role[role], capsule_by_role[other]) for role, other in _list_tested_pairs(canonical)]


def compute_closest_points(
    a0: FloatArray, a1: FloatArray, b0: FloatArray, b1: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the nearest points of the segments `a0`-`a1` and `b0`-`b1`. All arrays are (..., 3)."""
    a, b, offset = a1 - a0, b1 - b0, a0 - b0
    aa, bb, ab = (np.maximum(rot.dot(a, a), 1e-9), np.maximum(rot.dot(b, b), 1e-9), rot.dot(a, b))
    along_a, along_b = rot.dot(a, offset), rot.dot(b, offset)
    s = np.clip((ab * along_b - along_a * bb) / np.maximum(aa * bb - ab * ab, 1e-12), 0, 1)
    t = np.clip((ab * s + along_b) / bb, 0, 1)
    s = np.clip((ab * t - along_a) / aa, 0, 1)
    return a0 + a * s[..., None], b0 + b * t[..., None]


# Centimetres of overlap. Less is within the error of the capsule approximation.
SELF_INTERSECTION = Check(
    "self_intersection",
    detect_self_intersections,
    mocap=Thresholds(6, 12),
    game=Thresholds(7, 12),
    stylised=Thresholds(9, np.inf),
    requires_motion=False,
)
