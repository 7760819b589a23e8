"""The gravity, balance and overextension checks, on motion with closed-form answers."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

from motion_judge.analysis.center_of_mass import compute_center_of_mass
from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.checks.balance import find_nearest_hull_points
from motion_judge.schema.config import Config
from testkit.keyed_motion import KeyedRig
from tests.support.edits import (
    make_walk,
    rotate_bone,
    scale_clip,
    score_clip,
    select_frames,
)
from tests.support.weight import IDLE, TIMES, UNITS_PER_METER, make_jump, make_knee_lock, make_lean


def list_findings(clip, check, **settings):
    findings = score_clip(clip, **{"preset": "mocap", **settings}).findings
    return [finding for cause in findings for finding in (cause, *cause.effects) if finding.check == check]


def test_standing_center_of_mass_is_just_above_the_hip_joints():
    # An adult's is at 55 to 57% of the stature, and the hip joints are at 52 to 53%.
    canonical = analyze_clips([IDLE], Config())[0].joint_motion.canonical
    hip_center = (canonical.get_position("left_upper_leg") + canonical.get_position("right_upper_leg")) / 2
    assert (compute_center_of_mass(canonical) - hip_center).mean(axis=0) == pytest.approx([0, 0.07, 0], abs=0.04)


@pytest.mark.parametrize("clip", [IDLE, make_walk(), make_jump(9.81), make_jump(9.81, distance=0), make_lean(4)])
def test_plausible_motion_has_no_weight_findings(clip):
    assert not {finding.check for finding in score_clip(clip).findings} & {"gravity", "balance", "overextension"}


@pytest.mark.parametrize(("gravity", "distance"), [(2.9, 1), (2.9, 0), (4.9, 1), (19.6, 1), (30, 1)])
def test_jump_reports_its_gravity_and_the_correct_duration(gravity, distance):
    (finding,) = list_findings(make_jump(gravity, distance=distance), "gravity")
    assert finding.value == pytest.approx(gravity, rel=0.05)
    frame_count = int(re.search(r"should last (\d+) frames", finding.message)[1])
    assert frame_count == pytest.approx(IDLE.fps * np.sqrt(8 * 0.5 / 9.81), abs=2)


def test_gravity_setting_defines_the_expected_fall():
    assert not list_findings(make_jump(3.7), "gravity", gravity=3.7)
    assert list_findings(make_jump(9.81), "gravity", gravity=3.7)


def test_stylised_timing_is_no_error():
    assert not list_findings(make_jump(30), "gravity", preset="stylised")


def test_swerve_is_measured_from_the_straight_path():
    (finding,) = list_findings(make_jump(9.81, swerve=0.35), "gravity")
    assert (finding.severity, finding.unit) == ("error", "cm")
    assert finding.value == pytest.approx(35, rel=0.25)


def test_assumed_size_is_stated_only_without_units():
    in_meters = replace(scale_clip(make_jump(4.9), 1 / UNITS_PER_METER), up_axis="y")
    assert "assuming" not in list_findings(in_meters, "gravity")[0].message
    assert (
        "assuming legs of 85 cm"
        in list_findings(replace(scale_clip(in_meters, 17), up_axis=None), "gravity")[0].message
    )


def test_giant_falls_at_the_gravity_of_its_real_size():
    giant = replace(scale_clip(make_jump(9.81 / 3), 3 / UNITS_PER_METER), up_axis="y")
    assert not list_findings(giant, "gravity")


def test_nearest_hull_point_matches_constrained_least_squares():
    points = np.random.default_rng(0).normal(0.3, 1, (100, 4, 2))
    expected = [nnls(np.vstack([row.T, np.full(4, 1e4)]), np.array([0, 0, 1e4]))[0] @ row for row in points]
    np.testing.assert_allclose(find_nearest_hull_points(points), expected, atol=1e-5)


def test_held_lean_reports_the_distance_beyond_the_feet():
    # The centre of mass is 0.9 m above the ankles, and the soles end 0.18 m in front of them.
    (finding,) = list_findings(make_lean(35), "balance")
    assert finding.value == pytest.approx(90 * np.sin(np.radians(35)) - 18, abs=5)
    assert "Move the hips over LeftFoot and RightFoot" in finding.message


def test_leaning_on_a_wall_or_on_a_hand_is_no_fault():
    assert not list_findings(make_lean(-20), "balance")
    held_lean = rotate_bone(select_frames(make_lean(35), [0] * len(IDLE)), "Head", np.sin(TIMES)[:, None] * [0, 10, 0])
    assert list_findings(held_lean, "balance")
    assert not list_findings(rotate_bone(held_lean, "LeftArm", [0, 0, 72]), "balance")


@pytest.mark.parametrize("action", ["Push_Crate", "Lean_Wall", "Sit"])
def test_action_name_does_not_excuse_an_imbalance(action):
    assert list_findings(replace(make_lean(35), action=action), "balance")


def test_knee_that_snaps_straight_reports_its_speed():
    findings = list_findings(make_knee_lock(ramp_s=0.125), "overextension")
    assert {finding.bones[0] for finding in findings} == {"LeftLeg", "RightLeg"}
    assert findings[0].value == pytest.approx(60 / 0.125, rel=0.15)


@pytest.mark.parametrize(("ramp_s", "lock_s"), [(0.4, 0.5), (0.125, 0)])
def test_gradual_or_passing_extension_is_no_fault(ramp_s, lock_s):
    assert not list_findings(make_knee_lock(ramp_s, lock_s), "overextension")


def test_lock_across_the_seam_of_a_loop_is_found():
    clip = select_frames(make_knee_lock(ramp_s=0.125), np.arange(60, 181) % 120)
    assert min(finding.start for finding in list_findings(clip, "overextension", loop=True)) == 0
    assert not list_findings(clip, "overextension", loop=False)


@pytest.mark.parametrize(("offset", "arm_raise"), [((0, 0.45), 0), ((0.1, -0.45), 0), ((-0.45, 0), 65)])
def test_lifted_foot_and_spread_arms_do_not_excuse_an_imbalance(offset, arm_raise):
    assert list_findings(KeyedRig(IDLE).create_hold(offset, 0.3, arm_raise=arm_raise), "balance")


def test_foot_that_came_down_on_a_step_bears_weight():
    rig, progress = KeyedRig(IDLE), np.clip(np.arange(80) / 20 - 0.5, 0, 1)[:, None]
    hips = progress * [0, -0.1, 0.42] - [0, 0.03, 0]
    feet = np.stack([0 * hips, progress * [0, 0.2, 0.6]], axis=1)
    assert list_findings(rig.create_clip(hips, feet, 0 * hips, np.zeros(80)), "balance")
    feet[:, 1] += np.sin(np.pi * progress) * [0, 0.15, 0]
    assert not list_findings(rig.create_clip(hips, feet, 0 * hips, np.zeros(80)), "balance")


def test_knee_that_is_clamped_in_every_step_is_a_warning_in_a_game_clip():
    rig = KeyedRig(IDLE)
    findings = list_findings(rig.create_walk(0.7, 0.02), "overextension", preset="game", loop=False)
    assert {finding.severity for finding in findings} == {"warning"}
    assert not list_findings(rig.create_walk(0.7, 0.02), "overextension", loop=False)
    assert not list_findings(rig.create_walk(0.7, 0.1), "overextension", preset="game")
