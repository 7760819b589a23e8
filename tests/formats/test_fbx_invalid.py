"""Limits of the FBX reader, and seeded property tests on valid and corrupted files."""

import contextlib
import tracemalloc

import numpy as np
import pytest

from motion_judge import JudgeError
from motion_judge.formats.fbx.elements import MAX_ARRAY_LENGTH
from motion_judge.formats.registry import read_clips
from motion_judge.motion.rotations import compute_angle
from testkit.fbx_files import FbxTestFile, Record, create_curve, create_random_scene

pytestmark = pytest.mark.filterwarnings("error")


def create_scene(curve):
    file = FbxTestFile()
    return file.animate(file.add_layer(file.add_take()), file.add_model("root"), "T", X=curve)


@contextlib.contextmanager
def expect_rejection(cause):
    """Assert that the block raises a JudgeError that matches `cause` without allocating 20 MB."""
    tracemalloc.start()
    try:
        with pytest.raises(JudgeError, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_long_compressed_array_is_rejected_before_it_is_decompressed(tmp_path):
    path = create_scene([Record("KeyTime", "l", [np.zeros(MAX_ARRAY_LENGTH + 1, int)])]).save_file(tmp_path / "a.fbx")
    assert path.stat().st_size < 100_000
    with expect_rejection("limit of 8,000,000 values in one array"):
        read_clips(path)


def test_total_key_count_is_limited(tmp_path):
    file = FbxTestFile()
    layer = file.add_layer(file.add_take())
    curve = file.add_object("AnimationCurve", children=[Record("KeyTime", "i", [np.zeros(4_000_000, np.int32)])])
    for index in range(51):
        file.animate(layer, file.add_model(f"joint{index}"), "T")
        file.connect(curve, len(file.objects), "d|X")
    path = file.save_file(tmp_path / "a.fbx")
    with expect_rejection("limit of 200,000,000 keys"):
        read_clips(path)


@pytest.mark.parametrize(("seconds", "cause"), [(7 * 3600, "25,200 seconds"), (1e8, "frames; the limit")])
def test_long_take_is_rejected_before_it_is_sampled(tmp_path, seconds, cause):
    path = create_scene(create_curve([0, seconds], [0, 1])).save_file(tmp_path / "a.fbx")
    with expect_rejection(cause):
        read_clips(path)


@pytest.mark.parametrize(
    ("limit", "is_binary", "cause"),
    [
        ("binary.MAX_ELEMENTS", True, "elements"),
        ("ascii.MAX_ELEMENTS", False, "elements"),
        ("ascii.MAX_DEPTH", False, "levels of nested elements"),
        ("binary.MAX_VALUES", True, "values in one element"),
        ("ascii.MAX_VALUES", False, "values in one element"),
        ("rig.MAX_BONES", True, "bones"),
        ("takes.MAX_CLIPS", True, "clips"),
    ],
)
def test_structural_limits(tmp_path, monkeypatch, limit, is_binary, cause):
    file = create_random_scene(0)
    file.add_take("Second"), file.add_take("Third")
    path = file.save_file(tmp_path / "a.fbx", is_binary)
    monkeypatch.setattr(f"motion_judge.formats.fbx.{limit}", 2)
    with pytest.raises(JudgeError, match=f"limit of 2 {cause}"):
        read_clips(path)


def test_inconsistent_content_names_the_cause(tmp_path):
    cyclic = create_scene(create_curve([0, 1], [0, 1]))
    cyclic.connect(3, cyclic.add_model("child", 3))
    for file, cause in (
        (cyclic, "cycle of parents"),
        (create_scene(create_curve([1, 0], [0, 1])), "not increasing"),
        (create_scene(create_curve([0, 1], [0, 1, 2])), "3 values for 2 keys"),
    ):
        with pytest.raises(JudgeError, match=cause):
            read_clips(file.save_file(tmp_path / "a.fbx"))


@pytest.mark.parametrize("seed", range(6))
def test_binary_and_ascii_encodings_give_the_same_clip(tmp_path, seed):
    file = create_random_scene(seed, blend_modes=[seed % 3])
    (binary,), (text,) = (read_clips(file.save_file(tmp_path / "a.fbx", is_binary)) for is_binary in (True, False))
    assert np.array_equal(binary.rotations, text.rotations) and np.array_equal(binary.positions, text.positions)


@pytest.mark.parametrize("seed", range(6))
def test_rigid_shortcut_matches_the_world_matrices(tmp_path, monkeypatch, seed):
    path = create_random_scene(seed, constant_scales=[[0.5 + index / 3] * 3 for index in range(5)]).save_file(
        tmp_path / "a.fbx"
    )
    with monkeypatch.context() as patch:
        patch.delattr("motion_judge.formats.fbx.reader.record_scales")  # only the general path calls it
        (rigid,) = read_clips(path)
    monkeypatch.setattr("motion_judge.formats.fbx.transforms.NodeHierarchy.is_rigid", lambda self, values: False)
    (general,) = read_clips(path)
    np.testing.assert_allclose(rigid.positions, general.positions, atol=1e-5)
    assert compute_angle(rigid.rotations, general.rotations).max() < 1e-5 and not general.scales


def test_ascii_with_bom_crlf_comments_and_embedded_media(tmp_path):
    path = create_random_scene(0).save_file(tmp_path / "a.fbx", is_binary=False)
    (expected,) = read_clips(path)
    media = 'Objects:  {\n ; a { "comment\nVideo: 0, "Video::a;{", "Clip" {\nContent: ,\n "QUJD",\n "QUJD"\n}\n'
    path.write_text(path.read_text().replace("Objects:  {\n", media), "utf-8-sig", newline="\r\n")
    assert b"Video" in path.read_bytes() and np.array_equal(read_clips(path)[0].positions, expected.positions)


@pytest.mark.parametrize("is_binary", [True, False])
def test_truncated_file_is_rejected(tmp_path, is_binary):
    data = (path := create_random_scene(0).save_file(tmp_path / "a.fbx", is_binary)).read_bytes()
    for size in np.random.default_rng(0).integers(40, len(data) - 40, 20):
        path.write_bytes(data[:size])
        with pytest.raises(JudgeError, match="corrupted or truncated"):
            read_clips(path)


@pytest.mark.parametrize("is_binary", [True, False])
def test_corrupted_file_gives_clips_or_a_judge_error(tmp_path, monkeypatch, is_binary):
    monkeypatch.setattr("motion_judge.formats.validation.MAX_SAMPLES", 1000)
    data = (path := create_random_scene(1).save_file(tmp_path / "a.fbx", is_binary)).read_bytes()
    random, rejected_count = np.random.default_rng(0), 0
    for _ in range(60):
        corrupted = np.frombuffer(data, np.uint8).copy()
        corrupted[random.integers(200, len(data), 2)] = random.integers(*((0, 256) if is_binary else (44, 59)), 2)
        path.write_bytes(corrupted.tobytes())
        try:
            read_clips(path)
        except JudgeError:
            rejected_count += 1
    assert 0 < rejected_count < 60
