from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.analysis.action_keywords import has_airborne_keyword, has_loop_keyword
from motion_judge.formats.registry import read_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.scoring.scorer import score_clips
from tests.support.edits import (
    get_check_names,
    get_skip_reason,
    make_envelope,
    make_idle,
    make_walk,
    rotate_bone,
    rotate_root,
    score_clip,
    select_frames,
    translate_root,
)


def remove_root_motion(clip):
    """Return `clip` without its heading change and constant root velocity, and the removed speed in m/s."""
    frames, path = np.arange(len(clip)), clip.positions[:, 0]
    heading = np.polyval(np.polyfit(frames, np.arctan2(*np.gradient(path[:, ::2], axis=0).T), 1), frames)
    inverse_heading = Rotation.from_rotvec(-heading[:, None] * [0, 1, 0])
    straight = np.cumsum(inverse_heading.apply(np.diff(path, axis=0, prepend=path[:1])), axis=0)
    step = np.polyfit(frames, straight, 1)[0] * [1, 0, 1]
    clip = rotate_root(clip, inverse_heading, path)
    return translate_root(clip, straight - frames[:, None] * step + path[0] - path), np.linalg.norm(step) * 30 / 100


def make_wave_clip(frames, period=30):
    clip = select_frames(make_idle(), np.zeros(frames, int))
    return rotate_bone(
        clip, "LeftArm", np.sin(np.arange(frames) * 2 * np.pi / period)[:, None] * [0, 20, 0] + [0, 0, 30]
    )


@pytest.mark.parametrize("frames", [30, 31], ids=["last frame omitted", "last frame repeated"])
@pytest.mark.parametrize("action", ["Wave_Loop", "wave"])
def test_closed_loop_is_detected_without_seam_finding(frames, action):
    result = score_clip(replace(make_wave_clip(frames), action=action))
    assert result.kind == "loop" and result.findings == []


def test_open_seam_is_reported_only_for_declared_loop():
    clip = make_wave_clip(38)
    assert score_clip(clip).findings == [] and get_skip_reason(score_clip(clip), "loop_seam") == "not a loop"
    for result in (
        score_clip(clip, loop=True),
        score_clip(replace(clip, is_cyclic=True)),
        score_clip(replace(clip, action="waveCycle")),
    ):
        (finding,) = result.findings
        assert (finding.check, finding.bones, finding.end) == ("loop_seam", ["LeftArm"], 37)
        assert finding.value == pytest.approx(20, abs=4)
    assert score_clip(replace(clip, is_cyclic=True, action="loop"), loop=False).findings == []


def test_action_keywords_match_whole_words():
    assert [has_loop_keyword(name) for name in ("Run_Loop", "walkCycle", "bicycle", "no_loop", "blooper")] == [
        True,
        True,
        False,
        False,
        False,
    ]
    assert [has_airborne_keyword(name) for name in ("Swim_Fwd", "FlyingKick", "chair", "stairs", "shanghai")] == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_in_place_walk_infers_treadmill_speed_and_direction():
    clip, speed = remove_root_motion(make_walk(3))
    result = score_clip(clip)
    assert result.findings == [] and result.treadmill.inferred
    assert result.treadmill.speed == pytest.approx(speed, rel=0.05)
    assert result.treadmill.direction == pytest.approx(0, abs=5)
    assert score_clip(select_frames(clip, slice(None, None, -1))).treadmill.direction % 360 == pytest.approx(180, abs=5)


def test_foot_skate_uses_configured_treadmill_speed_and_direction():
    clip, speed = remove_root_motion(make_walk(3))
    assert score_clip(clip, treadmill_speed=speed, treadmill_direction=0).findings == []
    for incorrect_settings in ({"treadmill_speed": speed * 1.6}, {"treadmill_direction": 90}, {"treadmill_speed": 0}):
        result = score_clip(clip, **incorrect_settings)
        assert "foot_skate" in get_check_names(result) and not result.treadmill.inferred


