import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import motion_judge
from motion_judge.cli import main
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_FRAMES, create_demo_clip
from testkit.array_files import make_walk_arrays


@pytest.fixture(autouse=True)
def clip_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clips").mkdir()
    write_bvh(create_demo_clip(5), Path("clips/slide.bvh"))
    write_bvh(create_demo_clip(5, slide=False), Path("clips/sound.BVH"))


@pytest.fixture
def run_score(capsys):
    def run_score(*arguments):
        exit_code = main(["score", *arguments, "--json", "-"])
        return exit_code, json.loads(capsys.readouterr().out)["clips"]

    return run_score


def test_foot_skate_fails_and_is_reported_with_frame_range(capsys):
    assert main(["score", "clips/slide.bvh", "--json", "out/report.json"]) == 1
    report = json.loads(Path("out/report.json").read_text())
    [clip] = report["clips"]
    assert (report["schema"], clip["status"], clip["passed"], clip["last_frame"]) == (1, "scored", False, 149)
    worst_finding = clip["findings"][0]
    assert (worst_finding["check"], worst_finding["severity"], worst_finding["bones"][0]) == (
        "foot_skate",
        "error",
        SLIDE_BONE,
    )
    assert (worst_finding["start"], worst_finding["end"]) == pytest.approx(SLIDE_FRAMES, abs=5)
    assert worst_finding["message"] in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments", [["clips/sound.BVH"], ["clips", "--fail-on", "never"], ["clips/slide.bvh", "--frames", "0:80"]]
)
def test_passing_clips_exit_with_0(run_score, arguments):
    exit_code, clips = run_score(*arguments)
    assert exit_code == 0
    assert all(clip["passed"] for clip in clips)


def test_options_override_nearest_config(run_score):
    Path("clips/motion-judge.toml").write_text('fail_on = "never"')
    Path("strict.toml").write_text('fail_on = "error"')
    assert run_score("clips")[0] == 0
    assert run_score("clips", "--fail-on", "error")[0] == 1
    assert run_score("clips", "--config", "strict.toml")[0] == 1


def test_invalid_inputs_do_not_abort_batch(run_score):
    Path("empty").mkdir()
    for name in ("clips/broken.bvh", "clips/._slide.bvh", "clips/notes.txt"):
        Path(name).write_text("not motion")
    exit_code, clips = run_score("missing.bvh", "empty", "clips/notes.txt", "clips", "clips/slide.bvh")
    assert exit_code == 2
    assert [clip["status"] for clip in clips] == ["refused"] * 4 + ["scored"] * 2
    for clip, cause in zip(clips, ["no such file", "no motion files", "not a motion file", "line 1"], strict=False):
        assert clip["error"].startswith(clip["source"])
        assert cause in clip["error"]


def test_globs_match_only_motion_files_and_existing_names_are_literal(run_score):
    Path("clips/deep").mkdir()
    Path("clips/sound.BVH").rename("clips/deep/run [loop].bvh")
    Path("clips/slide.txt").write_text("notes")

    def list_scored_names(*paths):
        return [Path(clip["source"]).name for clip in run_score(*paths)[1] if not clip["error"]]

    assert list_scored_names("clips/**/*.bvh") == list_scored_names("c*") == ["run [loop].bvh", "slide.bvh"]
    assert (list_scored_names("clips/s*"), list_scored_names("clips/deep/run [loop].bvh")) == (
        ["slide.bvh"],
        ["run [loop].bvh"],
    )
    assert run_score("clips/*.fbx")[0] == 2


def test_invalid_action_does_not_affect_other_actions(run_score):
    joints = np.stack([make_walk_arrays(seconds=1)[1]] * 3)
    joints[1, 5] = np.nan
    np.savez("pack.npz", joints=joints)
    exit_code, clips = run_score("pack.npz")
    assert exit_code == 2
    assert {clip["action"]: clip["status"] for clip in clips} == {
        "pack_0": "scored",
        "pack_1": "refused",
        "pack_2": "scored",
    }


