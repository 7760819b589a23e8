"""Expresses a clip relative to the scene's ground, so that the checks and the solver see a flat, static floor.

The translation of the surface that carries the body is subtracted from the joint motion. The height of each contact
point then becomes its clearance plus a constant level, and its velocity is measured against the surface under it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints, compute_contact_points, compute_sole_points
from motion_judge.analysis.terrain import STATIC_SURFACE, Terrain, TerrainPoints
from motion_judge.common.array_types import FloatArray, IntArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.rig.joint_motion import JointMotion

# Lengths are in body sizes.
CARRIER_RADIUS_S = 0.15  # smooths the velocity of the carrying surface across a step onto a platform
MAX_OWN_SURFACE_GAP = 0.3  # a part that is further above its surface is measured against the one that carries the body


@dataclass(frozen=True, eq=False)
class Ground:
    """The terrain of one analysis, and the mapping from the positions of its joint motion to the scene."""

    terrain: Terrain
    origins: FloatArray  # (samples, 3) added to a position of the joint motion to give the scene's
    carriers: IntArray  # (samples,) the surface under the lowest part
    level: float = 0.0  # the height that a point on the ground is given
    implied_travel: FloatArray | float = 0.0  # (samples, 3) the part of the joint motion that a treadmill added

    def add_implied_travel(self, travel: FloatArray) -> "Ground":
        """Return the ground of a joint motion to which the (samples, 3) displacement `travel` was added."""
        return replace(self, origins=self.origins - travel, implied_travel=travel)

    def measure_points(self, points: FloatArray) -> TerrainPoints:
        """Return the ground under the (samples, count, 3) `points` of the joint motion."""
        return self.terrain.measure_points(points + self.origins[:, None], np.arange(len(points)))

    def measure_soles(self, joint_motion: JointMotion) -> TerrainPoints:
        """Return the ground under the heel and the ball of a humanoid's feet, as arrays of (samples, 2, 2)."""
        assert joint_motion.canonical
        soles = self.measure_points(compute_sole_points(joint_motion.canonical).reshape(-1, 4, 3))
        return TerrainPoints._make(column.reshape(-1, 2, 2, *column.shape[2:]) for column in soles)

    def measure_parts(self, joint_motion: JointMotion, points: ContactPoints) -> tuple[ContactPoints, IntArray]:
        """Return the flat-floor `points` with heights above `level`, and the (samples, parts) surface of each."""
        positions = joint_motion.positions[:, points.joints].copy()
        positions[..., 1] = points.heights
        clearances, _, surfaces = self.measure_points(positions)
        top_clearances = clearances[:, : points.foot_count]
        if joint_motion.canonical and joint_motion.canonical.has_roles("left_foot", "right_foot"):
            soles = self.measure_soles(joint_motion)
            top_clearances = soles.clearances.max(axis=2)
            clearances[:, :2], _, surfaces[:, :2] = select_lower_ends(soles)
        heights, lowest = to_float32(clearances + self.level), clearances.argmin(axis=1)
        relative_points = replace(
            points,
            heights=heights,
            sole_top_heights=to_float32(top_clearances + self.level),
            ground_offsets=(points.heights - heights)[np.arange(len(heights)), lowest],
        )
        return relative_points, surfaces

    def measure_contact_points(self, joint_motion: JointMotion, points: ContactPoints) -> ContactPoints:
        """Return the flat-floor `points` of `joint_motion` with heights and velocities relative to the ground."""
        points, surfaces = self.measure_parts(joint_motion, points)
        if (surfaces == STATIC_SURFACE).all():
            return points
        is_near = points.heights - self.level < MAX_OWN_SURFACE_GAP

        def measure_velocities(motion: JointMotion) -> FloatArray:
            feet = points.joints[: points.foot_count]  # a creature's feet must not be chosen again
            return (compute_contact_points(replace(motion, foot_joints=feet)) or points).velocities

        surfaces = np.where(is_near, surfaces, self.carriers[:, None])
        return replace(points, velocities=self.measure_motion(joint_motion, surfaces, measure_velocities))

    def measure_motion(
        self, joint_motion: JointMotion, surfaces: IntArray, measure: Callable[[JointMotion], FloatArray]
    ) -> FloatArray:
        """Return the (rows, parts, 3) vectors of `measure`, each relative to its entry of (rows, parts) `surfaces`.

        Row 0 belongs to sample 0. The vectors are given along the world's axes.
        """
        vectors = np.zeros((*surfaces.shape, 3), np.float32)
        for surface in np.unique(surfaces).tolist():
            rotations, translations = self.get_surface_motion(surface)
            inverses = rot.invert_quats(rotations)[:, None]
            offsets = to_float32(self.origins - translations)[:, None]
            travel = to_float32(np.broadcast_to(self.implied_travel, translations.shape))[:, None]
            motion = _map_transforms(joint_motion, inverses, offsets, travel)
            rotated = rot.rotate_vectors(rotations[: len(surfaces), None], measure(motion))
            vectors[surfaces == surface] = rotated[surfaces == surface]
        return vectors

    def get_surface_motion(self, surface: int) -> tuple[FloatArray, FloatArray]:
        """Return the (samples, 4) rotations of `surface` since the first sample, and its (samples, 3) positions."""
        if surface == STATIC_SURFACE:
            return np.tile(rot.IDENTITY, (len(self.origins), 1)), np.zeros_like(self.origins)
        matrices = self.terrain.matrices[surface]
        left, _, right = np.linalg.svd(matrices[..., :3])
        axes = left @ right  # without scale
        axes *= np.sign(np.linalg.det(axes))[:, None, None]
        return to_float32(rot.matrix_to_quat(axes @ axes[0].T)), matrices[..., 3]


