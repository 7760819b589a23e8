"""`fix_files`: writes fixed copies of motion files, as `motion-judge fix` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from motion_judge.api.fix_output import create_rejected_entry, map_inputs_to_outputs, write_verified_fixes
from motion_judge.batch.inputs import PathName, create_inputs
from motion_judge.batch.outputs import check_outputs
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, create_item_progress
from motion_judge.editing.correction_writer import validate_output_format
from motion_judge.fixes.pipeline import FixResult, fix_clips
from motion_judge.fixes.regression import find_new_findings
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.results import FixedClip, FixReport
from motion_judge.fixes.scored_clip import score_version
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, FailOn


def fix_files(
    path: PathName,
    output: PathName,
    *,
    overwrite: bool = False,
    source: PathName | None = None,
    source_armature: str | None = None,
    pairs: PathName | None = None,
    strength: float = 1.0,
    pin_ends: bool | None = None,
    pin_hips: bool | None = None,
    armature: str | None = None,
    action: str | None = None,
    frames: tuple[int, int] | None = None,
    only: Sequence[str] = (),
    force: bool = False,
    contacts: Mapping[str, Sequence[tuple[int, int]]] | None = None,
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    profile: str = "humanoid",
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> FixReport:
    """Write a fixed copy of the file `path`, or of each file under the directory `path`, to `output`.

    `only` names the checks to fix, and `force` runs their fixes even without a finding. `contacts` maps a foot bone to
    its contact frame ranges. A file that cannot be fixed gets a report entry with status "refused" and no copy.
    `strength` is the fraction of each correction that is applied. `pin_ends` keeps the first and last pose, and
    `pin_hips` keeps the horizontal path of the hips; None applies them to game clips.

    With `source` or `source_armature`, the clips are retargets, and are repaired against the sources that
    `compare_files` would pair them with.

    JudgeError is raised only for an invalid argument, or for an existing output if `overwrite` is False.
    """
    request = _create_request(frames, only, force, strength)
    requested_contacts = Config().apply_overrides({"contacts": contacts}).contacts
    request = request.model_copy(update={"pin_ends": pin_ends, "pin_hips": pin_hips})
    load_profile(profile)
    if source is not None or source_armature is not None:
        from motion_judge.api.repair import RepairOptions, repair_files  # deferred: loads the comparison

        if frames or only or contacts:
            raise JudgeError("--source repairs a retarget as a whole. Remove --frames and --only, or remove --source.")
        if (pin_ends, pin_hips) != (None, None):
            raise JudgeError("--source does not support pins. Remove --pin-ends and --pin-hips, or remove --source.")
        options = RepairOptions(source_armature, armature, action, pairs, config, fail_on, strength, profile, device)
        return repair_files(
            Path(path if source is None else source), Path(path), Path(output), overwrite, options, progress
        )
    if pairs is not None:
        raise JudgeError("--pairs requires --source. Name the directory or file of the sources.")
    input_paths, outputs = zip(*map_inputs_to_outputs(Path(path), Path(output)), strict=True)
    files, entries = create_inputs(input_paths, config, fail_on), list[FixedClip]()
    check_outputs(outputs, input_paths, overwrite)
    for index, (file, input_path, output_path) in enumerate(zip(files, input_paths, outputs, strict=True)):
        file_progress = create_item_progress(progress, index, len(files))
        clips, error_results, _ = file.read_selection(Selection(armature, action), use_ground=True)
        try:
            if clips:
                validate_output_format(input_path, output_path)
                clips = [_store_contacts(clip, file.settings, requested_contacts) for clip in clips]
                fixes = fix_clips(clips, file.settings, request, device=device, profile=profile, progress=file_progress)
                fixable = [(clip, fix) for clip, fix in zip(clips, fixes, strict=True) if isinstance(fix, FixResult)]
                error_results += [
                    file.create_error_result(fix, clip.armature, clip.action)
                    for clip, fix in zip(clips, fixes, strict=True)
                    if isinstance(fix, JudgeError)
                ]
                score = partial(_score_written_clip, file.settings, device, profile)
                if fixable:
                    entries += write_verified_fixes(input_path, output_path, fixable, score, _find_regression)
        except Exception as error:
            error_results.append(file.create_error_result(error))
        entries += map(create_rejected_entry, error_results)
    return FixReport(clips=entries)


def _create_request(frames: tuple[int, int] | None, only: Sequence[str], force: bool, strength: float) -> FixRequest:
    if force and not only:
        raise JudgeError("--force requires --only. Name the checks whose fixes should be forced.")
    try:
        checks = [only] if isinstance(only, str) else only
        return FixRequest.model_validate({"frames": frames, "checks": checks, "force": force, "strength": strength})
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = first_error.get("ctx", {}).get("error") or f"{first_error['loc'][0]}: {first_error['msg'].lower()}"
        raise JudgeError(f"{cause}.") from error


def _store_contacts(clip: Clip, config: Config, requested_contacts: dict[str, list[tuple[int, int]]]) -> Clip:
    """Return `clip` with the contacts of all sources in its overrides, where `inherit_settings` can renumber them."""
    contacts = config.get_clip_settings(clip).contacts | requested_contacts
    return replace(clip, overrides={**clip.overrides, "contacts": contacts}) if contacts else clip


def _score_written_clip(config: Config, device: str, profile: str, index: int, clip: Clip) -> ClipResult:
    return score_version(clip, config, device, profile).result


def _find_regression(fixed: FixResult, written: ClipResult) -> str | None:
    return next((finding.message for finding in find_new_findings(fixed.before, written)), None)
