import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from motion_judge import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.motion import rotations as rot
from testkit.array_files import make_walk_arrays

POSES, JOINTS = make_walk_arrays(seconds=4, slide=False)
TRANS = JOINTS[:, 0]
FRAMES = len(POSES)


@pytest.fixture
def save_and_read(tmp_path):
    def save_and_read(array=None, **arrays):
        path = tmp_path / ("x.npz" if arrays else "x.npy")
        np.savez(path, **arrays) if arrays else np.save(path, array)
        return read_clips(path)

    return save_and_read


def pad_poses(joint_count):
    return np.pad(POSES, ((0, 0), (0, joint_count - 22), (0, 0))).reshape(FRAMES, -1)


@pytest.mark.parametrize(
    "arrays",
    [
        {"poses": pad_poses(24), "trans": TRANS, "fps": 60},
        {"poses": pad_poses(52), "trans": TRANS, "mocap_framerate": 60.0, "gender": "male", "betas": np.zeros(16)},
        {"poses": pad_poses(55).reshape(FRAMES, 55, 3), "trans": TRANS, "mocap_frame_rate": [60], "markers": [{}]},
        {"global_orient": POSES[:, 0], "body_pose": POSES[:, 1:].reshape(FRAMES, 63), "transl": TRANS, "fps": 60},
    ],
    ids=["smpl", "amass", "smpl-x with an unused pickle", "split"],
)
def test_smpl_poses_are_local_axis_angles(save_and_read, arrays):
    [clip] = save_and_read(**arrays)
    assert (clip.fps, clip.action, clip.has_twist, clip.notes) == (60, "x", True, ())
    assert clip.skeleton.names[dict(clip.skeleton.declared_roles)["left_foot"]] == "left_ankle"
    assert_allclose(rot.quat_to_matrix(clip.rotations[:, 4]), Rotation.from_rotvec(POSES[:, 4]).as_matrix(), atol=1e-6)
    assert_allclose(clip.positions[:, 0] - clip.positions[0, 0], TRANS - TRANS[0], atol=1e-5)


def test_stature_fit_reduces_foot_sliding_of_shaped_body(save_and_read):
    def measure_slide(**arrays):
        [clip] = save_and_read(poses=pad_poses(52), trans=0.8 * TRANS, fps=30, **arrays)
        return rot.compute_norm(np.diff(clip.get_world_transforms([7, 8, 10, 11])[1], axis=0)).min(axis=1).sum()

    assert measure_slide(betas=np.ones(16)) < 0.5 * measure_slide()


def test_forward_kinematics_reproduces_joint_positions(save_and_read):
    joints = JOINTS + np.random.default_rng(0).normal(0, 0.005, JOINTS.shape)
    [clip] = save_and_read(joints)
    assert (clip.fps, clip.has_twist) == (20, False)
    assert "20 fps was assumed" in clip.notes[0]
    assert_allclose(clip.get_world_transforms()[1], joints, atol=1e-5)


def test_rotations_from_positions_match_ground_truth_in_somersault(save_and_read):
    poses = POSES.copy()
    poses[:, 0] = np.linspace(0, 2 * np.pi, FRAMES)[:, None] * [0.8, 0.6, 0]
    rotations, joints = save_and_read(poses=poses, trans=TRANS)[0].get_world_transforms()
    errors = np.degrees(rot.compute_angle(save_and_read(joints)[0].get_world_transforms()[0], rotations))
    assert errors[:, [0, 1, 2, 3, 4, 5, 6, 9, 16, 17]].max() < 10


def test_limbs_that_straighten_and_bend_slightly_backwards_do_not_flip(save_and_read):
    poses, bend = np.zeros_like(POSES), np.radians(35 + 50 * np.cos(np.linspace(0, 4 * np.pi, FRAMES)))
    poses[:, 4, 0], poses[:, 18, 1], poses[:, 16, 0], poses[:, 1, 1] = bend, -bend, 0.9, 0.5
    joints = save_and_read(poses=poses, trans=0 * TRANS)[0].get_world_transforms()[1]
    [clip] = save_and_read(joints + np.random.default_rng(0).normal(0, 0.001, joints.shape))
    steps = np.degrees(rot.compute_angle(clip.rotations[1:], clip.rotations[:-1]))
    assert steps[:, [1, 2, 16, 17]].max() < 6


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["frames first", "frames last"])
def test_batch_is_trimmed_to_its_lengths(save_and_read, axes):
    first, second = save_and_read(motion=np.stack([JOINTS, JOINTS + 1]).transpose(axes), lengths=[FRAMES, 50], fps=30)
    assert [(clip.action, len(clip), clip.fps) for clip in (first, second)] == [("x_0", FRAMES, 30), ("x_1", 50, 30)]
    assert_allclose(second.get_world_transforms()[1], JOINTS[:50] + 1, atol=1e-5)


