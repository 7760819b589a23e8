"""Tests of the key writer on a chain of bones."""

import contextlib
import itertools
import math

import bpy
import numpy as np
from mathutils import Matrix

from addon.scene import actions, keying, stored_settings
from addon.scene.errors import SceneError
from addon.scene.sampling import takes

from .keying_helpers import (
    BAKED_TOLERANCE,
    BEND_OFFSETS,
    CORRECTION_PATH,
    SPARSE_TOLERANCE,
    assert_target_reached,
    run_correction,
    sample_world_matrices,
    save_correction,
)
from .scenes import (
    add_driver,
    add_object,
    create_chain_armature,
    insert_keys,
    list_active_fcurves,
    snapshot_scene,
    stash_action,
)


def set_up():
    stored_settings.register()


def read_keyframes(action, armature):
    return {
        (curve.data_path, curve.array_index): [
            (point.co[:], point.handle_left[:], point.handle_right[:], point.interpolation)
            for point in curve.keyframe_points
        ]
        for curve in actions.list_fcurves(action, armature)
    }


@contextlib.contextmanager
def assert_rejected(armature, cause):
    action = armature.animation_data.action
    before = read_keyframes(action, armature), len(bpy.data.actions)
    try:
        yield
    except SceneError as error:
        assert cause in str(error), error
    else:
        raise AssertionError("SceneError was not raised")
    assert (
        armature.animation_data.action == action and (read_keyframes(action, armature), len(bpy.data.actions)) == before
    )


def case_fixes_share_one_working_copy_and_preserve_the_original():
    armature = create_chain_armature()
    original = armature.animation_data.action
    before = read_keyframes(original, armature)
    take, target_pose = save_correction(armature, BEND_OFFSETS, 8, 12)
    result = run_correction(take, time_slice_seconds=0)
    assert_target_reached(armature, target_pose)
    assert (result.controls, result.frames, result.action.name) == (["b"], (8, 12), f"{original.name} fixed")
    take, target_pose = save_correction(armature, {"a": ((0.2, 0, 0.1), (0, 0, 0.3))}, 4, 6)
    assert run_correction(take).action == result.action == armature.animation_data.action
    assert_target_reached(armature, target_pose)
    assert len(bpy.data.actions) == 2 and keying.get_original_action(result.action) == original
    assert original.use_fake_user and read_keyframes(original, armature) == before


def case_curve_outside_the_correction_is_unchanged():
    for interpolation in ("BEZIER", "LINEAR", "CONSTANT", "BOUNCE"):
        armature = create_chain_armature()
        insert_keys(armature.pose.bones["b"], "rotation_euler", {4: (0.5, 0, 0.2), 16: (0.2, 0.4, 0), 30: (0, 0, 0)})
        for point in (point for curve in list_active_fcurves(armature) for point in curve.keyframe_points):
            point.interpolation = interpolation
        old = read_keyframes(armature.animation_data.action, armature)
        take, target_pose = save_correction(armature, BEND_OFFSETS, 9, 11)
        subframes = np.r_[1:4:0.3, 16.1:30:0.7] if interpolation == "BOUNCE" else np.r_[1:8:0.3, 12.1:30:0.7]
        expected_matrices = sample_world_matrices(armature, "c", subframes)
        new = read_keyframes(run_correction(take).action, armature)
        assert_target_reached(armature, target_pose)
        np.testing.assert_allclose(
            sample_world_matrices(armature, "c", subframes), expected_matrices, atol=1e-4, err_msg=interpolation
        )
        for curve, points in old.items():
            assert new[curve][0] == points[0] and new[curve][-2:] == points[-2:]
            assert len(new[curve]) <= len(points) + (11 if interpolation == "BOUNCE" else 5) * ("rot" in curve[0])


