"""Display options, in the sidebar and in a popover in the header of each animation editor."""

from typing import Any

from bpy.types import Context, Panel

from ..store.selection import selection
from ..store.timeline_mapping import list_instances
from . import widgets

HEADER_TYPES = ("DOPESHEET_HT_header", "GRAPH_HT_header", "NLA_HT_header")


class _DisplayOptions:
    layout: Any

    def draw(self, context: Context) -> None:
        display, layout = context.window_manager.motion_judge.display, self.layout
        layout.prop(display, "show_heatmap")
        column = layout.column()
        column.active = display.show_heatmap
        column.column(align=True).prop(display, "mode", expand=True)
        column = column.column(align=True)
        for name in ("show_limbs", "show_contacts", "show_legend"):
            column.prop(display, name)
        column = layout.column(align=True)
        column.label(text="Viewport")
        for name in ("show_strip", "show_tint", "show_slides", "show_intersections", "show_ghost", "use_framing"):
            column.prop(display, name)
        column.label(text="Centre of Mass")
        column.prop(display, "weight_mode", text="")


class MOTION_JUDGE_PT_display(_DisplayOptions, widgets.ArmatureSubpanel, Panel):
    bl_label = "Display"
    bl_options = widgets.DEFAULT_CLOSED


class MOTION_JUDGE_PT_popover(_DisplayOptions, Panel):
    """What Motion Judge shows"""

    bl_label = "Motion Judge"
    bl_space_type = "DOPESHEET_EDITOR"
    bl_region_type = "HEADER"


def draw_header_buttons(header: Any, context: Context) -> None:
    armature, display = selection.get_armature(context), context.window_manager.motion_judge.display
    if armature and context.area.ui_type != "DRIVERS" and list_instances(context.scene, armature):
        row = header.layout.row(align=True)
        row.prop(display, "show_heatmap", text="", icon="SEQ_HISTOGRAM")
        widgets.draw_contact_mode_button(context, row, text="")
        row.popover("MOTION_JUDGE_PT_popover", text="")


CLASSES = (MOTION_JUDGE_PT_display, MOTION_JUDGE_PT_popover)
