"""Draws the centre of mass in the 3D Viewport: its path, the ballistic arc, and its projection on the support."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Context
from mathutils.geometry import convex_hull_2d
from numpy.typing import NDArray

from ..scene import stored_settings
from . import primitives
from .viewport_overlay import find_current_instance

WEIGHT_CHECKS = ("gravity", "balance")
PATH_RADIUS_SECONDS = 1.0  # of the path around the current frame; a whole take would pile up
# Sizes in pixels at a UI scale of 1.
LINE_WIDTH, OUTLINE_WIDTH, CENTER_RADIUS, PROJECTION_RADIUS, TICK_RADIUS = 2, 4, 7, 4, 1.5
PATH_COLOUR: primitives.Rgba = (1, 1, 1, 1)
BALLISTIC_COLOUR: primitives.Rgba = (0.25, 0.75, 1, 1)
SUPPORT_COLOUR: primitives.Rgba = (0.3, 0.85, 0.4, 1)
UNSUPPORTED_COLOUR: primitives.Rgba = (1, 0.55, 0.1, 1)
_CIRCLE = np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.linspace(0, 2 * np.pi, 17)])  # closed


class Stroke(NamedTuple):
    points: NDArray[Any]  # (points, 3) in metres; a row of NaN interrupts the line
    colour: primitives.Rgba
    marker_radius: float = 0  # of a circle around each point; 0 joins the points instead


def draw_overlay() -> None:
    context = bpy.context
    mode = context.window_manager.motion_judge.display.weight_mode
    instance = mode != "OFF" and find_current_instance(context)
    if not instance or not instance.result.weight:
        return
    frame = instance.to_scene.inverse(context.scene.frame_current_final)
    findings = (finding for finding in instance.result.clip["findings"] if finding["check"] in WEIGHT_CHECKS)
    if mode == "ALWAYS" or any(finding["start"] <= round(frame) <= finding["end"] for finding in findings):
        frame_radius = PATH_RADIUS_SECONDS * context.scene.render.fps / context.scene.render.fps_base
        for stroke in list_strokes(instance.result.weight, frame, frame_radius):
            _draw_stroke(context, stroke)


def list_strokes(weight: Mapping[str, NDArray[Any]], frame: float, frame_radius: float) -> list[Stroke]:
    """Return what to draw at the result frame `frame`, from the arrays of the backend's `build_weight_arrays`."""
    distances = np.abs(weight["frames"] - frame)
    index, is_near = int(distances.argmin()), distances <= frame_radius
    center, path, arc = weight["centers"][index], weight["centers"][is_near], weight["arcs"][is_near]
    strokes = [
        Stroke(arc, BALLISTIC_COLOUR),
        Stroke(arc, BALLISTIC_COLOUR, TICK_RADIUS),
        Stroke(path, PATH_COLOUR),
        Stroke(path, PATH_COLOUR, TICK_RADIUS),
        Stroke(weight["arcs"][index, None], BALLISTIC_COLOUR, CENTER_RADIUS),
    ]
    supports = weight["supports"][index]
    if np.isnan(weight["arcs"][index, 0]) and len(supports := supports[~np.isnan(supports[:, 0])]):
        points = (supports[:, None] + weight["radius"] * _CIRCLE[:-1]).reshape(-1, 3)
        corners = convex_hull_2d(points[:, :2].tolist())
        polygon, projection = points[[*corners, corners[0]]], np.array([*center[:2], supports[:, 2].min()])
        sides = np.cross(np.diff(polygon, axis=0), projection - polygon[:-1])[:, 2]
        colour = SUPPORT_COLOUR if (sides >= 0).all() or (sides <= 0).all() else UNSUPPORTED_COLOUR
        strokes.append(Stroke(polygon, SUPPORT_COLOUR))
        strokes += [Stroke(np.array([center, projection]), colour), Stroke(projection[None], colour, PROJECTION_RADIUS)]
    return [*strokes, Stroke(center[None], PATH_COLOUR, CENTER_RADIUS)]


def _draw_stroke(context: Context, stroke: Stroke) -> None:
    ui_scale, region = context.preferences.system.ui_scale, context.region
    matrix = np.array(context.region_data.perspective_matrix)
    clip_points = stroke.points / stored_settings.get_metres_per_unit(context.scene) @ matrix[:, :3].T + matrix[:, 3]
    clip_points[clip_points[:, 3] <= 0] = np.nan  # behind the viewer
    pixels = (clip_points[:, :3] / clip_points[:, 3:] + 1) * (region.width / 2, region.height / 2, 0)
    lines = pixels[:, None] + stroke.marker_radius * ui_scale * _CIRCLE if stroke.marker_radius else pixels[None]
    segments = np.stack([lines[:, :-1], lines[:, 1:]], axis=2).reshape(-1, 2, 3)
    if len(segments := segments[np.isfinite(segments).all(axis=(1, 2))]):
        if stroke.marker_radius != TICK_RADIUS:
            primitives.draw_segments(segments, primitives.BACKGROUND_COLOUR, OUTLINE_WIDTH * ui_scale)
        primitives.draw_segments(segments, stroke.colour, LINE_WIDTH * ui_scale)
