"""Measures of feet from joint positions alone. They share no code with the contact estimate or the solver."""

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from scripts.benchmarks.fixes.metrics import JointTracks

SIDES = ("left", "right")
MAX_REFERENCE_SPEED_CM_S = 25.0  # a foot of a reference clip is in contact while one of its joints is slower
KNEE_POP_DEGREES = 20.0  # second difference at 30 fps; a running knee stays under it
KNEE_POP_RATIO = 1.5  # of the input's largest second difference, above which a pop is new
MAX_NEW_DEPTH_CM = 2.0  # below the input's lowest foot joint


def get_foot_joints(tracks: JointTracks, side: str) -> FloatArray:
    """Return the (samples, joints, 3) positions of one ankle and, if the rig has them, its toes."""
    roles = [role for role in (f"{side}_foot", f"{side}_toes") if role in tracks.world_positions]
    return np.stack([tracks.world_positions[role] for role in roles], axis=1)


def measure_foot_speeds(tracks: JointTracks) -> FloatArray:
    """Return the (samples, 2) horizontal speed of each foot's slowest joint, in cm/s."""
    velocities = [np.gradient(get_foot_joints(tracks, side)[..., ::2], axis=0) * tracks.fps for side in SIDES]
    return np.column_stack([np.linalg.norm(values, axis=2).min(axis=1) for values in velocities])


def measure_support_slip(tracks: JointTracks) -> float:
    """Return the median over frames of the slowest foot joint's horizontal speed, in cm/s."""
    return float(np.median(measure_foot_speeds(tracks).min(axis=1)))


def measure_joint_movement(before: JointTracks, after: JointTracks) -> float:
    """Return the mean distance, in centimetres, between the joints of two versions of a clip."""
    offsets = [after.world_positions[role] - positions for role, positions in before.world_positions.items()]
    return float(np.linalg.norm(offsets, axis=2).mean())


def has_new_knee_pop(before: JointTracks, after: JointTracks) -> bool:
    def measure_peak(tracks: JointTracks) -> float:
        legs = [[f"{side}_{part}" for part in ("upper_leg", "lower_leg", "foot")] for side in SIDES]
        thighs, shins = np.diff([[tracks.world_positions[role] for role in leg] for leg in legs], axis=1).swapaxes(0, 1)
        angles = np.degrees(np.arctan2(np.linalg.norm(np.cross(thighs, shins), axis=2), (thighs * shins).sum(axis=2)))
        stride = max(round(tracks.fps / 30), 1)
        return float(np.abs(np.diff(angles[:, ::stride], 2)).max()) * (tracks.fps / stride / 30) ** 2

    return measure_peak(after) > max(KNEE_POP_DEGREES, KNEE_POP_RATIO * measure_peak(before))


def has_new_penetration(before: JointTracks, after: JointTracks) -> bool:
    lowest_before, lowest_after = (
        min(get_foot_joints(tracks, side)[..., 1].min() for side in SIDES) for tracks in (before, after)
    )
    return bool(lowest_after < lowest_before - MAX_NEW_DEPTH_CM)


def measure_range_of_motion(tracks: JointTracks) -> float:
    """Return the summed extent, in centimetres, of the joints about the hips after a 0.5 s moving average."""
    from scipy.ndimage import uniform_filter1d

    positions = np.array(list(tracks.world_positions.values())) - tracks.world_positions["hips"]
    smoothed = uniform_filter1d(positions, round(tracks.fps / 2), axis=1)
    return float(np.linalg.norm(np.ptp(smoothed, axis=1), axis=1).sum())


def compute_f1(pairs: list[tuple[BoolArray, BoolArray]]) -> float:
    """Return the F1 score over all frames of the (predicted, expected) masks."""
    predicted, expected = (np.concatenate([pair[index].ravel() for pair in pairs]) for index in (0, 1))
    return float(2 * (predicted & expected).sum() / (predicted.sum() + expected.sum()))
