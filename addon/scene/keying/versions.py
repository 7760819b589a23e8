"""Switches between an action and its working copy, and replaces one with the other."""

from collections.abc import Iterator

import bpy
from bpy.types import Action, FCurve, Object

from .. import actions
from . import working_copy

# The custom property of a backup. Keys: "version", "replacement" (the applied action) and "generation".
BACKUP_PROPERTY = "motion_judge_backup"
# Blender's exporters write every action whose data paths match the armature, so those of a backup get this prefix.
BACKUP_PATH_PREFIX = "backup:"


def find_version_pair(action: Action | None) -> tuple[Action, Action] | None:
    """Return the (original, working copy) pair that has `action` as a member, or None. The newest copy is used."""
    if action is None:
        return None
    if working_copy.is_working_copy(action):
        original = working_copy.get_original_action(action)
        return (original, action) if original else None
    copies = [
        candidate
        for candidate in bpy.data.actions
        if working_copy.is_working_copy(candidate) and working_copy.get_original_action(candidate) == action
    ]
    return (action, max(copies, key=lambda candidate: candidate.session_uid)) if copies else None


def list_version_pairs(armature: Object) -> list[tuple[Action, Action]]:
    """Return one (original, working copy) pair for each action of `armature` that has a working copy."""
    candidates = [*actions.list_armature_actions(armature), actions.get_active_action(armature)]
    return list(dict(filter(None, map(find_version_pair, candidates))).items())


def toggle_original(armature: Object, original: Action, fixed: Action) -> None:
    """Make `original` the active action if its working copy `fixed` is active, and the reverse."""
    is_fixed_active = actions.get_active_action(armature) == fixed
    fixed.use_fake_user = True  # Blender does not save an action that has no user
    if original.library is None:
        original.use_fake_user = True
    working_copy.replace_active_action(armature, original if is_fixed_active else fixed)
    if is_fixed_active:
        reset_unkeyed_values(armature, fixed)


def reset_unkeyed_values(armature: Object, fixed: Action) -> None:
    """Restore the properties that only the working copy `fixed` animates, which would keep their last value."""
    for (path, index), value in working_copy.get_unkeyed_values(fixed).items():
        try:
            armature.path_resolve(path)[index] = value
        except ValueError:  # the bone was renamed or deleted
            continue


def apply_working_copy(original: Action, fixed: Action) -> None:
    """Give `fixed` the name and the users of `original`, which becomes a backup. A linked one is not modified."""
    name, previous_backup = original.name, find_backup(original)
    record = {
        "version": working_copy.VERSION,
        "replacement": fixed,
        "unkeyed": fixed[actions.FIX_PROPERTY].get("unkeyed", "[]"),
    }
    record["generation"] = previous_backup[BACKUP_PROPERTY]["generation"] + 1 if previous_backup else 0
    del fixed[actions.FIX_PROPERTY]
    original.user_remap(fixed)
    if original.library is None:
        original.name, original.use_fake_user = f"{name} backup", True
        original[BACKUP_PROPERTY] = record
        for curve in _iter_all_fcurves(original):
            curve.data_path = BACKUP_PATH_PREFIX + curve.data_path
    fixed.name, fixed.use_fake_user = name, True


def find_backup(action: Action) -> Action | None:
    """Return the action that `action` replaced when it was applied, or None."""
    backups = [
        candidate
        for candidate in bpy.data.actions
        if candidate.library is None and candidate.get(BACKUP_PROPERTY, {}).get("replacement") == action
    ]
    return max(backups, key=lambda backup: backup[BACKUP_PROPERTY]["generation"], default=None)


def restore_backup(armature: Object, backup: Action) -> None:
    """Reverse `apply_working_copy`: `backup` gets its name and users back, and its replacement is a working copy."""
    fixed, unkeyed_values = (backup[BACKUP_PROPERTY][key] for key in ("replacement", "unkeyed"))
    del backup[BACKUP_PROPERTY]
    for curve in _iter_all_fcurves(backup):
        curve.data_path = curve.data_path.removeprefix(BACKUP_PATH_PREFIX)
    fixed.user_remap(backup)
    name = fixed.name
    fixed.name, fixed.use_fake_user = f"{name} fixed", True
    fixed[actions.FIX_PROPERTY] = {"version": working_copy.VERSION, "original": backup, "unkeyed": unkeyed_values}
    backup.name = name
    reset_unkeyed_values(armature, fixed)


def _iter_all_fcurves(action: Action) -> Iterator[FCurve]:
    for container in working_copy.list_fcurve_containers(action):
        yield from container.fcurves
