"""Style tasks: the style map, style drift, style transfer and motion generation."""

import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object, Scene

from ..client import messages
from ..runtime.scheduler import Step, Steps
from ..scene import actions, keying
from ..scene.errors import SceneError
from ..scene.keying.working_copy import VERSION
from ..scene.sampling import takes, timing
from ..store.results import TakeReference, find_by_uid, result_store
from .fix import CONCURRENT_EDIT_MESSAGE, push_undo_step
from .request import BackendJob, open_job, throttle_steps
from .score import rescore_take

# The latest style map of each armature, by the session_uid of the armature and then of the action.
style_maps: dict[int, dict[int, messages.StyleEntry]] = {}


@dataclass(frozen=True)
class StyleSource:
    """The motion that defines a style: an action of any armature in the scene, or a motion file."""

    name: str
    planned_takes: list[takes.Take]  # empty for a file
    file: str = ""

    @classmethod
    def from_file(cls, path: str) -> "StyleSource":
        if not path:
            raise SceneError("Choose the motion file that defines the style.")
        return cls(Path(path).stem, [], path)

    @classmethod
    def from_action(cls, scene: Scene, armature: Object, name: str) -> "StyleSource":
        action = bpy.data.actions.get(name)
        rigs = armature, *(candidate for candidate in scene.objects if candidate.type == "ARMATURE")
        owner = action and next((rig for rig in rigs if action in actions.list_armature_actions(rig)), None)
        if not owner:
            raise SceneError("Choose the action that defines the style. It must match an armature in this scene.")
        return cls(action.name, takes.filter_valid_takes([takes.plan_isolated_action(scene, owner, action)]))


def map_styles(scene: Scene, armature: Object) -> Steps:
    """Compute the style map of all actions of `armature`, and store it in `style_maps`."""
    planned_takes = takes.filter_valid_takes(takes.plan_all_actions(scene, armature))
    if len(planned_takes) < 2:
        raise SceneError(f"A style map requires at least 2 actions, but '{armature.name}' has {len(planned_takes)}.")
    armature_uid = armature.session_uid
    action_uids = [take.action.session_uid for take in planned_takes if take.action]
    with open_job(planned_takes[0]) as job:
        yield from job.sample_takes(scene, planned_takes)
        reply: messages.StyleMapReply = yield from job.send_request("Mapping", "style_map", messages.NoOptions())
    style_maps[armature_uid] = dict(zip(action_uids, reply["clips"], strict=True))


def measure_drift(scene: Scene, armature: Object, style: StyleSource) -> Steps:
    """Add the per-frame distance from `style` to the result of the active action, as the heat lane "drift"."""
    take = _plan_active_action(scene, armature)
    with open_job(take) as job:
        yield from job.sample_takes(scene, [take, *style.planned_takes])
        reference, options = TakeReference.from_take(scene, take, "ACTION"), messages.StyleOptions(file=style.file)
        reply: messages.StyleDriftReply = yield from job.send_request("Comparing styles", "style_drift", options)
        with np.load(job.directory / "heat-0.npz") as archive:
            heat = archive["drift"]
    result = result_store.get_current_result(reference.armature) if reference.armature else None
    if not result or result.is_stale or result.reference.key != reference.key:
        result = yield from rescore_take(reference)
    if len(heat) != len(result.heat.get("body", ())):
        raise SceneError(result.clip["error"] or CONCURRENT_EDIT_MESSAGE)
    result.heat["drift"], result.clip["drift"] = heat, {"style": style.name, "distance": reply["distance"]}
    bpy.context.window_manager.motion_judge.display.mode = "DRIFT"


def transfer_style(scene: Scene, armature: Object, style: StyleSource, options: messages.StyleTransferOptions) -> Steps:
    """Create, activate and score a copy of the active action in `style`."""
    content = _plan_active_action(scene, armature)
    with _copy_action(content, f"{content.name} as {style.name}") as action, open_job(content) as job:
        take = takes.plan_action(scene, armature, action)
        yield from job.sample_takes(scene, [take, *style.planned_takes])
        reply: messages.StyledMotionReply = yield from job.send_request("Transferring", "style_transfer", options)
        yield from _apply_correction(scene, take, job)
    yield from _activate_and_score(scene, armature, action, "Transfer Style", reply["notes"])


def generate_motion(
    scene: Scene, armature: Object, style: StyleSource, options: messages.StyleGenerateOptions
) -> Steps:
    """Create, activate and score a new action in `style`, with the sample rate and controls of the active action."""
    template = _plan_active_action(scene, armature)
    with _copy_action(template, f"{style.name} generated") as action, open_job(template) as job:
        take = takes.plan_action(scene, armature, action)
        yield from job.sample_takes(scene, [take, *style.planned_takes])
        reply: messages.StyledMotionReply = yield from job.send_request("Generating", "style_generate", options)
        times = replace(take.times, count=reply["samples"])
        _hold_pose(scene, take, action, reply["held_frame"], times)
        yield from _apply_correction(scene, replace(take, times=times), job)
    yield from _activate_and_score(scene, armature, action, "Generate Motion", reply["notes"])


def _plan_active_action(scene: Scene, armature: Object) -> takes.Take:
    if not (action := actions.get_active_action(armature)):
        raise SceneError(f"'{armature.name}' has no active action. Assign one in the Action Editor.")
    return takes.plan_action(scene, armature, action)


@contextlib.contextmanager
def _copy_action(take: takes.Take, name: str) -> Iterator[Action]:
    """Yield a copy of `take.action` named `name`. The copy is deleted if the task fails or is cancelled."""
    original: Any = take.action
    action = original.copy()
    action.name, action.use_fake_user = name, False
    action.pop(actions.FIX_PROPERTY, None)
    action[actions.STYLE_PROPERTY] = {"version": VERSION, "original": original}
    action_uid = action.session_uid
    try:
        yield action
    except BaseException:
        if incomplete_action := find_by_uid(bpy.data.actions, action_uid):
            bpy.data.actions.remove(incomplete_action)
        raise


def _hold_pose(scene: Scene, take: takes.Take, action: Action, frame: float, times: timing.SampleTimes) -> None:
    """Replace the keyframes of `action` with its pose at the scene frame `frame`, held for the duration of `times`."""
    to_action = takes.get_action_to_scene_mapping(scene, take.armature, is_solo=True).inverse
    action.use_frame_range = action.use_cyclic = False
    action.property_unset("motion_judge")  # the copied settings describe the original motion
    for curve in actions.list_fcurves(action, take.armature):
        value = curve.evaluate(to_action(frame))
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
        curve.keyframe_points.clear()
        for end_frame in (times[0], times[times.count - 1]):
            curve.keyframe_points.insert(to_action(end_frame), value).interpolation = "LINEAR"
    action.update_tag()


def _apply_correction(scene: Scene, take: takes.Take, job: BackendJob) -> Generator[Step, None, keying.KeyingResult]:
    slices = keying.apply_correction(scene, take, job.directory / "correction.npz", in_place=True, bake=True)
    return throttle_steps("Keying", slices)


def _activate_and_score(scene: Scene, armature: Object, action: Action, undo_name: str, notes: list[str]) -> Steps:
    actions.switch_action(armature, action)
    push_undo_step(undo_name)
    reference = TakeReference(scene.session_uid, armature.session_uid, action.session_uid, "ACTION")
    result = yield from rescore_take(reference)
    result.clip["notes"] += notes
