"""Under All Actions, each action is sampled and keyed without the animation of other takes.

Expected poses come from a `frame_set` loop, before the unrelated animation is added or with the take assigned manually.
"""

from pathlib import Path

import bpy
import numpy as np

from addon.scene import actions, stored_settings
from addon.scene.keying.working_copy import ensure_working_copy
from addon.scene.sampling import takes

from .isolation_helpers import (
    OMITTED_NOTE,
    animate_transform,
    assert_takes_close,
    assert_viewport_differs,
    create_rig,
    get_errors,
    sample_all_actions,
    transform_matrices,
)
from .keying_helpers import BEND_OFFSETS, assert_target_reached, run_correction, save_correction
from .scenes import (
    add_driver,
    add_object,
    assert_matches_frame_set,
    assert_matrices_close,
    create_chain_armature,
    insert_keys,
    stash_action,
)


def set_up():
    stored_settings.register()


def case_animated_parent_is_frozen_at_the_first_frame():
    armature = create_rig()
    armature.parent = parent = add_object("Platform")
    parent.location, parent.rotation_euler, parent.scale = (1, 2, 3), (0, 0, 0.5), (1, 2, 0.5)
    armature.matrix_parent_inverse.translation = (0, 1, 0)
    expected = sample_all_actions(armature)
    assert [entry["notes"] for entry in expected.values()] == [[], []]
    animate_transform(parent)
    actual = sample_all_actions(armature)
    assert_takes_close(actual, expected)
    assert [entry["notes"] for entry in actual.values()] == [[OMITTED_NOTE.format("Platform")]] * 2
    assert assert_viewport_differs(armature, expected)["notes"] == ["This includes the motion of 'Platform'."]


def case_every_kind_of_moving_ancestor_is_frozen():
    def add_grandparent(parent):
        parent.parent = animate_transform(add_object("Outer"))

    def add_strip(parent):
        action = stash_action(animate_transform(parent), "Strip")
        parent.animation_data.nla_tracks.new().strips.new("Strip", 1, action)

    def add_driver(parent):
        parent.driver_add("location", 0).driver.expression = "frame / 5"

    def add_bone_parent(parent):
        parent.parent, parent.parent_type, parent.parent_bone = create_chain_armature("Horse"), "BONE", "b"

    def add_rigid_body(parent):
        bpy.ops.mesh.primitive_cube_add()
        bpy.ops.rigidbody.object_add()
        parent.parent = bpy.context.object

    for add_motion in (add_grandparent, add_strip, add_driver, add_bone_parent, add_rigid_body):
        armature = create_rig()
        local = sample_all_actions(armature)
        armature.parent = add_object("Parent")
        add_motion(armature.parent)
        bpy.context.scene.frame_set(1)
        matrix = np.array(armature.matrix_world)
        expected = {name: {"matrices": transform_matrices(matrix, entry["matrices"])} for name, entry in local.items()}
        assert_viewport_differs(armature, expected)
        for name, entry in sample_all_actions(armature).items():
            assert_matrices_close(entry, expected[name]["matrices"])


def case_constraints_that_move_the_whole_armature_are_disabled():
    for constraint_type in ("CHILD_OF", "COPY_LOCATION", "COPY_TRANSFORMS", "ARMATURE"):
        for is_on_root_bone in (False, True):
            armature = create_rig()
            expected = sample_all_actions(armature)
            constraint = (armature.pose.bones["a"] if is_on_root_bone else armature).constraints.new(constraint_type)
            if constraint_type == "ARMATURE":
                target = constraint.targets.new()
                target.target, target.subtarget = create_chain_armature("Vehicle"), "b"
            else:
                constraint.target = add_object("Seat")
                constraint.target.parent = animate_transform(add_object("Vehicle"))
            assert_viewport_differs(armature, expected)
            actual = sample_all_actions(armature)
            assert_takes_close(actual, expected)
            assert actual["Current"]["notes"] == [OMITTED_NOTE.format("Vehicle")]


