"""The one solver that moves feet, hands and hips: for Lock Feet, the weight fixes, style and retarget repair.

Each iteration measures how far the supporting points slip and how high the soles are, finds the smallest smooth
offsets that correct both, and applies them with two-bone IK. The hips drop where a leg could not reach.
`solve_center_offsets` uses the same offsets and IK to move the centre of mass while the contacts stay in position.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.center_of_mass import compute_center_of_mass
from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import compute_sole_points
from motion_judge.analysis.ground import select_lower_ends
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.foot_contacts import measure_support_steps
from motion_judge.editing.offset_system import OffsetSystem
from motion_judge.editing.paging import release_pages
from motion_judge.editing.posed_analysis import update_analysis_poses
from motion_judge.editing.two_bone_ik import offset_hand, offset_hips_and_feet
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, apply_minimum_filter
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import ROLE_INDEX, SIDES

ITERATION_COUNT = 2  # the second corrects what soft IK and the choice of the supporting point left
GROUND_ITERATION_COUNT = 4  # a moved foot meets another part of a slope, or of a platform that turns
CENTER_ITERATION_COUNT = 3  # each leaves about a fifth of the error, since planted legs follow the hips only partly
# Weights, relative to 1 for the difference between a limb's offset and the hips', in body sizes.
SLIP_WEIGHT = 30.0  # of a supporting point's speed, in seconds
EDGE_SLIP_WEIGHT = 0.5  # the same in the first and last 1/30 s of a contact, whose exact frame is uncertain
BODY_SLIP_WEIGHT = 3.0  # the same for a knee or the seat, which only the hips can move
HEIGHT_WEIGHT = 8.0  # of a sole's height in contact
PENETRATION_WEIGHT = 30.0  # of a sole below its minimum height
DEFAULT_PATH_WEIGHT, FIXED_PATH_WEIGHT = 0.6, 3.0  # of the hips' horizontal offset
HIP_HEIGHT_WEIGHT = 0.3  # of the hips' vertical offset
CENTER_WEIGHT = 1000.0  # of a prescribed offset; it overrides smoothness at the take-off of a jump
PENETRATION_PASS_COUNT = 3  # each constrains the samples that the previous one left below their minimum
FIXED_SAMPLE_COUNT = 2  # at each end of a window; they join it to the clip with a continuous velocity
MAX_RESIDUAL = 0.03  # body sizes of slide or height error in one contact; more is visible
_HAND_ROLES = [ROLE_INDEX[f"{side}_hand"] for side in SIDES]


@dataclass(frozen=True, eq=False)
class ContactConstraints:
    """What the feet and hands must do. Lengths are in body sizes, in the space of the analysis's `JointMotion`."""

    foot_mask: BoolArray  # (samples, 2) where the left and right foot must not slide
    strengths: FloatArray  # (samples,) from 0 to 1: the fraction of each error to correct
    # (samples, 2) height of the lowest point of each sole in contact, and its minimum elsewhere; None keeps the heights
    sole_heights: FloatArray | None = None
    grounded_mask: BoolArray | None = None  # (samples, 2) within `foot_mask`: held fully, even at a contact's ends
    hand_mask: BoolArray | None = None  # (samples, 2); the arms must be complete where it is true
    body_steps: FloatArray | None = None  # (samples - 1, 2) slip of a supporting knee or seat; NaN where there is none
    hip_weights: float | FloatArray = DEFAULT_PATH_WEIGHT  # one value, or (samples,)
    windows: Sequence[Interval] | None = None  # solved independently; None for the whole clip
    bounds: Interval | None = None  # no sample outside it changes

    @cached_property
    def limb_mask(self) -> BoolArray:
        """The (samples, limbs) contacts of both feet, and of both hands if either has any."""
        if self.hand_mask is None or not self.hand_mask.any():
            return self.foot_mask
        return np.column_stack([self.foot_mask, self.hand_mask])


class UnmetConstraint(NamedTuple):
    """A contact that still slides or is at the wrong height, as when the leg cannot reach it."""

    foot: int
    interval: Interval
    distance: float  # body sizes


class SolverResult(NamedTuple):
    editable_rig: EditableRig
    unmet: list[UnmetConstraint]


class _Measurement(NamedTuple):
    """The state of the limbs' ends: both feet, then both hands if any is constrained."""

    steps: FloatArray  # (samples - 1, limbs, 2) horizontal displacements
    heights: FloatArray  # (samples, limbs)


