"""Parses a glTF document and reads its accessors as arrays."""

import base64
import json
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.formats.gltf.compression import decode_meshopt
from motion_judge.formats.gltf.schema import Accessor, BufferView, GltfDocument, MeshoptCompression
from motion_judge.formats.validation import LFS_POINTER_MESSAGE, MAX_FILE_BYTES, MAX_SAMPLES, is_lfs_pointer

CHUNK_HEADER_SIZE = 8  # bytes of a GLB chunk's length and type
JSON_OFFSET = 12 + CHUNK_HEADER_SIZE  # of the JSON text in a GLB, after the magic, the version and the length
_COMPONENT_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_ACCESSOR_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_TRUNCATED_FILE_HINT = "The file looks cut off; export it again."
_Item = TypeVar("_Item")


class GltfFile:
    """A parsed glTF file. Buffers load lazily, so a missing buffer is an error only if it holds motion."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        """Parse the file at `path`, or `data` in place of its content."""
        self.path = path
        self.buffers: dict[int, memoryview] = {}
        self._decoded_views: dict[int, memoryview] = {}
        self._decoded_byte_count = 0
        text, self._binary = self._split_chunks(data or path.read_bytes())
        self.text = text
        self.requested_buffer_paths: list[Path] = []  # includes buffers that failed to load
        try:
            self.document = GltfDocument.model_validate_json(
                text.decode(json.detect_encoding(text), "backslashreplace")
            )
        except ValidationError as error:
            first_error = error.errors(include_input=False)[0]
            location = ".".join(map(str, first_error["loc"]))
            raise self.create_error(
                f"this is not valid glTF 2.0: {location + ': ' if location else ''}{first_error['msg']}."
            ) from error

    def create_error(self, cause: str) -> JudgeError:
        return JudgeError(f"{self.path}: {cause}")

    def list_dependencies(self) -> list[Path]:
        """Return the buffer and image files that the document names by a relative URI."""
        uris = [
            unquote(item.uri).replace("\\", "/") for item in (*self.document.buffers, *self.document.images) if item.uri
        ]
        return [self.path.parent / uri for uri in uris if ":" not in uri and not uri.startswith("/")]

    def get_item(self, items: Sequence[_Item], index: int, kind: str) -> _Item:
        """Return `items[index]`. Raise JudgeError, naming `kind`, if `index` is out of range."""
        if index >= len(items):
            raise self.create_error(f"{kind} {index} is referred to, but there are only {len(items)}. Export it again.")
        return items[index]

    def read_accessor(self, index: int, width: int) -> NDArray[Any]:
        """Return accessor `index` as a (count, width) array. Normalised integers are converted to floats."""
        accessor = self.get_item(self.document.accessors, index, "accessor")
        if accessor.type != _ACCESSOR_TYPES[width] or not accessor.count:
            raise self.create_error(f"accessor {index} should hold one or more {_ACCESSOR_TYPES[width]}, but does not.")
        shape = (accessor.count, width)
        if accessor.buffer_view is not None:
            values = self._read_buffer_view(accessor.buffer_view, accessor.byte_offset, accessor.component_type, shape)
        elif accessor.count <= 3 * MAX_SAMPLES:
            values = np.broadcast_to(np.zeros((), _COMPONENT_DTYPES[accessor.component_type]), shape)
        else:
            raise self.create_error(f"accessor {index} has {accessor.count:,} keys; the limit is {MAX_SAMPLES:,}.")
        values = self._apply_sparse_values(values, accessor, index)
        if accessor.normalized and values.dtype.kind != "f":
            values = np.maximum(values.astype(np.float32) / np.iinfo(values.dtype).max, -1)
        return values

    def read_matrices(self, index: int) -> NDArray[Any]:
        """Return accessor `index` as (count, 4, 4) matrices for column vectors. The file stores them column-major."""
        return self.read_accessor(index, 16).reshape(-1, 4, 4).swapaxes(1, 2)

    def _apply_sparse_values(self, values: NDArray[Any], accessor: Accessor, index: int) -> NDArray[Any]:
        if (sparse := accessor.sparse) is None:
            return values
        sparse_indices, sparse_values = sparse.indices, sparse.values
        indices = self._read_buffer_view(
            sparse_indices.buffer_view, sparse_indices.byte_offset, sparse_indices.component_type, (sparse.count, 1)
        )[:, 0]
        if indices.max() >= len(values):
            raise self.create_error(f"accessor {index} has a sparse index past its end.")
        patched = values.copy()
        shape = (sparse.count, values.shape[1])
        patched[indices] = self._read_buffer_view(
            sparse_values.buffer_view, sparse_values.byte_offset, accessor.component_type, shape
        )
        return patched

    def _read_buffer_view(self, index: int, offset: int, component_type: int, shape: tuple[int, int]) -> NDArray[Any]:
        view = self.get_item(self.document.buffer_views, index, "bufferView")
        dtype = np.dtype(_COMPONENT_DTYPES[component_type])
        element_size = dtype.itemsize * shape[1]
        stride = view.byte_stride or element_size
        compression = view.extensions.meshopt if view.extensions else None
        data = self._decode_buffer_view(index, compression) if compression else self._get_bytes(view)
        if (required_size := offset + stride * (shape[0] - 1) + element_size) > len(data):
            raise self.create_error(
                f"bufferView {index} has {len(data)} bytes, but {required_size} are needed. {_TRUNCATED_FILE_HINT}"
            )
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))

    def _decode_buffer_view(self, index: int, compression: MeshoptCompression) -> memoryview:
        if index not in self._decoded_views:
            if self._decoded_byte_count + compression.decoded_byte_length > MAX_FILE_BYTES:
                raise self.create_error(f"its decompressed data exceeds the limit of {MAX_FILE_BYTES >> 30} GB.")
            try:
                self._decoded_views[index] = decode_meshopt(self._get_bytes(compression), compression, str(self.path))
            except ValueError as error:
                raise self.create_error(
                    f"bufferView {index} is not valid meshopt data ({error}). Export it again."
                ) from error
            self._decoded_byte_count += compression.decoded_byte_length
        return self._decoded_views[index]

    def _get_bytes(self, view: BufferView | MeshoptCompression) -> memoryview:
        return self._get_buffer(view.buffer)[view.byte_offset : view.byte_offset + view.byte_length]

    def _get_buffer(self, index: int) -> memoryview:
        if index not in self.buffers:
            uri = self.get_item(self.document.buffers, index, "buffer").uri
            self.buffers[index] = self._binary if uri is None else memoryview(self._load_uri(uri, index))
        return self.buffers[index]

    def _load_uri(self, uri: str, index: int) -> bytes:
        try:
            if uri.startswith("data:"):
                return base64.b64decode(uri.partition(",")[2])
            directory = self.path.parent.resolve()
            target = Path(os.path.normpath(directory / unquote(uri).replace("\\", "/")))
            # Check the path lexically first, because resolving a network path on Windows contacts its host.
            if "://" in uri or not (target.is_relative_to(directory) and target.resolve().is_relative_to(directory)):
                raise self.create_error(
                    f"buffer {index} ('{uri}') is outside the file's directory. Move it there, or export a .glb."
                )
            self.requested_buffer_paths.append(target)
            if not target.is_file():
                raise self.create_error(f"its buffer '{uri}' is missing. Put it beside the file, or export a .glb.")
            if target.stat().st_size > MAX_FILE_BYTES:
                raise self.create_error(f"its buffer '{uri}' exceeds the limit of {MAX_FILE_BYTES >> 30} GB.")
            if is_lfs_pointer(target):
                raise SetupError(f"{self.path}: its buffer '{uri}' is {LFS_POINTER_MESSAGE}")
            return target.read_bytes()
        except (ValueError, RuntimeError) as error:  # RuntimeError means a symbolic link loop
            raise self.create_error(f"buffer {index} has an invalid URI: {error}.") from error

    def _split_chunks(self, data: bytes) -> tuple[bytes, memoryview]:
        """Return the JSON text and the binary chunk of `data`. The binary chunk of a .gltf file is empty."""
        if not data.startswith(b"glTF"):
            return data, memoryview(b"")
        if len(data) < JSON_OFFSET:
            raise self.create_error(f"the header is incomplete. {_TRUNCATED_FILE_HINT}")
        version, length, text_length = struct.unpack_from("<III", data, 4)
        if version != 2:
            raise self.create_error(f"this is glTF version {version}. Export it as glTF 2.0.")
        if length > len(data):
            raise self.create_error(
                f"the header declares {length} bytes, but there are {len(data)}. {_TRUNCATED_FILE_HINT}"
            )
        text_end = JSON_OFFSET + text_length
        return data[JSON_OFFSET:text_end], memoryview(data)[text_end + CHUNK_HEADER_SIZE :]
