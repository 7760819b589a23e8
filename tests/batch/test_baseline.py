import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from motion_judge import fix_files, score_files
from motion_judge.batch.baseline import Baseline
from motion_judge.batch.inputs import RunScope, create_inputs
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.selection import Selection
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.results import ClipResult, Finding, Report
from testkit.gltf_files import clip_to_gltf
from tests.support.edits import make_walk, rotate_bone, select_frames, translate_root

BASELINE_FINDING = {
    "check": "foot_skate",
    "severity": "error",
    "start": 88,
    "end": 103,
    "bones": ["LeftFoot"],
    "value": 11,
    "unit": "cm",
}


def make_result(*changes):
    return ClipResult(
        source="a.bvh", fps=30, findings=[Finding(**BASELINE_FINDING | change, message="") for change in changes]
    )


def passes_baseline(new, old):
    Path("old.json").write_text(Report(clips=[old]).model_dump_json())
    (file,) = create_inputs([Path(new.source)], None)
    Baseline(Path("old.json"), {file.name: file}, RunScope([file.name], Selection(), None, None)).apply_to_clip(new)
    return new.passed


def record_baseline(*paths):
    Path("old.json").write_text(score_files(*paths).model_dump_json())


def list_new_findings(report):
    return [finding for clip in report["clips"] for finding in clip["findings"] if not finding["known"]]


def add_noise(clip, bone, degrees):
    return rotate_bone(clip, bone, np.random.default_rng(len(bone)).normal(0, degrees, (len(clip), 3)))


def test_baselined_library_passes_until_a_clip_regresses(run_cli, walk_contents):
    Path("clips/broken.bvh").write_text("not motion")
    exit_code, report = run_cli("score", "clips")
    Path("old.json").write_text(json.dumps(report))
    baseline_exit_code, report = run_cli("score", "clips", "--baseline", "old.json")
    assert (exit_code, baseline_exit_code) == (2, 0)
    assert [finding["known"] for finding in report["clips"][1]["findings"]] == [True]
    assert run_cli("score", "clips")[0] == 2  # cached results do not include the baseline
    Path("clips/sound.bvh").write_bytes(walk_contents[1])
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 1
    Path("clips/sound.bvh").write_text("not motion")
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 2


@pytest.mark.parametrize("change", [{}, {"value": 11.5}, {"value": 8}, {"start": 92, "end": 108}, {"end": 95}])
def test_equal_or_smaller_finding_is_known(change):
    assert passes_baseline(make_result(change), make_result({}))


@pytest.mark.parametrize(
    "change", [{"value": 14}, {"start": 200, "end": 215}, {"end": 140}, {"bones": ["RightFoot"]}, {"check": "floating"}]
)
def test_larger_longer_or_different_finding_fails(change):
    assert not passes_baseline(make_result(change), make_result({}))


def test_increased_severity_or_additional_finding_fails():
    assert not passes_baseline(make_result({}), make_result({"severity": "warning"}))
    assert not passes_baseline(make_result({}, {"start": 106, "end": 120}), make_result({}))


def test_travel_ratio_further_from_100_percent_fails():
    short, shorter = ({"check": "travel_mismatch", "unit": "%", "value": value} for value in (80, 60))
    assert (
        passes_baseline(make_result(shorter), make_result(short)),
        passes_baseline(make_result(short), make_result(shorter)),
    ) == (False, True)


def test_clips_are_matched_after_the_library_has_moved_from_another_system(run_cli):
    report = run_cli("score", "clips")[1]
    for clip in report["clips"]:
        clip["source"] = "C:\\library\\takes\\" + Path(clip["source"]).name
    Path("old.json").write_text(json.dumps(report))
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 0
    assert run_cli("score", "clips/slide.bvh", "--baseline", "old.json")[0] == 0
    Path("clips/sound.bvh").rename("clips/renamed.bvh")
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 1


def test_clips_are_matched_in_a_copy_of_the_library_and_from_another_directory(run_cli, monkeypatch):
    record_baseline("clips")
    shutil.copytree("clips", "copy")
    assert run_cli("score", "copy", "--baseline", "old.json")[0] == 0
    monkeypatch.chdir("clips")
    assert run_cli("score", "slide.bvh", "--baseline", "../old.json")[0] == 0


@pytest.mark.parametrize("recorded", ["clips", "clips/slide.bvh"])
@pytest.mark.parametrize("directory", ["enemy", "enemy/clips"])
def test_new_clip_does_not_inherit_findings_of_same_named_file(run_cli, recorded, directory):
    record_baseline(recorded)
    shutil.copytree("clips", directory)
    assert run_cli("score", f"{directory}/slide.bvh", "--baseline", "old.json")[0] == 1


