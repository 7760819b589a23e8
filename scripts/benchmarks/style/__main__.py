"""`python -m scripts.benchmarks.style PART DATA` prints figures for docs/style.md."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.style.model import STYLE_MODEL_DIRECTORY
from scripts.benchmarks.common.options import DataArgument
from scripts.benchmarks.style import downstream_tasks, neighbours, synthesis
from scripts.benchmarks.style.dataset import LabelledClip, load_bandai_clips, load_development_clips

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
DevelopmentOption = Annotated[bool, typer.Option(help="Use the CMU subjects that are excluded from training.")]
SheetsOption = Annotated[Path | None, typer.Option(help="The output directory for contact sheets.")]


def _load_clips(data: Path, development: bool) -> list[LabelledClip]:
    return load_development_clips(data) if development else load_bandai_clips(data)


@app.command("map")
def measure_map(data: DataArgument, flow: list[Path] | None = None, development: DevelopmentOption = False) -> None:
    """Measure the nearest-neighbour style accuracy among the walks, for each trained flow."""
    clips = [clip for clip in _load_clips(data, development) if development or clip.content.startswith("walk")]
    neighbours.report_neighbours(clips, flow or [STYLE_MODEL_DIRECTORY])


@app.command("transfer")
def measure_transfer(
    data: DataArgument, pair_count: int = 8, sheets: SheetsOption = None, development: DevelopmentOption = False
) -> None:
    """Evaluate up to --pair-count transfers for each kind of content."""
    synthesis.report_transfers(_load_clips(data, development), pair_count, sheets)


@app.command("generate")
def measure_generation(data: DataArgument, sheets: SheetsOption = None, development: DevelopmentOption = False) -> None:
    """Evaluate one generated minute for each style of walking and running."""
    synthesis.report_generations(_load_clips(data, development), ("walk", "run"), sheets)


@app.command("uses")
def measure_downstream_tasks(data: DataArgument) -> None:
    """Evaluate the flow as a fault detector and for filling freezes, on held-out training takes."""
    downstream_tasks.report_downstream_tasks(data)


app()
