"""`python -m motion_judge.training.flattened DATA -o DIRECTORY` trains the baseline flows of Choueb 2025."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor

from motion_judge.api.export import export_windows
from motion_judge.common.atomic_write import write_atomically
from motion_judge.motion.clip import Clip
from motion_judge.networks.baseline_glow import FlattenedGlow
from motion_judge.rig.features import WINDOW_LENGTH
from motion_judge.rig.roles import ROLES
from motion_judge.schema.config import Config
from motion_judge.training.calibration import TWO_SIGMA_FRACTION
from motion_judge.training.data.dataset import TrainingTake, read_takes
from motion_judge.training.data.take_samplers import TakeSampler, sample_keyframed_takes, sample_mocap_takes
from motion_judge.training.trainers.flows import TRAINING_NOISE_STD
from motion_judge.training.trainers.loop import fit_model

_CHANNELS = 4 * len(ROLES)


def build_quaternion_windows(clips: Iterable[Clip], config: Config) -> Tensor:
    """Return the (windows, channels, frames) quaternions of `clips`. As in the paper, only full windows are kept."""
    arrays = export_windows(clips, config)
    full_windows = arrays["quaternions"][arrays["length"] == WINDOW_LENGTH]
    return torch.tensor(full_windows.swapaxes(2, 3).reshape(-1, _CHANNELS, WINDOW_LENGTH))


def load_flattened_glow(path: Path) -> tuple[FlattenedGlow, float, float]:
    """Return the flow stored at `path`, and the median and the spread of its held-out log-likelihood."""
    tensors, model = load_file(path), FlattenedGlow(_CHANNELS, WINDOW_LENGTH)
    median, spread = tensors.pop("calibration").tolist()
    model.load_state_dict(tensors)
    return model, median, spread


def _train_baseline_flow(takes: list[TrainingTake], sampler: TakeSampler, path: Path, steps: int, seed: int) -> None:
    def sample_windows(held_out: bool, count: int) -> Tensor:
        excerpts = sampler([take for take in takes if take.held_out == held_out], np.random.default_rng(seed))
        clips = (replace(take.clip, action="") for take, _ in islice(excerpts, count))
        return build_quaternion_windows(clips, Config(up="y", rig={role: role for role in ROLES}))

    def sample_noisy_batch(rng: Generator, count: int) -> Tensor:
        batch = dataset[rng.integers(len(dataset), size=count).tolist()]
        return batch + torch.tensor(rng.standard_normal(batch.shape, dtype=np.float32)) * TRAINING_NOISE_STD / 2

    torch.manual_seed(seed)
    model, dataset = FlattenedGlow(_CHANNELS, WINDOW_LENGTH), sample_windows(False, 2500)
    with torch.no_grad():
        model(sample_noisy_batch(np.random.default_rng(seed), 256), fit=True)
    fit_model(
        model,
        lambda rng: -model(sample_noisy_batch(rng, 64)).mean(),
        steps=steps,
        learning_rate=2e-4,
        seed=seed,
        checkpoint=path.with_stem(f"{path.stem}-run"),
    )
    with torch.no_grad():
        log_likelihoods = model(sample_windows(True, 400))
    calibration = torch.stack(
        [log_likelihoods.median(), (log_likelihoods - log_likelihoods.median()).abs().quantile(TWO_SIGMA_FRACTION) / 2]
    )
    with write_atomically(path) as temporary_path:
        save_file({**model.state_dict(), "calibration": calibration}, temporary_path)


def train_baseline(
    data: Path, out: Annotated[Path, typer.Option("-o", "--out")], steps: int = 400, seed: int = 0
) -> None:
    """Train both flows with the paper's batch size and learning rate. 400 steps cost about as much as the real flow."""
    out.mkdir(parents=True, exist_ok=True)
    takes = list(read_takes(data))
    for name, sampler in (("real", sample_mocap_takes), ("synthetic", sample_keyframed_takes)):
        _train_baseline_flow(takes, sampler, out / f"{name}.safetensors", steps, seed)


if __name__ == "__main__":
    typer.run(train_baseline)
