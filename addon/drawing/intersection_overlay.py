"""Marks where skin is inside other skin at the current frame in the 3D Viewport, with its depth and its way out."""

import bpy
import numpy as np
from bpy.types import Context
from bpy_extras.view3d_utils import location_3d_to_region_2d

from ..client.messages import IntersectionMark
from ..scene import stored_settings
from . import primitives
from .viewport_overlay import find_current_instance

# Sizes in pixels at a UI scale of 1.
RING_RADIUS, LINE_WIDTH, OUTLINE_WIDTH, LABEL_DISTANCE = 14, 2, 5, 32
_RING_ANGLES = np.linspace(0, 2 * np.pi, 25)
_RING = np.column_stack([np.cos(_RING_ANGLES), np.sin(_RING_ANGLES), np.zeros_like(_RING_ANGLES)])


def draw_overlay() -> None:
    context = bpy.context
    instance = context.window_manager.motion_judge.display.show_intersections and find_current_instance(context)
    if not instance:
        return
    frame = instance.to_scene.inverse(context.scene.frame_current_final)
    for mark in instance.result.clip["view"].get("intersections", ()):
        if mark["start"] <= round(frame) <= mark["end"] and mark["frames"]:
            _draw_mark(context, mark, int(np.abs(np.subtract(mark["frames"], frame)).argmin()))


def _draw_mark(context: Context, mark: IntersectionMark, index: int) -> None:
    ui_scale = context.preferences.system.ui_scale
    world_points = np.array(mark["segments"][index]) / stored_settings.get_metres_per_unit(context.scene)
    projected = [location_3d_to_region_2d(context.region, context.region_data, point) for point in world_points]
    if any(point is None for point in projected):  # behind the viewer
        return
    line = np.array([(*point, 0) for point in projected])
    ring = line[0] + RING_RADIUS * ui_scale * _RING
    segments = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1), line[None]])
    primitives.draw_segments(segments, primitives.BACKGROUND_COLOUR, OUTLINE_WIDTH * ui_scale)
    primitives.draw_segments(segments, primitives.TEXT_COLOUR, LINE_WIDTH * ui_scale)  # the tint has the heat colour
    label = f"{mark['depths'][index]:.0f} cm inside"
    primitives.draw_label(label, line[0, 0], line[0, 1] - LABEL_DISTANCE * ui_scale, ui_scale)
