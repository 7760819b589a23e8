"""Tests of the banded solver against a dense least-squares solution of the same problem."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import null_space

from motion_judge.editing.offset_system import HIP_ACCELERATION_WEIGHT, LIMB_ACCELERATION_WEIGHT, OffsetSystem

PART_COUNT, FPS = 3, 30.0


def solve_dense(hip_weights, fixed_counts, is_loop, rows, values):
    """Return the (samples, parts) offsets that fit `rows @ offsets` to `values` under the regulariser."""
    identity = np.eye(len(hip_weights))
    acceleration = np.diff(np.r_[identity, identity[1:2]] if is_loop else identity, 2, axis=0) * FPS**2
    regulariser = np.vstack(
        [
            np.kron([[0, 0, 1]], np.diag(hip_weights)),
            np.kron([[1, 0, -1], [0, 1, -1]], identity),
            np.kron(np.diag([LIMB_ACCELERATION_WEIGHT] * 2 + [HIP_ACCELERATION_WEIGHT]), acceleration),
        ]
    )
    fixed_rows = np.r_[identity[: fixed_counts[0]], identity[len(identity) - fixed_counts[1] :]]
    basis = null_space(np.kron(np.eye(PART_COUNT), identity[:1] - identity[-1:] if is_loop else fixed_rows))
    solution = np.linalg.lstsq(np.r_[rows, regulariser] @ basis, np.r_[values, np.zeros(len(regulariser))])[0]
    return (basis @ solution).reshape(PART_COUNT, -1).T


@pytest.mark.parametrize("sample_count", [5, 12])
@pytest.mark.parametrize(("fixed_counts", "is_loop"), [((2, 2), False), ((0, 2), False), ((0, 0), True)])
def test_each_fit_matches_dense_least_squares(sample_count, fixed_counts, is_loop):
    rng = np.random.default_rng(0)
    hip_weights, identity = rng.uniform(0.1, 3, sample_count), np.eye(sample_count)
    system = OffsetSystem(PART_COUNT, hip_weights, FPS, fixed_counts, is_loop)
    values, weights = rng.normal(size=(sample_count, PART_COUNT)), rng.uniform(0, 30, (sample_count, PART_COUNT))
    step_rows = np.kron(np.eye(PART_COUNT), np.diff(identity, axis=0))
    mixed_rows = np.kron(rng.normal(size=(PART_COUNT, PART_COUNT)), np.diff(identity, axis=0))
    steps, step_weights = values[1:], weights[1:]
    combined = system.fit_combinations(sparse.csr_array(mixed_rows), steps.T.ravel(), step_weights.T.ravel())
    for offsets, rows, targets, row_weights in (
        (system.fit_values(values, weights), np.eye(values.size), values, weights),
        (system.fit_steps(steps[..., None], step_weights)[..., 0], step_rows, steps, step_weights),
        (combined, mixed_rows, steps, step_weights),
    ):
        weighted_rows, weighted_targets = rows * row_weights.T.reshape(-1, 1), (targets * row_weights).T.ravel()
        expected = solve_dense(hip_weights, fixed_counts, is_loop, weighted_rows, weighted_targets)
        np.testing.assert_allclose(offsets, expected, atol=1e-8)
