"""`motion-judge score`."""

import typer

from motion_judge.cli import options
from motion_judge.cli.output import show_progress_bar, write_reports


def run_score(
    paths: options.Paths = None,
    json: options.Json = None,
    csv: options.Csv = None,
    junit: options.Junit = None,
    html: options.Html = None,
    overwrite: options.Overwrite = False,
    verbose: options.Verbose = False,
    armature: options.Armature = None,
    action: options.Action = None,
    frames: options.Frames = None,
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
    """Score animations and report their faults.

    Exits with 0 if all clips passed, 1 if a clip failed, and 2 if a clip could not be scored.
    """
    from motion_judge.api.score import score_batch
    from motion_judge.batch.inputs import RunScope
    from motion_judge.batch.runner import BatchConfig
    from motion_judge.formats.selection import Selection

    files, selection = (
        options.resolve_input_files(paths),
        Selection(armature, action, options.parse_frame_range(frames)),
    )
    options.check_report_paths([json, csv, junit, html], [*files, config, baseline], overwrite)
    with show_progress_bar() as progress:
        batch = BatchConfig(profile, device, jobs, scheduler, cache, baseline, timeout, html is not None, progress)
        results = score_batch(files, RunScope(paths or files, selection, config, fail_on), batch)
    write_reports(results, json, csv=csv, junit=junit, html=html, verbose=verbose)
    raise typer.Exit(results.exit_code)
