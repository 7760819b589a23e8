import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import motion_judge
from motion_judge.cli import main
from motion_judge.compare.comparison import compare_clips
from motion_judge.editing import paging
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.formats.registry import read_clips
from motion_judge.motion import chunking
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.style import model
from motion_judge.style.decomposition import decompose_clips, validate_style_clip
from motion_judge.style.embeddings import measure_style_drift
from motion_judge.style.generation import generate_motion
from motion_judge.style.model import StyleModel
from motion_judge.style.style_map import map_styles
from motion_judge.style.transfer import transfer_style
from testkit.gltf_files import clip_to_gltf
from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.edits import (
    get_check_names,
    make_envelope,
    make_walk,
    randomize_rest_pose,
    rotate_bone,
    scale_clip,
    score_clip,
    select_frames,
)
from tests.support.styles import apply_forward_lean, get_bone_positions, measure_forward_lean


def test_decoder_inverts_encoder_on_both_engines(device):
    (decomposed,) = decompose_clips([validate_style_clip(make_walk(2), None)])
    controls = decomposed.model_trajectory.compute_controls()
    latents = StyleModel("cpu").encode_poses(decomposed.poses, controls)[0]
    np.testing.assert_allclose(StyleModel(device).encode_poses(decomposed.poses, controls)[0], latents, atol=2e-3)
    first_pose = np.tile(decomposed.poses[0], (len(latents), 1))
    for engine_device in ("cpu", device):
        np.testing.assert_allclose(
            StyleModel(engine_device).decode_latents(latents, controls, first_pose), decomposed.poses, atol=2e-3
        )


def test_chunked_and_paged_processing_matches_unchunked(monkeypatch):
    def run_pipeline():
        content, style = create_demo_clip(5), apply_forward_lean(make_walk(3))
        styled, fixed = transfer_style(content, style).clip, fix_clip(content).clip
        return [styled.rotations, styled.positions, fixed.rotations, fixed.positions], compare_clips(content, styled)

    unchunked, compared = run_pipeline()
    monkeypatch.setattr(chunking, "CHUNK_SIZE", 37)
    monkeypatch.setattr(paging, "MIN_MAPPED_BYTES", 2**12)
    monkeypatch.setattr(paging, "MIN_FREE_DISK_BYTES", 0)
    chunked, compared_in_chunks = run_pipeline()
    assert all(map(paging.is_mapped, chunked)) and not any(map(paging.is_mapped, unchunked))
    for expected, actual in zip(unchunked, chunked, strict=True):
        np.testing.assert_allclose(expected, actual, atol=1e-3)
    assert compared.findings and compared.findings == compared_in_chunks.findings


def test_segments_decoded_in_batches_match_one_rollout(monkeypatch):
    content, style = make_walk(17), apply_forward_lean(make_walk(3))
    monkeypatch.setattr(model, "MAX_SEGMENT_BATCH_SIZE", 3)
    monkeypatch.setattr(model, "MAX_SEGMENT_FRAME_COUNT", 130)  # 4 segments in 2 batches
    segmented = transfer_style(content, style).clip
    monkeypatch.setattr(model, "MIN_SEGMENT_FRAME_COUNT", len(content))
    expected = transfer_style(content, style).clip
    np.testing.assert_allclose(segmented.get_world_transforms()[1], expected.get_world_transforms()[1], atol=0.01)


