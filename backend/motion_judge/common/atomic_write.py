"""Atomic file output: a reader sees either the previous content or the complete new content."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from motion_judge.common.errors import JudgeError

STDOUT = Path("-")
_TEMPORARY_PREFIX = ".motion-judge-draft-"
_MAX_TEMPORARY_AGE_S = 86_400


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, which replaces `path` if the block raises no exception."""
    try:
        with _write_to_stream(path) if is_stream(path) else _write_to_file(path) as temporary_path:
            yield temporary_path
    except BrokenPipeError:
        raise
    except OSError as error:
        raise JudgeError(f"{path}: cannot be written: {error.strerror or error}.") from error


def is_stream(path: Path) -> bool:
    """Return whether `path` is stdout, a descriptor, a pipe or a device. These are appended to, not replaced."""
    if path == STDOUT or str(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _write_to_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` on success.

    A sibling file inherits the permissions of the output directory. On Windows, a file that is renamed out of a
    `TemporaryDirectory` would keep that directory's owner-only ACL.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files(target.parent)
    temporary_path = target.with_name(f"{_TEMPORARY_PREFIX}{os.urandom(6).hex()}{path.suffix}")
    try:
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def _write_to_stream(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and append its content to the stream `path` on success."""
    with tempfile.TemporaryDirectory(prefix="motion-judge-") as directory:
        yield (temporary_path := Path(directory, path.name))
        if path == STDOUT:
            sys.stdout.buffer.write(temporary_path.read_bytes())
            sys.stdout.buffer.flush()
        else:
            with path.open("ab") as stream:
                stream.write(temporary_path.read_bytes())


@cache
def _remove_abandoned_files(directory: Path) -> None:
    """Remove the temporary files that killed runs left in `directory`."""
    for path in directory.glob(f"{_TEMPORARY_PREFIX}*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _MAX_TEMPORARY_AGE_S:
                path.unlink()
