"""The operators that fix, compare, measure FMD and set up the GPU engine."""

import math
import os
import shutil
import sys
import zipfile
from pathlib import Path

import bpy

from .helpers import (
    SLIDE_FRAMES,
    addon,
    assert_similar_result,
    expect_error,
    find_fcurve,
    get_backend,
    get_displayed_result,
    get_panel_state,
    get_torch_installer,
    import_walk,
    list_foot_skates,
    offset_keyframe,
    process_edits,
    run_score,
    save_and_reload,
    set_up,
    summarize_findings,
)
from .scenes import list_active_fcurves, stash_action

__all__ = ["set_up"]


def list_keyframes(armature):
    return [[point.co[:] for point in curve.keyframe_points] for curve in list_active_fcurves(armature)]


def measure_slide_cm(armature):
    """Return the horizontal displacement of the left toe over `SLIDE_FRAMES`, in centimetres."""
    positions = []
    for frame in (SLIDE_FRAMES[0], SLIDE_FRAMES[-1]):
        bpy.context.scene.frame_set(frame)
        positions.append(armature.pose.bones["LeftToeBase"].head.xy)
    return 100 * (positions[1] - positions[0]).length


def get_reported_checks():
    return {finding["check"] for finding in get_displayed_result().clip["findings"]}


def case_fixes_share_one_working_copy_and_each_is_one_undo_step():
    armature = import_walk()
    offset_keyframe(armature, "RightForeArm", 200, 1.0)
    original, keys = armature.animation_data.action, list_keyframes(armature)
    bpy.ops.ed.undo_push(message="Start")
    before = run_score()["score"]
    assert get_reported_checks() == {"foot_skate", "pop"} and measure_slide_cm(armature) > 20
    get_panel_state().search = "skate"
    bpy.ops.motion_judge.fix_finding()
    get_panel_state().search = ""
    assert get_reported_checks() == {"pop"} and measure_slide_cm(armature) < 2 and not process_edits().is_stale
    assert get_displayed_result().fix["before"] == before < get_displayed_result().clip["score"]
    bpy.ops.motion_judge.fix()
    assert not get_reported_checks() and sorted(bpy.data.actions.keys()) == [original.name, f"{original.name} fixed"]
    for expected_checks in ({"pop"}, {"foot_skate", "pop"}):
        bpy.ops.ed.undo()
        assert not process_edits().is_stale and get_reported_checks() == expected_checks
    assert len(bpy.data.actions) == 1 and list_keyframes(bpy.context.view_layer.objects.active) == keys
    bpy.ops.ed.redo()
    assert not process_edits().is_stale and get_reported_checks() == {"pop"}
    get_panel_state().action_index = 0
    assert list_keyframes(bpy.context.view_layer.objects.active) == keys


def case_fix_is_limited_to_the_preview_range_and_disabled_for_a_stale_finding():
    armature, scene = import_walk(), bpy.context.scene
    run_score()
    offset_keyframe(armature, "RightForeArm", 200, 1.0)
    assert process_edits().is_stale and not bpy.ops.motion_judge.fix_finding.poll()
    get_panel_state().fix_span = "PREVIEW"
    assert "no preview range" in expect_error("fix")
    scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end = True, 10, 40
    assert "Nothing was changed" in expect_error("fix") and len(bpy.data.actions) == 1
    scene.frame_preview_end, scene.frame_preview_start = 220, 180
    bpy.ops.motion_judge.fix()
    assert get_reported_checks() == {"foot_skate"}
    get_panel_state().fix_span = "CLIP"
    assert dict(pair.split("=") for pair in os.environ["FIXES"].split(",")) == addon.tasks.fix.FIX_BY_CHECK


def case_contact_override_is_saved_and_used_by_the_foot_lock():
    import_walk()
    run_score()
    for frame, operation in (
        (SLIDE_FRAMES[5], "TOGGLE"),
        (SLIDE_FRAMES[0] - 2, "TOGGLE"),
        (SLIDE_FRAMES[-1], "END"),
        (SLIDE_FRAMES[4], "START"),
    ):
        bpy.context.scene.frame_current = frame
        bpy.ops.motion_judge.edit_contact(bone="LeftFoot", how=operation)
    run_score()
    armature = save_and_reload("contacts.blend")
    assert (SLIDE_FRAMES[4], SLIDE_FRAMES[-1]) in addon.store.contact_overrides.get_contacts(get_displayed_result())[
        "LeftFoot"
    ] and not get_displayed_result().is_stale
    bpy.ops.motion_judge.fix_finding()
    positions = []
    for frame in (SLIDE_FRAMES[4], SLIDE_FRAMES[-1]):
        bpy.context.scene.frame_set(frame)
        positions.append(armature.pose.bones["LeftToeBase"].head.xy)
    assert (positions[1] - positions[0]).length < 0.02
    assert measure_slide_cm(armature) > 2, "the foot is not locked before its contact interval"
    bpy.ops.motion_judge.reset_contacts()
    assert not bpy.ops.motion_judge.reset_contacts.poll()


