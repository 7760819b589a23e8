"""Times `score` on directories and long takes: against Blender's importer, on two cores, and at ten times the size."""

from pathlib import Path

from motion_judge.formats.blender.process import BlenderExecutable
from scripts.benchmarks.speed.inputs import Inputs
from scripts.benchmarks.speed.timing import (
    CLI_COMMAND,
    ResourceUsage,
    measure_process,
    print_process_speedup,
    print_speedup,
)

_IMPORT_SCRIPT = """
import bpy, os, pathlib
for path in sorted(pathlib.Path({directory!r}).glob("*.bvh")):
    bpy.ops.import_anim.bvh(filepath=str(path))
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions, *bpy.data.armatures])
os._exit(0)
"""


def _measure_score(*arguments: str | Path) -> ResourceUsage:
    return measure_process(*CLI_COMMAND, "score", *arguments)


def report_importer(inputs: Inputs, blender: str) -> None:
    for name, directory in (("200 clips", inputs.library_subset), ("long takes", inputs.long_takes)):
        script = _IMPORT_SCRIPT.format(directory=str(directory))
        importer_usage = measure_process(*BlenderExecutable(blender, is_module=False).build_command(script))
        usage = _measure_score(directory, "--no-cache")
        print_process_speedup(f"`score`, {name}", usage, "Blender's importer", importer_usage)


def report_batches(inputs: Inputs) -> None:
    report_options = [
        f"--{kind}={inputs.library_subset.with_suffix(f'.{kind}')}" for kind in ("json", "csv", "junit", "html")
    ]
    subset_usage, library_usage = (
        _measure_score(path, "--no-cache", "--jobs=1", *report_options)
        for path in (inputs.library_subset, inputs.library)
    )
    parallel_usage = _measure_score(inputs.library, "--jobs=2", *report_options)
    print_speedup("2,000 clips, `--jobs 2`", parallel_usage.seconds, "`--jobs 1`", library_usage.seconds)
    print_speedup(
        "2,000 clips, from the cache",
        _measure_score(inputs.library, *report_options).seconds,
        "`--jobs 2`",
        parallel_usage.seconds,
    )
    six_minute_usage, hour_usage = (_measure_score(path, "--no-cache") for path in (inputs.six_minutes, inputs.hour))
    for name, small, large in (
        ("clips, 200 to 2,000", subset_usage, library_usage),
        ("frames, up to an hour", six_minute_usage, hour_usage),
    ):
        ratio = large.seconds / small.seconds
        print(f"Ten times the {name}: {ratio:.1f} times the time, {small.megabytes:.0f} to {large.megabytes:.0f} MB")
