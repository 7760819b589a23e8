"""Locates Blender, and exchanges requests with a Blender process that runs the add-on's `scene` package."""

import contextlib
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError, SetupError

INSTALL_HINT = (
    "Install Blender 4.2 or later from blender.org, and put it on the PATH or set MOTION_JUDGE_BLENDER to it. "
    "Or run: pip install bpy"
)
POLL_INTERVAL_S = 0.005
_INITIAL_PARENT_PID = os.getppid()

_EXIT_NO_ACCESS = 77  # the child cannot access the request's directory
SANDBOX_HINT = "A Flatpak, snap or chroot Blender can access only some directories."

_CHILD_SCRIPT = """
import os, sys
if not os.access({log_path!r}, os.R_OK):
    os._exit({exit_no_access})
sys.path += {search_paths!r}
import bpy
if bpy.app.version < (4, 2):
    print("it is version", bpy.app.version_string, "but 4.2 or later is needed", flush=True)
    os._exit(1)
from scene.headless.request_handler import serve_requests
serve_requests()
"""
_SendRequest = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class BlenderExecutable:
    """A Blender executable or, if `is_module`, a Python interpreter that has the bpy module."""

    executable: str
    is_module: bool = False

    def __str__(self) -> str:
        return f"the bpy module of {self.executable}" if self.is_module else self.executable

    def build_command(self, code: str) -> list[str]:
        """Return the command line that runs the Python source `code` without a user interface."""
        if self.is_module:
            return [self.executable, "-P", "-c", code]
        return [self.executable, "-b", "--factory-startup", "-Y", "--python-exit-code", "1", "--python-expr", code]


def find_blender() -> BlenderExecutable | None:
    """Locate Blender: MOTION_JUDGE_BLENDER, then the bpy module, the PATH and the default install directories."""
    if configured_path := os.environ.get("MOTION_JUDGE_BLENDER"):
        return BlenderExecutable(configured_path, is_module=Path(configured_path).name.lower().startswith("python"))
    if importlib.util.find_spec("bpy"):
        return BlenderExecutable(sys.executable, is_module=True)
    program_files = Path(os.environ.get("PROGRAMFILES", "C:/Program Files"))
    candidates = [
        "blender",
        "/Applications/Blender.app/Contents/MacOS/Blender",
        *sorted(program_files.glob("Blender Foundation/Blender */blender.exe"), reverse=True),
        program_files.with_name("Program Files (x86)") / "Steam/steamapps/common/Blender/blender.exe",
        "/snap/bin/blender",
    ]
    return next(
        (BlenderExecutable(executable) for candidate in candidates if (executable := shutil.which(str(candidate)))),
        None,
    )


def get_open_file() -> Path | None:
    """Return FILE when running under `blender -b FILE -c motion_judge`, otherwise None."""
    name = os.environ.get("MOTION_JUDGE_OPEN_FILE")
    return Path(name) if name else None


def has_parent_blender_exited() -> bool:
    """Return whether the `blender -b` process that started this command has exited.

    Always False on Windows, where `os.getppid` keeps returning the ID of an exited parent.
    """
    return "MOTION_JUDGE_MAILBOX" in os.environ and os.getppid() != _INITIAL_PARENT_PID


def is_open_in_blender(path: Path) -> bool:
    """Return whether `path` is the file that the parent Blender has open."""
    open_path = get_open_file()
    return open_path is not None and open_path.resolve() == path.resolve()


@contextlib.contextmanager
def connect_to_parent_blender(path: Path, directory: Path) -> Iterator[_SendRequest]:
    """Yield a function that sends requests to the parent Blender, which polls `directory` and samples its open file."""

    def send_request(request: dict[str, Any]) -> dict[str, Any]:
        _write_request(directory, request)
        return _wait_for_reply(path, directory, lambda: "it was closed" if has_parent_blender_exited() else None)

    yield send_request


@contextlib.contextmanager
def start_child_blender(path: Path, directory: Path) -> Iterator[_SendRequest]:
    """Start a Blender process that exchanges files in `directory`, and yield a function that sends it requests."""
    blender = find_blender()
    if blender is None:
        raise SetupError(f"{path}: Blender is needed to read this file, and none was found. {INSTALL_HINT}")
    package, log_path = get_scene_package_path(), directory / "log"
    if not package.is_dir():
        raise SetupError(f"{path}: the package {package}, which runs in Blender, is missing. Reinstall Motion Judge.")
    # A sandboxed Blender that cannot read the package imports this copy. Any other uses the original's cached bytecode.
    shutil.copytree(package, directory / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    search_paths = [str(package.parent), str(directory)]
    code = _CHILD_SCRIPT.format(log_path=str(log_path), exit_no_access=_EXIT_NO_ACCESS, search_paths=search_paths)
    command = blender.build_command(code)
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(directory))  # Blender leaves files there
    try:
        with log_path.open("wb") as output:
            child = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment)
    except OSError as error:
        raise SetupError(f"{path}: {blender} cannot be started: {error.strerror}. {INSTALL_HINT}") from error

    def get_exit_reason() -> str | None:
        if child.poll() is None:
            return None
        if child.returncode == _EXIT_NO_ACCESS:
            raise SetupError(
                f"{path}: {blender} cannot access the temporary directory {directory.parent}. {SANDBOX_HINT} "
                "Set TMPDIR to one of those, or set MOTION_JUDGE_BLENDER to another Blender."
            )
        lines = [line for line in log_path.read_text(errors="replace").splitlines() if line not in ("", "Blender quit")]
        return f"exit code {child.returncode}" + "".join(f"; {line}" for line in lines[-2:])

    def send_request(request: dict[str, Any]) -> dict[str, Any]:
        _write_request(directory, request)
        with contextlib.suppress(OSError):  # _wait_for_reply reports a child that has exited
            cast(IO[bytes], child.stdin).write(f"{json.dumps(str(directory))}\n".encode())
        return _wait_for_reply(path, directory, get_exit_reason, request.get("timeout", math.inf))

    with child:  # the child exits when its stdin closes
        try:
            yield send_request
        except BaseException:
            child.kill()
            raise


def _write_request(directory: Path, request: dict[str, Any]) -> None:
    with write_atomically(directory / "request.json") as temporary_path:
        temporary_path.write_text(json.dumps(request))


def _wait_for_reply(
    path: Path, directory: Path, get_exit_reason: Callable[[], str | None], timeout: float = math.inf
) -> dict[str, Any]:
    """Poll `directory` for reply.json and return its content.

    Raise JudgeError if the reply is an error, `get_exit_reason` returns a reason, or `timeout` seconds elapse.
    """
    deadline = time.monotonic() + timeout
    while not (directory / "reply.json").exists():
        if reason := get_exit_reason():
            raise JudgeError(f"{path}: Blender stopped while reading it ({reason}).")
        if time.monotonic() > deadline:
            raise JudgeError(f"{path}: Blender hung on it for {timeout:.0f} s. For a large file, raise --timeout.")
        time.sleep(POLL_INTERVAL_S)
    reply: dict[str, Any] = json.loads((directory / "reply.json").read_text())
    (directory / "reply.json").unlink()
    if "error" in reply:
        raise JudgeError(f"{path}: {reply['error']}")
    return reply


def get_scene_package_path() -> Path:
    """Return the path of the add-on's `scene` package: bundled in an installation, or addon/scene in a checkout."""
    package = Path(__file__).resolve().parents[2]
    installed = package / "blender_side" / "scene"
    return installed if installed.is_dir() else package.parents[1] / "addon" / "scene"
