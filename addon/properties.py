"""The UI state that is not saved in the .blend file, registered as `WindowManager.motion_judge`."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, PropertyGroup, WindowManager

from .runtime.handlers import request_redraw
from .scene import stored_settings
from .store.selection import selection
from .tasks.fix import CHECKS_BY_FIX
from .tasks.live_update import live_updater

_LIMB_ROLES = ("shoulder", "upper_arm", "lower_arm", "hand", "upper_leg", "lower_leg", "foot", "toes")
ROLE_GROUPS = {
    "Body": ("hips", "spine", "chest", "neck", "head"),
    "Left": tuple(f"left_{part}" for part in _LIMB_ROLES),
    "Right": tuple(f"right_{part}" for part in _LIMB_ROLES),
}
SEVERITY_ICONS = {"error": "CANCEL", "warning": "ERROR", "info": "INFO"}


def _on_display_change(_state: Any, _context: Context) -> None:
    request_redraw()


def _on_ghost_change(_state: Any, _context: Context) -> None:
    live_updater.schedule_check()
    request_redraw()


def _create_display_toggle(name: str, description: str) -> Any:
    return BoolProperty(name=name, description=description, default=True, update=_on_display_change)


def _get_action_index(_state: Any) -> int:
    action = selection.get_action(bpy.context)
    return next((index for index, candidate in enumerate(bpy.data.actions) if candidate == action), -1)


def _set_action_index(_state: Any, index: int) -> None:
    if bpy.ops.motion_judge.make_active.poll():
        bpy.ops.motion_judge.make_active("EXEC_DEFAULT", True, index=index)  # True pushes an undo step


def _get_group_index(_state: Any) -> int:
    """Return the index of the first listed finding of the selected finding's check, which represents its group."""
    finding = selection.get_finding(bpy.context)
    return selection.group_finding_indices(bpy.context)[finding["check"]][0] if finding else -1


def _set_finding_index(_state: Any, index: int) -> None:
    if bpy.ops.motion_judge.go_to_finding.poll():
        bpy.ops.motion_judge.go_to_finding("EXEC_DEFAULT", True, index=index)


def _create_role_property(role: str) -> Any:
    """Return a property that reads the bone override for `role`, or else the detected bone, and writes the override."""

    def get_bone(_group: Any) -> str:
        armature, result = selection.get_active_armature(bpy.context), selection.get_result(bpy.context)
        detected_bone = result.clip["rig"].get(role, "") if result else ""
        return stored_settings.get_rig_corrections(armature).get(role, detected_bone) if armature else ""

    def set_bone(_group: Any, bone: str) -> None:
        armature = selection.get_active_armature(bpy.context)
        if armature and stored_settings.is_editable(armature):
            stored_settings.set_rig_corrections(armature, {**stored_settings.get_rig_corrections(armature), role: bone})

    name = role.removeprefix("left_").removeprefix("right_").replace("_", " ").title()
    return StringProperty(name=name, description="The bone that is measured for this part", get=get_bone, set=set_bone)


class RoleProperties(PropertyGroup):
    __annotations__ = {role: _create_role_property(role) for roles in ROLE_GROUPS.values() for role in roles}


class FindingRow(PropertyGroup):
    """An empty `UIList` item. Its index is the index of a finding in the displayed result."""


class DisplayProperties(PropertyGroup):
    show_heatmap: _create_display_toggle("Heatmap", "Show results in the Timeline, Dope Sheet, Graph Editor and NLA")
    mode: EnumProperty(
        name="Lane",
        description="What the top lane shows",
        items=[
            ("HEAT", "Heat", "How wrong each frame is, and under it how unusual each two-second window is", 0),
            ("REAL", "Real Likelihood", "How unusual each two-second window would be as captured motion", 1),
            ("SYNTHETIC", "Synthetic Likelihood", "How unusual each window would be as keyframed motion", 2),
            ("VERDICT", "Verdict", "What each window resembles. Synthetic is no fault", 3),
            ("DRIFT", "Style Drift", "How far each frame is from the style chosen for Show Drift", 4),
        ],
        update=_on_display_change,
    )
    show_limbs: _create_display_toggle("Limbs", "A lane of heat for each limb, where the editor is tall enough")
    show_contacts: _create_display_toggle("Foot Contacts", "A bar while each foot is planted")
    show_legend: _create_display_toggle(
        "Legend", "Explain the colours above the lanes, where the editor is tall enough"
    )
    show_tint: _create_display_toggle("Bone Heat", "Tint the bones by their heat at the current frame")
    show_slides: _create_display_toggle("Slides", "Draw the path of a sliding foot near the current frame")
    show_intersections: _create_display_toggle("Intersections", "Mark where skin is inside other skin")
    weight_mode: EnumProperty(
        name="Centre of Mass",
        description="When to draw the centre of mass, its path, the ballistic arc and the support polygon",
        items=[
            ("OFF", "Never", "Do not draw the centre of mass", 0),
            ("FINDINGS", "In Findings", "Draw it during a gravity or balance finding", 1),
            ("ALWAYS", "Always", "Draw it on every frame", 2),
        ],
        default="FINDINGS",
        update=_on_display_change,
    )
    show_strip: _create_display_toggle("Heat Strip", "Show the clip's heat and foot contacts in the viewport")
    show_ghost: BoolProperty(
        name="Ghost of Original",
        description="Draw the pose that the action had before it was fixed",
        update=_on_ghost_change,
    )
    use_framing: BoolProperty(
        name="Frame on Findings", description="Move the view to the character when going to a finding", default=True
    )
    show_map: _create_display_toggle("Style Map", "Show the map of the actions' styles in the viewport")