def case_contact_override_decides_the_score_until_it_is_reset():
    import_walk()
    detected = run_score()
    bpy.context.scene.frame_current = SLIDE_FRAMES[5]
    bpy.ops.motion_judge.edit_contact(bone="LeftFoot", how="TOGGLE")
    assert process_edits().is_stale
    corrected = run_score()
    remaining = [ends for ends in detected["contacts"]["left_foot"] if not ends[0] <= SLIDE_FRAMES[5] <= ends[1]]
    assert corrected["contacts"]["left_foot"] == remaining != detected["contacts"]["left_foot"]
    assert list_foot_skates(detected) and not list_foot_skates(corrected) and corrected["score"] > detected["score"]
    assert not detected["notes"] and "Foot skate is not checked there" in corrected["notes"][0]
    save_and_reload("corrected.blend")
    bpy.ops.motion_judge.reset_contacts()
    result = process_edits()
    assert not result.is_stale and result.clip["view"]["contacts"] == detected["view"]["contacts"]
    assert list_foot_skates(result.clip)


def case_rig_without_usable_controls_is_not_modified():
    source, armature = import_walk(), import_walk()
    for bone in armature.pose.bones:
        constraint = bone.constraints.new("COPY_TRANSFORMS")
        constraint.target, constraint.subtarget = source, bone.name
    keys = list_keyframes(armature)
    run_score()
    assert "Nothing was changed" in expect_error("fix_finding")
    assert list_keyframes(armature) == keys and len(bpy.data.actions) == 2 and len(bpy.data.scenes) == 1


def case_compare_reports_only_faults_that_the_source_lacks():
    source, target = import_walk(), import_walk()
    assert "Pick the armature" in expect_error("compare")
    target.motion_judge.source = source.name
    bpy.ops.motion_judge.compare()
    assert get_displayed_result().clip["passed"] and {
        severity for _, severity, *_ in summarize_findings(get_displayed_result().clip)
    } == {"info"}
    for point in find_fcurve(target, "LeftArm").keyframe_points:
        point.co.y += 0.8
    bpy.ops.motion_judge.compare()
    assert "pose_mismatch" in get_reported_checks() and not process_edits().is_stale
    offset_keyframe(source, "Head", 5, 0.1)
    assert process_edits().is_stale
    assert list_foot_skates(run_score()), "Score by itself does not compare"


def case_repair_restores_the_source_pose_in_a_working_copy():
    source, target = import_walk(), import_walk()
    target.motion_judge.source, original = source.name, target.animation_data.action
    for point in find_fcurve(target, "LeftArm").keyframe_points:
        point.co.y += 0.8
    run_score()
    assert not bpy.ops.motion_judge.repair.poll()
    bpy.ops.motion_judge.compare()

    def measure_hand_error():
        bpy.context.scene.frame_set(40)
        return (target.pose.bones["LeftHand"].head - source.pose.bones["LeftHand"].head).length

    assert measure_hand_error() > 0.1
    checks = [finding["check"] for finding in get_displayed_result().clip["findings"]]
    bpy.ops.motion_judge.go_to_finding(index=checks.index("pose_mismatch"))
    assert bpy.ops.motion_judge.fix_finding() == {"FINISHED"}, get_panel_state().error  # runs Repair
    assert measure_hand_error() < 0.02 and target.animation_data.action != original
    assert get_displayed_result().clip["passed"] and get_displayed_result().reference.is_compared


def case_repair_retimes_the_corrected_contacts():
    source, target = import_walk(), import_walk()
    target.motion_judge.source, original = source.name, target.animation_data.action
    for curve in list_active_fcurves(target):
        for point in curve.keyframe_points:
            point.co.x += 4 * math.sin(2 * math.pi * (point.co.x - 1) / 149)
        curve.update()
    addon.scene.stored_settings.set_contacts(original, {"LeftFoot": [[34, 49]]})
    bpy.ops.motion_judge.compare()
    assert bpy.ops.motion_judge.repair() == {"FINISHED"}, get_panel_state().error
    ((first, last),) = addon.scene.stored_settings.get_contacts(target.animation_data.action)["LeftFoot"]
    assert abs(first - 30) <= 1 and abs(last - 45) <= 1, (first, last)
    assert addon.scene.stored_settings.get_contacts(original) == {"LeftFoot": [[34, 49]]}


