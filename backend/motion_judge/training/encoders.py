"""`python -m motion_judge.training.encoders DATA -o PROFILE` trains the FMD encoders and computes the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.random import Generator

from motion_judge.common.array_types import FloatArray
from motion_judge.fmd.embedder import ClipEmbedder, get_reference_path
from motion_judge.fmd.encoder import EncoderManifest, EncoderName
from motion_judge.fmd.estimation import compute_single_clip_noise_floor
from motion_judge.fmd.features import BODY_TIERS, compute_humanoid_features
from motion_judge.fmd.statistics import MAX_RUN_LENGTH, SetStatistics
from motion_judge.training.data import augmentation
from motion_judge.training.data.dataset import FOOT_SKATE_SETS, TrainingTake, read_takes
from motion_judge.training.data.window_sampler import WindowDataset, sample_excerpts
from motion_judge.training.model_export import export_encoders
from motion_judge.training.trainers.autoencoder import (
    CONV_SIZE,
    EMBEDDING_SIZE,
    STRUCTURE_LOSS_WEIGHT,
    TRANSFORMER_SIZES,
    compute_reconstruction_error,
    degrade_take,
    features_to_dataset,
    train_autoencoder,
)

_EVALUATION_WINDOW_LENGTHS = (15, 28, 30, 32, 45, 60)
_MAX_REFERENCE_FRAMES = 600  # per take, so that a few long takes do not dominate the reference


def measure_takes(embedder: ClipEmbedder, takes: Sequence[TrainingTake]) -> SetStatistics:
    """Return the FMD statistics of those `takes` that fill at least one window."""
    return embedder.compute_statistics(
        filter(None, (embedder.embed_poses(take.clip.action, *take.clip.get_world_transforms()) for take in takes))
    )


def write_references(profile: Path, takes: Sequence[TrainingTake], tiers: Sequence[str] = BODY_TIERS) -> None:
    """Write the reference statistics of `takes` into `profile`, one file for each body tier in `tiers`.

    Each file includes the single-clip noise floor by window count, so that `score` need not compute it.
    """
    for tier in tiers:
        embedder = ClipEmbedder(str(profile.resolve()), body=tier, device="cpu")
        statistics = measure_takes(embedder, takes)
        noise_floors = {
            count: round(compute_single_clip_noise_floor(statistics, count), 3)
            for count in range(3, MAX_RUN_LENGTH + 1)
        }
        replace(statistics, metadata=statistics.metadata.model_copy(update={"floors": noise_floors})).save_archive(
            get_reference_path(profile, tier)
        )


def build_humanoid_dataset(takes: Sequence[TrainingTake], count: int, seed: int) -> WindowDataset:
    """Return the FMD features of `count` augmented and degraded excerpts of `takes`."""

    def generate_features(rng: Generator) -> Iterator[FloatArray]:
        for take in sample_excerpts(takes, rng, 40, 160):
            positions = degrade_take(augmentation.apply_augmentations(take, rng), rng).clip.get_world_transforms()[1]
            yield compute_humanoid_features(positions, "full" if rng.random() < 0.75 else "upper")

    return features_to_dataset(islice(generate_features(np.random.default_rng(seed)), count))


def train_encoders(
    takes: Sequence[TrainingTake],
    output_directory: Path,
    run_directory: Path,
    size: str,
    steps: int,
    structure_weight: float,
    seed: int,
    device: str,
) -> None:
    """Train both autoencoders with the same windows, loss and `steps`, then export the encoders and the references."""
    dataset = build_humanoid_dataset([take for take in takes if not take.held_out], 2 * steps, seed)
    held_out = build_humanoid_dataset([take for take in takes if take.held_out], 600, seed)
    io_sizes = {"channels": dataset.features.shape[1], "code": EMBEDDING_SIZE}
    networks: dict[EncoderName, dict[str, int]] = {
        "transformer": io_sizes | TRANSFORMER_SIZES[size],
        "conv": io_sizes | CONV_SIZE,
    }
    record: dict[str, Any] = {"steps": steps, "structure": structure_weight, "seed": seed}
    run_directory = run_directory / "-".join(map(str, [size, *record.values()]))
    run_directory.mkdir(parents=True, exist_ok=True)
    models = {
        name: train_autoencoder(
            name,
            arguments,
            dataset,
            steps,
            run_directory / f"{name}.safetensors",
            seed=seed,
            device=device,
            structure_weight=structure_weight,
        )
        for name, arguments in networks.items()
    }
    record["held_out_error"] = {
        name: {length: compute_reconstruction_error(model, held_out, length) for length in _EVALUATION_WINDOW_LENGTHS}
        for name, model in models.items()
    }
    manifest = EncoderManifest(networks=networks, training=record)
    export_encoders(output_directory, manifest, {name: model["encoder"] for name, model in models.items()})
    clean_takes = [take for take in takes if not take.is_keyframed and take.set_name not in FOOT_SKATE_SETS]
    write_references(output_directory, [take.slice_frames(0, _MAX_REFERENCE_FRAMES) for take in clean_takes])


def main(
    data: Annotated[Path, typer.Argument(help="The directory with cmu, cmu-daz, accad, o3de and keyframed.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="A humanoid profile. Its fmd directory is written.")],
    run: Annotated[Path, typer.Option(help="Checkpoint directory, for resuming.")] = Path("runs/fmd"),
    paper: Annotated[bool, typer.Option(help="The paper's 8 + 8 layers and 8 heads.")] = False,
    steps: int = 750,
    structure: Annotated[
        float, typer.Option(help="The structure loss's weight; the paper has none.")
    ] = STRUCTURE_LOSS_WEIGHT,
    seed: int = 0,
    device: Annotated[str, typer.Option(help="cpu, cuda or mps.")] = "cpu",
) -> None:
    """Train the Transformer and the Conv1D autoencoder, and measure the built-in reference."""
    train_encoders(list(read_takes(data)), out, run, "paper" if paper else "shipped", steps, structure, seed, device)


if __name__ == "__main__":
    typer.run(main)
