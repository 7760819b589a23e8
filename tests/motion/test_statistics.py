import numpy as np
import pytest

from motion_judge.motion.statistics import compute_median, compute_percentile, reduce_last_axis


@pytest.mark.parametrize("shape", [(1,), (2, 3), (7, 2, 3), (150, 4)])
def test_statistics_match_numpy(shape):
    values = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_allclose(compute_median(values), np.median(values, axis=0))
    for percent in (0, 8, 80, 100):
        np.testing.assert_allclose(compute_percentile(values, percent), np.percentile(values, percent, axis=0))
    np.testing.assert_array_equal(reduce_last_axis(np.maximum, values), values.max(axis=-1))
