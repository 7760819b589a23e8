"""The backend's side of the add-on protocol, and the sampled takes that it reads. No Blender is needed."""

import json

import numpy as np
import pytest

from motion_judge.formats import pose_chunks
from motion_judge.formats.blender import samples
from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_CM, SLIDE_FRAMES, create_demo_clip
from motion_judge.server import main
from testkit.sampled_takes import Y_UP_CM_TO_Z_UP_M, write_take


def make_job(directory, has_nan=False):
    clip = create_demo_clip()
    if has_nan:
        clip.positions[50, 3, 0] = np.nan
    return write_take(clip, directory)


def encode_request(job, task="score", **options):
    return json.dumps({"job": str(job), "task": task, "source": "", "profile": "humanoid", "options": options})


def test_sampled_matrices_convert_correctly_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(pose_chunks, "POSES_PER_CHUNK", 1000)
    (clip,) = samples.read_sampled_clips(make_job(tmp_path / "job"), "shot.blend")
    np.testing.assert_allclose(
        clip.get_world_transforms()[1], create_demo_clip().get_world_transforms()[1] @ Y_UP_CM_TO_Z_UP_M.T, atol=1e-4
    )
    assert (clip.up_axis, clip.source, clip.first_frame) == ("z", "shot.blend", -10)
    assert clip.skeleton.tip_offsets[0] == pytest.approx((0, 0.1, 0))


def test_failed_and_cancelled_requests_do_not_stop_the_server(tmp_path):
    jobs = tmp_path / "jobs"
    with_nan, cancelled, incomplete, valid = (make_job(jobs / name, name == "a") for name in "abcd")
    (cancelled / "cancel").touch()
    (incomplete / "0.npy").unlink()
    (tmp_path / "private").mkdir()
    main.serve_requests(tmp_path / "private", "cpu", map(encode_request, (with_nan, cancelled, incomplete, valid)))
    assert "nan on frame 40" in json.loads((with_nan / "reply.json").read_text())["error"]
    assert "0.npy" in json.loads((incomplete / "reply.json").read_text())["error"]
    assert not cancelled.exists() and not (tmp_path / "private").exists()
    (clip,) = json.loads((valid / "reply.json").read_text())["clips"]
    skate = next(finding for finding in clip["findings"] if finding["check"] == "foot_skate")
    assert skate["start"] == pytest.approx(SLIDE_FRAMES[0] - 10, abs=4)
    assert (valid / "progress").stat().st_size == 100
    with np.load(valid / "heat-0.npz") as heat:
        assert SLIDE_FRAMES[0] - 4 <= heat["body"].argmax() <= SLIDE_FRAMES[1] + 4


def test_slide_path_matches_floor_height_foot_position_and_injected_length(tmp_path):
    job = make_job(tmp_path / "job")
    main.serve_requests(tmp_path / "private", "cpu", [encode_request(job)])
    view = json.loads((job / "reply.json").read_text())["clips"][0]["view"]
    (slide,) = view["slides"]
    points, clip = np.array(slide["points"]), create_demo_clip()
    ankles = clip.get_world_transforms([clip.skeleton.names.index(SLIDE_BONE)])[1][:, 0] @ Y_UP_CM_TO_Z_UP_M.T
    assert np.abs(points[:, 2]).max() < 0.02
    assert points[0, :2] == pytest.approx(ankles[slide["frames"][0] + 10, :2], abs=0.005)
    assert points[-1, :2] == pytest.approx(ankles[slide["frames"][1] + 10, :2], abs=0.05)
    assert np.linalg.norm(points[-1] - points[0]) == pytest.approx(SLIDE_CM / 100, abs=0.04)
    for first, last in view["contacts"][SLIDE_BONE]:
        assert ankles[(first + last) // 2 + 10, 2] < ankles[:, 2].min() + 0.06


def test_invalid_device_is_reported_in_the_reply(tmp_path):
    job = make_job(tmp_path / "job")
    main.serve_requests(tmp_path / "private", "abacus", [encode_request(job)])
    assert "abacus" in json.loads((job / "reply.json").read_text())["error"]
