import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from motion_judge import JudgeError
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.formats.registry import read_clips
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.procedural_walk import create_demo_clip

ROWS = "1.5 90 3 10 20 30 0 45 0 0 0 0\n2.5 91 4 11 21 31 0 50 0 5 0 0\n"
LEG = f"""HIERARCHY
ROOT Hips
{{
  OFFSET 0 88 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Knee
  {{
    OFFSET 0 -40.5 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    JOINT Foot
    {{
      OFFSET 0 -42 0
      CHANNELS 3 Zrotation Xrotation Yrotation
      End Site
      {{
        OFFSET 0 -5 12
      }}
    }}
  }}
}}
MOTION
Frames: 2
Frame Time: 0.0333333
{ROWS}"""


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="leg.bvh"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        [clip] = read_clips(tmp_path / name)
        return clip

    return read_content


def test_end_sites_are_tips_and_the_root_position_replaces_its_offset(read_content):
    clip = read_content(LEG)
    assert (clip.skeleton.names, clip.skeleton.parents) == (("Hips", "Knee", "Foot"), (-1, 0, 1))
    assert (clip.armature, clip.action, clip.fps, clip.first_frame, clip.notes) == ("leg", "leg", 30, 0, ())
    assert_allclose(clip.skeleton.tip_offsets, [[0, 0, 0], [0, 0, 0], [0, -5, 12]])
    assert_allclose(clip.positions[1], [[2.5, 91, 4], [0, -40.5, 0], [0, -42, 0]])


@pytest.mark.parametrize("order", [*map("".join, itertools.permutations("XYZ")), "YX", "Z"])
def test_any_channel_order_agrees_with_scipy(read_content, order):
    angles = [25, -130, 200][: len(order)]
    channels = f"{len(order) + 2} Zposition {' '.join(axis + 'rotation' for axis in order)} Xposition"
    row = " ".join(map(str, [7, *angles, 8]))
    clip = read_content(
        f"HIERARCHY\nROOT a\n{{\nOFFSET 1 2 3\nCHANNELS {channels}\n}}\nMOTION\nFrames: 1\nFrame Time: 1\n{row}"
    )
    expected = Rotation.from_euler(order, angles, degrees=True).as_matrix().reshape(3, 3)
    assert_allclose(rot.quat_to_matrix(clip.rotations[0, 0]), expected, atol=1e-6)
    assert_allclose(clip.positions[0, 0], [8, 2, 7])


@pytest.mark.parametrize(("knee", "foot"), [("0 -40.5 0", "0 -42 0"), ("0 0 0", "0 0 0")], ids=["replace", "add"])
def test_joint_positions_may_replace_or_add_to_offset(read_content, knee, foot):
    text = LEG.replace("CHANNELS 3", "CHANNELS 6 Xposition Yposition Zposition")
    clip = read_content(text.replace(ROWS, f"0 0 0 0 0 0 {knee} 0 45 0 {foot} 0 0 0\n" * 2))
    assert_allclose(clip.positions[0, 1:], [[0, -40.5, 0], [0, -42, 0]])


