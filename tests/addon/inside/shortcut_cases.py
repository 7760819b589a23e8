"""Direct F-curve evaluation and proxy pruning give the same poses as Blender's depsgraph."""

import bpy
import numpy as np
from mathutils import Euler, Quaternion

from addon.scene import curve_values, stored_settings, transforms
from addon.scene.sampling import fcurve_evaluator

from .scenes import (
    add_driver,
    add_object,
    assert_matches_frame_set,
    create_chain_armature,
    insert_keys,
    list_active_fcurves,
    stash_action,
)


def set_up():
    stored_settings.register()


def is_directly_evaluated(armature):
    return fcurve_evaluator.supports_direct_evaluation(bpy.context.scene, armature)


def case_direct_evaluation_of_all_rotation_modes_and_key_densities():
    rng = np.random.default_rng(0)
    for mode in ("QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"):
        armature = create_chain_armature(mode, keyed=False)
        bpy.ops.object.mode_set(mode="EDIT")
        armature.data.edit_bones["c"].use_connect = True
        bpy.ops.object.mode_set(mode="OBJECT")
        child = armature
        for parent in (add_object("Inner"), add_object("Outer")):
            child.parent, parent.location, parent.rotation_euler, parent.scale = parent, *rng.uniform(0.5, 1.5, (3, 3))
            child.matrix_parent_inverse.translation, child = rng.normal(size=3), parent
        for owner in (armature, *armature.pose.bones):
            owner.rotation_mode = mode
            for name in ("location", "rotation_quaternion", "rotation_axis_angle", "rotation_euler", "scale"):
                frames = [range(1, 121), (1, 55.5, 120), (3,), ()][rng.integers(4)]
                setattr(owner, name, rng.uniform(-1.2, 1.2, len(getattr(owner, name))))
                insert_keys(owner, name, {frame: rng.uniform(-1.2, 1.2, len(getattr(owner, name))) for frame in frames})
        assert is_directly_evaluated(armature)
        assert_matches_frame_set(armature)


def case_direct_evaluation_of_muted_constant_and_invalid_curves():
    armature = create_chain_armature()
    bones = armature.pose.bones
    armature.animation_data.nla_tracks.new().strips.new("Stashed", 1, stash_action(armature, "Stashed"))
    armature.animation_data.nla_tracks[0].mute = True
    insert_keys(bones["c"], "location", {1: (0, 0, 0), 120: (0, 0, 0)})
    insert_keys(bones["a"], "scale", {1: (1, 1, 1), 20: (2, 3, 4)})
    insert_keys(bones["b"], "location", {1: (0, 0, 0), 20: (1, 1, 1)})
    insert_keys(bones["a"], '["mood"]', {1: 0.0, 20: 1.0})
    bones["a"].rotation_mode, bones["a"].rotation_quaternion = "QUATERNION", (0, 0, 0, 0)
    bones["b"].rotation_mode, bones["b"].rotation_axis_angle = "AXIS_ANGLE", (1, 0, 0, 0)
    fcurves = list_active_fcurves(armature)
    fcurves[0].keyframe_points[0].handle_right_type, fcurves[0].keyframe_points[0].handle_right.y = "FREE", 1
    fcurves[1].keyframe_points[0].interpolation = "ELASTIC"
    fcurves[2].modifiers.new("NOISE")
    fcurves[3].mute, fcurves[4].data_path = True, 'pose.bones["gone"].scale'
    fcurves[5].convert_to_samples(1, 20)
    armature.animation_data.action_influence = 0.5
    assert is_directly_evaluated(armature)
    assert_matches_frame_set(armature)


def case_vectorised_curve_values_equal_those_of_blender():
    rng, armature = np.random.default_rng(0), create_chain_armature()
    curve = list_active_fcurves(armature)[0]
    for trial in range(60):
        curve.keyframe_points.clear()
        curve.extrapolation = "LINEAR" if trial % 3 == 0 else "CONSTANT"
        for frame in np.cumsum(rng.uniform(0.5, 8, 2 + trial % 7)).round(trial % 2):
            point = curve.keyframe_points.insert(frame, rng.normal())
            point.interpolation = rng.choice(["BEZIER"] * 4 + ["LINEAR", "CONSTANT", "BOUNCE"])
        curve.update()
        for point in curve.keyframe_points if trial % 4 else ():  # some handles are longer than their segment
            point.handle_left_type = point.handle_right_type = "FREE"
            point.handle_left = point.co.x - rng.uniform(0.1, 4), rng.normal()
            point.handle_right = point.co.x + rng.uniform(0.1, 4), rng.normal()
        frames = np.arange(-5, 60, 0.25)
        assert curve_values.interpolate_keys(curve, frames) is not None
        expected = [curve.evaluate(frame) for frame in frames]
        np.testing.assert_allclose(curve_values.evaluate_curve(curve, frames), expected, atol=1e-4)


