"""Builds the style map of a set of clips: a 2D layout, nearest neighbours and outliers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.style.decomposition import DecomposedClip, decompose_clips, validate_style_clip
from motion_judge.style.embeddings import SAME_STYLE_THRESHOLD, compute_style_embedding
from motion_judge.style.latent_style import LatentStyle, fit_latent_style
from motion_judge.style.model import STYLE_MODEL_DIRECTORY, StyleModel
from motion_judge.style.results import Neighbour, StyleEntry, StyleMap
from motion_judge.style.tsne import compute_tsne

NEIGHBOUR_COUNT = 3
MAX_CLIPS = 5000
CONTENT_KERNEL_WIDTH = 0.4  # standard deviation of the Gaussian kernel of content similarity
PRIOR_WEIGHT = 2.0  # pseudo-count of clips that shrinks the content bias towards zero
NORM_REGULARIZER = 0.65  # residuals with a smaller norm are shrunk, since their direction is noisy
OUTLIER_THRESHOLD, MIN_CLIPS_FOR_OUTLIERS = 1.6, 4  # minimum `oddness` of an outlier, and minimum set size


@dataclass(frozen=True, eq=False)
class StyleDescriptor:
    embedding: FloatArray
    content: FloatArray


def map_styles(
    clips: Sequence[Clip | ClipAnalysis | StyleEntry],
    *,
    config: Config | None = None,
    device: str = "auto",
    model: Path = STYLE_MODEL_DIRECTORY,
    progress: ProgressCallback | None = None,
) -> StyleMap:
    """Return the style map of `clips`.

    An unsupported clip becomes an error entry, and a `StyleEntry` passes through.
    """
    check_clip_count(len(clips))
    style_model, report_progress = StyleModel(device, model), scale_progress(progress, 0, 1)
    entries, analyses, descriptors = [_create_entry(clip) for clip in clips], {}, {}
    for index, clip in enumerate(clips):
        report_progress(0.4 * index / len(clips))
        try:
            if not isinstance(clip, StyleEntry):
                analyses[index] = validate_style_clip(clip, config)
        except JudgeError as error:
            entries[index].status, entries[index].error = "refused", str(error)
    for index, decomposed in zip(analyses, decompose_clips(list(analyses.values())), strict=True):
        report_progress(0.4 + 0.55 * index / len(clips))
        try:
            descriptors[index] = _compute_descriptor(decomposed, style_model)
        except JudgeError as error:
            entries[index].status, entries[index].error = "refused", str(error)
    if descriptors:
        _fill_map_entries(entries, list(descriptors), descriptors.values())
    report_progress(1)
    return StyleMap(clips=entries)


def check_clip_count(clip_count: int) -> None:
    if clip_count > MAX_CLIPS:
        raise JudgeError(f"A style map holds up to {MAX_CLIPS} clips, not {clip_count}. Map fewer at a time.")


def _create_entry(item: Clip | ClipAnalysis | StyleEntry) -> StyleEntry:
    if isinstance(item, StyleEntry):
        return item
    clip = item.clip if isinstance(item, ClipAnalysis) else item
    return StyleEntry(source=clip.source, armature=clip.armature, action=clip.action)


def _compute_descriptor(decomposed: DecomposedClip, model: StyleModel) -> StyleDescriptor:
    latent_style = fit_latent_style(decomposed, model)
    return StyleDescriptor(compute_style_embedding(latent_style), _compute_content_features(latent_style))


def _compute_content_features(latent_style: LatentStyle) -> FloatArray:
    """Return the fractions of travel in four directions and of running. Speed is omitted, since it is part of style."""
    trajectory = latent_style.trajectory
    direction_weights = np.column_stack([trajectory.travel_direction, -trajectory.travel_direction]).clip(0)
    running = (rot.compute_norm(trajectory.velocity) - 1.6).clip(0, 1)
    return np.average(np.column_stack([direction_weights, running]), axis=0, weights=latent_style.weights)


def remove_content_bias(embeddings: FloatArray, contents: FloatArray) -> FloatArray:
    """Centre `embeddings`, then subtract from each the kernel-weighted mean of the others with similar `contents`."""
    from scipy.spatial.distance import cdist

    similarity = np.exp(-cdist(contents, contents, "sqeuclidean") / (2 * CONTENT_KERNEL_WIDTH**2))
    np.fill_diagonal(similarity, 0)
    centred = embeddings - embeddings.mean(axis=0)
    residuals: FloatArray = centred - similarity @ centred / (similarity.sum(axis=1, keepdims=True) + PRIOR_WEIGHT)
    return residuals


def _fill_map_entries(entries: list[StyleEntry], indices: list[int], descriptors: Iterable[StyleDescriptor]) -> None:
    """Set the embedding, layout position, neighbours and outlier score of the `entries` at `indices`."""
    from scipy.spatial.distance import cdist

    embeddings, contents = (
        np.array(column)
        for column in zip(*((descriptor.embedding, descriptor.content) for descriptor in descriptors), strict=True)
    )
    residuals = remove_content_bias(embeddings, contents)
    # The intensity of a style varies between clips, so the residuals are compared mainly by direction.
    directions = residuals / np.hypot(rot.compute_norm(residuals), NORM_REGULARIZER)[:, None]
    distances = cdist(directions, directions) + np.diag(np.full(len(residuals), np.inf))
    # Average over the nearest quarter of the set, so that two similar outliers do not mask each other.
    neighbour_distances = (
        np.sort(cdist(residuals, residuals), axis=1)[:, 1 : 1 + max(2, len(residuals) // 4)].mean(axis=1)
        if len(residuals) >= MIN_CLIPS_FOR_OUTLIERS
        else None
    )
    for position, (index, xy) in enumerate(zip(indices, compute_tsne(directions), strict=True)):
        entry = entries[index]
        entry.code, entry.xy = embeddings[position].round(4).tolist(), xy.round(4).tolist()
        for neighbour_position in np.argsort(distances[position], kind="stable")[
            : min(NEIGHBOUR_COUNT, len(residuals) - 1)
        ]:
            neighbour, distance = (
                entries[indices[neighbour_position]],
                round(distances[position, neighbour_position], 3),
            )
            entry.neighbours.append(
                Neighbour(
                    index=indices[neighbour_position],
                    source=neighbour.source,
                    action=neighbour.action or "",
                    distance=distance,
                )
            )
        if neighbour_distances is not None:
            entry.oddness = round(float(neighbour_distances[position] / max(np.median(neighbour_distances), 0.05)), 2)
            entry.misfit = bool(
                entry.oddness >= OUTLIER_THRESHOLD and neighbour_distances[position] > SAME_STYLE_THRESHOLD
            )
