"""Reads the rigs that `rig_expected_maps` lists."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from motion_judge.formats.blender.process import find_blender
from motion_judge.formats.registry import BLENDER_SUFFIXES, read_clips
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from testkit.blender_runtimes import BPY_MODULES, needs_bpy

# Only an armature with an action is read, and the metarig has none.
_KEY_METARIG_SCRIPT = """
import os, sys, bpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.data.objects["metarig"].keyframe_insert("location", frame=1)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[2])
os._exit(0)
"""


def skip_without_blender(key: str) -> None:
    """Skip the current test if `read_rig` needs a Blender for `key` and there is none."""
    path, _, armature = key.partition(":")
    if armature == "metarig" and not BPY_MODULES:
        pytest.skip(needs_bpy.kwargs["reason"])
    if path.endswith(BLENDER_SUFFIXES) and find_blender() is None:
        pytest.skip("needs Blender: put it on the PATH, or set MOTION_JUDGE_BLENDER")


@cache
def read_rig(data_directory: Path, key: str) -> list[Clip]:
    """Read every action of a rig. `key` is a path in `data_directory`, optionally followed by `:ARMATURE`."""
    path, _, armature = key.partition(":")
    if armature != "metarig":
        return read_clips(data_directory / path, Selection(armature=armature or None))
    with tempfile.TemporaryDirectory() as directory:
        keyed_path = Path(directory) / "keyed.blend"
        subprocess.run(
            [BPY_MODULES[-1].executable, "-c", _KEY_METARIG_SCRIPT, data_directory / path, keyed_path],
            check=True,
            capture_output=True,
        )
        return read_clips(keyed_path, Selection(armature=armature))
