"""Operators that correct the foot contacts: buttons, and a mode for the bars that passes other input through."""

from typing import Any, NamedTuple

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event, Operator

from ..runtime.handlers import request_redraw
from ..runtime.scheduler import scheduler
from ..scene import stored_settings
from ..store import contact_overrides, hit_regions, timeline_mapping
from ..store.contact_overrides import ContactInterval
from ..store.hit_regions import DrawnLane
from ..store.selection import selection
from ..tasks.fix import push_undo_step
from ..tasks.score import rescore_take
from .base import check_enabled, get_inactive_reason, get_read_only_reason

EDGE_GRAB_DISTANCE = 4  # pixels at a UI scale of 1
STATUS_TEXT = "Drag a bar or its ends  |  Drag in a gap: add  |  Ctrl+click: remove  |  Esc: finish"
_LANE_AREA_TYPES = ("VIEW_3D", "DOPESHEET_EDITOR", "NLA_EDITOR")
_CURSOR_BY_PART = {"START": "MOVE_X", "END": "MOVE_X", "BAR": "HAND", "GAP": "CROSSHAIR"}
_CONTACT_OPERATIONS = [
    ("START", "Start Here", "The foot comes down on the current frame"),
    ("END", "End Here", "The foot stays down until the current frame"),
    ("TOGGLE", "Plant or Lift", "Plant the foot at the current frame, or remove the plant that is there"),
]


class _Grab(NamedTuple):
    """What the pointer is over, and the state from which a drag starts."""

    lane: DrawnLane
    region_x: int
    frame: float  # the result frame under the pointer
    part: contact_overrides.BarPart
    interval: ContactInterval | None
    intervals: list[ContactInterval]
    stored_contacts: dict[str, list[list[float]]]


class MOTION_JUDGE_OT_edit_contact_bars(Operator):
    """Drag, add and remove the bars of the foot lanes, in the Timeline or in the viewport's strip"""

    bl_idname = "motion_judge.edit_contact_bars"
    bl_label = "Edit Contact Bars"

    _active_token: object | None = None  # identifies the one instance that may keep running

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        reason = get_read_only_reason(result)
        has_contacts = bool(result and result.clip["view"]["contacts"])
        return check_enabled(cls, reason or (None if has_contacts else "This clip has no foot contacts"))

    def invoke(self, context: Context, _event: Event) -> set[Any]:
        state = context.window_manager.motion_judge
        if state.is_editing_contacts:
            _set_mode(context, is_enabled=False)
            return {"FINISHED"}
        self._token = type(self)._active_token = object()
        self._drag: _Grab | None = None
        self._has_cursor = False
        _set_mode(context, is_enabled=True)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if self._token is not type(self)._active_token:
            return {"FINISHED", "PASS_THROUGH"}
        if not (context.window_manager.motion_judge.is_editing_contacts and self.poll(context)):
            self.cancel(context)
            return {"FINISHED", "PASS_THROUGH"}
        if self._drag:
            self._continue_drag(self._drag, event)
            return {"RUNNING_MODAL"}
        if (event.type, event.value) == ("ESC", "PRESS"):
            self.cancel(context)
            return {"FINISHED"}
        if event.type == "MOUSEMOVE":
            grab = _find_grab(context, event)
            self._set_cursor(context, _CURSOR_BY_PART[grab.part] if grab else None)
        elif (event.type, event.value) == ("LEFTMOUSE", "PRESS") and (grab := _find_grab(context, event)):
            if not event.ctrl:
                self._drag = grab
            elif grab.interval:
                _store_intervals(grab, [interval for interval in grab.intervals if interval != grab.interval])
                push_undo_step("Remove Foot Contact")
            return {"RUNNING_MODAL"}
        return {"PASS_THROUGH"}

    def cancel(self, context: Context) -> None:
        self._set_cursor(context, None)
        _set_mode(context, is_enabled=False)

    def _continue_drag(self, grab: _Grab, event: Event) -> None:
        is_released = (event.type, event.value) == ("LEFTMOUSE", "RELEASE")
        is_cancelled = event.type in ("ESC", "RIGHTMOUSE")
        if not (is_released or is_cancelled or event.type == "MOUSEMOVE"):
            return
        frame = grab.lane.to_x.inverse(event.mouse_x - grab.region_x)
        intervals = contact_overrides.drag_interval(
            grab.lane.result.clip, grab.intervals, grab.interval, grab.part, grab.frame, frame
        )
        if is_cancelled or intervals == grab.intervals:
            stored_settings.set_contacts(grab.lane.result.reference.owner, grab.stored_contacts)
            request_redraw()
        else:
            _store_intervals(grab, intervals)
            if is_released:
                push_undo_step("Edit Foot Contact")
        if is_released or is_cancelled:
            self._drag = None

    def _set_cursor(self, context: Context, cursor: str | None) -> None:
        if cursor:
            context.window.cursor_modal_set(cursor)
        elif self._has_cursor and context.window:
            context.window.cursor_modal_restore()
        self._has_cursor = bool(cursor)


