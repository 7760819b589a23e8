"""The working copy of an action, which receives all fixes so that the original is preserved."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object, Scene

from .. import actions, stored_settings
from ..errors import SceneError
from ..sampling.takes import Take
from ..transforms import FloatArray

VERSION = 1


def is_working_copy(action: Action) -> bool:
    return actions.FIX_PROPERTY in action and action.library is None


def get_original_action(action: Action) -> Action | None:
    """Return the action that `action` was copied from, or None if it is no working copy or the original is deleted."""
    return action[actions.FIX_PROPERTY].get("original") if actions.FIX_PROPERTY in action else None


def ensure_working_copy(armature: Object, action: Action) -> Action:
    """Return `action` if it is a working copy, otherwise a new copy. A copy of the active action becomes active."""
    if is_working_copy(action):
        return action
    duplicate = action.copy()
    duplicate.name = f"{action.name} fixed"
    duplicate[actions.FIX_PROPERTY] = {"version": VERSION, "original": action}
    if action == actions.get_active_action(armature):
        if action.library is None:
            action.use_fake_user = True
        replace_active_action(armature, duplicate)
    return duplicate


def get_editable_action(take: Take) -> Action:
    """Return the action that an edit of `take` starts from. Raise SceneError if it has none or its rig is linked."""
    armature, action = take.armature, take.action or actions.get_active_action(take.armature)
    if action is None or not actions.list_fcurves(action, armature):
        raise SceneError(
            f"'{armature.name}' has no action of its own to key. Bake one, or tweak an NLA strip with Tab."
        )
    if not stored_settings.is_editable(armature):
        raise SceneError(f"'{armature.name}' is linked. Make a library override of it first.")
    return action


def prepare_output_action(take: Take, action: Action, *, in_place: bool = False) -> tuple[Action, Any]:
    """Return the action and slot that receive the edits to `action`, tagged for an update in this time slice."""
    output_action = action if in_place else ensure_working_copy(take.armature, action)
    slot_owner = action if output_action == action or take.is_solo else output_action
    output_action.use_fake_user = True  # Blender does not save an action that has no user
    output_action.update_tag()
    take.armature.update_tag(refresh={"TIME"})
    return output_action, find_matching_slot(take.armature, slot_owner, output_action)


def record_unkeyed_values(action: Action, values: Mapping[tuple[str, int], float]) -> None:
    """Store in the working copy `action` the values, by data path and index, that its new F-curves replace."""
    record = action[actions.FIX_PROPERTY]
    record["unkeyed"] = json.dumps(
        [[path, index, value] for (path, index), value in {**values, **get_unkeyed_values(action)}.items()]
    )


def get_unkeyed_values(action: Action) -> dict[tuple[str, int], float]:
    """Return the values from `record_unkeyed_values`."""
    return {
        (path, index): value for path, index, value in json.loads(action[actions.FIX_PROPERTY].get("unkeyed", "[]"))
    }


def replace_active_action(armature: Object, duplicate: Action) -> None:
    """Replace the active action with its copy `duplicate`. In tweak mode, replace it in the tweaked NLA strip."""
    animation = armature.animation_data
    action, slot = animation.action, find_matching_slot(armature, animation.action, duplicate)
    if not animation.use_tweak_mode:
        actions.assign_action(armature, duplicate, slot)
        return
    strip = max(
        (candidate for candidate in actions.iter_strips(armature) if candidate.action == action),
        key=lambda candidate: candidate.active,
    )
    use_sync_length, strip.use_sync_length = strip.use_sync_length, False  # leaving tweak mode would resize the strip
    animation.use_tweak_mode = False
    strip.action = duplicate
    if slot:
        strip.action_slot = slot
    animation.use_tweak_mode = True
    strip.use_sync_length = use_sync_length


def find_matching_slot(armature: Object, action: Action, duplicate: Action) -> Any:
    """Return the slot of `duplicate` that corresponds to the slot through which `action` animates `armature`."""
    slot = actions.find_slot(action, armature) if actions.HAS_SLOTS else None
    return slot and duplicate.slots[slot.identifier]


def get_fcurve_container(action: Action, slot: Any) -> Any:
    """Return the owner of the `fcurves` and `groups` of `slot`: its channelbag, or `action` before Blender 4.4."""
    return action.layers[0].strips[0].channelbag(slot, ensure=True) if slot else action


def list_fcurve_containers(action: Action) -> list[Any]:
    """Return the result of `get_fcurve_container` for each slot of `action` that has curves."""
    if not actions.HAS_SLOTS:
        return [action]
    return [channelbag for layer in action.layers for strip in layer.strips for channelbag in strip.channelbags]


def ensure_fcurve(container: Any, path: str, index: int, group: str) -> FCurve:
    """Return the F-curve of `container` for `path` and `index`. A missing one is created in the group `group`."""
    if (curve := container.fcurves.find(path, index=index)) is None:
        curve = container.fcurves.new(path, index=index)
        curve.group = container.groups.get(group) or container.groups.new(group)
    return curve


def get_action_frames(scene: Scene, take: Take) -> FloatArray:
    """Return the action frame of each sample of `take`."""
    frames = take.times.get_frames(range(take.times.count)).tolist()
    return np.array([scene_to_action_frame(scene, take.armature, frame, take.is_solo) for frame in frames])


def scene_to_action_frame(scene: Scene, armature: Object, frame: float, is_solo: bool = False) -> float:
    """Convert the scene frame `frame` to an action frame, including time stretching and NLA tweak mode."""
    frame *= scene.render.frame_map_old / scene.render.frame_map_new
    return frame if is_solo else armature.animation_data.nla_tweak_strip_time_to_scene(frame, invert=True)
