"""The terminal report of `motion-judge fix`."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from motion_judge.common.text import format_count
from motion_judge.fixes.results import FixedClip, FixReport
from motion_judge.reports.result_set import format_omitted_count, format_title
from motion_judge.reports.terminal import INDENT, format_pass_label, make_plain_text
from motion_judge.schema.results import ClipResult

_MAX_LINES = 8  # per clip, for messages and for findings; the JSON report is complete


def print_fixes(report: FixReport, console: Console) -> None:
    """Print each clip's fixes and a summary. With several clips, unchanged ones without findings are only counted."""
    for clip in report.clips:
        if len(report.clips) == 1 or clip.status != "unchanged" or (clip.before and clip.before.findings):
            console.print(Text("\n").join(_format_clip_lines(clip)), soft_wrap=True)
    counts = Counter(clip.status for clip in report.clips)
    summary = ", ".join(f"{counts[status]} {status}" for status in ("fixed", "unchanged", "refused") if counts[status])
    outputs = list(dict.fromkeys(clip.output for clip in report.clips if clip.output))
    output_description = outputs[0] if len(outputs) == 1 else f"{len(outputs)} files"
    clip_count_text = format_count(len(report.clips), "clip")
    console.print(
        Text("\n") + make_plain_text(f"{clip_count_text}: {summary}. Wrote {output_description}", "bold"),
        soft_wrap=True,
    )


def _format_clip_lines(clip: FixedClip) -> Iterator[Text]:
    if clip.before is None or clip.after is None:
        yield Text.assemble(("REFUSED  ", "bold red"), make_plain_text(clip.error or ""))
        return
    yield Text.assemble(
        format_pass_label(clip.after),
        make_plain_text(format_title(clip.source, clip.armature, clip.action), "bold"),
        f"  {_format_score(clip.before)}" + f" -> {_format_score(clip.after)}" * (clip.status == "fixed"),
    )
    remaining_findings = [
        f"still {finding.severity}: {finding.start}:{finding.end}  {finding.message}" for finding in clip.after.findings
    ]
    for lines, style in ((clip.messages, ""), (remaining_findings * (clip.status == "fixed"), "yellow")):
        yield from (make_plain_text(INDENT + line, style) for line in lines[:_MAX_LINES])
        if len(lines) > _MAX_LINES:
            yield Text(INDENT + format_omitted_count(len(lines) - _MAX_LINES), "dim")


def _format_score(result: ClipResult) -> str:
    return f"score {result.score:.0f}" if result.score is not None else format_count(len(result.findings), "finding")
