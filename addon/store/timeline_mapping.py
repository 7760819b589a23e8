"""Maps result frames to scene frames, for the active action, for NLA strips and for frame ranges."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from bpy.types import NlaStrip, Object, Scene

from ..scene import actions
from ..scene.sampling import takes
from ..scene.sampling.timing import FrameMapping
from .results import Result, result_store

_REPEAT_TOLERANCE = 1e-4  # absorbs float32 rounding in `NlaStrip.repeat`


class TimelineInstance(NamedTuple):
    """One occurrence of a result on the scene's timeline."""

    result: Result
    to_scene: FrameMapping  # from result frames
    first_frame: float = -math.inf  # the strip's bounds, in scene frames
    last_frame: float = math.inf


def list_instances(scene: Scene, armature: Object) -> list[TimelineInstance]:
    """Return the instances of the results of `armature`, from the lowest NLA layer to the highest."""
    current_result = result_store.get_current_result(armature)
    if current_result and not current_result.reference.action_uid:
        return [TimelineInstance(current_result, FrameMapping())]
    time_stretch = takes.get_action_to_scene_mapping(scene, armature, is_solo=True)
    instances = [
        instance
        for strip in actions.iter_leaf_strips(armature)
        if strip.action and not strip.use_animated_time and (result := result_store.get_result(armature, strip.action))
        for instance in _iter_strip_instances(result, strip, time_stretch)
    ]
    if current_result:
        action_to_scene = takes.get_action_to_scene_mapping(scene, armature, is_solo=False)
        instances.append(TimelineInstance(current_result, current_result.to_owner.compose_with(action_to_scene)))
    return instances


def _iter_strip_instances(result: Result, strip: NlaStrip, time_stretch: FrameMapping) -> Iterator[TimelineInstance]:
    """Yield one instance for each repetition of `strip`."""
    length = (strip.action_frame_end - strip.action_frame_start) * strip.scale
    for repetition in range(math.ceil(strip.repeat - _REPEAT_TOLERANCE) if length > 0 else 0):
        start = strip.frame_start + repetition * length
        if strip.use_reverse:
            to_strip = FrameMapping(start + strip.action_frame_end * strip.scale, -strip.scale)
        else:
            to_strip = FrameMapping(start - strip.action_frame_start * strip.scale, strip.scale)
        bounds = time_stretch(start), time_stretch(min(start + length, strip.frame_end))
        yield TimelineInstance(result, result.to_owner.compose_with(to_strip).compose_with(time_stretch), *bounds)


def find_instance(scene: Scene, armature: Object, frame: float) -> TimelineInstance | None:
    """Return the topmost instance that covers the scene frame `frame`, or None."""
    for instance in reversed(list_instances(scene, armature)):
        clip, result_frame = instance.result.clip, instance.to_scene.inverse(frame)
        is_in_clip = instance.result.heat and clip["first_frame"] - 0.5 <= result_frame < clip["last_frame"] + 0.5
        if is_in_clip and instance.first_frame <= frame <= instance.last_frame:
            return instance
    return None


def get_scene_mapping(scene: Scene, armature: Object, result: Result) -> FrameMapping:
    """Return the mapping of the topmost instance of `result` nearest to the playhead, or `result.to_owner` if none."""
    instances = [instance for instance in reversed(list_instances(scene, armature)) if instance.result is result]
    frame = scene.frame_current
    nearest = min(
        instances, key=lambda instance: max(instance.first_frame - frame, frame - instance.last_frame, 0), default=None
    )
    return nearest.to_scene if nearest else result.to_owner
