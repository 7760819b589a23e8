"""The batch job that pairs retargeted clips with their sources and compares them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.batch.inputs import InputFile, ReadResult
from motion_judge.batch.job import BatchJob, ClipEntry, JobResult
from motion_judge.batch.name_matching import (
    NO_TARGET,
    IndexPair,
    PairRow,
    build_alias_index,
    get_file_aliases,
    normalize_name,
    pair_by_name,
    tokenize_name,
)
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress
from motion_judge.compare.comparison import compare_analyses
from motion_judge.compare.up_axis_match import match_up_axis
from motion_judge.editing.paging import page_out
from motion_judge.fmd.paired import embed_clip_pair
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.reports.playback import create_pair_playback, create_playback
from motion_judge.schema.results import ClipResult

SCENE_RANGE = "Scene Range"
MISSING_TARGET_MESSAGE = "it has no target. Give its retarget the same name, or list both in a --pairs file."


@dataclass(frozen=True)
class PairFilter:
    """Selects the clips to compare. The glob `action` may match either clip of a pair."""

    source_armature: str | None = None
    armature: str | None = None
    action: str | None = None

    def matches_clip(self, clip: Clip) -> bool:
        return self.action in (None, clip.action) or fnmatchcase(clip.action, self.action or "")


@dataclass(frozen=True, eq=False)
class InputClip:
    """A source or target clip, with its file and its analysis."""

    file: InputFile
    clip: Clip
    analysis: ClipAnalysis | JudgeError
    is_only_clip: bool  # in its file

    @property
    def names(self) -> tuple[str, str]:
        """The names to pair by, in order of priority.

        The only clip of a file uses the file's stem first, since exporters give actions generic names such as 'Take
        001' or 'mixamo.com'.
        """
        stem, action = self.file.path.stem, self.clip.action
        return (stem, action if tokenize_name(action) else stem) if self.is_only_clip else (action, action)

    @property
    def aliases(self) -> set[str]:
        """The normalised names by which a pairs file can refer to this clip."""
        action, file_aliases = normalize_name(self.clip.action), get_file_aliases(self.file.name)
        qualified_names = {f"{prefix}>{action}" for prefix in (*file_aliases, normalize_name(self.clip.armature))}
        return {action, *qualified_names, *(file_aliases if self.is_only_clip else ())}

    def create_error_result(self, error: Exception) -> ClipResult:
        return self.file.create_error_result(error, self.clip.armature, self.clip.action)


def get_pair_analyses(source: InputClip, target: InputClip) -> tuple[ClipAnalysis, ClipAnalysis]:
    """Return both analyses, the target's on the up axis that matches the source. Raise JudgeError if one failed."""
    if isinstance(target.analysis, JudgeError):
        raise target.analysis
    if isinstance(source.analysis, JudgeError):
        raise JudgeError(f"its source {source.file.name} cannot be judged: {source.analysis}")
    return source.analysis, match_up_axis(source.analysis, target.analysis, target.file.settings)


@dataclass(frozen=True, eq=False)
class LoadedPairs:
    """The clips of one job, as (source, target) pairs and those left over."""

    pairs: list[tuple[InputClip, InputClip]]
    unpaired_sources: list[InputClip]
    unpaired_targets: list[InputClip]
    has_sources: bool
    read_results: list[ReadResult]
    used_rows: list[PairRow]


