"""Detects a one-frame discontinuity in a joint's rotation, offset or scale, and a rotation by a full turn."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds, conjugate_verb
from motion_judge.checks.joint_weights import apply_perceptual_weights
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.filters import apply_maximum_filter, apply_median_filter, get_subsample_slice
from motion_judge.motion.intervals import Interval, find_runs

DEGREES_PER_BODY_SIZE = 130.0  # converts a root translation to the rotation that moves a hand equally far
TWIST_WEIGHT = 0.4  # rotation about a limb's long axis moves only its skin
# Weight of a step discontinuity, which keyframed motion uses to snap into a pose. A spike always has weight 1.
SNAP_WEIGHT = {"mocap": 1.0, "game": 0.5, "stylised": 0.3}
MIN_CLIP_STRIDES = 5  # the window of the median that predicts each delta
MAX_GAP_STRIDES = 2  # joins the two edges of a spike into one detection
MEDIAN_RADIUS_STRIDES = 2  # the smallest median that rejects both edges of a spike
PROBABILITY_GAIN = 1.6  # with the offset, maps probabilities of 0.25 to 0.875 to confidences of 0 to 1
PROBABILITY_OFFSET = 0.4  # dimensionless; see PROBABILITY_GAIN
CUT_GAIN = 5  # with the offset, maps 30% to 50% of joints jumping at once to a cut weight of 0 to 1
CUT_OFFSET = 1.5  # dimensionless; see CUT_GAIN
MAX_REVERSAL_COSINE = -0.7  # between consecutive residuals; separates a return from a change of direction
SPIKE_OFFSET = 1.6  # with the gain, maps neighbouring residuals of 15% to 40% of a spike to weights of 1 to 0
SPIKE_GAIN = 4  # dimensionless; see SPIKE_OFFSET
ISOLATION_OFFSET = 1.25  # with the gain, maps background changes of 12.5% to 62.5% of a jump to scores of 1 to 0
ISOLATION_GAIN = 2  # dimensionless; see ISOLATION_OFFSET
MIN_SETTLED_ALIGNMENT = 0.7  # quaternion product with the mean rotation: within about 90 degrees of it
MAX_FULL_TURN_STEP = 140.0  # degrees in one sample; a larger step is a jump, whose direction is unknown
# The magnitude of a full turn whose far half takes 1 s; `joint_limit` reports a joint that stays out of range longer.
# It is lower for an upper arm, the one bone that a real body can swing in a full circle.
FULL_TURN_MAGNITUDE, ARM_CIRCLE_MAGNITUDE = 12.0, 4.5
BACKGROUND_RADIUS_STRIDES = 4  # a median this wide is unaffected by the pop itself


def detect_pops(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each pop. The magnitude is the weighted deviation from the median delta rotation, in degrees."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    if len(joint_motion) < MIN_CLIP_STRIDES * stride:
        raise CheckSkipped("the clip is under a sixth of a second long")
    magnitudes, residual_norms = context.measure_in_chunks(lambda chunk: _measure_pops(chunk, thresholds))
    joint_by_column = [*range(len(joint_motion.bone_names)), 0]
    for interval in find_runs(magnitudes.max(axis=1) > thresholds.warning / 2, max_gap=MAX_GAP_STRIDES * stride):
        column_magnitudes = magnitudes[interval.indices].max(axis=0)
        worst_column = int(column_magnitudes.argmax())
        joints = tuple(
            dict.fromkeys(
                joint_by_column[j]
                for j in np.argsort(-column_magnitudes)
                if column_magnitudes[j] > column_magnitudes[worst_column] / 2
            )
        )
        value, unit = float(residual_norms[interval.indices, worst_column].max()), "°"
        if worst_column == len(joint_motion.bone_names):
            value, unit = value / DEGREES_PER_BODY_SIZE * joint_motion.body_size_cm, "cm"
        amount = f"{'up to ' * (len(joints) > 1)}{value:.0f}{' ' * (unit == 'cm')}{unit}"
        peak_indices = (
            np.flatnonzero(magnitudes[interval.indices].max(axis=1) > column_magnitudes[worst_column] / 2)
            + interval.start
        )
        message = f"{context.format_bone_names(joints)} {conjugate_verb('jump', joints)} {amount} in one frame"
        yield Detection(
            Interval(int(peak_indices[0]), int(peak_indices[-1]) + stride),
            joints,
            float(column_magnitudes[worst_column]),
            value,
            unit,
            message,
        )
    yield from _detect_deformation_pops(context, thresholds)
    yield from _detect_full_turns(context)


def _detect_deformation_pops(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each jump in a joint's offset from its parent or in its scale."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    if (deltas := context.deformation_deltas) is None:
        return
    residuals = deltas - apply_median_filter(deltas, MEDIAN_RADIUS_STRIDES, stride)
    norms = rot.compute_norm(residuals)
    steps = norms * _compute_spike_isolation(deltas, norms, stride) * SNAP_WEIGHT[context.preset]
    magnitudes = np.maximum(steps, _measure_spikes(residuals, norms, stride)) * DEGREES_PER_BODY_SIZE
    for run in find_runs(magnitudes.max(axis=1) > thresholds.warning / 2, max_gap=MAX_GAP_STRIDES * stride):
        column = int(magnitudes[run.indices].max(axis=0).argmax())
        is_scale, joint = divmod(column, len(joint_motion.bone_names))
        cm = float(norms[run.indices, column].max()) * joint_motion.body_size_cm
        change = "changes its scale" if is_scale else f"jumps {cm:.0f} cm against its parent"
        message = f"{joint_motion.bone_names[joint]} {change} in one frame"
        yield Detection(
            Interval(run.start, run.end + stride), (joint,), float(magnitudes[run.indices].max()), cm, "cm", message
        )


def _detect_full_turns(context: CheckContext) -> Iterator[Detection]:
    """Yield each rotation that takes the long way round. No joint of a body can make a full turn against its parent.

    After a full turn, a quaternion with continuous signs has the opposite sign.
    """
    joint_motion = context.joint_motion
    if joint_motion.canonical is None:
        return
    local = context.local_rotations
    means = rot.compute_mean_rotation(local[get_subsample_slice(len(local))])
    (alignments,) = map_chunks(lambda chunk: (rot.dot(local[chunk], means),), len(local))
    has_both_signs = (alignments.max(axis=0) > MIN_SETTLED_ALIGNMENT) & (
        alignments.min(axis=0) < -MIN_SETTLED_ALIGNMENT
    )
    for joint in np.flatnonzero(has_both_signs[1:]) + 1:
        settled = np.flatnonzero(np.abs(alignments[:, joint]) > MIN_SETTLED_ALIGNMENT)
        for index in np.flatnonzero(np.diff(np.sign(alignments[settled, joint]))):
            interval = Interval(int(settled[index]), int(settled[index + 1]))
            steps = np.degrees(
                rot.compute_angle(local[interval.indices, joint][1:], local[interval.indices, joint][:-1])
            )
            if steps.max() < MAX_FULL_TURN_STEP:
                message = f"{joint_motion.bone_names[joint]} makes a full turn, as between Euler keys 360° apart"
                is_upper_arm = joint_motion.roles[joint].endswith("upper_arm")
                magnitude = (
                    (ARM_CIRCLE_MAGNITUDE if is_upper_arm else FULL_TURN_MAGNITUDE) * joint_motion.fps / len(steps)
                )
                yield Detection(interval, (int(joint),), magnitude, 360.0, "°", message)


def _measure_pops(context: CheckContext, thresholds: Thresholds) -> tuple[FloatArray, FloatArray]:
    """Return the weighted magnitudes and the residual norms in degrees, each (samples - stride, joints + 1)."""
    joint_motion, stride = context.joint_motion, context.joint_motion.difference_stride
    root_deltas = (joint_motion.positions[stride:, :1] - joint_motion.positions[:-stride, :1]) * DEGREES_PER_BODY_SIZE
    deltas = np.concatenate([context.delta_rotations, root_deltas], axis=1)  # the last column is the root's translation
    joint_by_column = [*range(len(joint_motion.bone_names)), 0]
    residuals = deltas - apply_median_filter(deltas, MEDIAN_RADIUS_STRIDES, stride)
    residual_norms = rot.compute_norm(residuals)
    if joint_motion.canonical and residual_norms.max() <= thresholds.warning / 2:  # no weight exceeds 1
        return np.zeros_like(residual_norms), residual_norms
    probabilities = apply_maximum_filter(context.get_fault_probabilities("pop"), stride)[:-stride, joint_by_column]
    confidences = np.clip(PROBABILITY_GAIN * probabilities - PROBABILITY_OFFSET, 0, 1)
    lacks_prediction = np.isnan(probabilities[0])
    confidences[:, lacks_prediction] = _compute_spike_isolation(
        deltas[:, lacks_prediction], residual_norms[:, lacks_prediction], stride
    )
    # A few joints may snap intentionally. Many joints at once indicate a cut.
    cut_weights = np.clip(
        (residual_norms * confidences > thresholds.warning / 2).mean(axis=1, keepdims=True) * CUT_GAIN - CUT_OFFSET,
        0,
        1,
    ) * bool(joint_motion.canonical)
    magnitudes = np.maximum(
        residual_norms * confidences * np.maximum(SNAP_WEIGHT[context.preset], cut_weights),
        _measure_spikes(residuals, residual_norms, stride),
    )
    if (half_deltas := context.half_stride_delta_rotations) is not None:
        half_deltas = half_deltas - apply_median_filter(half_deltas, MEDIAN_RADIUS_STRIDES, stride // 2)
        half_spikes = _measure_spikes(half_deltas, rot.compute_norm(half_deltas), stride // 2)[: len(magnitudes)]
        magnitudes[:, :-1] = magnitudes[:, :-1].clip(min=half_spikes)
    is_limb = np.array([*(role.endswith(("arm", "hand", "leg")) for role in joint_motion.roles), False])
    residuals[:, is_limb, 1] *= TWIST_WEIGHT
    visibility_weights = rot.compute_norm(residuals) / np.maximum(residual_norms, 1e-6)
    return to_float32(
        apply_perceptual_weights(magnitudes, joint_motion, joint_by_column, thresholds, visibility_weights)
    ), residual_norms


def _shift_samples(values: FloatArray, offset: int) -> FloatArray:
    """Return an array whose row `i` is `values[i + offset]`, or zero where that index is out of range."""
    zeros = np.zeros((min(abs(offset), len(values)), *values.shape[1:]), values.dtype)
    return np.concatenate([values[offset:], zeros] if offset > 0 else [zeros, values[:offset]])


def _measure_spikes(residuals: FloatArray, residual_norms: FloatArray, stride: int) -> FloatArray:
    """Return the (samples, joints) degrees of residuals that reverse after one stride and are isolated."""
    next_norms = _shift_samples(residual_norms, stride)
    reverses = rot.dot(residuals, _shift_samples(residuals, stride)) < MAX_REVERSAL_COSINE * residual_norms * next_norms
    amplitudes = np.minimum(residual_norms, next_norms) * reverses
    neighbor_norms = np.maximum(_shift_samples(residual_norms, -stride), _shift_samples(residual_norms, 2 * stride))
    spikes = amplitudes * np.clip(SPIKE_OFFSET - SPIKE_GAIN * neighbor_norms / np.maximum(amplitudes, 1e-6), 0, 1)
    return np.maximum(spikes, _shift_samples(spikes, -stride))


def _compute_spike_isolation(deltas: FloatArray, residual_norms: FloatArray, stride: int) -> FloatArray:
    """Return (samples, joints) scores from 0 to 1 for how far a residual exceeds the surrounding acceleration.

    This replaces the fault network for joints outside its input. A fast natural stroke accelerates over several frames.
    """
    accelerations = rot.compute_norm(deltas - _shift_samples(deltas, -stride))
    accelerations[:stride] = accelerations[stride : 2 * stride]
    return np.clip(
        ISOLATION_OFFSET
        - ISOLATION_GAIN
        * apply_maximum_filter(apply_median_filter(accelerations, BACKGROUND_RADIUS_STRIDES, stride), stride)
        / np.maximum(residual_norms, 1e-6),
        0,
        1,
    )


# Degrees in 1/30 s. Smaller residuals occur at natural impacts.
POP = Check("pop", detect_pops, mocap=Thresholds(10, 21), game=Thresholds(12, 24), stylised=Thresholds(20, 45))
