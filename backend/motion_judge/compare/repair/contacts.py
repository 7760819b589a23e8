"""Holds the source's foot and hand contacts, with the solver that Lock Feet uses."""

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.checks.contact_lost import detect_added_foot_skate
from motion_judge.compare.checks.hand_contact_lost import grade_hand_contact
from motion_judge.compare.checks.runner import DifferenceCollector
from motion_judge.compare.floor_alignment import compute_expected_sole_levels, estimate_floor_heights, get_sole_heights
from motion_judge.compare.hand_contacts import HAND_ROLES
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.contact_solver import ContactConstraints, solve_contacts
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.foot_contacts import has_arms, has_feet
from motion_judge.editing.two_bone_ik import offset_hand
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, smoothstep
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.roles import SIDES

PATH_WEIGHT = 1.0  # of the hips' offset; above Lock Feet's, since the path must remain the source's
MIN_ADDED_SLIDE_CM = 0.3  # per step; a clip that is repaired anyway gets planted feet below the warning threshold too
MAX_STATIC_SPEED, MIN_SLIDE_S = 0.2, 0.3  # body sizes/s: a source foot that is faster for this long slides on purpose
MAX_FLOOR_DISTANCE = 0.06  # body sizes; a source contact further from the floor is on a step
SOLE_TOLERANCE = 0.012  # body sizes; a sole this near to its level is on it
MIN_HAND_GAP_FRACTION = 0.5  # of the warning threshold; a smaller gap is left alone
HAND_BLEND_S = 0.3  # an arm reaches for its contact, and leaves it, over this time
HAND_SMOOTHING_S = 0.05  # filter radius; removes the corners where two contacts meet


def has_lost_foot_contacts(differences: DifferenceCollector) -> bool:
    """Return whether the feet are off the ground, or slide measurably more than the source's."""
    pair = differences.pair
    if not (pair.source.contacts and pair.target.contacts and pair.contact_mask.any()):
        return False
    get_limb = pair.target.joint_motion.get_limb
    return any(
        graded.check in ("contact_lost", "foot_skate") and get_limb(graded.detection.joints[0]).endswith("leg")
        for graded, _ in differences.detections
    ) or any(difference.detection.magnitude > MIN_ADDED_SLIDE_CM for difference in detect_added_foot_skate(pair, None))


def restore_foot_contacts(differences: DifferenceCollector, editable_rig: EditableRig) -> EditableRig:
    """Return a copy of `editable_rig` whose feet, and hands that bear weight, stay planted where the source's are."""
    pair, target = differences.pair, differences.pair.target
    if not (has_feet(target) and pair.source.contacts and pair.contact_mask.any()) or target.is_pose:
        return editable_rig
    if target.settings.treadmill_speed is None and (pair.source.root_velocity is None) != (
        target.root_velocity is None
    ):
        return editable_rig  # one is in place and the other is not, so a planted foot has no common meaning
    foot_mask = pair.extend_to_target(_select_static_contacts(pair))
    hand_weights = pair.resample_to_target(estimate_contacts(pair.source).hand_mask.astype(np.float32))
    constraints = ContactConstraints(
        foot_mask,
        np.ones(len(editable_rig)),
        sole_heights=pair.extend_to_target(_compute_sole_heights(pair, pair.contact_mask)),
        hand_mask=pair.extend_to_target(hand_weights >= 1) if has_arms(pair.source) and has_arms(target) else None,
        hip_weights=PATH_WEIGHT,
    )
    return solve_contacts(target, editable_rig, constraints).editable_rig


def restore_hand_contacts(differences: DifferenceCollector, editable_rig: EditableRig) -> EditableRig:
    """Return a copy of `editable_rig` whose wrists have the source's distances from what its hands touch."""
    pair, repaired = differences.pair, editable_rig.copy()
    count_samples, sample_count = pair.target.joint_motion.count_samples, len(pair.target_motion)
    min_magnitude = MIN_HAND_GAP_FRACTION * differences.resolve_thresholds("contact_lost").warning
    for side, hand in zip(SIDES, HAND_ROLES, strict=True):
        offsets: FloatArray = np.zeros((sample_count, 3))
        is_held = np.zeros(sample_count, bool)
        for contact in reversed(differences.hand_contacts):  # contacts between the hands are first, and prevail
            if hand in contact.hands and grade_hand_contact(contact) > min_magnitude:
                offsets[contact.interval.indices] = contact.offsets[:, contact.hands.index(hand)]
                is_held[contact.interval.indices] = True
        if is_held.any() and pair.has_shared_roles(f"{side}_upper_arm", f"{side}_lower_arm"):
            offsets = _fade_offsets(offsets, is_held, count_samples(HAND_BLEND_S))
            offsets = pair.extend_to_target(apply_mean_filter(offsets, count_samples(HAND_SMOOTHING_S)))
            for run in find_runs(offsets.any(axis=1)):
                offset_hand(pair.target, repaired, run, side, offsets)
    return repaired


def _select_static_contacts(pair: AlignedPair) -> BoolArray:
    """Return the source's (shared samples, 2) foot contacts, without those in which it drags or slides the foot."""
    mask, speeds = pair.contact_mask.copy(), rot.compute_norm(pair.foot_velocities[0][..., ::2])
    for foot in range(2):
        for contact in find_runs(pair.contact_mask[:, foot]):
            indices = contact.indices
            is_sliding = np.median(speeds[indices, foot]) > MAX_STATIC_SPEED * pair.scale
            mask[indices, foot] = not (is_sliding and contact.length > MIN_SLIDE_S * pair.target_motion.fps)
    return mask


def _compute_sole_heights(pair: AlignedPair, foot_mask: BoolArray) -> FloatArray:
    """Return the (shared samples, 2) heights of the soles in contact, and their minimum heights elsewhere."""
    target_floor, target_heights = estimate_floor_heights(pair)[1], get_sole_heights(pair)[1]
    levels = compute_expected_sole_levels(pair)
    heights = target_floor + np.minimum(np.where(levels > -MAX_FLOOR_DISTANCE, 0, levels), 0) - SOLE_TOLERANCE
    for foot in range(2):
        for contact in find_runs(foot_mask[:, foot]):
            level = float(np.median(levels[contact.indices, foot]))
            goal = target_floor + (level if abs(level) > MAX_FLOOR_DISTANCE else 0)
            heights[contact.indices, foot] = np.clip(
                target_heights[contact.indices, foot], goal - SOLE_TOLERANCE, goal + SOLE_TOLERANCE
            )
    return heights


def _fade_offsets(offsets: FloatArray, is_held: BoolArray, blend_count: int) -> FloatArray:
    """Interpolate (samples, 3) `offsets` between the held samples, fading to zero `blend_count` samples from them."""
    indices, held_indices = np.arange(len(offsets)), np.flatnonzero(is_held)
    following = np.minimum(np.searchsorted(held_indices, indices), len(held_indices) - 1)
    neighbors = held_indices[np.stack([np.maximum(following - 1, 0), following])]
    weights = smoothstep(1 - np.abs(neighbors - indices) / (blend_count + 1))
    weights[0] *= ~is_held & (neighbors[0] != neighbors[1])
    weights /= np.maximum(weights.sum(axis=0), 1)
    faded: FloatArray = (offsets[neighbors] * weights[..., None]).sum(axis=0)
    return faded
