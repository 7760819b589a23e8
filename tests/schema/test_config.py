from dataclasses import replace

import pytest

from motion_judge.common.errors import JudgeError
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.config import load_config
from tests.support.edits import get_check_names, get_skip_reason, make_walk, score_clip

CONFIG = """
version = 1
preset = "game"
[checks.pop]
warning = 12
[[clips]]
match = "run*"
loop = true
checks.pop.error = 50
[[clips]]
match = "raw/*.bvh"
preset = "mocap"
"""


def test_clip_tables_match_action_or_path_and_merge_by_key(tmp_path):
    (tmp_path / "motion-judge.toml").write_text(CONFIG, encoding="utf-8-sig")
    (tmp_path / "deep").mkdir()
    config, clip = load_config(search_directory=tmp_path / "deep"), make_walk(0.1)
    run = config.get_clip_settings(replace(clip, action="Run_Fwd"))
    assert (run.preset, run.loop, run.checks["pop"].warning, run.checks["pop"].error) == ("game", True, 12, 50)
    raw = replace(clip, source="takes/raw/A.BVH")
    assert (config.get_clip_settings(raw).preset, config.get_clip_settings(raw).loop) == ("mocap", None)
    assert config.apply_overrides({"preset": "stylised"}).get_clip_settings(raw).preset == "stylised"
    assert config.get_clip_settings(replace(raw, overrides={"floor": 2})).floor == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flor = 1", "flor: there is no such setting"),
        ("[checks.skate]", "checks.skate"),
        ("[checks.pop]\nwarning = -1", "checks.pop.warning"),
        ("floor = nan", "floor"),
        ("version = 2", "version"),
        ("preset = ", "not TOML"),
    ],
)
def test_invalid_config_error_includes_file_and_key(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(JudgeError, match=rf"own\.toml.*{message}"):
        load_config(tmp_path / "own.toml")


def test_check_supports_threshold_override_disabling_and_silencing():
    clip = create_demo_clip()
    tuned = score_clip(clip, checks={"foot_skate": {"error": 40}})
    assert [finding.severity for finding in tuned.findings] == ["warning"] and tuned.passed
    assert not score_clip(clip, checks={"foot_skate": {"error": 40}}, fail_on="warning").passed
    assert score_clip(clip, fail_on="never").passed
    disabled = score_clip(clip, checks={"foot_skate": {"enabled": False}})
    assert "foot_skate" not in get_check_names(disabled) and "turned off" in get_skip_reason(disabled, "foot_skate")
    silenced = score_clip(clip, checks={"foot_skate": {"silence": [[90, 110]]}})
    assert silenced.findings == [] and max(silenced.heat["body"][95:105]) < 0.1
    assert get_check_names(score_clip(clip, checks={"foot_skate": {"silence": [[0, 60]]}})) == ["foot_skate"]


def test_silence_ranges_from_config_and_clip_are_concatenated(tmp_path):
    (tmp_path / "motion-judge.toml").write_text("checks.pop.silence = [[1, 2]]")
    clip = replace(make_walk(0.1), overrides={"checks": {"pop": {"silence": [[5, 6]]}}})
    assert load_config(search_directory=tmp_path).get_clip_settings(clip).checks["pop"].silence == [(1, 2), (5, 6)]
