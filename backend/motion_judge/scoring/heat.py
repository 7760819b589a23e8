"""Combines detections and model predictions into heat per sample and limb, and heat into the score."""

from collections.abc import Sequence

import numpy as np

from motion_judge.checks.context import CheckContext
from motion_judge.common.array_types import FloatArray
from motion_judge.inference.predictions import ModelPredictions, resample_to_clip_rate
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.rig.roles import LIMBS
from motion_judge.schema.config import CheckName
from motion_judge.schema.results import SEVERITIES, Finding
from motion_judge.scoring.findings import (
    DEFAULT_CHECK_SETTINGS,
    ERROR_HEAT,
    WARNING_HEAT,
    GradedDetection,
    get_suppression_mask,
)

HEAT_LANES = ("body", *LIMBS)
MAX_MODEL_HEAT = 0.3  # below the heat of a warning
HALF_HEAT_ANOMALY_SCORE = 2.5  # the anomaly score that gives half of MAX_MODEL_HEAT
FAULT_KIND_BY_CHECK: dict[CheckName, str] = {"pop": "pop", "jitter": "jitter", "joint_limit": "pose"}
# For each severity, the range of peak heat and the range of scores that it maps to.
SCORE_BANDS = (((0, WARNING_HEAT), (100, 80)), ((WARNING_HEAT, ERROR_HEAT), (79.9, 50)), ((ERROR_HEAT, 1), (49.9, 0)))
BRIEF_EXPONENT, LASTING_EXPONENT = 1.6, 0.8  # of the position in a band, for a one-frame and a whole-clip fault
ANOMALY_SMOOTHING_RADIUS = 2  # model frames: suppresses single-frame outliers


def compute_heat(context: CheckContext, detections: list[GradedDetection]) -> tuple[FloatArray, FloatArray]:
    """Return (samples, HEAT_LANES) heat from 0 to 1, and the (samples,) heat of the hottest detection.

    The sources of heat `h` combine as `1 - prod(1 - h)`. Only the second result lowers the score.
    """
    joint_motion = context.joint_motion
    complement = np.ones((len(joint_motion), len(HEAT_LANES)), np.float32)
    detection_heat = np.zeros(len(joint_motion), np.float32)
    for check in dict.fromkeys(graded.check for graded in detections):
        heat = np.zeros_like(complement)
        for graded in detections:
            if graded.check == check:
                lanes = [HEAT_LANES.index(joint_motion.get_limb(joint)) for joint in graded.detection.joints]
                heat[graded.detection.interval.indices, lanes] = np.maximum(
                    heat[graded.detection.interval.indices, lanes], graded.heat
                )
        complement *= 1 - heat
        np.maximum(detection_heat, heat.max(axis=1), out=detection_heat)
    if context.predictions:
        complement[:, 1:] *= 1 - _compute_model_heat(context, context.predictions)
    complement[:, 0] = complement.min(axis=1)
    return 1 - complement, detection_heat


def _compute_model_heat(context: CheckContext, predictions: ModelPredictions) -> FloatArray:
    """Return the (samples, LIMBS) heat from the flows and the fault network, at most `MAX_MODEL_HEAT`."""
    joint_motion, settings = context.joint_motion, context.analysis.settings.checks
    squared_scores = (
        np.maximum(
            resample_to_clip_rate(
                apply_mean_filter(predictions.anomaly_scores, ANOMALY_SMOOTHING_RADIUS),
                len(joint_motion),
                joint_motion.fps,
            ),
            0,
        )
        ** 2
    )
    evidence: list[tuple[CheckName, FloatArray]] = [
        ("unlikely_motion", squared_scores / (squared_scores + HALF_HEAT_ANOMALY_SCORE**2))
    ]
    evidence += zip(FAULT_KIND_BY_CHECK, context.measure_in_chunks(_get_limb_probabilities), strict=True)
    heat = np.zeros_like(squared_scores)
    for check, values in evidence:
        if settings.get(check, DEFAULT_CHECK_SETTINGS).enabled:
            np.maximum(heat, values, out=heat)
    for check_settings in settings.values():
        heat[get_suppression_mask(context.analysis, check_settings)] = 0
    return MAX_MODEL_HEAT * heat * (context.analysis.stepping != "blocking")


def _get_limb_probabilities(context: CheckContext) -> tuple[FloatArray, ...]:
    """Return one (samples, LIMBS) array of maximum fault probabilities per entry of `FAULT_KIND_BY_CHECK`."""
    joint_motion = context.joint_motion
    limbs = [joint_motion.get_limb(joint) for joint in range(len(joint_motion.bone_names))]
    probabilities = np.array([context.get_fault_probabilities(kind).T for kind in FAULT_KIND_BY_CHECK.values()])
    maxima = [np.fmax.reduce(probabilities[:, [own == limb for own in limbs]], axis=1, initial=0) for limb in LIMBS]
    return tuple(np.array(maxima).transpose(1, 2, 0))


def heat_to_score(body_heat: FloatArray, fps: float, findings: Sequence[Finding]) -> float:
    """Return a score from 0 to 100, rounded to 0.1, in the band of the most severe of `findings`.

    The peak of the (samples,) `body_heat` gives the position in the band. The longer the heat lasts, the faster the
    score falls through the band, so the score is continuous and monotonic in both.
    """
    level = max((SEVERITIES.index(finding.severity) for finding in findings), default=0)
    (low_heat, high_heat), (top_score, bottom_score) = SCORE_BANDS[level]
    peak = max(float(body_heat.max()), 1e-9)
    position = float(np.clip((peak - low_heat) / (high_heat - low_heat), 0, 1))
    persistence = (apply_mean_filter(body_heat, round(fps / 2)).max() + body_heat.mean()) / 2 / peak
    exponent = BRIEF_EXPONENT + (LASTING_EXPONENT - BRIEF_EXPONENT) * float(persistence)
    return round(top_score + (bottom_score - top_score) * position**exponent, 1)
