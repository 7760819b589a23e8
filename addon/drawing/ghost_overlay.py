"""Draws the pose of the original action as a stick figure in the 3D Viewport."""

import bpy
import gpu

from ..scene.sampling import takes
from ..store.selection import selection
from ..tasks.ghost import ghost
from . import primitives

GHOST_COLOUR: primitives.Rgba = (0.45, 1.0, 0.55, 0.9)
LINE_WIDTH, OUTLINE_WIDTH = 2, 4  # pixels at a UI scale of 1


def draw_overlay() -> None:
    context = bpy.context
    is_enabled = context.window_manager.motion_judge.display.show_ghost and context.space_data.overlay.show_overlays
    armature = is_enabled and selection.get_armature(context)
    motion = armature and armature.mode != "EDIT" and ghost.get_motion(armature)
    if not motion or not motion.segments.size:
        return
    to_action = takes.get_action_to_scene_mapping(context.scene, armature, is_solo=False).inverse
    segments = motion.get_segments(to_action(context.scene.frame_current_final))
    ui_scale, previous_depth_test = context.preferences.system.ui_scale, gpu.state.depth_test_get()
    gpu.state.depth_test_set("NONE")  # the mesh would occlude the figure
    primitives.draw_segments(segments, (0, 0, 0, 0.5), OUTLINE_WIDTH * ui_scale)
    primitives.draw_segments(segments, GHOST_COLOUR, LINE_WIDTH * ui_scale)
    gpu.state.depth_test_set(previous_depth_test)
