"""Copies a generator's arrays with edited motion, under the same names and with the same shapes."""

import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from motion_judge.common.text import escape_surrogates
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import UNNAMED_ARRAY, ArrayArchive, StoredArray
from motion_judge.formats.npz.files import ARRAY_SUFFIXES, PICKLE_SUFFIXES, is_pickled_npy, open_archive
from motion_judge.formats.npz.reader import MotionSequence, list_sequences
from motion_judge.formats.validation import MAX_FILE_BYTES
from motion_judge.motion.clip import Clip


def list_array_output_suffixes(source: Path) -> list[str]:
    """Return the suffixes that keep the layout of `source`, the preferred one first. No pickle is ever created."""
    if (suffix := source.suffix.lower()) not in ARRAY_SUFFIXES:
        return []
    return [".npy", ".npz"] if suffix == ".npy" and not is_pickled_npy(source) else [".npz"]


def get_output_name(source: Path) -> str:
    """Return the file name for a copy of `source`. A pickle's ends in .npz, and differs from those of its siblings."""
    suffix = source.suffix.lower()
    if suffix not in PICKLE_SUFFIXES and not (suffix == ".npy" and is_pickled_npy(source)):
        return source.name
    has_sibling = any(source.with_suffix(other).exists() for other in ARRAY_SUFFIXES if other != suffix)
    return f"{source.name if has_sibling else source.stem}.npz"


def rewrite_arrays(source: Path, diffs: Sequence[ClipDiff], output: Path) -> list[Clip]:
    """Write the arrays of `source` with `diffs` applied to `output`, and return the clips that they then hold."""
    with open_archive(source) as archive:
        sequences = {escape_surrogates(item.action): item for item in list_sequences(archive, source.stem)}
        clips = [apply_diff(sequences[escape_surrogates(diff.before.action)], diff) for diff in diffs]
        if sum(array.byte_count for array in archive.arrays.values()) > MAX_FILE_BYTES:
            raise archive.create_error(f"its copy would exceed the limit of {MAX_FILE_BYTES >> 30} GB. Split it.")
        if output.suffix.lower() == ".npy":
            with output.open("wb") as file:
                _write_array(file, archive.arrays[UNNAMED_ARRAY])
        else:
            _write_npz(source, archive, output)
    return clips


def apply_diff(sequence: MotionSequence, diff: ClipDiff) -> Clip:
    """Edit the arrays of `sequence`, and return the clip that they then hold."""
    if diff.after is diff.before:
        return diff.before
    with np.errstate(all="ignore"):
        clip = sequence.layout.write_clip(sequence.index, diff)
    return replace(clip, source=diff.before.source, armature=sequence.armature, action=sequence.action)


def _write_npz(source: Path, archive: ArrayArchive, output: Path) -> None:
    with zipfile.ZipFile(output, "w") as output_zip:
        for name, array in archive.arrays.items():
            with output_zip.open(f"{name}.npy", "w", force_zip64=True) as file:
                if array.dtype.hasobject:  # undecoded metadata of an .npz
                    with zipfile.ZipFile(source) as source_zip, source_zip.open(f"{name}.npy") as member:
                        shutil.copyfileobj(member, file)
                else:
                    _write_array(file, array)


def _write_array(file: IO[bytes], array: StoredArray) -> None:
    values = array.read_values() if array.values is None else array.values
    npy.write_array(file, values, allow_pickle=False)  # type: ignore[no-untyped-call, unused-ignore]
