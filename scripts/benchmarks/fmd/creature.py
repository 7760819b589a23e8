"""Evaluates a non-humanoid profile on dog mocap, cross-validated by take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from sklearn.metrics import roc_auc_score

from motion_judge.api.fmd import measure_fmd
from motion_judge.checks.registry import CHECKS
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult
from motion_judge.scoring.scorer import score_clips
from motion_judge.training.custom_profile import train_profile
from scripts.benchmarks.common.clips import extract_excerpts
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import FaultTrial
from scripts.benchmarks.fmd.perturbations import SKATE_SPEEDS, SMOOTHING_SIGMAS, add_drift
from testkit.fault_injection import (
    FAULT_DURATION_S,
    FAULTS,
    JITTER_DEG,
    POP_DEG,
    RAMP_DURATION_S,
    SKATE_CM_S,
    CorruptedExcerpt,
    smooth_clip,
)

FOLD_COUNT, DRAW_COUNT = 3, 6
_MERGE_DISTANCE = 6  # samples within which two findings of one check are merged
FAULT_KINDS = ("skate", "pop", "jitter")
_FLOWS_ONLY_CONFIG = Config.model_validate(
    {"checks": {check.name: {"enabled": False} for check in CHECKS if check.name != "unlikely_motion"}}
)


class Fold(NamedTuple):
    profile: str
    test_clips: list[Clip]


def train_folds(takes: Sequence[Clip], output_directory: Path) -> Iterator[Fold]:
    """Yield each fold, and train its profile unless `output_directory` already contains it."""
    for fold in range(FOLD_COUNT):
        if not (profile := output_directory / f"dog-{fold}").exists():
            train_profile([take for index, take in enumerate(takes) if index % FOLD_COUNT != fold], out=profile)
        yield Fold(str(profile), [replace(take, action="") for take in takes[fold::FOLD_COUNT]])


def inject_creature_fault(clip: Clip, kind: str, bones: Sequence[str], rng: Generator) -> CorruptedExcerpt:
    """Inject a fault of `kind`, at the scoring benchmark's magnitude, into a clip whose unit is the centimetre."""
    length, margin = 1 if kind == "pop" else round(FAULT_DURATION_S * clip.fps), round(clip.fps / 4)
    start = int(rng.integers(margin, len(clip) - length - margin + 1))
    frames_since_start = np.arange(len(clip))[:, None] - start
    envelope = (
        np.sin(
            np.pi
            / 2
            * np.clip(
                np.minimum(frames_since_start + 1, length - frames_since_start) / (RAMP_DURATION_S * clip.fps), 0, 1
            )
        )
        ** 2
    )
    if kind == "skate":
        corrupted = add_drift(clip, SKATE_CM_S * envelope[:, 0], rng)
    else:
        noise = rng.normal(size=(len(clip), 3))
        spike = (frames_since_start == 0) * POP_DEG * noise / np.linalg.norm(noise, axis=1, keepdims=True)
        delta_rotations = Rotation.from_rotvec(
            spike if kind == "pop" else envelope * noise * JITTER_DEG / 3**0.5, degrees=True
        )
        rotations, bone = clip.rotations.copy(), clip.skeleton.names.index(rng.choice(bones))
        rotations[:, bone] = (Rotation.from_quat(rotations[:, bone], scalar_first=True) * delta_rotations).as_quat(
            scalar_first=True
        )
        corrupted = replace(clip, rotations=rotations)
    return CorruptedExcerpt(corrupted, start, start + length - 1)


def _run_trials(fold: Fold, config: Config, kinds: Sequence[str]) -> Iterator[FaultTrial]:
    """Yield the trials of `fold`. A fault may be injected into any modelled joint except the feet."""
    creature = load_profile(fold.profile)[1].creature
    assert creature
    bones = [joint.bone for joint in creature.joints if not joint.foot]

    def score_clip(clip: Clip) -> ClipResult:
        return score_clips([clip], config, profile=fold.profile)[0]

    for index, clip in enumerate(extract_excerpts(fold.test_clips, 100)):
        clean_result = score_clip(clip)
        for kind in kinds:
            for draw in range(DRAW_COUNT):
                corrupted = inject_creature_fault(
                    clip, kind, bones, np.random.default_rng([len(clip), index, FAULT_KINDS.index(kind), draw])
                )
                yield FaultTrial(kind, 1.0, corrupted, clean_result, score_clip(corrupted.clip))


