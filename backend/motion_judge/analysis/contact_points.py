"""Heights and velocities of the body parts that can support weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.center_of_mass import compute_center_of_mass
from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import CHUNK_SIZE, map_chunks
from motion_judge.motion.filters import apply_maximum_filter, differentiate, get_subsample_slice
from motion_judge.motion.statistics import compute_median, reduce_last_axis
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import Z_AXIS
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import ROLE_INDEX, ROLES, SIDES

GRAVITY = 9.81 / 0.85  # body sizes per second squared
MAX_REST_SPEED = 0.15  # body sizes per second; planted feet in clean mocap stay well below this

# From a joint's centre to the skin, in body sizes.
_SKIN_RADII = {
    "hand": 0.04,
    "lower_arm": 0.045,
    "upper_arm": 0.07,
    "lower_leg": 0.06,
    "upper_leg": 0.11,
    "chest": 0.12,
    "head": 0.1,
}
_SKIN_RADIUS_BY_ROLE = {role: radius for role in ROLES for part, radius in _SKIN_RADII.items() if role.endswith(part)}
_FEET, _TOES = (np.array([ROLE_INDEX[f"{side}_{part}"] for side in SIDES]) for part in ("foot", "toes"))
_BALL_HEIGHT = 0.025  # body sizes from the sole up to the toe joint
_MIN_ANKLE_HEIGHT = 0.07  # body sizes from the sole up to the ankle; applies if the toe joint is level with it
_HEEL_OFFSET = 0.05  # body sizes from the ankle back to the heel
_TOE_LENGTH = 0.07  # body sizes from the toe joint to the tip
_DEFAULT_ANKLE_HEIGHT = 0.085  # body sizes above the sole, for a rig without toes
_DEFAULT_BALL_DISTANCE = 0.15  # body sizes in front of the ankle, for a rig without toes
_FOOT_REST_RADIUS_S = 0.035  # filter radius; short, because a running stance lasts about 0.1 s
_BODY_REST_RADIUS_S = 0.1  # filter radius for other parts; excludes momentary reversals of direction
_BODY_REST_SPEED_FACTOR = 1.5  # parts other than feet must be this many times slower to be at rest
_PEAK_SPEED_FACTOR = 1.5  # allowance on MAX_REST_SPEED, because the maximum over a window is tested
_MIN_VERTICAL_RANGE = 1e-3  # body sizes; excludes joints that are fixed at ground level
_FOOT_HEIGHT_PERCENTILE = 20  # a creature's foot is near the ground in at least this percentage of samples
_MAX_FOOT_HEIGHT = 0.08  # body sizes above the lowest joint that count as near the ground


@dataclass(frozen=True, eq=False)
class ContactPoints:
    """Potential support points, with lengths in body sizes. The first `foot_count` parts are the feet."""

    joints: tuple[int, ...]  # JointMotion index of each part
    foot_count: int
    heights: FloatArray  # (samples, parts) height of the lowest surface point
    sole_top_heights: FloatArray  # (samples, feet) height of the higher end of each sole
    velocities: FloatArray  # (samples, parts, 3) of the point that moves least over the ground
    center_of_mass: FloatArray  # (samples, 3)
    fps: float
    # (samples,) the height that uneven ground adds to the lowest part. It is in `center_of_mass`, but not in `heights`.
    ground_offsets: FloatArray | float = 0.0

    @cached_property
    def speeds(self) -> FloatArray:
        return rot.compute_norm(self.velocities)

    @cached_property
    def ground_speeds(self) -> FloatArray:
        return rot.compute_norm(self.velocities[..., ::2])

    @cached_property
    def min_heights(self) -> FloatArray:
        """(samples,) height of the lowest part."""
        return reduce_last_axis(np.minimum, self.heights)

    @cached_property
    def min_sole_heights(self) -> FloatArray:
        """(samples,) height of the lowest foot."""
        return reduce_last_axis(np.minimum, self.heights[:, : self.foot_count])

    @property
    def center_heights(self) -> FloatArray:
        """(samples,) height of the centre of mass above the lowest foot."""
        return self.center_of_mass[:, 1] - self.ground_offsets - self.min_sole_heights

    @cached_property
    def is_at_rest(self) -> BoolArray:
        """(samples, parts) True where a part is stationary for about 0.1 s (feet) or 0.2 s (other parts)."""
        foot_speeds, other_speeds = self.speeds[:, : self.foot_count], self.speeds[:, self.foot_count :]
        peak_speeds = (
            apply_maximum_filter(foot_speeds, round(_FOOT_REST_RADIUS_S * self.fps)),
            _BODY_REST_SPEED_FACTOR * apply_maximum_filter(other_speeds, round(_BODY_REST_RADIUS_S * self.fps)),
        )
        return np.concatenate(peak_speeds, axis=1) < MAX_REST_SPEED * _PEAK_SPEED_FACTOR

    def compute_fall_acceleration(self, seconds: float) -> FloatArray:
        """Return the (samples,) downward acceleration of the centre of mass in g, estimated over +/- `seconds`."""
        radius = max(round(seconds * self.fps / 2), 1)
        return -differentiate(differentiate(self.center_of_mass[:, 1], self.fps, radius), self.fps, radius) / GRAVITY


class _FootGeometry(NamedTuple):
    """The shape of the left and the right foot, in body sizes."""

    offsets: FloatArray  # (2, 3, 3) the heel, the ball joint and the tip of a flat sole, in the foot's frame
    ball_heights: FloatArray  # (2,) of the ball joint above the sole


def compute_contact_points(joint_motion: JointMotion) -> ContactPoints | None:
    """Return the contact points of `joint_motion` over a flat floor, or None if it has no legs or feet."""
    if joint_motion.canonical is None:
        return _compute_creature_contacts(joint_motion)
    canonical = joint_motion.canonical
    if not canonical.has_roles("left_lower_leg", "right_lower_leg"):
        return None
    other_joints = [joint for joint, role in enumerate(joint_motion.roles) if role in _SKIN_RADIUS_BY_ROLE]
    roles = [ROLE_INDEX[joint_motion.roles[joint]] for joint in other_joints]
    skin_radii = to_float32([_SKIN_RADIUS_BY_ROLE[joint_motion.roles[joint]] for joint in other_joints])
    feet = _measure_foot_geometry(canonical)

    def measure_chunk(sample_slice: slice) -> tuple[FloatArray, ...]:
        chunk = canonical.slice_samples(sample_slice)
        sole_heights, sole_top_heights, velocities = _measure_feet(chunk, feet, joint_motion.difference_stride)
        points = chunk.positions.take(roles, axis=1)
        return (
            np.concatenate([sole_heights, points[..., 1] - skin_radii], axis=1),
            sole_top_heights,
            np.concatenate([velocities, differentiate(points, joint_motion.fps, joint_motion.difference_stride)], 1),
            compute_center_of_mass(chunk),
        )

    end_roles = [f"{side}_foot" if canonical.has_roles(f"{side}_foot") else f"{side}_lower_leg" for side in SIDES]
    heights, sole_top_heights, velocities, center_of_mass = map_chunks(
        measure_chunk, len(canonical), margin=joint_motion.difference_stride
    )
    return ContactPoints(
        (*map(joint_motion.get_joint_index, end_roles), *other_joints),
        2,
        heights,
        sole_top_heights,
        velocities,
        center_of_mass,
        joint_motion.fps,
    )


def compute_sole_points(canonical: CanonicalMotion) -> FloatArray:
    """Return the (samples, 2, 2, 3) positions of the skin under the heel and under the ball of each foot."""
    feet = _measure_foot_geometry(canonical)
    (soles,) = map_chunks(lambda chunk: (_pose_feet(canonical.slice_samples(chunk), feet)[:, :, :2],), len(canonical))
    soles[:, :, 1, 1] -= feet.ball_heights
    return soles


def _measure_foot_geometry(canonical: CanonicalMotion) -> _FootGeometry:
    """Return the feet's shape. A sole's depth below the ankle is the mesh's, or else an estimate for a flat shoe."""
    poses = canonical.slice_samples(get_subsample_slice(len(canonical), CHUNK_SIZE))
    ankle_to_toes = poses.positions.take(_TOES, axis=1) - poses.positions.take(_FEET, axis=1)
    balls = compute_median(rot.rotate_vectors(rot.invert_quats(poses.rotations.take(_FEET, axis=1)), ankle_to_toes))
    balls[~canonical.role_mask[_TOES]] = 0, _BALL_HEIGHT - _DEFAULT_ANKLE_HEIGHT, _DEFAULT_BALL_DISTANCE
    skin_depths = canonical.skin_measures.sole_depths if canonical.skin_measures else {}
    offsets = []
    for side, (x, y, z) in zip(SIDES, balls.tolist(), strict=True):
        depth = skin_depths.get(side, max(_BALL_HEIGHT - y, _MIN_ANKLE_HEIGHT))
        offsets.append([(0, -depth, -_HEEL_OFFSET), (x, y, z), (x, -depth, z + _TOE_LENGTH)])
    return _FootGeometry(to_float32(offsets), to_float32([ball[1] - heel[1] for heel, ball, _ in offsets]))


