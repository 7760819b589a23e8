"""Installs the zip in a fresh profile and starts Blender. Needs Xvfb."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

from PIL import ImageGrab

from testkit.blender_runtimes import make_environment
from testkit.build_extension import REPOSITORY_ROOT

TIMEOUT_S = 600


def make_profile_environment(profile: Path) -> dict[str, str]:
    """Return the environment of a Blender whose user resources are in `profile`."""
    return make_environment(BLENDER_USER_RESOURCES=str(profile))


def install_extension(blender: str, extension: Path, profile: Path) -> None:
    profile.mkdir(parents=True, exist_ok=True)
    command = [blender, "-c", "extension", "install-file", "-r", "user_default", "-e", str(extension)]
    subprocess.run(
        command, env=make_profile_environment(profile), cwd=extension.parent, check=True, capture_output=True
    )


def run_window_script(blender: str, profile: Path, script: str, directory: Path, screen: str = "1600x1000") -> Any:
    """Run `run_script` of the module `script` in a Blender window, in `directory`, and return its value."""
    code = (
        f"import sys; sys.path.append({str(REPOSITORY_ROOT)!r}); "
        f"from testkit import gui_steps; gui_steps.start_script({script!r})"
    )
    xvfb = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{screen}x24"]
    with subprocess.Popen(xvfb, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            display = f":{next(iter(server.stdout or ())).strip()}"
            geometry = ["--window-geometry", "0", "0", *screen.split("x")]
            command = [blender, *geometry, "--enable-event-simulate", "--python-exit-code", "1", "--python-expr", code]
            _run_with_screenshots(
                command, {**make_profile_environment(profile), "DISPLAY": display, "WAYLAND_DISPLAY": ""}, directory
            )
        finally:
            server.terminate()
    if not (directory / "returned.json").exists():
        raise RuntimeError(f"{script} failed in Blender:\n{(directory / 'blender.log').read_text()[-4000:]}")
    return json.loads((directory / "returned.json").read_text())


def _run_with_screenshots(command: list[str], variables: dict[str, str], directory: Path) -> None:
    """Run `command`, and take a screenshot for each *.request file. Blender's own screenshots are black under Xvfb."""
    (directory / "returned.json").unlink(missing_ok=True)
    deadline = time.monotonic() + TIMEOUT_S
    with (directory / "blender.log").open("w") as log:
        process = subprocess.Popen(command, env=variables, cwd=directory, stdout=log, stderr=log)
    try:
        while process.poll() is None and time.monotonic() < deadline:
            for request_path in directory.glob("*.request"):
                ImageGrab.grab(xdisplay=variables["DISPLAY"]).save(request_path.with_suffix(".png"))
                request_path.unlink()
            time.sleep(0.05)
    finally:
        process.kill()
        process.wait()
