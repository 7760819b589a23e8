import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from motion_judge import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import Selection
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit.blender_runtimes import BPY_MODULES, needs_bpy
from testkit.gltf_files import GltfTestFile, clip_to_gltf

TRANSLATION_CURVE = ("translation", [0, 1], [[0, 0, 0], [3, 0, 0]])


def create_chain_gltf(skins=([1, 2, 3],), **properties):
    up = {"translation": [0, 1, 0]}
    nodes = [{"name": "Rig", "children": [1]}, {"name": "a", "children": [2]}, {"name": "b", "children": [3], **up}]
    return GltfTestFile([*nodes, {"name": "c", **up}], skins, **properties)


@pytest.fixture
def read_document(tmp_path):
    return lambda gltf, name="x.glb", **selection: read_clips(gltf.save_file(tmp_path / name), Selection(**selection))


@pytest.mark.parametrize("name", ["x.glb", "x.gltf", "x.vrma"])
def test_mixamo_style_parent_transform_is_applied(read_document, name):
    walk = create_demo_clip(1)
    parent_rotation = Rotation.from_euler("x", 90, degrees=True)
    [clip] = read_document(clip_to_gltf(walk, scale=[0.01] * 3, rotation=parent_rotation.as_quat().tolist()), name)
    assert (clip.armature, clip.action, clip.fps, clip.up_axis) == ("Armature", "walk", 30, "y")
    assert clip.skeleton.names == walk.skeleton.names
    assert_allclose(
        clip.get_world_transforms()[1], walk.get_world_transforms()[1] @ parent_rotation.as_matrix().T / 100, atol=1e-5
    )
    assert_allclose(rot.compute_angle(clip.rotations[:, 1:], walk.rotations[:, 1:]), 0, atol=1e-5)


def test_ancestor_translation_equals_root_translation(read_document):
    on_parent, on_root = read_document(
        create_chain_gltf()
        .add_animation("holder", (0, *TRANSLATION_CURVE))
        .add_animation("root", (1, *TRANSLATION_CURVE))
    )
    assert on_parent.skeleton.names == ("a", "b", "c")
    assert_allclose(on_parent.positions, on_root.positions)
    assert_allclose(on_root.get_world_transforms()[1][15, 2], [1.5, 2, 0])


def test_node_matrices_and_animated_scale_move_the_joints(read_document):
    gltf = create_chain_gltf().add_animation("grow", (2, "scale", [0, 1], [[1, 1, 1], [1, 3, 1]]))
    gltf.json["nodes"][0]["matrix"] = [0, 2, 0, 0, 2, 0, 0, 0, 0, 0, 2, 0, 5, 0, 0, 1]  # mirrors X and Y
    assert_allclose(read_document(gltf)[0].get_world_transforms()[1][-1], [[5, 0, 0], [7, 0, 0], [13, 0, 0]], atol=1e-5)


def test_linear_rotations_use_shortest_arc_regardless_of_sign(read_document):
    keys = Rotation.from_rotvec([[0, 0, 0.2], [1, 2, 0], [0, -1, 1]])
    [clip] = read_document(
        create_chain_gltf().add_animation("x", (2, "rotation", [0, 0.5, 1], keys.as_quat() * [[1], [-1], [1]]))
    )
    expected = Slerp([0, 0.5, 1], keys)(np.linspace(0, 1, 31))
    assert_allclose(rot.quat_to_matrix(clip.rotations[:, 1]), expected.as_matrix(), atol=1e-5)


def test_step_curve_changes_on_its_key_frame(read_document):
    frames = np.array([0, 7, 11, 23])
    [clip] = read_document(
        create_chain_gltf().add_animation("x", (1, "translation", frames / 30, frames[:, None] * [1, 0, 0], "STEP"))
    )
    assert_allclose(clip.positions[:, 0, 0], [0] * 7 + [7] * 4 + [11] * 12 + [23])