def case_each_rotation_mode_on_a_transformed_object():
    for mode, bake in itertools.product(("QUATERNION", "ZXY", "AXIS_ANGLE"), (True, False)):
        armature = create_chain_armature()
        armature.location, armature.rotation_euler, armature.scale = (1, 2, 0), (1, 0, 2), (0.5, 0.5, 0.5)
        armature.pose.bones["a"].rotation_mode = mode
        take, target_pose = save_correction(armature, {"a": ((0.1, 0.2, 0), (0.3, 2.8, 0))} | BEND_OFFSETS, 5, 15)
        run_correction(take, bake=bake)
        assert_target_reached(armature, target_pose, BAKED_TOLERANCE if bake else SPARSE_TOLERANCE)


def case_bone_without_a_role_is_keyed_only_if_it_moves_against_its_parent():
    for name in "abc":
        armature = create_chain_armature(f"Rig {name}")
        changes = {name: ((0, 0, 0), (0.4, 0.1, -0.2))}
        take, target_pose = save_correction(armature, changes, 5, 15, {"a": "hips", "b": "", "c": ""})
        assert run_correction(take, bake=True).controls == [name]
        assert_target_reached(armature, target_pose, BAKED_TOLERANCE)


def case_inactive_action_is_keyed_in_place():
    armature = create_chain_armature()
    _, target_pose = save_correction(armature, BEND_OFFSETS, 8, 12)
    stashed_action = stash_action(armature, "Shelved")
    insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0), 5: (1, 0, 0)})
    active = armature.animation_data.action
    assert (
        run_correction(takes.plan_action(bpy.context.scene, armature, stashed_action), in_place=True).action
        == stashed_action
    )
    assert armature.animation_data.action == active and len(bpy.data.actions) == 2
    actions.assign_action(armature, stashed_action)
    assert_target_reached(armature, target_pose)


def case_tweaked_strip_with_offset_and_scale():
    armature = create_chain_armature()
    animation, action = armature.animation_data, stash_action(armature, "Strip")
    track = animation.nla_tracks.new()
    strip = track.strips.new("Strip", 30, action)
    strip.scale, strip.select, animation.nla_tracks.active = 2, True, track
    animation.use_tweak_mode = True
    take, target_pose = save_correction(armature, BEND_OFFSETS, 45, 52)
    result = run_correction(take, bake=True)
    assert_target_reached(armature, target_pose, BAKED_TOLERANCE)
    assert result.frames == (45, 52) and strip.action == result.action != action and animation.use_tweak_mode


def case_ik_target_is_keyed():
    armature = create_chain_armature()
    bpy.ops.object.mode_set(mode="EDIT")
    target = armature.data.edit_bones.new("target")
    target.head, target.tail = (0, 0.8, 2.4), (0, 1, 2.4)
    armature.data.edit_bones["c"].parent = armature.data.edit_bones["b"]
    bpy.ops.object.mode_set(mode="OBJECT")
    solver = armature.pose.bones["b"].constraints.new("IK")
    solver.target, solver.subtarget, solver.chain_count = armature, "target", 1
    take, target_pose = save_correction(armature, {"target": ((0.3, 0, 0), (0, 0, 0))}, 8, 12)
    assert "target" in run_correction(take).controls and keying.find_active_controls(armature, ["b"], 1) == ["target"]
    assert_target_reached(armature, target_pose, 0.011)


def case_unreachable_target_is_rejected_without_changes():
    for override_type in ("constraint", "driver"):
        armature = create_chain_armature()
        take, _ = save_correction(armature, {"c": ((0, 0, 0), (0, 0, 0.5))}, 8, 12)
        if override_type == "driver":
            add_driver(armature.pose.bones["c"], "0")
        else:
            limit = armature.pose.bones["c"].constraints.new("LIMIT_ROTATION")
            limit.use_limit_z, limit.owner_space = True, "LOCAL"
            add_object("Unrelated")
        with assert_rejected(armature, "cannot drive"):
            run_correction(take)


def case_stale_correction_is_rejected_and_cancellation_changes_nothing():
    armature = create_chain_armature()
    take, _ = save_correction(armature, BEND_OFFSETS, 8, 12)
    bpy.context.view_layer.update()
    before, steps = snapshot_scene(), keying.apply_correction(bpy.context.scene, take, CORRECTION_PATH, 0)
    for _ in range(25):
        next(steps)
    steps.close()
    assert snapshot_scene() == before
    insert_keys(armature.pose.bones["a"], "location", {10: (0, 3, 0)})
    with assert_rejected(armature, "has changed"):
        run_correction(take)


