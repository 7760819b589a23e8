"""Draws the whole clip's heat and foot contacts as a strip along the bottom of the 3D Viewport."""

import blf
import bpy
from bpy.types import Context

from ..store import hit_regions
from ..store.results import Result
from ..store.selection import selection
from ..store.timeline_mapping import TimelineInstance, get_scene_mapping, list_instances
from . import lane_painter, primitives
from .lane_layout import LaneLayout

# Sizes in pixels at a UI scale of 1. The bottom margin leaves room for the collapsed Adjust Last Operation panel.
BOTTOM_MARGIN, SIDE_MARGIN, PADDING, MIN_LANE_WIDTH = 34, 12, 5, 120
LANE_HEIGHTS = {"main": 16, "foot": 12}
FONT_SIZE, BASELINE_OFFSET, CAPTION_HEIGHT, CAPTION_BASELINE = 10, 3, 15, 4
PLAYHEAD_HALF_WIDTH, FINDING_BAR_HEIGHT = 1, 2
EDITING_BACKGROUND_COLOUR: primitives.Rgba = (0.16, 0.32, 0.22, 0.95)
EDITING_CAPTION = "Editing contacts: drag a bar, its ends or a gap. Ctrl+click removes. Esc finishes."


def draw_overlay() -> None:
    context = bpy.context
    hit_regions.set_drawn_lanes(context.region, [])
    display = context.window_manager.motion_judge.display
    result = display.show_strip and context.space_data.overlay.show_overlays and selection.get_result(context)
    armature = result and result.heat and result.reference.armature
    if result and armature and any(instance.result is result for instance in list_instances(context.scene, armature)):
        _draw_strip(context, TimelineInstance(result, get_scene_mapping(context.scene, armature, result)))


def get_top_edge(context: Context) -> float:
    """Return the y coordinate of the strip's upper edge in device pixels, or 0 if the viewport has no strip."""
    top = max((lane.top for lane in hit_regions.list_drawn_lanes(context.region)), default=0)
    return top and top + CAPTION_HEIGHT * context.preferences.system.ui_scale


def _draw_strip(context: Context, instance: TimelineInstance) -> None:
    state, ui_scale, result = context.window_manager.motion_judge, context.preferences.system.ui_scale, instance.result
    top_lane, *other_lanes = lane_painter.get_lanes(result, state)
    left, right, bottom = _get_free_bounds(context)
    padding, rows = round(PADDING * ui_scale), []
    top = bottom + padding
    for lane in reversed([top_lane, *(lane for lane in other_lanes if lane.kind == "foot")]):
        rows.append((lane, top, round(LANE_HEIGHTS[lane.kind] * ui_scale)))
        top += rows[-1][2]
    blf.size(0, FONT_SIZE * ui_scale)
    lane_left = left + 2 * padding + round(max(blf.dimensions(0, lane.label)[0] for lane, _, _ in rows))
    lane_width = right - padding - lane_left
    if lane_width < MIN_LANE_WIDTH * ui_scale:
        return
    background = EDITING_BACKGROUND_COLOUR if state.is_editing_contacts else primitives.BACKGROUND_COLOUR
    primitives.draw_rectangles([(left, bottom, right, top + CAPTION_HEIGHT * ui_scale, background)])
    clip = result.clip
    first, last = sorted(map(instance.to_scene, (clip["first_frame"] - 0.5, clip["last_frame"] + 0.5)))
    layout = LaneLayout(tuple(rows), is_clear_of_keyframes=True, legend_y=None)
    drawn_lanes = lane_painter.draw_lanes(context.region, instance, layout, (first, last), lane_left, lane_width)
    hit_regions.set_drawn_lanes(context.region, drawn_lanes)
    if drawn_lanes:
        _draw_marks(context, drawn_lanes[-1], bottom + padding)
    for lane, y, height in rows:
        primitives.draw_text(lane.label, left + padding, y + height / 2 - BASELINE_OFFSET * ui_scale)
    first_text, last_text = map(str, instance.to_scene.map_range(clip["first_frame"], clip["last_frame"]))
    y, last_width = top + CAPTION_BASELINE * ui_scale, blf.dimensions(0, last_text)[0]
    primitives.draw_text(first_text, lane_left, y)
    primitives.draw_text(last_text, lane_left + lane_width - last_width, y)
    caption = EDITING_CAPTION if state.is_editing_contacts else _get_caption(result)
    if (free_width := lane_width - blf.dimensions(0, caption)[0]) > 2 * (last_width + padding):
        primitives.draw_text(caption, lane_left + free_width / 2, y)


def _get_caption(result: Result) -> str:
    action = result.reference.action
    return (action.name if action else result.clip["action"] or "") + " (stale)" * result.is_stale


def _draw_marks(context: Context, top_lane: hit_regions.DrawnLane, bottom: int) -> None:
    """Draw the playhead across all lanes, and a bar above the frames of the selected finding."""
    ui_scale, top = context.preferences.system.ui_scale, top_lane.top
    rectangles: list[primitives.Rectangle] = []
    if finding := selection.get_finding(context):
        ends = sorted(top_lane.to_x(frame) for frame in (finding["start"] - 0.5, finding["end"] + 0.5))
        left, right = max(ends[0], top_lane.left), min(max(ends[1], ends[0] + 2), top_lane.right)
        rectangles.append((left, top, right, top + FINDING_BAR_HEIGHT * ui_scale, primitives.TEXT_COLOUR))
    x = round(top_lane.to_x(top_lane.to_scene.inverse(context.scene.frame_current_final)))
    if top_lane.left <= x <= top_lane.right:
        half_width = round(PLAYHEAD_HALF_WIDTH * ui_scale)
        rectangles.append((x - half_width - 1, bottom, x + half_width + 1, top, primitives.BACKGROUND_COLOUR))
        rectangles.append((x - half_width, bottom, x + half_width, top, (1, 1, 1, 1)))
    if rectangles:
        primitives.draw_rectangles(rectangles)


def _get_free_bounds(context: Context) -> tuple[int, int, int]:
    """Return the strip's left, right and bottom edges, clear of every panel that overlaps the viewport."""
    region, ui_scale = context.region, context.preferences.system.ui_scale
    left, right, bottom = 0, region.width, 0
    for other in (other for other in context.area.regions if min(other.width, other.height) > 1):
        if other.type in ("TOOLS", "UI") and other.alignment == "LEFT":
            left = max(left, other.x + other.width - region.x)
        elif other.type in ("TOOLS", "UI"):
            right = min(right, other.x - region.x)
        elif other.type == "HUD":  # Adjust Last Operation, which fits below the strip unless it is expanded
            if other.height > BOTTOM_MARGIN * ui_scale and other.y > 0:  # when hidden, it keeps its size at the origin
                left = max(left, other.x + other.width - region.x)
        elif other.alignment == "BOTTOM":
            bottom = max(bottom, other.y + other.height - region.y)
    margin = round(SIDE_MARGIN * ui_scale)
    return left + margin, right - margin, bottom + round(BOTTOM_MARGIN * ui_scale)
