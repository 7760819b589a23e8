"""The sidebar tab, the animation editors' popover and the preferences UI. Panels only draw."""

import bpy

from ..client import preferences
from . import action_list, compare, device, display, findings, fix, main, settings, statistics, style

# The action list precedes the panels whose height depends on the action, so that it stays under the pointer.
_MODULES = main, action_list, findings, fix, statistics, compare, style, display, settings
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [ui_class for module in _MODULES for ui_class in module.CLASSES]
)


def register() -> None:
    _register_classes()
    preferences.draw_callbacks.append(device.draw_preferences)
    for header in display.HEADER_TYPES:
        getattr(bpy.types, header).append(display.draw_header_buttons)


def unregister() -> None:
    for header in display.HEADER_TYPES:
        getattr(bpy.types, header).remove(display.draw_header_buttons)
    preferences.draw_callbacks.remove(device.draw_preferences)
    _unregister_classes()
