"""`blender -b FILE -c motion_judge ARGUMENT...` runs the backend's CLI and serves its requests for the open file."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy

from .client import preferences
from .scene.headless import request_handler

POLL_INTERVAL_SECONDS = 0.01
ERROR_EXIT_CODE = 2

_command_handles: list[Any] = []


def run_cli(arguments: list[str]) -> int:
    """Run the CLI with `arguments`. Return its exit code if that is 0 or 1, otherwise `ERROR_EXIT_CODE`."""
    with tempfile.TemporaryDirectory(prefix="motion-judge-") as request_directory:
        environment = {
            **preferences.build_environment(),
            "MOTION_JUDGE_OPEN_FILE": bpy.data.filepath,
            "MOTION_JUDGE_MAILBOX": request_directory,
        }
        try:
            process = subprocess.Popen([*preferences.build_launch_command(), "cli", *arguments], env=environment)
        except OSError as error:
            print(f"The backend cannot be started: {error}. Check the add-on's preferences.", file=sys.stderr)
            return ERROR_EXIT_CODE
        try:
            while process.poll() is None:
                for request_path in Path(request_directory).glob("*/request.json"):
                    request_handler.handle_request(request_path.parent)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_INTERVAL_SECONDS)
        finally:
            process.kill()
        return process.returncode if process.returncode in (0, 1) else ERROR_EXIT_CODE


def register() -> None:
    _command_handles.append(bpy.utils.register_cli_command("motion_judge", run_cli))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_command_handles.pop())
