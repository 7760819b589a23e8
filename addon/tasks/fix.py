"""Requests a correction from the backend, writes it to the rig as keyframes, and scores the corrected take."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import bpy
from bpy.types import Action, Object, Scene

from ..client.messages import FixOptions, FixReply, OutcomeStatus
from ..runtime.scheduler import Step
from ..scene import actions, keying, stored_settings
from ..scene.errors import SceneError
from ..scene.sampling.takes import Take
from ..scene.sampling.timing import FrameMapping
from ..store import fingerprints
from ..store.results import Result, TakeReference, result_store
from .request import open_job, throttle_steps
from .sample_cache import sample_cache
from .score import get_owner_to_scene_mapping, rescore_take

CHECKS_BY_FIX = {
    "Lock Feet": ["foot_skate"],
    "Ground": ["ground_penetration", "floating"],
    "Despike": ["pop"],
    "Dejitter": ["jitter"],
    "Fill Freeze": ["freeze"],
    "Untwist": ["joint_limit"],
    "Close Loop": ["loop_seam"],
    "Restore Length": ["bone_length"],
    "Level": ["orientation"],
    "Ballistic Arc": ["gravity"],
    "Balance": ["balance"],
    "Soften Limb": ["overextension"],
    "Push Out": ["self_intersection", "mesh_intersection"],
}
FIX_BY_CHECK = {check: fix_name for fix_name, checks in CHECKS_BY_FIX.items() for check in checks}
CONCURRENT_EDIT_MESSAGE = "The animation was edited while the task was running, so nothing was changed. Run it again."
UNDO_PUSH_DELAY_SECONDS = 0.05  # lets a modal operator finish, so that its undo step has no temporary data
_MAX_ERROR_REASON_COUNT = 3
_ReturnValue = TypeVar("_ReturnValue")


def fix_take(
    reference: TakeReference, options: FixOptions, on_edited: Callable[[], None], *, is_repair: bool = False
) -> Generator[Step, None, Result]:
    """Fix the take that `reference` identifies, and return its new result. The frames in `options` are scene frames.

    `on_edited` is called when the keys have been written. With `is_repair`, `reference` must be compared, and the take
    is repaired against its retargeting source.
    """
    scene, planned_takes = reference.scene, reference.plan_takes()
    take = planned_takes[0]
    old_result = yield from ensure_current_result(reference)
    options["has_sibling_clips"] = _count_original_actions(take.armature) > 1
    fingerprint = yield from compute_current_fingerprint(scene, take)
    with open_job(take, is_incremental=True) as job:
        if is_repair:
            yield from job.sample_takes(scene, planned_takes)
        else:
            yield from sample_cache.sample_take(job, scene, take, fingerprint)
        reply: FixReply = yield from job.send_request("Fixing", "fix", options, scene)
        sample_cache.store_samples(job, reference.armature_uid, fingerprint)
        messages = [_format_message(message) for message in reply["messages"]]
        if not reply["helped"]:
            raise SceneError(" ".join([*messages[:_MAX_ERROR_REASON_COUNT], "Nothing was changed."]))
        slices = keying.apply_correction(scene, take, job.directory / "correction.npz")
        keying_result = yield from run_while_unchanged("Keying", take, fingerprint, slices)
    if reply["contacts"] and take.action:
        to_owner = get_owner_to_scene_mapping(scene, take).inverse
        contacts = {bone: [[*map(to_owner, pair)] for pair in pairs] for bone, pairs in reply["contacts"].items()}
        stored_settings.set_contacts(keying_result.action, contacts)
    on_edited()
    return (yield from rescore_edited_take(old_result, keying_result.action, messages, reply["outcomes"]))


def ensure_current_result(reference: TakeReference) -> Generator[Step, None, Result]:
    """Return the result of the take that `reference` identifies, and score it first if it has none or a stale one."""
    result = result_store.get_result(reference.armature, reference.action)
    return result if result and not result.is_stale else (yield from rescore_take(reference))


def compute_current_fingerprint(scene: Scene, take: Take) -> Generator[Step, None, fingerprints.Fingerprint]:
    fingerprints.invalidate_cache()  # a script can change keyframes without a depsgraph update
    (fingerprint,) = yield from throttle_steps("Sampling", fingerprints.compute_fingerprints(scene, [take]))
    return fingerprint


def rescore_edited_take(
    old_result: Result, action: Action, messages: list[str], outcomes: Sequence[OutcomeStatus] = ()
) -> Generator[Step, None, Result]:
    """Score the take of `old_result` with the edited `action`, and attach the old score, `messages` and `outcomes`."""
    reference, action_uid = old_result.reference, action.session_uid
    fingerprints.invalidate_cache(action_uid)
    yield Step("Judging", delay_seconds=UNDO_PUSH_DELAY_SECONDS)
    new_result = yield from rescore_take(replace(reference, action_uid=reference.action_uid and action_uid))
    new_result.fix = {"before": old_result.clip["score"], "messages": messages, "outcomes": list(outcomes)}
    return new_result


def get_result_to_take_mapping(result: Result) -> FrameMapping:
    """Return the mapping from result frames to the take's current frames, which differ if its strip has moved."""
    reference = result.reference
    return result.to_owner.compose_with(get_owner_to_scene_mapping(reference.scene, reference.plan_takes()[0]))


def push_undo_step(name: str) -> None:
    """Push an undo step. The context of a timer has no window, so the first window is used."""
    with bpy.context.temp_override(window=next(iter(bpy.context.window_manager.windows), None)):
        bpy.ops.ed.undo_push(message=name)


def run_while_unchanged(
    status: str, take: Take, fingerprint: fingerprints.Fingerprint, slices: Generator[Any, None, _ReturnValue]
) -> Generator[Step, None, _ReturnValue]:
    """Run `slices`, which edits `take`. Raise `SceneError` if the active action is edited or replaced meanwhile."""
    active_action = actions.get_active_action(take.armature)
    if not take.is_solo and take.action not in (None, active_action):
        raise SceneError(CONCURRENT_EDIT_MESSAGE)

    def run_slices() -> Generator[Any, None, _ReturnValue]:
        try:
            while not active_action or fingerprints.is_unchanged(fingerprint):
                if actions.get_active_action(take.armature) != active_action:
                    break
                yield next(slices)
            raise SceneError(CONCURRENT_EDIT_MESSAGE)
        except StopIteration as stop:
            return stop.value
        finally:
            slices.close()

    return (yield from throttle_steps(status, run_slices()))


def _count_original_actions(armature: Object) -> int:
    """Return the number of actions of `armature`, without fixed and restyled copies."""
    return len({(action, *actions.list_originals(action))[-1] for action in actions.list_armature_actions(armature)})


def _format_message(message: str) -> str:
    """Convert the check identifier that starts `message` to a title, such as "foot_skate" to "Foot skate"."""
    check, separator, remainder = message.partition(" ")
    text = check.replace("_", " ") + separator + remainder
    return text[0].upper() + text[1:]
