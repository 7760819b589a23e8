"""Resolves the source paths of a baseline report to current file paths."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath

_PathParts = tuple[str, ...]


def locate_sources(sources: Iterable[str], baseline_directory: Path, run_files: Collection[Path]) -> dict[str, Path]:
    """Map each `source` of a baseline to its absolute path now, whether or not a file is there.

    The sources' common directory is the library root. It is looked up relative to the current directory and to
    `baseline_directory`. If `run_files` (absolute paths) are in neither, the library may have moved as a whole.
    """
    parts_by_source = {source: PureWindowsPath(source).parts for source in sources}  # accepts / and \
    if not parts_by_source:
        return {}
    root_parts = tuple(os.path.commonprefix([parts[:-1] for parts in parts_by_source.values()]))  # noqa: RUF071
    relative_paths = {source: _join_parts(parts[len(root_parts) :]) for source, parts in parts_by_source.items()}
    recorded_roots = [base / _join_parts(root_parts) for base in (Path.cwd(), baseline_directory.absolute())]
    root = _find_root(recorded_roots, set(relative_paths.values()), run_files, bool(root_parts))
    return {source: root / path for source, path in relative_paths.items()}


def _join_parts(parts: _PathParts) -> Path:
    return Path(PureWindowsPath(*parts).as_posix())


def _find_root(recorded_roots: list[Path], files: set[Path], run_files: Collection[Path], is_named: bool) -> Path:
    """Return the directory that holds the library's `files`, which are relative paths."""
    real_run_files = set(map(os.path.realpath, run_files))
    for root in recorded_roots:
        if any(os.path.realpath(root / file) in real_run_files for file in files):
            return root
    votes = Counter(ancestor for path in run_files for ancestor in path.parents if path.relative_to(ancestor) in files)
    original_root = next((root for root in recorded_roots if any((root / file).exists() for file in files)), None)
    for root, run_count in votes.most_common():
        # If the original library still exists, a directory counts as its copy only if the run covers most files.
        count = run_count if original_root else sum((root / file).exists() for file in files)
        is_same_directory = not original_root and (not is_named or root.name == recorded_roots[0].name)
        if (is_same_directory and count >= len(files) / 2) or count > max(1, len(files) / 2):
            return root
    return original_root or recorded_roots[0]
