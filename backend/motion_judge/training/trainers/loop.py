"""The seeded, resumable optimisation loop that trains every network."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from motion_judge.common.atomic_write import write_atomically

_CHECKPOINT_INTERVAL_STEPS = 250
_WARMUP_STEPS = 100
_MIN_SCALED_COUNT = 20


def scale_count(count: float, scale: float) -> int:
    """Return a step or excerpt `count` multiplied by `scale`, but at least `_MIN_SCALED_COUNT`."""
    return max(round(count * scale), _MIN_SCALED_COUNT)


def fit_model(
    model: nn.Module,
    compute_loss: Callable[[Generator], Tensor],
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
) -> None:
    """Minimise `compute_loss` for `steps` steps with AdamW and a cosine schedule, resuming from `checkpoint`.

    Each batch depends only on `seed` and the step index, so a resumed run ends with the same weights as an
    uninterrupted one.
    """
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    completed_steps = _load_checkpoint(model, optimiser, checkpoint) if checkpoint.exists() else 0
    recent_losses = []
    for step in range(completed_steps, steps):
        for group in optimiser.param_groups:
            group["lr"] = (
                learning_rate * min((step + 1) / _WARMUP_STEPS, 1) * (0.51 + 0.49 * math.cos(math.pi * step / steps))
            )
        optimiser.zero_grad()
        loss = compute_loss(np.random.default_rng([seed, step]))
        loss.backward()
        if nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True).isfinite():
            optimiser.step()
            recent_losses.append(loss.item())
        if (step + 1) % _CHECKPOINT_INTERVAL_STEPS == 0 or step + 1 == steps:
            _save_checkpoint(model, optimiser, step + 1, checkpoint)
            print(f"{checkpoint.stem}: step {step + 1} of {steps}, loss {np.mean(recent_losses):.4f}", flush=True)
            recent_losses.clear()


def _save_checkpoint(model: nn.Module, optimiser: torch.optim.Optimizer, completed_steps: int, path: Path) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    with write_atomically(path) as temporary_path:
        save_file({**tensors, "done": torch.tensor(completed_steps)}, temporary_path)


def _load_checkpoint(model: nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> int:
    """Restore `model` and `optimiser` from `path`, and return the number of completed steps."""
    tensors = load_file(path)
    model.load_state_dict(
        {key.removeprefix("model/"): value for key, value in tensors.items() if key.startswith("model/")}
    )
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(tensors["done"])