def _pose_feet(canonical: CanonicalMotion, feet: _FootGeometry) -> FloatArray:
    """Return the (samples, 2, 3, 3) world positions of `feet.offsets`. The ball is the toe joint where there is one."""
    ankles, frames = canonical.positions[:, _FEET, None], canonical.rotations[:, _FEET, None]
    points, has_toes = ankles + rot.rotate_vectors(frames, feet.offsets), canonical.role_mask[_TOES]
    points[:, has_toes, 1] = canonical.positions[:, _TOES[has_toes]]
    return points


def _measure_feet(
    canonical: CanonicalMotion, feet: _FootGeometry, difference_stride: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the (samples, 2) minimum and maximum sole heights, and the velocity of the slowest point of each foot.

    A heel roll, a pivot on the ball and a rise onto the toes each leave one point stationary.
    """
    points, ankles = _pose_feet(canonical, feet), canonical.positions.take(_FEET, axis=1)
    heels, balls, tips = points[:, :, 0], points[:, :, 1], points[:, :, 2]
    bent_tips = balls + _TOE_LENGTH * rot.quat_to_axis(canonical.rotations.take(_TOES, axis=1), Z_AXIS)
    segment_ends = np.stack([heels, ankles, balls, tips, balls, bent_tips], axis=2)  # three starts, then three ends
    heel_heights, ball_heights = heels[..., 1], balls[..., 1] - feet.ball_heights
    for side in (~canonical.role_mask[_FEET]).nonzero()[0]:  # a leg without a foot ends in a point
        segment_ends[:, side] = ankles[:, side, None]
        heel_heights[:, side] = ball_heights[:, side] = ankles[:, side, 1]
    velocities = differentiate(segment_ends, canonical.fps, difference_stride)
    start_velocities, differences = velocities[:, :, :3], velocities[:, :, 3:] - velocities[:, :, :3]
    weights = -rot.dot(start_velocities, differences) / np.maximum(rot.dot(differences, differences), 1e-12)
    min_velocities = start_velocities + differences * weights.clip(0, 1)[..., None]
    slowest_segments = rot.dot(min_velocities, min_velocities).argmin(axis=2)
    return (
        np.minimum(heel_heights, ball_heights),
        np.maximum(heel_heights, ball_heights),
        min_velocities[np.arange(len(canonical))[:, None], (0, 1), slowest_segments],
    )


def _compute_creature_contacts(joint_motion: JointMotion) -> ContactPoints | None:
    """Return contact points for the profile's feet, or else for moving joints that are often near the lowest."""
    heights = joint_motion.positions[..., 1]
    moves_vertically = np.ptp(heights, axis=0) > _MIN_VERTICAL_RANGE
    if not moves_vertically.any():
        return None
    relative_heights = heights - heights[:, moves_vertically].min(axis=1, keepdims=True)
    feet = np.array(
        joint_motion.foot_joints
        or np.flatnonzero(
            moves_vertically & (np.percentile(relative_heights, _FOOT_HEIGHT_PERCENTILE, axis=0) < _MAX_FOOT_HEIGHT)
        )
    )
    if len(feet) < 2:
        return None
    points = joint_motion.positions[:, feet]
    velocities = differentiate(points, joint_motion.fps, joint_motion.difference_stride)
    return ContactPoints(
        tuple(feet.tolist()),
        len(feet),
        points[..., 1],
        points[..., 1],
        velocities,
        joint_motion.positions.mean(axis=1),
        joint_motion.fps,
    )