def solve_contacts(
    analysis: ClipAnalysis,
    editable_rig: EditableRig,
    constraints: ContactConstraints,
    original_rig: EditableRig | None = None,
) -> SolverResult:
    """Return a copy of `editable_rig` that meets `constraints` as far as the limbs reach. It needs `has_feet`.

    If `editable_rig` is already edited, `original_rig` must be the rig that is posed as in `analysis`.
    """
    posed = analysis if original_rig is None else update_analysis_poses(analysis, original_rig, editable_rig)
    original_rig, editable_rig = original_rig or editable_rig, editable_rig.copy()
    mask, measurement = constraints.limb_mask, _measure_limbs(posed, constraints)
    goal = _compute_goal(measurement, constraints)
    contact_weights = apply_mean_filter(mask[:, :2].astype(float), analysis.joint_motion.difference_stride)
    contact_weights *= mask[:, :2] * constraints.strengths[:, None]
    slip_weights = _compute_slip_weights(analysis, constraints)
    for iteration in range(GROUND_ITERATION_COUNT if analysis.ground else ITERATION_COUNT):
        offsets = np.zeros((len(mask), mask.shape[1] + 1, 3))
        steps, gaps = goal.steps - measurement.steps, goal.heights - measurement.heights
        for window in _list_windows(constraints):
            offsets[window.indices, :, ::2] = _fit_horizontal_offsets(
                analysis, constraints, window, steps, slip_weights, iteration == 0
            )
            if constraints.sole_heights is not None:
                offsets[window.indices, :, 1] = _fit_vertical_offsets(analysis, constraints, window, gaps)
            _apply_offsets(posed, editable_rig, window, offsets, contact_weights)
        posed = update_analysis_poses(analysis, original_rig, editable_rig)
        measurement = _measure_limbs(posed, constraints)
    return SolverResult(editable_rig, _list_unmet_constraints(analysis, constraints, measurement, goal))


def solve_center_offsets(
    analysis: ClipAnalysis,
    editable_rig: EditableRig,
    constraints: ContactConstraints,
    center_offsets: FloatArray,
    original_rig: EditableRig | None = None,
) -> EditableRig:
    """Return a copy of `editable_rig` whose centre of mass is displaced by the (samples, 3) `center_offsets`.

    An offset is NaN where that axis is free. Limbs in contact keep their positions, and the others follow the body,
    but not below `constraints.sole_heights`. `constraints.strengths` and `constraints.body_steps` are not used.
    `original_rig` is as in `solve_contacts`, and the offsets and positions refer to it.
    """
    mask, result = constraints.limb_mask, editable_rig.copy()
    end_roles = [ROLE_INDEX[f"{side}_{end}"] for end in ("foot", "hand") for side in SIDES][: mask.shape[1]]
    initial = analysis.joint_motion.canonical
    assert initial
    goal = compute_center_of_mass(initial) + center_offsets
    for _ in range(CENTER_ITERATION_COUNT):
        posed = update_analysis_poses(analysis, original_rig or editable_rig, result)
        canonical = posed.joint_motion.canonical
        assert canonical
        gaps = np.repeat((goal - compute_center_of_mass(canonical))[:, None], mask.shape[1] + 1, axis=1)
        if constraints.sole_heights is not None:
            min_gaps = constraints.sole_heights - _measure_limbs(posed, constraints).heights[:, :2]
            gaps[:, :2, 1] = np.maximum(gaps[:, :2, 1], min_gaps)
        gaps[mask.any(axis=1), :-1] = np.nan  # a limb that lifts off joins the hips' offset smoothly
        gaps[:, :-1][mask] = (initial.positions[:, end_roles] - canonical.positions[:, end_roles])[mask]
        offsets, foot_weights = np.zeros_like(gaps), constraints.foot_mask.astype(float)
        for window in _list_windows(constraints):
            system = _create_system(analysis, constraints, window, np.full(window.length, HIP_HEIGHT_WEIGHT))
            for axis, values in enumerate(np.moveaxis(gaps[window.indices], 2, 0)):
                weights = CENTER_WEIGHT * np.isfinite(values)
                offsets[window.indices, :, axis] = system.fit_values(np.nan_to_num(values), weights)
            _apply_offsets(posed, result, window, offsets, foot_weights)
    return result


