"""`python -m scripts.benchmarks.fmd PART DATA` prints figures for docs/fmd.md and docs/profiles.md."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.formats.registry import read_clips
from scripts.benchmarks.common.options import DataArgument, DevelopmentOption
from scripts.benchmarks.fmd import noise_floor, sensitivity
from scripts.benchmarks.fmd.ablation import report_designs
from scripts.benchmarks.fmd.creature import report_dog_detection, report_dog_fmd, train_folds
from scripts.benchmarks.fmd.perturbations import read_clean_clips

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command("sets")
def measure_sets(
    data: DataArgument,
    profile: str = "humanoid",
    development: DevelopmentOption = False,
) -> None:
    """Measure sensitivity to smoothing, skating, window length, frame rate and sample size, for both encoders."""
    poses = sensitivity.compute_perturbed_poses(list(read_clean_clips(data, development)))
    for encoder in ("transformer", "conv"):
        sensitivity.report_corruptions(poses, profile, encoder, "full")
        sensitivity.report_neutral_perturbations(poses, profile, encoder)
        sensitivity.report_sample_size(poses, profile, encoder)
    sensitivity.report_corruptions(poses, profile, "transformer", "upper")
    noise_floor.report_noise_floor(poses, profile)
    noise_floor.report_quality_and_variety(poses, profile)
    noise_floor.report_single_clips(poses, profile)


@app.command("designs")
def compare_designs(data: DataArgument) -> None:
    """Compare encoder sizes, with and without the structure loss."""
    report_designs(data / "train", sensitivity.compute_perturbed_poses(list(read_clean_clips(data, False))))


@app.command("dog")
def measure_dog_profile(
    data: DataArgument, profiles: Annotated[Path, typer.Argument(help="A directory for the folds' profiles.")]
) -> None:
    """Train and evaluate a profile for the dog, cross-validated by take."""
    takes = [read_clips(path)[0] for path in sorted((data / "train" / "dog").glob("*.bvh"))]
    folds = list(train_folds(takes, profiles))
    report_dog_detection(folds)
    report_dog_fmd(folds)


app()
