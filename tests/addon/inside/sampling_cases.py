"""Sampling matches the viewport and leaves the scene unchanged. `sample_armature` asserts the latter on every call."""

import math
import tempfile
from pathlib import Path

import bpy
import numpy as np

from addon.scene import actions, stored_settings
from addon.scene.errors import SceneError
from addon.scene.sampling import sampler, takes

from .scenes import (
    add_driver,
    add_noop_constraint,
    add_object,
    assert_matches_frame_set,
    assert_matrices_close,
    create_chain_armature,
    get_sample_frames,
    insert_keys,
    list_active_fcurves,
    sample_armature,
    sample_with_frame_set,
    stash_action,
)


def set_up():
    stored_settings.register()


def create_baked_armature(step, count, interpolation="LINEAR"):
    armature = create_chain_armature(keyed=False)
    insert_keys(armature.pose.bones["b"], "rotation_euler", {i * step: math.sin(i) for i in range(count)}, index=0)
    for point in list_active_fcurves(armature)[0].keyframe_points:
        point.interpolation = interpolation
    return armature


def get_planning_error(armature, range_mode="ACTION"):
    try:
        takes.plan_takes(bpy.context.scene, armature, range_mode)
    except SceneError as error:
        return str(error)
    raise AssertionError("SceneError was not raised")


def case_entry_describes_action_and_skeleton():
    armature = create_chain_armature()
    armature.data.bones["c"].use_deform = False
    entry = assert_matches_frame_set(armature)
    assert list(get_sample_frames(entry)) == list(range(1, 21))
    assert (entry["names"], entry["parents"], entry["deforms"]) == (["a", "b", "c"], [-1, 0, 1], [True, True, False])
    assert (entry["fps"], entry["cyclic"], entry["overrides"], entry["notes"]) == (24, False, {}, [])
    assert not armature.is_property_set("motion_judge")


def case_unlimited_time_slice_matches_frame_set():
    armature = create_chain_armature()
    bpy.context.scene.frame_end = 2500
    list_active_fcurves(armature)[0].extrapolation = "LINEAR"
    entry = sample_armature(armature, "SCENE", time_slice_seconds=math.inf)["Scene Range"]
    assert_matrices_close(entry, sample_with_frame_set(armature, entry))


def case_object_transform_and_scene_units():
    armature = create_chain_armature()
    armature.scale, armature.rotation_euler = (2, 2, 2), (math.pi / 2, 0, 0)
    bpy.context.scene.unit_settings.scale_length = 0.01
    (entry,) = sample_armature(armature).values()
    np.testing.assert_allclose(entry["matrices"], sample_with_frame_set(armature, entry) * 0.01, atol=1e-6)
    np.testing.assert_allclose(np.array(entry["rest"])[:, :, 3], [(0, 0, 0), (0, -0.02, 0), (0, -0.04, 0)], atol=1e-6)
    np.testing.assert_allclose(entry["lengths"], 0.02 * math.hypot(1, 0.1), rtol=1e-5)


def case_animated_parent_with_non_uniform_scale():
    armature = create_chain_armature()
    armature.parent = add_object("Parent")
    armature.parent.scale = (1, -2, 0.5)
    insert_keys(armature.parent, "rotation_euler", {1: (0, 0, 0), 20: (0, 0, 2)})
    insert_keys(armature, "location", {1: (0, 0, 0), 20: (3, 0, 0)})
    assert_matches_frame_set(armature)


def case_ik_to_an_animated_empty_with_no_action_on_the_rig():
    armature = create_chain_armature(keyed=False)
    ik = armature.pose.bones["c"].constraints.new("IK")
    ik.target = add_object("Target")
    insert_keys(ik.target, "location", {1: (0, 1, 2), 20: (1, 1, 1)})
    bpy.context.scene.frame_end = 20
    assert assert_matches_frame_set(armature)["action"] == "Scene Range"


def case_driver_on_the_active_scene():
    armature = create_chain_armature()
    bpy.context.scene["bend"] = 0.7
    add_driver(
        armature.pose.bones["b"], "var", type="CONTEXT_PROP", context_property="ACTIVE_SCENE", data_path='["bend"]'
    )
    assert_matches_frame_set(armature)


def case_driver_on_an_animated_scene_property_keeps_the_unkeyed_pose():
    armature, scene = create_chain_armature(), bpy.context.scene
    insert_keys(scene, '["bend"]', {1: 0.0, 20: 1.5})
    add_driver(armature.pose.bones["a"], "var", id_type="SCENE", id=scene, data_path='["bend"]')
    scene.frame_set(7, subframe=0.25)
    armature.pose.bones["b"].rotation_euler.x = 2.5
    scene["bend"] = 0.125
    scene.update_tag()
    (entry,) = sample_armature(armature).values()
    assert scene["bend"] == 0.125
    assert_matrices_close(entry, sample_with_frame_set(armature, entry))


