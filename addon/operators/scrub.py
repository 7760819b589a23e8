"""Moves the playhead when the user clicks or drags on the viewport's heat strip. A gizmo needs no keymap item."""

from typing import Any

from bpy.types import Context, Event, Gizmo, GizmoGroup

from ..store import hit_regions


class MOTION_JUDGE_GT_scrub(Gizmo):
    bl_idname = "MOTION_JUDGE_GT_scrub"

    def draw(self, _context: Context) -> None:
        """Blender requires this method. `drawing.strip_overlay` draws the strip, also while gizmos are hidden."""

    def test_select(self, context: Context, location: tuple[int, int]) -> int:
        return 0 if hit_regions.find_lane(context.region, *location) else -1

    def invoke(self, context: Context, event: Event) -> set[Any]:
        return self.modal(context, event, set())

    def modal(self, context: Context, event: Event, _tweak: set[str]) -> set[Any]:
        for lane in hit_regions.list_drawn_lanes(context.region)[:1]:
            clip = lane.result.clip
            frame = min(max(lane.to_x.inverse(event.mouse_region_x), clip["first_frame"]), clip["last_frame"])
            context.scene.frame_current = round(lane.to_scene(frame))
        return {"RUNNING_MODAL"}


class MOTION_JUDGE_GGT_strip(GizmoGroup):
    bl_idname = "MOTION_JUDGE_GGT_strip"
    bl_label = "Motion Judge Heat Strip"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"PERSISTENT", "SCALE"}  # noqa: RUF012

    def setup(self, _context: Context) -> None:
        self.gizmos.new(MOTION_JUDGE_GT_scrub.bl_idname)


CLASSES = (MOTION_JUDGE_GT_scrub, MOTION_JUDGE_GGT_strip)
