"""Removes data that affects no joint from a proxy armature. This saves a third of Rigify's evaluation time."""

from collections.abc import Collection, Iterator

from bpy.types import ID, Object

from .. import dependencies


def prune_armature(armature: Object, inputs: Collection[ID]) -> None:
    """Remove the custom shapes of `armature`, and its B-Bone segments unless one of `inputs` depends on them."""
    for bone in armature.pose.bones:
        if bone.custom_shape:
            bone.custom_shape = None
    bendy_bones = [bone for bone in armature.data.bones if bone.bbone_segments > 1]
    if not bendy_bones or _is_bbone_shape_used({bone.name for bone in bendy_bones}, inputs):
        return
    for bone in bendy_bones:
        bone.bbone_segments = 1
    for owner in (armature, armature.data):
        for curve in dependencies.list_drivers(owner):
            if curve.data_path.rpartition("].")[2].startswith("bbone_"):
                owner.animation_data.drivers.remove(curve)


def _is_bbone_shape_used(bendy_bones: set[str], inputs: Collection[ID]) -> bool:
    """Return whether a constraint, a deformed mesh or a driver in `inputs` reads the shape of `bendy_bones`.

    The result covers all bones, because the shape of a B-Bone also depends on its neighbours.
    """
    objects = [owner for owner in inputs if isinstance(owner, Object)]
    drivers = (curve.driver for owner in inputs for curve in dependencies.list_drivers(owner))
    variables = (variable for driver in drivers for variable in driver.variables)
    return (
        any(name in bendy_bones for owner in objects for name in _iter_bbone_subtargets(owner))
        or any(modifier.type == "ARMATURE" for owner in objects for modifier in owner.modifiers)
        or any("bbone" in target.data_path for variable in variables for target in variable.targets)
    )


def _iter_bbone_subtargets(owner: Object) -> Iterator[str]:
    """Yield the names of the bones whose B-Bone shape a constraint of `owner` follows."""
    for constraint in dependencies.list_constraints(owner):
        if constraint.type == "ARMATURE":
            yield from (target.subtarget for target in constraint.targets)
        elif getattr(constraint, "use_bbone_shape", False):
            yield constraint.subtarget
