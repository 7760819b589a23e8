"""Fits the distribution of each flow's log-density on held-out motion."""

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from motion_judge.common.array_types import FloatArray
from motion_judge.profiles.calibration import Calibration, FlowCalibration, compute_basis
from motion_judge.training.data.window_sampler import WINDOW_LENGTHS, WindowBatch, WindowDataset
from motion_judge.training.trainers.flows import batch_to_inputs, compute_log_likelihood

TWO_SIGMA_FRACTION = 0.9545
_LIMB_TAIL_QUANTILE = 0.98  # of the values below the median, which gives the 1st percentile of all values
_FRAMES_PER_WINDOW = 6  # sampled for the calibration of the limbs
_REGRESSION_ITERATION_COUNT = 40


def fit_quantile_regression(basis: FloatArray, values: FloatArray, quantile: float) -> FloatArray:
    """Return the coefficients for which a fraction `quantile` of `values` lies below `basis @ coefficients`.

    `basis` is (samples, terms) and `values` is (samples,). The solver is iteratively reweighted least squares, with
    weak regularisation towards the unconditional quantile for terms that few samples constrain.
    """
    prior = np.linalg.lstsq(basis, np.full(len(values), np.quantile(values, quantile)), rcond=None)[0]
    coefficients, scale = prior, values.std()
    for _ in range(_REGRESSION_ITERATION_COUNT):
        residuals = values - basis @ coefficients
        sample_weights = np.where(residuals > 0, quantile, 1 - quantile) / np.maximum(np.abs(residuals), 0.01 * scale)
        regularizer = 0.003 * len(values) * min(quantile, 1 - quantile) / scale * np.eye(len(prior))
        coefficients = np.linalg.solve(
            basis.T * sample_weights @ basis + regularizer, basis.T * sample_weights @ values + regularizer @ prior
        )
    return coefficients


@torch.no_grad()
def calibrate_flows(
    real: nn.Module,
    synthetic: nn.Module,
    mocap: WindowDataset,
    keyframed: WindowDataset,
    rng: Generator,
    window_count: int = 600,
) -> Calibration:
    """Calibrate both flows on `window_count` held-out windows for each entry of `WINDOW_LENGTHS`.

    The `balance` of the result is the log-likelihood ratio at which `mocap` and `keyframed` have equal error rates.
    """
    batches_by_source = [
        [dataset.sample_batch(rng, window_count, length) for length in WINDOW_LENGTHS] for dataset in (mocap, keyframed)
    ]
    mocap_ratios, keyframed_ratios = (
        np.concatenate(
            [
                (compute_log_likelihood(real, *inputs) - compute_log_likelihood(synthetic, *inputs)).cpu()
                for inputs in (batch_to_inputs(real, batch, rng) for batch in batches)
            ]
        )
        for batches in batches_by_source
    )
    error_rates = np.linspace(0, 0.5, 501)
    mocap_thresholds, keyframed_thresholds = (
        np.quantile(mocap_ratios, error_rates),
        np.quantile(keyframed_ratios, 1 - error_rates),
    )
    crossing = np.abs(mocap_thresholds - keyframed_thresholds).argmin()
    return Calibration(
        real=_calibrate_flow(real, batches_by_source[0], rng),
        synthetic=_calibrate_flow(synthetic, batches_by_source[1], rng),
        balance=float(mocap_thresholds[crossing] + keyframed_thresholds[crossing]) / 2,
    )


def _calibrate_flow(flow: nn.Module, batches: list[WindowBatch], rng: Generator) -> FlowCalibration:
    """Fit the median and the spread of the log-density of `flow` on `batches`, per window and per limb."""
    basis_chunks, value_chunks, frame_chunks = [], [], []
    for batch in batches:
        x, conditions = batch_to_inputs(flow, batch, rng)
        density = flow(x, conditions).cpu().numpy().astype(np.float64)
        basis_chunks.append(compute_basis(conditions.cpu().numpy()))
        value_chunks.append(density.sum(axis=1).mean(axis=1) / x.shape[1])
        frame_chunks.append(
            density[..., rng.choice(density.shape[-1], _FRAMES_PER_WINDOW, replace=False)].swapaxes(1, 2)
        )
    basis, values = np.concatenate(basis_chunks), np.concatenate(value_chunks)

    def fit_log_spread(basis: FloatArray, offsets: FloatArray, quantile: float) -> FloatArray:
        """Return the coefficients of the given `quantile` of the logarithm of the positive `offsets`."""
        return fit_quantile_regression(basis[offsets > 0], np.log(offsets[offsets > 0] + 1e-4), quantile)

    median = fit_quantile_regression(basis, values, 0.5)
    below, above = (fit_log_spread(basis, sign * (values - basis @ median), TWO_SIGMA_FRACTION) for sign in (-1, 1))
    log_two = np.linalg.lstsq(basis, np.full(len(basis), np.log(2)), rcond=None)[0]
    frame_basis = np.repeat(basis, _FRAMES_PER_WINDOW, axis=0)
    limb_densities = np.concatenate(frame_chunks).reshape(len(frame_basis), -1).T
    limb_medians = [fit_quantile_regression(frame_basis, limb_density, 0.5) for limb_density in limb_densities]
    limb_tails = [
        fit_log_spread(frame_basis, frame_basis @ limb_median - limb_density, _LIMB_TAIL_QUANTILE)
        for limb_median, limb_density in zip(limb_medians, limb_densities, strict=True)
    ]
    fields = {
        "usual": median,
        "below": below - log_two,
        "above": above - log_two,
        "limb_usual": limb_medians,
        "limb_rare": limb_tails,
    }
    return FlowCalibration.model_validate(
        {name: np.round(coefficients, 4).tolist() for name, coefficients in fields.items()}
    )
