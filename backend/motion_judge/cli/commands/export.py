"""`motion-judge export`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from motion_judge.cli.options import (
    Action,
    Armature,
    ConfigFile,
    Frames,
    Overwrite,
    Paths,
    parse_frame_range,
    resolve_input_files,
)
from motion_judge.cli.output import ERROR_EXIT_CODE, print_error, print_message
from motion_judge.common.atomic_write import STDOUT, write_atomically
from motion_judge.common.errors import JudgeError


def run_export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.npz", help="The output file; - is stdout.")],
    paths: Paths = None,
    overwrite: Overwrite = False,
    armature: Armature = None,
    action: Action = None,
    frames: Frames = None,
    config: ConfigFile = None,
) -> None:
    """Export quaternion and position windows for use in other models."""
    import numpy as np

    from motion_judge.api.export import read_windows, stack_windows
    from motion_judge.batch.inputs import create_inputs
    from motion_judge.batch.outputs import check_outputs
    from motion_judge.formats.selection import Selection

    files, selection = resolve_input_files(paths), Selection(armature, action, parse_frame_range(frames))
    _check_is_not_motion_file(output)
    check_outputs([output], [*files, *filter(None, [config])], overwrite)
    windows, exported_count, error_count = [], 0, 0
    for file in create_inputs(files, config):
        file_windows, error_results = read_windows(file, selection)
        for result in error_results:
            print_error(result.error or "")
        windows += file_windows
        exported_count += bool(file_windows)
        error_count += len(error_results)
    if windows:
        with write_atomically(output) as temporary_path, temporary_path.open("wb") as stream:
            arrays: dict[str, Any] = stack_windows(windows)
            np.savez(stream, **arrays)
        print_message(
            f"Wrote the windows of {exported_count} of {len(files)} files to {output}", to_stderr=output == STDOUT
        )
    raise typer.Exit(ERROR_EXIT_CODE if error_count else 0)


def _check_is_not_motion_file(path: Path) -> None:
    """Raise JudgeError if `path` is a motion file, so that `export -o *.npz` cannot overwrite the first match."""
    from motion_judge.formats.registry import SUFFIXES, read_clips

    is_motion = path.suffix.lower() in set(SUFFIXES) - {".npz"}
    if path.suffix.lower() == ".npz":
        with suppress(JudgeError):
            is_motion = bool(read_clips(path))
    if is_motion:
        raise JudgeError(f"{path}: windows are not written to a motion file. Pass a new .npz path to --output.")
