"""Implements `motion-judge train`, which trains a profile on a user's motion.

The profile is built in a run directory beside the output directory, and is renamed into place when complete.
"""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.batch.inputs import PathName
from motion_judge.batch.motion_sets import iter_clips_by_file
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.embedder import ClipEmbedder
from motion_judge.fmd.encoder import DEFAULT_WINDOW, EncoderManifest
from motion_judge.fmd.estimation import compute_noise_floor, estimate_fmd
from motion_judge.fmd.features import BODY_TIERS, compute_creature_features
from motion_judge.fmd.statistics import InsufficientDataError
from motion_judge.formats.selection import Selection
from motion_judge.inference.engine import validate_device
from motion_judge.inference.torch_engine import TorchEngine, list_gpu_devices
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import Manifest, load_profile
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.creature import Creature
from motion_judge.schema.config import Config
from motion_judge.training.data.custom_dataset import CustomDataset, build_custom_dataset
from motion_judge.training.data.window_sampler import WindowDataset, sample_excerpts
from motion_judge.training.encoders import measure_takes, write_references
from motion_judge.training.model_export import export_encoders, export_profile
from motion_judge.training.profile_directory import check_output_directory, copy_networks, install_profile
from motion_judge.training.results import TrainingKind, TrainingReport
from motion_judge.training.trainers.autoencoder import (
    EMBEDDING_SIZE,
    TRANSFORMER_SIZES,
    compute_reconstruction_error,
    degrade_take,
    features_to_dataset,
    train_autoencoder,
)
from motion_judge.training.trainers.custom_flows import (
    CREATURE_GLOW_ARGUMENTS,
    TrainedFlows,
    TrainingRun,
    augment_take,
    compute_step_count,
    fine_tune_flow,
    train_flows_from_scratch,
)


def train_profile(
    *motion: PathName | Sequence[Clip],
    out: PathName,
    overwrite: bool = False,
    from_scratch: bool = False,
    scale: float = 1.0,
    seed: int = 0,
    selection: Selection | None = None,
    config: PathName | Config | None = None,
    device: str = "auto",
) -> TrainingReport:
    """Train a profile on `motion`, write it to the directory `out`, and return the training report.

    Humanoid motion fine-tunes the built-in profile unless `from_scratch` is set. Any other skeleton is trained from
    scratch. `scale` multiplies the step count. Progress is printed, and an identical call resumes an interrupted run.
    """
    directory = Path(out).resolve()
    check_output_directory(directory, overwrite)
    if not 0 < scale <= 100 or seed < 0:
        raise JudgeError(
            f"The scale must be above 0 and at most 100, and the seed at least 0, not {scale:g} and {seed}."
        )
    validate_device(device)
    device = next(iter(list_gpu_devices()), "cpu") if device == "auto" else device.removeprefix("torch-")
    base_directory, base_manifest = load_profile("humanoid")
    networks: Any = TorchEngine(base_directory, dict(base_manifest.networks.items()), device).networks
    print("Reading the motion.", flush=True)
    dataset, read_errors = _read_dataset(motion, selection or Selection(), config)
    run_hash = hashlib.sha256(repr((from_scratch, scale, seed, base_manifest.calibration)).encode())
    for take in dataset.takes:
        run_hash.update(take.clip.rotations.tobytes() + take.clip.positions.tobytes())
    run = TrainingRun(directory.with_name(f"{directory.name}.run-{run_hash.hexdigest()[:8]}"), seed, scale, device)
    staging_directory = run.directory / "profile"
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(parents=True)
    print(f"Checkpoints are in {run.directory}. If this stops, the same command resumes from them.", flush=True)
    reconstruction = None
    print(
        f"Training on {len(dataset.get_split(False))} takes, with {len(dataset.get_split(True))} held out.", flush=True
    )
    if dataset.creature:
        arguments = {"limbs": dataset.creature.channel_joints, **CREATURE_GLOW_ARGUMENTS}
        flows = train_flows_from_scratch(dataset, arguments, run)
        reconstruction = _train_encoder(dataset, dataset.creature, staging_directory, run)
        manifest = Manifest(
            networks=dict.fromkeys(flows.networks, arguments), calibration=flows.calibration, creature=dataset.creature
        )
    else:
        flows = (
            train_flows_from_scratch(dataset, base_manifest.networks["real"], run)
            if from_scratch
            else fine_tune_flow(dataset, base_manifest, networks, run)
        )
        copy_networks(base_directory, staging_directory)
        manifest = base_manifest.model_copy(update={"calibration": flows.calibration})
    print("Exporting, and measuring the reference for FMD.", flush=True)
    export_profile(staging_directory, manifest, flows.networks)
    report = _build_report(
        dataset, flows, run, "creature" if dataset.creature else "humanoid" if from_scratch else "tuned"
    )
    report.reconstruction = reconstruction
    _measure_references(dataset, staging_directory, report)
    export_profile(
        staging_directory,
        manifest.model_copy(update={"training": report.model_dump(exclude={"left_out", "unread"})}),
        {},
    )
    install_profile(staging_directory, directory, overwrite)
    shutil.rmtree(run.directory)
    return report.model_copy(update={"left_out": dataset.skip_reasons, "unread": read_errors})


