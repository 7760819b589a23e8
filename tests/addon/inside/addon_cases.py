"""The installed add-on on the demo walk: scoring, and the lifetime of the backend process."""

import math
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import bpy

from .helpers import (
    PACKAGE,
    SLIDE_FRAMES,
    addon,
    assert_similar_result,
    expect_error,
    finish_task,
    get_backend,
    get_displayed_result,
    get_panel_state,
    get_scheduler,
    import_walk,
    list_foot_skates,
    list_marker_frames,
    run_score,
    set_up,
    start_long_task,
    summarize_findings,
)
from .scenes import add_object, create_chain_armature, insert_keys, list_active_fcurves, snapshot_scene, stash_action

__all__ = ["set_up"]


def case_foot_skate_is_detected_and_only_generated_markers_are_replaced():
    import_walk()
    scene = bpy.context.scene
    scene.timeline_markers.new("Skate park", frame=7)
    scene.frame_set(33)
    before, clip = snapshot_scene(), run_score()
    assert snapshot_scene() == before
    (skate,) = list_foot_skates(clip)
    assert abs(skate["start"] - SLIDE_FRAMES[0]) <= 4 and abs(skate["end"] - SLIDE_FRAMES[-1]) <= 4, skate
    assert (clip["device"], clip["first_frame"], clip["last_frame"]) == ("cpu (onnxruntime)", 1, 240)
    assert not clip["passed"] and len(get_displayed_result().heat["body"]) == 240
    connection = get_backend().connection
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("marked.blend").resolve()))
    bpy.ops.wm.revert_mainfile()
    run_score()
    assert get_backend().connection is connection, "the backend process is reused"
    assert list_marker_frames() == [("Skate", 7), ("Skate", skate["start"])]
    get_panel_state().finding_index = clip["findings"].index(skate)
    assert skate["start"] < bpy.context.scene.frame_current < skate["end"]
    bpy.context.scene.timeline_markers[-1].name = "Mine now"
    run_score()
    bpy.ops.motion_judge.clear()
    assert list_marker_frames() == [("Mine", skate["start"]), ("Skate", 7)]


def case_result_is_invariant_to_object_transform_and_scene_units():
    import_walk()
    expected = run_score()
    rotated_armature = import_walk(global_scale=1, axis_forward="Y", axis_up="Z")
    rotated_armature.scale, rotated_armature.rotation_euler = (0.01,) * 3, (math.pi / 2, 0, 0)
    assert_similar_result(run_score(), expected)
    import_walk(global_scale=1)
    bpy.context.scene.unit_settings.scale_length = 0.01
    bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = 300, 10
    in_centimetres = run_score()
    assert_similar_result(in_centimetres, expected)
    assert abs(list_foot_skates(in_centimetres)[0]["value"] - list_foot_skates(expected)[0]["value"]) < 0.2


def case_root_motion_on_the_object_or_a_root_bone_gives_the_same_result():
    import_walk()
    expected = run_score()
    for motion_owner in ("object", "root"):
        armature = import_walk()
        hips, scene = armature.pose.bones["Hips"], bpy.context.scene
        travel = {}
        for frame in range(1, 241):
            scene.frame_set(frame)
            travel[frame] = hips.head - hips.bone.head_local
        for curve in list_active_fcurves(armature):
            curve.mute = curve.data_path == 'pose.bones["Hips"].location'
        hips.location = (0, 0, 0)
        if motion_owner == "root":
            bpy.ops.object.mode_set(mode="EDIT")
            root = armature.data.edit_bones.new("root")
            root.tail, armature.data.edit_bones["Hips"].parent = (0, 0.3, 0), root
            bpy.ops.object.mode_set(mode="OBJECT")
        insert_keys(armature if motion_owner == "object" else armature.pose.bones["root"], "location", travel)
        assert_similar_result(run_score(), expected)


