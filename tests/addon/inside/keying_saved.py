"""Compares the .blend file that tests/api/test_fix.py fixed with its original."""

import os
from pathlib import Path

import bpy

from .scenes import list_active_fcurves


def set_up():
    pass


def read_blend_contents(path):
    bpy.ops.wm.open_mainfile(filepath=str(Path(path).resolve()))
    names = [
        sorted(data_block.name for data_block in getattr(bpy.data, collection))
        for collection in ("actions", "objects", "scenes", "workspaces")
    ]
    texture = os.path.normpath(bpy.path.abspath(bpy.data.images["skin"].filepath))
    keys = {
        (curve.data_path, curve.array_index): [point.co[:] for point in curve.keyframe_points]
        for curve in list_active_fcurves(bpy.data.objects["walk"])
    }
    return (names, texture, bpy.data.objects["Cube"]["asset"], bpy.context.scene.frame_current), keys


def case_compare():
    (old, old_keys), (new, new_keys) = (
        read_blend_contents(os.environ["ORIGINAL"]),
        read_blend_contents("deep/fixed.blend"),
    )
    assert new == old and "Mine" in new[0][3], (old, new)
    changed = {path for path, index in old_keys if new_keys[path, index] != old_keys[path, index]}
    assert changed and all("Leg" in path or "Foot" in path or "Hips" in path for path in changed), changed