def case_rigid_body_parent():
    armature = create_chain_armature()
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.rigidbody.object_add()
    armature.parent = bpy.context.object
    bpy.context.scene.frame_set(1)
    entry = assert_matches_frame_set(armature)
    assert entry["matrices"][-1, 0, 2, 3] < -1, "the rigid body did not fall"


def case_unrelated_rigid_bodies_and_cameras_are_unchanged():
    armature, scene = create_chain_armature(), bpy.context.scene
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.rigidbody.object_add()
    cube = bpy.context.object
    scene.timeline_markers.new("cut", frame=10).camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    sample_armature(armature)
    assert cube.rigid_body and list(scene.rigidbody_world.collection.objects) == [cube]
    assert scene.timeline_markers["cut"].camera


def case_sampling_all_actions_preserves_unkeyed_pose():
    armature = create_chain_armature()
    stash_action(armature, "Other")
    insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0), 9: (0, 0, 1)})
    bpy.context.scene.frame_set(5)
    armature.pose.bones["b"].rotation_euler.z = 2.5
    assert len(sample_armature(armature, "ALL")) == 2
    assert armature.pose.bones["b"].rotation_euler.z == 2.5


def case_time_stretching():
    armature = create_chain_armature()
    bpy.context.scene.render.frame_map_new = 200
    assert list(get_sample_frames(assert_matches_frame_set(armature))) == list(range(2, 41))


def case_disabled_hidden_rest_position_and_edit_mode_armatures_are_sampled():
    armature = create_chain_armature()
    (entry,) = sample_armature(armature).values()
    expected = sample_with_frame_set(armature, entry)
    for owner, name, test_value, default_value in (
        (armature, "hide_viewport", True, False),
        (armature.data, "pose_position", "REST", "POSE"),
    ):
        setattr(owner, name, test_value)
        assert_matrices_close(*sample_armature(armature).values(), expected)
        assert getattr(owner, name) == test_value
        setattr(owner, name, default_value)
    bpy.ops.object.mode_set(mode="EDIT")
    assert_matrices_close(*sample_armature(armature).values(), expected)
    bpy.ops.object.mode_set(mode="OBJECT")
    armature.hide_set(True)
    assert_matrices_close(*sample_armature(armature).values(), expected)


def case_channels_keyed_by_other_actions_are_reset():
    armature = create_chain_armature()
    first = stash_action(armature, "A")
    insert_keys(armature.pose.bones["c"], "rotation_euler", {1: (0, 0, 0), 8: (1, 0, 0)})
    second = stash_action(armature, "B")
    insert_keys(armature.pose.bones["a"], "rotation_euler", {1: (0, 0.5, 0), 5: (0, 1, 0)})
    armature.animation_data.action.name = "Current"
    armature.pose.bones["b"].scale = (2, 2, 2)  # no action keys this channel, so the value applies to all takes
    bpy.context.scene.frame_set(3)
    entries = sample_armature(armature, "ALL")
    assert sorted(entries) == ["A", "B", "Current"]
    assert_matrices_close(entries["Current"], sample_with_frame_set(armature, entries["Current"]))
    for action in (first, second):
        for bone in armature.pose.bones:
            bone.location = bone.rotation_euler = (0, 0, 0)
        actions.assign_action(armature, action)
        assert_matrices_close(entries[action.name], sample_with_frame_set(armature, entries[action.name]))


def case_inactive_action_moves_helpers_parented_to_the_rig():
    armature = create_chain_armature()
    helper = add_object("Helper")
    helper.parent, helper.parent_type, helper.parent_bone, helper.location = armature, "BONE", "a", (1, 0, 0)
    helper.matrix_parent_inverse.translation = (0, 1, 0)
    armature.pose.bones["c"].constraints.new("DAMPED_TRACK").target = helper
    add_driver(armature.pose.bones["b"], "var", id=armature, data_path='pose.bones["a"].location[0]')
    action = stash_action(armature, "Shelved")
    entry = sample_armature(armature, "ALL")["Shelved"]
    actions.assign_action(armature, action)
    assert_matrices_close(entry, sample_with_frame_set(armature, entry))


