"""Draws the foot slides near the current frame as labelled arrows of constant line width in the 3D Viewport."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context
from bpy_extras.view3d_utils import location_3d_to_region_2d
from numpy.typing import NDArray

from ..client.messages import ClipEntry, Slide
from ..scene import stored_settings
from ..store import finding_details
from . import lanes, primitives
from .viewport_overlay import find_current_instance

VISIBLE_MARGIN_SECONDS = 0.5  # around a slide; the slides of a whole take would pile up
# Sizes in pixels at a UI scale of 1.
LINE_WIDTH, OUTLINE_WIDTH, HEAD_LENGTH, HEAD_HALF_WIDTH = 2, 5, 9, 5
LABEL_DISTANCE = 26
SLIDE_COLOUR: primitives.Rgba = (*lanes.CONTACT_COLOURS["sliding"], 1)


def draw_overlay() -> None:
    context = bpy.context
    instance = context.window_manager.motion_judge.display.show_slides and find_current_instance(context)
    if not instance:
        return
    clip, frame = instance.result.clip, instance.to_scene.inverse(context.scene.frame_current_final)
    margin = VISIBLE_MARGIN_SECONDS * context.scene.render.fps / context.scene.render.fps_base
    nearest_slides: dict[str, tuple[float, Slide]] = {}
    for slide in clip["view"]["slides"]:
        distance = max(slide["frames"][0] - frame, frame - slide["frames"][1], 0)
        if distance <= nearest_slides.get(slide["bone"], (margin,))[0]:
            nearest_slides[slide["bone"]] = distance, slide
    for distance, slide in nearest_slides.values():
        _draw_slide(context, slide, "" if distance else _format_label(clip, slide))


def _format_label(clip: ClipEntry, slide: Slide) -> str:
    """Return the size of the finding that `slide` belongs to, so that the arrow and the panel agree."""
    for finding in clip["findings"]:
        if finding["start"] <= slide["frames"][1] and slide["frames"][0] <= finding["end"]:
            slides = finding_details.list_slides(clip, finding)
            if slide in slides:
                return "up to " * (len(slides) > 1) + finding_details.format_size(finding)
    return ""


def _draw_slide(context: Context, slide: Slide, label: str) -> None:
    ui_scale = context.preferences.system.ui_scale
    world_points = np.array(slide["points"]) / stored_settings.get_metres_per_unit(context.scene)
    projected = [location_3d_to_region_2d(context.region, context.region_data, point) for point in world_points]
    if any(point is None for point in projected):  # behind the viewer
        return
    points = np.array([(*point, 0) for point in projected])
    segments = _build_arrow(points, ui_scale)
    primitives.draw_segments(segments, primitives.BACKGROUND_COLOUR, OUTLINE_WIDTH * ui_scale)
    primitives.draw_segments(segments, SLIDE_COLOUR, LINE_WIDTH * ui_scale)
    if label:
        primitives.draw_label(label, points[:, 0].mean(), points[:, 1].min() - LABEL_DISTANCE * ui_scale, ui_scale)


def _build_arrow(points: NDArray[Any], ui_scale: float) -> NDArray[Any]:
    """Return the segments (segments, 2, 3) of a start tick, the path through `points` (points, 3) and an open head."""
    chord = points[-1] - points[0]
    length = max(float(np.linalg.norm(chord)), 1e-6)
    forward = chord / length * min(ui_scale, length / (2 * HEAD_LENGTH))  # the head shrinks on a short arrow
    side, neck = np.cross(forward, (0, 0, 1)) * HEAD_HALF_WIDTH, points[-1] - HEAD_LENGTH * forward
    ends = [(points[0] - side, points[0] + side), (neck - side, points[-1]), (neck + side, points[-1])]
    return np.concatenate([np.stack([points[:-1], points[1:]], axis=1), ends])
