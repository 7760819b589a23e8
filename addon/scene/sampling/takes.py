"""Plans what to sample. A take is one armature over one frame range."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from bpy.types import ID, Action, Object, Scene

from .. import actions, dependencies, stored_settings
from ..errors import SceneError
from . import timing
from .isolation import NO_ISOLATION, Isolation, describe_viewport, isolate_action

RangeMode = Literal["ACTION", "SCENE", "PREVIEW", "ALL"]
_PROBE_FRAME = 1024  # the second point from which the linear NLA time mapping is derived


@dataclass(frozen=True)
class Take:
    armature: Object
    name: str
    times: timing.SampleTimes
    fps: float  # samples per second
    action: Action | None  # None for a range of the scene
    is_solo: bool  # only `action` is evaluated, instead of the viewport's animation
    cyclic: bool
    overrides: dict[str, Any]
    isolation: Isolation = NO_ISOLATION


def plan_takes(scene: Scene, armature: Object, range_mode: RangeMode) -> list[Take]:
    """Return the takes of `armature` that `range_mode` selects. Raise SceneError if there are none."""
    if not armature.data.bones:
        raise SceneError(f"'{armature.name}' has no bones.")
    action = actions.get_active_action(armature)
    if range_mode == "ALL" and (takes := plan_all_actions(scene, armature)):
        return takes
    if range_mode == "ACTION" and action:
        take = plan_action(scene, armature, action)
        note = describe_viewport(isolate_action(armature, action, dependencies.build_graph(armature)))
        return [replace(take, isolation=Isolation(note=note))]
    if not is_animated(armature):
        raise SceneError(f"'{armature.name}' has no action. Assign one in the Action Editor, or insert some keys.")
    if range_mode == "PREVIEW":
        if not scene.use_preview_range:
            raise SceneError("The scene has no preview range. Set one with P in the Timeline.")
        return [plan_frame_range(scene, armature, "Preview Range", scene.frame_preview_start, scene.frame_preview_end)]
    if range_mode != "SCENE" and (strips := list(actions.iter_strips(armature, enabled_only=True))):
        first, last = min(strip.frame_start for strip in strips), max(strip.frame_end for strip in strips)
        return [
            plan_frame_range(scene, armature, "NLA", first * _get_time_stretch(scene), last * _get_time_stretch(scene))
        ]
    return [plan_scene_range(scene, armature)]


def is_animated(armature: Object) -> bool:
    animation = actions.get_active_action(armature) or any(actions.iter_strips(armature, enabled_only=True))
    return bool(animation) or dependencies.has_animated_input(armature)


def plan_all_actions(scene: Scene, armature: Object) -> list[Take]:
    """Return one take per action of `armature`, each isolated from unrelated animation of other objects."""
    inputs = dependencies.build_graph(armature)
    keyed_actions = [
        action
        for action in actions.list_armature_actions(armature)
        if timing.get_key_range(actions.list_fcurves(action, armature))
    ]
    return [plan_isolated_action(scene, armature, action, inputs) for action in keyed_actions]


def plan_isolated_action(
    scene: Scene, armature: Object, action: Action, inputs: dict[ID, set[ID]] | None = None
) -> Take:
    """Return the take of `plan_action` without unrelated animation. `inputs` is the armature's dependency graph."""
    isolation = isolate_action(armature, action, inputs or dependencies.build_graph(armature))
    return replace(plan_action(scene, armature, action), isolation=isolation)


def filter_valid_takes(planned: list[Take]) -> list[Take]:
    """Return the takes of `planned` without an isolation error. Raise SceneError if all of them have one."""
    accepted = [take for take in planned if not take.isolation.error]
    if planned and not accepted:
        raise SceneError(planned[0].isolation.error)
    return accepted