def case_actions_of_other_objects_are_excluded():
    armature, other_armature = create_chain_armature(), create_chain_armature("Twin")
    insert_keys(add_object("Empty"), "location", {1: (0, 0, 0), 5: (1, 0, 0)})
    stash_action(bpy.data.objects["Empty"], "Not for bones")
    assert list(sample_armature(armature, "ALL")) == [armature.animation_data.action.name]
    assert list(sample_armature(other_armature, "ALL")) == [other_armature.animation_data.action.name]


def case_each_rig_gets_its_own_slot_of_a_shared_action():
    armature, other_armature = create_chain_armature(), create_chain_armature("Twin", keyed=False)
    other_armature.animation_data_create().action = armature.animation_data.action
    insert_keys(other_armature.pose.bones["c"], "rotation_euler", {1: (0, 0, 0), 30: (1, 0, 0)})
    assert len(assert_matches_frame_set(other_armature)["matrices"]) == 30
    assert len(assert_matches_frame_set(armature)["matrices"]) == (20 if actions.HAS_SLOTS else 30)


def case_nla_without_active_action_with_active_action_and_in_tweak_mode():
    armature = create_chain_armature()
    animation = armature.animation_data
    base = stash_action(armature, "Base")
    strip = animation.nla_tracks.new().strips.new("Base", 11, base)
    strip.scale = 2
    entry = assert_matches_frame_set(armature)
    assert (entry["action"], get_sample_frames(entry)[0], get_sample_frames(entry)[-1]) == ("NLA", 11, 49)
    insert_keys(armature.pose.bones["c"], "rotation_euler", {15: (0, 0, 0), 30: (1, 0, 0)})
    layered = assert_matches_frame_set(armature)
    assert np.ptp(layered["matrices"][:, 0]) > 0.1 and len(layered["matrices"]) == 16
    assert len(sample_armature(armature, "ALL")["Base"]["matrices"]) == 20
    animation.nla_tracks.active, strip.select = animation.nla_tracks[0], True
    animation.use_tweak_mode = True
    assert list(get_sample_frames(assert_matches_frame_set(armature))[[0, -1]]) == [11, 49]


def case_cycles_modifier_and_cyclic_flag_mark_take_as_cyclic():
    armature = create_chain_armature()
    for curve in list_active_fcurves(armature):
        curve.modifiers.new("CYCLES")
    list_active_fcurves(armature)[0].modifiers.new("NOISE")
    bpy.context.scene.frame_end = 50
    assert assert_matches_frame_set(armature)["cyclic"]
    assert not assert_matches_frame_set(armature, "SCENE")["cyclic"]
    flagged = create_chain_armature("Flagged")
    action = flagged.animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end, action.use_cyclic = True, 3, 12, True
    entry = assert_matches_frame_set(flagged)
    assert entry["cyclic"] and list(get_sample_frames(entry)) == list(range(3, 13))


def case_preview_range_and_frame_rates():
    armature, scene = create_chain_armature(), bpy.context.scene
    assert "no preview range" in get_planning_error(armature, "PREVIEW")
    scene.use_preview_range, scene.frame_preview_end, scene.frame_preview_start = True, 9, -4
    for fps, base, expected in ((600, 10, 60), (30, 1.001, 29.97)):
        scene.render.fps, scene.render.fps_base = fps, base
        entry = assert_matches_frame_set(armature, "PREVIEW")
        assert list(get_sample_frames(entry)) == list(range(-4, 10)) and abs(entry["fps"] - expected) < 1e-3


def case_negative_start_and_fractional_end_are_sampled_exactly():
    armature = create_chain_armature(keyed=False)
    insert_keys(armature.pose.bones["b"], "rotation_euler", {-10: (0, 0, 0), 15.6: (1, 0, 0)})
    entry = assert_matches_frame_set(armature)
    np.testing.assert_allclose(get_sample_frames(entry)[[0, -1]], (-10, 15.6), atol=1e-5)
    assert len(entry["matrices"]) == 27 and abs(entry["fps"] * entry["frame_step"] - 24) < 1e-6


def case_baked_keys_are_sampled_on_their_own_grid():
    for fps in (24, 30, 60):
        bpy.context.scene.render.fps = fps
        entry = assert_matches_frame_set(create_baked_armature(fps / 30, 33))
        assert len(entry["matrices"]) == 33 and abs(entry["fps"] - 30) < 1e-4


def case_keys_on_twos_and_off_grid_keys_are_sampled_per_frame():
    for interpolation in ("CONSTANT", "BEZIER"):
        assert assert_matches_frame_set(create_baked_armature(2, 10, interpolation))["frame_step"] == 1
    edited = create_baked_armature(2, 10)
    insert_keys(edited.pose.bones["c"], "rotation_euler", {0: 0, 7: 1, 18: 0}, index=0)
    assert assert_matches_frame_set(edited)["frame_step"] == 1