def test_cubic_splines_agree_with_scipy(read_document):
    times, (points, slopes) = [0, 0.4, 2], np.random.default_rng(0).normal(size=(2, 3, 4))
    values = np.stack([slopes, points, slopes], axis=1).reshape(-1, 4)
    curves = [(1, path, times, values[:, :n], "CUBICSPLINE") for path, n in (("translation", 3), ("rotation", 4))]
    [clip] = read_document(create_chain_gltf().add_animation("x", *curves))
    expected = CubicHermiteSpline(times, points, slopes)(np.linspace(0, 2, 61))
    assert_allclose(clip.positions[:, 0], expected[:, :3], atol=1e-5)
    assert_allclose(rot.quat_to_matrix(clip.rotations[:, 0]), Rotation.from_quat(expected).as_matrix(), atol=1e-5)


@pytest.mark.parametrize(
    ("times", "fps", "first", "samples"),
    [
        (np.arange(1, 21) / 24, 24, 1, 20),
        (np.arange(61) * 1001 / 30000, 29.97, 0, 61),
        (np.round(np.arange(50) / 60, 3), 60, 0, 50),
        (np.delete(np.arange(40), [3, 4, 20]) / 120, 120, 0, 40),
        (np.arange(100_000) / 120, 120, 0, 100_000),
        ([0, 1, 2], 30, 0, 61),
        ([0, 5 / 24, 17 / 24], 24, 0, 18),
        ([0, 0.123, 1.01], 30 / 1.01, 0, 31),
        ([0.5], 30, 15, 1),
    ],
    ids=["from 1", "ntsc", "milliseconds", "gaps", "long", "sparse", "sparse at 24", "irregular", "pose"],
)
def test_samples_follow_the_keys_and_end_on_the_last(read_document, times, fps, first, samples):
    [clip] = read_document(
        create_chain_gltf().add_animation("x", (1, "translation", times, np.outer(times, [1, 0, 0])))
    )
    assert (clip.fps, clip.first_frame, len(clip)) == (pytest.approx(fps, abs=1e-3), first, samples)
    assert_allclose(clip.positions[[0, -1], 0, 0], [times[0], times[-1]], rtol=1e-6)