@dataclass(frozen=True)
class CompareJob(BatchJob):
    """Compares a group of files. `inputs` holds `target_count` target files, followed by the source files."""

    target_count: int
    pair_filter: PairFilter
    file_pairs: tuple[tuple[str, str], ...]  # (source, target) names of files that are already paired
    pair_rows: tuple[PairRow, ...]

    @property
    def cache_identity(self) -> object:
        return (
            "compare",
            [file.name for file in self.inputs],
            self.target_count,
            self.pair_filter,
            self.file_pairs,
            self.pair_rows,
        )

    def load_pairs(self) -> LoadedPairs:
        """Read and analyse the files, and pair their clips."""
        pair_filter, target_files, source_files = (
            self.pair_filter,
            self.inputs[: self.target_count],
            self.inputs[self.target_count :],
        )
        is_single_file = target_files == source_files and pair_filter.source_armature is not None
        source_selection = Selection(pair_filter.source_armature, pair_filter.action, fall_back_to_all_actions=True)
        target_selection = replace(
            source_selection,
            armature=pair_filter.armature,
            excluded_armature=pair_filter.source_armature if is_single_file else None,
        )
        read_results: list[ReadResult] = []
        targets = self._load_clips(target_files, target_selection, read_results)
        if is_single_file and all(
            candidate.clip.action == SCENE_RANGE for candidate in targets
        ):  # driven by constraints
            source_selection = replace(source_selection, action=SCENE_RANGE)
        sources = self._load_clips(source_files, source_selection, read_results) if targets or not target_files else []
        pairs, used_rows, excluded_sources = self._pair_clips(sources, targets)
        return LoadedPairs(
            [(sources[source], targets[target]) for source, target in pairs],
            list(self._select_unpaired(sources, {source for source, _ in pairs} | excluded_sources)),
            list(self._select_unpaired(targets, {target for _, target in pairs})),
            bool(sources),
            read_results,
            used_rows,
        )

    def _execute(self, progress: ProgressCallback) -> JobResult:
        loaded = self.load_pairs()
        entries = [
            self._compare_pair(source, target, create_item_progress(progress, index, len(loaded.pairs)))
            for index, (source, target) in enumerate(loaded.pairs)
        ]
        error_results = [
            source.create_error_result(JudgeError(MISSING_TARGET_MESSAGE)) for source in loaded.unpaired_sources
        ]
        error_results += [result for read_result in loaded.read_results for result in read_result.error_results]
        dependencies = [read_result.dependencies for read_result in loaded.read_results]
        return JobResult(
            entries=entries + [ClipEntry(clip=result) for result in error_results],
            dependencies=None if None in dependencies else [file for files in dependencies for file in files or ()],
            notes=[
                f"{target.file.name} > {target.clip.action} has no source, and was not judged."
                for target in loaded.unpaired_targets
                if loaded.has_sources
            ],
            used_rows=loaded.used_rows,
        )

    def _load_clips(
        self, files: Sequence[InputFile], selection: Selection, read_results: list[ReadResult]
    ) -> list[InputClip]:
        """Read and analyse the selected clips of `files`, appending each file's result to `read_results`."""
        creature, candidates = load_profile(self.options.profile)[1].creature, []
        for file in files:
            read_results.append(read_result := file.read_selection(selection, self.options.timeout, use_ground=True))
            page_out(*read_result.clips)
            analyses = analyze_clips(read_result.clips, file.settings, creature) if read_result.clips else []
            page_out(*analyses)
            is_only_clip = len(read_result.clips) + len(read_result.error_results) == 1
            candidates += [
                InputClip(file, clip, analysis, is_only_clip)
                for clip, analysis in zip(read_result.clips, analyses, strict=True)
            ]
        return candidates

    def _pair_clips(
        self, sources: list[InputClip], targets: list[InputClip]
    ) -> tuple[list[IndexPair], list[PairRow], set[int]]:
        """Return the (source, target) index pairs, the pair rows used, and the sources listed with `NO_TARGET`."""
        pairs: list[IndexPair] = []
        used_rows, listed_sources, excluded_sources = [], set[int](), set[int]()
        sources_by_alias, targets_by_alias = (
            build_alias_index(candidate.aliases for candidate in side) if self.pair_rows else {}
            for side in (sources, targets)
        )
        for row in self.pair_rows:
            if source_indices := sources_by_alias.get(normalize_name(row[0])):
                used_rows.append(row)
                (excluded_sources if row[1] == NO_TARGET else listed_sources).update(source_indices)
                pairs += [
                    (source, target)
                    for source in source_indices
                    for target in targets_by_alias.get(normalize_name(row[1]), ())
                ]
        paired_targets = {target for _, target in pairs}
        unlisted_sources = {
            index: candidate
            for index, candidate in enumerate(sources)
            if index not in listed_sources and index not in excluded_sources
        }
        only_clip_by_file = {
            candidate.file.name: index for index, candidate in unlisted_sources.items() if candidate.is_only_clip
        }
        for source, target in self.file_pairs:  # pairs a file's only clip with one clip per target armature
            target_indices = [
                index
                for index, candidate in enumerate(targets)
                if candidate.file.name == target and index not in paired_targets
            ]
            if source in only_clip_by_file and len({targets[index].clip.armature for index in target_indices}) == len(
                target_indices
            ):
                pairs += [(only_clip_by_file[source], index) for index in target_indices]
        paired_sources, paired_targets = ({pair[side] for pair in pairs} for side in (0, 1))
        pairs += pair_by_name(
            {index: candidate.names for index, candidate in unlisted_sources.items() if index not in paired_sources},
            {index: candidate.names for index, candidate in enumerate(targets) if index not in paired_targets},
        )
        is_selected = self.pair_filter.matches_clip
        return (
            sorted(
                {
                    (source, target)
                    for source, target in pairs
                    if is_selected(sources[source].clip) or is_selected(targets[target].clip)
                }
            ),
            used_rows,
            excluded_sources,
        )

    def _select_unpaired(self, candidates: list[InputClip], paired_indices: set[int]) -> Iterator[InputClip]:
        return (
            candidate
            for index, candidate in enumerate(candidates)
            if index not in paired_indices and self.pair_filter.matches_clip(candidate.clip)
        )

    def _compare_pair(self, source: InputClip, target: InputClip, progress: ProgressCallback) -> ClipEntry:
        """Compare `target` with `source`. An exception becomes an error result for `target`."""
        options = self.options
        try:
            source_analysis, target_analysis = get_pair_analyses(source, target)
            result, pair = compare_analyses(source_analysis, target_analysis, options.device, options.profile, progress)
            playback = (
                (create_pair_playback(pair) if pair else create_playback(target_analysis))
                if options.include_playback
                else None
            )
            embeddings = embed_clip_pair(source_analysis, target_analysis, options.profile, options.device)
        except Exception as error:
            return ClipEntry(clip=target.create_error_result(error))
        return ClipEntry(clip=result, playback=playback, pair_embeddings=embeddings)
