"""Measures fault detection by the expected check, and the heat on fault kinds excluded from training."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from motion_judge.motion.clip import Clip
from motion_judge.schema.results import ClipResult
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import FaultTrial, ScoreFunction, inject_seeded_fault, run_trials
from testkit.fault_injection import FAULTS, smooth_clip

SMOOTHING_SIGMAS = (2, 5)  # in frames at 30 fps


def report_faults(studios: Mapping[str, list[Clip]], score_clip: ScoreFunction) -> None:
    """Print the detection rates. Each rate is computed per studio and then averaged over the studios."""
    trials = {studio: list(run_trials(clips, score_clip)) for studio, clips in studios.items()}

    def measure_per_studio(kind: str, measure: Callable[[FaultTrial], bool | None], scale: float = 1) -> list[float]:
        values = (
            [measure(trial) for trial in group if (trial.kind, trial.scale) == (kind, scale)]
            for group in trials.values()
        )
        return [compute_fraction(value for value in group if value is not None) for group in values]

    def compute_nan_mean(values: Sequence[float]) -> float:
        return compute_fraction(value for value in values if not np.isnan(value))

    def measure_window_detection(group: list[FaultTrial], kind: str) -> float:
        """Return the fraction of faults whose peak window sigma exceeds the 95th percentile of the clean excerpts."""
        pairs = np.array(
            [
                [max(window.real.sigma for window in result.windows) for result in (trial.clean_result, trial.result)]
                for trial in group
                if trial.kind == kind and trial.scale == 1
            ]
        )
        return compute_fraction(pairs[:, 1] > np.percentile(pairs[:, 0], 95))

    rows = []
    for kind in FAULTS:
        detection_rates = measure_per_studio(kind, lambda trial: bool(trial.true_positives))
        other_rates = (
            measure_per_studio(kind, lambda trial: not trial.result.passed if trial.clean_result.passed else None),
            measure_per_studio(kind, lambda trial: bool(trial.true_positives), 0.5),
            measure_per_studio(
                kind, lambda trial: trial.is_limb_identified if trial.true_positives and trial.corrupted.limb else None
            ),
            measure_per_studio(kind, lambda trial: _get_score(trial.result) < _get_score(trial.clean_result)),
            [measure_window_detection(group, kind) for group in trials.values()],
        )
        rows.append([*detection_rates, compute_nan_mean(detection_rates), *map(compute_nan_mean, other_rates)])
    header = ["Fault", *(f"{studio} ({len(clips)})" for studio, clips in studios.items())]
    header += [
        "Detected",
        "Fails the run",
        "Detected at half magnitude",
        "Correct limb named",
        "Score decreases",
        "Window sigma alone",
    ]
    means = [compute_nan_mean(column) for column in zip(*rows, strict=True)]
    print_table(
        "Faults, per cent", header, [[kind, *row] for kind, row in zip([*FAULTS, "mean"], [*rows, means], strict=True)]
    )
    smoothing_rows = []
    for sigma in SMOOTHING_SIGMAS:
        pairs = [
            [(score_clip(clip), score_clip(smooth_clip(clip, sigma / 30))) for clip in clips]
            for clips in studios.values()
        ]
        detection_rate = compute_nan_mean(
            [
                compute_fraction(
                    any(finding.check == "over_smoothing" for finding in smoothed.findings) for _, smoothed in group
                )
                for group in pairs
            ]
        )
        smoothing_rows.append(
            [
                f"{sigma} frames",
                detection_rate,
                compute_nan_mean(
                    [
                        compute_fraction(_get_score(smoothed) < _get_score(clean) for clean, smoothed in group)
                        for group in pairs
                    ]
                ),
            ]
        )
    print_table("Over-smoothing, per cent", ["Sigma", "Detected", "Score decreases"], smoothing_rows)


def report_unseen_faults(
    studios: Mapping[str, list[Clip]], scorers: Mapping[str, tuple[ScoreFunction, ScoreFunction]]
) -> None:
    """Print the AUROC of the peak heat for each fault kind.

    `scorers` maps each kind to two scorers that were not trained on it: one with all checks enabled, and one with the
    check for that kind disabled.
    """
    rows = []
    for kind, pair in scorers.items():
        aurocs = []
        for score_clip in pair:
            studio_aurocs = []
            for clips in studios.values():
                heats = []
                for index, clip in enumerate(clips):
                    corrupted = inject_seeded_fault(clip, index, kind, 1.0)
                    frames = slice(corrupted.start, corrupted.end + 1)
                    heats += [max(score_clip(version).heat["body"][frames]) for version in (clip, corrupted.clip)]
                studio_aurocs.append(roc_auc_score([0, 1] * len(clips), heats))
            aurocs.append(float(np.mean(studio_aurocs)))
        rows.append([kind, *aurocs])
    rows.append(["mean", *np.array([row[1:] for row in rows]).mean(axis=0).tolist()])
    print_table(
        "AUROC of the peak heat on the fault's frames, per cent",
        ["Excluded fault", "Heat", "With its check disabled"],
        rows,
    )


def _get_score(result: ClipResult) -> float:
    assert result.score is not None
    return result.score
