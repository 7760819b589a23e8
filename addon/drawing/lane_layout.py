"""Selects the lanes that fit in an animation editor, and computes their vertical positions."""

from collections.abc import Sequence
from typing import NamedTuple

from bpy.types import Context

from .lanes import Lane

# All sizes are in pixels at a UI scale of 1. These are Blender's; the first two are measured from the lower edge.
SCROLLBAR_SIZE, MARKER_STRIP_HEIGHT = 11, 42
KEYFRAME_ROW_HEIGHT, RULER_HEIGHT = 22, 23

LANE_HEIGHTS = {"main": 14, "limb": 11, "foot": 11}
LEGEND_HEIGHT = 16
MIN_TOTAL_HEIGHT = 12  # of all lanes together; an editor with less space shows the top lane on its ruler
RULER_LANE_HEIGHT = 6  # fits under the ruler's numbers
CHANNEL_EDITOR_TOTAL_HEIGHT = 40  # beyond this, the lanes take at most half of an editor that lists channels
# The lane kinds to omit, and the fraction of their full height that the remaining lanes require. The first fit is used.
_LAYOUT_CANDIDATES = (((), 0.9), (("limb",), 0.3), (("limb", "foot"), 0))


class LaneLayout(NamedTuple):
    rows: tuple[tuple[Lane, int, int], ...]  # each lane with its lower edge and height in device pixels, bottom first
    is_clear_of_keyframes: bool
    legend_y: int | None  # the legend's lower edge, or None if it is hidden


def compute_layout(context: Context, lanes: Sequence[Lane], show_legend: bool) -> LaneLayout:
    """Fit `lanes`, ordered top to bottom. If space is short, omit the legend, then limb lanes, then foot lanes."""
    ui_scale, rows = context.preferences.system.ui_scale, []
    if uses_ruler(context):
        ruler_bottom = context.region.height - round(RULER_HEIGHT * ui_scale)
        return LaneLayout(((lanes[0], ruler_bottom, round(RULER_LANE_HEIGHT * ui_scale)),), True, None)
    bottom, available_height, is_clear_of_keyframes = _find_lane_area(context)
    for omitted_kinds, min_height_fraction in _LAYOUT_CANDIDATES:
        visible_lanes = [lane for lane in lanes if lane.kind not in omitted_kinds]
        full_height = sum(LANE_HEIGHTS[lane.kind] for lane in visible_lanes)
        if available_height >= min_height_fraction * full_height:
            break
    y = round(bottom * ui_scale)
    for lane in reversed(visible_lanes):
        height = max(int(LANE_HEIGHTS[lane.kind] * min(available_height / full_height, 1) * ui_scale), 1)
        rows.append((lane, y, height))
        y += height
    has_legend = show_legend and available_height >= full_height + LEGEND_HEIGHT
    return LaneLayout(tuple(rows), is_clear_of_keyframes, y if has_legend else None)


def uses_ruler(context: Context) -> bool:
    """Return whether the editor is too short for lanes, or is a Graph Editor, where a curve can be anywhere."""
    return context.area.type == "GRAPH_EDITOR" or _find_lane_area(context)[1] < MIN_TOTAL_HEIGHT


def _find_lane_area(context: Context) -> tuple[int, int, bool]:
    """Return the lower edge and the height of the area for lanes, and whether no keyframe can be drawn in it."""
    content_height = int(context.region.height / context.preferences.system.ui_scale) - RULER_HEIGHT
    has_markers = context.space_data.show_markers and bool(context.scene.timeline_markers)
    bottom = MARKER_STRIP_HEIGHT if has_markers else SCROLLBAR_SIZE + 2
    height = content_height - KEYFRAME_ROW_HEIGHT - bottom
    if context.area.ui_type == "TIMELINE" or height < MIN_TOTAL_HEIGHT:
        return bottom, height, True
    return bottom, max(min(height, CHANNEL_EDITOR_TOTAL_HEIGHT), (content_height - bottom) // 2), False
