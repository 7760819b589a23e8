"""Live updates after edits."""

import tempfile
from pathlib import Path

import bpy
import numpy as np

from .helpers import (
    addon,
    find_fcurve,
    get_displayed_result,
    get_panel_state,
    import_walk,
    offset_keyframe,
    process_edits,
    run_score,
    set_up,
    summarize_findings,
)
from .scenes import list_active_fcurves

__all__ = ["set_up"]


def case_live_resamples_only_affected_frames_and_matches_a_full_score():
    armature, frame_changes = import_walk(), []
    for point in find_fcurve(armature, "Head").keyframe_points.values()[100:160][::-1]:
        find_fcurve(armature, "Head").keyframe_points.remove(point)
    for point in find_fcurve(armature, "Head").keyframe_points:
        point.interpolation = "BEZIER"
    hand = [curve for curve in list_active_fcurves(armature) if '"LeftHand"' in curve.data_path]
    for curve in hand:
        curve.mute = True

    def edit_head():
        find_fcurve(armature, "Head").keyframe_points.insert(130, 0.6)

    def edit_arm_and_pose_hand():
        offset_keyframe(armature, "LeftArm", 60, 0.2)
        armature.pose.bones["LeftHand"].rotation_euler.x = 1

    def record_frame_change(*_):
        frame_changes.append(1)

    bpy.app.handlers.frame_change_post.append(
        record_frame_change
    )  # a handler also forces depsgraph evaluation of each frame
    try:
        run_score()
        get_panel_state().is_live = True
        for edit, min_count, max_count in (
            (lambda: offset_keyframe(armature, "LeftArm", 40, 1.0), 3, 20),
            (edit_head, 60, 90),
            (
                lambda: find_fcurve(armature, "Spine").keyframe_points.remove(
                    find_fcurve(armature, "Spine").keyframe_points[9]
                ),
                3,
                20,
            ),
            (edit_arm_and_pose_hand, 240, 270),
            (lambda: find_fcurve(armature, "Neck").modifiers.new("CYCLES"), 240, 240),
        ):
            before = get_displayed_result()
            edit()
            armature.animation_data.action.update_tag()
            frame_changes.clear()
            live = process_edits()
            assert live is not before and not live.is_stale and min_count <= len(frame_changes) <= max_count, len(
                frame_changes
            )
            cached_samples = np.load(addon.tasks.sample_cache.sample_cache.entry.path)
            with tempfile.TemporaryDirectory() as directory:
                list(
                    addon.scene.sampling.sampler.sample_takes(
                        bpy.context.scene, live.reference.plan_takes(), Path(directory)
                    )
                )
                assert np.array_equal(cached_samples, np.load(f"{directory}/0.npy"))
            full = run_score()
            reused = dict.fromkeys(("windows", "fractions", "fmd"))  # from outputs that the backend may have cached
            assert full | reused == live.clip | reused
            sigmas = ([window["real"]["sigma"] for window in clip["windows"]] for clip in (full, live.clip))
            np.testing.assert_allclose(*sigmas, atol=0.05)
        bpy.app.handlers.frame_change_post.remove(record_frame_change)
        before = run_score()
        offset_keyframe(armature, "RightArm", 150, 1.0)
        armature.animation_data.action.update_tag()
        live = process_edits().clip
        assert summarize_findings(live) != summarize_findings(before) and summarize_findings(
            live
        ) == summarize_findings(run_score())
    finally:
        get_panel_state().is_live = False
