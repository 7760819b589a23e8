"""The main panel: the Score button, the task's progress and the summary of the result."""

from bpy.types import Context, Panel, UILayout

from ..client.process import backend
from ..operators.base import NO_ARMATURE_MESSAGE
from ..runtime.scheduler import scheduler
from ..store.results import Result
from ..store.selection import selection
from ..store.timeline_mapping import get_scene_mapping
from ..tasks.ghost import get_original_of_active_action
from . import widgets

SCORE_BUTTON_HEIGHT, LIVE_BUTTON_WIDTH = 1.5, 2.2  # in UI units


class MOTION_JUDGE_PT_main(widgets.SidebarPanel, Panel):
    bl_label = "Motion Judge"

    def draw(self, context: Context) -> None:
        layout, state = self.layout, context.window_manager.motion_judge
        backend.prestart_once()
        row = layout.row()
        row.scale_y = SCORE_BUTTON_HEIGHT
        if (task := scheduler.task) and not task.is_background:
            row.operator("motion_judge.cancel", icon="X")
            # The bar has its own row, because Blender keeps drawing a progress bar that was under the pointer.
            layout.progress(text=task.last_step.status, factor=task.last_step.progress)
        else:
            row.operator("motion_judge.score", icon="PLAY")
            row = layout.row(align=True)
            row.prop(state, "span", text="")
            live_row = row.row(align=True)
            live_row.ui_units_x = LIVE_BUTTON_WIDTH
            live_row.prop(state, "is_live", toggle=True)
            row.operator("motion_judge.clear", text="", icon="TRASH")
        if state.error:
            widgets.draw_paragraph(context, layout.box(), state.error, "ERROR")
        elif not selection.get_armature(context):
            widgets.draw_paragraph(context, layout, NO_ARMATURE_MESSAGE, "INFO")
        if result := selection.get_result(context):
            _draw_summary(context, layout.box(), result)
        elif action := selection.get_action(context):
            _draw_placeholder(context, layout.box(), action.name)


def _draw_placeholder(context: Context, box: UILayout, action_name: str) -> None:
    """Draw a box of the summary's height, so that the action list below it does not move when a row is clicked."""
    box.label(text="Not scored", icon="QUESTION")
    column = box.column(align=True)
    for text in (action_name, "Press Score to check it."):
        widgets.draw_paragraph(context, column, text)


def _draw_summary(context: Context, box: UILayout, result: Result) -> None:
    clip, action = result.clip, result.reference.action
    text, icon = widgets.get_status_label(clip)
    row = box.row()
    status_row = row.row()
    status_row.alert = not clip["passed"] and not result.is_stale
    status_row.label(text="Stale" if result.is_stale else text, icon="TIME" if result.is_stale else icon)
    if clip["score"] is not None:
        old_score = result.fix.get("before")
        prefix = "" if old_score is None else f"{old_score:.0f} \N{RIGHTWARDS ARROW} "
        widgets.draw_right_aligned(
            row, f"{prefix}{clip['score']:.0f}{'' if prefix else ' / 100'}", is_dimmed=result.is_stale
        )
    if get_original_of_active_action(selection.get_armature(context)):
        row.prop(context.window_manager.motion_judge.display, "show_ghost", text="", icon="GHOST_ENABLED")
    column = box.column(align=True)
    column.active = not result.is_stale
    if clip["status"] == "scored":
        to_scene = get_scene_mapping(context.scene, result.reference.armature, result)
        frames = widgets.format_frame_range(*to_scene.map_range(clip["first_frame"], clip["last_frame"]))
        kind_suffix = {"loop": ", a loop", "pose": ", a pose"}.get(clip["kind"] or "", "")
        source_suffix = f", against {clip['comparison']['armature']}" if clip["comparison"] else ""
        name = action.name if action else clip["action"]
        widgets.draw_paragraph(context, column, f"{name}, {frames}{kind_suffix}{source_suffix}")
        widgets.draw_paragraph(context, column, _format_finding_counts(result))
    if clip["error"]:
        widgets.draw_paragraph(context, column, clip["error"])
    for note in clip["notes"]:
        widgets.draw_paragraph(context, column, note, "INFO")


def _format_finding_counts(result: Result) -> str:
    if result.is_stale:
        return "Changed since it was scored"
    severities = [finding["severity"] for finding in result.clip["findings"]]
    counts = [widgets.format_count(severities.count(name), name) for name in ("error", "warning") if name in severities]
    return ", ".join(counts) or "No errors or warnings"


CLASSES = (MOTION_JUDGE_PT_main,)
