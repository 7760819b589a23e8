"""Operators that reset the bone mapping, and install or remove the GPU engine."""

from typing import Any

import bpy
from bpy.types import Context, Operator

from ..client.preferences import get_preferences
from ..scene import stored_settings
from ..store.selection import selection
from ..tasks.torch_installer import get_unsupported_reason, torch_installer
from .base import check_enabled


class MOTION_JUDGE_OT_reset_mapping(Operator):
    """Forget your corrections, and map the bones automatically"""

    bl_idname = "motion_judge.reset_mapping"
    bl_label = "Reset Mapping"
    bl_options = {"UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        armature = selection.get_active_armature(context)
        return bool(
            armature and stored_settings.is_editable(armature) and stored_settings.get_rig_corrections(armature)
        )

    def execute(self, context: Context) -> set[Any]:
        stored_settings.set_rig_corrections(selection.get_active_armature(context), {})
        return {"FINISHED"}


class MOTION_JUDGE_OT_set_up_gpu(Operator):
    """Download PyTorch, some gigabytes, into the add-on's own folder, and use it if it finds a GPU"""

    bl_idname = "motion_judge.set_up_gpu"
    bl_label = "Set Up GPU Engine"

    @classmethod
    def poll(cls, _context: Context) -> bool:
        if reason := get_unsupported_reason():
            return check_enabled(cls, reason)
        if get_preferences().python:
            return check_enabled(cls, "It is for Blender's own Python. Clear Python with PyTorch first")
        if not bpy.app.online_access:
            return check_enabled(cls, "Allow Online Access in Preferences > System > Network first")
        return not torch_installer.status

    def execute(self, _context: Context) -> set[Any]:
        torch_installer.start_installation()
        return {"FINISHED"}


class MOTION_JUDGE_OT_remove_gpu(Operator):
    """Stop any download, and remove PyTorch from the add-on's folder"""

    bl_idname = "motion_judge.remove_gpu"
    bl_label = "Remove GPU Engine"

    def execute(self, _context: Context) -> set[Any]:
        torch_installer.cancel_installation()
        torch_installer.uninstall_torch()
        return {"FINISHED"}


CLASSES = (MOTION_JUDGE_OT_reset_mapping, MOTION_JUDGE_OT_set_up_gpu, MOTION_JUDGE_OT_remove_gpu)
