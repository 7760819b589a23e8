"""Marks results as stale after an edit, an undo or a file load, and starts Live's and the ghost's updates."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.types import Action, Armature, Depsgraph, Mesh, Object, Scene

from ..runtime import handlers
from ..runtime.scheduler import Steps, scheduler, set_error_message
from ..scene import actions, stored_settings, temporary_data
from ..scene.errors import SceneError
from ..scene.sampling import meshes, takes
from ..store import fingerprints
from ..store.markers import update_markers
from ..store.results import NO_ACTION_UID, TakeReference, result_store
from ..store.selection import selection
from .ghost import ghost
from .request import throttle_steps
from .score import compute_take_fingerprints, rescore_take

DEBOUNCE_SECONDS = 0.05
MAX_BLOCKING_SECONDS = 0.3  # once per edit, where redraws are slow; enough for Live on a minute of motion
BUSY_RETRY_SECONDS = 0.05  # while a task or a modal edit is running
_INPUT_TYPES = Action, Armature, Mesh, Object, Scene  # an update of any other data-block cannot change a result
_MODAL_EDIT_PREFIXES = ("TRANSFORM_OT", "GRAPH_OT", "POSE_OT", "POSELIB_OT")  # operators that edit on mouse movement


class LiveUpdater:
    """Owns the pending staleness check, and runs it in steps from a debounced timer."""

    def __init__(self) -> None:
        self.timer = handlers.Timer(self.run_step, MAX_BLOCKING_SECONDS)
        self._is_pending = False
        self._check_all = False  # also check the results of actions that are not assigned
        self._edited_action_uids: set[int] = set()
        self._steps: Steps | None = None
        self._last_attempted_digest = ""

    def schedule_check(self, *, check_all: bool = False) -> None:
        """Restart the staleness check after `DEBOUNCE_SECONDS`."""
        self._check_all, self._is_pending, self._steps = self._check_all or check_all, True, None
        self.timer.restart(DEBOUNCE_SECONDS)

    def record_edit(self, action_uid: int) -> None:
        fingerprints.invalidate_cache(action_uid)
        self._edited_action_uids.add(action_uid)

    def discard_steps(self) -> None:
        """Drop the partial check, which references data-blocks. The next step starts the check again."""
        self._steps = None

    def run_step(self) -> float | None:
        """Advance the check by one step. Return the seconds until the next step, or None when it is complete."""
        if scheduler.task or _is_modal_edit_running():
            self.discard_steps()
            return BUSY_RETRY_SECONDS
        self._steps = self._steps or throttle_steps("", self._run_check())
        try:
            next(self._steps)
            return 0
        except StopIteration as stop:
            ghost_steps = stop.value
        self._is_pending, self._steps = False, None
        if ghost_steps:
            scheduler.start_task(ghost_steps, is_background=True)
            return BUSY_RETRY_SECONDS  # the check runs again after this task, and then starts Live
        self._start_live_rescore()
        return None

    def flush(self) -> None:
        """Run a pending staleness check synchronously."""
        if self._is_pending:
            for _ in self._update_staleness():
                pass

    def _run_check(self) -> Generator[None, None, Steps | None]:
        """Update the staleness of the results, and return the task that updates the ghost if one is required."""
        yield from self._update_staleness()
        return (yield from ghost.plan_update(bpy.context))

    def _update_staleness(self) -> Generator[None, None, None]:
        old_states = [(result, result.is_stale) for result in result_store.list_results()]
        references = [result.reference for result, _ in old_states if result.reference.exists]
        for reference in sorted(references, key=_is_assigned, reverse=True):
            if self._check_all or reference.action_uid in self._edited_action_uids or _is_assigned(reference):
                digest = yield from _compute_digest(reference)
                has_changed = result_store.select_version(reference, digest)
                if has_changed and reference.action_uid not in self._edited_action_uids:
                    self._check_all = True  # the cause is the rig or the scene, which all actions share
                yield
        self._check_all = False
        self._edited_action_uids.clear()
        if armature := result_store.get_last_scored_armature(bpy.context.scene):
            update_markers(bpy.context.scene, armature)
        if old_states != [(result, result.is_stale) for result in result_store.list_results()]:
            handlers.request_redraw()

    def _start_live_rescore(self) -> None:
        context = bpy.context
        state, armature = context.window_manager.motion_judge, selection.get_armature(context)
        if not state.is_live or not armature or armature.mode == "EDIT" or not takes.is_animated(armature):
            return
        result, action = result_store.get_current_result(armature), actions.get_active_action(armature)
        if result and not result.is_stale:
            return
        if result:
            reference = result.reference
        else:
            action_uid = action.session_uid if action else NO_ACTION_UID
            reference = TakeReference(context.scene.session_uid, armature.session_uid, action_uid, "ACTION")
        scheduler.start_task(self._rescore_if_changed(reference, state.error), is_background=True)
        scheduler.run_steps_until(self.timer.deadline)  # a slow redraw would otherwise precede the first step

    def _rescore_if_changed(self, reference: TakeReference, previous_error: str) -> Steps:
        """Rescore the take, unless the previous attempt failed and the take's digest is unchanged."""
        digest = yield from throttle_steps("", _compute_digest(reference))
        if digest is None or (previous_error and digest == self._last_attempted_digest):
            set_error_message(previous_error)
            return
        self._last_attempted_digest = digest
        yield from rescore_take(reference)


