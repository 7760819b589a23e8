"""`python -m motion_judge.training DATA -o PROFILE` trains the humanoid profile."""

from pathlib import Path
from typing import Annotated

import typer

from motion_judge.common.errors import JudgeError
from motion_judge.training.humanoid_profile import TrainingConfig, train_humanoid_profile


def run_training(
    data: Annotated[Path, typer.Argument(help="The directory with the training sets.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The profile directory to write.")],
    run: Annotated[Path, typer.Option(help="Checkpoint directory, for resuming.")] = Path("runs/humanoid"),
    seed: int = 0,
    scale: Annotated[float, typer.Option(help="Multiplies the excerpt count and the step count.")] = 1.0,
    without: Annotated[list[str] | None, typer.Option(help="A keyframed pack or a fault kind to exclude.")] = None,
    keep_fault_net: Annotated[
        bool, typer.Option(help="Copy the built-in fault classifier instead of training.")
    ] = False,
    device: Annotated[str, typer.Option(help="cpu, cuda or mps.")] = "cpu",
) -> None:
    """Train the two flows and the fault classifier, calibrate them, and export them for both engines."""
    config = TrainingConfig(seed, scale, tuple(without or ()), keep_fault_net)
    try:
        train_humanoid_profile(data, out, run, config, device)
    except JudgeError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(2) from error


if __name__ == "__main__":
    typer.run(run_training)
