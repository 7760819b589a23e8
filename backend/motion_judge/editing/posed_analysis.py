"""Carries an edit of an `EditableRig` over to the analysis of its clip, without analysing the clip again."""

from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.editing.paging import map_paged_chunks, page_out
from motion_judge.motion import rotations as rot
from motion_judge.rig.joint_frames import find_nearest_mapped_role
from motion_judge.rig.roles import ROLES


def update_analysis_poses(analysis: ClipAnalysis, original_rig: EditableRig, editable_rig: EditableRig) -> ClipAnalysis:
    """Return `analysis` with the change from `original_rig` to `editable_rig`, keeping its axes and root velocity."""
    joint_motion, canonical = analysis.joint_motion, analysis.joint_motion.canonical
    assert canonical
    mapped_roles = (ROLES[find_nearest_mapped_role(role, canonical.role_mask)] for role in range(len(ROLES)))
    bones = [editable_rig.joint_bones[joint_motion.get_joint_index(role)] for role in mapped_roles]

    def compute_chunk_poses(chunk: slice) -> tuple[FloatArray, FloatArray]:
        before, after = original_rig.slice_samples(chunk), editable_rig.slice_samples(chunk)
        rotations, positions = canonical.rotations[chunk].copy(), canonical.positions[chunk].copy()
        indices = np.flatnonzero(before.detect_unequal_samples(after))
        (old_rotations, old_positions), (new_rotations, new_positions) = (
            rig.slice_samples(indices).get_world_transforms(bones=bones) for rig in (before, after)
        )
        delta_rotations = rot.multiply_quats(new_rotations, rot.invert_quats(old_rotations))
        rotations[indices] = rot.multiply_quats(delta_rotations, rotations[indices])
        positions[indices] += new_positions - old_positions
        return rotations, positions

    rotations, positions = map_paged_chunks(compute_chunk_poses, len(canonical))
    joint_motion = joint_motion.replace_poses(replace(canonical, rotations=rotations, positions=positions))
    page_out(joint_motion)
    return replace(analysis, joint_motion=joint_motion)
