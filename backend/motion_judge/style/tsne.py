"""Exact t-SNE (van der Maaten and Hinton 2008), which is fast enough for a library of clips."""

import numpy as np

from motion_judge.common.array_types import FloatArray, to_float32

ITERATIONS, EXAGGERATED_ITERATIONS, EXAGGERATION = 500, 100, 4.0
PERPLEXITY = 8.0  # about the number of clips that share a style
MAX_EXACT_POINTS = 600  # further points are interpolated from their 3 nearest neighbours


def compute_tsne(points: FloatArray) -> FloatArray:
    """Return an (n, 2) layout in [-1, 1] of the (n, features) `points`. PCA initialisation makes it deterministic."""
    from scipy.spatial.distance import cdist

    subset_indices = np.linspace(0, len(points) - 1, min(len(points), MAX_EXACT_POINTS)).round().astype(int)
    centred = points[subset_indices] - points[subset_indices].mean(axis=0)
    left_vectors, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    layout = np.pad((left_vectors * singular_values)[:, :2], ((0, 0), (0, max(2 - len(singular_values), 0))))
    if len(points) > 4:  # fewer points keep the PCA layout
        layout = _optimize_layout(
            _compute_affinities(cdist(centred, centred, "sqeuclidean")), 1e-2 * layout / (layout.std() + 1e-12)
        )
    if len(points) > MAX_EXACT_POINTS:
        distances = cdist(points, points[subset_indices], "sqeuclidean")
        nearest = np.argpartition(distances, 3, axis=1)[:, :3]
        weights = (np.take_along_axis(distances, nearest, axis=1)[..., None] + 1e-9) ** -4
        layout = (weights * layout[nearest]).sum(axis=1) / weights.sum(axis=1)
    layout -= (layout.max(axis=0) + layout.min(axis=0)) / 2
    return layout / max(np.abs(layout).max(), 1e-6)


def _compute_affinities(squared_distances: FloatArray) -> FloatArray:
    """Return the symmetric (n, n) affinities, with each point's Gaussian precision bisected to `PERPLEXITY`."""
    count = len(squared_distances)
    squared_distances = squared_distances / (squared_distances.mean() + 1e-12) + np.diag(np.full(count, 1e9))
    squared_distances -= squared_distances.min(axis=1, keepdims=True)
    target_entropy, log_precision = np.log(min(PERPLEXITY, (count - 1) / 2)), np.zeros((count, 1))
    for step in 8.0 / 2.0 ** np.arange(20):
        probabilities = np.exp(-squared_distances * np.exp(log_precision))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        log_precision += step * np.sign(
            -(probabilities * np.log(probabilities + 1e-30)).sum(axis=1, keepdims=True) - target_entropy
        )
    return to_float32((probabilities + probabilities.T) / (2 * count))


def _optimize_layout(affinities: FloatArray, layout: FloatArray) -> FloatArray:
    from scipy.spatial.distance import cdist

    velocity = np.zeros_like(layout)
    for step in range(ITERATIONS):
        is_exaggerated = step < EXAGGERATED_ITERATIONS
        similarities = 1 / (1 + to_float32(cdist(layout, layout, "sqeuclidean")))
        np.fill_diagonal(similarities, 0)
        forces = (
            affinities * (EXAGGERATION if is_exaggerated else 1) - similarities / similarities.sum()
        ) * similarities
        gradient = forces.sum(axis=1)[:, None] * layout - forces @ to_float32(layout)
        velocity = (
            0.5 * velocity - len(layout) / EXAGGERATION * gradient
            if is_exaggerated
            else 0.8 * velocity - len(layout) * gradient
        )
        layout = layout + velocity
    return layout