def _read_dataset(
    motion: Sequence[PathName | Sequence[Clip]], selection: Selection, config: PathName | Config | None
) -> tuple[CustomDataset, list[str]]:
    """Return the dataset of the clips in `motion`, and an error message for each unreadable file."""
    read_errors: list[str] = []
    files = [
        (clips, file_config)
        for source in motion
        for _, clips, file_config in iter_clips_by_file(source, selection, config, read_errors)
        if clips
    ]
    if read_errors and not files:
        raise JudgeError(read_errors[0])
    return build_custom_dataset(files), read_errors


def _train_encoder(dataset: CustomDataset, creature: Creature, staging_directory: Path, run: TrainingRun) -> float:
    """Train and export the FMD encoder of `creature`, and return its held-out reconstruction error."""

    def build_dataset(held_out: bool, count: int) -> WindowDataset:
        rng = np.random.default_rng([run.seed, held_out])
        takes = (
            degrade_take(augment_take(take, rng), rng)
            for take in sample_excerpts(dataset.get_split(held_out), rng, 40, 160)
        )
        return features_to_dataset(
            compute_creature_features(creature, *take.clip.get_world_transforms())
            for take in islice(takes, run.scale_count(count))
        )

    steps = min(compute_step_count(dataset), 2000)
    training_dataset = build_dataset(False, steps)
    arguments = {"channels": training_dataset.features.shape[1], "code": EMBEDDING_SIZE} | TRANSFORMER_SIZES["shipped"]
    checkpoint = run.directory / "encoder.safetensors"
    model = train_autoencoder(
        "transformer", arguments, training_dataset, run.scale_count(steps), checkpoint, seed=run.seed, device=run.device
    )
    export_encoders(
        staging_directory, EncoderManifest(networks={"transformer": arguments}), {"transformer": model["encoder"]}
    )
    return compute_reconstruction_error(model, build_dataset(True, 100), DEFAULT_WINDOW)


def _build_report(dataset: CustomDataset, flows: TrainedFlows, run: TrainingRun, kind: TrainingKind) -> TrainingReport:
    training_seconds, held_out_seconds = (
        round(sum(len(take.clip) for take in dataset.get_split(is_held_out)) / MODEL_FPS, 1)
        for is_held_out in (False, True)
    )
    return TrainingReport(
        kind=kind,
        seed=run.seed,
        scale=run.scale,
        training_seconds=training_seconds,
        held_out_seconds=held_out_seconds,
        held_out=[take.clip.action for take in dataset.get_split(True)],
        flow=flows.trained_flow,
        log_likelihood=flows.likelihoods,
        feet=[joint.bone for joint in dataset.creature.joints if joint.foot] if dataset.creature else [],
    )


def _measure_references(dataset: CustomDataset, staging_directory: Path, report: TrainingReport) -> None:
    """Write the FMD references of all takes, and set `report.fmd` and `report.noise_floor`.

    If no clip fills a window, the profile has no reference.
    """
    has_legs = all({"left_lower_leg", "right_lower_leg"} <= take.roles for take in dataset.takes)
    tiers = BODY_TIERS[:1] if dataset.creature else BODY_TIERS if has_legs else BODY_TIERS[1:]
    with suppress(InsufficientDataError):
        write_references(staging_directory, dataset.takes, tiers)
        embedder = ClipEmbedder(str(staging_directory), body=tiers[0], device="cpu")
        training, held_out = (measure_takes(embedder, dataset.get_split(is_held_out)) for is_held_out in (False, True))
        report.fmd = round(estimate_fmd(training, held_out).fmd, 2)
        report.noise_floor = round(compute_noise_floor(training, held_out), 2)
