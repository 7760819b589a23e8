"""Reading FBX files without Blender."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge import JudgeError, score_files
from motion_judge.common.errors import SetupError
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.registry import is_read_by_blender, read_clips
from motion_judge.formats.selection import Selection
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit import fbx_files as fbx
from testkit.fbx_files import FbxTestFile, Record, clip_to_fbx, create_curve
from testkit.gltf_files import clip_to_gltf

Z_UP_METRES = {"UpAxis": 2, "FrontAxis": 1, "FrontAxisSign": -1, "UnitScaleFactor": 100.0}
STILL_SECOND = create_curve([0, 1], [0, 0])


@pytest.fixture(autouse=True)
def remove_blender(monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", "no-such-blender")


@pytest.fixture(params=["binary", "ascii"])
def read(request, tmp_path):
    """Return a function that saves a test file in one of the encodings and reads its clips."""
    return lambda file, *options: read_clips(file.save_file(tmp_path / "a.fbx", request.param == "binary"), *options)


def create_scene(curve=STILL_SECOND, span=(0, 0), **settings):
    """Return a file, its layer and its joint, whose X translation is `curve`. The axes and units are the clip's."""
    file = FbxTestFile(**Z_UP_METRES | settings)
    layer, joint = file.add_layer(file.add_take(span=span)), file.add_model("root")
    return file.animate(layer, joint, "T", X=curve), layer, joint


def test_joints_of_real_files_match_ufbx(data):
    references = sorted((data / "formats" / "fbx").glob("*.json"))
    assert len(references) >= 16
    for reference_path in references:
        reference, name = json.loads(reference_path.read_text()), reference_path.stem
        path = data / "zoo" / f"{name[4:]}.fbx" if name.startswith("zoo-") else reference_path.with_suffix(".fbx")
        clips = read_clips(path)
        assert len(clips) == len(reference["takes"])
        for take in reference["takes"]:
            (clip,) = [clip for clip in clips if take["name"] in clip.action]
            seconds = np.array(list(take["frames"]), float) / reference["fps"]
            indices = np.rint(seconds * clip.fps - (clip.first_frame - 1) / clip.frame_step).astype(int)
            expected = np.array([[pose[bone] for bone in clip.skeleton.names] for pose in take["frames"].values()])
            positions = clip.get_world_transforms()[1][indices.clip(0, len(clip) - 1)]  # curves hold their ends
            assert np.abs(positions - expected).max() < 1e-4 * np.ptp(expected[0], axis=0).max(), name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("formats/fbx/maya_game_sausage_7500_binary_combined", ("Armature", "Armature|deform|BaseLayer", 41, 21, 4)),
        ("formats/fbx/maya_scale_no_inherit_7700_ascii", ("Armature", "Take 001", 2, 24, 4)),
        ("formats/fbx/blender_279_sausage_7400_binary", ("Skeleton", "Skeleton|Skeleton|Base", 1, 2, 4)),
        ("formats/fbx/maya_kenney_character_7700_binary", ("Root", "Root|Take 001|BaseLayer", 1, 17, 58)),
        ("zoo/ozz_walk", ("Hips", "Hips|walk|walk:BaseAnimation", 1, 41, 66)),
    ],
)
def test_names_and_frames_are_those_of_blenders_importer(data, name, expected):
    clip = read_clips(data / f"{name}.fbx")[0]
    assert (clip.armature, clip.action, clip.first_frame, len(clip), len(clip.skeleton.names)) == expected


