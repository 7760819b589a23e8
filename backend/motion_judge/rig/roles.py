"""Humanoid roles, named as in VRM, and the limbs for which heat is reported."""

from itertools import pairwise

SIDES = ("left", "right")
TORSO_ROLES = ("hips", "spine", "chest", "neck", "head")
ARM_PARTS = ("shoulder", "upper_arm", "lower_arm", "hand")
LEG_PARTS = ("upper_leg", "lower_leg", "foot", "toes")

LIMB_ROLES: dict[str, tuple[str, ...]] = {
    "root": ("hips",),
    "torso": ("spine", "chest"),
    "head": ("neck", "head"),
    **{f"{side}_arm": tuple(f"{side}_{part}" for part in ARM_PARTS) for side in SIDES},
    **{f"{side}_leg": tuple(f"{side}_{part}" for part in LEG_PARTS) for side in SIDES},
}
LIMBS = tuple(LIMB_ROLES)
ROLES = tuple(role for roles in LIMB_ROLES.values() for role in roles)  # a parent before its children
LIMB_BY_ROLE = {role: limb for limb, roles in LIMB_ROLES.items() for role in roles}

PARENT_BY_ROLE: dict[str, str] = {
    child: parent
    for chain in (
        TORSO_ROLES,
        *(("chest", *LIMB_ROLES[f"{side}_arm"]) for side in SIDES),
        *(("hips", *LIMB_ROLES[f"{side}_leg"]) for side in SIDES),
    )
    for parent, child in pairwise(chain)
}
ROLE_INDEX = {role: index for index, role in enumerate(ROLES)}
ROLE_PARENTS = tuple(ROLE_INDEX[PARENT_BY_ROLE[role]] if role in PARENT_BY_ROLE else -1 for role in ROLES)