@pytest.mark.parametrize("scope", ["clips", ".", "clips/*.bvh", "**/s*.bvh"])
def test_deleted_clip_is_a_regression(run_cli, scope):
    record_baseline("clips")
    Path("clips/sound.bvh").unlink()
    exit_code, report = run_cli("score", scope, "--baseline", "old.json", "--html", "a.html", "--junit", "a.xml")
    assert (exit_code, [finding["check"] for finding in list_new_findings(report)]) == (1, ["regression"])
    assert (report["clips"][-1]["source"], report["clips"][-1]["status"]) == (str(Path("clips/sound.bvh")), "missing")


@pytest.mark.parametrize("arguments", [["clips/slide.bvh"], ["clips/sl*.bvh"], ["clips", "--action", "slide"]])
def test_scoring_part_of_a_library_is_no_deletion(run_cli, arguments):
    record_baseline("clips")
    assert run_cli("score", "clips/slide.bvh", "--baseline", "old.json")[0] == 0
    Path("clips/sound.bvh").unlink()
    assert run_cli("score", *arguments, "--baseline", "old.json")[0] == 0


def test_action_deleted_from_a_pack_is_a_regression(run_cli):
    pack = clip_to_gltf(make_walk(2))
    pack.json["animations"].append({**pack.json["animations"][0], "name": "stroll"})
    record_baseline(pack.save_file(Path("pack.glb")))
    clip_to_gltf(make_walk(2)).save_file(Path("pack.glb"))
    exit_code, report = run_cli("score", "pack.glb", "--baseline", "old.json")
    assert (exit_code, [clip["action"] for clip in report["clips"] if clip["status"] == "missing"]) == (1, ["stroll"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda clip: select_frames(clip, [0] * len(clip)), "static pose"),
        (lambda clip: select_frames(clip, slice(90)), "has 90 frames"),
        (lambda clip: replace(clip, fps=29.97), "frame rate is 29.97"),
        (lambda clip: translate_root(clip, clip.positions[:, 0] * [-1, 0, -1]), "root travels 0.0"),
        (
            lambda clip: rotate_bone(clip, "Spine", np.sin(np.arange(len(clip)) / 30)[:, None] * [0, 40, 0]),
            "torso moves",
        ),
    ],
)
def test_changed_clip_is_a_regression_unless_the_check_is_disabled(run_cli, edit, message):
    record_baseline("clips")
    write_bvh(edit(make_walk(4)), Path("clips/sound.bvh"))
    exit_code, report = run_cli("score", "clips", "--baseline", "old.json")
    assert exit_code == 1
    assert any(
        finding["check"] == "regression" and message in finding["message"] for finding in list_new_findings(report)
    )
    Path("motion-judge.toml").write_text("checks.regression.enabled = false")
    report = run_cli("score", "clips", "--baseline", "old.json")[1]
    assert "regression" not in [finding["check"] for finding in list_new_findings(report)]


def test_fixed_clip_and_frame_range_are_no_regression(run_cli):
    record_baseline("clips")
    assert run_cli("score", "clips", "--frames", "0:60", "--baseline", "old.json")[0] == 0
    fix_files("clips/slide.bvh", "fixed.bvh")
    Path("fixed.bvh").replace("clips/slide.bvh")
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 0


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (lambda clip: add_noise(clip, "RightArm", 2), "jitter"),
        (lambda clip: rotate_bone(clip, "LeftArm", (np.arange(len(clip)) == 60)[:, None] * [0, 0, 60]), "pop"),
        (lambda clip: add_noise(add_noise(create_demo_clip(4), "LeftArm", 4), "Hips", 0.9), "foot_skate"),
    ],
)
def test_new_fault_inside_known_jitter_fails(run_cli, edit, check):
    jittery = add_noise(add_noise(make_walk(4), "LeftArm", 4), "Hips", 0.9)
    write_bvh(jittery, Path("a.bvh"))
    record_baseline("a.bvh")
    assert run_cli("score", "a.bvh", "--baseline", "old.json")[0] == 0
    write_bvh(edit(jittery), Path("a.bvh"))
    exit_code, report = run_cli("score", "a.bvh", "--baseline", "old.json")
    assert exit_code == 1 and check in [finding["check"] for finding in list_new_findings(report)]


def test_file_refused_for_another_reason_is_not_known(run_cli, walk_contents):
    Path("clips/broken.bvh").write_text("not motion")
    record_baseline("clips")
    Path("clips/broken.bvh").write_bytes(walk_contents[0][:9000])
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 2


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.blend", "any bytes", "cannot be started"),
        ("a.glb", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        ("motion-judge.toml", "flor = 1", "no such setting"),
    ],
)
def test_setup_error_is_never_known(run_cli, monkeypatch, name, text, cause):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", "no-such-blender")
    Path("clips", name).write_text(text)
    record_baseline("clips")
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 2
    assert cause in run_cli.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_accepts_utf8_bom_and_utf16(run_cli, encoding):
    Path("old.json").write_text(json.dumps(run_cli("score", "clips")[1], indent=2), encoding, newline="\r\n")
    assert run_cli("score", "clips", "--baseline", "old.json")[0] == 0
