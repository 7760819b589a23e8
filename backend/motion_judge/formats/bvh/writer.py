"""Writes a clip as BVH, in the clip's own units and axes."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.euler import quat_to_euler

_FRAMES_PER_CHUNK = 1024
_MIN_RELATIVE_TRANSLATION = 1e-5  # fraction of the longest bone; less is float32 noise


def write_bvh(clip: Clip, path: Path) -> None:
    """Write `clip` to `path`, preserving the world position of each joint on every frame.

    BVH has no rest rotations, so bone axes are aligned with the world axes. Roots, and bones that leave their rest
    position, get position channels, which replace OFFSET.
    """
    skeleton = clip.skeleton
    is_root = np.array(skeleton.parents) < 0
    rest_rotations, _ = skeleton.get_rest_transforms()
    parent_rotations = np.where(is_root[:, None], rot.IDENTITY, rest_rotations[list(skeleton.parents)])
    offsets = rot.rotate_vectors(parent_rotations, skeleton.rest_positions)
    extremes = np.stack([clip.positions.min(axis=0), clip.positions.max(axis=0)]) - skeleton.rest_positions
    is_translated = is_root | (
        np.abs(extremes).max(axis=(0, 2))
        > _MIN_RELATIVE_TRANSLATION * rot.compute_norm(offsets[~is_root]).max(initial=0)
    )
    traversal = list(_traverse_depth_first(skeleton))
    order = [bone for bone, is_entering in traversal if is_entering]
    channel_mask = np.repeat(np.stack([is_translated, np.ones_like(is_translated)], axis=1), 3, axis=1)[order]
    with Path(path).open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(
            _format_hierarchy(
                skeleton, traversal, offsets, rot.rotate_vectors(rest_rotations, skeleton.tip_offsets), is_translated
            )
        )
        file.write(f"MOTION\nFrames: {len(clip)}\nFrame Time: {1 / clip.fps:.9f}\n")
        previous_angles: FloatArray = np.zeros((1, len(is_translated), 3))
        for start in range(0, len(clip), _FRAMES_PER_CHUNK):
            chunk = slice(start, start + _FRAMES_PER_CHUNK)
            angles = quat_to_euler(
                rot.multiply_quats(
                    rot.multiply_quats(parent_rotations, clip.rotations[chunk]), rot.invert_quats(rest_rotations)
                ),
                "ZXY",
            )
            angles = np.unwrap(np.concatenate([previous_angles, angles]), period=360, axis=0)[1:]
            previous_angles = angles[-1:]
            channels = np.concatenate([rot.rotate_vectors(parent_rotations, clip.positions[chunk]), angles], axis=-1)
            np.savetxt(file, channels[:, order][:, channel_mask], fmt="%.6f")


def _traverse_depth_first(skeleton: Skeleton) -> Iterator[tuple[int, bool]]:
    """Yield `(bone, True)` on entering each bone and `(bone, False)` on leaving it."""
    children: dict[int, list[int]] = {}
    for bone, parent in enumerate(skeleton.parents):
        children.setdefault(parent, []).append(bone)
    stack = [(bone, True) for bone in reversed(children[-1])]
    while stack:
        yield (visit := stack.pop())
        bone, is_entering = visit
        if is_entering:
            stack += [(bone, False), *((child, True) for child in reversed(children.get(bone, [])))]


def _format_hierarchy(
    skeleton: Skeleton,
    traversal: list[tuple[int, bool]],
    offsets: FloatArray,
    tip_offsets: FloatArray,
    is_translated: BoolArray,
) -> Iterator[str]:
    yield "HIERARCHY\n"
    parent_bones, depth = set(skeleton.parents), 0
    for bone, is_entering in traversal:
        if is_entering:
            name = re.sub(r"[{}\r\n]", "_", skeleton.names[bone])
            channels = (
                f"{'6 Xposition Yposition Zposition' if is_translated[bone] else 3} Zrotation Xrotation Yrotation"
            )
            lines = [
                f"{'JOINT' if depth else 'ROOT'} {name}",
                "{",
                _format_offset(offsets[bone]),
                f"\tCHANNELS {channels}",
            ]
        else:
            depth -= 1
            lines = (
                ["}"]
                if bone in parent_bones
                else ["\tEnd Site", "\t{", "\t" + _format_offset(tip_offsets[bone]), "\t}", "}"]
            )
        yield from ("\t" * depth + line + "\n" for line in lines)
        depth += is_entering


def _format_offset(vector: FloatArray) -> str:
    return "\tOFFSET " + " ".join(f"{value:.6f}" for value in vector)