def test_foot_skate_is_detected_in_in_place_walk():
    (finding,) = score_clip(remove_root_motion(create_demo_clip(5))[0]).findings
    assert (finding.check, finding.bones) == ("foot_skate", ["LeftFoot"])


def test_foot_skate_is_skipped_with_too_few_contacts():
    assert "too few contacts" in get_skip_reason(
        score_clip(select_frames(remove_root_motion(make_walk(3))[0], slice(30, 38))), "foot_skate"
    )


def test_swimming_clip_skips_floor_checks():
    swimmer = translate_root(
        rotate_root(remove_root_motion(make_walk(2))[0], Rotation.from_euler("x", 85, degrees=True)), [0, 100, 0]
    )
    for action in ("Swim_Fwd", "anim_07"):
        result = score_clip(replace(swimmer, action=action, up_axis="y"), floor=0)
        assert not {"floating", "foot_skate"} & set(get_check_names(result))
        assert "floor" in get_skip_reason(result, "floating")


@pytest.mark.parametrize("frames", [1, 2, 40])
def test_static_pose_passes_without_score(frames):
    result = score_clip(select_frames(make_walk(), np.full(frames, 12)))
    assert (result.kind, result.passed, result.score, result.findings) == ("pose", True, None, [])
    assert len(result.heat["body"]) == frames


def test_leading_t_pose_is_reported_once_and_excluded_from_scoring():
    clip = create_demo_clip()
    with_pose = select_frames(clip, np.r_[0, np.arange(len(clip))])
    with_pose.rotations[0], with_pose.positions[0] = clip.skeleton.rest_rotations, clip.skeleton.rest_positions
    baseline, result = score_clip(clip), score_clip(with_pose)
    skate, pose = result.findings
    assert (pose.start, pose.end) == (0, 0) and "T-pose" in pose.message
    assert (skate.start - 1, skate.value, result.score) == (
        baseline.findings[0].start,
        baseline.findings[0].value,
        baseline.score,
    )


@pytest.mark.parametrize("hold", [2, 3])
def test_animation_on_twos_reports_foot_skate_but_no_pops(hold):
    frames = np.arange(240) // hold * hold
    assert score_clip(select_frames(make_walk(8), frames)).findings == []
    assert get_check_names(score_clip(select_frames(create_demo_clip(), frames))) == ["foot_skate"]


def test_stepped_blocking_runs_only_pose_checks():
    frames = np.arange(150) // 12 * 12
    result = score_clip(select_frames(make_walk(), frames))
    assert result.findings == [] and "blocking" in get_skip_reason(result, "pop")
    clip = make_walk()
    assert get_check_names(
        score_clip(
            select_frames(rotate_bone(clip, "Head", make_envelope(clip, 40, 100)[:, None] * [0, 175, 0]), frames)
        )
    ) == ["joint_limit"]


@pytest.mark.parametrize("action", ["WalkToSit", "a man walks and falls", "climb", "swim", "jump"])
@pytest.mark.parametrize("ankle_degrees", [0, 35])
def test_airborne_keyword_does_not_suppress_foot_skate_in_walk(action, ankle_degrees):
    clip = rotate_bone(rotate_bone(make_walk(), "LeftFoot", [ankle_degrees, 0, 0]), "RightFoot", [ankle_degrees, 0, 0])
    result = score_clip(replace(translate_root(clip, clip.positions[:, 0] * [0, 0, -2]), action=action))
    assert "foot_skate" in get_check_names(result) and not result.passed


def test_treading_water_is_airborne(data):
    clips = read_clips(next((data / "train/keyframed/quaternius").glob("*.gl*")))
    results = score_clips([clip for clip in clips if clip.action in ("Idle_Loop", "Swim_Idle_Loop")])
    assert {result.action: result.floor is None for result in results} == {"Idle_Loop": False, "Swim_Idle_Loop": True}
