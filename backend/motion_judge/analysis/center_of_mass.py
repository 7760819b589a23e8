"""A humanoid's centre of mass from segment masses."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.roles import ROLE_INDEX, ROLES, SIDES

# (proximal role, distal role, fraction of the body's mass, position of the segment's centre between the two) for each
# side. From de Leva (1996), J. Biomech. 29(9), table 4, male.
_PAIRED_SEGMENTS = {
    "trunk": ("upper_arm", "upper_leg", 0.4346 / 2, 0.43),  # half of it lies between each shoulder and hip
    "upper_arm": ("upper_arm", "lower_arm", 0.0271, 0.5772),
    "lower_arm": ("lower_arm", "hand", 0.0162, 0.4574),
    "hand": ("lower_arm", "hand", 0.0061, 1.25),  # the hand continues the forearm
    "upper_leg": ("upper_leg", "lower_leg", 0.1416, 0.4095),
    "lower_leg": ("lower_leg", "foot", 0.0433, 0.4459),
    "foot": ("foot", "toes", 0.0137, 0.4415),
}
_HEAD_MASS_FRACTION = 0.0694


def get_segment_masses() -> dict[str, float]:
    """Return an adult's mass fractions, with a sum of 1, for 'head' and for segments such as 'left_trunk'."""
    return {"head": _HEAD_MASS_FRACTION} | {
        f"{side}_{segment}": mass for side in SIDES for segment, (_, _, mass, _) in _PAIRED_SEGMENTS.items()
    }


def compute_center_of_mass(canonical: CanonicalMotion) -> FloatArray:
    """Return the (samples, 3) centre of mass in body sizes.

    The segment masses are an adult's, scaled by the volumes of the skin where the rig has one.
    """
    masses = canonical.skin_measures.segment_masses if canonical.skin_measures else get_segment_masses()
    weights = np.zeros(len(ROLES), np.float32)
    weights[ROLE_INDEX["head"]] = masses["head"]
    for side in SIDES:
        for segment, (proximal, distal, _, position) in _PAIRED_SEGMENTS.items():
            weights[ROLE_INDEX[f"{side}_{proximal}"]] += masses[f"{side}_{segment}"] * (1 - position)
            weights[ROLE_INDEX[f"{side}_{distal}"]] += masses[f"{side}_{segment}"] * position
    centers: FloatArray = (weights / weights.sum()) @ canonical.positions
    return centers