class MOTION_JUDGE_OT_edit_contact(Operator):
    bl_idname = "motion_judge.edit_contact"
    bl_label = "Correct Foot Contact"
    bl_options = {"UNDO"}  # noqa: RUF012

    bone: StringProperty(options={"HIDDEN"})
    how: EnumProperty(items=_CONTACT_OPERATIONS, options={"HIDDEN"})

    @classmethod
    def description(cls, _context: Context, properties: Any) -> str:
        return next(text for name, _, text in _CONTACT_OPERATIONS if name == properties.how)

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return check_enabled(cls, get_inactive_reason(result) or get_read_only_reason(result))

    def execute(self, context: Context) -> set[Any]:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        if (intervals := contact_overrides.get_contacts(result).get(self.bone)) is None:
            return {"CANCELLED"}
        to_scene = timeline_mapping.get_scene_mapping(context.scene, result.reference.armature, result)
        frame = round(to_scene.inverse(context.scene.frame_current))
        intervals = contact_overrides.edit_intervals(intervals, frame, self.how, result.clip["fps"])
        contact_overrides.set_contacts(result, self.bone, intervals)
        request_redraw()
        return {"FINISHED"}


class MOTION_JUDGE_OT_reset_contacts(Operator):
    """Forget your corrections, and use the contacts that were found"""

    bl_idname = "motion_judge.reset_contacts"
    bl_label = "Reset Contacts"
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        result = selection.get_result(context)
        return bool(
            result and not get_read_only_reason(result) and stored_settings.get_contacts(result.reference.owner)
        )

    def execute(self, context: Context) -> set[Any]:
        result: Any = selection.get_result(context)  # `poll` guarantees a result
        stored_settings.set_contacts(result.reference.owner, {})
        scheduler.start_task(rescore_take(result.reference))  # the result may hold the corrected contacts
        return {"FINISHED"}


def _set_mode(context: Context, *, is_enabled: bool) -> None:
    context.window_manager.motion_judge.is_editing_contacts = is_enabled
    if context.workspace:
        context.workspace.status_text_set(STATUS_TEXT if is_enabled else None)
    request_redraw()


def _find_grab(context: Context, event: Event) -> _Grab | None:
    """Return the part of an editable foot lane that is under the pointer, or None."""
    regions = [
        region
        for area in context.window.screen.areas
        for region in (area.regions if area.type in _LANE_AREA_TYPES else ())
        if 0 <= event.mouse_x - region.x < region.width and 0 <= event.mouse_y - region.y < region.height
    ]
    if any(region.type == "HUD" for region in regions):  # the open Adjust Last Operation panel covers the lanes
        return None
    for region in (region for region in regions if region.type == "WINDOW"):
        x, y = event.mouse_x - region.x, event.mouse_y - region.y
        lane = hit_regions.find_lane(region, x, y)
        if lane and lane.foot_bone and not get_read_only_reason(lane.result):
            intervals, frame = contact_overrides.get_contacts(lane.result)[lane.foot_bone], lane.to_x.inverse(x)
            tolerance = EDGE_GRAB_DISTANCE * context.preferences.system.ui_scale / abs(lane.to_x.scale)
            part, interval = contact_overrides.find_bar_part(intervals, frame, tolerance)
            stored_contacts = stored_settings.get_contacts(lane.result.reference.owner)
            return _Grab(lane, region.x, frame, part, interval, intervals, stored_contacts)
    return None


def _store_intervals(grab: _Grab, intervals: list[ContactInterval]) -> None:
    contact_overrides.set_contacts(grab.lane.result, grab.lane.foot_bone, intervals)
    request_redraw()


CLASSES = (MOTION_JUDGE_OT_edit_contact_bars, MOTION_JUDGE_OT_edit_contact, MOTION_JUDGE_OT_reset_contacts)
