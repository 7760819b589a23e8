"""Operators that score, compare and measure FMD, and that manage the running task and the results."""

from typing import Any

import bpy
from bpy.props import IntProperty
from bpy.types import Context, Object, Operator

from ..client.messages import FmdOptions
from ..runtime.handlers import request_redraw
from ..runtime.scheduler import Steps, scheduler, set_error_message
from ..scene import actions, stored_settings
from ..scene.keying import versions, working_copy
from ..store.markers import update_markers
from ..store.results import result_store
from ..store.selection import selection
from ..tasks.fmd import measure_fmd
from ..tasks.range_loop import range_loop
from ..tasks.score import score_armature
from .base import TaskOperator, check_enabled


class MOTION_JUDGE_OT_score(TaskOperator, Operator):
    """Judge the armature's motion, and show where it is wrong"""

    bl_idname = "motion_judge.score"
    bl_label = "Score"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        return score_armature(context.scene, armature, context.window_manager.motion_judge.span)


class MOTION_JUDGE_OT_score_all(TaskOperator, Operator):
    """Judge every action of the armature"""

    bl_idname = "motion_judge.score_all"
    bl_label = "Score All"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        return score_armature(context.scene, armature, "ALL")


class MOTION_JUDGE_OT_compare(TaskOperator, Operator):
    """Find what the retarget broke. Faults that the source has too become remarks"""

    bl_idname = "motion_judge.compare"
    bl_label = "Compare"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        range_mode = context.window_manager.motion_judge.span
        return score_armature(
            context.scene, armature, "ACTION" if range_mode == "ALL" else range_mode, is_compared=True
        )


class MOTION_JUDGE_OT_fmd(TaskOperator, Operator):
    """Measure the Fréchet Motion Distance from the reference"""

    bl_idname = "motion_judge.fmd"
    bl_label = "Measure"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        state = context.window_manager.motion_judge
        options = FmdOptions(reference=bpy.path.abspath(state.fmd_folder), body=state.fmd_body)
        return measure_fmd(context.scene, armature, state.fmd_span, options)


class MOTION_JUDGE_OT_cancel(Operator):
    """Stop what Motion Judge is doing"""

    bl_idname = "motion_judge.cancel"
    bl_label = "Cancel"

    def execute(self, _context: Context) -> set[Any]:
        scheduler.cancel_task()
        return {"FINISHED"}


class MOTION_JUDGE_OT_clear(Operator):
    """Remove the armature's results, their heatmap and their markers"""

    bl_idname = "motion_judge.clear"
    bl_label = "Clear Results"

    def execute(self, context: Context) -> set[Any]:
        context.window_manager.motion_judge.is_live = False
        scheduler.cancel_task()
        set_error_message("")
        result_store.clear(selection.get_armature(context))
        update_markers(context.scene, None)
        range_loop.restore_range(context.scene)
        request_redraw()
        return {"FINISHED"}


class MOTION_JUDGE_OT_make_active(Operator):
    """Assign this action to the armature, to see it with its heatmap and markers"""

    bl_idname = "motion_judge.make_active"
    bl_label = "Make Active"
    bl_options = {"UNDO"}  # noqa: RUF012

    index: IntProperty(
        description="The index in bpy.data.actions, or -1 for the action of the displayed result",
        default=-1,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        armature = selection.get_armature(context)
        return bool(armature) and check_enabled(
            cls, None if stored_settings.is_editable(armature) else "The armature is linked"
        )

    def execute(self, context: Context) -> set[Any]:
        armature = selection.get_armature(context)
        is_listed = 0 <= self.index < len(bpy.data.actions)
        action = bpy.data.actions[self.index] if is_listed else selection.get_action(context)
        if action in (None, previous_action := actions.get_active_action(armature)):
            return {"CANCELLED"}
        actions.switch_action(armature, action)
        if previous_action and working_copy.is_working_copy(previous_action):
            versions.reset_unkeyed_values(armature, previous_action)
        update_markers(context.scene, armature)
        request_redraw()
        return {"FINISHED"}


CLASSES = (
    MOTION_JUDGE_OT_score,
    MOTION_JUDGE_OT_score_all,
    MOTION_JUDGE_OT_compare,
    MOTION_JUDGE_OT_fmd,
    MOTION_JUDGE_OT_cancel,
    MOTION_JUDGE_OT_clear,
    MOTION_JUDGE_OT_make_active,
)