@pytest.mark.parametrize(
    ("flags", "data", "weights", "expected"),
    [
        (fbx.CONSTANT, 0, None, [0, 0, 1, 1]),
        (fbx.CONSTANT_NEXT, 0, None, [0, 1, 1, 5]),
        (fbx.LINEAR, 0, None, [0, 0.5, 1, 3]),
        # A Hermite segment's midpoint is the mean of its keys plus an eighth of the difference of its slopes.
        (fbx.CUBIC_USER, [8, -8, 0], None, [0, 2.5, 1, 5]),
        (fbx.CUBIC_AUTO, 0, None, [0, 0.5 + (1 - 2.5) / 8, 1, 3 + (2.5 - 4) / 8]),
        (fbx.CUBIC_AUTO | fbx.CLAMP_PROGRESSIVE, 0, None, [0, 0.5 - 2.5 / 8, 1, 3 + 2.5 / 8]),
        (fbx.CUBIC_TCB, [0.5, 0, 0], None, [0, 0.5 + (0.5 - 1.25) / 8, 1, 3 + (1.25 - 2) / 8]),
        (fbx.CUBIC_USER | fbx.WEIGHTED, [8, -8, 0], [[0.5, 0.5]] * 3, [0, 3.5, 1, 6]),
    ],
)
def test_key_interpolation(read, flags, data, weights, expected):
    (clip,) = read(create_scene(create_curve([0, 1, 2], [0, 1, 5], flags, data, weights))[0])
    assert clip.positions[[0, 15, 30, 45], 0, 0] == pytest.approx(expected, abs=1e-5)
    assert clip.has_sparse_keys


def test_unequal_tangent_weights_shift_the_curve_in_time(read):
    curve = create_curve([0, 1], [0, 1], fbx.CUBIC_USER | fbx.WEIGHTED, 0, [[0.8, 0.2 + 0.8 / 3]] * 2)
    (clip,) = read(create_scene(curve)[0])
    parameters = np.linspace(0, 1, 2001)
    times, values = (
        np.polyval([1 + 3 * first - 3 * second, 3 * second - 6 * first, 3 * first, 0], parameters)
        for first, second in ((0.8, 0.8 - 0.8 / 3), (0, 1))
    )
    assert clip.positions[:, 0, 0] == pytest.approx(np.interp(np.arange(31) / 30, times, values), abs=2e-4)


@pytest.mark.parametrize(
    ("extrapolation", "expected"),
    [
        (("C", -1), [0, 4, 4]),
        (("K", -1), [-3, 5, 9]),
        (("R", -1), [1, 1, 1]),
        (("R", 1), [1, 1, 4]),
        (("A", -1), [-3, 5, 9]),
        (("M", -1), [3, 3, 1]),
    ],
)
def test_extrapolation(read, extrapolation, expected):
    file, layer, joint = create_scene(create_curve([0, 2], [0, 0]))
    file.animate(
        layer, file.add_model("tip", joint), "T", X=create_curve([0.4, 0.8], [0, 4], extrapolation=extrapolation)
    )
    assert read(file)[0].positions[[3, 27, 39], 1, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("order_index", "order"), list(enumerate(["xyz", "xzy", "yzx", "yxz", "zxy", "zyx"])))
@pytest.mark.parametrize("is_active", [1, 0])
def test_local_transform_follows_the_fbx_formula(read, order_index, order, is_active):
    names = [
        "T",
        "RotationOffset",
        "RotationPivot",
        "PreRotation",
        "R",
        "PostRotation",
        "ScalingOffset",
        "ScalingPivot",
    ]
    values = dict(zip(names, np.random.default_rng(order_index).uniform(-80, 80, (8, 3)), strict=True))
    file, _, root = create_scene()
    joint = file.add_model("a", root, RotationOrder=order_index, RotationActive=is_active, S=[2, 3, 4], **values)
    file.add_model("tip", joint, T=[1, 2, 3])
    order = order if is_active else "xyz"
    pre, post = (Rotation.from_euler("xyz", is_active * values[name], degrees=True) for name in names[3:6:2])
    rotation = pre * Rotation.from_euler(order, values["R"][["xyz".index(a) for a in order]], degrees=True) * post.inv()
    scaled = ([1, 2, 3] - values["ScalingPivot"]) * [2, 3, 4] + values["ScalingPivot"] + values["ScalingOffset"]
    expected = rotation.apply(scaled - values["RotationPivot"]) + sum(values[name] for name in names[:3])
    assert read(file)[0].get_world_transforms()[1][0, 2] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("inherit_type", "expected"), [(0, [2, 2, 0]), (1, [2, 3, 0]), (2, [2, 1, 0])])
