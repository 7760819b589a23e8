"""The same motion gets the same result in every file format, unit and axis convention."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge import score_files
from motion_judge.formats.bvh import write_bvh
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import SLIDE_FRAMES, create_demo_clip
from motion_judge.scoring.scorer import score_clips
from testkit.array_files import make_walk_arrays
from testkit.gltf_files import clip_to_gltf

WALK = create_demo_clip(5)
TO_Z_UP = rot.rotvec_to_quat(np.float32([np.pi / 2, 0, 0]))


def summarize_findings(result):
    return [
        (finding.check, finding.severity, finding.start, finding.end)
        for finding in result.findings
        if finding.severity != "info"
    ]


def assert_scores_like_walk(path):
    [result], [expected] = score_files(path).clips, score_clips([WALK])
    assert summarize_findings(result) == summarize_findings(expected) != []
    assert result.score == pytest.approx(expected.score, abs=2)


def transform_clip(clip, scale, rotation):
    def transform_vectors(values):
        return rot.rotate_vectors(rotation, values) * np.float32(scale)

    skeleton = replace(
        clip.skeleton,
        rest_positions=transform_vectors(clip.skeleton.rest_positions),
        tip_offsets=transform_vectors(clip.skeleton.tip_offsets),
    )
    rotations = rot.multiply_quats(rot.multiply_quats(rotation, clip.rotations), rot.invert_quats(rotation))
    return replace(clip, skeleton=skeleton, rotations=rotations, positions=transform_vectors(clip.positions))


@pytest.mark.parametrize("rotation", [rot.IDENTITY, TO_Z_UP], ids=["y up", "z up"])
@pytest.mark.parametrize("scale", [1, 0.01, 1 / 2.54], ids=["centimetres", "metres", "inches"])
def test_bvh_score_is_independent_of_units_and_up_axis(tmp_path, scale, rotation):
    write_bvh(transform_clip(WALK, scale, rotation), tmp_path / "x.bvh")
    assert_scores_like_walk(tmp_path / "x.bvh")


def test_additive_bvh_root_position_preserves_score(tmp_path):
    positions = WALK.positions.copy()
    positions[:, 0] -= WALK.skeleton.rest_positions[0]
    write_bvh(replace(WALK, positions=positions), tmp_path / "x.bvh")
    assert_scores_like_walk(tmp_path / "x.bvh")


def test_bvh_root_motion_on_zero_length_root_preserves_score(tmp_path):
    write_bvh(WALK, path := tmp_path / "x.bvh")
    position_channels = "Xposition Yposition Zposition"
    text = (
        path.read_text().replace(f"6 {position_channels}", "3").replace("99.000000", "0").replace("MOTION", "}\nMOTION")
    )
    path.write_text(
        text.replace("ROOT Hips", f"ROOT root\n{{\nOFFSET 0 0 0\nCHANNELS 3 {position_channels}\nJOINT Hips")
    )
    assert_scores_like_walk(path)


def test_gltf_parent_transform_and_quaternion_sign_flips_preserve_score(tmp_path):
    rotated_clip = transform_clip(WALK, 1, rot.invert_quats(TO_Z_UP))
    signs = np.random.default_rng(0).choice(np.float32([-1, 1]), (len(WALK), 22, 1))
    parent_transform = {"scale": [0.01] * 3, "rotation": TO_Z_UP[[1, 2, 3, 0]].tolist()}
    clip_to_gltf(replace(rotated_clip, rotations=rotated_clip.rotations * signs), **parent_transform).save_file(
        tmp_path / "x.glb"
    )
    assert_scores_like_walk(tmp_path / "x.glb")


def test_z_up_smpl_poses_score_like_y_up_poses(tmp_path):
    poses, joints = make_walk_arrays(seconds=5)
    np.savez(tmp_path / "y.npz", poses=poses, trans=joints[:, 0], fps=30)
    poses[:, 0] = rot.quat_to_rotvec(rot.multiply_quats(TO_Z_UP, rot.rotvec_to_quat(poses[:, 0])))
    np.savez(tmp_path / "z.npz", poses=poses, trans=rot.rotate_vectors(TO_Z_UP, joints[:, 0]), mocap_framerate=30)
    y_up, z_up = score_files(tmp_path).clips
    assert summarize_findings(z_up) == summarize_findings(y_up)
    assert z_up.score == pytest.approx(y_up.score, abs=2)


def test_joint_positions_yield_only_the_injected_foot_skate(tmp_path):
    np.savez(
        tmp_path / "x.npz", joints=[make_walk_arrays(seconds=5, slide=slide)[1] for slide in (False, True)], fps=30
    )
    clean, sliding = score_files(tmp_path).clips
    assert clean.passed
    assert summarize_findings(sliding)[0][:2] == ("foot_skate", "error")
    assert summarize_findings(sliding)[0][2:] == pytest.approx(SLIDE_FRAMES, abs=5)
