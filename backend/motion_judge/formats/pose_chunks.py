"""Bounds the temporary memory that converting a take's transforms needs."""

from collections.abc import Iterator

POSES_PER_CHUNK = 50_000  # samples times nodes


def iterate_pose_chunks(sample_count: int, node_count: int) -> Iterator[slice]:
    """Yield consecutive slices of `sample_count` samples, each with about `POSES_PER_CHUNK` poses of nodes."""
    length = max(1, POSES_PER_CHUNK // node_count)
    return (slice(start, start + length) for start in range(0, sample_count, length))