def _compute_auroc(trials: Sequence[FaultTrial], use_whole_excerpt: bool) -> float:
    """Return the AUROC of the peak heat, for corrupted against clean excerpts."""
    peaks = [
        max(
            result.heat["body"][
                slice(None) if use_whole_excerpt else slice(trial.corrupted.start, trial.corrupted.end + 1)
            ]
        )
        for trial in trials
        for result in (trial.clean_result, trial.result)
    ]
    return float(roc_auc_score([0, 1] * len(trials), peaks)) if trials else np.nan


def _is_clean_near_fault(trial: FaultTrial) -> bool:
    """Return whether the clean excerpt has no nearby finding with which the injected fault would merge."""
    return not any(
        finding.check == FAULTS[trial.kind][1]
        and finding.start <= trial.corrupted.end + _MERGE_DISTANCE
        and finding.end >= trial.corrupted.start - _MERGE_DISTANCE
        for finding in trial.clean_result.findings
    )


def report_dog_detection(folds: Sequence[Fold]) -> None:
    all_trials = [trial for fold in folds for trial in _run_trials(fold, Config(), FAULT_KINDS)]
    flow_trials = [trial for fold in folds for trial in _run_trials(fold, _FLOWS_ONLY_CONFIG, FAULT_KINDS[1:])]
    rows = []
    for kind in FAULT_KINDS:
        kind_trials, kind_flow_trials = (
            [trial for trial in trials if trial.kind == kind] for trials in (all_trials, flow_trials)
        )
        detection_rates = [
            compute_fraction(bool(trial.true_positives) for trial in subset)
            for subset in (kind_trials, filter(_is_clean_near_fault, kind_trials))
        ]
        rows.append(
            [
                kind,
                len(kind_trials),
                *detection_rates,
                _compute_auroc(kind_flow_trials, False),
                _compute_auroc(kind_flow_trials, True),
            ]
        )
    overall_rates = [
        compute_fraction(bool(trial.true_positives) for trial in subset)
        for subset in (all_trials, filter(_is_clean_near_fault, all_trials))
    ]
    rows.append(
        ["all", len(all_trials), *overall_rates, _compute_auroc(flow_trials, False), _compute_auroc(flow_trials, True)]
    )
    header = [
        "Fault",
        "Trials",
        "Detected",
        "Detected, if clean before",
        "Glow's AUROC, on its frames",
        "On the excerpt",
    ]
    print_table("The dog, per cent", header, rows)
    clean_results = [trial.clean_result for trial in all_trials[:: len(FAULT_KINDS) * DRAW_COUNT]]
    flagged_count = sum(any(finding.severity != "info" for finding in result.findings) for result in clean_results)
    failed_count = sum(not result.passed for result in clean_results)
    print(f"\nOf {len(clean_results)} clean excerpts, {failed_count} fail and {flagged_count} have findings.")


def report_dog_fmd(folds: Sequence[Fold]) -> None:
    """Print the FMD of each corrupted set. Each fold has its own encoder, so rows are not comparable."""
    rows = []
    for index, (profile, takes) in enumerate(folds):
        rng = np.random.default_rng(index)
        sets = [[smooth_clip(take, sigma / 30) for take in takes] for sigma in SMOOTHING_SIGMAS]
        sets += [[add_drift(take, np.full(len(take), 100 * speed), rng) for take in takes] for speed in SKATE_SPEEDS]
        rows.append([index, *(f"{result.fmd:.2f}" for result in measure_fmd(takes, *sets, profile=profile).results)])
    header = ["Fold", *(f"sigma {sigma}" for sigma in SMOOTHING_SIGMAS), *(f"skate {speed}" for speed in SKATE_SPEEDS)]
    print_table("The dog's FMD, each corrupted set against its clean takes", header, rows)