def test_reads_normalised_strided_and_sparse_accessors(read_document):
    gltf, times = create_chain_gltf(), [0, 1 / 30, 2 / 30]
    rotations = gltf.add_accessor([[0, 0, 0, 32767], [0, 0, -32768, 0], [0, 0, 0, 32767]], "int16", normalized=True)
    strided = gltf.add_accessor([[9, 1, 2, 3], [9, 4, 5, 6], [9, 7, 8, 9]], type="VEC3", byteOffset=4)
    gltf.json["bufferViews"][-1]["byteStride"] = 16
    indices = {"bufferView": gltf.add_buffer_view(np.uint8([2])), "componentType": 5121}
    sparse = {"count": 1, "indices": indices, "values": {"bufferView": gltf.add_buffer_view(np.float32([0, 5, 0]))}}
    patched = gltf.add_accessor(np.ones((3, 3)), sparse=sparse, bufferView=None)
    gltf.add_animation(
        "x", (2, "rotation", times, rotations), (1, "translation", times, strided), (3, "translation", times, patched)
    )
    [clip] = read_document(gltf)
    assert_allclose(np.abs(clip.rotations[1, 1]), [0, 0, 0, 1], atol=1e-6)
    assert_allclose(clip.positions[:, 0], [[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    assert_allclose(clip.positions[:, 2], [[0, 0, 0], [0, 0, 0], [0, 5, 0]], atol=1e-6)


@pytest.mark.parametrize("skins", [[[1, 2], [2, 3]], [[3], [1], [2]], [[1, 3]], [[1]]], ids=str)
def test_skins_of_one_skeleton_are_one_armature_with_all_its_bones(read_document, skins):
    [clip] = read_document(
        create_chain_gltf(skins).add_animation("x", (2, *TRANSLATION_CURVE), (3, *TRANSLATION_CURVE))
    )
    assert clip.skeleton.names == ("a", "b", "c")


def test_separate_skeletons_are_selectable_armatures(read_document):
    gltf = create_chain_gltf([[1, 2, 3], [5, 6]])
    gltf.json["nodes"] += [{"name": "Rig", "children": [5]}, {"name": "a", "children": [6]}, {"name": "a"}]
    gltf.add_animation("both", (1, *TRANSLATION_CURVE), (5, *TRANSLATION_CURVE)).add_animation(
        "Run [loop]", (5, *TRANSLATION_CURVE)
    )
    clip_names = [(clip.armature, clip.action) for clip in read_document(gltf)]
    assert clip_names == [("Rig", "both"), ("Rig.001", "both"), ("Rig.001", "Run [loop]")]
    assert [clip.skeleton.names for clip in read_document(gltf, armature="Rig.001", action="b*")] == [("a", "a.001")]
    assert [(clip.first_frame, len(clip)) for clip in read_document(gltf, action="Run [loop]", frames=(5, 9))] == [
        (5, 5)
    ]
    with pytest.raises(JudgeError, match=r"no action matches 'walk'\. It has: both, Run \[loop\]"):
        read_document(gltf, action="walk")


def test_without_a_skin_the_animated_tree_is_the_skeleton(read_document):
    [clip] = read_document(
        GltfTestFile([{"name": "Camera"}, {"children": [2]}, {}]).add_animation(
            None, (0, *TRANSLATION_CURVE), (2, *TRANSLATION_CURVE)
        )
    )
    assert (clip.skeleton.names, clip.action, clip.skeleton.deform_mask) == (("node_1", "node_2"), "x", None)


@pytest.mark.parametrize(
    "extension",
    [
        {"VRMC_vrm_animation": {"humanoid": {"humanBones": {"hips": {"node": 1}, "leftUpperLeg": {"node": 3}}}}},
        {"VRM": {"humanoid": {"humanBones": [{"bone": "hips", "node": 1}, {"bone": "leftUpperLeg", "node": 3}]}}},
    ],
)
def test_a_vrm_table_declares_roles(read_document, extension):
    [clip] = read_document(
        create_chain_gltf([], extensions=extension).add_animation("x", (1, *TRANSLATION_CURVE)), "x.vrma"
    )
    assert {role: clip.skeleton.names[index] for role, index in clip.skeleton.declared_roles} == {
        "hips": "a",
        "left_upper_leg": "c",
    }


def test_bones_with_weights_deform(read_document):
    gltf = create_chain_gltf().add_animation("x", (1, *TRANSLATION_CURVE))
    attributes = {
        "JOINTS_0": gltf.add_accessor([[2, 1, 0, 0]], "uint8"),
        "WEIGHTS_0": gltf.add_accessor([[0.5, 0.5, 0, 0]]),
    }
    gltf.json["meshes"] = [{"primitives": [{"attributes": attributes}]}]
    gltf.json["nodes"].append({"mesh": 0, "skin": 0})
    assert read_document(gltf)[0].skeleton.deform_mask.tolist() == [False, True, True]


def test_buffers_outside_the_directory_are_rejected(tmp_path):
    gltf, directory = create_chain_gltf().add_animation("x", (1, *TRANSLATION_CURVE)), tmp_path / "model"
    (directory / "my data").mkdir(parents=True)
    for path in (directory / "my data" / "x.bin", tmp_path / "outside.bin"):
        path.write_bytes(gltf.data)
    (directory / "link.bin").symlink_to(tmp_path / "outside.bin")
    assert len(read_clips(gltf.save_file(directory / "x.gltf", "my%20data/x.bin"))[0]) == 31
    for uri in ("../outside.bin", "%2E%2E/outside.bin", "link.bin", str(tmp_path / "outside.bin"), tmp_path.as_uri()):
        with pytest.raises(JudgeError, match="outside the file's directory"):
            read_clips(gltf.save_file(directory / "x.gltf", uri))
    with pytest.raises(JudgeError, match=r"buffer 'gone\.bin' is missing"):
        read_clips(gltf.save_file(directory / "x.gltf", "gone.bin"))


@pytest.mark.parametrize(
    ("location", "value", "message"),
    [
        (("nodes", 3, "children"), [0], "node 'Rig' is in or below a cycle"),
        (("nodes", 3, "children"), [2], "node 'b' has two parents"),
        (("nodes", 3, "children"), [9], "node 9 is referred to, but there are only 4"),
        (("nodes", 2, "scale"), [1, 1], "nodes.2.scale"),
        (("accessors", 0, "count"), 10**12, "bufferView 0 has 24 bytes"),
        (("accessors", 0, "count"), 1, "accessor 0 of x has 1 values for 2 keys"),
        (("accessors", 0, "type"), "MAT4", "accessor 0 should hold one or more VEC3"),
        (("bufferViews", 0, "extensions"), {"EXT_meshopt_compression": {}}, "EXT_meshopt_compression.buffer"),
        (("animations", 0, "channels"), [], "no skeleton in it is animated"),
    ],
)
def test_invalid_document_error_names_the_location(read_document, location, value, message):
    gltf = create_chain_gltf().add_animation("x", (1, *TRANSLATION_CURVE))
    gltf.json[location[0]][location[1]][location[2]] = value
    with pytest.raises(JudgeError, match=rf"x\.glb: .*{message}"):
        read_document(gltf)


@pytest.mark.parametrize(
    ("times", "last", "message"),
    [
        ([0, 1 / 30], np.nan, "'b' holds nan on frame 1 of x"),
        ([1, 0], 0, "not finite and increasing"),
        ([0, 1e8], 0, "the limit is"),
    ],
)
def test_invalid_keys_are_rejected(read_document, times, last, message):
    with pytest.raises(JudgeError, match=message):
        read_document(create_chain_gltf().add_animation("x", (2, "translation", times, [[0, 0, 0], [last, 0, 0]])))


@pytest.mark.parametrize(("name", "message"), [("x.glb", "looks cut off"), ("x.gltf", "not valid glTF.*line 1")])
def test_truncated_file_is_rejected(tmp_path, name, message):
    path = create_chain_gltf().add_animation("x", (1, *TRANSLATION_CURVE)).save_file(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(JudgeError, match=message):
        read_clips(path)


IMPORT_IN_BLENDER = """
import bpy, json, os
positions = []
for path, action, seconds, bones in json.load(open("requests.json")):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path)
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    rig.animation_data.action = bpy.data.actions.get(action) or rig.animation_data.action
    frame = seconds * bpy.context.scene.render.fps
    bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
    positions.append([list(rig.matrix_world @ rig.pose.bones[bone].head) for bone in bones])
with open("positions.json", "w") as file:
    json.dump(positions, file)
os._exit(0)
"""


@needs_bpy
def test_real_files_agree_with_blenders_importer(data, tmp_path):
    paths = [data / "zoo/creature_spider.glb", *(data / "train/keyframed").glob("[ksq]*/*.gl*")]
    clips = [replace(read_clips(path)[1], source=str(path)) for path in paths]
    requests = [
        (clip.source, clip.action, (clip.first_frame + len(clip) // 2) / clip.fps, clip.skeleton.names)
        for clip in clips
    ]
    (tmp_path / "requests.json").write_text(json.dumps(requests))
    subprocess.run(BPY_MODULES[-1].build_command(IMPORT_IN_BLENDER), cwd=tmp_path, check=True, capture_output=True)
    assert len(clips) == 4
    for clip, z_up in zip(clips, json.loads((tmp_path / "positions.json").read_text()), strict=True):
        assert_allclose(
            clip.get_world_transforms()[1][len(clip) // 2], np.array(z_up)[:, [0, 2, 1]] * [1, 1, -1], atol=1e-4
        )
