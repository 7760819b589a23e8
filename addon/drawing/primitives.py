"""Draws rectangles, lines and text with Blender's built-in shaders."""

from collections.abc import Sequence
from typing import Any

import blf
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from numpy.typing import NDArray

Rgba = tuple[float, float, float, float]
Rectangle = tuple[float, float, float, float, Rgba]  # left, bottom, right, top, colour

TEXT_COLOUR: Rgba = (1, 1, 1, 0.9)
BACKGROUND_COLOUR: Rgba = (0.08, 0.08, 0.08, 0.85)
LABEL_FONT_SIZE, LABEL_PADDING = 11, 3  # pixels at a UI scale of 1


def draw_rectangles(rectangles: Sequence[Rectangle]) -> None:
    positions = [
        (x, y, 0)
        for left, bottom, right, top, _ in rectangles
        for x, y in ((left, bottom), (right, bottom), (right, top), (left, bottom), (right, top), (left, top))
    ]
    colours = [colour for *_, colour in rectangles for _ in range(6)]
    shader = gpu.shader.from_builtin("FLAT_COLOR")
    gpu.state.blend_set("ALPHA")
    batch_for_shader(shader, "TRIS", {"pos": positions, "color": colours}).draw(shader)
    gpu.state.blend_set("NONE")


def draw_segments(segments: NDArray[Any], colour: Rgba, width: float) -> None:
    """Draw the line `segments` (segments, 2, 3), `width` device pixels wide."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    batch = batch_for_shader(shader, "LINES", {"pos": np.ascontiguousarray(segments.reshape(-1, 3), np.float32)})
    shader.bind()
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width)
    shader.uniform_float("color", colour)
    gpu.state.blend_set("ALPHA")
    batch.draw(shader)
    gpu.state.blend_set("NONE")


def draw_text(text: str, x: float, y: float, colour: Rgba = TEXT_COLOUR) -> None:
    """Draw `text` from the baseline position (`x`, `y`), in the size that was last set with `blf.size`."""
    blf.color(0, *colour)
    blf.position(0, round(x), round(y), 0)
    blf.draw(0, text)


def draw_label(text: str, center_x: float, y: float, ui_scale: float) -> None:
    """Draw `text` on a dark box, centred on `center_x`, with its baseline at `y`."""
    blf.size(0, LABEL_FONT_SIZE * ui_scale)
    (width, height), padding = blf.dimensions(0, text), LABEL_PADDING * ui_scale
    x = center_x - width / 2
    draw_rectangles([(x - padding, y - padding, x + width + padding, y + height + padding, BACKGROUND_COLOUR)])
    draw_text(text, x, y)
