"""`python -m scripts.benchmarks.speed DATA [PART...]` prints the figures of docs/speed.md. It needs Linux."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from motion_judge.formats.registry import read_clips
from scripts.benchmarks.speed import arrays, backend, batches, gui, interfaces, models, reading
from scripts.benchmarks.speed.inputs import Inputs
from testkit import build_extension, gui_driver

PARTS = (
    "window",
    "reading",
    "cold",
    "models",
    "importer",
    "arrays",
    "batches",
    "interfaces",
    "hour",
    "large",
    "backend",
)


def main(
    data: Annotated[Path, typer.Argument(help="The directory that contains test/.")],
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}. Default: all.")] = None,
    blender: Annotated[str, typer.Option(help="The Blender executable.")] = "blender",
) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        os.environ["MOTION_JUDGE_CACHE"] = str(directory / "cache")
        inputs = Inputs(data, directory)
        short_clip, minute_clip = (read_clips(path)[0] for path in (inputs.short, inputs.minute))

        @cache
        def install_extension() -> Path:
            gui_driver.install_extension(
                blender,
                build_extension.build_zip(build_extension.get_host_platform(), directory),
                directory / "profile",
            )
            return directory / "profile"

        reports: dict[str, Callable[[], None]] = {
            "window": lambda: gui.report_window(inputs, blender, install_extension()),
            "reading": lambda: reading.report_reading(inputs),
            "cold": lambda: reading.report_cold_start(inputs),
            "models": lambda: models.report_models({"5 s": short_clip, "60 s": minute_clip}),
            "importer": lambda: batches.report_importer(inputs, blender),
            "arrays": arrays.report_arrays,
            "batches": lambda: batches.report_batches(inputs),
            "interfaces": lambda: interfaces.report_interfaces(inputs, blender, install_extension()),
            "hour": lambda: interfaces.report_large_input("an hour at 120 fps", inputs.hour, inputs),
            "large": lambda: interfaces.report_large_inputs(inputs),
            "backend": lambda: backend.report_backend(inputs),
        }
        for part in parts or PARTS:
            print(f"\n{part}", flush=True)
            reports[part]()


typer.run(main)
