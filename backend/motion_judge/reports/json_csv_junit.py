"""Machine-readable reports, each streamed clip by clip: JSON with its schema, CSV and JUnit XML."""

import json
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.csv_io import write_csv
from motion_judge.reports.result_set import (
    BatchResults,
    escape_control_chars,
    format_frame_range,
    format_title,
    get_clip_state,
    list_faults,
)
from motion_judge.schema.results import ClipResult, Finding, Report, select_failing_findings

_COLUMNS = (
    "number source armature action status passed score verdict fmd fps first_frame last_frame "
    "errors warnings checks worst_finding not_checked error compared_with"
)


def build_json_schema() -> dict[str, Any]:
    schema = Report.model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def write_json(results: BatchResults, path: Path) -> None:
    """Write the JSON report with one clip per line, so that two reports can be compared with diff."""
    prefix, _, suffix = Report(clips=[], fmd=results.fmd, notes=results.notes).model_dump_json().partition("[]")
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{prefix}[")
        for index, clip in enumerate(results.clips):
            file.write(f"{',' * bool(index)}\n{clip.model_dump_json()}")
        file.write(f"\n]{suffix}\n")


def write_csv_report(results: BatchResults, path: Path) -> None:
    write_csv(path, _COLUMNS.split(), ((number, *_build_csv_row(clip)) for number, clip in enumerate(results.clips, 1)))


def _build_csv_row(clip: ClipResult) -> tuple[object, ...]:
    faults, comparison = list_faults(clip), clip.comparison
    counts = Counter(finding.severity for finding in faults)
    return (
        *(clip.source, clip.armature, clip.action, clip.status, json.dumps(clip.passed)),
        *(clip.score, clip.verdict, clip.fmd and clip.fmd.fmd, clip.fps, clip.first_frame, clip.last_frame),
        *(counts["error"], counts["warning"], " ".join(dict.fromkeys(finding.check for finding in faults))),
        _format_finding(faults[0]) if faults else None,
        " ".join(dict.fromkeys(skipped_check.check for skipped_check in clip.not_checked)),
        clip.error,
        comparison and format_title(comparison.source, comparison.armature, comparison.action),
    )


def write_junit(results: BatchResults, path: Path) -> None:
    """Write one test case per clip. A rejected clip is an error, or is skipped if the baseline has the same error."""
    counts = Counter(map(_get_junit_result_tag, results.clips))
    totals = f'tests="{len(results.clips)}" failures="{counts["failure"]}" errors="{counts["error"]}"'
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n')
        file.write(f'<testsuite name="motion-judge" {totals} skipped="{counts["skipped"]}">\n')
        file.writelines(tostring(_build_test_case(clip), "unicode") + "\n" for clip in results.clips)
        file.write("</testsuite>\n</testsuites>\n")


def _get_junit_result_tag(clip: ClipResult) -> str | None:
    return "skipped" if clip.known else {"refused": "error", "failed": "failure"}.get(get_clip_state(clip))


def _build_test_case(clip: ClipResult) -> Element:
    name = " > ".join(dict.fromkeys(filter(None, [clip.armature, clip.action]))) or clip.source
    case = Element("testcase", classname=escape_control_chars(clip.source), name=escape_control_chars(name))
    failing_findings = select_failing_findings(clip.findings, clip.fail_on)
    if kind := _get_junit_result_tag(clip):
        message = clip.error or (failing_findings[0].message if failing_findings else "")
        SubElement(case, kind, message=escape_control_chars(message)).text = "\n".join(
            escape_control_chars(_format_finding(finding)) for finding in failing_findings
        )
    lines = [f"score {clip.score}, {clip.verdict}"] if clip.score is not None else []
    lines += [
        *map(_format_finding, clip.findings),
        *(f"not checked: {skipped_check.check} ({skipped_check.reason})" for skipped_check in clip.not_checked),
    ]
    if lines:
        SubElement(case, "system-out").text = "\n".join(map(escape_control_chars, lines))
    return case


def _format_finding(finding: Finding) -> str:
    known_label = " (known)" if finding.known else ""
    return f"{finding.severity}{known_label} {finding.check} {format_frame_range(finding)}: {finding.message}"
