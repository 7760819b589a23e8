"""The Fréchet distance between Gaussians (Dowson and Landau 1982), computed so that it is real and non-negative."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motion_judge.common.array_types import FloatArray


class Gaussian(NamedTuple):
    mean: FloatArray  # (..., dimensions)
    covariance_root: FloatArray  # (..., dimensions, dimensions): root @ root.T is the covariance


def fit_gaussian(mean: FloatArray, covariance: FloatArray) -> Gaussian:
    """Factor `covariance`. Eigenvalues within rounding error of zero are zeroed, since a square root amplifies them."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    tolerance = eigenvalues[..., -1:].clip(min=0) * eigenvalues.shape[-1] * np.finfo(eigenvalues.dtype).eps
    return Gaussian(mean, eigenvectors * np.sqrt(np.where(eigenvalues > tolerance, eigenvalues, 0))[..., None, :])


def compute_gaussian_distance(a: Gaussian, b: Gaussian) -> FloatArray:
    """Return |m_a - m_b|² + tr(S_a + S_b - 2 (S_a S_b)^½).

    The trace of the last term is the sum of the singular values of A'B, where A and B are the covariance roots.
    """
    cross_trace = np.linalg.svd(a.covariance_root.swapaxes(-1, -2) @ b.covariance_root, compute_uv=False).sum(axis=-1)
    covariance_term = (
        (a.covariance_root**2).sum(axis=(-1, -2)) + (b.covariance_root**2).sum(axis=(-1, -2)) - 2 * cross_trace
    )
    squared: FloatArray = ((a.mean - b.mean) ** 2).sum(axis=-1) + covariance_term.clip(min=0)
    return squared


def frechet_distance(mean_a: ArrayLike, covariance_a: ArrayLike, mean_b: ArrayLike, covariance_b: ArrayLike) -> float:
    """Return the squared Fréchet distance, as FID and FMD report it. The covariances may be singular."""
    a, b = (
        fit_gaussian(np.atleast_1d(np.asarray(mean, np.float64)), np.atleast_2d(np.asarray(covariance, np.float64)))
        for mean, covariance in ((mean_a, covariance_a), (mean_b, covariance_b))
    )
    return float(compute_gaussian_distance(a, b))
