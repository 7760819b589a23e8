"""The operators of the Style panel."""

import bpy
import numpy as np
from mathutils import Vector

from .helpers import addon, expect_error, find_fcurve, get_displayed_result, get_panel_state, import_walk, set_up
from .scenes import add_object, list_active_fcurves

__all__ = ["set_up"]


def import_walk_with_stooped_copy(angle=0.6):
    """Return the armature and its active action. The style is a copy with the spine bent by `angle` radians."""
    armature = import_walk()
    original = armature.animation_data.action
    armature.animation_data.action = stooped = original.copy()
    stooped.name, stooped.use_fake_user, original.use_fake_user = "stooped", True, True
    for point in find_fcurve(armature, "Spine").keyframe_points:
        point.co.y += angle
    armature.animation_data.action = original
    get_panel_state().style.action = "stooped"
    return armature, original


def get_bone_position(armature, bone, frame):
    bpy.context.scene.frame_set(frame)
    return armature.matrix_world @ armature.pose.bones[bone].head


def measure_torso_lean(armature):
    torso_axes = (
        get_bone_position(armature, "Neck", frame) - get_bone_position(armature, "Hips", frame)
        for frame in range(10, 60, 5)
    )
    return np.mean([axis.angle(Vector((0, 0, 1))) for axis in torso_axes])


def case_transfer_creates_a_scored_action_and_keeps_the_original():
    armature, original = import_walk_with_stooped_copy()
    original_curves, original_lean, end_position = (
        list_active_fcurves(armature),
        measure_torso_lean(armature),
        get_bone_position(armature, "Hips", 200),
    )
    keys = [[point.co[:] for point in curve.keyframe_points] for curve in original_curves]
    assert bpy.ops.motion_judge.style_transfer() == {"FINISHED"}, get_panel_state().error
    assert (
        get_displayed_result().reference.action == armature.animation_data.action != original
        and get_displayed_result().clip["passed"]
    )
    assert (
        measure_torso_lean(armature) > original_lean + 0.25
        and (get_bone_position(armature, "Hips", 200) - end_position).length < 0.1
    )
    assert keys == [[point.co[:] for point in curve.keyframe_points] for curve in original_curves]


def case_generated_motion_follows_a_curve():
    armature, _ = import_walk_with_stooped_copy()
    spline = add_object("Way", bpy.data.curves.new("Way", "CURVE")).data.splines.new("POLY")
    spline.points.add(2)
    spline.points.foreach_set("co", [1, 1, 0, 1, 4, 1, 0, 1, 4, 4, 0, 1])
    bpy.context.view_layer.update()
    get_panel_state().style.curve = "Way"
    assert bpy.ops.motion_judge.style_generate() == {"FINISHED"}, get_panel_state().error
    get_panel_state().style.curve, clip = "", get_displayed_result().clip
    ends = [get_bone_position(armature, "Hips", clip[frame]).xy for frame in ("first_frame", "last_frame")]
    assert (
        clip["passed"]
        and np.abs(np.subtract(ends, [(1, 1), (4, 4)])).max() < 0.15
        and measure_torso_lean(armature) > 0.3
    )


def case_style_map_drift_and_missing_style_action():
    armature, original = import_walk_with_stooped_copy()
    assert bpy.ops.motion_judge.style_map() == {"FINISHED"}, get_panel_state().error
    assert {entry["action"] for entry in addon.tasks.style.style_maps[armature.session_uid].values()} == {
        original.name,
        "stooped",
    }
    drifts = []
    for get_panel_state().style.action in (original.name, "stooped"):
        assert bpy.ops.motion_judge.style_drift() == {"FINISHED"}, get_panel_state().error
        drifts.append(get_displayed_result().heat["drift"].mean() / 255)
    assert drifts[0] < 0.1 and drifts[1] > 0.4, drifts
    get_panel_state().style.action = "gone"
    assert "Choose the action" in expect_error("style_transfer") and len(bpy.data.actions) == 2