def plan_action(scene: Scene, armature: Object, action: Action) -> Take:
    """Return a take over the key range of `action`, or its manual frame range. Other objects are not isolated."""
    frame_range = timing.get_key_range(actions.list_fcurves(action, armature))
    if frame_range is None:
        raise SceneError(f"The action '{action.name}' has no keys for '{armature.name}'. Insert some, or pick another.")
    if action.use_frame_range:
        frame_range = action.frame_start, action.frame_end
    is_solo = action != actions.get_active_action(armature)
    to_scene = get_action_to_scene_mapping(scene, armature, is_solo)
    first, last = sorted(map(to_scene, frame_range))
    times = _find_baked_times(scene, armature, action, is_solo, first, last)
    if times is None or max(abs(times[0] - first), abs(times[times.count - 1] - last)) > timing.TOLERANCE_FRAMES:
        times = timing.create_per_frame_times(first, last)
    settings = stored_settings.get_overrides(scene, armature, action) | _get_silence_overrides({action: to_scene})
    settings |= _get_contact_overrides(action, to_scene)
    cyclic = actions.is_cyclic(action, armature)
    return Take(armature, action.name, times, _get_fps(scene) / times.step, action, is_solo, cyclic, settings)


def plan_scene_range(scene: Scene, armature: Object) -> Take:
    return plan_frame_range(scene, armature, "Scene Range", scene.frame_start, scene.frame_end)


def plan_frame_range(scene: Scene, armature: Object, name: str, first: float, last: float) -> Take:
    """Return a take of the viewport's animation from frame `first` to `last`. It is never treated as a loop."""
    action = actions.get_active_action(armature)
    times = (
        action and _find_baked_times(scene, armature, action, False, first, last)
    ) or timing.create_per_frame_times(first, last)
    owners = {armature: timing.FrameMapping()} | (
        {action: get_action_to_scene_mapping(scene, armature, False)} if action else {}
    )
    settings = stored_settings.get_overrides(scene, armature, action) | _get_silence_overrides(owners)
    settings |= _get_contact_overrides(armature, owners[armature])
    settings.pop("loop", None)
    return Take(armature, name, times, _get_fps(scene) / times.step, None, False, False, settings)


def _find_baked_times(
    scene: Scene, armature: Object, action: Action, is_solo: bool, first: float, last: float
) -> timing.SampleTimes | None:
    is_layered = not is_solo and any(
        strip.action != action for strip in actions.iter_strips(armature, enabled_only=True)
    )
    to_scene = get_action_to_scene_mapping(scene, armature, is_solo)
    scale = abs(to_scene.scale)
    grid = (
        None
        if is_layered
        else timing.detect_baked_grid(actions.list_fcurves(action, armature), _get_fps(scene) / scale)
    )
    return grid and timing.create_grid_times(first, last, to_scene(grid[0]), grid[1] * scale)


def get_action_to_scene_mapping(scene: Scene, armature: Object, is_solo: bool) -> timing.FrameMapping:
    """Return the mapping from action frames to scene frames, including time stretching and NLA tweak mode."""
    start, end = (
        (0, _PROBE_FRAME) if is_solo else map(armature.animation_data.nla_tweak_strip_time_to_scene, (0, _PROBE_FRAME))
    )
    return timing.FrameMapping(
        start * _get_time_stretch(scene), (end - start) / _PROBE_FRAME * _get_time_stretch(scene)
    )


def _get_silence_overrides(owners: dict[ID, timing.FrameMapping]) -> dict[str, Any]:
    """Return the ranges that are marked as intended on `owners`, as the backend's `silence` settings."""
    checks: dict[str, Any] = {}
    for owner, to_scene in owners.items():
        for check, first, last in stored_settings.get_intended_ranges(owner):
            checks.setdefault(check, {"silence": []})["silence"].append(to_scene.map_range(first, last))
    return {"checks": checks} if checks else {}


def _get_contact_overrides(owner: ID, to_scene: timing.FrameMapping) -> dict[str, Any]:
    """Return the foot contacts that are corrected on `owner`, as the backend's `contacts` setting."""
    contacts = {
        bone: sorted(to_scene.map_range(*interval) for interval in intervals)
        for bone, intervals in stored_settings.get_contacts(owner).items()
    }
    return {"contacts": contacts} if contacts else {}


def _get_time_stretch(scene: Scene) -> float:
    return scene.render.frame_map_new / scene.render.frame_map_old


def _get_fps(scene: Scene) -> float:
    return scene.render.fps / scene.render.fps_base