def case_quaternion_sign_flip_is_a_pop_only_if_it_changes_the_pose():
    armature = import_walk(rotate_mode="QUATERNION")
    expected = run_score()
    arm = [
        curve
        for curve in list_active_fcurves(armature)
        if curve.data_path == 'pose.bones["LeftArm"].rotation_quaternion'
    ]
    for curve in arm:
        for point in curve.keyframe_points[180:]:
            point.co.y *= -1
    armature.update_tag(refresh={"TIME"})
    armature.animation_data.action.update_tag()
    assert_similar_result(run_score(), expected)
    for curve in arm:  # now Blender interpolates across the flip, through zero
        curve.keyframe_points.remove(curve.keyframe_points[180])
    armature.animation_data.action.update_tag()
    assert any(f["check"] == "pop" and f["start"] - 2 <= 181 <= f["end"] + 2 for f in run_score()["findings"])


def case_every_action_is_listed_and_the_active_one_is_marked():
    armature = import_walk()
    sliding = stash_action(armature, "Sliding")
    armature.pose.bones["Head"].keyframe_insert("rotation_euler", frame=1)
    armature.animation_data.action.name = "Pose"
    get_panel_state().span = "ALL"
    assert run_score()["kind"] == "pose"
    action_uids = addon.panels.action_list.get_action_uids(armature)
    assert (
        action_uids == {action.session_uid for action in bpy.data.actions}
        and len(action_uids) == 2
        and not list_marker_frames()
    )
    get_panel_state().action_index = bpy.data.actions.find("Sliding")
    assert list_foot_skates(get_displayed_result().clip)
    assert armature.animation_data.action == sliding and len(list_marker_frames()) == 1
    assert bpy.data.actions["Pose"].users, "the action that was active is not lost"
    get_panel_state().span = "ACTION"


def case_mapping_overrides_and_settings_are_saved_and_sent_to_the_backend():
    armature = import_walk()
    assert run_score()["rig"]["left_toes"] == get_panel_state().roles.left_toes == "LeftToeBase"
    assert (
        sorted(role for roles in addon.properties.ROLE_GROUPS.values() for role in roles) == os.environ["ROLES"].split()
    )
    get_panel_state().roles.left_toes = ""
    armature.motion_judge.preset, armature.motion_judge.use_floor, armature.motion_judge.floor = "game", True, 0.25
    action_settings = armature.animation_data.action.motion_judge
    action_settings.loop, action_settings.use_treadmill, action_settings.speed = "YES", True, 0.5
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("settings.blend").resolve()))
    bpy.ops.wm.revert_mainfile()
    clip = run_score()
    assert "left_toes" not in clip["rig"] and (clip["preset"], clip["kind"]) == ("game", "loop")
    assert abs(clip["floor"] - 0.25) < 1e-3
    assert clip["treadmill"] == {"speed": 0.5, "direction": 0, "inferred": False}
    bpy.ops.motion_judge.reset_mapping()
    assert run_score()["rig"]["left_toes"] == "LeftToeBase"


def case_config_file_in_a_parent_directory_is_used():
    import_walk()
    Path("project/shots").mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("project/shots/walk.blend").resolve()))
    Path("project/motion-judge.toml").write_text("[checks.foot_skate]\nenabled = false\n")
    assert not list_foot_skates(run_score())
    Path("project/motion-judge.toml").write_text("colour = 3\n")
    assert "motion-judge.toml: colour" in expect_error()


def case_missing_armature_or_action_reports_an_error_and_the_next_score_succeeds():
    assert "Select an armature" in expect_error()
    create_chain_armature(keyed=False)
    assert "'Rig' has no action" in expect_error()
    armature = import_walk()
    mesh = add_object("Skin", bpy.data.meshes.new("Skin"))
    mesh.modifiers.new("Armature", "ARMATURE").object = armature
    bpy.context.view_layer.objects.active = mesh
    assert list_foot_skates(run_score()) and not get_panel_state().error


def case_non_humanoid_rig_has_no_score():
    create_chain_armature()
    clip = run_score()
    assert clip["score"] is None and clip["not_checked"]
    assert [
        lane.label
        for lane in addon.drawing.lane_painter.get_lanes(get_displayed_result(), get_panel_state())
        if lane.kind != "foot"
    ] == ["Heat"]


