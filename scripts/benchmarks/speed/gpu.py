"""`python -m scripts.benchmarks.speed.gpu` times the GPU engine on procedural motion. It needs no data or Blender."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.formats.bvh import write_bvh
from motion_judge.inference.engine import Engine, load_engine
from motion_judge.inference.torch_engine import list_gpu_devices
from motion_judge.motion.procedural_walk import create_demo_clip
from scripts.benchmarks.common.tables import print_table
from scripts.benchmarks.speed.models import analyze_clip, run_inference
from scripts.benchmarks.speed.timing import CLI_COMMAND, measure_min_seconds

_ClipGroups = Sequence[Sequence[ClipAnalysis]]  # the clips of each call of `run_inference`


def _run_inference(groups: _ClipGroups, engine: Engine) -> None:
    for analyses in groups:
        run_inference(analyses, engine)


def _record_network_calls(groups: _ClipGroups, engine: Engine) -> Callable[[], object]:
    """Return a function that replays the engine calls of inference, including transfers to and from the device."""
    with patch.object(engine, "run_networks", wraps=engine.run_networks) as run:
        _run_inference(groups, engine)
    return lambda: [engine.run_networks(*call.args) for call in run.call_args_list]


def _measure_inference(device: str, name: str, durations_s: Sequence[float]) -> list[list[str]]:
    """Return the table rows of clips of `durations_s`: batched on `device`, a clip at a time on it, and on one core."""
    analyses = [analyze_clip(create_demo_clip(duration_s, seed=seed)) for seed, duration_s in enumerate(durations_s)]
    engine, cpu_engine = load_engine("humanoid", device), load_engine("humanoid", "cpu")
    runs = ([analyses], engine), ([[analysis] for analysis in analyses], engine), ([analyses], cpu_engine)
    stages = {
        "The networks": [measure_min_seconds(_record_network_calls(*run), 3) for run in runs],
        "With features": [measure_min_seconds(partial(_run_inference, *run), 3) for run in runs],
    }
    return [
        [name, stage, f"{batched_s:.3g} s", f"{eager_s:.3g} s", f"{eager_s / batched_s:.1f}", f"{cpu_s:.3g} s"]
        for stage, (batched_s, eager_s, cpu_s) in stages.items()
    ]


def _measure_command(*command: str) -> str:
    def run_command() -> None:
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode > 1 or "Traceback" in process.stderr:  # 1 means that a clip failed its checks
            raise SystemExit(f"{command} failed:\n{process.stdout}{process.stderr}")

    return f"{measure_min_seconds(run_command, 1):.1f} s"


def _measure_directory(device: str, duration_s: float, file_count: int) -> list[str]:
    """Return the table row of `score` on `file_count` BVH files, with the default number of workers."""
    with tempfile.TemporaryDirectory() as directory:
        write_bvh(create_demo_clip(duration_s), first_path := Path(directory, "0.bvh"))
        for index in range(1, file_count):
            os.link(first_path, Path(directory, f"{index}.bvh"))
        command = *CLI_COMMAND, "score", directory, "--no-cache", "--device"
        times = [_measure_command(*command, name) for name in (device, "cpu", "auto")]
    return [f"{file_count} files of {duration_s:g} s", *times]


def main(
    device: Annotated[str | None, typer.Option(help="cuda, mps or torch-cpu. Default: the GPU.")] = None,
    scale: Annotated[float, typer.Option(help="A factor for the sizes of the large inputs.")] = 1.0,
) -> None:
    if not (device := device or next(iter(list_gpu_devices()), None)):
        raise SystemExit("torch found no CUDA or MPS device.")
    short_durations_s = np.random.default_rng(0).uniform(1, 10, round(200 * scale)).tolist()
    inputs = {f"{len(short_durations_s)} clips of 1 to 10 s": short_durations_s}
    inputs |= {f"{duration_s:g} s": [duration_s] for duration_s in (5, 15, 30, 60, 3600 * scale)}
    print_table(
        "Inference. The duration from which the device beats one core sets GPU_BATCH_FRAMES.",
        ["Motion", "Timed", device, "Eager fp32, a clip at a time", "Speed-up", "One CPU core"],
        (row for name, durations_s in inputs.items() for row in _measure_inference(device, name, durations_s)),
    )
    print_table(
        "Start-up and one short clip. The difference sets GPU_STARTUP_FRAMES.",
        [device, "cpu"],
        [[_measure_command(*CLI_COMMAND, "demo", "--device", name) for name in (device, "cpu")]],
    )
    print_table(
        "`score` on a directory",
        ["Motion", device, "cpu", "auto"],
        (_measure_directory(device, seconds, round(count * scale)) for seconds, count in ((5, 1000), (600, 100))),
    )


if __name__ == "__main__":
    typer.run(main)
