"""Trains the autoencoders of FMD."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from motion_judge.common.array_types import FloatArray
from motion_judge.fmd.encoder import MAX_WINDOW, MIN_WINDOW
from motion_judge.motion import rotations as rot
from motion_judge.networks.autoencoders import DECODER_CLASSES, ENCODER_CLASSES
from motion_judge.training.data import augmentation
from motion_judge.training.data.dataset import TrainingTake
from motion_judge.training.data.window_sampler import WindowDataset
from motion_judge.training.model_export import round_weights_to_float16
from motion_judge.training.trainers.loop import fit_model

EMBEDDING_SIZE = 32
TRANSFORMER_SIZES: dict[str, dict[str, int]] = {
    "shipped": {"width": 64, "layers": 2, "heads": 4},
    "paper": {"width": 256, "layers": 8, "heads": 8},
}
CONV_SIZE = {"width": 64, "layers": 3, "terms": 8}
STRUCTURE_LOSS_WEIGHT = 4.0  # relative to the reconstruction loss
_BATCH_SIZE = 32


def degrade_take(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Apply random smoothing, root drift and noise to `take`, so that the embeddings also cover generated motion."""
    if rng.random() < 0.3:
        take = augmentation.smooth_take(take, np.exp(rng.uniform(-0.3, 3)))
    rotations, positions = take.clip.rotations, take.clip.positions.copy()
    if rng.random() < 0.25:
        drift_velocities = rng.normal(0, 0.008, 2) + np.cumsum(rng.normal(0, 0.0005, (len(positions), 2)), axis=0)
        positions[:, 0, ::2] += np.cumsum(drift_velocities, axis=0)
    if rng.random() < 0.15:
        noise = rng.normal(0, np.exp(rng.uniform(-6, -2.5)), (*rotations.shape[:2], 3))
        rotations = rot.multiply_quats(rotations, rot.rotvec_to_quat(noise))
    return take.replace_poses(rotations, positions)


def features_to_dataset(excerpts: Iterable[FloatArray], part_count: int = 0) -> WindowDataset:
    """Build an unlabelled dataset from (frames, channels) `excerpts`, with all `part_count` optional parts present."""
    features = list(excerpts)
    bounds = np.cumsum([0, *map(len, features)])
    labels, part_masks = np.zeros((bounds[-1], 0), np.int8), np.ones((len(features), part_count), np.float32)
    return WindowDataset(np.concatenate(features), labels, bounds, part_masks)


def train_autoencoder(
    kind: str,
    arguments: Mapping[str, Any],
    dataset: WindowDataset,
    steps: int,
    checkpoint: Path,
    *,
    seed: int = 0,
    device: str = "cpu",
    structure_weight: float = STRUCTURE_LOSS_WEIGHT,
) -> nn.ModuleDict:
    """Return an "encoder" and a "decoder" trained with a squared reconstruction loss and a structure loss.

    Reconstruction alone does not constrain the distances between embeddings. The structure loss, weighted by
    `structure_weight`, keeps an embedding near the principal components of its window's mean features, where a fault
    has more effect than a change of content. The decoder reads the remaining detail from small residuals.
    """
    torch.manual_seed(seed)
    model = nn.ModuleDict(
        {"encoder": ENCODER_CLASSES[kind](**arguments), "decoder": DECODER_CLASSES[kind](**arguments)}
    ).to(device)
    means = torch.tensor(dataset.sample_batch(np.random.default_rng(seed), 4000, 32).windows.mean(axis=1))
    principal_axes = torch.linalg.svd(means - means.mean(dim=0), full_matrices=False).Vh[: arguments["code"]]
    principal_axes = nn.functional.pad(principal_axes.T, (0, arguments["code"] - len(principal_axes))).to(device)
    centre = means.mean(dim=0).to(device)

    def compute_loss(rng: Generator) -> Tensor:
        windows = torch.tensor(
            dataset.sample_batch(rng, _BATCH_SIZE, int(rng.integers(MIN_WINDOW, MAX_WINDOW + 1))).windows, device=device
        )
        embeddings = model["encoder"](windows)
        error = (model["decoder"](embeddings, windows.shape[1]) - windows).square().sum(dim=2).mean()
        total_loss: Tensor = (
            error
            + structure_weight
            * (embeddings - (windows.mean(dim=1) - centre) @ principal_axes).square().sum(dim=1).mean()
        )
        return total_loss

    learning_rate = 5e-3 * 128 / (arguments["width"] * arguments["layers"])
    fit_model(model, compute_loss, steps=steps, learning_rate=learning_rate, seed=seed, checkpoint=checkpoint)
    round_weights_to_float16(model)
    return model.cpu()


@torch.no_grad()
def compute_reconstruction_error(model: nn.ModuleDict, dataset: WindowDataset, length: int) -> float:
    """Return the mean squared error on 1000 windows of `length` frames, as a fraction of their variance."""
    windows = torch.tensor(dataset.sample_batch(np.random.default_rng(0), 1000, length).windows)
    error = (model["decoder"](model["encoder"](windows), windows.shape[1]) - windows).square().mean()
    return round(float(error / windows.var(dim=(0, 1)).mean()), 4)
