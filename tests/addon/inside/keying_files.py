"""Saves the input files of tests/api/test_fix.py."""

from pathlib import Path

import bpy

from addon.scene import actions


def set_up():
    pass


def case_save():
    bpy.ops.import_anim.bvh(filepath="walk.bvh", global_scale=0.01, update_scene_fps=True, update_scene_duration=True)
    armature = bpy.context.object
    bpy.context.scene.frame_end = 150
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object["asset"] = "crate"
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("walk.blend").resolve()))
    image = bpy.data.images.new("skin", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", "//textures/skin.png", True
    bpy.context.workspace.name = "Mine"
    bpy.ops.wm.save_mainfile()
    bake_options = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False, "use_custom_props": True}
    bpy.ops.export_scene.fbx(filepath="walk.fbx", bake_anim_simplify_factor=0, **bake_options)
    for curve in actions.list_fcurves(armature.animation_data.action, armature):
        curve.mute = '"Head"' in curve.data_path
    armature.pose.bones["Head"].matrix_basis.identity()
    sparse_options = {"bake_anim_use_all_bones": False, "bake_anim_force_startend_keying": False}
    bpy.ops.export_scene.fbx(filepath="sparse.fbx", bake_anim_simplify_factor=30, **bake_options, **sparse_options)
