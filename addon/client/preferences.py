"""The add-on's preferences, and the command and environment that start the backend."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty
from bpy.types import AddonPreferences, Context

ADDON_PACKAGE = str(__package__).rpartition(".")[0]
LAUNCH_SCRIPT = Path(__file__).parents[1] / "launch.py"

draw_callbacks: list[Callable[[Any, Context], None]] = []  # added by `panels`, which this layer must not import


class Preferences(AddonPreferences):
    bl_idname = ADDON_PACKAGE

    device: EnumProperty(
        name="Device",
        description="Where the models run",
        items=[
            ("auto", "Automatic", "The GPU where PyTorch can use one, else the CPU", 0),
            ("cpu", "CPU", "onnxruntime, which comes with the add-on", 1),
            ("cuda", "CUDA", "An NVIDIA GPU. Needs PyTorch", 2),
            ("mps", "Metal", "An Apple GPU. Needs PyTorch", 3),
            ("torch-cpu", "CPU with PyTorch", "The engine of the GPU, on the CPU. Needs PyTorch", 4),
        ],
    )
    python: StringProperty(
        name="Python with PyTorch",
        description="A Python program that has PyTorch, to run the backend in place of Blender's own",
        subtype="FILE_PATH",
    )

    def draw(self, context: Context) -> None:
        for callback in draw_callbacks:
            callback(self, context)


def get_preferences() -> Any:
    return bpy.context.preferences.addons[ADDON_PACKAGE].preferences


def build_launch_command() -> list[str]:
    """Return the command line of launch.py without its mode argument, and create the backend directory."""
    # `extension_path_user(create=True)` returns "" if another process creates the directory concurrently.
    get_backend_directory().mkdir(parents=True, exist_ok=True)
    custom_python = bpy.path.abspath(get_preferences().python)
    # -I would hide a torch that was installed with `pip install --user`.
    interpreter = [custom_python, "-E"] if custom_python else [sys.executable, "-I"]
    return [*interpreter, str(LAUNCH_SCRIPT), str(get_backend_directory())]


def build_environment() -> dict[str, str]:
    """Return environment variables that make the backend read .blend, USD and FBX 6 files with this Blender."""
    executable = bpy.app.binary_path or sys.executable
    variables = {**os.environ, "MOTION_JUDGE_BLENDER": executable}
    if sys.platform == "win32":
        # python.exe needs vcruntime140.dll to start, and only blender.exe's manifest refers to blender.crt.
        variables["PATH"] = f"{os.environ.get('PATH', '')};{Path(executable).with_name('blender.crt')}"
    return variables


def get_backend_directory() -> Path:
    """Return the directory into which launch.py extracts the backend's wheels."""
    return Path(bpy.utils.extension_path_user(ADDON_PACKAGE, path="backend"))


register, unregister = bpy.utils.register_classes_factory([Preferences])
