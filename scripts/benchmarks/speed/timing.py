"""Measures the run time and peak memory of a process on Linux, and the run time of a function."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

CLI_COMMAND = sys.executable, "-m", "motion_judge"


class ResourceUsage(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all processes
    megabytes: float  # peak resident memory of the largest process


def measure_process(*command: str | Path, environment: Mapping[str, str] | None = None, runs: int = 1) -> ResourceUsage:
    """Run `command` `runs` times, and return the resource usage of the fastest run.

    The command is started through /usr/bin/time, because a forked child's peak memory would include this process's.
    """
    usages = []
    for _ in range(runs):
        start_time = time.perf_counter()
        process = subprocess.run(
            ["/usr/bin/time", "--format=%U %S %M", *command],
            env=environment or os.environ,
            capture_output=True,
            text=True,
        )
        # Exit codes 1 and 2 are accepted if a report was printed: they then mean a failed or rejected clip.
        if process.returncode > 2 or "Traceback" in process.stderr or (process.returncode and not process.stdout):
            raise SystemExit(f"{command} failed:\n{process.stderr}")
        user_seconds, system_seconds, kilobytes = map(float, process.stderr.split()[-3:])
        usages.append(ResourceUsage(time.perf_counter() - start_time, user_seconds + system_seconds, kilobytes / 1024))
    return min(usages)


def measure_min_seconds(function: Callable[[], object], runs: int = 5) -> float:
    return min(timeit.repeat(function, number=1, repeat=runs))


def measure_min_cpu_seconds(function: Callable[[], object], runs: int = 5) -> float:
    """Return the shortest CPU time of this process, which other processes affect less than the elapsed time."""
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=runs))


def print_process_speedup(operation: str, usage: ResourceUsage, baseline: str, baseline_usage: ResourceUsage) -> None:
    """Print one row for the elapsed time and one for the CPU time."""
    print_speedup(operation, usage.seconds, baseline, baseline_usage.seconds)
    print_speedup(f"{operation}, CPU time", usage.cpu_seconds, baseline, baseline_usage.cpu_seconds)


def print_speedup(operation: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    """Print a table row with both times and the speed-up over `baseline`."""
    print(
        f"| {operation} | {seconds:.3g} s | {baseline} | {baseline_seconds:.3g} s | {baseline_seconds / seconds:.1f} |",
        flush=True,
    )