def measure_strain(analysis: ClipAnalysis, constraints: ContactConstraints) -> tuple[FloatArray, FloatArray]:
    """Return how far a foot would move against the hips, and how far it would still slide, without editing the rig.

    Both are (samples,), in body sizes, and hold the largest value of each window.
    """
    measurement = _measure_limbs(analysis, constraints)
    steps = _compute_goal(measurement, constraints).steps - measurement.steps
    is_held, slip_weights = _get_held_steps(analysis, constraints)[:, :2], _compute_slip_weights(analysis, constraints)
    leg_offsets, slides = np.zeros((2, len(constraints.foot_mask)))
    for window in _list_windows(constraints):
        offsets = _fit_horizontal_offsets(analysis, constraints, window, steps, slip_weights, True)
        indices = slice(*window)
        leg_offsets[window.indices] = rot.compute_norm(offsets[:, :2] - offsets[:, -1:]).max()
        residuals = rot.compute_norm(np.diff(offsets[:, :2], axis=0) - steps[indices, :2]) * is_held[indices]
        slides[window.indices] = residuals.sum(axis=0).max()
    return leg_offsets, slides


def _apply_offsets(
    analysis: ClipAnalysis, editable_rig: EditableRig, window: Interval, offsets: FloatArray, foot_weights: FloatArray
) -> None:
    """Move the limbs' ends and the hips by the (samples, limbs + 1, 3) `offsets` during `window`, in place."""
    for side, hand_offsets in zip(SIDES, offsets[:, 2:-1].swapaxes(0, 1), strict=False):
        offset_hand(analysis, editable_rig, window, side, hand_offsets - offsets[:, -1])
    offset_hips_and_feet(analysis, editable_rig, window, offsets[:, -1], offsets[:, :2], foot_weights)


def _list_windows(constraints: ContactConstraints) -> Sequence[Interval]:
    """Return the windows, cut off at the fixed samples next to the bounds."""
    clip = Interval(0, len(constraints.foot_mask) - 1)
    limits = (constraints.bounds or clip).expand_bounds(FIXED_SAMPLE_COUNT, clip.length)
    windows = [
        Interval(max(window.start, limits.start), min(window.end, limits.end))
        for window in ([clip] if constraints.windows is None else constraints.windows)
    ]
    return [window for window in windows if window.length > 2 * FIXED_SAMPLE_COUNT]


def _get_held_steps(analysis: ClipAnalysis, constraints: ContactConstraints) -> BoolArray:
    """Return the (samples - 1, limbs) steps inside a contact, without its first and last 1/30 s unless grounded."""
    mask = constraints.limb_mask
    is_inside = apply_minimum_filter(mask.astype(float), analysis.joint_motion.difference_stride) > 0
    if constraints.grounded_mask is not None:
        is_inside[:, :2] |= constraints.grounded_mask
    return is_inside[1:] & is_inside[:-1]


def _compute_slip_weights(analysis: ClipAnalysis, constraints: ContactConstraints) -> FloatArray:
    """Return the (samples - 1, limbs) weights of the speeds of the limbs' ends."""
    mask = constraints.limb_mask
    return np.where(_get_held_steps(analysis, constraints), SLIP_WEIGHT, EDGE_SLIP_WEIGHT * (mask[1:] & mask[:-1]))


def _measure_limbs(analysis: ClipAnalysis, constraints: ContactConstraints) -> _Measurement:
    joint_motion, canonical, ground = analysis.joint_motion, analysis.joint_motion.canonical, analysis.ground
    assert canonical
    hands = canonical.positions[:, _HAND_ROLES].astype(float)
    if ground:
        soles, palms = select_lower_ends(ground.measure_soles(joint_motion)), ground.measure_points(hands)
        heights = np.column_stack([soles.clearances, palms.clearances]) + ground.level
        surfaces = np.column_stack([soles.surfaces, palms.surfaces])[:-1]
        steps = ground.measure_motion(joint_motion, surfaces, _measure_steps)[..., ::2]
    else:
        heights = np.column_stack([compute_sole_points(canonical)[..., 1].min(axis=2), hands[..., 1]])
        steps = _measure_steps(joint_motion)[..., ::2]
    limb_count = constraints.limb_mask.shape[1]
    release_pages()
    return _Measurement(steps[:, :limb_count], heights[:, :limb_count])


def _measure_steps(joint_motion: JointMotion) -> FloatArray:
    """Return the (samples - 1, 4, 3) horizontal displacements of the feet's supporting points and of the hands."""
    canonical = joint_motion.canonical
    assert canonical
    hand_steps = np.diff(canonical.positions[:, _HAND_ROLES, ::2].astype(float), axis=0)
    return np.insert(np.concatenate([measure_support_steps(canonical), hand_steps], axis=1), 1, 0, axis=2)


