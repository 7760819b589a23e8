"""Reading .blend and USD files through a child Blender process, and the FBX files that Blender exports."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.formats.blender.process import BlenderExecutable, find_blender
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.registry import list_dependencies, read_clips
from motion_judge.formats.selection import Selection
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.scoring.scorer import score_clips
from testkit.blender_runtimes import BPY_MODULE_PARAMS, BPY_MODULES, needs_bpy
from tests.support.blender_cases import CaseResults, list_case_names
from tests.support.edits import quats_to_scipy


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Return a directory of test files, saved by the oldest Blender so that every version can open them."""
    if not BPY_MODULES:
        pytest.skip(needs_bpy.kwargs["reason"])
    directory = tmp_path_factory.mktemp("files")
    write_bvh(create_demo_clip(), directory / "walk.bvh")
    case_results = CaseResults(BPY_MODULES[0], "file_cases", directory, WALK=directory / "walk.bvh")
    for case in list_case_names("file_cases"):
        case_results.assert_passed(case)
    return directory


@pytest.fixture(autouse=True)
def use_newest_blender(monkeypatch):
    if BPY_MODULES:
        monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)


def summarize_findings(result, frames_per_sample=1.0):
    """Return sorted (check, severity, bones, start, end) tuples, with start and end as sample indices."""
    return sorted(
        (
            finding.check,
            finding.severity,
            finding.bones,
            *((frame - result.first_frame) / frames_per_sample for frame in (finding.start, finding.end)),
        )
        for finding in result.findings
    )


@pytest.mark.parametrize("blender", BPY_MODULE_PARAMS)
@pytest.mark.parametrize("name", ["walk.blend", "walk.fbx", "walk.usdc"])
def test_blender_round_trip_preserves_motion_and_findings(files, blender, name, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", blender.executable)
    if name == "walk.usdc" and not any(Path(blender.executable).parents[1].glob("lib/*/*/bpy/*/python/lib/*/*/pxr")):
        with pytest.raises(JudgeError, match="lacks USD"):  # bpy 4.2 cannot tell the file's frame rate
            read_clips(files / name)
        return
    original, (clip,) = create_demo_clip(), read_clips(files / name)
    assert (len(clip), clip.fps, clip.up_axis, clip.notes) == (240, 30, "z", ())
    bones = [clip.skeleton.names.index(bone) for bone in original.skeleton.names]
    expected = original.get_world_transforms()[1][..., [0, 2, 1]] * (0.01, -0.01, 0.01)
    np.testing.assert_allclose(clip.get_world_transforms(bones)[1], expected, atol=1e-3)
    (result,), (reference,) = score_clips([clip]), score_clips([original])
    assert "foot_skate" in [finding.check for finding in result.findings]
    assert summarize_findings(result) == summarize_findings(reference)
    assert result.score == pytest.approx(reference.score, abs=2)


@pytest.mark.parametrize("name", ["meshes.blend", "meshes.fbx"])
def test_skin_is_where_blender_evaluates_it(files, name):
    clip = read_clips(files / name)[0]
    skin, (rotations, positions) = clip.skeleton.skin, (values[-1] for values in clip.get_world_transforms())
    for bone_name, expected in zip("abc", np.load(files / "mesh bounds.npy"), strict=True):
        bone = clip.skeleton.names.index(bone_name)
        local_points = skin.vertices[skin.bone_indices[:, 0] == bone] - skin.bind_positions[bone]
        rotation = quats_to_scipy(rotations[bone]) * quats_to_scipy(skin.bind_rotations[bone]).inv()
        points = rotation.apply(local_points) + positions[bone]
        np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], expected, atol=2e-3)
    assert name != "meshes.blend" or len(skin.vertices) < 10_000  # the sphere's 32,514 are decimated


def test_reads_all_actions_of_animated_armatures_with_overrides(files):
    clips = {(clip.armature, clip.action): clip for clip in read_clips(files / "two rigs é.blend")}
    assert sorted(clips) == [("Extra", "Idle"), ("Extra", "Run"), ("Hero", "Run"), ("Hero", "Wave")]
    assert clips["Hero", "Run"].overrides == {"rig": {"hips": "a"}, "loop": True}
    assert (len(clips["Hero", "Run"]), len(clips["Hero", "Wave"]), clips["Extra", "Idle"].overrides) == (20, 8, {})


