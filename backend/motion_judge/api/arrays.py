"""`score_arrays` and `fix_arrays`: score and fix motion that is held in NumPy arrays or torch tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from motion_judge.batch.array_inputs import ArrayInput, MotionArrays, resolve_config
from motion_judge.batch.inputs import PathName
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.fixes.pipeline import FixResult, fix_clips
from motion_judge.fixes.regression import find_new_findings
from motion_judge.fixes.request import FIXES, FixRequest
from motion_judge.fixes.results import FixedClip, FixReport
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.containers import replace_edited_arrays
from motion_judge.formats.npz.patcher import apply_diff
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, FailOn, Report
from motion_judge.scoring.scorer import score_clips


class FixedArrays(NamedTuple):
    arrays: Any  # a copy of the input with the same structure, shapes, dtypes and devices
    report: FixReport  # one entry per sequence, in order


def score_arrays(
    array: MotionArrays,
    fps: float | None = None,
    *,
    lengths: Any = None,
    name: str = "array",
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    profile: str = "humanoid",
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> Report:
    """Score each sequence in `array`, and return one entry per sequence, in order.

    `array` is an array or tensor with or without batch axes, a dictionary with the names of an .npz, or a list of
    either. `lengths` holds the unpadded frame count of each sequence of a batch. `name` is the prefix of the action
    names. A sequence that cannot be scored gets an entry with status "refused". JudgeError is raised only for an
    invalid argument, such as an array of an unsupported shape.
    """
    settings = resolve_config(config).apply_overrides({"fail_on": fail_on})
    entries = ArrayInput(array, name, fps, lengths).read_sequences()
    clips = [entry for entry in entries if isinstance(entry, Clip)]
    results = iter(score_clips(clips, settings, device=device, profile=profile, progress=progress))
    return Report(clips=[next(results) if isinstance(entry, Clip) else entry for entry in entries])


def fix_arrays(
    array: MotionArrays,
    fps: float | None = None,
    *,
    lengths: Any = None,
    name: str = "array",
    only: Sequence[str] = (),
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    profile: str = "humanoid",
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> FixedArrays:
    """Return a fixed copy of `array`, and the report. `array` is not modified.

    `only` names the checks to fix. The other parameters are those of `score_arrays`.
    """
    checks = [only] if isinstance(only, str) else list(only)
    if unfixable_checks := [check for check in checks if check not in FIXES]:
        raise JudgeError(f"only: '{unfixable_checks[0]}' has no fix. Checks with a fix: {', '.join(FIXES)}.")
    settings = resolve_config(config).apply_overrides({"fail_on": fail_on})
    trial, output = (ArrayInput(array, name, fps, lengths) for _ in range(2))
    entries = trial.read_sequences()
    clips = [entry for entry in entries if isinstance(entry, Clip)]
    request = FixRequest(checks=checks)
    fixes = iter(fix_clips(clips, settings, request, device=device, profile=profile, progress=progress))

    def apply_verified_fix(index: int, clip: Clip, fix: FixResult) -> dict[str, Any]:
        """Apply `fix` to `output` unless it causes a new finding in `trial`, and return the report's fields."""
        fields = {"status": "unchanged", "messages": fix.messages, "before": fix.before, "after": fix.before}
        if fix.correction is None:
            return fields
        diff = ClipDiff(clip, fix.correction.apply_to_clip(clip))
        written_clip = replace(apply_diff(trial.sequences[index], diff), overrides=fix.clip.overrides)
        [after] = score_clips([written_clip], settings, device=device, profile=profile)
        if new_findings := find_new_findings(fix.before, after):
            reason = f"as the array holds it, it made the clip worse ({new_findings[0].message})."
            return fields | {"messages": [f"The fix was dropped: {reason}"]}
        apply_diff(output.sequences[index], diff)
        return fields | {"status": "fixed", "after": after}

    report = FixReport(clips=[])
    for index, entry in enumerate(entries):
        fields: dict[str, Any]
        if isinstance(entry, ClipResult):
            fields = {"status": "refused", "error": entry.error}
        elif isinstance(fix := next(fixes), JudgeError):
            fields = {"status": "refused", "error": f"{name}: {fix}"}
        else:
            fields = apply_verified_fix(index, entry, fix)
        report.clips.append(FixedClip(source=name, armature=entry.armature, action=entry.action, **fields))
    return FixedArrays(replace_edited_arrays(array, output.archive.arrays), report)
