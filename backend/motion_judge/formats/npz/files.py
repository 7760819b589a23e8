"""Opens .npy, .npz, pickle and torch files as archives, validating each header before allocating memory."""

import mmap
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from motion_judge.common.errors import JudgeError
from motion_judge.formats.npz.archive import UNNAMED_ARRAY, ArrayArchive, StoredArray
from motion_judge.formats.npz.containers import flatten_container
from motion_judge.formats.npz.torch_tensors import decode_pickle_file, decode_torch_archive
from motion_judge.formats.validation import MAX_FILE_BYTES, check_file

PICKLE_SUFFIXES = (".pkl", ".pt")
ARRAY_SUFFIXES = (".npz", ".npy", *PICKLE_SUFFIXES)
_FORMAT_NAMES = {".npz": "NumPy .npz", ".npy": "NumPy .npy", ".pkl": "uncompressed pickle", ".pt": "torch"}
# The exceptions that zipfile, NumPy's header parser and the pickle decoder raise for corrupted input.
_PARSE_ERRORS = (
    *(ValueError, TypeError, KeyError, OverflowError, EOFError, SyntaxError, RuntimeError, TokenError),
    *(zipfile.BadZipFile, zlib.error),
)


@contextmanager
def open_archive(path: Path) -> Iterator[ArrayArchive]:
    """Yield the arrays of the file at `path`. The caller must reject the file if there are `rejected_names`."""
    with ExitStack() as resources:
        with _translate_parse_errors(path):
            archive = _open_by_suffix(path, resources)
        for array in archive.arrays.values():
            array.read_values = _translate_parse_errors(path)(array.read_values)
        yield archive


def is_pickled_npy(path: Path) -> bool:
    """Return whether the .npy file at `path` holds Python objects. An unreadable file holds none."""
    with suppress(JudgeError, OSError):
        check_file(path)
        with _translate_parse_errors(path), path.open("rb") as file:
            return _read_npy_header(file)[1].hasobject
    return False


def _open_by_suffix(path: Path, resources: ExitStack) -> ArrayArchive:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _open_npz(path, resources.enter_context(zipfile.ZipFile(path)))
    with path.open("rb") as file:
        if suffix == ".npy" and not _read_npy_header(file)[1].hasobject:
            array = _open_npy(path, UNNAMED_ARRAY, lambda: path.open("rb"), path.stat().st_size)
            return ArrayArchive(str(path), {UNNAMED_ARRAY: array})
        offset = file.tell()
        # Arrays are views of the mapping, so a large pickle takes no memory for those that are not read.
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if data[:2] == b"PK":
        zip_file = resources.enter_context(zipfile.ZipFile(path))
        value, rejected_names = decode_torch_archive(zip_file, partial(_read_member, path, zip_file))
    else:
        value, rejected_names = decode_pickle_file(data, offset)
    return ArrayArchive(str(path), flatten_container(value, str(path)), rejected_names=rejected_names)


def _open_npz(path: Path, zip_file: zipfile.ZipFile) -> ArrayArchive:
    """Return the members of an .npz. Pickled ones are metadata, and are decoded only if no other can be motion."""
    members = {info.filename[:-4]: info for info in zip_file.infolist() if info.filename.endswith(".npy")}
    arrays = {
        name: _open_npy(path, name, partial(zip_file.open, info), info.file_size) for name, info in members.items()
    }
    if any(len(array.shape) > 1 and not array.dtype.hasobject for array in arrays.values()):
        return ArrayArchive(str(path), arrays)
    values: dict[str, Any] = dict(arrays)
    pickled_names, rejected_names = [name for name, array in arrays.items() if array.dtype.hasobject], []
    _check_byte_count(path, "the pickled data", sum(members[name].file_size for name in pickled_names))
    for name in pickled_names:
        with zip_file.open(members[name]) as file:
            _read_npy_header(file)
            values[name], names = decode_pickle_file(file.read(members[name].file_size))
        rejected_names += names
    return ArrayArchive(str(path), flatten_container(values, str(path)), rejected_names=rejected_names)


def _open_npy(path: Path, name: str, open_file: Callable[[], IO[bytes]], stored_byte_count: int) -> StoredArray:
    def read_values() -> NDArray[Any]:
        if 0 not in array.shape and array.byte_count > stored_byte_count:
            raise JudgeError(f"{path}: '{name}' lacks some of its {array.byte_count} bytes. The file looks cut off.")
        with open_file() as file:
            values: NDArray[Any] = npy.read_array(file, allow_pickle=False)  # type: ignore[no-untyped-call, unused-ignore]
        return values

    with open_file() as file:
        array = StoredArray(*_read_npy_header(file), read_values)
    return array


def _read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    is_version_1 = npy.read_magic(file) == (1, 0)  # type: ignore[no-untyped-call, unused-ignore]
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)  # type: ignore[no-untyped-call, unused-ignore]
    return shape, dtype


def _read_member(path: Path, zip_file: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    _check_byte_count(path, f"'{member.filename}'", member.file_size)
    with zip_file.open(member) as file:
        return file.read(member.file_size)


def _check_byte_count(path: Path, description: str, byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise JudgeError(f"{path}: {description} exceeds the limit of {MAX_FILE_BYTES >> 30} GB. Split it.")


@contextmanager
def _translate_parse_errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns about legacy header syntax
            yield
    except _PARSE_ERRORS as error:
        format_name, cause = _FORMAT_NAMES[path.suffix.lower()], str(error)[:80]
        raise JudgeError(f"{path}: this is not a whole {format_name} file ({cause}). Save it again.") from error
