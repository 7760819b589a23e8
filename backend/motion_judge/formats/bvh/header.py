"""Parses the header of a BVH file: the joint hierarchy, the channels, the frame count and the frame time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import TextIO

from motion_judge.common.errors import JudgeError
from motion_judge.formats.frame_rate import frame_time_to_fps
from motion_judge.formats.validation import MAX_BONES, MAX_FPS, MAX_VALUE, MIN_FPS

TRUNCATED_FILE_HINT = "The file looks cut off; export it again."
_MAX_LINE_LENGTH = 100_000
_MAX_HEADER_LINES = 40 * MAX_BONES
_CHANNEL_PATTERN = re.compile(r"[xyz](position|rotation|scale)")
_BRACE_PATTERN = re.compile(r"([{}])")
_TIMING_PATTERN = re.compile(r"(frames|frame\s*time)\s*:?\s*(.*)", re.IGNORECASE)

Vector = tuple[float, ...]


@dataclass
class BvhJoint:
    name: str
    parent: int
    offset: Vector = (0.0, 0.0, 0.0)
    tip: Vector = (0.0, 0.0, 0.0)  # the End Site offset
    channels: dict[str, int] = field(default_factory=dict)  # channel name to column index, in file order


@dataclass
class BvhHeader:
    joints: list[BvhJoint] = field(default_factory=list)
    column_count: int = 0
    frame_count: int = 0  # as declared by "Frames:"
    fps: float = 0.0
    line_count: int = 0  # lines consumed so far


class _LineError(Exception):
    """A parse error. Its message continues a sentence that begins with "line N"."""


def read_header(file: TextIO, source: str) -> BvhHeader:
    """Parse the header and leave `file` at the first motion row. `source` names the file in error messages."""
    header = BvhHeader()
    statements = _iter_statements(file, header)
    try:
        _read_hierarchy(statements, header)
        _read_timing(statements, header)
    except _LineError as error:
        raise JudgeError(f"{source}: line {header.line_count} {error}") from None
    return header


def quote_excerpt(text: str) -> str:
    """Return `text` in quotes, truncated to 30 characters, for an error message."""
    return repr(text if len(text) <= 30 else text[:30] + "...")


def _iter_statements(file: TextIO, header: BvhHeader) -> Iterator[str]:
    """Yield the lines of `file`, split at braces, without blank lines and comments. Update `header.line_count`."""
    for line_number in count(1):
        line = file.readline(_MAX_LINE_LENGTH)
        header.line_count = line_number
        if line_number > 1 and len(line) < _MAX_LINE_LENGTH and not line.endswith("\n"):
            raise _LineError(f"is the last, and the motion has not begun. {TRUNCATED_FILE_HINT}")
        if line_number > _MAX_HEADER_LINES:
            raise _LineError(f"is still before the motion; the limit is {MAX_BONES:,} bones.")
        if not (line := line.strip()).startswith(("#", "//")):
            yield from filter(None, map(str.strip, _BRACE_PATTERN.split(line)))


def _read_hierarchy(statements: Iterator[str], header: BvhHeader) -> None:
    if (first_statement := next(statements)).upper() != "HIERARCHY":
        raise _LineError(f"is {quote_excerpt(first_statement)}, but a BVH file begins with HIERARCHY.")
    joints = header.joints
    joint_stack: list[int] = []
    for statement in statements:
        keyword, *tokens = statement.lower().split()
        if keyword == "root" or (keyword == "joint" and joint_stack):
            if len(joints) == MAX_BONES:
                raise _LineError(f"adds a bone past the limit of {MAX_BONES:,}.")
            joints.append(
                BvhJoint(statement[len(keyword) :].strip() or "joint", joint_stack[-1] if joint_stack else -1)
            )
            joint_stack.append(len(joints) - 1)
            _expect_keyword(statements, "{")
        elif keyword == "motion" and joints:
            if joint_stack:
                raise _LineError(f"begins the motion, but '{joints[joint_stack[-1]].name}' lacks its closing brace.")
            return
        elif not joint_stack:
            raise _LineError(f"has {quote_excerpt(statement)} where ROOT{' or MOTION' if joints else ''} should be.")
        elif keyword == "offset":
            joints[joint_stack[-1]].offset = _parse_offset(tokens)
        elif keyword == "channels":
            _add_channels(joints[joint_stack[-1]], tokens, header)
        elif keyword in ("end", "endsite"):
            _expect_keyword(statements, "{")
            joints[joint_stack[-1]].tip = _parse_offset(_expect_keyword(statements, "offset"))
            _expect_keyword(statements, "}")
        elif keyword == "}":
            joint_stack.pop()
        else:
            raise _LineError(f"has {quote_excerpt(statement)} where OFFSET, CHANNELS, JOINT or End Site should be.")


def _expect_keyword(statements: Iterator[str], keyword: str) -> list[str]:
    statement = next(statements)
    first_token, *tokens = statement.lower().split()
    if first_token != keyword:
        raise _LineError(f"has {quote_excerpt(statement)} where {keyword.upper()} should be.")
    return tokens


def _add_channels(joint: BvhJoint, tokens: list[str], header: BvhHeader) -> None:
    names = tokens[1:]
    if tokens[:1] != [str(len(names))]:
        raise _LineError(f"names {len(names)} channels, but counts {quote_excerpt(''.join(tokens[:1]))}.")
    for name in names:
        if not _CHANNEL_PATTERN.fullmatch(name) or name in joint.channels:
            raise _LineError(f"has the unknown or repeated channel {quote_excerpt(name)}.")
        joint.channels[name] = header.column_count
        header.column_count += 1


def _parse_offset(tokens: list[str]) -> Vector:
    if len(tokens) != 3:
        raise _LineError(f"has an OFFSET of {len(tokens)} values instead of 3.")
    return tuple(map(_parse_number, tokens))


def _parse_number(token: str) -> float:
    try:
        value = float(token.replace(",", "."))
    except ValueError:
        value = float("nan")
    if not abs(value) <= MAX_VALUE:
        raise _LineError(f"has {quote_excerpt(token)}, which is not a usable number.")
    return value


def _read_timing(statements: Iterator[str], header: BvhHeader) -> None:
    texts = []
    for expected in ("Frames", "Frame Time"):
        match = _TIMING_PATTERN.fullmatch(statement := next(statements))
        if not match or ("time" in match[1].lower()) != ("Time" in expected):
            raise _LineError(f"has {quote_excerpt(statement)} where '{expected}:' should be.")
        texts.append(match[2].replace(",", "."))
        _parse_number(match[2])
    header.frame_count = int(_parse_number(texts[0]))
    frame_time = _parse_number(texts[1])
    if not 1 / MAX_FPS <= frame_time <= 1 / MIN_FPS:
        raise _LineError(f"has a Frame Time of {frame_time:g} s, but the rate must be {MIN_FPS:g} to {MAX_FPS:g} fps.")
    precision = 10.0 ** int(Decimal(texts[1]).normalize().as_tuple().exponent)
    header.fps = frame_time_to_fps(frame_time, precision)
