"""Installs PyTorch into the backend directory for GPU inference. The backend uses it only after verification."""

import platform
import subprocess
import tempfile
import time
from collections.abc import Generator
from pathlib import Path

import bpy

from ..client import preferences
from ..client.process import backend
from ..launch import TORCH_DIRECTORY_NAME, TORCH_VERIFIED_FILE_NAME, remove_directory
from ..runtime import handlers
from ..runtime.scheduler import scheduler

POLL_INTERVAL_SECONDS = 0.25
_PIP_ERROR_PREFIX = "ERROR: "


def get_unsupported_reason() -> str | None:
    """Return why PyTorch cannot be installed on this platform, or None if it can."""
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        return "The GPU engine requires Apple silicon: PyTorch has no current build for Intel Macs"
    return None


class TorchInstaller:
    """Owns the running installation, its status text and its last error."""

    def __init__(self) -> None:
        self.status = ""  # empty unless an installation is running
        self.error = ""
        self._steps: Generator[None, None, None] | None = None
        self._timer = handlers.Timer(self._run_step)

    @property
    def directory(self) -> Path:
        return preferences.get_backend_directory() / TORCH_DIRECTORY_NAME

    @property
    def is_installed(self) -> bool:
        return (self.directory / TORCH_VERIFIED_FILE_NAME).exists()

    def start_installation(self) -> None:
        """Download and verify PyTorch. Headless Blender has no timers, so there this call blocks."""
        self._steps = self._install_torch()
        if not bpy.app.background:
            self._timer.restart()
            return
        while self._run_step():
            time.sleep(POLL_INTERVAL_SECONDS)

    def cancel_installation(self) -> None:
        self._timer.stop()
        if self._steps:
            self._steps.close()

    def uninstall_torch(self) -> None:
        scheduler.cancel_task()
        backend.stop()
        (self.directory / TORCH_VERIFIED_FILE_NAME).unlink(missing_ok=True)
        remove_directory(self.directory)

    def _run_step(self) -> float | None:
        is_running = self._steps is not None and next(self._steps, True) is None
        handlers.request_redraw(include_editors=False)
        return POLL_INTERVAL_SECONDS if is_running else None

    def _install_torch(self) -> Generator[None, None, None]:
        self.error = ""
        if reason := get_unsupported_reason():
            self.error = f"{reason}."
            return
        try:
            self.status = "Downloading PyTorch"
            yield from _run_launcher("fetch-torch")
            self.status = "Trying the GPU"
            yield from _run_launcher("prove-torch", preferences.get_preferences().device)
            scheduler.cancel_task()
            backend.stop()  # the next backend process imports the installed torch
        except OSError as error:
            self.error = f"{self.status} failed: {str(error).rstrip('.')}. The CPU engine works as before."
        finally:
            self.status = ""
            if not self.is_installed:
                remove_directory(self.directory)


torch_installer = TorchInstaller()


def _run_launcher(*arguments: str) -> Generator[None, None, None]:
    """Run launch.py and yield until it exits. On failure, raise `OSError` with pip's first error or the last line."""
    with tempfile.TemporaryFile() as log_file:
        process = subprocess.Popen(
            [*preferences.build_launch_command(), *arguments],
            env=preferences.build_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            while process.poll() is None:
                yield
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            log_file.seek(0)
            lines = log_file.read().decode(errors="replace").strip().splitlines() or [f"exit code {process.returncode}"]
            pip_errors = (line.removeprefix(_PIP_ERROR_PREFIX) for line in lines if line.startswith(_PIP_ERROR_PREFIX))
            raise OSError(next(pip_errors, lines[-1]))


def register() -> None:
    """Do nothing: an installation starts only from the operator."""


def unregister() -> None:
    torch_installer.cancel_installation()
