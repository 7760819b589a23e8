"""Decodes pickles that may hold torch tensors, without torch: plain ones and both formats of `torch.save`."""

import mmap
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.formats.npz.archive import StoredArray
from motion_judge.formats.npz.pickle_decoder import PickleDecoder
from motion_judge.formats.npz.pickle_types import (
    CONSTRUCTORS,
    Constructors,
    GlobalName,
    RejectedTypeError,
    validate_shape,
)

_BFLOAT16 = "torch.BFloat16Storage"
_STORAGE_DTYPES = {
    **{"torch.DoubleStorage": "<f8", "torch.FloatStorage": "<f4", "torch.HalfStorage": "<f2", _BFLOAT16: "<u2"},
    **{"torch.LongStorage": "<i8", "torch.IntStorage": "<i4", "torch.ShortStorage": "<i2", "torch.CharStorage": "i1"},
    **{"torch.ByteStorage": "u1", "torch.BoolStorage": "?"},
}
_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C  # the first pickle of a file from before torch 1.6


@dataclass(eq=False)
class _Storage:
    """The flat buffer that tensors are views of."""

    type_name: str
    length: int
    read_bytes: Callable[[], bytes | memoryview] | None = None

    @property
    def byte_count(self) -> int:
        return self.length * np.dtype(_STORAGE_DTYPES[self.type_name]).itemsize


class _StorageTable(dict[str, _Storage]):
    def load_persistent_id(self, persistent_id: Any) -> _Storage:
        _, storage_type, key, _, length = persistent_id[:5]
        if not (isinstance(storage_type, GlobalName) and storage_type.name in _STORAGE_DTYPES and isinstance(key, str)):
            raise RejectedTypeError("a tensor of an unsupported dtype")
        return self.setdefault(key, _Storage(storage_type.name, validate_shape([length])[0]))


def decode_pickle_file(data: bytes | mmap.mmap, offset: int = 0) -> tuple[Any, list[str]]:
    """Return the value of the pickle or legacy torch file at `offset` in `data`, and the names of rejected types."""
    return _decode_stream(
        data, offset, _TENSOR_CONSTRUCTORS | {"torch.storage._load_from_bytes": _create_storage_loader()}
    )


def decode_torch_archive(
    archive: zipfile.ZipFile, read_member: Callable[[zipfile.ZipInfo], bytes]
) -> tuple[Any, list[str]]:
    """Return the value in a zip of `torch.save`, and the names of rejected types. No tensor data is read yet."""
    members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
    if "data.pkl" not in members:
        raise ValueError("the zip has no data.pkl")
    if "byteorder" in members and read_member(members["byteorder"]) != b"little":
        raise ValueError("it was saved on a big-endian machine")
    storages = _StorageTable()
    decoder = PickleDecoder(read_member(members["data.pkl"]), _TENSOR_CONSTRUCTORS, storages.load_persistent_id)
    value = decoder.decode_pickle()
    for key, storage in storages.items():
        if (member := members.get(f"data/{key}")) and member.file_size == storage.byte_count:
            storage.read_bytes = cache(partial(read_member, member))
    return value, decoder.rejected_names


def _decode_stream(data: bytes | mmap.mmap, offset: int, constructors: Constructors) -> tuple[Any, list[str]]:
    storages = _StorageTable()
    decoder = PickleDecoder(data, constructors, storages.load_persistent_id)
    decoder.stream.seek(offset)
    value = decoder.decode_pickle()
    if isinstance(value, int) and value == _LEGACY_MAGIC_NUMBER:
        _, _, value, keys = (decoder.decode_pickle() for _ in range(4))  # after the version and the system's byte order
        for key in [] if decoder.rejected_names else keys:
            storage = storages[key if isinstance(key, str) else ""]
            decoder.read_bytes(8)  # the length again
            storage.read_bytes = decoder.read_bytes(storage.byte_count).toreadonly
    return value, decoder.rejected_names


def _create_storage_loader() -> Callable[[Any], Any]:
    """Return the constructor of a storage in `pickle.dump`, where each is a nested legacy torch file."""
    decoded_data: dict[int, Any] = {}  # by id; the values keep the ids in use

    def load_storage(data: Any) -> Any:
        if not isinstance(data, memoryview | str) or id(data) in decoded_data:
            raise ValueError("a tensor's data is not bytes, or is repeated")
        decoded_data[id(data)] = data
        nested_file = data.encode("latin-1") if isinstance(data, str) else bytes(data)
        storage, rejected_names = _decode_stream(nested_file, 0, _TENSOR_CONSTRUCTORS)
        if rejected_names:
            raise RejectedTypeError(rejected_names[0])
        return storage

    return load_storage


def _create_tensor(storage: Any, offset: Any, shape: Any, strides: Any, *_: Any) -> StoredArray:
    if not isinstance(storage, _Storage):
        raise RejectedTypeError("a tensor of an unsupported dtype")
    (start,), lengths, steps = validate_shape([offset]), validate_shape(shape), validate_shape(strides)
    last_index = start + sum((length - 1) * step for length, step in zip(lengths, steps, strict=True))
    if 0 not in lengths and last_index >= storage.length:
        raise ValueError("a tensor extends past its storage")
    dtype, is_bfloat16 = np.dtype(_STORAGE_DTYPES[storage.type_name]), storage.type_name == _BFLOAT16

    def read_values() -> NDArray[Any]:
        if storage.read_bytes is None or len(data := storage.read_bytes()) != storage.byte_count:
            raise ValueError("a tensor's data is missing")
        byte_strides = [step * dtype.itemsize for step in steps]
        values = np.ndarray(lengths, dtype, data, start * dtype.itemsize, byte_strides).copy()
        return np.asarray(values.astype(np.uint32) << 16).view(np.float32) if is_bfloat16 else values

    return StoredArray(lengths, np.dtype(np.float32) if is_bfloat16 else dtype, read_values)


_TENSOR_CONSTRUCTORS: Constructors = {
    **CONSTRUCTORS,
    **dict.fromkeys(_STORAGE_DTYPES, lambda: None),
    "torch.Size": lambda lengths: lengths,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_tensor_v2": _create_tensor,
}
