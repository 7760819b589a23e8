"""No action that the add-on creates or unassigns is lost on save and reload."""

from pathlib import Path

import bpy

from .helpers import get_panel_state, import_walk, offset_keyframe, run_score, save_and_reload, set_up
from .scenes import insert_keys, stash_action

__all__ = ["set_up"]


def run_operator(name):
    assert getattr(bpy.ops.motion_judge, name)() == {"FINISHED"}, get_panel_state().error


def assert_saved_actions(armature, expected):
    """Assign a new action, save and reload, and assert that the actions named in `expected` still exist."""
    armature.animation_data.action = bpy.data.actions.new("Other")
    save_and_reload("persistence.blend")
    assert sorted(bpy.data.actions.keys()) == sorted([*expected, "Other"]), bpy.data.actions.keys()


def case_fixed_action():
    armature = import_walk()
    run_score()
    run_operator("fix")
    assert_saved_actions(armature, ["walk", "walk fixed"])


def case_fixed_copy_of_a_linked_action():
    armature = import_walk()
    action, path = armature.animation_data.action, str(Path("library.blend").resolve())
    bpy.data.libraries.write(path, {action}, fake_user=True)
    bpy.data.actions.remove(action)
    with bpy.data.libraries.load(path, link=True) as (_, linked):
        linked.actions = ["walk"]
    armature.animation_data.action = linked.actions[0]
    if hasattr(armature.animation_data, "action_slot"):
        armature.animation_data.action_slot = linked.actions[0].slots[0]
    run_score()
    run_operator("fix")
    assert_saved_actions(armature, ["walk", "walk fixed"])


def case_second_fix_of_a_working_copy_without_a_fake_user():
    """Release 0.1.0 created such working copies."""
    armature = import_walk()
    run_score()
    run_operator("fix")
    armature.animation_data.action.use_fake_user = False
    offset_keyframe(armature, "RightForeArm", 200, 1.0)
    run_score()
    run_operator("fix")
    assert_saved_actions(armature, ["walk", "walk fixed"])


def case_restyled_action():
    armature = import_walk()
    get_panel_state().style.action = "walk"
    run_operator("style_transfer")
    assert_saved_actions(armature, ["walk", "walk as walk"])


def case_generated_action():
    armature = import_walk()
    get_panel_state().style.action, get_panel_state().style.seconds = "walk", 2
    run_operator("style_generate")
    assert_saved_actions(armature, ["walk", "walk generated"])


def case_make_active_in_tweak_mode_keeps_the_action_above_the_strip():
    armature = import_walk()
    animation, strip_action = armature.animation_data, stash_action(armature, "Strip")
    strip_action.copy().name = "Spare"
    bpy.data.actions["Spare"].use_fake_user = True
    animation.nla_tracks.active = track = animation.nla_tracks.new()
    track.strips.new("Strip", 1, strip_action).select = True
    insert_keys(armature.pose.bones["Head"], "rotation_euler", {1: (0, 0, 0), 9: (0.2, 0, 0)})
    animation.action.name = "Nod"
    animation.use_tweak_mode = True
    get_panel_state().action_index = bpy.data.actions.find("Spare")
    assert_saved_actions(armature, ["Nod", "Spare", "Strip"])


def case_make_active_keeps_an_action_whose_other_user_is_temporary():
    armature = import_walk()
    armature.animation_data.action.copy().name = "Spare"
    bpy.data.actions["Spare"].use_fake_user = True
    orphan = armature.copy()  # like the copy that is being sampled
    get_panel_state().action_index = bpy.data.actions.find("Spare")
    bpy.data.objects.remove(orphan)
    assert_saved_actions(armature, ["Spare", "walk"])
