"""Under All Actions, the animation of another object is sampled with an action if it belongs to the same take."""

from pathlib import Path

import bpy
import numpy as np

from addon.scene import actions
from addon.scene.keying.working_copy import ensure_working_copy

from .isolation_helpers import (
    OMITTED_NOTE,
    animate_transform,
    assert_takes_close,
    create_rig,
    sample_all_actions,
)
from .scenes import (
    add_object,
    assert_matches_frame_set,
    create_chain_armature,
    insert_keys,
    stash_action,
)


def export_takes(names):
    """Write takes.glb, in which an Empty holds each take's root motion. Return each take's joint positions."""
    armature, expected = create_chain_armature(keyed=False), {}
    armature.parent = root = add_object("Root")
    for number, name in enumerate(names, 1):
        insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0), 20: (number / 2, 0, 0)})
        insert_keys(root, "location", {1: (0, 0, 0), 20: (3, 2 * number, 0)})
        expected[name] = assert_matches_frame_set(armature)["matrices"][..., 3]
        for owner in (armature, root):
            track = owner.animation_data.nla_tracks.new()
            track.name = track.strips.new(name, 1, stash_action(owner, f"{owner.name}{number}")).name = name
    bpy.context.scene.frame_end = 20
    bpy.ops.export_scene.gltf(filepath="takes.glb", export_animation_mode="NLA_TRACKS")
    return expected


def assert_has_root_motion(armature, expected):
    """`expected` has the joint positions of each action, sorted by action name."""
    entries = [entry for _, entry in sorted(sample_all_actions(armature).items())]
    assert len(entries) == len(expected), [entry["action"] for entry in entries]
    for entry, positions in zip(entries, expected, strict=True):
        np.testing.assert_allclose(entry["matrices"][:, :3, :, 3], positions, atol=2e-3, err_msg=entry["action"])
        assert entry["notes"] == []


def case_imported_gltf_takes_keep_the_root_motion_of_their_empty():
    expected = list(export_takes(["Run", "Walk"]).values())
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath="takes.glb")
    armature = bpy.data.objects["Rig"]
    armature.parent.name = "Renamed"
    assert_has_root_motion(armature, expected)
    other = next(
        action for action in actions.list_armature_actions(armature) if action != armature.animation_data.action
    )
    actions.switch_action(armature, other)  # the Empty stays in the first take
    assert_has_root_motion(armature, expected)


def create_named_takes(armature, take_names, owners):
    """Key each owner in each take, with the FBX importer's action names. The last take stays assigned."""
    expected = []
    for number, take_name in enumerate(take_names, 1):
        for owner in (armature, *owners):
            owner.animation_data_create().action = None
        insert_keys(armature.pose.bones["b"], "rotation_euler", {1: (0, 0, 0), 20: (number / 2, 0, 0)})
        for owner in owners:
            insert_keys(owner, "location", {1: (0, 0, 0), 20: (3, 2 * number, 0)})
        for owner in (armature, *owners):
            action = owner.animation_data.action
            action.name, action.use_fake_user = f"{owner.name}|{take_name}", True
        expected.append(assert_matches_frame_set(armature)["matrices"][..., 3])
    return expected


def case_takes_are_matched_by_action_name_even_if_truncated_or_renamed():
    armature = create_chain_armature(keyed=False)
    armature.parent = add_object("LongRootName")
    expected = create_named_takes(armature, ["A" * 300, "Run", "Run fast"], [armature.parent])
    assert_has_root_motion(armature, expected)
    armature.name, armature.parent.name = "Hero", "Base"
    assert_has_root_motion(armature, expected)


def case_working_copy_is_in_the_take_of_its_original():
    armature = create_chain_armature(keyed=False)
    armature.parent = add_object("Root")
    run, walk = create_named_takes(armature, ["Run", "Walk"], [armature.parent])
    for name in ("Rig|Run", "Rig|Walk"):
        ensure_working_copy(armature, bpy.data.actions[name]).use_fake_user = True
    assert_has_root_motion(armature, [run, run, walk, walk])


def case_unrelated_motion_above_and_below_the_companion_empty_is_frozen():
    armature = create_chain_armature(keyed=False)
    armature.parent = inner = add_object("Inner")
    inner.parent = root = add_object("Root")
    root.parent = outer = add_object("Outer")
    expected = create_named_takes(armature, ["Run", "Walk"], [root])
    for owner in (inner, outer):
        insert_keys(owner, "location", {1: (0, 0, 0), 20: (0, 0, 4)})
    for entry, positions in zip(sample_all_actions(armature).values(), expected, strict=True):
        np.testing.assert_allclose(entry["matrices"][..., 3], positions, atol=2e-4)
        assert entry["notes"] == [OMITTED_NOTE.format("Inner', 'Outer")]


def case_ik_target_in_the_same_take_switches_with_the_action():
    armature = create_chain_armature(keyed=False)
    constraint = armature.pose.bones["c"].constraints.new("IK")
    constraint.target, constraint.chain_count = add_object("Target"), 1
    assert_has_root_motion(armature, create_named_takes(armature, ["Run", "Walk"], [constraint.target]))


def case_default_track_names_do_not_define_a_take():
    armature = create_rig()
    armature.parent = parent = add_object("Platform")
    parent.location, parent.rotation_euler = (1, 2, 3), (0, 0, 0.5)
    expected = sample_all_actions(armature)
    for owner, action in (
        (armature, bpy.data.actions["Spare"]),
        (parent, stash_action(animate_transform(parent), "Lift")),
    ):
        track = owner.animation_data.nla_tracks.new()
        track.strips.new("Strip", 1, action)
        track.mute = owner == armature
    assert_takes_close(sample_all_actions(armature), expected)


def case_imported_usd_keeps_the_root_motion_of_its_empty():
    armature = create_chain_armature()
    armature.parent = animate_transform(add_object("Root"))
    bpy.context.scene.frame_end = 20
    expected = assert_matches_frame_set(armature)["matrices"][..., 3]
    bpy.ops.wm.usd_export(filepath=str(Path("take.usdc").resolve()), export_animation=True)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.usd_import(filepath=str(Path("take.usdc").resolve()))
    assert_has_root_motion(bpy.data.objects["Rig"], [expected])
