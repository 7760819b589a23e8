"""The Style panel: the style map, drift, transfer and generation."""

from typing import Any

from bpy.types import Context, Panel, UILayout

from ..client.messages import StyleEntry
from ..store.selection import selection
from ..tasks.style import style_maps
from . import widgets


class MOTION_JUDGE_PT_style(widgets.ArmatureSubpanel, Panel):
    bl_label = "Style"
    bl_options = widgets.DEFAULT_CLOSED

    def draw(self, context: Context) -> None:
        layout, state = self.layout, context.window_manager.motion_judge
        armature: Any = selection.get_armature(context)  # `poll` guarantees an armature
        settings, entries = state.style, style_maps.get(armature.session_uid)
        row = layout.row(align=True)
        row.operator("motion_judge.style_map", icon="STICKY_UVS_DISABLE")
        if entries:
            row.prop(state.display, "show_map", text="", icon="HIDE_OFF" if state.display.show_map else "HIDE_ON")
            _draw_map_summary(context, layout.box(), entries)
        layout.separator()
        row = layout.row(align=True)
        row.prop(settings, "kind", icon_only=True, expand=True)
        if settings.kind == "FILE":
            row.prop(settings, "file", text="", placeholder="Style file")
        else:
            row.prop(settings, "action", text="", placeholder="Style action")
        layout.operator("motion_judge.style_drift")
        if (result := selection.get_result(context)) and (drift := result.clip.get("drift")):
            text = f"{drift['distance']:.2f} from '{drift['style']}'. Two different styles are about 1 apart."
            widgets.draw_paragraph(context, layout, text)
        layout.separator()
        layout.prop(settings, "variation", slider=True)
        row = layout.row(align=True)
        row.prop(settings, "strength", slider=True)
        row.operator("motion_judge.style_transfer")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(settings, "curve", text="", icon="CURVE_DATA", placeholder="Path")
        if not settings.curve:
            row.prop(settings, "seconds")
        row = column.row(align=True)
        row.prop(settings, "seed")
        row.operator("motion_judge.style_generate")


def _draw_map_summary(context: Context, box: UILayout, entries: dict[int, StyleEntry]) -> None:
    """Draw the outliers, and the nearest neighbours of the selected action. `entries` is keyed by action UID."""
    outliers = [entry["action"] for entry in entries.values() if entry["misfit"]]
    text = f"Unlike the rest: {', '.join(outliers)}" if outliers else "No action stands out."
    widgets.draw_paragraph(context, box, text, "ERROR" if outliers else "CHECKMARK")
    action = selection.get_action(context)
    if action and (entry := entries.get(action.session_uid)):
        neighbours = ", ".join(neighbour["action"] for neighbour in entry["neighbours"])
        widgets.draw_paragraph(context, box, entry["error"] or f"Nearest to '{entry['action']}': {neighbours}", "INFO")


CLASSES = (MOTION_JUDGE_PT_style,)