def test_scale_inheritance(read, inherit_type, expected):
    file, layer, root = create_scene()
    file.animate(layer, root, "S", X=2, Y=3, Z=1)
    file.add_model("tip", file.add_model("a", root, T=[1, 0, 0], R=[0, 0, 90], InheritType=inherit_type), T=[1, 0, 0])
    (clip,) = read(file)
    assert clip.get_world_transforms()[1][0, 2] == pytest.approx(expected, abs=1e-5)
    assert clip.scales[0][0] == pytest.approx([2, 3, 1]) and (1 in clip.scales) == (inherit_type != 2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.01, -0.03, 0.02]),
        ({"UnitScaleFactor": 2.54}, [0.0254, -0.0762, 0.0508]),
        (Z_UP_METRES, [1, 2, 3]),
        ({"CoordAxisSign": -1}, [-0.01, -0.03, 0.02]),
    ],
)
def test_axes_and_units_are_converted(read, settings, expected):
    file = FbxTestFile(**settings)
    file.animate(file.add_layer(file.add_take()), file.add_model("root"), "T", X=create_curve([0], [1]), Y=2, Z=3)
    assert read(file)[0].positions[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({}, 12),
        ({"Weight": 50.0}, 7),
        ({"BlendMode": 1}, 10),
        ({"BlendMode": 2, "Weight": 25.0}, 4),
        ({"Mute": 1}, 2),
    ],
)
def test_layers_are_blended_into_one_clip(read, properties, expected):
    file, _, root = create_scene(create_curve([0, 1], [2, 2]))
    file.animate(file.add_layer(1, "Upper", **properties), root, "T", X=10)
    (clip,) = read(file)
    assert clip.positions[0, 0, 0] == pytest.approx(expected)


def test_layer_weight_is_animated_and_rotations_are_composed(read):
    file, base, root = create_scene()
    file.add_model("tip", root, T=[1, 0, 0])
    upper = file.add_layer(1, "Upper")
    file.animate(base, root, "R", X=90).animate(upper, root, "R", Z=90)
    file.animate(upper, upper, "Weight", Weight=create_curve([0, 1], [0, 100]))
    expected = np.array([[1, 0, 0], [0.5**0.5, 0, 0.5**0.5], [0, 0, 1]])
    assert read(file)[0].get_world_transforms()[1][::15, 1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("times", "time_mode", "expected"),
    [
        (np.sort(np.r_[0:61, 20.1, 20.2, 41.9]) / 30, 6, (30, 1, 1, 61)),  # as in Mixamo's files
        (np.arange(120, 241) / 120, 6, (120, 31, 0.25, 121)),
        (np.arange(61) / 30, 11, (30, 1, 0.8, 61)),
        (np.round(np.arange(61) / 30, 3), 6, (30, 1, 1, 61)),
        (np.array([0, 2, 4, 6, 9, 11, 13, 30]) / 30, 6, (30, 1, 1, 31)),  # reduced keys
        (np.array([0, 7, 10.5]) / 30, 6, (30 * 11 / 10.5, 1, 10.5 / 11, 12)),
    ],
)
def test_sample_rate_is_the_takes_own(read, times, time_mode, expected):
    (clip,) = read(create_scene(create_curve(times, times), TimeMode=time_mode)[0])
    assert (clip.fps, clip.first_frame, clip.frame_step, len(clip)) == pytest.approx(expected)


def test_time_span_selects_part_of_the_keys_with_a_note(read):
    curve = create_curve([0, 4], [0, 4])
    (part,), (whole,) = (read(create_scene(curve, span)[0]) for span in ((1, 2), (0, 10)))
    assert (part.first_frame, len(part), part.positions[0, 0, 0]) == (31, 31, 1)
    assert "spans frames 31 to 61" in part.notes[0]
    assert (whole.first_frame, len(whole), whole.notes) == (1, 121, ())


def test_armatures_takes_and_selection(tmp_path):
    file = FbxTestFile()
    hero_hips = file.add_model("hips", file.add_model("Hero", subtype="Null"))
    file.add_model("hips", file.add_model("offset", hero_hips, "Null"))
    file.add_model("hat", hero_hips, "Mesh")
    extra_hips = file.add_model("é" * 40)
    file.animate(run := file.add_layer(file.add_take("Run")), hero_hips, "T", X=STILL_SECOND)
    file.animate(run, extra_hips, "T", X=STILL_SECOND)
    file.animate(file.add_layer(file.add_take("Idle"), "Idle"), hero_hips, "T", X=STILL_SECOND)
    clips = read_clips(path := file.save_file(tmp_path / "a.fbx"))
    assert [clip.action for clip in clips] == ["Hero|Idle", "Hero|Run|Base", "Armature|Run|Base"]
    assert clips[0].skeleton.names == ("hips", "offset", "hips.001")
    assert len(clips[2].skeleton.names[0].encode()) <= 63
    assert [clip.action for clip in read_clips(path, Selection("Hero", "*Run*"))] == ["Hero|Run|Base"]


