"""Writing edits to FBX files."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge import JudgeError, fix_files, score_files
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.fbx.patcher import rewrite_fbx
from motion_judge.formats.registry import read_clips
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit import fbx_files as fbx
from testkit.blender_runtimes import BPY_MODULES, needs_bpy
from testkit.fbx_files import FbxTestFile, clip_to_fbx, create_curve, create_random_scene


def assert_edit_is_written(path, bone):
    """Rotate and move the leaf `bone` on a few samples, and compare every sample of the copy with the edited clip."""
    (clip,) = read_clips(path)
    edited = replace(clip, rotations=clip.rotations.copy(), positions=clip.positions.copy())
    edited.rotations[12:16, bone] = rot.multiply_quats(
        clip.rotations[12:16, bone], rot.rotvec_to_quat(np.float32([0.2, -0.1, 0.3]))
    )
    edited.positions[14:18, bone] += [0.02, 0.05, -0.03]
    (written,) = rewrite_fbx(path, [ClipDiff(clip, edited)], path.with_stem("fixed"))
    np.testing.assert_allclose(written.positions, edited.positions, atol=2e-5)
    assert rot.compute_angle(written.rotations, edited.rotations).max() < 1e-4


@pytest.mark.parametrize("seed", range(12))
def test_edit_is_exact_and_preserves_other_frames_of_random_scenes(tmp_path, seed):
    # Shear would make a rotation in the clip differ from one in the file, so scales are uniform or mirrored.
    scales = np.random.default_rng(seed).choice([-1.5, 1.5], (5, 3))
    file = create_random_scene(seed, [(), (0,), (1, 0)][seed % 3], list(scales))
    assert_edit_is_written(file.save_file(tmp_path / "a.fbx"), bone=4)


def test_edit_of_a_repeating_curve_is_not_repeated(tmp_path):
    file = FbxTestFile()
    layer, root = file.add_layer(file.add_take()), file.add_model("root")
    cycle = create_curve([0.3, 0.45, 0.6], [0, 9, 0], extrapolation=("R", -1))
    file.animate(layer, root, "T", X=create_curve([0, 2], [0, 1]), Y=cycle)
    assert_edit_is_written(file.save_file(tmp_path / "a.fbx"), bone=0)


def test_partly_overriding_layer_is_rejected(tmp_path):
    with pytest.raises(JudgeError, match="Merge the take's layers"):
        assert_edit_is_written(create_random_scene(0, blend_modes=[2]).save_file(tmp_path / "a.fbx"), bone=4)


@pytest.mark.parametrize(("key_step", "flags"), [(1, fbx.LINEAR), (2, fbx.CUBIC_AUTO)])
def test_fix_needs_no_blender(tmp_path, monkeypatch, key_step, flags):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", "no-such-blender")
    path = clip_to_fbx(create_demo_clip(5), key_step, flags).save_file(tmp_path / "a.fbx")
    (clip,) = fix_files(path, tmp_path / "fixed.fbx").clips
    assert (clip.status, clip.before.passed) == ("fixed", False), clip.error
    assert score_files(tmp_path / "fixed.fbx").clips[0].passed


@needs_bpy
def test_blend_output_uses_the_backends_samples(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)
    file, times = clip_to_fbx(create_demo_clip(5)), np.sort(np.r_[0:150, 20.1]) / 30
    file.animate(2, 3, "S", X=create_curve(times, 1 + 0 * times), Y=1, Z=1)  # Blender would choose 300 fps
    (clip,) = fix_files(file.save_file(tmp_path / "a.fbx"), tmp_path / "fixed.blend").clips
    assert (clip.status, clip.after.passed) == ("fixed", True), clip.error


@needs_bpy
def test_blend_output_is_rejected_where_blender_misreads_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)
    path = clip_to_fbx(create_demo_clip(5), 3, fbx.CUBIC_USER).save_file(tmp_path / "a.fbx")
    (clip,) = fix_files(path, tmp_path / "fixed.blend").clips
    assert clip.status == "unchanged" and "Blender imports other motion than the file holds" in clip.messages[0]
