"""Compares `score` on a directory of FBX files with Blender's importers merely loading them, in CPU seconds.

python -m scripts.benchmarks.speed.fbx DIRECTORY
"""

import resource
import subprocess
from collections.abc import Sequence
from pathlib import Path

import typer

from motion_judge.formats.blender.process import INSTALL_HINT, find_blender
from scripts.benchmarks.speed.timing import CLI_COMMAND, print_speedup

_IMPORT_SCRIPT = """
import os, bpy
for path in {paths!r}:
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    bpy.ops.{operator}(filepath=path)
os._exit(0)
"""


def measure_cpu_seconds(command: Sequence[str], max_exit_code: int = 0) -> float:
    """Return the user and system time of `command` and its child processes."""
    start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    process = subprocess.run(command, capture_output=True, text=True)
    if not 0 <= process.returncode <= max_exit_code or "Traceback" in process.stderr:
        raise SystemExit(f"{command[0]} failed:\n{process.stdout}{process.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds


def main(directory: Path) -> None:
    """Time the binary FBX files in `directory`. Blender, of version 4.5 or later, loads them all in one process."""
    if (blender := find_blender()) is None:
        raise SystemExit(INSTALL_HINT)
    paths = [str(path) for path in sorted(directory.resolve().glob("*.fbx"))]
    seconds = measure_cpu_seconds([*CLI_COMMAND, "score", *paths, "--no-cache", "--jobs", "1"], max_exit_code=1)
    for operator in ("import_scene.fbx", "wm.fbx_import"):
        command = blender.build_command(_IMPORT_SCRIPT.format(paths=paths, operator=operator))
        print_speedup(f"`score`, {len(paths)} FBX files", seconds, f"`{operator}`", measure_cpu_seconds(command))


if __name__ == "__main__":
    typer.run(main)
