"""A temporary copy of an armature, on which actions are evaluated without modifying the original."""

from typing import Any

import bpy
from bpy.types import ID, Action, FCurve, Object

from .. import actions, dependencies, temporary_data
from ..transforms import REST_VALUES
from . import proxy_pruning
from .evaluation_scene import LazyEvaluationScene
from .isolation import Isolation

_ChannelValue = tuple[Any, int, float]  # a vector property, an index in it, and a value


def requires_proxy(armature: Object) -> bool:
    """Return whether Blender skips pose evaluation: `armature` is disabled, in Edit Mode or in its rest position."""
    return armature.hide_viewport or armature.data.is_editmode or armature.data.pose_position == "REST"


class ProxyArmature:
    """A copy of an armature, and of the helper objects that both depend on it and drive it.

    Objects that `isolation` modifies are copied too. `lazy_scene` evaluates the values at which they are frozen.
    """

    def __init__(
        self, armature: Object, inputs: dict[ID, set[ID]], isolation: Isolation, lazy_scene: LazyEvaluationScene
    ) -> None:
        self._original = armature
        self._initial_values: dict[Object, list[_ChannelValue]] = {}
        retained_inputs = (
            dependencies.build_graph(armature, isolation.removes_pointer) if isolation.excluded else inputs
        )
        changed = [
            owner
            for owner in retained_inputs
            if owner in isolation.assignments or inputs[owner] & isolation.disabled_targets
        ]
        originals = [
            owner
            for owner in dependencies.find_dependents(retained_inputs, armature, *changed)
            if isinstance(owner, Object)
        ]
        self._copies = copies = {owner: temporary_data.copy_data_block(owner) for owner in (*originals, armature.data)}
        self.armature: Object = copies[armature]
        self.armature.data = copies[armature.data]
        self.armature.data.pose_position = "POSE"
        self.armature.hide_viewport = False
        for duplicate in copies.values():
            if isolation.excluded:
                self._remove_pointers(duplicate, isolation, lazy_scene)
            for holder, name in dependencies.iter_pointers(duplicate):
                if (target := getattr(holder, name)) in copies:
                    _redirect_pointer(holder, name, copies[target])
        proxy_pruning.prune_armature(self.armature, inputs)

    def play_solo(self, action: Action) -> None:
        """Evaluate only `action`. Bone channels that only other actions key are reset to their rest values."""
        self._assign_action(
            self._original, action, actions.find_slot(action, self._original) if actions.HAS_SLOTS else None
        )

    def play_companions(self, isolation: Isolation) -> None:
        """Assign the companion actions of `isolation`, which must modify the same objects as in the constructor."""
        for owner, companion in isolation.assignments.items():
            if owner in self._copies:
                self._assign_action(owner, *(companion or (None, None)))

    def _assign_action(self, original: Object, action: Action | None, slot: Any) -> None:
        duplicate = self._copies[original]
        animation = duplicate.animation_data_create()
        if action:
            actions.assign_action(duplicate, action, slot)
        else:
            animation.use_tweak_mode, animation.action = False, None
        animation.use_nla = False
        animation.action_blend_type, animation.action_influence = "REPLACE", 1.0
        if original not in self._initial_values:
            self._initial_values[original] = _list_initial_values(original, duplicate)
        for values, index, initial in self._initial_values[original]:
            if values[index] != initial:
                values[index] = initial

    def _remove_pointers(self, duplicate: ID, isolation: Isolation, lazy_scene: LazyEvaluationScene) -> None:
        if curves := [
            curve
            for curve in dependencies.list_drivers(duplicate)
            if any(isolation.removes_pointer(*pointer) for pointer in dependencies.get_driver_pointers(curve))
        ]:
            is_object = isinstance(duplicate, Object)
            with lazy_scene.evaluate_first_frame(duplicate if is_object else self.armature) as evaluated:
                values = [_read_driven_value(evaluated if is_object else evaluated.data, curve) for curve in curves]
            for curve, value in zip(curves, values, strict=True):
                _freeze_driver(duplicate, curve, value)
        for holder, name in dependencies.iter_pointers(duplicate):
            if not isolation.removes_pointer(holder, name):
                continue
            if name == "parent":
                _freeze_parent(holder, lazy_scene)
            else:
                setattr(holder, name, None)  # this disables the constraint or modifier


def _list_initial_values(original: Object, duplicate: Object) -> list[_ChannelValue]:
    """Return the initial value of each transform channel of `duplicate` that an action may overwrite.

    A bone's initial value is its rest value. The object has none, so it uses the first key of its active action.
    """
    active = actions.get_active_action(original)
    first_keys = {
        (curve.data_path, curve.array_index): curve.evaluate(curve.range()[0])
        for curve in (actions.list_fcurves(active, original) if active else ())
        if curve.data_path in REST_VALUES and not (curve.mute or curve.is_empty)
    }
    object_values = [
        (getattr(duplicate, name), index, first_keys.get((name, index), value))
        for name in REST_VALUES
        for index, value in enumerate(getattr(original, name))
    ]
    if not original.pose:
        return object_values
    keyed_channels = {
        (curve.data_path, curve.array_index)
        for action in actions.list_armature_actions(original)
        for curve in actions.list_fcurves(action, original)
    }
    return object_values + [
        (getattr(bone, name), index, value)
        for bone in duplicate.pose.bones
        for name, rest in REST_VALUES.items()
        for index, value in enumerate(rest)
        if (f"{bone.path_from_id()}.{name}", index) in keyed_channels
    ]


def _read_driven_value(evaluated: ID, curve: FCurve) -> float | None:
    """Return None if the driver is muted, or if its property is missing or not numeric."""
    try:
        value = evaluated.path_resolve(curve.data_path)
        return None if curve.mute else float(value[curve.array_index] if hasattr(value, "__len__") else value)
    except (ValueError, IndexError):
        return None


def _freeze_driver(owner: ID, curve: FCurve, value: float | None) -> None:
    """Replace a driver with a constant one, which still overrides the action's keys."""
    drivers, path, index = owner.animation_data.drivers, curve.data_path, curve.array_index
    drivers.remove(curve)
    if value is not None:
        driver = drivers.new(path, index=index).driver
        driver.type, driver.expression = "SCRIPTED", repr(value)


def _freeze_parent(child: Object, lazy_scene: LazyEvaluationScene) -> None:
    """Replace the parent of `child` with a static Empty that gives it the transform of the scene's first frame."""
    empty = temporary_data.create_empty()
    empty.parent = child.parent
    for name in ("parent_type", "parent_bone", "parent_vertices", "matrix_parent_inverse"):
        setattr(empty, name, getattr(child, name))
    with lazy_scene.evaluate_first_frame(empty) as evaluated:
        matrix = evaluated.matrix_world.copy()
    empty.parent = None
    child.parent = empty
    child.parent_type, child.matrix_parent_inverse = "OBJECT", matrix


def _redirect_pointer(holder: bpy.types.bpy_struct, name: str, target: ID) -> None:
    if name != "parent":
        setattr(holder, name, target)
        return
    parent_type, bone, inverse = holder.parent_type, holder.parent_bone, holder.matrix_parent_inverse.copy()
    holder.parent = target  # this resets the parent type, bone and inverse matrix
    holder.parent_type, holder.parent_bone, holder.matrix_parent_inverse = parent_type, bone, inverse
