"""glTF files whose animation is compressed with meshopt."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_judge import JudgeError, fix_files, score_files
from motion_judge.common.errors import SetupError
from motion_judge.formats.registry import read_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit.gltf_files import clip_to_gltf

meshopt = pytest.importorskip("meshopt")
CLIP = create_demo_clip(5)


def create_compressed_gltf(extension="EXT_meshopt_compression"):
    """Return the demo clip with the filters that gltfpack uses. The uncompressed bytes are dropped."""
    gltf = clip_to_gltf(CLIP)
    original_data, gltf.data = gltf.data, b""
    for accessor, view in zip(gltf.json["accessors"], gltf.json["bufferViews"], strict=True):
        values = np.frombuffer(original_data, "<f4", view["byteLength"] // 4, view["byteOffset"])
        values = values.reshape(accessor["count"], -1)
        if accessor["type"] == "VEC4":
            filter_name, rows = "QUATERNION", meshopt.encode_filter_quat(values, 8, 16)
            accessor.update(componentType=5122, normalized=True)
        else:
            filter_name, rows = "EXPONENTIAL", meshopt.encode_filter_exp(values, 24)
        data = meshopt.encode_gltf_buffer(rows, "ATTRIBUTES", int(extension.startswith("KHR")))
        location = {"buffer": 0, "byteOffset": len(gltf.data), "byteLength": len(data)}
        layout = {"count": len(rows), "byteStride": rows.shape[1], "mode": "ATTRIBUTES", "filter": filter_name}
        view.update(buffer=1, byteLength=rows.nbytes, extensions={extension: location | layout})
        gltf.data += data + bytes(-len(data) % 4)
    return gltf


@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_compressed_animation_matches_the_original(tmp_path, extension):
    [clip] = read_clips(create_compressed_gltf(extension).save_file(tmp_path / "x.glb"))
    assert_allclose(clip.get_world_transforms()[1], CLIP.get_world_transforms()[1], atol=0.05)  # centimetres


def test_fix_writes_a_readable_copy(tmp_path):
    source = create_compressed_gltf().save_file(tmp_path / "x.glb")
    [entry] = fix_files(source, tmp_path / "fixed.glb").clips
    assert (entry.status, entry.before.passed) == ("fixed", False)
    assert score_files(tmp_path / "fixed.glb", cache=False).clips[0].passed


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("count", 10**12, "exceeds the limit"), ("count", 10**8, "cannot hold"), ("byteLength", 40, "not valid meshopt")],
)
def test_invalid_view_is_rejected(tmp_path, field, value, message):
    gltf = create_compressed_gltf()
    gltf.json["bufferViews"][0]["extensions"]["EXT_meshopt_compression"][field] = value
    with pytest.raises(JudgeError, match=message):
        read_clips(gltf.save_file(tmp_path / "x.glb"))


def test_missing_library_is_a_setup_error(tmp_path, monkeypatch):
    path = create_compressed_gltf().save_file(tmp_path / "x.glb")
    monkeypatch.setitem(sys.modules, "meshopt", None)
    with pytest.raises(SetupError, match="pip install meshopt"):
        read_clips(path)
