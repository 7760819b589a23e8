"""Results after edits, undo, saving and NLA changes; navigation between findings."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from .helpers import (
    addon,
    find_fcurve,
    get_displayed_result,
    get_panel_state,
    get_result_store,
    import_walk,
    list_foot_skates,
    list_marker_frames,
    offset_keyframe,
    process_edits,
    run_score,
    save_and_reload,
    set_up,
)
from .scenes import add_object, insert_keys, list_active_fcurves

__all__ = ["set_up"]


def is_stale():
    return process_edits().is_stale


def case_result_is_stale_exactly_while_the_motion_differs():
    armature = import_walk()
    curve, action = find_fcurve(armature, "Head"), armature.animation_data.action
    point = curve.keyframe_points[50]
    point.interpolation = "BEZIER"
    point.handle_right_type = "FREE"
    parent = add_object("Lift")
    insert_keys(parent, "location", {1: (0, 0, 0), 240: (0, 0, 0)})
    armature.parent = parent
    run_score()
    armature.name, action.name, point.select_control_point = "Hero", "Stroll", False
    bpy.context.scene.frame_set(77)
    assert not is_stale()
    for owner, name, value in (
        (point.co, "y", 2.0),
        (point.handle_right, "y", 2.0),
        (point, "interpolation", "CONSTANT"),
        (curve, "mute", True),
        (list_active_fcurves(parent)[2].keyframe_points[1].co, "y", 1.0),
        (armature.location, "z", 0.5),
        (bpy.context.scene.render, "fps", 24),
        (armature.motion_judge, "preset", "stylised"),
    ):
        original_value = getattr(owner, name)
        setattr(owner, name, value)
        assert is_stale(), name
        setattr(owner, name, original_value)
        assert not is_stale(), name
    curve.modifiers.new("NOISE")
    action.update_tag()
    assert is_stale()


def case_every_action_is_stale_after_a_change_to_a_constraint_or_the_rest_pose():
    armature = import_walk()
    spare_action = armature.animation_data.action.copy()
    constraint = armature.pose.bones["Head"].constraints.new("LIMIT_ROTATION")
    insert_keys(constraint, "influence", {1: 0.0, 240: 1.0})
    spare_action.use_fake_user = True
    bpy.ops.motion_judge.score_all()
    bpy.context.scene.frame_set(77)
    armature = save_and_reload("rig.blend")
    constraint = armature.pose.bones["Head"].constraints[0]

    def list_stale_flags():
        process_edits()
        return [result.is_stale for result in get_result_store().list_results()]

    constraint.show_expanded = False
    bpy.context.scene.frame_set(150)
    assert list_stale_flags() == [False, False], "an animated influence is not an edit"
    for name in ("use_limit_x", "mute"):
        setattr(constraint, name, True)
        assert list_stale_flags() == [True, True], name
        setattr(constraint, name, False)
        assert list_stale_flags() == [False, False], name
    bpy.ops.object.mode_set(mode="EDIT")
    armature.data.edit_bones["LeftArm"].roll += 0.3
    bpy.ops.object.mode_set(mode="OBJECT")
    assert list_stale_flags() == [True, True]


def case_result_is_stale_exactly_while_the_mesh_or_its_weights_differ():
    def export_skin():
        with tempfile.TemporaryDirectory() as directory:
            list(addon.scene.sampling.meshes.write_skin(bpy.context.scene, armature, Path(directory), 0.0))
            return next(Path(directory).iterdir()).read_bytes()

    armature = import_walk()
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=40, y_subdivisions=40, size=0.2)
    skin = bpy.context.object
    group = skin.vertex_groups.new(name="Hips")
    group.add(range(len(skin.data.vertices)), 1.0, "REPLACE")
    skin.modifiers.new("Armature", "ARMATURE").object = armature
    mirror = skin.modifiers.new("Mirror", "MIRROR")
    run_score()
    original_export = export_skin()
    for set_value, value, original_value in (
        (lambda weight: group.add([701], weight, "REPLACE"), 0.5, 1.0),
        (lambda height: setattr(skin.data.vertices[701].co, "z", height), 0.1, 0.0),
        (lambda height: setattr(skin.location, "z", height), 0.1, 0.0),
        (lambda is_enabled: setattr(mirror, "show_render", is_enabled), False, True),
    ):
        set_value(value)
        assert is_stale() and export_skin() != original_export
        set_value(original_value)
        assert not is_stale()
    addon.scene.temporary_data.remove_data_blocks()
    skin.name, mirror.show_expanded = "Renamed", False
    bpy.context.scene.frame_set(50)
    bpy.ops.object.mode_set(mode="EDIT")
    assert not is_stale() and run_score()
    bpy.ops.object.mode_set(mode="OBJECT")
    save_and_reload("skinned.blend")
    assert not is_stale()


def case_results_are_restored_by_undo_and_by_reload():
    armature = import_walk()
    bpy.ops.ed.undo_push(message="Before any score")
    first, heat = run_score(), get_displayed_result().heat
    offset_keyframe(armature, "LeftArm", 40, 1.0)
    bpy.ops.ed.undo_push(message="Edit")
    second = run_score()
    assert second["score"] < first["score"]
    bpy.ops.ed.undo()
    assert process_edits().clip is first and not is_stale() and len(list_marker_frames()) == 1
    armature = save_and_reload("kept.blend")
    assert get_displayed_result().clip == first and not is_stale()
    assert all(np.array_equal(get_displayed_result().heat[lane], values) for lane, values in heat.items())
    offset_keyframe(armature, "LeftArm", 40, 1.0)
    bpy.context.view_layer.update()
    save_and_reload("kept.blend")
    assert get_displayed_result().is_stale
    bpy.ops.motion_judge.clear()
    save_and_reload("kept.blend")
    assert not get_displayed_result() and not bpy.context.scene.motion_judge.results


def case_corrupted_or_newer_saved_results_are_ignored():
    import_walk()
    run_score()
    save_and_reload("corrupted.blend")
    valid_text = bpy.context.scene.motion_judge.results
    for text, is_read in ((valid_text, True), (valid_text[:2002], False), (f"2{valid_text[1:]}", False)):
        bpy.context.scene.motion_judge.results = text
        get_result_store().clear()
        addon.tasks.persistence.load_results()
        assert bool(get_displayed_result()) == is_read


def case_result_frames_are_mapped_through_nla_strips():
    armature = import_walk()
    scene, animation, hips = bpy.context.scene, armature.animation_data, armature.pose.bones["Hips"]
    start = list_foot_skates(run_score())[0]["start"]
    bpy.ops.motion_judge.next_finding()
    worst_frame = scene.frame_current
    hip_positions = []
    for frame in range(1, 241):
        scene.frame_set(frame)
        hip_positions.append(hips.head.y)
    strip = animation.nla_tracks.new().strips.new("Walk", 300, animation.action)
    animation.action = None

    def assert_frames_are_mapped(frames):
        process_edits()
        for frame in frames:
            scene.frame_set(frame)
            instance = addon.store.timeline_mapping.find_instance(scene, armature, frame)
            action_frame = instance.result.to_owner(instance.to_scene.inverse(frame))
            assert abs(np.interp(action_frame, range(1, 241), hip_positions) - hips.head.y) < 1e-3, (
                frame,
                action_frame,
            )

    assert_frames_are_mapped((301, 420, 538))
    assert not is_stale() and list_marker_frames() == [("Skate", 299 + start)]
    assert not addon.store.timeline_mapping.find_instance(scene, armature, 100)
    strip.action_frame_start, strip.scale, strip.repeat = 21, 0.5, 1.5
    assert_frames_are_mapped((301, 380, 415, 460))
    assert not addon.store.timeline_mapping.find_instance(scene, armature, 470)
    strip.use_reverse = True
    assert_frames_are_mapped((301, 380, 415, 460))
    strip.use_reverse, strip.repeat, strip.scale = False, 1, 2
    strip.select, animation.nla_tracks.active = True, animation.nla_tracks[0]
    animation.use_tweak_mode = True
    assert animation.action and is_stale(), "it plays at half speed now"
    run_score()
    assert_frames_are_mapped((301, 500, 700))
    animation.use_tweak_mode = False
    strip.scale = 1
    assert_frames_are_mapped((301, 490))
    assert not is_stale(), "the first result is back"
    bpy.ops.motion_judge.next_finding()
    scene.frame_set(scene.frame_current)
    assert abs(hips.head.y - hip_positions[worst_frame - 1]) < 1e-3, (
        scene.frame_current,
        strip.frame_start,
        strip.action_frame_start,
    )


def case_next_and_previous_cycle_through_filtered_findings_and_select_their_bones():
    armature = import_walk()
    offset_keyframe(armature, "RightForeArm", 40, 1.0)
    offset_keyframe(armature, "Head", 200, 1.0)
    findings, scene = run_score()["findings"], bpy.context.scene
    assert len(findings) >= 3

    def get_selected_bones():
        return {
            bone.name
            for bone in armature.pose.bones
            if getattr(bone, "select", None) or getattr(bone.bone, "select", None)
        }

    checks = [finding["check"] for finding in findings]
    grouped_findings = sorted(findings, key=lambda finding: checks.index(finding["check"]))
    for finding in (*grouped_findings, findings[0]):
        bpy.ops.motion_judge.next_finding()
        assert (get_selected_bones(), armature.mode) == (set(finding["bones"]), "POSE")
        assert finding["start"] <= scene.frame_current <= finding["end"]
        assert finding["check"] != "pop" or scene.frame_current in (40, 200), scene.frame_current
        assert get_panel_state().group_index == checks.index(finding["check"])
    bpy.ops.motion_judge.previous_finding()
    assert get_selected_bones() == set(grouped_findings[-1]["bones"])
    get_panel_state().search = "right forearm"
    bpy.ops.motion_judge.next_finding()
    assert scene.frame_current == 40
    get_panel_state().search = "foot skate"
    for _ in range(2):
        bpy.ops.motion_judge.next_finding()
        assert get_selected_bones() == {"LeftFoot"}
    get_panel_state().search, get_panel_state().severities = "", {"info"}
    assert not bpy.ops.motion_judge.next_finding.poll()
    get_panel_state().property_unset("severities")


def case_loop_follows_the_selected_finding_and_restores_the_preview_range():
    armature, scene = import_walk(), bpy.context.scene
    offset_keyframe(armature, "Head", 200, 1.0)
    run_score()

    def get_preview_range():
        return scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end

    scene.use_preview_range, scene.frame_preview_end, scene.frame_preview_start = True, 30, 20
    bpy.ops.motion_judge.loop_finding()
    for _ in range(2):
        bpy.ops.motion_judge.next_finding()
        finding = addon.store.selection.selection.get_finding(bpy.context)
        assert get_preview_range() == (True, finding["start"] - 9, finding["end"] + 9)
    bpy.ops.motion_judge.loop_finding()
    bpy.ops.motion_judge.next_finding()
    assert get_preview_range() == (True, 20, 30)


def case_figures_are_described_in_words_and_omitted_for_little_motion():
    import_walk()
    clip, details = run_score(), addon.store.finding_details
    (skate,) = list_foot_skates(clip)
    assert details.format_body_part(clip, skate) == "Left foot"
    assert details.format_body_part(clip, skate | {"bones": ["RightLeg", "LeftLeg"]}) == "L+R shin"
    assert details.format_body_part(clip, skate | {"bones": ["rig:Tail"]}) == "Tail"
    sizes = [details.format_size({"value": value, "unit": unit}) for value, unit in ((23.4, "cm"), (1.26, "deg"))]
    assert sizes == ["23 cm", "1.3°"]
    (sentence,) = addon.panels.statistics.describe_clip(clip | {"verdict": "real"})
    assert sentence == "Apart from its findings, the clip moves like motion capture."
    assert "FMD" in addon.panels.statistics.describe_clip(clip | {"last_frame": 600})[-1]
    summary = {"clips": 1, "seconds": 3, "fmd": 9.3, "noise_floor": 13.4, "precision": 0.5, "recall": 1.0}
    for clip_count, has_variety in ((1, False), (30, True)):
        text = " ".join(addon.panels.compare.describe_set(summary | {"clips": clip_count}, summary))
        assert ("variety" in text) == has_variety


def case_ghost_has_the_poses_of_the_original_and_follows_its_edits():
    armature, scene, display = import_walk(), bpy.context.scene, get_panel_state().display
    scene.unit_settings.scale_length, original = 1.1, armature.animation_data.action
    scene.frame_set(104, subframe=0.5)
    toe = armature.pose.bones["LeftToeBase"]
    expected = np.array([toe.head, toe.tail])
    run_score()
    bpy.ops.motion_judge.fix()

    def get_ghost_toe():
        bones = [bone for bone, _, _ in process_edits().clip["view"]["bones"]]
        return addon.tasks.ghost.ghost.get_motion(armature).get_segments(104.5)[bones.index(toe.name)]

    display.show_ghost = True
    try:
        assert (
            np.allclose(get_ghost_toe(), expected, atol=2e-3) and np.linalg.norm(toe.head - Vector(expected[0])) > 0.02
        )
        armature.location.x = 2
        assert np.allclose(get_ghost_toe(), expected + np.array([2, 0, 0]), atol=2e-3)
        assert len(bpy.data.scenes) == len(bpy.data.objects) == 1
        armature.animation_data.action = original
        assert addon.tasks.ghost.ghost.get_motion(armature) is None
    finally:
        display.show_ghost = False


def case_action_list_plays_the_original_without_values_that_only_its_fix_keys():
    armature = import_walk()
    original, bone = armature.animation_data.action, armature.pose.bones["LeftLeg"]
    for curve in list_active_fcurves(armature):
        if curve.data_path == 'pose.bones["LeftLeg"].rotation_euler' and curve.array_index:
            curve.data_path = 'pose.bones["Missing"].rotation_euler'
    bpy.context.scene.frame_set(104)
    expected = bone.rotation_euler.copy()
    run_score()
    bpy.ops.motion_judge.fix()
    bpy.context.scene.frame_set(104)
    assert bone.rotation_euler[1:] != expected[1:]
    get_panel_state().action_index = bpy.data.actions.find(original.name)
    assert process_edits().reference.action == original and bone.rotation_euler == expected


def case_dragged_contact_bar_stays_in_the_clip_and_merges_with_its_neighbours():
    overrides, intervals = addon.store.contact_overrides, [(10, 20), (30, 32)]
    clip = {"first_frame": 1, "last_frame": 60, "fps": 30}
    for start_frame, end_frame, expected in (
        (9.2, 4.2, [(5, 20), (30, 32)]),
        (20.3, 0, [(10, 10), (30, 32)]),
        (20.3, 29.3, [(10, 32)]),
        (15, 2, [(1, 7), (30, 32)]),
        (31, 41, [(10, 20), (40, 42)]),
        (50, 45, [*intervals, (45, 50)]),
        (57, 57, [*intervals, (57, 60)]),
    ):
        part, interval = overrides.find_bar_part(intervals, start_frame, 2)
        assert overrides.drag_interval(clip, intervals, interval, part, start_frame, end_frame) == expected, start_frame


def case_intended_finding_stays_suppressed_after_reload_and_in_a_moved_strip():
    import_walk()
    before = run_score()
    bpy.ops.motion_judge.intend()
    assert (
        not list_foot_skates(get_displayed_result().clip)
        and get_displayed_result().clip["passed"]
        and get_displayed_result().clip["score"] > before["score"] + 10
    )
    animation = save_and_reload("intended.blend").animation_data
    assert not is_stale() and not list_foot_skates(run_score()) and not list_marker_frames()
    track = animation.nla_tracks.new()
    strip, animation.action = track.strips.new("Walk", 500, animation.action), None
    strip.select, animation.nla_tracks.active, animation.use_tweak_mode = True, track, True
    assert run_score()["first_frame"] == 500 and not list_foot_skates(get_displayed_result().clip)
    bpy.ops.motion_judge.unintend(index=0)
    assert list_foot_skates(get_displayed_result().clip)[0]["start"] == list_foot_skates(before)[0]["start"] + 499
