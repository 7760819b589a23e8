"""Tests of writing corrections to copies of BVH and glTF files."""

import json
import re
import struct

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from motion_judge.common.errors import JudgeError
from motion_judge.editing.correction_writer import write_corrections
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.registry import read_clips
from motion_judge.motion.euler import replace_rotations
from testkit.gltf_files import clip_to_gltf
from tests.support.corrections import derive_correction
from tests.support.edits import make_envelope, make_walk, rotate_bone, select_frames, translate_root

WALK = make_walk(2)
ARM = WALK.skeleton.names.index("LeftArm")


def edit_clip(clip, distance=3.0):
    """Rotate the left arm and translate the hips by `distance` on frames 21 to 39."""
    weights = make_envelope(clip, 20, 40, 6)[:, None]
    return translate_root(rotate_bone(clip, "LeftArm", weights * [20, -30, 10]), weights * [distance, -distance, 0])


def write_and_verify_edit(source, output, distance=3.0):
    """Write an edit of the first clip of `source`, and assert that reading `output` reproduces it."""
    clip, before = read_clips(source)[0], source.read_bytes()
    expected = edit_clip(clip, distance)
    write_corrections(source, output, [(clip, derive_correction(clip, expected))])
    written = read_clips(output)[0]
    np.testing.assert_allclose(
        written.get_world_transforms()[1], expected.get_world_transforms()[1], atol=abs(distance) * 2e-3
    )
    assert source.read_bytes() == before


def write_bvh_fixture(path, edit=lambda text: text, encoding="utf-8"):
    write_bvh(WALK, path)
    text = re.sub(r"(\.\d{3})\d{3}\b", r"\1", path.read_text())
    path.write_bytes(edit(text).encode(encoding, "surrogateescape"))
    return path


