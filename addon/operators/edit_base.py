"""The base class of operators whose task edits an action, as one undo step with an Adjust Last Operation panel."""

import time
from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Context, Event, Object

from ..runtime.scheduler import Steps, scheduler, set_error_message
from ..scene.errors import SceneError
from ..store.selection import selection
from ..tasks.fix import push_undo_step
from ..tasks.live_update import live_updater
from .base import NO_ARMATURE_MESSAGE

POLL_INTERVAL_SECONDS = 0.02


class EditOperator:
    """A mixin for an operator with the option "UNDO".

    Blender pushes the undo step when the operator finishes. A button therefore runs it modally until the task has
    edited the action, and Adjust Last Operation and scripts run the whole task before `execute` returns.
    """

    bl_label: str
    options: Any
    report: Any

    def create_steps(self, context: Context, armature: Object, on_edited: Callable[[], None]) -> Steps:
        """Return the task, which calls `on_edited` once after its last change to the user's data."""
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        # Blender pushes no undo step for an operator that a script calls.
        self._start_task(context, undo_name=None if self.options.is_repeat else self.bl_label)
        while (delay_seconds := scheduler.run_step()) is not None:
            time.sleep(delay_seconds)
        return self._report_outcome(context)

    def invoke(self, context: Context, _event: Event) -> set[Any]:
        if bpy.app.background:
            return self.execute(context)
        self._start_task(context, undo_name=None)
        if context.window_manager.motion_judge.error:
            return self._report_outcome(context)
        self._task = scheduler.task
        self._timer = context.window_manager.event_timer_add(POLL_INTERVAL_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        is_running = not self._edits and scheduler.task is self._task
        if is_running and event.type == "Z" and event.value == "PRESS" and (event.ctrl or event.oskey):
            scheduler.interrupt_task("an undo")  # instead of undoing the operation before this one
            return {"RUNNING_MODAL"}
        if is_running:
            return {"PASS_THROUGH"}
        self.cancel(context)
        return self._report_outcome(context) | {"PASS_THROUGH"}

    def cancel(self, context: Context) -> None:
        context.window_manager.event_timer_remove(self._timer)

    def _start_task(self, context: Context, undo_name: str | None) -> None:
        edits = self._edits = list[None]()  # the task outlives the operator, so it must not refer to `self`

        def record_edit() -> None:
            edits.append(None)
            if undo_name:
                push_undo_step(undo_name)

        scheduler.cancel_task()
        try:
            if not (armature := selection.get_armature(context)):
                raise SceneError(NO_ARMATURE_MESSAGE)
            if armature.mode == "EDIT":
                raise SceneError("Leave Edit Mode first.")
            live_updater.flush()
            scheduler.start_task(self.create_steps(context, armature, record_edit), modifies_data=True)
        except SceneError as error:
            set_error_message(str(error))

    def _report_outcome(self, context: Context) -> set[Any]:
        if message := context.window_manager.motion_judge.error:
            self.report({"WARNING"}, message)
        return {"FINISHED" if self._edits else "CANCELLED"}
