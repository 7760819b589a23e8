"""Draws the heatmap's lanes in the Timeline, the Dope Sheet, the Graph Editor and the NLA editor."""

from functools import lru_cache

import blf
import bpy
import gpu
import numpy as np
from bpy.types import Context

from ..store import hit_regions
from ..store.selection import selection
from ..store.timeline_mapping import list_instances
from . import lane_layout, lane_painter, lanes, primitives
from .lane_layout import LaneLayout

# Sizes in pixels at a UI scale of 1.
FONT_SIZE, MIN_LABELLED_LANE_HEIGHT = 9, 9
LABEL_GAP, LABEL_RIGHT_MARGIN, LABEL_BASELINE_OFFSET = 5, lane_layout.SCROLLBAR_SIZE + 6, 3
LEGEND_PADDING, LEGEND_BASELINE, SWATCH_SIZE, SWATCH_TEXT_OFFSET, LEGEND_ENTRY_SPACING = 4, 5, 8, 11, 20


def draw_overlay() -> None:
    """Draw the lanes below the ruler. This runs before Blender draws the ruler, so that they cannot cover it."""
    if not lane_layout.uses_ruler(bpy.context):
        _draw_instances(bpy.context)


def draw_ruler_overlay() -> None:
    """Draw the top lane on the ruler, in an editor that has no other space for it."""
    if lane_layout.uses_ruler(bpy.context):
        _draw_instances(bpy.context)


def _draw_instances(context: Context) -> None:
    state, region = context.window_manager.motion_judge, context.region
    armature = state.display.show_heatmap and context.area.ui_type != "DRIVERS" and selection.get_armature(context)
    left, right = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))
    drawn_lanes: list[hit_regions.DrawnLane] = []
    rightmost = None
    for instance in list_instances(context.scene, armature) if armature and left < right else ():
        if instance.result.heat and instance.first_frame < right and instance.last_frame > left:
            result_lanes = lane_painter.get_lanes(instance.result, state)
            layout = lane_layout.compute_layout(context, result_lanes, state.display.show_legend)
            new_lanes = lane_painter.draw_lanes(region, instance, layout, (left, right), 0, region.width)
            drawn_lanes += new_lanes
            if new_lanes and new_lanes[0].right > 0 and (not rightmost or new_lanes[0].right >= rightmost[0]):
                rightmost = new_lanes[0].right, layout, instance.result.is_stale
    hit_regions.set_drawn_lanes(region, drawn_lanes)
    if rightmost:
        previous_blend = gpu.state.blend_get()
        with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
            lane_painter.load_pixel_projection(region)
            _draw_labels(context, *rightmost)
        gpu.state.blend_set(previous_blend)


def _draw_labels(context: Context, end_x: float, layout: LaneLayout, is_stale: bool) -> None:
    """Draw the legend and the lane labels, which start after `end_x` unless that would put them outside the region."""
    ui_scale = context.preferences.system.ui_scale
    max_x = context.region.width - LABEL_RIGHT_MARGIN * ui_scale
    blf.size(0, FONT_SIZE * ui_scale)
    min_height = MIN_LABELLED_LANE_HEIGHT * ui_scale
    labels = [(lane.label, y + height / 2) for lane, y, height in layout.rows if height >= min_height]
    if is_stale and labels:
        labels[-1] = "Stale", labels[-1][1]
    x = min(end_x + LABEL_GAP * ui_scale, max_x - max((blf.dimensions(0, text)[0] for text, _ in labels), default=0))
    if labels and x < end_x:  # the labels overlap the lanes
        top = layout.rows[-1][1] + layout.rows[-1][2]
        box = x - LABEL_GAP * ui_scale, layout.rows[0][1], context.region.width, top, primitives.BACKGROUND_COLOUR
        primitives.draw_rectangles([box])
    for text, centre_y in labels:
        primitives.draw_text(text, x, centre_y - LABEL_BASELINE_OFFSET * ui_scale)
    if layout.legend_y is not None:
        top_lane, bottom_lane = layout.rows[-1][0], layout.rows[0][0]
        entries, width, swatches = _build_legend(top_lane.label, bottom_lane.kind == "foot", ui_scale)
        gpu.state.blend_set("ALPHA")  # `blf.draw` disables blending
        gpu.matrix.translate((round(max(min(end_x, max_x) - width, 0)), layout.legend_y))
        swatches.draw(lane_painter.get_shader())
        for text, offset in entries:
            primitives.draw_text(text, offset, LEGEND_BASELINE * ui_scale)


@lru_cache(maxsize=8)
def _build_legend(
    lane_label: str, include_contacts: bool, ui_scale: float
) -> tuple[list[tuple[str, float]], float, gpu.types.GPUBatch]:
    """Return each text with its x offset in pixels, the total width, and a batch of the background and swatches."""
    entries, swatches, x = [], [], LEGEND_PADDING * ui_scale
    bottom, top = LEGEND_PADDING * ui_scale, (LEGEND_PADDING + SWATCH_SIZE) * ui_scale
    for text, colour in lanes.build_legend_entries(lane_label, include_contacts):
        swatches.append(
            lane_painter.build_quads(np.array([x, x + SWATCH_SIZE * ui_scale]).round(), np.array([colour]), bottom, top)
        )
        entries.append((text, x + SWATCH_TEXT_OFFSET * ui_scale))
        x += LEGEND_ENTRY_SPACING * ui_scale + blf.dimensions(0, text)[0]
    width, height = x - LABEL_GAP * ui_scale, lane_layout.LEGEND_HEIGHT * ui_scale
    background = lane_painter.build_quads(
        np.array([0, width]), np.array([lanes.CONTACT_COLOURS["lifted"]]), 0, height, lane_painter.OVERLAP_ALPHA
    )
    return entries, width, lane_painter.build_batch([background, *swatches])


def clear_caches() -> None:
    _build_legend.cache_clear()
    lane_painter.clear_caches()
    hit_regions.clear_drawn_lanes()
