from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.stats import ortho_group

from motion_judge import frechet_distance
from motion_judge.fmd.estimation import compute_noise_floor, estimate_fmd
from motion_judge.fmd.nonparametric import compute_nonparametric_metrics
from motion_judge.fmd.rating_correlation import compute_rank_correlation
from motion_judge.fmd.statistics import Embeddings, FmdMethod, accumulate_statistics

METHOD = FmdMethod(encoder="", architecture="transformer", window=32, body="full")


@pytest.mark.parametrize(("rank_a", "rank_b"), [(32, 32), (32, 5), (7, 3), (0, 4), (0, 0)])
def test_distance_matches_closed_form_for_shared_eigenvectors_at_any_rank(rank_a, rank_b):
    rng, axes = np.random.default_rng(rank_a + rank_b), ortho_group.rvs(32, random_state=1)
    a, b = (rng.permutation(rng.lognormal(0, 2, 32) * (np.arange(32) < rank)) for rank in (rank_a, rank_b))
    shift = rng.normal(size=32)
    distance = frechet_distance(np.zeros(32), axes * a @ axes.T, shift, axes * b @ axes.T)
    assert distance == pytest.approx((shift**2).sum() + ((a**0.5 - b**0.5) ** 2).sum(), rel=1e-6)


def test_distance_matches_scipy_sqrtm():
    a, b = (np.cov(np.random.default_rng(seed).normal(size=(8, 20))) for seed in (0, 1))
    assert frechet_distance([0] * 8, a, [0] * 8, b) == pytest.approx(np.trace(a + b - 2 * sqrtm(a @ b).real), rel=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_self_distance_of_singular_gaussian_is_zero_and_non_negative(seed):
    covariance = np.cov(np.random.default_rng(seed).normal(size=(64, 9)))
    assert 0 <= frechet_distance([1] * 64, covariance, [1] * 64, covariance) < 1e-9


def create_statistics(name, count, seed, shift=0.0, spread=1.0):
    """Return statistics of `count` clips of 16-dimensional embeddings, correlated within each clip."""
    rng = np.random.default_rng(seed)
    values = spread * (rng.normal(size=(count, 1, 16)) + 0.3 * rng.normal(size=(count, 6, 16))) + shift * np.eye(16)[0]
    return accumulate_statistics(
        (Embeddings(f"{name}{index}", embeddings, np.full(6, 16.0)) for index, embeddings in enumerate(values)), METHOD
    )


def test_estimate_is_unbiased_and_interval_covers_true_distance():
    estimates = [
        estimate_fmd(create_statistics("a", 60, seed), create_statistics("b", 60, 100 + seed, shift=2))
        for seed in range(20)
    ]
    assert np.mean([estimate.biased_fmd for estimate in estimates]) > 6
    assert np.mean([estimate.fmd for estimate in estimates]) == pytest.approx(2**2, rel=0.15)
    assert (
        sum(low < 2**2 < high for low, high in (estimate.compute_confidence_interval() for estimate in estimates)) >= 17
    )


def test_noise_floor_separates_same_and_shifted_distributions():
    reference = create_statistics("a", 120, 0)
    floor = compute_noise_floor(reference, create_statistics("b", 40, 0))
    assert sum(estimate_fmd(reference, create_statistics("b", 40, seed)).fmd < floor for seed in range(1, 21)) >= 17
    assert estimate_fmd(reference, create_statistics("b", 40, 1, shift=2)).fmd > floor


def test_precision_measures_quality_and_recall_measures_diversity():
    reference = create_statistics("a", 100, 0)
    same, narrow, wide = (
        compute_nonparametric_metrics(reference, create_statistics("b", 100, 1, spread=spread))
        for spread in (1, 0.3, 2)
    )
    assert wide.precision < 0.2 < 0.7 < min(same.precision, narrow.precision)
    assert same.kernel < 0.01 < min(narrow.kernel, wide.kernel)
    assert (
        compute_nonparametric_metrics(reference, create_statistics("b", 100, 1, shift=4, spread=0.3)).recall
        < 0.5 * same.recall
    )


def test_statistics_size_is_bounded():
    sizes = [
        (statistics.moments.shape, statistics.sample.shape)
        for statistics in (create_statistics("a", count, 0) for count in (300, 3000))
    ]
    assert sizes[0] == sizes[1]


def test_kendall_tau_matches_maiorca_table_1():
    """Maiorca 2023: the upper-body tier's median ratings, and the Transformer's FMD at 30 frames."""
    ratings = [69, 63, 53, 48, 44, 41, 41, 36, 33, 29.5, 22]
    fmd_values = [27.34, 4.4, 41.69, 40.17, 279.38, 51.29, 20.9, 112.38, 126.83, 74.52, 116.83]
    signs = [np.sign((a - b) * (x - y)) for (a, x), (b, y) in combinations(zip(ratings, fmd_values, strict=True), 2)]
    correlation = compute_rank_correlation(fmd_values, ratings)
    assert correlation.tau == pytest.approx(sum(signs) / np.sqrt(55 * 54), abs=1e-4)  # one pair of ratings is tied
    assert correlation.tau < 0 and correlation.p_value < 0.05  # as the paper reports
