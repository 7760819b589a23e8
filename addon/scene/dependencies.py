"""The dependency graph of an armature's pose: parents, constraint targets and driver inputs, transitively."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import bpy
from bpy.types import ID, Constraint, FCurve, Modifier, Object, Scene

from . import actions

# modifiers that may keep a cache
SIMULATION_MODIFIER_TYPES = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "PARTICLE_SYSTEM", "NODES"}


def list_drivers(owner: ID) -> list[FCurve]:
    animation = actions.get_animation_data(owner)
    return list(animation.drivers) if animation else []


def list_constraints(owner: Object) -> list[Constraint]:
    """Return the constraints of `owner` and of its pose bones."""
    return [
        constraint for holder in (owner, *(owner.pose.bones if owner.pose else ())) for constraint in holder.constraints
    ]


def is_scripted(inputs: Iterable[ID]) -> bool:
    """Return whether a frame handler or a driver of `inputs` runs Python, which may look up objects by name."""
    handlers = bpy.app.handlers
    return bool(handlers.frame_change_pre or handlers.frame_change_post) or any(map(has_python_driver, inputs))


def has_python_driver(owner: ID) -> bool:
    return any(
        curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression for curve in list_drivers(owner)
    )


def iter_pointers(owner: ID) -> Iterator[tuple[Any, str]]:
    """Yield (struct, property name) for each pointer from `owner` to a data-block that can affect its transform."""
    for curve in list_drivers(owner):
        yield from get_driver_pointers(curve)
    if not isinstance(owner, Object):
        return
    yield owner, "parent"
    for component in (*owner.modifiers, *list_constraints(owner)):
        yield from get_pointers(component)


def get_driver_pointers(curve: FCurve) -> list[tuple[Any, str]]:
    return [(target, "id") for variable in curve.driver.variables for target in variable.targets]


def get_pointers(component: Constraint | Modifier) -> list[tuple[Any, str]]:
    holders = component, *getattr(component, "targets", ())
    return [(holder, name) for holder in holders for name in _list_object_pointer_properties(holder.bl_rna)]


def build_graph(armature: Object, is_ignored: Callable[[Any, str], bool] | None = None) -> dict[ID, set[ID]]:
    """Map `armature` and each transitive dependency to its direct inputs.

    Pointers for which `is_ignored(struct, name)` is true are not followed.
    """
    inputs: dict[ID, set[ID]] = {}
    pending: list[ID] = [armature]
    while pending:
        owner = pending.pop()
        if owner not in inputs:
            targets = {
                getattr(*pointer) for pointer in iter_pointers(owner) if not (is_ignored and is_ignored(*pointer))
            }
            targets |= {getattr(owner, "data", None), getattr(owner, "shape_keys", None)}
            inputs[owner] = {target for target in targets if isinstance(target, ID)}
            pending.extend(inputs[owner])
    return inputs


def find_dependents(inputs: dict[ID, set[ID]], *sources: ID) -> set[ID]:
    """Return `sources` and the members of `inputs` that depend on them, such as an IK target parented to the rig."""
    dependents = set(sources)
    while (
        new_dependents := {owner for owner, direct_inputs in inputs.items() if direct_inputs & dependents} - dependents
    ):
        dependents |= new_dependents
    return dependents


def requires_user_scene(inputs: dict[ID, set[ID]]) -> bool:
    """Return whether `inputs` contains a scene or a simulation. Neither can be evaluated in a temporary scene."""
    return any(
        isinstance(owner, Scene)
        or (
            isinstance(owner, Object)
            and (owner.rigid_body or any(modifier.type in SIMULATION_MODIFIER_TYPES for modifier in owner.modifiers))
        )
        for owner in inputs
    )


def has_animated_input(armature: Object) -> bool:
    """Return whether another animated data-block, such as a control rig, drives `armature`."""
    inputs = build_graph(armature)
    return (
        requires_user_scene(inputs)
        or any(actions.list_assigned_actions(owner) for owner in inputs if owner != armature)
        or any(map(has_time_driver, inputs))
    )


def has_time_driver(owner: ID) -> bool:
    """Return whether a driver of `owner` may read the current frame."""
    return any(
        "frame" in curve.driver.expression
        or any(variable.type == "CONTEXT_PROP" for variable in curve.driver.variables)
        for curve in list_drivers(owner)
    )


@cache
def _list_object_pointer_properties(struct: Any) -> list[str]:
    pointers = (prop for prop in struct.properties if prop.type == "POINTER" and not prop.is_readonly)
    return [prop.identifier for prop in pointers if prop.fixed_type.identifier == "Object"]
