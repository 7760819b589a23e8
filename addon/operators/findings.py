"""Operators that navigate between findings, and mark a finding as intended."""

from typing import Any

from bpy.props import IntProperty
from bpy.types import Context, Operator

from ..runtime.handlers import request_redraw
from ..runtime.scheduler import scheduler
from ..scene import stored_settings
from ..store.results import Result
from ..store.selection import selection
from ..store.timeline_mapping import get_scene_mapping
from ..tasks import navigation
from ..tasks.range_loop import range_loop, set_playback
from ..tasks.score import rescore_take
from .base import check_enabled, get_read_only_reason


class _NavigationOperator:
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(selection.list_finding_indices(context))

    def go_to_finding(self, context: Context, index: int) -> set[Any]:
        result = selection.get_result(context)
        if not result or index not in selection.list_finding_indices(context):
            return {"CANCELLED"}
        selection.select_finding(result, index)
        navigation.go_to_finding(context, selection.get_armature(context), result, result.clip["findings"][index])
        request_redraw()
        return {"FINISHED"}


class MOTION_JUDGE_OT_go_to_finding(_NavigationOperator, Operator):
    """Go to the finding's worst frame, and select the controls that move its bones"""

    bl_idname = "motion_judge.go_to_finding"
    bl_label = "Go to Finding"

    index: IntProperty(options={"HIDDEN"})

    def execute(self, context: Context) -> set[Any]:
        return self.go_to_finding(context, self.index)


class MOTION_JUDGE_OT_next_finding(_NavigationOperator, Operator):
    """Go to the next finding in the list, and select its controls"""

    bl_idname = "motion_judge.next_finding"
    bl_label = "Next Finding"

    def execute(self, context: Context) -> set[Any]:
        indices, selected_index = selection.list_finding_indices(context), selection.get_selected_finding_index(context)
        position = 0 if selected_index is None else (indices.index(selected_index) + 1) % len(indices)
        return self.go_to_finding(context, indices[position])


class MOTION_JUDGE_OT_previous_finding(_NavigationOperator, Operator):
    """Go to the previous finding in the list, and select its controls"""

    bl_idname = "motion_judge.previous_finding"
    bl_label = "Previous Finding"

    def execute(self, context: Context) -> set[Any]:
        indices = selection.list_finding_indices(context)
        return self.go_to_finding(context, indices[indices.index(selection.get_finding_index(context)) - 1])


class MOTION_JUDGE_OT_loop_finding(Operator):
    """Play the selected finding's frames repeatedly. Press again to get your preview range back"""

    bl_idname = "motion_judge.loop_finding"
    bl_label = "Loop Finding"
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        if range_loop.is_active(context.scene):
            return True
        if not result or not selection.get_finding(context):
            return False
        is_preview_result = result.reference.range_mode == "PREVIEW"
        return check_enabled(cls, "This result is for the preview range, which a loop replaces" * is_preview_result)

    def execute(self, context: Context) -> set[Any]:
        scene, result, finding = context.scene, selection.get_result(context), selection.get_finding(context)
        if range_loop.is_active(scene):
            range_loop.restore_range(scene)
        elif result and finding:
            to_scene = get_scene_mapping(scene, result.reference.armature, result)
            range_loop.set_range(scene, *to_scene.map_range(finding["start"], finding["end"]))
        set_playback(context, range_loop.is_active(scene))
        request_redraw()
        return {"FINISHED"}


class MOTION_JUDGE_OT_intend(Operator):
    """Silence this check on these frames. It is kept in the file, and the command line honours it"""

    bl_idname = "motion_judge.intend"
    bl_label = "This Is Intended"
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        has_finding = bool(selection.get_finding(context))
        return has_finding and check_enabled(cls, get_read_only_reason(selection.get_result(context)))

    def execute(self, context: Context) -> set[Any]:
        result: Any = selection.get_result(context)  # `poll` guarantees a result and a finding
        finding: Any = selection.get_finding(context)
        frames = sorted(result.to_owner(finding[key]) for key in ("start", "end"))
        ranges = stored_settings.get_intended_ranges(result.reference.owner)
        return _update_intended_ranges(result, [*ranges, [finding["check"], *frames]])


class MOTION_JUDGE_OT_unintend(Operator):
    """Report this again"""

    bl_idname = "motion_judge.unintend"
    bl_label = "Not Intended"
    bl_options = {"UNDO"}  # noqa: RUF012

    index: IntProperty(options={"HIDDEN"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        return check_enabled(cls, get_read_only_reason(selection.get_result(context)))

    def execute(self, context: Context) -> set[Any]:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        ranges = stored_settings.get_intended_ranges(result.reference.owner)
        return _update_intended_ranges(result, [entry for index, entry in enumerate(ranges) if index != self.index])


def _update_intended_ranges(result: Result, ranges: list[list[Any]]) -> set[Any]:
    stored_settings.set_intended_ranges(result.reference.owner, ranges)
    scheduler.start_task(rescore_take(result.reference))
    return {"FINISHED"}


CLASSES = (
    MOTION_JUDGE_OT_go_to_finding,
    MOTION_JUDGE_OT_next_finding,
    MOTION_JUDGE_OT_previous_finding,
    MOTION_JUDGE_OT_loop_finding,
    MOTION_JUDGE_OT_intend,
    MOTION_JUDGE_OT_unintend,
)
