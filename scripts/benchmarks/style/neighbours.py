"""Measures how often a clip's nearest neighbour has the same style."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from motion_judge.common.array_types import FloatArray
from motion_judge.style.decomposition import decompose_clips
from motion_judge.style.style_map import map_styles
from scripts.benchmarks.common.tables import print_table
from scripts.benchmarks.style.classifier import compute_local_positions
from scripts.benchmarks.style.dataset import LabelledClip


def _find_nearest_neighbours(embeddings: FloatArray) -> list[int]:
    nearest: list[int] = (
        (cdist(embeddings, embeddings) + np.diag(np.full(len(embeddings), np.inf))).argmin(axis=1).tolist()
    )
    return nearest


def _compute_moments(values: FloatArray) -> FloatArray:
    return np.r_[values.mean(axis=0).ravel(), values.std(axis=0).ravel()]


def report_neighbours(clips: Sequence[LabelledClip], flows: Sequence[Path]) -> None:
    analyses = [clip.analysis for clip in clips]
    neighbours_by_method = {
        "Mean and deviation of the joint positions": _find_nearest_neighbours(
            np.array([_compute_moments(compute_local_positions(analysis)) for analysis in analyses])
        ),
        "Mean and deviation of the joint angles": _find_nearest_neighbours(
            np.array([_compute_moments(decomposed.poses) for decomposed in decompose_clips(analyses)])
        ),
    }
    for flow in flows:
        entries = map_styles(analyses, model=flow).clips
        neighbours_by_method[f"{flow.name}: raw embeddings"] = _find_nearest_neighbours(
            np.array([entry.code for entry in entries])
        )
        neighbours_by_method[f"{flow.name}: style map"] = [entry.neighbours[0].index for entry in entries]
    rows = []
    for name, nearest in neighbours_by_method.items():
        is_same_style = [clip.style == clips[neighbour].style for clip, neighbour in zip(clips, nearest, strict=True)]
        rows.append([name, float(np.mean(is_same_style)), is_same_style.count(False)])
    print_table(f"Nearest neighbours of {len(clips)} clips", ["Embedding", "Same style, %", "Errors"], rows)
