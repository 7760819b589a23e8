"""Stores the results of the open file outside Blender's data, so that undo does not remove them."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import bpy
import numpy as np
from bpy.types import Action, Object, Scene
from numpy.typing import NDArray

from ..client.messages import ClipEntry, OutcomeStatus
from ..scene import actions, stored_settings
from ..scene.sampling import takes
from ..scene.sampling.timing import FrameMapping
from .fingerprints import remove_rig_digests

NO_ACTION_UID = 0  # the `action_uid` of a result for a frame range
MAX_VERSION_COUNT = 8  # per action; undo and redo reuse the result of an earlier version

_name_cache: dict[int, str] = {}  # by session_uid; avoids a linear search on each redraw


def find_by_uid(collection: Any, uid: int) -> Any:
    """Return the data-block in `collection` whose `session_uid` is `uid`, or None. A UID survives renames and undo."""
    data_block = collection.get(_name_cache.get(uid, ""))
    if uid and (data_block is None or data_block.session_uid != uid):
        data_block = next((candidate for candidate in collection if candidate.session_uid == uid), None)
        _name_cache[uid] = data_block.name if data_block else ""
    return data_block


@dataclass(frozen=True)
class TakeReference:
    """Identifies a scored take by the `session_uid` of its scene, armature and action."""

    scene_uid: int
    armature_uid: int
    action_uid: int
    range_mode: takes.RangeMode  # selects the range if there is no action; "ALL" isolates the action
    is_compared: bool = False  # with the armature's retargeting source

    @classmethod
    def from_take(
        cls, scene: Scene, take: takes.Take, range_mode: takes.RangeMode, is_compared: bool = False
    ) -> "TakeReference":
        action_uid = take.action.session_uid if take.action else NO_ACTION_UID
        return cls(scene.session_uid, take.armature.session_uid, action_uid, range_mode, is_compared)

    @property
    def key(self) -> tuple[int, int]:
        return self.armature_uid, self.action_uid

    @property
    def scene(self) -> Scene | None:
        return find_by_uid(bpy.data.scenes, self.scene_uid)

    @property
    def armature(self) -> Object | None:
        scene = self.scene
        return scene and find_by_uid(scene.objects, self.armature_uid)

    @property
    def action(self) -> Action | None:
        return find_by_uid(bpy.data.actions, self.action_uid)

    @property
    def owner(self) -> Action | Object | None:
        """The data-block that stores the take's intended ranges and contact overrides."""
        return self.action if self.action_uid else self.armature

    @property
    def exists(self) -> bool:
        return bool(self.armature and self.owner)

    def plan_takes(self) -> list[takes.Take]:
        """Return the take in the scene's current state, followed by the source's take if `is_compared`.

        Raises `ReferenceError` if the scene, the armature or the action was deleted.
        """
        scene, armature, action = self.scene, self.armature, self.action
        if not (scene and armature and self.owner):
            raise ReferenceError
        range_mode = "ACTION" if action else self.range_mode
        if action and self.range_mode == "ALL":
            planned_takes = [takes.plan_isolated_action(scene, armature, action)]
        elif action and action != actions.get_active_action(armature):
            planned_takes = [takes.plan_action(scene, armature, action)]
        else:
            planned_takes = takes.plan_takes(scene, armature, range_mode)
        if self.is_compared:
            planned_takes += takes.plan_takes(scene, stored_settings.get_source_armature(scene, armature), range_mode)
        return planned_takes


class FixSummary(TypedDict, total=False):
    """Describes the fix that produced a result; empty if there was none. The keys are stored in .blend files."""

    before: float | None  # the score before the fix
    messages: list[str]
    outcomes: list[OutcomeStatus]  # as in `FixReply`; version 0.1.0 stored none


@dataclass(eq=False)
class Result:
    """The backend's result for one version of a take."""

    reference: TakeReference
    clip: ClipEntry
    heat: dict[str, NDArray[np.uint8]]  # (frames,) for "body" and for each limb
    digest: str  # of the fingerprints of the scored takes
    to_owner: FrameMapping  # from result frames to action frames, or to scene frames if there is no action
    is_stale: bool = False
    fix: FixSummary = field(default_factory=FixSummary)
    # the centre of mass and its support, which are too large to save in the .blend file
    weight: dict[str, NDArray[np.floating]] = field(default_factory=dict)


class ResultStore:
    """Keeps up to `MAX_VERSION_COUNT` results for each `TakeReference.key`."""

    def __init__(self) -> None:
        # The displayed version is first in each list, and the most recently scored key is last.
        self._versions: dict[tuple[int, int], list[Result]] = {}

    def add_result(self, result: Result) -> None:
        """Display `result`. This also discards the armature's results for a frame range."""
        key = result.reference.key
        older_versions = [version for version in self._versions.pop(key, []) if version.digest != result.digest]
        self._versions.pop((result.reference.armature_uid, NO_ACTION_UID), None)
        self._versions[key] = [result, *older_versions][:MAX_VERSION_COUNT]

    def select_version(self, reference: TakeReference, digest: str | None) -> bool:
        """Display the version that matches `digest`, and mark the others as stale. Return whether any flag changed."""
        versions = self._versions.get(reference.key, [])
        for version in versions:
            if digest and version.digest == remove_rig_digests(digest):  # saved by release 0.1.0
                version.digest = digest
        versions.sort(key=lambda version: version.digest != digest)
        has_changed = any(version.is_stale != (version.digest != digest) for version in versions)
        for version in versions:
            version.is_stale = version.digest != digest
        return has_changed

    def get_result(self, armature: Object, action: Action | None) -> Result | None:
        """Return the displayed result for `action`, or for a frame range if `action` is None."""
        key = armature.session_uid, action.session_uid if action else NO_ACTION_UID
        return next(iter(self._versions.get(key, ())), None)

    def get_current_result(self, armature: Object) -> Result | None:
        """Return the result for the motion in the viewport: that of a frame range, or that of the active action."""
        range_result = self.get_result(armature, None)
        action_result = self.get_result(armature, actions.get_active_action(armature))
        if action_result and (not range_result or (range_result.is_stale and not action_result.is_stale)):
            return action_result
        return range_result

    def list_results(self) -> list[Result]:
        """Return the displayed version of each result."""
        return [versions[0] for versions in self._versions.values()]

    def get_last_scored_armature(self, scene: Scene) -> Object | None:
        return find_by_uid(scene.objects, next(reversed(self._versions))[0]) if self._versions else None

    def clear(self, armature: Object | None = None) -> None:
        """Remove the results of `armature`, or all results if it is None."""
        for key in [key for key in self._versions if armature is None or key[0] == armature.session_uid]:
            del self._versions[key]


result_store = ResultStore()
