"""Validates output paths before any work is done. Inputs are never overwritten, other files only on request."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from motion_judge.common.atomic_write import is_stream
from motion_judge.common.errors import JudgeError
from motion_judge.formats.registry import list_dependencies

_SIGNATURE_BYTES = 4096
# Text near the beginning of each kind of report: JSON, the CSV of `score` and of `fmd`, JUnit and HTML.
_REPORT_SIGNATURE = re.compile(
    rb'^\W*\{\s*"schema"\s*:\s*\d+\s*,\s*"(clips|kind|encoder)"'
    rb"|^\W*(number,source,armature,action,|candidate,fmd,low,high,)"
    rb'|<testsuite name="motion-judge"'
    rb"| Motion Judge</title>\s*<style>"
)


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Raise JudgeError if writing one of `outputs` would lose data.

    An output may never be a directory, one of `inputs`, or a file that an input depends on. It may be another file
    with content only if `overwrite` is True.
    """
    existing_outputs = [path for path in outputs if not is_stream(path) and path.exists()]
    if directory := next(filter(Path.is_dir, existing_outputs), None):
        raise JudgeError(f"{directory}: this is a directory. Give the output a file name.")
    _check_are_not_inputs(existing_outputs, inputs, "one of the inputs")
    if not (replaced_outputs := [path for path in existing_outputs if path.stat().st_size]):
        return
    if not overwrite:
        raise JudgeError(
            f"{replaced_outputs[0]}: the output exists already. Give it another name, or pass --overwrite."
        )
    for path in inputs:
        _check_are_not_inputs(replaced_outputs, list_dependencies(path), f"a file that the input {path} depends on")


def check_report_outputs(outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Like `check_outputs`, except that an earlier report may be replaced without `overwrite`."""
    earlier_reports = list(filter(_is_report, outputs))
    _check_are_not_inputs(earlier_reports, inputs, "one of the inputs")
    check_outputs([path for path in outputs if path not in earlier_reports], inputs, overwrite)


def _check_are_not_inputs(existing_outputs: Sequence[Path], inputs: Sequence[Path], description: str) -> None:
    """Raise JudgeError if an output has the device and inode of one of `inputs`, as a link to it does."""
    if not existing_outputs or not inputs:
        return
    input_ids = {_get_file_id(path) for path in filter(os.path.exists, inputs)}
    for path in existing_outputs:
        if _get_file_id(path) in input_ids:
            raise JudgeError(f"{path}: this is {description}. Give the output another name.")


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_report(path: Path) -> bool:
    if is_stream(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_SIGNATURE_BYTES)
    return bool(_REPORT_SIGNATURE.search(head.replace(b"\0", b"")))  # PowerShell's `>` writes UTF-16
