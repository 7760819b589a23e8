"""The registry of fixes, by check."""

from typing import NamedTuple

from motion_judge.fixes.close_loop import close_loop
from motion_judge.fixes.dejitter import remove_jitter
from motion_judge.fixes.despike import remove_pops
from motion_judge.fixes.fill_freeze import fill_freezes
from motion_judge.fixes.foot_lock import lock_feet
from motion_judge.fixes.grounding import snap_to_floor
from motion_judge.fixes.joint_range import restore_joint_ranges
from motion_judge.fixes.level import level_body
from motion_judge.fixes.restore_length import restore_bone_lengths
from motion_judge.fixes.separation import push_limbs_out
from motion_judge.fixes.target import FixFunction
from motion_judge.fixes.weight import make_flights_ballistic, shift_hips_over_support, soften_limbs


class Fix(NamedTuple):
    """A fix function with the label that users see."""

    label: str
    function: FixFunction
    is_divisible: bool = False  # any frame range of a finding can be fixed independently


# The fixes run in this order, since each may expose faults for the later ones.
FIX_REGISTRY: dict[str, Fix] = {
    "bone_length": Fix("Restore Length", restore_bone_lengths),
    "freeze": Fix("Fill Freeze", fill_freezes),
    "pop": Fix("Despike", remove_pops),
    "jitter": Fix("Dejitter", remove_jitter, is_divisible=True),
    "joint_limit": Fix("Untwist", restore_joint_ranges),
    "orientation": Fix("Level", level_body),
    "gravity": Fix("Ballistic Arc", make_flights_ballistic),
    "balance": Fix("Balance", shift_hips_over_support),
    "ground_penetration": Fix("Ground", snap_to_floor, is_divisible=True),
    "floating": Fix("Ground", snap_to_floor, is_divisible=True),
    "foot_skate": Fix("Lock Feet", lock_feet, is_divisible=True),
    "overextension": Fix("Soften Limb", soften_limbs),
    "self_intersection": Fix("Push Out", push_limbs_out),
    "mesh_intersection": Fix("Push Out", push_limbs_out),
    "loop_seam": Fix("Close Loop", close_loop),
}