def test_unwritable_report_does_not_prevent_other_output(capsys):
    assert main(["score", "clips", "--json", "clips/slide.bvh/report.json", "--csv", "report.csv"]) == 2
    stdout, stderr = capsys.readouterr()
    assert "1 passed, 1 failed" in stdout
    assert "report.json: cannot be written" in stderr
    assert "foot_skate" in Path("report.csv").read_text(encoding="utf-8")


def test_unexpected_exception_in_one_file_does_not_abort_batch(run_score, monkeypatch):
    def read_clips(path, selection, context):
        return [read_bvh(path)] if path.stem == "sound" else 1 / 0

    monkeypatch.setattr("motion_judge.batch.inputs.read_clips", read_clips)
    exit_code, (first, second) = run_score("clips")
    assert (exit_code, second["passed"]) == (2, True)
    assert "ZeroDivisionError" in first["error"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such names")
def test_non_unicode_file_name_is_escaped(run_score):
    Path("clips/sound.BVH").rename("clips/caf\udce9.bvh")
    assert run_score("clips")[1][0]["action"] == r"caf\udce9"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("score", "at least one file"),
        ("score clips --frames 9:3", "first and the last frame"),
        ("score clips --device abacus", "abacus"),
        ("score clips --profile nowhere", "nowhere"),
        ("score clips --config gone.toml", "gone.toml"),
        ("score clips --json clips", "is a directory"),
        ("score clips --json clips/slide.bvh", "not written to a .bvh"),
        ("score --json clips/slide.bvh clips/sound.BVH", "not written to a .bvh"),
        ("score clips --json - --csv -", "both go to stdout"),
        ("score clips --html r.html --junit ./r.html", "same file"),
        ("score clips --baseline gone.json", "gone.json"),
        ("score clips --baseline clips/slide.bvh", "not a complete report"),
        ("score clips --baseline old.json --json old.json --overwrite", "one of the inputs"),
        ("score clips --timeout 0", "timeout"),
        ("compare clips", "--source-armature"),
        ("compare clips clips --pairs gone.csv", "gone.csv"),
        ("compare clips clips --action nothing", "Nothing was compared"),
        ("export -o clips/slide.bvh clips/sound.BVH", "not written to a motion file"),
        ("export -o joints.npz clips", "not written to a motion file"),
    ],
)
def test_invalid_arguments_exit_with_2_and_modify_no_file(arguments, cause, capsys):
    np.savez("joints.npz", joints=make_walk_arrays(seconds=1)[1])
    Path("old.json").write_text('{"schema": 1, "clips": []}')
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert main(arguments.split()) == 2
    stdout, stderr = capsys.readouterr()
    assert (stdout, stderr.count("Error")) == ("", 1)
    assert cause in stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_export_writes_valid_files_and_reports_invalid_file(capsys):
    assert main(["export", "clips", "-o", "windows.npz"]) == 0
    assert main(["export", "clips", "missing.bvh", "-o", "windows.npz", "--overwrite"]) == 2
    assert "missing.bvh" in capsys.readouterr().err
    with np.load("windows.npz") as windows:
        assert windows["quaternions"].shape == (6, 21, 64, 4)
        assert windows["action"].tolist() == ["slide"] * 3 + ["sound"] * 3


def test_demo_detects_foot_skate_and_writes_bvh(capsys):
    assert main(["demo", "--bvh", "demo.bvh"]) == 0
    assert f"{SLIDE_BONE} slides" in capsys.readouterr().out
    assert len(read_bvh(Path("demo.bvh"))) == 240


def test_doctor_detects_invalid_config(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["doctor"]) == 0
    Path("motion-judge.toml").write_text("no_such = 1")
    assert main(["doctor"]) == 2
    assert "broken  config" in capsys.readouterr().out


def test_api_result_equals_command_result(run_score):
    fractions = []
    report = motion_judge.score_files("clips", progress=fractions.append)
    assert (report.exit_code, json.loads(report.model_dump_json())["clips"]) == run_score("clips")
    assert (fractions, fractions[-1]) == (sorted(fractions), 1)


def test_importing_loads_no_library_and_scoring_loads_no_torch():
    script = (
        "import sys, motion_judge; assert 'numpy' not in sys.modules; "
        "assert len(motion_judge.score_files('clips').clips) == 2; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
