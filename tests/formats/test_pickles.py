"""Pickles and torch archives, which are decoded through an allow-list."""

import argparse
import collections
import contextlib
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.testing import assert_allclose, assert_array_equal

from motion_judge import JudgeError
from motion_judge.batch.inputs import find_files
from motion_judge.formats.npz.files import open_archive
from motion_judge.formats.registry import read_clips
from testkit.array_files import make_walk_arrays

POSES, JOINTS = make_walk_arrays(seconds=1, slide=False)
TRANS, FLAT_POSES = JOINTS[:, 0], np.pad(POSES, ((0, 0), (0, 2), (0, 0))).reshape(-1, 72)
SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), max_examples=100)


def save_pickle(path, value, protocol=4):
    path.write_bytes(pickle.dumps(value, protocol))
    return path


def assert_has_walk(clip):
    assert_allclose(clip.positions[:, 0] - clip.positions[0, 0], TRANS - TRANS[0], atol=1e-5)
    assert_allclose(clip.rotations[:, 4, 0], np.cos(np.linalg.norm(POSES[:, 4], axis=-1) / 2), atol=1e-5)


@SEEDED
@given(
    array=numpy_strategies.arrays(
        st.sampled_from(["<f2", "<f4", ">f8", "<i8", "u1", "?", "<U3"]), numpy_strategies.array_shapes(min_dims=0)
    ),
    protocol=st.integers(0, 5),
    data=st.data(),
)
def test_array_survives_every_protocol_and_memory_order(tmp_path_factory, array, protocol, data):
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    value = collections.OrderedDict({np.int64(7): {"x": array, "unused": {1, 2}}})
    with open_archive(save_pickle(tmp_path_factory.mktemp("x") / "x.pkl", value, protocol)) as archive:
        assert archive.rejected_names == []
        assert_array_equal(archive.arrays["7/x"].read_values(), array)


@SEEDED
@given(edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=3), protocol=st.integers(2, 5))
def test_corrupted_pickle_gives_clips_or_judge_error(tmp_path_factory, edits, protocol):
    data = bytearray(pickle.dumps({"lengths": [1], "fps": np.float32(20), "motion": JOINTS[:1]}, protocol))
    for index, byte in edits:
        data[index] = byte
    (path := tmp_path_factory.mktemp("x") / "x.pkl").write_bytes(data)
    with contextlib.suppress(JudgeError):
        assert all(np.isfinite(clip.positions).all() for clip in read_clips(path))


def test_mdm_results_are_trimmed_to_their_lengths(tmp_path):
    motion = np.stack([JOINTS, JOINTS]).transpose(0, 2, 3, 1)
    np.save(
        tmp_path / "results.npy", {"motion": motion, "text": ["a", "b"], "lengths": np.array([30, 9]), "hint": None}
    )
    first, second = read_clips(tmp_path / "results.npy")
    assert [(clip.action, len(clip), clip.fps) for clip in (first, second)] == [
        ("results_0", 30, 20),
        ("results_1", 9, 20),
    ]
    assert_allclose(first.get_world_transforms()[1], JOINTS, atol=1e-5)


def test_aist_pickle_has_60_fps_and_scaled_translation(tmp_path):
    value = {"smpl_poses": FLAT_POSES, "smpl_trans": 90 * TRANS, "smpl_scaling": np.array([90.0]), "smpl_loss": 1.5}
    [clip] = read_clips(save_pickle(tmp_path / "dance.pkl", value))
    assert clip.fps == 60
    assert_has_walk(clip)


def test_wham_joblib_file_has_one_clip_per_subject(tmp_path):
    joblib = pytest.importorskip("joblib")
    subject = {"pose": -FLAT_POSES, "trans": -TRANS, "pose_world": FLAT_POSES, "trans_world": np.asfortranarray(TRANS)}
    results = collections.defaultdict(dict, {np.int64(0): {"tags": np.array([None]), **subject}, 3: subject})
    joblib.dump(results, tmp_path / "wham.pkl")
    clips = read_clips(tmp_path / "wham.pkl")
    assert [clip.action for clip in clips] == ["wham_0", "wham_3"]
    for clip in clips:
        assert_has_walk(clip)


