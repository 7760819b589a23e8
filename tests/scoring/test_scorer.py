from dataclasses import replace

import numpy as np
import pytest

from motion_judge.checks.registry import CHECKS
from motion_judge.formats.registry import read_clips
from motion_judge.motion import chunking
from motion_judge.motion.procedural_walk import SLIDE_FRAMES, create_demo_clip
from motion_judge.scoring.scorer import score_clips
from tests.support.edits import (
    get_check_names,
    get_skip_reason,
    make_envelope,
    make_walk,
    rotate_bone,
    score_clip,
    select_frames,
    translate_root,
)

LANES = {"body", "root", "torso", "head", "left_arm", "right_arm", "left_leg", "right_leg"}


@pytest.mark.parametrize("frames", [2, 3, 4, 7, 15, 16, 33, 63, 64, 65, 97, 200])
@pytest.mark.parametrize("fps", [12, 30, 240])
def test_every_frame_has_heat_and_window(frames, fps):
    result = score_clip(select_frames(make_walk(frames / fps + 1, fps), slice(frames)))
    assert set(result.heat) == LANES
    assert all(len(lane) == frames and 0 <= min(lane) <= max(lane) <= 1 for lane in result.heat.values())
    assert {frame for window in result.windows for frame in range(window.start, window.end + 1)} == set(range(frames))
    assert np.isfinite([window.real.log_likelihood for window in result.windows]).all()
    assert result.passed and result.verdict != "corrupted"


def create_ramp(start, peak, end):
    return np.interp(np.arange(150), [start, peak, end], [0, 1, 0])[:, None]


@pytest.mark.parametrize(
    ("check", "peak", "inject_fault"),
    [
        ("pop", 60, lambda clip: rotate_bone(clip, "LeftForeArm", create_ramp(59, 60, 61) * [0, 35, 10])),
        ("joint_limit", 50, lambda clip: rotate_bone(clip, "Head", create_ramp(30, 50, 130) * [0, 170, 0])),
        ("ground_penetration", 55, lambda clip: translate_root(clip, create_ramp(30, 55, 130) * [0, -25, 0])),
        ("foot_skate", 55, lambda clip: translate_root(clip, create_ramp(40, 55, 120).cumsum(0) * [1.5, 0, 0])),
    ],
)
def test_finding_has_the_frame_at_which_the_fault_is_largest(check, peak, inject_fault):
    clip = replace(inject_fault(select_frames(make_walk(6), slice(150))), first_frame=100)
    finding = next(finding for finding in score_clip(clip).findings if finding.check == check)
    tolerance = {"pop": 0, "foot_skate": 8}.get(check, 2)  # the worst foot may be in the air on the peak frame
    assert finding.start <= finding.peak <= finding.end
    assert finding.peak == pytest.approx(100 + peak, abs=tolerance)


def test_frames_use_source_numbering():
    result = score_clip(replace(create_demo_clip(), first_frame=-10, frame_step=0.8))
    assert (result.first_frame, result.last_frame, result.fps) == (-10, 181, 24)
    assert len(result.heat["body"]) == 192
    assert result.findings[0].start == pytest.approx(SLIDE_FRAMES[0] * 0.8 - 10, abs=2)


def test_score_decreases_with_fault_magnitude():
    clip = make_walk()
    scores = [
        score_clip(translate_root(clip, make_envelope(clip, 50, 100)[:, None] * [0, cm, 0])).score
        for cm in (0, 8, 12, 20, 40)
    ]
    assert scores == sorted(set(scores), reverse=True)


def test_one_faulty_second_lowers_score_of_long_clip():
    assert score_clip(create_demo_clip(120)).score < score_clip(make_walk(120)).score - 20


def test_invalid_mapping_rejects_only_that_clip():
    results = score_clips([replace(make_walk(), overrides={"rig": {"head": "Haed"}}), make_walk()])
    assert [result.status for result in results] == ["refused", "scored"]
    assert "Haed" in results[0].error


def test_progress_increases_to_one_and_can_cancel():
    fractions = []
    score_clips([make_walk(60), make_walk()], progress=fractions.append)
    assert fractions == sorted(fractions) and len(set(fractions)) > 5 and fractions[-1] == 1

    def cancel_scoring(fraction):
        if fraction > 0.3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        score_clips([make_walk(60)], progress=cancel_scoring)


def test_non_humanoid_rig_gets_model_free_checks_and_no_score(data):
    dog = read_clips(data / "train/dog/dog_idle_002.bvh")[0]
    result = score_clip(rotate_bone(dog, "b_Spine2", (np.arange(len(dog)) == 100)[:, None] * [0, 0, 60]))
    assert (result.score, result.verdict, result.windows, result.passed) == (None, None, [], False)
    assert get_check_names(result)[0] == "pop" and result.findings[0].bones == ["b_Spine2"]
    assert "not humanoid" in get_skip_reason(result, "joint_limit")


def test_chunked_scoring_matches_unchunked_scoring(monkeypatch):
    clip = create_demo_clip(10, 60)
    noise = np.random.default_rng(0).normal(0, 3, (len(clip), 3)) * make_envelope(clip, 170, 260)[:, None]
    clip = rotate_bone(
        rotate_bone(clip, "RightArm", noise), "LeftUpLeg", np.outer(np.arange(len(clip)) == 400, [35, 0, 0])
    )
    unchunked = score_clip(clip)
    monkeypatch.setattr(chunking, "CHUNK_SIZE", 100)
    chunked = score_clip(clip)
    assert {"pop", "jitter", "foot_skate"} <= set(get_check_names(unchunked))
    assert (chunked.findings, chunked.windows, chunked.fmd) == (unchunked.findings, unchunked.windows, unchunked.fmd)
    np.testing.assert_allclose(list(chunked.heat.values()), list(unchunked.heat.values()), atol=0.0011)


@pytest.mark.parametrize("preset", ["mocap", "stylised"])
def test_corrupted_verdict_fails_with_a_finding(preset):
    clip = make_walk()
    noise = np.random.default_rng(0).normal(0, 5, (len(clip.skeleton.names), len(clip), 3))
    for bone, degrees in zip(clip.skeleton.names, noise, strict=True):
        clip = rotate_bone(clip, bone, degrees)
    other_checks = {check.name: {"enabled": False} for check in CHECKS if check.name != "unlikely_motion"}
    result = score_clip(clip, preset=preset, checks=other_checks)
    assert (result.verdict, result.passed) == ("corrupted", False)
    assert ("error", "sigma") in [(finding.severity, finding.unit) for finding in result.findings]
