"""The HTML report of `score` and `compare`. The page decompresses a clip's details when it is opened."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from motion_judge.reports.html import write_page
from motion_judge.reports.playback import compress_to_base64
from motion_judge.reports.result_set import (
    BatchResults,
    count_common_parts,
    downsample_heat,
    format_distance,
    format_title,
    get_clip_state,
    get_sort_key,
    list_faults,
)
from motion_judge.schema.results import ClipResult, Finding

_STRIP_CELLS = 32


def write_html(results: BatchResults, path: Path) -> None:
    ranked_rows = sorted(
        (get_sort_key(clip), index, _build_overview_row(index, clip)) for index, clip in enumerate(results.clips)
    )
    rows = [row for _, _, row in ranked_rows]
    _remove_common_directory(rows)
    write_page(
        path,
        "library.html",
        title=rows[0]["title"] if len(rows) == 1 else f"{len(rows):,} clips",
        counts=Counter(row["state"] for row in rows),
        qualifier_counts=Counter(row["qualifier"] for row in rows if row["qualifier"]),
        notes=[*([format_distance(results.fmd)] if results.fmd else []), *results.notes],
        rows=rows,
        details=_iterate_clip_details(results),
    )


def _build_overview_row(index: int, clip: ClipResult) -> dict[str, Any]:
    faults, path = list_faults(clip), PurePath(clip.source)
    has_named_action = bool(clip.action) and clip.action != path.stem
    return {
        "index": index,
        "title": format_title(clip.source, clip.armature, clip.action),
        "name": clip.action if has_named_action else path.name,
        "location": format_title(clip.source, clip.armature, None) if has_named_action else str(path.parent),
        "state": get_clip_state(clip),
        "qualifier": _describe_tolerated_faults(faults) if get_clip_state(clip) == "passed" else "",
        "score": clip.score,
        "verdict": clip.verdict,
        "fmd": clip.fmd and clip.fmd.fmd,
        "faults": len(faults),
        "checks": list(dict.fromkeys(finding.check for finding in faults)),
        "strip": "".join(
            str(min(int(10 * peak), 9)) for peak in downsample_heat(clip.heat.get("body", []), _STRIP_CELLS)
        ),
    }


def _remove_common_directory(rows: list[dict[str, Any]]) -> None:
    """Shorten the location of each row by the leading directories that all rows share, keeping its last part."""
    parts_by_row = [PurePath(row["location"]).parts for row in rows]
    common_depth = count_common_parts(parts_by_row)
    for row, parts in zip(rows, parts_by_row, strict=True):
        row["location"] = "/".join(parts[min(common_depth, len(parts) - 1) :]).replace("//", "/")


def _describe_tolerated_faults(faults: list[Finding]) -> str:
    """Return the suffix of the state of a clip that passed in spite of `faults`."""
    if not faults:
        return ""
    if faults[0].known:
        return "with known faults"
    return f"with {faults[0].severity}s"


def _iterate_clip_details(results: BatchResults) -> Iterator[dict[str, Any]]:
    for index, clip in enumerate(results.clips):
        playback, comparison = results.playbacks[index] if results.playbacks else None, clip.comparison
        yield {
            "clip": compress_to_base64(clip.model_dump_json(exclude={"windows", "metrics", "fractions"}).encode()),
            "fmd": clip.fmd and clip.fmd.summary,
            "source": comparison
            and format_title(comparison.source, comparison.armature, comparison.action) + comparison.summary,
            "playback": playback and playback.model_dump(),
        }
