"""Datasets of feature windows, sampled at random from training takes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.rig.features import WINDOW_LENGTH, compute_flow_features, compute_part_mask, pad_features
from motion_judge.training.data import augmentation
from motion_judge.training.data.dataset import MOCAP_SET_WEIGHTS, TrainingTake

# Short clips are scored as one window, so training includes short windows.
WINDOW_LENGTHS = (WINDOW_LENGTH, WINDOW_LENGTH, WINDOW_LENGTH, 48, 32, 24, 16)
VALID_STEP_FRACTION = 0.8


class WindowBatch(NamedTuple):
    windows: FloatArray  # (count, length, channels)
    parts: FloatArray  # (count, optional parts)
    labels: IntArray  # (count, length, ...)


class WindowDataset(NamedTuple):
    """Excerpts concatenated along the frame axis."""

    features: FloatArray  # (frames, channels)
    labels: IntArray  # (frames, ...) for the fault classifier; (frames, 0) for the flows
    bounds: IntArray  # (excerpts + 1,) start index of each excerpt, then the frame count
    parts: FloatArray  # (excerpts, optional parts)

    def sample_batch(self, rng: Generator, count: int, length: int) -> WindowBatch:
        """Return `count` random windows of `length` frames, or of the longest excerpt's length if that is less."""
        excerpt_lengths = np.diff(self.bounds)
        length = min(length, int(excerpt_lengths.max()))
        excerpt_indices = rng.choice(np.flatnonzero(excerpt_lengths >= length), count)
        frame_indices = (self.bounds[excerpt_indices] + rng.integers(0, excerpt_lengths[excerpt_indices] - length + 1))[
            :, None
        ] + np.arange(length)
        return WindowBatch(self.features[frame_indices], self.parts[excerpt_indices], self.labels[frame_indices])


def sample_excerpts(
    takes: Sequence[TrainingTake],
    rng: Generator,
    min_length: int = 30,
    max_length: int = 240,
    set_weights: Mapping[str, float] = MOCAP_SET_WEIGHTS,
) -> Iterator[TrainingTake]:
    """Yield random excerpts of `min_length` to `max_length` frames indefinitely.

    Mocap sets are weighted by `set_weights`, and keyframed packs by the square root of their take count. Within a
    set, longer takes are more probable.
    """
    if not takes:
        raise JudgeError("The training or the held-out split has no mocap, or no keyframed action. Add distinct takes.")
    names = np.array([take.set_name for take in takes])
    weights = np.array([min(len(take.clip), 1800) ** (0.3 if take.is_keyframed else 0.75) for take in takes])
    for name in set(names):
        set_mask = names == name
        weights[set_mask] *= set_weights.get(name, set_mask.sum() ** 0.5) / weights[set_mask].sum()
    cumulative_weights = np.cumsum(weights / weights.sum())
    while True:
        take = takes[min(int(np.searchsorted(cumulative_weights, rng.random())), len(takes) - 1)]
        length = min(int(rng.integers(min_length, max_length)), len(take.clip))
        yield take.slice_frames(int(rng.integers(0, len(take.clip) - length + 1)), length)


def build_window_dataset(
    takes: Iterable[tuple[TrainingTake, IntArray | None]],
    rng: Generator,
    valid_step_fraction: float = VALID_STEP_FRACTION,
) -> WindowDataset:
    """Compute the features of `takes` with the inference code path, so that its errors are in the training data too.

    The steps are masked in all but `valid_step_fraction` of the takes, as they are for a clip without a ground.
    """
    features, labels, part_masks = [], [], []
    for take, take_labels in takes:
        has_valid_steps = take.has_valid_steps and rng.random() < valid_step_fraction
        if not has_valid_steps and take_labels is None and rng.random() < 0.3:
            take = augmentation.remove_root_motion(take)
        canonical = take.compute_canonical_motion()
        part_masks.append(compute_part_mask(canonical, take.clip.has_twist, has_valid_steps))
        features.append(pad_features(compute_flow_features(canonical, part_masks[-1])))
        take_labels = np.zeros((len(canonical), 0), np.int8) if take_labels is None else take_labels
        labels.append(take_labels[np.minimum(np.arange(len(features[-1])), len(canonical) - 1)])
    return WindowDataset(
        np.concatenate(features), np.concatenate(labels), np.cumsum([0, *map(len, features)]), np.stack(part_masks)
    )


def concatenate_datasets(datasets: Sequence[WindowDataset]) -> WindowDataset:
    features, labels, bounds, parts = zip(*datasets, strict=True)
    joint_bounds = np.cumsum(np.concatenate([[0], *map(np.diff, bounds)]))
    return WindowDataset(np.concatenate(features), np.concatenate(labels), joint_bounds, np.concatenate(parts))


def load_or_build_dataset(path: Path, build_dataset: Callable[[], WindowDataset]) -> WindowDataset:
    """Load the dataset at `path`, first writing the result of `build_dataset` there if the file is missing."""
    if not path.exists():
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **build_dataset()._asdict())
    with np.load(path) as arrays:
        return WindowDataset(**arrays)
