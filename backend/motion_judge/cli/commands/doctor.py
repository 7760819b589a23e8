"""`motion-judge doctor`."""

import typer

from motion_judge.cli.output import ERROR_EXIT_CODE, print_message


def run_doctor() -> None:
    """Check the installation."""
    from motion_judge.cli.diagnostics import run_diagnostics

    is_broken = False
    for diagnosis in run_diagnostics():
        print_message(f"{diagnosis.state:8}{diagnosis.component:10}{diagnosis.detail}")
        is_broken |= diagnosis.state == "broken"
    raise typer.Exit(ERROR_EXIT_CODE if is_broken else 0)
