"""`compare_files`: compares retargets with their sources."""

from pathlib import Path
from typing import Any

from motion_judge.batch.compare_job import PairFilter
from motion_judge.batch.compare_planner import plan_comparisons
from motion_judge.batch.compare_summary import summarize_rig_pairs
from motion_judge.batch.inputs import PathName, RunScope, create_inputs
from motion_judge.batch.name_matching import read_pairs
from motion_judge.batch.runner import BatchConfig, BatchRunner
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.paired import compute_paired_fmd
from motion_judge.formats.selection import Selection
from motion_judge.reports.result_set import BatchResults
from motion_judge.schema.config import Config
from motion_judge.schema.results import FailOn, Report


def compare_files(
    source: PathName,
    target: PathName | None = None,
    *,
    source_armature: str | None = None,
    armature: str | None = None,
    action: str | None = None,
    pairs: PathName | None = None,
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    **batch: Any,
) -> Report:
    """Compare each retargeted clip in `target` with its clip in `source`.

    `source` and `target` are each a file, a directory or a glob. If `target` is None, each file holds both armatures
    and `source_armature` names the source. `batch` takes the same keywords as in `score_files`.
    """
    names = source_armature, armature, action
    return compare_batch(source, target, names, pairs, config, fail_on, BatchConfig(**batch)).to_report()


def compare_batch(
    source: PathName,
    target: PathName | None,
    names: tuple[str | None, str | None, str | None],
    pairs: PathName | None,
    config: PathName | Config | None,
    fail_on: FailOn | None,
    batch: BatchConfig,
) -> BatchResults:
    """Run `compare_files`, keeping the results on disk. `names` is (source armature, target armature, action)."""
    pair_filter, options, rows = (
        PairFilter(*names),
        batch.create_job_options(),
        read_pairs(Path(pairs)) if pairs else [],
    )
    if target is None and pair_filter.source_armature is None:
        raise JudgeError("No target was given. Pass a target path, or --source-armature if one file holds both.")
    paths = Path(source), Path(source if target is None else target)
    plan = plan_comparisons(paths, lambda files: create_inputs(files, config, fail_on), rows, pair_filter, options)
    runner = BatchRunner(
        batch, plan.jobs, RunScope(paths[1:], Selection(pair_filter.armature, pair_filter.action), config, fail_on)
    )
    results = runner.run_jobs()
    if not results.clips:
        raise JudgeError(
            f"Nothing was compared: {'--action' if pair_filter.action else 'the pairs file'} excludes every pair."
        )
    unused_names = [
        row[0] for row in rows if row not in plan.used_rows and row not in runner.used_rows and not pair_filter.action
    ]
    results.notes += [*plan.notes, *(f"The pairs file's '{name}' is not among the sources." for name in unused_names)]
    results.notes[:0] = summarize_rig_pairs(results.clips)
    results.fmd = compute_paired_fmd(runner.pair_embeddings)
    return results
