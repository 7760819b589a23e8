"""World positions together with world rotations, as Kimodo stores them for SOMA and SMPL-X skeletons."""

from dataclasses import dataclass

import numpy as np

from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.npz.archive import ArrayArchive
from motion_judge.formats.npz.layout import Layout, are_rotation_matrices
from motion_judge.formats.npz.smpl_skeleton import BODY_JOINT_COUNT, JOINT_PARENTS, create_smpl_skeleton
from motion_judge.formats.npz.soma_skeleton import SOMA_JOINTS, create_soma_skeleton
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import world_to_local

_POSITION_KEY, _ROTATION_KEY = "posed_joints", "global_rot_mats"
_DEFAULT_FPS = 30.0


@dataclass(eq=False)
class TransformLayout(Layout):
    def read_clip(self, index: int) -> Clip:
        count = self.joint_count
        if not are_rotation_matrices(matrices := self.read_sequence(_ROTATION_KEY, index, count, 3, 3)):
            raise self.archive.create_error(f"'{_ROTATION_KEY}' holds 3x3 matrices that are not rotations.")
        parents = SOMA_JOINTS[count][1] if count in SOMA_JOINTS else JOINT_PARENTS
        world_positions = self.read_sequence(_POSITION_KEY, index, count, 3)
        rotations, positions = world_to_local(parents, rot.matrix_to_quat(matrices), world_positions)
        offsets = np.median(positions, axis=0)
        offsets[0] = 0
        skeleton = create_soma_skeleton(offsets) if count in SOMA_JOINTS else create_smpl_skeleton(offsets)
        fps, notes = self.frame_rate
        return Clip(skeleton, rot.align_quat_signs(rotations), positions, fps, notes=notes, up_axis="y")

    def write_clip(self, index: int, diff: ClipDiff) -> Clip:
        old_arrays, new_arrays = (
            {
                _POSITION_KEY: world_positions,
                _ROTATION_KEY: rot.quat_to_matrix(world_rotations),
                "local_rot_mats": rot.quat_to_matrix(clip.rotations),
                "root_positions": world_positions[:, 0],
            }
            for clip in (diff.before, diff.after)
            for world_rotations, world_positions in [clip.get_world_transforms()]
        )
        for key, values in new_arrays.items():
            if self.has_item_size(key, values[0].size):
                self.get_sequence(key, index, *values.shape[1:], is_writable=True)[:] += values - old_arrays[key]
        return self.read_clip(index)

    def is_unambiguous(self) -> bool:
        return True


def find_transform_layout(archive: ArrayArchive) -> TransformLayout | None:
    shapes = archive.get_numeric_shapes()
    shape = shapes.get(_POSITION_KEY, ())
    if len(shape) < 3 or shape[-1] != 3 or shapes.get(_ROTATION_KEY) != (*shape, 3):
        return None
    is_supported = shape[-2] in (BODY_JOINT_COUNT, *SOMA_JOINTS)
    return TransformLayout(archive, shape[:-2], shape[-2], _DEFAULT_FPS) if is_supported else None
