"""Disk cache of job results, keyed by file content, settings, profile and code version.

Each entry is one checksummed file that is written atomically. An entry that cannot be read or written is a cache miss,
so a full disk, a killed process or a concurrent run does not affect results.
"""

import hashlib
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import BaseModel

from motion_judge.batch.inputs import InputFile
from motion_judge.batch.job import BatchJob, JobResult
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.formats.blender.process import find_blender, get_scene_package_path
from motion_judge.formats.validation import check_file
from motion_judge.profiles.manifest import load_profile

RETENTION_DAYS = 30  # since an entry was last used
_SECONDS_PER_DAY = 86_400
_PROFILE_SUFFIXES = (".json", ".onnx", ".safetensors", ".fmd")


class _CacheEntry(BaseModel):
    version: Literal[1] = 1
    name: str  # of the job's first input, as it appears in the result
    input_paths_hash: str  # of the paths against which the dependencies were resolved
    dependencies: dict[Path, str | None]  # content digest of each dependency; None if it was missing
    has_playback: bool
    result: JobResult


@dataclass(frozen=True)
class CacheKey:
    """A job's digest, with the metadata of its input files and the Unix time at which it was computed."""

    digest: str
    file_metadata: tuple[tuple[int, int, int], ...]
    timestamp: float


def get_cache_directory() -> Path:
    return Path(os.environ.get("MOTION_JUDGE_CACHE") or user_cache_path("motion-judge", appauthor=False))


@cache
def compute_code_version() -> str:
    """Return a hash of the source and the contact model. A version number would not change between git installs."""
    directories = Path(__file__).parents[1], get_scene_package_path()
    files = {file for directory in directories for file in directory.rglob("*.py")}
    files |= set(directories[0].glob("profiles/*/contacts/*.onnx"))
    return _hash_value(sorted(zlib.crc32(file.read_bytes().replace(b"\r", b"")) for file in files))


def compute_profile_version(profile: str) -> str:
    """Return a hash of the manifests, models and statistics of `profile`."""
    directory = load_profile(profile)[0]
    files = sorted(file for pattern in ("*", "fmd/*", "style/*") for file in directory.glob(pattern))
    return _hash_value([zlib.crc32(file.read_bytes()) for file in files if file.suffix in _PROFILE_SUFFIXES])


class ResultCache:
    def __init__(self, profile: str) -> None:
        self.directory = get_cache_directory() / "results"
        self.write_error: str | None = None  # message of the last failed write
        self._versions = compute_code_version(), compute_profile_version(profile)
        self._digests: dict[tuple[Path, tuple[int, int, int]], str] = {}

    def create_key(self, job: BatchJob) -> CacheKey | None:
        """Return the key of `job`, or None if an input is unreadable. The job itself reports that error."""
        timestamp = time.time()
        try:
            file_metadata = tuple(_get_file_metadata(file.path) for file in job.inputs)
            identities = [self._get_input_identity(file) for file in job.inputs]
        except (OSError, ValueError, JudgeError):
            return None
        blender_version = _get_blender_version() if job.needs_blender else None
        return CacheKey(
            _hash_value((self._versions, job.options.device, blender_version, job.cache_identity, identities)),
            file_metadata,
            timestamp,
        )

    def load_result(self, job: BatchJob, key: CacheKey) -> JobResult | None:
        """Return the result stored under `key`, or None if it is absent, corrupted or has outdated dependencies."""
        path = self.directory / key.digest
        try:
            entry = _CacheEntry.model_validate_json(zlib.decompress(path.read_bytes()))
            if job.options.include_playback and not entry.has_playback:
                return None
            if entry.dependencies and entry.input_paths_hash != _hash_input_paths(job):
                return None
            if entry.dependencies != self._hash_dependencies(entry.dependencies):
                return None
        except (OSError, ValueError, zlib.error, JudgeError):
            return None
        with suppress(OSError):
            os.utime(path)
        return _rename_source(entry.result, entry.name, job.inputs[0].name)

    def store_result(self, job: BatchJob, key: CacheKey, result: JobResult) -> None:
        """Store `result` under `key`, unless an input or a dependency changed after `key` was created."""
        if result.dependencies is None:
            return
        try:
            entry = _CacheEntry(
                name=job.inputs[0].name,
                input_paths_hash=_hash_input_paths(job),
                dependencies=self._hash_dependencies(result.dependencies),
                has_playback=job.options.include_playback,
                result=result,
            )
            change_times = [
                time_ns / 1e9
                for file in result.dependencies
                if file.exists()
                for time_ns in _get_file_metadata(file)[1:]
            ]
            if any(key.timestamp <= change_time <= time.time() for change_time in change_times):
                return
            if key.file_metadata != tuple(_get_file_metadata(file.path) for file in job.inputs):
                return
            data = zlib.compress(entry.model_dump_json().encode(), 1)
        except (OSError, ValueError, JudgeError):
            return
        try:
            with write_atomically(self.directory / key.digest) as temporary_path:
                temporary_path.write_bytes(data)
        except JudgeError as error:
            cause = getattr(error.__cause__, "strerror", None) or error.__cause__
            self.write_error = f"The cache in {self.directory} cannot be written: {cause}."

    def prune_entries(self) -> None:
        """Remove the entries that have not been used for `RETENTION_DAYS`. This runs at most once a day."""
        marker_path, now = self.directory / "pruned", time.time()
        with suppress(OSError):
            if marker_path.exists() and marker_path.stat().st_mtime > now - _SECONDS_PER_DAY:
                return
            marker_path.touch()
            for file in self.directory.glob("[0-9a-f]" * 64):
                if file.stat().st_mtime < now - RETENTION_DAYS * _SECONDS_PER_DAY:
                    file.unlink()

    def _get_input_identity(self, file: InputFile) -> object:
        config = file.settings
        path_matches = [config.matches_pattern(table.match, "", file.path) for table in config.clips]
        return self._hash_file(file.path), config.model_dump(exclude_unset=True), path_matches

    def _hash_dependencies(self, files: Iterable[Path]) -> dict[Path, str | None]:
        """Return the digest of each of `files`, or None for a missing one. Unchanged files are hashed only once."""
        digests: dict[Path, str | None] = dict.fromkeys(files)
        for file in filter(Path.exists, digests):
            if (state := (file, _get_file_metadata(file))) not in self._digests:
                self._digests[state] = self._hash_file(file)
            digests[file] = self._digests[state]
        return digests

    @staticmethod
    def _hash_file(path: Path) -> str:
        check_file(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_value(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _get_file_metadata(path: Path) -> tuple[int, int, int]:
    """Return the size in bytes, and the modification and status change times in nanoseconds."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _hash_input_paths(job: BatchJob) -> str:
    return _hash_value([file.path.resolve() for file in job.inputs])


def _get_blender_version() -> object:
    """Return a value that identifies the Blender installation, since importers differ between versions.

    It includes the executable's size, which changes with an in-place update.
    """
    blender = find_blender()
    with suppress(OSError):
        return blender and (blender, Path(blender.executable).stat().st_size)
    return blender


def _rename_source(result: JobResult, old_name: str, new_name: str) -> JobResult:
    """Replace the source name in `result`, in place, since a file with the same content may have moved."""
    for clip in (entry.clip for entry in result.entries if entry.clip.source == old_name):
        clip.source, clip.error = new_name, clip.error and clip.error.replace(old_name, new_name, 1)
    return result
