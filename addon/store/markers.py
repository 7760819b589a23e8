"""Adds a timeline marker at each foot skate. The scene stores the name and frame of each generated marker."""

import json
from typing import Any

from bpy.types import Object, Scene

from ..scene import stored_settings
from . import timeline_mapping

_MAX_BONE_NAME_BYTES = 40  # Blender truncates a marker's name to 63 bytes


def update_markers(scene: Scene, armature: Object | None, *, restore_deleted: bool = False) -> None:
    """Replace the generated markers in `scene` with those for the results of `armature`. A linked scene is skipped.

    A marker that the user renamed, moved or bound to a camera is kept. A marker that the user deleted is recreated
    only if `restore_deleted` is true or the list of markers has changed.
    """
    new_markers = _build_markers(scene, armature) if armature else []
    old_markers = json.loads(scene.motion_judge.markers) if scene.is_property_set("motion_judge") else []
    if not stored_settings.is_editable(scene) or (new_markers == old_markers and not (restore_deleted and new_markers)):
        return
    for marker in list(scene.timeline_markers):
        if [marker.name, marker.frame] in old_markers and not marker.camera:
            old_markers.remove([marker.name, marker.frame])
            scene.timeline_markers.remove(marker)
    for name, frame in new_markers:
        scene.timeline_markers.new(name, frame=frame).select = False
    scene.motion_judge.markers, scene.motion_judge.version = json.dumps(new_markers), stored_settings.VERSION


def _build_markers(scene: Scene, armature: Object) -> list[list[Any]]:
    """Return `[name, scene frame]` for each foot skate warning or error on the timeline."""
    markers = []
    for instance in timeline_mapping.list_instances(scene, armature):
        for finding in instance.result.clip["findings"]:
            if finding["check"] == "foot_skate" and finding["severity"] != "info":
                bone = "".join(finding["bones"][:1]).rpartition(":")[2]
                short_name = bone.encode()[:_MAX_BONE_NAME_BYTES].decode(errors="ignore")
                frame = instance.to_scene.map_range(finding["start"], finding["end"])[0]
                marker = [f"Skate {short_name} {finding['value']:.0f} {finding['unit']}", frame]
                if instance.first_frame <= frame <= instance.last_frame and marker not in markers:
                    markers.append(marker)
    return markers
