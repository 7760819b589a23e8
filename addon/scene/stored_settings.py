"""Properties saved in the .blend file: armature and action settings, and the add-on's markers and results."""

import json
import math
from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import ID, Action, Context, Object, PropertyGroup, Scene

from .errors import SceneError

VERSION = 1
_PROPERTY_OPTIONS: dict[str, Any] = {"options": set(), "override": {"LIBRARY_OVERRIDABLE"}}  # not animatable
RELATIVE_PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()

change_listeners: list[Callable[[], None]] = []  # called when a setting has changed


def _handle_setting_update(group: Any, _context: Context) -> None:
    """Record the format version in `group` and notify `change_listeners`."""
    group.version = VERSION
    for listener in change_listeners:
        listener()


def _list_other_armature_names(group: Any, context: Context, _text: str) -> list[str]:
    return [
        candidate.name
        for candidate in context.scene.objects
        if candidate.type == "ARMATURE" and candidate != group.id_data
    ]


def _list_ground_names(_group: Any, context: Context, _text: str) -> list[str]:
    objects = (
        candidate for candidate in context.scene.objects if candidate.type not in ("ARMATURE", "CAMERA", "LIGHT")
    )
    return [candidate.name for candidate in (*context.scene.collection.children_recursive, *objects)]


class _AnnotationProperties:
    """User annotations. Frames are action frames on an action, and scene frames on an armature."""

    version: IntProperty(**_PROPERTY_OPTIONS)
    # JSON of [check, first frame, last frame]
    intended: StringProperty(default="[]", update=_handle_setting_update, **_PROPERTY_OPTIONS)
    # JSON: foot bone name to contact intervals
    contacts: StringProperty(default="{}", update=_handle_setting_update, **_PROPERTY_OPTIONS)


