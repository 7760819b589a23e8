"""Tests of the checks that use the skin: mesh_intersection, ground_penetration and floating."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import Selection
from motion_judge.schema.config import Config
from testkit.skin_builder import ANKLE_HEIGHT, add_box_skin
from tests.support.edits import (
    get_check_names,
    get_skip_reason,
    make_envelope,
    make_walk,
    rotate_bone,
    score_clip,
    translate_root,
)
from tests.support.skins import make_skinned_idle, measure_hand_depth, swing_left_arm


def analyze_clip(clip):
    return analyze_clips([clip], Config())[0]


def select_findings(result, check):
    return [finding for finding in result.findings if finding.check == check and finding.severity != "info"]


@pytest.mark.parametrize("degrees", [22.5, 24])
def test_hand_in_thigh_is_reported_with_both_parts_and_its_depth(degrees):
    clip = swing_left_arm(make_skinned_idle(), degrees)
    (finding,) = select_findings(score_clip(clip), "mesh_intersection")
    assert finding.bones == ["LeftHand", "LeftUpLeg"]
    assert finding.value == pytest.approx(measure_hand_depth(clip).max(), abs=0.8)
    assert (finding.start, finding.end) == pytest.approx((36, 74), abs=3)


def test_hand_that_touches_the_thigh_is_no_fault():
    clip = swing_left_arm(make_skinned_idle(), 20)
    assert 0.5 < measure_hand_depth(clip).max() < 2
    assert not select_findings(score_clip(clip), "mesh_intersection")


def test_walk_with_skin_has_no_findings():
    assert get_check_names(score_clip(add_box_skin(replace(make_walk(), up_axis="y")))) == []


def test_overlap_in_the_bind_pose_is_no_fault():
    thighs = {"LeftUpLeg": ((-14, -43, -7), (6, 0, 7)), "RightUpLeg": ((-6, -43, -7), (14, 0, 7))}
    assert not select_findings(score_clip(make_skinned_idle(**thighs)), "mesh_intersection")


def test_creases_of_armpit_elbow_and_knee_are_no_fault():
    clip = make_skinned_idle(LeftArm=((-6, -11, -4), (18, 4, 4)))  # the hanging upper arm is 5 cm inside the chest
    clip = rotate_bone(swing_left_arm(clip, 18), "LeftForeArm", [0, -140, 0])
    assert not select_findings(score_clip(rotate_bone(clip, "RightLeg", [140, 0, 0])), "mesh_intersection")


def test_crossed_legs_are_one_finding():
    clip = make_skinned_idle()
    clip = rotate_bone(clip, "LeftUpLeg", make_envelope(clip, 30, 80)[:, None] * [0, 0, -15])
    (finding,) = select_findings(score_clip(clip), "mesh_intersection")
    assert {name[:4] for name in finding.bones} == {"Left", "Righ"}


def test_capsules_are_used_only_without_a_mesh():
    clip = swing_left_arm(make_skinned_idle(), 45)
    with_mesh, without_mesh = score_clip(clip), score_clip(replace(clip, skeleton=replace(clip.skeleton, skin=None)))
    assert "mesh_intersection" in get_check_names(with_mesh) and "self_intersection" not in get_check_names(with_mesh)
    assert "self_intersection" in get_check_names(without_mesh)
    assert "no mesh" in get_skip_reason(without_mesh, "mesh_intersection")


def test_mesh_that_lacks_a_limb_keeps_the_capsules():
    clip = make_skinned_idle()
    skin = replace(clip.skeleton.skin, triangles=clip.skeleton.skin.triangles[:36])
    result = score_clip(replace(clip, skeleton=replace(clip.skeleton, skin=skin)))
    assert "four limbs" in get_skip_reason(result, "mesh_intersection")


def make_booted_idle(sole_cm):
    box = ((-4, -ANKLE_HEIGHT - sole_cm, -5), (4, 0, 20))
    clip = make_skinned_idle(LeftFoot=box, RightFoot=box)
    return translate_root(clip, [0, sole_cm, 0])


def test_platform_boots_stand_on_the_floor():
    assert get_check_names(score_clip(make_booted_idle(12), floor=0.0)) == []


def test_boots_sink_where_bare_feet_would_stand():
    clip = translate_root(make_booted_idle(6), [0, -6, 0])
    (finding,) = select_findings(score_clip(clip, floor=0.0, preset="mocap"), "ground_penetration")
    assert finding.value == pytest.approx(6, abs=0.2)


def test_floating_height_is_measured_from_the_boots():
    (finding,) = select_findings(score_clip(translate_root(make_booted_idle(12), [0, 9, 0]), floor=0.0), "floating")
    assert finding.value == pytest.approx(9, abs=0.2)


def test_cape_below_the_floor_is_no_fault():
    clip = make_skinned_idle(Spine2=((-15, -150, -16), (15, 5, -15)))
    assert not select_findings(score_clip(clip), "ground_penetration")


def test_death_clip_sinks_its_skin_into_the_floor(data):
    path = data / "train/keyframed/quaternius/AnimationLibrary_Godot_Standard.gltf"
    (clip,) = read_clips(path, Selection(action="Death01"))
    (finding,) = select_findings(score_clip(clip), "ground_penetration")
    assert finding.value == pytest.approx(8, abs=1.2)


def test_volumes_are_those_of_the_boxes():
    volumes = analyze_clip(make_skinned_idle()).skin.shape.role_volumes
    assert volumes["head"] == pytest.approx(16 * 28 * 18, rel=0.15)
    assert volumes["left_upper_leg"] == pytest.approx(12 * 43 * 14, rel=0.15)


def test_larger_head_raises_the_center_of_mass():
    clips = make_skinned_idle(), make_skinned_idle(Head=((-11, -10, -11), (11, 18, 11)))
    heights = [analyze_clip(clip).contacts.center_of_mass[0, 1] * 85 for clip in clips]
    assert 1.5 < heights[1] - heights[0] < 5  # about 5% more of the mass is 55 cm above the centre


def test_shape_is_built_once_for_all_clips_of_a_rig():
    clip = make_skinned_idle()
    assert analyze_clip(clip).skin.shape is analyze_clip(swing_left_arm(clip, 5)).skin.shape


def test_scaled_bone_scales_its_skin():
    clip = make_skinned_idle()
    scales = {clip.skeleton.names.index("LeftFoot"): np.full((len(clip), 3), 2, np.float32)}
    assert analyze_clip(replace(clip, scales=scales)).skin_clearances.min() * 85 == pytest.approx(-8, abs=0.1)


def test_twisted_hand_does_not_hide_its_arm_in_the_torso():
    clip = rotate_bone(swing_left_arm(make_skinned_idle(), 45), "LeftHand", [170, 0, 0])
    assert {"joint_limit", "mesh_intersection"} <= {*get_check_names(score_clip(clip))}
