"""Compares results with an earlier report, so that only new or worsened findings fail a clip."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

from pydantic import ValidationError

from motion_judge.batch.baseline_paths import locate_sources
from motion_judge.batch.inputs import InputFile, RunScope, create_inputs
from motion_judge.batch.regression import create_regression_finding, find_regressions
from motion_judge.common.errors import JudgeError
from motion_judge.schema.config import CheckSettings, Config, Settings
from motion_judge.schema.results import SEVERITIES, ClipResult, Finding, Report, select_failing_findings

MAX_GROWTH_RATIO = 1.1  # growth of a finding's magnitude or duration above which it counts as worse
MAX_SHIFT_S = 0.25  # distance in time within which two findings can match
_UNUSED_FIELDS = re.compile(r'"heat":\{[^{}]*\},|"windows":\[[^\[\]]*\],')  # the largest fields of a report
_NEUTRAL_PERCENT_BY_CHECK = {"travel_mismatch": 100.0, "timing_mismatch": 100.0}  # the fault-free value

_ClipKey = tuple[str, str | None, str | None]  # the file's real path, the armature and the action


class Baseline:
    """The clips of an earlier report, indexed by current file path, armature and action."""

    def __init__(self, path: Path, files: Mapping[str, InputFile], scope: RunScope) -> None:
        """Load the report at `path`. `files` holds the inputs of the current run, by name."""
        self._files, self._scope = files, scope
        clips = [clip for clip in _read_report(path).clips if clip.status != "missing"]
        self._paths = locate_sources(
            {clip.source for clip in clips}, path.parent, [file.path for file in files.values()]
        )
        self._clips = {_get_clip_key(self._paths[clip.source], clip): clip for clip in clips}
        self._seen_keys: set[_ClipKey] = set()

    def apply_to_clip(self, clip: ClipResult) -> None:
        """Mark the findings of `clip` that the baseline has as `known`, add regressions, and update `clip.passed`."""
        file = self._files[clip.source]
        self._seen_keys.add(key := _get_clip_key(file.path, clip))
        if (baseline_clip := self._clips.get(key)) is None:
            return
        _mark_known_findings(clip, baseline_clip)
        if (
            clip.status == baseline_clip.status == "scored"
            and self._is_comparable(baseline_clip)
            and _is_regression_check_enabled(file, clip)
        ):
            clip.findings[:0] = find_regressions(clip, baseline_clip)
        is_failed = bool(select_failing_findings(clip.findings, clip.fail_on))
        clip.known = not (is_failed or clip.setup_error) and _has_same_error(clip, baseline_clip)
        clip.passed = not (clip.error or is_failed)

    def list_missing_clips(self) -> Iterator[ClipResult]:
        """Yield a result for each baseline clip that is in the run's scope but no longer exists.

        Call this after `apply_to_clip` has been called for every clip of the run.
        """
        read_paths = {path for path, _, _ in self._seen_keys}
        for key, baseline_clip in self._clips.items():
            path = self._paths[baseline_clip.source]
            if key in self._seen_keys or (key[0], None, None) in self._seen_keys or baseline_clip.status == "refused":
                continue
            is_deleted = key[0] in read_paths or (not path.exists() and self._scope.includes_file(path))
            if not is_deleted or not self._scope.selection.includes_clip(
                baseline_clip.armature or "", baseline_clip.action or ""
            ):
                continue
            (file,) = create_inputs([path], self._scope.config, self._scope.fail_on)
            if _is_regression_check_enabled(file, baseline_clip):
                clip = ClipResult(
                    source=baseline_clip.source,
                    armature=baseline_clip.armature,
                    action=baseline_clip.action,
                    status="missing",
                )
                clip.findings = [create_regression_finding(baseline_clip, "The baseline has this clip, and it is gone")]
                clip.fail_on = _resolve_settings(file, baseline_clip).fail_on
                clip.passed = not select_failing_findings(clip.findings, clip.fail_on)
                yield clip

    def list_notes(self) -> Iterator[str]:
        """Yield a note if the baseline matches no clip of the run or was written by release 0.1.0."""
        matched_clips = [clip for key, clip in self._clips.items() if key in self._seen_keys]
        if not matched_clips:
            yield "The baseline has none of these clips."
        elif any("activity" not in clip.model_fields_set for clip in matched_clips):
            yield "The baseline is from Motion Judge 0.1.0, and lacks what newer checks compare. Record it again."

    def _is_comparable(self, baseline_clip: ClipResult) -> bool:
        """Return whether `baseline_clip` lies within the selected frame range, and so covers the same motion."""
        frames = self._scope.selection.frames
        return (
            frames is None
            or frames[0] <= (baseline_clip.first_frame or 0) <= (baseline_clip.last_frame or 0) <= frames[1]
        )


def _read_report(path: Path) -> Report:
    """Parse the report at `path`, dropping `_UNUSED_FIELDS` line by line to limit memory use."""
    try:
        # PowerShell's `>` writes UTF-16.
        with path.open("rb") as file, io.TextIOWrapper(file, json.detect_encoding(file.peek(4))) as lines:
            return Report.model_validate_json("".join(_UNUSED_FIELDS.sub("", line) for line in lines))
    except OSError as error:
        raise JudgeError(f"{path}: the baseline cannot be read: {error.strerror or error}.") from error
    except (ValidationError, UnicodeError) as error:
        raise JudgeError(
            f"{path}: the baseline is not a complete report. Record it with `score --json` or `compare --json`."
        ) from error


def _get_clip_key(path: Path, clip: ClipResult) -> _ClipKey:
    return os.path.realpath(path), clip.armature, clip.action


def _resolve_settings(file: InputFile, clip: ClipResult) -> Settings:
    return file.config.resolve_settings(clip.action or "", file.path) if isinstance(file.config, Config) else Settings()


def _is_regression_check_enabled(file: InputFile, clip: ClipResult) -> bool:
    return _resolve_settings(file, clip).checks.get("regression", CheckSettings()).enabled


def _has_same_error(clip: ClipResult, baseline_clip: ClipResult) -> bool:
    """Return whether both clips have the same error, ignoring the file's directory, which may have changed."""
    causes = {
        result.error and result.error.replace(result.source, PureWindowsPath(result.source).name)
        for result in (clip, baseline_clip)
    }
    return len(causes) == 1 and clip.error is not None