def case_killed_backend_reports_an_error_and_the_next_score_succeeds():
    start_long_task(import_walk())
    get_backend().connection.process.kill()
    finish_task()
    assert get_panel_state().error.startswith("The backend stopped"), get_panel_state().error
    assert list_foot_skates(run_score())
    get_backend().connection.process.kill()
    get_backend().connection.process.wait()
    assert list_foot_skates(run_score()), "a backend that exited while idle is restarted without an error"


def case_cancel_save_load_and_delete_during_a_task():
    armature = import_walk()
    start_long_task(armature)
    while not get_backend().has_pending_request:
        get_scheduler().run_step()
    bpy.ops.motion_judge.cancel()
    assert get_scheduler().task is None and not get_displayed_result()
    start_long_task(armature)
    assert len(bpy.data.scenes) == 2
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("busy.blend").resolve()))
    with bpy.data.libraries.load(str(Path(shutil.copy("busy.blend", "copy.blend")).resolve())) as (saved, _):
        assert len(saved.scenes) == 1
    start_long_task(armature)
    bpy.ops.wm.revert_mainfile()
    assert get_scheduler().task is None and len(bpy.data.scenes) == 1
    start_long_task(bpy.context.object)
    bpy.data.objects.remove(bpy.context.object)
    finish_task()
    assert "deleted" in get_panel_state().error and len(bpy.data.scenes) == 1
    import_walk()
    assert list_foot_skates(run_score())


def case_torch_engine_on_the_cpu_matches_onnxruntime():
    import_walk()
    expected, preferences = run_score(), addon.client.preferences.get_preferences()
    try:
        preferences.python = str(Path("no such python").resolve())
        assert "cannot be started" in expect_error()
        preferences.device, preferences.python = "torch-cpu", os.environ["TORCH_PYTHON"]
        clip = run_score()
        assert "torch" in clip["device"] and summarize_findings(clip) == summarize_findings(expected)
        assert abs(clip["score"] - expected["score"]) <= 0.2
    finally:
        preferences.device, preferences.python = "auto", ""


def case_backend_directory_is_unchanged_when_another_process_creates_it_first():
    backend_directory = Path(addon.client.preferences.build_launch_command()[-1])
    with patch("os.path.exists", side_effect=lambda path: Path(path) != backend_directory and os.access(path, os.F_OK)):
        assert (
            addon.client.preferences.build_launch_command()[-1] == str(backend_directory)
            and backend_directory.is_absolute()
        )


def case_disabling_the_addon_during_a_task_releases_all_resources():
    start_long_task(import_walk())
    process = get_backend().connection.process
    directory = Path(process.args[-2])
    assert directory.is_dir()
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    assert process.poll() is not None and not directory.exists() and len(bpy.data.scenes) == 1
    handler_lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    assert not [
        handler
        for handlers in handler_lists
        if isinstance(handlers, list)
        for handler in handlers
        if handler.__module__.startswith(PACKAGE)
    ]
    bpy.ops.preferences.addon_enable(module=PACKAGE)
    assert list_foot_skates(run_score())


def case_timer_runs_more_steps_after_a_slow_redraw():
    handlers, clock, step_seconds = addon.runtime.handlers, [0.0], 0.03

    def run_step():
        clock[0] += step_seconds
        return 0

    def count_steps(redraw_seconds):
        clock[0] += redraw_seconds
        start_time = clock[0]
        timer.run_callbacks()
        return round((clock[0] - start_time) / step_seconds)

    timer = handlers.Timer(run_step)
    with patch.object(handlers, "time", SimpleNamespace(perf_counter=lambda: clock[0])):
        timer.restart()
        assert [count_steps(seconds) for seconds in (0.005, 0.05, 10, 0.005)] == [1, 4, 7, 1]
        timer.callback = lambda: timer.restart(0.05) or run_step()
        assert count_steps(10) == 1
        timer.stop()
