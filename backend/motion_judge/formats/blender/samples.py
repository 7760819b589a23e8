"""Reads world matrices sampled in Blender: a directory with takes.json and one INDEX.npy per entry."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.blender.ground import read_ground_surfaces
from motion_judge.formats.blender.meshes import attach_meshes
from motion_judge.formats.pose_chunks import iterate_pose_chunks
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.validation import check_clip, check_size
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import matrices_to_local, record_scales

MatrixConverter = Callable[[Sequence[int], FloatArray], tuple[FloatArray, FloatArray]]


def read_sampled_clips(
    directory: Path, source: str, context: ReadContext | None = None, to_local: MatrixConverter = matrices_to_local
) -> list[Clip]:
    """Return one clip per entry of takes.json in `directory`. `source` is the path of the sampled file, or "".

    `to_local` converts each chunk of samples.
    """
    clips, entries = [], json.loads((directory / "takes.json").read_text())
    for index, (entry, ground) in enumerate(zip(entries, read_ground_surfaces(directory, entries), strict=True)):
        with (context or ReadContext()).capture_errors(entry["armature"], entry["action"]):
            clips.append(replace(_read_take(entry, directory / f"{index}.npy", source, to_local), ground=ground))
    return clips


def _read_take(entry: dict[str, Any], path: Path, source: str, to_local: MatrixConverter) -> Clip:
    """Convert the world matrices in the .npy file at `path` to a clip with the metadata in `entry`."""
    # No variable holds the memory map: a traceback would keep it open, and Windows cannot delete a mapped file.
    sample_count, bone_count = np.load(path, mmap_mode="r").shape[:2]  # (samples, bones, 3, 4) in metres
    check_size(source or entry["action"], sample_count, bone_count, entry["fps"])
    parents = tuple(entry["parents"])
    tip_offsets = np.zeros((bone_count, 3), np.float32)
    tip_offsets[:, 1] = entry["lengths"]
    rotations, positions = (
        np.empty((sample_count, bone_count, 4), np.float32),
        np.empty((sample_count, bone_count, 3), np.float32),
    )
    rest_matrices, scales = np.array(entry["rest"], np.float32), dict[int, FloatArray]()
    with np.errstate(all="ignore"):  # check_clip names the bone and frame of a NaN
        rest_pose = matrices_to_local(parents, rest_matrices)
        for chunk in iterate_pose_chunks(sample_count, bone_count):
            matrices = np.array(np.load(path, mmap_mode="r")[chunk])
            rotations[chunk], positions[chunk] = to_local(parents, matrices)
            record_scales(scales, matrices, rest_matrices, chunk, sample_count)
    clip = Clip(
        Skeleton(tuple(entry["names"]), parents, *rest_pose, tip_offsets, np.array(entry["deforms"], bool)),
        rotations,
        positions,
        fps=entry["fps"],
        first_frame=entry["first_frame"],
        frame_step=entry["frame_step"],
        source=source,
        armature=entry["armature"],
        action=entry["action"],
        up_axis="z",
        is_cyclic=entry["cyclic"],
        scales=scales,
        has_sparse_keys=entry.get("sparse", False),
        ignored_curves=entry.get("ignored_curves", {}),
        notes=tuple(entry["notes"]),
        overrides=entry["overrides"],
    )
    check_clip(clip)
    if entry.get("skin"):
        clip = replace(clip, skeleton=attach_meshes(path.with_name(entry["skin"]), clip.skeleton, rest_matrices))
    return clip