@pytest.mark.parametrize("subtype", ["LimbNode", "Null"])
def test_skin_gives_the_bind_pose_and_the_deforming_bones(read, subtype):
    file = FbxTestFile(**Z_UP_METRES)
    root = file.add_model("root", subtype=subtype, R=[0, 0, 90])
    joint = file.add_model("a", root, subtype, T=[1, 0, 0])
    tip = file.add_model("tip", joint, subtype, T=[1, 0, 0])
    for model, x in ((root, 0), (tip, 2)):
        matrix = Record("TransformLink", "d", [np.r_[np.eye(4).ravel()[:12], x, 0, 0, 1]])
        file.connect(model, file.add_object("Deformer", "", "Cluster", [Record("Weights", "d", [np.ones(2)]), matrix]))
    skeleton = read(file.animate(file.add_layer(file.add_take()), root, "T", X=STILL_SECOND))[0].skeleton
    assert skeleton.get_rest_transforms()[1] == pytest.approx(np.outer([0, 1, 2], [1, 0, 0]), abs=1e-6)
    assert skeleton.bind_pose and skeleton.deform_mask.tolist() == [True, False, True]


def test_constraint_gets_a_note(read):
    file, _, root = create_scene()
    file.connect(root, file.add_object("Constraint", "aim", "Aim"), "Constrained Object")
    assert "'root', are not evaluated" in read(file)[0].notes[0]


def test_same_motion_scores_alike_in_each_format(tmp_path):
    clip = create_demo_clip()
    write_bvh(clip, tmp_path / "a.bvh")
    clip_to_gltf(clip, scale=[0.01] * 3).save_file(tmp_path / "b.glb")
    clip_to_fbx(clip).save_file(tmp_path / "baked.fbx")
    clip_to_fbx(clip, 2, fbx.CUBIC_USER).save_file(tmp_path / "cubic.fbx", is_binary=False)
    reference, *results = score_files(tmp_path).clips
    assert reference.findings and len(results) == 3
    for result in results:
        assert [(finding.check, finding.bones) for finding in result.findings] == [
            (finding.check, finding.bones) for finding in reference.findings
        ]
        assert result.score == pytest.approx(reference.score, abs=2)


def test_invalid_take_fails_alone(read):
    file, _, root = create_scene()
    file.animate(file.add_layer(file.add_take("Bad")), root, "T", X=create_curve([0, 1], [0, np.nan]))
    assert len(read(file, Selection(), context := ReadContext(is_lenient=True))) == 1
    assert "'root' holds nan on frame 2" in str(context.failures[0].error)


def test_file_without_motion_names_the_cause(read, tmp_path):
    file = FbxTestFile()
    file.add_model("crate", subtype="Mesh")
    with pytest.raises(JudgeError, match=r"a\.fbx: it contains no skeleton"):
        read(file)
    file.add_model("root")
    with pytest.raises(JudgeError, match="'Armature' has no animation curves"):
        read(file)
    (tmp_path / "a.fbx").write_text("Dear diary")
    with pytest.raises(JudgeError, match="not an FBX file"):
        read_clips(tmp_path / "a.fbx")


def test_only_versions_before_7_need_blender(read, tmp_path, monkeypatch):
    read(create_scene(version=7100)[0])
    assert not is_read_by_blender(tmp_path / "a.fbx")
    with pytest.raises(SetupError, match="no-such-blender cannot be started"):
        read(FbxTestFile(6100))
    assert is_read_by_blender(tmp_path / "a.fbx")
    monkeypatch.setattr("motion_judge.formats.registry.find_blender", lambda: None)
    with pytest.raises(SetupError, match=r"this is FBX 6\.1"):
        read(FbxTestFile(6100))
