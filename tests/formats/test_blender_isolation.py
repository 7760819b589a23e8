"""`score` and `fix` on files in which other objects than the armature are animated."""

import numpy as np
import pytest

from motion_judge import fix_files, score_files
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import Selection
from testkit.blender_runtimes import BPY_MODULE_PARAMS, BPY_MODULES, REPOSITORY_ROOT, needs_bpy
from tests.support.blender_cases import CaseResults, list_case_names

pytestmark = needs_bpy
CLIPS = REPOSITORY_ROOT / "tests" / "fixtures" / "release_0_1_0" / "clips"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Return a directory of test files, saved by the oldest Blender so that every version can open them."""
    path = tmp_path_factory.mktemp("isolation")
    case_results = CaseResults(BPY_MODULES[0], "isolation_files", path)
    for case in list_case_names("isolation_files"):
        case_results.assert_passed(case)
    return path


@pytest.fixture(autouse=True)
def use_newest_blender(monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)


def assert_scores_like(result, name):
    (expected,) = score_files(CLIPS / f"{name}.bvh").clips
    assert [finding.check for finding in result.findings] == [finding.check for finding in expected.findings]
    assert result.score == pytest.approx(expected.score, abs=2)


def test_moving_parent_is_excluded_from_actions_and_only_faulty_action_is_fixed(directory, tmp_path):
    source, output = directory / "platform.blend", tmp_path / "fixed.blend"
    clips = {clip.action: clip for clip in fix_files(source, output).clips}
    assert {name: (clip.status, clip.after.passed) for name, clip in clips.items()} == {
        "Current": ("unchanged", True),
        "Sliding": ("fixed", True),
        "Spare": ("unchanged", True),
    }
    for name, original in (("Current", "sound"), ("Spare", "sound"), ("Sliding", "slide")):
        assert_scores_like(clips[name].before, original)
        assert "The motion of 'Platform' is not part of this action" in clips[name].before.notes[0]
    before, after = (read_clips(path, Selection(action="Scene Range"))[0] for path in (source, output))
    np.testing.assert_array_equal(after.get_world_transforms()[1], before.get_world_transforms()[1])


def test_scene_range_includes_the_moving_parent(directory):
    (result,) = score_files(directory / "platform.blend", action="Scene Range").clips
    assert not result.passed


@pytest.mark.parametrize("name", ["parent", "parent on platform", "constraint"])
def test_root_motion_on_another_object_belongs_to_the_active_action(directory, tmp_path, name):
    output = tmp_path / "fixed.blend"
    current, spare = fix_files(directory / f"{name}.blend", output).clips
    assert [(clip.action, clip.status) for clip in (current, spare)] == [("Current", "fixed"), ("Spare", "unchanged")]
    assert_scores_like(current.before, "slide")
    assert_scores_like(spare.before, "sound")
    assert current.before.notes[0].startswith("This includes the motion of 'Root'.")
    (scene,) = score_files(output, action="Scene Range").clips
    assert (current.after.passed, scene.passed) == (True, name != "parent on platform")


def test_unrelated_parent_is_not_root_motion_of_in_place_action(directory):
    (result,) = score_files(directory / "in place.blend").clips
    assert result.treadmill and result.notes[0].startswith("The motion of 'Platform' is not part of this action")


def test_ik_target_belongs_to_the_active_action_only(directory, tmp_path):
    clips = {clip.action: clip for clip in fix_files(directory / "target.blend", tmp_path / "fixed.blend").clips}
    assert {name: clip.status for name, clip in clips.items()} == {
        "Current": "unchanged",
        "Sliding": "fixed",
        "Wave": "refused",
    }
    assert_scores_like(clips["Sliding"].before, "slide")
    assert "'Wave' has no keys for 'LeftLeg', which follows 'Foot target'" in clips["Wave"].error


@pytest.mark.parametrize("blender", BPY_MODULE_PARAMS)
@pytest.mark.parametrize("output_name", ["fixed.fbx", "fixed.blend"])
def test_each_fbx_take_has_the_root_motion_of_its_empty(directory, tmp_path, monkeypatch, blender, output_name):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", blender.executable)
    sliding, clean = fix_files(directory / "takes.fbx", tmp_path / output_name).clips
    assert [(clip.action, clip.status) for clip in (sliding, clean)] == [
        ("Hero|Sliding", "fixed"),
        ("Hero|Sound", "unchanged"),
    ]
    assert_scores_like(sliding.before, "slide")
    assert_scores_like(clean.before, "sound")
    results = score_files(tmp_path / output_name).clips
    assert [(result.passed, result.treadmill, result.notes) for result in results] == [(True, None, [])] * 2
