"""Operators that fix a finding, a frame range, a clip or all actions, repair a retarget, and simplify keys."""

import json
from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import FloatProperty, StringProperty
from bpy.types import Context, Event, Object, Operator

from ..client.messages import Finding, FixOptions
from ..runtime.scheduler import Steps, scheduler, set_error_message
from ..scene.errors import SceneError
from ..store.results import Result
from ..store.selection import selection
from ..tasks.fix import CHECKS_BY_FIX, FIX_BY_CHECK, fix_take, get_result_to_take_mapping
from ..tasks.fix_all import fix_all_actions
from ..tasks.live_update import live_updater
from ..tasks.simplify import simplify_take
from . import versions
from .base import check_enabled, get_inactive_reason
from .edit_base import EditOperator
from .fix_settings import FixSettings, draw_fix_settings, read_fix_options

REPAIR_NAME = "Repair"


class MOTION_JUDGE_OT_fix_finding(Operator):
    """Fix this finding, in a working copy of the action"""

    # This calls `motion_judge.fix`, as Adjust Last Operation needs a `poll` that passes after the finding is gone.
    bl_idname = "motion_judge.fix_finding"
    bl_label = "Fix Finding"

    @classmethod
    def poll(cls, context: Context) -> bool:
        result, finding = selection.get_result(context), selection.get_finding(context)
        if not result or not finding or not get_fix_name(result, finding):
            return check_enabled(cls, "There is no automatic fix for this")
        return check_enabled(cls, get_inactive_reason(result) or ("Score again first" if result.is_stale else None))

    def execute(self, context: Context) -> set[Any]:
        return self._call_fix(context, "EXEC_DEFAULT", False)

    def invoke(self, context: Context, _event: Event) -> set[Any]:
        return self._call_fix(context, "INVOKE_DEFAULT", True)

    def _call_fix(self, context: Context, execution_context: str, use_undo: bool) -> set[Any]:
        live_updater.flush()
        result, finding = selection.get_result(context), selection.get_finding(context)
        if not result or not finding or result.is_stale:
            set_error_message("The action has changed since it was scored. Score it again first.")
            return {"CANCELLED"}
        if get_fix_name(result, finding) == REPAIR_NAME:
            status = bpy.ops.motion_judge.repair(execution_context, use_undo)
        else:
            start, end = get_result_to_take_mapping(result).map_range(finding["start"], finding["end"])
            finding_json = json.dumps({**finding, "start": start, "end": end})
            status = bpy.ops.motion_judge.fix(execution_context, use_undo, finding=finding_json)
        return {"CANCELLED" if "CANCELLED" in status else "FINISHED"}


