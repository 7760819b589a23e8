"""Measures the angular error of each bone of a retarget, grouped into body parts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.bind_ambiguity import is_offset_observable, is_twist_observable
from motion_judge.compare.checks.role_frames import (
    compute_angles_from_mean,
    compute_local_frames,
    compute_rotation_degrees,
    extract_twist,
    get_part_name,
)
from motion_judge.compare.hand_contacts import HandContact
from motion_judge.compare.segments import (
    LIMB_CHAINS,
    compute_angle_degrees,
    compute_lateral_vector,
    compute_local_directions,
    compute_midpoint,
    compute_world_directions,
    get_limb_base_rotation,
)
from motion_judge.editing.paging import release_pages
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import SIDES

# A weight scales an error in degrees before it is compared with the thresholds of a limb's direction.
TORSO_WEIGHT = 0.7  # rigs place torso joints differently
# The twist of a limb bone, which a bind pose defines only to about 20 degrees. Rigs also divide a forearm's twist
# differently between the forearm, twist bones and the hand.
TWIST_WEIGHTS = {"upper_arm": 0.4, "lower_arm": 0.25, "upper_leg": 0.5, "lower_leg": 0.5}
# (weight of a varying error, weight of a constant offset) of a whole orientation. Retargets stabilise or re-aim these
# bones on purpose. Their orientations in a bind pose vary by about 20 degrees.
ORIENTATION_WEIGHTS = {
    **dict.fromkeys(("hips", "spine", "chest", "neck"), (0.35, 0.4)),
    "head": (0.45, 0.55),
    "shoulder": (0.35, 0.55),
    "hand": (0.45, 0.45),
    "foot": (0.45, 0.55),
    "toes": (0.25, 0.4),
}
FOOT_TILT_WEIGHT = 0.85  # of a constant pitch or roll, since every bind pose has flat feet
IK_WEIGHT = 0.35  # of a limb whose end is right, so that only a very different knee or elbow is reported
MAX_IK_END_ERROR_RATIO = 0.35  # the end's error over the bones'; an offset of one bone gives at least 0.45
MAX_HELD_CONTACT_GAP = 0.06  # body sizes; an arm that keeps its hand this near to a contact is solved for it
CONTACT_BLEND_S = 0.4  # IK fades in and out this long around a contact
MIN_AXIS_CONSISTENCY = 0.5  # component of the mean unit error axis; less has no dominant direction
MIN_SEGMENT_LENGTH = 0.02  # body sizes: a shorter torso segment has no reliable direction

UNDIRECTED = "{}° off"
TWISTED = "twisted by {}°"
# Descriptions of a rotation of a left or central bone about -X, +X, -Y, +Y, -Z and +Z. "{}" stands for the degrees.
_FORWARD_AND_BACK = ("{}° too far forward", "{}° too far back")
_PITCHED = ("pitched up by {}°", "pitched down by {}°")
DESCRIPTIONS = {
    "arm": (*_FORWARD_AND_BACK, UNDIRECTED, UNDIRECTED, "{}° low", "{}° high"),
    "leg": (*_FORWARD_AND_BACK, UNDIRECTED, UNDIRECTED, "{}° too far in", "{}° too far out"),
    "shoulder": (TWISTED, TWISTED, *_FORWARD_AND_BACK, "{}° low", "{}° high"),
    "hand": ("bent by {}°", "bent by {}°", TWISTED, TWISTED, "bent by {}°", "bent by {}°"),
    **dict.fromkeys(("foot", "toes"), (*_PITCHED, "turned in by {}°", "turned out by {}°", *["rolled by {}°"] * 2)),
    **dict.fromkeys(("hips", "spine", "chest", "neck", "head"), (*_PITCHED, TWISTED, TWISTED, *["tilted by {}°"] * 2)),
}


@dataclass(frozen=True, eq=False)
class BoneError:
    """The angular error of one bone."""

    role: str
    component: Literal["direction", "twist", "orientation"]
    degrees: FloatArray  # (samples,)
    weights: FloatArray | float = 1.0  # (samples,) or one for all
    description: str = UNDIRECTED
    correction: FloatArray | None = None  # (4,) constant rotation on the role's axes that removes the mean error
    offset_magnitude: float = 0.0  # weighted degrees of the constant offset, where it has its own weight

    @property
    def median_degrees(self) -> float:
        return float(np.median(self.degrees))


def measure_bone_errors(
    pair: AlignedPair, hand_contacts: Sequence[HandContact], excluded_kinds: Collection[str]
) -> dict[str, list[BoneError]]:
    """Return the errors of each body part, proximal first. `excluded_kinds` lists 'arm' or 'leg' to leave out.

    A part is named after its limb, or after its main role.
    """
    errors: dict[str, list[BoneError]] = {}
    for limb, chain in LIMB_CHAINS.items():
        side, kind = limb.split("_")
        if kind in excluded_kinds or not pair.has_shared_roles(*chain[:2]):
            continue
        errors[limb] = list(_measure_limb_errors(pair, limb, hand_contacts))
        if kind == "arm":
            errors[f"{side}_shoulder"] = _measure_orientation_errors(pair, f"{side}_shoulder")
            errors[chain[2]] = _measure_orientation_errors(pair, chain[2])
        else:
            errors[chain[2]] = _measure_orientation_errors(pair, chain[2], f"{side}_toes")
            errors[chain[2]] += _measure_foot_direction_errors(pair, side)
        release_pages()
    if not excluded_kinds:
        errors["torso"] = _measure_torso_errors(pair) + _measure_orientation_errors(pair, "hips", "spine", "chest")
        errors["head"] = _measure_orientation_errors(pair, "neck", "head")
    return errors


def _list_error_rotations(pair: AlignedPair, role: str) -> list[FloatArray]:
    """Return the (samples, 4) rotations from the source's frame of `role` to the target's: in the world, and local.

    A bone is at fault only if both are large. Otherwise it follows a faulty parent, or IK keeps its world rotation.
    """
    return [rot.get_relative_quats(*frames) for frames in (pair.get_frames(role), compute_local_frames(pair, role))]


def _measure_limb_errors(pair: AlignedPair, limb: str, hand_contacts: Sequence[HandContact]) -> Iterator[BoneError]:
    """Yield the errors of the two bones of `limb`, in world space or relative to the torso, whichever is smaller."""
    chain, kind = LIMB_CHAINS[limb], get_part_name(limb)
    to_base = rot.invert_quats(get_limb_base_rotation(pair.target_motion, limb))
    target_directions = compute_local_directions(pair.target_motion, limb)
    source_directions = min(
        rot.rotate_vectors(to_base, compute_world_directions(pair.source_motion, limb)),
        compute_local_directions(pair.source_motion, limb),
        key=lambda directions: compute_angle_degrees(directions, target_directions).mean(),
    )
    degrees = compute_angle_degrees(source_directions, target_directions)
    weights = np.ones_like(degrees)
    if pair.has_shared_roles(chain[2]):
        weights[_detect_ik(pair, limb, degrees.max(axis=1), hand_contacts)] = IK_WEIGHT
    else:
        weights[:, 1] = ORIENTATION_WEIGHTS["hand"][0]  # the lower bone's endpoint is estimated
    for index, role in enumerate(chain[:2]):
        axis = rot.normalize_vectors(np.cross(source_directions[:, index], target_directions[:, index])).mean(axis=0)
        to_bone = rot.get_relative_quats(pair.get_frames(role)[1], rot.invert_quats(to_base[:, 0]))
        expected_direction = rot.rotate_vectors(to_bone, source_directions[:, index]).mean(axis=0)
        description = _describe_axis(kind, role, axis * np.float32([1, 0, 1]))
        correction = rot.arc_to_quat(-UP, expected_direction)
        yield BoneError(role, "direction", degrees[:, index], weights[:, index], description, correction)
        if pair.rigs.has_bind_reference:
            twists = min(
                map(extract_twist, _list_error_rotations(pair, role)), key=lambda q: compute_rotation_degrees(q).mean()
            )
            offset, weight = rot.compute_mean_rotation(twists), TWIST_WEIGHTS[get_part_name(role)]
            if is_twist_observable(pair, chain, float(compute_rotation_degrees(offset))):
                yield BoneError(
                    role, "twist", compute_rotation_degrees(twists), weight, TWISTED, rot.invert_quats(offset)
                )


def _detect_ik(
    pair: AlignedPair, limb: str, bone_degrees: FloatArray, hand_contacts: Sequence[HandContact]
) -> BoolArray:
    """Return a (samples,) mask of where the end of `limb` is right although its bones differ by `bone_degrees`.

    The end is right if it has the source's direction from the limb's base, or the source's scaled position against
    the hips, or if it holds a contact of the source.
    """
    base, middle, end = LIMB_CHAINS[limb]
    source, target = pair.source_motion, pair.target_motion

    def compute_vectors(motion: CanonicalMotion, start: str, stop: str) -> FloatArray:
        return motion.get_position(stop) - motion.get_position(start)

    length = sum(rot.compute_norm(compute_vectors(target, *bone)[0]) for bone in ((base, middle), (middle, end)))
    source_ends, target_ends = (
        motion.get_position(end) - compute_midpoint(motion, "upper_leg") for motion in (source, target)
    )
    end_degrees = np.minimum(
        compute_angle_degrees(compute_vectors(source, base, end), compute_vectors(target, base, end)),
        np.degrees(rot.compute_norm(target_ends - source_ends) / max(length, 1e-9)),
    )
    is_held = np.zeros(len(target), np.float32)
    for contact in hand_contacts:
        if end in contact.hands and abs(contact.gap) < MAX_HELD_CONTACT_GAP and not pair.rigs.has_same_proportions:
            is_held[contact.interval.indices] = 1
    is_near_contact = apply_maximum_filter(is_held, pair.target.joint_motion.count_samples(CONTACT_BLEND_S)) > 0
    is_solved: BoolArray = (end_degrees < MAX_IK_END_ERROR_RATIO * bone_degrees) | is_near_contact
    return is_solved


def _measure_orientation_errors(pair: AlignedPair, *roles: str) -> list[BoneError]:
    """Return the error of the whole orientation of each of `roles` that both rigs have."""
    if not (pair.source.clip.has_twist and pair.target.clip.has_twist):
        return []
    errors = []
    for role in filter(pair.has_shared_roles, roles):
        part = get_part_name(role)
        weight, offset_weight = ORIENTATION_WEIGHTS[part]
        candidates = _list_error_rotations(pair, role)
        rotations = min(candidates, key=lambda quats: compute_rotation_degrees(quats).mean())
        offset = rot.compute_mean_rotation(rotations)
        offset_degrees = float(compute_rotation_degrees(offset))
        if not is_offset_observable(pair, role, offset_degrees):
            degrees = min(map(compute_angles_from_mean, candidates), key=lambda angles: angles.mean())
            errors.append(BoneError(role, "orientation", degrees, weight))
            continue
        description = _describe_axis(part, role, rot.normalize_vectors(rot.quat_to_rotvec(offset)))
        magnitude = offset_weight * offset_degrees
        if part == "foot":
            tilt_degrees = float(compute_angle_degrees(rot.rotate_vectors(offset, UP), UP))
            magnitude = max(magnitude, FOOT_TILT_WEIGHT * tilt_degrees)
        degrees = compute_rotation_degrees(rotations)
        errors.append(BoneError(role, "orientation", degrees, weight, description, rot.invert_quats(offset), magnitude))
    return errors


def _measure_foot_direction_errors(pair: AlignedPair, side: str) -> list[BoneError]:
    """Return the error of the line from the ankle to the toes, which needs no bind pose."""
    foot, toes = f"{side}_foot", f"{side}_toes"
    if pair.rigs.has_bind_reference or not pair.has_shared_roles(foot, toes):
        return []
    vectors = (
        motion.get_position(toes) - motion.get_position(foot) for motion in (pair.source_motion, pair.target_motion)
    )
    return [BoneError(foot, "direction", compute_angle_degrees(*vectors), ORIENTATION_WEIGHTS["foot"][0])]


def _measure_torso_errors(pair: AlignedPair) -> list[BoneError]:
    """Return the errors of the lines across the hips, up the spine and across the shoulders."""
    segments = [
        (
            compute_lateral_vector(canonical, "upper_leg"),
            compute_midpoint(canonical, "upper_arm") - compute_midpoint(canonical, "upper_leg"),
            compute_lateral_vector(canonical, "upper_arm"),
        )
        for canonical in (pair.source_motion, pair.target_motion)
    ]
    return [
        BoneError(role, "direction", compute_angle_degrees(source_segment, target_segment), TORSO_WEIGHT)
        for role, source_segment, target_segment in zip(("hips", "spine", "chest"), *segments, strict=True)
        if min(rot.compute_norm(source_segment[0]), rot.compute_norm(target_segment[0])) > MIN_SEGMENT_LENGTH
        and (role != "spine" or pair.has_shared_roles(*(f"{side}_upper_leg" for side in SIDES)))
    ]


def _describe_axis(part: str, role: str, axis: FloatArray) -> str:
    """Return the description of a rotation of `role` about the (3,) `axis`, whose length is its consistency."""
    left_axis = axis * np.float32([1, -1, -1]) if role.startswith("right") else axis
    components = np.stack([-left_axis, left_axis], axis=1).ravel()
    return DESCRIPTIONS[part][int(components.argmax())] if components.max() > MIN_AXIS_CONSISTENCY else UNDIRECTED
