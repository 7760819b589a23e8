"""Converts a curve object to a polyline for use as a trajectory."""

import bpy
from bpy.types import Object, Scene

from . import stored_settings, temporary_data
from .errors import SceneError


def get_world_points(scene: Scene, curve: Object) -> list[list[float]]:
    """Return the (points, 3) world positions along `curve`, in metres. Bevel, extrusion and modifiers are ignored."""
    if len(curve.data.splines) != 1:
        raise SceneError(f"'{curve.name}' has {len(curve.data.splines)} splines. A path needs exactly one.")
    curve_copy, data = temporary_data.copy_data_block(curve), curve.data.copy()
    try:
        curve_copy.data = data
        curve_copy.modifiers.clear()
        data.dimensions, data.bevel_mode, data.bevel_depth, data.extrude, data.offset = "3D", "ROUND", 0, 0, 0
        points = [
            curve.matrix_world @ vertex.co * stored_settings.get_metres_per_unit(scene)
            for vertex in curve_copy.to_mesh().vertices
        ]
    finally:
        bpy.data.batch_remove([curve_copy, data])
    return [list(point) for point in points + points[:1] * curve.data.splines[0].use_cyclic_u]