def test_nearest_neighbour_has_same_style(clip_directory, capsys):
    assert main(["style", "map", ".", "--json", "-"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["schema"] == 1 and len(report["clips"]) == 9
    for clip in report["clips"]:
        assert clip["neighbours"][0]["source"].split("_")[0] == clip["source"].split("_")[0]
        assert len(clip["xy"]) == 2 and np.isfinite(clip["code"]).all()


def test_clip_with_different_style_is_only_outlier():
    clips = [create_demo_clip(4, slide=False, seed=seed) for seed in range(7)]
    clips[3] = apply_forward_lean(clips[3])
    assert [entry.misfit for entry in map_styles(clips).clips] == [index == 3 for index in range(7)]


def test_map_rejects_single_pose_and_invalid_file_and_maps_other_clips(clip_directory):
    write_bvh(select_frames(make_walk(), [0]), Path("pose.bvh"))
    Path("broken.bvh").write_text("HIERARCHY")
    rejected = [clip.source for clip in motion_judge.map_style_files(".").clips if clip.error]
    assert rejected == ["broken.bvh", "pose.bvh"] and main(["style", "map", "."]) == 2


def test_map_html_has_point_and_row_per_clip_and_escapes_names(clip_directory, open_page):  # noqa: F811
    Path("plain_0.bvh").rename("<img src=x onerror=alert(1)>.bvh")
    assert main(["style", "map", ".", "--html", "map.html"]) == 0
    page = open_page(clip_directory / "map.html")
    assert page.locator("figure > svg circle").count() == page.locator("tbody tr").count() == 9
    assert "<img src=x" in page.inner_text("tbody")


def test_drift_interval_matches_frames_with_forward_lean():
    clip = make_walk(12)
    clip = rotate_bone(clip, "Spine", make_envelope(clip, 150, 260, 15)[:, None] * [40, 0, 0])
    (interval,) = measure_style_drift(clip, create_demo_clip(5, slide=False, seed=3)).stretches
    assert (interval.start, interval.end) == pytest.approx((160, 250), abs=25)


def test_style_distance_detects_lean_and_ignores_rest_pose():
    same, other = (
        compare_clips(make_walk(), clip).comparison
        for clip in (scale_clip(randomize_rest_pose(make_walk()), 0.01), apply_forward_lean(make_walk()))
    )
    assert same.style_distance < 0.15 and other.style_distance > 0.5


@pytest.mark.parametrize("fps", [30, 100])
def test_transfer_scales_lean_with_strength_and_preserves_path_and_contacts(fps):
    content, style = make_walk(5, fps), apply_forward_lean(create_demo_clip(4, slide=False, seed=5))
    results = [transfer_style(content, style, strength=strength).clip for strength in (0, 0.5, 1)]
    zero_fraction, half_fraction, full_fraction = (
        (measure_forward_lean(clip) - measure_forward_lean(content))
        / (measure_forward_lean(style) - measure_forward_lean(content))
        for clip in results
    )
    assert (
        zero_fraction == 0
        and half_fraction == pytest.approx(0.5, abs=0.2)
        and full_fraction == pytest.approx(1, abs=0.25)
    )
    assert np.abs(get_bone_positions(results[2], "Hips") - get_bone_positions(content, "Hips")).max() < 10
    assert not get_check_names(score_clip(results[2]))


@pytest.mark.parametrize("name", ["walk.bvh", "walk.glb"])
def test_transfer_writes_copy_and_preserves_inputs(clip_directory, name):
    clip_to_gltf(make_walk(), "walk").save_file(Path("walk.glb"))
    write_bvh(make_walk(), Path("walk.bvh"))
    before = Path(name).read_bytes()
    assert main(["style", "transfer", name, "--style", "stooped_0.bvh", "-o", f"new/{name}"]) == 0
    assert measure_forward_lean(read_clips(Path("new", name))[0]) > measure_forward_lean(make_walk()) + 12
    for input_name in (name, "stooped_0.bvh"):
        assert main(["style", "transfer", name, "--style", "stooped_0.bvh", "-o", input_name]) == 2
    assert Path(name).read_bytes() == before


def test_generation_follows_path_and_style_on_different_rig(clip_directory):
    write_bvh(scale_clip(make_walk(), 2), Path("giant.bvh"))
    options = ["--path", "0,0,0 0,0,900 900,0,900", "--rig", "giant.bvh"]
    assert main(["style", "generate", "--style", "stooped_0.bvh", "-o", "new.bvh", *options]) == 0
    clip = read_bvh(Path("new.bvh"))
    hips = get_bone_positions(clip, "Hips")
    assert hips[[0, len(hips) // 2, -1], ::2] == pytest.approx(np.array([[0, 0], [0, 900], [900, 900]]), abs=45)
    assert hips[:, 1].mean() == pytest.approx(2 * get_bone_positions(make_walk(), "Hips")[:, 1].mean(), rel=0.05)
    assert measure_forward_lean(clip) == pytest.approx(measure_forward_lean(apply_forward_lean(make_walk())), abs=6)


def test_generation_is_determined_by_seed():
    first, same_seed, different_seed = (
        generate_motion(make_walk(), seconds=3, seed=seed).clip.rotations for seed in (1, 1, 2)
    )
    assert np.array_equal(first, same_seed) and np.abs(first - different_seed).max() > 0.05


def test_variation_changes_transfer_result():
    negative, positive = (
        transfer_style(make_walk(3), apply_forward_lean(make_walk(3)), variation=variation).clip
        for variation in (-1, 1)
    )
    assert np.abs(get_bone_positions(negative, "LeftHand") - get_bone_positions(positive, "LeftHand")).mean() > 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("transfer plain_0.bvh --style wide_0.bvh -o a.bvh --strength 3", "strength is 3"),
        ("transfer plain_0.bvh --style gone.bvh -o a.bvh", "gone.bvh"),
        ("transfer plain_0.bvh --style tail.bvh -o a.bvh", "needs a humanoid"),
        ("generate --style wide_0.bvh -o a.fbx", "written as .bvh"),
        ("generate --style wide_0.bvh -o a.bvh --path 0,0", "--path"),
        ("generate --style wide_0.bvh -o a.bvh --seconds 1e9", "duration"),
    ],
)
def test_invalid_arguments_report_cause_and_write_no_output(clip_directory, capsys, arguments, cause):
    clip = make_walk()
    chain = replace(clip.skeleton, names=tuple(f"b{i}" for i in range(22)), parents=tuple(range(-1, 21)))
    write_bvh(replace(clip, skeleton=chain), Path("tail.bvh"))
    assert main(["style", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err and not list(clip_directory.glob("a.*"))


def test_styled_loop_keeps_step_symmetry_and_seam(data):
    clips = read_clips(next((data / "train/keyframed/quaternius").glob("*Standard.gltf")))
    content = next(clip for clip in clips if clip.action == "Walk_Loop")
    style = read_clips(next((data / "test/bandai").glob("*walk_old_001*")))[0]
    styled = transfer_style(content, style, device="cpu").clip
    feet = styled.get_world_transforms([styled.skeleton.names.index(f"DEF-foot.{side}") for side in "LR"])[1]
    leads = feet[:, 0, 2] - feet[:, 1, 2]
    assert leads.max() == pytest.approx(-leads.min(), rel=0.12)
    np.testing.assert_allclose(feet[0], feet[-1], atol=0.01)
