"""A rig with two actions, and assertions on its takes under All Actions."""

import bpy
import numpy as np

from addon.scene.sampling import takes

from .scenes import (
    assert_matches_frame_set,
    assert_matrices_close,
    create_chain_armature,
    insert_keys,
    sample_armature,
    stash_action,
)

OMITTED_NOTE = (
    "The motion of '{}' is not part of this action and was left out. Scene Range judges what the scene plays."
)


def create_rig():
    """Return an armature with the unassigned action Spare and the active action Current."""
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = create_chain_armature()
    insert_keys(armature.pose.bones["c"], "rotation_euler", {1: (0, 0, 0), 20: (0, 0, 1)})
    stash_action(armature, "Spare")
    for name in "bc":
        insert_keys(armature.pose.bones[name], "rotation_euler", {1: (0, 0, 0), 12: (0, 0.5, 1)})
    insert_keys(armature.pose.bones["a"], "location", {1: (0, 0, 0), 12: (0, 1, 0)})
    armature.animation_data.action.name = "Current"
    return armature


def animate_transform(owner):
    insert_keys(owner, "location", {1: (1, 2, 3), 20: (4, 2, 5)})
    insert_keys(owner, "rotation_euler", {1: (0, 0, 0.5), 20: (0.3, 0, 2)})
    return owner


def sample_all_actions(armature):
    bpy.context.scene.frame_set(9)  # no result may depend on the current frame
    return sample_armature(armature, "ALL")


def assert_takes_close(actual, expected, names=("Current", "Spare")):
    for name in names:
        assert_matrices_close(actual[name], expected[name]["matrices"])
        np.testing.assert_allclose(actual[name]["rest"], expected[name]["rest"], atol=2e-4)


def assert_viewport_differs(armature, expected):
    """Assert that Active Action includes the unrelated animation, which also proves that the scene has some."""
    entry = assert_matches_frame_set(armature)
    assert np.abs(entry["matrices"] - expected["Current"]["matrices"]).max() > 0.05
    return entry


def get_errors(armature):
    return {take.name: take.isolation.error for take in takes.plan_all_actions(bpy.context.scene, armature)}


def transform_matrices(matrix, matrices):
    result = matrix[:3, :3] @ matrices
    result[..., 3] += matrix[:3, 3]
    return result
