"""The direction that a body on its feet takes for up, from its balance and without reference to any axis."""

from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.contact_points import GRAVITY, ContactPoints
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter, apply_minimum_filter, differentiate
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import Y_AXIS, Z_AXIS
from motion_judge.rig.roles import ROLE_INDEX, SIDES

WINDOW_RADIUS_S = 1.0  # two strides, over which a walker's sway cancels
MIN_STRIDE = 0.2  # body sizes by which each foot leads the other within a window
MIN_STANCE_FRACTION = 0.25  # of a window, in which one foot is planted and the other swings
MAX_STANCE_SPEED, MIN_SWING_SPEED = 0.35, 0.8  # body sizes a second
MIN_LEG_EXTENSION = 0.7  # body sizes from hip to ankle; the legs of a crawl or a lunge are folded more
MIN_FOOT_WEIGHT = 0.01  # of a fast foot, against 1 for a planted one
MIN_RUNNING_SPEED = 2.5  # body sizes a second
MIN_TRAVEL_SPEED = 0.25  # body sizes a second
MAX_TRAVEL_COSINE = 0.7  # between travel and the body's axis; a walker moves across that axis, and a crawler along it
MAX_HAND_REST_FRACTION = 0.15  # of a window; hands that rest longer hold a ladder, a wall or the floor
MAX_SOLE_TILT_COSINE = 0.9  # between a sole's normal and the body's axis, in a walk in place
MIN_STANDING_FLATNESS = 0.97  # the same for a body that stands; one that leans on a wall keeps its soles on the floor
MIN_STANDING_COSINE = 0.6  # between the body's axis and the vertical; a plank or a recliner is flatter
MIN_SUSPENDED_HIP_RANGE = 0.04  # body sizes, vertically, within a window; hips that lie on something move less
MIN_CARRYING_HAND_DEPTH = 0.2  # body sizes under the chest; the hands of a plank on the elbows are lower
MIN_CRAWLING_HAND_DEPTH = 0.35  # body sizes under the chest; a walker on its side has its lower hand nearer than this
MAX_CRAWLING_HAND_HEIGHT = 0.15  # body sizes from the level of the lower foot
MIN_AXIS_STEADINESS = 0.92  # length of the body's mean axis over its mean length; it is less in a fall or a get-up
MIN_FLAT_FRACTION = 0.6  # of a window in place, in which a sole is that flat; a swimmer's feet are pointed


@dataclass(frozen=True, eq=False)
class BodyUp:
    directions: FloatArray  # (samples, 3) unit vectors in the analysis's world
    is_on_feet: BoolArray  # (samples,) where the feet alone carry the body, so that the direction is known
    may_lean: BoolArray  # (samples,) in a run, and in place, where an animator leans the body into its implied travel


