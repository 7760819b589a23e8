"""Tests that a result does not depend on how the motion is stored."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.registry import read_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.motion.resampling import resample_clip, trim_clip
from testkit.rig_expected_maps import rename_bones
from tests.support.edits import randomize_rest_pose, rotate_bone, rotate_root, scale_clip, score_clip, translate_root

CHANGES = {
    "metres": lambda clip: scale_clip(clip, 0.01),
    "odd units": lambda clip: scale_clip(clip, 1 / 7.3),
    "Z up": lambda clip: rotate_root(clip, Rotation.from_euler("x", 90, degrees=True)),
    "X up and far away": lambda clip: translate_root(
        rotate_root(clip, Rotation.from_euler("z", -90, degrees=True)), [310, 900, -70]
    ),
    "heading": lambda clip: rotate_root(clip, Rotation.from_euler("y", 133, degrees=True)),
    "position": lambda clip: translate_root(clip, [5000, 120, -3000]),
    "bone names": rename_bones,
    "bone roll and rest pose": randomize_rest_pose,
    "signs of quaternions": lambda clip: replace(
        clip,
        rotations=clip.rotations * np.random.default_rng(0).choice(np.float32([-1, 1]), (*clip.rotations.shape[:2], 1)),
    ),
}
REAL = ["test/bandai/dataset-1_walk_old_001.bvh", "test/lafan1/ground1_subject4.bvh", "train/accad/Male2_Form_1.bvh"]


def assert_results_match(result, expected, points=2):
    assert result.score == pytest.approx(expected.score, abs=points)
    assert result.verdict == expected.verdict
    assert [(f.check, f.severity) for f in result.findings] == [(f.check, f.severity) for f in expected.findings]
    for actual_finding, expected_finding in zip(result.findings, expected.findings, strict=True):
        assert actual_finding.start / result.fps == pytest.approx(expected_finding.start / expected.fps, abs=0.07)
        assert actual_finding.end / result.fps == pytest.approx(expected_finding.end / expected.fps, abs=0.07)


def create_faulty_walk(fps=30):
    clip = create_demo_clip(fps=fps)
    return rotate_bone(clip, "RightArm", (np.arange(len(clip)) == 6 * fps)[:, None] * [0, 35, 0])


@pytest.mark.parametrize("change", CHANGES)
def test_faulty_walk_result_is_invariant(change):
    expected = score_clip(create_faulty_walk())
    assert {finding.check for finding in expected.findings} == {"foot_skate", "pop"}
    assert_results_match(score_clip(CHANGES[change](create_faulty_walk())), expected)


@pytest.mark.parametrize("name", REAL)
def test_mocap_result_is_invariant(data, name, tmp_path):
    clip = trim_clip(read_clips(data / name)[0], 0, 400)
    expected = score_clip(clip)
    for change in CHANGES.values():
        if change is not randomize_rest_pose:
            assert_results_match(score_clip(change(clip)), expected)
    # These files have no usable bind pose. One frame as the rest pose may give them one, which `joint_limit` uses.
    settings = {"checks": {"joint_limit": {"enabled": False}}}
    expected = score_clip(clip, **settings)
    assert_results_match(score_clip(randomize_rest_pose(clip), **settings), expected)
    write_bvh(randomize_rest_pose(clip), tmp_path / "again.bvh")
    assert_results_match(score_clip(read_clips(tmp_path / "again.bvh")[0], **settings), expected)


@pytest.mark.parametrize("fps", [24, 60, 120])
def test_result_is_stable_across_frame_rates(fps):
    assert_results_match(score_clip(create_faulty_walk(fps)), score_clip(create_faulty_walk()), points=5)


def test_mocap_scores_match_at_120_and_30_fps(data):
    for path in sorted((data / "test/pfnn").glob("*.bvh")):
        clip = read_clips(path)[0]
        assert score_clip(clip).score == pytest.approx(score_clip(resample_clip(clip, 30)).score, abs=5)