def case_path_animation_is_disabled():
    armature = create_rig()
    expected = sample_all_actions(armature)
    bpy.ops.curve.primitive_bezier_circle_add(radius=5)
    path = bpy.context.object
    path.data.use_path = True
    insert_keys(path.data, "eval_time", {1: 0, 20: 50})
    armature.constraints.new("FOLLOW_PATH").target = path
    assert_viewport_differs(armature, expected)
    assert_takes_close(sample_all_actions(armature), expected)


def case_static_objects_keep_their_effect():
    armature = create_rig()
    constraint = armature.pose.bones["c"].constraints.new("IK")
    constraint.target, constraint.chain_count = add_object("Target"), 2
    insert_keys(constraint.target, "location", {1: (1, 1, 1), 20: (1, 1, 1)})
    armature.parent = constraint.target.parent = parent = add_object("Platform")
    parent.location, parent.rotation_euler = (1, 2, 3), (0, 0, 0.5)
    expected = {}
    for name in ("Spare", "Current"):
        actions.switch_action(armature, bpy.data.actions[name])
        expected[name] = assert_matches_frame_set(armature)
    assert_takes_close(sample_all_actions(armature), expected)
    animate_transform(parent)
    assert_takes_close(sample_all_actions(armature), expected)


def case_pose_targets_play_only_with_the_active_action():
    for constraint_type in ("IK", "DAMPED_TRACK", "COPY_ROTATION"):
        armature = create_rig()
        expected = sample_all_actions(armature)
        armature.pose.bones["c"].constraints.new(constraint_type).target = animate_transform(add_object("Target"))
        actual = sample_all_actions(armature)
        assert_takes_close(actual, expected, ["Spare"])
        assert_matrices_close(actual["Current"], assert_viewport_differs(armature, expected)["matrices"])
        assert actual["Current"]["notes"] == ["This includes the motion of 'Target'."]
        assert get_errors(armature) == {"Current": None, "Spare": None}


def case_pose_targets_play_with_the_original_of_the_active_working_copy():
    armature = create_rig()
    armature.pose.bones["c"].constraints.new("IK").target = animate_transform(add_object("Target"))
    ensure_working_copy(armature, armature.animation_data.action)
    assert_matrices_close(sample_all_actions(armature)["Current"], assert_matches_frame_set(armature)["matrices"])


def case_parent_is_frozen_with_pose_targets_only_if_it_is_their_parent_too():
    armature = create_rig()
    constraint = armature.pose.bones["c"].constraints.new("IK")
    constraint.target = animate_transform(add_object("Target"))
    armature.parent = constraint.target.parent = parent = add_object("Platform")
    parent.location, parent.rotation_euler = (1, 2, 3), (0, 0, 0.5)
    expected = assert_matches_frame_set(armature)
    animate_transform(parent)
    assert_matrices_close(sample_all_actions(armature)["Current"], expected["matrices"])
    constraint.target.parent = None
    assert_matrices_close(sample_all_actions(armature)["Current"], assert_matches_frame_set(armature)["matrices"])


def add_control_rig(armature):
    control_rig = create_chain_armature("Controls")
    insert_keys(control_rig.pose.bones["b"], "rotation_euler", {10: (-1, 0, 0)})
    for bone in armature.pose.bones:
        constraint = bone.constraints.new("COPY_TRANSFORMS")
        constraint.target, constraint.subtarget = control_rig, bone.name


def case_baked_action_is_not_overridden_by_the_control_rig():
    armature = create_rig()
    expected = sample_all_actions(armature)
    add_control_rig(armature)
    actual = sample_all_actions(armature)
    assert_takes_close(actual, expected, ["Spare"])
    assert_matrices_close(actual["Current"], assert_viewport_differs(armature, expected)["matrices"])