class PickleSentinel:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_call_is_rejected_and_not_executed(save_and_read, tmp_path):
    sentinel = PickleSentinel(tmp_path / "unpickled")
    for arrays in ({"array": {"motion": sentinel}}, {"motion": [sentinel]}):
        with pytest.raises(JudgeError, match=r"pickled objects of type .*pathlib"):
            save_and_read(**arrays)
    with pytest.raises(JudgeError, match="'fps' holds values of type object"):
        save_and_read(joints=JOINTS, fps=sentinel)
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(sentinel))
    with pytest.raises(JudgeError, match="not a whole NumPy"):
        read_clips(tmp_path / "bare.npy")
    assert not sentinel.path.exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"array": np.random.default_rng(0).normal(size=(40, 263))}, "If they are normalised"),
        ({"array": np.zeros((40, 17, 3))}, r"\(frames, 22, 3\)"),
        ({"array": np.zeros((0, 22, 3))}, "is empty"),
        ({"array": np.where(np.arange(FRAMES)[:, None, None] == 7, np.nan, JOINTS)}, "nan on frame 7"),
        ({"poses": POSES}, "no 'trans'"),
        ({"poses": POSES, "trans": TRANS[1:]}, f"'trans' has shape .* needs {FRAMES} rows of 3"),
        ({"joints": JOINTS, "fps": 0}, "frame rate is 0"),
        ({"joints": JOINTS, "lengths": [999]}, "frame counts from 1"),
        ({"a": JOINTS, "b": JOINTS}, "a and b all look like motion"),
    ],
)
def test_error_names_the_cause(save_and_read, arrays, message):
    with pytest.raises(JudgeError, match=rf"x\.np[yz]: .*{message}"):
        save_and_read(**arrays)


@pytest.mark.parametrize(("frames", "message"), [(1000, "cut off"), (10**12, "limit")])
def test_oversized_header_is_rejected_before_allocation(tmp_path, frames, message):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (frames, 22, 3)})
    (tmp_path / "x.npy").write_bytes(file.getvalue())
    with pytest.raises(JudgeError, match=message):
        read_clips(tmp_path / "x.npy")


def test_smpl_scaling_divides_the_translation(save_and_read):
    [scaled] = save_and_read(smpl_poses=pad_poses(24), smpl_trans=TRANS * 93, smpl_scaling=[93.0])
    assert_allclose(scaled.positions, save_and_read(poses=POSES, trans=TRANS)[0].positions, atol=1e-5)


def test_world_space_pose_takes_precedence_over_camera_space(save_and_read):
    [clip] = save_and_read(pose=-pad_poses(24), trans=-TRANS, pose_world=pad_poses(24), trans_world=TRANS)
    assert_allclose(
        clip.get_world_transforms()[1], save_and_read(poses=POSES, trans=TRANS)[0].get_world_transforms()[1], atol=1e-5
    )
    with pytest.raises(JudgeError, match="no 'trans_world'"):
        save_and_read(pose=POSES, trans=TRANS, pose_world=POSES)


@pytest.mark.parametrize("is_global", [False, True])
def test_rotation_matrices_are_one_clip(save_and_read, is_global):
    [expected] = save_and_read(poses=POSES, trans=TRANS)
    rotations = (expected.get_world_transforms()[0] if is_global else expected.rotations).reshape(-1, 4)
    matrices = Rotation.from_quat(rotations, scalar_first=True).as_matrix().reshape(FRAMES, 22, 3, 3)
    [clip] = save_and_read(rotmat=matrices, trans=TRANS)
    assert_allclose(clip.get_world_transforms()[1], expected.get_world_transforms()[1], atol=1e-4)
    [in_place] = save_and_read(matrices)
    assert (len(in_place), in_place.has_root_translation, clip.has_root_translation) == (FRAMES, False, True)


def test_batch_of_three_frame_positions_is_not_read_as_matrices(save_and_read):
    assert len(save_and_read(np.stack([np.moveaxis(JOINTS[:3], 0, -1)] * 5))) == 5
