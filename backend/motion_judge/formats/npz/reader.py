"""Finds the motion among named arrays, and reads it as clips."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motion_judge.formats.npz.archive import GROUP_SEPARATOR, ArrayArchive
from motion_judge.formats.npz.feature_layout import find_feature_layout
from motion_judge.formats.npz.files import open_archive
from motion_judge.formats.npz.layout import Layout
from motion_judge.formats.npz.pose_layout import find_pose_layout
from motion_judge.formats.npz.position_layout import find_position_layout
from motion_judge.formats.npz.transform_layout import find_transform_layout
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.selection import SELECT_ALL, Selection
from motion_judge.formats.validation import check_size, check_totals
from motion_judge.motion.clip import Clip

_LAYOUT_FINDERS = (find_transform_layout, find_pose_layout, find_position_layout, find_feature_layout)  # by precedence
_CAMERA_SPACE_SUFFIX = "_incam"  # GVHMR stores each motion in world space and in camera space


@dataclass(frozen=True)
class MotionSequence:
    """One sequence of a layout, with the names of its clip."""

    layout: Layout
    index: int
    armature: str  # the sequences of one batch share it, and therefore a floor and an up axis
    action: str

    def read_clip(self) -> Clip:
        layout, source = self.layout, self.layout.archive.source
        with np.errstate(all="ignore"):  # validation reports overflowed values
            check_size(source, layout.frame_counts[self.index], layout.joint_count, layout.frame_rate[0])
            return replace(layout.read_clip(self.index), source=source, armature=self.armature, action=self.action)


def read_arrays(path: Path, selection: Selection = SELECT_ALL, context: ReadContext | None = None) -> list[Clip]:
    """Return one clip for each selected sequence in the file at `path`."""
    context, clips = context or ReadContext(), []
    with open_archive(path) as archive:
        sequences = list_sequences(archive, path.stem)
        indices = selection.select_armatures([sequence.armature for sequence in sequences], str(path))
        sequences = [sequences[index] for index in indices]
        for index in selection.select_actions([sequence.action for sequence in sequences], str(path)):
            with context.capture_errors(sequences[index].armature, sequences[index].action):
                clips.append(sequences[index].read_clip())
    return clips


def list_sequences(archive: ArrayArchive, name: str) -> list[MotionSequence]:
    """Return the sequences in `archive`, named after `name`. Raise JudgeError if there are none or too many."""
    if archive.rejected_names:
        raise archive.create_error(
            f"it holds pickled objects of type {', '.join(archive.rejected_names)}. Only dictionaries, lists, numbers, "
            "strings, arrays and tensors are read, because other objects can run code. Save the motion without them."
        )
    if not (layouts := find_layouts(archive)):
        summary = ", ".join(f"'{key}' {array.shape}" for key, array in [*archive.arrays.items()][:8]) or "no arrays"
        raise archive.create_error(
            f"it has {summary}, but no SMPL 'poses', joint positions shaped (frames, 22, 3), HumanML3D features shaped "
            "(frames, 263), or 'posed_joints' with 'global_rot_mats' of 22, 30 or 77 joints."
        )
    check_totals(
        archive.source,
        sum(layout.sequence_count for layout in layouts),
        sum(math.prod(layout.leading_shape) * layout.joint_count for layout in layouts),
    )
    sequences = []
    for layout in layouts:
        if 0 in layout.leading_shape:
            raise archive.create_error("the array of motion is empty.")
        armature = f"{name}_{layout.archive.group}" if len(layouts) > 1 and layout.archive.group else name
        sequences += [
            MotionSequence(layout, index, armature, f"{armature}_{index}" if layout.sequence_count > 1 else armature)
            for index in range(len(layout.frame_counts))
        ]
    return sequences


def find_layouts(archive: ArrayArchive) -> list[Layout]:
    """Return the layouts of the least nested containers that hold motion. Deeper ones are intermediate results."""
    groups_by_depth: dict[int, list[ArrayArchive]] = defaultdict(list)
    for group in archive.split_groups():
        groups_by_depth[group.group.count(GROUP_SEPARATOR) + bool(group.group)].append(group)
    for _, groups in sorted(groups_by_depth.items()):
        with np.errstate(all="ignore"):
            layouts = list(filter(None, map(_find_layout, groups)))
        if layouts:
            return [layout for layout in layouts if not layout.archive.group.endswith(_CAMERA_SPACE_SUFFIX)] or layouts
    return []


def _find_layout(group: ArrayArchive) -> Layout | None:
    return next(filter(None, (find_layout(group) for find_layout in _LAYOUT_FINDERS)), None)