def _mark_known_findings(clip: ClipResult, baseline_clip: ClipResult) -> None:
    """Set `known` on each finding of `clip` that matches a finding of `baseline_clip`.

    A new effect of a known finding is promoted to a top-level finding, because its cause no longer fails the clip.
    """
    unmatched = list(_flatten_findings(baseline_clip.findings))
    for finding in _flatten_findings(clip.findings):
        match = next(
            (candidate for candidate in unmatched if _is_no_worse(finding, candidate, MAX_SHIFT_S * (clip.fps or 30))),
            None,
        )
        finding.known = match is not None
        if match and finding.end - finding.start >= (match.end - match.start) / 2:  # else it may have split
            unmatched.remove(match)
    if all("effects" in finding.model_fields_set for finding in baseline_clip.findings):  # a baseline of 0.1.0 has none
        for finding in [finding for finding in clip.findings if finding.known]:
            clip.findings += [effect for effect in finding.effects if not effect.known]
            finding.effects = [effect for effect in finding.effects if effect.known]
        clip.findings.sort(key=lambda finding: -SEVERITIES.index(finding.severity))


def _flatten_findings(findings: list[Finding]) -> Iterable[Finding]:
    return [*findings, *(effect for finding in findings for effect in finding.effects)]


def _is_no_worse(new: Finding, old: Finding, max_shift_frames: float) -> bool:
    """Return whether `new` is the same fault as `old`, with no higher severity, duration or magnitude."""
    neutral = _NEUTRAL_PERCENT_BY_CHECK.get(new.check, 0.0) if new.unit == "%" else 0.0
    return (
        (new.check, new.unit) == (old.check, old.unit)
        and SEVERITIES.index(new.severity) <= SEVERITIES.index(old.severity)
        and set(new.bones) <= set(old.bones)
        and new.start <= old.end + max_shift_frames
        and new.end >= old.start - max_shift_frames
        and new.end - new.start <= MAX_GROWTH_RATIO * (old.end - old.start) + max_shift_frames
        and abs(new.value - neutral) <= MAX_GROWTH_RATIO * abs(old.value - neutral)
    )
