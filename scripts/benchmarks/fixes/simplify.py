"""Compares Simplify with Blender's Decimate at the same worst joint error. It needs the bpy module.

python -m scripts.benchmarks.fixes.simplify DATA [--clips N]
"""

import argparse
import contextlib
import math
import os
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from addon.scene import actions, stored_settings
from addon.scene.keying import keyframes, simplify_action
from addon.scene.sampling import takes

FIRST_KEY_INDEX, KEY_COUNT = 2, 150  # some files start with a reference pose
TOLERANCE = 0.01  # metres
BISECTION_COUNT = 7
# Decimate's modes, with the property that controls each, and its values for the most and the fewest keys.
DECIMATE_MODES = {"ERROR": ("remove_error_margin", 1e-4, 1.0), "RATIO": ("factor", 0.3, 0.99)}


def import_excerpt(path: Path) -> Object:
    """Import `path` into an empty file, with `KEY_COUNT` keys per curve at most."""
    bpy.ops.wm.read_homefile(use_empty=True)
    with contextlib.redirect_stdout(None):
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    armature = bpy.context.object
    for curve in actions.list_fcurves(armature.animation_data.action, armature):
        keyframes.write_keys(curve, keyframes.read_keys(curve)[FIRST_KEY_INDEX : FIRST_KEY_INDEX + KEY_COUNT])
    return armature


def sample_joints(armature: Object, frames: range) -> Any:
    """Return the (frames, bones, 3) joint positions, as Blender evaluates them."""
    positions = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        positions.append(actions.read_property_array(armature.pose.bones, "head", 3))
    return np.array(positions)


def count_keys(armature: Object) -> int:
    return sum(len(curve.keyframe_points) for curve in actions.list_fcurves(armature.animation_data.action, armature))


def decimate_copy(armature: Object, action: Action, **options: Any) -> None:
    """Assign a copy of `action`, and run Decimate with `options` on all of its keys."""
    actions.assign_action(armature, action.copy())
    for curve in actions.list_fcurves(armature.animation_data.action, armature):
        curve.keyframe_points.foreach_set("select_control_point", [True] * len(curve.keyframe_points))
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    area.type = "GRAPH_EDITOR"
    area.spaces.active.dopesheet.show_only_selected = False
    with bpy.context.temp_override(window=window, area=area):
        bpy.ops.graph.decimate(**options)


def compare_key_counts(path: Path) -> tuple[int, int, int]:
    """Return the key counts of the baked excerpt, of Simplify, and of the best Decimate with no larger error."""
    armature = import_excerpt(path)
    action, baked_count = armature.animation_data.action, count_keys(armature)
    frames = range(round(action.frame_range[0]), round(action.frame_range[1]) + 1)
    reference = sample_joints(armature, frames)

    def measure_error() -> float:
        return float(np.linalg.norm(sample_joints(armature, frames) - reference, axis=2).max())

    (take,) = takes.plan_takes(bpy.context.scene, armature, "ACTION")
    for _ in simplify_action(bpy.context.scene, take, TOLERANCE, {}, math.inf):
        pass
    simplified_count, max_error, decimated_count = count_keys(armature), measure_error(), baked_count
    for mode, (name, low, high) in DECIMATE_MODES.items():
        for _ in range(BISECTION_COUNT):
            value = math.sqrt(low * high)
            decimate_copy(armature, action, mode=mode, **{name: value})
            if measure_error() <= max_error:
                low, decimated_count = value, min(decimated_count, count_keys(armature))
            else:
                high = value
    return baked_count, simplified_count, decimated_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=int, default=1, help="per studio")
    arguments, totals = parser.parse_args(), np.zeros(3, int)
    stored_settings.register()
    print("clip, then keys: baked, Simplify, Decimate")
    for directory in sorted((arguments.data / "test").iterdir()):
        for path in sorted(directory.glob("*.bvh"))[: arguments.clips]:
            totals += (key_counts := compare_key_counts(path))
            print(f"{directory.name}/{path.name}", *key_counts, flush=True)
    print("total", *totals, f"Simplify / Decimate = {totals[1] / totals[2]:.2f}", flush=True)
    os._exit(0)  # the bpy module can hang or crash while it shuts down


if __name__ == "__main__":
    main()
