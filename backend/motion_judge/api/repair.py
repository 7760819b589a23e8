"""Writes repaired copies of retargets, as `motion-judge fix --source` does."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from motion_judge.api.fix_output import (
    create_rejected_entry,
    create_written_entry,
    inherit_settings,
    map_inputs_to_outputs,
    write_verified_fixes,
)
from motion_judge.batch.compare_job import CompareJob, InputClip, PairFilter, get_pair_analyses
from motion_judge.batch.compare_planner import plan_comparisons
from motion_judge.batch.inputs import PathName, create_inputs, find_files
from motion_judge.batch.name_matching import read_pairs
from motion_judge.batch.outputs import check_outputs
from motion_judge.batch.runner import BatchConfig
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress
from motion_judge.compare.repair.pipeline import RepairResult, RetargetJudge, is_worse, repair_target
from motion_judge.editing.correction_writer import validate_output_format
from motion_judge.fixes.pipeline import FixResult
from motion_judge.fixes.results import FixedClip, FixReport
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, FailOn

RETIMED_CONTACTS_MESSAGE = "The corrected contacts were retimed. To judge the copy again, set its contacts to {}."
MISSING_SOURCE_MESSAGE = "it has no source. Give its source the same name, or list both in a --pairs file."


@dataclass(frozen=True)
class RepairOptions:
    """The options of `fix_files` that apply to a repair."""

    source_armature: str | None
    armature: str | None
    action: str | None
    pairs: PathName | None
    config: PathName | Config | None
    fail_on: FailOn | None
    strength: float
    profile: str
    device: str


@dataclass(frozen=True, eq=False)
class _RepairedClip:
    clip: Clip
    result: RepairResult
    judge: RetargetJudge


def repair_files(
    source: Path, target: Path, output: Path, overwrite: bool, options: RepairOptions, progress: ProgressCallback | None
) -> FixReport:
    """Repair each clip of the file or directory `target` against its clip in `source`, and write it to `output`."""
    output_by_target = dict(map_inputs_to_outputs(target, output))
    settings_paths = [Path(path) for path in (options.pairs, options.config) if isinstance(path, str | Path)]
    source_paths = find_files([source])
    check_outputs(output_by_target.values(), [*output_by_target, *source_paths, *settings_paths], overwrite)
    plan = plan_comparisons(
        (source, target),
        lambda files: create_inputs(files, options.config, options.fail_on),
        read_pairs(Path(options.pairs)) if options.pairs else [],
        PairFilter(options.source_armature, options.armature, options.action),
        BatchConfig(options.profile, options.device).create_job_options(),
    )
    resolved_outputs = {path.resolve(): output_path for path, output_path in output_by_target.items()}
    jobs, entries = [job for job in plan.jobs if job.target_count], list[FixedClip]()
    for index, job in enumerate(jobs):
        entries += _repair_job(job, resolved_outputs, options, create_item_progress(progress, index, len(jobs)))
    planned_paths = {file.path.resolve() for job in jobs for file in job.inputs} | {
        path.resolve() for path in source_paths
    }
    unpaired_paths = [path for path in output_by_target if path.resolve() not in planned_paths]
    entries += [
        create_rejected_entry(file.create_error_result(JudgeError(MISSING_SOURCE_MESSAGE)))
        for file in (create_inputs(unpaired_paths, options.config, options.fail_on) if unpaired_paths else ())
    ]
    if not entries:
        raise JudgeError("Nothing was repaired: no clip of the target is paired with a source.")
    return FixReport(clips=entries)


def _repair_job(
    job: CompareJob, output_by_target: dict[Path, Path], options: RepairOptions, progress: ProgressCallback
) -> list[FixedClip]:
    """Repair and write the target files of `job`. An exception becomes a rejected entry for its clip or file."""
    loaded, entries = job.load_pairs(), list[FixedClip]()
    error_results = [result for read_result in loaded.read_results for result in read_result.error_results]
    error_results += [clip.create_error_result(JudgeError(MISSING_SOURCE_MESSAGE)) for clip in loaded.unpaired_targets]
    source_by_target = {target: source for source, target in reversed(loaded.pairs)}
    for file in job.inputs[: job.target_count]:
        output, repaired_clips = output_by_target.get(file.path.resolve()), []
        if output is None:  # the target is a glob
            raise JudgeError(f"{file.name}: the target of a repair must be a file or a directory.")
        targets = [target for target in reversed(source_by_target) if target.file is file]
        can_resample = output.suffix.lower() == ".bvh" and len(targets) == 1
        for index, target in enumerate(targets):
            try:
                validate_output_format(file.path, output)
                clip_progress = create_item_progress(progress, index, len(targets))
                repaired_clips.append(
                    _repair_pair(source_by_target[target], target, options, can_resample, clip_progress)
                )
            except Exception as error:
                error_results.append(target.create_error_result(error))
        try:
            entries += _write_repairs(file.path, output, repaired_clips) if repaired_clips else []
        except Exception as error:
            error_results.append(file.create_error_result(error))
    return entries + list(map(create_rejected_entry, error_results))


def _repair_pair(
    source: InputClip, target: InputClip, options: RepairOptions, can_resample: bool, progress: ProgressCallback
) -> _RepairedClip:
    source_analysis, target_analysis = get_pair_analyses(source, target)
    judge = RetargetJudge(source_analysis, target.file.settings, options.device, options.profile)
    up_axis = target_analysis.up_axis  # from all clips of its file
    clip = replace(target.clip, overrides={**target.clip.overrides, "up": up_axis})
    result = repair_target(judge, clip, options.strength, can_resample, progress)
    if result.retimed_contacts:
        result.messages.append(RETIMED_CONTACTS_MESSAGE.format(json.dumps(result.retimed_contacts)))
    return _RepairedClip(target.clip, result, judge)


def _write_repairs(target: Path, output: Path, repaired_clips: list[_RepairedClip]) -> list[FixedClip]:
    def compare_written_clip(index: int, clip: Clip) -> ClipResult:
        judge = repaired_clips[index].judge
        return judge.compare_analysis(judge.analyze_clip(clip))

    first = repaired_clips[0]
    if not first.result.is_resampled:
        fixable = [(repaired.clip, repaired.result) for repaired in repaired_clips]
        return write_verified_fixes(target, output, fixable, compare_written_clip, _find_regression)
    with write_atomically(output) as temporary_path:  # a patched copy cannot have another number of frames
        write_bvh(first.result.clip, temporary_path)
        written_clip = replace(read_bvh(temporary_path), source=first.clip.source, action=first.clip.action)
        after = compare_written_clip(0, inherit_settings(written_clip, first.result.clip))
    return [create_written_entry(first.clip, first.result, after, output, is_fixed=True)]


def _find_regression(fixed: FixResult, written: ClipResult) -> str | None:
    """Return the worst finding of `written` if it is worse than the input. A repair may uncover smaller findings."""
    return (written.error or written.findings[0].message) if is_worse(written, fixed.before) else None
