"""Backward compatibility with files written by release 0.1.0. The fixtures' README describes their origin."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from motion_judge import measure_fmd, score_files
from motion_judge.cli import main
from motion_judge.fmd.statistics import load_statistics
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import Selection
from motion_judge.schema.config import load_config
from motion_judge.schema.results import Report
from testkit.blender_runtimes import BPY_MODULE_PARAMS

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release_0_1_0"
CHECKS = {
    "foot_skate": {"enabled": True, "warning": 4, "error": 8, "silence": [(0, 5)]},
    "ground_penetration": {"warning": 3},
    "floating": {"error": math.inf},
    "pop": {"silence": [(40, 44)]},
    "jitter": {"enabled": False},
    "freeze": {"enabled": False},
    "over_smoothing": {"enabled": False},
    "joint_limit": {"warning": 20},
    "self_intersection": {"enabled": False},
    "loop_seam": {"error": 30},
    "unlikely_motion": {"warning": 5},
    "contact_lost": {"enabled": False},
    "pose_mismatch": {"error": 50},
    "travel_mismatch": {"warning": 25},
    "timing_mismatch": {"warning": 15},
    "sides_swapped": {"enabled": False},
}
SETTINGS = {
    "preset": "game",
    "fail_on": "warning",
    "rig": {"hips": "Hips", "left_toes": ""},
    "up": "y",
    "floor": 0.5,
    "loop": False,
    "airborne": False,
    "treadmill_speed": 1.5,
    "treadmill_direction": 10,
    "checks": CHECKS,
}


@pytest.fixture(autouse=True)
def fixture_copy(tmp_path, monkeypatch):
    """The current directory is a copy of the fixtures, so that no test can modify them."""
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "release"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "score.json",
            [
                ("clips/slide.bvh", 65.4, False, [("foot_skate", "error", 96, 107, ["LeftFoot"], 23.24)]),
                ("clips/sound.bvh", 99.3, True, []),
            ],
        ),
        ("compare.json", [("clips/retarget.bvh", 12.7, False, [("pose_mismatch", "error", 0, 119, ["LeftArm"], 45)])]),
    ],
)
def test_report_is_parsed_without_loss(name, expected):
    text = Path(name).read_text(encoding="utf-8")
    report = Report.model_validate_json(text)
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(text)
    assert [
        (
            clip.source,
            clip.score,
            clip.passed,
            [
                (finding.check, finding.severity, finding.start, finding.end, finding.bones, finding.value)
                for finding in clip.findings
            ],
        )
        for clip in report.clips
    ] == expected


@pytest.mark.parametrize(
    ("arguments", "check"),
    [
        (["score", "clips/slide.bvh", "clips/sound.bvh", "--baseline", "score.json"], "foot_skate"),
        (["compare", "clips/sound.bvh", "clips/retarget.bvh", "--baseline", "compare.json"], "pose_mismatch"),
    ],
    ids=["score", "compare"],
)
def test_report_as_baseline_marks_its_findings_known(arguments, check):
    main([*arguments, "--json", "new.json"])
    clips = json.loads(Path("new.json").read_text(encoding="utf-8"))["clips"]
    assert {finding["known"] for clip in clips for finding in clip["findings"] if finding["check"] == check} == {True}


def test_fmd_statistics_are_read_and_give_the_recorded_distance():
    statistics = load_statistics(Path("sound.fmd"))
    assert statistics.metadata.model_dump(exclude_unset=True) == {
        "version": 1,
        "method": {"encoder": "4f92cf5dc271", "architecture": "transformer", "window": 32, "body": "full"},
        "clips": 1,
        "windows": 7,
        "floors": {},
    }
    assert (statistics.keys.tolist(), statistics.runs.tolist()) == ([23339221, 1986203715], [[0, 4], [1, 3]])
    assert (statistics.seconds, statistics.moments.shape, statistics.sample.shape) == (4, (2, 33, 33), (7, 32))
    sums = statistics.moments.sum(), np.abs(statistics.sample.astype(float)).sum()
    assert sums == pytest.approx((53.030339, 71.496935))
    same, sliding = measure_fmd("sound.fmd", "clips/sound.bvh", "clips/slide.bvh").results
    assert (same.fmd, sliding.fmd) == pytest.approx((0, 0.374), abs=0.005)


@pytest.mark.parametrize(
    ("action", "source", "expected"),
    [
        ("walk", "config/walk.bvh", SETTINGS),
        (
            "run_fast",
            "config/library.bvh",
            {
                "preset": "stylised",
                "fail_on": "never",
                "rig": {"hips": "Hips", "left_toes": "", "head": "Neck"},
                "up": "-z",
                "floor": -2,
                "loop": True,
                "airborne": True,
                "treadmill_speed": 3.5,
                "treadmill_direction": -90,
                "checks": CHECKS
                | {"foot_skate": {"enabled": False, "warning": 6, "error": 12, "silence": [(0, 5), (10, 20)]}},
            },
        ),
        (
            "hit",
            "config/cutscenes/hit.bvh",
            SETTINGS | {"preset": "mocap", "checks": CHECKS | {"pop": {"silence": [(40, 44), (60, 62)]}}},
        ),
    ],
    ids=["top level", "action table", "path table"],
)
def test_config_gives_every_setting(action, source, expected):
    Path(source).parent.mkdir(exist_ok=True)
    (clip,) = read_clips(Path(shutil.copy("clips/sound.bvh", source)))
    settings = load_config(Path("config/motion-judge.toml")).get_clip_settings(replace(clip, action=action))
    assert settings.model_dump(exclude_unset=True) == expected


@pytest.mark.parametrize("engine", ["cpu", "torch-cpu"])
@pytest.mark.parametrize(
    ("profile", "clip", "encoder", "expected"),
    [
        ("creature", "legs", "4b1cca642143", [(2.8196, 2.8200), (2.8408, 2.8420), (2.8159, 2.8158)]),
        ("tuned", "sound", "4f92cf5dc271", [(3.2301, 3.5784), (3.2721, 3.6357), (3.2356, 3.5373)]),
    ],
    ids=["creature", "tuned"],
)
def test_profile_gives_the_recorded_log_likelihoods(profile, clip, encoder, expected, engine):
    """`expected` has each window's real and synthetic value. Tuning raised the synthetic ones by about 0.1."""
    (result,) = score_files(f"clips/{clip}.bvh", profile=f"profiles/{profile}", device=engine).clips
    assert result.score is not None, result.error
    assert result.fmd.encoder == encoder
    assert [(window.start, window.end) for window in result.windows] == [(0, 63), (32, 95), (56, 119)]
    actual = [(window.real.log_likelihood, window.synthetic.log_likelihood) for window in result.windows]
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize("blender", BPY_MODULE_PARAMS)
def test_command_line_reads_the_settings_in_the_blend_file(blender, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", blender.executable)
    clips = read_clips(Path("shot.blend"), Selection(armature="Hero"))
    armature = {"rig": {"left_shoulder": "", "chest": "Spine2"}, "preset": "game", "floor": 0.0078125}
    walk = armature | {"loop": False, "checks": {"pop": {"silence": [[29, 31]]}}}
    walk["contacts"] = {"LeftFoot": [[1, 13], [26, 46], [60, 79], [93, 106]]}
    strafe = armature | {"loop": True, "treadmill_speed": 1.25, "treadmill_direction": pytest.approx(90)}
    assert {clip.action: (len(clip), clip.overrides) for clip in clips} == {
        "Strafe": (34, strafe),
        "Walk": (120, walk),
        "Walk fixed": (120, walk),
    }
