"""Computes the FMD that `compare` reports, between all source clips and all target clips."""

from collections.abc import Iterable

from pydantic import BaseModel

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.embedder import ClipEmbedder
from motion_judge.fmd.estimation import estimate_fmd
from motion_judge.fmd.statistics import Embeddings, FmdMethod, InsufficientDataError, accumulate_statistics
from motion_judge.schema.results import SetDistance


class PairEmbeddings(BaseModel):
    """The window embeddings of a source clip and its target, serialisable for the cache and worker processes."""

    method: FmdMethod
    values: tuple[list[list[float]], list[list[float]]]
    weights: tuple[list[float], list[float]]


def embed_clip_pair(
    source: ClipAnalysis, target: ClipAnalysis, profile: str = "humanoid", device: str = "auto"
) -> PairEmbeddings | None:
    """Embed `source` and `target`. Return None unless both have a full body and fill at least one window."""
    try:
        embedder = ClipEmbedder(profile, device=device)
        source_embeddings, target_embeddings = embedder.embed_clip(source), embedder.embed_clip(target)
    except JudgeError:
        return None
    if not (source_embeddings and target_embeddings):
        return None
    return PairEmbeddings(
        method=embedder.method,
        values=(
            source_embeddings.values.astype(float).round(3).tolist(),
            target_embeddings.values.astype(float).round(3).tolist(),
        ),
        weights=(source_embeddings.weights.tolist(), target_embeddings.weights.tolist()),
    )


def compute_paired_fmd(pairs: Iterable[PairEmbeddings | None]) -> SetDistance | None:
    """Return the FMD between sources and targets, resampling each pair together, or None for too little motion."""
    method = None
    sides: tuple[list[Embeddings], list[Embeddings]] = [], []
    for pair in filter(None, pairs):
        method = pair.method
        for side, values, weights in zip(sides, pair.values, pair.weights, strict=True):
            side.append(Embeddings("", to_float32(values), to_float32(weights)))
    if method is None:
        return None
    try:
        sources, targets = (accumulate_statistics(side, method) for side in sides)
    except InsufficientDataError:
        return None
    estimate = estimate_fmd(sources, targets)
    low, high = (round(bound, 3) for bound in estimate.compute_confidence_interval())
    return SetDistance(
        fmd=round(estimate.fmd, 3), low=low, high=high, windows=targets.metadata.windows, encoder=method.encoder
    )
