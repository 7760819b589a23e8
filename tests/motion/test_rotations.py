import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from motion_judge.motion import rotations as rot

RNG = np.random.default_rng(0)
EDGE_CASES = Rotation.from_rotvec([[0, 0, 0], [1e-9, 0, 0], *(np.pi * np.eye(3)), np.pi * np.array([0.6, 0, -0.8])])
A = Rotation.concatenate([EDGE_CASES, Rotation.from_quat(RNG.normal(size=(200, 4)))])
B = Rotation.from_quat(RNG.normal(size=(len(A), 4)))
VECTORS = RNG.normal(size=(len(A), 3))


def rotation_to_wxyz(rotation):
    return rotation.as_quat()[..., [3, 0, 1, 2]]


def assert_rotations_equal(quats, rotation):
    assert_allclose(np.linalg.norm(quats, axis=-1), 1, atol=1e-7)
    assert_allclose((Rotation.from_quat(quats[..., [1, 2, 3, 0]]) * rotation.inv()).magnitude(), 0, atol=1e-7)


def test_composition_matches_scipy():
    assert_rotations_equal(rot.multiply_quats(rotation_to_wxyz(A), rotation_to_wxyz(B)), A * B)
    assert_rotations_equal(rot.invert_quats(rotation_to_wxyz(A)), A.inv())
    assert_rotations_equal(rot.get_relative_quats(rotation_to_wxyz(A), rotation_to_wxyz(B)), A.inv() * B)
    assert_allclose(rot.rotate_vectors(rotation_to_wxyz(A), VECTORS), A.apply(VECTORS), atol=1e-12)
    for axis, direction in enumerate(np.eye(3)):
        assert_allclose(rot.quat_to_axis(rotation_to_wxyz(A), axis), A.apply(direction), atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_conversions_match_scipy_for_both_quaternion_signs(sign):
    assert_rotations_equal(rot.rotvec_to_quat(A.as_rotvec()), A)
    assert_rotations_equal(rot.matrix_to_quat(A.as_matrix()), A)
    assert_allclose(rot.quat_to_matrix(sign * rotation_to_wxyz(A)), A.as_matrix(), atol=1e-12)
    assert_allclose(rot.quat_to_rotvec(sign * rotation_to_wxyz(B)), B.as_rotvec(), atol=1e-12)
    assert_allclose(
        rot.compute_angle(rotation_to_wxyz(A), sign * rotation_to_wxyz(B)), (A.inv() * B).magnitude(), atol=1e-9
    )


def test_slerp_follows_shortest_arc():
    weights = np.linspace(0, 1, 7)
    for index in range(20):
        expected = Slerp([0, 1], Rotation.concatenate([A[index], B[index]]))(weights)
        assert_rotations_equal(
            rot.slerp_quats(rotation_to_wxyz(A[index]), -rotation_to_wxyz(B[index]), weights), expected
        )


@pytest.mark.parametrize("ends", [B.apply(VECTORS), 2 * VECTORS, -VECTORS], ids=["any", "same", "opposite"])
def test_arc_is_the_shortest_rotation(ends):
    arcs = Rotation.from_quat(rot.arc_to_quat(VECTORS, ends)[:, [1, 2, 3, 0]])
    starts, ends = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (VECTORS, ends))
    assert_allclose(arcs.apply(starts), ends, atol=1e-9)
    assert_allclose(np.cos(arcs.magnitude()), (starts * ends).sum(axis=1), atol=1e-9)


def test_align_quat_signs_preserves_rotations():
    quats = rot.align_quat_signs(rotation_to_wxyz(B))
    assert_rotations_equal(quats, B)
    assert ((quats[1:] * quats[:-1]).sum(axis=1) >= 0).all()


def test_operations_preserve_float32_dtype():
    quats, vectors = rotation_to_wxyz(A).astype(np.float32), VECTORS.astype(np.float32)
    results = [
        rot.multiply_quats(quats, quats),
        rot.rotate_vectors(quats, vectors),
        rot.rotvec_to_quat(vectors),
        rot.align_quat_signs(quats),
    ]
    assert {result.dtype for result in [*results, rot.matrix_to_quat(rot.quat_to_matrix(quats))]} == {
        np.dtype(np.float32)
    }
