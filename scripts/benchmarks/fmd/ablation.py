"""Compares encoder sizes and losses, each trained briefly on the same CMU takes."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import torch
from torch import nn

from motion_judge.common.array_types import FloatArray
from motion_judge.fmd.encoder import compute_window_layout
from motion_judge.fmd.estimation import estimate_fmd
from motion_judge.fmd.features import compute_humanoid_features
from motion_judge.fmd.statistics import Embeddings, FmdMethod, SetStatistics, accumulate_statistics
from motion_judge.training.data.dataset import read_takes
from motion_judge.training.encoders import build_humanoid_dataset
from motion_judge.training.trainers.autoencoder import (
    CONV_SIZE,
    EMBEDDING_SIZE,
    STRUCTURE_LOSS_WEIGHT,
    TRANSFORMER_SIZES,
    compute_reconstruction_error,
    train_autoencoder,
)
from scripts.benchmarks.common.tables import print_table
from scripts.benchmarks.fmd.sensitivity import ClipPoses

STEP_COUNT, WINDOW_LENGTHS = 400, (15, 32, 60)
CORRUPTIONS = ("sigma 2", "sigma 25", "skate 0.2")
DESIGNS = (
    ("transformer", TRANSFORMER_SIZES["shipped"], STRUCTURE_LOSS_WEIGHT),
    ("conv", CONV_SIZE, STRUCTURE_LOSS_WEIGHT),
    ("transformer", TRANSFORMER_SIZES["shipped"], 0.0),
    ("conv", CONV_SIZE, 0.0),
    ("transformer", {"width": 32, "layers": 1, "heads": 4}, STRUCTURE_LOSS_WEIGHT),
    ("transformer", {"width": 128, "layers": 2, "heads": 8}, STRUCTURE_LOSS_WEIGHT),
)


@torch.no_grad()
def _compute_statistics(encoder: nn.Module, clips: Sequence[FloatArray], window: int) -> SetStatistics:
    def embed_clip(features: FloatArray) -> Embeddings:
        starts, weights = compute_window_layout(len(features), window)
        return Embeddings("", encoder(torch.tensor(features[starts[:, None] + np.arange(window)])).numpy(), weights)

    return accumulate_statistics(
        map(embed_clip, clips), FmdMethod(encoder="", architecture="conv", window=window, body="full")
    )


def report_designs(train_directory: Path, sets: Mapping[str, ClipPoses]) -> None:
    """Train each of `DESIGNS` and print its results. FMD is measured on the first 10 s of every sixth clip."""
    takes = list(takewhile(lambda take: take.set_name == "cmu", read_takes(train_directory)))
    training_set, held_out = (
        build_humanoid_dataset([take for take in takes if take.held_out == is_held_out], 400, 0)
        for is_held_out in (False, True)
    )
    clean, *corrupted = (
        [compute_humanoid_features(positions[:300], "full") for _, positions in sets[name][::6]]
        for name in ("clean", *CORRUPTIONS)
    )
    rows = []
    for architecture, size, structure_weight in DESIGNS:
        arguments, start_time = (
            {"channels": training_set.features.shape[1], "code": EMBEDDING_SIZE, **size},
            process_time(),
        )
        with TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
            model = train_autoencoder(
                architecture,
                arguments,
                training_set,
                STEP_COUNT,
                Path(directory, architecture),
                structure_weight=structure_weight,
            )
        seconds, distances = process_time() - start_time, []
        for window in WINDOW_LENGTHS:
            reference, *candidates = (
                _compute_statistics(model["encoder"], clips, window) for clips in (clean, *corrupted)
            )
            distances.append([estimate_fmd(reference, candidate).fmd for candidate in candidates])
        max_ratio = (np.max(distances, axis=0) / np.min(distances, axis=0)).max()
        error = compute_reconstruction_error(model, held_out, 32)
        rows.append(
            [
                architecture,
                f"{size['layers']} x {size['width']}",
                f"{structure_weight:g}",
                error,
                f"{max_ratio:.2f}",
                round(seconds),
            ]
        )
        print(rows[-1], file=sys.stderr)
    header = [
        "Encoder",
        "Size",
        "Structure loss",
        "Unexplained variance, per cent",
        "Largest to smallest FMD",
        "Training, s",
    ]
    print_table("Designs", header, rows)
