"""Creates the input files of the speed benchmarks from the test studios' takes."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import resample_clip, trim_clip
from scripts.benchmarks.common.clips import MOCAP_STUDIOS, extract_excerpts, read_studio_clips
from scripts.benchmarks.common.trials import inject_seeded_fault

LIBRARY_SIZE = 2000
LONG_TAKE_COUNT, LONG_TAKE_SECONDS = 4, 360


@dataclass(frozen=True)
class Inputs:
    """The paths of the BVH files and directories that are timed. Each is written to `directory` on first use."""

    data_directory: Path
    directory: Path

    @cached_property
    def loop(self) -> Path:
        """1 s."""
        return self._write_clip("walk_loop.bvh", trim_clip(self._take, 0, 30))

    @cached_property
    def short(self) -> Path:
        """5 s."""
        return self._write_clip("short.bvh", trim_clip(self._take, 0, 149))

    @cached_property
    def minute(self) -> Path:
        """60 s at 30 fps, with a slide to fix."""
        return self._write_clip("minute.bvh", inject_seeded_fault(self._take, 0, "skate", 1).clip)

    @cached_property
    def six_minutes(self) -> Path:
        """At 120 fps."""
        return self._write_clip("tenth.bvh", _extend_by_reflection(resample_clip(self._take, 120), 360))

    @cached_property
    def hour(self) -> Path:
        """At 120 fps."""
        return self._write_clip("hour.bvh", _extend_by_reflection(resample_clip(self._take, 120), 3600))

    @cached_property
    def hour_30_fps(self) -> Path:
        return self._write_clip("slow_hour.bvh", _extend_by_reflection(self._take, 3600))

    @cached_property
    def long_takes(self) -> Path:
        """A directory of `LONG_TAKE_COUNT` copies of a take at 30 fps."""
        path = self._write_clip("long.bvh", _extend_by_reflection(self._take, LONG_TAKE_SECONDS))
        return self._link_copies("long_takes", [path], LONG_TAKE_COUNT)

    @cached_property
    def library_subset(self) -> Path:
        """A directory with a tenth of the library."""
        studios = (list(read_studio_clips(self.data_directory, studio)) for studio in MOCAP_STUDIOS)
        clips = [clip for studio_clips in studios for clip in extract_excerpts(studio_clips, LIBRARY_SIZE)]
        (directory := self.directory / "subset").mkdir()
        for index in range(LIBRARY_SIZE // 10):
            write_bvh(clips[index * len(clips) // (LIBRARY_SIZE // 10)], directory / f"{index}.bvh")
        return directory

    @cached_property
    def library(self) -> Path:
        return self._link_copies("library", list(self.library_subset.iterdir()), 10)

    @cached_property
    def _take(self) -> Clip:
        longest = max(read_studio_clips(self.data_directory, "lafan1"), key=len)
        return _extend_by_reflection(trim_clip(longest, 300, len(longest)), 60)

    def _write_clip(self, name: str, clip: Clip) -> Path:
        write_bvh(clip, self.directory / name)
        return self.directory / name

    def _link_copies(self, name: str, paths: list[Path], copy_count: int) -> Path:
        (directory := self.directory / name).mkdir()
        for path in paths:
            for copy_index in range(copy_count):
                os.link(path, directory / f"{path.stem}_{copy_index}.bvh")
        return directory


def _extend_by_reflection(clip: Clip, seconds: float) -> Clip:
    """Extend `clip` to `seconds` by playing it alternately forwards and backwards, which avoids cuts."""
    sample_indices = np.pad(np.arange(len(clip)), (0, round(seconds * clip.fps)), mode="reflect")[
        : round(seconds * clip.fps)
    ]
    return replace(
        clip, rotations=clip.rotations[sample_indices], positions=clip.positions[sample_indices], first_frame=0
    )