def _compute_goal(measurement: _Measurement, constraints: ContactConstraints) -> _Measurement:
    """Return the steps that contacts may keep, and the heights that they must have."""
    strengths, heights = constraints.strengths[:, None], measurement.heights.copy()
    if constraints.sole_heights is not None:
        heights[:, :2] += np.where(
            constraints.foot_mask | (constraints.sole_heights > heights[:, :2]), strengths, 1
        ) * (constraints.sole_heights - heights[:, :2])
    return _Measurement(measurement.steps * (1 - (strengths[1:] + strengths[:-1]) / 2)[..., None], heights)


def _create_system(
    analysis: ClipAnalysis, constraints: ContactConstraints, window: Interval, hip_weights: FloatArray
) -> OffsetSystem:
    last, bounds = len(analysis.joint_motion) - 1, constraints.bounds or window
    fixed_counts = (
        max(FIXED_SAMPLE_COUNT * (window.start > 0), bounds.start - window.start),
        max(FIXED_SAMPLE_COUNT * (window.end < last), window.end - bounds.end),
    )
    is_loop = analysis.seam is not None and not any(fixed_counts)
    part_count = constraints.limb_mask.shape[1] + 1
    return OffsetSystem(part_count, hip_weights, analysis.joint_motion.fps, fixed_counts, is_loop)


def _fit_horizontal_offsets(
    analysis: ClipAnalysis,
    constraints: ContactConstraints,
    window: Interval,
    steps: FloatArray,
    slip_weights: FloatArray,
    is_first: bool,
) -> FloatArray:
    """Return the (window, limbs + 1, 2) offsets that add `steps` during contacts. The hips are last."""
    indices = slice(*window)
    hip_steps: FloatArray = np.zeros((window.length - 1, 2))
    hip_step_weights: FloatArray = np.zeros(window.length - 1)
    if constraints.body_steps is not None:
        hip_steps = -np.nan_to_num(constraints.body_steps[indices]) * constraints.strengths[indices, None] * is_first
        hip_step_weights = BODY_SLIP_WEIGHT * np.isfinite(constraints.body_steps[indices, 0])
    path_weights = np.broadcast_to(constraints.hip_weights, len(constraints.foot_mask))[window.indices]
    return _create_system(analysis, constraints, window, path_weights).fit_steps(
        np.concatenate([steps[indices], hip_steps[:, None]], axis=1),
        np.column_stack([slip_weights[indices], hip_step_weights]) * analysis.joint_motion.fps,
    )


def _fit_vertical_offsets(
    analysis: ClipAnalysis, constraints: ContactConstraints, window: Interval, gaps: FloatArray
) -> FloatArray:
    """Return the (window, limbs + 1) offsets that close `gaps` during contacts, and exceed the feet's elsewhere."""
    mask = constraints.limb_mask[window.indices]
    system = _create_system(analysis, constraints, window, np.full(window.length, HIP_HEIGHT_WEIGHT))
    gaps, weights = (np.pad(values, ((0, 0), (0, 1))) for values in (gaps[window.indices], HEIGHT_WEIGHT * mask))
    offsets = system.fit_values(gaps, weights)
    for _ in range(PENETRATION_PASS_COUNT):
        is_below = (offsets[:, :2] < gaps[:, :2]) & (weights[:, :2] == 0)
        if not is_below.any():
            break
        weights[:, :2][is_below] = PENETRATION_WEIGHT
        offsets = system.fit_values(gaps, weights)
    return offsets


def _list_unmet_constraints(
    analysis: ClipAnalysis, constraints: ContactConstraints, measurement: _Measurement, goal: _Measurement
) -> list[UnmetConstraint]:
    unmet = []
    for foot, is_held in enumerate(_get_held_steps(analysis, constraints)[:, :2].T):
        for run in find_runs(is_held):
            path = np.cumsum((measurement.steps[run.indices] - goal.steps[run.indices])[:, foot], axis=0)
            distance = float(rot.compute_norm(path).max())
            if constraints.sole_heights is not None:
                gaps = measurement.heights[run.indices, foot] - goal.heights[run.indices, foot]
                distance = max(distance, float(np.abs(gaps).max()))
            if distance > MAX_RESIDUAL:
                unmet.append(UnmetConstraint(foot, run, distance))
    return unmet
