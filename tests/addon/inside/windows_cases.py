"""The installed Windows zip, inside Windows bpy. .ci/install-wine describes the two Pythons."""

import json
import math
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import bpy

from . import helpers, max_path
from .helpers import SLIDE_FRAMES, addon, get_torch_installer, import_walk, list_foot_skates, run_score
from .scenes import create_chain_armature, insert_keys, stash_action


def set_up():
    helpers.set_up()
    sys.addaudithook(max_path.reject_long_path)
    bpy.app.binary_path, sys.executable = sys.executable, os.environ["BUNDLED_PYTHON"]


def run_process(*command, **variables):
    return subprocess.run(
        command, env=addon.client.preferences.build_environment() | variables, capture_output=True, text=True
    )


def run_cli(*arguments, expected_exit_code):
    process = run_process(*addon.client.preferences.build_launch_command(), "cli", *arguments)
    assert process.returncode == expected_exit_code, (process.returncode, process.stdout, process.stderr)
    return process.stdout


def score_files(*arguments, expected_exit_code):
    return json.loads(run_cli("score", *arguments, "--json", "-", expected_exit_code=expected_exit_code))["clips"]


def save_blend_file(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).resolve()), copy=True)


def case_doctor_passes_on_a_system_without_the_msvc_runtime():
    assert "msvcp140.dll" in run_process(sys.executable, "-c", "import ctypes; ctypes.CDLL('msvcp140.dll')").stderr
    output = run_cli("doctor", expected_exit_code=0)
    assert "on Windows" in output and "sliding foot" in output, output


def case_score_operator_detects_the_foot_skate():
    import_walk()
    (skate,) = list_foot_skates(run_score())
    assert abs(skate["start"] - SLIDE_FRAMES[0]) <= 4, skate


def case_score_with_two_jobs_expands_a_glob_and_scores_each_file():
    for name in ("take 1.bvh", "take 2.bvh"):
        shutil.copy(os.environ["WALK"], name)
    clips = score_files("take *.bvh", "--jobs", "2", expected_exit_code=1)
    assert [(clip["source"], len(list_foot_skates(clip))) for clip in clips] == [
        ("take 1.bvh", 1),
        ("take 2.bvh", 1),
    ], clips


def case_fix_removes_the_foot_skate_from_a_blend_file():
    import_walk()
    save_blend_file("walk.blend")
    assert addon.cli_command.run_cli(["fix", "walk.blend", "-o", "fixed.blend"]) == 0
    (clip,) = score_files("fixed.blend", expected_exit_code=0)
    assert clip["status"] == "scored" and not list_foot_skates(clip), clip


def case_an_invalid_action_does_not_reject_the_other_actions_of_its_file():
    armature = create_chain_armature()
    stash_action(armature, "Valid")
    insert_keys(armature.pose.bones["a"], "location", {1: (0, 0, 0), 20: (1, 0, 0)})
    helpers.find_fcurve(armature, "a", name="location").keyframe_points[1].co.y = math.nan
    armature.animation_data.action.name = "Invalid"
    save_blend_file("mixed.blend")
    clips = score_files("mixed.blend", expected_exit_code=2)
    assert {clip["action"]: clip["status"] for clip in clips} == {"Valid": "scored", "Invalid": "refused"}, clips


def case_the_action_pattern_is_not_expanded_against_file_names():
    """Only the console script reads sys.argv through Typer. launch.py passes the arguments as a list."""
    shutil.copy(os.environ["WALK"], "Run.bvh")
    (library_directory,) = addon.client.preferences.get_backend_directory().glob("cp*")
    arguments = "export", "Run.bvh", "--action", "Run*", "-o", "windows.npz"
    process = run_process(bpy.app.binary_path, "-m", "motion_judge", *arguments, PYTHONPATH=str(library_directory))
    assert process.returncode == 0 and Path("windows.npz").exists(), process.stderr


def case_gpu_set_up_extracts_long_paths_and_provides_the_msvc_runtime():
    with zipfile.ZipFile("torch-2.16.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch/__init__.py", "import ctypes; ctypes.CDLL('msvcp140.dll'); raise ImportError('no GPU')")
        wheel.writestr("torch/include/".ljust(126, "h"), "")  # as long as the longest path in torch 2.16
        wheel.writestr("torch-2.16.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.16.0\n")
        wheel.writestr("torch-2.16.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    with patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(Path.cwd())):
        get_torch_installer().start_installation()
    assert "ImportError: no GPU" in get_torch_installer().error, get_torch_installer().error
    assert not get_torch_installer().directory.exists()
