"""Reads the mocap training sets as segments of upright motion, with the poses and controls of the style flow."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.motion.intervals import find_runs
from motion_judge.schema.config import Config
from motion_judge.style.decomposition import decompose_clips, validate_style_clip
from motion_judge.training.data.dataset import MOCAP_SET_WEIGHTS, create_missing_sets_error, is_held_out

# CMU subjects with several styles or directions, held out to select hyperparameters
TUNING_SUBJECTS = ("41", "104", "136", "137")
_MIN_SEGMENT_FRAMES = 30


@dataclass(frozen=True, eq=False)
class MotionSegment:
    """A run of upright frames from one take, at 30 fps."""

    set_name: str
    take_name: str
    poses: FloatArray  # (frames, STYLE_CHANNELS)
    controls: FloatArray  # (frames, CONTROL_CHANNELS)

    @property
    def held_out(self) -> bool:
        return is_held_out(self.set_name, self.take_name) or self.take_name.split("_")[0] in TUNING_SUBJECTS


def load_segments(directory: Path, cache_path: Path) -> list[MotionSegment]:
    """Load the segments from `cache_path`, first building it from the training sets in `directory` if missing."""
    if not cache_path.exists():
        segments = list(_read_segments(directory))
        with write_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(
                file,
                names=[(segment.set_name, segment.take_name) for segment in segments],
                ends=np.cumsum([len(segment.poses) for segment in segments])[:-1],
                poses=np.concatenate([segment.poses for segment in segments]),
                controls=np.concatenate([segment.controls for segment in segments]),
            )
    with np.load(cache_path) as arrays:
        poses, controls = (np.split(arrays[name], arrays["ends"]) for name in ("poses", "controls"))
        return list(map(MotionSegment, *arrays["names"].T.tolist(), poses, controls))


def _read_segments(directory: Path) -> Iterator[MotionSegment]:
    """Yield the segments of every mocap take. A performer's takes are decomposed together, for one neutral pose."""
    performers: dict[tuple[str, str], list[Path]] = defaultdict(list)
    seen_stems: set[str] = set()
    for set_name in MOCAP_SET_WEIGHTS:  # cmu comes before cmu-daz, which repeats its takes with worse feet
        files = sorted((directory / set_name).glob("*.bvh"))
        if not files:
            raise create_missing_sets_error(directory, [set_name])
        for path in files:
            if path.stem not in seen_stems:
                performers[set_name, "" if set_name == "o3de" else path.stem.split("_")[0]].append(path)
        seen_stems |= {path.stem for path in files}
    for (set_name, _), files in performers.items():
        clips = []
        for path in files:
            with suppress(JudgeError):
                clips.append(validate_style_clip(read_clips(path)[0], Config(up="y")))
        for decomposed in decompose_clips(clips):
            controls = decomposed.model_trajectory.compute_controls()
            for interval in find_runs(decomposed.upright_mask, min_length=_MIN_SEGMENT_FRAMES):
                yield MotionSegment(
                    set_name, decomposed.name, decomposed.poses[interval.indices], controls[interval.indices]
                )
