"""`measure_fmd`: measures the Fréchet Motion Distance between sets of motion."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.batch.array_inputs import ArrayInput, MotionArrays
from motion_judge.batch.inputs import PathName, find_files
from motion_judge.batch.motion_sets import iter_clips_by_file
from motion_judge.batch.outputs import check_outputs
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress
from motion_judge.common.text import escape_surrogates
from motion_judge.fmd.embedder import BUILT_IN_REFERENCE, ClipEmbedder
from motion_judge.fmd.encoder import DEFAULT_WINDOW
from motion_judge.fmd.estimation import compute_noise_floor, estimate_fmd
from motion_judge.fmd.nonparametric import compute_nonparametric_metrics
from motion_judge.fmd.rating_correlation import compute_rank_correlation, read_ratings
from motion_judge.fmd.results import CandidateResult, FmdReport, ReferenceSummary, SetSummary, describe_fmd
from motion_judge.fmd.statistics import (
    STATISTICS_SUFFIX,
    Embeddings,
    InsufficientDataError,
    SetStatistics,
    load_statistics,
)
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.schema.config import Config, load_config

# A path is a file, a directory, statistics or "built-in".
MotionSet = PathName | Sequence[Clip] | SetStatistics | MotionArrays
_MAX_PLOT_POINTS = 300  # per set, in the scatter plot
_MIN_RELIABLE_CLIP_COUNT = 30  # with fewer clips, the bias that remains after correction exceeds 10%


def measure_fmd(
    reference: MotionSet,
    *candidates: MotionSet,
    fps: float | None = None,
    names: Sequence[str] | None = None,
    window: int | None = None,
    body: str | None = None,
    encoder: str | None = None,
    ratings: PathName | None = None,
    save_reference: PathName | None = None,
    overwrite: bool = False,
    selection: Selection | None = None,
    config: PathName | Config | None = None,
    profile: str = "humanoid",
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> FmdReport:
    """Measure the FMD from `reference` to each of `candidates`.

    A set may be arrays in memory, as for `score_arrays`, whose frame rate is `fps`. A padded batch is a dictionary with
    "motion" and "lengths". `names` has one name per candidate, for the report and for `ratings`.

    `window`, `body` and `encoder` default to the values in saved statistics, or else to 32, "full" and "transformer".
    `selection` applies to the candidates' files. A candidate that cannot be measured gets an entry with an `error`.
    `progress` receives the completed fraction, and may raise an exception to cancel.
    """
    if names is not None and len(names) != len(candidates):
        raise JudgeError(f"`names` has {len(names)} names, but there are {len(candidates)} candidates.")
    motion_sets = [_load_if_statistics(motion_set) for motion_set in (reference, *candidates)]
    default_names = [_get_set_name(motion_set, index) for index, motion_set in enumerate(motion_sets)]
    names = default_names if names is None else [default_names[0], *names]
    rate_notes: list[str] = []
    rating_values = read_ratings(Path(ratings), names[1:]) if ratings else None
    if save_reference and Path(save_reference).suffix != STATISTICS_SUFFIX:
        raise JudgeError(f"{save_reference}: saved statistics need a name that ends in {STATISTICS_SUFFIX}.")
    if save_reference:
        paths = [motion_set for motion_set in (reference, *candidates) if isinstance(motion_set, str | os.PathLike)]
        check_outputs([Path(save_reference)], find_files(paths), overwrite)
    saved_method = next(
        (motion_set.metadata.method for motion_set in motion_sets if isinstance(motion_set, SetStatistics)), None
    )
    embedder = ClipEmbedder(
        profile,
        window if window is not None else saved_method.window if saved_method else DEFAULT_WINDOW,
        body or (saved_method.body if saved_method else "full"),
        encoder or (saved_method.architecture if saved_method else "transformer"),
        device,
    )
    settings = config if config is None or isinstance(config, Config) else load_config(Path(config))

    def create_reader(index: int) -> _SetReader:
        set_progress = create_item_progress(progress, index, len(motion_sets))
        return _SetReader(embedder, settings, (index and selection) or Selection(), set_progress, fps, rate_notes)

    reference_reader = create_reader(0)
    if not (reference_statistics := reference_reader.measure_set(motion_sets[0], names[0])):
        raise JudgeError(f"The reference {names[0]} cannot be used: {reference_reader.error}")
    if save_reference:
        with write_atomically(Path(save_reference)) as temporary_path:
            reference_statistics.save_archive(temporary_path)
    report = FmdReport(
        **embedder.method.model_dump(),
        reference=ReferenceSummary(name=names[0], **reference_reader.get_summary_fields(reference_statistics)),
        noise_floor=_round_metric(compute_noise_floor(reference_statistics, reference_statistics)),
        results=[],
    )
    plotted_sets: list[tuple[SetSummary, SetStatistics]] = [(report.reference, reference_statistics)]
    for index in range(1, len(motion_sets)):
        reader = create_reader(index)
        statistics = reader.measure_set(motion_sets[index], names[index])
        result = CandidateResult(
            candidate=names[index],
            error=reader.error,
            rating=rating_values[index - 1] if rating_values else None,
            **reader.get_summary_fields(statistics),
            **(_compute_metrics(reference_statistics, statistics) if statistics else {}),
        )
        report.results.append(result)
        plotted_sets += [(result, statistics)] if statistics else []
    _project_samples(plotted_sets)
    report.notes = [*rate_notes, *_list_notes(list(zip(names, [report.reference, *report.results], strict=True)))]
    if rating_values:
        pairs = [
            (result.fmd, rating)
            for result, rating in zip(report.results, rating_values, strict=True)
            if result.fmd is not None
        ]
        report.ratings = compute_rank_correlation([fmd for fmd, _ in pairs], [rating for _, rating in pairs])
    if progress:
        progress(1.0)
    return report


def _load_if_statistics(motion: MotionSet) -> MotionSet:
    """Return the loaded statistics if `motion` is the path of a statistics file, or else `motion` itself."""
    if isinstance(motion, str | os.PathLike) and Path(motion).suffix == STATISTICS_SUFFIX and not Path(motion).is_dir():
        return replace(load_statistics(Path(motion)), name=os.fspath(motion))
    return motion


def _is_clip_sequence(motion: MotionSet) -> bool:
    return isinstance(motion, Sequence) and all(isinstance(item, Clip) for item in motion)


def _get_set_name(motion: MotionSet, index: int) -> str:
    if isinstance(motion, str | os.PathLike | SetStatistics):
        name = motion.name if isinstance(motion, SetStatistics) else os.fspath(motion)
    elif _is_clip_sequence(motion):
        name = motion[0].action if len(motion) == 1 else f"{len(motion)} clips"
    else:
        name = ""
    return escape_surrogates(name) or f"set {index}"


@dataclass
class _SetReader:
    """Embeds one set of motion file by file, and records the clips that were skipped."""

    embedder: ClipEmbedder
    config: Config | None
    selection: Selection
    progress: ProgressCallback
    fps: float | None  # of arrays in memory
    rate_notes: list[str]  # receives a note if the frame rate of arrays is assumed
    short_clip_count: int = 0
    skip_reasons: list[str] = field(default_factory=list)
    error: str | None = None

    def measure_set(self, motion: MotionSet, name: str) -> SetStatistics | None:
        """Return the statistics of `motion`. If it has too little data, set `error` and return None."""
        self.progress(0.0)
        if isinstance(motion, SetStatistics):
            return self.embedder.validate_statistics(motion, name)
        if isinstance(motion, str) and motion == BUILT_IN_REFERENCE:
            return self.embedder.load_reference()
        if not (isinstance(motion, str | os.PathLike) or _is_clip_sequence(motion)):
            motion = self._read_arrays(motion, name)
        try:
            return self.embedder.compute_statistics(self._embed_clips(motion), name)
        except InsufficientDataError as error:
            self.error = self.skip_reasons[0] if self.skip_reasons and not self.short_clip_count else f"{error}."
            return None

    def get_summary_fields(self, statistics: SetStatistics | None) -> dict[str, Any]:
        skip_fields = {"too_short": self.short_clip_count, "left_out": self.skip_reasons}
        if statistics is None:
            return skip_fields
        metadata = statistics.metadata
        return {
            "clips": metadata.clips,
            "windows": metadata.windows,
            "seconds": round(statistics.seconds, 1),
            **skip_fields,
        }

    def _read_arrays(self, arrays: MotionArrays, name: str) -> list[Clip]:
        try:
            array_input = ArrayInput(arrays, name, self.fps)
            self.rate_notes += [f"{name}: {note}" for note in array_input.sequences[0].layout.frame_rate[1]]
        except JudgeError as error:
            self.skip_reasons.append(str(error))
            return []
        entries = array_input.read_sequences()
        self.skip_reasons += [entry.error or "" for entry in entries if not isinstance(entry, Clip)]
        return [entry for entry in entries if isinstance(entry, Clip)]

    def _embed_clips(self, motion: PathName | Sequence[Clip]) -> Iterator[Embeddings]:
        for fraction, clips, config in iter_clips_by_file(motion, self.selection, self.config, self.skip_reasons):
            self.progress(fraction)
            for clip, analysis in zip(clips, analyze_clips(clips, config, self.embedder.creature), strict=True):
                try:
                    if isinstance(analysis, JudgeError):
                        raise analysis
                    embeddings = self.embedder.embed_clip(analysis)
                except JudgeError as error:
                    self.skip_reasons.append(f"{clip.source}: {clip.action}: {error}")
                    continue
                self.progress(fraction)
                self.short_clip_count += embeddings is None
                yield from filter(None, [embeddings])


def _compute_metrics(reference: SetStatistics, candidate: SetStatistics) -> dict[str, Any]:
    """Return the metric fields of the `CandidateResult` for `candidate`."""
    estimate = estimate_fmd(reference, candidate)
    low, high = estimate.compute_confidence_interval()
    noise_floor = compute_noise_floor(reference, candidate)
    metrics = {"fmd": estimate.fmd, "low": low, "high": high, "plain": estimate.biased_fmd, "noise_floor": noise_floor}
    rounded_metrics = {
        name: _round_metric(value)
        for name, value in (metrics | compute_nonparametric_metrics(reference, candidate)._asdict()).items()
    }
    return {**rounded_metrics, "reading": describe_fmd(rounded_metrics["fmd"], rounded_metrics["noise_floor"])}


def _list_notes(sets: Sequence[tuple[str, SetSummary]]) -> Iterator[str]:
    for name, summary in sets:
        if summary.too_short:
            verb_phrase = "clip is" if summary.too_short == 1 else "clips are"
            yield f"{name}: {summary.too_short} {verb_phrase} shorter than a window."
    if small_set_names := [name for name, summary in sets if 0 < summary.clips < _MIN_RELIABLE_CLIP_COUNT]:
        names = ", ".join(small_set_names) if len(small_set_names) <= 3 else f"{len(small_set_names)} of the sets"
        yield (
            f"Under {_MIN_RELIABLE_CLIP_COUNT} clips in {names}: with so little motion FMD runs high. "
            "Read it against the noise floor."
        )


def _round_metric(value: float) -> float:
    return round(value, 5)


def _project_samples(sets: list[tuple[SetSummary, SetStatistics]]) -> None:
    """Set each summary's `points` to its embeddings, projected on the first two principal components of all sets.

    The projection is orthogonal, so it never overstates a distance.
    """
    samples = [
        statistics.sample[get_subsample_slice(len(statistics.sample), _MAX_PLOT_POINTS)].astype(np.float64)
        for _, statistics in sets
    ]
    all_samples = np.concatenate(samples)
    principal_axes = np.linalg.eigh(np.cov(all_samples.T))[1][:, :-3:-1]
    for (summary, _), sample in zip(sets, samples, strict=True):
        summary.points = [(x, y) for x, y in ((sample - all_samples.mean(axis=0)) @ principal_axes).round(3).tolist()]
