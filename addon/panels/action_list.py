"""Lists the armature's actions with their scores. A click makes an action active."""

from functools import lru_cache
from typing import Any

import bpy
from bpy.types import Action, Context, Object, Panel, UI_UL_list, UILayout, UIList

from ..scene import actions, temporary_data
from ..store.results import Result, find_by_uid, result_store
from ..store.selection import selection
from . import widgets

MAX_ROW_COUNT = 4
# Blender scrolls a new list to its active row, but not a reordered one. Score All therefore starts another list.
RANKED_LIST_ID = "ranked"
NAME_COLUMN_FRACTION = 0.85  # of the row's width


def get_action_uids(armature: Object) -> frozenset[int]:
    """Return the `session_uid` of each action of `armature`.

    The search reads every F-curve, so it is cached until an action is added or removed, or its user count changes.
    """
    user_counts = tuple(
        (action.session_uid, action.users) for action in bpy.data.actions if temporary_data.TAG not in action
    )
    return _find_action_uids(armature.session_uid, user_counts)


@lru_cache(maxsize=4)
def _find_action_uids(armature_uid: int, user_counts: tuple[tuple[int, int], ...]) -> frozenset[int]:
    uids = {action.session_uid for action in actions.list_armature_actions(find_by_uid(bpy.data.objects, armature_uid))}
    return frozenset(uids & {uid for uid, _ in user_counts})


class MOTION_JUDGE_UL_actions(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, _data: Any, action: Action, _icon: int, _owner: Any, _name: str
    ) -> None:
        result = result_store.get_result(selection.get_armature(context), action)
        icon = "BLANK1" if not result else "TIME" if result.is_stale else widgets.get_status_label(result.clip)[1]
        split = layout.split(factor=NAME_COLUMN_FRACTION)
        split.label(text=action.name, icon=icon, translate=False)
        score = result and result.clip["score"]
        text = "" if score is None else f"{score:.0f}"
        widgets.draw_right_aligned(split, text, is_dimmed=bool(result and result.is_stale))

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        """Show only the armature's actions, ordered by `_get_sort_key` in the ranked list, and otherwise by name."""
        armature, items = selection.get_armature(context), getattr(data, name)
        action_uids, visible_flag = get_action_uids(armature), self.bitflag_filter_item
        name_flags = UI_UL_list.filter_items_by_name(self.filter_name, visible_flag, items) or [visible_flag] * len(
            items
        )
        flags = [flag * (action.session_uid in action_uids) for flag, action in zip(name_flags, items, strict=True)]
        keys = [(index, _get_sort_key(result_store.get_result(armature, action))) for index, action in enumerate(items)]
        is_ranked = self.list_id == RANKED_LIST_ID and not self.use_filter_sort_alpha
        return flags, UI_UL_list.sort_items_helper(keys, lambda pair: pair[1]) if is_ranked else []

    def draw_filter(self, _context: Context, layout: UILayout) -> None:
        row = layout.row(align=True)
        row.prop(self, "filter_name", text="", icon="VIEWZOOM")
        row.prop(self, "use_filter_sort_alpha", text="", icon="SORTALPHA")


def _get_sort_key(result: Result | None) -> tuple[int, float]:
    """Order failed actions before passed ones, each by ascending score, and actions without a result last."""
    return (result.clip["passed"], 100 if result.clip["score"] is None else result.clip["score"]) if result else (2, 0)


class MOTION_JUDGE_PT_actions(widgets.ArmatureSubpanel, Panel):
    bl_label = "Actions"

    @classmethod
    def poll(cls, context: Context) -> bool:
        armature = selection.get_armature(context)
        return bool(armature and len(get_action_uids(armature)) > bool(actions.get_active_action(armature)))

    def draw_header_preset(self, context: Context) -> None:
        armature = selection.get_armature(context)
        action_uids = get_action_uids(armature)
        results = [
            result
            for action in bpy.data.actions
            if action.session_uid in action_uids and (result := result_store.get_result(armature, action))
        ]
        if results:
            self.layout.label(text=f"{sum(result.clip['passed'] for result in results)} of {len(results)} passed  ")

    def draw(self, context: Context) -> None:
        state = context.window_manager.motion_judge
        armature: Any = selection.get_armature(context)  # `poll` guarantees an armature
        row_count = min(len(get_action_uids(armature)), MAX_ROW_COUNT)
        is_ranked = any(
            (result.reference.armature_uid, result.reference.range_mode) == (armature.session_uid, "ALL")
            for result in result_store.list_results()
        )
        list_arguments = (
            "MOTION_JUDGE_UL_actions",
            RANKED_LIST_ID if is_ranked else "",
            context.blend_data,
            "actions",
            state,
            "action_index",
        )
        self.layout.template_list(*list_arguments, rows=row_count, maxrows=row_count)
        self.layout.operator("motion_judge.score_all")


CLASSES = (MOTION_JUDGE_UL_actions, MOTION_JUDGE_PT_actions)
