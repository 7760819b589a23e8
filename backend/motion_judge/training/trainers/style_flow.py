"""Trains the style flow by maximum likelihood, without style or content labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.networks.style_flow import StyleFlow
from motion_judge.rig.features import HISTORY_LENGTH
from motion_judge.style.pose_features import STYLE_CHANNELS, mirror_controls, mirror_poses
from motion_judge.style.trajectory import CONTROL_CHANNELS
from motion_judge.training.data.dataset import FOOT_SKATE_SETS
from motion_judge.training.data.style_dataset import MotionSegment
from motion_judge.training.trainers.loop import fit_model

EXCERPT_FRAMES, BATCH_SIZE = 20, 40  # predicted frames per excerpt, and excerpts per step
DEQUANTIZATION_NOISE_STD = 0.025  # in standard deviations; keeps the density of a static joint finite
# Radians or leg lengths. Other studios move wrists and collars far more than CMU's solver does.
_MIN_CHANNEL_SCALES = {"hand": 0.25, "shoulder": 0.13, "pelvis.x": 0.02, "pelvis.z": 0.02, "": 0.08}
_UPPER_BODY_MASK = to_float32([not any(part in name for part in ("leg", "foot", "pelvis")) for name in STYLE_CHANNELS])


def get_network_arguments(setting: str) -> dict[str, Any]:
    return {
        "channels": len(STYLE_CHANNELS),
        "controls": len(CONTROL_CHANNELS),
        "setting": setting,
        "steps": 4,
        "width": 64,
    }


def noise_level_to_std(noise_level: FloatArray) -> FloatArray:
    """Return the standard deviation of the noise on the history: 0.03 at a `noise_level` of -1, and 1.1 at 1."""
    return np.exp(1.8 * noise_level - 1.7)


class ExcerptSampler:
    """Samples training batches, favouring locomotion over standing, and clean feet over sets with foot skate."""

    def __init__(self, segments: Sequence[MotionSegment], scaling: tuple[FloatArray, FloatArray] | None = None):
        self.poses = np.concatenate([segment.poses for segment in segments])
        self.controls = np.concatenate([segment.controls for segment in segments])
        weights = np.concatenate([_compute_start_weights(segment) for segment in segments])
        self.cumulative_probabilities = np.cumsum(weights) / weights.sum()
        sample_poses = self.poses[self._sample_start_indices(np.random.default_rng(0), 50_000)]
        sample_poses = np.concatenate([sample_poses, mirror_poses(sample_poses)])
        min_scales = to_float32(
            [next(scale for part, scale in _MIN_CHANNEL_SCALES.items() if part in name) for name in STYLE_CHANNELS]
        )
        self.mean: FloatArray = scaling[0] if scaling else sample_poses.mean(axis=0)
        self.scale: FloatArray = scaling[1] if scaling else np.maximum(sample_poses.std(axis=0), min_scales)

    def _sample_start_indices(self, rng: Generator, count: int) -> Any:
        return np.searchsorted(self.cumulative_probabilities, rng.random(count))

    def sample_batch(self, rng: Generator, count: int, noise_level: float | None = None) -> tuple[Tensor, Tensor]:
        """Return `count` excerpts as (poses, conditions). A fixed `noise_level` disables the posture augmentation."""
        indices = self._sample_start_indices(rng, count)[:, None] + np.arange(HISTORY_LENGTH + EXCERPT_FRAMES)
        poses, controls = self.poses[indices], self.controls[indices]
        poses[::2], controls[::2] = mirror_poses(poses[::2]), mirror_controls(controls[::2])
        poses = ((poses - self.mean) / self.scale).clip(-6, 6)

        def sample_noise(frame_count: int) -> FloatArray:
            return rng.standard_normal((count, frame_count, len(STYLE_CHANNELS)), dtype=np.float32)

        if noise_level is None:  # random posture offsets, to cover postures that the training sets lack
            ramp = to_float32(np.linspace(-0.4, 0.4, HISTORY_LENGTH + EXCERPT_FRAMES))[:, None]
            poses += (
                (sample_noise(1) + sample_noise(1) * ramp)
                * _UPPER_BODY_MASK
                * to_float32(rng.uniform(0, 0.7, (count, 1, 1)))
            )
        noise_levels = to_float32(
            rng.uniform(-1, 1, (count, 1, 1)) if noise_level is None else np.full((count, 1, 1), noise_level)
        )
        # Simulate the errors of an autoregressive rollout: a constant bias, a random walk and white noise.
        random_walk = np.cumsum(sample_noise(HISTORY_LENGTH + EXCERPT_FRAMES), axis=1)
        errors = (
            0.7 * sample_noise(1)
            + 0.25 * (random_walk - random_walk.mean(axis=1, keepdims=True))
            + 0.4 * sample_noise(HISTORY_LENGTH + EXCERPT_FRAMES)
        )
        history = poses + noise_level_to_std(noise_levels) * errors
        condition = np.concatenate([history, controls, np.broadcast_to(noise_levels, (*indices.shape, 1))], axis=2)
        targets = poses[:, HISTORY_LENGTH:] + DEQUANTIZATION_NOISE_STD * sample_noise(EXCERPT_FRAMES)
        return torch.from_numpy(targets).transpose(1, 2), torch.from_numpy(condition).transpose(1, 2)


def _compute_start_weights(segment: MotionSegment) -> FloatArray:
    """Return the (frames,) sampling weight of an excerpt that starts at each frame of `segment`."""
    is_moving = np.hypot(*segment.controls[:, :2].T) > 0.35
    weights = (
        (0.3 + is_moving) * min(1, (600 / len(is_moving)) ** 0.5) * (1 if segment.set_name in FOOT_SKATE_SETS else 1.5)
    )
    weights[len(is_moving) - HISTORY_LENGTH - EXCERPT_FRAMES + 1 :] = 0
    return weights


def train_style_flow(
    sampler: ExcerptSampler, arguments: dict[str, Any], steps: int, seed: int, checkpoint: Path
) -> StyleFlow:
    """Return a `StyleFlow` with the constructor `arguments`, trained for `steps` steps and set to evaluation mode."""
    torch.manual_seed(seed)
    flow = StyleFlow(**arguments)

    def compute_loss(rng: Generator) -> Tensor:
        nll: Tensor = -flow(*sampler.sample_batch(rng, BATCH_SIZE))[:, -1].mean() / len(STYLE_CHANNELS)
        return nll

    fit_model(flow, compute_loss, steps=steps, learning_rate=3e-3, seed=seed, checkpoint=checkpoint)
    return flow.eval()


@torch.no_grad()
def compute_held_out_nll(flow: StyleFlow, sampler: ExcerptSampler, noise_level: float) -> float:
    """Return the negative log-likelihood in nats per channel, on the same 20,000 frames at every call."""
    return -float(flow(*sampler.sample_batch(np.random.default_rng(0), 1000, noise_level))[:, -1].mean()) / len(
        STYLE_CHANNELS
    )
