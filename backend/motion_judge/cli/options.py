"""Options that several commands share, and their validation. Imports that load numpy are deferred."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from motion_judge.common.errors import JudgeError

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATH", readable=False, help="Motion files, globs, or directories to search."),
]
Json = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the JSON report; - is stdout.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a CSV table; - is stdout.")]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML; - is stdout.")]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write an HTML report; - is stdout.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing output files.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show the details of every clip.")]
Jobs = Annotated[
    int,
    typer.Option("--jobs", "-j", metavar="N", min=0, help="Number of worker processes; 0 is one per core, up to 8."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this dask.distributed cluster.")]
UseCache = Annotated[bool, typer.Option("--cache/--no-cache", help="Read and write the result cache.")]
BaselineFile = Annotated[
    Path | None,
    typer.Option(metavar="OLD.json", help="Fail only on findings that are new or worse than in this report."),
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Time limit for Blender to open one file. Default: 300.")
]
SourceArmature = Annotated[str | None, typer.Option(metavar="NAME", help="The source's armature.")]
PairsFile = Annotated[Path | None, typer.Option(metavar="FILE", help="CSV of sources and their targets.")]
Armature = Annotated[str | None, typer.Option(metavar="NAME", help="Select only this armature.")]
Action = Annotated[str | None, typer.Option(metavar="GLOB", help="Select only the actions that match.")]
Frames = Annotated[str | None, typer.Option(metavar="A:B", help="Select only this inclusive frame range.")]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The config file. Default: the nearest motion-judge.toml."),
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="The device that runs the models.")]
Profile = Annotated[str, typer.Option(metavar="NAME|DIRECTORY", help="The model profile to use.")]
FailOnOption = Annotated[
    Literal["error", "warning", "never"] | None,
    typer.Option(help="The lowest severity that fails a clip. Default: error."),
]


def resolve_input_files(paths: list[Path] | None) -> list[Path]:
    """Expand `paths` to files. Without `paths`, return the file that is open in the host Blender."""
    from motion_judge.batch.inputs import find_files

    if paths:
        return find_files(paths)
    from motion_judge.formats.blender.process import get_open_file

    if open_file := get_open_file():
        return [open_file]
    raise typer.BadParameter("name at least one file or directory.", param_hint="PATH")


def parse_frame_range(text: str | None) -> tuple[int, int] | None:
    """Parse "FIRST:LAST" into an inclusive frame range. Return None if `text` is None."""
    if text is None:
        return None
    match = re.fullmatch(r"(-?\d{1,9}):(-?\d{1,9})", text)
    if not match or int(match[1]) > int(match[2]):
        raise typer.BadParameter("give the first and the last frame, as in 10:120.", param_hint="--frames")
    return int(match[1]), int(match[2])


def check_report_paths(paths: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool) -> None:
    """Raise JudgeError if writing a report to one of `paths` would lose data. None entries are ignored."""
    from motion_judge.batch.outputs import check_report_outputs
    from motion_judge.formats.registry import SUFFIXES

    outputs = list(filter(None, paths))
    for path in outputs:
        if path.suffix.lower() in (*SUFFIXES, ".bin", ".toml", ".fmd"):  # as after `score --json *.bvh`
            raise JudgeError(
                f"{path}: a report is not written to a {path.suffix} file. Pass a report file name after the option."
            )
    check_report_outputs(outputs, list(filter(None, inputs)), overwrite)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise JudgeError("Two reports have the same file, or both go to stdout. Give each report a different path.")
