"""Ways to set up a retarget in Blender, correct and faulty, each with the findings that it may or must get."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_SIDES = ("left", "right")
_ARM_ROLES = tuple(f"{side}_{part}" for side in _SIDES for part in ("upper_arm", "lower_arm", "hand"))
_LEG_ROLES = tuple(f"{side}_{part}" for side in _SIDES for part in ("upper_leg", "lower_leg", "foot"))
_OPPOSITE_LEG_ROLES = _LEG_ROLES[3:] + _LEG_ROLES[:3]


@dataclass(frozen=True)
class Setup:
    """The constraints of one retarget. The default copies all rotations with offsets, and the scaled hip position."""

    matched_limbs: tuple[str, ...] = ("arm", "leg")  # put into a T-pose on both rigs before the offsets are taken
    ik_limbs: tuple[str, ...] = ()
    root_scale: float = 1.0  # horizontal, on top of the ratio of leg lengths
    arm_scale: float = 1.0  # of the IK target's distance from the shoulder, on top of the ratio of arm lengths
    hip_offset: float = 0.0  # leg lengths
    copies_location: bool = True
    unmapped_roles: tuple[str, ...] = ()
    local_space_roles: tuple[str, ...] = ()  # copy the local rotation, with no offset
    world_space_roles: tuple[str, ...] = ()  # copy the world rotation, with no offset
    source_roles: Mapping[str, str] = field(default_factory=dict)  # roles that follow another role of the source
    offsets: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)  # degrees on Blender's axes


@dataclass(frozen=True)
class FaultySetup:
    """A faulty retarget. It is detected if it fails with one of `causes`."""

    setup: Setup
    causes: tuple[str, ...]
    needs_travel: bool = False


CORRECT_SETUPS = {
    "rotations only": Setup(),
    "leg IK": Setup(ik_limbs=("leg",)),
    "leg and arm IK, root at 85%": Setup(ik_limbs=("leg", "arm"), root_scale=0.85, arm_scale=0.93),
    "leg IK, hips 4% lower, root at 112%": Setup(ik_limbs=("leg",), root_scale=1.12, hip_offset=-0.04),
}
_OFFSET_CAUSES = ("rest_pose", "a_pose", "bone_axes")  # a constant offset does not show which of these made it
FAULTY_SETUPS = {
    "world space, no offsets": FaultySetup(Setup(world_space_roles=_ARM_ROLES + _LEG_ROLES), _OFFSET_CAUSES),
    "local space": FaultySetup(Setup(local_space_roles=_ARM_ROLES + _LEG_ROLES), _OFFSET_CAUSES),
    "rest poses not matched": FaultySetup(Setup(matched_limbs=()), ("a_pose", "rest_pose")),
    "soles up": FaultySetup(
        Setup(offsets={f"{side}_{part}": (0, 180, 0) for side in _SIDES for part in ("foot", "toes")}), _OFFSET_CAUSES
    ),
    "feet pitched by 30 degrees": FaultySetup(
        Setup(offsets={f"{side}_{part}": (-30, 0, 0) for side in _SIDES for part in ("foot", "toes")}), _OFFSET_CAUSES
    ),
    "head turned by 180 degrees": FaultySetup(Setup(offsets={"head": (0, 0, 180)}), _OFFSET_CAUSES),
    "a hand twisted by 90 degrees": FaultySetup(Setup(offsets={"left_hand": (90, 0, 0)}), _OFFSET_CAUSES),
    "a thigh twisted by 90 degrees": FaultySetup(Setup(offsets={"right_upper_leg": (0, 0, 90)}), _OFFSET_CAUSES),
    "an upper arm unmapped": FaultySetup(Setup(unmapped_roles=("left_upper_arm",)), ("unmapped",)),
    "legs crossed in the bone map": FaultySetup(
        Setup(source_roles=dict(zip(_LEG_ROLES, _OPPOSITE_LEG_ROLES, strict=True))), ("crossed",), needs_travel=True
    ),
    "no Copy Location": FaultySetup(Setup(copies_location=False), ("hips_dropped",), needs_travel=True),
    "root at 75%, no IK": FaultySetup(Setup(root_scale=0.75), ("root_scale",), needs_travel=True),
    "hips 20% too high": FaultySetup(Setup(hip_offset=0.2), ("hip_height",)),
}
