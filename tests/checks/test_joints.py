"""Tests of the pop, jitter, freeze, over_smoothing, joint_limit, self_intersection and unlikely_motion checks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.formats.registry import read_clips
from motion_judge.motion.resampling import trim_clip
from testkit.fault_injection import add_rotation_noise, smooth_clip
from tests.support.edits import (
    get_check_names,
    make_envelope,
    make_idle,
    make_walk,
    rotate_bone,
    rotate_root,
    score_clip,
    select_frames,
    translate_root,
)


def create_frame_mask(clip, frame):
    return (np.arange(len(clip)) == frame)[:, None]


@pytest.mark.parametrize(("bone", "limb"), [("LeftArm", "left_arm"), ("RightUpLeg", "right_leg"), ("Head", "head")])
def test_pop_gives_one_finding_and_heat_on_its_limb(bone, limb):
    clip = make_walk()
    result = score_clip(rotate_bone(clip, bone, create_frame_mask(clip, 70) * [0, 0, 40]))
    (finding,) = result.findings
    assert (finding.check, finding.severity, finding.bones, finding.unit) == ("pop", "error", [bone], "°")
    assert 68 <= finding.start <= 70 <= finding.end <= 72
    assert finding.value == pytest.approx(40, abs=4)
    assert result.heat[limb][70] > 0.7 > 0.3 > max(result.heat["right_arm"][70], result.heat[limb][30])


def test_root_jump_is_reported_as_pop_in_centimetres():
    clip = make_walk()
    (finding,) = score_clip(translate_root(clip, (np.arange(len(clip)) > 70)[:, None] * [50, 0, 0])).findings
    assert (finding.check, finding.bones, finding.unit) == ("pop", ["Hips"], "cm")
    assert finding.value == pytest.approx(50, abs=2)


def test_fast_stroke_is_not_a_pop():
    clip = make_idle()
    assert (
        score_clip(
            rotate_bone(clip, "LeftForeArm", make_envelope(clip, 50, 70, ramp_frames=5)[:, None] * [0, -100, 0])
        ).findings
        == []
    )


def test_somersault_is_not_a_pop():
    clip = make_idle()
    angle = np.cumsum(make_envelope(clip, 40, 75))
    flip = Rotation.from_rotvec(angle[:, None] / angle[-1] * [2 * np.pi, 0, 0])
    assert "pop" not in get_check_names(
        score_clip(rotate_root(clip, flip, clip.positions[:, 0]), airborne=True, preset="mocap")
    )


def test_jitter_gives_one_finding_without_pops():
    clip = make_walk()
    noise = np.random.default_rng(0).normal(0, 6 / np.sqrt(3), (len(clip), 3))
    (finding,) = score_clip(
        rotate_bone(clip, "LeftArm", noise * make_envelope(clip, 40, 100, ramp_frames=1)[:, None])
    ).findings
    assert (finding.check, finding.severity, finding.bones) == ("jitter", "error", ["LeftArm"])
    assert (finding.start, finding.end) == pytest.approx((40, 100), abs=6)
    assert finding.value == pytest.approx(6, rel=0.3)


def test_fast_wave_is_not_jitter():
    clip = make_idle()
    wave = np.sin(np.arange(len(clip)) * 2 * np.pi * 5 / 30) * make_envelope(clip, 20, 100)
    assert "jitter" not in get_check_names(
        score_clip(rotate_bone(clip, "LeftHand", wave[:, None] * [0, 0, 25]), preset="mocap")
    )


def test_freeze_and_its_final_pop_are_one_finding():
    frames = np.arange(150)
    frames[60:78] = 60
    (finding,) = score_clip(select_frames(make_walk(), frames)).findings
    assert (finding.check, finding.severity, finding.start, finding.end) == ("freeze", "error", 60, 77)
    assert finding.value == pytest.approx(0.6)


def test_dropped_samples_in_slow_motion_are_a_freeze_with_game_preset():
    frames = np.arange(120)
    frames[50:66] = 50
    assert "freeze" in get_check_names(score_clip(select_frames(make_idle(), frames), preset="game"))


def test_eased_hold_is_not_a_freeze():
    clip = select_frames(make_idle(), np.zeros(120, int))
    clip = rotate_bone(clip, "LeftArm", make_envelope(clip, 10, 100, ramp_frames=20)[:, None] * [0, 0, 60])
    assert score_clip(clip, preset="mocap").findings == []


def test_hyperextended_knee_reports_bone_and_angle():
    clip = make_idle()
    clip = rotate_bone(clip, "LeftLeg", make_envelope(clip, 30, 80)[:, None] * [-35, 0, 0])
    (finding,) = score_clip(clip, preset="game").findings
    assert (finding.check, finding.severity, finding.bones) == ("joint_limit", "error", ["LeftLeg"])
    assert finding.value == pytest.approx(35, abs=2)


def test_hyperextended_elbow_is_detected():
    clip = make_idle()
    result = score_clip(rotate_bone(clip, "LeftForeArm", make_envelope(clip, 30, 70)[:, None] * [0, 70, 0]))
    assert [(f.check, f.bones) for f in result.findings] == [("joint_limit", ["LeftForeArm"])]


@pytest.mark.parametrize(("bone", "axis"), [("RightHand", 0), ("LeftFoot", 1), ("LeftFoot", 2), ("Head", 1)])
@pytest.mark.parametrize("frames", [(50, 100), (15, 135)], ids=["a third of the clip", "most of it"])
def test_twist_is_reported_on_affected_frames(bone, axis, frames):
    clip = make_walk()
    finding = score_clip(
        rotate_bone(clip, bone, make_envelope(clip, *frames)[:, None] * np.eye(3)[axis] * 170)
    ).findings[0]
    assert (finding.check, finding.severity, finding.bones) == ("joint_limit", "error", [bone])
    assert (finding.start, finding.end) == pytest.approx(frames, abs=8)


def test_arm_torso_intersection_is_detected():
    clip = make_idle()
    result = score_clip(rotate_bone(clip, "LeftArm", make_envelope(clip, 30, 80)[:, None] * [0, 10, -48]))
    (finding,) = (f for f in result.findings if f.check == "self_intersection")
    assert finding.bones[0] == "LeftForeArm"


def test_swapped_limb_motion_is_unlikely():
    clip = make_walk()
    frames = np.arange(len(clip))[:, None]
    oscillation = np.sin(frames * [0.9, 0.7, 1.1]) * make_envelope(clip, 50, 100)[:, None] * 30
    result = score_clip(
        rotate_bone(rotate_bone(clip, "Spine1", oscillation), "Head", -oscillation[:, ::-1]),
        checks={"jitter": {"enabled": False}},
    )
    finding = next(f for f in result.findings if f.check == "unlikely_motion")
    assert finding.start < 75 < finding.end


def test_filtered_mocap_is_over_smoothed_and_scores_lower(data):
    clip = trim_clip(read_clips(data / "test/lafan1/obstacles1_subject1.bvh")[0], 600, 900)
    clean, filtered = score_clip(clip), score_clip(smooth_clip(clip, 5 / 30))
    assert "over_smoothing" in get_check_names(filtered) and "over_smoothing" not in get_check_names(clean)
    assert filtered.score < clean.score


def test_noise_on_every_joint_is_corrupted():
    result = score_clip(add_rotation_noise(make_walk(), np.random.default_rng(0)))
    assert result.verdict == "corrupted" and not result.passed
    assert result.fractions["real"].over_3_sigma == 1
    assert len(result.findings) <= 3


def test_twist_is_skipped_for_position_only_clips():
    clip = make_walk()
    twisted = rotate_bone(clip, "Head", make_envelope(clip, 50, 100)[:, None] * [0, 170, 0])
    assert "joint_limit" not in get_check_names(score_clip(replace(twisted, has_twist=False)))
