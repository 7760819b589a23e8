"""Bounded-memory processing of long arrays."""

from collections.abc import Callable, Iterator

import numpy as np

from motion_judge.common.array_types import FloatArray

CHUNK_SIZE = 4096  # samples


def iterate_chunks(sample_count: int) -> Iterator[slice]:
    """Yield consecutive slices of `CHUNK_SIZE` samples that cover `sample_count` samples."""
    return (slice(start, start + CHUNK_SIZE) for start in range(0, sample_count, CHUNK_SIZE))


def map_chunks(
    function: Callable[[slice], tuple[FloatArray, ...]], sample_count: int, margin: int = 0
) -> tuple[FloatArray, ...]:
    """Apply `function` to slices of `CHUNK_SIZE` samples and concatenate each of its outputs along axis 0.

    An output sample may depend on `margin` samples on either side. An output may be shorter than its slice at the end,
    as a finite difference is.
    """
    if sample_count <= CHUNK_SIZE:
        return function(slice(0, sample_count))
    outputs: list[FloatArray] = []
    for start in range(0, sample_count, CHUNK_SIZE):
        sample_slice = slice(max(start - margin, 0), min(start + CHUNK_SIZE + margin, sample_count))
        chunks = function(sample_slice)
        outputs = outputs or [
            np.empty((sample_count - sample_slice.stop + len(chunk), *chunk.shape[1:]), chunk.dtype) for chunk in chunks
        ]
        for output, chunk in zip(outputs, chunks, strict=True):
            output[start : start + CHUNK_SIZE] = chunk[start - sample_slice.start :][:CHUNK_SIZE]
    return tuple(outputs)
