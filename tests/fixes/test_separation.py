"""Tests of Push Out, alone and as part of the repair of a retarget."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.compare.comparison import compare_clips
from motion_judge.compare.repair.pipeline import repair_clip
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.regression import find_fix_regressions
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.scored_clip import score_version
from motion_judge.schema.config import Config
from motion_judge.schema.results import Finding
from motion_judge.server.overlay_data import build_overlay_data
from testkit.skin_builder import add_box_skin
from tests.support.edits import (
    get_check_names,
    make_envelope,
    make_idle,
    make_walk,
    rotate_bone,
    score_clip,
    select_frames,
    translate_root,
)
from tests.support.skins import make_skinned_idle, measure_hand_depth, swing_left_arm


def remove_skin(clip):
    return replace(clip, skeleton=replace(clip.skeleton, skin=None))


def get_positions(clip, name):
    return clip.get_world_transforms([clip.skeleton.names.index(name)])[1][:, 0]


def list_faults(result):
    return [finding.check for finding in result.findings if finding.severity != "info"]


def test_hand_is_pushed_out_of_the_thigh_smoothly_and_no_further():
    clip = swing_left_arm(make_skinned_idle(), 22.5)
    fixed = fix_clip(clip, request=FixRequest(checks=["mesh_intersection"])).clip
    assert measure_hand_depth(fixed).max() < 0.1 * measure_hand_depth(clip).max()
    before, after = (get_positions(each, "LeftHand") for each in (clip, fixed))
    # The hand is near an edge of the thigh and leaves it diagonally, which takes 1.4 times its depth.
    assert np.linalg.norm(after - before, axis=1).max() < 1.5 * measure_hand_depth(clip).max()
    assert np.abs(np.diff(after, 2, axis=0)).max() <= np.abs(np.diff(before, 2, axis=0)).max()
    is_changed = (fixed.rotations != clip.rotations).any(axis=2)
    assert {clip.skeleton.names[bone] for bone in is_changed.nonzero()[1]} <= {"LeftArm", "LeftForeArm"}
    assert not is_changed[:15].any() and not is_changed[95:].any()


def test_swinging_leg_passes_beside_the_planted_one():
    walk = add_box_skin(replace(make_walk(), up_axis="y"))
    speeds = np.linalg.norm(np.diff(get_positions(walk, "LeftFoot"), axis=0), axis=1)
    peak = 50 + int(speeds[50:90].argmax())
    clip = rotate_bone(walk, "LeftUpLeg", make_envelope(walk, peak - 8, peak + 8, 4)[:, None] * [0, 0, -14])
    result = fix_clip(clip, request=FixRequest(checks=["mesh_intersection"]))
    assert "mesh_intersection" in list_faults(result.before) and "mesh_intersection" not in list_faults(result.after)
    shifts = (get_positions(result.clip, "RightFoot") - get_positions(clip, "RightFoot"))[peak - 5 : peak + 5]
    assert np.ptp(shifts, axis=0).max() < 0.5


def test_rig_without_a_mesh_is_fixed_by_its_capsules():
    result = fix_clip(
        remove_skin(swing_left_arm(make_skinned_idle(), 45)), request=FixRequest(checks=["self_intersection"])
    )
    assert "self_intersection" in list_faults(result.before) and "self_intersection" not in list_faults(result.after)


@pytest.mark.parametrize(("degrees", "is_rejected"), [(0.8, False), (8, True)])
def test_edit_that_ends_an_inferred_loop_is_rejected_only_if_it_opens_the_seam(degrees, is_rejected):
    idle = select_frames(make_idle(), np.r_[0:20, 20:-1:-1])
    edited, ramp = idle, np.linspace(0, 1, len(idle))[:, None] ** 2
    for bone in ("LeftArm", "LeftForeArm", "RightArm", "RightForeArm", "Head", "Spine"):
        edited = rotate_bone(edited, bone, ramp * [0, 0, degrees])
    state, trial = (score_version(clip, Config(preset="mocap"), "cpu") for clip in (idle, edited))
    assert (state.result.kind, trial.result.kind) == ("loop", "motion")
    forced = Finding(
        check="mesh_intersection", severity="info", start=0, end=40, bones=[], value=0, unit="", message=""
    )
    (regression,) = find_fix_regressions(state, trial, [forced])
    assert regression.reason == ("left a clip on which loop_seam cannot be checked" if is_rejected else None)


def test_ground_lifts_boots_out_of_the_floor():
    clip = make_skinned_idle()
    clip = translate_root(clip, make_envelope(clip, 30, 90)[:, None] * [0, -7, 0])
    fixed = fix_clip(clip, request=FixRequest(checks=["ground_penetration"])).clip
    assert get_positions(fixed, "LeftFoot")[45:75, 1] == pytest.approx(8, abs=0.5)


def test_retarget_onto_wider_thighs_is_reported_and_repaired():
    source = remove_skin(swing_left_arm(make_skinned_idle(), 16))
    target = add_box_skin(source, LeftUpLeg=((-6, -43, -10), (15, 0, 10)))
    assert list_faults(compare_clips(source, target)) == ["mesh_intersection"]
    assert list_faults(repair_clip(source, target).after) == []


@pytest.mark.parametrize("has_skin", [True, False])
def test_intersection_that_the_source_has_is_inherited(has_skin):
    target = swing_left_arm(make_skinned_idle(), 45)
    result = compare_clips(target if has_skin else remove_skin(target), target)
    assert "mesh_intersection" in get_check_names(result) and "mesh_intersection" not in list_faults(result)


def test_viewport_mark_is_at_the_hand_inside_the_thigh():
    clip = swing_left_arm(make_skinned_idle(), 22.5)
    (mark,) = build_overlay_data(analyze_clips([clip], Config())[0], score_clip(clip))["intersections"]
    deepest, surface = np.array(mark["segments"][mark["frames"].index(55)])
    assert np.linalg.norm(deepest - get_positions(clip, "LeftHand")[55]) < 18
    assert surface[0] == pytest.approx(15, abs=0.2) and surface[0] - deepest[0] > 3  # the thigh's outer face
