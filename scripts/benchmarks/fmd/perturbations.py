"""Perturbations and sampling for the FMD benchmark. They share no code with the encoder's training."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import resample_clip
from motion_judge.rig.mapping.mapper import map_rig
from scripts.benchmarks.common.clips import DEVELOPMENT_STUDIOS, GENERATED_STUDIOS, MOCAP_STUDIOS, read_studio_clips
from testkit.fault_injection import smooth_clip

WINDOW_LENGTHS = (15, 28, 30, 32, 45, 60)
SMOOTHING_SIGMAS = (1, 2, 5, 25)  # frames at 30 fps
SKATE_SPEEDS = (0.1, 0.2, 0.4)  # m/s
DRAW_COUNT = 20
LEG_LENGTH_M = 0.85

Perturbation = Callable[[Clip, int], Clip]


def read_clean_clips(data_directory: Path, development: bool) -> Iterator[Clip]:
    """Yield the test clips, or with `development` the held-out training takes, that fill the longest window."""
    for studio in DEVELOPMENT_STUDIOS if development else (*MOCAP_STUDIOS, *GENERATED_STUDIOS):
        yield from (
            clip
            for clip in read_studio_clips(data_directory, studio)
            if (len(clip) - 1) / clip.fps * 30 + 1 >= max(WINDOW_LENGTHS)
        )


def add_skating(clip: Clip, index: int, speed: float) -> Clip:
    """Translate the whole body horizontally at `speed` m/s, in a direction seeded by `index`."""
    bones = map_rig(clip).bones
    leg = clip.get_world_transforms([bones[f"left_{part}"] for part in ("upper_leg", "lower_leg", "foot")])[1][0]
    units_per_metre = np.linalg.norm(np.diff(leg, axis=0), axis=1).sum() / LEG_LENGTH_M
    return add_drift(clip, np.full(len(clip), speed * units_per_metre), np.random.default_rng(index))


def add_drift(clip: Clip, speeds: FloatArray, rng: Generator) -> Clip:
    """Translate the clip in one random horizontal direction. `speeds` is (samples,), in the clip's units per second."""
    angle = rng.uniform(0, 2 * np.pi)
    path = np.cumsum(speeds)[:, None] / clip.fps * [np.cos(angle), 0, np.sin(angle)]
    positions = clip.positions.copy()
    positions[:, np.array(clip.skeleton.parents) < 0] += path[:, None]
    return replace(clip, positions=positions)


def scale_clip(clip: Clip, factor: float) -> Clip:
    original = clip.skeleton
    skeleton = replace(
        original, rest_positions=original.rest_positions * factor, tip_offsets=original.tip_offsets * factor
    )
    return replace(clip, skeleton=skeleton, positions=clip.positions * factor)


def _make_smoothing(sigma: float) -> Perturbation:
    return lambda clip, _: smooth_clip(clip, sigma / 30)


def _make_skating(speed: float) -> Perturbation:
    return lambda clip, index: add_skating(clip, index, speed)


def _make_resampling(fps: float) -> Perturbation:
    return lambda clip, _: resample_clip(clip, fps)


SMOOTHING_PERTURBATIONS = {f"sigma {sigma}": _make_smoothing(sigma) for sigma in SMOOTHING_SIGMAS}
SKATING_PERTURBATIONS = {f"skate {speed}": _make_skating(speed) for speed in SKATE_SPEEDS}
NEUTRAL_PERTURBATIONS: dict[str, Perturbation] = {
    **{f"{fps} fps": _make_resampling(fps) for fps in (20, 24, 50)},
    "units": lambda clip, _: scale_clip(clip, 0.01),
}


def draw_disjoint_subsets(count: int, fraction: float) -> Iterator[tuple[list[int], list[int]]]:
    """Yield `DRAW_COUNT` pairs of disjoint random index lists that together contain `fraction` of `count` clips."""
    for draw in range(DRAW_COUNT):
        chosen = np.random.default_rng(draw).permutation(count)[: round(fraction * count)].tolist()
        yield sorted(chosen[::2]), sorted(chosen[1::2])
