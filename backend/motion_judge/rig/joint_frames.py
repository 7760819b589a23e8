"""Computes a canonical coordinate frame for each role, independent of bone roll and rest pose.

The axes are estimated from the motion: the direction to the child joint, the hinge axis of a knee or elbow, the
orientation of a foot in stance, and the mean orientation of a head or hand. In the neutral pose (all rotations
identity) the body stands with its arms down, facing +Z, with its left at +X. The rest pose is used only to decide which
cluster of hand, foot or head orientations is the untwisted one.
"""

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import iterate_chunks
from motion_judge.motion.filters import differentiate, get_subsample_slice
from motion_judge.motion.statistics import compute_percentile
from motion_judge.rig.roles import ROLE_INDEX, ROLE_PARENTS, ROLES, SIDES

LEFT, UP, FORWARD = np.eye(3, dtype=np.float32)
X_AXIS, Y_AXIS, Z_AXIS = range(3)  # the indices of those directions
# Cosine and sine of the 25 degrees by which the ball of a flat foot lies under the ankle.
_BALL_PITCH_COS_SIN = (0.91, 0.42)
# Quaternion dot product; rotations within 75 degrees form a cluster.
_MIN_CLUSTER_SIMILARITY = np.cos(np.radians(75) / 2)
# A hand's cluster spans its normal twist, so that the rest pose does not choose between two ends of that range.
_MIN_HAND_CLUSTER_SIMILARITY = np.cos(np.radians(110) / 2)
_CLUSTER_SEED_QUANTILE = 0.85  # of similarity to the rest pose; near the maximum, but not an outlier
_ELBOW_FLEXION_SCALE = 50  # degrees; deeper flexion outweighs the twist prior for the sign of the hinge axis
_KNEE_FLEXION_SCALE = 95  # degrees; larger than for elbows, because thigh twist is a more reliable prior
_FLEXION_PERCENTILE = 8  # approximates the minimum flexion while ignoring outliers
_MIN_PERSISTENT_FLEXION = 10  # degrees; an elbow that stays above this never extends
_MIN_UPRIGHT_SHIN_COSINE = 0.6  # to the vertical; a shin tilted over 53 degrees is not in stance
_STANCE_ROTATION_RATE = 0.25  # quaternion units per second (about 29 degrees/s) that halve the stance weight
_STANCE_HEIGHT_SCALE = 0.025  # body sizes above the lowest joint; decay length of the stance weight
_MAX_FOOT_PITCH_SINE = 0.8  # a foot pitched over 53 degrees is pointed, not flat


def _get_indices(*roles: str) -> IntArray:
    """Return the indices of `roles`. A name without a side, such as 'hand', stands for both sides."""
    names = [name for role in roles for name in ([role] if role in ROLE_INDEX else [f"{s}_{role}" for s in SIDES])]
    return np.array([ROLE_INDEX[name] for name in names])


_CHEST, _TORSO = ROLE_INDEX["chest"], _get_indices("hips", "chest")
_ARMS, _LEGS, _HANDS, _FEET, _TOES = map(_get_indices, ("upper_arm", "upper_leg", "hand", "foot", "toes"))
# The upper, lower and end role of each limb, and the torso role that it hangs from.
_LIMBS = np.column_stack(
    [
        _get_indices("upper_arm", "upper_leg"),
        _get_indices("lower_arm", "lower_leg"),
        _get_indices("hand", "foot"),
        _TORSO[[1, 1, 0, 0]],
    ]
)
# The role that each role is aligned with: its parent, but the chest for the head.
_REFERENCE_ROLES = np.where(np.array(ROLES) == "head", _CHEST, ROLE_PARENTS)
_ALIGNED_ROLES = _get_indices("spine", "neck", "head", "shoulder", "hand", "toes")


