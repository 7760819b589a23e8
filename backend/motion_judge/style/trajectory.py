"""The ground path, heading and foot contacts of a clip, which condition the flow and which style preserves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.joint_frames import LEFT, UP

CONTROL_CHANNELS = (
    "velocity.left",
    "velocity.forward",
    "turn",
    *(f"{quantity}.{side}" for quantity in ("contact", "cosine", "sine") for side in ("left", "right")),
)
PATH_SMOOTHING_SECONDS, HEADING_SMOOTHING_SECONDS = 0.25, 0.3  # long enough to remove the sway of each step
MIN_SPEED = 0.25  # leg lengths per second; slower motion counts as stationary
MAX_STEP_SECONDS = 0.6  # the phase of a foot stops advancing this long after a contact starts or ends


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A smooth path over the ground, in leg lengths with Y up."""

    path: FloatArray  # (samples, 3); Y is the ground height
    heading: FloatArray  # (samples,) radians about Y from +Z, unwrapped
    contact_mask: BoolArray  # (samples, 2) left foot, right foot
    fps: float
    is_loop: bool = False  # the last sample repeats the first

    def __len__(self) -> int:
        return len(self.path)

    @cached_property
    def heading_rotations(self) -> FloatArray:
        """The (samples, 4) quaternions of `heading`."""
        return rot.rotvec_to_quat(self.heading[:, None] * UP)

    @cached_property
    def velocity(self) -> FloatArray:
        """The (samples, 2) leftward and forward velocity, in leg lengths per second."""
        return rot.rotate_vectors(rot.invert_quats(self.heading_rotations), np.gradient(self.path, axis=0) * self.fps)[
            :, ::2
        ]

    @cached_property
    def phases(self) -> FloatArray:
        """The (samples, 2) gait phase of each foot: 0 at touchdown, pi at lift-off, and 2 pi at the next touchdown."""
        margin = len(self) - 1 if self.is_loop else 0  # a loop is the middle one of three cycles
        mask = self.contact_mask[np.arange(-margin, len(self) + margin) % (margin or len(self))]
        phases = np.column_stack([_compute_foot_phase(foot, MAX_STEP_SECONDS * self.fps) for foot in mask.T])
        return phases[margin : margin + len(self)]

    @cached_property
    def travel_direction(self) -> FloatArray:
        """The (samples, 2) leftward and forward direction of travel. Its norm falls to 0 below `MIN_SPEED`."""
        return self.velocity / (rot.dot(self.velocity, self.velocity)[:, None] ** 2 + MIN_SPEED**4) ** 0.25

    @property
    def locomotion_weight(self) -> FloatArray:
        """A (samples,) weight from 0 when stationary to 1 when moving."""
        return rot.dot(self.travel_direction, self.travel_direction)

    def compute_controls(self) -> FloatArray:
        """Return the (samples, CONTROL_CHANNELS) controls of the flow, each of about unit magnitude."""
        turn_rate = np.gradient(self.heading) * self.fps
        columns = self.velocity.clip(-7, 7), turn_rate.clip(-5, 5), 2.0 * self.contact_mask - 1
        return np.column_stack([*columns, np.cos(self.phases), np.sin(self.phases)]).astype(np.float32)

    def slice_samples(self, indices: slice | list[int]) -> "Trajectory":
        return Trajectory(self.path[indices], self.heading[indices], self.contact_mask[indices], self.fps)

    def resample_to_model_rate(self, times: FloatArray) -> "Trajectory":
        """Interpolate at the fractional sample indices `times`, which must be 1/30 s apart."""
        indices = np.arange(len(self))
        path = np.column_stack([np.interp(times, indices, axis) for axis in self.path.T])
        contact_mask = self.contact_mask[np.rint(times).astype(int)]
        return Trajectory(path, np.interp(times, indices, self.heading), contact_mask, MODEL_FPS, self.is_loop)


def compute_pelvis_position(canonical: CanonicalMotion) -> FloatArray:
    """Return the (samples, 3) midpoint of the hip joints, which is more consistent across rigs than the hips bone."""
    return (canonical.get_position("left_upper_leg") + canonical.get_position("right_upper_leg")) / 2


def extract_trajectory(
    canonical: CanonicalMotion, contact_mask: BoolArray, sole_heights: FloatArray, is_loop: bool
) -> Trajectory:
    """Return the trajectory of `canonical`. The (samples, 2) `sole_heights` during contact define the ground height."""
    path = _smooth_values(
        compute_pelvis_position(canonical).astype(float), PATH_SMOOTHING_SECONDS * canonical.fps, is_loop
    )
    contact_indices = np.flatnonzero(contact_mask.any(axis=1))
    contact_heights = np.where(contact_mask, sole_heights, np.inf).min(axis=1)[contact_indices]
    ground = (
        np.interp(np.arange(len(canonical)), contact_indices, contact_heights)
        if len(contact_indices)
        else np.full(len(canonical), sole_heights.min())
    )
    path[:, 1] = apply_whittaker_smoothing(ground, PATH_SMOOTHING_SECONDS * canonical.fps)
    left = 2 * rot.rotate_vectors(canonical.get_rotation("hips"), LEFT) + rot.rotate_vectors(
        canonical.get_rotation("chest"), LEFT
    )
    heading = np.unwrap(np.arctan2(-left[:, 2], left[:, 0]).astype(float))
    heading = _smooth_values(heading, HEADING_SMOOTHING_SECONDS * canonical.fps, is_loop)
    return Trajectory(path, heading, contact_mask, canonical.fps, is_loop)


def _smooth_values(values: FloatArray, scale: float, is_loop: bool) -> FloatArray:
    """Smooth `values` over `scale` samples. A loop is smoothed as the middle one of five cycles."""
    if not is_loop:
        return apply_whittaker_smoothing(values, scale)
    cycles = np.concatenate([values[:-1] + cycle * (values[-1] - values[0]) for cycle in range(-2, 3)])
    return apply_whittaker_smoothing(cycles, scale)[2 * len(values) - 2 : 3 * len(values) - 2]


def _compute_foot_phase(contact_mask: BoolArray, max_samples: float) -> FloatArray:
    """Return the (samples,) gait phase of one foot. A stance or swing cut by the clip's end gets the median length."""
    phase = np.empty(len(contact_mask))
    for offset, mask in ((0, contact_mask), (np.pi, ~contact_mask)):
        runs = list(find_runs(mask))
        complete_lengths = [run.length for run in runs if run.start > 0 and run.end < len(mask) - 1]
        median_length = float(np.median(complete_lengths)) if complete_lengths else np.inf
        for run in runs:
            elapsed = np.arange(run.length) + 0.5
            remaining = run.length - elapsed
            missing_length = median_length - run.length if run.length < 1.2 * median_length else np.inf
            elapsed = np.minimum(elapsed + (max(missing_length, 0) if run.start == 0 else 0), max_samples)
            remaining = np.minimum(remaining + (max(missing_length, 0) if run.end == len(mask) - 1 else 0), max_samples)
            phase[run.indices] = offset + np.pi * elapsed / (elapsed + remaining)
    return phase
