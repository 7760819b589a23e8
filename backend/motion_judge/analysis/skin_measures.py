"""Measures what a skeleton alone can only assume: the masses of the body's segments, its soles and its lowest skin."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from motion_judge.analysis.center_of_mass import get_segment_masses
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.analysis.skin_pose import PointSkinner, PosedSkin
from motion_judge.analysis.skin_shape import SkinShape
from motion_judge.analysis.terrain import Terrain
from motion_judge.common.array_types import FloatArray
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.clip import Skeleton
from motion_judge.rig.bind_frames import find_bind_pose
from motion_judge.rig.canonical_motion import SkinMeasures
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import LIMB_ROLES, ROLE_INDEX, SIDES

# For each segment of `center_of_mass`: its roles, and their fraction of the volume of a clothed adult's skin.
# The fractions are the means of six Rocketbox characters.
_ADULT_VOLUMES = {
    "head": (("neck", "head"), 0.075),
    "trunk": (("hips", "spine", "chest", "left_shoulder", "right_shoulder"), 0.481),  # both halves
    "upper_arm": (("{}_upper_arm",), 0.0345),
    "lower_arm": (("{}_lower_arm",), 0.017),
    "hand": (("{}_hand",), 0.006),
    "upper_leg": (("{}_upper_leg",), 0.098),
    "lower_leg": (("{}_lower_leg",), 0.048),
    "foot": (("{}_foot", "{}_toes"), 0.019),
}
# Of a segment's mass fraction to an adult's. Hair, helmets and a cartoon's huge head are not animated as solid flesh.
MAX_MASS_RATIO = 2.0
MAX_HEEL_CLEARANCE = 0.04  # body sizes; a foot whose heel is higher above its lowest skin is not bound standing


def measure_skin(shape: SkinShape, skeleton: Skeleton, bones: Mapping[str, int], body_size: float) -> SkinMeasures:
    """Return the segment masses and the sole depths of `shape`. `body_size` is in source units."""
    masses, total_volume = {}, sum(shape.role_volumes.values())
    for name, adult_mass in get_segment_masses().items():
        side, _, segment = name.partition("_")
        roles, adult_volume = _ADULT_VOLUMES[segment or name]
        ratio = sum(shape.role_volumes[role.format(side)] for role in roles) / total_volume / adult_volume
        masses[name] = adult_mass * min(max(ratio, 1 / MAX_MASS_RATIO), MAX_MASS_RATIO)
    bind = find_bind_pose(skeleton, {role: bone for role, bone in bones.items() if role != "head"})
    depths = {side: _measure_sole_depth(shape, side, bind.up, body_size) for side in SIDES} if bind else {}
    return SkinMeasures(masses, {side: depth for side, depth in depths.items() if depth is not None})


def _measure_sole_depth(shape: SkinShape, side: str, up: FloatArray, body_size: float) -> float | None:
    """Return the body sizes from the ankle down to the sole, or None unless heel and toe are level in the bind pose."""
    is_foot = np.isin(shape.get_roles(shape.hull), [ROLE_INDEX[f"{side}_{part}"] for part in ("foot", "toes")])
    if f"{side}_foot" not in shape.joints or not is_foot.any():
        return None
    offsets = (shape.hull.positions[is_foot] - shape.joints[f"{side}_foot"]) / body_size
    depths = -offsets @ up
    positions = offsets @ np.cross(shape.joints["left_upper_leg"] - shape.joints["right_upper_leg"], up)
    heel_depth = depths[positions <= positions.min() + np.ptp(positions) / 3].max()
    return float(depths.max()) if 0 < depths.max() < heel_depth + MAX_HEEL_CLEARANCE else None


def compute_skin_heights(skin: PosedSkin, joint_motion: JointMotion, terrain: Terrain | None = None) -> FloatArray:
    """Return the (samples, joints) height of the lowest skin of each joint's body part; infinite if it has none.

    With `terrain`, it is the height above that terrain.
    """
    hull, hull_roles = skin.shape.hull, skin.shape.get_roles(skin.shape.hull)
    skinners = {
        joint: PointSkinner(hull.select_points(indices))
        for joint, role in enumerate(joint_motion.roles)
        if len(indices := np.flatnonzero(hull_roles == ROLE_INDEX[role]))
    }

    def measure_chunk(sample_slice: slice) -> tuple[FloatArray]:
        sample_indices = np.arange(*sample_slice.indices(len(joint_motion)))
        rows = skin.compute_matrices(sample_indices)[:, :, slice(None) if terrain else slice(1, 2)]
        heights = np.full((len(rows), len(joint_motion.roles)), np.inf, np.float32)
        for joint, skinner in skinners.items():
            positions = skinner.compute_positions(rows)
            heights[:, joint] = (
                terrain.measure_min_clearances(positions, sample_indices) if terrain else positions.min(axis=(1, 2))
            )
        return (heights,)

    return map_chunks(measure_chunk, len(joint_motion))[0]


def replace_sole_heights(contacts: ContactPoints, skin: PosedSkin | None, joint_motion: JointMotion) -> ContactPoints:
    """Return `contacts` with the heights of the feet's skin, if the bind pose did not give the depth of the soles."""
    measures = joint_motion.canonical.skin_measures if joint_motion.canonical else None
    if skin is None or measures is None or measures.sole_depths:
        return contacts
    skin_heights, heights = compute_skin_heights(skin, joint_motion), contacts.heights.copy()
    for foot, side in enumerate(SIDES):
        is_leg = [role in LIMB_ROLES[f"{side}_leg"] for role in joint_motion.roles]
        heights[:, foot] = np.nan_to_num(skin_heights[:, is_leg].min(axis=1), posinf=0)
    offsets = (heights - contacts.heights)[:, : contacts.foot_count]
    return replace(contacts, heights=heights, sole_top_heights=contacts.sole_top_heights + offsets)
