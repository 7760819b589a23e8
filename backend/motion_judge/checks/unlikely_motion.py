"""Detects motion that the learned models score as anomalous."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.inference.predictions import ModelPredictions, resample_to_clip_rate
from motion_judge.motion.filters import apply_mean_filter, apply_morphological_opening
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.features import SIGNAL_ROLES, WINDOW_LENGTH
from motion_judge.rig.roles import LIMB_BY_ROLE, LIMBS

# scales the fault network so that a warning starts at a probability of about 0.998
LOGITS_PER_ANOMALY_SCORE = 2.0
SMOOTHING_RADIUS = 4  # model frames: averages over 0.3 s, so that one outlier frame does not count
OPENING_RADIUS = 4  # model frames: a pose fault shorter than 0.3 s is left to the pop check
MAX_GAP_S = 0.3  # anomalies closer in time are one detection
MIN_REPORTED_FRACTION = 0.7  # of the highest score, above which a limb is named in the finding
MAX_NAMED_LIMBS = 3  # more limbs are reported as the whole body


def detect_unlikely_motion(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each anomalous interval, measured by its peak anomaly score, and an error for a corrupted clip."""
    predictions, joint_motion = context.require_predictions(), context.joint_motion
    anomaly_scores = apply_mean_filter(predictions.anomaly_scores, SMOOTHING_RADIUS)
    pose_scores = apply_morphological_opening(predictions.get_logits("pose"), OPENING_RADIUS) / LOGITS_PER_ANOMALY_SCORE
    for signal, role in enumerate(SIGNAL_ROLES if joint_motion.canonical else ()):
        limb_scores = anomaly_scores[:, LIMBS.index(LIMB_BY_ROLE[role])]
        np.maximum(limb_scores, pose_scores[:, signal], out=limb_scores)
    anomaly_scores = resample_to_clip_rate(anomaly_scores, len(joint_motion), joint_motion.fps)
    for interval in find_runs(
        anomaly_scores.max(axis=1) > thresholds.warning / 2, max_gap=joint_motion.count_samples(MAX_GAP_S)
    ):
        peak_scores = anomaly_scores[interval.indices].max(axis=0)
        limbs = [
            LIMBS[limb]
            for limb in np.argsort(-peak_scores)
            if peak_scores[limb] > MIN_REPORTED_FRACTION * peak_scores.max()
        ]
        joints = tuple(
            j for limb in limbs for j in range(len(joint_motion.bone_names)) if joint_motion.get_limb(j) == limb
        )
        if joints:
            subject = (
                "The whole body" if len(limbs) > MAX_NAMED_LIMBS else "The " + " and ".join(limbs).replace("_", " ")
            )
            magnitude = float(peak_scores.max())
            message = f"{subject} move{'s' * (len(limbs) not in (2, 3))} unlike both captured and keyframed motion"
            peak_index = interval.find_peak(anomaly_scores[interval.indices].max(axis=1))
            yield Detection(interval, joints, magnitude, magnitude, "x", message, peak_index=peak_index)
    if predictions.verdict == "corrupted":
        yield _describe_corrupted_clip(context, predictions)


def _describe_corrupted_clip(context: CheckContext, predictions: ModelPredictions) -> Detection:
    """Return the error of a clip with the verdict `corrupted`, from its first corrupted window to its last."""
    joint_motion, starts = context.joint_motion, predictions.window_starts[predictions.is_corrupted]
    first, last = (round(frame * joint_motion.fps / MODEL_FPS) for frame in (starts[0], starts[-1] + WINDOW_LENGTH))
    sigma = float(np.median(-predictions.sigmas[predictions.is_corrupted].max(axis=1)))
    message = (
        f"Most of the clip is {sigma:.0f} sigma from both captured and keyframed motion; check its speed and noise"
    )
    return Detection(
        Interval(first, min(last, len(joint_motion) - 1)), (0,), 0.0, sigma, "sigma", message, is_error=True
    )


# Anomaly score (normalised negative log-likelihood). Keyframed motion departs further from the training data.
UNLIKELY_MOTION = Check(
    "unlikely_motion",
    detect_unlikely_motion,
    mocap=Thresholds(3, 8),
    game=Thresholds(4, 12),
    stylised=Thresholds(8, np.inf),
)
