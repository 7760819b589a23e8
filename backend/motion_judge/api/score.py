"""`score_files`: scores motion files, as `motion-judge score` does."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from motion_judge.batch.inputs import PathName, RunScope, create_inputs, find_files
from motion_judge.batch.job import ScoreJob
from motion_judge.batch.runner import BatchConfig, BatchRunner
from motion_judge.formats.selection import Selection
from motion_judge.reports.result_set import BatchResults
from motion_judge.schema.config import Config
from motion_judge.schema.results import FailOn, Report


def score_files(
    *paths: PathName,
    armature: str | None = None,
    action: str | None = None,
    frames: tuple[int, int] | None = None,
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    **batch: Any,
) -> Report:
    """Score every clip in `paths`, which are files, directories or globs.

    `batch` takes `profile`, `device`, `jobs`, `scheduler`, `cache`, `baseline`, `timeout`, and `progress`, a callback
    that receives the completed fraction. A file that cannot be scored gets a report entry with status "refused".
    JudgeError is raised only for an invalid argument.
    """
    return score_batch(
        find_files(paths), RunScope(paths, Selection(armature, action, frames), config, fail_on), BatchConfig(**batch)
    ).to_report()


def score_batch(files: Iterable[Path], scope: RunScope, batch: BatchConfig) -> BatchResults:
    """Score `files` as `score_files` does, keeping each result on disk until it is accessed."""
    options = batch.create_job_options()
    inputs = create_inputs(files, scope.config, scope.fail_on)
    return BatchRunner(batch, [ScoreJob((file,), options, scope.selection) for file in inputs], scope).run_jobs()
