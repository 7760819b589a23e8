"""Command-line parameters that several benchmarks share."""

from pathlib import Path
from typing import Annotated

import typer

DataArgument = Annotated[Path, typer.Argument(help="The directory that contains train/, test/ and natural/.")]
DevelopmentOption = Annotated[bool, typer.Option(help="Use held-out training takes instead of test/.")]
