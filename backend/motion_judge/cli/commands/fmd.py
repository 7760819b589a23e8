"""`motion-judge fmd`."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.cli.options import (
    Action,
    Armature,
    ConfigFile,
    Csv,
    Device,
    Frames,
    Html,
    Json,
    Overwrite,
    Profile,
    check_report_paths,
    parse_frame_range,
    resolve_input_files,
)
from motion_judge.cli.output import ERROR_EXIT_CODE, show_progress_bar
from motion_judge.common.atomic_write import STDOUT


def run_fmd(
    reference: Annotated[
        str, typer.Argument(metavar="REFERENCE", help="A directory, a file, saved statistics, or built-in.")
    ],
    candidates: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANDIDATE", help="Each is one set: a directory, a file or statistics."),
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="N", help="Window length, 15 to 64 frames at 30 fps. Default: 32.")
    ] = None,
    body: Annotated[
        str | None, typer.Option(metavar="full|upper", help="The joints to measure. Default: full.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="transformer|conv", help="The encoder architecture. Default: transformer.")
    ] = None,
    ratings: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="A name and a rating for each candidate, to compute Kendall's tau."),
    ] = None,
    save_reference: Annotated[
        Path | None, typer.Option(metavar="FILE.fmd", help="Save the reference's statistics for reuse as REFERENCE.")
    ] = None,
    json: Json = None,
    csv: Csv = None,
    html: Html = None,
    overwrite: Overwrite = False,
    armature: Armature = None,
    action: Action = None,
    frames: Frames = None,
    profile: Profile = "humanoid",
    device: Device = "auto",
    config: ConfigFile = None,
) -> None:
    """Measure the Fréchet Motion Distance between sets of motion.

    --armature, --action and --frames choose among the candidates' clips. Exits with 2 if a file or a candidate could
    not be measured.
    """
    from motion_judge.api.fmd import measure_fmd
    from motion_judge.batch.inputs import find_files
    from motion_judge.formats.selection import Selection
    from motion_judge.reports.fmd_report import write_fmd_reports

    motion_sets = [reference, *(candidates or ([] if save_reference else map(str, resolve_input_files(None))))]
    check_report_paths([json, csv, html], [*find_files(motion_sets), ratings, config], overwrite)
    with show_progress_bar("Measuring") as progress:
        report = measure_fmd(
            *motion_sets,
            window=window,
            body=body,
            encoder=encoder,
            ratings=ratings,
            save_reference=save_reference,
            overwrite=overwrite,
            selection=Selection(armature, action, parse_frame_range(frames)),
            config=config,
            profile=profile,
            device=device,
            progress=progress,
        )
    write_fmd_reports(report, json, csv, html, to_stderr=STDOUT in (json, csv, html))
    raise typer.Exit(0 if report.is_complete else ERROR_EXIT_CODE)
