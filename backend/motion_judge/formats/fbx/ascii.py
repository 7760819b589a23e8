"""Parses the element tree of an ASCII FBX file. Values are converted only when they are requested."""

import codecs
import re
from itertools import islice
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

_RECORD = re.compile(
    rb"""(?:\s++|;[^\n]*+)*+  # white space and comments
    (?:
        (?P<close>\})
        | (?P<name>[^\s:{}";]++):
        (?:
            \s*+\*(?P<length>\d{1,18}+)\s*+\{\s*+(?:a:)?(?P<array>[^}]*+)\}
            | (?P<values>(?:"[^"]*+"|[^"{}\n;,]++|\s*+,\s*+)*+)(?P<open>\s*+\{)?  # a comma continues the line
        )
        | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_VALUE = re.compile(rb'"(?P<string>[^"]*)"|(?P<integer>[-+]?\d{1,20})(?![^\s,])|[^\s,"]+')


class AsciiElement(FbxElement):
    __slots__ = ("_array_length", "_children", "_data", "_span")

    def __init__(self, name: bytes, data: bytes, span: tuple[int, int], array_length: int = 0) -> None:
        self.name, self._data, self._span, self._array_length = name, data, span, array_length
        self._children: list[AsciiElement] = []

    @property
    def children(self) -> "list[AsciiElement]":
        return self._children

    def decode_values(self) -> list[Any]:
        values = list(map(_convert_value, islice(_VALUE.finditer(self._data, *self._span), MAX_VALUES + 1)))
        check_limit(len(values), MAX_VALUES, "values in one element")
        return values

    def get_encoded_values(self) -> memoryview:
        return memoryview(self._data)[slice(*self._span)]

    def get_array_length(self) -> int:
        return self._array_length

    def _decode_array(self) -> NDArray[Any]:
        """Return float64 values, since the text does not state a type."""
        error = CorruptFbxError(f"array {self.name!r} does not hold its {self._array_length:,} numbers")
        if not 0 <= self._array_length - self._data.count(b",", *self._span) <= 1:  # a trailing comma is allowed
            raise error
        try:
            return np.fromiter(map(float, self._data[slice(*self._span)].split(b",")), float, self._array_length)
        except ValueError as cause:
            raise error from cause


def parse_ascii(data: bytes) -> AsciiElement:
    """Return the root element of the text `data`."""
    stack = [AsciiElement(b"", data, (0, 0))]
    offset, element_count = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8), 0
    while match := _RECORD.match(data, offset):
        if name := match["name"]:
            check_limit(element_count := element_count + 1, MAX_ELEMENTS, "elements")
            length = match["length"]
            element = AsciiElement(name, data, match.span("array" if length else "values"), int(length or 0))
            stack[-1].children.append(element)
            if match["open"]:
                check_limit(len(stack), MAX_DEPTH, "levels of nested elements")
                stack.append(element)
        elif match["close"] and len(stack) > 1:
            stack.pop()
        elif not match["close"] and len(stack) == 1:
            return stack[0]
        else:
            break
        offset = match.end()
    line_number = data.count(b"\n", 0, offset) + 1
    raise CorruptFbxError(f"the text after line {line_number:,} is not a complete element")


def _convert_value(match: re.Match[bytes]) -> bytes | float:
    if match["string"] is not None:
        return match["string"].replace(b"&quot;", b'"')
    try:
        return int(match[0]) if match["integer"] else float(match[0])
    except ValueError:
        return match[0]
