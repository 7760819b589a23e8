"""Augmentations that keep a take clean, and transforms that turn mocap into synthetic motion."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.ndimage import convolve1d, gaussian_filter1d

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.resampling import get_resample_indices, interpolate_rotations
from motion_judge.rig.roles import LIMB_ROLES, ROLE_INDEX, ROLES
from motion_judge.training.data.dataset import TrainingTake

_MIRRORED_ROLE_INDICES = [
    ROLE_INDEX[role.replace("left", "?").replace("right", "left").replace("?", "right")] for role in ROLES
]


def _find_role_indices(*suffixes: str) -> list[int]:
    return [index for index, role in enumerate(ROLES) if role.endswith(suffixes)]


def mirror_take(take: TrainingTake) -> TrainingTake:
    """Return `take` reflected along X, with the left and right roles exchanged."""
    return take.replace_poses(
        take.clip.rotations[:, _MIRRORED_ROLE_INDICES] * [1, 1, -1, -1],
        take.clip.positions[:, _MIRRORED_ROLE_INDICES] * [-1, 1, 1],
    )


def retime_take(take: TrainingTake, speed: float) -> TrainingTake:
    """Return `take` played `speed` times as fast, using cubic spline interpolation."""
    times = get_resample_indices(len(take.clip), speed, 1)
    indices = np.arange(len(take.clip))
    rotations, positions = (
        CubicSpline(indices, values)(times) for values in (take.clip.rotations, take.clip.positions)
    )
    return take.replace_poses(rot.normalize_vectors(rotations), positions)


def smooth_take(take: TrainingTake, sigma: float, kernel: FloatArray | None = None) -> TrainingTake:
    """Filter `take` with `kernel`, or with a Gaussian of `sigma` frames. The ends are padded by odd reflection."""
    if kernel is None:
        kernel = np.exp(-0.5 * (np.arange(-int(4 * sigma) - 1, int(4 * sigma) + 2) / sigma) ** 2)
    weights, radius = kernel / kernel.sum(), len(kernel) // 2

    def apply_filter(values: FloatArray) -> FloatArray:
        padded = np.pad(values, ((radius, radius), (0, 0), (0, 0)), mode="reflect", reflect_type="odd")
        filtered: FloatArray = convolve1d(padded, weights, axis=0)[radius:-radius]
        return filtered

    return take.replace_poses(
        rot.normalize_vectors(apply_filter(take.clip.rotations)), apply_filter(take.clip.positions)
    )


def simulate_resampling(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Add the periodic interpolation error that converting 24 or 25 fps to 30 fps causes."""
    indices = np.arange(len(take.clip))
    times = np.clip(indices + (indices + rng.integers(6)) * rng.choice([0.8, 5 / 6]) % 1 - 0.5, 0, indices[-1])
    time_offsets = (indices - times).astype(np.float32)[:, None, None]  # cancels the time offset for slow components
    smoothed = smooth_take(take, 1.5).clip
    rotations = interpolate_rotations(take.clip.rotations, times) + time_offsets * np.gradient(
        smoothed.rotations, axis=0
    )
    return take.replace_poses(rot.normalize_vectors(rotations), take.clip.positions)


