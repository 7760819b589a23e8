"""Temporary data-blocks, tagged so that they can be removed even after an undo or an autosave."""

from typing import TypeVar

import bpy
from bpy.types import ID, Object

TAG = "motion_judge_scratch"
_NAME = ".Motion Judge"  # the dot hides it from Blender's menus
DataBlock = TypeVar("DataBlock", bound=ID)


def copy_data_block(original: DataBlock) -> DataBlock:
    """Return a tagged copy of `original`."""
    duplicate: DataBlock = original.copy()
    duplicate.name = _NAME
    duplicate.use_fake_user = False
    duplicate[TAG] = True
    return duplicate


def create_empty() -> Object:
    empty = bpy.data.objects.new(_NAME, None)
    empty[TAG] = True
    return empty


def has_data_blocks() -> bool:
    return bool(_list_data_blocks())


def remove_data_blocks() -> None:
    """Remove all tagged data-blocks. `bpy.data.scenes.remove` is avoided because it crashes without a window."""
    if tagged := _list_data_blocks():
        bpy.data.batch_remove(tagged)


def _list_data_blocks() -> list[ID]:
    collections = bpy.data.scenes, bpy.data.objects, bpy.data.armatures, bpy.data.actions
    return [data_block for collection in collections for data_block in collection if TAG in data_block]
