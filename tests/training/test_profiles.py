"""Runs `motion-judge train` for a few steps, and checks its output and that existing files are preserved."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from motion_judge import JudgeError, measure_fmd, score_files, train_profile
from motion_judge.cli import main
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.registry import read_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.scoring.scorer import score_clips
from motion_judge.training.trainers import custom_flows
from tests.support.edits import rotate_bone
from tests.support.styles import apply_forward_lean


@pytest.fixture(scope="module")
def studio_directory(tmp_path_factory):
    """Return a directory with forward-leaning walks and a profile that was fine-tuned on them."""
    directory = tmp_path_factory.mktemp("studio")
    (directory / "clips").mkdir()
    for seed in range(5):
        write_bvh(apply_forward_lean(create_demo_clip(5, slide=False, seed=seed)), directory / "clips" / f"{seed}.bvh")
    paths = [str(directory / name) for name in ("clips", "profile", "report.json")]
    assert main(["train", paths[0], "-o", paths[1], "--json", paths[2], "--scale", "0.15"]) == 0
    return directory


def read_file_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_fine_tuning_raises_held_out_likelihood_and_lowers_fmd(studio_directory):
    report = json.loads((studio_directory / "report.json").read_text())
    assert report["log_likelihood"]["held_out"] > report["log_likelihood"]["held_out_before"]
    before, after = (
        score_files(studio_directory / "clips/0.bvh", profile=profile).clips[0]
        for profile in ("humanoid", str(studio_directory / "profile"))
    )
    assert after.passed and after.fmd.fmd < before.fmd.fmd


def test_interrupted_run_preserves_existing_profile(studio_directory, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    before = read_file_contents(studio_directory / "profile")
    monkeypatch.setattr(custom_flows, "calibrate_flows", raise_interrupt)
    with pytest.raises(JudgeError, match="--overwrite"):
        train_profile(studio_directory / "clips", out=studio_directory / "profile", scale=0.01)
    with pytest.raises(KeyboardInterrupt):
        train_profile(studio_directory / "clips", out=studio_directory / "profile", scale=0.01, overwrite=True)
    assert read_file_contents(studio_directory / "profile") == before and list(
        studio_directory.glob("profile.run-*/*.safetensors")
    )


def test_non_profile_output_directory_and_short_dataset_are_rejected(studio_directory, capsys):
    before = read_file_contents(studio_directory / "clips")
    assert main(["train", str(studio_directory / "clips"), "-o", str(studio_directory / "clips")]) == 2
    assert main(["train", str(studio_directory / "clips/0.bvh"), "-o", str(studio_directory / "other")]) == 2
    stderr = capsys.readouterr().err
    assert (
        "is not a profile" in stderr
        and "needs 15 s" in stderr
        and read_file_contents(studio_directory / "clips") == before
    )


def test_quadruped_profile_detects_four_feet_and_scores_only_its_skeleton(data, tmp_path):
    takes = [read_clips(path)[0] for path in sorted((data / "train" / "dog").glob("*.bvh"))[:5]]
    takes = [replace(trim_clip(take, 0, 8 * take.fps), source=take.action) for take in takes]
    profile = str(tmp_path / "dog")
    assert len(train_profile(takes[1:], out=Path(profile), scale=0.1).feet) == 4
    jittered = rotate_bone(
        takes[0], takes[0].skeleton.names[2], np.random.default_rng(0).normal(0, 4, (len(takes[0]), 3))
    )
    clean, corrupted = (score_clips([clip], profile=profile)[0] for clip in (takes[0], jittered))
    assert corrupted.score < clean.score and corrupted.windows and score_clips(takes[:1])[0].score is None
    clean_result, jittered_result = measure_fmd(takes[:1], takes[:1], [jittered], profile=profile).results
    assert clean_result.fmd < jittered_result.fmd
    assert score_clips([create_demo_clip(3)], profile=profile)[0].score is None