@pytest.mark.parametrize("container", ["zip", "legacy", "pickle"])
def test_gvhmr_tensors_are_read_in_world_space(tmp_path, container):
    torch = pytest.importorskip("torch")
    poses, translations = torch.tensor(FLAT_POSES), torch.tensor(TRANS.T.copy()).T
    world = {"global_orient": poses[:, :3], "body_pose": poses[:, 3:66], "transl": torch.nn.Parameter(translations)}
    value = {
        "smpl_params_incam": {name: -tensor.detach() for name, tensor in world.items()},
        "smpl_params_global": world,
        "net_outputs": {"pred_smpl_params_global": {name: tensor.detach()[None] for name, tensor in world.items()}},
        "fps": torch.tensor(24, dtype=torch.bfloat16),
    }
    path = tmp_path / "hmr4d_results.pt"
    if container == "pickle":
        save_pickle(path, value)
    else:
        torch.save(value, path, _use_new_zipfile_serialization=container == "zip")
    [clip] = read_clips(path)
    assert (clip.action, clip.fps) == ("hmr4d_results", 24)
    assert_has_walk(clip)


def test_rejected_module_is_named_and_not_imported(tmp_path, monkeypatch):
    (tmp_path / "generator_options.py").write_text("class Options: pass")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "x.pkl").write_bytes(b"cgenerator_options\nOptions\n(tR.")
    with pytest.raises(JudgeError, match=r"objects of type generator_options\.Options"):
        read_clips(tmp_path / "x.pkl")
    assert "generator_options" not in sys.modules


def create_shared_lists():
    value = [[]]
    for _ in range(8):
        value = [value] * 2000
    return value


def create_cycle():
    (value := []).append(value)
    return value


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "cut off"),
        (b"\x80\x04\x8d" + (2**40).to_bytes(8, "little"), "not a whole"),
        (b"\x80\x02]r\xff\xff\xff\x7f.", "no arrays"),
        (pickle.dumps(create_cycle()), "levels of nesting"),
        (pickle.dumps({"x" * 2000: 1}), "characters in the name"),
        (pickle.dumps(np.zeros(2, "f4,f4")), r"numpy\.dtype\('V8'\)"),
    ],
    ids=["bytes", "string", "memo", "cycle", "name", "structured dtype"],
)
def test_declared_sizes_allocate_no_memory(tmp_path, data, message):
    (tmp_path / "x.pkl").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(JudgeError, match=message):
            read_clips(tmp_path / "x.pkl")
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("containers.MAX_CONTAINER_ITEMS", "items in dictionaries"),
        ("pickle_decoder.MAX_PICKLE_OPCODES", "instructions"),
    ],
)
def test_exponential_references_stop_at_the_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(f"motion_judge.formats.npz.{limit}", 10_000)
    with pytest.raises(JudgeError, match=f"limit of 10,000 {message}"):
        read_clips(save_pickle(tmp_path / "x.pkl", create_shared_lists()))


def test_expanded_tensor_is_rejected_before_allocation(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"joints": torch.zeros(1, 22, 3).expand(10**9, 22, 3)}, tmp_path / "x.pt")
    with pytest.raises(JudgeError, match="limit"):
        read_clips(tmp_path / "x.pt")


def test_directory_search_skips_files_that_are_not_motion(tmp_path):
    weights = np.random.default_rng(0).normal(size=(64, 263)).astype(np.float32)
    save_pickle(tmp_path / "options.pkl", argparse.Namespace(seed=1))
    save_pickle(tmp_path / "checkpoint.pt", {"conv.weight": weights[:, :66].reshape(64, 22, 3), "linear": weights})
    save_pickle(tmp_path / "embedding.pkl", weights)
    save_pickle(tmp_path / "image_fit.pkl", {"global_orient": POSES[:1, 0], "body_pose": FLAT_POSES[:1, 3:]})
    (tmp_path / "empty.pkl").touch()
    (tmp_path / "pointer.pt").write_text("version https://git-lfs.github.com/spec/v1")
    np.savez(tmp_path / "shape.npz", gender="male", betas=np.zeros(16), markers_latent=np.zeros((40, 3)))
    np.save(tmp_path / "Mean.npy", weights[0])
    np.save(tmp_path / "coco.npy", np.zeros((9, 17, 3)))
    (tmp_path / "broken.npz").write_bytes(b"PK")
    save_pickle(tmp_path / "walk.pkl", {"poses": POSES, "trans": TRANS})
    save_pickle(tmp_path / "with_options.pkl", {"joints": JOINTS, "options": argparse.Namespace()})
    for path in (tmp_path, tmp_path / "*"):
        assert [file.name for file in find_files([path])] == ["broken.npz", "coco.npy", "walk.pkl", "with_options.pkl"]
    assert find_files([tmp_path / "options.pkl"]) == [tmp_path / "options.pkl"]
