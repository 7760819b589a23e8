"""Tests of the foot_skate, floating and ground_penetration checks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.formats.registry import read_clips
from motion_judge.motion.filters import apply_minimum_filter
from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_CM, SLIDE_FRAMES, create_demo_clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.scoring.scorer import score_clips
from tests.support.edits import (
    get_check_names,
    get_skip_reason,
    make_envelope,
    make_idle,
    make_walk,
    rotate_bone,
    rotate_root,
    scale_clip,
    score_clip,
    select_frames,
    translate_root,
)

GROUND_CHECKS = {"foot_skate", "floating", "ground_penetration"}
UP = np.array([0, 1, 0])


def get_bone_position(clip, name):
    return clip.get_world_transforms([clip.skeleton.names.index(name)])[1][:, 0]


def test_clean_walk_has_no_findings():
    result = score_clip(make_walk(8))
    assert result.findings == [] and result.passed and result.score > 85
    assert result.floor == pytest.approx(0, abs=1)


def test_foot_skate_reports_bone_frames_and_distance():
    (finding,) = score_clip(create_demo_clip()).findings
    assert (finding.check, finding.severity, finding.bones, finding.unit) == ("foot_skate", "error", [SLIDE_BONE], "cm")
    assert (finding.start, finding.end) == pytest.approx(SLIDE_FRAMES, abs=2)
    assert finding.value == pytest.approx(SLIDE_CM, rel=0.12)


def test_distance_is_reported_at_character_scale():
    full, half = (score_clip(scale_clip(create_demo_clip(), factor)).findings[0].value for factor in (0.01, 0.005))
    assert half == pytest.approx(full / 2, rel=0.01)


def test_slide_above_contact_speed_is_detected():
    clip = make_walk()
    result = score_clip(translate_root(clip, np.cumsum(make_envelope(clip, 40, 90))[:, None] * [4, 0, 0]))
    assert get_check_names(result) == ["foot_skate"] and not result.passed
    assert set(result.findings[0].bones) == {"LeftFoot", "RightFoot"}


def test_single_foot_slide_in_double_support_is_detected():
    clip = make_idle()
    angle = np.cumsum(make_envelope(clip, 30, 70))[:, None] / 32 * np.array([0, 0, 9])
    drop = 85 * (1 - np.cos(np.radians(angle[:, 2:])))
    clip = rotate_bone(rotate_bone(clip, "LeftUpLeg", angle), "LeftFoot", -angle)
    (finding,) = score_clip(translate_root(clip, -drop * UP / 2), preset="mocap").findings
    assert (finding.check, finding.bones) == ("foot_skate", ["LeftFoot"])
    assert finding.value == pytest.approx(85 * np.sin(np.radians(9)), rel=0.2)


def test_pivot_on_the_ball_is_not_skating():
    clip = make_idle()
    clip = rotate_bone(rotate_bone(clip, "RightUpLeg", [-50, 0, 0]), "RightLeg", [90, 0, 0])
    rotation = Rotation.from_rotvec(np.cumsum(make_envelope(clip, 30, 60))[:, None] * UP * 6, degrees=True)
    assert "foot_skate" not in get_check_names(
        score_clip(rotate_root(clip, rotation, get_bone_position(clip, "LeftToeBase")), preset="mocap")
    )
    assert "foot_skate" in get_check_names(score_clip(rotate_root(clip, rotation, [-40, 0, 0]), preset="mocap"))


@pytest.mark.parametrize("cm_a_frame", [0.3, 3])
def test_translating_static_pose_scores_below_50(cm_a_frame):
    static_clip = select_frames(make_idle(), np.zeros(150, int))
    result = score_clip(translate_root(static_clip, np.arange(150)[:, None] * [0, 0, cm_a_frame]))
    assert result.score < 50 and "foot_skate" in get_check_names(result)


@pytest.mark.parametrize(("cm", "check"), [(18, "floating"), (-11, "ground_penetration")])
@pytest.mark.parametrize("create_clip", [make_walk, make_idle])
def test_vertical_offset_from_floor_is_detected(create_clip, cm, check):
    clip = create_clip(4)
    (finding,) = score_clip(
        translate_root(clip, make_envelope(clip, 35, 85)[:, None] * UP * cm), preset="mocap"
    ).findings
    assert (finding.check, finding.severity) == (check, "error")
    assert finding.value == pytest.approx(abs(cm), abs=2)
    assert (finding.start, finding.end) == pytest.approx((35, 85), abs=8)


def test_floating_with_raised_hands_is_detected():
    clip = select_frames(rotate_bone(make_idle(), "LeftArm", [0, 0, 150]), np.zeros(120, int))
    clip = rotate_bone(clip, "Head", np.sin(np.arange(120) / 9)[:, None] * [0, 9, 0])
    assert get_check_names(
        score_clip(translate_root(clip, make_envelope(clip, 35, 85)[:, None] * UP * 18), preset="mocap")
    ) == ["floating"]


def test_gap_between_two_penetrations_is_not_reported():
    clip = make_idle(8)
    result = score_clip(
        translate_root(clip, (make_envelope(clip, -20, 50) + make_envelope(clip, 150, 200))[:, None] * UP * -11),
        preset="mocap",
    )
    assert get_check_names(result) == ["ground_penetration"] * 2


@pytest.mark.parametrize(("cm", "check"), [(18, "floating"), (-11, "ground_penetration")])
def test_vertical_offset_on_stairs_is_detected(data, cm, check):
    clip = trim_clip(read_clips(data / "test/lafan1/obstacles1_subject1.bvh")[0], 0, 2500)
    heights = get_bone_position(clip, "Hips")[:, 1]
    apex_frame = int(apply_minimum_filter(heights, 30).argmax())
    assert heights[apex_frame] > np.median(heights) + 40
    result = score_clip(translate_root(clip, make_envelope(clip, apex_frame - 25, apex_frame + 25)[:, None] * UP * cm))
    (finding,) = [
        candidate
        for candidate in result.findings
        if candidate.check in GROUND_CHECKS and candidate.start < apex_frame < candidate.end
    ]
    assert finding.check == check and finding.value == pytest.approx(abs(cm), abs=4)


def test_prone_sliding_is_detected():
    lying = rotate_root(make_idle(), Rotation.from_euler("x", -90, degrees=True))
    lying = replace(translate_root(lying, UP * 12), up_axis="y")
    assert "foot_skate" not in get_check_names(score_clip(lying, preset="mocap", up="y"))
    result = score_clip(
        translate_root(lying, np.cumsum(make_envelope(lying, 40, 90))[:, None] * [1.5, 0, 0]), preset="mocap", up="y"
    )
    (finding,) = [candidate for candidate in result.findings if candidate.check == "foot_skate"]
    assert finding.bones == ["Hips"] and finding.value == pytest.approx(1.5 * 42, rel=0.2)


def test_slow_vertical_drift_is_floating():
    clip = make_walk(10)
    assert "floating" in get_check_names(score_clip(translate_root(clip, np.linspace(0, 25, len(clip))[:, None] * UP)))


def test_only_non_ballistic_flight_is_floating():
    clip = make_idle()
    seconds = (np.arange(len(clip)) - 60) / 30
    arc = np.maximum(60 - 981 / 2 * seconds**2, 0)
    assert not GROUND_CHECKS & set(get_check_names(score_clip(translate_root(clip, arc[:, None] * UP), preset="mocap")))
    hanging = np.maximum(60 - 981 / 2 * np.maximum(np.abs(seconds) - 0.7, 0) ** 2, 0)
    assert "floating" in get_check_names(score_clip(translate_root(clip, hanging[:, None] * UP), preset="mocap"))


@pytest.mark.parametrize("take", ["111_27", "113_19", "114_07", "40_07"])
def test_stairs_and_steps_are_not_faults(data, take):
    clip = read_clips(data / "train/cmu-daz" / f"{take}.bvh")[0]
    assert np.ptp(clip.get_world_transforms([0])[1][:, 0, 1]) > 30
    assert not {"floating", "ground_penetration"} & set(get_check_names(score_clip(clip)))


def test_configured_floor_overrides_inferred_floor():
    raised = translate_root(make_walk(), UP * 20)
    assert score_clip(raised).floor == pytest.approx(20, abs=1) and score_clip(raised).passed
    assert get_check_names(score_clip(raised, floor=0)) == ["floating"]
    assert get_check_names(score_clip(raised, floor=35)) == ["ground_penetration"]


def test_actions_of_one_file_share_floor_height():
    results = score_clips([make_walk(), make_idle(), replace(translate_root(make_walk(), UP * 25), action="high")])
    assert [result.floor for result in results] == pytest.approx([0, 0, 0], abs=1)
    assert [result.passed for result in results] == [True, True, False]


def test_rig_without_legs_reports_skipped_checks():
    legs = {f"{side}_{part}": "" for side in ("left", "right") for part in ("upper_leg", "lower_leg", "foot", "toes")}
    result = score_clip(create_demo_clip(), rig=legs)
    assert result.passed and result.score > 80
    assert all("no legs" in get_skip_reason(result, check) for check in GROUND_CHECKS)


def test_slide_in_every_step_outweighs_a_single_one():
    clip = make_walk(6)
    drift = np.full(len(clip), 0.4)  # cm a frame: about 7 cm in each stance
    results = [
        score_clip(translate_root(clip, np.cumsum(speeds)[:, None] * [1, 0, 0]), preset="mocap")
        for speeds in (drift, drift * make_envelope(clip, 60, 80))
    ]
    assert [get_check_names(result) for result in results] == [["foot_skate"], []]


def test_two_slides_in_one_direction_outweigh_two_in_opposite_directions():
    clip = make_walk(6)
    speeds = 0.4 * make_envelope(clip, 63, 97, ramp_frames=2)
    signs = np.where(np.arange(len(clip)) < 80, 1, -1)
    results = [
        score_clip(translate_root(clip, np.cumsum(velocities)[:, None] * [1, 0, 0]), preset="mocap")
        for velocities in (speeds, speeds * signs)
    ]
    warnings = [[finding.check for finding in result.findings if finding.severity != "info"] for result in results]
    assert warnings == [["foot_skate"], []]


@pytest.mark.parametrize("take", ["14_26", "49_21"], ids=["low steps", "hanging from ropes"])
def test_foot_that_moves_without_weight_is_no_skate_error(data, take):
    findings = score_clip(read_clips(data / f"train/cmu/{take}.bvh")[0]).findings
    assert not [finding for finding in findings if (finding.check, finding.severity) == ("foot_skate", "error")]


def test_feet_raised_under_hips_at_standing_height_are_floating(data):
    assert "floating" in get_check_names(score_clip(read_clips(data / "cases/hip_height_frozen/target.bvh")[0]))


@pytest.mark.parametrize(("cm", "checks"), [(0, []), (30, ["floating"]), (-30, ["ground_penetration"])])
def test_plane_under_bind_pose_outranks_inferred_floor(data, cm, checks):
    (clip,) = read_clips(data / "cases/hip_height_offset/source.glb")
    result = score_clip(translate_root(clip, UP * cm / 100))
    assert [check for check in get_check_names(result) if check in GROUND_CHECKS] == checks
    assert result.floor == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("name", "checks"), [("source", set()), ("target", {"floating"})])
def test_creature_is_checked_against_the_floor(data, name, checks):
    result = score_clip(read_clips(data / f"cases/quadruped_floating/{name}.bvh")[0])
    assert {"floating", "ground_penetration"} & set(get_check_names(result)) == checks


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1)])
def test_drift_of_a_walking_creature_is_measured_across_its_steps(data, direction):
    clip = trim_clip(read_clips(data / "train/dog/dog_quad_walkrun_006.bvh")[0], 0, 299)
    drift_cm = 40 * np.clip(np.arange(len(clip)) / clip.fps - 2, 0, 1.5)  # frames 120 to 210; it stands until 150
    before, after = (
        [finding for finding in score_clip(version).findings if finding.check == "foot_skate"]
        for version in (clip, translate_root(clip, drift_cm[:, None] * direction))
    )
    assert not before
    assert [(finding.severity, finding.start, finding.end) for finding in after] == [
        ("error", pytest.approx(120, abs=10), pytest.approx(210, abs=10))
    ]


def test_tilted_floor_is_not_taken_for_stairs():
    tilted = rotate_root(make_walk(6), Rotation.from_euler("x", -5, degrees=True), [0, 0, 0])
    assert {"floating", "ground_penetration"} & set(get_check_names(score_clip(tilted)))
