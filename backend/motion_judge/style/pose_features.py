"""The pose features of the style flow: joint rotation vectors, and the pelvis position relative to the trajectory."""

import numpy as np

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.roles import PARENT_BY_ROLE, ROLE_INDEX, ROLES
from motion_judge.style.trajectory import Trajectory, compute_pelvis_position

# Hips, thighs and feet are relative to the heading (index -1), so that pelvis tilt does not affect the steps and a flat
# foot has zero rotation. Other roles are relative to their parent.
_REFERENCE_ROLE_INDICES = [
    -1 if role.endswith(("hips", "upper_leg", "foot")) else ROLE_INDEX[PARENT_BY_ROLE[role]] for role in ROLES
]
_CENTRE_ROTATIONS = rot.rotvec_to_quat(  # the middle of an upper arm's range, far from where rotation vectors wrap
    to_float32(
        [{"left_upper_arm": (-0.3, 0, 0.4), "right_upper_arm": (-0.3, 0, -0.4)}.get(role, (0, 0, 0)) for role in ROLES]
    )
)
POSE_CHANNELS = (*(f"{role}.{axis}" for role in ROLES for axis in "xyz"), *(f"pelvis.{axis}" for axis in "xyz"))
# The flow omits the toes, which much of the training data lacks, and the off-axis rotation of knees and elbows.
_MODELLED_CHANNELS = [
    index
    for index, name in enumerate(POSE_CHANNELS)
    if "toes" not in name and not ("lower" in name and not name.endswith(".x"))
]
# Interleaved, so that each half of a coupling layer has channels of every joint.
MODELLED_INDICES = np.array(_MODELLED_CHANNELS[0::2] + _MODELLED_CHANNELS[1::2])
STYLE_CHANNELS = tuple(POSE_CHANNELS[index] for index in MODELLED_INDICES)

_MIRRORED_CHANNEL_INDICES = [
    STYLE_CHANNELS.index(channel.replace("left", "?").replace("right", "left").replace("?", "right"))
    for channel in STYLE_CHANNELS
]
_MIRROR_SIGNS = to_float32([-1 if name.endswith(".x") == name.startswith("pelvis") else 1 for name in STYLE_CHANNELS])


def canonical_to_poses(canonical: CanonicalMotion, trajectory: Trajectory) -> FloatArray:
    """Return the (samples, POSE_CHANNELS) poses of `canonical` relative to `trajectory`, in radians and leg lengths."""
    # promotes to float64
    world_rotations = np.concatenate([canonical.rotations, trajectory.heading_rotations[:, None]], axis=1)
    local_rotations = rot.quat_to_rotvec(
        rot.get_relative_quats(
            rot.multiply_quats(world_rotations[:, _REFERENCE_ROLE_INDICES], _CENTRE_ROTATIONS), canonical.rotations
        )
    )
    pelvis_position = rot.rotate_vectors(
        rot.invert_quats(trajectory.heading_rotations), compute_pelvis_position(canonical) - trajectory.path
    )
    return np.column_stack([local_rotations.reshape(len(canonical), -1), pelvis_position])


def poses_to_world(poses: FloatArray, trajectory: Trajectory) -> tuple[FloatArray, FloatArray]:
    """Invert `canonical_to_poses`: return (samples, roles, 4) world rotations and (samples, 3) pelvis positions."""
    local_rotations = rot.multiply_quats(
        _CENTRE_ROTATIONS, rot.rotvec_to_quat(poses[:, :-3].reshape(len(poses), -1, 3))
    )
    world_rotations = np.empty((len(poses), len(ROLES) + 1, 4))
    world_rotations[:, -1] = trajectory.heading_rotations
    for role, reference_index in enumerate(_REFERENCE_ROLE_INDICES):
        world_rotations[:, role] = rot.multiply_quats(world_rotations[:, reference_index], local_rotations[:, role])
    return world_rotations[:, :-1], trajectory.path + rot.rotate_vectors(trajectory.heading_rotations, poses[:, -3:])


def mirror_poses(poses: FloatArray) -> FloatArray:
    """Return the (..., STYLE_CHANNELS) `poses` with left and right exchanged."""
    return poses[..., _MIRRORED_CHANNEL_INDICES] * _MIRROR_SIGNS


def mirror_controls(controls: FloatArray) -> FloatArray:
    """Return the (..., CONTROL_CHANNELS) `controls` with left and right exchanged."""
    return controls[..., [0, 1, 2, 4, 3, 6, 5, 8, 7]] * to_float32([-1, 1, -1, 1, 1, 1, 1, 1, 1])
