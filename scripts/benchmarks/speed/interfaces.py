"""Times each feature through the Python API, the command line and `blender -b`, on inputs of each size."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import motion_judge as api
from scripts.benchmarks.speed.inputs import Inputs
from scripts.benchmarks.speed.timing import CLI_COMMAND, measure_min_cpu_seconds, measure_process
from testkit import gui_driver


class Feature(NamedTuple):
    arguments: list[str | Path]
    call: Callable[[], object]


def build_features(path: Path, style_path: Path) -> dict[str, Feature]:
    """Return the features that apply to the file or directory `path`. They write to a copy of it."""
    (output_directory := path.parent / "out").mkdir(exist_ok=True)
    if not (output_path := output_directory / path.name).exists():
        (shutil.copytree if path.is_dir() else shutil.copy)(path, output_path)
    output_arguments: list[str | Path] = ["-o", output_path, "--overwrite"]
    features = {
        "score": Feature([path, "--no-cache"], partial(api.score_files, path, cache=False)),
        "compare": Feature(
            [path, output_path, "--no-cache"], partial(api.compare_files, path, output_path, cache=False)
        ),
        "fix": Feature([path, *output_arguments], partial(api.fix_files, path, output_path, overwrite=True)),
        "fmd": Feature(["built-in", path], partial(api.measure_fmd, "built-in", path)),
        "style map": Feature([path], partial(api.map_style_files, path)),
    }
    if path.is_file():
        call = partial(api.transfer_style_file, path, style_path, output_path, overwrite=True)
        features["style transfer"] = Feature([path, "--style", style_path, *output_arguments], call)
    return features


def report_interfaces(inputs: Inputs, blender: str, profile_directory: Path) -> None:
    """Print CPU times. The Python API runs in this process, and the other interfaces start a new one."""
    loop_features, minute_features = (build_features(path, inputs.minute) for path in (inputs.loop, inputs.minute))
    del loop_features["fmd"]  # too little motion
    output_path = inputs.directory / "generated.bvh"
    minute_features["style generate"] = Feature(
        ["--style", inputs.minute, "--seconds=60", "-o", output_path, "--overwrite"],
        partial(api.generate_style_file, inputs.minute, output_path, seconds=60, overwrite=True),
    )
    blender_command, environment = (
        (blender, "-b", "-c", "motion_judge"),
        gui_driver.make_profile_environment(profile_directory),
    )
    for size, features in (("1 s", loop_features), ("60 s", minute_features)):
        for name, (arguments, call) in features.items():
            times = (
                measure_min_cpu_seconds(call, 2),
                measure_process(*CLI_COMMAND, *name.split(), *arguments, runs=2).cpu_seconds,
                measure_process(
                    *blender_command, *name.split(), *arguments, environment=environment, runs=2
                ).cpu_seconds,
            )
            print(f"| `{name}`, {size} | {' | '.join(f'{seconds:.2f} s' for seconds in times)} |", flush=True)


def report_large_input(size: str, path: Path, inputs: Inputs) -> None:
    """Print the times and the peak memory of each command on `path`, whose description is `size`."""
    for name, (arguments, _) in build_features(path, inputs.minute).items():
        seconds, cpu_seconds, megabytes = measure_process(*CLI_COMMAND, *name.split(), *arguments)
        print(f"| `{name}`, {size} | {seconds:.0f} s | {cpu_seconds:.0f} s of CPU | {megabytes:.0f} MB |", flush=True)


def report_large_inputs(inputs: Inputs) -> None:
    report_large_input("an hour at 30 fps", inputs.hour_30_fps, inputs)
    report_large_input("2,000 clips", inputs.library, inputs)
