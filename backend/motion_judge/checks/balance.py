"""Detects a held standing pose whose centre of mass is outside its support."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import MAX_REST_SPEED, ContactPoints, compute_sole_points
from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.contacts.estimate import MAX_LEVEL_FOOT_HEIGHT, estimate_contacts
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import differentiate, get_subsample_slice
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.statistics import compute_median
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import FORWARD
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM
from motion_judge.rig.roles import SIDES

# Lengths are in body sizes.
MIN_HOLD_S = 0.8  # an unbalanced body falls visibly in less; the time constant of an adult's toppling is 0.3 s
MAX_HOLD_SPEED = 0.12  # per second, of the centre of mass; a slow shift of weight is still static
SPEED_RADIUS_S = 0.1  # suppresses capture noise in that speed
MAX_MEASURED_POSES = 9  # of a hold, for its median
SOLE_RADIUS = 0.06  # from the line between heel and ball to the edge of the sole
MAX_RAISED_FOOT_LOAD = 0.4  # fraction of the weight on a foot above the other, which may rest on a step
LANDING_S, MIN_LANDING_DROP = (
    0.5,
    0.01,
)  # a foot descends onto a step at least this far, within this time
MIN_STANDING_HEIGHT = 0.6  # in leg lengths, of the hip joints above the soles; lower hips may rest on a seat
MAX_SEATED_THIGH_COSINE = 0.6  # between each thigh and the vertical; the training takes sit at 0.2 to 0.5
SITTING_DOWN_S, MAX_SEATED_SHIFT = 0.7, 0.15  # hips that moved less in this time before a hold were already seated
MAX_SPREAD_PRODUCT = -0.6  # of the arms' directions across the torso; arms spread this far are balancing
MIN_HANGING_ARM_COSINE = 0.8  # between an arm and the torso; a raised hand may hold on to something
MIN_BACKWARD_COSINE = 0.5  # between the lean and the back; a wall may carry a body that leans that way
WALL_LEAN_DISTANCE = 0.3  # by which a body whose back rests on a wall is outside its support
SHOULDER_LEAN_DISTANCE = 0.1  # the same in other directions, with both feet down


class Hold(NamedTuple):
    """A static pose on the feet."""

    interval: Interval
    sample_indices: list[int]  # the poses that were measured
    offsets: FloatArray  # (poses, 2) from the centre of mass to the nearest point of its support, horizontally
    is_level: BoolArray  # (poses, 2) whether each foot is at the height of the lower one


def detect_imbalance(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each hold on the feet that would topple. The magnitude is the unexplained distance in centimetres."""
    canonical, contacts, joint_motion = context.require_humanoid(), context.require_contacts(), context.joint_motion
    if not canonical.has_roles("left_foot", "right_foot"):
        raise CheckSkipped("the rig has no feet")
    for hold, indices, offsets, is_level in find_holds(context.analysis, contacts, MAX_RAISED_FOOT_LOAD):
        distance = float(np.median(rot.compute_norm(offsets))) - SOLE_RADIUS
        if distance * STANDARD_SIZE_CM <= thresholds.warning / 2:
            continue
        poses, direction = canonical.slice_samples(indices), rot.normalize_vectors(offsets.mean(axis=0))
        facing = rot.normalize_vectors(rot.rotate_vectors(poses.get_rotation("hips"), FORWARD).mean(axis=0)[::2])
        tolerance = WALL_LEAN_DISTANCE if direction @ facing > MIN_BACKWARD_COSINE else SHOULDER_LEAN_DISTANCE
        magnitude = (distance - tolerance * float(is_level.all(axis=1).mean() > 0.5)) * STANDARD_SIZE_CM
        if _may_be_seated(context, poses, hold, is_level) or _may_rest_on_hand(context, contacts, poses, hold):
            continue
        distance_cm, seconds = distance * joint_motion.body_size_cm, hold.length / joint_motion.fps
        feet = tuple(joint for foot, joint in enumerate(contacts.joints[:2]) if is_level[:, foot].mean() >= 0.5)
        message = (
            f"The centre of mass stays {distance_cm:.0f} cm outside its support for {seconds:.1f} s, so the body would "
            f"fall. Move the hips over {context.format_bone_names(feet or contacts.joints[:2])}"
        )
        yield Detection(hold, (0, *feet), magnitude, distance_cm, "cm", message)


