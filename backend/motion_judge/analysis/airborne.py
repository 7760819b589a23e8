"""Detects clips without ground support: swimming, flying, falling, and jumps whose height a game engine adds."""

import numpy as np

from motion_judge.analysis.action_keywords import has_airborne_keyword, has_jump_keyword
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.analysis.in_place import ImpliedRootMotion, is_in_place
from motion_judge.common.array_types import BoolArray
from motion_judge.motion import rotations as rot

_OVERRIDE_HINT = "; set airborne to false if it stands on one"
_MAX_AIRBORNE_SUPPORT_FRACTION = 0.25  # of frames; a swimmer's or flyer's foot is flat and lowest only in passing
_MIN_UPRIGHT_HEIGHT = 0.7  # body sizes from the soles to the centre of mass
_MIN_STEPPING_SPEED = 0.5  # body sizes per second between the feet; separates stepping from drifting
_MAX_STANCE_VERTICAL_SPEED = 0.15  # body sizes per second; a stance foot keeps its height
_MIN_JUMP_CLEARANCE = 0.05  # body sizes between the soles and the floor
_MAX_FLAT_SOLE_RISE = 0.06  # body sizes between heel and ball heights; separates flat from pointed feet
_MAX_SOLE_CLEARANCE = 0.05  # body sizes above the lowest part; a higher foot does not support the body
_SOLE_FLOOR_TOLERANCE = 0.05  # body sizes; a sole this close to the floor is on it
_BODY_FLOOR_TOLERANCE = 0.06  # body sizes; wider than for soles, because skin radii are approximate
_MAX_SEATED_HEIGHT = 0.85  # body sizes from the soles to the centre of mass; a standing body has about 1.1
_MIN_WALK_FLAT_FRACTION = 0.15  # of samples with a flat foot; separates a gait from kicking in the air
_MAX_JUMP_FLOOR_FRACTION = 0.9  # of samples on the floor; with more, the clip has no flight phase
_ACCELERATION_RADIUS_S = 0.1  # short enough to fit within the flight phase of a jump
_MIN_BALLISTIC_ACCELERATION = 0.7  # g; a jump that includes its own height approaches 1
_MIN_STANDING_FRACTION = 0.1  # of samples; fewer are incidental contacts
_MIN_FLOOR_CONTACT_FRACTION = 0.5  # of samples; a lying or crawling body touches the floor most of the time


def get_ground_skip_reason(
    action: str,
    airborne: bool | None,
    contacts: ContactPoints,
    floor_height: float,
    root_motion: ImpliedRootMotion | None,
) -> str | None:
    """Return the reason for skipping the checks against the floor, or None. `airborne` is the user's setting.

    Keywords in `action` apply only if the motion also shows no support. `floor_height` is in body sizes.
    """
    if airborne is not None:
        return "the clip is set to airborne" if airborne else None
    feet = slice(contacts.foot_count)
    is_flat = (contacts.sole_top_heights - contacts.heights[:, feet] < _MAX_FLAT_SOLE_RISE) & (
        contacts.heights[:, feet] < contacts.min_heights[:, None] + _MAX_SOLE_CLEARANCE
    )
    is_standing = (is_flat & contacts.is_at_rest[:, feet]).any(axis=1)
    is_on_floor = is_standing & (np.abs(contacts.min_sole_heights - floor_height) < _SOLE_FLOOR_TOLERANCE)
    is_supported = is_flat.any(axis=1) | _detect_stepping(contacts) | _detect_rest_on_lowest_part(contacts)
    if has_airborne_keyword(action) and is_supported.mean() < _MAX_AIRBORNE_SUPPORT_FRACTION:
        return "no part of the body rests or steps on a floor, and its name says that none carries it" + _OVERRIDE_HINT
    if not is_in_place(contacts):
        return None
    is_walking = (
        root_motion is not None
        and root_motion.velocity is not None
        and is_flat.any(axis=1).mean() > _MIN_WALK_FLAT_FRACTION
    )
    # A seat in a vehicle, or water, can hold an upright body in place with its feet anywhere.
    is_folded = contacts.center_heights.min() < _MAX_SEATED_HEIGHT
    is_carried = (
        not is_walking
        and is_on_floor.mean() < 0.5
        and (is_folded or is_standing.mean() < _MAX_AIRBORNE_SUPPORT_FRACTION)
    )
    if has_airborne_keyword(action) and is_carried:
        return (
            "the clip is in place and off the floor, and its name says that a seat, water or air carries it"
            + _OVERRIDE_HINT
        )
    leaves_floor = (
        is_on_floor.mean() < _MAX_JUMP_FLOOR_FRACTION
        and (contacts.min_sole_heights - floor_height).max() > _MIN_JUMP_CLEARANCE
    )
    if (
        has_jump_keyword(action)
        and leaves_floor
        and not is_walking
        and contacts.compute_fall_acceleration(_ACCELERATION_RADIUS_S).max() < _MIN_BALLISTIC_ACCELERATION
    ):
        return "a jump in place, whose height the game adds" + _OVERRIDE_HINT
    if (
        not is_walking
        and is_standing.mean() < _MIN_STANDING_FRACTION
        and (np.abs(contacts.min_heights - floor_height) < _BODY_FLOOR_TOLERANCE).mean() < _MIN_FLOOR_CONTACT_FRACTION
    ):
        return "the clip is in place and never stands on the floor" + _OVERRIDE_HINT
    return None


def _detect_stepping(contacts: ContactPoints) -> BoolArray:
    """Return (samples,) where an upright body's lowest foot holds its height while the feet pass each other."""
    sample_indices, velocities = (
        np.arange(len(contacts.min_sole_heights)),
        contacts.velocities[:, : contacts.foot_count],
    )
    stance_velocities = velocities[sample_indices, contacts.heights[:, : contacts.foot_count].argmin(axis=1)]
    relative_speeds = rot.compute_norm((velocities - stance_velocities[:, None])[..., ::2]).max(axis=1)
    return (
        (contacts.center_heights > _MIN_UPRIGHT_HEIGHT)
        & (np.abs(stance_velocities[:, 1]) < _MAX_STANCE_VERTICAL_SPEED)
        & (relative_speeds > _MIN_STEPPING_SPEED)
    )


def _detect_rest_on_lowest_part(contacts: ContactPoints) -> BoolArray:
    """Return (samples,) where the lowest part is at rest under a body that travels, as in a crawl."""
    is_resting = contacts.is_at_rest[np.arange(len(contacts.min_heights)), contacts.heights.argmin(axis=1)]
    return is_resting & (not is_in_place(contacts))
