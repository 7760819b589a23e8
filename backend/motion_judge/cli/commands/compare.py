"""`motion-judge compare`."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.cli import options
from motion_judge.cli.output import show_progress_bar, write_reports

_Source = Annotated[Path | None, typer.Argument(readable=False, help="The source file, directory or glob.")]
_Target = Annotated[Path | None, typer.Argument(readable=False, help="The retarget. Omit it if SOURCE holds both.")]


def run_compare(
    source: _Source = None,
    target: _Target = None,
    source_armature: options.SourceArmature = None,
    armature: Annotated[str | None, typer.Option(metavar="NAME", help="The target's armature.")] = None,
    action: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Select only the pairs with a matching action.")
    ] = None,
    pairs: options.PairsFile = None,
    json: options.Json = None,
    csv: options.Csv = None,
    junit: options.Junit = None,
    html: options.Html = None,
    overwrite: options.Overwrite = False,
    verbose: options.Verbose = False,
    config: options.ConfigFile = None,
    fail_on: options.FailOnOption = None,
    baseline: options.BaselineFile = None,
    profile: options.Profile = "humanoid",
    device: options.Device = "auto",
    jobs: options.Jobs = 0,
    scheduler: options.Scheduler = None,
    cache: options.UseCache = True,
    timeout: options.Timeout = None,
) -> None:
    """Compare retargeted clips with their sources.

    Exits with 0 if all clips passed, 1 if a clip failed, and 2 if a clip could not be compared or a source has no
    target.
    """
    from motion_judge.api.compare import compare_batch
    from motion_judge.batch.inputs import find_files
    from motion_judge.batch.runner import BatchConfig
    from motion_judge.formats.blender.process import get_open_file

    if source is None:
        [source] = options.resolve_input_files(None)
    elif target is None:
        target = get_open_file()
    inputs = find_files(filter(None, [source, target]))
    options.check_report_paths([json, csv, junit, html], [*inputs, config, baseline, pairs], overwrite)
    with show_progress_bar("Comparing") as progress:
        batch = BatchConfig(profile, device, jobs, scheduler, cache, baseline, timeout, html is not None, progress)
        names = source_armature, armature, action
        results = compare_batch(source, target, names, pairs, config, fail_on, batch)
    write_reports(results, json, csv=csv, junit=junit, html=html, verbose=verbose)
    raise typer.Exit(results.exit_code)
