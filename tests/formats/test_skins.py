"""Tests of reading meshes from glTF and FBX files."""

import numpy as np
import pytest

from motion_judge.analysis.skin_parts import assign_bone_roles, select_body_triangles
from motion_judge.analysis.skin_shape import get_skin_shape
from motion_judge.formats import skin_assembly
from motion_judge.formats.fbx import meshes as fbx_meshes
from motion_judge.formats.registry import read_clips
from motion_judge.rig.mapping.mapper import map_rig
from motion_judge.scoring.scorer import score_clips
from scripts.benchmarks.skin.characters import read_character
from testkit.gltf_files import clip_to_gltf
from testkit.skin_builder import BOX_TRIANGLES
from tests.support.skins import make_skinned_idle

CLIP = make_skinned_idle(1.0)
SKIN = CLIP.skeleton.skin


def create_skinned_gltf(mesh_scale=1.0, **armature_transform):
    """Return CLIP as glTF, with the vertices stored at `mesh_scale`, which the inverse bind matrices undo."""
    gltf = clip_to_gltf(CLIP, **armature_transform)
    matrices = np.tile(np.diag([1 / mesh_scale] * 3 + [1]), (len(SKIN.bind_positions), 1, 1))
    matrices[:, 3, :3] = -SKIN.bind_positions
    gltf.json["skins"][0]["inverseBindMatrices"] = gltf.add_accessor(matrices.reshape(-1, 16), type="MAT4")
    attributes = {
        "POSITION": gltf.add_accessor(SKIN.vertices * mesh_scale),
        "JOINTS_0": gltf.add_accessor(SKIN.bone_indices, "uint8"),
        "WEIGHTS_0": gltf.add_accessor(SKIN.weights * 255, "uint8", normalized=True),
    }
    primitive = {"attributes": attributes, "indices": gltf.add_accessor(SKIN.triangles.ravel(), "uint16")}
    gltf.json["meshes"] = [{"primitives": [primitive]}]
    gltf.json["nodes"].append({"mesh": 0, "skin": 0})
    return gltf


def attach_unit_cube(gltf, bone, **transform):
    corners = np.mgrid[0:2, 0:2, 0:2].reshape(3, -1).T[BOX_TRIANGLES.ravel()]
    gltf.json["meshes"].append({"primitives": [{"attributes": {"POSITION": gltf.add_accessor(corners)}}]})
    gltf.json["nodes"][CLIP.skeleton.names.index(bone)]["children"].append(len(gltf.json["nodes"]))
    gltf.json["nodes"].append({"mesh": len(gltf.json["meshes"]) - 1, **transform})


def read_clip(gltf, tmp_path):
    return read_clips(gltf.save_file(tmp_path / "body.glb"))[0]


@pytest.mark.parametrize(("mesh_scale", "armature_scale"), [(1, 1), (0.01, 1), (1, 0.01), (30, 0.01)])
def test_gltf_vertices_have_the_size_of_the_skeleton(tmp_path, mesh_scale, armature_scale):
    skin = read_clip(create_skinned_gltf(mesh_scale, scale=[armature_scale] * 3), tmp_path).skeleton.skin
    assert skin.vertices / armature_scale == pytest.approx(SKIN.vertices, abs=1e-2)
    assert (skin.triangles == SKIN.triangles).all()


def test_rigid_mesh_follows_its_parent_bone(tmp_path):
    gltf = create_skinned_gltf()
    attach_unit_cube(gltf, "Head", translation=[0, 18, 0], scale=[4, 10, 4])
    clip = read_clip(gltf, tmp_path)
    skin, head = clip.skeleton.skin, clip.skeleton.names.index("Head")
    assert (skin.bone_indices[skin.is_rigid, 0] == head).all()
    assert skin.vertices[skin.is_rigid].max(axis=0) - skin.bind_positions[head] == pytest.approx([4, 28, 4], abs=1e-3)


def test_prop_in_a_hand_is_not_part_of_the_body(tmp_path):
    gltf = create_skinned_gltf()
    attach_unit_cube(gltf, "LeftHand", scale=[4, 4, 90])
    clip = read_clip(gltf, tmp_path)
    skin, bones = clip.skeleton.skin, map_rig(clip).bones
    triangles = select_body_triangles(skin, assign_bone_roles(skin, clip.skeleton.parents, bones), bones)
    assert (len(skin.triangles), len(triangles)) == (len(SKIN.triangles) + 12, len(SKIN.triangles))


@pytest.mark.parametrize(
    ("fault", "expected_cause"),
    [
        ("index", "index is out of range"),
        ("nan", "NaN"),
        ("compressed", "compressed with Draco"),
        ("missing accessor", "accessor 9999 is referred to"),
        ("no positions", "incomplete"),
        ("too large", "limit of 100 vertices"),
    ],
)
def test_unusable_mesh_is_reported_and_the_motion_is_scored(tmp_path, monkeypatch, fault, expected_cause):
    gltf = create_skinned_gltf()
    primitive = gltf.json["meshes"][0]["primitives"][0]
    if fault == "index":
        primitive["indices"] = gltf.add_accessor([0, 1, 60_000], "uint16")
    elif fault == "nan":
        primitive["attributes"]["POSITION"] = gltf.add_accessor(SKIN.vertices * np.nan)
    elif fault == "compressed":  # Draco leaves the accessors without buffer views
        primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {}}}
        for accessor in primitive["attributes"].values():
            del gltf.json["accessors"][accessor]["bufferView"]
    elif fault == "missing accessor":
        primitive["indices"] = 9999
    elif fault == "no positions":
        del primitive["attributes"]["POSITION"]
    else:
        monkeypatch.setattr(skin_assembly, "MAX_VERTICES", 100)
    clip = read_clip(gltf, tmp_path)
    assert clip.skeleton.skin is None and len(clip) == len(CLIP)
    [result] = score_clips([clip], device="cpu")
    [reason] = [skipped.reason for skipped in result.not_checked if skipped.check == "mesh_intersection"]
    assert result.score is not None and "mesh was not read" in reason and expected_cause in reason
    assert str(tmp_path) not in reason


def test_rig_without_a_mesh_has_no_skin_error(tmp_path):
    skeleton = read_clip(clip_to_gltf(CLIP), tmp_path).skeleton
    assert (skeleton.skin, skeleton.skin_error) == (None, "")


def test_unusable_fbx_mesh_is_reported(data, monkeypatch):
    monkeypatch.setattr(fbx_meshes, "_MAX_WEIGHT_COUNT", 100)
    skeleton = read_character(data / "characters/rocketbox/Sports_Male_01.fbx").rest_clip.skeleton
    assert skeleton.skin is None and "limit of 100 weights" in skeleton.skin_error


def test_fbx_character_has_the_height_and_volume_of_an_adult(data):
    character = read_character(data / "characters/rocketbox/Sports_Male_01.fbx")
    skeleton = character.rest_clip.skeleton
    heights = skeleton.skin.vertices[:, 2]
    assert heights.min() == pytest.approx(0, abs=0.01) and 1.7 < heights.max() < 1.9
    assert 0.07 < sum(get_skin_shape(skeleton, character.bones).role_volumes.values()) < 0.1
