"""Starts, polls and stops the backend process. `motion_judge.server.main` documents the file protocol."""

import contextlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any, cast

from ..scene.errors import SceneError
from . import preferences
from .messages import Request

EXIT_TIMEOUT_SECONDS = 0.2  # an idle backend exits within this time; a busy one is killed


class BackendConnection:
    """One backend process and its working directory. Only `stop` blocks."""

    def __init__(self, launch_command: list[str], device: str) -> None:
        self.settings = launch_command, device
        self._directory = Path(tempfile.mkdtemp(prefix="motion-judge-"))
        self._log_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the process stops)
        try:
            self.process = subprocess.Popen(
                [*launch_command, "serve", str(self._directory), device],
                env=preferences.build_environment(),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._log_file,
                stderr=self._log_file,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._remove_files()
            raise SceneError(
                f"The backend cannot be started with {launch_command[0]}: {error.strerror}. "
                "Check the add-on's preferences."
            ) from error
        self._request_pipe = cast(IO[bytes], self.process.stdin)
        self.pending_job_directory: Path | None = None

    @property
    def device(self) -> str | None:
        """The inference device. None while the models are loading, or if they failed to load."""
        path = self._directory / "device"
        return path.read_text() if path.exists() else None

    def create_job_directory(self) -> Path:
        self._directory.mkdir(mode=0o700, exist_ok=True)  # the OS may delete old temporary files in a long session
        return Path(tempfile.mkdtemp(prefix="job-", dir=self._directory))

    def submit_request(self, request: Request) -> None:
        self.pending_job_directory = Path(request["job"])
        with contextlib.suppress(OSError):  # `poll_reply` reports a process that has exited
            self._request_pipe.write(f"{json.dumps(request)}\n".encode())

    def read_progress(self, job_directory: Path) -> float | None:
        """Return the job's progress in [0, 1], or None if the backend has not started the job."""
        try:
            return (job_directory / "progress").stat().st_size / 100  # one byte per percent
        except FileNotFoundError:
            return None

    def poll_reply(self, job_directory: Path) -> Any:
        """Return the parsed reply, or None while the job runs. Raise `SceneError` on an error reply or an exit."""
        exit_code, reply_path = self.process.poll(), job_directory / "reply.json"
        if reply_path.exists():
            self.pending_job_directory = None
            reply = json.loads(reply_path.read_text())
            if "error" in reply:
                print(self._read_log(), end="")
                raise SceneError(reply["error"])
            return reply
        if exit_code is None:
            return None
        lines = self._read_log().strip().splitlines()
        cause = "it was killed" if exit_code < 0 else lines[-1].rstrip(".") if lines else f"exit code {exit_code}"
        raise SceneError(f"The backend stopped ({cause}). Try again to restart it.")

    def discard_job(self, job_directory: Path) -> None:
        """Delete `job_directory`. If the job is still running, cancel it; the backend then deletes the directory."""
        is_submitted, self.pending_job_directory = self.pending_job_directory == job_directory, None
        if is_submitted and not (job_directory / "reply.json").exists():
            with contextlib.suppress(OSError):
                (job_directory / "cancel").touch()
        else:
            shutil.rmtree(job_directory, ignore_errors=True)

    def stop(self) -> None:
        self._request_pipe.close()
        try:
            self.process.wait(EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._remove_files()

    def _read_log(self) -> str:
        self._log_file.seek(0)
        return self._log_file.read().decode(errors="replace")

    def _remove_files(self) -> None:
        self._log_file.close()
        shutil.rmtree(self._directory, ignore_errors=True)


class BackendManager:
    """Owns the connection to the backend process, which is reused between requests."""

    def __init__(self) -> None:
        self.connection: BackendConnection | None = None
        self._was_prestarted = False

    @property
    def has_pending_request(self) -> bool:
        """Whether a request awaits its reply, which implies that no take is being sampled."""
        return bool(self.connection and self.connection.pending_job_directory)

    def ensure_running(self) -> BackendConnection:
        """Return the connection. Start a new process if there is none, it has exited, or the preferences changed."""
        settings = preferences.build_launch_command(), preferences.get_preferences().device
        if self.connection and (self.connection.settings != settings or self.connection.process.poll() is not None):
            self.stop()
        self.connection = self.connection or BackendConnection(*settings)
        return self.connection

    def prestart_once(self) -> None:
        """Start the process on the first call, to preload the models. The first request reports any failure."""
        if not self._was_prestarted:
            self._was_prestarted = True
            with contextlib.suppress(SceneError, OSError):
                self.ensure_running()

    def stop(self) -> None:
        if self.connection:
            self.connection.stop()
            self.connection = None


backend = BackendManager()
