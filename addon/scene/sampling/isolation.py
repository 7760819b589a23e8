"""Decides which animation of other objects belongs to an action, so that only that animation is scored with it.

- An object with a companion action, which is in the same take, plays that action.
- Any other animated object is excluded. As a parent or a driver input it is frozen at the scene's first frame, and a
  constraint that targets it is disabled.
- The active action, including its fixed and restyled versions, may have been authored together with the scene's
  animation. Objects that pose its bones, such as IK targets or a control rig, stay animated. In that case only a common
  parent of the armature and all of those objects is frozen. The `parent_motion` module decides whether a parent holds
  the action's root motion.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from bpy.types import ID, Action, Constraint, FCurve, Object, PoseBone

from .. import actions, dependencies
from .companions import Companion, find_companion

_IK_TYPES = {"IK", "SPLINE_IK"}
_COPY_TYPES = {"COPY_LOCATION", "COPY_ROTATION", "COPY_TRANSFORMS"}
_MAX_LISTED_NAMES = 3


@dataclass(frozen=True)
class Isolation:
    """Overrides of the armature's dependencies while one action is evaluated. The default overrides nothing."""

    excluded: frozenset[ID] = frozenset()  # animated, but not part of the action
    # `excluded`, and the objects that it moves relative to the armature's parents
    disabled_targets: frozenset[ID] = frozenset()
    assignments: dict[Object, Companion | None] = field(default_factory=dict)  # None unassigns the object's action
    note: str | None = None
    error: str | None = None  # why the action cannot be scored without the excluded objects
    alternatives: tuple["Isolation", ...] = ()  # ordered from most to least exclusive

    @property
    def changes_scene(self) -> bool:
        return bool(self.excluded or self.assignments)

    def removes_pointer(self, holder: Any, name: str) -> bool:
        """Return whether the pointer `name` of `holder`, from `dependencies.iter_pointers`, is removed."""
        return getattr(holder, name) in (self.excluded if name == "parent" else self.disabled_targets)


NO_ISOLATION = Isolation()


def isolate_action(armature: Object, action: Action, inputs: dict[ID, set[ID]]) -> Isolation:
    """Return the isolation of `action`. `inputs` is the dependency graph of `armature`."""
    active = actions.get_active_action(armature)
    is_current = bool(active) and _get_first_version(action) == _get_first_version(active)
    other_objects = [owner for owner in inputs if isinstance(owner, Object) and owner != armature]
    companions = {owner: match for owner in other_objects if (match := find_companion(armature, action, owner))}
    unrelated = _find_animated(armature, inputs, include_usd=not is_current) - companions.keys()
    assignments: dict[Object, Companion | None] = {
        owner: companion
        for owner, companion in companions.items()
        if not _is_playing(owner, companion, action == active)
    }
    ancestors = list(_list_ancestors(armature))

    def create_isolation(omitted: set[ID]) -> Isolation:
        # Freezing an object in world space would also cancel the root motion of a companion ancestor.
        nested = {owner for owner in omitted if not companions.keys().isdisjoint(_list_ancestors(owner))}
        disabled_targets = _find_moved(armature, inputs, omitted - nested, ancestors)
        return Isolation(
            frozenset(omitted - nested),
            frozenset(disabled_targets),
            assignments | dict.fromkeys(nested),
            _format_note(omitted, unrelated - omitted),
            _find_unkeyed_limb_error(armature, action, disabled_targets) if omitted else None,
        )

    if not (unrelated and is_current):
        return create_isolation(unrelated)
    animated_targets = _find_pose_targets(armature) & _find_moved(armature, inputs, unrelated, ancestors)
    omitted = (
        unrelated.intersection(ancestors, *map(_list_ancestors, animated_targets)) if animated_targets else unrelated
    )
    # The alternatives enable the animated ancestors cumulatively, nearest first, and finally all objects.
    remainders = [
        omitted - set(ancestors[: index + 1]) for index, ancestor in enumerate(ancestors) if ancestor in omitted
    ]
    if omitted.difference(ancestors):
        remainders.append(set())
    return replace(create_isolation(omitted), alternatives=tuple(map(create_isolation, remainders)))


def describe_viewport(isolation: Isolation) -> str | None:
    """Return the note for a take that is evaluated as in the viewport, although `isolation` excludes objects."""
    return _format_note((), isolation.excluded)


def _get_first_version(action: Action) -> Action:
    return (action, *actions.list_originals(action))[-1]


def _find_animated(armature: Object, inputs: Collection[ID], include_usd: bool) -> set[ID]:
    """Return the members of `inputs` that are animated directly. Animated object data counts for its object."""
    data_blocks = {
        owner: {owner, owner.data, getattr(owner.data, "shape_keys", None)} - {None}
        for owner in inputs
        if isinstance(owner, Object)
    }
    data_blocks |= {owner: {owner} for owner in set(inputs).difference(*data_blocks.values())}
    del data_blocks[armature]
    return {
        owner
        for owner, owned_blocks in data_blocks.items()
        if any(_is_animated(data_block, include_usd) for data_block in owned_blocks)
    }