class ArmatureSettings(_AnnotationProperties, PropertyGroup):
    profile: StringProperty(
        name="Profile",
        description="Output of 'motion-judge train', for a creature or a studio's style. Empty for humanoids",
        subtype="DIR_PATH",
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS | {"options": RELATIVE_PATH_OPTIONS},
    )
    source: StringProperty(
        name="Source",
        description="The armature that this one's motion was retargeted from",
        search=_list_other_armature_names,
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    # JSON of role to bone; "" unmaps the role
    rig: StringProperty(default="{}", update=_handle_setting_update, **_PROPERTY_OPTIONS)
    preset: EnumProperty(
        name="Preset",
        description="How strictly the motion is judged",
        items=[
            ("DEFAULT", "Default", "As in motion-judge.toml, or chosen from the motion", 0),
            ("mocap", "Mocap", "Captured human motion", 1),
            ("game", "Game", "Keyframed game clips", 2),
            ("stylised", "Stylised", "Cartoon timing and poses", 3),
        ],
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    use_floor: BoolProperty(
        name="Floor",
        description="Set the floor yourself, instead of from the feet",
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    floor: FloatProperty(
        name="Floor",
        description="Height of the floor in the world",
        subtype="DISTANCE",
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    ground: StringProperty(
        name="Ground",
        description="The object or collection that the character walks on, such as stairs or a moving platform",
        search=_list_ground_names,
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )


class ActionSettings(_AnnotationProperties, PropertyGroup):
    loop: EnumProperty(
        name="Loop",
        description="Whether the end of the action must join its start",
        items=[
            ("AUTO", "Auto", "From the cyclic flag, the name, or whether the ends meet", 0),
            ("YES", "Yes", "Check the seam", 1),
            ("NO", "No", "The action plays once", 2),
        ],
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    use_treadmill: BoolProperty(
        name="Treadmill",
        description="Set the root motion that this in-place action implies, instead of inferring it from the feet",
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    speed: FloatProperty(
        name="Speed",
        description="Speed of the implied root motion",
        unit="VELOCITY",
        min=0,
        default=1.4,
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )
    direction: FloatProperty(
        name="Direction",
        description="Angle from the facing direction: 90° is to the left",
        subtype="ANGLE",
        min=-math.pi,
        max=math.pi,
        update=_handle_setting_update,
        **_PROPERTY_OPTIONS,
    )


class SceneRecord(PropertyGroup):
    version: IntProperty(**_PROPERTY_OPTIONS)
    # JSON: name and frame of each marker that the add-on created
    markers: StringProperty(default="[]", **_PROPERTY_OPTIONS)
    results: StringProperty(**_PROPERTY_OPTIONS)  # the serialised results at the time of saving


_PROPERTY_GROUPS = ((Object, ArmatureSettings), (Action, ActionSettings), (Scene, SceneRecord))


def get_metres_per_unit(scene: Scene) -> float:
    return 1.0 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length


def is_editable(owner: ID) -> bool:
    """Return whether `owner` is local data or an editable library override."""
    return owner.library is None and not (owner.override_library and owner.override_library.is_system_override)


def get_rig_corrections(armature: Object) -> dict[str, str]:
    settings = _get_settings(armature)
    return dict(json.loads(settings.rig)) if settings else {}


def set_rig_corrections(armature: Object, corrections: dict[str, str]) -> None:
    armature.motion_judge.rig = json.dumps(corrections)


def get_intended_ranges(owner: ID) -> list[list[Any]]:
    """Return [check, first frame, last frame] for each finding that is marked as intended on `owner`."""
    settings = _get_settings(owner)
    return list(json.loads(settings.intended)) if settings else []


def set_intended_ranges(owner: ID, ranges: list[list[Any]]) -> None:
    owner.motion_judge.intended = json.dumps(ranges)


def get_contacts(owner: ID) -> dict[str, list[list[float]]]:
    """Return the user-edited contact intervals of `owner`, by foot bone name."""
    return dict(json.loads(get_contacts_json(owner)))


def get_contacts_json(owner: ID) -> str:
    settings = _get_settings(owner)
    return settings.contacts if settings else "{}"


def set_contacts(owner: ID, contact_intervals: dict[str, list[list[float]]]) -> None:
    owner.motion_judge.contacts = json.dumps(contact_intervals)


def get_profile(armature: Object) -> str:
    """Return the absolute profile directory of `armature`, or "humanoid" if none is set."""
    settings = _get_settings(armature)
    return bpy.path.abspath(settings.profile, library=armature.library) if settings and settings.profile else "humanoid"


def get_source_armature(scene: Scene, armature: Object) -> Object:
    """Return the armature that `armature` was retargeted from. Raise SceneError if none is selected."""
    name = settings.source if (settings := _get_settings(armature)) else ""
    source_armature = scene.objects.get(name)
    if source_armature is None or source_armature.type != "ARMATURE" or source_armature == armature:
        raise SceneError(f"Pick the armature that '{armature.name}' was retargeted from, under Compare.")
    return source_armature


def get_overrides(scene: Scene, armature: Object, action: Action | None) -> dict[str, Any]:
    """Return the user's settings as backend configuration keys, in metres and degrees."""
    config: dict[str, Any] = {}
    if settings := _get_settings(armature):
        if corrections := get_rig_corrections(armature):
            config["rig"] = corrections
        if settings.preset != "DEFAULT":
            config["preset"] = settings.preset
        if settings.use_floor:
            config["floor"] = settings.floor * get_metres_per_unit(scene)
        if settings.ground:
            config["ground"] = [settings.ground]
    if action and (settings := _get_settings(action)):
        if settings.loop != "AUTO":
            config["loop"] = settings.loop == "YES"
        if settings.use_treadmill:
            config["treadmill_speed"] = settings.speed * get_metres_per_unit(scene)
            config["treadmill_direction"] = math.degrees(settings.direction)
    return config


def _get_settings(owner: Any) -> Any:
    """Return the settings of `owner`, or None if it has none. Reading the pointer directly would create them."""
    if not owner.is_property_set("motion_judge"):
        return None
    if owner.motion_judge.version > VERSION:
        raise SceneError(f"The settings on '{owner.name}' were saved by a newer Motion Judge. Update the add-on.")
    return owner.motion_judge


def register() -> None:
    for owner, group in _PROPERTY_GROUPS:
        bpy.utils.register_class(group)
        owner.motion_judge = PointerProperty(type=group, override={"LIBRARY_OVERRIDABLE"})


def unregister() -> None:
    for owner, group in _PROPERTY_GROUPS:
        del owner.motion_judge
        bpy.utils.unregister_class(group)
