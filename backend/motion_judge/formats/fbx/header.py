"""Identifies the encoding and version of an FBX file from its first bytes."""

import re
from pathlib import Path
from typing import NamedTuple

from motion_judge.common.errors import JudgeError

BINARY_MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
MIN_VERSION = 7000  # earlier versions store objects and takes in another layout
_HEADER_SIZE = 16_384
_VERSION_ELEMENT, _VERSION_COMMENT = re.compile(rb"FBXVersion:\s*(\d{4})"), re.compile(rb";\s*FBX (\d)\.(\d)")


class FbxHeader(NamedTuple):
    version: int  # 7400 for FBX 7.4
    is_binary: bool

    @property
    def is_legacy(self) -> bool:
        return self.version < MIN_VERSION


def read_header(path: Path) -> FbxHeader:
    """Return the header of the file at `path`. Raise JudgeError if it is not an FBX file."""
    with path.open("rb") as file:
        data = file.read(_HEADER_SIZE)
    if data.startswith(BINARY_MAGIC) and len(data) >= len(BINARY_MAGIC) + 4:
        return FbxHeader(int.from_bytes(data[len(BINARY_MAGIC) :][:4], "little"), is_binary=True)
    if match := _VERSION_ELEMENT.search(data):
        return FbxHeader(int(match[1]), is_binary=False)
    if match := _VERSION_COMMENT.search(data):
        return FbxHeader(int(match[1] + match[2]) * 100, is_binary=False)
    raise JudgeError(f"{path}: this is not an FBX file: it has neither a binary nor an ASCII header. Export it again.")


def check_rewritable(path: Path) -> None:
    """Raise JudgeError unless the file at `path` is binary FBX 7."""
    header = read_header(path)
    if header.is_legacy or not header.is_binary:
        raise JudgeError(
            f"{path}: only binary FBX of version 7 can be rewritten. "
            "Export it in that format, or write a .blend or .bvh file."
        )