def find_holds(analysis: ClipAnalysis, contacts: ContactPoints, raised_foot_load: float) -> Iterator[Hold]:
    """Yield each interval in which a humanoid with feet stands still.

    A foot that rests above the other can bear the fraction `raised_foot_load` of the weight.
    """
    joint_motion, canonical, centers = analysis.joint_motion, analysis.joint_motion.canonical, contacts.center_of_mass
    assert canonical
    estimate = estimate_contacts(analysis)
    speeds = rot.compute_norm(differentiate(centers, joint_motion.fps, joint_motion.count_samples(SPEED_RADIUS_S)))
    is_held = (speeds < MAX_HOLD_SPEED) & (estimate.foot_mask & contacts.is_at_rest[:, :2]).any(axis=1)
    is_held &= ~estimate.part_mask[:, 2:].any(axis=1)
    if not is_held.any():
        return
    leg_length = sum(
        compute_median(rot.compute_norm(canonical.get_position("left_lower_leg") - canonical.get_position(role)))
        for role in ("left_upper_leg", "left_foot")
    )
    hip_heights = (canonical.get_position("left_upper_leg") + canonical.get_position("right_upper_leg"))[:, 1] / 2
    is_held &= hip_heights - contacts.ground_offsets - contacts.min_sole_heights > MIN_STANDING_HEIGHT * leg_length
    may_bear_load = _detect_step_contacts(analysis, contacts)
    for hold in find_runs(is_held, min_length=joint_motion.count_samples(MIN_HOLD_S)):
        indices = list(range(hold.start, hold.end + 1))[get_subsample_slice(hold.length, MAX_MEASURED_POSES)]
        is_level = contacts.heights[indices, :2] < contacts.min_sole_heights[indices, None] + MAX_LEVEL_FOOT_HEIGHT
        soles = compute_sole_points(canonical.slice_samples(indices))[..., ::2] - centers[indices, None, None, ::2]
        lowest_soles = soles[np.arange(len(indices)), contacts.heights[indices, :2].argmin(axis=1), None]
        loads = np.where(is_level, 1, raised_foot_load * may_bear_load[indices])[..., None, None]
        offsets = find_nearest_hull_points((lowest_soles + loads * (soles - lowest_soles)).reshape(-1, 4, 2))
        yield Hold(hold, indices, offsets, is_level)


def detect_loaded_feet(analysis: ClipAnalysis, contacts: ContactPoints) -> BoolArray:
    """Return the (samples, 2) foot contacts that are on the ground or may be on a step."""
    is_level = contacts.heights[:, :2] < contacts.min_sole_heights[:, None] + MAX_LEVEL_FOOT_HEIGHT
    return estimate_contacts(analysis).foot_mask & is_level | _detect_step_contacts(analysis, contacts)


def _detect_step_contacts(analysis: ClipAnalysis, contacts: ContactPoints) -> BoolArray:
    """Return the (samples, 2) foot contacts that may be on an unseen step. A foot that is only lifted is on none."""
    mask = estimate_contacts(analysis).foot_mask & (analysis.ground is None)
    radius = analysis.joint_motion.count_samples(LANDING_S)
    for foot, heights in enumerate(contacts.heights[:, :2].T):
        for start, end in find_runs(mask[:, foot].copy()):
            drop = heights[max(start - radius, 0) : start + 1].max() - heights[min(start + radius, end)]
            mask[start : end + 1, foot] = start < radius or drop > MIN_LANDING_DROP
    return mask


def _may_be_seated(context: CheckContext, poses: CanonicalMotion, hold: Interval, is_level: BoolArray) -> bool:
    """Return whether both thighs are raised, unless the hips got there while the body stood on one leg."""
    hips = context.joint_motion.positions[:, 0]
    approach = hips[hold.start] - hips[max(hold.start - context.joint_motion.count_samples(SITTING_DOWN_S), 0)]
    if rot.compute_norm(approach) > MAX_SEATED_SHIFT and not is_level[0].all():
        return False
    thighs = [poses.get_position(f"{side}_upper_leg") - poses.get_position(f"{side}_lower_leg") for side in SIDES]
    return bool(np.median(rot.normalize_vectors(np.stack(thighs))[..., 1], axis=1).max() < MAX_SEATED_THIGH_COSINE)


def find_nearest_hull_points(points: FloatArray) -> FloatArray:
    """Return the (poses, 2) point nearest to the origin in each convex hull of the (poses, count, 2) `points`."""
    first, second = np.triu_indices(points.shape[1], 1)
    starts, edges = points[:, first], points[:, second] - points[:, first]
    progress = np.clip(-(starts * edges).sum(axis=-1) / np.maximum((edges**2).sum(axis=-1), 1e-12), 0, 1)
    candidates = starts + progress[..., None] * edges
    nearest = candidates[np.arange(len(points)), (candidates**2).sum(axis=-1).argmin(axis=1)]
    is_outside = ((points * nearest[:, None]).sum(axis=-1) > 0).all(axis=1)
    hull_points: FloatArray = nearest * is_outside[:, None]
    return hull_points


def _may_rest_on_hand(context: CheckContext, contacts: ContactPoints, poses: CanonicalMotion, hold: Interval) -> bool:
    """Return whether a raised hand is at rest during `hold`, as on a wall, a table or a rail."""
    left, right = (poses.get_position(f"{side}_upper_arm") - poses.get_position(f"{side}_upper_leg") for side in SIDES)
    torso_axes = rot.normalize_vectors(left + right)
    arm_axes = [
        rot.normalize_vectors(poses.get_position(f"{side}_upper_arm") - poses.get_position(f"{side}_hand"))
        for side in SIDES
    ]
    level_arms = [axes - rot.dot(axes, torso_axes)[:, None] * torso_axes for axes in arm_axes]
    if np.median(rot.dot(*level_arms)) < MAX_SPREAD_PRODUCT:
        return False
    for side, axes in zip(SIDES, arm_axes, strict=True):
        if not poses.has_roles(f"{side}_hand"):
            continue
        part = contacts.joints.index(context.joint_motion.get_joint_index(f"{side}_hand"))
        is_raised = np.median(rot.dot(axes, torso_axes)) < MIN_HANGING_ARM_COSINE
        if is_raised and np.median(contacts.speeds[hold.indices, part]) < MAX_REST_SPEED:
            return True
    return False


# Centimetres. Holds in the training mocap reach 14, on playground equipment.
BALANCE = Check(
    "balance", detect_imbalance, mocap=Thresholds(15, 25), game=Thresholds(15, 25), stylised=Thresholds(25, np.inf)
)
