"""Estimates the root motion of in-place locomotion from the velocity of the stance feet."""

from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.contact_points import ContactPoints, compute_contact_points
from motion_judge.common.array_types import FloatArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import find_runs
from motion_judge.motion.statistics import compute_percentile
from motion_judge.rig.joint_frames import FORWARD, UP, X_AXIS
from motion_judge.rig.joint_motion import JointMotion

_MAX_IN_PLACE_RANGE = 0.5  # body sizes; horizontal range of the centre of mass that separates sway from travel
_HORIZONTAL_MASK = np.array([1, 0, 1], dtype=np.float32)
_MIN_LOCOMOTION_SPEED = 0.2  # body sizes per second; slower feet are standing, not stepping
_FOOT_SPEED_PERCENTILE = 35  # the clip is standing if a foot is stationary in this percentage of samples
_GROUND_PERCENTILE = 10  # percentile of sole height used as ground level; ignores brief penetration
_MAX_STANCE_HEIGHT = 0.03  # body sizes above ground level; separates stance from swing
_LOWEST_FOOT_TOLERANCE = 0.01  # body sizes above the lowest sole; admits both feet in double support
_MIN_STANCE_S = 0.13  # total stance time; about 4 samples at 30 fps, the minimum for a usable median
_MAX_LOOP_VELOCITY_SPREAD = 0.5  # fraction of the speed; more tolerant, because an in-place loop is probably locomotion
_MAX_VELOCITY_SPREAD = 0.3  # fraction of the speed; a larger median deviation is not constant travel


@dataclass(frozen=True)
class ImpliedRootMotion:
    """The constant root velocity implied by the stance feet of an in-place clip."""

    velocity: FloatArray | None  # (3,) body sizes per second; None if no constant velocity can be estimated
    skip_reason: str = ""  # set if `velocity` is None


@cache_per_object
def is_in_place(contacts: ContactPoints) -> bool:
    """Return whether the centre of mass stays within `_MAX_IN_PLACE_RANGE` horizontally and ends near its start."""
    path = contacts.center_of_mass[:, ::2]
    return bool(
        np.ptp(path, axis=0).max() < _MAX_IN_PLACE_RANGE
        and rot.compute_norm(path[-1] - path[0]) < _MAX_IN_PLACE_RANGE / 2
    )


def estimate_root_motion(joint_motion: JointMotion, contacts: ContactPoints, is_loop: bool) -> ImpliedRootMotion | None:
    """Estimate the implied root motion. Return None if the clip already travels or is standing still."""
    feet = slice(contacts.foot_count)
    heights = contacts.heights[:, feet]
    if (
        not is_in_place(contacts)
        or compute_percentile(contacts.ground_speeds[:, feet].min(axis=1), _FOOT_SPEED_PERCENTILE)
        < _MIN_LOCOMOTION_SPEED
    ):
        return None
    is_stance = heights < np.percentile(contacts.min_sole_heights, _GROUND_PERCENTILE) + _MAX_STANCE_HEIGHT
    is_stance &= heights < contacts.min_sole_heights[:, None] + _LOWEST_FOOT_TOLERANCE
    stance_velocities = contacts.velocities[:, feet][is_stance] * _HORIZONTAL_MASK
    step_count = sum(1 for foot in is_stance.T for _ in find_runs(foot))
    if step_count < 2 or is_stance.any(axis=0).sum() < 2 or len(stance_velocities) < _MIN_STANCE_S * contacts.fps:
        return ImpliedRootMotion(
            None, "the clip is in place, with too few contacts to tell its speed; set the treadmill"
        )
    velocity = -np.median(stance_velocities, axis=0)
    if rot.compute_norm(velocity) < _MIN_LOCOMOTION_SPEED or np.median(
        rot.compute_norm(stance_velocities + velocity)
    ) > (_MAX_LOOP_VELOCITY_SPREAD if is_loop else _MAX_VELOCITY_SPREAD) * rot.compute_norm(velocity):
        return ImpliedRootMotion(None, "the clip is in place, and its feet keep no steady speed; set the treadmill")
    # The slowest point of a rolling foot depends on the reference frame, so refine with the estimate applied.
    moving_contacts = compute_contact_points(joint_motion.add_root_velocity(velocity)) or contacts
    return ImpliedRootMotion(
        velocity - np.median(moving_contacts.velocities[:, feet][is_stance] * _HORIZONTAL_MASK, axis=0)
    )


def compute_facing_direction(joint_motion: JointMotion) -> FloatArray:
    """Return the (3,) mean horizontal forward direction of the hips, or +Z for a non-humanoid."""
    if joint_motion.canonical is None:
        return FORWARD
    return rot.normalize_vectors(
        rot.cross(rot.quat_to_axis(joint_motion.canonical.get_rotation("hips"), X_AXIS).mean(axis=0), UP)
    )
