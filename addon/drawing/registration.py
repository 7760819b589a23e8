"""Adds the overlays' draw handlers to Blender's editors."""

from typing import Any

from bpy.types import SpaceDopeSheetEditor, SpaceGraphEditor, SpaceNLA, SpaceView3D

from . import (
    ghost_overlay,
    intersection_overlay,
    slide_overlay,
    strip_overlay,
    style_map_overlay,
    timeline_overlay,
    viewport_overlay,
    weight_overlay,
)

_ANIMATION_SPACES = SpaceDopeSheetEditor, SpaceGraphEditor, SpaceNLA
# The spaces, the stage and the callback of each overlay, in the order in which they are drawn.
_OVERLAYS = (
    (_ANIMATION_SPACES, "POST_VIEW", timeline_overlay.draw_overlay),
    (_ANIMATION_SPACES, "POST_PIXEL", timeline_overlay.draw_ruler_overlay),
    ((SpaceView3D,), "POST_VIEW", viewport_overlay.draw_overlay),
    ((SpaceView3D,), "POST_VIEW", ghost_overlay.draw_overlay),
    ((SpaceView3D,), "POST_PIXEL", slide_overlay.draw_overlay),
    ((SpaceView3D,), "POST_PIXEL", strip_overlay.draw_overlay),
    ((SpaceView3D,), "POST_PIXEL", style_map_overlay.draw_overlay),
    ((SpaceView3D,), "POST_PIXEL", intersection_overlay.draw_overlay),
    ((SpaceView3D,), "POST_PIXEL", weight_overlay.draw_overlay),
)

_draw_handlers: list[tuple[Any, Any]] = []


def register() -> None:
    for spaces, stage, callback in _OVERLAYS:
        _draw_handlers.extend((space, space.draw_handler_add(callback, (), "WINDOW", stage)) for space in spaces)


def unregister() -> None:
    while _draw_handlers:
        space, handler = _draw_handlers.pop()
        space.draw_handler_remove(handler, "WINDOW")
    timeline_overlay.clear_caches()
