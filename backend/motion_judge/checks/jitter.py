"""Detects high-frequency noise in a joint's rotation, offset or scale, or in the root's position."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds, conjugate_verb
from motion_judge.checks.joint_weights import apply_perceptual_weights
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, apply_median_filter, apply_morphological_opening, pad_edges
from motion_judge.motion.intervals import find_runs

DEGREES_PER_BODY_SIZE = 75.0  # converts a translation to the rotation that shakes an elbow or a knee as far
DIFFERENCE_ORDER = 3  # of the delta rotations, so order 4 of the angles, which suppresses motion under 5 Hz
WHITE_NOISE_GAIN = 70**0.5  # RMS gain of a fourth difference on white noise
MEDIAN_TO_RMS_RATIO = 0.89  # for the norm of a 3D standard normal vector
MIN_CLIP_STRIDES = 13  # about 0.4 s; shorter clips leave too few samples after differencing
MAX_GAP_S = 0.2  # runs of jitter closer in time are one detection
MIN_REPORTED_FRACTION = 0.7  # of the largest magnitude, above which a joint is named in the finding
AMPLITUDE_PERCENTILE = 75  # reports the sustained amplitude, not the peak
PROBABILITY_RADIUS_STRIDES = 3  # smooths the network's output over about 0.2 s
PROBABILITY_GAIN = 2  # with the offset, maps probabilities of 0.3 to 0.8 to confidences of 0 to 1
PROBABILITY_OFFSET = 0.6  # dimensionless; see PROBABILITY_GAIN
OPENING_RADIUS_S = 0.13  # noise that lasts less than twice this long is an impact
MEDIAN_RADIUS_STRIDES = 7  # half a second in total, which rejects the five-frame response to one pop
OSCILLATION_RADIUS_STRIDES = 10  # averages over enough reversals to separate noise from one stroke
OSCILLATION_GAIN = 6  # with the offset, maps mean cosines of -0.25 to -0.42 to scores of 0 to 1
OSCILLATION_OFFSET = 1.5  # dimensionless; see OSCILLATION_GAIN


def detect_jitter(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval of jitter. The magnitude is the weighted noise amplitude in degrees."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    if len(joint_motion) < MIN_CLIP_STRIDES * stride:
        raise CheckSkipped("the clip is under 0.4 s long")
    magnitudes, amplitudes = context.measure_in_chunks(lambda chunk: _measure_jitter(chunk, thresholds))
    for interval in find_runs(
        magnitudes.max(axis=1) > thresholds.warning / 2, max_gap=joint_motion.count_samples(MAX_GAP_S)
    ):
        joint_magnitudes = magnitudes[interval.indices].max(axis=0)
        min_magnitude = min(thresholds.warning, MIN_REPORTED_FRACTION * joint_magnitudes.max())
        joints = tuple(int(joint) for joint in np.argsort(-joint_magnitudes) if joint_magnitudes[joint] > min_magnitude)
        degrees = float(np.percentile(amplitudes[interval.indices, joints[0]], AMPLITUDE_PERCENTILE))
        names = context.format_bone_names(joints)
        message = f"{names} {conjugate_verb('tremble', joints)} by {degrees:.1f}° from frame to frame"
        yield Detection(interval, joints, float(joint_magnitudes.max()), degrees, "°", message)
    yield from _detect_translation_jitter(context, thresholds)


def _detect_translation_jitter(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval of noise in the root's position, or in a joint's offset or scale."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    deltas = joint_motion.positions[stride:, :1] - joint_motion.positions[:-stride, :1]
    if context.deformation_deltas is not None:
        deltas = np.concatenate([deltas, context.deformation_deltas], axis=1)
    amplitudes = _estimate_noise_amplitude(deltas, stride)
    if amplitudes.max() * DEGREES_PER_BODY_SIZE < thresholds.warning / 2:
        return
    magnitudes = apply_morphological_opening(
        amplitudes * _compute_oscillation_score(deltas, stride) * DEGREES_PER_BODY_SIZE,
        joint_motion.count_samples(OPENING_RADIUS_S),
    )
    max_gap = joint_motion.count_samples(MAX_GAP_S)
    for interval in find_runs(magnitudes.max(axis=1) > thresholds.warning / 2, max_gap=max_gap):
        column = int(magnitudes[interval.indices].max(axis=0).argmax())
        is_scale, joint = divmod(max(column - 1, 0), len(joint_motion.bone_names))
        cm = (
            float(np.percentile(amplitudes[interval.indices, column], AMPLITUDE_PERCENTILE)) * joint_motion.body_size_cm
        )
        change = "flickers in scale" if is_scale else f"shakes by {cm:.1f} cm"
        message = f"{joint_motion.bone_names[joint]} {change} from frame to frame"
        yield Detection(interval, (joint,), float(magnitudes[interval.indices].max()), cm, "cm", message)


def _measure_jitter(context: CheckContext, thresholds: Thresholds) -> tuple[FloatArray, FloatArray]:
    """Return the weighted magnitudes and the noise amplitudes in degrees, each (samples, joints)."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    amplitudes = _estimate_noise_amplitude(context.delta_rotations, stride)
    if joint_motion.canonical and amplitudes.max() <= thresholds.warning / 2:  # no weight exceeds 1
        return np.zeros_like(amplitudes), amplitudes
    probabilities = apply_mean_filter(context.get_fault_probabilities("jitter"), PROBABILITY_RADIUS_STRIDES * stride)
    confidences = np.clip(PROBABILITY_GAIN * probabilities - PROBABILITY_OFFSET, 0, 1)
    lacks_prediction = np.isnan(probabilities[0])
    confidences[:, lacks_prediction] = _compute_oscillation_score(context.delta_rotations[:, lacks_prediction], stride)
    if (half_deltas := context.half_stride_delta_rotations) is not None:
        half_amplitudes, half_confidences = (
            _estimate_noise_amplitude(half_deltas, stride // 2),
            _compute_oscillation_score(half_deltas, stride // 2),
        )
        use_half_stride = half_amplitudes * half_confidences > amplitudes * confidences
        amplitudes, confidences = (
            np.where(use_half_stride, half_amplitudes, amplitudes),
            np.where(use_half_stride, half_confidences, confidences),
        )
    return apply_perceptual_weights(
        apply_morphological_opening(amplitudes * confidences, joint_motion.count_samples(OPENING_RADIUS_S)),
        joint_motion,
        range(len(joint_motion.bone_names)),
        thresholds,
    ), amplitudes


def _estimate_noise_amplitude(delta_rotations: FloatArray, stride: int) -> FloatArray:
    """Return the (samples, joints) RMS noise in degrees, from `delta_rotations` over `stride` samples."""
    differences = delta_rotations
    for _ in range(DIFFERENCE_ORDER):
        differences = differences[stride:] - differences[:-stride]
    amplitudes = apply_median_filter(rot.compute_norm(differences), MEDIAN_RADIUS_STRIDES, stride) / (
        WHITE_NOISE_GAIN * MEDIAN_TO_RMS_RATIO
    )
    return pad_edges(amplitudes, 2 * stride, 2 * stride)


def _compute_oscillation_score(delta_rotations: FloatArray, stride: int) -> FloatArray:
    """Return (samples, joints) scores from 0 to 1 for how consistently the angular acceleration reverses.

    This replaces the fault network for joints outside its input. Under white noise, consecutive accelerations have a
    mean cosine near -0.55. Running, waving and linear keys give zero or more.
    """
    directions = rot.normalize_vectors(delta_rotations[stride:] - delta_rotations[:-stride])
    negated_cosines = -apply_mean_filter(
        rot.dot(directions[stride:], directions[:-stride]), OSCILLATION_RADIUS_STRIDES * stride
    )
    return pad_edges(np.clip(negated_cosines * OSCILLATION_GAIN - OSCILLATION_OFFSET, 0, 1), stride, 2 * stride)


# Degrees of RMS noise. Lower amplitudes occur in clean optical capture.
JITTER = Check(
    "jitter", detect_jitter, mocap=Thresholds(1.1, 2.4), game=Thresholds(1.2, 2.6), stylised=Thresholds(2, 5)
)