def case_drivers_that_read_unrelated_animation_are_frozen():
    for id_type in ("OBJECT", "SCENE"):
        armature = create_rig()
        source = add_object("Dial") if id_type == "OBJECT" else bpy.context.scene
        source["bend"] = 0.25
        add_driver(armature.pose.bones["b"], "var", id_type=id_type, id=source, data_path='["bend"]')
        expected = sample_all_actions(armature)
        insert_keys(source, '["bend"]', {1: 0.25, 20: 2.0})
        actual = sample_all_actions(armature)
        assert_takes_close(actual, expected, ["Spare"])
        assert_matrices_close(actual["Current"], assert_viewport_differs(armature, expected)["matrices"])


def case_action_without_keys_for_a_limb_with_an_excluded_target_is_rejected():
    for constraint_type, bone, is_rejected in (
        ("IK", "c", True),
        ("COPY_ROTATION", "b", True),
        ("COPY_TRANSFORMS", "c", False),  # nothing depends on this bone, as with a prop
        ("DAMPED_TRACK", "b", False),
    ):
        bpy.ops.wm.read_homefile(use_empty=True)
        armature = create_chain_armature(keyed=False)
        for name in ("Spare", "Current"):
            insert_keys(armature.pose.bones["a"], "location", {1: (0, 0, 0), 20: (1, 0, 0)})
            action = stash_action(armature, name)
        actions.assign_action(armature, action)
        armature.pose.bones[bone].constraints.new(constraint_type).target = animate_transform(add_object("Target"))
        errors = get_errors(armature)
        assert errors["Current"] is None
        assert (f"'Spare' has no keys for '{bone}', which follows 'Target'" in str(errors["Spare"])) == is_rejected


def case_object_keys_of_one_action_do_not_affect_the_next():
    armature = create_rig()
    armature.rotation_euler.z = 0.5
    expected = sample_all_actions(armature)
    insert_keys(armature, "location", {1: (0, 0, 0), 12: (0, 0, 3)})
    current = stash_action(armature, "Current")
    insert_keys(armature, "rotation_euler", {1: (0, 0, 0.5), 12: (1.5, 0, 0.5)})
    insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0)})
    stash_action(armature, "Fall")
    armature.rotation_euler = (0, 0, 0.5)
    actions.assign_action(armature, current)
    assert_takes_close(sample_all_actions(armature), expected, ["Spare"])


def case_library_override_is_isolated():
    armature = create_rig()
    expected = sample_all_actions(armature)
    armature.pose.bones["a"].constraints.new("COPY_LOCATION").target = vehicle = animate_transform(
        add_object("Vehicle")
    )
    collection, path = bpy.data.collections.new("Character"), str(Path("library.blend").resolve())
    for member in (armature, vehicle):
        collection.objects.link(member)
    bpy.data.libraries.write(path, {collection, bpy.data.actions["Spare"]})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.collections, linked.actions = ["Character"], ["Spare"]
    scene, (character,) = bpy.context.scene, linked.collections
    scene.collection.children.link(character)
    override = character.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    if character in scene.collection.children.values():
        scene.collection.children.unlink(character)
    assert_viewport_differs(override.objects["Rig"], expected)
    assert_takes_close(sample_all_actions(override.objects["Rig"]), expected)


def case_fix_is_keyed_without_unrelated_motion():
    """The target pose is recorded before the unrelated motion is added, and checked after it is removed."""

    def add_parent(armature):
        armature.parent = add_object("Platform")
        insert_keys(armature.parent, "rotation_euler", {1: (0, 0, 0), 20: (1, 0, 2)})

    for name, add_motion in (("Current", add_parent), ("Spare", add_parent), ("Spare", add_control_rig)):
        armature, action = create_rig(), bpy.data.actions[name]
        actions.switch_action(armature, action)
        _, target_pose = save_correction(armature, BEND_OFFSETS | {"a": ((0.2, 0, 0.1), (0, 0, 0))}, 5, 9)
        actions.switch_action(armature, bpy.data.actions["Current"])
        add_motion(armature)
        run_correction(takes.plan_isolated_action(bpy.context.scene, armature, action), in_place=True)
        armature.parent = None
        for bone in armature.pose.bones:
            for constraint in list(bone.constraints):
                bone.constraints.remove(constraint)
        actions.switch_action(armature, action)
        assert_target_reached(armature, target_pose)