live_updater = LiveUpdater()


def _is_modal_edit_running() -> bool:
    operators = (operator for window in bpy.context.window_manager.windows for operator in window.modal_operators)
    return any(operator.bl_idname.startswith(_MODAL_EDIT_PREFIXES) for operator in operators)


def _is_assigned(reference: TakeReference) -> bool:
    return not reference.action_uid or reference.action in actions.list_assigned_actions(reference.armature)


def _compute_digest(reference: TakeReference) -> Generator[None, None, str | None]:
    """Return the take's current digest, or None if the take can no longer be scored."""
    try:
        take_fingerprints = yield from compute_take_fingerprints(reference.scene, reference.plan_takes())
    except (SceneError, ReferenceError):
        return None
    return "".join(fingerprint.digest for fingerprint in take_fingerprints)


def _on_depsgraph_update(scene: Scene, depsgraph: Depsgraph) -> None:
    if temporary_data.TAG in scene:
        return
    changed_blocks = [update.id.original for update in depsgraph.updates if isinstance(update.id, _INPUT_TYPES)]
    for data_block in changed_blocks:
        if isinstance(data_block, Action):
            live_updater.record_edit(data_block.session_uid)
        elif isinstance(data_block, Mesh):
            meshes.invalidate_weights(data_block.session_uid)
    if changed_blocks and (
        result_store.list_results() or scheduler.task or bpy.context.window_manager.motion_judge.is_live
    ):
        live_updater.schedule_check()


def _on_load_or_undo_pre(*_: Any) -> None:
    live_updater.discard_steps()


def _on_load_or_undo_post(*_: Any) -> None:
    fingerprints.invalidate_cache()
    meshes.invalidate_weights()
    live_updater.schedule_check(check_all=True)


def _on_setting_change() -> None:
    live_updater.schedule_check(check_all=True)


def _on_save_post(*_: Any) -> None:
    """Schedule a check, because saving may have cancelled a Live task."""
    live_updater.schedule_check()


def register() -> None:
    handlers.add_handler(_on_depsgraph_update, "depsgraph_update_post")
    handlers.add_handler(_on_load_or_undo_pre, "load_pre", *handlers.UNDO_PRE_EVENTS)
    handlers.add_handler(_on_load_or_undo_post, "load_post", *handlers.UNDO_POST_EVENTS)
    handlers.add_handler(_on_save_post, "save_post")
    stored_settings.change_listeners.append(_on_setting_change)


def unregister() -> None:
    stored_settings.change_listeners.remove(_on_setting_change)
    handlers.remove_handlers(_on_depsgraph_update, _on_load_or_undo_pre, _on_load_or_undo_post, _on_save_post)
    live_updater.timer.stop()
    live_updater.discard_steps()
    fingerprints.invalidate_cache()
    meshes.invalidate_weights()
