"""Moves the playhead, the animation editors and the viewports to a finding, and selects the controls of its bones."""

import bpy
from bpy.types import Area, Context, Object
from mathutils import Vector

from ..client.messages import Finding
from ..scene import keying
from ..store import finding_details, hit_regions, timeline_mapping
from ..store.results import Result
from .range_loop import range_loop

_OPERATOR_MODULE_BY_AREA = {"DOPESHEET_EDITOR": "action", "GRAPH_EDITOR": "graph", "NLA_EDITOR": "nla"}
_VISIBLE_WIDTH_FRACTION = 0.95  # a frame beyond this fraction of an editor's width is scrolled to the centre
_FRAMED_FRACTION = 0.62  # of the viewport's free width or height that the character's bounding sphere fills
_CLIP_END_FACTOR = 4  # on the view distance; leaves room to zoom out
_VIEWPORT_SENSOR_WIDTH = 72  # millimetres, across the longer side of the viewport


def go_to_finding(context: Context, armature: Object, result: Result, finding: Finding) -> None:
    scene = context.scene
    to_scene = timeline_mapping.get_scene_mapping(scene, armature, result)
    frame = round(to_scene(finding_details.get_worst_frame(finding)))
    if range_loop.is_active(scene):
        range_loop.set_range(scene, *to_scene.map_range(finding["start"], finding["end"]))
    scene.frame_set(frame)
    _select_bones(context, armature, keying.find_active_controls(armature, finding["bones"], frame))
    for area in context.screen.areas if context.screen and not bpy.app.background else ():
        if area.type == "VIEW_3D" and context.window_manager.motion_judge.display.use_framing:
            _frame_bones(area, armature, [bone for bone, _, _ in result.clip["view"]["bones"]])
        elif area.type in _OPERATOR_MODULE_BY_AREA and area.ui_type != "DRIVERS":
            region = next(region for region in area.regions if region.type == "WINDOW")
            x = region.view2d.view_to_region(frame, 0, clip=False)[0]
            if not 0 <= x < _VISIBLE_WIDTH_FRACTION * region.width:
                with context.temp_override(area=area, region=region):
                    getattr(bpy.ops, _OPERATOR_MODULE_BY_AREA[area.type]).view_frame()


def _frame_bones(area: Area, armature: Object, names: list[str]) -> None:
    """Fit the bones `names` into the part of the viewport that no panel covers. A camera view is left unchanged."""
    space, pose_bones = area.spaces.active, armature.pose.bones
    view, points = (
        space.region_3d,
        [armature.matrix_world @ pose_bones[name].head for name in names if name in pose_bones],
    )
    if view.view_perspective == "CAMERA" or len(points) < 2:
        return
    centre = Vector([(min(values) + max(values)) / 2 for values in zip(*points, strict=True)])
    radius = max((point - centre).length for point in points)
    regions = {region.type: region for region in area.regions}
    region, sidebar = regions["WINDOW"], regions["UI"]
    covered_width = sidebar.width if region.x < sidebar.x < region.x + region.width else 0
    covered_height = max((lane.top for lane in hit_regions.list_drawn_lanes(region)), default=0)
    free_size = max(min(region.width - covered_width, region.height - covered_height), 1)
    units_per_pixel = 2 * radius / (_FRAMED_FRACTION * free_size)
    view.view_distance = units_per_pixel * max(region.width, region.height) * space.lens / _VIEWPORT_SENSOR_WIDTH
    if view.view_distance + radius > space.clip_end:  # as with a file in millimetres that was imported without scaling
        space.clip_end = _CLIP_END_FACTOR * view.view_distance
    view.view_location = centre + view.view_rotation @ Vector((covered_width, -covered_height, 0)) * (
        units_per_pixel / 2
    )


def _select_bones(context: Context, armature: Object, names: list[str]) -> None:
    """Select only the bones in `names`. Object Mode switches to Pose Mode; any other mode is kept."""
    if not names or armature.library or armature.mode == "EDIT":
        return
    if context.mode == "OBJECT" and armature.visible_get():
        for selected_object in context.view_layer.objects.selected[:]:
            selected_object.select_set(False)
        armature.select_set(True)
        context.view_layer.objects.active = armature
        with context.temp_override(active_object=armature, object=armature):
            bpy.ops.object.mode_set(mode="POSE")
    for bone in armature.pose.bones:
        selectable = bone if hasattr(bone, "select") else bone.bone  # Blender 5.0 moved `select` to the pose bone
        if selectable.select != (bone.name in names):
            selectable.select = bone.name in names
    armature.data.bones.active = armature.data.bones[names[0]]
