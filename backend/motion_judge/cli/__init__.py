"""The `motion-judge` command. To add a subcommand, add a module to commands/ and an entry to `_COMMANDS`."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from motion_judge.cli.commands.compare import run_compare
from motion_judge.cli.commands.demo import run_demo
from motion_judge.cli.commands.doctor import run_doctor
from motion_judge.cli.commands.export import run_export
from motion_judge.cli.commands.fix import run_fix
from motion_judge.cli.commands.fmd import run_fmd
from motion_judge.cli.commands.schema import run_schema
from motion_judge.cli.commands.score import run_score
from motion_judge.cli.commands.style import style_app
from motion_judge.cli.commands.train import run_train
from motion_judge.cli.output import ERROR_EXIT_CODE, print_error
from motion_judge.common.errors import JudgeError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: dict[str, Callable[..., object]] = {
    "score": run_score,
    "compare": run_compare,
    "fix": run_fix,
    "fmd": run_fmd,
    "train": run_train,
    "export": run_export,
    "demo": run_demo,
    "doctor": run_doctor,
    "schema": run_schema,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
app.add_typer(style_app, name="style")


def main(argv: list[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # find_files expands path globs. Typer's expansion on Windows would also replace the value of --action 'Run*'.
        app(args=argv, prog_name="motion-judge", windows_expand_args=False)
    except (JudgeError, OSError) as error:
        print_error(str(error))
        return ERROR_EXIT_CODE
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"motion-judge {version('motion-judge')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Detect, explain and fix faults in skeletal animation."""
