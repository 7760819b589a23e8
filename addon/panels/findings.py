"""Lists the findings by check, and the frame ranges that the user has marked as intended."""

from typing import Any

from bpy.types import Context, Panel, UILayout, UIList

from ..operators.fix import get_fix_name
from ..properties import SEVERITY_ICONS
from ..scene import stored_settings
from ..store import finding_details
from ..store.results import Result
from ..store.selection import selection
from ..store.timeline_mapping import get_scene_mapping
from ..tasks.range_loop import range_loop
from . import widgets

INTENDED_BUTTON_WIDTH = 3.6  # in UI units
MAX_GROUP_ROW_COUNT, MAX_FINDING_ROW_COUNT = 5, 4
CHECK_COLUMN_FRACTION, BODY_PART_COLUMN_FRACTION = 0.82, 0.67  # of the row's width


class _FindingList:
    """A list with one item for each finding of the result, of which `list_visible_indices` selects the rows."""

    bitflag_filter_item: int

    def list_visible_indices(self, context: Context) -> list[int]:
        raise NotImplementedError

    def draw_filter(self, _context: Context, layout: UILayout) -> None:
        layout.label(text="The filters are above.")

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        visible_indices = set(self.list_visible_indices(context))
        return [self.bitflag_filter_item * (index in visible_indices) for index in range(len(getattr(data, name)))], []


class MOTION_JUDGE_UL_finding_groups(_FindingList, UIList):
    """One row for each check, represented by its worst finding."""

    def list_visible_indices(self, context: Context) -> list[int]:
        return [group[0] for group in selection.group_finding_indices(context).values()]

    def draw_item(
        self, context: Context, layout: UILayout, _data: Any, _row: Any, _icon: int, _owner: Any, _name: str, index: int
    ) -> None:
        finding = _get_result(context).clip["findings"][index]
        split = layout.split(factor=CHECK_COLUMN_FRACTION)
        split.label(text=widgets.format_check_name(finding["check"]), icon=SEVERITY_ICONS[finding["severity"]])
        count = len(selection.group_finding_indices(context)[finding["check"]])
        widgets.draw_right_aligned(split, str(count), is_dimmed=False)


class MOTION_JUDGE_UL_findings(_FindingList, UIList):
    """The findings of the selected check."""

    def list_visible_indices(self, context: Context) -> list[int]:
        finding = selection.get_finding(context)
        return selection.group_finding_indices(context)[finding["check"]] if finding else []

    def draw_item(
        self, context: Context, layout: UILayout, _data: Any, _row: Any, _icon: int, _owner: Any, _name: str, index: int
    ) -> None:
        result = _get_result(context)
        finding = result.clip["findings"][index]
        split = layout.split(factor=BODY_PART_COLUMN_FRACTION)
        body_part = finding_details.format_body_part(result.clip, finding)
        split.label(text=body_part, icon=SEVERITY_ICONS[finding["severity"]], translate=False)
        widgets.draw_right_aligned(split, finding_details.format_size(finding), is_dimmed=result.is_stale)


class MOTION_JUDGE_PT_findings(widgets.Subpanel, Panel):
    bl_label = "Findings"

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(result and (result.clip["findings"] or _get_intended_ranges(result)))

    def draw_header_preset(self, context: Context) -> None:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        visible_count, total = len(selection.list_finding_indices(context)), len(result.clip["findings"])
        self.layout.label(text=f"{total}  " if visible_count == total else f"{visible_count} of {total}  ")

    def draw(self, context: Context) -> None:
        layout = self.layout
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        if result.clip["findings"]:
            _draw_finding_lists(context, layout, result)
        if finding := selection.get_finding(context):
            to_scene = get_scene_mapping(context.scene, result.reference.armature, result)
            first, last = to_scene.map_range(finding["start"], finding["end"])
            frames = f"Frame{'s' * (first != last)} {widgets.format_frame_range(first, last)}"
            widgets.draw_paragraph(context, layout, f"{frames}: {finding['message']}")
        if ranges := _get_intended_ranges(result):
            result_to_scene = get_scene_mapping(context.scene, result.reference.armature, result)
            owner_to_scene = result.to_owner.inverse.compose_with(result_to_scene)
            column = layout.box().column(align=True)
            column.label(text="Intended")
            for index, (check, first, last) in enumerate(ranges):
                frames = widgets.format_frame_range(*owner_to_scene.map_range(first, last))
                row = column.row()
                widgets.draw_paragraph(
                    context, row, f"{widgets.format_check_name(check)}, {frames}", "DOT", button_count=1
                )
                row.operator("motion_judge.unintend", text="", icon="X", emboss=False).index = index


def _draw_finding_lists(context: Context, layout: UILayout, result: Result) -> None:
    state, finding = context.window_manager.motion_judge, selection.get_finding(context)
    for _ in range(len(result.clip["findings"]) - len(state.findings)):  # the filter hides any surplus items
        state.findings.add()
    row = layout.row(align=True)
    row.prop(state, "severities", icon_only=True)
    row.separator()
    row.prop(state, "search", text="", icon="VIEWZOOM", placeholder="Filter")
    row.separator()
    row.operator("motion_judge.previous_finding", text="", icon="TRIA_UP")
    row.operator("motion_judge.next_finding", text="", icon="TRIA_DOWN")
    if not finding:
        return
    row = layout.row(align=True)  # above the lists, so that its position is the same for every finding
    row.operator("motion_judge.fix_finding", text=get_fix_name(result, finding) or "No Fix")
    compact_row = row.row(align=True)
    compact_row.ui_units_x = INTENDED_BUTTON_WIDTH
    compact_row.operator("motion_judge.intend", text="Intended")
    row.operator("motion_judge.loop_finding", text="", icon="FILE_REFRESH", depress=range_loop.is_active(context.scene))
    groups, column = selection.group_finding_indices(context), layout.column(align=True)
    for list_type, index_name, row_count in (
        ("MOTION_JUDGE_UL_finding_groups", "group_index", min(len(groups), MAX_GROUP_ROW_COUNT)),
        ("MOTION_JUDGE_UL_findings", "finding_index", min(len(groups[finding["check"]]), MAX_FINDING_ROW_COUNT)),
    ):
        column.template_list(list_type, "", state, "findings", state, index_name, rows=row_count, maxrows=row_count)


def _get_result(context: Context) -> Result:
    result: Any = selection.get_result(context)  # the panel's `poll` guarantees a result
    return result


def _get_intended_ranges(result: Result) -> list[list[Any]]:
    return stored_settings.get_intended_ranges(owner) if (owner := result.reference.owner) else []


CLASSES = (MOTION_JUDGE_UL_finding_groups, MOTION_JUDGE_UL_findings, MOTION_JUDGE_PT_findings)
