"""The element tree that binary and ASCII FBX files share, with its limits and errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.errors import JudgeError

MAX_ELEMENTS = 5_000_000  # parsed in one file
MAX_DEPTH = 64  # of nested elements
MAX_VALUES = 10_000  # of one element, where an array counts as one
MAX_ARRAY_LENGTH = 8_000_000  # four attributes for each key of the longest clip


class FbxError(Exception):
    """Invalid content. `prefix_errors` converts it to a JudgeError that names the file."""


class CorruptFbxError(FbxError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the file is corrupted or truncated: {cause}. Export it again.")


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Raise an FbxError from the block as a JudgeError whose message starts with `source`."""
    try:
        yield
    except FbxError as error:
        raise JudgeError(f"{source}: {error}") from error


def check_limit(count: int, limit: int, quantity: str) -> None:
    if count > limit:
        raise FbxError(f"it has more than the limit of {limit:,} {quantity}. Export a part of it.")


class FbxElement(ABC):
    """A named record with child records, and with either scalar values or one array."""

    __slots__ = ("name",)
    name: bytes

    @property
    @abstractmethod
    def children(self) -> Sequence["FbxElement"]: ...

    @abstractmethod
    def decode_values(self) -> list[Any]:
        """Return the scalar values as numbers and bytes."""

    @abstractmethod
    def get_array_length(self) -> int:
        """Return the declared length of the array without decoding it, or 0 if the element has none."""

    @abstractmethod
    def get_encoded_values(self) -> bytes | memoryview:
        """Return the values as the file stores them. Equal bytes decode to equal values."""

    @abstractmethod
    def _decode_array(self) -> NDArray[Any]: ...

    def iter_children(self, name: bytes) -> Iterator["FbxElement"]:
        return (child for child in self.children if child.name == name)

    def find_child(self, name: bytes) -> "FbxElement | None":
        for child in self.children:
            if child.name == name:
                return child
        return None

    def list_grandchildren(self, child_name: bytes) -> Sequence["FbxElement"]:
        """Return the children of the first child named `child_name`, if there is one."""
        child = self.find_child(child_name)
        return child.children if child else ()

    def read_value(self, child_name: bytes) -> Any:
        """Return the first value of the child named `child_name`, or None."""
        child = self.find_child(child_name)
        return next(iter(child.decode_values()), None) if child else None

    def read_array_length(self, child_name: bytes) -> int:
        child = self.find_child(child_name)
        return child.get_array_length() if child else 0

    def read_array(self, child_name: bytes) -> NDArray[Any]:
        """Return the array of the child named `child_name`, or an empty array."""
        child = self.find_child(child_name)
        if child is None or not (length := child.get_array_length()):
            return np.zeros(0)
        check_limit(length, MAX_ARRAY_LENGTH, "values in one array")
        return child._decode_array()
