"""Drives the installed add-on and its real backend. In headless Blender, an operator runs its task to completion."""

import importlib
import os
import time
from pathlib import Path

import bpy

from .scenes import add_noop_constraint, list_active_fcurves

PACKAGE = "bl_ext.user_default.motion_judge"
SLIDE_FRAMES = range(96, 110)  # the foot slide in the demo walk; Blender imports the first BVH row at frame 1


class _InstalledAddon:
    """Imports the add-on's packages on first access, which must follow `set_up`."""

    def __getattr__(self, name):
        return importlib.import_module(f"{PACKAGE}.{name}")


addon = _InstalledAddon()


def set_up():
    if not Path(os.environ["BLENDER_USER_RESOURCES"], "extensions", "user_default", "motion_judge").exists():
        bpy.ops.extensions.package_install_files(
            filepath=os.environ["ZIP"], repo="user_default", enable_on_install=False
        )
    bpy.ops.preferences.addon_enable(module=PACKAGE)


def get_panel_state():
    return bpy.context.window_manager.motion_judge


def get_backend():
    return addon.client.process.backend


def get_scheduler():
    return addon.runtime.scheduler.scheduler


def get_result_store():
    return addon.store.results.result_store


def get_torch_installer():
    return addon.tasks.torch_installer.torch_installer


def import_walk(**options):
    options = {"global_scale": 0.01, "update_scene_fps": True, **options}
    bpy.ops.import_anim.bvh(filepath=os.environ["WALK"], **options)
    bpy.context.view_layer.update()
    return bpy.context.object


def get_displayed_result():
    return addon.store.selection.selection.get_result(bpy.context)


def process_edits():
    """Run the staleness check that a timer runs after an edit in the GUI. Return the displayed result."""
    bpy.context.view_layer.update()
    while addon.tasks.live_update.live_updater.run_step() is not None:
        pass
    return get_displayed_result()


def find_fcurve(armature, bone, index=0, name="rotation_euler"):
    key = f'pose.bones["{bone}"].{name}', index
    return next(curve for curve in list_active_fcurves(armature) if (curve.data_path, curve.array_index) == key)


def offset_keyframe(armature, bone, frame, angle):
    """Add `angle` radians to the X rotation keyframe of `bone` at `frame`."""
    find_fcurve(armature, bone).keyframe_points[frame - 1].co.y += angle


def save_and_reload(name):
    """Save the file as `name`, reload it, and return the active object."""
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).resolve()))
    bpy.ops.wm.revert_mainfile()
    process_edits()
    return bpy.context.view_layer.objects.active


def run_score():
    """Run the Score operator, assert that it succeeds, and return the clip's entry."""
    assert bpy.ops.motion_judge.score() == {"FINISHED"}, get_panel_state().error
    clip = get_displayed_result().clip
    assert clip["status"] == "scored", clip["error"]
    return clip


def expect_error(operator="score"):
    """Run `operator`, assert that it fails with a handled one-line error, and return the message."""
    assert getattr(bpy.ops.motion_judge, operator)() == {"CANCELLED"}
    error = get_panel_state().error
    assert "\n" not in error and "unexpectedly" not in error, error
    return error


def summarize_findings(clip):
    keys = "check", "severity", "start", "end", "bones"
    return sorted(tuple(finding[key] for key in keys) for finding in clip["findings"])


def list_foot_skates(clip):
    return [f for f in clip["findings"] if f["check"] == "foot_skate" and f["severity"] != "info"]


def assert_similar_result(clip, expected):
    actual_findings, expected_findings = summarize_findings(clip), summarize_findings(expected)
    assert actual_findings == expected_findings, (actual_findings, expected_findings)
    assert abs(clip["score"] - expected["score"]) <= 2, (clip["score"], expected["score"])


def list_marker_frames():
    return sorted((marker.name.split()[0], marker.frame) for marker in bpy.context.scene.timeline_markers)


def start_long_task(armature):
    """Start a Score task without running it to completion, and step it until the temporary scene exists."""
    bpy.context.scene.frame_end = 5000  # requires several time slices
    add_noop_constraint(armature)
    steps = addon.tasks.score.score_armature(bpy.context.scene, armature, "SCENE")
    get_scheduler().task = addon.runtime.scheduler.Task(steps)
    while len(bpy.data.scenes) < 2:
        get_scheduler().run_step()


def finish_task():
    while (delay_seconds := get_scheduler().run_step()) is not None:
        time.sleep(delay_seconds)
