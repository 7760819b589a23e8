"""The results of a run as lazily loaded sequences, and the formatting that all reports share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from motion_judge.schema.results import SEVERITIES, ClipResult, Finding, Report, SetDistance, compute_exit_code

if TYPE_CHECKING:
    from motion_judge.reports.playback import Playback

ClipState = Literal["refused", "failed", "passed"]


@dataclass
class BatchResults:
    clips: Sequence[ClipResult]
    playbacks: Sequence["Playback | None"] = ()  # one per clip, or empty if playback was not requested
    fmd: SetDistance | None = None
    notes: list[str] = field(default_factory=list)
    run_messages: list[str] = field(default_factory=list)  # printed to stderr, and not part of any report file

    @property
    def exit_code(self) -> int:
        return compute_exit_code(self.clips)

    def to_report(self) -> Report:
        return Report(clips=list(self.clips), fmd=self.fmd, notes=self.notes)


def get_clip_state(clip: ClipResult) -> ClipState:
    """Return the state of `clip`. A comparison that could not check the feet or the pose counts as refused."""
    return "refused" if clip.error or clip.status == "refused" else "passed" if clip.passed else "failed"


def get_sort_key(clip: ClipResult) -> tuple[bool, bool, bool, int, float]:
    """Return a key that sorts clips from worst to best, with known errors last."""
    max_severity_level = max((SEVERITIES.index(finding.severity) for finding in clip.findings), default=0)
    score = 100.0 if clip.score is None else clip.score
    return clip.known, get_clip_state(clip) != "refused", clip.passed, -max_severity_level, score


def format_title(source: str, armature: str | None, action: str | None) -> str:
    """Return "source > armature > action", omitting names that are empty or equal to the file's stem."""
    return " > ".join([source, *(name for name in (armature, action) if name and name != PurePath(source).stem)])


def list_faults(clip: ClipResult) -> list[Finding]:
    """Return the warnings and errors of `clip`, most severe first, with known findings last."""
    return sorted(
        (finding for finding in clip.findings if finding.severity != "info"), key=lambda finding: finding.known
    )


def format_frame_range(finding: Finding) -> str:
    return f"{finding.start}:{finding.end}" if finding.end > finding.start else str(finding.start)


def format_omitted_count(count: int) -> str:
    """Return the line that ends a list from which the terminal report omits `count` items."""
    return f"and {count} more; --json lists them all"


def count_common_parts(paths: Iterable[Sequence[str]]) -> int:
    """Return the number of leading parts that all `paths` share."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def downsample_heat(heat: Sequence[float], cell_count: int) -> list[float]:
    """Reduce `heat` to `cell_count` values by max pooling, so that a one-frame peak remains visible."""
    starts = [cell * len(heat) // cell_count for cell in range(cell_count + 1)]
    return [max(heat[start : max(end, start + 1)]) for start, end in pairwise(starts)] if heat else []


def format_distance(distance: SetDistance) -> str:
    values = f"{distance.fmd:.2f} ({distance.low:.2f} to {distance.high:.2f}) over {distance.windows} windows"
    return f"FMD from the sources to their retargets: {values}, encoder {distance.encoder}"


def escape_control_chars(text: str) -> str:
    """Escape the non-printable characters in `text`, which could control a terminal or invalidate XML."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in "\xa0\u3000" else ascii(character)[1:-1]
        for character in text
    )
