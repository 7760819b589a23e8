"""`python -m scripts.benchmarks.scoring PART DATA` prints one part of docs/benchmarks.md."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config
from motion_judge.scoring.scorer import score_clips
from motion_judge.training.data.dataset import is_held_out
from scripts.benchmarks.common.clips import (
    DEVELOPMENT_STUDIOS,
    GENERATED_STUDIOS,
    MOCAP_STUDIOS,
    extract_excerpts,
    read_studio_clips,
)
from scripts.benchmarks.common.options import DataArgument, DevelopmentOption
from scripts.benchmarks.common.trials import ScoreFunction
from scripts.benchmarks.scoring import detection, false_positives, likelihood_table, poses, separation
from testkit.fault_injection import FAULTS, add_rotation_noise
from testkit.pose_faults import DEVELOPMENT_FAULTS, HOLDOUT_FAULTS

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
FoldsArgument = Annotated[list[str], typer.Argument(help="Profiles trained with --without.")]
# The fault classifier's label for each fault kind. It is never trained on the other kinds.
TRAINING_LABEL_BY_FAULT = {"pop": "pop", "splice": "pop", "jitter": "jitter", "twist": "pose", "knee": "pose"}
NATURAL_FILE_PATTERNS = {
    "generated": "natural/generated/*",
    "style transfer": "natural/style-transfer/*.bvh",
    "style transfer, raw": "natural/style-transfer/*_raw.bvh",
    "kimodo": "test/kimodo/*.bvh",
    "kinect": "natural/uiprmd/kinect/*.bvh",
    "vicon": "natural/uiprmd/vicon/*.npz",
}


def _make_scorer(profile: str, disabled_check: str | None = None) -> ScoreFunction:
    config = Config.model_validate({"checks": {disabled_check: {"enabled": False}} if disabled_check else {}})
    return lambda clip: score_clips([clip], config, profile=profile)[0]


def _load_excerpts(data: Path, studios: tuple[str, ...], max_excerpts: int) -> dict[str, list[Clip]]:
    return {studio: extract_excerpts(list(read_studio_clips(data, studio)), max_excerpts) for studio in studios}


def _map_exclusions_to_profiles(folds: list[str]) -> dict[str, str]:
    """Map each pack or fault kind that was excluded from training to the profile in `folds` that excludes it."""
    return {name: fold for fold in folds for name in load_profile(fold)[1].training["without"]}


@app.command("faults")
def measure_fault_detection(
    data: DataArgument, profile: str = "humanoid", max_excerpts: int = 60, development: DevelopmentOption = False
) -> None:
    """Measure detection of the nine fault kinds and of over-smoothing, in excerpts of 3 to 5 s."""
    detection.report_faults(
        _load_excerpts(data, DEVELOPMENT_STUDIOS if development else MOCAP_STUDIOS + GENERATED_STUDIOS, max_excerpts),
        _make_scorer(profile),
    )


@app.command("poses")
def measure_pose_faults(
    data: DataArgument, profile: str = "humanoid", max_excerpts: int = 8, development: DevelopmentOption = False
) -> None:
    """Measure how often whole-clip and local faults of the pose fail the run, in excerpts of 3 to 5 s."""
    studios = _load_excerpts(
        data, DEVELOPMENT_STUDIOS if development else MOCAP_STUDIOS + GENERATED_STUDIOS, max_excerpts
    )
    poses.report_pose_faults("Kinds known during development", DEVELOPMENT_FAULTS, studios, _make_scorer(profile))
    if not development:
        poses.report_pose_faults("Kinds written afterwards", HOLDOUT_FAULTS, studios, _make_scorer(profile))


@app.command("clean")
def measure_clean_mocap(data: DataArgument, profile: str = "humanoid", development: DevelopmentOption = False) -> None:
    """Score whole mocap clips, unmodified and with added rotation noise."""
    studios = DEVELOPMENT_STUDIOS if development else MOCAP_STUDIOS
    false_positives.report_mocap(
        {studio: list(read_studio_clips(data, studio)) for studio in studios}, _make_scorer(profile)
    )


@app.command("packs")
def measure_keyframed_packs(data: DataArgument, folds: FoldsArgument) -> None:
    """Score each keyframed pack with a profile that was trained without it."""
    false_positives.report_packs(data, _map_exclusions_to_profiles(folds), _load_excerpts(data, MOCAP_STUDIOS, 40))


@app.command("unseen")
def measure_unseen_faults(data: DataArgument, folds: FoldsArgument, max_excerpts: int = 30) -> None:
    """Measure each fault kind with a profile that was trained without it."""
    profiles = {
        kind: _map_exclusions_to_profiles(folds)[TRAINING_LABEL_BY_FAULT[kind]]
        if kind in TRAINING_LABEL_BY_FAULT
        else "humanoid"
        for kind in FAULTS
    }
    scorers = {
        kind: (_make_scorer(profile), _make_scorer(profile, FAULTS[kind][1])) for kind, profile in profiles.items()
    }
    detection.report_unseen_faults(_load_excerpts(data, MOCAP_STUDIOS + GENERATED_STUDIOS, max_excerpts), scorers)


@app.command("sigma")
def measure_sigma_separation(
    data: DataArgument, profile: str = "humanoid", development: DevelopmentOption = False
) -> None:
    """Measure the real flow's sigma and the verdict on mocap, against generated motion and other sensors."""

    def read_files(pattern: str, held_out_set: str | None = None) -> list[Clip]:
        paths = [
            path for path in sorted(data.glob(pattern)) if not held_out_set or is_held_out(held_out_set, path.stem)
        ]
        paths = [path for path in paths if path.suffix in (".bvh", ".npz")]
        return [replace(clip, action="") for path in paths for clip in read_clips(path)]

    if development:
        others = {
            name: extract_excerpts(read_files(f"train/{name}/**/*.bvh", name), 60)
            for name in ("cmu-full", "rocketbox", "cmu-daz")
        }
    else:
        others = {name: read_files(pattern) for name, pattern in NATURAL_FILE_PATTERNS.items()}
    mocap = _load_excerpts(data, DEVELOPMENT_STUDIOS if development else MOCAP_STUDIOS, 60)
    separation.report_separation(mocap, others, _make_scorer(profile))


@app.command("table")
def measure_likelihood_table(
    data: DataArgument, fold: str, flattened: Path | None = None, plot: Path | None = None
) -> None:
    """Reproduce the paper's Table I. The packs that the profile FOLD excludes form the keyframed row."""
    real = [clip for clips in _load_excerpts(data, MOCAP_STUDIOS, 60).values() for clip in clips]
    retargeted = [path for path in sorted((data / "train/cmu-daz").glob("*.bvh")) if is_held_out("cmu-daz", path.stem)]
    sets = {
        "real": real,
        "keyframed": [
            clip for pack in _map_exclusions_to_profiles([fold]) for clip in false_positives.read_pack_clips(data, pack)
        ],
        "retargeted": extract_excerpts([read_clips(path)[0] for path in retargeted], 150),
        "generated": [clip for studio in GENERATED_STUDIOS for clip in read_studio_clips(data, studio)],
        "corrupted": [add_rotation_noise(clip, np.random.default_rng(index)) for index, clip in enumerate(real)],
    }
    likelihood_table.report_table(sets, fold, flattened)
    if plot:
        likelihood_table.draw_latents(sets, fold, plot)


app()
