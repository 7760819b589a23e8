"""Combines the contact network with the kinematic evidence. Every user of contacts calls `estimate_contacts`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import ContactPoints, compute_sole_points
from motion_judge.common.array_types import BoolArray
from motion_judge.common.caching import cache_per_object
from motion_judge.contacts.kinematic import (
    MAX_CONTACT_SPEED,
    MIN_CONTACT_S,
    detect_jumps,
    detect_kinematic_contacts,
    detect_lowest_feet,
)
from motion_judge.contacts.model import predict_contact_probabilities
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import SIDES

# Lengths are in body sizes.
MIN_PROBABILITY = 0.5
MIN_PROBABILITY_WITH_EVIDENCE = 0.2  # where the kinematics also indicate a contact
ACCELERATION_RADIUS_S = 0.1  # short enough to fit within the flight of a run
MAX_SUPPORTED_ACCELERATION = 0.5  # g; halfway between standing and free fall
MAX_LEVEL_FOOT_HEIGHT = 0.1  # above the other foot; a higher one is on a step only if it does not move against that
MAX_GAP_S = 0.04  # no foot lifts and lands again this fast
MAX_SOLE_END_HEIGHT = 0.025  # of the heel or the ball above the other, within which both touch
MAX_BODY_PART_HEIGHT = 0.06  # above the lowest part; the error of an estimated skin radius
MAX_BODY_PART_VERTICAL_SPEED = 0.15  # per second; a part that bears weight keeps its height
MAX_BODY_PART_RELATIVE_SPEED = 0.4  # per second above the slowest low part; a faster one is taking a step
MIN_BODY_CONTACT_S = 0.2  # a part that is low for less only passes the ground
_NAME_BY_PART = {"hand": "{}_hand", "lower_leg": "{}_knee", "upper_leg": "seat"}


@dataclass(frozen=True, eq=False)
class ContactEstimate:
    """Which parts bear weight at each sample of a `JointMotion`, whether or not they slide."""

    part_mask: BoolArray  # (samples, parts) for the parts of `ContactPoints`, of which the feet are first
    foot_mask: BoolArray  # (samples, feet); left and right for a humanoid
    heel_mask: BoolArray  # (samples, feet)
    ball_mask: BoolArray  # (samples, feet)
    hand_mask: BoolArray  # (samples, 2) left and right; false for a rig without hands
    removed_mask: BoolArray | None = None  # (samples, feet) estimated contacts that the `contacts` setting removes


@cache_per_object
def estimate_contacts(analysis: ClipAnalysis) -> ContactEstimate:
    """Return the contacts of `analysis`, which must have contact points. They are computed once per analysis.

    The `contacts` setting replaces the estimate of each foot bone that it names.
    """
    return _apply_corrections(analysis, _compute_estimate(analysis))


def list_foot_bones(analysis: ClipAnalysis) -> list[str]:
    """Return the bone name for each column of `ContactEstimate.foot_mask`."""
    joints = analysis.contacts.joints[: analysis.contacts.foot_count] if analysis.contacts else ()
    return [analysis.joint_motion.bone_names[joint] for joint in joints]


def has_ground_contacts(analysis: ClipAnalysis) -> bool:
    """Return whether the clip has feet and a ground against which their contacts have a meaning."""
    return bool(analysis.contacts) and not (
        analysis.is_pose or analysis.ground_skip_reason or analysis.foot_skip_reason
    )


def list_contact_frames(analysis: ClipAnalysis) -> dict[str, list[tuple[int, int]]]:
    """Return the inclusive source frame ranges of each part's contacts. A creature's feet are named by bone."""
    if analysis.contacts is None or not has_ground_contacts(analysis):
        return {}
    estimate, joint_motion, points = estimate_contacts(analysis), analysis.joint_motion, analysis.contacts
    masks: dict[str, BoolArray] = {}
    if joint_motion.canonical is None:
        masks = {
            joint_motion.bone_names[joint]: estimate.foot_mask[:, foot] for foot, joint in enumerate(points.joints)
        }
    else:
        for name, mask in (("foot", estimate.foot_mask), ("heel", estimate.heel_mask), ("ball", estimate.ball_mask)):
            masks |= {f"{side}_{name}": mask[:, foot] for foot, side in enumerate(SIDES)}
        for index in range(points.foot_count, len(points.joints)):
            side, _, part = joint_motion.roles[points.joints[index]].partition("_")
            if name := _NAME_BY_PART.get(part, "").format(side):
                masks[name] = estimate.part_mask[:, index] | masks.get(name, False)
    return {
        name: [(analysis.sample_to_frame(run.start), analysis.sample_to_frame(run.end)) for run in find_runs(mask)]
        for name, mask in masks.items()
    }


def describe_contact_setting(analysis: ClipAnalysis) -> Iterator[str]:
    """Yield a note for the unused bones of the `contacts` setting, and for each foot whose contacts it removes."""
    foot_bones = list_foot_bones(analysis)
    if unused_bones := sorted(analysis.settings.contacts.keys() - foot_bones):
        yield f"The contacts setting was not used for {', '.join(unused_bones)}: it needs a foot bone."
    if not (analysis.settings.contacts and has_ground_contacts(analysis)):
        return
    removed_mask = estimate_contacts(analysis).removed_mask
    assert removed_mask is not None
    for bone, is_removed in zip(foot_bones, removed_mask.T, strict=True):
        if runs := list(find_runs(is_removed)):
            first, last = analysis.sample_to_frame(runs[0].start), analysis.sample_to_frame(runs[-1].end)
            yield (
                f"The contacts setting removes {is_removed.sum() / analysis.joint_motion.fps:.2f} s of the detected "
                f"contacts of {bone}, within frames {first} to {last}. Foot skate is not checked there."
            )


def _apply_corrections(analysis: ClipAnalysis, estimate: ContactEstimate) -> ContactEstimate:
    """Return `estimate` with the feet in the `contacts` setting replaced. An added contact has both heel and ball."""
    foot_mask = estimate.foot_mask.copy()
    for foot, bone in enumerate(list_foot_bones(analysis)):
        if (ranges := analysis.settings.contacts.get(bone)) is not None:
            foot_mask[:, foot] = analysis.frames_to_mask(ranges)
    is_added = foot_mask & ~estimate.foot_mask
    return replace(
        estimate,
        part_mask=np.column_stack([foot_mask, estimate.part_mask[:, foot_mask.shape[1] :]]),
        foot_mask=foot_mask,
        heel_mask=estimate.heel_mask & foot_mask | is_added,
        ball_mask=estimate.ball_mask & foot_mask | is_added,
        removed_mask=estimate.foot_mask & ~foot_mask,
    )


def _compute_estimate(analysis: ClipAnalysis) -> ContactEstimate:
    joint_motion, points, canonical = analysis.joint_motion, analysis.contacts, analysis.joint_motion.canonical
    assert points
    foot_mask = detect_kinematic_contacts(joint_motion, points)
    hand_mask = np.zeros((len(joint_motion), 2), dtype=bool)
    if canonical is None:
        foot_mask |= _remove_flicker(detect_lowest_feet(joint_motion, points), joint_motion, MIN_CONTACT_S)
        return ContactEstimate(foot_mask, foot_mask, foot_mask, foot_mask, hand_mask)
    soles = compute_sole_points(canonical)
    probabilities = predict_contact_probabilities(canonical, soles, analysis.seam is not None)
    # A body that does not fall is supported, which is evidence for the more probable foot.
    is_supported = points.compute_fall_acceleration(ACCELERATION_RADIUS_S) < MAX_SUPPORTED_ACCELERATION
    has_evidence = foot_mask | is_supported[:, None] & (probabilities >= probabilities.max(axis=1, keepdims=True))
    foot_mask = probabilities > np.where(has_evidence, MIN_PROBABILITY_WITH_EVIDENCE, MIN_PROBABILITY)
    foot_mask &= ~detect_jumps(joint_motion, points)[:, None] | points.is_at_rest[:, :2]
    is_raised = points.heights[:, :2] > points.min_sole_heights[:, None] + MAX_LEVEL_FOOT_HEIGHT
    is_moving_apart = rot.compute_norm(points.velocities[:, 0] - points.velocities[:, 1]) > MAX_CONTACT_SPEED
    foot_mask &= ~(is_raised & is_moving_apart[:, None]) | points.is_at_rest[:, :2]
    foot_mask = _remove_flicker(foot_mask, joint_motion, MIN_CONTACT_S)
    end_mask = foot_mask[..., None] & (soles[..., 1] < soles[..., ::-1, 1] + MAX_SOLE_END_HEIGHT)
    part_mask = np.column_stack([foot_mask, _detect_body_contacts(joint_motion, points)])
    for hand, side in enumerate(SIDES):
        if canonical.has_roles(f"{side}_hand"):
            hand_mask[:, hand] = part_mask[:, points.joints.index(joint_motion.get_joint_index(f"{side}_hand"))]
    return ContactEstimate(part_mask, foot_mask, end_mask[..., 0], end_mask[..., 1], hand_mask)


def _detect_body_contacts(joint_motion: JointMotion, points: ContactPoints) -> BoolArray:
    """Return where each part other than the feet stays at the height of the lowest part."""
    mask = points.heights < points.min_heights[:, None] + MAX_BODY_PART_HEIGHT
    mask &= np.abs(points.velocities[..., 1]) < MAX_BODY_PART_VERTICAL_SPEED
    support_speeds = np.where(mask, points.ground_speeds, np.inf).min(axis=1, keepdims=True)
    mask &= points.ground_speeds < support_speeds + MAX_BODY_PART_RELATIVE_SPEED
    return _remove_flicker(mask[:, points.foot_count :], joint_motion, MIN_BODY_CONTACT_S)


def _remove_flicker(mask: BoolArray, joint_motion: JointMotion, min_seconds: float) -> BoolArray:
    """Close the gaps of up to `MAX_GAP_S` in each column, and drop the inner runs shorter than `min_seconds`."""
    cleaned = np.zeros_like(mask)
    for column in mask.any(axis=0).nonzero()[0]:
        for run in find_runs(mask[:, column], max_gap=int(MAX_GAP_S * joint_motion.fps)):
            is_cut_off = run.start == 0 or run.end == len(mask) - 1
            cleaned[run.indices, column] = is_cut_off or run.length >= joint_motion.count_samples(min_seconds)
    return cleaned
