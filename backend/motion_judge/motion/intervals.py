"""Intervals of samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray

PEAK_TOLERANCE = 0.02  # fraction of the peak within which the values of a plateau are equal


class Interval(NamedTuple):
    """The sample indices from `start` to `end` inclusive."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start + 1

    @property
    def indices(self) -> slice:
        return slice(self.start, self.end + 1)

    def expand_bounds(self, margin: int, sample_count: int) -> "Interval":
        """Extend both ends by `margin` samples, clamped to [0, `sample_count` - 1]."""
        return Interval(max(self.start - margin, 0), min(self.end + margin, sample_count - 1))

    def count_overlap(self, other: "Interval") -> int:
        """Return the number of samples in the intersection with `other`."""
        return max(min(self.end, other.end) - max(self.start, other.start) + 1, 0)

    def find_peak(self, values: FloatArray) -> int:
        """Return the sample with the largest of the (length,) `values`. Of equal ones, the most central is used."""
        offsets = np.flatnonzero(values >= values.max() - PEAK_TOLERANCE * abs(values.max()))
        return self.start + int(offsets[np.abs(offsets - (self.length - 1) / 2).argmin()])


def find_runs(mask: BoolArray, min_length: int = 1, max_gap: int = 0) -> Iterator[Interval]:
    """Yield the runs of True in `mask` of at least `min_length`, after merging across gaps of up to `max_gap`."""
    true_indices = mask.nonzero()[0]
    if not len(true_indices):
        return
    breaks = (true_indices[1:] - true_indices[:-1] > max_gap + 1).nonzero()[0]
    starts = [int(true_indices[0]), *true_indices[breaks + 1].tolist()]
    for start, end in zip(starts, [*true_indices[breaks].tolist(), int(true_indices[-1])], strict=True):
        if end - start + 1 >= min_length:
            yield Interval(start, end)
