"""`motion-judge style map|transfer|generate`."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.cli.options import (
    Action,
    Armature,
    ConfigFile,
    Device,
    FailOnOption,
    Html,
    Json,
    Overwrite,
    Paths,
    check_report_paths,
    resolve_input_files,
)
from motion_judge.cli.output import ERROR_EXIT_CODE, show_progress_bar, write_reports
from motion_judge.common.atomic_write import STDOUT

style_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Map, transfer and generate styles.")

StyleFile = Annotated[
    Path, typer.Option("--style", metavar="FILE", readable=False, help="The file with the style clip.")
]
StyleAction = Annotated[str | None, typer.Option(metavar="NAME", help="The action to use from the --style file.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The file to write.")]
Variation = Annotated[float, typer.Option(metavar="-1..1", help="Selects a variation of the style.")]


@style_app.command("map")
def run_style_map(
    paths: Paths = None,
    json: Json = None,
    html: Html = None,
    armature: Armature = None,
    action: Action = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    config: ConfigFile = None,
) -> None:
    """Compute each clip's style embedding and nearest neighbours, and flag the outliers of the set.

    Exits with 2 if a clip could not be mapped.
    """
    from motion_judge.api.style import map_style_files
    from motion_judge.reports.style_report import write_style_map_reports

    files = resolve_input_files(paths)
    check_report_paths([json, html], [*files, config], overwrite)
    with show_progress_bar("Mapping") as progress:
        style_map = map_style_files(
            *files, armature=armature, action=action, config=config, device=device, progress=progress
        )
    write_style_map_reports(style_map, json, html, to_stderr=STDOUT in (json, html))
    raise typer.Exit(ERROR_EXIT_CODE if any(clip.error for clip in style_map.clips) else 0)


@style_app.command("transfer")
def run_style_transfer(
    style: StyleFile,
    output: Output,
    content: Annotated[
        Path | None, typer.Argument(readable=False, help="The clip whose trajectory and steps are kept.")
    ] = None,
    style_action: StyleAction = None,
    strength: Annotated[float, typer.Option(metavar="0..2", help="0 changes nothing; over 1 exaggerates.")] = 1.0,
    variation: Variation = 0.0,
    json: Json = None,
    armature: Armature = None,
    action: Action = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    config: ConfigFile = None,
    fail_on: FailOnOption = None,
) -> None:
    """Write a copy of a clip in another clip's style. Exits with 1 if the result does not pass."""
    from motion_judge.api.style import transfer_style_file

    content = content or resolve_input_files(None)[0]
    check_report_paths([json], [content, style, config], overwrite)
    with show_progress_bar("Transferring") as progress:
        report = transfer_style_file(
            content,
            style,
            output,
            armature=armature,
            action=action,
            overwrite=overwrite,
            style_action=style_action,
            strength=strength,
            variation=variation,
            config=config,
            fail_on=fail_on,
            device=device,
            progress=progress,
        )
    write_reports(report, json)
    raise typer.Exit(report.exit_code)


@style_app.command("generate")
def run_style_generate(
    style: StyleFile,
    output: Output,
    style_action: StyleAction = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="The skeleton. Default: the style's.")] = None,
    path: Annotated[
        str | None,
        typer.Option(metavar='"X,Y,Z X,Y,Z ..."', help="In the rig's axes and units. Default: straight ahead."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Duration. Default: the path at the style's speed, or 10.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same motion.")] = 0,
    variation: Variation = 0.0,
    json: Json = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    config: ConfigFile = None,
    fail_on: FailOnOption = None,
) -> None:
    """Write a new walk or run in a clip's style, as BVH. Exits with 1 if the result does not pass."""
    from motion_judge.api.style import generate_style_file

    check_report_paths([json], [style, rig, config], overwrite)
    with show_progress_bar("Generating") as progress:
        report = generate_style_file(
            style,
            output,
            overwrite=overwrite,
            style_action=style_action,
            rig=rig,
            path=_parse_points(path) if path else None,
            seconds=seconds,
            seed=seed,
            variation=variation,
            config=config,
            fail_on=fail_on,
            device=device,
            progress=progress,
        )
    write_reports(report, json)
    raise typer.Exit(report.exit_code)


def _parse_points(text: str) -> list[tuple[float, float, float]]:
    try:
        return [(float(x), float(y), float(z)) for x, y, z in (point.split(",") for point in text.split())]
    except ValueError as error:
        raise typer.BadParameter('give points as in "0,0,0 0,0,500 300,0,500".', param_hint="--path") from error
