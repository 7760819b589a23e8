"""Blends the end of a loop into its start, which does not change."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import smoothstep

BLEND_S = (0.5, 2.0, 0.25)  # by attempt
SPEED_BLEND_S = 0.2
CLOSURE_TOLERANCE = 0.002  # radians or body sizes: a bone with a smaller gap is not changed
MIN_TRAVEL_DISTANCE = 0.25  # body sizes: a larger horizontal root gap is intended root motion


def close_loop(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig whose last sample equals its first, or precedes it by one step if that is clearly closer."""
    joint_motion, editable_rig, sample_count = analysis.joint_motion, editable_rig.copy(), len(editable_rig)
    if sample_count < 5:
        return editable_rig
    blend_length = min(joint_motion.count_samples(targets[0].blend_s or BLEND_S[targets[0].attempt]), sample_count - 2)
    speed_blend_length = min(max(joint_motion.count_samples(SPEED_BLEND_S), 3), sample_count - 2)
    rotations, positions = editable_rig.rotations, editable_rig.positions

    def compute_delta(first: int, second: int) -> FloatArray:
        """Return the (bones, 6) rotation vectors and translations from sample `first` to sample `second`."""
        rotation_vector = rot.quat_to_rotvec(rot.get_relative_quats(rotations[first], rotations[second]))
        return np.concatenate([rotation_vector, positions[second] - positions[first]], axis=-1)

    def add_weighted_deltas(weights: FloatArray, deltas: FloatArray) -> None:
        sample_slice = slice(sample_count - len(weights), sample_count)
        deltas = deltas * (rot.compute_norm(deltas.reshape(-1, 2, 3)) > CLOSURE_TOLERANCE).repeat(3, axis=1)
        scaled = weights[:, None, None] * deltas
        rotations[sample_slice] = rot.multiply_quats(rotations[sample_slice], rot.rotvec_to_quat(scaled[..., :3]))
        positions[sample_slice] += scaled[..., 3:]

    gap, step = compute_delta(-1, 0), (compute_delta(0, 1) + compute_delta(-2, -1)) / 2
    omitted_error, repeated_error = (
        np.abs(delta[list(editable_rig.joint_bones), :3]).sum() for delta in (gap - step, gap)
    )
    if omitted_error < 0.8 * repeated_error:
        gap -= step
    if rot.compute_norm(gap[0, 3::2]) > MIN_TRAVEL_DISTANCE:
        gap[0, 3::2] = 0
    add_weighted_deltas(smoothstep(np.arange(1, blend_length + 1) / blend_length), gap)
    if analysis.is_declared_loop or targets[0].is_exact:
        # Only the excess over the clip's own acceleration counts as a discontinuity.
        velocity_gap = compute_delta(0, 1) - compute_delta(-2, -1)
        max_acceleration = np.maximum(
            *(np.abs(compute_delta(b, c) - compute_delta(a, b)) for a, b, c in ((0, 1, 2), (-3, -2, -1)))
        )
        fractions = np.arange(1, speed_blend_length + 1) / speed_blend_length
        weights = fractions**2 * (fractions - 1)
        add_weighted_deltas(
            weights / -weights[-2], np.sign(velocity_gap) * np.maximum(np.abs(velocity_gap) - 2 * max_acceleration, 0)
        )
    return editable_rig
