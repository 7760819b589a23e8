"""Operators that compare a working copy with its original, apply it, or convert it to an NLA layer."""

from typing import Any

from bpy.props import BoolProperty
from bpy.types import Action, Context, Operator

from ..runtime.scheduler import scheduler
from ..scene import actions, stored_settings
from ..scene.errors import SceneError
from ..scene.keying import additive_layer, versions
from ..store.selection import selection
from ..tasks.live_update import live_updater
from ..tasks.score import score_armature
from .base import check_enabled


def get_active_pair(context: Context) -> tuple[Action, Action] | None:
    """Return the (original, working copy) pair of the active action, or None."""
    armature = selection.get_armature(context)
    return versions.find_version_pair(actions.get_active_action(armature)) if armature else None


def get_active_backup(context: Context) -> Action | None:
    """Return the backup that the active action replaced, or None."""
    armature = selection.get_armature(context)
    action = armature and actions.get_active_action(armature)
    return versions.find_backup(action) if action else None


def _get_disabled_reason(context: Context) -> str | None:
    if not (armature := selection.get_armature(context)):
        return "Select an armature"
    if scheduler.task and scheduler.task.modifies_data:
        return "Wait for the running task"
    return None if stored_settings.is_editable(armature) else "The armature is linked"


class _PairOperator:
    """A mixin for an operator that requires the active action to be a working copy or to have one."""

    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, _get_disabled_reason(context) if get_active_pair(context) else "Fix an action first")


class MOTION_JUDGE_OT_toggle_original(_PairOperator, Operator):
    """Switch between the original action and its fixed copy"""

    bl_idname = "motion_judge.toggle_original"
    bl_label = "Before and After"

    def execute(self, context: Context) -> set[Any]:
        pair: Any = get_active_pair(context)  # `poll` guarantees a pair
        versions.toggle_original(selection.get_armature(context), *pair)
        live_updater.schedule_check(check_all=True)
        return {"FINISHED"}


class MOTION_JUDGE_OT_convert_to_layer(_PairOperator, Operator):
    """Move the original to an NLA track, and add the fixes as a strip above it whose influence you can key"""

    bl_idname = "motion_judge.convert_to_layer"
    bl_label = "Convert to Layer"

    def execute(self, context: Context) -> set[Any]:
        armature = selection.get_armature(context)
        pair: Any = get_active_pair(context)  # `poll` guarantees a pair
        try:
            additive_layer.convert_to_layer(context.scene, armature, *pair)
        except SceneError as error:
            self.report({"WARNING"}, str(error))
            return {"CANCELLED"}
        scheduler.start_task(score_armature(context.scene, armature, "ACTION"))
        return {"FINISHED"}


class MOTION_JUDGE_OT_apply_fixes(Operator):
    """Give the fixed action the original's name and users. The original stays as a backup, which exports omit"""

    bl_idname = "motion_judge.apply_fixes"
    bl_label = "Apply Fixes"
    bl_options = {"UNDO"}  # noqa: RUF012

    use_all_actions: BoolProperty(name="All Actions", options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, _get_disabled_reason(context))

    def execute(self, context: Context) -> set[Any]:
        if self.use_all_actions:
            pairs = versions.list_version_pairs(selection.get_armature(context))
        else:
            pairs = list(filter(None, [get_active_pair(context)]))
        for original, fixed in pairs:
            versions.apply_working_copy(original, fixed)
        live_updater.schedule_check(check_all=True)
        self.report({"INFO"}, f"Applied the fixes of {len(pairs)} action{'s' * (len(pairs) != 1)}.")
        return {"FINISHED" if pairs else "CANCELLED"}


class MOTION_JUDGE_OT_restore_backup(Operator):
    """Give the backup its name and users back. The fixed action stays as a working copy"""

    bl_idname = "motion_judge.restore_backup"
    bl_label = "Restore Backup"
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, _get_disabled_reason(context) if get_active_backup(context) else "There is no backup")

    def execute(self, context: Context) -> set[Any]:
        versions.restore_backup(selection.get_armature(context), get_active_backup(context))
        live_updater.schedule_check(check_all=True)
        return {"FINISHED"}


CLASSES = (
    MOTION_JUDGE_OT_toggle_original,
    MOTION_JUDGE_OT_convert_to_layer,
    MOTION_JUDGE_OT_apply_fixes,
    MOTION_JUDGE_OT_restore_backup,
)
