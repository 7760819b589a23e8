"""Statistics of a set of motion that suffice for every FMD metric and have a bounded size."""

import heapq
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.encoder import MAX_WINDOW, MIN_WINDOW, EncoderName
from motion_judge.fmd.features import BodyTier
from motion_judge.rig.canonical_motion import MODEL_FPS

STATISTICS_SUFFIX = ".fmd"
MAX_GROUPS = 128  # further clips are assigned to the existing groups round-robin
MAX_RUN_LENGTH, _MAX_SAMPLE_RUNS = 16, 256  # the sample consists of runs of consecutive windows
_WINDOWS_PER_BLOCK, _MAX_BLOCKS = 4, 16  # a single clip is split into time blocks
_MAX_ARCHIVE_BYTES = 32 << 20
_GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2


class Embeddings(NamedTuple):
    """The window embeddings of one clip."""

    name: str
    values: FloatArray  # (windows, embedding_size)
    weights: FloatArray  # (windows,) number of frames that each window represents


class FmdMethod(BaseModel, frozen=True):
    """The settings that must be equal for two FMD values to be comparable."""

    encoder: str  # hash of the weights
    architecture: EncoderName
    window: int = Field(ge=MIN_WINDOW, le=MAX_WINDOW)
    body: BodyTier


class StatisticsMetadata(BaseModel, frozen=True):
    version: Literal[1] = 1
    method: FmdMethod
    clips: int = Field(ge=1)
    windows: int = Field(ge=1)
    floors: dict[int, float] = {}  # precomputed single-clip noise floors, by window count


class InsufficientDataError(JudgeError):
    """A set has too little motion to estimate FMD."""


@dataclass(frozen=True, eq=False)
class SetStatistics:
    """Embedding moments per resampling group. A group is a clip, or a time block if the set has only one clip."""

    metadata: StatisticsMetadata
    moments: FloatArray  # (groups, 1 + embedding_size, 1 + embedding_size) weighted outer products of [1, embedding]
    keys: IntArray  # (groups,) a checksum of the name of each group's first clip
    sample: FloatArray  # (windows, embedding_size)
    runs: IntArray  # (runs, 2) the group and the length of each run of the sample
    name: str = ""

    @property
    def seconds(self) -> float:
        return float(self.moments[:, 0, 0].sum() / MODEL_FPS)

    @property
    def sample_groups(self) -> IntArray:
        return np.repeat(self.runs[:, 0], self.runs[:, 1])

    def save_archive(self, path: Path) -> None:
        """Write the statistics to `path` as a NumPy archive without pickled objects."""
        sums = self.moments[:, *np.triu_indices(self.moments.shape[1])].astype(np.float32)
        metadata = np.frombuffer(self.metadata.model_dump_json().encode(), np.uint8)
        with path.open("wb") as file:
            np.savez(file, facts=metadata, sums=sums, keys=self.keys, sample=self.sample, runs=self.runs)


def load_statistics(path: Path) -> SetStatistics:
    """Load the archive at `path`. Raises `JudgeError` if it is unreadable or invalid."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_ARCHIVE_BYTES:
                raise ValueError("archive exceeds the size limit")
        with np.load(path) as arrays:
            metadata = StatisticsMetadata.model_validate_json(arrays["facts"].tobytes())
            sums, keys, sample, runs = (arrays[name] for name in ("sums", "keys", "sample", "runs"))
        (_, embedding_size), group_count = sample.shape, len(keys)
        if not (
            2 <= group_count <= MAX_GROUPS
            and sums.shape == (group_count, (embedding_size + 1) * (embedding_size + 2) // 2)
        ):
            raise ValueError("sums has an invalid shape")
        if runs[:, 1].sum() != len(sample) or not (runs.min() >= 0 and runs[:, 0].max() < group_count):
            raise ValueError("runs does not match sample")
        if not (np.isfinite(sums).all() and np.isfinite(sample).all() and sums[:, 0].min() > 0):
            raise ValueError("sums or sample has invalid values")
    except OSError as error:
        raise JudgeError(f"{path}: {error.strerror or error}.") from error
    except (ValueError, LookupError, TypeError, MemoryError, zipfile.BadZipFile) as error:
        raise JudgeError(
            f"{path}: this is not saved FMD statistics, or is corrupted or from a newer Motion Judge. Save it again."
        ) from error
    moments = np.zeros((group_count, embedding_size + 1, embedding_size + 1))
    rows, columns = np.triu_indices(embedding_size + 1)
    moments[:, rows, columns] = moments[:, columns, rows] = sums
    return SetStatistics(metadata, moments, keys, sample, runs, str(path))


def accumulate_statistics(clips: Iterable[Embeddings], method: FmdMethod, name: str = "") -> SetStatistics:
    """Accumulate `clips` in one pass with bounded memory. Raises `InsufficientDataError` for too little motion."""
    stream = iter(clips)
    first_clips = list(islice(stream, 2))
    if not first_clips:
        raise InsufficientDataError(f"too little motion: no clip fills a window of {method.window / MODEL_FPS:.1f} s")
    if len(first_clips) == 1 and first_clips[0].weights.sum() < 2 * method.window:
        raise InsufficientDataError(f"too little motion: a single clip needs {2 * method.window / MODEL_FPS:.1f} s")
    moments: list[FloatArray] = []
    keys: list[int] = []
    sampled_runs: list[tuple[float, int, int, FloatArray]] = []
    segment_count = window_count = run_count = 0
    for segment in chain(first_clips, stream) if len(first_clips) > 1 else _split_into_blocks(first_clips[0]):
        augmented = np.column_stack([np.ones(len(segment.values)), segment.values])
        if segment_count < MAX_GROUPS:
            moments.append(np.zeros((augmented.shape[1],) * 2))
            keys.append(zlib.crc32(segment.name.encode(errors="replace")))
        moments[segment_count % MAX_GROUPS] += augmented.T * segment.weights @ augmented
        for run in np.array_split(segment.values, -(-len(augmented) // MAX_RUN_LENGTH)):
            # a low-discrepancy priority samples the runs evenly
            entry = (
                run_count * _GOLDEN_RATIO_CONJUGATE % 1,
                run_count,
                segment_count % MAX_GROUPS,
                run.astype(np.float16),
            )
            (heapq.heappush if len(sampled_runs) < _MAX_SAMPLE_RUNS else heapq.heappushpop)(sampled_runs, entry)
            run_count += 1
        segment_count, window_count = segment_count + 1, window_count + len(augmented)
    sampled_runs.sort(key=lambda entry: entry[1])
    return SetStatistics(
        StatisticsMetadata(method=method, clips=segment_count if len(first_clips) > 1 else 1, windows=window_count),
        np.stack(moments),
        np.array(keys),
        np.concatenate([run for *_, run in sampled_runs]),
        np.array([(group, len(run)) for *_, group, run in sampled_runs]),
        name,
    )


def _split_into_blocks(clip: Embeddings) -> Iterator[Embeddings]:
    count = min(max(len(clip.values) // _WINDOWS_PER_BLOCK, 2), _MAX_BLOCKS)
    for index, indices in enumerate(np.array_split(np.arange(len(clip.values)), count)):
        yield Embeddings(f"{clip.name} {index}", clip.values[indices], clip.weights[indices])