def case_fmd_against_the_built_in_reference_and_a_directory():
    armature = import_walk()

    def measure_fmd():
        assert bpy.ops.motion_judge.fmd() == {"FINISHED"}, get_panel_state().error
        return addon.tasks.fmd.fmd_reports[armature.session_uid]["results"][0]

    built_in_fmd = measure_fmd()["fmd"]
    assert abs(built_in_fmd - run_score()["fmd"]["fmd"]) < 0.05
    Path("reference").mkdir()
    get_panel_state().fmd_folder = str(Path("reference").resolve())
    assert "no motion files" in expect_error("fmd")
    for name in "ab":
        shutil.copy(os.environ["WALK"], f"reference/{name}.bvh")
    stash_action(armature, "First")
    armature.animation_data.action = bpy.data.actions["First"].copy()
    get_panel_state().fmd_span = "ALL"
    directory_result = measure_fmd()
    assert directory_result["clips"] == 2 and directory_result["fmd"] < built_in_fmd / 10
    get_panel_state().fmd_span, get_panel_state().fmd_folder = "ACTION", ""
    action = armature.animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end = True, 1, 30
    assert run_score()["fmd"]["reason"] == "too short" and measure_fmd()["error"]


def case_score_uses_the_profile_of_the_armature():
    armature = import_walk()
    expected = run_score()
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("profile.blend").resolve()))
    armature.motion_judge.profile = "//studio"
    assert process_edits().is_stale and "is not a profile" in expect_error()
    shutil.copytree(os.environ["PROFILE"], "studio", ignore=shutil.ignore_patterns("fmd", "style"))
    clip = run_score()
    assert clip["score"] == expected["score"] and "no encoder" in clip["fmd"]["reason"]


def write_mock_torch_wheel(directory, code):
    version = os.environ["TORCH_VERSION"]
    directory.mkdir()
    with zipfile.ZipFile(directory / f"torch-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch/__init__.py", code)
        wheel.writestr(
            f"torch-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
        )
        wheel.writestr(
            f"torch-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"torch-{version}.dist-info/RECORD", "")
    os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(directory.resolve()))


def case_gpu_set_up_requires_online_access_and_a_failure_keeps_the_cpu_engine():
    import_walk()
    system, installer, preferences = (
        bpy.context.preferences.system,
        get_torch_installer(),
        addon.client.preferences.get_preferences(),
    )
    system.use_online_access = False
    assert not bpy.ops.motion_judge.set_up_gpu.poll()
    system.use_online_access, preferences.python = True, os.environ["TORCH_PYTHON"]
    assert not bpy.ops.motion_judge.set_up_gpu.poll()
    preferences.python = ""
    write_mock_torch_wheel(Path("broken"), "raise ImportError('libcuda is missing')")
    bpy.ops.motion_judge.set_up_gpu()
    assert "libcuda is missing" in installer.error and not installer.directory.exists(), installer.error
    assert run_score()["device"] == get_backend().connection.device == "cpu (onnxruntime)"
    libraries = os.environ["TORCH_LIBRARIES"]
    if f"python3.{sys.version_info.minor}" not in libraries:
        return
    # A wheel that redirects the import to a real torch for this Blender's Python.
    write_mock_torch_wheel(
        Path("working"), f"import sys\nsys.path[1] = {libraries!r}\ndel sys.modules['torch']\nimport torch"
    )
    try:
        preferences.device = "torch-cpu"
        bpy.ops.motion_judge.set_up_gpu()
        assert not installer.error and run_score()["device"] == "cpu (torch)", installer.error
        bpy.ops.motion_judge.remove_gpu()
        assert "needs torch" in expect_error()
    finally:
        preferences.device = "auto"


def case_ground_object_is_judged_fixed_and_tracked():
    armature, scene = import_walk(), bpy.context.scene
    bpy.ops.mesh.primitive_cube_add(location=(0, 0, -1), scale=(20, 20, 1))
    platform = bpy.context.object
    bpy.context.view_layer.objects.active = armature
    flat_clip = run_score()
    armature.parent, armature.matrix_parent_inverse = platform, platform.matrix_world.inverted()
    for frame, location in ((1, (0, 0, -1)), (150, (4, 0, 0))):
        platform.location = location
        platform.keyframe_insert("location", frame=frame)
    assert summarize_findings(run_score()) != summarize_findings(flat_clip)
    armature.motion_judge.ground = "Nowhere"
    assert "'Nowhere' is no object" in expect_error()
    armature.motion_judge.ground = platform.name
    assert_similar_result(run_score(), flat_clip)
    scene.frame_set(120)
    strokes = addon.drawing.weight_overlay.list_strokes(get_displayed_result().weight, 120, 30)
    hips = armature.matrix_world @ armature.pose.bones["Hips"].head
    assert abs(strokes[-1].points[0] - hips).max() < 0.1
    assert abs(strokes[-2].points[0, 2] - (platform.location.z + 1)) < 0.03
    assert bpy.ops.motion_judge.fix() == {"FINISHED"}, get_panel_state().error
    assert not list_foot_skates(get_displayed_result().clip)
    platform.scale.z = 1.2
    assert process_edits().is_stale
    platform.scale.z, armature.location.z = 1, -0.2
    armature.motion_judge.source = import_walk().name
    bpy.context.view_layer.objects.active = armature
    bpy.ops.motion_judge.compare()
    findings = get_displayed_result().clip["findings"]
    (depth,) = (finding["value"] for finding in findings if finding["check"] == "contact_lost")
    assert 17 < depth < 23, findings
