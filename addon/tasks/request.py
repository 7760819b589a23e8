"""One backend request. The takes are sampled into a job directory, which also receives the reply."""

import contextlib
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, TypeVar

import bpy
from bpy.types import Scene

from ..client import messages
from ..client.process import BackendConnection, backend
from ..runtime.scheduler import Step
from ..scene import ground, stored_settings
from ..scene.sampling import sampler
from ..scene.sampling.takes import Take

_POLL_INTERVAL_SECONDS = 0.02
# A request counts as work for this long, so that slow redraws neither delay its reply nor take the backend's core.
_SHORT_REQUEST_SECONDS, _SHORT_POLL_INTERVAL_SECONDS = 0.5, 0.005
_ReturnValue = TypeVar("_ReturnValue")


def throttle_steps(status: str, slices: Generator[Any, None, _ReturnValue]) -> Generator[Step, None, _ReturnValue]:
    """Run `slices`, which yields its progress or None, and yield a `Step` at most every `TIME_SLICE_SECONDS / 2`."""
    with contextlib.closing(slices):
        resume_time, progress = time.perf_counter(), 0.0
        while True:
            try:
                progress = next(slices) or progress
            except StopIteration as stop:
                return stop.value
            if time.perf_counter() - resume_time > sampler.TIME_SLICE_SECONDS / 2:
                yield Step(status, progress)
                resume_time = time.perf_counter()


class BackendJob:
    """A job directory of the running backend. Create it with `open_job`."""

    def __init__(self, connection: BackendConnection, directory: Path, profile: str, is_incremental: bool) -> None:
        self._connection, self.directory, self._profile = connection, directory, profile
        self._is_incremental = is_incremental

    def sample_takes(self, scene: Scene, planned_takes: list[Take]) -> Generator[Step, None, None]:
        return throttle_steps("Sampling", sampler.sample_takes(scene, planned_takes, self.directory))

    def send_request(
        self, status: str, task: messages.TaskName, options: messages.TaskOptions, ground_scene: Scene | None = None
    ) -> Generator[Step, None, Any]:
        """Submit `task`, yield its progress under the label `status`, and return its reply (see `messages`).

        If the backend's settings name a ground, it is sampled from `ground_scene`, and `task` is submitted again.
        """
        self._connection.submit_request(
            messages.Request(
                job=str(self.directory),
                task=task,
                source=bpy.data.filepath,
                profile=self._profile,
                options=options,
                needs_ground=ground_scene is not None,
                is_incremental=self._is_incremental,
            )
        )
        short_deadline = time.perf_counter() + _SHORT_REQUEST_SECONDS
        while (reply := self._connection.poll_reply(self.directory)) is None:
            progress = self._connection.read_progress(self.directory)
            if is_short := time.perf_counter() < short_deadline:
                time.sleep(_SHORT_POLL_INTERVAL_SECONDS)
            label = "Starting the backend" if progress is None else status
            yield Step(label, progress or 0.0, 0 if is_short else _POLL_INTERVAL_SECONDS)
        if ground_scene and "ground" in reply:
            (self.directory / "reply.json").unlink()
            slices = ground.sample_ground(ground_scene, self.directory, reply["ground"], sampler.TIME_SLICE_SECONDS)
            yield from throttle_steps("Sampling", slices)
            return (yield from self.send_request(status, task, options))
        return reply


@contextlib.contextmanager
def open_job(take: Take, *, is_incremental: bool = False) -> Iterator[BackendJob]:
    """Create a job that uses the profile of `take.armature`, and discard the job on exit.

    With `is_incremental`, the backend reuses the networks' outputs for the motion that it has already judged.
    """
    connection, profile = backend.ensure_running(), stored_settings.get_profile(take.armature)
    directory = connection.create_job_directory()
    try:
        yield BackendJob(connection, directory, profile, is_incremental)
    finally:
        connection.discard_job(directory)
