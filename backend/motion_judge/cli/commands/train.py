"""`motion-judge train`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from motion_judge.cli.options import (
    Action,
    Armature,
    ConfigFile,
    Device,
    Frames,
    Json,
    Overwrite,
    Paths,
    check_report_paths,
    parse_frame_range,
    resolve_input_files,
)
from motion_judge.cli.output import ERROR_EXIT_CODE, print_error, print_message
from motion_judge.common.atomic_write import STDOUT
from motion_judge.common.errors import JudgeError
from motion_judge.common.json_io import write_model_json


def run_train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PROFILE", help="The profile's directory.")],
    paths: Paths = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Train from scratch instead of fine-tuning the built-in profile.")
    ] = False,
    scale: Annotated[float, typer.Option(metavar="X", help="Multiplies the number of training steps.")] = 1.0,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed.")] = 0,
    json: Json = None,
    overwrite: Overwrite = False,
    armature: Armature = None,
    action: Action = None,
    frames: Frames = None,
    device: Device = "auto",
    config: ConfigFile = None,
) -> None:
    """Train a profile on your own motion, of any skeleton.

    The same command resumes a run that was stopped. Exits with 2 if a file could not be read.
    """
    from motion_judge.formats.selection import Selection

    try:
        from motion_judge.training.custom_profile import train_profile
    except ModuleNotFoundError as error:
        raise JudgeError(
            f"Training needs {error.name}, which is not installed. Install the extra: motion-judge[torch]."
        ) from error

    files = resolve_input_files(paths)
    check_report_paths([json], [*files, config], overwrite)
    with redirect_stdout(sys.stderr):
        report = train_profile(
            *files,
            out=output,
            overwrite=overwrite,
            from_scratch=from_scratch,
            scale=scale,
            seed=seed,
            selection=Selection(armature, action, parse_frame_range(frames)),
            config=config,
            device=device,
        )
    if json:
        write_model_json(report, json)
    for cause in report.unread:
        print_error(cause)
    for line in (*report.format_lines(), f"Use it with --profile {shlex.quote(str(output.resolve()))}"):
        print_message(line.replace("\n", r"\n"), to_stderr=json == STDOUT)
    raise typer.Exit(ERROR_EXIT_CODE if report.unread else 0)
