"""Trains the fault classifier."""

from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor, nn

from motion_judge.training.data.fault_injection import POSITIVE_LABEL
from motion_judge.training.data.window_sampler import WINDOW_LENGTHS, WindowDataset
from motion_judge.training.trainers.flows import batch_to_inputs
from motion_judge.training.trainers.loop import fit_model

# in the order of `FAULT_KINDS`; kinds with fewer positive frames weigh more
_FAULT_KIND_WEIGHTS = (20.0, 3.0, 1.0, 3.0)


def train_fault_net(model: nn.Module, dataset: WindowDataset, steps: int, seed: int, checkpoint: Path) -> None:
    """Train `model` in place with binary cross-entropy per frame, joint and fault kind."""

    def compute_loss(rng: Generator) -> Tensor:
        batch = dataset.sample_batch(rng, 24, rng.choice(WINDOW_LENGTHS))
        logits: Tensor = model(*batch_to_inputs(model, batch, rng))
        labels = torch.tensor(batch.labels).permute(0, 2, 3, 1).to(logits) / POSITIVE_LABEL
        element_losses = nn.functional.binary_cross_entropy_with_logits(logits, labels.clamp(min=0), reduction="none")
        return ((element_losses * (labels >= 0)).mean(dim=(0, 1, 3)) * logits.new_tensor(_FAULT_KIND_WEIGHTS)).sum()

    fit_model(model, compute_loss, steps=steps, learning_rate=4e-3, seed=seed, checkpoint=checkpoint)
