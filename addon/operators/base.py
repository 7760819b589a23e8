"""The base class of operators that start a task, and helpers for `poll`."""

from typing import Any

from bpy.types import Context, Object

from ..runtime.scheduler import Steps, scheduler, set_error_message
from ..scene import actions, stored_settings
from ..scene.errors import SceneError
from ..store.results import Result
from ..store.selection import selection
from ..tasks.live_update import live_updater

NO_ARMATURE_MESSAGE = "Select an armature, or a mesh that one deforms."


class TaskOperator:
    """A mixin that starts a task on the selected armature. Errors go to the panel, as most occur after `execute`."""

    modifies_data = False
    report: Any

    def create_steps(self, context: Context, armature: Object) -> Steps:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        try:
            if not (armature := selection.get_armature(context)):
                raise SceneError(NO_ARMATURE_MESSAGE)
            if self.modifies_data and armature.mode == "EDIT":
                raise SceneError("Leave Edit Mode first.")
            if self.modifies_data:
                live_updater.flush()
            scheduler.start_task(self.create_steps(context, armature), modifies_data=self.modifies_data)
        except SceneError as error:
            set_error_message(str(error))
        if message := context.window_manager.motion_judge.error:
            self.report({"WARNING"}, message)
        return {"CANCELLED" if message else "FINISHED"}


def check_enabled(operator: Any, disabled_reason: str | None) -> bool:
    """Return whether `disabled_reason` is empty. Otherwise, show it in the tooltip of the disabled `operator`."""
    if disabled_reason:
        operator.poll_message_set(disabled_reason)
    return not disabled_reason


def get_inactive_reason(result: Result | None) -> str | None:
    """Return a poll message unless `result` has heat and describes a frame range or the active action."""
    if not result or not result.heat:
        return "Score first"
    reference = result.reference
    if reference.action_uid and reference.action != actions.get_active_action(reference.armature):
        return "Make the action active first, or tweak its strip"
    return None


def get_read_only_reason(result: Result | None) -> str | None:
    """Return a poll message unless settings can be stored on the owner of `result`."""
    owner = result and result.reference.owner
    if not owner:
        return "Score first"
    return None if stored_settings.is_editable(owner) else f"'{owner.name}' is linked, so it cannot store settings"