def _is_animated(owner: ID, include_usd: bool) -> bool:
    """Return whether `owner` is animated directly.

    USD caches count only if `include_usd` is set, because the USD importer stores a parent's root motion in one.
    """
    action = actions.get_active_action(owner)
    if any(actions.iter_strips(owner, enabled_only=True)) or (
        action and any(map(_is_varying, actions.list_fcurves(action, owner)))
    ):
        return True
    if dependencies.has_time_driver(owner):
        return True
    if not isinstance(owner, Object):
        return False
    caches = [
        constraint.cache_file
        for constraint in owner.constraints
        if constraint.type == "TRANSFORM_CACHE" and constraint.cache_file
    ]
    return (
        any(include_usd or cache.filepath.lower().endswith(".abc") for cache in caches)
        or bool(owner.rigid_body and owner.rigid_body.type == "ACTIVE")
        or any(modifier.type in ("CLOTH", "SOFT_BODY") for modifier in owner.modifiers)
    )


def _is_varying(curve: FCurve) -> bool:
    values = actions.read_property_array(curve.keyframe_points or curve.sampled_points, "co", 2)[:, 1]
    return not curve.mute and bool(curve.modifiers or (len(values) and np.ptp(values)))


def _is_playing(owner: Object, companion: Companion, is_active: bool) -> bool:
    """Return whether `owner` already plays `companion`. An NLA strip counts only if `is_active` is set."""
    strip_actions = [strip.action for strip in actions.iter_leaf_strips(owner)]
    if is_active:
        return companion.action in (actions.get_active_action(owner), *strip_actions)
    return companion.action == actions.get_active_action(owner) and not strip_actions


def _list_ancestors(owner: ID) -> Iterator[Object]:
    while owner := getattr(owner, "parent", None):
        yield owner


def _find_moved(armature: Object, inputs: dict[ID, set[ID]], animated: set[ID], ancestors: list[Object]) -> set[ID]:
    """Return `animated`, and the inputs that depend on those of them that are not `ancestors` of the armature."""
    other_inputs = {owner: direct_inputs for owner, direct_inputs in inputs.items() if owner != armature}
    return animated | dependencies.find_dependents(other_inputs, *animated.difference(ancestors))


def _find_pose_targets(armature: Object) -> set[ID]:
    """Return the inputs that move bones relative to one another, as opposed to moving the whole armature."""
    pointers: list[tuple[Any, str]] = [
        pointer
        for _, constraint in _list_pose_constraints(armature)
        for pointer in dependencies.get_pointers(constraint)
    ]
    curves = [curve for curve in dependencies.list_drivers(armature) if curve.data_path.startswith("pose.")]
    for curve in (*curves, *dependencies.list_drivers(armature.data)):
        pointers += dependencies.get_driver_pointers(curve)
    return {getattr(holder, name) for holder, name in pointers}


def _list_pose_constraints(armature: Object) -> Iterator[tuple[PoseBone, Constraint]]:
    """Yield (bone, constraint) for every bone, except a root bone that is the ancestor of all deform bones."""
    bones = armature.pose.bones
    roots = {(bone, *bone.parent_recursive)[-1].name for bone in armature.data.bones if bone.use_deform}
    return ((bone, constraint) for bone in bones if {bone.name} != roots for constraint in bone.constraints)


def _find_unkeyed_limb_error(armature: Object, action: Action, disabled_targets: set[ID]) -> str | None:
    """Return an error message if a disabled constraint, and no key of `action`, poses a limb."""
    constraints = list(_list_pose_constraints(armature))
    subtargets = {
        constraint.subtarget for _, constraint in constraints if getattr(constraint, "target", None) == armature
    }
    for bone, constraint in constraints:
        if getattr(constraint, "target", None) not in disabled_targets or constraint.mute or not constraint.influence:
            continue
        if constraint.type in _IK_TYPES:
            posed_bones = [bone, *bone.parent_recursive[:1]]
        elif constraint.type in _COPY_TYPES and (bone.children or bone.name in subtargets):
            posed_bones = [bone]
        else:
            continue
        prefixes = tuple(f"{posed_bone.path_from_id()}." for posed_bone in posed_bones)
        if not any(curve.data_path.startswith(prefixes) for curve in actions.list_fcurves(action, armature)):
            return (
                f"The action '{action.name}' has no keys for '{bone.name}', which follows '{constraint.target.name}', "
                "and that object's animation is not part of the action. Make the action active together with its "
                "targets' actions, or bake it."
            )
    return None


def _format_note(omitted: Collection[ID], included: Collection[ID]) -> str | None:
    sentences = []
    if included:
        sentences.append(f"This includes the motion of {_join_names(included)}.")
    if omitted:
        sentences.append(
            f"The motion of {_join_names(omitted)} is not part of this action and was left out. "
            "Scene Range judges what the scene plays."
        )
    return " ".join(sentences) or None


def _join_names(owners: Iterable[ID]) -> str:
    names = sorted(f"'{owner.name}'" for owner in owners)
    remaining_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (f" and {remaining_count} more" if remaining_count > 0 else "")
