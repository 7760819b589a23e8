"""Panels that compare the armature with its retargeting source, and with an FMD reference set."""

from typing import Any

from bpy.types import Context, Panel, UILayout

from ..client.messages import FmdReply, FmdResult, SetSummary
from ..scene import stored_settings
from ..store.selection import selection
from ..tasks.fmd import fmd_reports
from . import statistics, widgets

MIN_SET_CLIP_COUNT = 30  # a few clips have neighbourhoods so wide that precision and recall are near 100%


class MOTION_JUDGE_PT_compare(widgets.ArmatureSubpanel, Panel):
    bl_label = "Compare with Source"
    bl_options = widgets.DEFAULT_CLOSED

    def draw(self, context: Context) -> None:
        layout = self.layout
        armature: Any = selection.get_armature(context)  # `poll` guarantees an armature
        if not stored_settings.is_editable(armature):
            widgets.draw_paragraph(context, layout, "The armature is linked. Make a library override of it.", "LINKED")
            return
        layout.prop(armature.motion_judge, "source", text="", icon="ARMATURE_DATA", placeholder="Source armature")
        row = layout.row()
        row.operator("motion_judge.compare", icon="PLAY")
        row.operator("motion_judge.repair", icon="MODIFIER")


class MOTION_JUDGE_PT_fmd(widgets.ArmatureSubpanel, Panel):
    bl_label = "Motion Distance (FMD)"
    bl_options = widgets.DEFAULT_CLOSED

    def draw(self, context: Context) -> None:
        state, column = context.window_manager.motion_judge, widgets.create_form_column(self.layout)
        armature: Any = selection.get_armature(context)  # `poll` guarantees an armature
        column.prop(state, "fmd_span")
        column.prop(state, "fmd_folder", placeholder="Built-in")
        column.row().prop(state, "fmd_body", expand=True)
        self.layout.operator("motion_judge.fmd", icon="PLAY")
        if report := fmd_reports.get(armature.session_uid):
            _draw_report(context, self.layout.box(), report)


def _draw_report(context: Context, box: UILayout, report: FmdReply) -> None:
    (result,), reference = report["results"], report["reference"]
    if error := result["error"]:
        widgets.draw_paragraph(context, box, error[0].upper() + error[1:], "ERROR")
        return
    for sentence in describe_set(result, reference):
        widgets.draw_paragraph(context, box, sentence)
    if result["too_short"]:
        widgets.draw_paragraph(context, box, f"Too short to count: {result['too_short']}.", "INFO")
    if exclusions := result["left_out"] + reference["left_out"]:
        widgets.draw_paragraph(context, box, f"Left out: {len(exclusions)}. {exclusions[0]}", "ERROR")


def describe_set(result: FmdResult, reference: SetSummary) -> list[str]:
    """Return one sentence for each figure of `result` that is meaningful for the amount of motion."""
    sentences = [
        f"Measured: {_format_set_size(result)}, against {_format_set_size(reference)}.",
        statistics.describe_distance(result["fmd"], result["noise_floor"]),
    ]
    if result["seconds"] < statistics.MIN_FMD_SECONDS:
        sentences.append("With so little motion, only a gross difference shows.")
    if result["clips"] >= MIN_SET_CLIP_COUNT:
        sentences.append(f"{result['precision']:.0%} of it resembles motion in the reference.")
        sentences.append(f"It covers {result['recall']:.0%} of the reference's variety.")
    return sentences


def _format_set_size(summary: SetSummary) -> str:
    return f"{widgets.format_count(summary['clips'], 'clip')} ({summary['seconds']:.0f} s)"


CLASSES = (MOTION_JUDGE_PT_compare, MOTION_JUDGE_PT_fmd)
