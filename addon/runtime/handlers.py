"""Registers application handlers and timers, and requests redraws."""

import time
from collections.abc import Callable

import bpy

UNDO_PRE_EVENTS, UNDO_POST_EVENTS = ("undo_pre", "redo_pre"), ("undo_post", "redo_post")
_RESULT_AREA_TYPES = ("VIEW_3D", "DOPESHEET_EDITOR", "GRAPH_EDITOR", "NLA_EDITOR")
# Blender may redraw between two calls of a timer. Where a redraw is slow, fixed time slices would leave a task idle.
_WORK_TO_PAUSE_RATIO = 2.0
_MAX_BLOCKING_SECONDS = 0.2

_registered_handlers: list[tuple[str, Callable[..., None]]] = []


def add_handler(handler: Callable[..., None], *events: str) -> None:
    """Register the function `handler` for `events`. It stays registered when another file is loaded."""
    for event in events:
        getattr(bpy.app.handlers, event).append(bpy.app.handlers.persistent(handler))
        _registered_handlers.append((event, handler))


def remove_handlers(*handlers: Callable[..., None]) -> None:
    for event, handler in [entry for entry in _registered_handlers if entry[1] in handlers]:
        getattr(bpy.app.handlers, event).remove(handler)
        _registered_handlers.remove((event, handler))


class Timer:
    """A persistent `bpy.app.timers` timer. `callback` returns the seconds until its next call, or None to stop.

    While it returns 0, it is called again at once, for up to twice the time that Blender last took between two calls.

    Blender identifies a timer by object identity, and each access to a method creates a new bound method object.
    This class therefore stores the one that it registers.
    """

    def __init__(
        self, callback: Callable[[], float | None], max_blocking_seconds: float = _MAX_BLOCKING_SECONDS
    ) -> None:
        self.callback, self._registered_function = callback, self.run_callbacks
        self._max_blocking_seconds = max_blocking_seconds
        self._due_time: float | None = None  # None while it is stopped
        self.deadline = 0.0  # the `perf_counter` time until which the current call may block Blender

    @property
    def is_running(self) -> bool:
        return bpy.app.timers.is_registered(self._registered_function)

    def restart(self, delay_seconds: float = 0) -> None:
        self.stop()
        self._due_time = time.perf_counter() + delay_seconds
        bpy.app.timers.register(self._registered_function, first_interval=delay_seconds, persistent=True)

    def stop(self) -> None:
        self._due_time = None
        if self.is_running:
            bpy.app.timers.unregister(self._registered_function)

    def run_callbacks(self) -> float | None:
        """Call `callback` at least once, and return its last delay. Blender calls this."""
        start_time, due_time = time.perf_counter(), self._due_time
        pause_seconds = 0 if due_time is None else start_time - due_time
        self.deadline = start_time + min(_WORK_TO_PAUSE_RATIO * pause_seconds, self._max_blocking_seconds)
        delay_seconds = self.callback()
        # A callback that stops or restarts the timer changes `_due_time`.
        while delay_seconds == 0 and self._due_time == due_time and time.perf_counter() < self.deadline:
            delay_seconds = self.callback()
        if self._due_time == due_time:
            self._due_time = None if delay_seconds is None else time.perf_counter() + delay_seconds
        return delay_seconds


def request_redraw(*, include_editors: bool = True) -> None:
    """Tag the sidebar and the preferences for redraw and, if `include_editors`, every editor that shows results."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "PREFERENCES" or (include_editors and area.type in _RESULT_AREA_TYPES):
                area.tag_redraw()
            elif area.type == "VIEW_3D":
                next(region for region in area.regions if region.type == "UI").tag_redraw()
