"""The interface that all arrangements of motion in arrays share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import UNNAMED_ARRAY, ArrayArchive
from motion_judge.formats.validation import find_invalid_index
from motion_judge.motion.clip import Clip

# Names that say nothing about an array's meaning. NumPy names the positional argument of `savez` 'arr_0'.
GENERIC_KEYS = (UNNAMED_ARRAY, "arr_0", "motion")
_RATE_KEYS = ("fps", "mocap_framerate", "mocap_frame_rate", "frame_rate", "framerate")
_MAX_ORTHONORMALITY_ERROR = 0.1  # networks predict matrices that are only nearly orthonormal


@dataclass(eq=False)
class Layout(ABC):
    """A batch of sequences in the arrays of `archive`, each padded to the same number of frames."""

    archive: ArrayArchive
    leading_shape: tuple[int, ...]  # any batch axes, then the frames
    joint_count: int
    default_fps: float

    @abstractmethod
    def read_clip(self, index: int) -> Clip:
        """Return the sequence `index`, without its padding."""

    @abstractmethod
    def write_clip(self, index: int, diff: ClipDiff) -> Clip:
        """Apply `diff` to the sequence `index` in `archive`, and return that sequence as read back."""

    @abstractmethod
    def is_unambiguous(self) -> bool:
        """Return whether the arrays are motion by more than their shapes, which a network's weights may share."""

    @property
    def sequence_count(self) -> int:
        return math.prod(self.leading_shape[:-1])

    @cached_property
    def frame_rate(self) -> tuple[float, tuple[str, ...]]:
        """The frame rate, and a note if `default_fps` had to be assumed."""
        for archive in filter(None, (self.archive.root, self.archive)):
            if key := archive.find_name(*_RATE_KEYS):
                return float(archive.load_array(key).flat[0]), ()
        note = f"The arrays give no frame rate, so {self.default_fps:g} fps was assumed. Give it as 'fps'."
        return self.default_fps, (note,)

    @cached_property
    def frame_counts(self) -> list[int]:
        """The unpadded frame count of each sequence."""
        count, padded_length = self.sequence_count, self.leading_shape[-1]
        if not (key := self.archive.find_name("lengths", "length")):
            return [padded_length] * count
        lengths = self.archive.load_array(key).ravel()
        if len(lengths) != count or not ((lengths >= 1) & (lengths <= padded_length)).all():
            raise self.archive.create_error(f"'{key}' should hold {count} frame counts from 1 to {padded_length}.")
        return [int(length) for length in lengths]

    def get_sequence(self, key: str, index: int, *item_shape: int, is_writable: bool = False) -> NDArray[Any]:
        """Return a (frames, *item_shape) view of the sequence `index` in the array `key`."""
        values = self.archive.edit_array(key) if is_writable else self.archive.load_array(key)
        return values.reshape(self.sequence_count, self.leading_shape[-1], *item_shape)[
            index, : self.frame_counts[index]
        ]

    def read_sequence(self, key: str, index: int, *item_shape: int) -> FloatArray:
        """Return `get_sequence` as float32. Raise JudgeError if a value is NaN, infinite or out of range."""
        values = self.get_sequence(key, index, *item_shape).astype(np.float32)
        if invalid_index := find_invalid_index(values):
            sequence = f" in sequence {index}" if self.sequence_count > 1 else ""
            raise self.archive.create_error(
                f"'{key}' holds {values[invalid_index]:g} on frame {invalid_index[0]}{sequence}. Repair that frame."
            )
        return values

    def has_item_size(self, key: str, *sizes: int) -> bool:
        """Return whether the array `key` has `leading_shape`, followed by axes whose product is one of `sizes`."""
        shape, depth = self.archive.get_numeric_shapes().get(key, ()), len(self.leading_shape)
        return shape[:depth] == self.leading_shape and math.prod(shape[depth:]) in sizes


def are_rotation_matrices(matrices: FloatArray) -> bool:
    errors = np.abs(matrices @ matrices.swapaxes(-1, -2) - np.eye(3, dtype=np.float32)).max(axis=(-1, -2))
    return bool((errors < _MAX_ORTHONORMALITY_ERROR).mean() > 0.5)
