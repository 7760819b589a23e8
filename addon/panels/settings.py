"""Panels for the scoring settings, the inferred values, the bone mapping and the skipped checks."""

from typing import Any

from bpy.types import ID, Context, Panel, UILayout

from ..client.messages import SkippedCheck
from ..properties import ROLE_GROUPS
from ..scene import stored_settings
from ..store.selection import selection
from . import widgets


class MOTION_JUDGE_PT_settings(widgets.ArmatureSubpanel, Panel):
    bl_label = "Settings"
    bl_options = widgets.DEFAULT_CLOSED

    def draw(self, context: Context) -> None:
        armature: Any = selection.get_armature(context)  # `poll` guarantees an armature
        if column := _create_settings_column(context, self.layout, armature, "ARMATURE_DATA"):
            settings = armature.motion_judge
            column.prop(settings, "profile", placeholder="Humanoid")
            column.prop(settings, "preset")
            row = column.row(heading="Floor")
            row.prop(settings, "use_floor", text="")
            floor_row = row.row()
            floor_row.active = settings.use_floor
            floor_row.prop(settings, "floor", text="")
            column.prop(settings, "ground", placeholder="Flat floor")
        action = selection.get_action(context)
        if action and (column := _create_settings_column(context, self.layout, action, "ACTION")):
            settings = action.motion_judge
            column.prop(settings, "loop")
            column.prop(settings, "use_treadmill")
            treadmill_column = column.column(align=True)
            treadmill_column.active = settings.use_treadmill
            treadmill_column.prop(settings, "speed")
            treadmill_column.prop(settings, "direction")


class _SettingsSubpanel(widgets.SidebarPanel):
    bl_parent_id = "MOTION_JUDGE_PT_settings"


class MOTION_JUDGE_PT_judged(_SettingsSubpanel, Panel):
    bl_label = "As Judged"

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(result and result.heat)

    def draw(self, context: Context) -> None:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        clip, treadmill = result.clip, result.clip["treadmill"]
        rows = {
            "Preset": clip["preset"] and clip["preset"].title(),
            "Floor": None if clip["floor"] is None else f"{round(clip['floor'], 2) + 0:.2f} m",  # + 0 avoids "-0.00"
            "Treadmill": treadmill and f"{treadmill['speed']:.2f} m/s, {round(treadmill['direction'])}°",
            "Device": clip["device"],
        }
        widgets.draw_table(self.layout, rows)


class MOTION_JUDGE_PT_mapping(_SettingsSubpanel, Panel):
    bl_label = "Bone Mapping"
    bl_options = widgets.DEFAULT_CLOSED

    @classmethod
    def poll(cls, context: Context) -> bool:
        return selection.get_active_armature(context) is not None

    def draw(self, context: Context) -> None:
        armature: Any = selection.get_active_armature(context)  # `poll` guarantees an armature
        layout = widgets.create_form_column(self.layout)
        layout.enabled = stored_settings.is_editable(armature)
        if not selection.get_result(context):
            widgets.draw_paragraph(context, layout, "Score to see the bones that are found.", "INFO")
        for group, roles in ROLE_GROUPS.items():
            column = layout.column(align=True)
            column.label(text=group)
            for role in roles:
                column.prop_search(context.window_manager.motion_judge.roles, role, armature.data, "bones")
        layout.operator("motion_judge.reset_mapping", icon="LOOP_BACK")


class MOTION_JUDGE_PT_not_checked(widgets.Subpanel, Panel):
    bl_label = "Not Checked"
    bl_options = widgets.DEFAULT_CLOSED

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(_list_skipped_checks(context))

    def draw_header_preset(self, context: Context) -> None:
        self.layout.label(text=f"{len(_list_skipped_checks(context))}  ")

    def draw(self, context: Context) -> None:
        checks_by_reason: dict[str, list[str]] = {}
        for skipped in _list_skipped_checks(context):
            checks_by_reason.setdefault(skipped["reason"], []).append(widgets.format_check_name(skipped["check"]))
        for reason, checks in checks_by_reason.items():
            widgets.draw_paragraph(context, self.layout, f"{', '.join(checks)}: {reason}", "DOT")


def _list_skipped_checks(context: Context) -> list[SkippedCheck]:
    """Return the skipped checks of the displayed result, including FMD if it was not measured."""
    result = selection.get_result(context)
    if not result:
        return []
    skipped_checks, fmd = result.clip["not_checked"], result.clip["fmd"]
    if fmd and fmd["reason"]:
        return [*skipped_checks, SkippedCheck(check="motion_distance", reason=fmd["reason"])]
    return skipped_checks


def _create_settings_column(context: Context, layout: UILayout, owner: ID, icon: str) -> UILayout | None:
    """Draw the name of `owner`, and return a column for its settings, or None if `owner` is linked and read-only."""
    layout.label(text=owner.name, icon=icon, translate=False)
    if not stored_settings.is_editable(owner):
        widgets.draw_paragraph(context, layout, "Linked, so set it in its own file or in motion-judge.toml.", "LINKED")
        return None
    return widgets.create_form_column(layout)


CLASSES = (MOTION_JUDGE_PT_not_checked, MOTION_JUDGE_PT_settings, MOTION_JUDGE_PT_judged, MOTION_JUDGE_PT_mapping)
