"""Plans the trajectory of generated motion: a path at constant speed, with the foot timing of the style clip."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import apply_whittaker_smoothing
from motion_judge.motion.intervals import find_runs
from motion_judge.style.trajectory import HEADING_SMOOTHING_SECONDS, MIN_SPEED, Trajectory

MAX_SPEED = 6.0  # leg lengths per second
CORNER_SMOOTHING_SECONDS = 0.3  # smoothing scale of the path's corners
STEP_DURATION_STD = 0.03  # as a fraction of the step duration
# (speeds, duty factors), from a slow walk to a sprint.
_DUTY_FACTOR_BY_SPEED = (0.3, 1.5, 2.3, 3.0, 5.0), (0.72, 0.6, 0.52, 0.34, 0.22)


@dataclass(frozen=True)
class Gait:
    """The timing of a walk or a run. The defaults describe a normal walk."""

    speed: float = 1.35  # leg lengths per second
    cycle_seconds: float = 1.15  # between consecutive touchdowns of one foot
    duty_factors: tuple[float, float] = (0.61, 0.61)  # fraction of the cycle in contact, per foot
    phase_offset: float = 0.5  # of the right foot's mid-stance after the left's, in cycles
    bearing: float = 0.0  # radians from the heading to the travel direction

    def scale_to_speed(self, speed: float) -> "Gait":
        """Return this gait at `speed`. Stride length and cadence each account for about half of the change."""
        duty_change = float(np.interp(speed, *_DUTY_FACTOR_BY_SPEED) - np.interp(self.speed, *_DUTY_FACTOR_BY_SPEED))
        left, right = (min(max(duty + duty_change, 0.18), 0.85) for duty in self.duty_factors)
        return Gait(
            speed,
            max(self.cycle_seconds * (self.speed / speed) ** 0.45, 0.45),
            (left, right),
            self.phase_offset,
            self.bearing,
        )


def estimate_gait(trajectory: Trajectory) -> Gait | None:
    """Estimate the gait of `trajectory`. Return None if either foot changes contact fewer than twice while moving."""
    moving_mask = trajectory.locomotion_weight > 0.5
    changes = (np.diff(trajectory.contact_mask, axis=0) & moving_mask[1:, None]).sum(axis=0)
    if changes.min() < 2:
        return None
    cycles = []
    for foot in trajectory.contact_mask.T:
        for mask in (foot, ~foot):
            starts = np.array(
                [interval.start for interval in find_runs(mask) if interval.start and moving_mask[interval.start]]
            )
            cycles += np.diff(starts).tolist()
    cycle = float(np.median(cycles)) if cycles else 4 * moving_mask.sum() / changes.sum()
    left, right = trajectory.contact_mask[moving_mask].mean(axis=0).clip(0.18, 0.85).tolist()
    # The phase offset is the circular mean of the offsets between neighbouring left and right stances.
    left_centres, right_centres = (
        np.array([sum(interval) / 2 for interval in find_runs(foot)]) for foot in trajectory.contact_mask.T
    )
    offsets = (right_centres[:, None] - left_centres).ravel() / cycle
    phase_offset = np.angle(np.exp(2j * np.pi * offsets[np.abs(offsets) < 1]).sum() - 0.5) / (2 * np.pi) % 1
    sideways, forwards = trajectory.travel_direction[moving_mask].mean(axis=0)
    has_constant_direction = np.hypot(sideways, forwards) > 0.6
    return Gait(
        speed=max(float(np.median(rot.compute_norm(trajectory.velocity[moving_mask]))), MIN_SPEED),
        cycle_seconds=min(max(cycle / trajectory.fps, 0.45), 3.0),
        duty_factors=(left, right),
        phase_offset=float(np.clip(phase_offset, 0.3, 0.7)),
        bearing=float(np.arctan2(sideways, forwards)) if has_constant_direction else 0.0,
    )


def compute_path_length(points: FloatArray) -> float:
    return float(rot.compute_norm(np.diff(points, axis=0)).sum())


def check_speed(speed: float, seconds: float) -> None:
    if not MIN_SPEED <= speed <= MAX_SPEED:
        low, high = speed * seconds / MAX_SPEED, speed * seconds / MIN_SPEED
        raise JudgeError(
            f"The path is {speed * seconds:.3g} leg lengths long, which cannot be walked or run in {seconds:g} s. "
            f"Give {low:.3g} to {high:.3g} s, or check the path's units."
        )


class TrajectoryPlan:
    """Constant-speed travel along (n, 3) level `points` in leg lengths, which can be sampled at any frame rate."""

    SAMPLE_RATE = 120.0
    MARGIN_SECONDS = 3.0  # straight extrapolation before the start and after the end

    def __init__(self, points: FloatArray, seconds: float, gait: Gait, rng: Generator):
        from scipy.ndimage import gaussian_filter1d

        points = points[np.r_[True, rot.compute_norm(np.diff(points, axis=0)) > 1e-6]]
        segments = np.diff(points, axis=0)
        margin_length = gait.speed * self.MARGIN_SECONDS
        points = np.vstack(
            [
                points[0] - margin_length * rot.normalize_vectors(segments[0]),
                points,
                points[-1] + margin_length * rot.normalize_vectors(segments[-1]),
            ]
        )
        arc_lengths = np.r_[0, np.cumsum(rot.compute_norm(np.diff(points, axis=0)))] - margin_length
        self.times = np.arange(-self.MARGIN_SECONDS, seconds + self.MARGIN_SECONDS, 1 / self.SAMPLE_RATE)
        path = np.column_stack([np.interp(self.times * gait.speed, arc_lengths, axis) for axis in points.T])
        self.path = apply_whittaker_smoothing(path, 0.5 * CORNER_SMOOTHING_SECONDS * self.SAMPLE_RATE)
        tangents = np.gradient(self.path, axis=0)
        self.heading = gaussian_filter1d(
            np.unwrap(np.arctan2(tangents[:, 0], tangents[:, 2])) - gait.bearing,
            HEADING_SMOOTHING_SECONDS * self.SAMPLE_RATE,
            mode="nearest",
        )
        timing_noise = gaussian_filter1d(
            rng.standard_normal(len(self.times)), gait.cycle_seconds * self.SAMPLE_RATE / 2
        )
        cadence_factors = 1 + STEP_DURATION_STD * timing_noise / timing_noise.std()
        self.cycles = rng.random() + np.cumsum(cadence_factors) / (gait.cycle_seconds * self.SAMPLE_RATE)
        self.gait = gait

    def sample_trajectory(self, count: int, fps: float, start_s: float = 0.0) -> Trajectory:
        times = start_s + np.arange(count) / fps
        path = np.column_stack([np.interp(times, self.times, axis) for axis in self.path.T])
        from_mid_stance = (
            np.interp(times, self.times, self.cycles)[:, None] - [0, self.gait.phase_offset] + 0.5
        ) % 1 - 0.5
        contact_mask = 2 * np.abs(from_mid_stance) < self.gait.duty_factors
        return Trajectory(path, np.interp(times, self.times, self.heading), contact_mask, fps)