TEXT_VARIANTS = {
    "crlf": LEG.replace("\n", "\r\n"),
    "cr": LEG.replace("\n", "\r"),
    "bom": "\ufeff" + LEG,
    "utf-16": LEG.encode("utf-16"),
    "tabs": LEG.replace(" ", "\t"),
    "blank lines": "\n" + LEG.replace("\n", " \n \n"),
    "no last newline": LEG.rstrip(),
    "braces on the line": LEG.replace("\n  {", " {").replace("Site\n      {\n", "Site {"),
    "keyword case": LEG.replace("End Site", "End site").replace("rotation", "Rotation").replace("Frames", "FRAMES"),
    "decimal commas": LEG.replace(".", ","),
    "exponents": LEG.replace("1.5 90", "+15e-1 9.0E+001"),
    "ctrl-z": LEG + "\x1a",
    "comment": "# exported\n" + LEG,
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_encoding_and_formatting_variants_parse_identically(read_content, variant):
    clean, clip = read_content(LEG), read_content(TEXT_VARIANTS[variant], "LEG.BVH")
    assert (clip.skeleton.names, clip.fps, clip.notes) == (clean.skeleton.names, 30, ())
    assert_allclose(clip.get_world_transforms()[1], clean.get_world_transforms()[1])


@pytest.mark.parametrize("name", ["Bip01 L Thigh", "左ひざ", "mixamorig:Left.Leg", "MOTION", "End Site"])
def test_joint_names_are_preserved(read_content, name):
    assert read_content(LEG.replace("Knee", name)).skeleton.names[1] == name


def test_duplicate_and_non_utf8_names_stay_unique(read_content):
    assert read_content(LEG.replace("Foot", "Knee")).skeleton.names == ("Hips", "Knee", "Knee.001")
    names = read_content(LEG.replace("Knee", "é").replace("Foot", "è").encode("latin-1")).skeleton.names
    assert names == ("Hips", r"\xe9", r"\xe8")


@pytest.mark.parametrize(
    ("time", "fps"),
    [
        *[(time, 30) for time in ("0.0333333", ".03333", "0.033", "0.033000", "0.03333333507", "3.333e-2")],
        *[("0.0333667", 29.97), ("0.008342", 119.88), ("0.0166666", 60), ("0.0167", 60), ("0.0083", 120)],
        *[("0.083333", 12), ("0.004167", 240), ("0.04", 25), ("0.0417", 24), ("0.0138889", 72), ("0.03", 33.333)],
    ],
)
def test_rounded_frame_time_snaps_to_frame_rate(read_content, time, fps):
    assert read_content(LEG.replace("0.0333333", time)).fps == pytest.approx(fps, abs=1e-3)


@pytest.mark.parametrize("declared", [0, 1, 3])
def test_row_count_overrides_slightly_wrong_frame_count(read_content, declared):
    clip = read_content(LEG.replace("Frames: 2", f"Frames: {declared}"))
    assert_allclose(clip.positions[:, 0, 1], [90, 91])
    assert f"says {declared}, but there are 2 rows" in clip.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("<html>\n", "line 1 is '<html>', but a BVH file begins with HIERARCHY"),
        (LEG[:200], "line 10 is the last.*cut off"),
        (LEG[:-9], "line 25 has 8 values, but the hierarchy has 12 channels. The file looks cut off"),
        (LEG.replace(ROWS, ""), "no frames"),
        (LEG.replace("Frames: 2", "Frames: 200"), "says 200, but there are 2 rows.*cut off"),
        (LEG.replace("Frames: 2", "Frames: 900000000"), "900,000,000 frames; the limit is 2,000,000"),
        (LEG.replace(" 50 ", " nan "), "line 25 has 'nan' for Xrotation of 'Knee'"),
        (LEG.replace(" 91 ", " 1e30 "), "line 25 has '1e30' for Yposition of 'Hips'"),
        (LEG.replace(" 45 ", " -1.#IND "), "line 24 has '-1.#IND' for Xrotation"),
        (LEG.replace("-40.5", "inf"), "line 8 has 'inf'"),
        (LEG.replace("0.0333333", "0"), "line 23 has a Frame Time of 0 s"),
        (LEG.replace("CHANNELS 3", "CHANNELS 4"), "line 9 names 3 channels, but counts '4'"),
        (LEG.replace("Zposition", "Wposition"), "line 5 .*'wposition'"),
        (LEG.replace("}\nMOTION", "MOTION"), "'Hips' lacks its closing brace"),
        ("HIERARCHY\nROOT a {\n" + "JOINT a {\n" * 10_000, "past the limit of 10,000"),
    ],
    ids=lambda value: value[:30],
)
def test_error_names_file_line_and_cause(read_content, content, message):
    with pytest.raises(JudgeError, match=rf"leg\.bvh: .*{message}"):
        read_content(content)