def select_lower_ends(soles: TerrainPoints) -> TerrainPoints:
    """Reduce the result of `Ground.measure_soles` to (samples, 2), by the end of each sole with less clearance."""
    samples, feet = np.indices(soles.clearances.shape[:2])
    return TerrainPoints._make(column[samples, feet, soles.clearances.argmin(axis=2)] for column in soles)


def attach_ground(
    terrain: Terrain, joint_motion: JointMotion, points: ContactPoints
) -> tuple[Ground, JointMotion, ContactPoints]:
    """Return the ground, and `joint_motion` and its flat-floor `points` relative to that ground."""
    sample_indices = np.arange(len(joint_motion))
    ground = Ground(terrain, np.zeros((len(joint_motion), 3)), np.full(len(joint_motion), STATIC_SURFACE))
    clearance_points, surfaces = ground.measure_parts(joint_motion, points)
    lowest = clearance_points.heights.argmin(axis=1)
    ground = replace(ground, carriers=surfaces[sample_indices, lowest])
    if (ground.carriers != STATIC_SURFACE).any():
        feet_centers = joint_motion.positions[:, points.joints[: points.foot_count]].mean(axis=1)
        ground = replace(ground, origins=_integrate_carrier_motion(ground, feet_centers, joint_motion))
        joint_motion = _map_transforms(joint_motion, rot.IDENTITY, to_float32(-ground.origins[:, None]), 0.0)
        points = compute_contact_points(replace(joint_motion, foot_joints=points.joints[: points.foot_count])) or points
    ground = replace(ground, level=float(np.median(clearance_points.ground_offsets - ground.origins[:, 1])))
    return ground, joint_motion, ground.measure_contact_points(joint_motion, points)


def _integrate_carrier_motion(ground: Ground, positions: FloatArray, joint_motion: JointMotion) -> FloatArray:
    """Return the (samples, 3) sum of the displacements that the carrying surfaces give to `positions`."""
    steps = np.zeros((len(positions) - 1, 3))
    for surface in np.unique(ground.carriers[ground.carriers != STATIC_SURFACE]).tolist():
        rotations, translations = ground.get_surface_motion(surface)
        deltas = rot.multiply_quats(rotations[1:], rot.invert_quats(rotations[:-1]))
        moved = translations[1:] + rot.rotate_vectors(deltas, (positions - translations)[:-1])
        steps += (moved - positions[:-1]) * (ground.carriers[:-1] == surface)[:, None]
    radius = joint_motion.count_samples(CARRIER_RADIUS_S)
    is_changing = apply_mean_filter((np.diff(ground.carriers) != 0).astype(float), 2 * radius) > 0
    steps[is_changing] = apply_mean_filter(apply_mean_filter(steps, radius), radius)[is_changing]
    return np.cumsum(np.vstack([np.zeros(3), steps]), axis=0)


def _map_transforms(
    joint_motion: JointMotion, rotations: FloatArray, offsets: FloatArray, final_offsets: FloatArray | float
) -> JointMotion:
    """Return `joint_motion` translated by `offsets`, rotated by `rotations` and translated by `final_offsets`."""
    source = joint_motion.canonical or joint_motion
    new_rotations = rot.multiply_quats(rotations, source.rotations)
    new_positions = rot.rotate_vectors(rotations, source.positions + offsets) + final_offsets
    if joint_motion.canonical is None:
        return replace(joint_motion, rotations=new_rotations, positions=new_positions)
    return joint_motion.replace_poses(replace(joint_motion.canonical, rotations=new_rotations, positions=new_positions))
