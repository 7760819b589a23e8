"""Builders for small test scenes, and the `frame_set` loop that is the reference for sampling."""

import json
import math
import tempfile
from pathlib import Path
from unittest.mock import patch

import bpy
import numpy as np

from addon.scene import actions
from addon.scene.sampling import fcurve_evaluator, sampler, takes


def add_object(name, data=None):
    scene_object = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(scene_object)
    return scene_object


def insert_keys(owner, path, values, index=-1):
    """Key the property `path` of `owner` with `values`, a mapping from frame to value."""
    for frame, value in values.items():
        if path.startswith("["):
            owner[path[2:-2]] = value
        elif index >= 0:
            getattr(owner, path)[index] = value
        else:
            setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame, index=index)


def create_chain_armature(name="Rig", keyed=True):
    """Create the bone chain a, b, c. If `keyed` is set, b rotates and a translates over frames 1 to 20."""
    armature = add_object(name, bpy.data.armatures.new(name))
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    parent = None
    for height, bone_name in enumerate("abc"):
        bone = armature.data.edit_bones.new(bone_name)
        bone.head, bone.tail, bone.roll, bone.parent = (0, 0, height), (0, 0.1, height + 1), 0.3 * height, parent
        parent = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in armature.pose.bones:
        bone.rotation_mode = "XYZ"
    if keyed:
        insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0), 20: (1, 0.2, 0)})
        insert_keys(armature.pose.bones["a"], "location", {1: (0, 0, 0), 20: (1, 0, 2)})
    return armature


def add_driver(bone, expression, **target):
    """Add a driver on the Z rotation of `bone`. `target` has the properties of the optional variable `var`."""
    driver = bone.driver_add("rotation_euler", 2).driver
    driver.expression = expression
    if target:
        variable = driver.variables.new()
        variable.type = target.pop("type", "SINGLE_PROP")
        for name, value in target.items():
            setattr(variable.targets[0], name, value)


def stash_action(armature, name):
    """Rename the active action to `name`, give it a fake user, unassign it and return it."""
    action = armature.animation_data.action
    action.name, action.use_fake_user = name, True
    armature.animation_data.action = None
    return action


def list_active_fcurves(armature):
    return actions.list_fcurves(armature.animation_data.action, armature)


def add_noop_constraint(armature):
    """Add a constraint without effect, which forces evaluation in a temporary scene."""
    armature.constraints.new("LIMIT_LOCATION")


def sample_armature(armature, range_mode="ACTION", time_slice_seconds=0.0):
    """Return the takes.json entries with their `matrices`, by action name.

    Asserts that direct F-curve evaluation and depsgraph evaluation agree.
    """
    entries = _sample_and_check_scene(armature, range_mode, time_slice_seconds)
    with patch.object(fcurve_evaluator, "supports_direct_evaluation", return_value=False):
        for name, entry in _sample_and_check_scene(armature, range_mode, time_slice_seconds).items():
            for field in ("matrices", "rest"):
                np.testing.assert_allclose(entries[name][field], entry[field], atol=5e-5, rtol=1e-5)
    return entries


def _sample_and_check_scene(armature, range_mode, time_slice_seconds):
    """Sample, and assert that the scene is unchanged. A time slice of 0 seconds evaluates one frame."""
    scene = bpy.context.scene
    with tempfile.TemporaryDirectory() as directory:
        bpy.context.view_layer.update()
        before = snapshot_scene()
        for _ in sampler.sample_takes(
            scene, takes.plan_takes(scene, armature, range_mode), Path(directory), time_slice_seconds
        ):
            assert snapshot_scene(include_counts=False) == before[1:], (
                "the user's scene was modified between time slices"
            )
        bpy.context.view_layer.update()
        assert snapshot_scene() == before, "the user's scene was not restored"
        entries = json.loads(Path(directory, "takes.json").read_text())
        return {
            entry["action"]: {**entry, "matrices": np.load(f"{directory}/{index}.npy")}
            for index, entry in enumerate(entries)
        }


def snapshot_scene(include_counts=True):
    scene = bpy.context.scene
    objects = [
        (
            scene_object.name,
            scene_object.select_get(),
            scene_object.hide_viewport,
            scene_object.mode,
            scene_object.matrix_basis.copy(),
            actions.get_active_action(scene_object),
        )
        for scene_object in scene.objects
    ]
    poses = [
        bone.matrix_basis.copy()
        for scene_object in scene.objects
        if scene_object.pose
        for bone in scene_object.pose.bones
    ]
    block_counts = [
        len(getattr(bpy.data, collection))
        for collection in ("scenes", "objects", "armatures", "actions", "collections")
    ]
    users = [action.users for action in bpy.data.actions]
    state = ((block_counts, users), scene.frame_current_final, bpy.context.view_layer.objects.active, objects, poses)
    return state if include_counts else state[1:]


def get_sample_frames(entry):
    return entry["first_frame"] + entry["frame_step"] * np.arange(len(entry["matrices"]))


def sample_with_frame_set(armature, entry):
    matrices = []
    for frame in get_sample_frames(entry):
        bpy.context.scene.frame_set(math.floor(frame), subframe=frame % 1)
        evaluated = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
        matrices.append([(evaluated.matrix_world @ evaluated.pose.bones[name].matrix)[:3] for name in entry["names"]])
    return np.array(matrices)


def assert_matrices_close(entry, expected):
    assert np.ptp(expected, axis=0).max() > 0.05, "the expected matrices are static"
    np.testing.assert_allclose(entry["matrices"], expected, atol=2e-4)


def assert_matches_frame_set(armature, range_mode="ACTION"):
    (entry,) = sample_armature(armature, range_mode).values()
    assert_matrices_close(entry, sample_with_frame_set(armature, entry))
    return entry