def test_long_file_preserves_row_order_and_line_numbers_with_bounded_memory(read_content, tmp_path):
    rows = "".join(f"{frame} 90 3 10.125 20.125 30.125 0 45.125 0 0 0 0\n" for frame in range(200_000))
    assert_allclose(read_content(LEG.replace(ROWS, rows)).positions[:, 0, 0], np.arange(200_000))
    with pytest.raises(JudgeError, match="line 200024 has 2 values"):
        read_content(LEG.replace(ROWS, rows + "1 2").replace("Frames: 2", "Frames: 200000"))
    (path := tmp_path / "long.bvh").write_text(LEG.replace(ROWS, rows).replace("Frames: 2", "Frames: 200000"))
    tracemalloc.start()
    clip = read_bvh(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * (clip.rotations.nbytes + clip.positions.nbytes)


@st.composite
def generate_clips(draw):
    names = draw(
        st.lists(st.from_regex(r"[a-zЖ腕_][\w:. ]{0,6}\w", fullmatch=True), min_size=1, max_size=8, unique=True)
    )
    parents = tuple(draw(st.integers(-1, bone - 1)) for bone in range(len(names)))
    rng, frames = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, 5))
    quats = rng.normal(size=(frames + 1, len(names), 4))
    if draw(st.booleans()):  # right angles, which cause gimbal lock
        quats = np.where(np.abs(quats) == np.abs(quats).max(axis=-1, keepdims=True), 1.0, np.round(quats).clip(-1, 1))
    quats = rot.normalize_vectors(quats).astype(np.float32)
    offsets = (rng.normal(size=(len(names), 3)) * rng.integers(0, 2, (len(names), 1))).astype(np.float32)
    translations = 0.2 * rng.normal(size=(frames, len(names), 3)) * rng.integers(0, 2, (len(names), 1))
    skeleton = Skeleton(tuple(names), parents, quats[0], offsets, rng.normal(size=offsets.shape).astype(np.float32))
    fps = draw(st.sampled_from([12, 24, 30000 / 1001, 30, 77, 120, 240]))
    return Clip(skeleton, quats[1:], (offsets + translations).astype(np.float32), fps)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(generate_clips())
def test_round_trip_preserves_any_clip(tmp_path_factory, clip):
    write_bvh(clip, path := tmp_path_factory.getbasetemp() / "round.bvh")
    reloaded = read_bvh(path)
    order = [reloaded.skeleton.names.index(name) for name in clip.skeleton.names]
    (rotations, positions), (rest_rotations, rest_positions) = (
        clip.get_world_transforms(),
        clip.skeleton.get_rest_transforms(),
    )
    reloaded_rotations, reloaded_positions = reloaded.get_world_transforms(order)
    assert reloaded.fps == pytest.approx(clip.fps, rel=1e-9)
    assert_allclose(reloaded_positions, positions, atol=1e-3)
    assert_allclose(reloaded.skeleton.get_rest_transforms()[1][order], rest_positions, atol=1e-4)
    assert_allclose(rot.compute_angle(rot.multiply_quats(reloaded_rotations, rest_rotations), rotations), 0, atol=1e-3)


def test_pybvh_reads_written_file(tmp_path):
    pybvh = pytest.importorskip("pybvh")
    write_bvh(clip := replace(create_demo_clip(2), fps=60), tmp_path / "walk.bvh")
    assert_allclose(
        pybvh.read_bvh_file(tmp_path / "walk.bvh").joint_positions(), clip.get_world_transforms()[1], atol=1e-3
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_files_agree_with_pybvh(data):
    pybvh = pytest.importorskip("pybvh")
    unsupported_by_pybvh = ("biped_names_with_spaces", "odd_blender_export_dots")
    files = [path for path in (data / "zoo").glob("*.bvh") if path.stem not in unsupported_by_pybvh]
    assert len(files) > 10
    for path in files:
        assert_allclose(
            read_bvh(path).get_world_transforms()[1], pybvh.read_bvh_file(path).joint_positions(), atol=1e-3
        )
