import numpy as np
import pytest
from scipy import ndimage

from motion_judge.motion.filters import (
    apply_maximum_filter,
    apply_mean_filter,
    apply_median_filter,
    apply_minimum_filter,
    apply_morphological_opening,
    differentiate,
)
from motion_judge.motion.intervals import find_runs


@pytest.mark.parametrize("count", [2, 5, 40, 5000])
@pytest.mark.parametrize(
    ("filter_function", "scipy_filter"),
    [
        (apply_mean_filter, ndimage.uniform_filter),
        (apply_maximum_filter, ndimage.maximum_filter),
        (apply_minimum_filter, ndimage.minimum_filter),
        (apply_median_filter, ndimage.median_filter),
    ],
)
def test_moving_filters_match_scipy(filter_function, scipy_filter, count):
    values = np.random.default_rng(count).normal(size=(count, 2))
    for radius in (1, 2, 3, 6):
        expected = scipy_filter(values, size=(2 * radius + 1, 1), mode="mirror")
        np.testing.assert_allclose(filter_function(values, radius), expected, atol=1e-10)


@pytest.mark.parametrize("radius", [4, 7, 15, 30])
@pytest.mark.parametrize("count", [200, 2000])
def test_strided_median_filters_each_phase_separately(radius, count):
    values = np.random.default_rng(radius).normal(size=(count, 2))
    expected = ndimage.median_filter(values[::2], size=(2 * radius + 1, 1))
    np.testing.assert_array_equal(apply_median_filter(values, radius, 2)[::2][radius:-radius], expected[radius:-radius])


def test_morphological_opening_removes_only_narrow_peaks():
    values = np.array([7, 7, 0, 9, 0, 4, 5, 4, 0, 0.0])
    assert apply_morphological_opening(values, 1).tolist() == [0, 0, 0, 0, 0, 4, 4, 4, 0, 0]


@pytest.mark.parametrize("count", [2, 3, 5, 40])
@pytest.mark.parametrize("radius", [1, 2, 7])
def test_derivative_of_a_line_is_its_slope_up_to_both_ends(count, radius):
    line = np.arange(count)[:, None] / 30 * [2.0, -5.0] + 7
    np.testing.assert_allclose(differentiate(line, 30, radius), [[2, -5]] * count)


def test_find_runs_merges_gaps_before_filtering_by_length():
    mask = np.array([1, 0, 1, 1, 0, 0, 0, 1], dtype=bool)
    assert list(find_runs(mask)) == [(0, 0), (2, 3), (7, 7)]
    assert list(find_runs(mask, min_length=2, max_gap=1)) == [(0, 3)]
