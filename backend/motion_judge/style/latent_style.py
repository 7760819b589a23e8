"""Models a clip's style as a regression of the flow's latents on the gait phase.

The flow accounts for the poses that the trajectory predicts across performers, so the latents hold what is specific to
this one. Their constant term is the posture, and their periodic terms are the gait.
"""

from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.style.decomposition import DecomposedClip
from motion_judge.style.model import StyleModel
from motion_judge.style.trajectory import Trajectory

WARMUP_FRAME_COUNT = 30  # frames prepended to a clip, so that a rollout has converged at its first frame
RIDGE_PENALTY = 0.02, 1.5  # penalty on the gait terms: a fraction of the total frame weight, plus a constant
VARIATION_SCALE = 0.06  # fraction of max(z) - min(z) at a variation of 1
_MIN_UPRIGHT_FRAMES = 8


@dataclass(frozen=True, eq=False)
class LatentStyle:
    """The latents of a clip, and their regression on `compute_gait_basis`."""

    latents: FloatArray  # (WARMUP_FRAME_COUNT + frames, latent)
    trajectory: Trajectory
    weights: FloatArray  # (frames,) regression weights
    coefficients: FloatArray  # (terms, latent) the posture, then the gait

    @property
    def clip_latents(self) -> FloatArray:
        """The (frames, latent) latents without the warm-up frames."""
        return self.latents[WARMUP_FRAME_COUNT:]

    @property
    def residuals(self) -> FloatArray:
        """The (frames, latent) regression residuals, which hold the variation between steps."""
        return self.clip_latents - compute_gait_basis(self.trajectory) @ self.coefficients

    def compute_variation_direction(self) -> FloatArray:
        """Return the (latent,) direction of style variation, proportional to max(z) - min(z) (Wen 2021)."""
        return VARIATION_SCALE * np.ptp(self.clip_latents[self.weights > 0], axis=0)

    def fit_offset_from(self, other: "LatentStyle") -> FloatArray:
        """Return the (terms, latent) offset from the coefficients of `other` to this style.

        Terms that this clip does not constrain, such as the gait of a standing clip, get an offset near zero.
        """
        basis = compute_gait_basis(self.trajectory)
        return _fit_ridge_regression(basis, self.clip_latents - basis @ other.coefficients, self.weights)


def fit_pose_space_style(latent_style: LatentStyle, decomposed: DecomposedClip) -> LatentStyle:
    """Fit the same regression to the poses of `decomposed`. It is coarser, since it does not remove the content."""
    coefficients = _fit_ridge_regression(
        compute_gait_basis(latent_style.trajectory), decomposed.poses, latent_style.weights
    )
    return replace(latent_style, latents=prepend_warmup_frames(decomposed.poses, False), coefficients=coefficients)


def prepend_warmup_frames(values: FloatArray, is_loop: bool) -> FloatArray:
    """Prepend `WARMUP_FRAME_COUNT` frames to `values`, by wrapping if `is_loop` and otherwise by reflection."""
    if is_loop:
        return np.concatenate([values[np.arange(-WARMUP_FRAME_COUNT, 0) % (len(values) - 1)], values])
    return np.pad(values, [(WARMUP_FRAME_COUNT, 0)] + [(0, 0)] * (values.ndim - 1), mode="reflect")


def fit_latent_style(decomposed: DecomposedClip, model: StyleModel) -> LatentStyle:
    """Encode `decomposed` with `model` and regress its latents on the gait basis, using only upright frames."""
    trajectory, is_loop = decomposed.model_trajectory, decomposed.analysis.seam is not None
    if decomposed.upright_mask.sum() < _MIN_UPRIGHT_FRAMES:
        raise JudgeError(f"{decomposed.name}: style needs upright motion on the feet. Choose another action.")
    latents = model.encode_poses(
        prepend_warmup_frames(decomposed.poses, is_loop), prepend_warmup_frames(trajectory.compute_controls(), is_loop)
    )[0]
    clip_latents = latents[WARMUP_FRAME_COUNT:]
    # Weight the locomotion frames. In place, use the frames with the smallest latents, since the others hold gestures,
    # which are content.
    latent_energy = apply_mean_filter((clip_latents**2).mean(axis=1), 5)
    low_energy_mask = latent_energy <= np.percentile(latent_energy[decomposed.upright_mask], 40)
    weights = decomposed.upright_mask * np.maximum(
        trajectory.locomotion_weight * (trajectory.locomotion_weight > 0.3), 0.3 * low_energy_mask
    )
    if not is_loop:
        weights[:3] *= 0.01  # their history is synthetic
    return LatentStyle(
        latents, trajectory, weights, _fit_ridge_regression(compute_gait_basis(trajectory), clip_latents, weights)
    )


def compute_gait_basis(trajectory: Trajectory) -> FloatArray:
    """Return the (frames, terms) basis: a constant, and three harmonics of each foot's phase that vanish at rest.

    Walking backwards resembles walking forwards with time reversed. The odd harmonics are therefore multiplied by the
    travel direction, so that a forward walk generalises to a backward one.
    """
    angles = (trajectory.phases[:, :, None] - np.pi / 2) * [1, 2, 3]  # from the middle of the stance
    even, odd = (function(angles).reshape(len(trajectory), -1) for function in (np.cos, np.sin))
    locomotion_weight = trajectory.locomotion_weight[:, None]
    even, odd = (
        harmonics - (locomotion_weight * harmonics).sum(axis=0) / (locomotion_weight.sum() + 1e-6)
        for harmonics in (even, odd)
    )
    return np.column_stack(
        [
            np.ones(len(trajectory)),
            locomotion_weight * even,
            trajectory.travel_direction[:, :1] * odd,
            trajectory.travel_direction[:, 1:] * odd,
        ]
    )


def _fit_ridge_regression(basis: FloatArray, values: FloatArray, weights: FloatArray) -> FloatArray:
    ridge = np.r_[0, np.full(basis.shape[1] - 1, RIDGE_PENALTY[0] * weights.sum() + RIDGE_PENALTY[1])]
    weighted = basis.T * weights
    return np.linalg.solve(weighted @ basis + np.diag(ridge), weighted @ values)
