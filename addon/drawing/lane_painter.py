"""Builds, caches and draws the GPU batches of the lanes, for the animation editors and the viewport's strip."""

from functools import lru_cache
from typing import Any

import gpu
import numpy as np
from bpy.types import Region
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix
from numpy.typing import NDArray

from ..scene import stored_settings
from ..scene.sampling.timing import FrameMapping
from ..store import contact_overrides
from ..store.hit_regions import DrawnLane
from ..store.results import Result
from ..store.timeline_mapping import TimelineInstance
from . import lanes
from .lane_layout import LaneLayout
from .lanes import Lane

OVERLAP_ALPHA = 0.85  # of lanes that cover keyframes
STALE_ALPHA = 0.35
MAX_UNSEPARATED_LANE_HEIGHT = 3  # device pixels; a taller lane has a gap of one pixel above it


def get_lanes(result: Result, state: Any) -> tuple[Lane, ...]:
    """Return the lanes of `result` that the panel `state` enables, ordered top to bottom."""
    contacts_json = stored_settings.get_contacts_json(owner) if (owner := result.reference.owner) else ""
    cache_keys, display = (contacts_json, repr(result.clip.get("drift"))), state.display
    show_limbs = display.show_limbs and not state.is_editing_contacts  # leaves their space to the foot lanes
    show_contacts = display.show_contacts or state.is_editing_contacts
    return _build_lanes(result, display.mode, show_limbs, show_contacts, *cache_keys)


@lru_cache(maxsize=64)
def _build_lanes(result: Result, mode: str, show_limbs: bool, show_contacts: bool, *_keys: str) -> tuple[Lane, ...]:
    clip, heat = result.clip, result.heat
    return (
        *lanes.build_main_lanes(clip, heat, mode),
        *(lanes.build_limb_lanes(clip, heat) if show_limbs else ()),
        *(lanes.build_foot_lanes(clip, contact_overrides.get_contacts(result)) if show_contacts else ()),
    )


def draw_lanes(
    region: Region, instance: TimelineInstance, layout: LaneLayout, frames: tuple[float, float], x: int, width: int
) -> list[DrawnLane]:
    """Draw the scene `frames` of `instance` across `width` pixels from `x`. Return the lanes, or [] if out of view."""
    result, pixels_per_frame = instance.result, width / (frames[1] - frames[0])
    origin = result.clip["first_frame"] - 0.5  # a cell is centred on its frame
    frame_count, to_result = len(result.heat["body"]), instance.to_scene.inverse
    view_start, view_end = sorted(to_result(frame) - origin for frame in frames)
    level, tile_indices = lanes.find_visible_tiles(frame_count, view_start, view_end, width)
    start, end = sorted(
        min(max(to_result(frame) - origin, 0), frame_count) for frame in (instance.first_frame, instance.last_frame)
    )
    to_x = instance.to_scene.compose_with(FrameMapping(x - frames[0] * pixels_per_frame, pixels_per_frame))
    alpha = STALE_ALPHA if result.is_stale else 1.0 if layout.is_clear_of_keyframes else OVERLAP_ALPHA
    previous_blend = gpu.state.blend_get()
    with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
        load_pixel_projection(region)
        gpu.matrix.load_matrix(Matrix.Translation((to_x(origin), 0, 0)) @ Matrix.Diagonal((to_x.scale, 1, 1, 1)))
        gpu.state.blend_set("ALPHA")
        for tile_index in tile_indices:
            _build_tile_batch(layout.rows, level, tile_index, round(start, 2), round(end, 2), alpha).draw(get_shader())
    gpu.state.blend_set(previous_blend)
    left, right = sorted((to_x(origin + start), to_x(origin + end)))
    return [
        DrawnLane(result, lane.foot_bone, left, right, y, y + height, to_x, instance.to_scene)
        for lane, y, height in (layout.rows if tile_indices else ())
    ]


def load_pixel_projection(region: Region) -> None:
    gpu.matrix.load_identity()
    gpu.matrix.load_projection_matrix(
        Matrix.Translation((-1, -1, 0)) @ Matrix.Diagonal((2 / region.width, 2 / region.height, 1, 1))
    )


@lru_cache(maxsize=128)
def _build_tile_batch(
    rows: tuple[tuple[Lane, int, int], ...], level: int, tile_index: int, start: float, end: float, alpha: float
) -> gpu.types.GPUBatch:
    """Return one tile of all lanes, clipped to [`start`, `end`]. X is in frames from the first; Y is in pixels."""
    quads = []
    for lane, y, height in rows:
        edges, colours = lane.build_cells(level, tile_index)
        top = y + height - (height > MAX_UNSEPARATED_LANE_HEIGHT)
        quads.append(build_quads(edges.clip(start, end), colours, y, top, alpha))
    return build_batch(quads)


def build_quads(
    edges: NDArray[Any], colours: NDArray[Any], bottom: float, top: float, alpha: float = 1.0
) -> NDArray[np.float32]:
    """Return vertices (cells, 6, 7): two triangles per cell, with XYZ and RGBA for each vertex."""
    vertices = np.zeros((len(colours), 6, 7), np.float32)
    vertices[:, :, 0] = np.where([0, 0, 1, 0, 1, 1], edges[1:, None], edges[:-1, None])
    vertices[:, :, 1] = np.where([0, 1, 0, 1, 0, 1], top, bottom)
    vertices[:, :, 3:6], vertices[:, :, 6] = colours[:, None], alpha
    return vertices


def build_batch(quads: list[NDArray[np.float32]]) -> gpu.types.GPUBatch:
    vertices = np.concatenate(quads).reshape(-1, 7)
    return batch_for_shader(get_shader(), "TRIS", {"pos": vertices[:, :3].copy(), "color": vertices[:, 3:].copy()})


def get_shader() -> gpu.types.GPUShader:
    return gpu.shader.from_builtin("FLAT_COLOR")


def clear_caches() -> None:
    _build_lanes.cache_clear()
    _build_tile_batch.cache_clear()
