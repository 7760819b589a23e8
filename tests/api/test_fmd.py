import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from motion_judge import measure_fmd
from motion_judge.cli import main
from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip
from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.edits import make_walk, randomize_rest_pose, scale_clip, score_clip, translate_root


def make_walks(fps=30.0, transform=lambda clip: clip):
    return [replace(transform(create_demo_clip(4, fps, False, seed)), source=f"{seed}.bvh") for seed in range(6)]


def make_smoothed_walks(sigma):
    def transform(clip):
        rotations = gaussian_filter1d(clip.rotations, sigma, axis=0)
        return replace(clip, rotations=rotations / np.linalg.norm(rotations, axis=2, keepdims=True))

    return make_walks(transform=transform)


def make_skating_walks(speed_cm_per_s):
    return make_walks(
        transform=lambda clip: translate_root(clip, np.outer(np.arange(len(clip)) / 30, [speed_cm_per_s, 0, 0]))
    )


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, clips in (("real", make_walks()), ("<b>mild", make_smoothed_walks(2)), ("worse", make_smoothed_walks(5))):
        Path(name).mkdir()
        for clip in clips:
            write_bvh(clip, Path(name, clip.source))
    return tmp_path


def measure_distances(*sets, **options):
    return [result.fmd for result in measure_fmd(*sets, **options).results]


@pytest.mark.parametrize(("window", "encoder"), [(15, "transformer"), (64, "transformer"), (32, "conv")])
def test_fmd_rises_with_smoothing_and_with_skating(window, encoder):
    for corrupted in (map(make_smoothed_walks, (1, 2, 5)), map(make_skating_walks, (10, 20, 40))):
        distances = measure_distances(make_walks(), *corrupted, window=window, encoder=encoder)
        assert 0 < distances[0] < distances[1] < distances[2]


def test_upper_body_fmd_ignores_foot_skate():
    skated, smoothed = measure_distances(make_walks(), make_skating_walks(40), make_smoothed_walks(2), body="upper")
    assert skated < 0.01 * smoothed


def test_fmd_is_invariant_to_frame_rate_units_and_rest_pose():
    smoothed_fmd, *equivalent_fmds = measure_distances(
        make_walks(),
        make_smoothed_walks(2),
        make_walks(120),
        make_walks(transform=lambda clip: scale_clip(clip, 0.01)),
        make_walks(transform=randomize_rest_pose),
    )
    assert max(equivalent_fmds) < 0.1 * smoothed_fmd


def test_torch_and_onnx_give_equal_fmd():
    assert measure_distances(make_walks(), make_smoothed_walks(2), device="torch-cpu") == pytest.approx(
        measure_distances(make_walks(), make_smoothed_walks(2)), rel=1e-3
    )


def test_score_reports_clip_fmd_or_skip_reason():
    clean, corrupted = (score_clip(clip).fmd for clip in (make_walk(4), make_smoothed_walks(5)[0]))
    assert clean.fmd < corrupted.fmd and clean.noise_floor > 0 and score_clip(make_walk(1)).fmd.reason == "too short"


def test_command_reports_argument_order_rating_correlation_and_html(directory, open_page):  # noqa: F811
    Path("rated.csv").write_text("name,rating\nworse,1\nreal,5\n<b>mild,3\n")
    outputs = "--json", "out.json", "--html", "out.html"
    assert main(["fmd", "real", "worse", "real", "<b>mild", "--ratings", "rated.csv", *outputs]) == 0
    report = json.loads(Path("out.json").read_text())
    assert [result["candidate"] for result in report["results"]] == ["worse", "real", "<b>mild"]
    assert all(result["low"] <= result["fmd"] <= result["high"] and result["windows"] for result in report["results"])
    assert report["schema"] == 1 and report["encoder"] and report["ratings"]["tau"] == -1
    page = open_page(directory / "out.html")
    assert page.locator("td.name").all_inner_texts() == ["real", "<b>mild", "worse"]
    assert page.inner_text("#conclusion").startswith("real is nearest to the reference, with an FMD of 0.00, within")


def test_saved_statistics_require_matching_settings_and_valid_file(directory, capsys):
    assert main(["fmd", "real", "--save-reference", "real.fmd", "--window", "20"]) == 0
    assert measure_distances("real.fmd", "worse") == pytest.approx(
        measure_distances("real", "worse", window=20), rel=1e-3
    )
    assert main(["fmd", "real.fmd", "worse", "--window", "30"]) == 2
    assert "do not compare" in capsys.readouterr().err
    Path("real.fmd").write_bytes(Path("real.fmd").read_bytes()[:900])
    assert main(["fmd", "real.fmd", "worse"]) == 2
    assert "corrupted" in capsys.readouterr().err


def test_insufficient_data_fails_only_that_candidate(directory):
    write_bvh(make_walk(0.6), Path("brief.bvh"))
    short_result, valid_result = measure_fmd("real", "brief.bvh", "worse").results
    assert short_result.fmd is None and "too little motion" in short_result.error and valid_result.fmd > 0
