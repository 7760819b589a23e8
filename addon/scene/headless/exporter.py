"""Keys corrections into the loaded file and saves a copy, for `motion-judge fix`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import bpy

from .. import keying
from ..errors import SceneError
from ..sampling.takes import Take


def apply_corrections(takes: Sequence[Take], corrections: Sequence[str | None]) -> dict[int, str]:
    """Key each correction into its take's action, and return an error message by take index for each failure.

    Actions are edited in place, because the input file remains as the original.
    """
    errors = {}
    for index, (take, path) in enumerate(zip(takes, corrections, strict=True)):
        if not path:
            continue
        try:
            for _ in keying.apply_correction(bpy.context.scene, take, Path(path), math.inf, in_place=True):
                pass
        except SceneError as error:
            errors[index] = str(error)
    return errors


def save_copy(path: str) -> None:
    """Save the loaded file to `path`, compressed if the source file is.

    Do nothing if a sandbox hides the parent directory; the client reports the missing output.
    """
    if not os.path.isdir(Path(path).parent):  # noqa: PTH112 (Path.is_dir raises PermissionError before Python 3.14)
        return
    compress = True
    if bpy.data.filepath:
        if tuple(bpy.data.version[:2]) > bpy.app.version[:2]:
            raise SceneError(
                f"The file was saved by Blender {'.'.join(map(str, bpy.data.version[:2]))}, and saving it with "
                f"{bpy.app.version_string} could lose data. Set MOTION_JUDGE_BLENDER to a Blender as new as the file."
            )
        with Path(bpy.data.filepath).open("rb") as file:
            compress = file.read(7) != b"BLENDER"
    try:
        bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, compress=compress, relative_remap=True)
    except RuntimeError as error:
        raise SceneError(f"Blender cannot save it: {str(error).strip().removeprefix('Error: ')}") from error
