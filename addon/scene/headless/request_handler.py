"""Handles CLI requests about a file. The client is `motion_judge.formats.blender`.

A request is a directory with a request.json. Its keys select the operation:
- Without `takes`, the reply lists the takes in the file.
- With `takes`, those takes are sampled, at `times` (first frame, step and count of each) if given.
- With `corrections` as well, the corrections are keyed first and the file is saved to the path in `save`.
- With `ground`, those objects are sampled for the takes of the previous request.
- With `dependencies`, the reply lists the files that the file references.
"""

import json
import math
import os
import shutil
import threading
import traceback
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import bpy

from .. import ground, stored_settings
from ..errors import SceneError
from ..sampling import sampler, takes, timing
from . import exporter, importer


def handle_request(directory: Path) -> None:
    """Read request.json in `directory`, run the request and write reply.json atomically."""
    request = json.loads((directory / "request.json").read_text())
    (directory / "request.json").unlink()
    reply: dict[str, Any] = {}
    try:
        if "load" in request:
            importer.load_file(Path(request["load"]), load_ui="whole" in request)
            reply["side_files"] = importer.list_motion_dependencies(Path(request["load"]))
        if "dependencies" in request:
            reply["dependencies"] = importer.list_dependencies(Path(request["load"]))
        elif "ground" in request:
            for _ in ground.sample_ground(bpy.context.scene, directory, request["ground"], math.inf):
                pass
        elif "takes" in request:
            scene, available_takes = bpy.context.scene, _list_takes()
            selected_takes = [available_takes[index][0] for index in request["takes"]]
            for index, (first, step, count) in enumerate(request.get("times", ())):
                take, times = selected_takes[index], timing.SampleTimes(first, step, count)
                selected_takes[index] = replace(take, times=times, fps=take.fps * take.times.step / step)
            if "corrections" in request:
                reply["reasons"] = exporter.apply_corrections(selected_takes, request["corrections"])
                if not reply["reasons"]:
                    exporter.save_copy(request["save"])
            if not reply.get("reasons"):
                for _ in sampler.sample_takes(scene, selected_takes, directory, time_slice_seconds=math.inf):
                    pass
        else:
            reply["takes"] = [_summarize_take(*entry) for entry in _list_takes()]
    except (SceneError, OSError) as error:
        reply["error"] = str(error)
    except Exception as error:  # a failure in one file must not abort the batch
        traceback.print_exc()
        reply["error"] = f"Sampling failed unexpectedly ({type(error).__name__}: {error})."
    (directory / "reply.part").write_text(json.dumps(reply))
    (directory / "reply.part").replace(directory / "reply.json")


def serve_requests() -> None:
    """Run the request loop of the Blender subprocess. Each line on stdin is a JSON-encoded request directory."""
    stored_settings.register()
    requests: SimpleQueue[Path] = SimpleQueue()
    lines = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a library cannot load while stdin is being read
    threading.Thread(target=_read_requests, args=(lines, requests), daemon=True).start()
    while True:
        handle_request(requests.get())


def _read_requests(lines: Iterable[str], requests: SimpleQueue[Path]) -> None:
    """Queue the request directory of each of `lines`.

    At end of input, exit the process, even if an importer hangs. The client may have crashed, so the last request
    directory is removed here.
    """
    directory = None
    for line in lines:
        requests.put(directory := Path(json.loads(line)))
    if directory:
        shutil.rmtree(directory, ignore_errors=True)
    os._exit(0)  # the bpy module can hang or crash while it shuts down


def _list_takes() -> list[tuple[takes.Take, bool]]:
    """Return (take, is_default) for each take in the scene.

    Default takes are scored when the user selects none. The scene range is a default only if no armature has an action.
    """
    scene = bpy.context.scene
    armatures = [armature for armature in scene.objects if armature.type == "ARMATURE" and armature.data.bones]
    if not armatures:
        raise SceneError("The scene contains no armature, so there is no motion to score.")
    # Unassigned actions are not default takes of a rig without animation, such as Rigify's metarig.
    animated_armatures = [armature for armature in armatures if takes.is_animated(armature)]
    entries = [
        (take, armature in animated_armatures or not animated_armatures)
        for armature in armatures
        for take in takes.plan_all_actions(scene, armature)
    ]
    entries += [(takes.plan_scene_range(scene, armature), not entries) for armature in animated_armatures]
    if not entries:
        raise SceneError(f"'{armatures[0].name}' has no action. Save or export it with its animation.")
    return entries


def _summarize_take(take: takes.Take, is_default: bool) -> dict[str, Any]:
    return {
        "armature": take.armature.name,
        "action": take.name,
        "samples": take.times.count,
        "bones": len(take.armature.data.bones),
        "fps": take.fps,
        "unasked": is_default,
        "is_range": take.action is None,
        "error": take.isolation.error,
    }