def count_keys(armature):
    return [len(curve.keyframe_points) for curve in list_active_fcurves(armature)]


def case_sparse_action_gets_few_keys_and_baked_action_stays_baked():
    for step, handle_scale in ((12, 1), (12, 0.5), (1, 1)):
        armature = create_chain_armature(keyed=False)
        values = {frame: (math.sin(frame / 9), 0, 0) for frame in range(1, 62, step)}
        insert_keys(armature.pose.bones["b"], "rotation_euler", values)
        for point in list_active_fcurves(armature)[0].keyframe_points if handle_scale != 1 else ():
            point.handle_left_type = point.handle_right_type = "FREE"
            point.handle_right = point.co.lerp(point.handle_right, handle_scale)
        take, target_pose = save_correction(armature, {"b": ((0, 0, 0), (0.3, 0, 0))}, 14, 48)
        subframes = np.r_[1:13:0.4, 49:61:0.4]
        expected_matrices = sample_world_matrices(armature, "c", subframes)
        run_correction(take)
        assert_target_reached(armature, target_pose, BAKED_TOLERANCE if step == 1 else SPARSE_TOLERANCE)
        np.testing.assert_allclose(sample_world_matrices(armature, "c", subframes), expected_matrices, atol=1e-5)
        key_count, *other_counts = count_keys(armature)
        assert other_counts == [len(values)] * 2
        assert key_count == 61 if step == 1 else key_count <= 2 * len(values), key_count


def case_change_that_the_existing_keys_can_express_adds_none():
    armature = create_chain_armature(keyed=False)
    bone = armature.pose.bones["b"]
    insert_keys(bone, "rotation_euler", {1: (0, 0, 0), 10: (0.5, 0, 0), 20: (0.2, 0, 0), 30: (0, 0, 0)})
    take, target_pose = save_correction(armature, {"b": ((0, 0, 0), (0.3, 0, 0))}, -10, 41)
    run_correction(take)
    assert_target_reached(armature, target_pose)
    assert count_keys(armature) == [4, 4, 4]
    assert abs(list_active_fcurves(armature)[0].keyframe_points[1].co.y - 0.5) > 0.2


def case_removing_a_full_turn_leaves_no_spin_between_frames():
    """The correction holds the bone still while its keys make one turn, so the curve must not jump by 360 degrees."""
    for mode, frames in itertools.product(("XYZ", "QUATERNION", "AXIS_ANGLE"), (range(1, 31), (1, 10, 13, 16, 30))):
        armature = create_chain_armature(keyed=False)
        bone = armature.pose.bones["b"]
        bone.rotation_mode = mode
        angles = dict(zip(frames, np.interp(frames, [10, 16], [0, 2 * math.pi]), strict=True))
        path, values = {
            "XYZ": ("rotation_euler", [(angle, 0, 0) for angle in angles.values()]),
            "QUATERNION": ("rotation_quaternion", [(math.cos(a / 2), math.sin(a / 2), 0, 0) for a in angles.values()]),
            "AXIS_ANGLE": ("rotation_axis_angle", [(angle, 1, 0, 0) for angle in angles.values()]),
        }[mode]
        insert_keys(bone, path, dict(zip(frames, values, strict=True)))
        take, _ = save_correction(armature, {}, 11, 15)
        matrices = sample_world_matrices(armature, "abc", range(10, 16))
        turns = [
            [
                Matrix(still @ np.linalg.inv(moved)).to_quaternion()
                for still, moved in zip(matrices[0], pose, strict=True)
            ]
            for pose in matrices[1:]
        ]
        with np.load(CORRECTION_PATH) as archive:
            arrays = {**archive, "turns": turns, "shifts": (matrices[0] - matrices[1:])[..., :3, 3]}
        np.savez(CORRECTION_PATH, **arrays)
        run_correction(take)
        movement = np.abs(sample_world_matrices(armature, "abc", np.r_[1:30:0.25]) - matrices[0]).max()
        assert movement < 0.25, (mode, len(frames), movement)