class StyleProperties(PropertyGroup):
    kind: EnumProperty(
        name="Style From",
        items=[
            ("ACTION", "Action", "An action of any armature in the scene", "ACTION", 0),
            ("FILE", "File", "The first clip of a motion file", "FILE", 1),
        ],
    )
    action: StringProperty(
        name="Style",
        description="The action whose style is wanted",
        search=lambda _group, context, _text: [candidate.name for candidate in context.blend_data.actions],
    )
    file: StringProperty(
        name="Style",
        description="The file whose style is wanted",
        subtype="FILE_PATH",
        options=stored_settings.RELATIVE_PATH_OPTIONS,
    )
    strength: FloatProperty(name="Strength", description="How much of the style is taken", default=1, min=0, max=2)
    variation: FloatProperty(name="Variation", description="Towards either extreme of the style", min=-1, max=1)
    curve: StringProperty(
        name="Path",
        description="The curve to follow, at the style's own pace. Empty to go straight ahead",
        search=lambda _group, context, _text: [
            candidate.name for candidate in context.scene.objects if candidate.type == "CURVE"
        ],
    )
    seconds: FloatProperty(name="Seconds", default=10, min=1, max=600, precision=0, step=100)
    seed: IntProperty(name="Seed", description="Another seed gives other motion", min=0)


class PanelState(PropertyGroup):
    span: EnumProperty(
        name="Range",
        description="What to score",
        items=[
            ("ACTION", "Active Action", "From its first key to its last, as the viewport shows it", "ACTION", 0),
            ("SCENE", "Scene Range", "What the viewport shows over the scene's frame range", "SCENE_DATA", 1),
            ("PREVIEW", "Preview Range", "What the viewport shows over the preview range", "PREVIEW_RANGE", 2),
            ("ALL", "All Actions", "Every action of the armature", "NLA", 3),
        ],
    )
    is_live: BoolProperty(
        name="Live",
        description="Score again in the background after each edit",
        update=lambda _state, _context: live_updater.schedule_check(),
    )
    is_editing_contacts: BoolProperty(options={"HIDDEN"})  # owned by the `edit_contact_bars` operator
    error: StringProperty()
    display: PointerProperty(type=DisplayProperties)
    style: PointerProperty(type=StyleProperties)
    roles: PointerProperty(type=RoleProperties)
    action_index: IntProperty(
        name="Action", description="Click to play it and see its result", get=_get_action_index, set=_set_action_index
    )

    findings: CollectionProperty(type=FindingRow)
    finding_index: IntProperty(
        name="Finding",
        description="Click to go to its worst frame and select its controls",
        get=lambda _state: selection.get_finding_index(bpy.context),
        set=_set_finding_index,
    )
    group_index: IntProperty(
        name="Check",
        description="Click to list the findings of this check, and go to the worst",
        get=_get_group_index,
        set=_set_finding_index,
    )
    severities: EnumProperty(
        name="Severity",
        items=[
            (name, name.title(), "List the findings of this severity", icon, 2**bit)
            for bit, (name, icon) in enumerate(SEVERITY_ICONS.items())
        ],
        default=set(SEVERITY_ICONS),
        options={"ENUM_FLAG"},
    )
    search: StringProperty(
        name="Search", description="List the findings of this check or bone", options={"TEXTEDIT_UPDATE"}
    )

    fix_kind: EnumProperty(
        name="Fix",
        items=[("ALL", "All Findings", "Every warning and error that has a fix")]
        + [(name, name, f"For {' and '.join(checks).replace('_', ' ')}") for name, checks in CHECKS_BY_FIX.items()],
    )
    fix_span: EnumProperty(
        name="Frames",
        items=[
            ("CLIP", "Whole Clip", "All frames that were scored", "ACTION", 0),
            ("PREVIEW", "Preview Range", "The frames chosen with P in the Timeline", "PREVIEW_RANGE", 1),
        ],
    )
    is_forced: BoolProperty(name="Even Without Findings", description="Also work on frames where nothing was found")

    fmd_span: EnumProperty(
        name="Measure",
        items=[
            ("ACTION", "Active Action", "This action by itself", "ACTION", 0),
            ("ALL", "All Actions", "The armature's actions as one set", "NLA", 1),
        ],
    )
    fmd_folder: StringProperty(
        name="Reference",
        description="A folder of motion files. Empty for the profile's built-in reference",
        subtype="DIR_PATH",
        options=stored_settings.RELATIVE_PATH_OPTIONS,
    )
    fmd_body: EnumProperty(name="Body", items=[("full", "Full", "The whole body"), ("upper", "Upper", "No legs")])


_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [RoleProperties, FindingRow, DisplayProperties, StyleProperties, PanelState]
)


def register() -> None:
    _register_classes()
    WindowManager.motion_judge = PointerProperty(type=PanelState)


def unregister() -> None:
    del WindowManager.motion_judge
    _unregister_classes()
