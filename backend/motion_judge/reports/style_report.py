"""The style map report for the terminal, and as JSON and HTML."""

from pathlib import Path, PurePath

from rich.console import Console
from rich.table import Table

from motion_judge.common.json_io import write_model_json
from motion_judge.reports.terminal import make_plain_text
from motion_judge.style.results import StyleEntry, StyleMap

_MAX_ROWS = 40


def write_style_map_reports(style_map: StyleMap, json: Path | None, html: Path | None, to_stderr: bool) -> None:
    """Write `style_map` to each path that is not None, then print it."""
    try:  # write before printing, since the reader of stdout may close the pipe early
        if json:
            write_model_json(style_map, json)
        if html:
            _write_page(style_map, html)
    finally:
        _print_style_map(style_map, Console(stderr=to_stderr))


def _get_unique_names(style_map: StyleMap) -> list[str]:
    """Return the clips' names in the shortest scheme that makes them unique: by action, file name or full path."""
    naming_schemes = (
        [[clip.action] for clip in style_map.clips],
        [[PurePath(clip.source).name, clip.action] for clip in style_map.clips],
        [[clip.source, clip.armature, clip.action] for clip in style_map.clips],
    )
    name_lists = [[" > ".join(filter(None, parts)) for parts in scheme] for scheme in naming_schemes]
    return next((names for names in name_lists if len(set(names)) == len(names)), name_lists[-1])


def _sort_by_outlier_score(style_map: StyleMap) -> list[tuple[int, StyleEntry]]:
    mapped = [(index, clip) for index, clip in enumerate(style_map.clips) if not clip.error]
    return sorted(mapped, key=lambda pair: -(pair[1].oddness or 0))


def _print_style_map(style_map: StyleMap, console: Console) -> None:
    names, rows = _get_unique_names(style_map), _sort_by_outlier_score(style_map)
    table = Table("Oddness", "Clip", "Nearest in style", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for index, clip in rows[:_MAX_ROWS]:
        oddness = "" if clip.oddness is None else f"{clip.oddness:.2f}{' misfit' * clip.misfit}"
        nearest = "".join(names[neighbour.index] for neighbour in clip.neighbours[:1])
        table.add_row(
            make_plain_text(oddness, "bold yellow" * clip.misfit),
            make_plain_text(names[index]),
            make_plain_text(nearest),
        )
    if rows:
        console.print(table)
    if len(rows) > _MAX_ROWS:
        console.print(make_plain_text(f"and {len(rows) - _MAX_ROWS} more; --json and --html list them all", "dim"))
    for clip in style_map.clips:
        if clip.error:
            console.print(make_plain_text(f"REFUSED  {clip.error}", "red"), soft_wrap=True)
    outlier_count, rejected_count = sum(clip.misfit for clip in style_map.clips), len(style_map.clips) - len(rows)
    summary = f"{len(rows)} mapped, {outlier_count} that do{'es' * (outlier_count == 1)} not fit"
    console.print("", make_plain_text(summary + f", {rejected_count} refused" * bool(rejected_count), "bold"), sep="\n")


def _write_page(style_map: StyleMap, path: Path) -> None:
    from motion_judge.reports.html import ScatterSeries, render_scatter_plot, write_page  # deferred: loads Jinja

    names, rows = _get_unique_names(style_map), _sort_by_outlier_score(style_map)
    series = [
        ScatterSeries(
            title, [clip.xy for _, clip in series_rows], [names[index] for index, _ in series_rows], is_outlier
        )
        for title, is_outlier in (("Fits the set", False), ("Does not fit", True))
        if (series_rows := [(index, clip) for index, clip in rows if clip.misfit == is_outlier])
    ]
    caption = (
        "Each dot is a clip, placed by t-SNE. Clips that lie together are in one style; the size of a gap says little. "
        "Clips that do not fit are labelled; point at any other dot for its name."
    )
    errors = [clip.error for clip in style_map.clips if clip.error]
    write_page(
        path,
        "style.html",
        title="Style map",
        names=names,
        rows=rows,
        errors=errors,
        plot=render_scatter_plot(series, caption),
    )
