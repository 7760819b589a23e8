"""Saves the files that tests/formats/test_blender_isolation.py reads."""

from pathlib import Path
from unittest.mock import patch

import bpy
from mathutils import Vector

from addon.scene import actions

from .file_cases import save_blend_file
from .scenes import add_object, insert_keys, list_active_fcurves, stash_action

CLIPS = Path(__file__).parents[2] / "fixtures" / "release_0_1_0" / "clips"


def set_up():
    pass


def import_actions(**clips):
    """Return the armature Hero, with no active action, and an action for each name and clip."""
    for name, clip in clips.items():
        bpy.ops.import_anim.bvh(filepath=str(CLIPS / f"{clip}.bvh"), global_scale=0.01, update_scene_fps=True)
        stash_action(armature := bpy.context.object, name)
    for other in set(bpy.data.objects) - {armature}:
        bpy.data.objects.remove(other)
    armature.name, bpy.context.scene.frame_end = "Hero", 120
    return armature


def add_platform(armature):
    armature.parent = add_object("Platform")
    insert_keys(armature.parent, "location", {1: (0, 0, 0), 60: (3, 0, 1), 120: (0, 2, 0)})


def add_foot_target(armature):
    """Add an IK target that follows the left ankle of the active action, and the action Wave, which has no leg keys."""
    target, foot = add_object("Foot target"), armature.pose.bones["LeftFoot"]
    positions = {}
    for frame in range(1, 121):
        bpy.context.scene.frame_set(frame)
        positions[frame] = foot.head.copy()
    insert_keys(target, "location", positions)
    constraint = armature.pose.bones["LeftLeg"].constraints.new("IK")
    constraint.target, constraint.chain_count = target, 2
    active = stash_action(armature, armature.animation_data.action.name)
    insert_keys(armature.pose.bones["LeftArm"], "rotation_euler", {1: (0, 0, 0), 30: (0, 0, 1)})
    stash_action(armature, "Wave")
    actions.assign_action(armature, active)


def case_platform():
    armature = import_actions(Current="sound", Spare="sound", Sliding="slide")
    actions.assign_action(armature, bpy.data.actions["Current"])
    add_platform(armature)
    save_blend_file("platform.blend")


def move_root_motion_to_empty(armature, last_frame):
    """Move the active action's horizontal root motion up to `last_frame` to a new Empty, and return the Empty."""
    empty, hips = add_object("Root"), armature.pose.bones["Hips"]
    axes = hips.bone.matrix_local.to_3x3()
    location = [curve for curve in list_active_fcurves(armature) if curve.data_path == 'pose.bones["Hips"].location']
    offsets = {frame: axes @ Vector([curve.evaluate(frame) for curve in location]) for frame in range(1, 121)}
    root_motion = {frame: offsets[min(frame, last_frame)].xy.to_3d() for frame in offsets}
    insert_keys(empty, "location", root_motion)
    insert_keys(hips, "location", {frame: axes.inverted() @ (offsets[frame] - root_motion[frame]) for frame in offsets})
    return empty


def case_travel_on_a_parent():
    armature = import_actions(Current="slide", Spare="sound")
    actions.assign_action(armature, bpy.data.actions["Current"])
    armature.parent = move_root_motion_to_empty(armature, 60)
    save_blend_file("parent.blend")
    add_platform(armature.parent)
    save_blend_file("parent on platform.blend")


def case_travel_on_a_constraint_target():
    armature = import_actions(Current="slide", Spare="sound")
    actions.assign_action(armature, bpy.data.actions["Current"])
    armature.constraints.new("COPY_LOCATION").target = move_root_motion_to_empty(armature, 120)
    save_blend_file("constraint.blend")


def case_in_place_action_on_a_platform():
    armature = import_actions(Current="sound")
    actions.assign_action(armature, bpy.data.actions["Current"])
    bpy.data.objects.remove(move_root_motion_to_empty(armature, 120))
    add_platform(armature)
    save_blend_file("in place.blend")


def case_foot_target():
    armature = import_actions(Current="sound", Sliding="slide")
    actions.assign_action(armature, bpy.data.actions["Current"])
    add_foot_target(armature)
    save_blend_file("target.blend")


def case_takes_with_travel_on_an_empty():
    """The Empty holds a different part of the root motion in each take, so a mismatched take causes foot skate."""
    armature = import_actions(Sliding="slide", Sound="sound")
    for name, last_frame in (("Sliding", 120), ("Sound", 60)):
        actions.assign_action(armature, bpy.data.actions[name])
        stash_action(empty := move_root_motion_to_empty(armature, last_frame), f"Root {name}")
        bpy.data.objects.remove(empty)
    armature.parent = add_object("Root")
    export_takes(armature, armature.parent, ["Sliding", "Sound"])


def export_takes(armature, root, names):
    """Export takes.fbx. The exporter writes one take per `fbx_animations_do` call, made here with both actions set."""
    from io_scene_fbx import export_fbx_bin

    def bake_takes(scene_data):
        stacks = []
        for name in names:
            actions.assign_action(armature, action := bpy.data.actions[name])
            actions.assign_action(root, bpy.data.actions[f"Root {name}"])
            stacks.append(export_fbx_bin.fbx_animations_do(scene_data, action, 1, 120, True, force_keep=True))
        return stacks, set(), 1, 120

    with patch.object(export_fbx_bin, "fbx_animations", bake_takes):
        bpy.ops.export_scene.fbx(filepath="takes.fbx", bake_anim_simplify_factor=0, add_leaf_bones=False)
