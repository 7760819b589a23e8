"""Copies a BVH file with new values in the edited channels. All other bytes are preserved."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.formats.bvh.header import BvhJoint, read_header
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.motion import rotations as rot
from motion_judge.motion.euler import replace_rotations

_NUMBER_PATTERN = re.compile(r"([^\s\x00\x1a]+)")
_ROWS_PER_CHUNK = 4096
_MIN_CHANGE = 5e-5  # degrees or length units: a value that changes by less keeps its original text


def rewrite_bvh(source: Path, diff: ClipDiff, output: Path) -> None:
    """Copy `source` to `output` with `diff` applied. Changes for which a joint has no channel are dropped."""
    with source.open("rb") as binary_file:
        encoding = json.detect_encoding(leading_bytes := binary_file.read(4))
    copy_encoding = _get_bom_preserving_encoding(encoding, leading_bytes)
    with source.open(encoding=encoding, errors="backslashreplace") as file:
        header = read_header(file, str(source))
    position_deltas = _compute_position_deltas(diff, header.joints)
    with (
        source.open(encoding=copy_encoding, errors="surrogateescape", newline="") as source_file,
        output.open("w", encoding=copy_encoding, errors="surrogateescape", newline="") as output_file,
    ):
        output_file.writelines(islice(source_file, header.line_count))
        row_count = 0
        while lines := list(islice(source_file, _ROWS_PER_CHUNK)):
            line_indices = [index for index, line in enumerate(lines) if _NUMBER_PATTERN.search(line)]
            chunk = slice(row_count, row_count := row_count + len(line_indices))
            rows = [lines[index] for index in line_indices]
            for row_index, line in _iter_changed_rows(rows, chunk, diff, header.joints, position_deltas):
                lines[line_indices[row_index]] = line
            output_file.writelines(lines)


def _get_bom_preserving_encoding(encoding: str, leading_bytes: bytes) -> str:
    """Return the variant of `encoding` that decodes a byte order mark as a character, so that it is written back."""
    name = encoding.removesuffix("-sig")
    return name + ("-le" if leading_bytes.startswith(codecs.BOM_LE) else "-be") * (name in ("utf-16", "utf-32"))


def _compute_position_deltas(diff: ClipDiff, joints: Sequence[BvhJoint]) -> dict[int, FloatArray]:
    """Return, by joint index, the (samples, 3) deltas to add to the position channels.

    If the hips have no position channels, their delta goes to the nearest ancestor that has them.
    """
    before, position_deltas = diff.before, dict[int, FloatArray]()
    subtree_sizes = [1] * len(joints)
    for bone in reversed(range(1, len(joints))):
        subtree_sizes[max(joints[bone].parent, 0)] += subtree_sizes[bone]
    for bone, _ in diff.find_translated_bones():
        delta = diff.after.positions[:, bone].astype(float) - before.positions[:, bone]
        while (
            2 * subtree_sizes[bone] > len(joints)
            and "xposition" not in joints[bone].channels
            and joints[bone].parent >= 0
        ):
            bone = joints[bone].parent
            delta = rot.rotate_vectors(diff.after.rotations[:, bone], delta)
        position_deltas[bone] = position_deltas.get(bone, 0) + delta
    return position_deltas


def _iter_changed_rows(
    rows: list[str], chunk: slice, diff: ClipDiff, joints: Sequence[BvhJoint], position_deltas: dict[int, FloatArray]
) -> Iterator[tuple[int, str]]:
    """Yield the index and new text of each of `rows` that changes. `chunk` is the sample range of `rows`."""
    rotated_mask: BoolArray = (diff.before.rotations[chunk] != diff.after.rotations[chunk]).any(axis=2)
    if not rotated_mask.any() and not any(delta[chunk].any() for delta in position_deltas.values()):
        return
    old_values = np.loadtxt([re.sub(r"[\x00\x1a]", "", row).replace(",", ".") for row in rows], comments=None, ndmin=2)
    new_values = old_values.copy()
    for bone, delta in position_deltas.items():
        for name, column in joints[bone].channels.items():
            if name.endswith("position"):
                new_values[:, column] += delta[chunk, "xyz".index(name[0])]
    for bone in np.flatnonzero(rotated_mask.any(axis=0)).tolist():
        axis_columns = {
            name[0].upper(): column_index
            for name, column_index in joints[bone].channels.items()
            if name.endswith("rotation")
        }
        order, angles = "".join(dict.fromkeys([*axis_columns, *"XYZ"])), np.zeros((len(rows), 3))
        angles[:, : len(axis_columns)] = old_values[:, list(axis_columns.values())]
        new_angles = replace_rotations(
            angles, rotated_mask[:, bone], diff.after.rotations[chunk, bone][rotated_mask[:, bone]], order
        )
        new_values[:, list(axis_columns.values())] = new_angles[:, : len(axis_columns)]
    changed_mask = np.abs(new_values - old_values) > _MIN_CHANGE
    for row_index in np.flatnonzero(changed_mask.any(axis=1)).tolist():
        tokens, decimal_separator = _NUMBER_PATTERN.split(rows[row_index]), "," if "," in rows[row_index] else "."
        columns, values = (
            np.flatnonzero(changed_mask[row_index]).tolist(),
            new_values[row_index, changed_mask[row_index]].tolist(),
        )
        numbers = ("%.6f " * len(values) % tuple(values)).replace(".", decimal_separator).split()
        for column, number in zip(columns, numbers, strict=True):
            tokens[2 * column + 1] = number
        yield row_index, "".join(tokens)