def estimate_body_up(
    canonical: CanonicalMotion, contacts: ContactPoints, sole_frames: FloatArray, has_implied_travel: bool
) -> BodyUp:
    """Return the up direction that would balance the body. `sole_frames` is the (samples, 2, 4) rotations of the feet.

    Over whole strides, the line from the feet to the centre of mass is parallel to gravity plus the mean acceleration.
    """
    fps, radius = canonical.fps, round(WINDOW_RADIUS_S * canonical.fps)
    stride = max(round(fps / 30), 1)

    def compute_window_mean(values: FloatArray | BoolArray) -> FloatArray:
        return apply_mean_filter(values.astype(np.float32), radius)

    feet, balls, hands, hips = (
        canonical.positions[:, [ROLE_INDEX[f"{side}_{part}"] for side in SIDES]]
        for part in ("foot", "toes", "hand", "upper_leg")
    )
    foot_speeds = rot.compute_norm(differentiate(feet, fps, stride))
    # A foot supports the body while it is slow. In a walk in place no foot is, and both count alike.
    weights = np.exp(-((contacts.speeds[:, :2] / MAX_STANCE_SPEED) ** 2)) + MIN_FOOT_WEIGHT
    arms = contacts.center_of_mass[:, None] - (feet + balls) / 2
    weighted_arms = (arms * weights[..., None]).sum(axis=1)
    mean_arms = compute_window_mean(weighted_arms)
    body_axes = rot.normalize_vectors(mean_arms)
    is_steady = rot.compute_norm(mean_arms) > MIN_AXIS_STEADINESS * compute_window_mean(rot.compute_norm(weighted_arms))
    velocities = differentiate(contacts.center_of_mass, fps, stride)
    mean_velocities = compute_window_mean(velocities)
    is_in_place = rot.compute_norm(mean_velocities) < MIN_TRAVEL_SPEED
    leads = rot.dot(feet[:, 0] - feet[:, 1], rot.quat_to_axis(canonical.get_rotation("hips"), Z_AXIS))
    alternates = np.minimum(apply_maximum_filter(leads, radius), apply_maximum_filter(-leads, radius)) > MIN_STRIDE
    is_stance = (foot_speeds.min(axis=1) < MAX_STANCE_SPEED) & (foot_speeds.max(axis=1) > MIN_SWING_SPEED)
    are_hands_resting = rot.compute_norm(differentiate(hands, fps, stride)) < MAX_STANCE_SPEED / 2
    hand_depths = canonical.positions[:, ROLE_INDEX["chest"], None, 1] - hands[..., 1]
    are_hands_low = np.abs(hands[..., 1] - balls[..., 1].min(axis=1, keepdims=True)) < MAX_CRAWLING_HAND_HEIGHT
    is_on_all_fours = compute_window_mean((are_hands_low & (hand_depths > MIN_CRAWLING_HAND_DEPTH)).any(axis=1)) > 0.5
    has_free_hands = compute_window_mean(are_hands_resting.any(axis=1)) < MAX_HAND_REST_FRACTION
    flatness = rot.dot(rot.quat_to_axis(sole_frames, Y_AXIS), body_axes[:, None]).max(axis=1)
    is_flat = compute_window_mean(flatness > MAX_SOLE_TILT_COSINE) > MIN_FLAT_FRACTION
    is_crawling = np.abs(rot.dot(rot.normalize_vectors(mean_velocities), body_axes)) > MAX_TRAVEL_COSINE
    has_stances = is_flat | (compute_window_mean(is_stance) > MIN_STANCE_FRACTION)
    is_steep = np.abs(body_axes[:, 1]) > MIN_STANDING_COSINE  # a flatter body whose hands rest is carried by them
    walks = np.where(is_in_place, is_flat & (has_free_hands | is_steep), has_free_hands & has_stances & ~is_crawling)
    # Soles that are at rest and square to the body stand on something, unless the body is near enough level to lie.
    # A level body lies on nothing if its hips rise and fall while no hand carries it from below, as in a push-up.
    hip_heights = hips[..., 1].mean(axis=1)
    hip_ranges = apply_maximum_filter(hip_heights, radius) - apply_minimum_filter(hip_heights, radius)
    is_carried = compute_window_mean((are_hands_resting & (hand_depths > MIN_CARRYING_HAND_DEPTH)).any(axis=1))
    is_suspended = (hip_ranges > MIN_SUSPENDED_HIP_RANGE) & (is_carried < MAX_HAND_REST_FRACTION)
    stands = (foot_speeds.max(axis=1) < MAX_STANCE_SPEED) & (is_steep | is_suspended)
    stands = compute_window_mean(stands & (flatness > MIN_STANDING_FLATNESS)) > MIN_FLAT_FRACTION
    has_extended_legs = compute_window_mean(rot.compute_norm(hips - feet).mean(axis=1)) > MIN_LEG_EXTENSION
    is_on_feet = (alternates & walks | stands) & has_extended_legs & is_steady & ~is_on_all_fours
    # A lean into an acceleration is subtracted. None is added for an acceleration that the body does not lean into.
    leaned = rot.normalize_vectors(body_axes - compute_window_mean(differentiate(velocities, fps, stride)) / GRAVITY)
    directions = np.where(leaned[:, 1:2] > body_axes[:, 1:2], leaned, body_axes)
    is_running = rot.compute_norm(mean_velocities) > MIN_RUNNING_SPEED
    return BodyUp(directions, is_on_feet, is_in_place | is_running | has_implied_travel)
