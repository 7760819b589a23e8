"""Saves the files that tests/batch/test_blender_files.py reads."""

import os
from pathlib import Path

import bpy

from addon.scene import stored_settings

from .scenes import add_object


def set_up():
    stored_settings.register()


def import_armature(variable, name):
    bpy.ops.import_anim.bvh(
        filepath=os.environ[variable], global_scale=0.01, update_scene_fps=True, update_scene_duration=True
    )
    armature = bpy.context.object
    armature.name = armature.animation_data.action.name = name
    bpy.context.scene.frame_end = 120
    return armature


def save_blend_file(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).resolve()))


def case_sliding_library():
    import_armature("SLIDE", "Walk")
    save_blend_file("sliding.blend")


def case_sound_library():
    import_armature("SOUND", "Walk")
    save_blend_file("library.blend")


def case_shot_that_links_its_action():
    armature = import_armature("SOUND", "Hero")
    bpy.data.actions.remove(armature.animation_data.action)
    with bpy.data.libraries.load(str(Path("library.blend").resolve()), link=True) as (_, linked):
        linked.actions = ["Walk"]
    armature.animation_data.action = linked.actions[0]
    if hasattr(armature.animation_data, "action_slot"):
        armature.animation_data.action_slot = linked.actions[0].slots[0]
    save_blend_file("shot.blend")


def case_unbaked_retarget_whose_hips_do_not_follow():
    source = import_armature("SOUND", "Mocap")
    target = add_object("Hero", source.data.copy())
    for bone in target.data.bones:
        bone.name = f"mixamorig:{bone.name}"
    bpy.context.view_layer.update()
    for bone in target.pose.bones:
        constraint = bone.constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget = source, bone.name.removeprefix("mixamorig:")
    save_blend_file("retarget.blend")
