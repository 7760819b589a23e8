"""Trains the two flows of a profile on a user's motion, by fine-tuning the built-in flows or from scratch."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator
from torch import Tensor, nn

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.networks.glow import Glow
from motion_judge.networks.registry import build_network
from motion_judge.profiles.calibration import Calibration
from motion_judge.profiles.manifest import Manifest, ModelName
from motion_judge.rig.creature import Creature
from motion_judge.rig.features import OPTIONAL_PARTS, WINDOW_LENGTH, pad_features
from motion_judge.training.calibration import calibrate_flows
from motion_judge.training.data import augmentation
from motion_judge.training.data.custom_dataset import CreatureTake, CustomDataset
from motion_judge.training.data.dataset import TrainingTake
from motion_judge.training.data.window_sampler import (
    WINDOW_LENGTHS,
    WindowDataset,
    build_window_dataset,
    sample_excerpts,
)
from motion_judge.training.model_export import round_weights_to_float16
from motion_judge.training.trainers.autoencoder import features_to_dataset
from motion_judge.training.trainers.flows import (
    TRAINING_NOISE_STD,
    batch_to_inputs,
    compute_log_likelihood,
    train_real_flow,
    train_synthetic_flow,
)
from motion_judge.training.trainers.loop import fit_model, scale_count

CREATURE_GLOW_ARGUMENTS = {"steps": [1, 1, 1, 1], "hidden": 32}
_CALIBRATION_SAMPLE_COUNT = 150  # held-out excerpts, and windows of each length


@dataclass(frozen=True)
class TrainingRun:
    directory: Path  # holds the checkpoints
    seed: int
    scale: float
    device: str

    def scale_count(self, count: float) -> int:
        return scale_count(count, self.scale)


@dataclass(frozen=True)
class TrainedFlows:
    networks: dict[ModelName, nn.Module]
    calibration: Calibration
    trained_flow: ModelName  # the flow that was trained on the user's motion
    likelihoods: dict[str, float]  # log-likelihoods under `trained_flow`, in nats per dimension


def augment_take(take: TrainingTake, rng: Generator, offset_std: float = 0.05) -> TrainingTake:
    """Randomise the speed, joint amplitudes and mean pose of `take`.

    `offset_std` is the pose offset's deviation in radians.
    """
    take = augmentation.retime_take(take, np.exp(rng.uniform(-0.25, 0.25)))
    joint_count = take.clip.rotations.shape[1]
    mean = rot.normalize_vectors(take.clip.rotations.mean(axis=0))
    deviations = rot.quat_to_rotvec(rot.get_relative_quats(mean, take.clip.rotations)) * rng.uniform(
        0.75, 1.25, (joint_count, 1)
    )
    rotations = rot.multiply_quats(mean, rot.rotvec_to_quat(deviations + rng.normal(0, offset_std, (joint_count, 3))))
    rotations[:, 0] = take.clip.rotations[:, 0]
    return take.replace_poses(rotations, take.clip.positions)


def build_flow_dataset(
    custom_dataset: CustomDataset, held_out: bool, count: int, seed: int, augment: bool = True
) -> WindowDataset:
    """Return the features of `count` excerpts of the split `held_out`, augmented if `augment` is set."""
    rng = np.random.default_rng([seed, held_out])
    excerpts = islice(sample_excerpts(custom_dataset.get_split(held_out), rng), count)

    def augment_humanoid_take(take: TrainingTake) -> tuple[TrainingTake, None]:
        take = augmentation.mirror_take(take) if augment and rng.random() < 0.5 else take
        return augment_take(take, rng) if augment and rng.random() < 0.8 else take, None

    def compute_creature_excerpt(creature: Creature, take: TrainingTake) -> FloatArray:
        """Return the features of `take`.

        Augmentation drops the high-frequency detail in 10% of them, as at a low fps.
        """
        assert isinstance(take, CreatureTake)
        augmented = augment_take(take, rng, rng.lognormal(-2, 0.7)) if augment and rng.random() < 0.8 else take
        indices = np.linspace(0, len(take.clip) - 1, len(augmented.clip)).round().astype(np.intp)
        return pad_features(
            creature.compute_features(*augmented.clip.get_world_transforms())
            + take.detail[indices] * (not augment or rng.random() < 0.9)
        )

    if custom_dataset.creature:
        return features_to_dataset(
            (compute_creature_excerpt(custom_dataset.creature, take) for take in excerpts), len(OPTIONAL_PARTS)
        )
    return build_window_dataset(map(augment_humanoid_take, excerpts), rng)


def simulate_keyframing(dataset: WindowDataset, rng: Generator) -> WindowDataset:
    """Return a copy of `dataset` with each excerpt replaced by splines through sparse random keyframes."""
    features = dataset.features.copy()
    for start, end in pairwise(dataset.bounds):
        keys = np.cumsum(np.maximum(rng.gamma(4, rng.uniform(1, 3), end - start), 2)).astype(int)
        keys = np.unique(np.r_[0, keys[keys < end - start], end - start - 1])
        features[start:end] = PchipInterpolator(keys, features[start + keys])(np.arange(end - start))
    return dataset._replace(features=features)


@torch.no_grad()
def _compute_median_likelihood(flow: nn.Module, dataset: WindowDataset) -> float:
    rng = np.random.default_rng(0)
    return round(
        float(
            compute_log_likelihood(
                flow, *batch_to_inputs(flow, dataset.sample_batch(rng, 100, WINDOW_LENGTH), rng)
            ).median()
        ),
        3,
    )


def _compute_split_likelihoods(flow: nn.Module, custom_dataset: CustomDataset, seed: int) -> dict[str, float]:
    splits = {"training": False, "held_out": True}
    return {
        name: _compute_median_likelihood(flow, build_flow_dataset(custom_dataset, is_held_out, 60, seed, False))
        for name, is_held_out in splits.items()
    }


def compute_step_count(custom_dataset: CustomDataset) -> int:
    """Return one step per 4 training frames, clamped to 400 to 8000, so that a small dataset is not overfitted."""
    return int(np.clip(sum(len(take.clip) for take in custom_dataset.get_split(False)) / 4, 400, 8000))


def train_flows_from_scratch(
    custom_dataset: CustomDataset, arguments: Mapping[str, Any], run: TrainingRun
) -> TrainedFlows:
    """Train the real flow on `custom_dataset`, and the synthetic flow on the same motion reduced to keyframes."""
    torch.manual_seed(run.seed)
    rng, steps = np.random.default_rng(run.seed), compute_step_count(custom_dataset)
    real, synthetic = (build_network(name, arguments).to(run.device) for name in ("real", "synthetic"))
    assert isinstance(real, Glow) and isinstance(synthetic, Glow)
    dataset = build_flow_dataset(custom_dataset, False, run.scale_count(steps), run.seed)
    train_real_flow(real, dataset, run.scale_count(steps), run.seed, run.directory / "real.safetensors")
    keyframed, checkpoint = simulate_keyframing(dataset, rng), run.directory / "synthetic.safetensors"
    train_synthetic_flow(
        synthetic, real, (keyframed, keyframed, dataset), run.scale_count(steps / 4), run.seed, checkpoint
    )
    round_weights_to_float16(real)
    round_weights_to_float16(synthetic)
    held_out = build_flow_dataset(
        custom_dataset, True, window_count := run.scale_count(_CALIBRATION_SAMPLE_COUNT), run.seed
    )
    calibration = calibrate_flows(real, synthetic, held_out, simulate_keyframing(held_out, rng), rng, window_count)
    return TrainedFlows(
        {"real": real, "synthetic": synthetic},
        calibration,
        "real",
        _compute_split_likelihoods(real, custom_dataset, run.seed),
    )


def fine_tune_flow(
    custom_dataset: CustomDataset, base_manifest: Manifest, networks: dict[ModelName, nn.Module], run: TrainingRun
) -> TrainedFlows:
    """Fine-tune and recalibrate the flow that `custom_dataset` is classified under. The other flow is unchanged."""
    initial_likelihoods = {
        name: _compute_split_likelihoods(networks[name], custom_dataset, run.seed)
        for name in networks
        if name != "faults"
    }
    log_likelihood_ratio = initial_likelihoods["real"]["training"] - initial_likelihoods["synthetic"]["training"]
    flow_name: Literal["real", "synthetic"] = (
        "real" if log_likelihood_ratio > base_manifest.calibration.balance else "synthetic"
    )
    flow, steps = networks[flow_name], run.scale_count(max(compute_step_count(custom_dataset) / 2, 300))
    dataset = build_flow_dataset(custom_dataset, False, 2 * steps, run.seed)

    def compute_loss(rng: Generator) -> Tensor:
        log_likelihoods = compute_log_likelihood(
            flow,
            *batch_to_inputs(flow, dataset.sample_batch(rng, 32, rng.choice(WINDOW_LENGTHS)), rng, TRAINING_NOISE_STD),
        )
        return -log_likelihoods.asinh().mean()  # asinh down-weights outliers, since user motion also has faults

    fit_model(
        flow,
        compute_loss,
        steps=steps,
        learning_rate=4e-4,
        seed=run.seed,
        checkpoint=run.directory / f"{flow_name}.safetensors",
    )
    round_weights_to_float16(flow)
    held_out = build_flow_dataset(
        custom_dataset, True, window_count := run.scale_count(_CALIBRATION_SAMPLE_COUNT), run.seed
    )
    flow_calibration = calibrate_flows(
        flow, flow, held_out, held_out, np.random.default_rng(run.seed), window_count
    ).real
    likelihoods = _compute_split_likelihoods(flow, custom_dataset, run.seed) | {
        "held_out_before": initial_likelihoods[flow_name]["held_out"]
    }
    return TrainedFlows(
        {flow_name: flow},
        base_manifest.calibration.model_copy(update={flow_name: flow_calibration}),
        flow_name,
        likelihoods,
    )
