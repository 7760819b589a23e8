"""Keeps the large arrays of a long take in memory-mapped temporary files.

An edit or a comparison needs several versions of a take, but reads few of them at a time. A mapped array occupies
memory only for the pages that were accessed since the last `release_pages`. Its file is deleted with the array.
"""

import math
import mmap
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.chunking import iterate_chunks

MIN_MAPPED_BYTES = 2**24  # 7 minutes of a clip's rotations at 120 fps on 22 bones; smaller arrays stay in memory
MIN_FREE_DISK_BYTES = 2**31  # left free, since a write to a mapped file on a full disk terminates the process
RELEASE_INTERVAL_S = 0.2  # mapping the pages of a one-hour array again takes about 0.01 s

_mappings: WeakSet[mmap.mmap] = WeakSet()
_mappings_lock = threading.Lock()


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an uninitialised array. It is mapped if it is large and the temporary directory has space for it."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    if byte_count >= MIN_MAPPED_BYTES:
        with suppress(OSError), tempfile.TemporaryFile() as file:
            if shutil.disk_usage(tempfile.gettempdir()).free >= byte_count + MIN_FREE_DISK_BYTES:
                file.truncate(byte_count)
                mapping = mmap.mmap(file.fileno(), byte_count)
                with _mappings_lock:
                    _mappings.add(mapping)
                return np.ndarray(shape, dtype, mapping)
    return np.empty(shape, dtype)


def release_pages() -> None:
    """Remove the pages of all mapped arrays from the process's resident set. The values remain in the files."""
    if hasattr(mmap, "MADV_DONTNEED"):  # Windows lacks it, and evicts mapped pages when memory is low
        with _mappings_lock:
            for mapping in _mappings:
                mapping.madvise(mmap.MADV_DONTNEED)


@contextmanager
def release_pages_periodically() -> Iterator[None]:
    """Call `release_pages` from a thread during the block, for code that reads mapped arrays and does not call it."""
    if not _mappings:
        yield
        return
    is_finished = threading.Event()

    def release_until_finished() -> None:
        while not is_finished.wait(RELEASE_INTERVAL_S):
            release_pages()

    threading.Thread(target=release_until_finished, daemon=True).start()
    try:
        yield
    finally:
        is_finished.set()


def iterate_paged_chunks(sample_count: int) -> Iterator[slice]:
    """Yield the slices of `iterate_chunks`, and release the accessed pages after each."""
    for chunk in iterate_chunks(sample_count):
        yield chunk
        release_pages()


def map_paged_chunks(function: Callable[[slice], tuple[FloatArray, ...]], sample_count: int) -> tuple[FloatArray, ...]:
    """Return what `map_chunks` does without a margin, in arrays from `allocate_array`."""
    outputs: tuple[FloatArray, ...] = ()
    for chunk in iterate_paged_chunks(max(sample_count, 1)):
        results = function(chunk)
        if not outputs and chunk.stop >= sample_count:
            return results
        outputs = outputs or tuple(allocate_array((sample_count, *item.shape[1:]), item.dtype) for item in results)
        for output, result in zip(outputs, results, strict=True):
            output[chunk] = result
    return outputs


def copy_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of `array` from `allocate_array`."""
    copy = allocate_array(array.shape, array.dtype)
    for chunk in iterate_paged_chunks(len(array)):
        copy[chunk] = array[chunk]
    return copy


def page_out(*instances: object) -> None:
    """Replace the large arrays in the dataclass `instances`, and in those that they contain, with mapped copies.

    Frozen instances are updated in place, so that all references to them benefit. No value changes.
    """
    copies: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {}  # holds each original, so its address stays unique
    pending = [instance for instance in instances if is_dataclass(instance)]
    while pending:
        attributes = getattr(pending.pop(), "__dict__", {})
        for name, value in list(attributes.items()):
            if isinstance(value, np.ndarray):
                if value.nbytes >= MIN_MAPPED_BYTES and not is_mapped(value):
                    key = str(value.__array_interface__)  # equal for two views of the same elements
                    copies[key] = copies.get(key) or (value, copy_array(value))
                    attributes[name] = copies[key][1]
            elif is_dataclass(value):
                pending.append(value)
    release_pages()


def is_mapped(array: NDArray[Any]) -> bool:
    """Return whether the elements of `array` are in a memory-mapped file."""
    return is_mapped(array.base) if isinstance(array.base, np.ndarray) else isinstance(array.base, mmap.mmap)
