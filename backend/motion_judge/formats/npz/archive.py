"""Named arrays from any container. Each is loaded on first use, after its size has been validated."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.errors import JudgeError
from motion_judge.formats.validation import MAX_FILE_BYTES

UNNAMED_ARRAY = "array"  # the name of an array that is not a value of a dictionary
GROUP_SEPARATOR = "/"


@dataclass(eq=False)
class StoredArray:
    """The header of an array, and a function that reads its values."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read_values: Callable[[], NDArray[Any]]
    values: NDArray[Any] | None = None  # C-contiguous, once loaded
    is_edited: bool = False

    @classmethod
    def from_array(cls, values: NDArray[Any]) -> "StoredArray":
        return cls(values.shape, values.dtype, lambda: values)

    @property
    def byte_count(self) -> int:
        """The size in memory, with an empty axis counted as length 1 so that it cannot hide an oversized one."""
        return math.prod(max(1, length) for length in self.shape) * self.dtype.itemsize


@dataclass(eq=False)
class ArrayArchive:
    """The arrays of one source. Those of a nested container are named by their path, as in '0/pose_world'."""

    source: str  # the prefix of error messages
    arrays: dict[str, StoredArray]
    group: str = ""  # the path of the nested container, if this archive is a part of `root`
    root: "ArrayArchive | None" = None
    rejected_names: list[str] = field(default_factory=list)  # pickled types that are not on the allow-list

    def create_error(self, cause: str) -> JudgeError:
        return JudgeError(f"{self.source}: {cause}")

    def find_name(self, *names: str) -> str | None:
        """Return the first of `names` that is in the archive, or None."""
        return next((name for name in names if name in self.arrays), None)

    def get_numeric_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.arrays.items() if array.dtype.kind in "fiu"}

    def split_groups(self) -> list["ArrayArchive"]:
        """Return one archive for each container. They share their `StoredArray`s with this one."""
        arrays_by_group: dict[str, dict[str, StoredArray]] = defaultdict(dict)
        for path, array in self.arrays.items():
            group, _, name = path.rpartition(GROUP_SEPARATOR)
            arrays_by_group[group][name] = array
        return [ArrayArchive(self.source, arrays, group, self) for group, arrays in arrays_by_group.items()]

    def load_array(self, name: str) -> NDArray[Any]:
        """Return the array `name`. Raise JudgeError if it is non-numeric, empty, too large or truncated."""
        array = self.arrays[name]
        if array.values is None:
            if array.dtype.kind not in "fiu":
                raise self.create_error(f"'{name}' holds values of type {array.dtype}, not numbers.")
            if array.byte_count > MAX_FILE_BYTES:
                raise self.create_error(f"'{name}' exceeds the limit of {MAX_FILE_BYTES >> 30} GB. Split it.")
            if min(array.shape, default=1) < 1:
                raise self.create_error(f"'{name}' is empty.")
            array.values = np.asarray(array.read_values(), order="C")
        return array.values

    def edit_array(self, name: str) -> NDArray[Any]:
        """Return a writable floating-point copy of the array `name`, which replaces it in this archive."""
        array, values = self.arrays[name], self.load_array(name)
        if not array.is_edited:
            values = values.astype(values.dtype if values.dtype.kind == "f" else np.float32)
            array.values, array.is_edited = values, True
        return values
