"""The Fix panel, with the messages of the last fix and the foot contact editor."""

from itertools import zip_longest
from typing import Any

import bpy
from bpy.types import Context, Panel, UILayout

from ..drawing.lanes import get_foot_label
from ..operators.fix import get_last_fix_settings, list_selected_checks
from ..operators.fix_settings import draw_fix_settings
from ..operators.versions import get_active_backup, get_active_pair
from ..scene import actions, keying
from ..store import contact_overrides
from ..store.results import FixSummary, find_by_uid
from ..store.selection import selection
from ..store.timeline_mapping import get_scene_mapping
from ..tasks.fix_all import FixAllSummary, get_summary
from . import widgets

MAX_MESSAGE_COUNT = 4


class MOTION_JUDGE_PT_fix(widgets.Subpanel, Panel):
    bl_label = "Fix"

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(result and result.heat)

    def draw(self, context: Context) -> None:
        layout, state = self.layout, context.window_manager.motion_judge
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(state, "fix_kind", text="")
        row.prop(state, "fix_span", text="", icon="NONE")
        column.operator("motion_judge.fix", icon="MODIFIER")
        if state.fix_kind != "ALL":
            layout.prop(state, "is_forced")
        column = layout.column(align=True)
        column.operator("motion_judge.fix_all_actions", icon="NLA")
        column.operator("motion_judge.simplify", icon="IPO_BEZIER")
        _draw_messages(context, layout, result.fix)
        _draw_versions(context, layout)
        if summary := get_summary(result.reference.armature):
            _draw_summary(context, layout.box(), summary)


def _draw_messages(context: Context, layout: UILayout, summary: FixSummary) -> None:
    """Draw the notes, such as the changed frames, then the findings that remain, then those that were fixed."""
    entries = sorted(
        zip_longest(summary.get("messages", []), summary.get("outcomes", [])),
        key=lambda entry: (entry[1] is not None, entry[1] == "fixed"),
    )
    for message, status in entries[:MAX_MESSAGE_COUNT]:
        widgets.draw_paragraph(context, layout, message, "CHECKMARK" if status == "fixed" else "INFO")
    if len(entries) > MAX_MESSAGE_COUNT:
        layout.label(text=f"And {len(entries) - MAX_MESSAGE_COUNT} more.", icon="BLANK1")


def _draw_versions(context: Context, layout: UILayout) -> None:
    if pair := get_active_pair(context):
        is_original_active = actions.get_active_action(selection.get_armature(context)) == pair[0]
        column = layout.column(align=True)
        column.operator("motion_judge.toggle_original", text="Show Original", depress=is_original_active)
        row = column.row(align=True)
        row.operator("motion_judge.apply_fixes", text="Apply")
        row.operator("motion_judge.convert_to_layer", text="To Layer")
        widgets.draw_paragraph(context, layout, f"The original is kept as '{pair[0].name}'.", "DUPLICATE")
    elif backup := get_active_backup(context):
        layout.operator("motion_judge.restore_backup", icon="LOOP_BACK")
        widgets.draw_paragraph(context, layout, f"The original is kept as '{backup.name}'.", "DUPLICATE")


def _draw_summary(context: Context, layout: UILayout, summary: FixAllSummary) -> None:
    fixed_outcomes = [outcome for outcome in summary.outcomes if outcome.fixed_uid]
    clean_count = summary.action_count - len(summary.outcomes)
    heading = f"Changed {len(fixed_outcomes)} of {summary.action_count} actions. {clean_count} had nothing to fix."
    widgets.draw_paragraph(context, layout, heading)
    if any(keying.get_original_action(find_by_uid(bpy.data.actions, outcome.fixed_uid)) for outcome in fixed_outcomes):
        layout.operator("motion_judge.apply_fixes", text="Apply All").use_all_actions = True
    for name, fixed_uid, (before, after), reason in summary.outcomes:
        change = "fixed" if before is None or after is None else f"{before:.0f} to {after:.0f}"
        text = change if fixed_uid else reason.partition(". ")[0]
        widgets.draw_paragraph(context, layout, f"{name}: {text}", "CHECKMARK" if fixed_uid else "INFO")


class MOTION_JUDGE_PT_fix_settings(widgets.SidebarPanel, Panel):
    bl_label = "Fix Settings"
    bl_parent_id = "MOTION_JUDGE_PT_fix"
    bl_options = widgets.DEFAULT_CLOSED

    def draw(self, context: Context) -> None:
        draw_fix_settings(self.layout, get_last_fix_settings(context), list_selected_checks(context))


class MOTION_JUDGE_PT_contacts(widgets.SidebarPanel, Panel):
    bl_label = "Foot Contacts"
    bl_parent_id = "MOTION_JUDGE_PT_fix"
    bl_options = widgets.DEFAULT_CLOSED

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(result and result.clip["view"]["contacts"] and result.clip["rig"])

    def draw(self, context: Context) -> None:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        to_scene = get_scene_mapping(context.scene, result.reference.armature, result)
        frame = round(to_scene.inverse(context.scene.frame_current))
        widgets.draw_contact_mode_button(context, self.layout)
        for bone, intervals in contact_overrides.get_contacts(result).items():
            interval = contact_overrides.find_interval(intervals, frame)
            status = widgets.format_frame_range(*to_scene.map_range(*interval)) if interval else "Lifted"
            column = self.layout.column(align=True)
            row = column.row()
            row.label(text=get_foot_label(result.clip, bone))
            widgets.draw_right_aligned(row, status)
            row = column.row(align=True)
            for operation, text in (("START", "Start"), ("END", "End"), ("TOGGLE", "Lift" if interval else "Plant")):
                button = row.operator("motion_judge.edit_contact", text=text)
                button.bone, button.how = bone, operation
        self.layout.operator("motion_judge.reset_contacts", icon="LOOP_BACK")


CLASSES = (MOTION_JUDGE_PT_fix, MOTION_JUDGE_PT_fix_settings, MOTION_JUDGE_PT_contacts)
