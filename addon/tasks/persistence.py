"""Writes the results into the .blend file when it is saved, and restores them when it is loaded.

`Scene.motion_judge.results` is "VERSION:" followed by a base64-encoded .npz archive. The archive has the JSON array
"entries", and the heat of entry N under "N/LANE".
"""

import base64
import io
import json
import zipfile
from dataclasses import astuple
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Scene

from ..runtime import handlers
from ..scene import stored_settings
from ..scene.sampling.timing import FrameMapping
from ..store.results import NO_ACTION_UID, Result, TakeReference, result_store
from .live_update import live_updater

VERSION = 1


def save_results(*_: Any) -> None:
    """Store all results on the first editable scene, and clear them from the other scenes."""
    live_updater.flush()
    results = [result for result in result_store.list_results() if result.reference.exists]
    text = _encode_results(results) if results else ""
    for scene in filter(stored_settings.is_editable, bpy.data.scenes):
        if text or _get_stored_text(scene):
            scene.motion_judge.results, text = text, ""


def load_results(*_: Any) -> None:
    """Restore the stored results. Corrupted data and other versions are skipped, since scoring recreates them."""
    for scene in filter(stored_settings.is_editable, bpy.data.scenes):
        version, _separator, payload = _get_stored_text(scene).partition(":")
        if version != str(VERSION):
            continue
        try:
            with np.load(io.BytesIO(base64.b64decode(payload))) as archive:
                for index, entry in enumerate(json.loads(archive["entries"].tobytes())):
                    _restore_result(entry, {lane: archive[f"{index}/{lane}"] for lane in entry["lanes"]})
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            print(f"Motion Judge: the results saved in '{scene.name}' cannot be read ({error}). Score again.")
    live_updater.schedule_check(check_all=True)


def _encode_results(results: list[Result]) -> str:
    entries = json.dumps([_build_entry(result) for result in results])
    arrays: dict[str, Any] = {"entries": np.frombuffer(entries.encode(), np.uint8)}
    for index, result in enumerate(results):
        arrays |= {f"{index}/{lane}": heat for lane, heat in result.heat.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return f"{VERSION}:{base64.b64encode(buffer.getvalue()).decode()}"


def _build_entry(result: Result) -> dict[str, Any]:
    """Return the JSON entry of `result`. It identifies data-blocks by name, because a reload changes `session_uid`."""
    reference = result.reference
    data_blocks = reference.scene, reference.armature, reference.action
    return {
        "names": [data_block and _get_qualified_name(data_block) for data_block in data_blocks],
        "how": [reference.range_mode, reference.is_compared],
        "to_owner": astuple(result.to_owner),
        "lanes": list(result.heat),
        "clip": result.clip,
        "digest": result.digest,
        "is_stale": result.is_stale,
        "fix": result.fix,
    }


def _restore_result(entry: dict[str, Any], heat: dict[str, Any]) -> None:
    """Add the result that `entry` describes, unless one of its data-blocks no longer exists."""
    collections, names = (bpy.data.scenes, bpy.data.objects, bpy.data.actions), entry["names"]
    data_blocks = [name and collection.get(tuple(name)) for collection, name in zip(collections, names, strict=True)]
    if all(data_block or not name for data_block, name in zip(data_blocks, names, strict=True)):
        scene_uid, armature_uid, action_uid = (block.session_uid if block else NO_ACTION_UID for block in data_blocks)
        reference = TakeReference(scene_uid, armature_uid, action_uid, *entry["how"])
        to_owner = FrameMapping(*entry["to_owner"])
        result_store.add_result(
            Result(reference, entry["clip"], heat, entry["digest"], to_owner, entry["is_stale"], entry["fix"])
        )


def _get_qualified_name(data_block: ID) -> tuple[str, str | None]:
    return data_block.name, data_block.library and data_block.library.filepath


def _get_stored_text(scene: Scene) -> str:
    return scene.motion_judge.results if scene.is_property_set("motion_judge") else ""


def _clear_results(*_: Any) -> None:
    result_store.clear()


def _load_initial_results() -> None:
    """Load the results of a file that was open when the add-on was enabled. `register` cannot access `bpy.data`."""
    if not result_store.list_results():
        load_results()


_initial_load_timer = handlers.Timer(_load_initial_results)


def register() -> None:
    handlers.add_handler(save_results, "save_pre")
    handlers.add_handler(_clear_results, "load_post")
    handlers.add_handler(load_results, "load_post")
    _initial_load_timer.restart()


def unregister() -> None:
    handlers.remove_handlers(save_results, _clear_results, load_results)
    _initial_load_timer.stop()
    result_store.clear()
