"""Appends data to a glTF file. Existing items keep their indices and bytes."""

import base64
import json
import os
import struct
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.gltf.document import CHUNK_HEADER_SIZE, JSON_OFFSET, GltfFile

_FLOAT_COMPONENT_TYPE = 5126


class GltfEditor:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        self.file = GltfFile(path, data)
        text = self.file.text
        self.json: dict[str, Any] = json.loads(text.decode(json.detect_encoding(text), "surrogateescape"))
        # The chunks after the JSON chunk of a GLB: the binary chunk, then any others. None for a .gltf file.
        self._chunks = None if text is data else data[JSON_OFFSET + len(text) : struct.unpack_from("<I", data, 8)[0]]
        buffers = self.json.setdefault("buffers", [])
        self._extends_binary_chunk = bool(self._chunks and buffers and "uri" not in buffers[0])
        self._buffer_index = 0 if self._extends_binary_chunk else len(buffers)
        self._data = bytearray()
        if self._chunks and self._extends_binary_chunk:
            end = CHUNK_HEADER_SIZE + struct.unpack_from("<I", self._chunks)[0]
            self._data = bytearray(_pad_to_four_bytes(self._chunks[CHUNK_HEADER_SIZE:end], b"\0"))
            self._chunks = self._chunks[end:]
        self._original_size = len(self._data)
        self._accessors: dict[tuple[bytes, int], int] = {}

    def add_accessor(self, values: FloatArray) -> int:
        """Return the index of an accessor for (count,) times or (count, width) `values`, reusing an identical one."""
        values = np.asarray(values, "<f4")
        key = values.tobytes(), len(values)
        if key not in self._accessors:
            views, accessors = (self.json.setdefault(name, []) for name in ("bufferViews", "accessors"))
            accessor = {"bufferView": len(views), "componentType": _FLOAT_COMPONENT_TYPE, "count": len(values)}
            if values.ndim == 1:
                accessors.append({**accessor, "type": "SCALAR", "min": [values[0].item()], "max": [values[-1].item()]})
            else:
                accessors.append({**accessor, "type": f"VEC{values.shape[1]}"})
            views.append({"buffer": self._buffer_index, "byteOffset": len(self._data), "byteLength": values.nbytes})
            self._data += key[0]
            self._accessors[key] = len(accessors) - 1
        return self._accessors[key]

    def relocate_uris(self, output_directory: Path, loaded_buffers: dict[int, memoryview]) -> None:
        """Update URIs for a copy in `output_directory`: embed `loaded_buffers` and link other files."""
        source_directory, output_directory = self.file.path.parent.resolve(), output_directory.resolve()
        for kind in ("buffers", "images") if source_directory != output_directory else ():
            for index, item in enumerate(self.json.get(kind, [])):
                uri = item.get("uri", "data:")
                if kind == "buffers" and index in loaded_buffers and not uri.startswith("data:"):
                    item["uri"] = _encode_data_uri(bytes(loaded_buffers[index]))
                elif ":" not in uri and source_directory.drive == output_directory.drive:
                    item["uri"] = quote(
                        Path(os.path.relpath(source_directory / unquote(uri), output_directory)).as_posix()
                    )

    def to_bytes(self) -> bytes:
        """Serialise the document in its original container, GLB or JSON."""
        buffers, binary = list(self.json["buffers"]), b""
        if self._extends_binary_chunk:
            buffers[0] = {**buffers[0], "byteLength": len(self._data)}
            binary = struct.pack("<I4s", len(self._data), b"BIN") + self._data
        elif len(self._data) > self._original_size:
            buffers.append({"byteLength": len(self._data), "uri": _encode_data_uri(bytes(self._data))})
        document = {**self.json, "buffers": buffers}
        json_options: dict[str, Any] = {"indent": 2} if self._chunks is None else {"separators": (",", ":")}
        text = json.dumps(document, ensure_ascii=False, **json_options).encode(errors="surrogateescape")
        if self._chunks is None:
            return text + b"\n"
        text = _pad_to_four_bytes(text, b" ")
        size = JSON_OFFSET + len(text) + len(binary) + len(self._chunks)
        return b"".join([struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON"), text, binary, self._chunks])


def _pad_to_four_bytes(data: bytes, padding_byte: bytes) -> bytes:
    return data + padding_byte * (-len(data) % 4)


def _encode_data_uri(data: bytes) -> str:
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()
