"""Loads the clips and excerpts that the benchmarks measure."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.training.data.dataset import is_held_out

MOCAP_STUDIOS = ("bandai", "hdm05", "lafan1", "pfnn")
GENERATED_STUDIOS = ("kimodo",)
DEVELOPMENT_STUDIOS = ("cmu", "accad", "o3de")  # thresholds are tuned on their held-out takes
EXCERPT_RANGE_S = (3.0, 5.0)


def read_studio_clips(data_directory: Path, studio: str) -> Iterator[Clip]:
    """Yield the clips of `studio`; for a development studio, yield only its held-out takes.

    Action names are cleared, so that keywords in a name do not affect the checks.
    """
    is_development = studio in DEVELOPMENT_STUDIOS
    for path in sorted((data_directory / ("train" if is_development else "test") / studio).glob("*.bvh")):
        if not is_development or is_held_out(studio, path.stem):
            yield replace(read_clips(path)[0], action="")


def extract_excerpts(clips: list[Clip], max_count: int) -> list[Clip]:
    """Return up to `max_count` non-overlapping excerpts of 3 to 5 s, evenly spaced over `clips`."""
    excerpts = []
    for clip in clips:
        min_length, max_length = (round(seconds * clip.fps) for seconds in EXCERPT_RANGE_S)
        for start in range(0, len(clip) - min_length + 1, max_length):
            excerpts.append(replace(trim_clip(clip, start, start + max_length - 1), first_frame=0))
    return [excerpts[i] for i in np.unique(np.linspace(0, len(excerpts) - 1, max_count).round().astype(int))]
