"""Moves a stretched or detached joint back to its bind offset."""

from collections.abc import Sequence

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.deformation import get_bone_chain
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion.blending import compute_blend_weights

BLEND_S = 0.2


def restore_bone_lengths(
    analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]
) -> EditableRig:
    """Return a rig in which each target joint has its bind offset. A scaled bone is left, as no fix keys scale."""
    deformation, joint_motion, editable_rig = analysis.deformation, analysis.joint_motion, editable_rig.copy()
    if deformation is None:
        return editable_rig
    parents, bones = analysis.clip.skeleton.parents, [editable_rig.bones[bone] for bone in editable_rig.joint_bones]
    for target in targets:
        samples, weights = compute_blend_weights(
            target.interval, joint_motion.count_samples(BLEND_S), len(editable_rig)
        )
        # A finding names a moved joint and then its parent, and a scaled joint alone.
        for joint in target.joints[1:] if target.is_exact else target.joints[:-1]:
            for bone in get_bone_chain(parents, bones[joint], bones[joint_motion.parents[joint]]):
                positions = editable_rig.positions[samples, editable_rig.bones.index(bone)]
                positions += (deformation.reference_offsets[bone] - positions) * weights[:, None]
    return editable_rig
