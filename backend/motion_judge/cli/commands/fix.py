"""`motion-judge fix`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from motion_judge.cli.options import (
    Action,
    Armature,
    ConfigFile,
    Device,
    FailOnOption,
    Json,
    Overwrite,
    PairsFile,
    Profile,
    SourceArmature,
    check_report_paths,
    parse_frame_range,
    resolve_input_files,
)
from motion_judge.cli.output import show_progress_bar
from motion_judge.common.atomic_write import STDOUT
from motion_judge.common.json_io import write_model_json


def run_fix(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The output file or directory.")],
    path: Annotated[Path | None, typer.Argument(readable=False, help="A motion file, or a directory of them.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="CHECK", help="Fix only this check; repeatable.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run the --only fixes even without a finding.")] = False,
    frames: Annotated[
        str | None, typer.Option(metavar="A:B", help="Fix only this frame range. The copy keeps all frames.")
    ] = None,
    strength: Annotated[float, typer.Option(metavar="0..1", help="The fraction of the correction to apply.")] = 1.0,
    pin_ends: Annotated[bool | None, typer.Option(help="Keep the first and last pose. Default: in game clips.")] = None,
    pin_hips: Annotated[
        bool | None, typer.Option(help="Keep the hips' path. Default: a game clip's root motion.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(readable=False, metavar="PATH", help="Repair retargets against this source file or directory."),
    ] = None,
    source_armature: SourceArmature = None,
    pairs: PairsFile = None,
    json: Json = None,
    overwrite: Overwrite = False,
    armature: Armature = None,
    action: Action = None,
    profile: Profile = "humanoid",
    device: Device = "auto",
    config: ConfigFile = None,
    fail_on: FailOnOption = None,
) -> None:
    """Write a copy with the faults fixed and all other data unchanged.

    Exits with 0 if the copy passes, 1 if it still fails, and 2 if a file could not be fixed.
    """
    from motion_judge.api.fix import fix_files
    from motion_judge.reports.fix_report import print_fixes

    path = path or resolve_input_files(None)[0]
    check_report_paths([json], [*resolve_input_files([path, source] if source else [path]), config, pairs], overwrite)
    with show_progress_bar("Fixing") as progress:
        report = fix_files(
            path,
            output,
            overwrite=overwrite,
            source=source,
            source_armature=source_armature,
            pairs=pairs,
            strength=strength,
            pin_ends=pin_ends,
            pin_hips=pin_hips,
            armature=armature,
            action=action,
            frames=parse_frame_range(frames),
            only=only or (),
            force=force,
            config=config,
            fail_on=fail_on,
            profile=profile,
            device=device,
            progress=progress,
        )
    try:  # write before printing, since the reader of stdout may close the pipe early
        if json:
            write_model_json(report, json)
    finally:
        print_fixes(report, Console(stderr=json == STDOUT))
    raise typer.Exit(report.exit_code)