@pytest.mark.parametrize(
    ("edit", "encoding"),
    [
        (lambda text: text, "utf-8"),
        (lambda text: "\ufeff" + text.replace("\n", " \r\n") + "\r\n\x1a", "utf-8"),
        (lambda text: "\ufeff" + text.replace(".", ","), "utf-16-be"),
        (lambda text: "# caf\udce9\n" + re.sub(r"(?<=\d) (?=[-\d])", "\t", text).replace("\n", "\n\n"), "utf-8"),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16 with commas", "Latin-1, tabs and blank lines"],
)
def test_bvh_differs_only_in_corrected_values(tmp_path, edit, encoding):
    write_and_verify_edit(source := write_bvh_fixture(tmp_path / "a.bvh", edit, encoding), output := tmp_path / "b.bvh")
    old, new = (re.split(r"(\s+)", path.read_bytes().decode(encoding, "surrogateescape")) for path in (source, output))
    changed = [(a, b) for a, b in zip(old, new, strict=True) if a != b]
    assert len(changed) == 19 * 5  # three angles, and two of the hips' axes
    assert all(("," in a) == ("," in b) for a, b in changed)


@pytest.mark.parametrize("order", ["XYZ", "XZY", "YXZ", "YZX", "ZYX"])
def test_bvh_keeps_its_rotation_order(tmp_path, order):
    names = " ".join(f"{axis}rotation" for axis in order)
    write_and_verify_edit(
        write_bvh_fixture(tmp_path / "a.bvh", lambda text: text.replace("Zrotation Xrotation Yrotation", names)),
        tmp_path / "b.bvh",
    )


def test_euler_angles_stay_continuous_past_180_degrees_and_gimbal_lock():
    angles = np.column_stack([np.linspace(170, 550, 60), np.linspace(20, 160, 60), np.full(60, 10)])
    changed = np.r_[[False] * 5, [True] * 50, [False] * 5]
    expected = angles + changed[:, None] * [2, 0, 3]
    quats = Rotation.from_euler("ZXY", expected[changed], degrees=True).as_quat(scalar_first=True)
    np.testing.assert_allclose(replace_rotations(angles, changed, quats, "ZXY"), expected, atol=1e-6)


def test_missing_bvh_channel_raises_and_preserves_existing_output(tmp_path):
    source, output = write_bvh_fixture(tmp_path / "a.bvh"), tmp_path / "b.bvh"
    output.write_text("earlier work")
    (clip,) = read_clips(source)
    stretched = select_frames(clip, np.arange(len(clip)))
    stretched.positions[20:30, ARM] += 5
    with pytest.raises(JudgeError, match=r"cannot bring 'Left.*frame 2\d"):
        write_corrections(source, output, [(clip, derive_correction(clip, stretched))])
    assert output.read_text() == "earlier work" and len(list(tmp_path.iterdir())) == 2


def parse_glb(path):
    """Parse a GLB file into its JSON and subsequent chunks, following the glTF specification."""
    data, chunks, offset = path.read_bytes(), [], 12
    assert struct.unpack_from("<4sII", data) == (b"glTF", 2, len(data))
    while offset < len(data):
        (size,) = struct.unpack_from("<I", data, offset)
        assert size % 4 == 0
        chunks.append(data[offset + 8 : (offset := offset + 8 + size)])
    return json.loads(chunks[0]), *chunks[1:]


def read_curve(path, node, kind):
    file = GltfFile(path)
    animation = file.document.animations[0]
    (channel,) = (entry for entry in animation.channels if (entry.target.node, entry.target.path) == (node, kind))
    sampler = animation.samplers[channel.sampler]
    return file.read_accessor(sampler.input, 1)[:, 0], file.read_accessor(sampler.output, 3 + (kind == "rotation"))


def test_glb_preserves_unmodified_content(tmp_path):
    gltf = clip_to_gltf(WALK).add_animation("other", (ARM, "rotation", [0, 1], [[0, 0, 0, 1], [0, 1, 0, 0]]))
    gltf.json |= {"materials": [{"name": "кожа", "extras": {"a": 0.1}}], "extensionsUsed": ["X_own"]}
    data = bytearray(
        gltf.save_file(source := tmp_path / "a.glb").read_bytes() + struct.pack("<I4s4s", 4, b"MINE", b"data")
    )
    struct.pack_into("<I", data, 8, len(data))
    source.write_bytes(data)
    write_and_verify_edit(source, output := tmp_path / "b.glb")
    (old, old_data, _), (new, new_data, extra) = parse_glb(source), parse_glb(output)
    assert new_data.startswith(old_data) and extra == b"data" and new["buffers"] == [{"byteLength": len(new_data)}]
    for name in ("accessors", "bufferViews"):
        assert new.pop(name)[: len(old[name])] == old.pop(name)
    before, after = (entry["animations"][0].pop("samplers") for entry in (old, new))
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 2
    assert new | {"buffers": 0} == old | {"buffers": 0}
    (times, values), (new_times, new_values) = (read_curve(path, ARM, "rotation") for path in (source, output))
    np.testing.assert_array_equal(new_times, times)
    np.testing.assert_array_equal(new_values[np.r_[:20, 41:60]], values[np.r_[:20, 41:60]])


@pytest.mark.parametrize(
    "armature_transform",
    [{"scale": [0.01] * 3, "rotation": [0, 0.6, 0, 0.8]}, {"scale": [-2, 2, 2]}, {"scale": [1, 1, -1]}],
    ids=["scaled and turned", "mirrored in X", "mirrored in Z"],
)
def test_gltf_correction_respects_armature_transform(tmp_path, armature_transform):
    write_and_verify_edit(
        clip_to_gltf(WALK, **armature_transform).save_file(tmp_path / "a.glb"),
        tmp_path / "b.glb",
        3 * abs(armature_transform["scale"][0]),
    )


def test_cubic_curve_is_preserved_outside_correction(tmp_path):
    gltf, keys = clip_to_gltf(WALK), np.array([0, 10, 18, 45, 59]) / 30
    positions = WALK.positions[[0, 10, 18, 45, 59], 0]
    slopes = np.gradient(positions, keys, axis=0) + [20, 0, 0]  # noqa: RUF005
    triples = np.stack([slopes, positions, slopes], axis=1).reshape(-1, 3)
    gltf.json["animations"][0]["samplers"][-1] = {
        "input": gltf.add_accessor(keys),
        "output": gltf.add_accessor(triples),
        "interpolation": "CUBICSPLINE",
    }
    write_and_verify_edit(gltf.save_file(tmp_path / "a.gltf"), tmp_path / "b.gltf")
    times, values = read_curve(tmp_path / "b.gltf", 0, "translation")
    outside = np.r_[0:0.55:0.01, 1.51:1.96:0.01]
    assert len(times) < 35 and (np.diff(times) > 0).all()
    sampled = [
        CubicHermiteSpline(times[i : i + 2], values[[3 * i + 1, 3 * i + 4]], values[[3 * i + 2, 3 * i + 3]])(t)
        for t, i in zip(outside, times.searchsorted(outside, "right") - 1, strict=True)
    ]
    np.testing.assert_allclose(sampled, CubicHermiteSpline(keys, positions, slopes)(outside), atol=0.02)


def test_matrix_node_gets_channel_and_shared_sampler_is_preserved(tmp_path):
    gltf = clip_to_gltf(WALK)
    channels, node = gltf.json["animations"][0]["channels"], gltf.json["nodes"][ARM]
    channels[ARM] = {
        "sampler": channels[-1]["sampler"],
        "target": {"node": len(gltf.json["nodes"]), "path": "translation"},
    }
    gltf.json["nodes"].append({"name": "Camera"})
    node["matrix"] = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, *node.pop("translation"), 1]
    write_and_verify_edit(gltf.save_file(source := tmp_path / "a.glb"), output := tmp_path / "b.glb")
    assert "matrix" not in parse_glb(output)[0]["nodes"][ARM]
    camera = channels[ARM]["target"]["node"]
    np.testing.assert_array_equal(
        read_curve(output, camera, "translation")[1], read_curve(source, camera, "translation")[1]
    )


def test_gltf_in_another_directory_resolves_buffer_and_image_uris(tmp_path):
    gltf = clip_to_gltf(WALK)
    gltf.json["images"] = [{"uri": "skin%20a.png"}]
    (tmp_path / "a.bin").write_bytes(gltf.data)
    write_and_verify_edit(gltf.save_file(tmp_path / "a.gltf", "a.bin"), tmp_path / "out" / "b.gltf")
    assert json.loads((tmp_path / "out" / "b.gltf").read_text())["images"] == [{"uri": "../skin%20a.png"}]
    write_and_verify_edit(tmp_path / "a.gltf", tmp_path / "b.gltf")
    assert json.loads((tmp_path / "b.gltf").read_text())["buffers"][0]["uri"] == "a.bin"
    assert (tmp_path / "a.bin").read_bytes() == gltf.data
