"""Reads a BVH file in chunks of rows, so that peak memory stays close to the size of the clip."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TextIO

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.formats.bvh.header import TRUNCATED_FILE_HINT, BvhHeader, BvhJoint, Vector, quote_excerpt, read_header
from motion_judge.formats.names import deduplicate_names
from motion_judge.formats.validation import check_size, find_invalid_index
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.euler import euler_to_quat
from motion_judge.motion.statistics import compute_median

_CHARS_PER_CHUNK = 2**19
_MAX_ROW_LENGTH = 2**23
_MAX_MISSING_ROWS, _MAX_MISSING_FRACTION = 2, 0.01  # a file that lacks more rows than both is truncated
_COLLAPSED_LENGTH_RATIO = 0.1  # a bone shorter than this fraction of its OFFSET is collapsed


def read_bvh(path: Path) -> Clip:
    """Return the clip in the BVH file at `path`, in the file's units and axes. Frames are numbered from 0."""
    path, source = Path(path), str(path)
    with path.open("rb") as binary_file:
        encoding = json.detect_encoding(binary_file.read(4))
    with path.open(encoding=encoding, errors="backslashreplace") as file:
        header = read_header(file, source)
        channels = _ChannelLayout(joints := header.joints)
        rotations, positions = _read_poses(file, header, channels, path)
    frame_count, offsets = len(rotations), channels.offsets
    notes = []
    if frame_count != header.frame_count:
        if header.frame_count - frame_count > max(_MAX_MISSING_ROWS, _MAX_MISSING_FRACTION * header.frame_count):
            raise JudgeError(
                f"{source}: 'Frames:' says {header.frame_count}, but there are {frame_count} rows. "
                f"{TRUNCATED_FILE_HINT}"
            )
        notes.append(f"'Frames:' says {header.frame_count}, but there are {frame_count} rows. All rows were read.")
    if channels.has_additive_positions(positions):
        positions[:, channels.bones, channels.axes] += offsets[channels.bones, channels.axes]
    if any("scale" in name for joint in joints for name in joint.channels):
        notes.append("Scale channels were left out.")
    skeleton = _create_skeleton(tuple((joint.name, joint.parent, joint.offset, joint.tip) for joint in joints))
    stem = path.stem
    return Clip(skeleton, rotations, positions, header.fps, source=source, armature=stem, action=stem, notes=(*notes,))


@lru_cache(maxsize=16)
def _create_skeleton(joints: tuple[tuple[str, int, Vector, Vector], ...]) -> Skeleton:
    """Return the skeleton of (name, parent, offset, tip) `joints`.

    Files with equal hierarchies get one object, and so share what is derived from it, such as the bind pose.
    """
    names, parents, offsets, tips = zip(*joints, strict=True)
    arrays = np.tile(rot.IDENTITY, (len(joints), 1)), np.array(offsets, np.float32), np.array(tips, np.float32)
    for array in arrays:
        array.flags.writeable = False
    return Skeleton(deduplicate_names(names), parents, *arrays)