def case_linked_rig_and_its_override():
    original = create_chain_armature()
    collection = bpy.data.collections.new("Character")
    collection.objects.link(original)
    path = str(Path("library.blend").resolve())
    bpy.data.libraries.write(path, {collection})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.collections = ["Character"]
    scene, (library_rig,) = bpy.context.scene, linked.collections[0].objects
    scene.collection.children.link(linked.collections[0])
    assert_matches_frame_set(library_rig)
    assert not stored_settings.is_editable(library_rig)
    scene.collection.children.unlink(linked.collections[0])
    (override,) = (
        linked.collections[0].override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True).objects
    )
    linked_action = override.animation_data.action
    override.animation_data.action = None
    insert_keys(override.pose.bones["c"], "rotation_euler", {1: (0, 0, 0), 8: (1, 0, 0)})
    override.animation_data.action.name = "Local"
    assert len(sample_armature(override, "ALL")) == 2
    assert_matches_frame_set(override)
    assert library_rig.motion_judge.version == linked_action.motion_judge.version == 0
    stored_settings.set_rig_corrections(override, {"hips": "a"})
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("shot.blend").resolve()))
    bpy.ops.wm.revert_mainfile()
    assert stored_settings.get_rig_corrections(bpy.context.scene.objects["Rig"]) == {"hips": "a"}


def case_stored_settings_are_converted_to_metres_and_degrees():
    armature = create_chain_armature()
    bpy.context.scene.unit_settings.scale_length = 0.5
    settings, action_settings = armature.motion_judge, armature.animation_data.action.motion_judge
    settings.preset, settings.use_floor, settings.floor = "game", True, 3
    action_settings.loop, action_settings.use_treadmill, action_settings.speed, action_settings.direction = (
        "YES",
        True,
        4,
        math.pi / 2,
    )
    (entry,) = sample_armature(armature).values()
    assert round(entry["overrides"].pop("treadmill_direction"), 3) == 90
    assert entry["overrides"] == {"preset": "game", "floor": 1.5, "loop": True, "treadmill_speed": 2}
    assert settings.version == action_settings.version == 1
    settings.version = 2
    assert "newer Motion Judge" in get_planning_error(armature)


def case_armature_without_action_is_rejected():
    armature = create_chain_armature(keyed=False)
    assert all(
        "'Rig' has no action" in get_planning_error(armature, range_mode) for range_mode in ("ACTION", "SCENE", "ALL")
    )
    armature.animation_data_create().action = bpy.data.actions.new("Empty")
    assert "'Empty' has no keys" in get_planning_error(armature)


def case_cancellation_removes_temporary_data():
    armature, scene = create_chain_armature(), bpy.context.scene
    stash_action(armature, "Shelved")
    add_noop_constraint(armature)
    with tempfile.TemporaryDirectory() as directory:
        steps = sampler.sample_takes(scene, takes.plan_takes(scene, armature, "ALL"), Path(directory), 0)
        assert 0 < next(steps) < 1 and len(bpy.data.scenes) == 2
        steps.close()
    assert (len(bpy.data.scenes), len(bpy.data.objects), len(bpy.data.armatures)) == (1, 1, 1)


def case_rigify_in_ik():
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    rig = bpy.data.objects["rig"]
    insert_keys(rig.pose.bones["foot_ik.L"], "location", {1: (0, 0, 0), 6: (0, 0.3, 0.2)})
    insert_keys(rig.pose.bones["upper_arm_parent.L"], '["IK_FK"]', {1: 0.0, 6: 1.0})
    insert_keys(rig.pose.bones["upper_arm_fk.L"], "rotation_quaternion", {1: (0.9, 0.4, 0, 0)})
    entry = assert_matches_frame_set(rig)
    stash_action(rig, "Step")
    assert_matrices_close(sample_armature(rig, "ALL")["Step"], entry["matrices"])


def case_entry_reports_key_density():
    assert next(iter(sample_armature(create_baked_armature(step=10, count=4)).values()))["sparse"]
    assert not next(iter(sample_armature(create_baked_armature(step=1, count=30)).values()))["sparse"]


def case_entry_names_curves_of_another_rotation_mode():
    armature = create_baked_armature(step=10, count=4)
    assert next(iter(sample_armature(armature).values()))["ignored_curves"] == {}
    armature.pose.bones["b"].rotation_mode = "QUATERNION"
    assert next(iter(sample_armature(armature).values()))["ignored_curves"] == {
        "b": "they are Euler curves, and the rotation mode is Quaternion"
    }
