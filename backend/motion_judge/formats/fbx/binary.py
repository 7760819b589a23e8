"""Parses and writes the element tree of a binary FBX file. Unmodified elements keep their encoded values."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.formats.fbx.elements import (
    MAX_DEPTH,
    MAX_ELEMENTS,
    MAX_VALUES,
    CorruptFbxError,
    FbxElement,
    check_limit,
)
from motion_judge.formats.fbx.header import BINARY_MAGIC

_SCALAR_FORMATS = {
    ord(code): struct.Struct(f"<{struct_code}") for code, struct_code in zip("ZYBCIFDL", "bh?Bifdq", strict=True)
}
_ARRAY_DTYPES = {
    ord(code): np.dtype(dtype) for code, dtype in zip("fdilbc", ("<f4", "<f8", "<i4", "<i8", "u1", "u1"), strict=True)
}
_ARRAY_HEADER = struct.Struct("<xIII")  # after the type code: length, whether it is compressed, and byte count
_STRING_HEADER = struct.Struct("<I")
_FIRST_64_BIT_VERSION = 7500  # its records have 64-bit offsets and counts
_FOOTER_ID_SIZE = 20
_TRAILER_SIZE = 140  # bytes at the end of the file: the version, zeros and a constant


class BinaryElement(FbxElement):
    """An element whose children are parsed on first access, so that meshes cost nothing."""

    __slots__ = ("_children", "_encoded_values", "_unparsed", "has_terminator", "value_count")

    def __init__(
        self,
        name: bytes,
        value_count: int = 0,
        encoded_values: bytes | memoryview = b"",
        unparsed: "tuple[BinaryFile, int, int] | None" = None,
    ) -> None:
        self.name, self.value_count, self._encoded_values = name, value_count, encoded_values
        self.has_terminator = False  # a null record follows the children, which is allowed even without children
        self._children: list[BinaryElement] = []
        self._unparsed = unparsed  # the file and the byte range of the children

    @classmethod
    def from_values(
        cls, name: bytes, codes: str = "", *values: Any, children: "list[BinaryElement] | None" = None
    ) -> "BinaryElement":
        """Create an element from `values`. `codes` has one FBX type code per value."""
        encoded = b"".join(
            code.encode() + _encode_value(ord(code), value) for code, value in zip(codes, values, strict=True)
        )
        element = cls(name, len(values), encoded)
        for child in children or ():
            element.append_child(child)
        return element

    @property
    def children(self) -> "list[BinaryElement]":
        if self._unparsed:
            file, start, end = self._unparsed
            self._children, _, self.has_terminator = file.parse_records(start, end)
            self._unparsed = None
        return self._children

    def append_child(self, child: "BinaryElement") -> None:
        self.children.append(child)
        self.has_terminator = True

    def set_child(self, child: "BinaryElement") -> None:
        """Replace the first child that has the name of `child`, or append `child` if there is none."""
        names = [existing.name for existing in self.children]
        if child.name in names:
            self.children[names.index(child.name)] = child
        else:
            self.append_child(child)

    def decode_values(self) -> list[Any]:
        check_limit(self.value_count, MAX_VALUES, "values in one element")
        values, data, offset = [], self._encoded_values, 0
        try:
            for _ in range(self.value_count):
                if scalar_format := _SCALAR_FORMATS.get(data[offset]):
                    values.append(scalar_format.unpack_from(data, offset + 1)[0])
                    offset += 1 + scalar_format.size
                elif data[offset] in b"SR":
                    start = offset + 1 + _STRING_HEADER.size
                    offset = start + _STRING_HEADER.unpack_from(data, offset + 1)[0]
                    values.append(bytes(data[start:offset]))
                else:
                    raise CorruptFbxError(f"element {self.name!r} has the unexpected type code {data[offset]}")
        except (struct.error, IndexError) as error:
            raise CorruptFbxError(f"the values of element {self.name!r} end early") from error
        return values

    def get_encoded_values(self) -> bytes | memoryview:
        return self._encoded_values

    def get_array_length(self) -> int:
        data = self._encoded_values
        is_array = len(data) >= _ARRAY_HEADER.size and data[0] in _ARRAY_DTYPES
        return _ARRAY_HEADER.unpack_from(data)[0] if is_array else 0

    def _decode_array(self) -> NDArray[Any]:
        length, is_compressed, byte_count = _ARRAY_HEADER.unpack_from(self._encoded_values)
        dtype = _ARRAY_DTYPES[self._encoded_values[0]]
        data = self._encoded_values[_ARRAY_HEADER.size : _ARRAY_HEADER.size + byte_count]
        try:
            if is_compressed:
                data = zlib.decompressobj().decompress(data, length * dtype.itemsize)
            return np.frombuffer(data, dtype, length)
        except (zlib.error, ValueError) as error:
            raise CorruptFbxError(f"array {self.name!r} does not hold its {length:,} values") from error


class BinaryFile:
    def __init__(self, data: bytes) -> None:
        self._data, self._view, self._element_count = data, memoryview(data), 0
        self._header_size = len(BINARY_MAGIC) + 4
        version = int.from_bytes(data[len(BINARY_MAGIC) : self._header_size], "little")
        self._record_header = struct.Struct("<QQQB" if version >= _FIRST_64_BIT_VERSION else "<IIIB")
        self.root = BinaryElement(b"")
        self.root.children[:], self._footer_offset, self.root.has_terminator = self.parse_records(
            self._header_size, len(data)
        )

    def parse_records(self, offset: int, end: int) -> tuple[list[BinaryElement], int, bool]:
        """Return the records from `offset` to `end`, the offset after them, and whether a null record ends them."""
        data, view, header = self._data, self._view, self._record_header
        elements: list[BinaryElement] = []
        while offset < end:
            if offset + header.size > end:
                raise CorruptFbxError(f"the element at byte {offset:,} is incomplete")
            record_end, value_count, byte_count, name_size = header.unpack_from(data, offset)
            if record_end == 0:
                return elements, offset + header.size, True
            values_start = offset + header.size + name_size
            values_end = values_start + byte_count
            if not values_end <= record_end <= end:
                raise CorruptFbxError(f"the element at byte {offset:,} ends outside its parent")
            self._element_count += 1
            check_limit(self._element_count, MAX_ELEMENTS, "elements")
            name = data[offset + header.size : values_start]
            unparsed = (self, values_end, record_end) if values_end < record_end else None
            elements.append(BinaryElement(name, value_count, view[values_start:values_end], unparsed))
            offset = record_end
        return elements, offset, False

    def write_file(self, path: Path) -> None:
        buffer, footer = bytearray(self._data[: self._header_size]), self._data[self._footer_offset :]
        self._write_children(buffer, self.root, 0)
        if len(footer) >= _FOOTER_ID_SIZE + _TRAILER_SIZE:  # padding aligns the trailer to 16 bytes
            buffer += footer[:_FOOTER_ID_SIZE]
            buffer += bytes(16 - len(buffer) % 16)
            footer = footer[-_TRAILER_SIZE:]
        buffer += footer
        path.write_bytes(buffer)

    def _write_children(self, buffer: bytearray, parent: BinaryElement, depth: int) -> None:
        check_limit(depth, MAX_DEPTH, "levels of nested elements")
        for child in parent.children:
            start = len(buffer)
            buffer += bytes(self._record_header.size) + child.name
            buffer += child._encoded_values
            self._write_children(buffer, child, depth + 1)
            self._record_header.pack_into(
                buffer, start, len(buffer), child.value_count, len(child._encoded_values), len(child.name)
            )
        buffer += bytes(self._record_header.size * parent.has_terminator)


def _encode_value(code: int, value: Any) -> bytes:
    if code in _SCALAR_FORMATS:
        return _SCALAR_FORMATS[code].pack(value)
    if code in _ARRAY_DTYPES:
        array = np.asarray(value, _ARRAY_DTYPES[code])
        data = zlib.compress(array.tobytes())
        return struct.pack("<III", array.size, 1, len(data)) + data
    return _STRING_HEADER.pack(len(value)) + bytes(value)
