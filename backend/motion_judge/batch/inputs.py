"""Resolves path arguments to input files, their settings and their clips."""

import glob
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import NamedTuple

from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.common.text import escape_surrogates
from motion_judge.formats.npz.discovery import is_auxiliary_file
from motion_judge.formats.read_context import DEFAULT_TIMEOUT_S, ReadContext
from motion_judge.formats.registry import SUFFIXES, read_clips
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config, load_config
from motion_judge.schema.results import ClipResult, FailOn

PathName = str | os.PathLike[str]


def find_files(paths: Iterable[PathName]) -> list[Path]:
    """Expand files, directories (recursively) and globs to a list of files without duplicates.

    Hidden files and directories are skipped, and so are array files that are not motion, such as checkpoints. A path
    that yields no motion file is returned unchanged, so that reading it reports the error.
    """
    files_by_real_path: dict[str, Path] = {}
    for path in map(Path, paths):
        for file in _expand_path(path) or [path]:
            files_by_real_path.setdefault(os.path.realpath(file), file)
    return list(files_by_real_path.values())


def _expand_path(path: Path) -> list[Path]:
    if os.path.lexists(path):  # an existing name such as "Run [loop].bvh" is not a glob
        return _list_motion_files(path)
    matches = sorted(_expand_glob(path.parts))
    return [file for match in matches for file in _list_motion_files(match) or filter(_is_motion_file, [match])]


def _expand_glob(parts: tuple[str, ...]) -> set[Path]:
    """Return the paths that match a glob's `parts`. `**` is expanded here, since `glob` follows cyclic links."""
    if "**" not in parts:
        return set(map(Path, glob.glob(str(Path(*parts)))))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    index = parts.index("**")
    directories = [directory for root in _expand_glob(parts[:index]) for directory, _ in _walk_directories(root, [])]
    return {
        match
        for directory in directories
        for match in _expand_glob((*Path(glob.escape(str(directory))).parts, *parts[index + 1 :]))
    }


def _list_motion_files(root: Path) -> list[Path]:
    """Return the motion files under `root`, and the directories that could not be listed, sorted by path."""
    listing_errors: list[OSError] = []
    directories = _walk_directories(root, listing_errors)
    files = list(filter(_is_motion_file, (directory / name for directory, names in directories for name in names)))
    return sorted(files + [Path(error.filename) for error in listing_errors])


def _walk_directories(root: Path, errors: list[OSError]) -> Iterator[tuple[Path, list[str]]]:
    """Yield `root` and each visible directory under it once, with its file names. Listing failures go to `errors`.

    Symbolic links are followed after all real directories, so a directory that is reachable both ways keeps its real
    path. A link to an ancestor of `root` is a cycle, and is not followed.
    """
    pending = deque([root] if os.path.isdir(root) else [])  # noqa: PTH112 (Path.is_dir may raise)
    visited = set(Path(os.path.realpath(root)).parents)
    while pending:
        for parent, subdirectories, names in os.walk(pending.popleft(), onerror=errors.append):
            if (real_path := Path(os.path.realpath(parent))) in visited:
                subdirectories.clear()
                continue
            visited.add(real_path)
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
            pending.extend(filter(Path.is_symlink, (Path(parent, name) for name in subdirectories)))
            yield Path(parent), names


def _is_motion_file(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".") and not is_auxiliary_file(path)


@dataclass(frozen=True)
class RunScope:
    """The paths, clip selection and settings that were requested for a run."""

    paths: Sequence[PathName]  # files, directories and globs
    selection: Selection
    config: PathName | Config | None
    fail_on: FailOn | None

    def includes_file(self, file: Path) -> bool:
        """Return whether `paths` would include `file` if it existed."""
        candidates = [Path(os.path.abspath(file)), Path(os.path.realpath(file))]  # noqa: PTH100 (keeps links)
        patterns = [Path(convert(path)) for path in self.paths for convert in (os.path.abspath, os.path.realpath)]
        return any(
            candidate.is_relative_to(pattern) or _matches_glob(candidate.parts, pattern.parts)
            for candidate in candidates
            for pattern in patterns
        )


