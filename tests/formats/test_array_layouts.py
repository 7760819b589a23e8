"""Each layout of generated motion is read, and an edit is written back to the same arrays."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motion_judge import fix_files
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.patcher import rewrite_arrays
from motion_judge.formats.npz.soma_skeleton import SOMA_JOINTS
from motion_judge.formats.registry import read_clips
from motion_judge.motion import rotations as rot
from testkit.array_files import make_humanml_features, make_sliding_walk_arrays

LOCAL, WORLD, JOINTS = make_sliding_walk_arrays()
TRANS, FRAMES = JOINTS[:, 0], len(JOINTS)
POSES = np.pad(rot.quat_to_rotvec(LOCAL), ((0, 0), (0, 33), (0, 0))).reshape(FRAMES, -1)
JOINTS_24 = np.hstack([JOINTS, JOINTS[:, 20:] + np.float32(0.05)])
# The SMPL joint that stands in for each of SOMA's 30.
SOMA_ORDER = [
    0,
    3,
    6,
    9,
    12,
    12,
    15,
    15,
    15,
    15,
    13,
    16,
    18,
    20,
    20,
    20,
    14,
    17,
    19,
    21,
    21,
    21,
    1,
    4,
    7,
    10,
    2,
    5,
    8,
    11,
]
LAYOUTS = {
    "amass": {"poses": POSES, "root_orient": POSES[:, :3], "pose_body": POSES[:, 3:66], "trans": TRANS, "betas": [1.0]},
    "aist": {"smpl_poses": POSES[:, :72], "smpl_trans": 90 * TRANS, "smpl_scaling": [90.0]},
    "batched split": {
        "global_orient": rot.quat_to_matrix(np.stack([LOCAL[:, :1]] * 2)),
        "body_pose": rot.quat_to_matrix(np.stack([LOCAL[:, 1:]] * 2)),
        "transl": np.stack([TRANS] * 2),
        "lengths": [FRAMES, 100],
    },
    "global matrices": {"rotmat": rot.quat_to_matrix(WORLD[:, [*range(22), 20, 21]]), "trans": TRANS},
    "frames last": {"motion": np.stack([JOINTS] * 2).transpose(0, 2, 3, 1), "lengths": [FRAMES, 100]},
    "24 joints": {"joints": JOINTS_24, "text": "walk"},
    "features": {"features": make_humanml_features(JOINTS, np.linspace(0, 3, FRAMES))},
    "kimodo": {"posed_joints": JOINTS[:, SOMA_ORDER], "global_rot_mats": rot.quat_to_matrix(WORLD[:, SOMA_ORDER])},
}


def save_layout(directory, name):
    np.savez(directory / "x.npz", **LAYOUTS[name], fps=30)
    return directory / "x.npz"


def write_edit(source):
    """Bend an elbow and move the root on frames 40 to 49 of the last clip, and return it with the output's path."""
    before = read_clips(source)[-1]
    after = replace(before, rotations=before.rotations.copy(), positions=before.positions.copy())
    elbow = dict(before.skeleton.declared_roles)["left_lower_arm"]
    after.rotations[40:50, elbow] = rot.multiply_quats(after.rotations[40:50, elbow], np.array([0.98, 0, -0.199, 0]))
    after.positions[40:50, 0] += [0.1, 0.05, 0]
    rewrite_arrays(source, [ClipDiff(before, after)], output := source.with_name("output.npz"))
    return after, output


@pytest.mark.parametrize(
    ("name", "expected"),
    [("24 joints", JOINTS), ("features", JOINTS - TRANS[0] * [1, 0, 1]), ("kimodo", JOINTS[:, SOMA_ORDER])],
)
def test_world_positions_are_recovered(tmp_path, name, expected):
    [clip] = read_clips(save_layout(tmp_path, name))
    assert_allclose(clip.get_world_transforms()[1], expected, atol=1e-4)


def test_soma_hierarchies_have_the_published_joint_order():
    for count, expected_index in ((30, 22), (77, 67)):
        names, parents = SOMA_JOINTS[count]
        assert (len(names), names.index("LeftLeg"), parents[expected_index]) == (count, expected_index, 0)


@pytest.mark.parametrize("name", LAYOUTS)
def test_edit_is_written_to_the_same_layout(tmp_path, name):
    expected, output = write_edit(source := save_layout(tmp_path, name))
    *other_clips, clip = read_clips(output)
    # The stature of a body with `betas` is fitted again, so only its rotations are compared.
    part = 0 if "betas" in LAYOUTS[name] else 1
    assert_allclose(*(abs(item.get_world_transforms()[part]) for item in (clip, expected)), atol=2e-4)
    for other_clip, original in zip(other_clips, read_clips(source), strict=False):
        assert_array_equal(other_clip.positions, original.positions)
    with np.load(source) as old, np.load(output) as new:
        assert [(key, new[key].shape, new[key].dtype) for key in new] == [
            (key, old[key].shape, old[key].dtype) for key in old
        ]
        for key in (key for key in old if old[key].shape[:1] == (FRAMES,)):
            assert_array_equal(new[key][:39], old[key][:39])


def test_redundant_arrays_and_extra_joints_follow_an_edit(tmp_path):
    with np.load(write_edit(save_layout(tmp_path, "amass"))[1]) as arrays:
        assert_array_equal(arrays["pose_body"], arrays["poses"][:, 3:66])
    with np.load(write_edit(save_layout(tmp_path, "24 joints"))[1]) as arrays:
        assert_allclose(rot.compute_norm(arrays["joints"][:, 22] - arrays["joints"][:, 20]), 0.05 * 3**0.5, atol=1e-4)


def test_fix_writes_a_directory_of_pickles_as_npz(tmp_path):
    (source := tmp_path / "generated").mkdir()
    results = {"motion": JOINTS.transpose(1, 2, 0)[None], "text": ["a walk"], "lengths": [FRAMES], "fps": 30}
    np.save(source / "results.npy", results)
    (source / "subjects.pkl").write_bytes(pickle.dumps({4: {"joints": JOINTS, "fps": 30}}))
    report = fix_files(source, tmp_path / "fixed", only=["foot_skate"])
    assert [(clip.status, clip.after.score > clip.before.score) for clip in report.clips] == [("fixed", True)] * 2
    with np.load(tmp_path / "fixed/results.npz") as arrays, np.load(tmp_path / "fixed/subjects.npz") as subjects:
        assert (list(arrays), arrays["text"].tolist(), list(subjects)) == (
            [*results],
            ["a walk"],
            ["4/joints", "4/fps"],
        )
        assert_allclose(arrays["motion"][0].transpose(2, 0, 1), subjects["4/joints"], atol=1e-5)
