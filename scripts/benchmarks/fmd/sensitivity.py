"""Measures whether FMD increases with corruption, and is stable across window lengths, frame rates and sample sizes."""

from collections.abc import Mapping, Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import FloatArray
from motion_judge.fmd.embedder import ClipEmbedder
from motion_judge.fmd.encoder import DEFAULT_WINDOW
from motion_judge.fmd.estimation import FmdEstimate, estimate_fmd
from motion_judge.fmd.statistics import Embeddings
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from scripts.benchmarks.common.tables import print_table
from scripts.benchmarks.fmd.perturbations import (
    NEUTRAL_PERTURBATIONS,
    SKATING_PERTURBATIONS,
    SMOOTHING_PERTURBATIONS,
    WINDOW_LENGTHS,
    Perturbation,
    draw_disjoint_subsets,
)

ClipPoses = Sequence[tuple[FloatArray, FloatArray]]  # (rotations, positions) of each clip
PERTURBATIONS: dict[str, Perturbation] = {
    "clean": lambda clip, _: clip,
    **SMOOTHING_PERTURBATIONS,
    **SKATING_PERTURBATIONS,
    **NEUTRAL_PERTURBATIONS,
}


def compute_perturbed_poses(clips: Sequence[Clip]) -> dict[str, ClipPoses]:
    """Return the poses of `clips` under each perturbation. Each perturbed clip is analysed like a newly read file."""
    embedder = ClipEmbedder(device="cpu")

    def compute_poses(clip: Clip) -> tuple[FloatArray, FloatArray]:
        analysis = analyze_clips([clip], Config())[0]
        assert isinstance(analysis, ClipAnalysis)
        return embedder.resample_poses(analysis)

    return {
        name: [compute_poses(perturb(clip, i)) for i, clip in enumerate(clips)]
        for name, perturb in PERTURBATIONS.items()
    }


def embed_clips(embedder: ClipEmbedder, poses: ClipPoses) -> list[Embeddings]:
    return [
        embeddings
        for index, clip_poses in enumerate(poses)
        if (embeddings := embedder.embed_poses(str(index), *clip_poses))
    ]


def _measure_against_clean(
    embedder: ClipEmbedder, sets: Mapping[str, ClipPoses], names: Sequence[str]
) -> dict[str, float]:
    clean = embedder.compute_statistics(embed_clips(embedder, sets["clean"]))
    return {
        name: estimate_fmd(clean, embedder.compute_statistics(embed_clips(embedder, sets[name]))).fmd for name in names
    }


def report_corruptions(sets: Mapping[str, ClipPoses], profile: str, encoder: str, body: str) -> None:
    """Print the FMD of each corruption at each window length. Skating is omitted if `body` is "upper"."""
    series_list = [list(SMOOTHING_PERTURBATIONS), *[list(SKATING_PERTURBATIONS)] * (body == "full")]
    names = [name for series in series_list for name in series]
    columns = [
        _measure_against_clean(ClipEmbedder(profile, window, body, encoder, "cpu"), sets, names)
        for window in WINDOW_LENGTHS
    ]
    distances = {name: np.array([column[name] for column in columns]) for name in names}
    is_increasing = all(
        (np.diff([distances[name] for name in series], axis=0, prepend=0) > 0).all() for series in series_list
    )
    print_table(
        f"FMD by window: {encoder}, {body} body. It rises strictly at each window: {'yes' if is_increasing else 'NO'}",
        ["Corruption", *map(str, WINDOW_LENGTHS), "Largest to smallest FMD"],
        [[name, *(f"{value:.3f}" for value in [*row, row.max() / row.min()])] for name, row in distances.items()],
    )


def report_neutral_perturbations(sets: Mapping[str, ClipPoses], profile: str, encoder: str) -> None:
    distances = _measure_against_clean(
        ClipEmbedder(profile, DEFAULT_WINDOW, "full", encoder, "cpu"), sets, ["sigma 2", *NEUTRAL_PERTURBATIONS]
    )
    rows = [[name, f"{distances[name]:.4f}", distances[name] / distances["sigma 2"]] for name in NEUTRAL_PERTURBATIONS]
    print_table(
        f"The same set at another frame rate or scale: {encoder}", ["Change", "FMD", "Per cent of sigma 2"], rows
    )


def report_sample_size(sets: Mapping[str, ClipPoses], profile: str, encoder: str) -> None:
    """Print the bias and confidence interval coverage of FMD by sample size, for disjoint sets.

    The median estimate from all clips serves as the true value.
    """
    embedder = ClipEmbedder(profile, DEFAULT_WINDOW, "full", encoder, "cpu")
    clean, corrupted = embed_clips(embedder, sets["clean"]), embed_clips(embedder, sets["sigma 5"])

    def estimate_draws(fraction: float) -> list[FmdEstimate]:
        return [
            estimate_fmd(
                embedder.compute_statistics(clean[i] for i in clean_indices),
                embedder.compute_statistics(corrupted[i] for i in corrupted_indices),
            )
            for clean_indices, corrupted_indices in draw_disjoint_subsets(len(clean), fraction)
        ]

    estimates_by_fraction = {fraction: estimate_draws(fraction) for fraction in (1, 1 / 2, 1 / 4, 1 / 8)}
    medians = {
        fraction: np.median([(estimate.fmd, estimate.biased_fmd) for estimate in estimates], axis=0)
        for fraction, estimates in estimates_by_fraction.items()
    }
    rows = []
    for fraction, (fmd, biased_fmd) in medians.items():
        coverage = np.mean(
            [
                low <= medians[1][0] <= high
                for low, high in map(FmdEstimate.compute_confidence_interval, estimates_by_fraction[fraction])
            ]
        )
        errors = (medians[fraction] / medians[1] - 1).tolist()
        rows.append(
            [round(fraction * len(clean) / 2), f"{fmd:.2f}", errors[0], f"{biased_fmd:.2f}", errors[1], float(coverage)]
        )
    header = ["Clips per set", "FMD", "Error, %", "Uncorrected FMD", "Error, %", "Interval coverage, %"]
    print_table(f"Sigma 5 by sample size, median of the draws: {encoder}", header, rows)