class JointFrameSolver:
    """Computes `joint_frames` from the hips outwards.

    Each step solves several roles at once. Its arrays are (roles, samples, ...), for an array of role indices.
    """

    def __init__(
        self,
        world_rotations: FloatArray,
        world_positions: FloatArray,
        rest_rotations: FloatArray,
        role_mask: BoolArray,
        fps: float,
    ):
        self.world_rotations = world_rotations  # (samples, roles, 4) on the rig's bone axes
        self.world_positions = world_positions  # (samples, roles, 3) in body sizes, Y up
        self.rest_rotations = rest_rotations  # (roles, 4) world rotations of the rest pose
        self.role_mask = role_mask
        self.fps = fps
        self.subsample_slice = get_subsample_slice(len(world_rotations))
        self.joint_frames = np.empty_like(world_rotations)
        # Views of the samples from which the axes are estimated.
        self._rotations, self._positions, self._frames = (
            values[self.subsample_slice].swapaxes(0, 1)
            for values in (world_rotations, world_positions, self.joint_frames)
        )
        self._matrices = rot.quat_to_matrix(self._rotations)
        self._untwisted_weights = np.empty(self._rotations.shape[:2], np.float32)

    def solve_frames(self) -> FloatArray:
        """Return the (samples, roles, 4) world rotations of the canonical joint frames."""
        weighted_roles = np.concatenate([_ALIGNED_ROLES, _FEET])
        self._untwisted_weights[weighted_roles] = self._compute_untwisted_weights(weighted_roles)
        self._solve_torso()
        has_hinge = self.role_mask[_LIMBS[:, :2]].all(axis=1)
        self.joint_frames[:, _LIMBS[~has_hinge, :2]] = self.joint_frames[:, _LIMBS[~has_hinge, 3:]]
        if has_hinge.any():
            self._solve_hinges(*_LIMBS[has_hinge].T)
        has_foot = self.role_mask[_FEET]
        self._align_with_references(_FEET[~has_foot])
        if has_foot.any():
            self._solve_feet(_FEET[has_foot], _TOES[has_foot])
        self._align_with_references(_ALIGNED_ROLES)
        return self.joint_frames

    def _sum_in_bone_space(self, roles: IntArray, directions: FloatArray) -> FloatArray:
        """Return the (roles, 3) sums over the samples of world-space `directions`, each in its role's bone space."""
        rows = directions.reshape(*directions.shape[:-2], 1, -1)
        return (rows @ self._matrices[roles].reshape(len(roles), -1, 3))[:, 0]

    def _set_offsets(self, roles: IntArray, offsets: FloatArray) -> None:
        """Set the frames of `roles` from their constant (roles, 4) rotations in bone space."""
        for chunk in iterate_chunks(len(self.joint_frames)):
            rotations = self.world_rotations[chunk].swapaxes(0, 1)[roles]
            self.joint_frames[chunk].swapaxes(0, 1)[roles] = rot.multiply_quats(rotations, offsets[:, None])

    def _set_axes(self, roles: IntArray, up: FloatArray, left: FloatArray) -> None:
        """Set the frames of `roles` from bone-space `up` and `left` vectors. `left` is orthogonalised against `up`."""
        up = rot.normalize_vectors(up)
        forward = rot.normalize_vectors(rot.cross(left, up))
        matrices = np.stack([rot.cross(up, forward), up, forward], axis=-1).astype(np.float32)
        self._set_offsets(roles, rot.matrix_to_quat(matrices))

    def _solve_torso(self) -> None:
        shoulders, hips = self._positions[_ARMS], self._positions[_LEGS]
        up = rot.normalize_vectors(shoulders[0] + shoulders[1] - hips[0] - hips[1])
        axes = np.stack([hips[0] - hips[1], shoulders[0] - shoulders[1]])
        axes = axes + 1e-3 * axes[::-1]  # the small term is a fallback for a missing limb pair
        left = rot.normalize_vectors(self._sum_in_bone_space(_TORSO, axes))
        bone_up = self._sum_in_bone_space(_TORSO, up)
        self._set_axes(_TORSO, bone_up - left * rot.dot(left, bone_up)[:, None], left)

    def _compute_untwisted_weights(self, roles: IntArray) -> FloatArray:
        """Return per-sample weights: 1 within the rotation cluster nearest the rest pose, and about 0 outside it."""
        references = _REFERENCE_ROLES[roles]
        local_rotations = rot.get_relative_quats(self._rotations[references], self._rotations[roles])
        rest_rotations = rot.get_relative_quats(self.rest_rotations[references], self.rest_rotations[roles])
        order = np.argsort(np.abs(_project_samples(local_rotations, rest_rotations)))
        means = local_rotations[np.arange(len(roles)), order[:, int(_CLUSTER_SEED_QUANTILE * order.shape[1])]]
        is_hand = (roles[:, None] == _HANDS).any(axis=1, keepdims=True)
        min_similarities = np.where(is_hand, _MIN_HAND_CLUSTER_SIMILARITY, _MIN_CLUSTER_SIMILARITY)

        def compute_weights(means: FloatArray) -> FloatArray:
            return np.clip((np.abs(_project_samples(local_rotations, means)) - min_similarities) * 20, 1e-6, 1)

        for _ in range(2):
            means = rot.compute_mean_rotation(local_rotations.swapaxes(0, 1), compute_weights(means).T)
        return compute_weights(means)

    def _align_with_references(self, roles: IntArray) -> None:
        """Set the frame of each of `roles` so that its mean rotation relative to its reference role is the identity."""
        missing_roles, roles = roles[~self.role_mask[roles]], roles[self.role_mask[roles]]
        for role in missing_roles:
            self.joint_frames[:, role] = self.joint_frames[:, _REFERENCE_ROLES[role]]
        if len(roles):
            offsets = rot.get_relative_quats(self._rotations[roles], self._frames[_REFERENCE_ROLES[roles]])
            means = rot.compute_mean_rotation(offsets.swapaxes(0, 1), self._untwisted_weights[roles].T)
            self._set_offsets(roles, means.astype(np.float32))

    def _solve_hinges(self, upper: IntArray, lower: IntArray, end: IntArray, torso: IntArray) -> None:
        """Set the frames of limbs. X of `upper` is the hinge axis; `lower` has no twist relative to `upper`."""
        bone_up = rot.normalize_vectors(self._positions[upper] - self._positions[lower])
        lower_bone_up = rot.normalize_vectors(self._positions[lower] - self._positions[end])
        torso_left, torso_up = (rot.quat_to_axis(self._frames[torso], axis) for axis in (X_AXIS, Y_AXIS))
        untwisted_left = rot.rotate_vectors(rot.arc_to_quat(torso_up, bone_up), torso_left)
        weights = 1.05 + rot.dot(torso_up, bone_up)  # twist is ill-conditioned when the limb is overhead
        prior_axes = rot.normalize_vectors(self._sum_in_bone_space(upper, untwisted_left * weights[..., None]))
        bend_axes = rot.rotate_vectors(rot.invert_quats(self._rotations[upper]), rot.cross(bone_up, lower_bone_up))
        moments = bend_axes.swapaxes(1, 2) @ bend_axes / bend_axes.shape[1]
        axes = np.linalg.eigh(moments + 0.01 * (prior_axes[:, :, None] * prior_axes[:, None]))[1][..., -1]
        degrees = np.degrees(np.arccos(np.clip(rot.dot(bone_up, lower_bone_up), -1, 1)))
        flexions = degrees * _project_samples(rot.normalize_vectors(bend_axes), axes)
        for axis, prior_axis, flexion, is_arm in zip(axes, prior_axes, flexions, torso == _CHEST, strict=True):
            if not _is_hinge_axis_signed_correctly(float(axis @ prior_axis), -flexion if is_arm else flexion, is_arm):
                axis *= -1
        self._set_axes(upper, self._sum_in_bone_space(upper, bone_up), axes)
        for chunk in iterate_chunks(len(self.joint_frames)):
            frames, positions = self.joint_frames[chunk].swapaxes(0, 1), self.world_positions[chunk].swapaxes(0, 1)
            swings = rot.arc_to_quat(rot.quat_to_axis(frames[upper], Y_AXIS), positions[lower] - positions[end])
            frames[lower] = rot.multiply_quats(swings, frames[upper])

    def _solve_feet(self, feet: IntArray, toes: IntArray) -> None:
        """Set the foot frames from stance samples, in which the foot is low, stationary and below an upright shin."""
        untwisted_weights, shin_frames = self._untwisted_weights[feet], self._frames[_REFERENCE_ROLES[feet]]

        def sum_in_bone_space(directions: FloatArray) -> FloatArray:
            return self._sum_in_bone_space(feet, directions * untwisted_weights[..., None])

        shin_up = rot.quat_to_axis(shin_frames, Y_AXIS)
        relative_heights = self._positions[feet, :, 1] - self._positions[..., 1].min(axis=0)
        quat_velocity = differentiate(
            rot.align_quat_signs(self.world_rotations.take(feet, axis=1)), self.fps, max(round(self.fps / 30), 1)
        )
        stance_weights = (
            untwisted_weights
            * np.clip((shin_up[..., 1] - _MIN_UPRIGHT_SHIN_COSINE) * 4, 0, 1)
            / (1 + (rot.compute_norm(quat_velocity[self.subsample_slice]).T / _STANCE_ROTATION_RATE) ** 2)
            * np.exp(-np.minimum(relative_heights / _STANCE_HEIGHT_SCALE, 12))
        )
        local_up_vectors = self._matrices[feet, :, Y_AXIS]
        shin_left = sum_in_bone_space(rot.quat_to_axis(shin_frames, X_AXIS))
        forward = rot.normalize_vectors(sum_in_bone_space(self._positions[toes] - self._positions[feet]))
        prior_up = (
            _BALL_PITCH_COS_SIN[0] * rot.normalize_vectors(rot.cross(forward, shin_left))
            - _BALL_PITCH_COS_SIN[1] * forward
        )
        has_toes = self.role_mask[toes]
        pitch_sines = np.abs(_project_samples(local_up_vectors, forward))
        stance_weights[has_toes] *= np.clip((_MAX_FOOT_PITCH_SINE - pitch_sines[has_toes]) * 10, 0, 1)  # not pointed
        if not has_toes.all():
            shin_forward = rot.quat_to_axis(shin_frames, Z_AXIS)
            forward[~has_toes] = rot.normalize_vectors(sum_in_bone_space(shin_forward))[~has_toes]
            prior_up[~has_toes] = rot.normalize_vectors(sum_in_bone_space(shin_up))[~has_toes]
        up = (stance_weights[:, None] @ local_up_vectors)[:, 0] + 1e-3 * stance_weights.shape[1] * prior_up
        left = rot.cross(rot.normalize_vectors(up), forward) + 1e-3 * rot.normalize_vectors(shin_left)
        self._set_axes(feet, up, left)


