"""Sets up and takes the manual's screenshots."""

import math

import bpy
from mathutils import Euler

from testkit import gui_steps

TALL_TIMELINE_HEIGHT = 190


def run_script() -> gui_steps.Steps:
    gui_steps.import_bvh("walk.bvh", 0.01)
    view = gui_steps.find_area("VIEW_3D").spaces.active.region_3d
    view.view_rotation = Euler((math.radians(78), 0, math.radians(70))).to_quaternion()
    yield from gui_steps.open_sidebar()
    yield from gui_steps.click_score()
    yield from gui_steps.wait_until_idle()
    yield from gui_steps.press_key("DOWN_ARROW", shift=True, alt=True)
    yield from gui_steps.take_screenshot("screenshot")
    yield from gui_steps.resize_timeline(TALL_TIMELINE_HEIGHT)
    yield from gui_steps.press_key("DOWN_ARROW", shift=True, alt=True)  # frames the character in the smaller viewport
    yield from gui_steps.press_key("F", shift=True, alt=True)
    yield from gui_steps.wait_until_idle()
    bpy.context.scene.frame_set(bpy.context.scene.frame_current + 5)
    bpy.context.window_manager.motion_judge.display.show_ghost = True
    yield from gui_steps.wait_until_idle()
    with gui_steps.override_context("DOPESHEET_EDITOR"):
        bpy.ops.motion_judge.edit_contact_bars("INVOKE_DEFAULT")
    yield from gui_steps.take_screenshot("fixed")
