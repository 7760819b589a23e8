"""Tests of `fix --source` on files and directories."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge import compare_files, fix_files
from motion_judge.cli import main
from motion_judge.common.errors import JudgeError
from motion_judge.formats.bvh import read_bvh, write_bvh
from tests.compare.retargets import apply_a_pose_offset, get_world_positions
from tests.support.edits import make_walk

WALK = make_walk(3.0)


def write_clips(directory, **clips):
    directory.mkdir(exist_ok=True)
    for name, clip in clips.items():
        write_bvh(clip, directory / f"{name}.bvh")
    return [directory / f"{name}.bvh" for name in clips]


def test_directory_is_paired_by_name_and_repaired(tmp_path):
    write_clips(tmp_path / "mocap", walk=WALK, stroll=make_walk(2.0), unused=WALK)
    write_clips(tmp_path / "hero", walk=apply_a_pose_offset(WALK), stroll=make_walk(2.0))
    report = fix_files(tmp_path / "hero", tmp_path / "out", source=tmp_path / "mocap")
    assert [clip.status for clip in report.clips] == ["unchanged", "fixed"]
    assert get_world_positions(read_bvh(tmp_path / "out/walk.bvh")) == pytest.approx(get_world_positions(WALK), abs=0.1)
    assert (tmp_path / "out/stroll.bvh").read_bytes() == (tmp_path / "hero/stroll.bvh").read_bytes()


def test_target_without_a_source_is_rejected(tmp_path):
    write_clips(tmp_path / "mocap", walk=WALK)
    write_clips(tmp_path / "hero", walk=WALK, jump=WALK)
    report = fix_files(tmp_path / "hero", tmp_path / "out", source=tmp_path / "mocap")
    [rejected] = [clip for clip in report.clips if clip.status == "refused"]
    assert (report.exit_code, "jump.bvh" in rejected.source, "no source" in rejected.error) == (2, True, True)


def test_frames_copied_to_another_rate_are_resampled(tmp_path):
    source, target = write_clips(tmp_path, source=WALK, target=replace(WALK, fps=24.0))
    assert main(["fix", str(target), "--source", str(source), "-o", str(tmp_path / "out.bvh")]) == 0
    repaired = read_bvh(tmp_path / "out.bvh")
    assert (round(repaired.fps), len(repaired)) == (24, pytest.approx(len(WALK) * 24 / 30, abs=1))
    assert compare_files(source, tmp_path / "out.bvh", cache=False).clips[0].findings == []


def test_strength_option_scales_the_repair(tmp_path):
    source, target = write_clips(tmp_path, source=WALK, target=apply_a_pose_offset(WALK, 60))
    assert main(["fix", str(target), "--source", str(source), "--strength", "0.5", "-o", str(tmp_path / "o.bvh")]) == 1
    expected = get_world_positions(apply_a_pose_offset(WALK, 30))
    assert np.abs(get_world_positions(read_bvh(tmp_path / "o.bvh")) - expected).max() < 0.5


def test_output_never_replaces_the_source(tmp_path):
    source, target = write_clips(tmp_path, source=WALK, target=apply_a_pose_offset(WALK))
    content = source.read_bytes()
    with pytest.raises(JudgeError, match="one of the inputs"):
        fix_files(target, source, source=source, overwrite=True)
    assert source.read_bytes() == content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "a.bvh", "frames": (0, 9)}, "as a whole"),
        ({"pairs": "a.csv"}, "requires --source"),
        ({"strength": 2}, "strength"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, message):
    with pytest.raises(JudgeError, match=message):
        fix_files(tmp_path / "b.bvh", tmp_path / "out.bvh", **options)
