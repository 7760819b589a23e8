"""Fixes every action of an armature, and keeps a summary for the panel."""

from collections.abc import Callable
from typing import NamedTuple

import bpy
from bpy.types import Object, Scene

from ..client.messages import FixOptions
from ..runtime.scheduler import Steps
from ..scene.errors import SceneError
from ..scene.keying import versions
from ..store.results import Result, find_by_uid, result_store
from .fix import FIX_BY_CHECK, fix_take
from .score import score_armature


class ActionOutcome(NamedTuple):
    name: str
    fixed_uid: int  # the session_uid of the working copy, or 0 if nothing was changed
    scores: tuple[float | None, float | None]  # before and after
    reason: str = ""  # why nothing was changed


class FixAllSummary(NamedTuple):
    action_count: int
    outcomes: list[ActionOutcome]  # of the actions that had something to fix


_summaries: dict[int, FixAllSummary] = {}  # by the session_uid of the armature


def get_summary(armature: Object) -> FixAllSummary | None:
    """Return the summary of the last run on `armature`, or None if there was none or its working copies are gone."""
    summary = _summaries.get(armature.session_uid)
    fixed_uids = [outcome.fixed_uid for outcome in summary.outcomes if outcome.fixed_uid] if summary else []
    return summary if all(find_by_uid(bpy.data.actions, uid) for uid in fixed_uids) else None


def fix_all_actions(scene: Scene, armature: Object, options: FixOptions, on_edited: Callable[[], None]) -> Steps:
    """Fix each action of `armature` that has no working copy, and each working copy.

    `on_edited` is called once if any action was changed, also when the task is cancelled.
    """
    yield from score_armature(scene, armature, "ALL")
    originals = {original for original, _ in versions.list_version_pairs(armature)}
    results = [
        result
        for result in result_store.list_results()
        if result.reference.armature == armature
        and result.reference.range_mode == "ALL"
        and result.reference.action not in (None, *originals)
    ]
    summary, edits = FixAllSummary(len(results), []), list[None]()
    _summaries[armature.session_uid] = summary
    try:
        for result in (result for result in results if _needs_fix(result, options)):
            assert result.reference.owner
            name, score = result.reference.owner.name, result.clip["score"]
            try:
                fixed = yield from fix_take(result.reference, options.copy(), lambda: edits.append(None))
                summary.outcomes.append(ActionOutcome(name, fixed.reference.action_uid, (score, fixed.clip["score"])))
            except SceneError as error:
                summary.outcomes.append(ActionOutcome(name, 0, (score, score), str(error)))
    finally:
        if edits:
            on_edited()


def _needs_fix(result: Result, options: FixOptions) -> bool:
    checks = options.get("checks") or FIX_BY_CHECK
    has_finding = any(
        finding["check"] in checks and finding["severity"] != "info" for finding in result.clip["findings"]
    )
    return has_finding or bool(result.heat and options.get("force"))
