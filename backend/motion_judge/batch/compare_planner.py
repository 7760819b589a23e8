"""Groups source and target files into comparison jobs by name, without reading them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from motion_judge.batch.compare_job import CompareJob, PairFilter
from motion_judge.batch.inputs import InputFile, find_files
from motion_judge.batch.job import JobOptions
from motion_judge.batch.name_matching import (
    NO_TARGET,
    IndexPair,
    PairRow,
    build_alias_index,
    get_file_aliases,
    normalize_name,
    pair_by_name,
)
from motion_judge.common.errors import JudgeError


@dataclass
class ComparisonPlan:
    jobs: list[CompareJob] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    used_rows: set[PairRow] = field(default_factory=set)


def plan_comparisons(
    paths: tuple[Path, Path],
    create_files: Callable[[list[Path]], Sequence[InputFile]],
    rows: Sequence[PairRow],
    pair_filter: PairFilter,
    options: JobOptions,
) -> ComparisonPlan:
    """Plan the jobs for the (source, target) `paths`, each of which is a file, a directory or a glob."""
    source_files, target_files = find_files(paths[:1]), find_files(paths[1:])
    if source_files == target_files and pair_filter.source_armature is not None:
        return _plan_in_file_comparisons(create_files(target_files), rows, pair_filter, options)
    sources = create_files(_exclude_files(source_files, target_files))
    targets = create_files(_exclude_files(target_files, source_files))
    are_directories = source_files != [paths[0]], target_files != [paths[1]]
    return _plan_cross_file_comparisons(sources, targets, are_directories, rows, pair_filter, options)


def _plan_in_file_comparisons(
    files: Sequence[InputFile], rows: Sequence[PairRow], pair_filter: PairFilter, options: JobOptions
) -> ComparisonPlan:
    """Plan one job for each of `files`, each of which holds both the source and the target armature."""
    return ComparisonPlan(
        [CompareJob((file, file), options, 1, pair_filter, ((file.name, file.name),), tuple(rows)) for file in files]
    )


def _plan_cross_file_comparisons(
    sources: Sequence[InputFile],
    targets: Sequence[InputFile],
    are_directories: tuple[bool, bool],
    rows: Sequence[PairRow],
    pair_filter: PairFilter,
    options: JobOptions,
) -> ComparisonPlan:
    """Plan the jobs that compare `targets` with `sources`.

    `are_directories` states for each side whether it was given as a directory or glob. If both were, files are paired
    first and their actions are paired within each job. Otherwise a single job holds all files.
    """
    plan = ComparisonPlan()
    if not all(are_directories):
        explicit_pairs = () if any(are_directories) else ((sources[0].name, targets[0].name),)
        plan.jobs.append(
            CompareJob((*targets, *sources), options, len(targets), pair_filter, explicit_pairs, tuple(rows))
        )
        return plan
    pairs, rows_by_source, action_rows = _apply_pair_rows(sources, targets, rows)
    plan.used_rows = {row for source_rows in rows_by_source.values() for row in source_rows if ">" not in row[0]}
    paired_targets = {target for _, target in pairs}
    pairs += pair_by_name(
        {index: names for index, names in enumerate(_list_file_names(sources)) if index not in rows_by_source},
        {index: names for index, names in enumerate(_list_file_names(targets)) if index not in paired_targets},
    )
    groups = list(_find_connected_components(pairs))
    paired_sources, paired_targets = ({pair[side] for pair in pairs} for side in (0, 1))
    excluded_sources = {
        index
        for index, source_rows in rows_by_source.items()
        if any(">" not in source_name and target_name == NO_TARGET for source_name, target_name in source_rows)
    }
    unpaired_sources = [
        index for index in range(len(sources)) if index not in paired_sources and index not in excluded_sources
    ]
    unpaired_targets = [index for index in range(len(targets)) if index not in paired_targets]
    if (
        unpaired_sources and unpaired_targets and min(len(unpaired_sources), len(unpaired_targets)) == 1
    ):  # one file may hold all the actions
        groups.append((unpaired_sources, unpaired_targets, []))
    else:
        groups += [([index], [], []) for index in unpaired_sources]
        plan.notes = [f"{targets[index].name} has no source, and was not judged." for index in unpaired_targets]
    for source_indices, target_indices, group_pairs in sorted(groups):
        files = (*(targets[index] for index in target_indices), *(sources[index] for index in source_indices))
        names = tuple((sources[source].name, targets[target].name) for source, target in group_pairs)
        job_rows = (*(row for index in source_indices for row in rows_by_source.get(index, ())), *action_rows)
        plan.jobs.append(CompareJob(files, options, len(target_indices), pair_filter, names, job_rows))
    return plan


def _list_file_names(files: Sequence[InputFile]) -> list[tuple[str, str, str]]:
    """Return for each file its path below the common directory, that path without the suffix, and its stem."""
    common_directory = os.path.commonpath([file.path.parent for file in files])
    paths = [Path(os.path.relpath(file.path, common_directory)) for file in files]
    return [(path.as_posix(), path.as_posix().removesuffix(path.suffix), path.stem) for path in paths]


def _apply_pair_rows(
    sources: Sequence[InputFile], targets: Sequence[InputFile], rows: Sequence[PairRow]
) -> tuple[list[IndexPair], dict[int, list[PairRow]], list[PairRow]]:
    """Return the file index pairs that `rows` define, the rows by source file, and the rows that name only actions."""
    pairs: list[IndexPair] = []
    rows_by_source: dict[int, list[PairRow]] = defaultdict(list)
    action_rows = []
    alias_indices = [
        build_alias_index(get_file_aliases(file.name) for file in side) if rows else {} for side in (sources, targets)
    ]
    for row in rows:
        source_indices, target_indices = (
            side.get(normalize_name(cell).partition(">")[0], []) for side, cell in zip(alias_indices, row, strict=True)
        )
        if len(source_indices) > 1:
            matching_names = " and ".join(sources[index].name for index in source_indices[:2])
            raise JudgeError(f"The pairs file's '{row[0]}' matches both {matching_names}. Use a longer path.")
        if source_indices:
            rows_by_source[source_indices[0]].append(row)
            pairs += [(source_indices[0], target) for target in target_indices]
        else:
            action_rows.append(row)
    return pairs, dict(rows_by_source), action_rows


def _find_connected_components(pairs: Sequence[IndexPair]) -> Iterator[tuple[list[int], list[int], list[IndexPair]]]:
    """Yield the sources, targets and pairs of each connected component of the bipartite graph `pairs`."""
    pairs_by_node: dict[tuple[int, int], list[IndexPair]] = defaultdict(list)
    for pair in pairs:
        for node in enumerate(pair):
            pairs_by_node[node].append(pair)
    while pairs_by_node:
        component, pending_nodes = set(), [next(reversed(pairs_by_node))]
        while pending_nodes:
            for pair in pairs_by_node.pop(pending_nodes.pop(), ()):
                component.add(pair)
                pending_nodes += enumerate(pair)
        yield (
            sorted({source for source, _ in component}),
            sorted({target for _, target in component}),
            sorted(component),
        )


def _exclude_files(files: list[Path], excluded_files: list[Path]) -> list[Path]:
    """Return `files` without `excluded_files`, or all `files` if none would remain.

    This separates the sources from the targets when the directory of one contains the other.
    """
    excluded_paths = set(map(os.path.realpath, excluded_files))
    remaining_files = [file for file in files if os.path.realpath(file) not in excluded_paths]
    return remaining_files or files
