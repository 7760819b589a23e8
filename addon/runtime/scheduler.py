"""Runs one generator task at a time from a timer, so that Blender stays responsive between its steps."""

import time
import traceback
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import bpy

from ..client.process import backend
from ..scene import temporary_data
from ..scene.errors import SceneError
from . import handlers

PROGRESS_REDRAW_INTERVAL_SECONDS = 0.5  # each redraw delays the task


class Step(NamedTuple):
    status: str
    progress: float = 0.0  # in [0, 1]
    delay_seconds: float = 0.0  # until the next step


Steps = Generator[Step, None, Any]


@dataclass
class Task:
    steps: Steps
    is_background: bool = False  # started by Live, without a progress bar
    modifies_data: bool = False  # writes to the user's data when it completes
    last_step: Step = Step("Starting")  # noqa: RUF009 (immutable)
    last_redraw_time: float = 0.0


def set_error_message(message: str) -> None:
    """Show `message` in the main panel as the reason why the last task failed. An empty string clears it."""
    bpy.context.window_manager.motion_judge.error = message


class Scheduler:
    """Owns the running task."""

    def __init__(self) -> None:
        self.task: Task | None = None
        self.timer = handlers.Timer(self.run_step)

    def start_task(self, steps: Steps, *, is_background: bool = False, modifies_data: bool = False) -> None:
        """Cancel the running task and start `steps`. Headless Blender has no timers, so there this call blocks."""
        self.cancel_task()
        set_error_message("")
        self.task = Task(steps, is_background, modifies_data)
        if not bpy.app.background:
            self.timer.restart()
            return
        while (delay_seconds := self.run_step()) is not None:
            time.sleep(delay_seconds)

    def run_steps_until(self, deadline: float) -> None:
        """Advance the task without waiting for its timer, until it pauses or the `perf_counter` time is `deadline`."""
        while time.perf_counter() < deadline and self.run_step() == 0:
            pass

    def run_step(self) -> float | None:
        """Advance the task by one step. Return the seconds until the next step, or None if the task has ended."""
        if (task := self.task) is None:
            return None
        step = None
        try:
            step = next(task.steps, None)
        except (SceneError, OSError) as error:
            set_error_message(str(error))
        except ReferenceError:
            set_error_message("The armature, its action or its scene was deleted while Motion Judge was processing it.")
        except Exception as error:  # Blender unregisters a timer that raises, which would freeze the progress bar
            traceback.print_exc()
            set_error_message(f"Motion Judge failed unexpectedly ({type(error).__name__}: {error}).")
        if step is None:
            self.task = None
            handlers.request_redraw()
            return None
        task.last_step = step
        if not task.is_background and time.monotonic() - task.last_redraw_time > PROGRESS_REDRAW_INTERVAL_SECONDS:
            task.last_redraw_time = time.monotonic()
            handlers.request_redraw(include_editors=False)
        return step.delay_seconds

    def cancel_task(self) -> None:
        self.timer.stop()
        if self.task:
            self.task.steps.close()
            self.task = None
            handlers.request_redraw(include_editors=False)

    def interrupt_task(self, cause: str) -> None:
        """Cancel the running task and, unless it is a background task, report `cause` in the panel."""
        if self.task:
            set_error_message("" if self.task.is_background else f"The task was cancelled by {cause}. Run it again.")
            self.cancel_task()


scheduler = Scheduler()


def _on_save_pre(*_: Any) -> None:
    """Interrupt sampling, because the temporary scene would otherwise be saved in the file."""
    if temporary_data.has_data_blocks():
        scheduler.interrupt_task("saving")


def _on_undo_pre(*_: Any) -> None:
    """Interrupt a task that references data-blocks, which undo frees. A read-only backend request references none."""
    if scheduler.task and (scheduler.task.modifies_data or not backend.has_pending_request):
        scheduler.interrupt_task("an undo")


def _on_load_pre(*_: Any) -> None:
    scheduler.cancel_task()
    set_error_message("")


def _remove_temporary_data(*_: Any) -> None:
    """Delete the temporary data-blocks of an undo step or an autosave that was written during sampling."""
    temporary_data.remove_data_blocks()


def register() -> None:
    handlers.add_handler(_on_save_pre, "save_pre")
    handlers.add_handler(_on_undo_pre, *handlers.UNDO_PRE_EVENTS)
    handlers.add_handler(_on_load_pre, "load_pre")
    handlers.add_handler(_remove_temporary_data, "load_post", *handlers.UNDO_POST_EVENTS)


def unregister() -> None:
    handlers.remove_handlers(_on_save_pre, _on_undo_pre, _on_load_pre, _remove_temporary_data)
    scheduler.cancel_task()
    backend.stop()