def _read_poses(
    file: TextIO, header: BvhHeader, channels: "_ChannelLayout", path: Path
) -> tuple[FloatArray, FloatArray]:
    """Read the motion rows as (frames, bones, 4) local rotations and (frames, bones, 3) local positions."""
    source, bone_count = str(path), len(header.joints)
    if header.column_count == 0:
        raise JudgeError(f"{source}: no joint has CHANNELS, so there is no motion.")
    check_size(source, max(header.frame_count, 1), bone_count, header.fps)
    capacity = min(max(header.frame_count, 1), path.stat().st_size // header.column_count)
    rotations, positions = (
        np.empty((capacity, bone_count, 4), np.float32),
        np.empty((capacity, bone_count, 3), np.float32),
    )
    row_count = 0
    for rows in _iter_row_chunks(file, header, source):
        chunk = slice(row_count, row_count := row_count + len(rows))
        if row_count > len(rotations):
            check_size(source, row_count, bone_count, header.fps)
            for poses in (rotations, positions):
                poses.resize((row_count + row_count // 4, *poses.shape[1:]), refcheck=False)
        channels.fill_poses(rows, rotations[chunk], positions[chunk])
    check_size(source, row_count, bone_count, header.fps)
    return rotations[:row_count], positions[:row_count]


def _iter_row_chunks(file: TextIO, header: BvhHeader, source: str) -> Iterator[FloatArray]:
    """Yield the motion rows of `file` as (rows, columns) arrays. Raise JudgeError at the first invalid row."""
    first_line_number = header.line_count + 1
    while text := file.read(_CHARS_PER_CHUNK) + file.readline(_MAX_ROW_LENGTH):
        if "\x00" in text or "\x1a" in text:  # old exporters end with NUL or Ctrl-Z
            text = text.replace("\x00", "").replace("\x1a", "")
        lines = text.replace(",", ".").split("\n")
        if text and not text.isspace():
            if (rows := _parse_rows(lines, header.column_count)) is None:
                line_index = next(
                    i
                    for i, line in enumerate(lines)
                    if line.strip() and _parse_rows([line], header.column_count) is None
                )
                cause = _describe_row_error(lines[line_index].split(), header)
                raise JudgeError(f"{source}: line {first_line_number + line_index} {cause}")
            yield rows
        first_line_number += len(lines) - 1


def _parse_rows(lines: list[str], column_count: int) -> FloatArray | None:
    """Parse `lines` as a (rows, column_count) array. Return None if the shape or a value is invalid."""
    try:
        rows = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape[1] == column_count and not find_invalid_index(rows) else None


def _describe_row_error(tokens: list[str], header: BvhHeader) -> str:
    if len(tokens) != header.column_count:
        hint = TRUNCATED_FILE_HINT if len(tokens) < header.column_count else "Export it again."
        return f"has {len(tokens)} values, but the hierarchy has {header.column_count} channels. {hint}"
    for joint in header.joints:
        for name, column in joint.channels.items():
            if _parse_rows([tokens[column]], 1) is None:
                excerpt = quote_excerpt(tokens[column])
                return f"has {excerpt} for {name.capitalize()} of '{joint.name}'. Repair that frame."
    return "is not a row of numbers."


class _ChannelLayout:
    """Maps each column of a motion row to a bone and a position or rotation axis."""

    def __init__(self, joints: Sequence[BvhJoint]) -> None:
        self.is_root = np.array([joint.parent < 0 for joint in joints])
        self.offsets = np.array([joint.offset for joint in joints], np.float32)
        position_channels = []
        # Maps an axis order to one [bone, *columns] list per bone.
        self.rotation_groups: defaultdict[tuple[int, ...], list[list[int]]] = defaultdict(list)
        for bone, joint in enumerate(joints):
            parsed_channels = [(name[1:], "xyz".index(name[0]), column) for name, column in joint.channels.items()]
            position_channels += [(bone, axis, column) for kind, axis, column in parsed_channels if kind == "position"]
            rotation_columns = {axis: column for kind, axis, column in parsed_channels if kind == "rotation"}
            self.rotation_groups[tuple(rotation_columns)].append([bone, *rotation_columns.values()])
        self.bones, self.axes, self.columns = np.array(position_channels, int).reshape(-1, 3).T

    def fill_poses(self, rows: FloatArray, rotations: FloatArray, positions: FloatArray) -> None:
        positions[:] = self.offsets
        positions[:, self.bones, self.axes] = rows[:, self.columns]
        for order, members in self.rotation_groups.items():
            bones, *columns = np.array(members).T
            rotations[:, bones if len(self.rotation_groups) > 1 else slice(None)] = euler_to_quat(
                order, [rows.take(axis_columns, axis=1) for axis_columns in columns]
            )

    def has_additive_positions(self, positions: FloatArray) -> bool:
        """Return whether position channels add to OFFSET, which is assumed if replacing it would collapse most bones.

        The root is ignored: its two interpretations differ by a constant translation, which changes no finding.
        """
        lengths = rot.compute_norm(self.offsets)
        translated_bones = np.unique(self.bones)
        tested_bones = translated_bones[~self.is_root[translated_bones] & (lengths[translated_bones] > 0)]
        sampled_positions = positions[:: 1 + len(positions) // 64, tested_bones]
        is_collapsed = (
            compute_median(rot.compute_norm(sampled_positions)) < _COLLAPSED_LENGTH_RATIO * lengths[tested_bones]
        )
        return bool(is_collapsed.sum() > max(1, len(tested_bones) / 2))