def _matches_glob(parts: tuple[str, ...], pattern_parts: tuple[str, ...]) -> bool:
    """Return whether a path, or one of its ancestors, matches a glob."""
    if not pattern_parts or not parts:
        return not pattern_parts
    if pattern_parts[0] == "**":
        return _matches_glob(parts, pattern_parts[1:]) or _matches_glob(parts[1:], pattern_parts)
    is_match = parts[0] == pattern_parts[0] or fnmatch(parts[0], pattern_parts[0])
    return is_match and _matches_glob(parts[1:], pattern_parts[1:])


class ReadResult(NamedTuple):
    clips: list[Clip]
    error_results: list[ClipResult]  # for the whole file, or for individual actions
    dependencies: list[Path] | None  # other files that the result depends on; None if it is not cacheable


@dataclass(frozen=True)
class InputFile:
    """One input file of a run, with its config or the error from loading that config."""

    name: str  # the path as the user typed it
    path: Path  # absolute, since a worker may have a different working directory
    config: Config | JudgeError

    @property
    def settings(self) -> Config:
        if isinstance(self.config, JudgeError):
            raise self.config
        return self.config

    def _read_clips(self, selection: Selection, context: ReadContext) -> list[Clip]:
        if self.path.is_dir():
            next(self.path.iterdir(), None)  # raises if it cannot be listed
            raise JudgeError(f"the directory has no motion files. Supported suffixes: {', '.join(SUFFIXES)}.")
        return [
            replace(
                clip,
                source=self.name,
                path=self.path,
                armature=escape_surrogates(clip.armature),
                action=escape_surrogates(clip.action),
            )
            for clip in read_clips(self.path, selection, context)
        ]

    def read_selection(
        self, selection: Selection, timeout: float = DEFAULT_TIMEOUT_S, *, use_ground: bool = False
    ) -> ReadResult:
        """Read the clips that match `selection`, allowing Blender `timeout` seconds to open the file.

        An unreadable action or file becomes an error result instead of raising an exception. With `use_ground`, the
        clips of a Blender scene get the surfaces that the `ground` setting names.
        """
        context = ReadContext(is_lenient=True, timeout=timeout)
        try:
            self.settings  # noqa: B018 (raises for an invalid config before the file is read)
            context.ground_config = self.settings if use_ground else None
            clips = self._read_clips(selection, context)
        except Exception as error:
            return ReadResult([], [self.create_error_result(error)], None)
        error_results = [
            self.create_error_result(failure.error, failure.armature, failure.action) for failure in context.failures
        ]
        return ReadResult(clips, error_results, context.dependencies)

    def create_error_result(
        self, error: Exception, armature: str | None = None, action: str | None = None
    ) -> ClipResult:
        """Return a result with status "refused", whose message starts with the file's name and describes `error`."""
        cause = escape_surrogates(_describe_error(error).replace(str(self.path), self.name))
        return ClipResult(
            source=self.name,
            armature=armature and escape_surrogates(armature),
            action=action and escape_surrogates(action),
            status="refused",
            setup_error=isinstance(error, SetupError | MemoryError),
            error=cause if cause.startswith((f"{self.name}:", f"{self.name} (")) else f"{self.name}: {cause}",
        )


def create_inputs(
    files: Iterable[Path], config: PathName | Config | None, fail_on: FailOn | None = None
) -> list[InputFile]:
    """Return an `InputFile` for each of `files`.

    Its config is `config` if given, else the one nearest to the file, else the one nearest to the working directory.
    """
    explicit_config = config if config is None or isinstance(config, Config) else load_config(Path(config))
    overrides = {"fail_on": fail_on}
    Config().apply_overrides(overrides)  # raises once for an invalid argument, instead of once per file

    @cache
    def resolve_config(directory: Path | None) -> Config | JudgeError:
        try:
            nearest_config = explicit_config or load_config(search_directory=directory)
            return (
                nearest_config if explicit_config or nearest_config.model_fields_set else load_config()
            ).apply_overrides(overrides)
        except (JudgeError, OSError) as error:
            return SetupError(_describe_error(error))

    return [
        InputFile(
            escape_surrogates(str(file)), file.absolute(), resolve_config(None if explicit_config else file.parent)
        )
        for file in files
    ]


def _describe_error(error: Exception) -> str:
    if isinstance(error, JudgeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}."
    if isinstance(error, MemoryError):
        return "there is not enough memory to process the file. Split it into shorter clips."
    return f"an internal error occurred in Motion Judge ({type(error).__name__}: {error}). Please report this."
