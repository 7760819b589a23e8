"""World positions of SMPL joints, as the MDM family and HumanML3D store them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import ArrayArchive
from motion_judge.formats.npz.joint_positions import joints_to_clip
from motion_judge.formats.npz.layout import Layout
from motion_judge.formats.npz.smpl_skeleton import BODY_JOINT_COUNT, EXTRA_JOINT_ANCESTORS, has_smpl_proportions
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

_JOINT_KEYS = ("joints", "motion", "positions")
_DEFAULT_FPS = 20.0


@dataclass(eq=False)
class PositionLayout(Layout):
    key: str
    has_frames_last: bool  # (..., joints, 3, frames) instead of (..., frames, joints, 3)

    def read_clip(self, index: int) -> Clip:
        fps, notes = self.frame_rate
        joints = self.read_sequence(self.key, index, self.joint_count, 3)
        return replace(joints_to_clip(joints[:, :BODY_JOINT_COUNT], fps), notes=notes)

    def write_clip(self, index: int, diff: ClipDiff) -> Clip:
        old_rotations, old_positions = diff.before.get_world_transforms()
        new_rotations, new_positions = diff.after.get_world_transforms()
        joints = self.get_sequence(self.key, index, self.joint_count, 3, is_writable=True)
        joints[:, :BODY_JOINT_COUNT] += new_positions - old_positions
        for joint, ancestor in enumerate(EXTRA_JOINT_ANCESTORS[self.joint_count], BODY_JOINT_COUNT):
            offsets = joints[:, joint].astype(np.float32) - old_positions[:, ancestor]
            local_offsets = rot.rotate_vectors(rot.invert_quats(old_rotations[:, ancestor]), offsets)
            old_joint, new_joint = (
                positions[:, ancestor] + rot.rotate_vectors(rotations[:, ancestor], local_offsets)
                for rotations, positions in ((old_rotations, old_positions), (new_rotations, new_positions))
            )
            joints[:, joint] += new_joint - old_joint
        return self.read_clip(index)

    def is_unambiguous(self) -> bool:
        return has_smpl_proportions(self.get_sequence(self.key, 0, self.joint_count, 3))

    def get_sequence(self, key: str, index: int, *item_shape: int, is_writable: bool = False) -> NDArray[Any]:
        if not self.has_frames_last:
            return super().get_sequence(key, index, *item_shape, is_writable=is_writable)
        values = self.archive.edit_array(key) if is_writable else self.archive.load_array(key)
        sequence = values.reshape(self.sequence_count, *item_shape, -1)[index]
        return np.moveaxis(sequence, -1, 0)[: self.frame_counts[index]]


def find_position_layout(archive: ArrayArchive) -> PositionLayout | None:
    """Return the joint positions in `archive`. Raise JudgeError if several arrays qualify and no name decides."""
    layouts = {}
    for key, shape in archive.get_numeric_shapes().items():
        for count in EXTRA_JOINT_ANCESTORS if len(shape) >= 3 else ():
            if shape[-2:] == (count, 3):
                layouts[key] = PositionLayout(archive, shape[:-2], count, _DEFAULT_FPS, key, False)
            elif shape[-3:-1] == (count, 3):
                layouts[key] = PositionLayout(archive, (*shape[:-3], shape[-1]), count, _DEFAULT_FPS, key, True)
    if preferred_key := next((key for key in _JOINT_KEYS if key in layouts), None):
        return layouts[preferred_key]
    if len(layouts) > 1:
        raise archive.create_error(f"{' and '.join([*layouts][:8])} all look like motion. Name the right one 'joints'.")
    return next(iter(layouts.values()), None)
