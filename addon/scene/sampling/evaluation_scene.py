"""Scenes in which frames are evaluated. Each is activated for one time slice and preserves the user's scene state."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import bpy
from bpy.types import Object, Scene

from .. import actions, temporary_data

SeekFunction = Callable[[float], Object]  # sets the frame and returns the evaluated armature
_FRAME_TOLERANCE = 1e-4  # frames; a time this close below an integer frame is rounded up to it


class TemporaryScene:
    """A copy of the scene that contains only the armature, so that no mesh is deformed.

    Unlike a new scene, a copy keeps the time stretching and the scene properties that drivers read.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene_copy = temporary_data.copy_data_block(scene)
        for members in (scene_copy.collection.objects, scene_copy.collection.children):
            for member in list(members):
                members.unlink(member)
        for layer in scene_copy.view_layers[1:]:
            scene_copy.view_layers.remove(layer)
        scene_copy.timeline_markers.clear()
        scene_copy.sequence_editor_clear()
        scene_copy.camera = scene_copy.background_set = scene_copy.world = None
        if scene_copy.rigidbody_world:
            scene_copy.rigidbody_world.collection = scene_copy.rigidbody_world.constraints = None

    @contextlib.contextmanager
    def activate(self, armature: Object) -> Iterator[SeekFunction]:
        """Link only `armature` to the scene, and yield a function that evaluates it at a frame."""
        objects = self._scene.collection.objects
        if list(objects) != [armature]:
            for other in list(objects):
                objects.unlink(other)
            objects.link(armature)
        yield lambda frame: _evaluate_at_frame(self._scene, armature, frame)


class UserScene:
    """The user's scene. Changing its frame discards unkeyed values, so those are restored afterwards."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._last_frame: float | None = None

    @contextlib.contextmanager
    def activate(self, armature: Object) -> Iterator[SeekFunction]:
        """Yield a function that evaluates `armature` at a frame, then restore the frame and the unkeyed values."""
        scene = self._scene
        frame, subframe, values = scene.frame_current, scene.frame_subframe, list(_iter_animated_values())
        is_temporary = temporary_data.TAG in armature
        if is_temporary:
            scene.collection.objects.link(armature)

        def seek(target_frame: float) -> Object:
            self._last_frame = target_frame
            return _evaluate_at_frame(scene, armature, target_frame)

        try:
            if self._last_frame is not None:  # a simulation advances only from the previous frame
                seek(self._last_frame)
            yield seek
        finally:
            if is_temporary:
                scene.collection.objects.unlink(armature)
            scene.frame_set(frame, subframe=subframe)
            for prop, value in values:
                if _get_value(*prop) != value:
                    _set_value(*prop, value)
            for layer in scene.view_layers:
                layer.update()


class LazyEvaluationScene:
    """Creates a `UserScene` or a `TemporaryScene` on first use."""

    def __init__(self, scene: Scene, use_user_scene: bool) -> None:
        self._scene, self._use_user_scene = scene, use_user_scene

    @cached_property
    def evaluation_scene(self) -> UserScene | TemporaryScene:
        return UserScene(self._scene) if self._use_user_scene else TemporaryScene(self._scene)

    @contextlib.contextmanager
    def evaluate_first_frame(self, owner: Object) -> Iterator[Object]:
        """Yield `owner` as evaluated on the scene's first frame."""
        with self.evaluation_scene.activate(owner) as seek:
            yield seek(self._scene.frame_start)


def _evaluate_at_frame(scene: Scene, armature: Object, frame: float) -> Object:
    integer_frame = math.floor(frame + _FRAME_TOLERANCE)
    scene.frame_set(integer_frame, subframe=max(frame - integer_frame, 0))
    layer = next(
        (candidate for candidate in scene.view_layers if candidate.objects.get(armature.name) == armature), None
    )
    return armature.evaluated_get((layer or scene.view_layers[0]).depsgraph)


def _iter_animated_values() -> Iterator[tuple[tuple[Any, str], Any]]:
    """Yield ((owner, data path), current value) for each animated property of local or overridden data."""
    for name in dir(bpy.data):
        members = getattr(bpy.data, name)
        for owner in members if isinstance(members, bpy.types.bpy_prop_collection) else ():
            paths = {
                curve.data_path
                for action in actions.list_assigned_actions(owner)
                for curve in actions.list_fcurves(action, owner)
            }
            for path in paths if owner.library is None else ():
                with contextlib.suppress(ValueError):  # the animated property no longer exists
                    yield (owner, path), _get_value(owner, path)


def _get_value(owner: Any, path: str) -> Any:
    value = owner.path_resolve(path)
    return value if isinstance(value, str | int | float) else tuple(value)


def _set_value(owner: Any, path: str, value: Any) -> None:
    if path.endswith('"]'):  # a custom property
        holder, _, key = path[:-2].rpartition('["')
        (owner.path_resolve(holder) if holder else owner)[bpy.utils.unescape_identifier(key)] = value
        owner.update_tag()
    else:
        holder, _, name = path.rpartition(".")
        setattr(owner.path_resolve(holder) if holder else owner, name, value)
