"""The Blender installations that tests run in.

MOTION_JUDGE_TEST_BPY lists Python interpreters that have the bpy module. MOTION_JUDGE_TEST_BLENDER is a Blender
executable that can open a window.
"""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from motion_judge.formats.blender.process import BlenderExecutable

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]

_BPY_INTERPRETERS = os.environ.get("MOTION_JUDGE_TEST_BPY", sys.executable if importlib.util.find_spec("bpy") else "")
BPY_MODULES = [BlenderExecutable(python, is_module=True) for python in _BPY_INTERPRETERS.split(os.pathsep) if python]
BLENDER_APP = BlenderExecutable(program) if (program := os.environ.get("MOTION_JUDGE_TEST_BLENDER")) else None

needs_bpy = pytest.mark.skipif(not BPY_MODULES, reason="needs bpy: pip install it, or set MOTION_JUDGE_TEST_BPY")
needs_blender_app = pytest.mark.skipif(not BLENDER_APP, reason="needs a Blender program: set MOTION_JUDGE_TEST_BLENDER")
BPY_MODULE_PARAMS = [pytest.param(runtime, id=Path(runtime.executable).parents[1].name) for runtime in BPY_MODULES] or [
    pytest.param(None, marks=needs_bpy, id="bpy")
]


def make_environment(**overrides: str) -> dict[str, str]:
    """Return `os.environ` with `overrides`. BLENDER_BINDS lists the directories to mount for a Blender in a chroot."""
    return {**os.environ, "BLENDER_BINDS": f"{REPOSITORY_ROOT} {os.environ.get('BLENDER_BINDS', '')}", **overrides}


class WineBlender(BlenderExecutable):
    """A Windows Python with the bpy module, run under Wine."""

    def build_command(self, code):
        return ["wine", *super().build_command(code)]
