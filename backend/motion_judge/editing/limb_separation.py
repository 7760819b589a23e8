"""Moves limbs out of the body, with the least-squares system and the two-bone chains of `contact_solver`.

Each iteration measures the intersections, adds one inequality per intersecting part and sample, and finds the smallest
smooth rotation of the shoulder or hip and of the elbow or knee that meets all inequalities so far.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.skin_intersections import Intersections
from motion_judge.analysis.skin_parts import MOVING_LIMBS, REGIONS, ROLE_REGIONS
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.editing.contact_solver import FIXED_SAMPLE_COUNT, PENETRATION_WEIGHT, SLIP_WEIGHT
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.offset_system import OffsetSystem
from motion_judge.editing.two_bone_ik import TwoBoneChain
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.motion.intervals import Interval
from motion_judge.rig.roles import ROLE_INDEX, ROLES

MAX_ITERATION_COUNT = 10
ACTIVE_SET_PASS_COUNT = 4  # each adds the inequalities that the previous one violated
# Lengths are in body sizes.
MAX_RESIDUAL_DEPTH = 0.004  # the iteration ends when nothing is deeper
CLEARANCE = 0.005  # beyond the surface, for the skin between two probes
DIRECTION_RADIUS_S = 0.12  # filter radius; a limb that passes through a part must leave it on one side
MIN_BEND, MAX_BEND = np.radians([4, 145])  # an elbow or a knee is not moved beyond these
END_WEIGHT = 1.0  # of a free hand's or foot's displacement, so that an elbow gives way before the hand does
RADIANS_PER_UNIT = 2.5  # makes an unknown of the system the displacement of an elbow or a knee
_UNKNOWN_COUNT = 4  # per sample: a world rotation vector of the upper bone, and the change of the bend
_FIXED_HIP_WEIGHT = 1e3

# Returns the intersections of a rig at the given samples. Their `sample_indices` are samples of the rig.
IntersectionFinder = Callable[[EditableRig, IntArray], Intersections]


class SeparationTask(NamedTuple):
    """One limb to move within one window."""

    limb: str  # one of MOVING_LIMBS
    window: Interval  # the samples that may change, with the fixed samples at ends that are not the clip's
    is_constrained: BoolArray  # (window,) where the limb must be outside
    is_planted: BoolArray  # (window,) where its hand or foot must keep its height and must not slide
    max_drops: FloatArray  # (window,) by which its hand or foot may be lowered


def separate_limbs(
    analysis: ClipAnalysis,
    editable_rig: EditableRig,
    tasks: Sequence[SeparationTask],
    find_intersections: IntersectionFinder,
    weight: float = PENETRATION_WEIGHT,
) -> EditableRig:
    """Return a copy of `editable_rig` with `tasks` solved. A smaller `weight` is smoother and removes less depth."""
    solvers, result = [_LimbSolver(analysis, editable_rig, task, weight) for task in tasks], editable_rig.copy()
    for _ in range(MAX_ITERATION_COUNT):
        sample_indices = [task.window.start + np.flatnonzero(task.is_constrained) for task in tasks]
        if not any(map(len, sample_indices)):
            break
        points = find_intersections(result, np.unique(np.concatenate(sample_indices)))
        # Where both parts move, each covers half of the depth.
        is_moving = np.zeros((len(result), len(REGIONS)), bool)
        for task, indices in zip(tasks, sample_indices, strict=True):
            is_moving[indices, MOVING_LIMBS.index(task.limb)] = True
        is_shared = is_moving[points.sample_indices, ROLE_REGIONS[points.other_roles]] & (
            ROLE_REGIONS[points.roles] // 2 == ROLE_REGIONS[points.other_roles] // 2
        )
        if not sum(solver.run_iteration(result, points, np.where(is_shared, 0.5, 1)) for solver in solvers):
            break
        result = editable_rig.copy()
        for solver in solvers:
            solver.apply_offsets(result)
    return result


class _Rows(NamedTuple):
    """Linear constraints `matrix @ unknowns >= values`, or equalities."""

    matrix: Any  # sparse (rows, unknowns), with all samples of one unknown before those of the next
    values: FloatArray


class _LimbSolver:
    """The unknowns and the accumulated constraints of one `SeparationTask`."""

    def __init__(self, analysis: ClipAnalysis, editable_rig: EditableRig, task: SeparationTask, weight: float) -> None:
        side, kind = task.limb.split("_")
        window, joint_motion = task.window, analysis.joint_motion
        self._task, self._weight, self._fps, self._is_leg = task, weight, joint_motion.fps, kind == "leg"
        self._chain = TwoBoneChain.from_rig(analysis, editable_rig, window.indices, side, kind)
        self._upper_role, self._radius = (
            ROLE_INDEX[f"{side}_upper_{kind}"],
            joint_motion.count_samples(DIRECTION_RADIUS_S),
        )
        fixed_counts = (
            FIXED_SAMPLE_COUNT * (window.start > 0),
            FIXED_SAMPLE_COUNT * (window.end < len(editable_rig) - 1),
        )
        is_loop = analysis.seam is not None and not any(fixed_counts)
        hip_weights = np.full(window.length, _FIXED_HIP_WEIGHT)
        self._system = OffsetSystem(_UNKNOWN_COUNT + 1, hip_weights, joint_motion.fps, fixed_counts, is_loop)
        self._offsets: FloatArray = np.zeros((window.length, _UNKNOWN_COUNT))
        self._directions: FloatArray = np.zeros((window.length, len(REGIONS), 3))
        samples, bends = np.arange(window.length), self._chain.bend_angle
        bend_rows = np.tile([0, 0, 0, RADIANS_PER_UNIT], (window.length, 1))
        self._inequalities = [
            self._create_rows(samples, bend_rows, np.minimum(MIN_BEND - bends, 0)),
            self._create_rows(samples, -bend_rows, np.minimum(bends - MAX_BEND, 0)),
        ]

    def apply_offsets(self, editable_rig: EditableRig) -> None:
        """Rotate the limb of `editable_rig`, which must be unedited, in place. A foot keeps its world rotation."""
        (upper, lower, end), indices = self._chain.bones, self._task.window.indices
        swings = rot.rotvec_to_quat(RADIANS_PER_UNIT * self._offsets[:, :3])
        bends = rot.rotvec_to_quat(RADIANS_PER_UNIT * self._offsets[:, 3:] * self._chain.hinge_axis)
        editable_rig.rotate_bone(indices, lower, bends)
        editable_rig.rotate_bone(indices, upper, swings)
        if self._is_leg:
            editable_rig.rotate_bone(indices, end, rot.invert_quats(rot.multiply_quats(swings, bends)))

    def run_iteration(self, editable_rig: EditableRig, points: Intersections, fractions: FloatArray) -> bool:
        """Solve for `fractions` of the depths of `points`, the intersections of `editable_rig`, if any is deep."""
        task = self._task
        samples = points.sample_indices - task.window.start
        is_selected = (ROLE_REGIONS[points.roles] == MOVING_LIMBS.index(task.limb)) & np.isin(
            samples, np.flatnonzero(task.is_constrained)
        )
        points = points._replace(sample_indices=samples).select_rows(is_selected)
        if points.depths.max(initial=0) < MAX_RESIDUAL_DEPTH:
            return False
        joints = editable_rig.get_world_transforms(task.window.indices, self._chain.bones)[1]
        self._inequalities.append(self._create_exit_rows(joints, points, fractions[is_selected]))
        self._solve_constraints(*self._create_end_rows(joints))
        return True

    def _create_exit_rows(self, joints: FloatArray, points: Intersections, fractions: FloatArray) -> _Rows:
        """Return an inequality for the deepest point of each part, along its limb's way out."""
        samples, regions = points.sample_indices, ROLE_REGIONS[points.other_roles]
        sums = np.zeros_like(self._directions)
        np.add.at(sums, (samples, regions), points.directions * points.depths[:, None] ** 2)
        self._directions += rot.normalize_vectors(
            apply_mean_filter(apply_mean_filter(sums, self._radius), self._radius)
        )
        directions = rot.normalize_vectors(self._directions)[samples, regions]
        distances = fractions * (points.depths + CLEARANCE)
        order = np.argsort(-distances)
        keys = (samples * len(ROLES) + points.roles) * len(REGIONS) + regions
        rows = order[np.unique(keys[order], return_index=True)[1]]
        samples, segments = samples[rows], points.roles[rows] - self._upper_role
        positions = np.where((self._is_leg & (segments > 1))[:, None], joints[samples, 2], points.positions[rows])
        gradients = self._compute_gradients(joints, samples, positions, directions[rows])
        gradients[segments == 0, 3] = 0
        return self._create_rows(samples, gradients, distances[rows])

    def _create_end_rows(self, joints: FloatArray) -> tuple[_Rows, _Rows]:
        """Return the equalities that hold the hand or foot, and the inequalities that keep it above the floor."""
        from scipy import sparse

        samples, is_planted = np.arange(len(joints)), self._task.is_planted
        errors = self._chain.joint_positions[:, 2] - joints[:, 2]
        x, y, z = (
            self._create_rows(samples, self._compute_gradients(joints, samples, joints[:, 2], axis), errors @ axis)
            for axis in np.eye(3)
        )
        steps = np.flatnonzero(is_planted[1:] & is_planted[:-1])
        matrices = [(rows.matrix[steps + 1] - rows.matrix[steps]) * self._fps for rows in (x, z)]
        values = [np.diff(rows.values)[steps] * self._fps for rows in (x, z)]
        matrices += [y.matrix[samples[is_planted]], *(rows.matrix * END_WEIGHT / SLIP_WEIGHT for rows in (x, y, z))]
        values += [y.values[is_planted], *(rows.values * END_WEIGHT / SLIP_WEIGHT for rows in (x, y, z))]
        equalities = _Rows(sparse.vstack(matrices), np.concatenate(values))
        return equalities, _Rows(y.matrix, y.values - self._task.max_drops)

    def _compute_gradients(
        self, joints: FloatArray, samples: IntArray, positions: FloatArray, directions: FloatArray
    ) -> FloatArray:
        """Return the (points, unknowns) derivatives of the displacement of `positions` along `directions`."""
        swings = rot.rotvec_to_quat(RADIANS_PER_UNIT * self._offsets[samples, :3])
        hinges = rot.rotate_vectors(swings, self._chain.hinge_axis[samples])
        upper, lower = (np.cross(positions - joints[samples, joint], directions) for joint in (0, 1))
        return RADIANS_PER_UNIT * np.column_stack([upper, rot.dot(lower, hinges)])

    def _create_rows(self, samples: IntArray, gradients: FloatArray, distances: FloatArray) -> _Rows:
        """Return the constraints that the unknowns change by `distances` along `gradients`, from their values now."""
        from scipy import sparse

        length = len(self._offsets)
        columns = samples[:, None] + length * np.arange(_UNKNOWN_COUNT)
        matrix = sparse.csr_array(
            (gradients.ravel(), columns.ravel(), _UNKNOWN_COUNT * np.arange(len(samples) + 1)),
            (len(samples), (_UNKNOWN_COUNT + 1) * length),
        )
        return _Rows(matrix, distances + np.sum(gradients * self._offsets[samples], axis=1))

    def _solve_constraints(self, equalities: _Rows, floor_rows: _Rows) -> None:
        from scipy import sparse

        groups = [equalities, floor_rows, *self._inequalities]
        matrix = sparse.vstack([rows.matrix for rows in groups]).tocsr()
        values = np.concatenate([rows.values for rows in groups])
        is_equality = np.arange(len(values)) < len(equalities.values)
        offsets = np.pad(self._offsets, ((0, 0), (0, 1)))
        is_active = is_equality.copy()
        for index in range(ACTIVE_SET_PASS_COUNT):
            is_active |= matrix @ offsets.T.ravel() < values
            weights = np.where(is_equality, SLIP_WEIGHT, self._weight) * is_active
            offsets = self._system.fit_combinations(matrix, values, weights)
            if index < ACTIVE_SET_PASS_COUNT // 2:  # the later passes only add rows, so that they cannot oscillate
                is_active = is_equality.copy()
        self._offsets = offsets[:, :-1]
