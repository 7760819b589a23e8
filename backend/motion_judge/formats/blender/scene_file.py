"""Reads and keys .blend, USD and FBX 6 files by sending requests to a Blender process."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from motion_judge.common.errors import JudgeError
from motion_judge.formats.blender.ground import list_ground_names
from motion_judge.formats.blender.process import (
    SANDBOX_HINT,
    connect_to_parent_blender,
    is_open_in_blender,
    start_child_blender,
)
from motion_judge.formats.blender.samples import read_sampled_clips
from motion_judge.formats.read_context import DEFAULT_TIMEOUT_S, ReadContext
from motion_judge.formats.selection import Selection
from motion_judge.formats.validation import check_size
from motion_judge.motion.clip import Clip

_POSES_PER_TIMEOUT = 1_000_000  # each this many bone poses extend the sampling timeout by one `--timeout`
_MIN_TRUNCATED_NAME_BYTES = 60  # before version 5, Blender truncates names to 63 bytes
_STALE_CORRECTION_TEXT = "has changed since it was scored"  # part of the add-on's error for a pose that differs
_MISREAD_FBX_REASON = (
    "Blender imports other motion than the file holds, as it does with cubic keys, layers and scale inheritance. "
    "Write an .fbx or .bvh file, or export the animation baked."
)


def read_with_blender(path: Path, selection: Selection, context: ReadContext) -> list[Clip]:
    """Return one clip per selected action of each selected armature.

    The scene range is the action named 'Scene Range'.
    """
    mailbox = os.environ["MOTION_JUDGE_MAILBOX"] if is_open_in_blender(path) else None
    with (
        tempfile.TemporaryDirectory(prefix="motion-judge-", dir=mailbox) as directory,
        connect_to_parent_blender(path, Path(directory))
        if mailbox
        else start_child_blender(path, Path(directory)) as send_request,
    ):
        listing = send_request({} if mailbox else {"load": str(path.resolve()), "timeout": context.timeout})
        dependencies = listing.get("side_files")
        context.dependencies = None if dependencies is None else list(map(Path, dependencies))
        take_indices, pose_count = [], 0
        for index in _select_takes(listing["takes"], selection, str(path)):
            take = listing["takes"][index]
            with context.capture_errors(take["armature"], take["action"]):
                if take["error"]:
                    raise JudgeError(f"{path}: {take['error']}")
                check_size(f"{path} ({take['action']})", take["samples"], take["bones"], take["fps"])
                take_indices.append(index)
                pose_count += take["samples"] * take["bones"]
        if not take_indices:
            return []
        send_request({"takes": take_indices, "timeout": context.timeout * (1 + pose_count / _POSES_PER_TIMEOUT)})
        if context.ground_config and any(names := list_ground_names(Path(directory), context.ground_config, path)):
            send_request({"ground": names, "timeout": context.timeout})
        return read_sampled_clips(Path(directory), str(path), context)


def list_blender_dependencies(path: Path) -> list[Path]:
    """Return the libraries, layers, images and other files that the .blend or USD file at `path` refers to."""
    with (
        tempfile.TemporaryDirectory(prefix="motion-judge-") as directory,
        start_child_blender(path, Path(directory)) as send_request,
    ):
        reply = send_request({"load": str(path.resolve()), "dependencies": True, "timeout": DEFAULT_TIMEOUT_S})
        return list(map(Path, reply["dependencies"]))


def write_keys_with_blender(
    path: Path, clip_savers: Sequence[tuple[Clip, Callable[[Path], None] | None]], output: Path
) -> tuple[list[Clip], dict[int, str]]:
    """Key corrections into the file at `path` and save it as the .blend file `output`.

    `clip_savers` pairs each clip with a function that saves its correction as .npz, or None. Return the resampled clips
    and the rejection reasons by clip index. If any correction is rejected, no file is saved and no clip returned.
    """
    with (
        tempfile.TemporaryDirectory(prefix="motion-judge-") as directory,
        start_child_blender(path, Path(directory)) as send_request,
    ):
        corrections = [
            str(Path(directory, f"{index}.npz")) if save_correction else None
            for index, (_, save_correction) in enumerate(clip_savers)
        ]
        for (_, save_correction), correction in zip(clip_savers, corrections, strict=True):
            if save_correction and correction:
                save_correction(Path(correction))
        clips, is_fbx = [clip for clip, _ in clip_savers], path.suffix.lower() == ".fbx"
        takes = send_request({"load": str(path.resolve()), "whole": True})["takes"]
        request: dict[str, Any] = {
            "takes": [_find_take_index(path, takes, clip) for clip in clips],
            "corrections": corrections,
            "save": str(output.resolve()),
        }
        if is_fbx:  # the backend read the clips, and may have chosen other samples than Blender would
            request["times"] = [(clip.first_frame, clip.frame_step, len(clip)) for clip in clips]
        if reasons := send_request(request).get("reasons"):
            return [], {
                int(index): _MISREAD_FBX_REASON if is_fbx and _STALE_CORRECTION_TEXT in reason else reason
                for index, reason in reasons.items()
            }
        if not output.exists():
            raise JudgeError(
                f"{path}: Blender cannot write to {output.resolve().parent}. {SANDBOX_HINT} "
                "Give an output path in one of those, or set MOTION_JUDGE_BLENDER to another Blender."
            )
        written_clips = read_sampled_clips(Path(directory), str(path))
        return [replace(written, ground=clip.ground) for written, clip in zip(written_clips, clips, strict=True)], {}


def _find_take_index(path: Path, takes: list[dict[str, Any]], clip: Clip) -> int:
    """Return the index in `takes` of the armature and action of `clip`, whose name Blender may truncate."""
    names = {index: take["action"] for index, take in enumerate(takes) if take["armature"] == clip.armature}
    indices = [index for index, name in names.items() if name == clip.action] or [
        index
        for index, name in names.items()
        if len(name.encode()) >= _MIN_TRUNCATED_NAME_BYTES and clip.action.startswith(name)
    ]
    if not indices:
        raise JudgeError(f"{path}: Blender finds no action '{clip.action}' on '{clip.armature}' in the saved file.")
    return indices[0]


def _select_takes(takes: list[dict[str, Any]], selection: Selection, source: str) -> list[int]:
    """Return the indices of the `takes` that match `selection`, preferring default takes, then actions, then ranges."""
    armatures = list(dict.fromkeys(take["armature"] for take in takes))
    selected_armatures = {armatures[i] for i in selection.select_armatures(armatures, source)}
    candidates = [i for i, take in enumerate(takes) if take["armature"] in selected_armatures]
    matching = [candidates[i] for i in selection.select_actions([takes[i]["action"] for i in candidates], source)]
    default_indices = [i for i in matching if takes[i]["unasked"]]
    return default_indices or [i for i in matching if not takes[i]["is_range"]] or matching
