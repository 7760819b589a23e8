"""End-to-end tests of `motion-judge fix` and `fix_files`."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from motion_judge import JudgeError, fix_files, score_files
from motion_judge.api.fix_output import inherit_settings
from motion_judge.cli import main
from motion_judge.editing.correction_writer import write_corrections
from motion_judge.formats.blender.scene_file import read_with_blender
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.fbx.binary import BinaryFile
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import SELECT_ALL
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit.blender_runtimes import BPY_MODULE_PARAMS, BPY_MODULES, needs_bpy
from testkit.gltf_files import clip_to_gltf
from tests.support.blender_cases import CaseResults
from tests.support.corrections import derive_correction
from tests.support.edits import make_envelope, make_walk, rotate_bone

SLIDING_CLIP = create_demo_clip(5)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bvh(SLIDING_CLIP, Path("walk.bvh"))
    return tmp_path


def test_fixed_copy_passes_and_reported_scores_match_files(directory, capsys):
    original = Path("walk.bvh").read_bytes()
    assert main(["fix", "walk.bvh", "-o", "new/walk.bvh", "--json", "-"]) == 0
    captured = capsys.readouterr()
    (entry,) = json.loads(captured.out)["clips"]
    before, after = score_files("walk.bvh", "new/walk.bvh").clips
    assert (entry["status"], before.passed, after.passed) == ("fixed", False, True)
    assert (entry["before"]["score"], entry["after"]["score"]) == (before.score, after.score)
    assert f"score {before.score:.0f} -> score {after.score:.0f}" in captured.err and "was fixed" in captured.err
    assert Path("walk.bvh").read_bytes() == original


def test_copy_without_fixes_is_identical_and_exit_code_reports_failure(directory):
    assert main(["fix", "walk.bvh", "-o", "b.bvh", "--only", "pop"]) == 1
    assert main(["fix", "walk.bvh", "-o", "c.bvh", "--frames", "0:20", "--fail-on", "never"]) == 0
    assert Path("b.bvh").read_bytes() == Path("c.bvh").read_bytes() == Path("walk.bvh").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("walk.bvh -o ./walk.bvh", "one of the inputs"),
        ("walk.bvh -o link.bvh", "one of the inputs"),
        ("walk.bvh -o a.glb", "written as .bvh"),
        ("walk.bvh -o a.bvh --only wobble", "'wobble' has no fix"),
        ("walk.bvh -o a.bvh --force", "--only"),
        ("walk.bvh -o a.bvh --json walk.bvh", "not written to a .bvh"),
        ("gone.bvh -o a.bvh", "no such file"),
        ("text.fbx -o a.fbx", "only binary FBX"),
        (". -o fixed", "neither contains nor is inside"),
    ],
)
def test_invalid_arguments_are_reported_and_write_nothing(directory, capsys, arguments, cause):
    os.link("walk.bvh", "link.bvh")
    Path("text.fbx").write_text("; FBX 7.4.0 project file")
    before = {path: path.read_bytes() for path in directory.iterdir()}
    assert main(["fix", *arguments.split()]) == 2
    assert cause in "".join(capsys.readouterr())
    assert {path: path.read_bytes() for path in directory.iterdir()} == before
    with pytest.raises(JudgeError, match="frames"):
        fix_files("walk.bvh", "a.bvh", frames="1:2")


def test_directory_is_mirrored_despite_invalid_file(tmp_path):
    (tmp_path / "in" / "hero").mkdir(parents=True)
    (tmp_path / "in" / "bad.bvh").write_text("Dear diary")
    gltf, clean_clip = clip_to_gltf(SLIDING_CLIP, scale=[0.01] * 3), make_walk(2)
    rotation_channels = [
        (bone, "rotation", np.arange(60) / 30, clean_clip.rotations[:, bone, [1, 2, 3, 0]])
        for bone in range(len(clean_clip.skeleton.names))
    ]
    gltf.add_animation("sound", *rotation_channels, (0, "translation", np.arange(60) / 30, clean_clip.positions[:, 0]))
    gltf.save_file(tmp_path / "in" / "hero" / "a.glb")
    report = fix_files(tmp_path / "in", tmp_path / "out")
    assert [(clip.action, clip.status) for clip in report.clips] == [
        (None, "refused"),
        ("walk", "fixed"),
        ("sound", "unchanged"),
    ]
    assert report.exit_code == 2 and [path.name for path in (tmp_path / "out").rglob("*.*")] == ["a.glb"]
    assert score_files(tmp_path / "out").exit_code == 0


@pytest.fixture(scope="module")
def exported_directory(tmp_path_factory):
    """Export the test files with the oldest Blender, so that every tested version can open them."""
    if not BPY_MODULES:
        pytest.skip(needs_bpy.kwargs["reason"])
    directory = tmp_path_factory.mktemp("exported")
    write_bvh(SLIDING_CLIP, directory / "walk.bvh")
    CaseResults(BPY_MODULES[0], "keying_files", directory).assert_passed("save")
    return directory


def test_blend_output_preserves_action_name_other_data_and_links(exported_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)
    original = (exported_directory / "walk.blend").read_bytes()
    (clip,) = fix_files(exported_directory / "walk.blend", tmp_path / "deep" / "fixed.blend").clips
    assert (clip.status, clip.before.passed, clip.after.passed) == ("fixed", False, True), clip.error
    assert (exported_directory / "walk.blend").read_bytes() == original
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["fixed.blend"]
    CaseResults(BPY_MODULES[-1], "keying_saved", tmp_path, ORIGINAL=exported_directory / "walk.blend").assert_passed(
        "compare"
    )


def iterate_elements(element, path=()):
    """Yield the path and the encoded values of each descendant of `element`."""
    for index, child in enumerate(element.children):
        yield (*path, child.name, index), bytes(child.get_encoded_values())
        yield from iterate_elements(child, (*path, child.name, index))


def test_fbx_output_differs_only_in_corrected_curves(exported_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", "no-such-blender")
    BinaryFile((exported_directory / "walk.fbx").read_bytes()).write_file(tmp_path / "same.fbx")
    assert (tmp_path / "same.fbx").read_bytes() == (exported_directory / "walk.fbx").read_bytes()
    (clip,) = fix_files(exported_directory / "walk.fbx", tmp_path / "fixed.fbx").clips
    assert (clip.status, clip.before.passed, clip.after.passed) == ("fixed", False, True), clip.error
    old, new = (
        dict(iterate_elements(BinaryFile(path.read_bytes()).root))
        for path in (exported_directory / "walk.fbx", tmp_path / "fixed.fbx")
    )
    changed = {path[:4] for path in old | new if old.get(path) != new.get(path)}
    assert {path[2] for path in changed} == {b"AnimationCurve"} and len(changed) <= 3 * 7  # the hips and two legs


@pytest.mark.parametrize("blender", BPY_MODULE_PARAMS)
def test_fbx_correction_handles_sparse_keys_and_missing_curves(exported_directory, tmp_path, monkeypatch, blender):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", blender.executable)
    (clip,) = read_clips(exported_directory / "sparse.fbx")
    strength = make_envelope(clip, 20, 40)[:, None]
    expected = rotate_bone(rotate_bone(clip, "Head", strength * [20, 10, 0]), "LeftArm", strength * [0, 30, 10])
    (written,) = write_corrections(
        exported_directory / "sparse.fbx", tmp_path / "a.fbx", [(clip, derive_correction(clip, expected))]
    )
    (imported,) = read_with_blender(tmp_path / "a.fbx", SELECT_ALL, ReadContext())
    assert np.abs((written.rotations * expected.rotations).sum(axis=2)).min() > np.cos(np.radians(0.25))
    assert (imported.action, imported.first_frame, imported.skeleton.names) == (
        clip.action,
        clip.first_frame,
        clip.skeleton.names,
    )
    # Before a curve's first key, Blender takes the model's default value instead of that key's.
    np.testing.assert_allclose(*(result.get_world_transforms()[1][10:] for result in (imported, written)), atol=0.01)


def test_written_clip_inherits_contacts_in_its_own_frame_numbers():
    written_clip = create_demo_clip()
    overrides = {"contacts": {"LeftFoot": [(101, 110)], "RightFoot": []}}
    clip = replace(written_clip, first_frame=100, frame_step=0.5, overrides=overrides)
    assert inherit_settings(written_clip, clip).overrides == {"contacts": {"LeftFoot": [[2, 20]], "RightFoot": []}}
