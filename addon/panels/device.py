"""Draws the add-on's preferences: the inference device and the GPU engine."""

from typing import Any

import bpy
from bpy.types import Context, UILayout

from ..client.process import backend
from ..tasks.torch_installer import get_unsupported_reason, torch_installer
from . import widgets

LABEL_FRACTION = 0.4  # of the row's width, as in Blender's property split


def draw_preferences(preferences: Any, context: Context) -> None:
    column = widgets.create_form_column(preferences.layout)
    column.prop(preferences, "device")
    active_device = backend.connection and backend.connection.device
    _create_labelled_row(column, "In Use").label(text=active_device or "Known after the next Score", translate=False)
    if not preferences.python:
        row = _create_labelled_row(column, "GPU Engine")
        if torch_installer.status:
            row.label(text=f"{torch_installer.status}\N{HORIZONTAL ELLIPSIS}", icon="TIME")
            row.operator("motion_judge.remove_gpu", text="Cancel", icon="X")
        elif torch_installer.is_installed:
            row.operator("motion_judge.remove_gpu", icon="TRASH")
        else:
            row.operator("motion_judge.set_up_gpu", icon="IMPORT")
            if not bpy.app.online_access and not get_unsupported_reason():
                _create_labelled_row(column, "").label(text="It needs Allow Online Access, under System.", icon="INFO")
        if torch_installer.error:
            widgets.draw_paragraph(context, column.box(), torch_installer.error, "ERROR")
    column.prop(preferences, "python")


def _create_labelled_row(column: UILayout, label: str) -> UILayout:
    split = column.split(factor=LABEL_FRACTION)
    widgets.draw_right_aligned(split, label, is_dimmed=False)
    return split.row()
