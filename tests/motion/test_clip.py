import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from motion_judge.motion import rotations as rot
from motion_judge.motion.kinematics import local_to_world, matrices_to_local, world_to_local

PARENTS = (-1, 0, 1, 0, -1, 4)
RNG = np.random.default_rng(1)
ROTATIONS = rot.normalize_vectors(RNG.normal(size=(5, 6, 4)))
POSITIONS = RNG.normal(size=(5, 6, 3))


def build_world_matrices(root_scale=(1, 1, 1)):
    matrices = np.tile(np.eye(4), (5, 6, 1, 1))
    for bone, parent in enumerate(PARENTS):
        matrices[:, bone, :3, :3] = Rotation.from_quat(ROTATIONS[:, bone, [1, 2, 3, 0]]).as_matrix()
        matrices[:, bone, :3, 3] = POSITIONS[:, bone]
        matrices[:, bone] = (np.diag([*root_scale, 1]) if parent < 0 else matrices[:, parent]) @ matrices[:, bone]
    return matrices


@pytest.mark.parametrize("bones", [None, [5, 2]])
def test_forward_kinematics_matches_matrix_product(bones):
    rotations, positions = local_to_world(PARENTS, ROTATIONS, POSITIONS, bones)
    expected = build_world_matrices()[:, bones or slice(None)]
    assert_allclose(rot.quat_to_matrix(rotations), expected[..., :3, :3], atol=1e-12)
    assert_allclose(positions, expected[..., :3, 3], atol=1e-12)


def test_world_to_local_inverts_forward_kinematics():
    rotations, positions = world_to_local(PARENTS, *local_to_world(PARENTS, ROTATIONS, POSITIONS))
    assert_allclose(rotations, ROTATIONS, atol=1e-12)
    assert_allclose(positions, POSITIONS, atol=1e-12)


def test_uniform_scale_preserves_rotations():
    rotations, _ = matrices_to_local(PARENTS, build_world_matrices((0.01, 0.01, 0.01)))
    assert_allclose(rot.compute_angle(rotations, ROTATIONS), 0, atol=1e-5)


@pytest.mark.parametrize("scale", [(1, 2, 3), (-1, 1, 1), (0, 0, 0)])
def test_sheared_mirrored_or_zero_scale_matrices_preserve_joint_positions(scale):
    matrices = build_world_matrices(scale)
    rotations, positions = local_to_world(PARENTS, *matrices_to_local(PARENTS, matrices))
    assert_allclose(rot.compute_norm(rotations), 1, atol=1e-5)
    assert_allclose(positions, matrices[..., :3, 3], atol=1e-4)
