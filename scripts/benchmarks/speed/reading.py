"""Times BVH reading against pybvh, and a cold `score` against `import torch`."""

import sys
import warnings
from functools import partial
from pathlib import Path

import pybvh  # type: ignore[import-untyped, unused-ignore]

from motion_judge.formats.registry import read_clips
from scripts.benchmarks.speed.inputs import Inputs
from scripts.benchmarks.speed.timing import (
    CLI_COMMAND,
    measure_min_cpu_seconds,
    measure_process,
    print_process_speedup,
    print_speedup,
)


def _read_pybvh_quaternions(path: Path) -> None:
    pybvh.read_bvh_file(path).to_quat()


def report_reading(inputs: Inputs) -> None:
    warnings.simplefilter("ignore")
    for name, path, runs in (("5 s", inputs.short, 30), ("an hour", inputs.hour, 2)):
        seconds = measure_min_cpu_seconds(partial(read_clips, path), runs)
        for representation, read in (("quaternions", _read_pybvh_quaternions), ("Euler angles", pybvh.read_bvh_file)):
            print_speedup(
                f"Reading BVH, {name}",
                seconds,
                f"pybvh, to {representation}",
                measure_min_cpu_seconds(partial(read, path), runs),
            )


def report_cold_start(inputs: Inputs) -> None:
    score_usage, import_usage = (
        measure_process(*CLI_COMMAND, "score", inputs.short, "--no-cache", runs=7),
        measure_process(sys.executable, "-c", "import torch", runs=7),
    )
    print_process_speedup("Cold `score`, 5 s", score_usage, "`import torch`", import_usage)
