"""Batch jobs, the unit of caching and of distribution to workers, and the job that scores one file."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.batch.inputs import InputFile
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.fmd.paired import PairEmbeddings
from motion_judge.formats.registry import is_read_by_blender
from motion_judge.formats.selection import Selection
from motion_judge.profiles.manifest import load_profile
from motion_judge.reports.playback import Playback, create_playback
from motion_judge.schema.results import ClipResult

_BYTES_PER_SECOND = 10e6  # approximate throughput of reading and scoring on one core
_FILE_OVERHEAD_S, _BLENDER_STARTUP_S = 0.01, 1.5


class ClipEntry(BaseModel):
    """One clip's result, with playback data for the HTML report and embeddings for the paired FMD."""

    clip: ClipResult
    playback: Playback | None = None
    pair_embeddings: PairEmbeddings | None = None


class JobResult(BaseModel):
    """The output of a job. It is cached only if `dependencies` is not None."""

    entries: list[ClipEntry]
    dependencies: list[Path] | None = None  # other files that the inputs refer to
    notes: list[str] = []
    used_rows: list[tuple[str, str]] = []  # the rows of the pairs file that matched a source


@dataclass(frozen=True)
class JobOptions:
    profile: str
    device: str
    timeout: float  # seconds that Blender may take to open a file
    include_playback: bool


@dataclass(frozen=True)
class BatchJob(ABC):
    inputs: tuple[InputFile, ...]  # a failure of the whole job is reported for the first input
    options: JobOptions

    @property
    @abstractmethod
    def cache_identity(self) -> object:
        """A value whose repr covers every input other than file content, settings, profile and code version."""

    @abstractmethod
    def _execute(self, progress: ProgressCallback) -> JobResult: ...

    def compute_result(self, progress: ProgressCallback = lambda fraction: None) -> JobResult:
        """Run the job. An exception becomes an error result for the first input."""
        try:
            return self._execute(progress)
        except Exception as error:
            return self.create_error_result(error)

    def create_error_result(self, error: Exception) -> JobResult:
        return JobResult(entries=[ClipEntry(clip=self.inputs[0].create_error_result(error))])

    @property
    def needs_blender(self) -> bool:
        return any(is_read_by_blender(file.path) for file in self.inputs)

    def estimate_duration(self) -> float:
        """Estimate the run time in seconds from the input sizes and the need to start Blender."""
        seconds = _BLENDER_STARTUP_S * self.needs_blender
        for file in self.inputs:
            with suppress(OSError):
                seconds += _FILE_OVERHEAD_S + file.path.stat().st_size / _BYTES_PER_SECOND
        return seconds


@dataclass(frozen=True)
class ScoreJob(BatchJob):
    """Scores the selected clips of one file."""

    selection: Selection

    @property
    def cache_identity(self) -> object:
        """The selection and the file name, from which some formats derive the action name."""
        return "score", self.selection, self.inputs[0].path.name

    def _execute(self, progress: ProgressCallback) -> JobResult:
        from motion_judge.scoring.scorer import score_clips  # deferred: a fully cached run loads no model code

        [file], options = self.inputs, self.options
        clips, error_results, dependencies = file.read_selection(self.selection, options.timeout, use_ground=True)
        entries = []
        if clips:
            analyses = analyze_clips(clips, file.settings, load_profile(options.profile)[1].creature)
            results = score_clips(
                clips, device=options.device, profile=options.profile, progress=progress, analyses=analyses
            )
            for result, analysis in zip(results, analyses, strict=True):
                playback = (
                    create_playback(analysis)
                    if options.include_playback and not isinstance(analysis, JudgeError)
                    else None
                )
                entries.append(ClipEntry(clip=result, playback=playback))
        return JobResult(
            entries=entries + [ClipEntry(clip=result) for result in error_results], dependencies=dependencies
        )
