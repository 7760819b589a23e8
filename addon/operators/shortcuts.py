"""The keyboard shortcuts. Blender's default keymap does not use these key combinations."""

from typing import Any

import bpy

KEYMAP_NAME = "Frames"  # active in the 3D Viewport and in every animation editor
KEYS_BY_OPERATOR = {  # each with Shift and Alt
    "motion_judge.next_finding": "DOWN_ARROW",
    "motion_judge.previous_finding": "UP_ARROW",
    "motion_judge.fix_finding": "F",
}

_keymap_items: list[tuple[Any, Any]] = []


def register() -> None:
    if key_config := bpy.context.window_manager.keyconfigs.addon:
        keymap = key_config.keymaps.new(name=KEYMAP_NAME)
        for operator, key in KEYS_BY_OPERATOR.items():
            _keymap_items.append((keymap, keymap.keymap_items.new(operator, key, "PRESS", shift=True, alt=True)))


def unregister() -> None:
    while _keymap_items:
        keymap, item = _keymap_items.pop()
        keymap.keymap_items.remove(item)
