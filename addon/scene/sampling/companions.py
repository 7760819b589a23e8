"""Finds the action of another object that belongs to the same take as an armature's action.

An FBX take or a glTF animation can move an Empty above the armature. The importers split it by object, and link the
parts by a slot, by the name of an NLA track, or by the names of the actions.
"""

import re
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Object

from .. import actions

_DEFAULT_TRACK_PREFIXES = ("NlaTrack", "[Action Stash]")
_DUPLICATE_SUFFIX = re.compile(r"\.\d{3}$")
_MIN_TRUNCATED_BYTES = Action.bl_rna.properties["name"].length_max - 4  # a multibyte character is dropped whole


class Companion(NamedTuple):
    """The action and slot of another object in the same take."""

    action: Action
    slot: Any  # None before Blender 4.4


def find_companion(armature: Object, action: Action, owner: Object) -> Companion | None:
    """Return the action and slot of `owner` in the take of `action`, or None.

    A fixed or restyled copy belongs to the take of its original.
    """
    versions = [action, *actions.list_originals(action)]
    for version in versions:
        if version in actions.list_assigned_actions(owner):
            return _create_companion(version, owner)
    for version in versions:
        if slot := _find_slot(armature, version, owner):
            return Companion(version, slot)
        if match := _find_by_track_name(armature, version, owner) or _find_by_action_name(armature, version, owner):
            return _create_companion(match, owner)
    return None


def _create_companion(action: Action, owner: Object) -> Companion:
    return Companion(action, actions.find_slot(action, owner) if actions.HAS_SLOTS else None)


def _find_slot(armature: Object, action: Action, owner: Object) -> Any:
    """Return the slot that is named after `owner`, or like its current slot, since `owner` may have been renamed."""
    if not actions.HAS_SLOTS or len(action.slots) < 2:
        return None
    animation = actions.get_animation_data(owner)
    identifiers = [f"OB{owner.name}", animation and animation.action_slot and animation.action_slot.identifier]
    slots = (action.slots.get(identifier) for identifier in identifiers if identifier)
    return next((slot for slot in slots if slot and slot != actions.find_slot(action, armature)), None)


def _find_by_track_name(armature: Object, action: Action, owner: Object) -> Action | None:
    """Match by NLA track name: glTF import and export treat same-named single-strip tracks as one animation."""
    owner_tracks = _get_named_tracks(owner)
    names = (name for name, track_action in _get_named_tracks(armature).items() if track_action == action)
    return next((owner_tracks[name] for name in names if name in owner_tracks), None)


def _get_named_tracks(owner: Object) -> dict[str, Action | None]:
    animation = actions.get_animation_data(owner)
    return {
        track.name: track.strips[0].action
        for track in (animation.nla_tracks if animation else ())
        if len(track.strips) == 1 and not track.name.startswith(_DEFAULT_TRACK_PREFIXES)
    }


def _find_by_action_name(armature: Object, action: Action, owner: Object) -> Action | None:
    """Match by the FBX importer's action name "OBJECT|TAKE", which Blender may have truncated."""
    if "|" not in action.name or (take_name := _get_take_names(armature).get(action)) is None:
        return None
    candidates = _get_take_names(owner)
    matches = [candidate for candidate, name in candidates.items() if name == take_name] or [
        candidate
        for candidate, name in candidates.items()
        if max(len(candidate.name.encode()), len(action.name.encode())) >= _MIN_TRUNCATED_BYTES
        and _has_common_prefix(name, take_name)
    ]
    return matches[0] if len(matches) == 1 else None


def _get_take_names(owner: Object) -> dict[Action, str]:
    """Return TAKE for each action "OBJECT|TAKE" of `owner`. The active action has OBJECT if `owner` was renamed."""
    active = actions.get_active_action(owner)
    for name in (owner.name, *([active.name.partition("|")[0]] if active else ())):
        prefix = f"{name}|"
        if take_names := {
            action: action.name.removeprefix(prefix) for action in bpy.data.actions if action.name.startswith(prefix)
        }:
            return take_names
    return {}


def _has_common_prefix(first: str, second: str) -> bool:
    """Return whether one name is a prefix of the other, apart from an equal suffix such as ".001"."""
    shorter, longer = sorted((_DUPLICATE_SUFFIX.sub("", name) for name in (first, second)), key=len)
    return _DUPLICATE_SUFFIX.findall(first) == _DUPLICATE_SUFFIX.findall(second) and longer.startswith(shorter)
