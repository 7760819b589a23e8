"""Samplers of augmented excerpts, one for each dataset of the built-in profile. Each yields indefinitely."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from numpy.random import Generator

from motion_judge.common.array_types import IntArray
from motion_judge.training.data import augmentation
from motion_judge.training.data.dataset import FLOW_SET_WEIGHTS, TrainingTake
from motion_judge.training.data.fault_injection import inject_faults
from motion_judge.training.data.source_simulation import simulate_generation, simulate_joint_positions
from motion_judge.training.data.window_sampler import (
    sample_excerpts,
)

TakeSampler = Callable[[Sequence[TrainingTake], Generator], Iterator[tuple[TrainingTake, IntArray | None]]]


def sample_mocap_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    """Yield augmented, unlabelled excerpts of the mocap `takes` of `read_takes` indefinitely."""
    for take in sample_excerpts([take for take in takes if not take.is_keyframed], rng):
        yield augmentation.apply_augmentations(take, rng), None


def _mix_keyframed_takes(
    packs: Iterator[TrainingTake], mocap: Iterator[TrainingTake], pack_fraction: float, rng: Generator
) -> Iterator[TrainingTake]:
    """Yield varied excerpts indefinitely: `pack_fraction` from `packs`, and the rest `mocap` reduced to keyframes."""
    while True:
        take = next(packs) if rng.random() < pack_fraction else augmentation.reduce_keyframes(next(mocap), rng)
        if rng.random() < 0.6:
            take = augmentation.exaggerate_take(take, rng)
        if rng.random() < 0.25:
            take = augmentation.simulate_retargeting(take, rng)
        yield take


def sample_keyframed_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    """Yield augmented, unlabelled keyframed excerpts indefinitely.

    The packs of `read_takes` hold only four minutes of motion, so half of the excerpts are mocap reduced to keyframes.
    """
    packs, mocap = (
        sample_excerpts([take for take in takes if take.is_keyframed == is_keyframed], rng)
        for is_keyframed in (True, False)
    )
    for take in _mix_keyframed_takes(packs, mocap, 0.5, rng):
        yield augmentation.apply_augmentations(take, rng), None


def sample_corrupted_takes(
    takes: Sequence[TrainingTake], rng: Generator, without: tuple[str, ...]
) -> Iterator[tuple[TrainingTake, IntArray]]:
    mocap, keyframed = sample_mocap_takes(takes, rng), sample_keyframed_takes(takes, rng)
    while True:
        is_mocap = rng.random() < 0.7
        yield inject_faults(next(mocap if is_mocap else keyframed)[0], is_mocap, rng, without)


def _augment_flow_take(take: TrainingTake, rng: Generator) -> TrainingTake:
    """Apply the augmentations that both flows share, so that none of them separates mocap from keyframed motion."""
    if rng.random() < 0.2:
        take = augmentation.retime_take(take, rng.uniform(0.6, 0.9))
    if rng.random() < 0.2:
        take = augmentation.smooth_take(take, rng.uniform(0.8, 1.4))
    if rng.random() < 0.15:
        take = simulate_joint_positions(take, rng)
    return augmentation.apply_augmentations(take, rng)


def _sample_flow_excerpts(takes: Sequence[TrainingTake], rng: Generator, is_keyframed: bool) -> Iterator[TrainingTake]:
    selected = [take for take in takes if take.is_keyframed == is_keyframed]
    return sample_excerpts(selected, rng, set_weights=FLOW_SET_WEIGHTS)


def sample_real_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    for take in _sample_flow_excerpts(takes, rng, False):
        yield _augment_flow_take(take, rng), None


def sample_generated_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    for take in _sample_flow_excerpts([take for take in takes if take.has_valid_steps], rng, False):
        yield simulate_generation(augmentation.apply_augmentations(take, rng), rng), None


def sample_retargeted_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    for take, _ in sample_real_takes(takes, rng):
        yield augmentation.simulate_retargeting(take, rng), None


def sample_captured_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    """Yield the mocap side of the verdict. A third has other proportions, since foot skate does not imply keyframes."""
    for take, _ in sample_real_takes(takes, rng):
        retargeted = replace(augmentation.simulate_retargeting(take, rng), has_valid_steps=take.has_valid_steps)
        yield retargeted if rng.random() < 1 / 3 else take, None


def sample_synthetic_takes(takes: Sequence[TrainingTake], rng: Generator) -> Iterator[tuple[TrainingTake, None]]:
    packs, mocap = (_sample_flow_excerpts(takes, rng, is_keyframed) for is_keyframed in (True, False))
    for take in _mix_keyframed_takes(packs, mocap, 0.75, rng):
        yield _augment_flow_take(take, rng), None
