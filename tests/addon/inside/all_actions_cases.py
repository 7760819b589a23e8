"""All Actions in the installed add-on, in scenes where other objects are animated too."""

import bpy

from addon.scene import actions

from .helpers import (
    addon,
    assert_similar_result,
    get_displayed_result,
    get_panel_state,
    get_result_store,
    list_foot_skates,
    offset_keyframe,
    process_edits,
    run_score,
    save_and_reload,
    set_up,
)
from .isolation_files import add_foot_target, add_platform, import_actions
from .scenes import add_object, insert_keys

__all__ = ["set_up"]


def score_all(armature):
    assert bpy.ops.motion_judge.score_all() == {"FINISHED"}, get_panel_state().error
    return get_results(armature)


def get_results(armature):
    return {
        action.name: result
        for action in bpy.data.actions
        if (result := get_result_store().get_result(armature, action))
    }


def create_hero(active, **clips):
    armature = import_actions(**clips)
    actions.assign_action(armature, bpy.data.actions[active])
    return armature


def case_moving_parent_is_excluded_from_score_live_and_fix():
    armature = create_hero("Sliding", Sliding="slide", Sound="sound")
    expected = score_all(armature)
    add_platform(armature)
    for name, result in score_all(armature).items():
        assert_similar_result(result.clip, expected[name].clip)
    armature = save_and_reload("platform.blend")
    assert [result.is_stale for result in get_results(armature).values()] == [False, False]
    assert bpy.ops.motion_judge.fix() == {"FINISHED"}, get_panel_state().error
    assert get_displayed_result().clip["passed"] and not process_edits().is_stale
    get_panel_state().is_live = True
    offset_keyframe(armature, "RightForeArm", 30, 1.0)
    assert "pop" in [finding["check"] for finding in process_edits().clip["findings"]] and not list_foot_skates(
        get_displayed_result().clip
    )
    get_panel_state().is_live, armature.parent = False, None
    assert not list_foot_skates(run_score()), "the fix does not compensate for the parent's motion"


def case_active_action_and_all_actions_do_not_share_a_result_or_samples():
    armature = create_hero("Sound", Sound="sound")
    add_platform(armature)
    viewport = run_score()
    assert not viewport["passed"] and "This includes the motion of 'Platform'" in viewport["notes"][0]
    digest = get_displayed_result().digest
    assert score_all(armature)["Sound"].clip["passed"] and get_displayed_result().digest != digest
    bpy.context.scene.frame_start = 30  # on which the parent is frozen
    assert process_edits().is_stale


def case_incomplete_action_is_rejected_and_the_others_are_scored():
    armature = create_hero("Sound", Sound="sound")
    add_foot_target(armature)
    score_all(armature)
    results = get_results(save_and_reload("target.blend"))
    wave = results["Wave"]
    assert results["Sound"].clip["passed"] and "'Wave' has no keys for 'LeftLeg'" in wave.clip["error"]
    assert [wave.clip[key] for key in ("status", "passed", "score", "findings")] == ["refused", False, None, []]
    assert (wave.heat, wave.is_stale, addon.store.contact_overrides.get_contacts(wave)) == ({}, False, {})
    get_panel_state().fmd_span = "ALL"
    assert bpy.ops.motion_judge.fmd() == {"FINISHED"}, get_panel_state().error
    (report,) = addon.tasks.fmd.fmd_reports.values()
    assert (report["results"][0]["clips"], report["results"][0]["too_short"]) == (1, 0)
    get_panel_state().fmd_span = "ACTION"


def case_restyled_action_is_in_the_take_of_its_original():
    armature = create_hero("Hero|Take", **{"Hero|Take": "sound"})
    armature.parent = add_object("Root")
    insert_keys(armature.parent, "location", {1: (0, 0, 0), 120: (0.01, 0, 0)})
    armature.parent.animation_data.action.name = "Root|Take"
    get_panel_state().style.action = "Hero|Take"
    assert bpy.ops.motion_judge.style_transfer() == {"FINISHED"}, get_panel_state().error
    notes = {name: result.clip["notes"] for name, result in score_all(armature).items()}
    assert notes == {"Hero|Take": [], "Hero|Take as Hero|Take": []}, notes
