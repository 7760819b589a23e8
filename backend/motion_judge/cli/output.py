"""Terminal output and report writing for commands. Imports that load pydantic or Jinja are deferred."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from motion_judge.common.atomic_write import STDOUT
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback

if TYPE_CHECKING:
    from motion_judge.reports.result_set import BatchResults
    from motion_judge.schema.results import Report

ERROR_EXIT_CODE = 2


@contextmanager
def show_progress_bar(label: str = "Scoring") -> Iterator[ProgressCallback | None]:
    """Yield a callback that updates a progress bar on stderr, or None if stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress_bar:
        task = progress_bar.add_task(label, total=1)
        yield lambda fraction: progress_bar.update(task, completed=fraction)


def write_reports(
    report: "Report | BatchResults",
    json: Path | None,
    to_stderr: bool = False,
    *,
    csv: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    verbose: bool = False,
) -> None:
    """Write the requested report files, then print the terminal report.

    Write errors are collected and raised as one JudgeError after all other output is complete.
    """
    from motion_judge.reports.json_csv_junit import write_csv_report, write_json, write_junit
    from motion_judge.reports.result_set import BatchResults
    from motion_judge.reports.terminal import print_report

    results = report if isinstance(report, BatchResults) else BatchResults(report.clips, (), report.fmd, report.notes)
    writers = [(write_json, json), (write_csv_report, csv), (write_junit, junit)]
    if html:
        from motion_judge.reports.score_html import write_html

        writers.append((write_html, html))
    write_errors = []
    for write, path in writers:  # before printing, since the reader of stdout may close the pipe early
        try:
            if path:
                write(results, path)
        except JudgeError as error:
            write_errors.append(str(error))
    to_stderr |= STDOUT in (json, csv, junit, html)
    print_report(results, Console(stderr=to_stderr), verbose)
    for message in results.run_messages:
        print_message(message, to_stderr=True)
    if write_errors:
        raise JudgeError(" ".join(write_errors))


def print_message(text: str, to_stderr: bool = False) -> None:
    from motion_judge.reports.terminal import make_plain_text

    for line in text.split("\n"):
        Console(stderr=to_stderr).print(make_plain_text(line), soft_wrap=True)


def print_error(message: str) -> None:
    print_message(f"Error: {message}".replace("\n", r"\n"), to_stderr=True)
