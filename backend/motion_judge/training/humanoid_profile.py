"""Defines the networks of the built-in profile and the data that each is trained on."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from motion_judge.common.errors import JudgeError
from motion_judge.networks.glow import Glow
from motion_judge.networks.registry import build_network
from motion_judge.profiles.manifest import Manifest, ModelName, load_profile
from motion_judge.rig.features import CHANNELS, FAULT_KINDS, FLOW_CHANNEL_LIMBS, FLOW_CHANNELS
from motion_judge.training.calibration import calibrate_flows
from motion_judge.training.data.dataset import TrainingTake, read_takes
from motion_judge.training.data.flow_dataset import read_flow_takes
from motion_judge.training.data.take_samplers import (
    TakeSampler,
    sample_captured_takes,
    sample_corrupted_takes,
    sample_generated_takes,
    sample_real_takes,
    sample_retargeted_takes,
    sample_synthetic_takes,
)
from motion_judge.training.data.window_sampler import (
    VALID_STEP_FRACTION,
    WindowDataset,
    build_window_dataset,
    concatenate_datasets,
    load_or_build_dataset,
)
from motion_judge.training.model_export import export_profile, round_weights_to_float16
from motion_judge.training.trainers.fault_classifier import train_fault_net
from motion_judge.training.trainers.flows import train_real_flow, train_synthetic_flow
from motion_judge.training.trainers.loop import scale_count

SHARD_SIZE = 250  # excerpts
_REAL_STEPS, _SYNTHETIC_STEPS, _FAULT_STEPS = 7_000, 2_400, 6_000
_GLOW_ARGUMENTS = {"limbs": list(FLOW_CHANNEL_LIMBS), "steps": [2, 2, 2, 3], "hidden": 80}
NETWORK_ARGUMENTS: dict[ModelName, dict[str, Any]] = {
    "real": _GLOW_ARGUMENTS,
    "synthetic": _GLOW_ARGUMENTS,
    "faults": {"joint_hidden": 24, "pose_hidden": 96},
}


@dataclass(frozen=True)
class TrainingConfig:
    """Settings of a training run. `scale` multiplies both the excerpt count and the step count."""

    seed: int = 0
    scale: float = 1.0
    without: tuple[str, ...] = ()  # keyframed packs and fault kinds to exclude from training
    keep_fault_net: bool = False  # copy the fault classifier of the built-in profile

    @property
    def pack_suffix(self) -> str:
        """The suffix of the run files that depend on the excluded packs."""
        return "".join(f"-without-{name}" for name in self.without if name not in FAULT_KINDS)

    def scale_count(self, count: int) -> int:
        return scale_count(count, self.scale)


@dataclass(frozen=True)
class DatasetSpec:
    name: str  # the file name in the run directory, which also seeds the sampler
    sampler: TakeSampler
    excerpt_count: int  # at a scale of 1
    held_out: bool = False
    valid_step_fraction: float = VALID_STEP_FRACTION


def list_flow_datasets(config: TrainingConfig) -> dict[str, DatasetSpec]:
    """Return the datasets that train and calibrate the flows, by purpose."""
    return {
        "real": DatasetSpec("mocap", sample_real_takes, 7_000),
        "generated": DatasetSpec("generated", sample_generated_takes, 3_500, valid_step_fraction=1),
        "captured": DatasetSpec("captured", sample_captured_takes, 3_500),
        "retargeted": DatasetSpec("retargeted", sample_retargeted_takes, 600),
        "synthetic": DatasetSpec(f"keyframed{config.pack_suffix}", sample_synthetic_takes, 4_500),
        "real_held_out": DatasetSpec("mocap-held-out", sample_real_takes, 1_500, True),
        "synthetic_held_out": DatasetSpec(
            f"keyframed-held-out{config.pack_suffix}", sample_synthetic_takes, 1_000, True
        ),
    }


def build_shard(takes: Sequence[TrainingTake], spec: DatasetSpec, config: TrainingConfig, start: int) -> WindowDataset:
    """Return up to `SHARD_SIZE` excerpts of the dataset `spec`, from index `start`. Each shard has its own seed."""
    rng = np.random.default_rng([config.seed, zlib.crc32(spec.name.encode()), start])
    split = [take for take in takes if take.held_out == spec.held_out and take.set_name not in config.without]
    count = min(SHARD_SIZE, config.scale_count(spec.excerpt_count) - start)
    return build_window_dataset(islice(spec.sampler(split, rng), count), rng, spec.valid_step_fraction)


def _load_dataset(
    spec: DatasetSpec, load_takes: Callable[[], list[TrainingTake]], config: TrainingConfig, run_directory: Path
) -> WindowDataset:
    def build_dataset() -> WindowDataset:
        takes, count = load_takes(), config.scale_count(spec.excerpt_count)
        print(f"{spec.name}: building {count} excerpts", flush=True)
        return concatenate_datasets([build_shard(takes, spec, config, start) for start in range(0, count, SHARD_SIZE)])

    return load_or_build_dataset(run_directory / f"{spec.name}.npz", build_dataset)


def _prepare_run_directory(run_directory: Path, config: TrainingConfig) -> None:
    """Create `run_directory`, or raise `JudgeError` if it holds the checkpoints of another configuration."""
    run_directory.mkdir(parents=True, exist_ok=True)
    config_path = run_directory / "recipe.txt"
    config_text = f"seed {config.seed}, scale {config.scale:g}, {NETWORK_ARGUMENTS}"
    if config_path.exists() and config_path.read_text() != config_text:
        raise JudgeError(
            f"--run '{run_directory}' holds checkpoints of another configuration ({config_path.read_text()}). "
            "Give a new directory."
        )
    config_path.write_text(config_text)


def _train_fault_classifier(
    data_directory: Path, run_directory: Path, config: TrainingConfig, device: str
) -> nn.Module:
    suffix = "".join(f"-without-{name}" for name in config.without)
    spec = DatasetSpec(f"damaged{suffix}", partial(sample_corrupted_takes, without=config.without), 12_000)
    dataset = _load_dataset(spec, lambda: list(read_takes(data_directory)), config, run_directory)
    torch.manual_seed(config.seed)
    network = build_network("faults", NETWORK_ARGUMENTS["faults"]).to(device)
    train_fault_net(
        network,
        dataset._replace(features=dataset.features[:, : len(CHANNELS)]),
        config.scale_count(_FAULT_STEPS),
        config.seed,
        run_directory / f"faults{suffix}.safetensors",
    )
    return network


def train_humanoid_profile(
    data_directory: Path, output_directory: Path, run_directory: Path, config: TrainingConfig, device: str = "cpu"
) -> None:
    """Train on the sets in `data_directory` and write the profile to `output_directory`.

    `run_directory` stores the datasets and checkpoints from which a later call resumes. Cross-validation folds can
    share it, and reuse the files that their exclusions do not affect.
    """
    _prepare_run_directory(run_directory, config)
    load_takes, specs = cache(partial(read_flow_takes, data_directory)), list_flow_datasets(config)

    def load_dataset(purpose: str) -> WindowDataset:
        return _load_dataset(specs[purpose], load_takes, config, run_directory)

    torch.manual_seed(config.seed)
    real, synthetic = (build_network(name, _GLOW_ARGUMENTS).to(device) for name in ("real", "synthetic"))
    assert isinstance(real, Glow) and isinstance(synthetic, Glow)
    train_real_flow(
        real,
        load_dataset("real"),
        config.scale_count(_REAL_STEPS),
        config.seed,
        run_directory / "real.safetensors",
        load_dataset("generated"),
    )
    train_synthetic_flow(
        synthetic,
        real,
        (load_dataset("synthetic"), load_dataset("retargeted"), load_dataset("captured")),
        config.scale_count(_SYNTHETIC_STEPS),
        config.seed,
        run_directory / f"synthetic{config.pack_suffix}.safetensors",
    )
    round_weights_to_float16(real)
    round_weights_to_float16(synthetic)
    held_out = load_dataset("real_held_out"), load_dataset("synthetic_held_out")
    calibration = calibrate_flows(real, synthetic, *held_out, np.random.default_rng(config.seed))
    networks: dict[ModelName, nn.Module] = {"real": real, "synthetic": synthetic}
    if config.keep_fault_net:
        output_directory.mkdir(parents=True, exist_ok=True)
        for name in ("faults.onnx", "faults.safetensors"):  # read first, since the two paths can be the same file
            (output_directory / name).write_bytes((load_profile("humanoid")[0] / name).read_bytes())
    else:
        networks["faults"] = _train_fault_classifier(data_directory, run_directory, config, device)
        round_weights_to_float16(networks["faults"])
    manifest = Manifest(
        version=2, channels=FLOW_CHANNELS, networks=NETWORK_ARGUMENTS, calibration=calibration, training=asdict(config)
    )
    export_profile(output_directory, manifest, networks)
