"""Moves a floating or penetrating body to the floor."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.two_bone_ik import offset_hips_and_feet
from motion_judge.fixes.conform import conform_to_ground
from motion_judge.fixes.target import FixTarget
from motion_judge.motion.blending import apply_whittaker_smoothing, compute_blend_weights, extend_interval
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter, apply_minimum_filter
from motion_judge.motion.intervals import find_runs

FLOOR_TOLERANCE = 0.012  # body sizes: a sole this near to the floor is on it
SKIN_TOLERANCE = 0.04  # body sizes of apparent penetration by a part other than a sole that rests on the floor
SMOOTHING_S = (0.03, 0.08, 0.2)  # by attempt
EASE_S = 0.2
MAX_EXTENSION_S = 0.6  # of a target, while the support stays off the floor
MIN_SUNKEN_FOOT_FRACTION = 0.3  # of a target; if one foot stands and the other is sunk for longer, only that is lifted
FOOT_LIFT_RADIUS_S = 0.05  # filter radius of that lift
MIN_FALL_ACCELERATION, FALL_RADIUS_S, MIN_JUMP_S = 0.55, 0.1, 0.3  # in g and seconds; a jump has no support
RUN_FLIGHT_RADIUS_S, TOE_DIP_RADIUS_S = 0.18, 0.07  # half the durations of a run's flight and of a toe's roll


def snap_to_floor(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig with the whole body translated to the floor, or one foot lifted if the other stands on it."""
    joint_motion, contacts, sample_count = analysis.joint_motion, analysis.contacts, len(editable_rig)
    assert contacts
    if analysis.ground and not any(target.attempt for target in targets):
        return conform_to_ground(analysis, editable_rig, targets)
    support_heights = {
        attempt: _estimate_support_height(analysis, contacts, SMOOTHING_S[attempt])
        for attempt in {target.attempt for target in targets}
    }
    sole_heights = contacts.heights[:, :2] - analysis.floor_height
    is_standing = contacts.is_at_rest[:, :2] & (np.abs(sole_heights) < 2 * FLOOR_TOLERANCE)
    vertical_offsets: FloatArray = np.zeros((sample_count, 3))  # left foot, right foot, hips
    total_weights = np.zeros(sample_count)
    for target in targets:
        support_height, interval = support_heights[target.attempt], target.interval
        if not target.is_exact:
            interval = extend_interval(
                interval,
                support_height * np.sign(np.median(support_height[interval.indices])) > FLOOR_TOLERANCE,
                joint_motion.count_samples(MAX_EXTENSION_S),
            )
        sample_slice, blend_weights = compute_blend_weights(
            interval, joint_motion.count_samples(target.blend_s or EASE_S), sample_count
        )
        total_weights[sample_slice] = np.maximum(total_weights[sample_slice], blend_weights)
        is_penetrating = sole_heights[target.interval.indices].min(axis=1) < -2 * FLOOR_TOLERANCE
        has_sunken_foot = is_standing[target.interval.indices].any(axis=1) & is_penetrating
        if target.attempt == 0 and has_sunken_foot.mean() > MIN_SUNKEN_FOOT_FRACTION:
            radius = joint_motion.count_samples(FOOT_LIFT_RADIUS_S)
            depths = apply_maximum_filter(np.maximum(-sole_heights[sample_slice], 0), radius)
            vertical_offsets[sample_slice] = np.pad(
                apply_mean_filter(apply_mean_filter(depths, radius), radius), ((0, 0), (0, 1))
            )
        else:
            vertical_offsets[sample_slice] = -support_height[sample_slice, None]
    if analysis.seam:
        vertical_offsets = _equalize_loop_ends(vertical_offsets * total_weights[:, None])
    else:
        vertical_offsets *= total_weights[:, None]
    translations = vertical_offsets[..., None] * [0, 1, 0]
    editable_rig, contact_weights = editable_rig.copy(), np.zeros((sample_count, 2))
    for interval in find_runs(np.abs(vertical_offsets).max(axis=1) > 0):
        offset_hips_and_feet(analysis, editable_rig, interval, translations[:, 2], translations[:, :2], contact_weights)
    return editable_rig


def _estimate_support_height(analysis: ClipAnalysis, contacts: ContactPoints, smoothing_s: float) -> FloatArray:
    """Return the (samples,) height above the floor, in body sizes, of the body's apparent support."""
    joint_motion = analysis.joint_motion
    min_heights = (
        np.minimum(contacts.min_sole_heights, contacts.heights[:, contacts.foot_count :].min(axis=1) + SKIN_TOLERANCE)
        - analysis.floor_height
    )
    if analysis.skin_clearances is not None:
        min_heights = analysis.skin_clearances.min(axis=1)
    weights = np.ones(len(joint_motion))
    is_falling = contacts.compute_fall_acceleration(FALL_RADIUS_S) > MIN_FALL_ACCELERATION
    for flight in find_runs(is_falling, min_length=joint_motion.count_samples(MIN_JUMP_S)):
        weights[flight.expand_bounds(joint_motion.difference_stride, len(joint_motion)).indices] = 0
    if weights.any():
        min_heights = np.interp(np.arange(len(joint_motion)), np.flatnonzero(weights), min_heights[weights > 0])
    # An opening removes the flight phases of a run, and a closing removes the dips of a rolling toe.
    flight_radius, dip_radius = map(joint_motion.count_samples, (RUN_FLIGHT_RADIUS_S, TOE_DIP_RADIUS_S))
    support_height = apply_maximum_filter(apply_minimum_filter(min_heights, flight_radius), flight_radius)
    support_height = apply_minimum_filter(apply_maximum_filter(support_height, dip_radius), dip_radius)
    return apply_whittaker_smoothing(support_height.astype(float), smoothing_s * joint_motion.fps)


def _equalize_loop_ends(vertical_offsets: FloatArray) -> FloatArray:
    """Add a linear ramp to (samples, 3) `vertical_offsets` so that the first and last rows are equal."""
    equalized: FloatArray = vertical_offsets + np.linspace(-0.5, 0.5, len(vertical_offsets))[:, None] * (
        vertical_offsets[0] - vertical_offsets[-1]
    )
    return equalized
