"""Reads the rest pose and the constraint settings, which change an armature's motion without any keyframe edit."""

import contextlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from bpy.types import Action, Object

from ..scene import actions, dependencies

_REST_MATRIX_DECIMALS = 3  # leaving Edit Mode recomputes the matrices, with rounding errors
_NON_MOTION_PROPERTIES = {"name", "active", "show_expanded", "enabled"}  # `enabled` is an alias of `mute`


def describe_rest_pose(owner: Object) -> list[Any]:
    """Return the hierarchy, inheritance options and rest transforms of the bones of `owner`, if it has any."""
    if owner.type != "ARMATURE":
        return []
    bones = owner.data.bones
    options = [
        (bone.parent and bone.parent.name, bone.use_connect, bone.use_inherit_rotation, bone.inherit_scale)
        for bone in bones
    ]
    arrays = (actions.read_property_array(bones, *field) for field in (("matrix_local", 16), ("tail_local", 3)))
    return [options, *((array.round(_REST_MATRIX_DECIMALS) + 0).tobytes().hex() for array in arrays)]  # + 0: no -0.0


def list_animated_constraint_paths(owner: Object, owner_actions: Iterable[Action]) -> frozenset[str]:
    """Return the data paths of the constraint properties of `owner` that a driver or `owner_actions` animates."""
    curves = [curve for action in owner_actions for curve in actions.list_fcurves(action, owner)]
    paths = (curve.data_path for curve in (*curves, *dependencies.list_drivers(owner)))
    return frozenset(path.replace("].enabled", "].mute") for path in paths if "constraints[" in path)


def describe_constraints(
    owner: Object, animated_paths: frozenset[str], describe_target: Callable[[Object], Any]
) -> list[Any]:
    """Return the settings of each constraint of `owner`, except for `animated_paths`, which depend on the frame."""
    animated_names: dict[int, frozenset[str]] = {}  # by the address of the constraint or of its target
    for path in animated_paths:
        struct_path, _, name = path.rpartition(".")
        with contextlib.suppress(ValueError):  # the constraint no longer exists
            address = owner.path_resolve(struct_path).as_pointer()
            animated_names[address] = animated_names.get(address, frozenset()) | {name}
    descriptions: list[Any] = []
    for constraint in dependencies.list_constraints(owner):
        for struct in (constraint, *getattr(constraint, "targets", ())):
            struct_type: Any = type(struct)
            scalar_names, other_names = _list_settings(struct_type, animated_names.get(struct.as_pointer()))
            descriptions.append([getattr(struct, name) for name in scalar_names])
            descriptions.extend(_to_plain_value(getattr(struct, name)) for name in other_names)
        targets = (getattr(*pointer) for pointer in dependencies.get_pointers(constraint))
        descriptions.append([constraint.type, *(target and describe_target(target) for target in targets)])
    return descriptions


@cache
def _list_settings(struct_type: Any, animated_names: frozenset[str] | None) -> tuple[list[str], list[str]]:
    """Return the names of the scalar settings of `struct_type`, and those of its arrays and sets."""
    scalar_names: list[str] = []
    other_names: list[str] = []
    excluded_names = _NON_MOTION_PROPERTIES.union(animated_names or ())
    for prop in struct_type.bl_rna.properties:
        if not (prop.is_readonly or prop.type in ("POINTER", "COLLECTION") or prop.identifier in excluded_names):
            is_scalar = not (getattr(prop, "is_array", False) or prop.is_enum_flag)
            (scalar_names if is_scalar else other_names).append(prop.identifier)
    return scalar_names, other_names


def _to_plain_value(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return value
    return sorted(value) if isinstance(value, set) else [*map(_to_plain_value, value)]
