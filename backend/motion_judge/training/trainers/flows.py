"""Trains the real flow, and the synthetic flow that is initialised from it."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from motion_judge.networks.glow import Glow
from motion_judge.profiles.calibration import compute_basis
from motion_judge.rig.features import WINDOW_LENGTH, compute_conditions
from motion_judge.training.data.window_sampler import WINDOW_LENGTHS, WindowBatch, WindowDataset
from motion_judge.training.trainers.loop import fit_model

TRAINING_NOISE_STD = 0.006  # radians; about the sensor noise of the noisiest set, so that the flows ignore it
_BATCH_SIZE = 32
_RATIO_LOGIT_SCALE = 15.0  # logits per unit of log-likelihood ratio, in nats per dimension
_RATIO_LOSS_WEIGHT = 1.0
_OUTLIER_MARGIN = 0.4  # nats per dimension below the mean of mocap; about two standard deviations
_OUTLIER_LOGIT_SCALE = 10.0  # logits per nat per dimension
_OUTLIER_LOSS_WEIGHT = 0.7


def batch_to_inputs(
    model: nn.Module, batch: WindowBatch, rng: Generator, noise_std: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Return (batch, channels, time) features with Gaussian noise, and their conditions, on the device of `model`."""
    windows = (
        batch.windows + rng.standard_normal(batch.windows.shape, dtype=np.float32) * noise_std
        if noise_std
        else batch.windows
    )
    device = next(model.parameters()).device
    conditions = compute_conditions(batch.windows, batch.parts)
    return torch.tensor(windows.transpose(0, 2, 1).copy(), device=device), torch.tensor(conditions, device=device)


def compute_log_likelihood(model: nn.Module, x: Tensor, conditions: Tensor) -> Tensor:
    """Return the (batch,) log-likelihood of the windows `x`, in nats per dimension."""
    density: Tensor = model(x, conditions)
    return density.sum(dim=(1, 2)) / (x.shape[1] * x.shape[2])


def _compute_robust_nll(log_likelihoods: Tensor) -> Tensor:
    """Return the mean negative log-likelihood, with values below 1 compressed, since public motion has real faults."""
    return ((1 - log_likelihoods).relu().log1p() - log_likelihoods.clamp(min=1)).mean()


def _concatenate_inputs(*inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return torch.cat([x for x, _ in inputs]), torch.cat([conditions for _, conditions in inputs])


def compute_outlier_loss(log_likelihoods: Tensor, conditions: Tensor) -> Tensor:
    """Return a logistic loss that is low if the first half of the batch is likely and the second half is unlikely.

    The decision boundary is `_OUTLIER_MARGIN` below a regression of the first half's `log_likelihoods` on `conditions`.
    """
    count = len(log_likelihoods) // 2
    basis, values = compute_basis(conditions.cpu().numpy()), log_likelihoods[:count].detach().cpu().numpy()
    median = np.median(values)
    residuals = (values - median).clip(-2, 2)
    coefficients = np.linalg.solve(
        basis[:count].T @ basis[:count] + 0.5 * np.eye(basis.shape[1]), basis[:count].T @ residuals
    )
    boundary = torch.tensor(basis @ coefficients + median - _OUTLIER_MARGIN).to(log_likelihoods)
    logits = _OUTLIER_LOGIT_SCALE * (log_likelihoods - boundary)
    return nn.functional.softplus(torch.cat([-logits[:count], logits[count:]])).log1p().mean()


def train_real_flow(
    model: Glow,
    mocap: WindowDataset,
    steps: int,
    seed: int,
    checkpoint: Path,
    outliers: WindowDataset | None = None,
) -> None:
    """Initialise the ActNorm layers of `model` from `mocap`, then train it by maximum likelihood.

    With `outliers`, a second loss lowers their likelihood (outlier exposure, Hendrycks et al. 2019). Maximum likelihood
    alone rates smooth motion with sliding feet as typical.
    """
    initial_rng = np.random.default_rng(seed)
    with torch.no_grad():
        model.encode_windows(
            *batch_to_inputs(
                model, mocap.sample_batch(initial_rng, 512, WINDOW_LENGTH), initial_rng, TRAINING_NOISE_STD
            ),
            fit=True,
        )

    def compute_loss(rng: Generator) -> Tensor:
        length = rng.choice(WINDOW_LENGTHS)
        inputs = batch_to_inputs(model, mocap.sample_batch(rng, _BATCH_SIZE, length), rng, TRAINING_NOISE_STD)
        if outliers is None:
            return _compute_robust_nll(compute_log_likelihood(model, *inputs))
        x, conditions = _concatenate_inputs(
            inputs,
            *(
                batch_to_inputs(model, dataset.sample_batch(rng, _BATCH_SIZE * 3 // 4, length), rng)
                for dataset in (mocap, outliers)
            ),
        )
        log_likelihoods = compute_log_likelihood(model, x, conditions)
        outlier_loss = compute_outlier_loss(log_likelihoods[_BATCH_SIZE:], conditions[_BATCH_SIZE:])
        return _compute_robust_nll(log_likelihoods[:_BATCH_SIZE]) + _OUTLIER_LOSS_WEIGHT * outlier_loss

    fit_model(model, compute_loss, steps=steps, learning_rate=3e-3, seed=seed, checkpoint=checkpoint)


def train_synthetic_flow(
    model: Glow,
    real: Glow,
    datasets: tuple[WindowDataset, WindowDataset, WindowDataset],
    steps: int,
    seed: int,
    checkpoint: Path,
) -> None:
    """Train `model` by maximum likelihood on keyframed and retargeted motion, starting from the weights of `real`.

    `datasets` is (keyframed, retargeted, mocap). The shared initialisation makes a rare pose cancel out of the
    likelihood ratio of the two flows. A logistic loss on that ratio separates keyframed motion from mocap.

    """
    keyframed, retargeted, mocap = datasets
    keyframed_count, retargeted_count, contrast_count = 14, 2, 12
    synthetic_count = keyframed_count + retargeted_count
    model.load_state_dict(real.state_dict())

    def concatenate_batches(*batches: WindowBatch) -> WindowBatch:
        return WindowBatch(*(np.concatenate(column) for column in zip(*batches, strict=True)))

    def compute_loss(rng: Generator) -> Tensor:
        length = rng.choice(WINDOW_LENGTHS)
        synthetic_inputs = batch_to_inputs(
            model,
            concatenate_batches(
                keyframed.sample_batch(rng, keyframed_count, length),
                retargeted.sample_batch(rng, retargeted_count, length),
            ),
            rng,
            TRAINING_NOISE_STD,
        )
        contrast_inputs = batch_to_inputs(
            model,
            concatenate_batches(*(dataset.sample_batch(rng, contrast_count, length) for dataset in (keyframed, mocap))),
            rng,
        )
        log_likelihoods = compute_log_likelihood(model, *_concatenate_inputs(synthetic_inputs, contrast_inputs))
        with torch.no_grad():
            real_log_likelihoods = compute_log_likelihood(real, *contrast_inputs)
        margins = (
            _RATIO_LOGIT_SCALE
            * (real_log_likelihoods - log_likelihoods[synthetic_count:])
            * torch.tensor([-1.0] * contrast_count + [1.0] * contrast_count).to(log_likelihoods)
        )
        return (
            _compute_robust_nll(log_likelihoods[:synthetic_count])
            + _RATIO_LOSS_WEIGHT * nn.functional.softplus(-margins).log1p().mean()
        )

    fit_model(model, compute_loss, steps=steps, learning_rate=1.5e-3, seed=seed, checkpoint=checkpoint)