class MOTION_JUDGE_OT_fix(EditOperator, FixSettings, Operator):
    """Fix these frames, in a working copy of the action. What would make the clip worse is dropped"""

    bl_idname = "motion_judge.fix"
    bl_label = "Fix"
    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012

    finding: StringProperty(
        description="The finding to fix, as JSON. If it is empty, the Fix panel selects the fixes and the frames",
        options={"HIDDEN", "SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, _get_edit_disabled_reason(context))

    def draw(self, context: Context) -> None:
        checks = [json.loads(self.finding)["check"]] if self.finding else list_selected_checks(context)
        draw_fix_settings(self.layout, self, checks)

    def create_steps(self, context: Context, _armature: Object, on_edited: Callable[[], None]) -> Steps:
        scene, options = context.scene, read_fix_options(self)
        result = _get_editable_result(context)
        if self.finding:
            options["finding"] = json.loads(self.finding)
            return fix_take(result.reference, options, on_edited)
        if context.window_manager.motion_judge.fix_span == "PREVIEW":
            if not scene.use_preview_range:
                raise SceneError("The scene has no preview range. Set one with P in the Timeline.")
            options["frames"] = scene.frame_preview_start, scene.frame_preview_end
        return fix_take(result.reference, options | _read_check_options(context), on_edited)


class MOTION_JUDGE_OT_fix_all_actions(EditOperator, Operator):
    """Fix every action of the armature over its whole length, each in a working copy"""

    bl_idname = "motion_judge.fix_all_actions"
    bl_label = "Fix All Actions"
    bl_options = {"UNDO"}  # noqa: RUF012

    def create_steps(self, context: Context, armature: Object, on_edited: Callable[[], None]) -> Steps:
        options = read_fix_options(get_last_fix_settings(context)) | _read_check_options(context)
        return fix_all_actions(context.scene, armature, options, on_edited)


class MOTION_JUDGE_OT_repair(EditOperator, Operator):
    """Undo what the retarget broke, in a working copy of the action"""

    bl_idname = "motion_judge.repair"
    bl_label = REPAIR_NAME
    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012

    strength: FloatProperty(
        name="Strength", description="How much of the repair is applied", default=1, min=0, max=1, subtype="FACTOR"
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        is_available = _is_edit_running() or (result and result.reference.is_compared)
        return check_enabled(cls, _get_edit_disabled_reason(context) if is_available else "Compare first")

    def create_steps(self, context: Context, _armature: Object, on_edited: Callable[[], None]) -> Steps:
        reference = _get_editable_result(context).reference
        return fix_take(reference, FixOptions(strength=self.strength), on_edited, is_repair=True)


class MOTION_JUDGE_OT_simplify(EditOperator, Operator):
    """Replace baked keys with sparse ones that keep the foot contacts, in a working copy of the action"""

    bl_idname = "motion_judge.simplify"
    bl_label = "Simplify"
    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012

    tolerance_cm: FloatProperty(
        name="Tolerance (cm)",
        description="How far a bone may move, on a character 1.7 m tall. A planted foot may move a quarter of this",
        default=1,
        min=0.05,
        max=10,
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, _get_edit_disabled_reason(context))

    def create_steps(self, context: Context, _armature: Object, on_edited: Callable[[], None]) -> Steps:
        return simplify_take(_get_editable_result(context).reference, self.tolerance_cm, on_edited)


def get_last_fix_settings(context: Context) -> Any:
    """Return the properties with which the next fix from a button starts."""
    return context.window_manager.operator_properties_last(MOTION_JUDGE_OT_fix.bl_idname)


def list_selected_checks(context: Context) -> list[str]:
    """Return the checks whose fixes the Fix panel selects."""
    return CHECKS_BY_FIX.get(context.window_manager.motion_judge.fix_kind, list(FIX_BY_CHECK))


def get_fix_name(result: Result, finding: Finding) -> str | None:
    """Return the name of the fix for `finding`. In a compared result, Repair covers the findings that have none."""
    is_repairable = result.reference.is_compared and finding["severity"] != "info"
    return FIX_BY_CHECK.get(finding["check"], REPAIR_NAME if is_repairable else None)


def _is_edit_running() -> bool:
    # Blender hides Adjust Last Operation if `poll` fails when the operator finishes, before the edit has been scored.
    return scheduler.task is not None and scheduler.task.modifies_data


def _get_edit_disabled_reason(context: Context) -> str | None:
    return None if _is_edit_running() else get_inactive_reason(selection.get_result(context))


def _get_editable_result(context: Context) -> Result:
    result = selection.get_result(context)
    if (reason := get_inactive_reason(result)) or result is None:
        raise SceneError(f"{reason}.")
    return result


def _read_check_options(context: Context) -> FixOptions:
    state = context.window_manager.motion_judge
    if state.fix_kind == "ALL":
        return FixOptions()
    return FixOptions(checks=CHECKS_BY_FIX[state.fix_kind], force=state.is_forced)


CLASSES = (
    MOTION_JUDGE_OT_fix_finding,
    MOTION_JUDGE_OT_fix,
    MOTION_JUDGE_OT_fix_all_actions,
    MOTION_JUDGE_OT_repair,
    MOTION_JUDGE_OT_simplify,
    *versions.CLASSES,
)
