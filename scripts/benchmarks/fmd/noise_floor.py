"""Validates the noise floor, precision and recall, and the FMD of a single clip."""

from collections.abc import Mapping

import numpy as np

from motion_judge.fmd.embedder import ClipEmbedder
from motion_judge.fmd.estimation import compute_noise_floor, estimate_fmd
from motion_judge.fmd.nonparametric import compute_nonparametric_metrics
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.fmd.perturbations import draw_disjoint_subsets
from scripts.benchmarks.fmd.sensitivity import ClipPoses, embed_clips


def report_noise_floor(sets: Mapping[str, ClipPoses], profile: str) -> None:
    """Print how often two disjoint clean sets exceed the noise floor. The nominal rate is 1 in 20."""
    embedder = ClipEmbedder(profile, device="cpu")
    clean, exceeds_floor = embed_clips(embedder, sets["clean"]), []
    for reference_indices, candidate_indices in draw_disjoint_subsets(len(clean), 1 / 2):
        reference, candidate = (
            embedder.compute_statistics(clean[i] for i in indices) for indices in (reference_indices, candidate_indices)
        )
        exceeds_floor.append(estimate_fmd(reference, candidate).fmd > compute_noise_floor(reference, candidate))
    print(f"\nTwo clean sets: {sum(exceeds_floor)} of {len(exceeds_floor)} draws are over the noise floor.")


def report_quality_and_variety(sets: Mapping[str, ClipPoses], profile: str) -> None:
    """Print FMD, MMD, precision and recall, with every second clip as the reference.

    The narrow candidate is the quarter of the remaining clips that is most similar to one clip.
    """
    embedder = ClipEmbedder(profile, device="cpu")
    clean = embed_clips(embedder, sets["clean"])
    reference, remaining = embedder.compute_statistics(clean[::2]), clean[1::2]
    by_similarity = sorted(
        remaining, key=lambda clip: float(np.linalg.norm(clip.values.mean(0) - remaining[0].values.mean(0)))
    )
    candidates = {
        "other clips": remaining,
        "a quarter of them": remaining[::4],
        "a narrow quarter": by_similarity[: len(remaining) // 4],
    }
    candidates |= {name: embed_clips(embedder, sets[name])[1::2] for name in ("sigma 5", "skate 0.4")}
    rows = []
    for name, embeddings in candidates.items():
        candidate = embedder.compute_statistics(embeddings)
        rows.append(
            [
                name,
                *(
                    f"{value:.3f}"
                    for value in (
                        estimate_fmd(reference, candidate).fmd,
                        *compute_nonparametric_metrics(reference, candidate),
                    )
                ),
            ]
        )
    print_table("Quality and variety", ["Candidate", "FMD", "Kernel", "Precision", "Recall"], rows)


def report_single_clips(sets: Mapping[str, ClipPoses], profile: str) -> None:
    """Print the per-clip FMD that `score` reports, for every third clip."""
    embedder = ClipEmbedder(profile, device="cpu")
    reference, rows = embedder.load_reference(), []
    for name in ("clean", "sigma 2", "sigma 5", "sigma 25", "skate 0.2", "skate 0.4"):
        clips = [
            embedder.compute_statistics([embeddings])
            for embeddings in embed_clips(embedder, sets[name][::3])
            if embeddings.weights.sum() >= 64
        ]
        estimates = np.array(
            [(estimate_fmd(reference, candidate).fmd, compute_noise_floor(reference, candidate)) for candidate in clips]
        )
        rows.append(
            [
                name,
                *(f"{value:.1f}" for value in np.median(estimates, axis=0)),
                compute_fraction(np.greater(*estimates.T)),
            ]
        )
    print_table("One clip against the built-in reference", ["Clips", "Median FMD", "Floor", "Per cent over it"], rows)
