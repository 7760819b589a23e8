"""The terminal report. Every line is a rich `Text`, so that names are never parsed as markup."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from motion_judge.common.text import format_count
from motion_judge.reports.result_set import (
    BatchResults,
    downsample_heat,
    escape_control_chars,
    format_distance,
    format_frame_range,
    format_omitted_count,
    format_title,
    get_clip_state,
    get_sort_key,
    list_faults,
)
from motion_judge.schema.results import ClipResult, Finding, Report

MAX_DETAILED_CLIPS = 5  # more clips are shown as a table
_MAX_FINDINGS, _MAX_NOTES = 8, 8  # the JSON report is complete
_STRIP_CELLS, _TABLE_CELLS = 60, 20
_BLOCKS, _ASCII_BLOCKS = "▁▂▃▄▅▆▇█", "_.-:=+*#"
_STYLES = {"error": "bold red", "warning": "yellow", "info": "dim"}
INDENT = "      "


def make_plain_text(text: str, style: str = "") -> Text:
    """Return `text` with control characters escaped, in the rich style `style`."""
    return Text(escape_control_chars(text), style)


def print_report(report: Report | BatchResults, console: Console, verbose: bool = False) -> None:
    """Print the clips from worst to best, followed by a summary. `verbose` shows details for any clip count."""
    glyphs = _ASCII_BLOCKS if console.options.ascii_only else _BLOCKS
    cell_count = max(10, min(_STRIP_CELLS, console.width - 22))
    verbose |= len(report.clips) <= MAX_DETAILED_CLIPS
    if not verbose:
        console.print(Text(f"{INDENT}score  verdict      FMD  {'heat':{_TABLE_CELLS}}  clip", "dim"), soft_wrap=True)
    state_counts, fault_counts, skip_counts = Counter[str](), Counter[str](), Counter[str]()
    for _, index in sorted((get_sort_key(clip), index) for index, clip in enumerate(report.clips)):
        clip = report.clips[index]
        lines = _format_clip_lines(clip, glyphs, cell_count) if verbose else _format_table_lines(clip, glyphs)
        console.print(Text("\n").join(lines), soft_wrap=True)
        state_counts[get_clip_state(clip)] += 1
        fault_counts.update(sorted({finding.check for finding in list_faults(clip)}))
        skip_counts.update(sorted({skipped.check for skipped in clip.not_checked}))
    summary = ", ".join(
        f"{state_counts[state]} {state}" for state in ("passed", "failed", "refused") if state_counts[state]
    )
    console.print(Text(f"\n{format_count(len(report.clips), 'clip')}: {summary}", "bold"))
    footer_lines = [format_distance(report.fmd)] if report.fmd else []
    for label, counts in () if verbose else (("Found", fault_counts), ("Not checked", skip_counts)):
        count_text = ", ".join(f"{check} in {count}" for check, count in counts.most_common())
        footer_lines += [f"{label}: {count_text}"] if counts else []
    footer_lines += report.notes[:_MAX_NOTES]
    if len(report.notes) > _MAX_NOTES:
        footer_lines.append(f"and {len(report.notes) - _MAX_NOTES} more notes; --json lists them all")
    for line in footer_lines:
        console.print(make_plain_text(line), soft_wrap=True)


def _format_error(clip: ClipResult) -> Text:
    cause = (clip.error or "").removeprefix(f"{clip.source}: ")
    message = cause if cause.startswith(f"{clip.source} (") else f"{_format_clip_title(clip)}: {cause}"
    return Text.assemble(
        ("REFUSED (known)  ", "dim") if clip.known else ("REFUSED  ", "bold red"), make_plain_text(message)
    )


def format_pass_label(clip: ClipResult) -> tuple[str, str]:
    return ("PASS  ", "bold green") if clip.passed else ("FAIL  ", "bold red")


def _format_clip_title(clip: ClipResult) -> str:
    return format_title(clip.source, clip.armature, clip.action)


def _format_table_lines(clip: ClipResult, glyphs: str) -> Iterator[Text]:
    if get_clip_state(clip) == "refused":
        yield _format_error(clip)
        return
    score = "-" if clip.score is None else f"{clip.score:.0f}"
    fmd = f"{clip.fmd.fmd:.1f}" if clip.fmd and clip.fmd.fmd is not None else "-"
    columns = f"{score:>5}  {clip.verdict or clip.kind or '':9}  {fmd:>5}  "
    strip = _render_heat_strip(clip.heat.get("body", [0.0]), glyphs, _TABLE_CELLS)
    yield Text.assemble(
        format_pass_label(clip), columns, strip, "  ", make_plain_text(_format_clip_title(clip), "bold")
    )
    if new_faults := [finding for finding in list_faults(clip) if not finding.known]:
        [line] = _format_finding_lines(new_faults[:1])
        yield Text.assemble(line, (f" (and {len(new_faults) - 1} more)" if len(new_faults) > 1 else "", "dim"))


def _format_clip_lines(clip: ClipResult, glyphs: str, cell_count: int) -> Iterator[Text]:
    if get_clip_state(clip) == "refused":
        yield _format_error(clip)
    if clip.status == "refused":
        return
    yield Text.assemble(
        format_pass_label(clip),
        make_plain_text(_format_clip_title(clip), "bold"),
        "  ",
        make_plain_text(", ".join(_list_clip_properties(clip))),
    )
    if comparison := clip.comparison:
        title = format_title(comparison.source, comparison.armature, comparison.action)
        yield make_plain_text(f"{INDENT}against {title}{comparison.summary}", "dim")
    if len(heat := clip.heat.get("body", [])) > 1:
        strip = _render_heat_strip(heat, glyphs, min(cell_count, len(heat)))
        yield Text.assemble(INDENT, (f"{clip.first_frame} ", "dim"), strip, (f" {clip.last_frame}", "dim"))
    visible_findings = sorted(clip.findings, key=lambda finding: finding.known)[:_MAX_FINDINGS]
    yield from _format_finding_lines(visible_findings)
    if hidden_count := len(clip.findings) - len(visible_findings):
        yield Text(INDENT + format_omitted_count(hidden_count), "dim")
    if clip.fmd:
        yield make_plain_text(f"{INDENT}{clip.fmd.summary}", "dim")
    for reason in dict.fromkeys(skipped.reason for skipped in clip.not_checked):
        checks = ", ".join(skipped.check for skipped in clip.not_checked if skipped.reason == reason)
        yield make_plain_text(f"{INDENT}not checked: {checks} ({reason})", "dim")
    yield from (make_plain_text(f"{INDENT}note: {note}", "dim") for note in clip.notes)


def _format_finding_lines(findings: Sequence[Finding]) -> Iterator[Text]:
    frame_ranges = [format_frame_range(other) for other in findings]
    for finding, frame_range in zip(findings, frame_ranges, strict=True):
        check = finding.check.ljust(max(len(other.check) for other in findings))
        description = make_plain_text(f"  {frame_range:>{max(map(len, frame_ranges))}}  {check}  {finding.message}")
        severity = ("known  ", "dim") if finding.known else (f"{finding.severity:7}", _STYLES[finding.severity])
        yield Text.assemble(INDENT, severity, description)


def _list_clip_properties(clip: ClipResult) -> Iterator[str]:
    yield "missing" if clip.status == "missing" else "no score" if clip.score is None else f"score {clip.score:.0f}"
    yield from filter(None, [clip.verdict, clip.kind if clip.kind != "motion" else None])
    if clip.fps and clip.kind != "pose":
        yield f"{clip.fps:.5g} fps"
    if clip.floor is not None:
        yield f"floor at {clip.floor:.3g}"
    if clip.treadmill:
        yield f"in place at {clip.treadmill.speed:.2f} m/s, heading {clip.treadmill.direction:.0f} degrees"


def _render_heat_strip(heat: Sequence[float], glyphs: str, cell_count: int) -> Text:
    """Render `heat` (0 to 1 per frame) as `cell_count` coloured characters from `glyphs`."""
    strip = Text()
    for colour, run in groupby(
        downsample_heat(heat, cell_count), lambda peak: ("blue", "yellow", "red")[min(int(3 * peak), 2)]
    ):
        strip.append("".join(glyphs[min(int(peak * len(glyphs)), len(glyphs) - 1)] for peak in run), colour)
    return strip
