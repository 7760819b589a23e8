"""Detects captured motion whose impacts and accents were removed by a low-pass filter."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.inference.predictions import resample_to_clip_rate
from motion_judge.motion.filters import apply_mean_filter, apply_morphological_opening
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.features import SIGNAL_ROLES, logits_to_smoothing_sigma
from motion_judge.rig.roles import LIMB_BY_ROLE, LIMBS

MIN_DURATION_S = 1.0  # shorter smooth intervals occur in unfiltered motion
MIN_STEPPING_SPEED = 0.3  # body sizes/s, as a mean of the feet; without steps the magnitude is halved
MAX_GAP_S = 1  # a filter affects long intervals, so runs closer in time are one detection


def detect_over_smoothing(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each over-smoothed interval. The magnitude is the estimated Gaussian sigma in milliseconds."""
    context.require_humanoid()
    predictions, joint_motion = context.require_predictions(), context.joint_motion
    if (contacts := context.analysis.contacts) is None:
        raise CheckSkipped("without legs, filtered motion cannot be told from smooth keys")
    if len(joint_motion) < joint_motion.count_samples(MIN_DURATION_S):
        raise CheckSkipped(f"the clip is under {MIN_DURATION_S:g} s long")
    # A filter affects every joint, so use the least smooth limb.
    limbs = np.array([LIMB_BY_ROLE[role] for role in SIGNAL_ROLES])
    logits = np.min([predictions.get_logits("smoothing")[:, limbs == limb].mean(axis=1) for limb in LIMBS[3:]], axis=0)
    sigmas_ms = logits_to_smoothing_sigma(apply_mean_filter(logits, round(MODEL_FPS / 2))) * 1000 / MODEL_FPS
    sigmas_ms = apply_morphological_opening(
        resample_to_clip_rate(sigmas_ms, len(joint_motion), joint_motion.fps),
        joint_motion.count_samples(MIN_DURATION_S / 2) - 1,
    )
    for interval in find_runs(sigmas_ms > thresholds.warning / 2, max_gap=joint_motion.count_samples(MAX_GAP_S)):
        sigma_ms = float(np.median(sigmas_ms[interval.indices]))
        is_stepping = contacts.ground_speeds[interval.indices, : contacts.foot_count].mean() > MIN_STEPPING_SPEED
        magnitude = sigma_ms if is_stepping else sigma_ms / 2
        message = f"The motion looks blurred over about {round(sigma_ms, -1):.0f} ms: its impacts and accents are gone"
        yield Detection(interval, (0,), magnitude, sigma_ms, "ms", message)


# Milliseconds of Gaussian sigma. Narrower filters are normal mocap cleanup. Stylised motion has no threshold.
OVER_SMOOTHING = Check(
    "over_smoothing",
    detect_over_smoothing,
    mocap=Thresholds(45, 130),
    game=Thresholds(45, 130),
    stylised=Thresholds(np.inf, np.inf),
)
