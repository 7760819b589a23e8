"""Draws an armature's style map in the lower left corner of the 3D Viewport."""

from typing import NamedTuple

import blf
import bpy

from ..store.selection import selection
from ..tasks.style import style_maps
from . import lanes, primitives, strip_overlay
from .primitives import BACKGROUND_COLOUR, Rgba

# Sizes in pixels at a UI scale of 1.
MAP_HEIGHT, MARGIN, BOTTOM_MARGIN, POINT_RADIUS = 280, 64, 12, 3
FONT_SIZE, LINE_HEIGHT, BASELINE_OFFSET = 10, 11, 3.5
# In map heights. The right part of the background is left free for labels.
BACKGROUND_WIDTH, PLOT_CENTRE, PLOT_HALF_SIZE = 1.35, (0.55, 0.5), (0.45, 0.44)
DEFAULT_COLOUR: Rgba = (0.6, 0.7, 0.85, 1)
SELECTED_COLOUR: Rgba = (1, 1, 1, 1)
OUTLIER_COLOUR: Rgba = (*lanes.CONTACT_COLOURS["sliding"], 1)


class _Point(NamedTuple):
    x: float  # in device pixels
    y: float
    colour: Rgba
    label: str


def draw_overlay() -> None:
    context = bpy.context
    is_enabled = context.window_manager.motion_judge.display.show_map and context.space_data.overlay.show_overlays
    armature = is_enabled and style_maps and selection.get_armature(context)
    entries = style_maps.get(armature.session_uid) if armature else None
    if not entries:
        return
    ui_scale, action = context.preferences.system.ui_scale, selection.get_action(context)
    selected_uid = action.session_uid if action else None
    strip_top = strip_overlay.get_top_edge(context)
    height = min(MAP_HEIGHT * ui_scale, context.region.height - strip_top - 2 * MARGIN * ui_scale)
    left, bottom, radius = MARGIN * ui_scale, strip_top + BOTTOM_MARGIN * ui_scale, POINT_RADIUS * ui_scale
    points = [
        _Point(
            left + height * (PLOT_CENTRE[0] + PLOT_HALF_SIZE[0] * entry["xy"][0]),
            bottom + height * (PLOT_CENTRE[1] + PLOT_HALF_SIZE[1] * entry["xy"][1]),
            SELECTED_COLOUR if action_uid == selected_uid else OUTLIER_COLOUR if entry["misfit"] else DEFAULT_COLOUR,
            entry["action"],
        )
        for action_uid, entry in entries.items()
        if entry["status"] == "mapped"
    ]
    points.sort(key=lambda point: (SELECTED_COLOUR, OUTLIER_COLOUR, DEFAULT_COLOUR).index(point.colour))
    rectangles = [(left, bottom, left + BACKGROUND_WIDTH * height, bottom + height, BACKGROUND_COLOUR)]
    rectangles += [(x - radius, y - radius, x + radius, y + radius, colour) for x, y, colour, _ in reversed(points)]
    primitives.draw_rectangles(rectangles)
    _draw_labels(points, ui_scale)


def _draw_labels(points: list[_Point], ui_scale: float) -> None:
    """Draw the label of each point, skipping any label that would overlap an earlier one."""
    blf.size(0, FONT_SIZE * ui_scale)
    offset, line_height = 2 * POINT_RADIUS * ui_scale, LINE_HEIGHT * ui_scale
    drawn_bounds: list[tuple[float, float, float]] = []
    for x, y, colour, label in points:
        end_x = x + offset + blf.dimensions(0, label)[0]
        if not any(
            abs(y - other_y) < line_height and x < right and left < end_x for left, right, other_y in drawn_bounds
        ):
            drawn_bounds.append((x, end_x, y))
            primitives.draw_text(label, x + offset, y - BASELINE_OFFSET * ui_scale, colour)
