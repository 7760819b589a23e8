"""A sequence backed by an anonymous temporary file, so that memory use does not grow with the item data."""

import pickle
import tempfile
import weakref
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar

_Item = TypeVar("_Item")


class DiskList(Sequence[_Item]):
    """Stores items compressed on disk. An item that cannot be written, as on a full disk, is kept in memory."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        # Each item's sort key, with its (offset, length) in the file or else its compressed bytes.
        self._entries: list[tuple[tuple[int, int], tuple[int, int] | bytes]] = []

    def add_item(self, sort_key: tuple[int, int], item: _Item) -> None:
        """Append `item`. `sort_items` orders the items by `sort_key`."""
        data = zlib.compress(pickle.dumps(item), 1)
        location: tuple[int, int] | bytes = data
        with suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, 2)
            if self._file.write(data) == len(data):
                location = start, len(data)
        self._entries.append((sort_key, location))

    def sort_items(self) -> None:
        self._entries.sort(key=lambda entry: entry[0])

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        _, location = self._entries[index]
        if not isinstance(location, bytes):
            assert self._file
            self._file.seek(location[0])
            location = self._file.read(location[1])
        return pickle.loads(zlib.decompress(location))  # only data that `add_item` wrote