def _simulate_solver_error(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Add a few degrees of constant and drifting rotation error, mostly above the hips, as between mocap solvers."""
    drift = gaussian_filter1d(rng.normal(0, 0.1, (len(take.clip), len(ROLES), 3)), 8, axis=0)
    errors = (drift + rng.normal(0, 0.06, (len(ROLES), 3))) * rng.uniform(0.3, 1.3)
    errors[:, _find_role_indices("hips", "leg", "foot")] *= 0.2
    return take.replace_poses(rot.multiply_quats(take.clip.rotations, rot.rotvec_to_quat(errors)), take.clip.positions)


def apply_augmentations(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Apply a random subset of mirroring, retiming, smoothing, solver error and role removal to `take`."""
    if rng.random() < 0.5:
        take = mirror_take(take)
    if rng.random() < 0.5:
        take = retime_take(take, rng.uniform(0.85, 1.25))
    if rng.random() < 0.3:
        take = smooth_take(take, rng.uniform(0.4, 0.9))
    if rng.random() < 0.5:
        take = _simulate_solver_error(take, rng)
    drop_probabilities = {"toes": 0.2, "hand": 0.06, "head": 0.03, "foot": 0.04, "leg": 0.03}
    dropped_parts = {part for part, probability in drop_probabilities.items() if rng.random() < probability}
    dropped_parts |= {"foot", "toes"} if dropped_parts & {"leg", "foot"} else set()
    return replace(take, roles=frozenset(role for role in take.roles if not role.endswith(tuple(dropped_parts))))


def simulate_retargeting(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Scale the bone lengths of `take` at random, keep its rotations, and scale the root path with the legs."""
    scales = np.ones((len(ROLES), 1))
    leg_scale = rng.uniform(0.55, 1.2)
    scales[_find_role_indices("hips", "lower_leg", "foot")] = leg_scale
    for parts in (("spine", "chest"), ("lower_arm", "hand"), ("upper_arm", "shoulder"), ("upper_leg",), ("toes",)):
        scales[_find_role_indices(*parts)] = rng.uniform(0.75, 1.35)
    return replace(take.replace_poses(take.clip.rotations, take.clip.positions * scales), has_valid_steps=False)


def exaggerate_take(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Scale each limb's rotation about its mean pose by 0.6 to 1.4, and add a random constant pose offset."""
    gains = np.ones((len(ROLES), 1))
    for roles in list(LIMB_ROLES.values())[1:]:
        gains[[ROLE_INDEX[role] for role in roles]] = rng.uniform(0.6, 1.4)
    mean = rot.normalize_vectors(take.clip.rotations.mean(axis=0))
    deviations = rot.quat_to_rotvec(rot.get_relative_quats(mean, take.clip.rotations)) * gains
    pose_offsets = rng.normal(0, 0.12, (len(ROLES), 3))
    pose_offsets[_find_role_indices("hips", "lower_arm", "lower_leg")] = 0
    rotations = rot.multiply_quats(
        rot.multiply_quats(mean, rot.rotvec_to_quat(pose_offsets)), rot.rotvec_to_quat(deviations)
    )
    rotations[:, 0] = take.clip.rotations[:, 0]
    return take.replace_poses(rot.align_quat_signs(rotations), take.clip.positions)


def reduce_keyframes(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Replace `take` with splines through sparse, randomly retimed keyframes, holding some joints constant."""
    frame_count = len(take.clip)
    spacing = rng.uniform(4, 16)
    keys = np.cumsum(np.maximum(rng.gamma(4, spacing / 4, frame_count), 2)).astype(int)
    keys = np.unique(np.r_[0, keys[keys < frame_count - 2], frame_count - 1])
    times = np.r_[0, np.cumsum(np.diff(keys) * rng.uniform(0.45, 1.15) * rng.uniform(0.7, 1.3, len(keys) - 1))]
    frames = np.arange(max(int(times[-1]), 12) + 1).clip(max=times[-1])
    rotations = take.clip.rotations[keys]
    unkeyed = [
        index
        for part in ("hand", "shoulder", "toes", "neck", "head", "spine")
        if rng.random() < 0.35
        for index in _find_role_indices(part)
    ]
    rotations[:, unkeyed] = rot.normalize_vectors(rotations[:, unkeyed].mean(axis=0))
    if rng.random() < 0.7:
        rotations[:, _find_role_indices("lower_arm", "lower_leg"), 2:] = 0
    spline = rng.choice([PchipInterpolator, CubicSpline], p=[0.8, 0.2])

    def interpolate_keys(values: FloatArray) -> FloatArray:
        interpolated: FloatArray = spline(times, values)(frames)
        return interpolated

    return take.replace_poses(
        rot.normalize_vectors(interpolate_keys(rot.normalize_vectors(rotations))),
        interpolate_keys(take.clip.positions[keys]),
    )


def remove_root_motion(take: TrainingTake) -> TrainingTake:
    """Set the horizontal root position to zero, as in an in-place game clip."""
    positions = take.clip.positions.copy()
    positions[:, 0, ::2] = 0
    return take.replace_poses(take.clip.rotations, positions)
