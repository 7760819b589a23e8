"""Takes the screenshots of the centre of mass, in a slow jump and in an unbalanced hold."""

import math

import bpy
from mathutils import Euler

from testkit import gui_steps

SHOTS = (("jump", 33, (0, -0.6, 1.15), 4.3), ("hold", 50, (0, -0.45, 0.75), 3.4))  # name, frame, view centre, distance


def run_script() -> gui_steps.Steps:
    for name, frame, center, distance in SHOTS:
        bpy.data.batch_remove(list(bpy.data.actions))
        gui_steps.import_bvh(f"{name}.bvh", 1)
        yield from gui_steps.open_sidebar()
        with gui_steps.override_context("VIEW_3D"):
            bpy.ops.motion_judge.score()
        yield from gui_steps.wait_until_idle()
        bpy.context.scene.frame_set(frame)
        view = gui_steps.find_area("VIEW_3D").spaces.active.region_3d
        view.view_rotation = Euler((math.radians(76), 0, math.radians(70))).to_quaternion()
        view.view_location, view.view_distance = center, distance
        yield from gui_steps.take_screenshot(name)
