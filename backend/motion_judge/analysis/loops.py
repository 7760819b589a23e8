"""Measures the discontinuity between the end and the start of a clip."""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.rig.joint_motion import JointMotion

_MAX_CLOSED_GAP = 0.35  # degrees, mean over joints; a smaller gap is unlikely to be a coincidence
_MAX_CLOSED_GAP_FRACTION = 0.02  # of the range of motion; keeps a nearly static clip from counting as closed
_CANDIDATE_STEP_FACTOR = 2  # multiple of the adjacent steps; allows for an omitted last frame
_CANDIDATE_MARGIN = 2  # degrees; admits clips that are static at both ends
_TYPICAL_CHANGE_PERCENTILE = 75  # step changes up to this percentile are normal motion, not a gap


@dataclass(frozen=True)
class LoopSeam:
    """Discontinuities at the loop seam. Arrays have shape (joints,), and angles are in degrees."""

    pose_gaps: FloatArray  # rotation discontinuity at the seam
    velocity_gaps: FloatArray  # velocity change at the seam in excess of the clip's maximum, in degrees per 1/30 s
    mean_range_of_motion: float  # the mean of the joints' ranges of movement

    @property
    def is_closed(self) -> bool:
        """Whether the mean pose gap is small enough to indicate an intentional loop."""
        return bool(self.pose_gaps.mean() < min(_MAX_CLOSED_GAP, _MAX_CLOSED_GAP_FRACTION * self.mean_range_of_motion))


def is_loop_candidate(joint_motion: JointMotion) -> bool:
    """Return whether the end poses are close enough to justify the cost of `measure_seam`."""
    boundary_rotations = joint_motion.slice_samples([-2, -1, 0, 1]).local_rotations
    last_step, gap, first_step = rot.compute_angle(boundary_rotations[:-1], boundary_rotations[1:]).mean(axis=1)
    return bool(gap < _CANDIDATE_STEP_FACTOR * max(last_step, first_step) + np.radians(_CANDIDATE_MARGIN))


def measure_seam(joint_motion: JointMotion) -> LoopSeam:
    """Measure the seam, assuming that the last frame repeats or precedes the first, whichever fits better."""
    local_rotations = joint_motion.local_rotations

    def compute_steps(rotations: FloatArray) -> FloatArray:
        return np.degrees(rot.quat_to_rotvec(rot.get_relative_quats(rotations[:-1], rotations[1:])))

    def measure_chunk(chunk: slice) -> tuple[FloatArray, ...]:
        steps = compute_steps(local_rotations[chunk])
        deviations = rot.compute_angle(local_rotations[0], local_rotations[chunk])
        return rot.compute_norm(steps), rot.compute_norm(np.diff(steps, axis=0)), deviations

    step_sizes, step_changes, deviations = map_chunks(measure_chunk, len(joint_motion), margin=2)
    last_step, seam_step, first_step = compute_steps(local_rotations[[-2, -1, 0, 1]])
    typical_change = np.percentile(step_changes, _TYPICAL_CHANGE_PERCENTILE, axis=0) if len(step_changes) else 0
    # A joint whose steps change by more than their size is noisy, and its noise must not excuse a gap.
    typical_change = typical_change * (typical_change < np.percentile(step_sizes, _TYPICAL_CHANGE_PERCENTILE, axis=0))
    # If the repeated frame is omitted, the seam step should match its neighbours within `typical_change`.
    seam_changes = rot.compute_norm(seam_step - (first_step + last_step) / 2)
    gaps_if_omitted, gaps_if_repeated = np.maximum(seam_changes - typical_change, 0), rot.compute_norm(seam_step)
    is_omitted = seam_changes.sum() < gaps_if_repeated.sum()
    max_changes = step_changes.max(axis=0, initial=0)
    excess_changes = rot.compute_norm(first_step - last_step) / (2 if is_omitted else 1) - max_changes
    return LoopSeam(
        pose_gaps=gaps_if_omitted if is_omitted else gaps_if_repeated,
        velocity_gaps=np.maximum(excess_changes, 0) * joint_motion.fps / 30,
        mean_range_of_motion=float(np.degrees(deviations.max(axis=0).mean())),
    )