def case_rotated_values_equal_those_of_mathutils():
    def to_quaternion(value, mode):
        if mode == "AXIS_ANGLE":
            return Quaternion(value[1:], value[0])
        return Quaternion(value).normalized() if mode == "QUATERNION" else Euler(value, mode).to_quaternion()

    rng = np.random.default_rng(0)
    for mode in ("QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"):
        values, vectors = rng.uniform(-4, 4, (40, 3 if len(mode) == 3 else 4)), rng.normal(size=(40, 3))
        values[:10], vectors[:5] = np.pi / 2, 0  # gimbal lock
        for value, vector, result in zip(values, vectors, transforms.rotate_values(values, vectors, mode), strict=True):
            expected = (to_quaternion(value, mode) @ Quaternion(vector)).to_matrix()
            np.testing.assert_allclose(to_quaternion(result, mode).to_matrix(), expected, atol=1e-5)


def case_unsupported_features_disable_direct_evaluation():
    def set_location_from_frame(scene, *_):
        bpy.data.objects["Rig"].pose.bones["c"].location.x = scene.frame_current / 10

    def mute_group(rig):
        rig.keyframe_insert("location", group="Moves")
        next(curve.group for curve in list_active_fcurves(rig) if curve.group).mute = True

    for change in (
        lambda rig: setattr(rig.data.bones["c"], "use_inherit_rotation", False),
        lambda rig: setattr(rig.data.bones["c"], "inherit_scale", "NONE"),
        lambda rig: setattr(rig.data.bones["a"], "use_local_location", False),
        lambda rig: setattr(rig, "delta_rotation_euler", (0, 1, 0)),
        lambda rig: insert_keys(rig, "delta_location", {1: (0, 0, 0), 20: (1, 0, 0)}) or bpy.context.scene.frame_set(1),
        mute_group,
        lambda rig: add_driver(rig.pose.bones["c"], "frame / 10"),
        lambda rig: bpy.app.handlers.frame_change_pre.append(set_location_from_frame),
    ):
        bpy.ops.wm.read_homefile(use_empty=True)
        armature = create_chain_armature()
        insert_keys(armature.pose.bones["b"], "scale", {1: (1, 1, 1), 20: (2, 1, 1)})
        assert is_directly_evaluated(armature)
        change(armature)
        assert not is_directly_evaluated(armature)


def case_pruning_keeps_bbone_segments_that_constraints_read():
    for constraint_type in ("COPY_LOCATION", "ARMATURE"):
        bpy.ops.wm.read_homefile(use_empty=True)
        armature = create_chain_armature()
        bpy.ops.object.mode_set(mode="EDIT")
        armature.data.edit_bones["b"].use_connect, armature.data.edit_bones["c"].head = True, (0.3, 0, 1.5)
        bpy.ops.object.mode_set(mode="OBJECT")
        bones = armature.pose.bones
        armature.data.bones["a"].bbone_segments = armature.data.bones["b"].bbone_segments = 8
        bones["a"].custom_shape = add_object("Shape", bpy.data.meshes.new("Shape"))
        bones["b"].driver_add("bbone_curveinx").driver.expression = "frame / 10"
        constraint = bones["c"].constraints.new(constraint_type)
        holder = constraint.targets.new() if constraint_type == "ARMATURE" else constraint
        holder.target, holder.subtarget = armature, "b"
        if constraint_type == "COPY_LOCATION":
            constraint.head_tail, constraint.use_bbone_shape = 0.5, True
        bent_entry = assert_matches_frame_set(armature)
        assert bones["a"].custom_shape and armature.data.bones["a"].bbone_segments == 8
        armature.data.bones["b"].bbone_segments = 1
        assert np.abs(bent_entry["matrices"] - assert_matches_frame_set(armature)["matrices"]).max() > 0.05
        assert len(armature.animation_data.drivers) == 1
