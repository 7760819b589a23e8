"""The FMD report for the terminal, and as JSON, CSV and HTML."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from rich.console import Console
from rich.table import Table
from rich.text import Text

from motion_judge.common.csv_io import write_csv
from motion_judge.common.json_io import write_model_json
from motion_judge.common.text import format_count
from motion_judge.fmd.results import FmdReport, SetSummary
from motion_judge.reports.result_set import count_common_parts, format_omitted_count
from motion_judge.reports.terminal import make_plain_text

_METRIC_COLUMNS = ("fmd", "low", "high", "plain", "noise_floor", "kernel", "precision", "recall", "rating")
_COLUMNS = ("candidate", *_METRIC_COLUMNS, "clips", "windows", "seconds", "too_short", "error")
_METHOD_COLUMNS = ("encoder", "architecture", "window", "body")
_MAX_SKIP_REASONS = 5  # per set at the terminal; the JSON and HTML reports are complete


def write_fmd_reports(
    report: FmdReport, json: Path | None, csv: Path | None, html: Path | None, to_stderr: bool
) -> None:
    """Write `report` to each path that is not None, then print it."""
    try:  # write before printing, since the reader of stdout may close the pipe early
        if json:
            write_model_json(report, json)
        if csv:
            method = [getattr(report, name) for name in _METHOD_COLUMNS]
            rows = ([*(getattr(result, name) for name in _COLUMNS), *method] for result in report.results)
            write_csv(csv, [*_COLUMNS, *_METHOD_COLUMNS], rows)
        if html:
            write_fmd_page(report, html)
    finally:
        print_fmd(report, Console(stderr=to_stderr))


def write_fmd_page(report: FmdReport, path: Path) -> None:
    from motion_judge.reports.html import ScatterSeries, render_scatter_plot, write_page  # deferred: loads Jinja

    labels = _get_labels(report)
    series = [ScatterSeries(f"{report.reference.name} (reference)", report.reference.points)]
    series += [
        ScatterSeries(labels[result.candidate], result.points) for result in report.ranked_results if result.points
    ]
    caption = (
        "Each dot is a window of motion, on the two axes along which the sets vary most. A cloud that lies beside the "
        "reference's differs in quality or kind; a smaller one has less variety. Point at a name to single it out."
    )
    write_page(
        path,
        "fmd.html",
        title="Fréchet Motion Distance",
        report=report,
        labels=labels,
        conclusion=format_conclusion(report),
        heading=list(_format_heading(report)),
        remarks=list(_list_notes(report)),
        left_out=[cause for result in (report.reference, *report.results) for cause in result.left_out],
        axis_max=max((max(result.high or 0, result.noise_floor or 0) for result in report.results), default=0) or 1,
        plot=render_scatter_plot(series, caption),
    )


def format_conclusion(report: FmdReport) -> str:
    """State which candidate is nearest, whether that is significant, and how many are above the noise floor."""
    labels = _get_labels(report)
    results = [result for result in report.ranked_results if result.fmd is not None]
    if not results:
        return "No candidate was measured."
    best, best_label = results[0], labels[results[0].candidate]
    measurement = f"an FMD of {best.fmd:.2f}, {best.reading}"
    if len(results) == 1:
        relation = "differs from" if best.is_above_noise_floor else "cannot be distinguished from"
        return f"{best_label} {relation} the reference, with {measurement}."
    is_significant = (best.high or 0) < min(result.low or 0 for result in results[1:])
    runner_up = min(results[1:], key=lambda result: result.low or 0)
    significance = (
        "Its 95% interval is below those of all other candidates"
        if is_significant
        else f"Its 95% interval overlaps that of {labels[runner_up.candidate]}, so their order is uncertain"
    )
    distinct_count = sum(result.is_above_noise_floor for result in results)
    return (
        f"{best_label} is nearest to the reference, with {measurement}. {significance}. {distinct_count} of the "
        f"{len(results)} candidates {'is' if distinct_count == 1 else 'are'} above the noise floor."
    )


def print_fmd(report: FmdReport, console: Console) -> None:
    """Print the candidates in order of increasing FMD, followed by notes and errors."""
    for line in _format_heading(report):
        console.print(make_plain_text(line), soft_wrap=True)
    labels, table = _get_labels(report), Table(box=None, pad_edge=False)
    table.add_column("Candidate", overflow="fold")
    for title in ("FMD", "95% interval", "Floor", "Kernel", "Precision", "Recall", "Clips"):
        table.add_column(title, justify="right", no_wrap=True)
    for result in report.ranked_results:
        if result.fmd is not None:
            fmd_cell = Text(f"{result.fmd:.2f}", "bold yellow" if result.is_above_noise_floor else "bold")
            cells = f"{result.low:.2f} to {result.high:.2f}", f"{result.noise_floor:.2f}", f"{result.kernel:.3f}"
            table.add_row(
                make_plain_text(labels[result.candidate]),
                fmd_cell,
                *cells,
                f"{result.precision:.2f}",
                f"{result.recall:.2f}",
                str(result.clips),
            )
    if table.rows:
        console.print("", table, "")
    for line in _list_notes(report):
        console.print(make_plain_text(line), soft_wrap=True)
    for line in _list_errors(report):
        console.print(make_plain_text(line, "red"), soft_wrap=True)


def _get_labels(report: FmdReport) -> dict[str, str]:
    """Map each candidate's name to that name without the directory that all candidates share."""
    names = [result.candidate for result in report.results]
    parts = [PurePath(name).parts for name in names]
    common_depth = count_common_parts(name_parts[:-1] for name_parts in parts)
    return {name: str(PurePath(*name_parts[common_depth:])) for name, name_parts in zip(names, parts, strict=True)}


def _format_heading(report: FmdReport) -> Iterator[str]:
    reference = report.reference
    yield f"Reference: {reference.name}, {format_count(reference.clips, 'clip')}, {reference.seconds:.0f} s"
    yield f"Encoder: {report.architecture} {report.encoder}, windows of {report.window} frames, {report.body} body"


def _list_notes(report: FmdReport) -> Iterator[str]:
    if correlation := report.ratings:
        if correlation.tau is None:
            yield "Kendall's tau with the ratings is undefined: it needs figures that differ, and ratings that do."
        else:
            yield (
                f"Kendall's tau with the ratings: {correlation.tau:.3f} (p = {correlation.p_value:.3g}, "
                f"{correlation.candidates} candidates). Where higher ratings are better, -1 is full agreement."
            )
    yield from report.notes


def _list_errors(report: FmdReport) -> Iterator[str]:
    summaries: list[SetSummary] = [report.reference, *report.results]
    errors = {result.error for result in report.results}
    yield from (
        f"No figure for {result.candidate}: {result.error.removeprefix(f'{result.candidate}: ')}"
        for result in report.results
        if result.error
    )
    for summary in summaries:
        causes = [cause for cause in summary.left_out if cause not in errors]
        yield from (f"Left out: {cause}" for cause in causes[:_MAX_SKIP_REASONS])
        if len(causes) > _MAX_SKIP_REASONS:
            yield format_omitted_count(len(causes) - _MAX_SKIP_REASONS)
