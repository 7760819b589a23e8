"""Tints bones by their heat at the current frame in the 3D Viewport."""

import bpy
import gpu
import numpy as np
from bpy.types import Context, Object
from gpu_extras.batch import batch_for_shader
from mathutils import Vector

from ..store.results import Result
from ..store.selection import selection
from ..store.timeline_mapping import TimelineInstance, find_instance
from . import lanes

MIN_TINT_HEAT = 0.15
MAX_TINT_ALPHA = 0.6  # reached at `lanes.WARNING_HEAT`
# In bone lengths. Blender's octahedron uses 0.1 for both; the tint is wider so that it covers the bone.
_OCTAHEDRON_WAIST_OFFSET, _OCTAHEDRON_HALF_WIDTH = 0.1, 0.11
_OCTAHEDRON_FACES = [(tip, 2 + side, 2 + (side + 1) % 4) for tip in (0, 1) for side in range(4)]  # 0: head, 1: tail
_FACE_BRIGHTNESS = (1.0, 0.85, 0.7, 0.85, 0.9, 0.75, 0.6, 0.75)  # fixed shading, since the shader is unlit


def find_current_instance(context: Context) -> TimelineInstance | None:
    """Return the instance that describes the pose in the viewport, or None if there is none or overlays are hidden."""
    scene, armature = context.scene, context.space_data.overlay.show_overlays and selection.get_armature(context)
    instance = (
        find_instance(scene, armature, scene.frame_current_final) if armature and armature.mode != "EDIT" else None
    )
    return instance if instance and not instance.result.is_stale else None


def draw_overlay() -> None:
    context = bpy.context
    instance = context.window_manager.motion_judge.display.show_tint and find_current_instance(context)
    if not instance:
        return
    armature = selection.get_armature(context)
    bones = list_tinted_bones(instance.result, round(instance.to_scene.inverse(context.scene.frame_current_final)))
    if not (vertices := [vertex for bone in bones for vertex in _build_octahedron(armature, *bone)]):
        return
    previous_blend, previous_depth_test = gpu.state.blend_get(), gpu.state.depth_test_get()
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("NONE")  # the mesh would occlude the bones
    shader, (positions, colours) = gpu.shader.from_builtin("FLAT_COLOR"), zip(*vertices, strict=True)
    batch_for_shader(shader, "TRIS", {"pos": positions, "color": colours}).draw(shader)
    gpu.state.blend_set(previous_blend)
    gpu.state.depth_test_set(previous_depth_test)


def list_tinted_bones(result: Result, frame: int) -> list[tuple[str, str, float]]:
    """Return `(bone, child bone, heat)` for each bone whose heat at the result frame `frame` reaches `MIN_TINT_HEAT`.

    A bone that belongs to no limb is included only if a finding at `frame` names it.
    """
    clip = result.clip
    frame_index = min(max(frame - clip["first_frame"], 0), len(result.heat["body"]) - 1)
    findings = (finding for finding in clip["findings"] if finding["start"] <= frame <= finding["end"])
    finding_bones = {bone for finding in findings for bone in finding["bones"]}
    return [
        (bone, child, heat)
        for bone, limb, child in clip["view"]["bones"]
        if (limb != "body" or bone in finding_bones) and (heat := result.heat[limb][frame_index] / 255) >= MIN_TINT_HEAT
    ]


def _build_octahedron(armature: Object, name: str, child: str, heat: float) -> list[tuple[Vector, tuple[float, ...]]]:
    """Return the world position and RGBA colour of each triangle vertex, from bone `name` to the head of `child`."""
    bones, to_world = armature.pose.bones, armature.matrix_world
    if name not in bones:
        return []
    head, tail = to_world @ bones[name].head, to_world @ (bones[child].head if child in bones else bones[name].tail)
    axis = tail - head
    side = axis.cross(to_world.to_3x3() @ bones[name].z_axis).normalized() * _OCTAHEDRON_HALF_WIDTH * axis.length
    up, waist = side.cross(axis.normalized()), head + _OCTAHEDRON_WAIST_OFFSET * axis
    points = [head, tail, *(waist + x * side + y * up for x, y in ((1, 1), (1, -1), (-1, -1), (-1, 1)))]
    colour, alpha = lanes.heat_to_colours(np.array(heat)), min(heat / lanes.WARNING_HEAT, 1) * MAX_TINT_ALPHA
    face_colours = [(*(colour * brightness).tolist(), alpha) for brightness in _FACE_BRIGHTNESS]
    return [(points[index], rgba) for face, rgba in zip(_OCTAHEDRON_FACES, face_colours, strict=True) for index in face]