def _project_samples(samples: FloatArray, vectors: FloatArray) -> FloatArray:
    """Return the (roles, samples) inner products of (roles, samples, n) `samples` with (roles, n) `vectors`."""
    return (samples @ vectors[..., None])[..., 0]


def _is_hinge_axis_signed_correctly(prior_cosine: float, flexion: FloatArray, is_arm: bool) -> bool:
    """Resolve the sign of a hinge axis, which is an eigenvector, from the (samples,) degrees of `flexion` about it.

    The sign follows the twist prior unless deep flexion, which is one-sided, contradicts it. Upper-arm twist is
    unreliable, so an elbow that never extends is assumed to flex normally.
    """
    if not is_arm:
        return bool(prior_cosine + _compute_odd_moment(flexion / _KNEE_FLEXION_SCALE, 7) >= 0)
    if compute_percentile(flexion * np.sign(flexion.mean()), _FLEXION_PERCENTILE) > _MIN_PERSISTENT_FLEXION:
        return bool(flexion.mean() >= 0)
    return bool(prior_cosine + _compute_odd_moment(flexion / _ELBOW_FLEXION_SCALE, 3) >= 0)


def _compute_odd_moment(values: FloatArray, order: int) -> float:
    """Return the mean of `values ** order`. The power of a negative base is many times slower, so none is taken."""
    return float(values @ np.abs(values) ** (order - 1)) / len(values)


def find_nearest_mapped_role(role: int, role_mask: BoolArray) -> int:
    """Return the index of `role` if `role_mask` includes it, else of its nearest mapped ancestor, else -1."""
    while role >= 0 and not role_mask[role]:
        role = ROLE_PARENTS[role]
    return role
