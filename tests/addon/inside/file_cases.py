"""Saves the files that tests/formats/test_blender.py reads."""

import os
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from addon.scene import stored_settings

from .scenes import add_driver, add_object, create_chain_armature, insert_keys, stash_action


def set_up():
    stored_settings.register()


def save_blend_file(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).resolve()))


def case_walk():
    bpy.ops.import_anim.bvh(
        filepath=os.environ["WALK"], global_scale=0.01, update_scene_fps=True, update_scene_duration=True
    )
    bpy.context.scene.frame_end = 240
    save_blend_file("walk.blend")
    bpy.ops.export_scene.fbx(filepath="walk.fbx", bake_anim_simplify_factor=0)
    bpy.ops.wm.usd_export(filepath=str(Path("walk.usdc").resolve()), export_animation=True)


def case_empty_and_still():
    save_blend_file("empty.blend")
    create_chain_armature(keyed=False)
    save_blend_file("still.blend")


def case_two_rigs():
    hero = create_chain_armature("Hero")
    stash_action(hero, "Run").motion_judge.loop = "YES"
    insert_keys(hero.pose.bones["c"], "rotation_euler", {1: (0, 0, 0), 8: (1, 0, 0)})
    hero.animation_data.action.name = "Wave"
    stored_settings.set_rig_corrections(hero, {"hips": "a"})
    create_chain_armature("Extra").animation_data.action.name = "Idle"
    create_chain_armature("Metarig", keyed=False)
    bpy.context.scene.frame_end = 30
    save_blend_file("two rigs é.blend")


def case_dependencies():
    bpy.data.libraries.write(str(Path("props.blend").resolve()), {bpy.data.actions.new("Prop")}, fake_user=True)
    with bpy.data.libraries.load(str(Path("props.blend").resolve()), link=True) as (_, linked):
        linked.actions = ["Prop"]
    add_object("Crate").animation_data_create().action = linked.actions[0]
    image = bpy.data.images.new("skin", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", "//textures/skin.png", True
    save_blend_file("set.blend")


def case_scripted():
    armature = create_chain_armature()
    add_driver(armature.pose.bones["b"], "wobble(frame)")
    add_driver(armature.pose.bones["c"], f"open({str(Path('driver ran').resolve())!r}, 'w') and 0")
    text = bpy.data.texts.new("rig.py")
    text.write(f"open({str(Path('script ran').resolve())!r}, 'w')\n")
    text.use_module = True
    save_blend_file("scripted.blend")
    Path("driver ran").unlink(missing_ok=True)


def create_cube(name, parent, location, size=0.2):
    bpy.ops.mesh.primitive_cube_add(size=size)
    cube = bpy.context.object
    cube.name, cube.parent = name, parent
    cube.data.transform(Matrix.Translation(location))
    return cube


def case_meshes():
    """Save a rig with a mirrored mesh, a dense one, a rigid one and a hidden one, and their bounds on frame 20."""
    armature = create_chain_armature()
    armature.scale, armature.rotation_euler = (2, 2, 2), (0, 0, 1)
    mirrored, hidden = create_cube("Mirrored", armature, (0.5, 0, 0.5)), create_cube("Hidden", armature, (0, 9, 0))
    mirrored.modifiers.new("Mirror", "MIRROR")
    hidden.hide_render = True
    bpy.ops.mesh.primitive_uv_sphere_add(segments=256, ring_count=128, radius=0.2, location=(0, 0, 3))
    dense = bpy.context.object
    for mesh_object, bone in ((mirrored, "a"), (hidden, "a"), (dense, "b")):
        for name, weight in ((bone, 0.5), ("not a bone", 1)):
            mesh_object.vertex_groups.new(name=name).add(range(len(mesh_object.data.vertices)), weight, "REPLACE")
        mesh_object.modifiers.new("Armature", "ARMATURE").object = armature
    rigid = create_cube("Rigid", armature, (0.1, 0.2, 0.3))
    rigid.parent_type, rigid.parent_bone, rigid.rotation_euler = "BONE", "c", (0.4, 0, 0)
    save_blend_file("meshes.blend")
    hidden.hide_viewport = True
    bpy.ops.export_scene.fbx(filepath="meshes.fbx", use_visible=True, bake_anim_simplify_factor=0, add_leaf_bones=False)
    bpy.context.scene.frame_set(20)
    bounds = []
    for mesh_object in (mirrored, dense, rigid):
        evaluated = mesh_object.evaluated_get(bpy.context.evaluated_depsgraph_get())
        points = np.array([evaluated.matrix_world @ vertex.co for vertex in evaluated.data.vertices])
        bounds.append([points.min(axis=0), points.max(axis=0)])
    np.save("mesh bounds.npy", bounds)
