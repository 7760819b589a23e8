"""Simulates motion sources that the training data lacks: joint positions without rotations, and generative networks."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.npz.joint_positions import joints_to_clip
from motion_judge.formats.npz.smpl_skeleton import JOINT_NAMES
from motion_judge.motion import rotations as rot
from motion_judge.rig.canonical_motion import MODEL_FPS, clip_to_canonical_motion
from motion_judge.rig.roles import ROLES, SIDES
from motion_judge.training.data import augmentation
from motion_judge.training.data.dataset import TrainingTake, canonical_to_clip

_SMPL_JOINT_BY_PART = {
    "shoulder": "collar",
    "upper_arm": "shoulder",
    "lower_arm": "elbow",
    "hand": "wrist",
    "upper_leg": "hip",
    "lower_leg": "knee",
    "foot": "ankle",
    "toes": "foot",
}
_SMPL_JOINT_BY_ROLE = {"hips": "pelvis", "spine": "spine1", "chest": "spine3", "neck": "neck", "head": "head"} | {
    f"{side}_{part}": f"{side}_{joint}" for side in SIDES for part, joint in _SMPL_JOINT_BY_PART.items()
}
_SLIDE_ONLY_PROBABILITY = 0.5
_REQUIRED_ROLES = {role for role in ROLES if role.endswith(("head", "arm", "hand", "leg", "foot", "toes"))}


def _sample_smooth_noise(shape: tuple[int, ...], sigma: float, rng: Generator) -> FloatArray:
    """Return noise of unit variance, filtered along axis 0 with a Gaussian of `sigma` frames."""
    margin = int(4 * sigma) + 1
    noise: FloatArray = gaussian_filter1d(rng.normal(size=(shape[0] + 2 * margin, *shape[1:])), sigma, axis=0)
    scaled: FloatArray = noise[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * sigma)
    return scaled


def simulate_joint_positions(take: TrainingTake, rng: Generator, noise_std: float = 0.0) -> TrainingTake:
    """Return `take` as it is read from a file of joint positions, or unchanged if its rig lacks a limb joint.

    The spine and the collars are interpolated. `noise_std` is the position error in body sizes.
    """
    if not take.roles >= _REQUIRED_ROLES:
        return take
    positions = take.clip.get_world_transforms()[1]
    joints = {_SMPL_JOINT_BY_ROLE[role]: positions[:, index] for index, role in enumerate(ROLES)}
    hip_center, shoulder_center = (
        (joints[f"left_{name}"] + joints[f"right_{name}"]) / 2 for name in ("hip", "shoulder")
    )
    for name, fraction in (("pelvis", 0.15), ("spine1", 0.35), ("spine2", 0.55), ("spine3", 0.7), ("neck", 1.05)):
        joints[name] = hip_center + fraction * (shoulder_center - hip_center)
    for side in SIDES:
        joints[f"{side}_collar"] = (joints["neck"] + joints[f"{side}_shoulder"]) / 2
    stacked = np.stack([joints[name] for name in JOINT_NAMES], axis=1)
    stacked += noise_std * _sample_smooth_noise(stacked.shape, rng.uniform(1, 4), rng)
    bones = {role: JOINT_NAMES.index(name) for role, name in _SMPL_JOINT_BY_ROLE.items()}
    canonical = clip_to_canonical_motion(joints_to_clip(stacked, MODEL_FPS), bones, "y")
    return replace(take, clip=replace(canonical_to_clip(canonical, take.clip), has_twist=False))


def _perturb_root_path(take: TrainingTake, rng: Generator, drift_speed: float, travel_scale: float) -> TrainingTake:
    """Scale the travel of `take`, and add a smooth drift of about `drift_speed` body sizes per second."""
    positions, frame_count = take.clip.positions.copy(), len(take.clip)
    drift = drift_speed / MODEL_FPS * _sample_smooth_noise((frame_count, 2), rng.uniform(3, 20), rng)
    positions[:, 0, ::2] = positions[:, 0, ::2] * travel_scale + np.cumsum(drift, axis=0)
    positions[:, 0, 1] += rng.uniform(0, 0.02) * _sample_smooth_noise((frame_count,), rng.uniform(3, 15), rng)
    return take.replace_poses(take.clip.rotations, positions)


def simulate_generation(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Add the typical errors of a generative network to the mocap `take`.

    They are lost detail, smooth errors in the joints, and a root path that disagrees with the feet. Half of the results
    are fitted to noisy joint positions, which is what most text-to-motion models output. Some takes get only a large
    error of the path, because a flow that can rely on the other errors ignores the feet.
    """
    if rng.random() < _SLIDE_ONLY_PROBABILITY:
        return _perturb_root_path(take, rng, rng.uniform(0.12, 0.5), rng.uniform(0.6, 1.4))
    if rng.random() < 0.7:
        take = augmentation.smooth_take(take, rng.uniform(0.6, 2.5))
    rotations, positions = take.clip.rotations, take.clip.positions
    errors = np.radians(rng.uniform(0.3, 2)) * _sample_smooth_noise(positions.shape, rng.uniform(1.5, 8), rng)
    take = take.replace_poses(rot.multiply_quats(rotations, rot.rotvec_to_quat(errors)), positions)
    take = _perturb_root_path(take, rng, rng.uniform(0.03, 0.25), rng.uniform(0.8, 1.2))
    if rng.random() < 0.5:
        take = simulate_joint_positions(take, rng, rng.uniform(0, 0.006))
        # A conversion to a format with rotations hides that the twist is unknown.
        take = replace(take, clip=replace(take.clip, has_twist=bool(rng.random() < 0.6)))
    return take
