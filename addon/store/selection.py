"""Determines the armature, action, result and finding that the panels display."""

from bpy.types import Action, Context, Object

from ..client.messages import ClipEntry, Finding
from ..scene import actions
from . import finding_details, timeline_mapping
from .results import Result, result_store


class Selection:
    """Owns the user's selection in the findings list. Everything else follows the scene."""

    def __init__(self) -> None:
        self._finding_result: Result | None = None
        self._finding_index = -1

    def get_active_armature(self, context: Context) -> Object | None:
        """Return the active object if it is an armature, otherwise the armature that deforms it."""
        active = context.view_layer.objects.active
        return active if active is None or active.type == "ARMATURE" else active.find_armature()

    def get_armature(self, context: Context) -> Object | None:
        """Return the active armature, falling back to the most recently scored one."""
        return self.get_active_armature(context) or result_store.get_last_scored_armature(context.scene)

    def get_action(self, context: Context) -> Action | None:
        """Return the action of the displayed result, falling back to the active one."""
        armature, result = self.get_armature(context), self.get_result(context)
        return armature and ((result and result.reference.action) or actions.get_active_action(armature))

    def get_result(self, context: Context) -> Result | None:
        """Return the result of what the viewport plays: the active action, a frame range or an NLA strip."""
        armature, scene = self.get_armature(context), context.scene
        if not armature:
            return None
        if (result := result_store.get_current_result(armature)) or actions.get_active_action(armature):
            return result
        if instance := timeline_mapping.find_instance(scene, armature, scene.frame_current):
            return instance.result
        return next((instance.result for instance in timeline_mapping.list_instances(scene, armature)), None)

    def group_finding_indices(self, context: Context) -> dict[str, list[int]]:
        """Return the indices of the findings that match the panel's filters, by check, most severe first."""
        state, result = context.window_manager.motion_judge, self.get_result(context)
        if not result:
            return {}
        severities, query, clip = state.severities, _normalize_text(state.search), result.clip
        indices = (
            index
            for index, finding in enumerate(clip["findings"])
            if finding["severity"] in severities and (not query or query in _get_search_text(clip, finding))
        )
        return finding_details.group_by_check(clip, indices)

    def list_finding_indices(self, context: Context) -> list[int]:
        """Return the indices of the findings that match the panel's filters, in the order of the list."""
        return [index for group in self.group_finding_indices(context).values() for index in group]

    def select_finding(self, result: Result, index: int) -> None:
        self._finding_result, self._finding_index = result, index

    def get_selected_finding_index(self, context: Context) -> int | None:
        """Return the index passed to `select_finding`, or None if that finding is no longer listed."""
        is_displayed = self._finding_result is not None and self._finding_result is self.get_result(context)
        is_listed = is_displayed and self._finding_index in self.list_finding_indices(context)
        return self._finding_index if is_listed else None

    def get_finding_index(self, context: Context) -> int:
        """Return the index of the selected finding, otherwise of the most severe one, or -1 if none is listed."""
        index = self.get_selected_finding_index(context)
        return next(iter(self.list_finding_indices(context)), -1) if index is None else index

    def get_finding(self, context: Context) -> Finding | None:
        result, index = self.get_result(context), self.get_finding_index(context)
        return result.clip["findings"][index] if result and index >= 0 else None


def _get_search_text(clip: ClipEntry, finding: Finding) -> str:
    body_part = finding_details.format_body_part(clip, finding)
    return _normalize_text(" ".join([finding["check"], finding["message"], body_part, *finding["bones"]]))


def _normalize_text(text: str) -> str:
    return text.casefold().replace("_", " ")


selection = Selection()
