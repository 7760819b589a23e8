"""Calibrates a flow's log-density against held-out motion from its training distribution.

A flow assigns a higher likelihood to low-energy motion, so each value is compared with the median for motion of the
same energy and the same body parts.
"""

import numpy as np
from pydantic import BaseModel

from motion_judge.common.array_types import FloatArray

_ENERGY_KNOTS = np.linspace(-1.5, 1.5, 7)


def compute_basis(conditions: FloatArray) -> FloatArray:
    """Return the (windows, terms) regression basis of (windows, conditions) `conditions`.

    It is piecewise linear in energy, constant beyond the outer knots, with an indicator for each missing body part.
    """
    hat_functions = [
        np.interp(conditions[:, 0], _ENERGY_KNOTS, knot_values) for knot_values in np.eye(len(_ENERGY_KNOTS))
    ]
    return np.column_stack([*hat_functions, 1 - conditions[:, 1:]])


class FlowCalibration(BaseModel):
    """The regression weights of one flow. Each list has one weight per term of `compute_basis`."""

    usual: list[float]  # the median log-likelihood per dimension
    below: list[float]  # log of the standard deviation below the median
    above: list[float]  # log of the standard deviation above the median
    limb_usual: list[list[float]]  # (limbs, terms) the median log-density of a limb in a frame
    limb_rare: list[list[float]]  # (limbs, terms) log of the distance from that median down to the 1st percentile

    def compute_sigma(self, log_likelihood: FloatArray, conditions: FloatArray) -> FloatArray:
        """Return the (windows,) standardised `log_likelihood`, which is negative below the median."""
        terms = compute_basis(conditions)
        offset = log_likelihood - terms @ self.usual
        sigma: FloatArray = offset / np.exp(np.where(offset < 0, terms @ self.below, terms @ self.above))
        return sigma

    def compute_anomaly_scores(self, density: FloatArray, conditions: FloatArray) -> FloatArray:
        """Normalise (windows, limbs, frames) log `density` so that the median is 0 and the 1st percentile is 1."""
        terms = compute_basis(conditions)
        median, log_scale = (
            (terms @ np.transpose(weights))[..., None] for weights in (self.limb_usual, self.limb_rare)
        )
        anomaly_scores: FloatArray = (median - density) / np.exp(log_scale)
        return anomaly_scores


class Calibration(BaseModel):
    real: FlowCalibration
    synthetic: FlowCalibration
    balance: float  # the log-likelihood ratio, real over synthetic, above which a window is classified as real
