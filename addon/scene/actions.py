"""Access to actions and F-curves, on Blender versions with action slots (4.4 and later) and without."""

from collections.abc import Iterator, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Action, AnimData, FCurve, Keyframe, NlaStrip, Object
from numpy.typing import NDArray

from . import temporary_data

HAS_SLOTS = "slots" in Action.bl_rna.properties
_INTERPOLATION_MODES = Keyframe.bl_rna.properties["interpolation"].enum_items  # those after BEZIER are easing modes
CONSTANT, LINEAR, BEZIER = (int(_INTERPOLATION_MODES[name].value) for name in ("CONSTANT", "LINEAR", "BEZIER"))
# Custom properties that mark a fixed and a restyled or generated copy. Keys: "version" and "original".
FIX_PROPERTY, STYLE_PROPERTY = "motion_judge_fixes", "motion_judge_style"
_MIN_BONE_MATCH_FRACTION = 0.5  # an unassigned action belongs to an armature that has this fraction of its keyed bones


def get_animation_data(owner: ID) -> AnimData | None:
    """Return the animation data of `owner`, or None if it has none or is not animatable."""
    return getattr(owner, "animation_data", None)


def get_active_action(owner: ID) -> Action | None:
    animation = get_animation_data(owner)
    return animation.action if animation else None


def iter_strips(owner: ID, *, enabled_only: bool = False) -> Iterator[NlaStrip]:
    """Yield the NLA strips of `owner`. `enabled_only` omits those that mute, solo or `use_nla` disables."""
    animation = get_animation_data(owner)
    if animation is None or (enabled_only and not animation.use_nla):
        return
    solo_tracks = [track for track in animation.nla_tracks if track.is_solo]
    for track in (
        (solo_tracks or [candidate for candidate in animation.nla_tracks if not candidate.mute])
        if enabled_only
        else animation.nla_tracks
    ):
        yield from (strip for strip in track.strips if not (enabled_only and strip.mute))


def iter_leaf_strips(owner: ID) -> Iterator[NlaStrip]:
    """Yield the enabled NLA strips of `owner`, with each meta strip replaced by its children."""
    for strip in iter_strips(owner, enabled_only=True):
        yield from [child for child in strip.strips if not child.mute] or [strip]


def list_assigned_actions(owner: ID) -> list[Action]:
    """Return the active action of `owner` and the actions of its NLA strips."""
    all_strips = (child for strip in iter_strips(owner) for child in (strip, *strip.strips))
    return [action for action in (get_active_action(owner), *(strip.action for strip in all_strips)) if action]


def list_originals(action: Action) -> list[Action]:
    """Return the action that `action` was copied from, then the original of that action, and so on."""
    chain = [action]
    while True:
        record = chain[-1].get(FIX_PROPERTY) or chain[-1].get(STYLE_PROPERTY) or {}
        if (original := record.get("original")) is None or original in chain:
            return chain[1:]
        chain.append(original)


def find_slot(action: Action, owner: ID) -> Any:
    """Return the slot of `action` for `owner`, or None.

    The order of preference is: the assigned slot, the slot named after `owner`, the slot that best matches its bones.
    """
    for user in (get_animation_data(owner), *iter_strips(owner)):
        if user and user.action == action and user.action_slot:
            return user.action_slot
    slots = [slot for slot in action.slots if slot.target_id_type in (owner.id_type, "UNSPECIFIED")]
    return max(
        slots,
        key=lambda slot: (
            slot.name_display == owner.name,
            _compute_bone_match_fraction(_list_slot_fcurves(action, slot), owner),
        ),
        default=None,
    )


def list_fcurves(action: Action, owner: ID) -> Sequence[FCurve]:
    """Return the F-curves of `action` that apply to `owner`."""
    return _list_slot_fcurves(action, find_slot(action, owner)) if HAS_SLOTS else list(action.fcurves)


def read_property_array(points: Any, name: str, width: int = 1, dtype: type = np.float32) -> NDArray[Any]:
    """Return the property `name` of each element of the collection `points`, with shape (len(points), width)."""
    values: NDArray[Any] = np.empty((len(points), width), dtype)
    points.foreach_get(name, values.reshape(-1))
    return values


def read_rest_matrices(armature: Object) -> NDArray[Any]:
    """Return the (bones, 4, 4) rest matrices of `armature.data.bones` in the armature's space."""
    return read_property_array(armature.data.bones, "matrix_local", 16).reshape(-1, 4, 4).swapaxes(1, 2)


def assign_action(owner: ID, action: Action, slot: Any = None) -> None:
    """Make `action` active on `owner` and assign a slot. Blender leaves the slot empty, which animates nothing."""
    if HAS_SLOTS:
        slot = slot or find_slot(action, owner)
    animation = owner.animation_data_create()
    animation.use_tweak_mode = False
    animation.action = action
    if slot:
        animation.action_slot = slot


def switch_action(owner: ID, action: Action) -> None:
    """Call `assign_action`, and give the previous action a fake user so that Blender still saves it."""
    if animation := get_animation_data(owner):
        animation.use_tweak_mode = False  # restores the action that was active before a strip was tweaked
    previous_action = get_active_action(owner)
    if previous_action and previous_action.library is None:
        previous_action.use_fake_user = True
    assign_action(owner, action)


def list_armature_actions(armature: Object) -> list[Action]:
    """Return the actions assigned to `armature`, and those that match its bones and that no other armature uses."""
    assigned = set(list_assigned_actions(armature))
    other_armatures = (
        other for scene in bpy.data.scenes for other in scene.objects if other.pose and temporary_data.TAG not in other
    )
    reserved = {action for other in other_armatures for action in list_assigned_actions(other)}
    reserved |= {
        constraint.action
        for bone in armature.pose.bones
        for constraint in bone.constraints
        if constraint.type == "ACTION"
    }
    return [
        action
        for action in bpy.data.actions
        if (action in assigned and list_fcurves(action, armature))
        or (
            action not in reserved
            and _compute_bone_match_fraction(list_fcurves(action, armature), armature) >= _MIN_BONE_MATCH_FRACTION
        )
    ]


def is_cyclic(action: Action, owner: ID) -> bool:
    """Return whether `action` has `use_cyclic` set, or most of its animated curves have a Cycles modifier."""
    animated_curves = [curve for curve in list_fcurves(action, owner) if len(curve.keyframe_points) > 1]
    cyclic_count = sum(
        any(modifier.type == "CYCLES" and not modifier.mute for modifier in curve.modifiers)
        for curve in animated_curves
    )
    return action.use_cyclic or 2 * cyclic_count > len(animated_curves)


def _list_slot_fcurves(action: Action, slot: Any) -> Sequence[FCurve]:
    channelbags = (strip.channelbag(slot) for layer in action.layers for strip in layer.strips if slot)
    return [curve for channelbag in channelbags if channelbag for curve in channelbag.fcurves]


def _compute_bone_match_fraction(fcurves: Sequence[FCurve], owner: ID) -> float:
    """Return the fraction of the bones keyed by `fcurves` that exist in `owner`."""
    paths = {curve.data_path for curve in fcurves}
    keyed_bones = {
        path.removeprefix('pose.bones["').partition('"]')[0] for path in paths if path.startswith("pose.bones[")
    }
    pose = getattr(owner, "pose", None)
    return (
        sum(bpy.utils.unescape_identifier(name) in pose.bones for name in keyed_bones) / len(keyed_bones)
        if keyed_bones and pose
        else 0
    )