def test_dependencies_are_listed_also_for_a_file_without_an_armature(files):
    assert list_dependencies(files / "set.blend") == [files / "props.blend", files / "textures" / "skin.png"]
    (files / "layered.usda").write_text("#usda 1.0\n(\n    subLayers = [@walk.usdc@]\n)\n")
    assert files / "walk.usdc" in list_dependencies(files / "layered.usda")


def test_selection_filters_armature_action_and_frames(files):
    path = files / "two rigs é.blend"
    (trimmed,) = read_clips(path, Selection("Hero", "R*", (5, 9)))
    assert (trimmed.action, trimmed.first_frame, len(trimmed)) == ("Run", 5, 5)
    (scene,) = read_clips(path, Selection("Hero", "Scene Range"))
    assert len(scene) == 30
    with pytest.raises(JudgeError, match="no action matches 'Jump'"):
        read_clips(path, Selection(action="Jump"))


@pytest.mark.parametrize("blender", BPY_MODULE_PARAMS)
def test_scripts_are_not_run_and_a_note_reports_it(files, blender, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", blender.executable)
    (clip,) = read_clips(files / "scripted.blend")
    assert "script that was not run" in clip.notes[0]
    assert not list(files.glob("* ran"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty.blend", "no armature"),
        ("still.blend", "'Rig' has no action"),
        ("text.blend", "cannot open it"),
    ],
)
def test_file_without_motion_raises_single_line_error(files, name, cause):
    if name.startswith("text"):
        (files / name).write_text("Dear diary")
    with pytest.raises(JudgeError, match=f"{name}: .*{cause}") as error_info:
        read_clips(files / name)
    assert "\n" not in str(error_info.value)


def test_missing_or_crashing_blender_is_reported(tmp_path, monkeypatch):
    (tmp_path / "a.blend").write_text("anything")
    executable = tmp_path / "blender"
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", str(executable))
    with pytest.raises(SetupError, match=r"cannot be started.*Install Blender"):
        read_clips(tmp_path / "a.blend")
    executable.write_text("#!/bin/sh\necho out of memory\nexit 9\n")
    executable.chmod(0o755)
    with pytest.raises(JudgeError, match=r"Blender stopped while reading it \(exit code 9; out of memory\)"):
        read_clips(tmp_path / "a.blend")
    monkeypatch.delenv("MOTION_JUDGE_BLENDER")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_blender() == BlenderExecutable(str(executable))
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(SetupError, match="Blender is needed to read this file, and none was found"):
        read_clips(tmp_path / "a.blend")


def score_knight(path):
    """Return the results of all actions without their skin, and the intersection depth of one with it."""
    clips = read_clips(path)
    (stab,) = score_clips([clip for clip in clips if clip.action.startswith("2H_Melee_Attack_Stab")])
    depth = max(finding.value for finding in stab.findings if finding.check == "mesh_intersection")
    skeleton = replace(clips[0].skeleton, skin=None)
    return score_clips([replace(clip, skeleton=skeleton) for clip in clips]), depth


@needs_bpy
def test_knight_has_the_same_findings_in_24_30_and_60_fps_scenes(data, tmp_path):
    knight = data / "train" / "keyframed" / "kaykit" / "Knight.glb"
    CaseResults(BPY_MODULES[-1], "knight_cases", tmp_path, KNIGHT=knight).assert_passed("import")
    # The skin is compared on one deep intersection. Its findings near a threshold do differ between frame rates.
    expected, expected_depth = score_knight(knight)
    expected = {result.action: result for result in expected}
    assert len(expected) == 76 and any(result.findings for result in expected.values())
    for fps in (24, 30, 60):
        results, depth = score_knight(tmp_path / f"knight{fps}.blend")
        assert len(results) == 76 and depth == pytest.approx(expected_depth, abs=1)
        for result in results:
            reference = expected[result.action.removesuffix("_Rig")]
            actual_findings, expected_findings = summarize_findings(result, fps / 30), summarize_findings(reference)
            assert [finding[:3] for finding in actual_findings] == [finding[:3] for finding in expected_findings], (
                fps,
                result.action,
            )
            np.testing.assert_allclose(
                [finding[3:] for finding in actual_findings], [finding[3:] for finding in expected_findings], atol=1.3
            )
            assert (result.score or 0) == pytest.approx(reference.score or 0, abs=2), (fps, result.action)
